import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import sparse

import fbeta
from support import containers, oracles

ROW = st.tuples(
    st.integers(0, 3),
    st.integers(0, 3),
    st.integers(1, 4),
    st.sampled_from(["x", "y", None]),
    st.sampled_from([0, 1, None]),
)


@given(
    st.lists(ROW, min_size=1, max_size=30),
    st.sampled_from(list(containers.STRINGS)),
    st.sampled_from(list(containers.NUMBERS)),
    st.integers(0, 2),
    st.booleans(),
    st.sampled_from([None, [2, 0]]),
    st.sampled_from(["micro", "macro", "weighted"]),
)
def test_each_group_matches_count_of_its_rows(
    rows, string_container, number_container, key_form, weighted, labels, average
):
    truth, pred, weights, words, numbers = map(list, zip(*rows, strict=True))
    key_columns = (
        containers.STRINGS[string_container](words),
        containers.NUMBERS[number_container](numbers),
    )
    assume(key_columns[1] is not None and set(truth) != {3})
    by, keys = [
        (key_columns[0], words),
        (key_columns[1], numbers),
        (key_columns, list(zip(words, numbers, strict=True))),
    ][key_form]
    options = {"sample_weight": weights if weighted else None, "labels": labels, "ignore": 3}
    counts, scores = (
        fbeta.count_by(truth, pred, by, **options),
        fbeta.score_by(truth, pred, by, 2, average=average, **options),
    )
    assert counts.keys() == scores.keys() == set(keys)
    for key, cm in counts.items():
        t, p, w = (
            np.array(column)[[row_key == key for row_key in keys]]
            for column in (truth, pred, weights)
        )
        group_options = options | {"sample_weight": w if weighted else None}
        assert cm.to_dict() == fbeta.count(t, p, **group_options).to_dict()
        assert (
            scores[key] == fbeta.score(t, p, 2, average=average, **group_options)
            if cm.rows
            else math.isnan(scores[key])
        )


@pytest.mark.parametrize("average", ["macro", "samples"])
def test_multilabel_groups_match_their_rows(average):
    truth, pred = (column.reshape(-1, 5) for column in oracles.make_noisy_labels(500, 2))
    by, options = np.arange(100) % 3, {"average": average, "labels": [4, 1]}
    scores = fbeta.score_by(sparse.csr_array(truth), pred, by, **options)
    assert scores == {
        key: fbeta.score(truth[key::3], pred[key::3], multilabel=True, **options)
        for key in range(3)
    }
    assert sum(fbeta.count_by(truth, pred, by, multilabel=True).values()) == fbeta.count(
        truth, pred, multilabel=True
    )


def test_score_by_accepts_one_key_per_image():
    truth, pred = (column.reshape(4, 50, 50) for column in oracles.make_noisy_labels(10_000, 2))
    assert fbeta.score_by(truth, pred, list("abcd")) == dict(
        zip(
            "abcd",
            map(lambda t, p: fbeta.score(t, p, multilabel=False), truth, pred, strict=True),
            strict=True,
        )
    )


def test_score_by_handles_a_million_groups():
    truth, pred = oracles.make_noisy_labels(2_000_000, 1000)
    by = np.tile(np.arange(1_000_000) * 1_000_003, 2)
    scores = fbeta.score_by(truth, pred, by, average="micro")
    assert list(scores.values()) == (truth == pred).reshape(2, -1).mean(0).tolist()


def test_boolean_keys_stay_booleans():
    assert (
        repr(fbeta.score_by([1, 1], [1, 0], np.array([True, False]))) == "{False: 0.0, True: 1.0}"
    )
    assert list(fbeta.score_by([1], [1], ([True],))) == [(True,)]


