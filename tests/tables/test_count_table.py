import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

import fbeta
from support import oracles

TRUTH, PRED = oracles.make_noisy_labels(1000, 5)
TABLE = pa.table(
    {"unread": [[0]] * 1000, "label": TRUTH, 'the "guess"': PRED, "w": np.arange(1000) / 8}
)

SOURCES = {
    "table": lambda path: TABLE,
    "batches": lambda path: iter(TABLE.to_batches(64)),
    "reader": lambda path: TABLE.to_reader(100),
    "pandas": lambda path: TABLE.to_pandas(),
    "pandas chunks": lambda path: (batch.to_pandas() for batch in TABLE.to_batches(300)),
    "polars": lambda path: pl.from_arrow(TABLE),
    "lazy polars": pl.scan_parquet,
    "duckdb": lambda path: duckdb.read_parquet(str(path)),
    "data set": pyarrow.dataset.dataset,
    "scanner": lambda path: pyarrow.dataset.dataset(path).scanner(),
    "parquet file": pq.ParquetFile,
    "dict": lambda path: TABLE.to_pydict(),
}


@pytest.mark.parametrize("make_source", SOURCES.values(), ids=SOURCES)
def test_count_table_matches_count_for_every_source(make_source, tmp_path):
    pq.write_table(TABLE, path := tmp_path / "rows.parquet", row_group_size=300)
    options = {"ignore": 4, "labels": [2, 1]}
    cm = fbeta.count_table(make_source(path), y_pred='the "guess"', sample_weight="w", **options)
    assert cm.to_dict() == fbeta.count(TRUTH, PRED, sample_weight=TABLE["w"], **options).to_dict()
    with pytest.raises(ValueError, match=r"y_pred='prediction' is not a column.*'unread', 'label'"):
        fbeta.count_table(make_source(path))


def test_stream_error_reports_absolute_row_index():
    table = pa.table({"label": [0] * 1000, "prediction": [0] * 777 + [None] * 223})
    with pytest.raises(ValueError, match="y_pred at row 777"):
        fbeta.count_table(table.to_reader(100))


def test_stream_failure_propagates():
    def generate_batches():
        yield from TABLE.to_batches(500)[:1]
        raise OSError("disk gone")

    with pytest.raises(RuntimeError, match="disk gone"):
        fbeta.count_table(
            pa.RecordBatchReader.from_batches(TABLE.schema, generate_batches()),
            y_pred=TABLE.column_names[2],
        )


def test_fixed_size_lists_are_indicator_rows():
    frame = pl.DataFrame({"label": np.eye(3), "prediction": np.ones((3, 3))})
    assert fbeta.score(fbeta.count_table(frame, multilabel=True), average="micro") == 0.5


def test_progress_prints_to_stderr(capsys):
    fbeta.count_table(TABLE, y_pred=TABLE.column_names[2], progress=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("rows.parquet", FileNotFoundError),
        (pa.array([1]), ValueError),
        ([[0, 1]], TypeError),
    ],
)
def test_count_table_rejects_non_table_source(source, error):
    with pytest.raises(error, match="source"):
        fbeta.count_table(source)


def test_ignore_from_an_iterator_applies_to_every_batch():
    batches = [{"label": [0, 9], "prediction": [0, 0]}] * 3
    cm = fbeta.count_table(batches, ignore=iter([9]))
    assert (cm.rows, cm.dropped) == (3, 3)
