"""One random table gives the same counts from shards of any format as it does in memory."""

import datetime as dt
import json

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fbeta
from support.files import count_with_block_size


def write_json_without_nulls(table, path):
    rows = [
        {name: value for name, value in row.items() if value is not None}
        for row in table.to_pylist()
    ]
    path.write_text("".join(json.dumps(row, default=str) + "\n" for row in rows))


WRITERS = {
    "pandas.csv": lambda table, path: table.to_pandas().to_csv(path, index=False),
    "pandas.tsv": lambda table, path: table.to_pandas().to_csv(path, sep="\t"),
    "polars.csv": lambda table, path: pl.from_arrow(table).write_csv(
        path, quote_style="non_numeric", null_value="NA"
    ),
    "polars.tsv": lambda table, path: pl.from_arrow(table).write_csv(
        path, separator="\t", null_value="\\N"
    ),
    "duckdb.csv": lambda table, path: duckdb.from_arrow(table).to_csv(str(path), escapechar="\\"),
    "polars.jsonl": lambda table, path: pl.from_arrow(table).write_ndjson(path),
    "sparse.jsonl": write_json_without_nulls,
    "pyarrow.parquet": lambda table, path: pq.write_table(table, path, row_group_size=4),
}
LABELS = [["cat", "NA", "a,b", 'say "hi"', "7", "label"], [0, 1], [-5, 2**40, 7], [False, True]]
KEYS = [["de", "01067", "1067", "NA"], [3, 10, -1], [0.5, 2.0], [dt.date(2027, 1, 2)], [True]]
ID_FUNCTIONS = [int, "row {}".format, lambda index: dt.date(2027, 1, 1) + dt.timedelta(index)]


def write_shards(table, directory, writer, random):
    """Write ``table`` in up to 5 files, of which some have no rows or no bytes."""
    directory.mkdir()
    ends = [0, *sorted(random.integers(0, len(table) + 1, random.integers(5))), len(table)]
    for index in range(len(ends) - 1):
        shard, path = table[ends[index] : ends[index + 1]], directory / f"{index}.{writer}"
        WRITERS[writer](shard, path)
        if random.random() < 0.3 and path.suffix != ".parquet":
            (directory / f"{index}.empty{path.suffix}").touch()
    return directory


@pytest.mark.slow
@given(
    writers=st.tuples(*[st.sampled_from(list(WRITERS))] * 2),
    labels=st.sampled_from(LABELS),
    keys=st.sampled_from(KEYS),
    make_id=st.sampled_from(ID_FUNCTIONS),
    has_join=st.booleans(),
    block_bytes=st.sampled_from([1, 100, 1 << 22]),
    seed=st.integers(0, 2**32),
)
def test_shards_equal_the_table_in_memory(
    tmp_path_factory, writers, labels, keys, make_id, has_join, block_bytes, seed
):
    random, directory = np.random.default_rng(seed), tmp_path_factory.mktemp("shards")
    row_count = int(random.integers(2, 25))

    def draw_column(values):
        return [values[0], *(values[i] for i in random.integers(len(values), size=row_count - 1))]

    table = pa.table(
        {
            "id": list(map(make_id, range(row_count))),
            "label": draw_column(labels),
            "prediction": draw_column([*labels, None]),
            "key": draw_column([*keys, None]),
            "weight": draw_column([0.25, 1.5, 3.0]),
            "text": draw_column(["", '"a', "a\nb\tc", "{}", "prediction"]),
        }
    )
    options = {"by": "key", "sample_weight": "weight", "missing": "wrong"}
    expected = fbeta.count_table(table, **options)
    if has_join:
        truth = table.drop_columns("prediction")
        options |= {
            "truth": write_shards(truth, directory / "truth", writers[1], random),
            "on": "id",
        }
        table = table.select(["prediction", "id"]).take(random.permutation(row_count))
    source = write_shards(table, directory / "source", writers[0], random)
    actual = count_with_block_size(block_bytes, source, **options)
    assert actual == expected and repr(list(actual)) == repr(list(expected))
