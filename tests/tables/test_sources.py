"""``count_table`` on files and engines, compared with pandas and scikit-learn."""

import bz2
import datetime as dt
import gzip
import uuid

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import fbeta
from support import oracles

TRUTH, PRED = oracles.make_noisy_labels(600, 3)
CLASS_NAMES = np.array(["cat", "dog", "NA"])
FRAME = pd.DataFrame(
    {
        "label": CLASS_NAMES[TRUTH],
        "prediction": CLASS_NAMES[PRED],
        "day": np.arange(600) // 250,
        'a "key".; --': np.resize(["fr", None, "a/b c"], 600),
        "positive": TRUTH == 1,
        "score": (np.random.default_rng(0).random(600) + (TRUTH == 1)).round(2) / 2,
        "n": np.arange(600) % 4,
    }
)
BY = list(FRAME.columns[2:4])


def write_mixed_schemas(directory):
    """Write Parquet files out of row order, with mixed integer widths and encodings, one empty."""
    for index, rows in enumerate([slice(400, 600), slice(0), slice(400)]):
        shard = FRAME[rows].astype(
            {"day": ["i1", "i8", "u2"][index], "label": ["category", "str", "str"][index]}
        )
        shard.to_parquet(
            directory / f"{index}.parquet", row_group_size=70, use_dictionary=bool(index)
        )
    (directory / "_SUCCESS").touch()
    return directory


def make_file_source(name, write):
    def write_source(directory):
        write(directory / name)
        return directory / name

    return write_source


SOURCES = {
    "directory": write_mixed_schemas,
    "glob": lambda directory: f"{write_mixed_schemas(directory)}/*.parquet",
    "paths": lambda directory: write_mixed_schemas(directory).glob("*.parquet"),
    "hive": make_file_source(
        "rows", lambda path: pq.write_to_dataset(pa.table(FRAME), path, partition_cols=BY[:1])
    ),
    "hive csv": make_file_source(
        "rows", lambda path: duckdb.from_df(FRAME).to_csv(str(path), partition_by=["day"])
    ),
    "csv": make_file_source("it's [1].csv", lambda path: FRAME.to_csv(path, index=False)),
    "tsv.gz": make_file_source("rows.tsv.gz", lambda path: FRAME.to_csv(path, sep="\t")),
    "csv.bz2": make_file_source(
        "rows.csv.bz2",
        lambda path: path.write_bytes(bz2.compress(FRAME.to_csv(sep=";", decimal=",").encode())),
    ),
    "jsonl": make_file_source(
        "rows.jsonl", lambda path: FRAME.to_json(path, orient="records", lines=True)
    ),
    "duckdb": lambda _: duckdb.from_df(FRAME),
    "lazy polars": lambda _: pl.from_pandas(FRAME).lazy(),
    "polars": lambda _: pl.from_pandas(FRAME),
    "pandas": lambda _: FRAME,
    "reader": lambda _: pa.table(FRAME).to_reader(77),
    "row dicts": lambda _: iter(pa.table(FRAME).to_pylist()),
}


@pytest.mark.parametrize("make_source", SOURCES.values(), ids=SOURCES)
def test_count_table_matches_pandas_groupby_for_every_source(make_source, tmp_path_factory):
    def count(*arguments, **options):
        return fbeta.count_table(
            make_source(tmp_path_factory.mktemp("source")), *arguments, **options
        )

    labels, groups = sorted(CLASS_NAMES), FRAME.groupby(BY, dropna=False)
    for options in {}, {"frequency": "n"}, {"sample_weight": "score"}:
        slices, weights = count(by=BY, labels=labels, **options), next(iter(options.values()), None)
        assert list(slices) == [(day, key if key == key else None) for day, key in groups.groups]
        for cm, (_, group) in zip(slices.values(), groups, strict=True):
            expected = metrics.confusion_matrix(
                group.label, group.prediction, labels=labels, sample_weight=group.get(weights)
            )
            np.testing.assert_allclose(cm.to_numpy(), expected, rtol=1e-13)
    assert count("positive", fbeta.at_least("score", 0.5)) == fbeta.count(
        FRAME.positive, FRAME.score >= 0.5
    )
    assert count(y_score="score", pos_label="dog", ignore="NA") == fbeta.count_scores(
        FRAME.label, FRAME.score, pos_label="dog", ignore="NA"
    )
    with pytest.raises(ValueError, match=r"by='nation' is not a column.*'label'"):
        count(by="nation")


