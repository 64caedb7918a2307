import copy
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import fbeta
from fbeta import ConfusionMatrix
from fbeta._counts import serialization
from support import oracles
from support.oracles import P, T

ROWS = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9), st.floats(0, 1e6)), max_size=8)
SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"


@given(st.lists(ROWS, min_size=1, max_size=12), st.booleans())
def test_batched_counts_match_oracle_after_merge_and_serialization(batches, weighted):
    updated, batch_counts = ConfusionMatrix(ignore=9), []
    for batch in batches:
        truth, pred, weights = zip(*batch, strict=True) if batch else ([], [], [])
        batch_counts.append(ConfusionMatrix(ignore=9))
        for cm in (updated, batch_counts[-1]):
            cm.update(truth, pred, weights if weighted else None)
    rows = [row for batch in batches for row in batch]
    cell_counts = oracles.count_cells(
        *([row[i] for row in rows] for i in range(2 + weighted)), ignore=[9]
    )
    expected = [
        [float(total) for total in oracles.compute_sums(cell_counts, label)]
        for label in oracles.list_classes(cell_counts)
    ]
    for cm in (
        updated,
        sum(batch_counts),
        ConfusionMatrix.from_dict(json.loads(json.dumps(updated.to_dict()))),
        pickle.loads(pickle.dumps(updated)),
    ):
        assert cm == updated and cm.rows + cm.dropped == len(rows)
        np.testing.assert_allclose(
            np.c_[cm.tp, cm.predicted, cm.support].ravel(), np.ravel(expected), rtol=3e-16
        )


@pytest.mark.parametrize("normalize", [None, "true", "pred", "all"])
def test_to_numpy_matches_sklearn(normalize):
    truth, pred = oracles.make_noisy_labels(200, 4)
    actual = fbeta.count(truth, pred, labels=[3, 7, 0, 2, 1]).to_numpy(normalize)
    np.testing.assert_array_equal(
        actual,
        metrics.confusion_matrix(truth, pred, labels=[3, 7, 0, 2, 1], normalize=normalize),
        strict=True,
    )


@pytest.mark.parametrize(
    "batch",
    [
        ([0, 0.5], [0, 0]),
        (["a"], ["a"]),
        ([0], [0, 1]),
        ([7], [7], [np.nan]),
        ([7], [7], [1.7e308]),
    ],
)
def test_matrix_is_unchanged_by_rejected_batch(batch):
    cm = fbeta.count([0], [0], sample_weight=[1e308])
    before = cm.to_dict()
    with pytest.raises(ValueError):
        cm.update(*batch)
    assert cm.to_dict() == before


def test_counts_are_exact_to_64_bits():
    cm = ConfusionMatrix.from_numpy([[2**62 + 1, 0], [0, 1]])
    cm.update([0], [0])
    assert ConfusionMatrix.from_dict(cm.to_dict()).tp.tolist() == [2**62 + 2, 1]
    with pytest.raises(ValueError, match=r"2\*\*63"):
        cm += cm
    assert cm.rows == 2**62 + 3


def test_merge_keeps_fixed_labels_and_rejects_conflicts():
    fixed = fbeta.count(T, P, labels=[1, 0])
    assert (fbeta.count([5], [1]) + fixed).predicted.tolist() == [4, 5]
    for other in (
        fbeta.count(T, P, labels=[0, 1]),
        fbeta.count(["a"], ["a"]),
        fbeta.count([0], [0], ignore=1),
    ):
        with pytest.raises(ValueError):
            fixed + other
    with pytest.raises(ValueError, match="strings with numbers"):
        ConfusionMatrix(["a"]).update([0], [0])
    with pytest.raises(TypeError):
        fixed + 1


def test_copies_are_independent():
    cm = fbeta.count(T, P)
    for other in (copy.copy(cm), copy.deepcopy(cm), sum([cm]), cm + ConfusionMatrix()):
        other.update([0], [0])
        assert other != cm and cm.rows == 8


def test_matrix_handles_100_000_classes():
    truth, pred = oracles.make_noisy_labels(1_000_000, 100_000)
    cm = fbeta.count(truth, pred)
    np.testing.assert_array_equal(fbeta.per_class(cm), fbeta.per_class(truth, pred))
    assert len(repr(cm)) < 3000 and len(repr(fbeta.report(cm))) < 3000
    with pytest.raises(ValueError, match="32,768"):
        cm.to_numpy()


