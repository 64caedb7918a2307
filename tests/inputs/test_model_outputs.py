"""``argmax``, ``at_least`` and ``top_k`` against numpy."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics

import fbeta
from fbeta import online, sklearn

FLOATS = [-math.inf, -2.5, -1e-7, -0.0, 0.0, 1e-7, 0.7, 1, 3, math.inf]
DTYPES = ["f8", "f4", "f2", "i8", "u8", "i4", "u4", "i2", "u2", "i1", "u1", "?"]
LAYOUTS = [
    np.array,
    np.asfortranarray,
    lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    lambda array: array[::-1].copy()[::-1],
    lambda array: array.astype(array.dtype.newbyteorder()),
    lambda array: np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1),
]
SCORE_CONTAINER_FACTORIES = [
    pd.DataFrame,
    pl.DataFrame,
    np.ndarray.tolist,
    list,
    lambda scores: np.ma.masked_where(scores != scores, scores),
    lambda scores: pd.DataFrame(scores).astype("Float64"),
    lambda scores: pa.FixedSizeListArray.from_arrays(scores.ravel(), scores.shape[1]),
    lambda scores: pa.chunked_array(
        [
            pa.array(list(chunk), pa.list_(pa.from_numpy_dtype(scores.dtype)))
            for chunk in np.array_split(scores, 3)
        ]
    ),
]


def generate_scores(seed, shape, dtype, nans=True):
    random, dtype_code = np.random.default_rng(seed), np.dtype(dtype).kind
    domain = (
        FLOATS
        if dtype_code == "f"
        else [0, 1]
        if dtype_code == "b"
        else [0, 1, 2, *[getattr(np.iinfo(dtype), end) for end in ("min", "max")]]
    )
    # Mostly low values, so that the maximum can be at any index of a long row.
    domain = np.sort(np.array(domain, dtype))
    scores = domain[
        np.where(
            random.random(shape) < 3 / max(shape[1:] or [1]),
            random.integers(0, len(domain), shape),
            random.integers(0, seed % 2 + 1, shape),
        )
    ]
    if dtype_code == "f" and nans and seed % 3 == 0:
        scores.flat[random.integers(0, scores.size, 2)] = [np.nan, -np.nan]
    return scores


def compute_expected_argmax(scores, axis):
    return np.where((scores != scores).any(axis), None, scores.argmax(axis)).tolist()


@settings(max_examples=1000)
@given(
    st.integers(0, 999),
    st.integers(1, 150),
    st.integers(2, 40) | st.integers(2, 300),
    st.sampled_from(DTYPES),
    st.sampled_from(LAYOUTS),
)
def test_argmax_of_rows_matches_numpy(seed, row_count, class_count, dtype, layout):
    scores = generate_scores(seed, (row_count, class_count), dtype)
    assert np.asarray(fbeta.argmax(layout(scores))).tolist() == compute_expected_argmax(scores, 1)


@given(
    st.integers(0, 999),
    st.lists(st.integers(2, 30), min_size=3, max_size=4),
    st.integers(-3, 2),
    st.sampled_from(DTYPES),
    st.sampled_from(LAYOUTS),
)
def test_argmax_along_any_axis_matches_numpy(seed, shape, axis, dtype, layout):
    scores = generate_scores(seed, shape, dtype)
    assert np.asarray(fbeta.argmax(layout(scores), axis)).tolist() == compute_expected_argmax(
        scores, axis
    )


@pytest.mark.parametrize("dtype", ["f2", "i1", "u2", "f4"])
@pytest.mark.parametrize("layout", LAYOUTS[:2])
def test_argmax_handles_more_than_65536_classes(dtype, layout):
    scores = generate_scores(1, (40, 70_000), dtype)
    assert np.asarray(fbeta.argmax(layout(scores))).tolist() == compute_expected_argmax(scores, 1)


@given(
    st.integers(0, 999),
    st.integers(1, 99),
    st.integers(2, 40),
    st.sampled_from(["f4", "f8", "i4"]),
    st.sampled_from(SCORE_CONTAINER_FACTORIES),
    st.data(),
)
def test_wrappers_match_numpy_for_every_container(
    seed, row_count, class_count, dtype, make_container, data
):
    scores, k = (
        generate_scores(seed, (row_count, class_count), dtype),
        data.draw(st.integers(1, class_count)),
    )
    container = (
        pl.DataFrame(scores, orient="row")
        if make_container is pl.DataFrame
        else make_container(scores)
    )
    assert np.asarray(fbeta.argmax(container)).tolist() == compute_expected_argmax(scores, 1)
    assert (
        np.asarray(fbeta.at_least(container, 1)).tolist()
        == np.where(scores != scores, None, scores >= 1).tolist()
    )
    top_indices = np.argsort(-scores.astype(float), kind="stable")[:, :k]
    assert (
        np.asarray(fbeta.top_k(container, k)).tolist()
        == np.where((scores != scores).any(1)[:, None], None, top_indices).tolist()
    )


@given(
    st.integers(0, 999),
    st.integers(1, 700),
    st.sampled_from(DTYPES),
    st.sampled_from(LAYOUTS),
    st.sampled_from([*FLOATS, 1e300, 2]),
    st.sampled_from([float, np.float64]),
)
def test_at_least_matches_numpy_comparison(seed, row_count, dtype, layout, threshold, scalar_type):
    scores, thresholds = (
        generate_scores(seed, (row_count, 3), dtype, nans=False),
        np.array([0.7, threshold, 0]),
    )
    truth = np.random.default_rng(seed).random(scores.shape) < 0.5
    with np.errstate(over="ignore"):
        for wrapper, expected in (
            (
                fbeta.at_least(layout(scores), scalar_type(threshold)),
                scores >= scalar_type(threshold),
            ),
            (fbeta.at_least(layout(scores), thresholds), scores >= thresholds),
        ):
            assert np.asarray(wrapper).tolist() == expected.tolist()
            assert fbeta.count(layout(truth), wrapper, multilabel=True) == fbeta.count(
                truth, expected, multilabel=True
            )
    assert fbeta.count(
        layout(truth), fbeta.at_least(layout(scores), 1), multilabel=False
    ) == fbeta.count(truth, scores >= 1, multilabel=False)


def update_and_score(target, method, *columns):
    getattr(target, method)(*columns)
    return fbeta.per_class(target).tolist()


CALLS = {
    "score": lambda t, p: fbeta.score(t, p, 2, average="macro", exclude=np.asarray(t)[0]),
    "count": lambda t, p: fbeta.count(p, t, sample_weight=np.arange(len(t))).to_dict(),
    "report": lambda t, p: fbeta.report(t, p).to_dict(),
    "slices": lambda t, p: fbeta.count_by(t, p, (p, np.arange(len(t)) % 3)).to_dict(),
    "compare": lambda t, p: fbeta.compare(t, t, p, average="macro", seed=0, resamples=50),
    "update": lambda t, p: update_and_score(fbeta.ConfusionMatrix(), "update", t, p),
    "update_many": lambda t, p: update_and_score(online.ConfusionMatrix(), "update_many", t, p),
    "drop-in": lambda t, p: sklearn.classification_report(t, p, zero_division=0),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("classes", [None, ["z", "y", "x"], {2: 7, 1: -1, 0: 2**40}])
def test_wrapper_is_accepted_wherever_column_is(call, classes):
    random = np.random.default_rng(0)
    truth, logits = (
        np.asarray(fbeta.argmax(random.random((50_000, 3)), classes=classes)),
        random.random((50_000, 3), "f4"),
    )
    binary_classes = classes and [classes[0], classes[1]]
    for wrapper in (
        fbeta.argmax(logits, classes=classes),
        fbeta.at_least(logits[:, 0], 0.5, classes=binary_classes),
    ):
        assert call(truth, wrapper) == call(truth, np.asarray(wrapper))
    names = np.arange(3) if classes is None else np.array([classes[i] for i in range(3)])
    assert (
        np.asarray(fbeta.argmax(logits, classes=classes)).tolist()
        == names[logits.argmax(1)].tolist()
    )


def test_argmax_of_logits_matches_masks_with_ignored_label():
    random = np.random.default_rng(0)
    logits, masks = (
        random.random((3, 5, 70, 90), "f4"),
        random.choice([0, 1, 2, 3, 4, 255], (3, 70, 90)),
    )
    cm = fbeta.ConfusionMatrix(ignore=255)
    cm.update(masks, fbeta.argmax(logits, axis=1))
    assert cm == fbeta.count(masks, logits.argmax(1), ignore=255)
    kept = masks != 255
    assert (
        fbeta.report(cm, exclude=0).jaccard.tolist()
        == metrics.jaccard_score(masks[kept], logits.argmax(1)[kept], average=None)[1:].tolist()
    )
    ragged = [logits[0], logits[1, :, :9]]
    assert (
        fbeta.count([masks[0], masks[1, :9]], fbeta.argmax(ragged, 1), multilabel=False).rows
        == 79 * 90
    )


def test_exclude_drops_no_row():
    truth, pred = [0, 0, 1, 1], [0, 1, 1, 1]
    assert (
        fbeta.score(truth, pred, average="macro", exclude=0)
        == 0.8
        < fbeta.score(truth, pred, average="macro", ignore=0)
    )
    assert fbeta.score_by(truth, pred, [0] * 4, average="micro", exclude=[0]) == {0: 0.8}
    assert fbeta.interval(truth, pred, average="macro", exclude=0).score == 0.8
    assert fbeta.score(np.eye(2), np.ones((2, 2)), average="samples", exclude=0) == 0.5
    assert fbeta.report(truth, pred, exclude=0, target_names=["sky", "car"]).names == ["car"]
    for options in {"exclude": "0", "average": "macro"}, {"exclude": 1}:
        with pytest.raises(ValueError, match="exclude"):
            fbeta.score(truth, pred, **options)


def test_top_k_recall_matches_sklearn_top_k_accuracy():
    random = np.random.default_rng(0)
    truth, scores = random.integers(0, 60, 5000), random.random((5000, 60))
    for k in 1, 5, 40:
        assert fbeta.score(
            truth, fbeta.top_k(scores, k), math.inf, average="micro"
        ) == metrics.top_k_accuracy_score(truth, scores, k=k)
    padded = fbeta.count([0, -100], fbeta.top_k(np.eye(2), 1), ignore=-100)
    assert (padded.rows, padded.dropped, padded.predicted.tolist()) == (1, 1, [1])


SCORES = [[0.4, 0.3, 0.3], [0.2, 0.45, 0.35]]


@pytest.mark.parametrize(
    ("make_prediction", "message"),
    [
        (lambda: SCORES, "fbeta.argmax"),
        (lambda: [0.2, 0.7], "fbeta.at_least"),
        (lambda: fbeta.argmax([0.2, 0.7]), "at_least"),
        (lambda: fbeta.argmax([[0.2], [0.7]]), "at_least"),
        (lambda: fbeta.argmax(np.ones((2, 3, 4))), "which axis"),
        (lambda: fbeta.argmax(SCORES, 2), "out of range"),
        (lambda: fbeta.argmax(SCORES, classes="ab".partition("b")[:2]), "classes has 2 entries"),
        (lambda: fbeta.argmax(SCORES, classes={"cat": 0}), "id2label"),
        (lambda: fbeta.argmax([[0.1, 0.2], [0.3]]), "different lengths"),
        (lambda: fbeta.argmax([[1, 2], [math.nan, 1]]), "y_pred at row 1 is missing"),
        (lambda: fbeta.argmax([["a", "b"]] * 2), "y_pred"),
        (lambda: fbeta.at_least(SCORES, [0.5, 0.5]), "threshold has 2 entries"),
        (lambda: fbeta.at_least([1, 2], math.nan), "NaN"),
        (lambda: fbeta.top_k(SCORES, 4), "k=4"),
        (lambda: fbeta.top_k(SCORES, 0), "k must"),
    ],
)
def test_wrappers_reject_invalid_arguments(make_prediction, message):
    with pytest.raises(ValueError, match=message):
        fbeta.score([0, 1], make_prediction(), average="macro")


def test_thresholds_are_matched_to_columns_by_name():
    truth = pd.DataFrame({"a": [0, 1], "b": [1, 0]})
    scores = pd.DataFrame({"a": [0.1, 0.3], "b": [0.9, 0.6]})
    reordered, best = scores[["b", "a"]], fbeta.best_threshold(truth, scores)
    assert best.labels == ["a", "b"]
    for threshold in [0.9, 0.3], best, fbeta.best_threshold(truth, reordered), {"a": 0.3, "b": 0.9}:
        assert np.asarray(fbeta.at_least(reordered, threshold)).tolist() == [[1, 0], [0, 1]]
        for truth_frame in truth, truth[["b", "a"]]:
            assert (
                fbeta.score(truth_frame, fbeta.at_least(reordered, threshold), average="micro") == 1
            )
    with pytest.raises(ValueError, match="threshold is for 'a', 'b'"):
        np.asarray(fbeta.at_least(scores.rename(columns={"a": "c"}), best))


def test_label_sets_are_matched_to_score_columns():
    rows, names = [["a", "-"], ["c", "b"], None], ["c", "a", "b"]
    scores, options = (
        np.array([[0.2, 0.9, 0.1], [0.7, 0.1, 0.8], [1, 1, 1]]),
        {"ignore": "-", "missing": "drop"},
    )
    tags, frame = fbeta.label_sets(rows), pd.DataFrame(scores, columns=names)
    best = fbeta.best_threshold(tags, frame, **options)
    assert dict(zip(best.labels, best.threshold, strict=True)) == {"a": 0.9, "b": 0.8, "c": 0.7}
    for prediction in fbeta.at_least(frame, best), fbeta.at_least(scores, 0.5, classes=names):
        assert fbeta.per_class(tags, prediction, **options).tolist() == [1, 1, 1]
    assert fbeta.best_threshold([{1}, {0, 2}], scores[:2]).threshold.tolist() == [0.7, 0.9, 0.8]
    with pytest.raises(ValueError, match="label '-', but no column"):
        fbeta.best_threshold(tags, frame, missing="drop")


def test_argmax_accepts_nested_object_arrays_from_pandas():
    logits = pa.array([[[1.0, 0], [0, 1.0]], [], [[0, 1.0]]]).to_pandas()
    cm = fbeta.count([[0, 1], [], [1]], fbeta.argmax(logits, axis=-1), multilabel=False)
    assert cm.tp.tolist() == [1, 2]


def test_errors_name_remedy_for_unit_axis_and_list_of_wrappers():
    with pytest.raises(ValueError, match="squeeze"):
        fbeta.score(np.ones((2, 4, 4), int), fbeta.at_least(np.ones((2, 1, 4, 4)), 0))
    with pytest.raises(TypeError, match="wrap the whole list"):
        fbeta.score([[0, 1]], [fbeta.argmax(np.eye(2))], multilabel=False)


@pytest.mark.parametrize("k", [1, 3, 33])
@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
@pytest.mark.parametrize("is_at_minimum", [False, True])
def test_top_k_compares_large_integers_exactly(k, dtype, is_at_minimum):
    offsets = np.random.default_rng(0).integers(0, 40, (50, 40)).astype(dtype)
    offsets[0] = 0
    scores = offsets + dtype(np.iinfo(dtype).min if is_at_minimum else np.iinfo(dtype).max - 40)
    expected = np.argsort(40 - offsets, axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(fbeta.top_k(scores, k), expected)


def test_top_k_of_large_integers_in_a_list():
    assert np.asarray(fbeta.top_k([[2**60, 2**60 + 1]], 1)).tolist() == [[1]]


@pytest.mark.parametrize(
    ("wrap", "make_container"),
    [
        (fbeta.argmax, pd.DataFrame),
        (fbeta.argmax, lambda scores: np.ma.array(scores, mask=[[0, 0], [0, 1]])),
        (lambda scores: fbeta.top_k(scores, 1), pd.DataFrame),
        (lambda scores: fbeta.top_k(scores, 1), sparse.csr_array),
    ],
)
def test_large_integers_that_are_read_as_floats_are_rejected(wrap, make_container):
    scores = np.array([[1, 2], [1, 2]])
    with pytest.raises(ValueError, match=r"past 2\*\*53; pass smaller numbers"):
        fbeta.count([1, 1], wrap(make_container(scores + 2**60)), missing="drop")
    counts = fbeta.count([1, 1], wrap(make_container(scores)), missing="drop")
    assert fbeta.score(counts, average="micro") == 1
