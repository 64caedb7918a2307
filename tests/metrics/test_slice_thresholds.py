"""Thresholds by slice, their JSON format, confidence, and the areas of ``ScoreCounts``."""

import datetime as dt
import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics
from scipy.special import expit
from scipy.stats import norm

import fbeta
import fbeta.sklearn
from fbeta._cli.main import main
from fbeta._counts import batch_options


def generate_rows(row_count, seed=0):
    random = np.random.default_rng(seed)
    truth = random.random(row_count) < 0.3
    return truth, random.standard_normal(row_count) + 2 * truth, random.integers(0, 5, row_count)


def round_trip(result):
    return type(result).from_dict(
        json.loads(json.dumps(result.to_dict(), allow_nan=False, sort_keys=True))
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "make_key",
    [int, str, lambda code: dt.date(2027, 1, 1 + code), lambda code: code / 2 or None],
    ids=["int", "str", "date", "float"],
)
def test_each_slice_equals_best_threshold_on_its_rows(make_key, weighted):
    truth, scores, codes = generate_rows(2000)
    keys, truth = [make_key(code) for code in codes.tolist()], np.where(truth, "fraud", "ok")
    weight = np.arange(2000) % 4 if weighted else None
    rows, options = (
        {"pos_label": "fraud", "sample_weight": weight},
        {"beta": 2, "min_precision": 0.8},
    )
    best = fbeta.best_threshold(truth, scores, by=keys, **rows, **options)
    counts = fbeta.count_scores(truth, scores, by=keys, **rows)
    assert round_trip(counts) == pickle.loads(pickle.dumps(counts)) == counts
    assert fbeta.best_threshold(counts + counts, **options) == round_trip(best) == best
    decisions = np.asarray(fbeta.at_least(scores, round_trip(best), by=keys))
    for code in range(5):
        selected = codes == code
        rows["sample_weight"] = weight[selected] if weighted else None
        expected = fbeta.best_threshold(truth[selected], scores[selected], **rows, **options)
        assert best[make_key(code)] == expected
        assert fbeta.score(truth[selected], decisions[selected], 2, **rows) == expected.score


def test_slice_or_label_without_a_threshold_gets_infinity():
    by = {"a": [1, 1, 1, 2, 2, 3], "b": ["x"] * 6}
    best = fbeta.best_threshold(
        [1, 0, 0, 1, 0, None],
        [0.1, 0.2, 0.3, 0.9, 0.1, 0.5],
        by=by,
        min_precision=0.9,
        missing="drop",
    )
    assert round_trip(best).to_pandas().threshold.tolist() == [math.inf, 0.9, math.inf]
    assert math.isnan(best[1, "x"].score)
    with pytest.raises(ValueError, match=r"\(4, 'x'\), which have no threshold"):
        fbeta.at_least([0.5], best, by={"b": ["x"], "a": [4]})
    scores = pd.DataFrame({"cat": [0.1, 0.9], "dog": [0.1, 0.9]})
    by_label = round_trip(fbeta.best_threshold([[1, 0], [0, 1]], scores, min_precision=0.9))
    assert (by_label.labels, by_label.threshold.tolist()) == (["cat", "dog"], [math.inf, 0.9])


def test_threshold_command_prints_slice_thresholds(tmp_path, capsys):
    truth, scores, codes = generate_rows(500)
    pd.DataFrame({"label": truth, "score": scores, "country": codes}).to_csv(tmp_path / "a.csv")
    assert main(["threshold", str(tmp_path), "--by", "country", "--json"]) == 0
    assert fbeta.SliceThresholds.from_dict(
        json.loads(capsys.readouterr().out)
    ) == fbeta.best_threshold(truth, scores, by=codes)


def test_slices_share_a_budget_for_any_batching(monkeypatch):
    monkeypatch.setattr(batch_options, "MAX_TOTAL_BINS", 4096)
    rows = generate_rows(20_000)
    order = np.argsort(rows[2])
    batches = (
        fbeta.count_scores(rows[0][batch], rows[1][batch], by=rows[2][batch])
        for batch in np.array_split(order, 37)
    )
    counts = fbeta.count_scores(*rows[:2], by=rows[2])
    assert sum(batches) == counts
    assert max(len(slice_counts.to_dict()["scores"]) for slice_counts in counts.values()) <= 512


