"""`ScoreCounts`, micro-averaged thresholds, and `min_precision` and `min_recall`."""

import copy
import itertools
import json
import pickle
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import fbeta
from fbeta._counts import batch_options

AREA_ORACLES = {
    "compute_roc_auc": metrics.roc_auc_score,
    "compute_average_precision": metrics.average_precision_score,
}


def generate_scores(row_count, seed=0):
    random = np.random.default_rng(seed)
    truth = random.random(row_count) < 0.3
    return truth, random.normal(1.5 * truth)


def test_score_counts_are_exact_for_few_distinct_scores():
    truth, scores = generate_scores(5000)
    scores, frequency = scores.round(2), np.arange(5000) % 3
    counts = fbeta.ScoreCounts()
    for batch in np.array_split(np.arange(5000), 7):
        counts.update(truth[batch], scores[batch], frequency=frequency[batch])
    rows = [np.repeat(column, frequency) for column in (truth, scores)]
    best = fbeta.best_threshold(counts, 2)
    assert counts.exact and counts == fbeta.count_scores(*rows) == pickle.loads(
        pickle.dumps(counts)
    )
    assert best == fbeta.best_threshold(*rows, 2) and best.bound == best.score
    np.testing.assert_equal(fbeta.threshold_curve(counts), fbeta.threshold_curve(*rows))


@pytest.mark.slow
def test_quantized_counts_do_not_depend_on_merge_order():
    truth, scores = generate_scores(900_000)
    expected, order = fbeta.count_scores(truth, scores), np.argsort(scores)
    batch_counts = [
        fbeta.count_scores(truth[batch], scores[batch], threads=1)
        for batch in np.array_split(order, 5)
    ]
    assert sum(batch_counts).to_dict() == sum(batch_counts[::-1]).to_dict() == expected.to_dict()
    best, curve = fbeta.best_threshold(expected), fbeta.threshold_curve(expected)
    assert not expected.exact and len(curve.thresholds) <= 2**18 and expected.rows == 900_000
    assert best.score <= fbeta.best_threshold(truth, scores).score <= best.bound < best.score + 1e-4
    for threshold, score in [
        best[:2],
        *zip(curve.thresholds[::50_000], curve.score[::50_000], strict=True),
    ]:
        assert fbeta.score(truth, scores >= threshold) == score


@pytest.mark.slow
@pytest.mark.parametrize(
    "transform",
    [
        np.asarray,
        np.sort,
        lambda scores: np.round(scores, 4),
        lambda scores: np.float32(1 / (1 + np.exp(-8 * scores))),
        lambda scores: np.where(
            np.arange(len(scores)) < 1_300_000, 1e9 + scores, np.exp(scores**3)
        ),
    ],
)
def test_binned_rows_equal_sorted_rows(transform, tmp_path):
    truth, scores = generate_scores(2_000_000)
    scores = transform(scores)
    scores[::1000] = np.nan
    # Rows with a frequency are always sorted.
    expected = fbeta.count_scores(truth, scores, frequency=np.ones(len(truth)), missing="drop")
    table = pa.table({"label": truth, "score": scores})
    pq.write_table(table, path := tmp_path / "scores.parquet", row_group_size=150_000)
    for counts in [
        fbeta.count_scores(truth, scores, missing="drop", threads=1),
        fbeta.count_table(path, y_score="score", missing="drop", threads=2),
        fbeta.count_table(table.to_reader(70_000), y_score="score", missing="drop"),
    ]:
        assert counts == expected and (counts.rows, counts.dropped) == (1_998_000, 2000)
        assert counts.exact == expected.exact
        np.testing.assert_array_equal(
            counts._counts.get_mixed_bins(), expected._counts.get_mixed_bins()
        )


def test_count_table_rejects_third_class_in_later_batch():
    batches = [{"label": [label, 1], "score": [0.1, 0.9]} for label in (0, 1, 2)]
    with pytest.raises(ValueError, match="two classes, 0 and 2"):
        fbeta.count_table(batches, y_score="score")


def test_score_counts_are_unchanged_by_rejected_batch():
    counts = fbeta.count_scores([0, 1], [0.1, 0.9])
    for batch, message in [
        (([2], [0.5]), "two classes"),
        (([1], [None]), "missing"),
        (([1], [0.5], [-1]), "negative"),
    ]:
        with pytest.raises(ValueError, match=message):
            counts.update(*batch)
    with pytest.raises(ValueError, match="same pos_label"):
        counts += fbeta.ScoreCounts(0)
    assert counts == fbeta.count_scores([0, 1], [0.1, 0.9])


