"""The ``dtypes`` argument and ``--dtype``."""

import datetime as dt
import json

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import confusion_matrix

import fbeta
from fbeta._cli.main import main

DAY, NEXT_DAY = dt.date(2027, 1, 1), dt.date(2027, 1, 2)
KEY_CASES = [
    (str, ["10115", "7", "1.0", "true"], ["10115", "7", "1.0", "true"]),
    (int, ["01067", "1067", "+44", "7.0"], [1067, 1067, 44, 7]),
    (int, ["1", "NA", "", "2"], [1, None, None, 2]),
    (float, ["1.10", "1.1", "2", "1E3"], [1.1, 1.1, 2.0, 1000.0]),
    (float, ["1", "2", "2", "nan"], [1.0, 2.0, 2.0, None]),
    (dt.date, ["2027-01-01", "20270101", "2027-01-02", "NA"], [DAY, DAY, NEXT_DAY, None]),
]
SOURCE_KINDS = ["csv", "jsonl", "parquet", "hive", "pandas", "lazy", "duckdb", "rows"]
LABELS = {"label": [1, 0, 1, 1], "prediction": [1, 1, 0, 1]}


def make_source(kind, columns, directory):
    frame, path = pd.DataFrame(columns), directory / f"table.{kind}"
    match kind:
        case "csv":
            frame.to_csv(path, index=False)
        case "jsonl":
            frame.to_json(path, orient="records", lines=True)
        case "parquet":
            frame.to_parquet(path)
        case "hive":
            for key, rows in frame.groupby("key"):
                (path / f"key={key}").mkdir(parents=True)
                rows.drop(columns="key").to_csv(path / f"key={key}" / "0.csv", index=False)
        case "pandas":
            return frame
        case "lazy":
            return pl.LazyFrame(columns)
        case "duckdb":
            return duckdb.connect().from_arrow(pa.table(columns))
        case "rows":
            return frame.to_dict("records")
    return path


def assert_same_slices(actual, expected_keys):
    assert {(type(key), key) for key in actual} == {(type(key), key) for key in expected_keys}
    assert list(actual) == sorted(set(expected_keys), key=lambda key: (key is None, key))
    for key, matrix in actual.items():
        rows = pd.DataFrame(LABELS)[[other == key for other in expected_keys]]
        assert matrix.to_numpy().tolist() == (
            confusion_matrix(rows.label, rows.prediction, labels=matrix.labels).tolist()
            if len(matrix.labels) > 1
            else [[len(rows)]]
        )


@pytest.mark.parametrize("on", [None, "id"])
@pytest.mark.parametrize("kind", SOURCE_KINDS)
@pytest.mark.parametrize(("dtype", "cells", "expected_keys"), KEY_CASES)
def test_text_keys_get_the_declared_type(tmp_path, on, kind, dtype, cells, expected_keys):
    source = make_source(kind, LABELS | {"key": cells, "id": [1, 2, 3, 4]}, tmp_path)
    slices = fbeta.count_table(source, by="key", on=on, dtypes={"key": dtype})
    assert_same_slices(slices, expected_keys)


@pytest.mark.parametrize("kind", ["parquet", "pandas", "lazy", "duckdb", "rows"])
@pytest.mark.parametrize(
    ("dtype", "values", "expected_keys"),
    [
        (str, [7, 7, 10, 10], ["7", "7", "10", "10"]),
        (str, [DAY] * 4, ["2027-01-01"] * 4),
        (int, [1.0, 1.0, 2.0, None], [1, 1, 2, None]),
        (float, [1, 1, 2, 2], [1.0, 1.0, 2.0, 2.0]),
        (dt.date, [dt.datetime(2027, 1, 1)] * 4, [DAY] * 4),
    ],
)
def test_typed_keys_are_converted(tmp_path, kind, dtype, values, expected_keys):
    source = make_source(kind, LABELS | {"key": values}, tmp_path)
    assert_same_slices(fbeta.count_table(source, by="key", dtypes={"key": dtype}), expected_keys)


