"""Ids match by value, whatever their type and notation in each source."""

import datetime as dt
import uuid
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fbeta

EXPECTED = fbeta.count([0, 1], [0, 1])
IDS = {
    "date": [dt.date(2027, 1, 2), dt.date(1969, 12, 31)],
    "midnight": [dt.datetime(2027, 1, 2), dt.datetime(2027, 1, 3)],
    "timestamp": [dt.datetime(2027, 1, 2), dt.datetime(1969, 1, 2, 3, 4, 5, 600_000)],
    "zoned": list(pd.date_range("2027-01-02", periods=2, tz="Asia/Kolkata").to_pydatetime()),
    "uuid": [uuid.UUID(int=7), uuid.UUID("123e4567-e89b-12d3-a456-426614174000")],
    "float": [100_000.0, 7.0],
    "decimal": [Decimal("100000.00"), Decimal("-7.00")],
}
WRITERS = {
    "pandas.csv": lambda columns, path: pd.DataFrame(columns).to_csv(path),
    "duckdb.csv": lambda columns, path: duckdb.from_arrow(pa.table(columns)).to_csv(str(path)),
    "duckdb.parquet": lambda columns, path: duckdb.from_arrow(pa.table(columns)).to_parquet(
        str(path)
    ),
    "pyarrow.parquet": lambda columns, path: pq.write_table(pa.table(columns), path),
}
CONVERTERS = {
    "lists": dict,
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "stream": lambda columns: pa.table(columns).to_reader(),
}


@pytest.mark.parametrize("container", [*WRITERS, *CONVERTERS])
@pytest.mark.parametrize("kind", IDS)
def test_typed_ids_match_in_any_container(kind, container, tmp_path):
    columns = {"id": IDS[kind][::-1], "prediction": [1, 0]}
    if container in WRITERS:
        WRITERS[container](columns, source := tmp_path / container)
    else:
        source = CONVERTERS[container](columns)
    truth = pa.table({"id": IDS[kind], "label": [0, 1]})
    assert fbeta.count_table(source, truth=truth, on="id") == EXPECTED


@pytest.mark.parametrize("token", ["100000.0", "1e+05", "1.0E5", "1.000000000000000000e+05"])
@pytest.mark.parametrize("on", ["id", ["part", "id"]])
def test_whole_float_id_matches_integer(token, on, write_file):
    path = write_file("a.csv", f"id,part,prediction\n7,1.0,1\n{token},x,0\n")
    truth = {"id": [100_000, 7], "part": ["x", "1.0"], "label": [0, 1]}
    assert fbeta.count_table(path, truth=truth, on=on) == EXPECTED


@pytest.mark.parametrize("ids", [["1", "1.0", "1.1"], ["NA", "NULL", "DE"], ["1000", "1E3", "1e3"]])
def test_ids_among_text_stay_distinct(ids, write_file):
    path = write_file("a.csv", "id,label,prediction\n" + "".join(f"{id},1,1\n" for id in ids))
    assert fbeta.count_table(path, on="id").rows == 3


@pytest.mark.parametrize("token", ["NULL", "NA", "\\N", "nan"])
@pytest.mark.parametrize("other_id", ["1", "2027-01-02"])
def test_missing_token_among_typed_ids_is_an_error(token, other_id, write_file):
    path = write_file("a.csv", f"id,label,prediction\n{other_id},1,1\n{token},1,1\n{token},1,1\n")
    with pytest.raises(ValueError, match="in source, on at row 1 is missing"):
        fbeta.count_table(path, on="id")


def test_times_with_and_without_a_zone_do_not_match():
    truth = {"id": ["2027-01-02T10:00:00"], "label": [1]}
    with pytest.raises(ValueError, match="no prediction for 1 id"):
        fbeta.count_table({"id": ["2027-01-02T10:00:00Z"], "prediction": [1]}, truth=truth, on="id")


@pytest.mark.parametrize("index", [range(5), range(20, 6, -3)])
def test_range_index_is_a_parquet_column(index, tmp_path):
    labels, path = np.arange(5) % 3, tmp_path / "a.parquet"
    pd.DataFrame({"prediction": labels}, pd.RangeIndex.from_range(index, "id")).to_parquet(
        path, row_group_size=2
    )
    truth = {"id": list(index)[::-1], "label": labels[::-1]}
    assert fbeta.count_table(path, truth=truth, on="id") == fbeta.count(labels, labels)
    pq.write_table(pq.read_table(path).slice(1), path)  # it keeps the metadata
    with pytest.raises(ValueError, match="on='id' is not a column"):
        fbeta.count_table(path, truth=truth, on="id")


