"""The states of ``fbeta.torchmetrics``: compute groups, wrappers, errors and checkpoints."""

import io
import itertools
import lzma
import pickle
from pathlib import Path

import pytest
import torch
import torchmetrics
from torch.testing import assert_close
from torchmetrics.wrappers import ClasswiseWrapper, MinMaxMetric, Running

import fbeta.torchmetrics as metrics
from fbeta._inputs.model_outputs import device as device_module

TASKS = ["binary", "multiclass", "multilabel"]
FAMILIES = [
    "Accuracy",
    "ConfusionMatrix",
    "F1Score",
    "FBetaScore",
    "HammingDistance",
    "JaccardIndex",
    "NegativePredictiveValue",
    "Precision",
    "Recall",
    "Specificity",
    "StatScores",
]
SAVED_PATH = Path(__file__).parents[1] / "saved" / "release_0_3_torchmetrics.pickle.xz"


@pytest.fixture(params=["host", "forced"], autouse=True)
def select_counting_path(request, monkeypatch):
    if request.param == "forced":
        monkeypatch.setattr(device_module, "HOST_DEVICE_TYPES", set())


def generate_batch(task, seed, ignore_index=None, extra_shape=(), row_count=12):
    random = torch.Generator().manual_seed(seed)
    shape = (row_count, *[4] * (task == "multilabel"), *extra_shape)
    target = torch.randint(3 if task == "multiclass" else 2, shape, generator=random)
    shape = shape if task == "binary" else (row_count, 4, *extra_shape)
    if ignore_index is not None:
        target[torch.rand(target.shape, generator=random) < 0.2] = ignore_index
    return 4 * torch.randn(shape, generator=random), target


def build_metric(module, name, task, **options):
    return getattr(module, name)(task, num_classes=4, num_labels=4, **options)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("task", TASKS)
def test_values_and_states_match_torchmetrics(name, task):
    for average, ignore_index, (multidim_average, extra_shape) in itertools.product(
        ["micro", "macro", "weighted", "none"],
        [None, -100, 1],
        [("global", ()), ("global", (3,)), ("samplewise", (5,))],
    ):
        if (task, average, ignore_index) == ("multiclass", "macro", 1):
            continue  # a deliberate difference
        options = {"ignore_index": ignore_index}
        if name != "ConfusionMatrix":
            options["average"] = average
        if name not in ("ConfusionMatrix", "JaccardIndex"):
            options["multidim_average"] = multidim_average
        if name in ("FBetaScore", "Precision"):
            options["zero_division"] = 1
        if name == "FBetaScore":
            options["beta"] = 2.0
        actual, expected = (
            build_metric(module, name, task, **options) for module in (metrics, torchmetrics)
        )
        assert isinstance(actual, type(expected))
        assert type(actual) is getattr(metrics, type(expected).__name__)
        batches = [generate_batch(task, seed, ignore_index, extra_shape) for seed in range(2)]
        results = [
            (metric.update(*batches[0]), metric(*batches[1]), metric.compute())[1:]
            for metric in (actual, expected)
        ]
        assert_close(*results, equal_nan=True, msg=str(options))
        for state_name, state in expected.metric_state.items():
            join = torchmetrics.utilities.dim_zero_cat
            assert_close(join(getattr(actual, state_name)), join(state))


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_tall_strided_batches_that_require_gradients(task, dtype):
    preds, target = generate_batch(task, 0, -100, row_count=9001)
    batch = preds.to(dtype).requires_grad_()[::2], target.to(torch.int16)[::2]
    for name in ("StatScores", "ConfusionMatrix"):
        actual, expected = (
            build_metric(module, name, task, ignore_index=-100)(*batch)
            for module in (metrics, torchmetrics)
        )
        assert_close(actual, expected)


@pytest.mark.parametrize("name", ["F1Score", "JaccardIndex"])
@pytest.mark.parametrize(
    ("preds", "target", "ignore_index"),
    [([0, -100], [0, 1], -100), ([0, 1], [0, -100], None), ([0, 4], [0, 1], 0), ([0.5], [1], None)],
)
def test_invalid_labels_are_rejected(name, preds, target, ignore_index):
    metric = build_metric(metrics, name, "multiclass", ignore_index=ignore_index)
    with pytest.raises(ValueError, match="are not labels"):
        metric.update(torch.tensor(preds), torch.tensor(target))
        metric.compute()


def test_micro_average_without_num_classes():
    preds, target = generate_batch("multiclass", 0)
    for batch in [(preds, target), (preds.argmax(1), target)]:
        assert_close(
            metrics.MulticlassStatScores(average="micro")(*batch),
            torchmetrics.classification.MulticlassStatScores(average="micro")(*batch),
        )


def test_beta_may_be_an_integer():
    assert metrics.BinaryFBetaScore(2).beta == metrics.FBetaScore("binary", beta=2).beta == 2


def test_other_names_are_reexported():
    for module in (torchmetrics, torchmetrics.classification):
        assert set(module.__all__) <= set(metrics.__all__)
    assert all(hasattr(metrics, name) for name in metrics.__all__)
    assert metrics.functional is torchmetrics.functional
    assert metrics.MetricCollection is torchmetrics.MetricCollection


