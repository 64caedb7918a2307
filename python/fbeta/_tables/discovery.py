"""Expanding paths, globs and directories to data files, each with its format and hive partition."""

import functools
import glob
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

_COMPRESSION_EXTENSIONS = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".lz4", ".xz")
#: A file without an extension is read as Parquet.
_FORMAT_BY_EXTENSION = {
    **dict.fromkeys(["", ".parquet", ".pq", ".parq"], "parquet"),
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], "csv"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json"),
}
#: For each table format whose files include deleted rows: its log directory, and a reader for it.
_TABLE_FORMAT_BY_LOG_DIRECTORY = {
    "_delta_log": ("a Delta table", "polars.scan_delta(path)"),
    ".hoodie": ("a Hudi table", "spark.read.format('hudi').load(path)"),
    "_spark_metadata": ("a Spark streaming sink", "spark.read.parquet(path)"),
}
_ICEBERG = ("an Iceberg table", "polars.scan_iceberg(table)")
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_DOCUMENTATION_FILE_PATTERN = re.compile(r"readme(\.txt|\.rst)?|.*\.md", re.IGNORECASE)
#: It has at most 18 digits, so that it fits in int64.
_CANONICAL_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")


class DataFile(NamedTuple):
    path: str
    format: str
    #: Hive partition values by column name, from directories such as ``day=1``.
    partition: dict[str, Any]


def discover_files(sources: Iterable[Any]) -> list[DataFile]:
    """Return the data files of each path, glob or directory in ``sources``, in a fixed order."""
    parse_partition = functools.cache(_parse_partition)
    files = [
        DataFile(path, _get_format(path), parse_partition(os.path.dirname(path)))
        for source in sources
        for path in _expand_source(os.path.expanduser(os.fspath(source)))
    ]
    _reject_tables_in_ancestors(files)
    return files


def _reject_tables_in_ancestors(files: list[DataFile]) -> None:
    """Reject ``files`` that are inside a transactional table, at any depth."""
    ancestors = set[str]()
    for directory in {os.path.dirname(file.path) for file in files}:
        directory = os.path.abspath(directory)
        while directory not in ancestors:
            ancestors.add(directory)
            _reject_transactional_table(directory)
            directory = os.path.dirname(directory)


def convert_integer_partitions(files: list[DataFile], names: Iterable[str]) -> list[DataFile]:
    """Return ``files`` with integers for each partition in ``names`` that has only integers.

    ``01067`` is not an integer, so that it stays distinct from ``1067``.
    """
    for name in names:
        values = {file.partition.get(name) for file in files} - {None}
        if values and all(_CANONICAL_INTEGER.fullmatch(str(value)) for value in values):
            files = [
                file._replace(partition=file.partition | {name: int(value)})
                if (value := file.partition.get(name))
                else file
                for file in files
            ]
    return files


def _expand_source(source: str) -> list[str]:
    if _URI.match(source):
        raise ValueError(
            f"source={source!r} is a URI, but fbeta reads only local files; pass a Polars, DuckDB "
            "or pyarrow scan of it, such as polars.scan_parquet(uri)"
        )
    if os.path.exists(source):
        paths = list(_list_directory(source)) if os.path.isdir(source) else [source]
    else:
        paths = list(dict.fromkeys(_expand_pattern(source)))
    if not paths:
        raise ValueError(f"source={source!r} contains no data file; check the path")
    return paths


def _expand_pattern(pattern: str) -> Iterator[str]:
    matches = sorted(glob.glob(pattern, recursive=True))
    if not matches:
        raise FileNotFoundError(
            f"source={pattern!r} is not an existing file or directory, and matches no path as a "
            "glob pattern"
        )
    # A name that the pattern spells out was chosen by the caller, even if it starts with "_".
    literal_names = set(pattern.split(os.sep))
    for match in matches:
        if all(
            name in literal_names or _is_data_file_name(name)
            for name in match.split(os.sep)
            if name
        ):
            # A pattern such as ** matches a directory and also its files.
            yield from _list_directory(match) if os.path.isdir(match) else [match]


def _is_data_file_name(name: str) -> bool:
    """Return false for documentation, and for writers' markers, checksums and temporary files."""
    if name.startswith("."):
        return False
    if "=" in name:  # a partition, even one such as _day=1
        return True
    return not name.startswith("_") and not _DOCUMENTATION_FILE_PATTERN.fullmatch(name)


def _list_directory(directory: str) -> Iterator[str]:
    with os.scandir(directory) as entries:
        entry_by_name = {entry.name: entry for entry in entries}
    if not entry_by_name.keys().isdisjoint([*_TABLE_FORMAT_BY_LOG_DIRECTORY, "metadata"]):
        _reject_transactional_table(directory)
    for entry in map(entry_by_name.__getitem__, sorted(filter(_is_data_file_name, entry_by_name))):
        yield from _list_directory(entry.path) if entry.is_dir() else [entry.path]


def _reject_transactional_table(directory: str) -> None:
    """Reject the root of a table whose log says which of its files are current."""
    table_format = next(
        (
            value
            for log, value in _TABLE_FORMAT_BY_LOG_DIRECTORY.items()
            if os.path.isdir(f"{directory}/{log}")
        ),
        None,
    )
    metadata_directory = f"{directory}/metadata"
    if os.path.isdir(metadata_directory) and glob.glob(
        "*.metadata.json*", root_dir=metadata_directory
    ):
        table_format = _ICEBERG
    if table_format is not None:
        description, reader_call = table_format
        raise ValueError(
            f"{directory!r} is {description}, whose files can include deleted rows; "
            f"pass a query that reads it, such as {reader_call}"
        )


def _get_format(path: str) -> str:
    stem, extension = os.path.splitext(path.lower())
    if extension in _COMPRESSION_EXTENSIONS:
        extension = os.path.splitext(stem)[1]
    if extension not in _FORMAT_BY_EXTENSION:
        raise ValueError(
            f"source {path!r} has the unsupported extension {extension!r}; pass a glob of "
            "Parquet, CSV, TSV or JSON files, or read it and pass the table"
        )
    return _FORMAT_BY_EXTENSION[extension]


def _parse_partition(directory: str) -> dict[str, str | None]:
    pairs = (name.split("=", 1) for name in directory.split(os.sep) if "=" in name)
    return {
        unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, value in pairs
    }
