"""Device tensors and ``fbeta.torchmetrics``, against torchmetrics and the core's own decoders.

The device code runs on CPU tensors by force, and on CUDA if there is a GPU.
"""

import contextlib
import doctest
import itertools
import pickle

import numpy as np
import pytest
import torch
import torchmetrics

import fbeta
import fbeta.torchmetrics
from fbeta._inputs.model_outputs import device as device_module

CUDA = pytest.param(
    "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
)


@pytest.fixture(params=["host", "forced", CUDA])
def device(request, monkeypatch):
    if request.param == "forced":
        monkeypatch.setattr(device_module, "HOST_DEVICE_TYPES", set())
    return "cuda" if request.param == "cuda" else "cpu"


@contextlib.contextmanager
def forbid_synchronization(device):
    set_mode = torch.cuda.set_sync_debug_mode if device == "cuda" else lambda _: None
    set_mode("error")
    try:
        yield
    finally:
        set_mode("default")


def generate_batch(task, form, extra_shape, ignore_index, seed):
    random = torch.Generator().manual_seed(seed)
    shape = (6, *[4] * (task == "multilabel"), *extra_shape)
    target, preds = torch.randint(3 if task == "multiclass" else 2, (2, *shape), generator=random)
    if form != "labels":
        preds = torch.rand((6, 4, *extra_shape) if task != "binary" else shape, generator=random)
        preds = 40 * preds - 20 if form == "logits" else preds
    if ignore_index is not None:
        target[torch.rand(shape, generator=random) < 0.2] = ignore_index
    return preds, target


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
@pytest.mark.parametrize("form", ["labels", "probabilities", "logits"])
def test_metrics_match_torchmetrics(task, form, device):
    for average, (multidim_average, extra_shape), ignore_index, (
        name,
        options,
    ) in itertools.product(
        ["micro", "macro", "weighted", None],
        [("global", ()), ("global", (3, 2)), ("samplewise", (5,))],
        [None, -100],
        [
            ("F1Score", {}),
            ("FBetaScore", {"beta": 2.0, "threshold": 0.7, "zero_division": 1}),
            ("F1Score", {"top_k": 2}),
        ],
    ):
        if "top_k" in options and (form == "labels" or extra_shape):
            continue
        options = options | {
            "average": average,
            "multidim_average": multidim_average,
            "ignore_index": ignore_index,
        }
        actual, expected = (
            getattr(module, name)(task, num_classes=4, num_labels=4, **options)
            for module in (fbeta.torchmetrics, torchmetrics)
        )
        actual.to(device)
        for seed in range(2):
            batch = generate_batch(task, form, extra_shape, ignore_index, seed)
            device_batch = [tensor.to(device) for tensor in batch]
            with forbid_synchronization(device):
                actual.update(*device_batch)
            expected.update(*batch)
        torch.testing.assert_close(actual.compute().cpu(), expected.compute(), msg=str(options))
        torch.testing.assert_close(actual(*device_batch).cpu(), expected(*batch), msg=str(options))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_scores_at_the_threshold_round_as_in_torchmetrics(dtype, device):
    for values in ([0.3, 0.30001, 0.299, 0.301], [-0.8473, -0.85, -0.845, 3]):
        preds, target = torch.tensor([values], dtype=dtype), torch.ones(1, 4, dtype=torch.int64)
        actual = fbeta.torchmetrics.MultilabelF1Score(4, 0.3, None).to(device)(
            preds.to(device), target.to(device)
        )
        assert (
            actual.tolist()
            == torchmetrics.classification.MultilabelF1Score(4, 0.3, None)(preds, target).tolist()
        )


def test_logits_are_recognized_from_all_batches(device):
    metric = fbeta.torchmetrics.BinaryF1Score().to(device)
    for logit, label in [(0.2, 1), (-3.0, 0)]:
        metric.update(torch.tensor([logit], device=device), torch.tensor([label], device=device))
    assert metric.compute() == 1


def test_ignored_class_is_not_in_the_macro_mean(device):
    metric = fbeta.torchmetrics.MulticlassF1Score(3, ignore_index=0).to(device)
    metric.update(*torch.tensor([[0, 1, 2, 1], [1, 1, 2, 0]], device=device))
    assert metric.compute().item() == pytest.approx(5 / 6) == metric.get_report().macro.fbeta