@pytest.mark.parametrize("kind", ["parquet", "pandas", "lazy", "duckdb"])
@pytest.mark.parametrize(
    ("dtype", "value"),
    [(int, 1.5), (str, 1.5), (dt.date, 3), (dt.date, dt.datetime(2027, 1, 1, 9)), (int, DAY)],
)
def test_lossy_conversion_is_an_error(tmp_path, kind, dtype, value):
    source = make_source(kind, LABELS | {"key": [value] * 4}, tmp_path)
    with pytest.raises(ValueError, match=f"'key' has .* converted to {dtype.__name__}"):
        fbeta.count_table(source, by="key", dtypes={"key": dtype})


@pytest.mark.parametrize("dtype", [str, int, float])
def test_every_block_is_converted(write_file, monkeypatch, dtype):
    monkeypatch.setattr("fbeta._tables.files.BLOCK_BYTES", 256)
    lines = [f"0{row % 2},{row % 3 % 2},0{row % 7}\n" for row in range(3000)]
    path = write_file("table.csv", "".join(["label,prediction,zip\n", *lines]))
    dtypes = {"zip": dtype, "label": int}
    expected = {
        key: confusion_matrix(rows.label, rows.prediction).tolist()
        for key, rows in pd.read_csv(path, dtype=dtypes).groupby("zip")
    }
    slices = fbeta.count_table(path, by="zip", dtypes=dtypes)
    assert {key: counts.to_numpy().tolist() for key, counts in slices.items()} == expected


def test_counts_of_separate_files_add_up(write_file):
    paths = [
        write_file(f"{index}.csv", f"label,prediction,zip\n1,1,{code}\n")
        for index, code in enumerate(["10115", "20095"])
    ]
    first, second = (fbeta.count_table(path, by="zip", dtypes={"zip": "str"}) for path in paths)
    assert list(first + second) == ["10115", "20095"]


@pytest.mark.parametrize("column", ["zip", "label", "prediction", "id", "weight"])
def test_invalid_cell_names_column_value_and_file(write_file, column):
    row = {"label": 1, "prediction": 1, "zip": 1, "weight": 1}
    paths = [
        write_file(name, pd.DataFrame(rows).to_csv(index=False))
        for name, rows in [
            ("a.csv", [row | {"id": 1}]),
            ("b.csv", [row | {"id": 2}, row | {"id": 3, column: 2.5}]),
        ]
    ]
    with pytest.raises(ValueError, match=rf"b\.csv, the column '{column}' has '?2.5'? at row 1"):
        fbeta.count_table(paths, by="zip", on="id", sample_weight="weight", dtypes={column: int})


@pytest.mark.parametrize("on", [None, "id"])
@pytest.mark.parametrize(
    ("dtypes", "rows", "options", "expected_labels"),
    [
        ({"label": str}, ["1,1", "2,10"], {}, ["1", "10", "2"]),
        ({"prediction": str}, ["1,1", "2,10"], {}, ["1", "10", "2"]),
        ({"label": int, "prediction": int}, ["01,1", "02,002"], {}, [1, 2]),
        ({"label": int}, ["01,1", "unsure,1", "2,2"], {"ignore": "unsure"}, [1, 2]),
        ({"label": float}, ["1.0,1", "NA,1", "2,2"], {"missing": "drop"}, [1, 2]),
        ({"label": dt.date}, ["20270101,2027-01-01"], {}, ["2027-01-01"]),
    ],
)
def test_labels_get_the_declared_type(write_file, on, dtypes, rows, options, expected_labels):
    lines = [f"{index},{row}\n" for index, row in enumerate(rows)]
    path = write_file("table.csv", "".join(["id,label,prediction\n", *lines]))
    counts = fbeta.count_table(path, on=on, dtypes=dtypes, **options)
    assert list(counts.labels) == expected_labels


@pytest.mark.parametrize("kind", ["parquet", "pandas", "lazy", "duckdb"])
def test_typed_labels_are_converted(tmp_path, kind):
    source = make_source(kind, LABELS | {"label": ["1", "0", "1", "01"]}, tmp_path)
    counts = fbeta.count_table(source, dtypes={"label": int})
    assert counts.to_numpy().tolist() == confusion_matrix(*LABELS.values()).tolist()