def test_errors_name_the_group():
    with pytest.raises(fbeta.UndefinedMetricError, match="such as 'b'"):
        fbeta.score_by([1, 0], [1, 0], ["a", "b"], zero_division="raise")
    with pytest.raises(ValueError, match="pos_label='Spam'"):
        fbeta.score_by(["ham", "spam"], ["ham", "spam"], ["a", "b"], pos_label="Spam")
    with pytest.raises(ValueError, match="by has 1"):
        fbeta.count_by([1, 0], [1, 0], ["a"])


@pytest.mark.parametrize("class_count", [2, 5])
@pytest.mark.parametrize(
    "options",
    [
        {"average": "macro", "class_weight": dict(enumerate([1, 2, 3, 4, 5]))},
        {"average": "macro", "beta": dict(enumerate([0, 1, 2, 3, math.inf])), "labels": [1, 4]},
        {"average": "weighted", "zero_division": math.nan, "beta": 0},
        {"average": "micro", "labels": [9, 0]},
    ],
)
def test_score_by_matches_score_for_small_groups_on_threads(class_count, options):
    truth, pred = (
        column.reshape(3, -1)
        for column in oracles.make_noisy_labels(30_000, class_count, accuracy=0.5)
    )
    by = np.tile(np.arange(10_000)[::-1], 3)
    scores = fbeta.score_by(truth.ravel(), pred.ravel(), by, threads=3, **options)
    expected = [fbeta.score(t, p, **options) for t, p in zip(truth.T, pred.T, strict=True)]
    np.testing.assert_array_equal(list(scores.values()), expected[::-1])


def test_score_by_validates_options_per_group():
    truth, pred, by = [1, 0, 1, 2, 2], [1, 1, 2, 2, 2], list("aabbc")
    assert fbeta.score_by(truth, pred, by) == {"a": 2 / 3, "b": 0, "c": 0}
    options = {"average": "macro", "sample_weight": [1, 0], "class_weight": {0: 1}}
    assert repr(fbeta.score_by([0, 1], [0, 1], [0, 1], **options)) == "{0: 1.0, 1: nan}"
    with pytest.raises(ValueError, match="pos_label=7"):
        fbeta.score_by([0, 1, 2], [0, 1, 2], list("abc"), pos_label=7)
    with pytest.raises(ValueError, match=r"in the group \['c'\], class_weight is 0"):
        fbeta.score_by(truth, pred, by, average="macro", class_weight={0: 1, 1: 1, 2: 0})


@pytest.mark.parametrize("sizes", [(3, 4, 2), (300, 100), (5000, 5000)])
def test_count_by_handles_growing_composite_keys(sizes):
    random, row_count = np.random.default_rng(0), 60_000
    by = tuple(random.integers(0, 1 + np.arange(row_count) * size // row_count) for size in sizes)
    counts = fbeta.count_by(*oracles.make_noisy_labels(row_count, 2), by, threads=2)
    expected = Counter(zip(*(key.tolist() for key in by), strict=True))
    assert [(key, cm.rows) for key, cm in counts.items()] == sorted(expected.items())


@pytest.mark.parametrize("threads", [1, 2])
def test_score_by_handles_many_groups_with_sparse_classes(threads):
    truth, by = np.sort(np.random.default_rng(1).integers(0, 50_000, (2, 150_000))) * 22
    scores = fbeta.score_by(truth, truth, by, average="macro", threads=threads)
    assert scores == dict.fromkeys(by.tolist(), 1.0)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_score_by_matches_count_by_for_late_groups(weighted, average):
    row_count = 300_000
    truth, pred = (
        labels * np.arange(row_count) // row_count
        for labels in oracles.make_noisy_labels(row_count, 400)
    )
    by = np.random.default_rng(0).integers(0, 1 + np.arange(row_count) * 40 // row_count)
    weights = np.arange(row_count) % 7 if weighted else None
    options = {"sample_weight": weights, "ignore": 3, "threads": 3}
    assert fbeta.score_by(truth, pred, by, average=average, **options) == {
        key: fbeta.score(cm, average=average)
        for key, cm in fbeta.count_by(truth, pred, by, **options).items()
    }