@pytest.mark.slow
@given(st.integers(0, 99), st.none() | st.floats(0, 1), st.none() | st.floats(0, 1))
def test_best_threshold_respects_min_precision_and_min_recall(seed, min_precision, min_recall):
    truth, scores = generate_scores(700, seed)
    precision, recall, _ = (
        values[:700] for values in metrics.precision_recall_curve(truth, scores)
    )
    allowed, constraints = (
        (precision >= (min_precision or 0)) & (recall >= (min_recall or 0)),
        {"min_precision": min_precision, "min_recall": min_recall},
    )
    if allowed.any():
        expected = np.max(
            2 * precision * recall / np.maximum(precision + recall, 1e-9), where=allowed, initial=0
        )
        assert fbeta.best_threshold(truth, scores, **constraints).score == pytest.approx(expected)
    else:
        with pytest.raises(
            ValueError,
            match=f"highest precision is {precision[recall >= (min_recall or 0)].max():.4f}"[:-3],
        ):
            fbeta.best_threshold(truth, scores, **constraints)


def test_best_threshold_micro_average_matches_flattened_input():
    truth, scores = (column.reshape(-1, 4) for column in generate_scores(4000))
    weights = np.arange(1000) % 5
    best = fbeta.best_threshold(truth * 2 - 1, scores, average="micro", sample_weight=weights)
    assert best == fbeta.best_threshold(
        truth.ravel(), scores.ravel(), sample_weight=weights.repeat(4)
    )
    assert (
        fbeta.score(
            truth,
            fbeta.at_least(scores, best),
            average="micro",
            sample_weight=weights,
            multilabel=True,
        )
        == best.score
    )


def test_count_scores_rejects_label_columns_unless_multilabel_is_false():
    truth, scores = np.eye(2, dtype=int), np.array([[0.9, 0.2], [0.4, 0.6]])
    counts = fbeta.count_scores(truth, scores, multilabel=False)
    for call in (fbeta.count_scores, counts.update):
        with pytest.raises(ValueError, match="multilabel=False"):
            call(truth, scores)
    assert counts == fbeta.count_scores(truth.ravel(), scores.ravel())


@pytest.mark.parametrize("offset", [-25, 25])
def test_quantization_keeps_an_optimum_near_0_or_near_1(offset):
    random = np.random.default_rng(0)
    truth = random.random(1_000_000) < 0.1
    logits = np.where(random.random(len(truth)) < 0.5, random.uniform(-60, -40, len(truth)), offset)
    logits = np.where(truth, offset + 3, logits) + random.normal(size=len(truth))
    scores = 1 / (1 + np.exp(-logits))
    counts = fbeta.count_scores(truth, scores)
    assert not counts.exact
    expected = fbeta.best_threshold(truth, scores).score
    assert fbeta.best_threshold(counts).score == pytest.approx(expected, abs=1e-4)
    assert fbeta.threshold_curve(counts).best.bound == fbeta.best_threshold(counts).bound


def test_merging_score_counts_merges_their_options():
    left = fbeta.count_scores([0, 1, 7], [0.1, 0.9, 0.5], ignore=7)
    merged = left + fbeta.count_scores([0, 8], [0.1, 0.5], ignore=8, missing="drop")
    merged.update([7, 8, None], [0.5] * 3)
    assert (merged.rows, merged.dropped) == (3, 5)
    with pytest.raises(ValueError, match="same ignore="):
        left += fbeta.count_scores([0, 1], [0.1, 0.5], ignore=0)
    assert (left.rows, left.dropped) == (2, 1)


