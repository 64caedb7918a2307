import math

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse

import fbeta

SCORE = st.floats(width=32, allow_nan=False) | st.sampled_from(
    [0.0, -0.0, 0.5, math.inf, -math.inf]
)
BETAS = [0, 0.5, 1, 2, math.inf]


@given(
    st.lists(st.tuples(st.booleans(), SCORE, st.integers(0, 9)), min_size=1, max_size=25),
    st.sampled_from(BETAS),
    st.booleans(),
)
def test_threshold_curve_matches_score_at_every_threshold(rows, beta, weighted):
    truth, scores, weights = map(np.array, zip(*rows, strict=True))
    scores, options = (
        scores.astype(np.float32),
        {"sample_weight": weights / 10 if weighted else None},
    )
    assume((truth * weights if weighted else truth).any())
    thresholds = np.unique(scores).tolist()
    table = [
        [fbeta.score(truth, scores >= threshold, curve_beta, **options) for threshold in thresholds]
        for curve_beta in (beta, 0, math.inf)
    ]
    curve = fbeta.threshold_curve(truth, scores, beta, **options)
    assert [values.tolist() for values in curve[:4]] == [thresholds, *table]
    expected = max(
        zip(table[0], thresholds, *table[1:], strict=True),
        key=lambda row: (round(row[0], 12), row[1]),
    )
    best = fbeta.best_threshold(truth, scores, beta, **options)
    assert best == curve.best
    assert best[1:] == (expected[0], *expected[2:])
    assert min(score for score in thresholds if score >= best.threshold) == expected[1]


SCORE_TRANSFORMS = {
    "logits": lambda z: z,
    "float32": lambda z: (1 / (1 + np.exp(-z))).astype(np.float32),
    "saturated": lambda z: 1 / (1 + np.exp(-40 * z)),
    "tiny": lambda z: np.exp(20 * z - 300),
    "ties": lambda z: z.round().astype(np.int8),
    "constant": np.zeros_like,
    "reversed": lambda z: -z,
    "infinities": lambda z: np.where(abs(z) > 1, z * np.inf, z * 1e308),
    "adjacent floats": lambda z: 1 + (z * 100).round() * 2.0**-52,
}


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("transform", SCORE_TRANSFORMS.values(), ids=SCORE_TRANSFORMS)
@pytest.mark.parametrize("row_count", [600, 150_000])
@pytest.mark.parametrize("lowest_weight", [None, 0, -0.1])
def test_bucket_search_matches_full_sort(transform, row_count, lowest_weight):
    random = np.random.default_rng(row_count)
    truth = random.random(row_count) < 0.1
    scores = transform(random.normal(truth * 1.5))
    options = {
        "sample_weight": None
        if lowest_weight is None
        else random.uniform(lowest_weight, 1, row_count)
    }
    for beta in BETAS:
        best = fbeta.best_threshold(truth, scores, beta, **options)
        assert best == fbeta.threshold_curve(truth, scores, beta, threads=1, **options).best
        assert best.score == fbeta.score(truth, scores >= best.threshold, beta, **options)


def test_best_threshold_skips_ignored_and_missing_rows():
    truth = pd.Categorical(["no", "yes", "yes", "void", None])
    best = fbeta.best_threshold(
        truth, pa.array([0.9, 0.5, 0.4, None, 0.1]), pos_label="yes", ignore="void", missing="drop"
    )
    assert best[:2] == (0.4, 0.8)


@pytest.mark.parametrize(
    "make_container",
    [
        np.array,
        np.ndarray.tolist,
        sparse.csr_array,
        lambda indicators: pl.Series(indicators > 0),
        pd.DataFrame,
        lambda indicators: 2 * indicators - 1,
    ],
)
def test_best_threshold_returns_one_threshold_per_label(make_container):
    random = np.random.default_rng(0)
    truth, scores = random.integers(0, 2, (50, 3)), random.random((50, 3))
    expected = [fbeta.best_threshold(truth[:, label], scores[:, label]) for label in range(3)]
    np.testing.assert_array_equal(
        fbeta.best_threshold(make_container(truth), scores), np.transpose(expected)
    )
    assert [
        curve.best for curve in fbeta.threshold_curve(make_container(truth), scores)
    ] == expected
    assert fbeta.best_threshold(truth, scores, multilabel=False) == fbeta.best_threshold(
        truth.ravel(), scores.ravel()
    )


@pytest.mark.parametrize(
    ("truth", "scores", "message"),
    [
        ([0, 0], [0.1, 0.2], "no positive rows"),
        ([0, 1], [0.1, math.nan], "y_score at row 1 is NaN"),
        ([0, 1, 2], [0.1, 0.2, 0.3], "two classes"),
        (["a", "b"], [0.1, 0.2], "pos_label"),
        ([0, 1], ["a", "b"], "y_score at row 0"),
        ([0, 1], np.array([0, 2**53 + 1]), "2\\*\\*53"),
        ([0, 1], [0.5, 2**53 + 1], "row 1 is an integer past"),
        ([0, 1], np.eye(2), r"y_score\[:, 1\]"),
        (
            np.eye(2),
            pd.DataFrame([[0.5, 0.5], [0.5, None]], dtype="Float64"),
            "column 1, y_score at row 1 is NaN",
        ),
        ([], [], "empty"),
    ],
)
def test_best_threshold_rejects_invalid_input(truth, scores, message):
    with pytest.raises(ValueError, match=message):
        fbeta.best_threshold(truth, scores)


