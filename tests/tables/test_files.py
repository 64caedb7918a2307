"""The file scan gives the counts of the same table in memory, or an error that names the cause."""

import bz2
import datetime as dt
import gzip
import json
import lzma
import os
from compression import zstd
from decimal import Decimal
from pathlib import Path
from unittest import mock

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fbeta
from support import oracles
from support.files import CLEAN, CLEAN_COUNTS, count_with_block_size
from support.fuzz_files import fuzz_parsers

WRITERS = {
    "pandas.csv": lambda table, path: table.to_pandas().to_csv(path, index=False),
    "pandas.tsv": lambda table, path: table.to_pandas().to_csv(path, sep="\t", quoting=1),
    "pandas.crlf.csv.gz": lambda table, path: table.to_pandas().to_csv(path, lineterminator="\r\n"),
    "pandas.jsonl": lambda table, path: table.to_pandas().to_json(
        path, orient="records", lines=True
    ),
    "pandas.json": lambda table, path: table.to_pandas().to_json(path, orient="records", indent=2),
    "polars.csv": lambda table, path: pl.from_arrow(table).write_csv(path, separator=";"),
    "polars.ndjson": lambda table, path: pl.from_arrow(table).write_ndjson(path),
    "polars.parquet": lambda table, path: pl.from_arrow(table).write_parquet(
        path, row_group_size=9
    ),
    "duckdb.csv": lambda table, path: duckdb.from_arrow(table).to_csv(str(path)),
    "duckdb.parquet": lambda table, path: duckdb.from_arrow(table).to_parquet(str(path)),
    "pyarrow.parquet": lambda table, path: pq.write_table(
        table,
        path,
        row_group_size=25,
        data_page_size=8,
        write_batch_size=4,
        dictionary_pagesize_limit=30,
    ),
    "v2.parquet": lambda table, path: pq.write_table(
        table, path, data_page_version="2.0", use_dictionary=False, compression="zstd"
    ),
}
LABELS = ["cat", "NA", "a,b", 'say "hi"', "two\nlines", "é;|", "it's", "x" * 40, "\\"]


@pytest.mark.slow
@given(
    writer=st.sampled_from(list(WRITERS)),
    seed=st.integers(0, 2**32),
    domain=st.sampled_from([LABELS, [0, 1], [-5, 2**40, 7]]),
    text=st.lists(st.text("ab,\"\n\t' {}", max_size=90), min_size=1, max_size=4),
    block_bytes=st.sampled_from([1, 17, 64, 300, 1 << 22]),
    thread_count=st.integers(1, 3),
)
def test_count_table_equals_count_by_for_any_writer(
    tmp_path_factory, writer, seed, domain, text, block_bytes, thread_count
):
    random = np.random.default_rng(seed)
    row_count = int(random.integers(2, 70))

    def draw_column(values):
        return [values[index] for index in random.integers(len(values), size=row_count)]

    table = pa.table(
        {
            "label": [domain[0], *draw_column(domain)[1:]],
            "text": draw_column(text),
            "prediction": [domain[0], *draw_column([*domain, None])[1:]],
            "key": ["de", *draw_column(["de", "a b", None])[1:]],
            "weight": draw_column([0.25, 1.5, 3.0]),
        }
    )
    path = tmp_path_factory.mktemp("table") / writer
    WRITERS[writer](table, path)
    options = {"by": "key", "sample_weight": "weight", "missing": "wrong"}
    actual = count_with_block_size(block_bytes, path, threads=thread_count, **options)
    assert actual == fbeta.count_table(table, **options)


