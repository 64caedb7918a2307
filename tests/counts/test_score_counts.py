"""`ScoreCounts`, micro-averaged thresholds, and `min_precision` and `min_recall`."""

import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import fbeta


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