def test_label_sets_get_the_declared_type(write_file):
    path = write_file("table.csv", "label,prediction\n1 2,1\n10,2 10\n")
    columns = [fbeta.label_sets(name, separator=" ") for name in ("label", "prediction")]
    assert list(fbeta.count_table(path, *columns, dtypes={"label": str}).labels) == ["1", "10", "2"]
    assert list(fbeta.count_table(path, *columns, dtypes={"label": int}).labels) == [1, 2, 10]
    table = {"label": [[1, 2], [1]], "prediction": [[1], [2]]}
    with pytest.raises(ValueError, match="has lists with values such as 1"):
        fbeta.count_table(table, *map(fbeta.label_sets, table), dtypes={"label": str})


def test_scores_are_parsed():
    table = {"label": [0, 1], "score": ["0.25", "0.75"]}
    counts = fbeta.count_table(table, y_pred=fbeta.at_least("score", 0.5), dtypes={"score": float})
    assert fbeta.score(counts) == 1


def test_string_ids_are_compared_as_written(write_file):
    path = write_file("table.csv", "id,label,prediction\n1,1,1\n1.0,1,1\n1e+05,1,1\n100000,1,1\n")
    assert fbeta.count_table(path, on="id").rows == 2
    assert fbeta.count_table(path, on="id", dtypes={"id": str}).rows == 4


@pytest.mark.parametrize(
    ("dtype", "cells", "ids"),
    [
        (int, ["007", "08"], [7, 8]),
        (float, ["1.50", "02"], [1.5, 2.0]),
        (dt.date, ["20270101", "20270102"], [DAY, NEXT_DAY]),
    ],
)
def test_ids_match_by_the_declared_type(write_file, dtype, cells, ids):
    path = write_file("table.csv", f"id,prediction\n{cells[1]},0\n{cells[0]},1\n")
    truth = {"id": ids, "label": [1, 0]}
    assert fbeta.score(fbeta.count_table(path, truth=truth, on="id", dtypes={"id": dtype})) == 1


@pytest.mark.parametrize(
    ("dtypes", "error_type", "message"),
    [
        ({"zip": str}, ValueError, "'zip', which this call does not read; it reads 'label'"),
        ({"label": bool}, ValueError, "must be str, int, float or datetime.date"),
        ({"label": "text"}, ValueError, "got 'text'"),
        ({"weight": str}, ValueError, "sample_weight reads that column as numbers"),
        (str, TypeError, "dtypes must be a mapping"),
    ],
)
@pytest.mark.parametrize("on", [None, "id"])
def test_invalid_dtypes(dtypes, error_type, message, on):
    table = {"id": [1], "label": [1], "prediction": [1], "weight": [1], "zip": [1]}
    with pytest.raises(error_type, match=message):
        fbeta.count_table(table, on=on, sample_weight="weight", dtypes=dtypes)


@pytest.mark.parametrize("command", ["report", "threshold", "compare"])
def test_command_option(write_file, capsys, command):
    content = "id,label,prediction,score,zip\n1,1,1,0.9,01067\n2,0,0,0.1,01067\n"
    sources = [str(write_file("table.csv", content))] * (3 if command == "compare" else 1)
    arguments = [command, *sources, "--on", "id", "--by", "zip", "--json"]
    assert main([*arguments, "--dtype", "zip=int", "--dtype", "id=str"]) == 0
    output = json.dumps(json.loads(capsys.readouterr().out))
    assert "1067" in output
    assert "01067" not in output
    assert main([*arguments, "--dtype", "zip=date"]) == 2
    assert "change its --dtype" in capsys.readouterr().err
    for invalid in (["zip"], ["zip=text"], ["zip=int", "--dtype", "zip=str"]):
        with pytest.raises(SystemExit, match="2"):
            main([*arguments, "--dtype", *invalid])