STANDARD_CSV = "label,prediction,day\n1,1,2027-01-02\n0,1,2027-01-02\n1,0,2027-01-03\n"


@pytest.mark.parametrize(
    "text",
    [
        STANDARD_CSV.replace(",", ";"),
        "\ufeff" + STANDARD_CSV.replace("\n", "\r\n"),
        "Nightly run\n\n" + STANDARD_CSV,
        STANDARD_CSV.replace("\n", "\n\n"),
        STANDARD_CSV.replace(",", " , "),
        STANDARD_CSV.replace("1,1,", "TRUE,true,").replace("\n0,", "\nFalse,"),
        STANDARD_CSV.replace("1,1,", '"1",1.0,'),
        STANDARD_CSV + ",,\n",
    ],
)
def test_count_table_reads_csv_dialects(text, tmp_path):
    (tmp_path / "rows.csv.gz").write_bytes(gzip.compress(text.encode()))
    days = [dt.date(2027, 1, day) for day in (2, 2, 3)]
    assert fbeta.count_table(tmp_path, by="day") == fbeta.count_by([1, 0, 1], [1, 1, 0], days)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "a.csv",
            "label,prediction\n" + "1,1\n" * 50_000 + "1,ERROR\n",
            r"a\.csv, y_pred at row 50000 is 'ERROR'",
        ),
        ("a.csv", "label,prediction\n1,1\n1,NA\n", "y_pred at row 1 is missing"),
        ("a.csv", "label,prediction\ncat,cat\ncat, \n", "y_pred at row 1 is missing"),
        ("a.csv", "label,prediction\ncat,Cat\ndog,DOG\n", "share no label"),
        (
            "a.jsonl",
            '{"label": 1, "prediction": 1}\n{"label": 1, "prediction": "ERROR"}',
            "y_pred at row 1 is 'ERROR'",
        ),
        ("a.jsonl", '{"label": 1, "prediction": 1}\n{"label": ', r"a\.jsonl, line 2: .* as JSON"),
        ("a.parquet", "no such thing", r"a\.parquet, .* cannot be read as Parquet"),
        ("a.xlsx", "", "unsupported extension"),
    ],
    ids=lambda parameter: parameter[:20],
)
def test_invalid_file_error_names_the_file(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        fbeta.count_table(tmp_path)


def test_parquet_error_reports_file_and_row(tmp_path):
    for name in "ab":
        pred = pa.array(
            np.ones(1_200_000, "i1"), mask=(np.arange(1_200_000) == 1_100_000) & (name == "b")
        )
        pq.write_table(
            pa.table({"label": np.ones(1_200_000, "i1"), "prediction": pred}),
            tmp_path / f"{name}.parquet",
            row_group_size=100_000,
        )
    with pytest.raises(ValueError, match=r"b\.parquet, y_pred at row 1100000 "):
        fbeta.count_table(tmp_path)


@pytest.mark.parametrize("engine", [duckdb.from_arrow, lambda table: pl.from_arrow(table).lazy()])
def test_engine_error_reports_invalid_row_count(engine):
    table = pa.table(
        {"label": ["a", "b"] * 5, "prediction": ["a", None, "", None, "b"] * 2, "n": [1, 0.5] * 5}
    )
    with pytest.raises(ValueError, match="y_pred in 6 rows is missing"):
        fbeta.count_table(engine(table))
    with pytest.raises(ValueError, match=r"frequency is .* in 5 rows"):
        fbeta.count_table(engine(table), frequency="n")
    assert fbeta.count_table(engine(table), missing="drop", labels=["a", ""]).rows == 6
    assert (
        fbeta.count_table(engine(table[:0])).rows
        == 0
        == len(fbeta.count_table(engine(table[:0]), by="n"))
    )


def test_duckdb_uuid_and_enum_columns_are_keys():
    key = uuid.UUID(int=7)
    relation = duckdb.sql(
        f"select 1 as label, 1 as prediction, '{key}'::uuid as id, unnest(['hi', "
        "'lo'])::enum('lo', 'hi') as level"
    )
    assert list(fbeta.count_table(relation, by=["id", "level"])) == [(key, "lo"), (key, "hi")]


def test_argmax_reads_logits_from_files_and_queries(tmp_path):
    table = pa.table({"label": TRUTH, "logits": list(np.eye(3, dtype="f4")[PRED])})
    pq.write_table(table, tmp_path / "rows.parquet")
    for source in (
        tmp_path,
        duckdb.from_arrow(table),
        pl.from_arrow(table).lazy(),
        table.to_pylist(),
    ):
        assert fbeta.count_table(source, y_pred=fbeta.argmax("logits")) == fbeta.count(TRUTH, PRED)


@pytest.mark.parametrize("source", [[], iter(()), pa.table(FRAME)[:0], FRAME[:0]])
def test_empty_source_gives_mergeable_counts(source):
    assert fbeta.count_table(source) + fbeta.count_table(FRAME) == fbeta.count_table(FRAME)
    assert fbeta.count_table(source, by=BY) + fbeta.count_table(FRAME, by=BY) == fbeta.count_table(
        FRAME, by=BY
    )
    assert fbeta.count_table(source, y_score="score").rows == 0


def test_text_numbers_are_parsed_unless_ambiguous(tmp_path):
    (path := tmp_path / "rows.jsonl").write_text('{"label": 1, "prediction": 1, "w": "2.5"}')
    assert fbeta.count_table(path, sample_weight="w").tp.tolist() == [2.5]
    (path := tmp_path / "rows.csv").write_text("label;prediction;w\n1;1;2,5\n1;1;1.000\n")
    with pytest.raises(ValueError, match=r"line 3: .* is '1\.000', which could be thousands"):
        fbeta.count_table(path, sample_weight="w")
    path.write_text("label,prediction\n1,1\n1\n")
    with pytest.raises(ValueError, match="as many cells in every line"):
        fbeta.count_table(path)


def test_date_key_is_equal_across_file_formats(tmp_path):
    rows = pd.DataFrame({"label": [1], "prediction": [1], "day": ["2027-01-01"]})
    for name, frame in ("rows", rows), ("empty", pd.DataFrame()):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
        frame.to_parquet(tmp_path / f"{name}.parquet")
        frame.to_json(tmp_path / f"{name}.jsonl", orient="records", lines=True)
    slices = fbeta.count_table(list(tmp_path.iterdir()), by="day")
    assert {day: cm.rows for day, cm in slices.items()} == {dt.date(2027, 1, 1): 3}


def test_list_of_record_batches_equals_their_rows():
    table = pa.table({"label": [0, 1, 2, 2] * 5, "prediction": [0, 1, 1, 2] * 5})
    narrow = table.cast(pa.schema({"label": pa.int8(), "prediction": pa.int8()}))
    for batches in (table.to_batches(3), table[:7].to_batches(3) + narrow[7:].to_batches(3)):
        assert fbeta.count_table(batches).to_numpy().tolist() == [[5, 0, 0], [0, 5, 0], [0, 5, 5]]


def test_last_batch_of_row_dicts_may_omit_a_column():
    rows = [{"label": 1, "prediction": 1}] * 2**16 + [{"label": 1}]
    counts = fbeta.count_table(rows, missing="drop")
    assert (counts.rows, counts.dropped) == (2**16, 1)


def test_parquet_rejects_ignore_of_another_type_as_a_table_does(tmp_path):
    frame = pl.DataFrame({"label": [0, 1], "prediction": [0, 1]})
    frame.write_parquet(path := tmp_path / "rows.parquet")
    for source in (frame, path):
        with pytest.raises(ValueError, match="strings with numbers"):
            fbeta.count_table(source, ignore="x")