@pytest.fixture
def write_ids(write_file):
    def write(ids, header="id,label,prediction"):
        return write_file("a.csv", f"{header}\n" + "".join(f"{id},1,1\n" for id in ids))

    return write


@pytest.mark.parametrize("token", ["NULL", "\\N", "#N/A", "nan", "None", "NA"])
@pytest.mark.parametrize("other_id", ["a1", uuid.UUID(int=7)])
def test_repeated_missing_token_among_text_ids_is_an_error(token, other_id, write_ids):
    with pytest.raises(ValueError, match=r"in source, on at row [12] is missing"):
        fbeta.count_table(write_ids([other_id, token, token]), on="id")


@pytest.mark.parametrize(
    ("ids", "header"),
    [(["a1", "\\N"], "id,label,prediction"), (['"a1"', "NA"], '"id","label","prediction"')],
)
def test_single_missing_marker_among_text_ids_is_an_error(ids, header, write_ids):
    with pytest.raises(ValueError, match="on at row 1 is missing"):
        fbeta.count_table(write_ids(ids, header), on="id")


def test_country_code_na_is_an_id(write_ids):
    path = write_ids(['"DE"', '"NA"'], '"id","label","prediction"')
    assert fbeta.count_table(path, truth=path, on="id").rows == 2
    path = write_ids(["DE,1", "NA,1", "NA,2", "NA,2"], "country,id,label,prediction")
    assert fbeta.count_table(path, on=["country", "id"]).rows == 3


@pytest.mark.parametrize("other_id", ["5", "a1"])
@pytest.mark.parametrize("token", ["1.23457E+11", "9007199254740992.0", "1.2345678901234568e+17"])
def test_repeated_text_id_that_lost_digits_is_an_error(token, other_id, write_ids):
    assert fbeta.count_table(write_ids([other_id, token]), on="id").rows == 2
    with pytest.raises(ValueError, match="on at row 2 repeats an id that has lost digits"):
        fbeta.count_table(write_ids([other_id, token, token]), on="id")


@pytest.mark.parametrize("make_container", [np.array, pa.array, pl.Series])
@pytest.mark.parametrize(("dtype", "limit"), [(np.float32, 2**24), (np.float64, 2**53)])
def test_repeated_float_id_that_lost_digits_is_an_error(dtype, limit, make_container):
    def count_ids(ids):
        return fbeta.count_table({"id": ids, "label": [1, 1], "prediction": [1, 1]}, on="id").rows

    assert count_ids(make_container(np.array([limit - 1] * 2, dtype))) == 1
    assert count_ids(make_container(np.array([limit] * 2))) == 1
    for ids in make_container(np.array([limit, limit + 1], dtype)), [2.0**53] * 2:
        with pytest.raises(ValueError, match="has lost digits"):
            count_ids(ids)


def test_r_exponent_form_matches_among_text_ids(write_ids):
    truth = {"id": ["a1", "100000"], "label": [1, 1]}
    assert fbeta.count_table(write_ids(["a1", "1e+05", "1e+05"]), truth=truth, on="id").rows == 2


@pytest.mark.parametrize("make_table", [dict, pa.table])
def test_uppercase_uuid_matches_typed_uuid(make_table, write_ids):
    truth = make_table({"id": IDS["uuid"], "label": [1, 1]})
    path = write_ids(str(id).upper() for id in IDS["uuid"])
    assert fbeta.count_table(path, truth=truth, on="id").rows == 2


def test_binary_uuid_is_an_error_with_a_remedy():
    ids, truth = pl.Series([id.bytes for id in IDS["uuid"]]), {"id": IDS["uuid"], "label": [0, 1]}
    source = pl.DataFrame({"id": ids, "prediction": [0, 1]})
    with pytest.raises(ValueError, match=r"str\(uuid.UUID\(bytes=value\)\)"):
        fbeta.count_table(source, truth=truth, on="id")
    source = source.with_columns(id=pl.Series([str(uuid.UUID(bytes=value)) for value in ids]))
    assert fbeta.count_table(source, truth=truth, on="id") == EXPECTED


def test_fractional_id_is_not_taken_for_a_score():
    with pytest.raises(ValueError, match="not a whole number; pass whole numbers or strings"):
        fbeta.count_table({"id": [1.5], "label": [1], "prediction": [1]}, on="id")