def test_curve_plot_marks_optimum():
    ax = fbeta.threshold_curve([0, 1, 1, 0], [0.9, 0.5, 0.4, -math.inf]).plot()
    assert [[0.4, 0.8]] in [line.get_xydata().tolist() for line in ax.lines]
    plt.close(ax.figure)


def test_rounding_does_not_break_a_tie():
    arguments = [1, 0, 0, 1, 0, 0, 1, 1], np.arange(8) / 10
    assert fbeta.best_threshold(*arguments, sample_weight=[0.1] * 8).threshold == 0.6
    assert fbeta.threshold_curve(*arguments, sample_weight=[0.1] * 8).best.threshold == 0.6


@pytest.mark.parametrize("distinct_count", [2, 101, 5000])
@pytest.mark.parametrize("weighted", [False, True])
def test_threshold_curve_is_exact_for_tied_scores(distinct_count, weighted):
    random, row_count = np.random.default_rng(0), 200_000
    truth = random.choice([0, 1, -100], row_count)
    levels = np.where(
        random.random(row_count) < 0.9, truth == 1, random.integers(0, distinct_count, row_count)
    )
    weights = random.integers(1, 9, row_count) if weighted else None
    curve = fbeta.threshold_curve(truth, levels / 7, sample_weight=weights, ignore=-100)
    negatives, positives = (
        np.bincount(levels, (truth == label) * (weights if weighted else 1)) for label in (0, 1)
    )
    seen = np.flatnonzero(negatives + positives)
    fp, tp = (mass[::-1].cumsum()[::-1][seen] for mass in (negatives, positives))
    assert curve.thresholds.tolist() == (seen / 7).tolist()
    assert curve.score.tolist() == (2 * tp / (tp + fp + tp[0])).tolist()


def test_large_exact_numbers_in_a_list_are_scores():
    assert fbeta.best_threshold([0, 1, 0], [10**17, 1e300, -math.inf]).threshold == 1e300


@pytest.mark.parametrize("search", [fbeta.best_threshold, fbeta.threshold_curve])
def test_error_reports_first_invalid_score(search):
    with pytest.raises(ValueError, match="row 100 "):
        search([0, 1] * 500, [0.5] * 100 + ["a"] + [0.5] * 400 + ["b"] * 499)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("text_format", ["%s", "%.9g", "%.12g"])
def test_threshold_decides_alike_on_printed_scores(dtype, text_format):
    for score in np.append(np.arange(-99, 100) / 100, [3e-6, 77.7]).astype(dtype):
        scores = np.array([np.nextafter(score, dtype(-100)), score])
        best = fbeta.best_threshold([0, 1], scores)
        printed_scores = np.array([float(text_format % value) for value in scores])
        for column in (scores, printed_scores):
            assert np.asarray(fbeta.at_least(column, best)).tolist() == [False, True]
            assert (column >= best.threshold).tolist() == [False, True]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("text_format", ["%s", "%.9g", "%.12g"])
def test_threshold_of_printed_scores_decides_alike_on_the_scores(dtype, text_format):
    for score in np.append(np.arange(-99, 100) / 100, [3e-6, 77.7]).astype(dtype):
        scores, keys = np.array([np.nextafter(score, dtype(-100)), score]), ["a", "a"]
        printed_scores = np.array([float(text_format % value) for value in scores])
        best = fbeta.best_threshold([0, 1], printed_scores)
        for decisions in fbeta.at_least(scores, best), fbeta.at_least(scores, {"a": best}, by=keys):
            assert np.asarray(decisions).tolist() == [False, True]


def test_threshold_that_is_no_printed_float32_is_compared_exactly():
    best = fbeta.best_threshold([0, 1], [0.1, 0.70000000001])
    assert np.asarray(fbeta.at_least(np.float32([0.7]), best)).tolist() == [False]


@pytest.mark.parametrize("make_container", [np.array, np.ndarray.tolist, pa.array])
@pytest.mark.parametrize("row_count", [200, 20_000])
def test_every_search_returns_the_decimal_of_a_float32_score(make_container, row_count):
    truth = np.arange(row_count) % 2
    negatives = np.linspace(0, 0.5, row_count)
    scores = make_container(np.where(truth, 0.8, negatives).astype(np.float32))
    results = [
        fbeta.best_threshold(truth, scores),
        fbeta.best_threshold(truth, scores, min_recall=0.5, confidence=0.9),
        fbeta.best_threshold(truth, scores, by=["a"] * row_count)["a"],
        fbeta.best_threshold(fbeta.count_scores(truth, scores)),
        fbeta.threshold_curve(truth, scores).best,
    ]
    assert {result.threshold for result in results} == {0.8}


@pytest.mark.parametrize(
    "scores", [[0.15624, 0.15625], [0.800000005, 0.800000011920929], [0, 4112]]
)
def test_threshold_of_float64_or_integer_scores_is_a_score(scores):
    assert fbeta.best_threshold([0, 1], scores).threshold == scores[1]
    assert fbeta.threshold_curve([0, 1], scores).best.threshold == scores[1]
