"""Inspecting a source before it is read: whether it is files, and which columns it has."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .. import _core
from .._inputs.adapters import is_collection
from .._libraries import get_column_names, get_frame_columns, is_arrow, is_instance_of
from .files import FileSource
from .nested_fields import ABSENT, find_nested_column, has_row_value
from .query import TableQuery

_PATH_TYPES = (str, os.PathLike)


def detect_paths(source: Any) -> tuple[Any, bool]:
    """Return ``source``, as an iterable if it is one or several paths, and whether it is."""
    if isinstance(source, _PATH_TYPES):
        return [source], True
    if isinstance(source, (list, tuple, Iterator)) and not is_arrow(source):
        first_items, source = (
            _peek_items(source) if isinstance(source, Iterator) else (source, source)
        )
        if first_items and isinstance(first_items[0], _PATH_TYPES):
            return list(source), True
    return source, False


def _peek_items(items: Iterable[Any]) -> tuple[list[Any], Iterator[Any]]:
    """Return a list of the first of ``items``, and an iterator over all of them."""
    first_items = list(itertools.islice(iterator := iter(items), 1))
    return first_items, itertools.chain(first_items, iterator)


def find_columns(source: Any, names: list[str], query: TableQuery) -> tuple[Any, list[str]]:
    """Return ``source``, with any item that was inspected put back, and the ``names`` it has.

    ``query`` has the columns that ``source`` must have, by which a CSV header is recognized.
    """
    source, are_paths = detect_paths(source)
    if are_paths:
        return source, FileSource(source, query).find_columns(names)
    if isinstance(source, Mapping):
        present = [name for name in names if find_nested_column(source, name) is not ABSENT]
    elif (frame_names := get_column_names(source)) is not None:
        columns = dict(zip(frame_names, get_frame_columns(source), strict=True))
        present = find_columns(columns, names, query)[1]
    elif is_instance_of(source, "polars", "LazyFrame"):
        present = source.collect_schema().names()
    elif is_instance_of(source, "duckdb", "DuckDBPyRelation"):
        present = source.columns
    elif (column_names := getattr(source, "column_names", None)) is not None:
        present = column_names
    elif schemas := [
        getattr(source, name)
        for name in ("schema_arrow", "projected_schema", "schema")
        if hasattr(source, name)
    ]:
        present = schemas[0].names
    elif is_arrow(source):
        present = _core.BatchStream(source).names
    elif isinstance(source, Iterable):
        first_items, source = _peek_items(source)
        present = find_columns(first_items[0], names, query)[1] if first_items else []
        if len(present) < len(names) and first_items and _is_row_dict(first_items[0]):
            source = list(source)  # any row may be the first that has a key
            present = [name for name in names if has_row_value(source, name)]
    else:
        present = []
    return source, [name for name in names if name in present]


def _is_row_dict(item: Any) -> bool:
    """Return whether ``item`` is one row of a join, which has at least its id as a scalar."""
    return isinstance(item, Mapping) and not all(map(is_collection, item.values()))
