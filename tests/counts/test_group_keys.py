"""``Slices``: keys of every type, merging, saving and reports."""

import datetime as dt
import json
import math
import pickle
import uuid
import zoneinfo
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics

import fbeta
from support import oracles

TRUTH, PRED = oracles.make_noisy_labels(60, 3)
PARIS = zoneinfo.ZoneInfo("Europe/Paris")
KEYS = {
    "date": [dt.date(1969, 1, 2), dt.date(2027, 1, 1), dt.date(2027, 3, 1)],
    "timestamp": [dt.datetime(2027, 1, 1, hour, 0, 0, 5000) for hour in (1, 2, 3)],
    "zoned": [dt.datetime(2027, month, 1, tzinfo=PARIS) for month in (1, 6, 12)],
    "time": [dt.time(hour) for hour in (1, 2, 3)],
    "duration": [dt.timedelta(days) for days in (-1, 0, 5)],
    "uuid": [uuid.UUID(int=number) for number in (5, 2**100, 2**127)],
    "decimal": [Decimal(text) for text in ("-1.50", "2.00", "10.25")],
    "float": [-1.5, 0.0, math.inf],
    "text": ["a", "b", "é"],
    "integer": [-(2**60), 0, 2**60 + 1],
}
CONTAINER_FACTORIES = {
    "list": list,
    "objects": lambda keys: pd.Series(keys, dtype=object),
    "pandas": lambda keys: pd.Series(pd.array(keys)),
    "categorical": lambda keys: pd.Categorical(pd.Series(keys, dtype=object)),
    "arrow": pa.array,
    "arrow in pandas": lambda keys: pd.arrays.ArrowExtensionArray(pa.array(keys)),
    "polars": pl.Series,
}


@pytest.mark.parametrize("make_container", CONTAINER_FACTORIES.values(), ids=CONTAINER_FACTORIES)
@pytest.mark.parametrize("values", KEYS.values(), ids=KEYS)
def test_keys_of_every_type_survive_merge_serialization_and_report(values, make_container):
    keys, codes = [*values, None], np.sort(np.arange(60) * 7 % 4)[::-1]
    by = [keys[code] for code in codes]
    slices = fbeta.count_by(TRUTH, PRED, make_container(by))
    assert list(slices.items()) == [
        (key, fbeta.count(TRUTH[codes == code], PRED[codes == code]))
        for code, key in enumerate(keys)
    ]
    assert all(isinstance(actual, type(key)) for actual, key in zip(slices, keys, strict=True))
    # The first batch has only missing keys, and each batch has a different container.
    batches = [
        fbeta.count_by(TRUTH[rows], PRED[rows], make_keys(by[rows]))
        for rows, make_keys in [
            (slice(9), list),
            (slice(9, 40), make_container),
            (slice(40, 60), pa.array),
        ]
    ]
    assert sum(batches) == sum(batches[::-1]) == slices and list(sum(batches)) == keys
    for loaded in (
        pickle.loads(pickle.dumps(slices)),
        fbeta.Slices.from_dict(json.loads(json.dumps(slices.to_dict(), allow_nan=False))),
    ):
        assert loaded == slices and list(loaded) == keys
    report = slices.report(average="macro")
    assert pa.table(report)["key"].to_pylist() == keys == report["key"].tolist()
    column = report.to_pandas()["key"]
    assert column.isna().tolist() == [False] * 3 + [True]
    assert [
        actual.date() if type(key) is dt.date else actual
        for actual, key in zip(column, values, strict=False)
    ] == values


def test_numpy_datetime_and_float_keys_are_normalized():
    days = np.array(["2027-01-02", "NaT", "2027-01-01"], "M8[D]")
    assert list(fbeta.score_by([1] * 3, [1] * 3, days)) == [
        dt.date(2027, 1, 1),
        dt.date(2027, 1, 2),
        None,
    ]
    assert list(fbeta.score_by([1] * 3, [1] * 3, days.astype("M8[ns]"))) == [
        dt.datetime(2027, 1, 1),
        dt.datetime(2027, 1, 2),
        None,
    ]
    zeros = fbeta.count_by([1] * 4, [1] * 4, np.array([0.0, -0.0, 0.5, np.nan], "f4"))
    assert {key: cm.rows for key, cm in (zeros + fbeta.count_by([1], [1], [0])).items()} == {
        0: 3,
        0.5: 1,
        None: 1,
    }


@pytest.mark.parametrize(
    "dtype", [pd.CategoricalDtype(["low", "mid", "high"], True), pl.Enum(["low", "mid", "high"])]
)
def test_ordered_categorical_key_keeps_its_order(dtype):
    make_series = pl.Series if isinstance(dtype, pl.Enum) else pd.Series
    a, b = (
        fbeta.count_by([1, 1], [1, 0], make_series(keys, dtype=dtype))
        for keys in (["high", "low"], ["mid", "high"])
    )
    assert (
        list(a + b)
        == ["low", "mid", "high"]
        == (a + b).report().to_pandas()["key"].cat.categories.tolist()
    )


def test_interval_keys_survive_pickle_and_export():
    bins = pd.cut(np.arange(60), [-1, 9, 100])
    slices = pickle.loads(pickle.dumps(fbeta.count_by(TRUTH, PRED, bins)))
    assert {key: cm.rows for key, cm in slices.items()} == {
        pd.Interval(-1, 9): 10,
        pd.Interval(9, 100): 50,
    }
    assert pl.DataFrame(slices.report(average="micro"))["key"].to_list() == ["(-1, 9]", "(9, 100]"]


