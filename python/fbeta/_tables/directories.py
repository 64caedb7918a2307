"""Listing the files that a path, a directory or a glob pattern refers to.

``glob.glob`` is not used, since it skips unreadable directories and follows symbolic link loops.
"""

import fnmatch
import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath

#: For each table format whose files include deleted rows: its log directory, and a reader for it.
_TABLE_FORMAT_BY_LOG_DIRECTORY = {
    "_delta_log": ("a Delta table", "polars.scan_delta(path)"),
    ".hoodie": ("a Hudi table", "spark.read.format('hudi').load(path)"),
    "_spark_metadata": ("a Spark streaming sink", "spark.read.parquet(path)"),
}
_ICEBERG = ("an Iceberg table", "polars.scan_iceberg(table)")
#: Documentation, and the markers and temporary directories of writers. The manual lists them.
_SKIPPED_NAME = re.compile(
    r"\..*|(?i:readme(\.txt|\.rst)?|.*\.md)"
    r"|_(SUCCESS|temporary|metadata|common_metadata|(started|committed)_\w+)"
)
_WILDCARD = re.compile(r"[*?[]")


def expand_path(source: str) -> list[str]:
    """Return the files that ``source`` refers to, in sorted order and possibly with repeats."""
    matches = (
        [source] if os.path.exists(source) else list(_match_pattern("", PurePath(source).parts))
    )
    if not matches:
        raise FileNotFoundError(
            f"source={source!r} is not an existing file or directory, and matches no path as a "
            "glob pattern"
        )
    return [
        path
        for match in matches
        for path in (_list_files(match) if os.path.isdir(match) else [match])
    ]


def _match_pattern(path: str, components: Sequence[str]) -> Iterator[str]:
    """Yield the paths below ``path`` that match the remaining ``components`` of a pattern."""
    if list(components) in ([], ["**"]):  # a matched directory is listed at any depth
        yield path or os.curdir
        return
    component, *rest = components
    if component == "**":
        for directory, entries in _walk_directories(path):
            if _WILDCARD.search(rest[0]):
                yield from _match_entries(directory, entries, rest)
            else:
                yield from _match_pattern(directory, rest)
    elif _WILDCARD.search(component):
        yield from _match_entries(path, _list_entries(path), components)
    elif _exists(child := os.path.join(path, component), must_be_directory=bool(rest)):
        yield from _match_pattern(child, rest)


def _match_entries(
    directory: str, entries: Iterable[os.DirEntry[str]], components: Sequence[str]
) -> Iterator[str]:
    """Same as ``_match_pattern``, given the ``entries`` of ``directory``."""
    component, *rest = components
    for entry in entries:
        if fnmatch.fnmatch(entry.name, component) and (not rest or entry.is_dir()):
            yield from _match_pattern(os.path.join(directory, entry.name), rest)


def _exists(path: str, must_be_directory: bool) -> bool:
    try:
        os.stat(os.path.join(path, "") if must_be_directory else path)
    except FileNotFoundError, NotADirectoryError:
        return False
    except PermissionError as error:
        raise _make_unreadable_error(os.path.dirname(path), error) from error
    return True


def _list_files(root: str) -> Iterator[str]:
    for _, entries in _walk_directories(root):
        yield from (entry.path for entry in entries if not entry.is_dir())


def _walk_directories(
    directory: str, ancestors: frozenset[str] = frozenset()
) -> Iterator[tuple[str, list[os.DirEntry[str]]]]:
    """Yield ``directory`` and each one below it, with its entries. Link loops are skipped."""
    real_path = os.path.realpath(directory)
    if any(f"{ancestor}{os.sep}".startswith(os.path.join(real_path, "")) for ancestor in ancestors):
        return
    yield directory, (entries := _list_entries(directory))
    for entry in entries:
        if entry.is_dir():
            child = os.path.join(directory, entry.name)
            yield from _walk_directories(child, ancestors | {real_path})


def _list_entries(directory: str) -> list[os.DirEntry[str]]:
    """Return the entries of ``directory`` that may be or contain data, sorted by name."""
    try:
        with os.scandir(directory or os.curdir) as entries:
            entry_by_name = {entry.name: entry for entry in entries}
    except PermissionError as error:
        raise _make_unreadable_error(directory, error) from error
    return [
        entry_by_name[name] for name in sorted(entry_by_name) if not _SKIPPED_NAME.fullmatch(name)
    ]


def _make_unreadable_error(directory: str, error: OSError) -> ValueError:
    return ValueError(
        f"the directory {directory!r} cannot be read ({error.strerror}), so rows may be missing; "
        "change its permissions, or pass a pattern that excludes it"
    )


def reject_tables_in_ancestors(directories: Iterable[str]) -> None:
    """Reject ``directories`` that are inside a transactional table, at any depth."""
    ancestors = set[str]()
    for directory in map(os.path.abspath, sorted(directories)):
        while directory not in ancestors:
            ancestors.add(directory)
            _reject_transactional_table(directory)
            directory = os.path.dirname(directory)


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