@given(
    writer=st.sampled_from([name for name in WRITERS if "csv" not in name and "tsv" not in name]),
    rows=st.lists(st.none() | st.lists(st.sampled_from(["a", "b", None]), max_size=6), max_size=40),
    block_bytes=st.sampled_from([1, 40, 1 << 22]),
)
def test_count_table_reads_lists_with_nulls(tmp_path_factory, writer, rows, block_bytes):
    rows = [*rows, ["a"], []]
    table = pa.table({"label": rows, "prediction": rows[::-1]})
    path = tmp_path_factory.mktemp("lists") / writer
    WRITERS[writer](table, path)
    columns = fbeta.label_sets("label"), fbeta.label_sets("prediction")
    options = {"missing": "wrong", "labels": ["a", "b"]}
    expected = fbeta.count_table(table, *columns, **options)
    assert count_with_block_size(block_bytes, path, *columns, **options) == expected


@pytest.mark.parametrize("writer", ["pandas.jsonl", "pyarrow.parquet", "polars.parquet"])
def test_count_table_reads_nested_fields_logits_and_spans(writer, tmp_path):
    entities = [[{"start": 0, "end": 2, "label": "X"}], []]
    table = pa.table(
        {
            "doc": [{"label": 1, "id": 0}, {"label": 0, "id": 5}],
            "doc.id": [1, 1],
            "logits": [[0.25, 0.5], [0.25, 0.75]],
            "flags": [[1, 0], [1, 1]],
            "gold": entities,
            "found": [entities[0], entities[0]],
        }
    )
    WRITERS[writer](table, path := tmp_path / writer)
    expected = fbeta.count([1, 0], [1, 1])
    assert fbeta.count_table(path, "doc.label", fbeta.argmax("logits")) == expected
    assert fbeta.count_table(path, "doc.label", "doc.id") == expected
    counts = fbeta.count_table(path, "flags", fbeta.at_least("logits", [0.2, 0.6]))
    assert fbeta.score(counts, average="macro") == 1
    counts = fbeta.count_table(path, fbeta.spans("gold"), fbeta.spans("found"))
    assert (counts.tp.tolist(), counts.predicted.tolist()) == ([1], [2])


@pytest.mark.parametrize(
    "text",
    [
        "label,prediction\r1,1\r\n0,1\n1,0",
        "label,prediction\n1,1\n   \n0,1\n1,0\n",
        "Nightly run,,\n,,\nlabel,prediction,\n1,1,\n0,1,\n1,0,\n",
        " Label , PREDICTION\n1,1\n0,1\n1,0\n",
        "Label,label,prediction\n7,1,1\n7,0,1\n7,1,0\n",
        'label|prediction|note\n1|1|5" disk\n0|1| "a|b" \n1|0|\'tis\n',
        '"label","prediction"\n1,1\n"label","prediction"\n0,1\n\ufefflabel,prediction\n1,0\n',
        "x,x,label,prediction\n,,1,1\n,,0,1\n,,1,0\n",
        f"label,prediction,text\n1,1,{'x' * 3_000_000}\n0,1,\n1,0,\n",
    ],
    ids=lambda text: text[:40],
)
def test_count_table_reads_csv_variants(text, write_file):
    assert fbeta.count_table(write_file("rows.csv", text)) == CLEAN_COUNTS


