"""Counting in batches gives the counts of one call, whatever happens between the batches."""

import copy
import datetime as dt
import itertools
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fbeta

#: For each kind of counts: its class, the function that counts all rows, and the columns of both.
KINDS = {
    "matrix": (fbeta.ConfusionMatrix, fbeta.count, ["y_true", "y_pred"]),
    "indicators": (fbeta.MultilabelConfusionMatrix, fbeta.count, ["y_true", "y_pred"]),
    "slices": (fbeta.Slices, fbeta.count_by, ["y_true", "y_pred", "by"]),
    "scores": (fbeta.ScoreCounts, fbeta.count_scores, ["y_true", "y_score"]),
    "slice scores": (fbeta.SliceScoreCounts, fbeta.count_scores, ["y_true", "y_score", "by"]),
}
KEY_FUNCTIONS = [
    lambda codes: codes,
    lambda codes: codes.astype(str),
    lambda codes: codes / 2,
    lambda codes: codes.astype("M8[D]"),
    lambda codes: np.array([Decimal(int(code)) / 4 for code in codes], object),
    lambda codes: pd.Categorical.from_codes(codes, np.arange(300)[::-1], ordered=True),
]


def generate_columns(kind, row_count, class_count, random):
    """Return columns in which later rows have labels and keys that earlier rows lack."""
    limits = np.linspace(2, class_count, row_count).astype(int)
    truth, guesses = random.integers(0, limits, (2, row_count))
    columns = {
        "y_true": truth,
        "y_pred": np.where(random.random(row_count) < 0.7, truth, guesses),
        "y_score": random.random(row_count).round(random.choice([1, 9])),
        "by": random.integers(0, np.minimum(limits, 300)),
    }
    if kind == "indicators":
        columns["y_true"], columns["y_pred"] = random.random((2, row_count, 5)) < 0.4
    elif "scores" in kind:
        columns["y_true"] = truth % 2
    return {name: columns[name] for name in KINDS[kind][2]}


def corrupt_last_row(batch, random):
    truth = batch["y_true"].astype(object)
    truth[-1] = [0.5, None, "text"][random.integers(3)]
    return batch | {"y_true": truth}


@pytest.mark.slow
@settings(max_examples=150)
@given(
    kind=st.sampled_from(list(KINDS)),
    row_count=st.sampled_from([30, 400, 20_000]),
    class_count=st.sampled_from([2, 12, 300, 20_000]),
    make_keys=st.sampled_from(KEY_FUNCTIONS),
    weight=st.sampled_from([None, None, "sample_weight", "frequency"]),
    seed=st.integers(0, 2**32),
)
def test_batches_equal_one_call(kind, row_count, class_count, make_keys, weight, seed):
    random, (counts_class, count_all, _) = np.random.default_rng(seed), KINDS[kind]
    columns = generate_columns(kind, row_count, class_count, random)
    columns |= {"by": make_keys(columns["by"])} if "by" in columns else {}
    columns |= (
        {weight: random.integers(0, 4, row_count) + (np.arange(row_count) == 0)} if weight else {}
    )
    options = {"multilabel": True} if kind == "indicators" else {}

    def select_rows(rows):
        return {name: column[rows] for name, column in columns.items()}

    counts, earlier_copies = counts_class(), []
    ends = [*sorted(set(random.integers(1, row_count, 25))), row_count]
    for start, end in zip([0, *ends], ends, strict=False):
        batch = select_rows(slice(start, end))
        if start and random.random() < 0.2:
            with pytest.raises(ValueError):
                counts.update(**corrupt_last_row(batch, random))
        counts.update(**batch)
        if random.random() < 0.08:
            earlier_copies.append((end, copy.copy(counts)))
    for end, actual in [*earlier_copies, (row_count, counts)]:
        expected = count_all(**select_rows(slice(end)), **options)
        assert actual == expected
        if "by" in columns:
            assert list(actual) == list(expected)
    assert pickle.loads(pickle.dumps(counts)) == counts


@pytest.mark.parametrize("class_count", [3, 1000])
@pytest.mark.parametrize("options", [{}, {"ignore": 1}, {"labels": [2, 0]}])
def test_score_between_updates_includes_every_batch(class_count, options):
    columns = generate_columns("matrix", 3000, class_count, np.random.default_rng(0))
    truth, pred = columns.values()
    counts = fbeta.ConfusionMatrix(**options)
    for end in range(500, 3001, 500):
        counts.update(truth[end - 500 : end], pred[end - 500 : end])
        expected = fbeta.score(truth[:end], pred[:end], average="macro", **options)
        assert fbeta.score(counts, average="macro") == expected


@pytest.mark.parametrize("kind", KINDS)
def test_update_keeps_no_reference_to_its_buffers(kind):
    columns = generate_columns(kind, 100, 12, np.random.default_rng(0))
    counts, expected = KINDS[kind][0](), KINDS[kind][0]()
    expected.update(**columns)
    for _ in range(3):
        batch = copy.deepcopy(columns)
        counts.update(**batch)
        for column in batch.values():
            column[:] = 0
    assert counts == expected + expected + expected