def test_micro_average_counts_predictions_of_the_ignored_class():
    metric = metrics.MulticlassF1Score(3, average="micro", ignore_index=0)
    assert metric(*torch.tensor([[0, 0, 1, 2], [1, 2, 1, 2]])) == 0.5 == metric.compute()


@pytest.mark.parametrize("modules", list(itertools.product([metrics, torchmetrics], repeat=2)))
@pytest.mark.parametrize("compute_groups", [True, [["precision", "f1"]]])
@pytest.mark.parametrize("task", TASKS)
def test_compute_groups_with_either_library(modules, compute_groups, task):
    actual, expected = (
        metrics.MetricCollection(
            {
                "precision": build_metric(a, "Precision", task),
                "f1": build_metric(b, "F1Score", task),
            },
            compute_groups=compute_groups,
        )
        for a, b in (modules, [torchmetrics] * 2)
    )
    for collection in (actual, expected):
        collection.update(*generate_batch(task, 0))
        collection(*generate_batch(task, 1))
        collection.update(*generate_batch(task, 2))
    assert_close(actual.compute(), expected.compute())
    if modules[0] is modules[1]:
        assert len(actual.compute_groups) == 1


def test_different_settings_never_share_a_group():
    collection = metrics.MetricCollection(
        {"low": metrics.BinaryF1Score(0.3), "high": metrics.BinaryF1Score(0.5)}
    )
    for score in (0.9, 0.4):
        collection.update(torch.tensor([score]), torch.tensor([1]))
    assert collection.compute() == pytest.approx({"low": 1, "high": 2 / 3})
    options = [{}, {"top_k": 2}, {"ignore_index": 1_000_000}, {"ignore_index": 1_000_001}]
    collection = metrics.MetricCollection(
        {str(option): metrics.MulticlassRecall(3, **option) for option in options}
    )
    collection.update(torch.eye(3), torch.arange(3))
    assert len(collection.compute_groups) == len(options)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("task", TASKS)
def test_ids_apply_to_every_member_of_a_collection(name, task):
    preds, target = generate_batch(task, 0, -100)
    actual, expected = (
        metrics.MetricCollection(
            {key: build_metric(metrics, name, task, ignore_index=-100) for key in "ab"}
        )
        for _ in range(2)
    )
    for call, ids in zip(
        [actual.update, actual, actual.update], torch.arange(18).view(3, 6) % 12, strict=True
    ):
        call(preds[ids], target[ids], ids=ids)
    assert_close(actual.compute(), expected(preds, target))


def test_ignored_class_is_left_out_by_every_member_of_a_collection():
    collection = metrics.MetricCollection(
        [
            build_metric(metrics, name, "multiclass", average="macro", ignore_index=0)
            for name in ("F1Score", "Precision", "Recall", "JaccardIndex")
        ]
    )
    batch_scores = collection(*torch.tensor([[0, 1, 2, 1], [1, 1, 2, 0]]))
    assert_close(batch_scores, collection.compute())
    assert sorted(batch_scores.values()) == pytest.approx([3 / 4, 3 / 4, 5 / 6, 1])


@pytest.mark.parametrize("score", [1.0000001, -1e-7])
def test_rounding_error_does_not_make_logits(score):
    metric = metrics.BinaryAccuracy()
    metric.update(torch.tensor([0.1, 0.9]), torch.tensor([0, 1]))
    metric.update(torch.tensor([score, 0.2]), torch.tensor([round(score), 0]))
    assert metric.compute() == 1


def test_assigned_threshold_applies_to_later_batches():
    metric = metrics.BinaryF1Score()
    metric.threshold = 0.2
    assert metric(torch.tensor([0.3]), torch.tensor([1])) == 1


def test_repeated_id_with_another_target_is_an_error():
    metric = metrics.MulticlassF1Score(3)
    for target in torch.tensor([[0, 1], [0, 2]]):
        metric.update(target, target, ids=[7, 8])
    with pytest.raises(ValueError, match="id 8 occurs with different targets"):
        metric.compute()


def test_wrappers():
    preds, target = generate_batch("multiclass", 0)
    running = Running(metrics.MulticlassF1Score(4), window=2)
    for ids in torch.tensor([[0, 1, 2, 3], [4, 5, 6, 7], [7, 8, 9, 10]]):
        running.update(preds[ids], target[ids], ids=ids)
    assert_close(running.compute(), metrics.MulticlassF1Score(4)(preds[4:11], target[4:11]))
    for wrapper, average in [(ClasswiseWrapper, None), (MinMaxMetric, "macro")]:
        actual, expected = (
            wrapper(build_metric(module, "F1Score", "multiclass", average=average))(preds, target)
            for module in (metrics, torchmetrics)
        )
        assert_close(actual, expected)