def count_in_few_bins(truth, scores, max_bin_count, **options):
    """Return the counts of one slice among so many that it has `max_bin_count` bins."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch_options, "MAX_TOTAL_BINS", max_bin_count)
        return fbeta.count_scores(truth, scores, by=np.zeros(len(truth), int), **options)[0]


def parse_area_error(compute_area, **options):
    """Return the bounds and the suggested tolerance in the error that `compute_area` raises."""
    with pytest.raises(ValueError, match="share a bin") as error:
        compute_area(**options)
    match = re.search(r"between (\S+) and (\S+),.* tolerance=(\S+)$", str(error.value))
    return map(float, match.groups())


@pytest.mark.parametrize("method", AREA_ORACLES)
@pytest.mark.parametrize(("weighted", "seed"), list(itertools.product([False, True], range(3))))
def test_area_bounds_are_those_of_the_best_and_worst_order(method, weighted, seed):
    truth, scores = generate_scores(2000, seed)
    options = {"sample_weight": np.random.default_rng(seed).random(2000) if weighted else None}
    counts = count_in_few_bins(truth, scores, 64, **options)
    low, high, tolerance = parse_area_error(getattr(counts, method))
    bins = np.searchsorted(fbeta.threshold_curve(counts).thresholds, scores, side="right")
    worst, actual, best = (
        AREA_ORACLES[method](truth, ranks, **options)
        for ranks in (bins - truth * np.linspace(0.1, 0.9, 2000), scores, bins + truth / 2)
    )
    assert worst - 0.002 < low <= worst + 1e-6 and high == pytest.approx(best, abs=1e-6)
    assert getattr(counts, method)(tolerance=tolerance) == pytest.approx(actual, abs=tolerance)


@pytest.mark.slow
def test_average_precision_of_saturated_scores_raises_with_bounds():
    random = np.random.default_rng(0)
    truth = random.random(1_000_000) < 0.01
    scores = 100 / (1 + np.exp(-6 * random.normal(2.5 * truth)))
    low, high, _ = parse_area_error(fbeta.count_scores(truth, scores).compute_average_precision)
    expected = metrics.average_precision_score(truth, scores)
    assert low < expected < high
    rescaled = fbeta.count_scores(truth, scores / 100)
    assert rescaled.compute_average_precision() == pytest.approx(expected, abs=0.001)


@pytest.mark.slow
@pytest.mark.parametrize(
    "transform",
    [
        np.asarray,
        lambda logits: np.argsort(np.argsort(logits)) / len(logits),
        lambda logits: np.clip(logits, -0.5, 2),
        lambda logits: np.float32(1 / (1 + np.exp(-8 * logits))),
    ],
    ids=["logits", "uniform", "clipped", "saturated float32"],
)
def test_areas_of_quantized_scores_are_within_tolerance(transform):
    truth, logits = generate_scores(1_000_000)
    scores = transform(logits)
    counts = sum(fbeta.count_scores(truth[start::2], scores[start::2]) for start in range(2))
    counts = fbeta.ScoreCounts.from_dict(counts.to_dict())
    assert not counts.exact
    for method, oracle in AREA_ORACLES.items():
        assert getattr(counts, method)() == pytest.approx(oracle(truth, scores), abs=1e-4)


def test_areas_of_exact_counts_need_no_tolerance():
    truth, scores = generate_scores(500)
    counts = fbeta.count_scores(truth, scores.round(1))
    for method, oracle in AREA_ORACLES.items():
        assert getattr(counts, method)(tolerance=0) == pytest.approx(oracle(truth, scores.round(1)))
    for tolerance, error_type in [(-1, ValueError), (np.nan, ValueError), ("1", TypeError)]:
        with pytest.raises(error_type, match="tolerance must be"):
            counts.compute_roc_auc(tolerance=tolerance)


@pytest.mark.parametrize("label", [0, 1])
def test_roc_auc_of_one_quantized_class_is_nan(label):
    counts = count_in_few_bins([label] * 100, np.arange(100.0), 16)
    assert np.isnan(counts.compute_roc_auc())
    np.testing.assert_equal(counts.compute_average_precision(), label or np.nan)


@pytest.mark.parametrize(
    "edit",
    [
        lambda state: state["slices"][0].update(key="es"),
        lambda state: state["slices"][0].update(counts=state["slices"][1]["counts"]),
        lambda state: state["slices"][0]["counts"].update(dropped=1),
        lambda state: state.update(slices=state["slices"][:1], slice_count=1),
        lambda state: state.update(key_names=["language"]),
        lambda state: state.update(format=3),
        lambda state: state.pop("checksum"),
    ],
)
def test_edited_slice_score_counts_are_rejected(edit):
    counts = fbeta.count_scores([1, 0, 1], [0.9, 0.4, 0.3], by=["fr", "fr", "de"])
    state = json.loads(json.dumps(counts.to_dict(), sort_keys=True))
    assert fbeta.SliceScoreCounts.from_dict(copy.deepcopy(state)) == counts
    edit(state)
    with pytest.raises(ValueError, match="checksum"):
        fbeta.SliceScoreCounts.from_dict(state)


def test_edited_thresholds_are_applied():
    thresholds = fbeta.best_threshold([0, 1], [0.25, 0.75], by=["fr", "fr"]).to_dict()
    thresholds["slices"][0]["threshold"] = 0.2
    for threshold, options in [
        (fbeta.SliceThresholds.from_dict(thresholds), {"by": ["fr"] * 2}),
        (fbeta.Threshold.from_dict(thresholds["slices"][0]), {}),
    ]:
        assert np.asarray(fbeta.at_least([0.1, 0.25], threshold, **options)).tolist() == [0, 1]