@pytest.mark.parametrize("kind", KINDS)
def test_threads_update_and_read_without_losing_rows(kind):
    columns = generate_columns(kind, 200, 12, np.random.default_rng(0))
    counts, once = KINDS[kind][0](), KINDS[kind][0]()
    once.update(**columns)

    def update_and_read(step):
        counts.update(
            **{name: list(column) if step % 5 == 0 else column for name, column in columns.items()}
        )
        total = counts.total() if "by" in columns else counts
        return total.rows if step % 7 == 0 else 0

    with ThreadPoolExecutor(4) as pool:
        assert all(row_count % 200 == 0 for row_count in pool.map(update_and_read, range(100)))
    assert counts == sum([once] * 100)


@pytest.mark.parametrize(
    ("counts", "batch", "invalid_batch", "message"),
    [
        (fbeta.ConfusionMatrix(), ([0], [1]), (["a"], ["b"]), "mix strings with numbers"),
        (fbeta.ConfusionMatrix(), (["a"], ["b"]), (np.arange(2),) * 2, "mix strings with numbers"),
        (fbeta.MultilabelConfusionMatrix(), ([[0, 1]],) * 2, ([[0, 1, 1]],) * 2, "of 2 columns"),
        (fbeta.ScoreCounts(), ([0, 1], [0.1, 0.2]), ([2], [0.1]), "two classes"),
        (fbeta.ScoreCounts(), ([0], [0.1], [1.0]), ([0], [0.1], [-1.0]), "non-negative"),
        (fbeta.Slices(), ([0], [1], ["a"]), ([0], [1], [7]), "cannot be put in order"),
        (fbeta.Slices(), ([0], [1], {"a": [1]}), ([0], [1], {"b": [1]}), "same keys"),
        (fbeta.SliceScoreCounts(), ([0], [0.1], ["a"]), ([2], [0.1], ["b"]), "two classes"),
        (fbeta.ConfusionMatrix(), ([0], [1], [1.0]), ([0, 0], [1, 1], [1e308] * 2), "overflows"),
    ],
)
def test_batch_that_conflicts_with_earlier_ones_changes_nothing(
    counts, batch, invalid_batch, message
):
    counts.update(*batch)
    once = copy.copy(counts)
    counts.update(*batch)
    with pytest.raises(ValueError, match=message):
        counts.update(*invalid_batch)
    counts.update(*batch)
    assert counts == once + once + once


def test_earlier_values_do_not_change_with_an_update():
    slices = fbeta.Slices(labels=[1, 0], missing="wrong")
    slices.update([1], [None], ["a"])
    matrix, doubled, keys = slices["a"], slices + slices, iter(slices)
    slices.update([0, 0], [0, 0], ["a", "b"])
    assert (matrix.rows, doubled["a"].rows, list(keys), slices["a"].rows) == (1, 2, ["a"], 2)
    assert slices.labels.tolist() == [1, 0]


@pytest.mark.parametrize(
    "counts", [fbeta.Slices(ignore="?"), fbeta.SliceScoreCounts("a", ignore="?")]
)
def test_empty_counts_keep_their_options(counts):
    counts = type(counts).from_dict(json.loads(json.dumps(counts.to_dict())))
    assert (len(counts), list(counts), counts.total().rows) == (0, [], 0)
    values = ["a", "b"] if isinstance(counts, fbeta.Slices) else [0.5, 0.25]
    other = copy.copy(counts)
    other.update(["a", "?"], values, [dt.date(2027, 1, 2)] * 2)
    assert (other.total().rows, other.total().dropped, len(counts)) == (1, 1, 0)
    assert counts + other == other + counts == other


def test_slice_score_counts_of_no_rows_keep_pos_label():
    table = {"label": [], "score": [], "key": []}
    counts = fbeta.count_table(table, y_score="score", by="key", pos_label="spam")
    assert pickle.loads(pickle.dumps(counts)).total().pos_label == "spam"
    with pytest.raises(TypeError, match="got SliceScoreCounts; pass them to best_threshold"):
        fbeta.score(counts)


@pytest.mark.parametrize(
    "options", [{}, {"by": "key"}, {"y_score": "score"}, {"y_score": "score", "by": "key"}]
)
@pytest.mark.parametrize("weight", [None, "weight"])
def test_stream_equals_the_table_for_any_thread_count(options, weight):
    random = np.random.default_rng(0)
    table = {name: random.integers(0, 2, 400_000) for name in ("label", "prediction")}
    table |= {
        "key": random.integers(0, 50, 400_000),
        "score": random.integers(0, 999, 400_000) / 999,
    }
    table["weight"], options = (
        random.integers(0, 8, 400_000) / 4,
        options | {"sample_weight": weight},
    )
    ends = [0, 10, 500, 300_000, 301_000, 400_000]
    batches = [
        {name: column[a:b] for name, column in table.items()} for a, b in itertools.pairwise(ends)
    ]
    expected = fbeta.count_table(table, **options)
    assert all(fbeta.count_table(batches, threads=count, **options) == expected for count in (1, 3))