@pytest.mark.parametrize(
    ("task", "preds", "target"),
    [
        ("multiclass", [0, 3], [0, 1]),
        ("multiclass", [0, 1], [-1, 1]),
        ("multiclass", [[0, 1, np.nan]], [1]),
        ("binary", [0, 2], [0, 1]),
        ("binary", [np.nan], [1]),
        ("multilabel", [[0.1, 0.9, 0.9]], [[0, 2, 2]]),
    ],
)
def test_invalid_labels_are_reported_by_compute_at_the_latest(task, preds, target, device):
    metric = fbeta.torchmetrics.F1Score(task, num_classes=3, num_labels=3).to(device)
    with pytest.raises(ValueError, match="are NaN or are not labels"):
        metric.update(torch.tensor(preds, device=device), torch.tensor(target, device=device))
        metric.compute()


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_ids_count_each_sample_once(task, device):
    preds, target = (tensor.to(device) for tensor in generate_batch(task, "logits", (3,), -100, 0))
    actual, expected = (
        fbeta.torchmetrics.F1Score(task, 0.5, 4, 4, "macro", ignore_index=-100).to(device)
        for _ in range(2)
    )
    for ids in torch.tensor([[0, 1, 1, 2], [5, 4, 3, 0]], device=device):
        batch = preds[ids], target[ids], ids
        with forbid_synchronization(device):
            actual.update(*batch)
    expected.update(preds, target)
    assert pickle.loads(pickle.dumps(actual)).compute() == expected.compute()
    assert actual.get_report().to_dict() == expected.get_report().to_dict()


@pytest.mark.parametrize("task", ["binary", "multiclass", "multilabel"])
def test_update_reads_no_value_back(task):
    metric = fbeta.torchmetrics.F1Score(task, 0.5, 4, 4, top_k=2, ignore_index=-100).to("meta")
    batch = [tensor.to("meta") for tensor in generate_batch(task, "logits", (3,), -100, 0)]
    metric.update(*batch)
    metric.update(*batch, ids=torch.arange(6, device="meta"))
    assert metric.tp.is_meta and metric.tp.dtype == torch.int64


def test_collection_reset_and_state_dict():
    collection = torchmetrics.MetricCollection(
        [
            fbeta.torchmetrics.BinaryF1Score(),
            fbeta.torchmetrics.BinaryFBetaScore(2.0),
            fbeta.torchmetrics.BinaryRecall(),
        ]
    )
    for preds in torch.tensor([[1, 0], [1, 1]]):
        collection.update(preds, torch.tensor([1, 1]))
    assert sorted(collection.compute().values()) == pytest.approx([3 / 4, 15 / 19, 6 / 7])
    metric, restored = collection["BinaryF1Score"], fbeta.torchmetrics.BinaryF1Score()
    metric.persistent(True)
    restored.load_state_dict(metric.state_dict())
    collection.reset()
    assert (restored.get_report().rows, metric.tp.sum()) == (4, 0)


@pytest.mark.parametrize(
    "dtype",
    [
        torch.float8_e5m2,
        torch.float16,
        torch.bfloat16,
        torch.float32,
        torch.float64,
        torch.uint8,
        torch.int64,
        torch.bool,
    ],
)
@pytest.mark.parametrize("class_count", [3, 300])
def test_device_decoders_match_the_core(dtype, class_count, device, monkeypatch):
    scores = torch.randint(4, (class_count, 50), generator=torch.Generator().manual_seed(0)).T * 0.7
    if dtype.is_floating_point:
        scores[3, 1], scores[4], scores[5, 2] = np.nan, -np.inf, np.inf
    scores = scores.to(dtype)
    for wrap in [
        fbeta.argmax,
        lambda values: fbeta.argmax(values.view(5, 10, -1), 1),
        lambda values: fbeta.top_k(values, 2),
        lambda values: fbeta.at_least(values[::2, 1], 0.7),
        lambda values: fbeta.at_least(values, np.float64(0.7)),
        lambda values: fbeta.at_least(values, np.linspace(0, 2.1, class_count)),
    ]:
        actual = np.asarray(wrap(scores.to(device)))
        with monkeypatch.context() as patch:
            patch.setattr(device_module, "HOST_DEVICE_TYPES", {"cpu"})
            np.testing.assert_array_equal(actual, np.asarray(wrap(scores)))


def test_functions_accept_device_tensors(device):
    truth, scores = (
        torch.tensor([0, 1, 1], device=device),
        torch.tensor([0.9, 0.5, 0.4], device=device),
    )
    assert fbeta.best_threshold(truth, scores).score == 0.8
    assert fbeta.score_by(truth, fbeta.at_least(scores, 0.45), truth, sample_weight=scores)[0] == 0


def test_docstring_examples():
    runner, namespace = doctest.DocTestRunner(), vars(fbeta.torchmetrics)
    for name in namespace.keys() & fbeta.torchmetrics.__all__:
        runner.run(
            doctest.DocTestParser().get_doctest(
                namespace[name].__doc__, namespace | {"torch": torch}, name, None, 0
            )
        )
    assert runner.tries >= 44 and not runner.failures
