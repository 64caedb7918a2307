"""Data from earlier releases loads without loss. Never regenerate the files in `tests/saved/`."""

import json
import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

import fbeta
from support.stored_objects import build_counts, build_results, describe_object

SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"
RELEASE_0_2 = json.loads((SAVED_DIRECTORY / "release_0_2.json").read_text())
RELEASE_0_3 = json.loads((SAVED_DIRECTORY / "release_0_3.json").read_text())


def load_release_0_2_pickle():
    return pickle.loads((SAVED_DIRECTORY / "release_0_2.pickle").read_bytes())


def load_quantized_counts():
    path = SAVED_DIRECTORY / "release_0_2_quantized.pickle.xz"
    return pickle.loads(lzma.decompress(path.read_bytes()))


@pytest.mark.parametrize("name", RELEASE_0_2["descriptions"])
def test_pickle_from_release_0_2_loads(name):
    loaded = load_release_0_2_pickle()[name]
    np.testing.assert_equal(describe_object(loaded), RELEASE_0_2["descriptions"][name])
    repickled = pickle.loads(pickle.dumps(loaded))
    np.testing.assert_equal(describe_object(repickled), describe_object(loaded))


@pytest.mark.parametrize("name", RELEASE_0_2["dicts"])
def test_dict_from_release_0_2_loads_and_merges(name):
    class_name, state = RELEASE_0_2["dicts"][name]
    loaded, recounted = getattr(fbeta, class_name).from_dict(state), build_counts()[name]
    np.testing.assert_equal(describe_object(loaded), RELEASE_0_2["descriptions"][name])
    assert loaded == recounted
    assert loaded + recounted == recounted + recounted


def test_quantized_score_counts_from_release_0_2_load_and_merge():
    scores = np.arange(2**18 + 2**10) / 2**19 + 0.25
    truth = np.arange(len(scores)) % 8 < scores * 8
    loaded = load_quantized_counts()
    assert (loaded.rows, loaded.exact) == (len(scores), False)
    assert loaded.compute_roc_auc() == pytest.approx(metrics.roc_auc_score(truth, scores), abs=1e-4)
    with pytest.raises(ValueError, match="share a bin"):
        loaded.compute_roc_auc(tolerance=0)

    # Every threshold of the merged counts still has exactly the score that the rows give it.
    new_scores = np.random.default_rng(0).uniform(0.4, 0.8, 300_000)
    new_truth = np.random.default_rng(1).random(300_000) < new_scores
    merged = loaded + fbeta.count_scores(new_truth, new_scores)
    curve = fbeta.threshold_curve(fbeta.ScoreCounts.from_dict(merged.to_dict()))
    expected = fbeta.threshold_curve(np.r_[truth, new_truth], np.r_[scores, new_scores])
    indices = np.searchsorted(expected.thresholds, curve.thresholds)
    np.testing.assert_array_equal(curve.score, expected.score[indices])


def test_report_from_release_0_2_gains_average_jaccard():
    loaded, expected = load_release_0_2_pickle()["report"], build_results()["report"]
    for average in ("micro", "macro", "weighted"):
        assert getattr(loaded, average).jaccard == pytest.approx(getattr(expected, average).jaccard)


def select_stored_keys(value, stored):
    """Return `value` without the dict keys that were added after `stored` was written."""
    if isinstance(stored, dict):
        return {key: select_stored_keys(value[key], item) for key, item in stored.items()}
    if isinstance(stored, list):
        return list(map(select_stored_keys, value, stored, strict=True))
    return value


@pytest.mark.parametrize("name", RELEASE_0_3["descriptions"])
def test_pickle_and_dict_from_release_0_3_load(name):
    expected = RELEASE_0_3["descriptions"][name]
    loaded = pickle.loads((SAVED_DIRECTORY / "release_0_3.pickle").read_bytes())[name]
    description = describe_object(loaded)
    if isinstance(loaded, fbeta.ComparisonReport):
        description = select_stored_keys(description, expected)
    np.testing.assert_equal(description, expected)
    if state := RELEASE_0_3["dicts"].get(name):
        np.testing.assert_equal(describe_object(type(loaded).from_dict(state)), expected)
