"""Edge cases of realistic input: each gives the correct result or an error naming the cause."""

import gc
import math
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
import river.metrics.multioutput
import xarray

import fbeta
from fbeta import ConfusionMatrix, MultilabelConfusionMatrix, online, sklearn
from support.oracles import P, T

MACRO = {"average": "macro"}
MULTILABEL_MACRO = {"average": "macro", "multilabel": True}


@pytest.mark.parametrize("margins", [False, True])
@pytest.mark.parametrize("pred", ["bcc", "bbb", "aba", "xyz"])
def test_from_numpy_reads_labels_from_crosstab_axes(pred, margins):
    truth = list("abb")
    table = pd.crosstab(np.array(truth), np.array(list(pred)), margins=margins)
    assert ConfusionMatrix.from_numpy(table) == fbeta.count(truth, list(pred))


def test_from_numpy_handles_frame_axes_that_are_not_labels():
    table = [[3, 1], [2, 2]]
    assert ConfusionMatrix.from_numpy(pd.DataFrame(table), ["n", "y"]).tp.tolist() == [3, 2]
    assert ConfusionMatrix.from_numpy(pd.DataFrame(table, columns=["n", "y"])).labels.tolist() == [
        "n",
        "y",
    ]
    with pytest.raises(ValueError, match="to_numpy"):
        ConfusionMatrix.from_numpy(pd.DataFrame(table, ["true 0", "true 1"], ["said 0", "said 1"]))


def test_indicators_support_ignored_and_missing_values():
    truth, pred = [[1, -100], [0, 1], [1, 0]], [[1, 1], [0, 1], [1, 0]]
    for invalid_truth in truth, [[1, -1], [0, 1], [1, 0]]:
        with pytest.raises(ValueError, match=r"y_true at row .*ignore=-1"):
            fbeta.score(invalid_truth, pred, **MULTILABEL_MACRO)
    assert fbeta.score(truth, pred, ignore=-100, **MULTILABEL_MACRO) == 1
    cm = fbeta.count([[1, None], [0, 1], [1, 0]], pred, missing="drop", multilabel=True)
    assert cm.to_numpy().tolist() == [[[1, 0], [0, 2]], [[1, 0], [0, 1]]]
    assert (
        MultilabelConfusionMatrix.from_dict(cm.to_dict()).to_numpy().tolist()
        == cm.to_numpy().tolist()
    )


def test_one_hot_masks_require_multilabel_option():
    truth, pred = (
        np.eye(3, dtype=int)[mask][None]
        for mask in (np.array([[0, 0], [1, 2]]), np.array([[0, 0], [1, 1]]))
    )
    channels_first = [np.moveaxis(mask_array, -1, 1) for mask_array in (truth, pred)]
    for columns in (truth, pred), channels_first:
        with pytest.raises(ValueError, match="one-hot"):
            fbeta.score(*columns, **MACRO)
        assert fbeta.score(*columns, multilabel=False, **MACRO) == 0.8125
    assert (
        fbeta.score(*channels_first, **MULTILABEL_MACRO)
        == pytest.approx(5 / 9)
        == fbeta.score(*(fbeta.argmax(mask_array, 1) for mask_array in channels_first), **MACRO)
    )


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_match_by_column_name(make_frame):
    truth, reordered = (
        make_frame({"cat": [1, 0], "dog": [0, 1]}),
        make_frame({"dog": [0, 1], "cat": [1, 0]}),
    )
    assert (
        fbeta.score(truth, reordered, **MULTILABEL_MACRO)
        == 1
        == fbeta.score(fbeta.argmax(truth), fbeta.argmax(reordered), **MACRO)
    )
    assert fbeta.report(truth, reordered, multilabel=True, exclude="cat").names == ["dog"]
    cm = fbeta.count(truth, truth, multilabel=True)
    cm.update(reordered[:1], reordered[:1])
    cm = MultilabelConfusionMatrix.from_dict(cm.to_dict())
    assert cm.tp.tolist() == [2, 1] and fbeta.report(cm).names == ["cat", "dog"]
    other = make_frame({"dog": [0, 1], "fox": [1, 0]})
    for batch in (truth, other), (other, other):
        with pytest.raises(ValueError, match="same names"):
            cm.update(*batch)
    assert cm.rows == 3


def test_reordered_index_is_rejected():
    truth = pd.Series([1, 1, 0, 0])
    reordered, cm, metric = truth.iloc[::-1], ConfusionMatrix(), online.F1()
    for call in [
        lambda: fbeta.score(truth, reordered),
        lambda: fbeta.score(truth, fbeta.at_least(reordered, 0.5)),
        lambda: fbeta.score(truth, truth, sample_weight=reordered),
        lambda: fbeta.score_by(truth, truth, reordered),
        lambda: fbeta.interval(truth, truth, cluster=reordered),
        lambda: fbeta.compare(truth, truth, reordered),
        lambda: fbeta.best_threshold(truth, reordered),
        lambda: fbeta.count_table({"label": truth, "prediction": reordered}),
        lambda: fbeta.score(truth.to_xarray(), reordered.to_xarray()),
        lambda: cm.update(truth, reordered),
        lambda: metric.update_many(truth, reordered),
    ]:
        with pytest.raises(ValueError, match="same index in another order"):
            call()
    assert cm.rows == metric.cm.n_samples == 0
    assert (
        fbeta.score(truth, reordered.reindex_like(truth))
        == 1
        == fbeta.score(truth, truth.set_axis([9, 2, 7, 0]))
    )
    assert sklearn.f1_score(truth, reordered) == 0


