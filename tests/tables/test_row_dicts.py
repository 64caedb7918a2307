"""Iterables of row dicts, alone and mixed with batches."""

from collections import ChainMap, OrderedDict, defaultdict
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

import fbeta
from fbeta._tables import batches


@pytest.mark.parametrize("batch_rows", [1, 3, 1000])
def test_rows_of_any_mapping_mix_with_batches(monkeypatch, batch_rows):
    monkeypatch.setattr(batches, "ROW_DICTS_PER_BATCH", batch_rows)
    random = np.random.default_rng(0)
    truth, predictions = random.integers(0, 3, (2, 200)).tolist()
    factories = [
        dict,
        dict,
        OrderedDict,
        ChainMap,
        MappingProxyType,
        lambda row: {name: np.int64(value) for name, value in row.items()},
        lambda row: {name: [value] for name, value in row.items()},
        lambda row: pd.DataFrame([row]),
    ]
    items = (
        factories[random.integers(len(factories))]({"label": label, "prediction": prediction})
        for label, prediction in zip(truth, predictions, strict=True)
    )
    expected = confusion_matrix(truth, predictions)
    assert fbeta.count_table(items).to_numpy().tolist() == expected.tolist()


def test_rows_after_the_first_batch_may_omit_a_key():
    row_count = batches.ROW_DICTS_PER_BATCH
    rows = [{"label": 1, "prediction": 1}] * row_count + [{"label": 1}] * 20_000
    counts = fbeta.count_table(rows, missing="drop")
    assert (counts.rows, counts.dropped) == (row_count, 20_000)


def test_omitted_keys_are_missing():
    rows = [{"label": 1}, {}, defaultdict(int, label=1), {"label": 1, "prediction": 1}]
    counts = fbeta.count_table(rows, missing="drop")
    assert (counts.rows, counts.dropped) == (1, 3)


def test_batch_is_counted_before_the_next_is_requested():
    def generate_batches():
        buffer = np.zeros(2, int)
        for label in (0, 1):
            buffer[:] = label
            yield {"label": buffer, "prediction": buffer}

    assert fbeta.count_table(generate_batches()).to_numpy().tolist() == [[2, 0], [0, 2]]


def test_generator_error_propagates():
    def generate_rows():
        yield {"label": 1, "prediction": 1}
        raise KeyError("no more rows")

    with pytest.raises(KeyError, match="no more rows"):
        fbeta.count_table(generate_rows())