def test_apostrophes_and_late_quotes_lose_no_rows(write_file):
    lines = ["a,a,"] * 40_000
    lines[100], lines[900], lines[35_000] = "a,a,'tis", "a,a,kids'", '"a","a, b",'
    counts = fbeta.count_table(write_file("rows.csv", "label,prediction,text\n" + "\n".join(lines)))
    assert (counts.labels.tolist(), counts.predicted.tolist()) == (["a", "a, b"], [39_999, 1])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'label,prediction,text\n1,1,"a\n0,1,b\n', "line 2: .* never closed"),
        ("a.tsv", 'label\tprediction\tx\n1\t1\t"a\n0\t1\t5"\n', "line 2: .* several complete rows"),
        ("a.csv", 'label,prediction\n1,1\n"1"2,1\n', "line 3: .* after the closing quote"),
        ("a.csv", "label,prediction\na,a\nprediction,label\n", "line 3: .* second header"),
        ("a.csv", "label,prediction\r\n1,1\r\n1,1,1\r\n", "line 3: the line has 3 fields"),
        ("a.csv", "label,label,prediction\n1,1,1\n", "names several columns"),
        ("a.csv", "label,guess\n1,1\n", "y_pred='prediction' is not a column of .*'guess'.$"),
        ("a.csv", "label,prediction\né,é\n".encode("latin-1"), "column 'label' .*not valid UTF-8"),
        ("a.csv", CLEAN.encode("utf-16"), "UTF-16"),
        ("a.csv", 'label,prediction\n1,"' + "x" * (65 << 20), "limit of 64 MiB"),
        ("a.json", '[{"label": 1, "prediction": 1}', "line 1: .*end of the array"),
        ("a.jsonl", '{"label": 1, "label": 2, "prediction": 1}', "occurs twice"),
        ("a.jsonl", '{"label": 1, "guess": 1}', "y_pred='prediction' is not a column"),
        ("a.jsonl", '{"label": 1, "x": ' + "[" * 10**6, "recursion limit"),
        ("a.jsonl", '{"label": "a", "prediction": NaN}', "y_pred at row 0 is missing"),
        ("out/_SUCCESS", "", "contains no data file"),
    ],
    ids=lambda value: str(value[:30]),
)
def test_count_table_names_the_cause_of_an_invalid_file(name, content, message, write_file):
    path = write_file(name, content)
    with pytest.raises(ValueError, match=message) as error:
        fbeta.count_table(path.parent)
    assert str(path.parent) in str(error.value)


@pytest.mark.parametrize("block_bytes", [1, 1 << 22])
def test_label_types_do_not_depend_on_file_order_or_block_size(block_bytes, write_file):
    header = "label,prediction\n"
    empty, numbers = (
        write_file("a.csv", header + "?,\n" * 9),
        write_file("b.csv", header + "1,1.0\n0,0.0\n"),
    )
    for paths in ([empty, numbers], [numbers, empty]):
        counts = count_with_block_size(block_bytes, paths, ignore="?", missing="drop")
        assert (counts.labels.tolist(), fbeta.score(counts), counts.dropped) == ([0, 1], 1, 9)
    late_text = write_file("c.csv", header + "1,NA\n" * 9000 + "cat,cat\n")
    assert count_with_block_size(max(block_bytes, 999), late_text).labels.tolist() == [
        "1",
        "NA",
        "cat",
    ]


def test_json_values_keep_their_types(write_file):
    wide_row = {f"field {index}": index for index in range(250)} | {"label": 1.0, "prediction": 1}
    rows = [wide_row, {"label": 2**53 + 1, "prediction": 2**53}, {"label": 1}]
    counts = fbeta.count_table(
        write_file("a.jsonl", "\n".join(map(json.dumps, rows))), missing="wrong"
    )
    assert counts.labels.tolist() == [1, 2**53, 2**53 + 1]
    labels = ["007", "1", "2027-01-01", "123E4567-E89B-12D3-A456-426614174000", " é\n"]
    rows = [{"label": label, "prediction": label, "key": "7"} for label in labels]
    slices = fbeta.count_table(write_file("b.json", json.dumps(rows)), by="key")
    assert (list(slices), slices.labels.tolist()) == (["7"], sorted(labels))


def test_keys_that_differ_in_spelling_stay_apart(write_file):
    for zip_code in ("01067", "1067"):
        directory = write_file(f"hive/zip={zip_code}/rows.csv", CLEAN).parents[1]
    assert list(fbeta.count_table(directory, by="zip")) == ["01067", "1067"]
    jobs = [
        fbeta.count_table(write_file("a.csv", f"label,prediction,v\n1,1,{version}"), by="v")
        for version in ("1.1", "1.10")
    ]
    assert list(sum(jobs)) == ["1.1", "1.10"]