@pytest.mark.parametrize(
    "table", [[[1, 2]], [[-1]], [[np.nan]], [["a"]], np.array([[2**63]], np.uint64)]
)
def test_from_numpy_rejects_invalid_table(table):
    with pytest.raises(ValueError, match="matrix"):
        ConfusionMatrix.from_numpy(table)


def test_from_numpy_keeps_order_and_empty_classes():
    table = [[1.5, 0, 2], [0, 0, 0], [4, 0, 0]]
    assert ConfusionMatrix.from_numpy(table, ["c", "b", "a"]).to_numpy().tolist() == table
    assert ConfusionMatrix.from_numpy(table).labels.tolist() == [0, 1, 2]


def test_format_1_loads():
    states = json.loads((SAVED_DIRECTORY / "format1.json").read_text())
    pickled = pickle.loads((SAVED_DIRECTORY / "format1.pickle").read_bytes())
    words, tags = (
        ConfusionMatrix.from_dict(states["words"]),
        fbeta.MultilabelConfusionMatrix.from_dict(states["tags"]),
    )
    assert (words, tags) == (pickled["words"], pickled["tags"])
    assert (words.labels.tolist(), words.support.tolist(), words.rows, words.dropped) == (
        ["dog", "cat"],
        [2.5, 0.1],
        3,
        1,
    )
    assert tags.to_numpy().tolist() == [[[0, 0], [1, 1]], [[1, 0], [0, 1]]]
    assert repr(pickled["online"]) == "FBeta: 55.56%"


@pytest.mark.parametrize("field", list(fbeta.count(T, P).to_dict()))
def test_from_dict_rejects_corrupt_field(field):
    state = fbeta.count(T, P, sample_weight=range(8), labels=[1, 0], ignore=7).to_dict()
    value = state[field]
    altered = (
        [value[0] + 1 if value else 1, *value[1:]]
        if isinstance(value, list)
        else ["a"]
        if value is None
        else not value
        if isinstance(value, bool)
        else value * 2
    )
    for corrupt_state in (
        {k: v for k, v in state.items() if k != field},
        state | {field: altered},
        state | {field: [] if value is None else None},
    ):
        with pytest.raises(ValueError):
            ConfusionMatrix.from_dict(corrupt_state)


def test_from_dict_asks_to_upgrade_for_newer_format():
    with pytest.raises(ValueError, match="upgrade"):
        ConfusionMatrix.from_dict(
            fbeta.count(T, P).to_dict() | {"format": serialization.NEWEST_FORMAT + 1}
        )


def test_weights_that_cancel_score_equally_after_pickle():
    cm = fbeta.count([1, 1], [1, 1], sample_weight=[1, -1])
    assert fbeta.score(cm) == fbeta.score(pickle.loads(pickle.dumps(cm))) == 0


def test_rows_without_cell_are_displayed_and_normalized():
    cm = fbeta.count([0, 0, 1], [0, None, 1], missing="wrong")
    assert repr(cm).splitlines()[1:3] == [
        "true/pred  0  1  no answer",
        "0          1  0          1",
    ]
    assert cm.to_numpy("true").tolist() == [[0.5, 0], [0, 1]]
    assert cm.to_numpy("all").sum() == 2 / 3
    ax = cm.plot()
    assert ax.get_xticklabels()[-1].get_text() == "no answer"
    assert ax.images[0].get_array().tolist() == [[0.5, 0, 0.5], [0, 1, 0]]
    restricted = fbeta.count(T, P, labels=[1])
    assert "other" in repr(restricted) and "4 rows whose true label is not listed" in repr(
        restricted
    )
    assert restricted.to_numpy("pred") == 2 / 3
    assert "answer" not in repr(fbeta.count(T, P, ignore=7))


def test_weights_of_dropped_rows_do_not_break_serialization():
    cm = fbeta.count([0, 1, 9, 9], [0, 1, 1, 1], ignore=9, sample_weight=[1, 1, 1e308, 1e308])
    state = json.loads(json.dumps(cm.to_dict(), allow_nan=False))
    assert fbeta.ConfusionMatrix.from_dict(state).dropped == 2
