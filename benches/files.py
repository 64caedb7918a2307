"""Scoring files, against a group-by in Polars and in DuckDB. The files are in the page cache."""

import atexit
import gzip
import shutil
import tempfile
from functools import lru_cache, partial
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import fbeta
from baselines import generate_labels
from counting import WORDS
from harness import BenchmarkCase

DATA_DIRECTORY = Path(tempfile.mkdtemp())
atexit.register(shutil.rmtree, DATA_DIRECTORY)
POLARS_SCANS = {
    "csv": pl.scan_csv,
    "gz": pl.scan_csv,
    "zst": pl.scan_csv,
    "jsonl": pl.scan_ndjson,
    "parquet": pl.scan_parquet,
}


def generate_table(row_count, labels=WORDS, extra_column_count=0, has_text=False, seed=0):
    """Return an id, two text labels, a 0/1 label, a float32 score and a country for each row."""
    truth, pred = generate_labels(row_count, len(labels), seed=seed)
    rng = np.random.default_rng(seed)
    positive = (rng.random(row_count) < 0.1).astype(np.int64)
    logits = rng.standard_normal(row_count) + 2 * positive - 2
    columns = {
        "id": np.arange(row_count),
        "label": pl.Series(labels).gather(truth),
        "prediction": pl.Series(labels).gather(pred),
        "positive": positive,
        "score": (1 / (1 + np.exp(-logits))).astype(np.float32),
        "country": pl.Series([f"C{index}" for index in range(40)]).gather(
            rng.integers(0, 40, row_count)
        ),
    }
    if has_text:
        sentences = [
            f'A "quoted" review, number {index}.\n' + "It is long, indeed. " * (index % 30)
            for index in range(999)
        ]
        columns["text"] = pl.Series(sentences).gather(rng.integers(0, 999, row_count))
    columns |= {
        f"x{index}": rng.integers(0, 10_000, row_count) for index in range(extra_column_count)
    }
    return pl.DataFrame(columns)


def write_compressed_csv(frame, path):
    with gzip.open(path, "wb", 1) if path.suffix == ".gz" else pa.output_stream(path) as file:
        file.write(frame.write_csv().encode())


WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "quoted.csv": partial(pl.DataFrame.write_csv, quote_style="always", line_terminator="\r\n"),
    "csv.gz": write_compressed_csv,
    "csv.zst": write_compressed_csv,
    "jsonl": pl.DataFrame.write_ndjson,
    "parquet": lambda frame, path: pq.write_table(
        frame.to_arrow(compat_level=pl.CompatLevel.oldest()), path
    ),
    "polars.parquet": pl.DataFrame.write_parquet,
    "duckdb.parquet": lambda frame, path: duckdb.from_arrow(frame).write_parquet(str(path)),
}


@lru_cache(1)
def write_dataset(suffix, row_count, file_count=1, **table_options):
    """Write ``row_count`` rows in ``file_count`` files, and return a glob of them."""
    for path in DATA_DIRECTORY.iterdir():
        path.unlink()
    frames = generate_table(row_count, **table_options).iter_slices(row_count // file_count)
    for file_index, frame in enumerate(frames):
        WRITERS[suffix](frame, DATA_DIRECTORY / f"{file_index}.{suffix}")
    return str(DATA_DIRECTORY / f"*.{suffix}")


def build_file_case(
    name, target_speedup, suffix, row_count, by=None, threshold=None, **dataset_options
):
    pattern, keys = write_dataset(suffix, row_count, **dataset_options), [by] if by else []
    if threshold is None:
        columns = sql_columns = polars_columns = ["label", "prediction"]
    else:
        columns = ["positive", fbeta.at_least("score", threshold)]
        sql_columns = ["positive", f"(score >= {threshold})::int"]
        polars_columns = ["positive", (pl.col("score") >= threshold).cast(pl.Int8)]

    def score_counts(counts):
        return (
            counts.report(average="macro").to_pandas().fbeta
            if by
            else fbeta.score(counts, average="macro")
        )

    def score_cells(cells):
        *labels_and_keys, frequency = cells
        return score_counts(
            (fbeta.count_by if by else fbeta.count)(*labels_and_keys, frequency=frequency)
        )

    def run_polars():
        scan = POLARS_SCANS[suffix.split(".")[-1]](pattern)
        return score_cells(scan.group_by(polars_columns + keys).len().collect(engine="streaming"))

    def run_duckdb():
        return score_cells(
            duckdb.sql(
                f"select {', '.join(sql_columns + keys)}, count(*) from '{pattern}' group by all"
            ).pl()
        )

    def run_fbeta():
        return score_counts(fbeta.count_table(pattern, *columns, by=by))

    return BenchmarkCase(
        name, run_fbeta, {"Polars": run_polars, "DuckDB": run_duckdb}, [], target_speedup
    )


def make_case(name, *arguments, **options):
    return name, lambda name: build_file_case(name, *arguments, **options)


LONG_LABELS = tuple(
    f"catalog/electronics/accessories/category number {index}" for index in range(50)
)
MANY_LABELS = tuple(f"sku{index}" for index in range(20_000))
CASES = [
    make_case("CSV, 10M rows", 2, "csv", 10_000_000),
    make_case("CSV, 10M rows, by country", 2, "csv", 10_000_000, by="country"),
    make_case("CSV, 10M rows, `at_least`", 1.5, "csv", 10_000_000, threshold=0.5),
    make_case("CSV, 1M rows with long quoted text", 1.5, "csv", 1_000_000, has_text=True),
    make_case("CSV, 3M rows, all quoted, CRLF", 1, "quoted.csv", 3_000_000),
    make_case("CSV, 500,000 rows of 106 columns", 1, "csv", 500_000, extra_column_count=100),
    make_case("CSV, 2M rows, 50-byte labels", 1, "csv", 2_000_000, labels=LONG_LABELS),
    make_case("CSV, 3M rows, 20,000 labels", 1, "csv", 3_000_000, labels=MANY_LABELS),
    make_case("CSV, 1,000 rows", 1, "csv", 1_000),
    make_case("`.csv.gz`, 3M rows", 1.2, "csv.gz", 3_000_000),
    make_case("`.csv.zst`, 3M rows", 1, "csv.zst", 3_000_000),
    make_case("200 CSV files of 2,500 rows", 2, "csv", 500_000, file_count=200),
    make_case("JSON Lines, 3M rows", 1.5, "jsonl", 3_000_000),
    make_case("JSON Lines, 500,000 rows with long text", 1, "jsonl", 500_000, has_text=True),
    make_case("2,000 Parquet files of 2,500 rows", 2, "parquet", 5_000_000, file_count=2000),
    make_case("Parquet, 10M rows", 3, "parquet", 10_000_000),
    make_case("Parquet, 10M rows, by country", 3, "parquet", 10_000_000, by="country"),
    make_case("Parquet, 10M rows, `at_least`", 1, "parquet", 10_000_000, threshold=0.5),
    make_case("Parquet from Polars, 10M rows", 1, "polars.parquet", 10_000_000),
    make_case("Parquet from DuckDB, 10M rows", 1, "duckdb.parquet", 10_000_000),
    make_case("Parquet, 3M rows, 20,000 labels", 1, "parquet", 3_000_000, labels=MANY_LABELS),
]
