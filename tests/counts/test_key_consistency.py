"""Every function that takes ``by`` returns the same keys in the same order, from every source."""

import datetime as dt
import json
import uuid
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import fbeta

#: Each key column, and its distinct keys in order.
KEYS = {
    "int": ([10, 9, 10, -1], [-1, 9, 10]),
    "str": (["b", None, "B", "b"], ["B", "b", None]),
    "bool": ([True, False, True, True], [False, True]),
    "float": ([2.0, 0.5, np.nan, 2.0], [0.5, 2.0, None]),
    "whole float": ([2.0, 10.0, np.nan, 2.0], [2, 10, None]),
    "date": (
        [dt.date(2027, 1, day) for day in (3, 1, 3, 1)],
        [dt.date(2027, 1, 1), dt.date(2027, 1, 3)],
    ),
    "decimal": (
        [Decimal(text) for text in ("10.5", "9.5", "9.5", "10.5")],
        [Decimal("9.5"), Decimal("10.5")],
    ),
    "ordered": (
        pd.Categorical(["high", "low", None, "mid"], ["low", "mid", "high"], ordered=True),
        ["low", "mid", "high", None],
    ),
}


def update_by_row(counts, frame, second_column):
    for row in range(len(frame)):
        batch = frame.iloc[row : row + 1]
        counts.update(batch.label, batch[second_column], batch.key)
    return counts


def save_and_load(result):
    return type(result).from_dict(json.loads(json.dumps(result.to_dict())))


def make_frame(keys):
    columns = {"id": range(4), "label": [1, 1, 0, 1], "prediction": [1, 0, 0, 1]}
    return pd.DataFrame(columns | {"score": [0.9, 0.2, 0.4, 0.7], "key": keys})


def list_table_results(source):
    yield fbeta.count_table(source, by="key")
    yield fbeta.count_table(source, by="key", on="id")
    yield fbeta.count_table(source, by="key", truth=source, on="id", y_score="score")
    yield fbeta.best_threshold(fbeta.count_table(source, by="key", y_score="score"))
    report = fbeta.compare_tables(source, source, source, on="id", by="key", resamples=9)
    yield [key for (key,) in report._keys[1:]]


@pytest.mark.parametrize("kind", KEYS)
def test_every_entry_point_has_the_same_keys(kind, tmp_path):
    frame, expected = make_frame(KEYS[kind][0]), KEYS[kind][1]
    frame.to_parquet(parquet_path := tmp_path / "rows.parquet", row_group_size=2)
    frame.to_csv(csv_path := tmp_path / "rows.csv")
    sources = [frame, pa.table(frame), [frame[:1], frame[1:]], parquet_path]
    sources += [csv_path] * (kind not in ("decimal", "ordered"))
    labels, scores = (frame.label, frame.prediction), (frame.label, frame.score)
    results = [
        fbeta.count_by(*labels, frame.key),
        fbeta.count_scores(*scores, by=frame.key),
        fbeta.best_threshold(*scores, by=frame.key),
        fbeta.best_threshold(*scores, by=frame.key, min_recall=0.01, confidence=0.5),
        update_by_row(fbeta.Slices(), frame, "prediction"),
        update_by_row(fbeta.SliceScoreCounts(), frame, "score"),
    ]
    results += [*map(save_and_load, results), fbeta.score_by(*labels, frame.key)]
    results += [result for source in sources for result in list_table_results(source)]
    assert [repr(list(result)) for result in results] == [repr(expected)] * len(results)


def test_duckdb_enum_and_uuid_keys_are_restored():
    for cast, expected in [
        ("(['b', 'a'])[id % 2 + 1]::ENUM('b', 'a')", ["b", "a"]),
        (f"'{uuid.UUID(int=7)}'::UUID", [uuid.UUID(int=7)]),
    ]:
        frame = make_frame(0).drop(columns="key")
        relation = duckdb.from_df(frame).project(f"*, {cast} AS key")
        assert all(list(result) == expected for result in list_table_results(relation))


@pytest.mark.parametrize("options", [{}, {"y_score": "score"}, {"on": "id"}])
@pytest.mark.parametrize(
    "days",
    [
        [["1067", "80331"], ["01067", "80331"], ["1067", "9"]],
        [["7.0", "NA"], ["7", "DE"]],
        [["7.0", "NA"], ["7", "0.5"]],
        [["1.1", "1.2"], ["1.10", "1.1"]],
        [["TRUE", "FALSE"], ["maybe", "TRUE"]],
        [["2027-01-02", "2027-01-03"], ["unknown", "2027-01-02"]],
    ],
)
def test_counts_of_daily_files_add_up_to_the_counts_of_all(days, options, tmp_path):
    for day, keys in enumerate(days):
        lines = [f"{day}-{row},{row},1,0.5,{key}\n" for row, key in enumerate(keys)]
        (tmp_path / f"{day}.csv").write_text("id,label,prediction,score,key\n" + "".join(lines))
    daily = [fbeta.count_table(path, by="key", **options) for path in tmp_path.iterdir()]
    expected = fbeta.count_table(tmp_path, by="key", **options)
    for total in (sum(daily), sum(map(save_and_load, daily[::-1]))):
        assert total == expected and repr(list(total)) == repr(list(expected))


def test_integer_keys_add_to_text_keys_of_a_file(tmp_path):
    (tmp_path / "a.csv").write_text("label,prediction,key\n1,1,01067\n1,1,9\n")
    text, numbers = fbeta.count_table(tmp_path, by="key"), fbeta.count_by([1, 1], [1, 1], [9, 1067])
    for total in (text + numbers, numbers + text):
        assert {key: cm.rows for key, cm in total.items()} == {"01067": 1, "1067": 1, "9": 2}


@pytest.mark.parametrize("column", ["key", "label"])
def test_many_distinct_strings_in_a_csv_block(column, tmp_path):
    values = [f"v{index}" for index in range(30_000)] + ["a, b", 'x"', "NA", "é", "v7 ", None]
    frame = pd.DataFrame({"label": "v1", "prediction": "v1", "key": "k"} | {column: values})
    frame.to_csv(path := tmp_path / "rows.csv", na_rep="\\N", index=False)
    expected = fbeta.count_table(frame.replace("v7 ", "v7"), by="key", missing="drop")
    assert fbeta.count_table(path, by="key", missing="drop") == expected


def test_ordered_numbers_from_parquet_are_sorted(tmp_path):
    keys = pd.Categorical([5, 1, 3, 2], [1, 2, 3, 5], ordered=True)
    make_frame(keys).to_parquet(path := tmp_path / "rows.parquet")
    assert list(fbeta.count_table(path, by="key")) == [1, 2, 3, 5]