def test_score_rejects_lazy_query():
    relation = duckdb.sql("select 1 as label, 1 as prediction")
    with pytest.raises(TypeError, match="count_table"):
        fbeta.score(relation["label"], relation["prediction"])


def test_score_applies_arrow_tensor_permutation():
    masks = np.arange(48).reshape(2, 2, 3, 4) % 5
    stored = np.ascontiguousarray(masks.transpose(0, 3, 1, 2))
    tensor_type = pa.fixed_shape_tensor(pa.int64(), stored.shape[1:], permutation=[1, 2, 0])
    permuted = pa.ExtensionArray.from_storage(
        tensor_type, pa.FixedSizeListArray.from_arrays(stored.ravel(), 24)
    )
    assert (
        fbeta.score(pa.FixedShapeTensorArray.from_numpy_ndarray(masks), permuted, **MACRO)
        == 1
        == fbeta.score(masks, permuted, **MACRO)
    )


def test_online_update_accepts_nulls_and_rejects_nan():
    metric = online.MicroF1()
    metric.update_many(pd.DataFrame(["a", "b", None]), pd.DataFrame(["x", "y", "z"]))
    assert (metric.get(), metric.cm.n_samples) == (0, 3)
    cm = online.ConfusionMatrix()
    for nullable in (
        pd.array([1, None]),
        pd.Series([1, None], dtype="Float64"),
        pl.Series([1, None]),
    ):
        cm.update_many(nullable, [1, None])
    cm.update(pd.NA, None), cm.update(pd.NaT, 1), cm.revert(pd.NA, 1)
    for nan in np.float32("nan"), Decimal("nan"), complex("nan"):
        for call in cm.update, lambda a, b: cm.update_many([a], [b]):
            with pytest.raises(ValueError, match="NaN"):
                call(nan, 1)
    assert cm.data == {1: {1: 3}, None: {None: 4}}


def test_failed_online_update_does_not_affect_other_threads():
    metric = online.F1()
    metric.update(False, False, 8e307)

    def run_updates(weight):
        for _ in range(20_000):
            try:
                metric.update(True, True, weight)
            except ValueError:
                assert weight > 1

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run_updates, [1e308, 1, 1, 1]))
    assert metric.cm.n_samples == 60_001


def test_label_metric_reference_cycle_is_collected():
    label = type("Label", (), {})()
    label.metric = online.F1(pos_val=label)
    label.metric.update(label, label)
    label_ref = weakref.ref(label)
    del label
    gc.collect()
    assert label_ref() is None


def test_river_wrapper_repr_matches_river():
    wrap = river.metrics.multioutput.MacroAverage
    actual, expected = wrap(online.F1()), wrap(river.metrics.F1())
    for metric in actual, expected:
        metric.update({"a": True}, {"a": True})
    assert repr(actual) == repr(expected)


def test_sklearn_module_rejects_distinct_positives_and_warns_from_eval():
    with pytest.raises(ValueError, match="2 for a label that is present"):
        sklearn.accuracy_score([[0, 2], [2, 0]], [[0, 1], [1, 0]])
    with pytest.warns(UserWarning, match="ill-defined"):
        assert eval("f1_score([0], [0])", {"f1_score": sklearn.f1_score}) == 0


@pytest.mark.parametrize("make_container", [list, pa.array])
def test_best_threshold_of_decimals_is_applicable(make_container):
    scores = [Decimal("0.05"), Decimal("0.1")]
    best = fbeta.best_threshold([0, 1], make_container(scores))
    assert best.score == 1 and [score >= best.threshold for score in scores] == [False, True]
    assert fbeta.score([0, 1], fbeta.at_least(make_container(scores), best)) == 1


def test_weights_that_cancel_score_equally_in_slice():
    weights = [1, -1, 0]
    assert fbeta.score_by([1] * 3, [1] * 3, [0] * 3, sample_weight=weights) == {
        0: fbeta.score([1] * 3, [1] * 3, sample_weight=weights)
    }


def test_report_validates_target_names_and_shows_dropped_rows():
    with pytest.raises(ValueError, match="target_names names no class"):
        fbeta.report(T, P, target_names={"0": "cat"})
    report = fbeta.report([1] * 5, [1, None, None, None, None], missing="drop")
    assert repr(report).splitlines()[-1].split() == ["rows", "dropped", "4", "of", "5"]


def test_score_aligns_xarray_dimensions():
    masks = xarray.DataArray(np.arange(8).reshape(2, 2, 2) % 3, dims=("image", "y", "x"))
    for other in masks, masks.chunk(1), masks.transpose("image", "x", "y"):
        assert fbeta.score(masks, other, **MACRO) == 1


