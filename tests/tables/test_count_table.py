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


def test_options_that_would_be_ignored_are_errors():
    table = {"label": ["a", "b"], "guess": ["a", "a"], "score": [0.9, 0.1]}
    with pytest.raises(ValueError, match=r"omit it here, and pass it to fbeta\.score"):
        fbeta.count_table(table, y_pred="guess", pos_label="a")
    assert fbeta.score(fbeta.count_table(table, y_pred="guess"), pos_label="a") == 2 / 3
    with pytest.raises(ValueError, match="mutually exclusive; omit y_score"):
        fbeta.count_table(table, y_pred="guess", y_score="score", pos_label="a")
    assert fbeta.count_table(table, y_score="score", pos_label="a").rows == 2


@pytest.mark.parametrize("options", [{}, {"by": "id"}, {"on": "id"}])
def test_disjoint_text_labels_are_an_error_unless_listed(options):
    table = {"id": [1], "label": ["pos"], "prediction": ["POSITIVE"]}
    with pytest.raises(ValueError, match=r"share no label.*both in labels="):
        fbeta.count_table(table, **options)
    counts = fbeta.count_table(table, labels=["pos", "POSITIVE"], **options)
    assert counts.labels.tolist() == ["pos", "POSITIVE"]


def test_wrong_predictions_alone_are_no_error():
    for truth, predictions in [(["a", "b"], ["b", "a"]), ([0], [1]), (["a"], [None])]:
        counts = fbeta.count_table({"label": truth, "prediction": predictions}, missing="wrong")
        assert (counts.rows, counts.tp.sum()) == (len(truth), 0)


def test_label_sets_of_0_and_1_are_counted():
    table = {"label": [[0], [0, 1]], "prediction": [[0], [1]]}
    counts = fbeta.count_table(table, fbeta.label_sets("label"), fbeta.label_sets("prediction"))
    assert fbeta.score(counts, average="micro") == 0.8


NESTED_ROWS = [
    {"id": 1, "vars": {"label": 1, "out": {"guess": 1}}, "a.b": "x", "a": {"b": "shadowed"}},
    {"id": 2, "vars": {"label": 0, "out": {"guess": 1}}, "a.b": "x", "a": {"b": "shadowed"}},
    {"id": 3, "vars": None, "a.b": "x", "a": {"b": "shadowed"}},
]
NESTED_SOURCES = {
    "rows": list,
    "dict of rows": lambda rows: pa.Table.from_pylist(rows).to_pydict(),
    "batches of rows": lambda rows: [pa.Table.from_pylist(rows).to_pydict()],
    "nested dicts": lambda rows: {
        "id": [1, 2, 3],
        "vars": {"label": [1, 0, None], "out": {"guess": [1, 1, None]}},
        "a.b": ["x"] * 3,
    },
    "pyarrow": pa.Table.from_pylist,
    "pandas": lambda rows: pa.Table.from_pylist(rows).to_pandas(),
    "polars": pl.DataFrame,
}


@pytest.mark.parametrize("make_source", NESTED_SOURCES.values(), ids=NESTED_SOURCES)
@pytest.mark.parametrize("on", [None, "id"])
def test_dotted_names_select_nested_fields(make_source, on):
    source = make_source(NESTED_ROWS)
    slices = fbeta.count_table(
        source, "vars.label", "vars.out.guess", by="a.b", on=on, missing="drop"
    )
    assert (dict(slices), slices.total().dropped) == ({"x": fbeta.count([1, 0], [1, 1])}, 1)
    with pytest.raises(ValueError, match=r"'vars\.lable' is not a column"):
        fbeta.count_table(source, "vars.lable", "vars.out.guess", on=on, missing="drop")


@pytest.mark.parametrize("on", [None, "id"])
@pytest.mark.parametrize("wrap", [fbeta.label_sets, fbeta.spans])
@pytest.mark.parametrize(
    "convert",
    [pa.Table.to_pylist, pa.Table.to_pandas, pa.Table.to_reader, duckdb.from_arrow, pl.LazyFrame],
)
def test_separator_rejects_columns_of_lists(convert, wrap, on):
    table = pa.table({"id": [1], "label": [["B-X", "O"]], "prediction": ["B-X O"]})
    prediction = wrap("prediction", separator=" ")
    with pytest.raises(ValueError, match=r"y_true has a list.*omit separator="):
        fbeta.count_table(convert(table), wrap("label", separator=" "), prediction, on=on)
    assert fbeta.count_table(convert(table), wrap("label"), prediction, on=on).tp[0] == 1


@pytest.mark.parametrize("on", [None, "id"])
def test_separator_rejects_parquet_lists(on, tmp_path):
    table = pa.table({"id": [1], "label": [["a b"]], "prediction": ["a b"]})
    pq.write_table(table, path := tmp_path / "rows.parquet")
    columns = [fbeta.label_sets(name, separator=" ") for name in ("label", "prediction")]
    with pytest.raises(ValueError, match=r"rows\.parquet, y_true has a list.*omit separator="):
        fbeta.count_table(path, *columns, on=on)


@pytest.mark.parametrize("make_source", NESTED_SOURCES.values(), ids=NESTED_SOURCES)
def test_dotted_key_is_read_from_the_truth(make_source):
    predictions, truth = {"id": [1, 2, 3], "prediction": [1, 1, 1]}, make_source(NESTED_ROWS)
    slices = fbeta.count_table(
        predictions, "vars.label", truth=truth, on="id", by="vars.label", missing="drop"
    )
    assert list(slices) == [0, 1, None]