def test_slice_report_and_per_class_match_sklearn():
    frame = pd.DataFrame(
        {"t": TRUTH, "p": PRED, "day": np.arange(60) % 2, "rows": np.resize(list("abc"), 60)}
    )
    slices = fbeta.count_by(frame.t, frame.p, (frame.day, frame.rows))
    table = slices.report(2, average="macro", confidence=0.9, seed=0).to_pandas()
    assert table.columns.tolist() == [
        "day",
        "rows_key",
        "rows",
        "precision",
        "recall",
        "fbeta",
        "low",
        "high",
    ]
    for (key, group), row, by_class in zip(
        frame.groupby(["day", "rows"]),
        table.itertuples(False),
        slices.per_class(exclude=0),
        strict=True,
    ):
        expected = metrics.precision_recall_fscore_support(
            group.t, group.p, beta=2, average="macro", zero_division=0
        )[:3]
        assert row[:6] == pytest.approx((*key, 10, *expected))
        assert row[5:] == fbeta.interval(slices[key], 2, average="macro", confidence=0.9, seed=0)
        assert (
            by_class.tolist()
            == metrics.f1_score(
                group.t, group.p, labels=[1, 2], average=None, zero_division=0
            ).tolist()
        )
    assert (
        slices.total() == fbeta.count(TRUTH, PRED)
        and repr(slices) == "Slices by day, rows: 6 groups, 3 labels, 60 rows"
    )


@pytest.mark.parametrize(
    "options",
    [
        {"average": "macro"},
        {"average": "weighted"},
        {"average": "macro", "class_weight": dict(enumerate(range(1, 301)))},
    ],
)
@pytest.mark.parametrize("zero_division", [0, 1, math.nan])
def test_score_by_matches_score_with_many_requested_labels(options, zero_division):
    options, by = (
        options | {"labels": range(300), "zero_division": zero_division},
        np.arange(60) // 4,
    )
    expected = [fbeta.score(TRUTH[by == key], PRED[by == key], 0, **options) for key in range(15)]
    assert list(fbeta.score_by(TRUTH, PRED, by, 0, **options).values()) == pytest.approx(
        expected, abs=1e-14
    )


def test_keys_are_escaped_in_html_and_plots():
    keys = ["<script>", "$x^$"]
    report = fbeta.count_by([1, 1], [1, 0], {"<b>": keys, "n": ["<i>"] * 2}).report(confidence=0.9)
    assert not any(tag in report._repr_html_() for tag in ("<script>", "<b>", "<i>"))
    ax = report.plot()
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == [
        "$x^$, <i>  (1 row)",
        "<script>, <i>  (1 row)",
    ]


def test_merge_rejects_incompatible_keys():
    by_day = fbeta.count_by([1], [1], {"day": [1]})
    for other in (
        {"country": [1]},
        {"day": ["x"]},
        {"day": [dt.date(2027, 1, 1)]},
        {"day": [1], "more": [1]},
    ):
        with pytest.raises(ValueError, match=r"merged|one kind"):
            by_day + fbeta.count_by([1], [1], other)


def test_zero_frequency_adds_no_label_or_key():
    frequency = np.where(TRUTH + PRED > 1, 0, np.arange(60))
    assert fbeta.count_by(TRUTH, PRED, PRED, frequency=frequency) == fbeta.count_by(
        *(np.repeat(column, frequency) for column in (TRUTH, PRED, PRED))
    )
    for invalid in [0.5], [-1], [None], [2**60]:
        with pytest.raises(ValueError, match="frequency at row 0"):
            fbeta.count([1], [1], frequency=invalid)
    with pytest.raises(ValueError, match="does not go with"):
        fbeta.count([1], [1], frequency=[1], sample_weight=[1])


def test_format_2_loads_and_rejects_corruption():
    states = json.loads((Path(__file__).parents[1] / "saved" / "format2.json").read_text())
    slices, tags, scores = (getattr(fbeta, name).from_dict(state) for name, state in states.items())
    assert {key: cm.support.tolist() for key, cm in slices.items()} == {
        (dt.date(2027, 1, 1), Decimal("0.5")): [2.5],
        (None, Decimal("1.5")): [1],
    }
    assert tags.labels.tolist() == ["a", "b"] and tags.to_numpy().tolist() == [
        [[1, 0], [0, 1]],
        [[0, 1], [1, 0]],
    ]
    assert (
        fbeta.threshold_curve(scores).thresholds.tolist() == [0.25, 0.5, math.inf]
        and scores.pos_label == "spam"
    )
    for name, state in states.items():
        corrupt_states = [
            state | {"cells": state["cells"][:-3]},
            *({key: state[key] for key in state if key != removed_key} for removed_key in state),
        ]
        for corrupt_state in [*corrupt_states, state | {"format": 4}]:
            with pytest.raises(ValueError):
                getattr(fbeta, name).from_dict(corrupt_state)
        with pytest.raises(ValueError, match=f"open them with {name}"):
            fbeta.ConfusionMatrix.from_dict(state)


def test_sum_of_many_slices_with_distinct_keys_equals_one_count():
    keys = [uuid.UUID(int=number * 7919 % 500) for number in range(900)]
    truth, prediction = oracles.make_noisy_labels(900, 3)
    batches = [slice(start, start + 10) for start in range(0, 900, 10)]
    total = sum(fbeta.count_by(truth[rows], prediction[rows], keys[rows]) for rows in batches)
    with pytest.raises(ValueError, match="strings with numbers"):
        total + fbeta.count_by(["a"], ["a"], keys[:1])
    with pytest.raises(ValueError, match="cannot be put in order"):
        total + fbeta.count_by([0], [0], [dt.time(1)])
    assert total == fbeta.count_by(truth, prediction, keys)