def test_hive_partition_is_a_label_column(write_file):
    for label in ("0.0", "1.0"):
        directory = write_file(f"hive/label={label}/rows.csv", "prediction\n1\n").parents[1]
    assert fbeta.count_table(directory) == fbeta.count([0, 1], [1, 1])


def test_parquet_keys_equal_those_in_memory(tmp_path):
    frame = pd.DataFrame({"label": [1, 0], "prediction": [1, 1]})
    frame["ordered"] = pd.Categorical(["high", "low"], ["low", "high"], ordered=True)
    frame["period"] = pd.period_range("2027-01", periods=2, freq="M")
    frame["decimal"] = pd.array(
        [Decimal("100.5"), Decimal(7)], pd.ArrowDtype(pa.decimal128(38, 18))
    )
    frame["time"] = np.array(["9999-12-31", "2027-01-01"], "M8[us]")
    frame["date"] = [dt.date(2027, 1, 1), None]
    frame.to_parquet(
        tmp_path / "rows.parquet.gzip", compression="gzip", use_deprecated_int96_timestamps=True
    )
    for key in frame.columns[2:]:
        assert list(fbeta.count_table(tmp_path, by=key)) == list(fbeta.count_table(frame, by=key))


def test_label_sets_split_strings_in_any_container(write_file):
    truth, prediction = ["a b", "", "c"], ["b  a", "a", 'c "d"']
    expected = fbeta.count(*([set(row.split()) for row in rows] for rows in (truth, prediction)))
    frame = pd.DataFrame({"id": [1, 2, 3], "label": truth, "prediction": prediction})
    columns = [fbeta.label_sets(name, separator=" ") for name in ("label", "prediction")]
    csv_path = write_file("a.csv", frame.to_csv())
    json_path = write_file("a.json", frame.to_json(orient="records"))
    for source in (
        frame,
        frame.to_dict("list"),
        frame.to_dict("records"),
        pa.table(frame),
        csv_path,
        json_path,
    ):
        assert fbeta.count_table(source, *columns) == expected
    with pytest.raises(ValueError, match="separator="):
        fbeta.count_table(csv_path, fbeta.label_sets("label"), fbeta.label_sets("prediction"))


def test_discovery_skips_temporary_files_but_not_data(write_file):
    for name in (
        "out/readme_model.csv",
        "out/_temporary/0/part.csv",
        "out/README",
        "out/.part.csv.crc",
    ):
        root = write_file(name, CLEAN).parents[name.count("/") - 1]
    assert fbeta.count_table(root) == fbeta.count_table(f"{root}/**/*.csv") == CLEAN_COUNTS
    with pytest.raises(ValueError, match="Polars, DuckDB or pyarrow scan"):
        fbeta.count_table("s3://bucket/rows.parquet")


@pytest.mark.parametrize(
    "log_file", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/x", "_spark_metadata/0"]
)
def test_discovery_rejects_tables_that_have_a_log(log_file, write_file):
    write_file(f"table/{log_file}", "{}")
    path = write_file("table/data/day=1/rows.csv", CLEAN)
    for source in (path.parents[2], path.parents[3], path.parent, f"{path.parents[2]}/**/*.csv"):
        with pytest.raises(ValueError, match="deleted rows; pass a query"):
            fbeta.count_table(source)


COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda data: zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1}),
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_compressed_files_are_read_whole_or_rejected(extension, write_file):
    compressed = COMPRESSORS[extension](CLEAN.encode())
    assert fbeta.count_table(write_file(f"a.csv.{extension}", compressed * 2)).rows == 6
    for length in range(1, len(compressed)):
        with pytest.raises(ValueError, match=rf"a\.csv\.{extension}"):
            fbeta.count_table(write_file(f"a.csv.{extension}", compressed[:length]))
    if extension != "lz4":  # pyarrow writes no checksum
        corrupt = bytearray(compressed)
        corrupt[-5 if extension != "zst" else -1] ^= 1
        with pytest.raises(ValueError, match="truncated or corrupt"):
            fbeta.count_table(write_file(f"a.csv.{extension}", bytes(corrupt)))


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="it sets a memory limit")
@pytest.mark.parametrize("writer", ["pandas.csv", "pandas.json", "pyarrow.parquet", "v2.parquet"])
def test_corrupt_files_give_all_rows_or_an_error_under_a_memory_limit(writer, tmp_path):
    columns = {"label": ["a", "b", None] * 9, "prediction": ["a"] * 27, "key": [True] * 27}
    WRITERS[writer](pa.table(columns), path := tmp_path / writer)
    output = oracles.run_in_subprocess(f"""
        import pathlib, random, resource, sys, fbeta
        sys.path.append({str(Path(__file__).parents[1])!r})
        from support.files import count_csv_rows
        path = pathlib.Path({str(path)!r})
        original, random, error_count = path.read_bytes(), random.Random(0), 0
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        for _ in range(1500):
            data = bytearray(original)
            for _ in range(random.choice([1, 1, 4])):
                start = random.randrange(len(data))
                large_varint = b"\\xfe\\xff\\xff\\xff\\x07"
                data[start : start + 1] = random.choice([random.randbytes(1), large_varint])
            path.write_bytes(data)
            try:
                total = fbeta.count_table(path, by="key", missing="drop").total()
                is_csv = path.suffix == ".csv"
                expected_rows = count_csv_rows(data) if is_csv else 27
                assert total.rows + total.dropped == expected_rows
            except (ValueError, MemoryError) as error:
                assert path.name in str(error) or isinstance(error, MemoryError), error
                error_count += 1
        print(error_count)
    """)
    assert int(output) > 100


def test_count_table_imports_no_file_library(write_file):
    path = write_file("rows.csv", CLEAN)
    pd.read_csv(path).to_parquet(path.with_suffix(".parquet"))
    output = oracles.run_in_subprocess(f"""
        import sys, fbeta
        counts = fbeta.count_table({str(path.parent)!r})
        print(counts.rows, {{"pyarrow", "duckdb"}} & set(sys.modules))
    """)
    assert output == "6 set()"


@pytest.mark.parametrize("labels", [[0, 1, 1], [False, True, True], ["a", "b", "b"]])
@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_file_with_consistent_labels_is_read_once(tmp_path, labels, suffix):
    frame, path = pl.DataFrame({"label": labels, "prediction": labels}), tmp_path / f"rows.{suffix}"
    getattr(frame, f"write_{suffix}")(path)
    progress = mock.Mock()
    assert fbeta.count_table(path, progress=progress).rows == 3
    assert progress.mock_calls == [mock.call.update(3)]


def test_unrequested_int128_column_is_skipped(tmp_path):
    frame = pl.read_csv(CLEAN.encode()).with_columns(hash=pl.lit(2**100, pl.Int128))
    frame.write_parquet(path := tmp_path / "rows.parquet")
    assert fbeta.count_table(path) == CLEAN_COUNTS


def test_parquet_chunk_may_state_an_uncompressed_size_of_zero(tmp_path):
    path = tmp_path / "rows.parquet"
    pq.write_table(pl.read_csv(CLEAN.encode()).to_arrow(), path, compression="none")
    size = pq.read_metadata(path).row_group(0).column(0).total_uncompressed_size
    assert 64 <= size < 8192  # so its zigzag varint has two bytes
    field = bytes([0x16, 2 * size & 0x7F | 0x80, 2 * size >> 7])
    path.write_bytes(path.read_bytes().replace(field * 2, b"\x16\x80\x00" + field))
    assert pq.read_metadata(path).row_group(0).column(0).total_uncompressed_size == 0
    assert fbeta.count_table(path) == CLEAN_COUNTS


def test_parsers_read_mutated_files_consistently(tmp_path):
    assert fuzz_parsers(tmp_path, range(100)) > 30
