"""Results are equal below and above each input size at which the counting strategy changes."""

import math
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pytest

import fbeta

ROW_COUNTS = [1, 127, 129, 1024, 1025, 4097, 20_001, 150_000]


def generate_labels(distribution, row_count):
    random = np.random.default_rng(row_count)
    truth = {
        "few": lambda: random.integers(-2, 8, row_count),
        "many": lambda: random.integers(0, 6000, row_count),
        "rising": lambda: np.arange(row_count) // 7,
        "falling": lambda: -np.arange(row_count) // 7,
        "long tail": lambda: np.minimum(random.zipf(1.3, row_count), 50_000),
        "outlier": lambda: np.where(
            random.random(row_count) < 0.05, 900, random.integers(0, 9, row_count)
        ),
        "few distant": lambda: random.integers(-2, 4, row_count) * 10**8,
        "scattered": lambda: random.integers(0, 2**31, 3000)[random.integers(0, 3000, row_count)],
    }[distribution]()
    return truth, np.where(random.random(row_count) < 0.8, truth, random.permutation(truth) + 1)


def compute_exact_sums(labels, weights):
    terms = defaultdict(list)
    for label, weight in zip(labels.tolist(), weights.tolist(), strict=True):
        terms[label].append(weight)
    return defaultdict(
        float, {label: math.fsum(label_terms) for label, label_terms in terms.items()}
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "distribution",
    ["few", "many", "rising", "falling", "long tail", "outlier", "few distant", "scattered"],
)
def test_integer_labels_are_counted_exactly_for_any_distribution(distribution, weighted):
    for row_count in ROW_COUNTS:
        truth, pred = generate_labels(distribution, row_count)
        weights = np.random.default_rng(0).random(row_count) if weighted else np.ones(row_count)
        is_correct, classes = truth == pred, np.union1d(truth, pred).tolist()
        sums = [
            compute_exact_sums(*pair)
            for pair in (
                (truth[is_correct], weights[is_correct]),
                (pred, weights),
                (truth, weights),
            )
        ]
        tp, predicted, support = (np.array([totals[label] for label in classes]) for totals in sums)
        options = {"sample_weight": weights if weighted else None}
        for dtype, threads in [("i8", 1), ("i8", 3), ("i4", 2), ("f8", 2)]:
            columns = truth.astype(dtype), pred.astype(dtype)
            scores = fbeta.per_class(*columns, 2, threads=threads, **options)
            assert scores.tolist() == (5 * tp / (4 * support + predicted)).tolist(), (
                row_count,
                dtype,
            )
            cm = fbeta.count(*columns, threads=threads, **options)
            assert (cm.labels.tolist(), cm.rows) == (classes, row_count)
            assert (cm.predicted.tolist(), cm.support.tolist()) == (
                predicted.tolist(),
                support.tolist(),
            )


@pytest.mark.parametrize("row_count", [100, 9000, 150_000])
@pytest.mark.parametrize(("invalid_weight", "message"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_invalid_weight_is_reported_at_any_index(row_count, invalid_weight, message):
    for index in (0, row_count // 2, row_count - 1):
        weights = np.where(np.arange(row_count) == index, invalid_weight, 0.5)
        with pytest.raises(ValueError, match=f"sample_weight contains {message}"):
            fbeta.per_class(*generate_labels("few", row_count), sample_weight=weights)


@pytest.mark.parametrize("row_count", [2, 150_000])
def test_weights_that_cancel_are_not_all_zero(row_count):
    labels, weights = np.ones(row_count, int), np.zeros(row_count)
    weights[-2:] = 1, -1
    assert fbeta.score(labels, labels, sample_weight=weights, zero_division=1) == 1


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "i8"])
@pytest.mark.parametrize("width", [2, 3, 4, 5])
def test_count_reads_strided_columns_of_one_array(dtype, width):
    for row_count in (1, 33, 512, 513, 20_001):
        table = np.random.default_rng(row_count).integers(0, 3, (row_count, width)).astype(dtype)
        truth, pred = table[:, 0], table[:, -1]
        expected = np.bincount((3 * truth + pred).astype(int), minlength=9)
        assert (
            fbeta.count(truth, pred, labels=[0, 1, 2]).to_numpy().ravel().tolist()
            == expected.tolist()
        )


@pytest.mark.parametrize("beta", [0, 1e-170, 2, 1e154, math.inf])
def test_per_class_matches_scoring_each_label_separately(beta):
    cm = fbeta.count(*generate_labels("rising", 700))
    for labels in (cm.labels.tolist(), list(range(-3, 120))):
        options = {"beta": beta, "zero_division": 1}
        expected = [fbeta.per_class(cm, labels=[label], **options)[0] for label in labels]
        assert fbeta.per_class(cm, labels=labels, **options).tolist() == expected


@pytest.mark.parametrize("row_count", [300, 300_000])
def test_tuple_keys_are_sorted_with_missing_last(row_count):
    random = np.random.default_rng(0)
    # These differ only after their first twelve bytes, or by a trailing zero.
    words = ["b", "", "a" * 20, "a" * 13 + "b", "a" * 13, "a" * 13 + "\0", "é", None]
    domains = [words, [2**63 + 1, 2**63, 0, None], [*range(30, -30, -1), None]]
    key_indices = [random.integers(0, len(domain), row_count) for domain in domains]
    by = tuple(
        [domain[index] for index in indices]
        for domain, indices in zip(domains, key_indices, strict=True)
    )
    key_columns = pa.array(by[0]), pa.array(by[1], pa.uint64()), pa.array(by[2])
    counts = fbeta.count_by(
        np.ones(row_count, int), np.ones(row_count, int), key_columns, threads=3
    )
    expected = Counter(zip(*by, strict=True))
    assert {key: cm.rows for key, cm in counts.items()} == expected
    assert list(counts) == sorted(
        expected, key=lambda key: [(value is None, value) for value in key]
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("function", [fbeta.per_class, fbeta.count])
def test_null_after_new_label_is_reported_with_its_row(function, weighted):
    truth = np.arange(30_000) % 100
    pred = np.where(np.arange(29_900) == 29_895, 200, truth[:-100])
    chunked = pa.chunked_array([pred, pa.array([None] + [0] * 99)])
    with pytest.raises(ValueError, match="y_pred at row 29900 is missing"):
        function(truth, chunked, sample_weight=np.ones(30_000) if weighted else None)
