"""A column for each model, from one, two or three sources, and the names of the sources."""

from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fbeta
from fbeta._gate.source_names import make_source_names

MODELS = ("old", "new")


@pytest.fixture
def frame():
    generator = np.random.default_rng(0)
    columns = {name: generator.integers(0, 2, 200) for name in ("label", *MODELS, "part")}
    return pd.DataFrame(columns).assign(id=range(200), score=generator.random(200))


def compare_three_sources(frame, baseline, candidate):
    predictions = (frame[["id"]].assign(prediction=values) for values in (baseline, candidate))
    return fbeta.compare_tables(frame, *predictions, on="id", by="part").to_pandas()


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.to_dict("list"),
        lambda frame: iter(frame.to_dict("records")),
        lambda frame: (frame[start : start + 70] for start in (0, 70, 140)),
        lambda frame: pa.table(frame).to_reader(50),
        lambda frame: pl.from_pandas(frame).lazy(),
        duckdb.from_df,
    ],
)
def test_one_source_needs_no_id(frame, convert):
    result = fbeta.compare_tables(convert(frame.drop(columns="id")), y_pred=MODELS, by="part")
    expected = compare_three_sources(frame, frame.old, frame.new)
    pd.testing.assert_frame_equal(result.to_pandas(), expected)


@pytest.mark.parametrize("source_count", [1, 2, 3])
def test_either_model_may_have_a_wrapper(frame, source_count):
    sources = [frame, frame[::-1], frame[::-1]][:source_count]
    decided, decisions = fbeta.at_least("score", 0.4), frame.score >= 0.4
    for y_pred, predictions in [
        (("old", decided), (frame.old, decisions)),
        ((decided, "new"), (decisions, frame.new)),
        ((decided, fbeta.at_least("score", 0.7)), (decisions, frame.score >= 0.7)),
    ]:
        result = fbeta.compare_tables(*sources, on="id", y_pred=y_pred, by="part")
        expected = compare_three_sources(frame, *predictions)
        pd.testing.assert_frame_equal(result.to_pandas(), expected)


def test_errors_name_the_row_or_the_id():
    table = {"id": [*"abc"], "label": [0, 1, 1], "old": [0, 1, 1], "new": [0, 1, None]}
    with pytest.raises(ValueError, match="at row 2"):
        fbeta.compare_tables(table, y_pred=MODELS)
    with pytest.raises(ValueError, match="for the id 'c'"):
        fbeta.compare_tables(table, y_pred=MODELS, on="id")


@pytest.mark.parametrize(
    ("source_count", "options", "message"),
    [
        (1, {}, "compare the column 'prediction' with itself"),
        (1, {"y_pred": ("old", "old")}, "compare the column 'old' with itself"),
        (1, {"y_pred": fbeta.at_least("score", 0.5)}, "compare the column 'score' with itself"),
        (2, {"y_pred": "old", "on": "id"}, "compare the column 'old' with itself"),
        (2, {"y_pred": MODELS}, "on must name the id column"),
        (3, {"y_pred": MODELS}, "on must name the id column"),
        (1, {"y_pred": ("old",)}, "y_pred must have 2 columns"),
        (1, {"y_pred": ["old", "new"]}, "y_pred must be one column or a tuple"),
        (1, {"y_pred": ("old", 1)}, "y_pred must be the name of a column"),
        (1, {"y_pred": ("old", "absent")}, "y_pred='absent' is not a column"),
        (1, {"candidate": "new.csv"}, "candidate is given without baseline"),
    ],
)
def test_invalid_arguments(frame, source_count, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fbeta.compare_tables(*[frame] * source_count, **options)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"label": [0, 1], "old": [0, 1], "new": [0]}, "has 1 rows but y_true has 2"),
        ({"label": [], "old": [], "new": []}, "empty|no rows"),
    ],
)
def test_invalid_lengths(table, message):
    with pytest.raises(ValueError, match=message):
        fbeta.compare_tables(table, y_pred=MODELS)


@pytest.mark.parametrize(
    ("sources", "predictions", "expected"),
    [
        (["t.csv", Path("a/b.csv"), "c.csv"], MODELS, ["t.csv", "a/b.csv", "c.csv"]),
        (["t.csv"], MODELS, ["t.csv", "t.csv (old)", "t.csv (new)"]),
        ([{}, ["a.csv", "b.csv"], {}], ("p", "p"), [None, "a.csv and 1 more", None]),
        ([{}, "p.csv"], MODELS, [None, "p.csv (old)", "p.csv (new)"]),
        ([{}], MODELS, [None, "old", "new"]),
        ([{}], [fbeta.at_least("s", 0.3), fbeta.at_least("s", 1)], [None, "s >= 0.3", "s >= 1"]),
    ],
)
def test_source_names(sources, predictions, expected):
    names = make_source_names(sources, predictions)
    assert list(map(names.get, ["truth", "baseline", "candidate"])) == expected