@pytest.mark.parametrize("name", ["min_precision", "min_recall"])
def test_confidence_holds_the_minimum_on_the_population(name):
    def holds(seed, **options):
        threshold = fbeta.best_threshold(
            *generate_rows(5000, seed)[:2], **{name: 0.9}, **options
        ).threshold
        tp, fp = 0.3 * norm.sf(threshold - 2), 0.7 * norm.sf(threshold)
        return (tp / (tp + fp) if name == "min_precision" else tp / 0.3) >= 0.9

    assert np.mean([holds(seed, confidence=0.95) for seed in range(300)]) >= 0.94
    assert np.mean([holds(seed) for seed in range(100)]) < 0.8


@pytest.mark.slow
@pytest.mark.parametrize(
    "transform",
    [
        lambda logits: logits,
        lambda logits: expit(3 * logits - 20),
        lambda logits: expit(3 * logits + 12),
        lambda logits: logits.round(3),
        lambda logits: np.sort(logits).astype(np.float32),
        lambda logits: np.where(logits > 3, logits * 1e300, 1 + logits * 1e-12),
    ],
    ids=["logits", "near 0", "near 1", "tied", "sorted", "clustered"],
)
def test_areas_and_curves_match_scikit_learn(transform):
    truth, logits, _ = generate_rows(700_000)
    scores = transform(logits)
    counts = sum(fbeta.count_scores(truth[start::3], scores[start::3]) for start in range(3))
    assert (
        counts
        == fbeta.count_scores(truth, scores)
        == fbeta.count_scores(truth, scores, frequency=np.ones(len(truth), int))
    )
    for name, area in (
        ("roc_auc_score", counts.compute_roc_auc()),
        ("average_precision_score", counts.compute_average_precision()),
    ):
        expected = getattr(sklearn.metrics, name)(truth, scores.astype(np.float64))
        assert area == pytest.approx(expected, abs=1e-12 if counts.exact else 1e-4)
        assert getattr(fbeta.sklearn, name)(truth, scores) == pytest.approx(expected, abs=1e-12)
    np.testing.assert_array_equal(
        fbeta.threshold_curve(truth, scores).thresholds, np.unique(scores)
    )


@pytest.mark.parametrize(("negative", "positive"), [(-1, 1), ("ham", "spam")])
@pytest.mark.parametrize("step", [1, -1])
def test_dict_of_thresholds_predicts_labels_that_one_group_lacks(negative, positive, step):
    truth = np.array([positive, positive, negative, positive, negative])[::step]
    scores, keys = np.array([0.9, 0.8, 0.1, 0.7, 0.2])[::step], np.array(list("aabbb"))[::step]
    thresholds = {
        key: fbeta.best_threshold(truth[keys == key], scores[keys == key], pos_label=positive)
        for key in "ab"[::step]
    }
    assert np.asarray(fbeta.at_least(scores, thresholds, by=keys)).tolist() == truth.tolist()
    thresholds["c"] = fbeta.best_threshold([2, 1], [0.1, 0.9])
    with pytest.raises(ValueError, match=r"different values of (pos|neg)_label"):
        fbeta.at_least(scores, thresholds, by=keys)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("threshold", [0.7, 0.1, np.float64(0.7)])
def test_threshold_by_key_rounds_as_numpy_does(dtype, threshold):
    scores = np.array([0.7, 0.1, 0.9], dtype)
    decisions = np.asarray(fbeta.at_least(scores, {"a": threshold}, by=["a"] * 3))
    assert decisions.tolist() == (scores >= threshold).tolist()


def test_empty_string_in_a_tuple_key_has_the_threshold_that_count_table_found():
    table = {"label": [1, 1], "score": [0.3, 0.7], "country": ["", "fr"], "app": ["web", "web"]}
    best = fbeta.best_threshold(fbeta.count_table(table, y_score="score", by=["country", "app"]))
    decisions = fbeta.at_least([0.5, 0.5], best, by=(table["country"], table["app"]))
    assert np.asarray(decisions).tolist() == [True, False]


@pytest.mark.parametrize(("truth", "message"), [([], "empty"), ([9], "left out")])
def test_slices_without_counted_rows_are_an_error(truth, message):
    with pytest.raises(ValueError, match=message):
        fbeta.best_threshold(truth, [0.5] * len(truth), by=["a"] * len(truth), ignore=9)