@pytest.mark.filterwarnings("ignore:The ``compute`` method")
@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("multidim_average", ["global", "samplewise"])
def test_no_counted_elements(task, multidim_average):
    actual, expected = (
        build_metric(module, "F1Score", task, multidim_average=multidim_average, ignore_index=-1)
        for module in (metrics, torchmetrics)
    )
    if multidim_average == "global":
        assert_close(actual.compute(), expected.compute())
    preds, target = generate_batch(task, 0, extra_shape=(3,))
    for row_count in (1, len(target)):
        target[:row_count] = -1
        assert_close(actual(preds, target), expected(preds, target))
    actual.update(preds[:0], target[:0])
    assert_close(actual.compute(), expected.compute())


@pytest.mark.parametrize("dist_sync_on_step", [False, True])
def test_error_in_forward_leaves_the_state_unchanged(dist_sync_on_step):
    metric = metrics.MulticlassF1Score(4, dist_sync_on_step=dist_sync_on_step)
    preds, target = generate_batch("multiclass", 0)
    expected = metric(preds, target)
    with pytest.raises(ValueError, match="must have shape"):
        metric(preds, target[1:])
    with pytest.raises(ValueError, match="different targets"):
        metric(preds, target, ids=torch.zeros_like(target))
    assert_close(metric.compute(), expected)
    assert metric.update_count == 1


def test_forward_does_not_accumulate_list_entries():
    metric, labels = metrics.MulticlassF1Score(4), torch.arange(4)
    for _ in range(20):
        metric(labels, labels)
    assert not metric.sample_headers and not metric.sample_labels
    for step in range(200):
        metric(labels, labels, ids=labels + 4 * step)
    assert len(metric.sample_labels) < 10 and metric.get_report().rows == 880


def test_forward_calls_the_methods_of_a_subclass():
    class InvertedAccuracy(metrics.BinaryAccuracy):
        def update(self, preds, target):
            super().update(1 - preds, target)

    metric = InvertedAccuracy()
    assert metric(*torch.tensor([[0, 1], [1, 0]])) == 1 == metric.compute()


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64])
def test_set_dtype_keeps_the_counts_exact(dtype):
    metric, labels = metrics.BinaryF1Score().set_dtype(dtype), torch.ones(70_001, dtype=torch.int64)
    assert_close(metric(labels, labels), torch.ones((), dtype=dtype))
    assert metric.compute().dtype == dtype and metric.tp == 70_001


def test_reset_after_loading_a_synchronized_state():
    metric, restored = (
        metrics.MulticlassF1Score(
            4, distributed_available_fn=lambda: True, dist_sync_fn=lambda state, group: [state]
        )
        for _ in range(2)
    )
    batch = *generate_batch("multiclass", 0), torch.arange(12)
    expected = metric(*batch)
    metric.persistent(True)
    with metric.sync_context(metric.dist_sync_fn):
        restored.load_state_dict(metric.state_dict())
    restored.update(*batch)
    assert_close(restored.compute(), expected)
    restored.reset()
    assert not restored.tp.any() and not restored.sample_labels


@pytest.mark.filterwarnings("ignore:The ``compute`` method")
@pytest.mark.parametrize("modules", [(metrics, torchmetrics), (torchmetrics, metrics)])
@pytest.mark.parametrize("name", ["F1Score", "JaccardIndex"])
@pytest.mark.parametrize("task", TASKS)
def test_checkpoints_load_into_the_other_library(modules, name, task):
    saved, restored = (torch.nn.Sequential(build_metric(module, name, task)) for module in modules)
    saved[0].persistent(True)
    saved[0].update(*generate_batch(task, 0))
    restored.load_state_dict(saved.state_dict())
    for model in (saved, restored):
        model[0].update(*generate_batch(task, 1))
    assert_close(restored[0].compute(), saved[0].compute())


def test_checkpoint_keeps_both_interpretations_of_the_scores():
    saved, restored, file = metrics.BinaryRecall(), metrics.BinaryRecall(), io.BytesIO()
    saved.persistent(True)
    saved.update(torch.tensor([0.2]), torch.tensor([1]))
    torch.save(saved.state_dict(), file)
    restored.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    restored.update(torch.tensor([3.0]), torch.tensor([1]))
    assert restored.compute() == 1


@pytest.mark.filterwarnings("ignore:The ``compute`` method")
def test_metrics_and_checkpoints_of_release_0_3_open():
    saved = pickle.loads(lzma.decompress(SAVED_PATH.read_bytes()))
    for case in saved["metrics"]:
        restored = metrics.FBetaScore(
            case["task"], 2.0, 0.4, 3, 3, case["average"], case["multidim_average"], ignore_index=-1
        )
        restored.load_state_dict(case["state_dict"])
        for metric in (pickle.loads(case["pickle"]), restored):
            assert_close(metric.compute(), case["score"])
            metric.update(*case["batch"])
            assert_close(metric.clone().compute(), case["next_score"])
            assert metric.get_report().fbeta == pytest.approx(case["report"])
    collection = pickle.loads(saved["collection"]["pickle"])
    collection.update(*saved["collection"]["batch"])
    assert_close(collection.compute(), saved["collection"]["next_scores"])
