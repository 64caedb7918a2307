"""The distinct data files of a source, each with its format and hive partition."""

import functools
import os
import re
import stat
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import unquote

from .directories import expand_path, reject_tables_in_ancestors

_COMPRESSION_EXTENSIONS = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".lz4", ".xz")
#: A file without an extension is read as Parquet.
_FORMAT_BY_EXTENSION = {
    **dict.fromkeys(["", ".parquet", ".pq", ".parq"], "parquet"),
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], "csv"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "json"),
}
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
#: It has at most 18 digits, so that it fits in int64.
_CANONICAL_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")


class DataFile(NamedTuple):
    path: str
    format: str
    #: Hive partition values by column name, from directories such as ``day=1``.
    partition: dict[str, Any]


def discover_files(sources: Iterable[Any]) -> list[DataFile]:
    """Return the data files of each path, glob or directory in ``sources``, in a fixed order.

    A file that several paths lead to is returned once.
    """
    parse_partition = functools.cache(_parse_partition)
    resolve_directory = functools.cache(os.path.realpath)
    files_by_real_path: dict[str, list[DataFile]] = {}
    paths = [path for source in sources for path in _expand_source(os.fspath(source))]
    reject_tables_in_ancestors(set(map(os.path.dirname, paths)))
    for path in paths:
        directory, name = os.path.split(path)
        if stat.S_ISREG(os.lstat(path).st_mode):
            real_path = os.path.join(resolve_directory(directory), name)
        elif stat.S_ISREG(os.stat(path).st_mode):
            real_path = os.path.realpath(path)
        else:
            raise ValueError(
                f"source {path!r} is a pipe or a device, which can be read only once; "
                "save its content to a file, and pass that file"
            )
        file = DataFile(path, _get_format(path), parse_partition(directory))
        files_by_real_path.setdefault(real_path, []).append(file)
    return [_choose_alias(*item) for item in files_by_real_path.items()]


def _choose_alias(real_path: str, aliases: list[DataFile]) -> DataFile:
    """Return the one of several paths of a file that has its hive partition."""
    if len(aliases) == 1:
        return aliases[0]
    real_partition = _parse_partition(os.path.dirname(real_path)).items()
    chosen = max(
        aliases,
        key=lambda file: (len(file.partition.items() & real_partition), len(file.partition)),
    )
    for alias in aliases:
        for name, value in chosen.partition.items() - real_partition:
            if alias.partition.get(name, value) != value:
                raise ValueError(
                    f"{chosen.path!r} and {alias.path!r} are links to one file, but have different "
                    f"values of the partition {name!r}; pass only one, or replace one by a copy"
                )
    return chosen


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
    if not (paths := expand_path(os.path.expanduser(source))):
        raise ValueError(f"source={source!r} contains no data file; check the path")
    return paths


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
