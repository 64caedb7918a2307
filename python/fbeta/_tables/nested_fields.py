"""Dotted names, such as ``"doc.label"``, for the fields of rows and columns in memory."""

from collections.abc import Iterator, Mapping
from typing import Any

from .._inputs.adapters import find_first_value, is_collection
from .._libraries import is_instance_of

#: The result for a name that does not exist, as opposed to a value that is ``None``.
ABSENT: Any = object()


def _split_name(name: str) -> Iterator[tuple[str, str]]:
    """Yield the text before and after each dot of ``name``."""
    return ((name[:index], name[index + 1 :]) for index, char in enumerate(name) if char == ".")


def get_row_value(row: Any, name: str, default: Any = None) -> Any:
    """Return the value of the key ``name`` of ``row``, or else of the nested key that it spells."""
    if type(row) is not dict and not isinstance(row, Mapping):
        return default
    if name in row:
        return row[name]
    for parent, rest in _split_name(name):
        if (value := get_row_value(row.get(parent), rest, ABSENT)) is not ABSENT:
            return value
    return default


def find_nested_column(columns: Mapping[Any, Any], name: str) -> Any:
    """Return the column ``name``, or else the field of a column that it spells, or ``ABSENT``."""
    if name in columns:
        return columns[name]
    for parent, rest in _split_name(name):
        if parent in columns and (field := _find_field(columns[parent], rest)) is not ABSENT:
            return field
    return ABSENT


def _find_field(column: Any, name: str) -> Any:
    """Return the field ``name`` of a dict of columns, or of a column of structs or of dicts."""
    if isinstance(column, Mapping):
        return find_nested_column(column, name)
    if is_instance_of(column, "pyarrow", "Array", "ChunkedArray"):
        if not is_instance_of(column.type, "pyarrow", "StructType"):
            return ABSENT
        return find_nested_column(dict(zip(column.type.names, column.flatten(), strict=True)), name)
    if is_instance_of(column, "polars", "Series"):
        if not is_instance_of(column.dtype, "polars", "Struct"):
            return ABSENT
        return find_nested_column(column.struct.unnest().to_dict(), name)
    if not is_collection(column) or not isinstance(find_first_value(column), Mapping):
        return ABSENT
    if not has_row_value(column, name):
        return ABSENT
    return [get_row_value(row, name) for row in column]


def has_row_value(rows: Any, name: str) -> bool:
    """Return whether any of ``rows`` has the key or the nested key ``name``."""
    return any(get_row_value(row, name, ABSENT) is not ABSENT for row in rows)