ROWS = [[1, 0], [1, 1], [0, 1]]


@pytest.mark.parametrize(
    "container",
    [
        pd.Series(ROWS),
        pd.Series(list(np.array(ROWS))),
        pl.Series(ROWS),
        pa.array(ROWS),
        pa.array([None, *ROWS])[1:],
        pa.array([None, *ROWS], pa.list_(pa.int8(), 2))[1:],
        pa.chunked_array([ROWS[:1], [], ROWS[1:]], pa.large_list(pa.int64())),
    ],
)
def test_count_reads_list_cells_as_indicator_rows(container):
    assert fbeta.count(container, np.eye(3)[:, :2], multilabel=True) == fbeta.count(
        ROWS, np.eye(3)[:, :2], multilabel=True
    )


@pytest.mark.parametrize(
    "make_container",
    [
        pd.Categorical,
        lambda values: pa.array(values).dictionary_encode(),
        lambda values: pc.run_end_encode(pa.array([9, *values]))[1:],
        *(
            lambda values, decimal_type=decimal_type: pa.array(
                map(Decimal, values), decimal_type(9, 2)
            )
            for decimal_type in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)
        ),
    ],
)
def test_encoded_numbers_are_labels_weights_and_scores(make_container):
    numbers = [3, 3, 1, 1, 1, 2, 8, 8]
    assert fbeta.count(
        make_container(T), make_container(P), sample_weight=make_container(numbers)
    ) == fbeta.count(T, P, sample_weight=numbers)
    assert fbeta.best_threshold(make_container(T), make_container(numbers)) == fbeta.best_threshold(
        T, numbers
    )


def test_lists_of_numpy_booleans_emit_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert fbeta.score(list(np.array(T, bool)), P) == fbeta.score(T, P)


def test_binary_average_counts_unlisted_prediction_as_incorrect():
    options = {"labels": ["yes", "no"], "pos_label": "yes"}
    assert fbeta.score(["yes", "no"], ["yes", "maybe"], **options) == 1
    assert fbeta.score(["yes", "yes", "no"], ["yes", "maybe", "no"], **options) == 2 / 3


def test_label_without_positive_rows_has_infinite_threshold():
    truth, scores = [[1, 0], [0, 0]], [[0.9, 0.9], [0.1, 0.1]]
    best = fbeta.best_threshold(truth, scores)
    np.testing.assert_equal(best[:2], [[0.9, math.inf], [1, math.nan]])
    assert fbeta.threshold_curve(truth, scores)[1].best.threshold == math.inf
    assert fbeta.score(truth, fbeta.at_least(scores, best), average="micro") == 1


@pytest.mark.parametrize(
    "options", [{}, {"sample_weight": range(8), "labels": [1, 0], "ignore": 7}]
)
def test_from_dict_reads_parquet_row(options, tmp_path):
    cm = fbeta.count(T, P, **options)
    pd.DataFrame([cm.to_dict() | {"day": 3}]).to_parquet(tmp_path / "counts.parquet")
    frame = pd.read_parquet(tmp_path / "counts.parquet")
    assert (
        ConfusionMatrix.from_dict(frame.iloc[0])
        == cm
        == ConfusionMatrix.from_dict(frame.to_dict("records")[0])
    )


def test_count_table_propagates_keyboard_interrupt_from_stream():
    table = pa.table({"label": T, "prediction": P})

    def generate_batches():
        yield from table.to_batches()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fbeta.count_table(pa.RecordBatchReader.from_batches(table.schema, generate_batches()))


@pytest.mark.parametrize(
    "call",
    [
        lambda **options: fbeta.interval([0, 1, 255], [0, 1, 1], average="macro", **options),
        lambda **options: fbeta.compare(
            [0, 1, 255], [0, 1, 1], [0, 0, 1], average="macro", **options
        ),
        lambda **options: fbeta.best_threshold([1, 255], [0.2, 0.9], **options),
        lambda **options: fbeta.count_scores([1, 255], [0.2, 0.9], **options),
        lambda **options: fbeta.score([{1, 255}], [{1}], average="micro", **options),
        lambda **options: fbeta.score([{1, 255}], [{1}], average="samples", **options),
        lambda **options: fbeta.count([[0, 255]], [[0, 1]], multilabel=True, **options),
    ],
)
def test_ignore_of_wrong_type_is_rejected(call):
    with pytest.raises(ValueError, match="ignore"):
        call(ignore="255")


@pytest.mark.parametrize(
    "options", [{"labels": ["1"]}, {"exclude": "2"}, {"labels": [1, 2], "ignore": 2}]
)
def test_samples_average_validates_labels(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fbeta.score([{1, 2}], [{1}], average="samples", **options)


def test_score_by_handles_huge_class_weights():
    options = {"labels": range(200), "class_weight": dict.fromkeys(range(200), 1e308), **MACRO}
    assert fbeta.score_by([0, 1], [0, 1], [7, 7], **options) == {7: pytest.approx(0.01)}
