"""The columns that a file scan reads, and naming them and the file in an error."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._errors import get_error_detail
from .._inputs.label_collections import LabelSets
from .column_roles import get_column_role, list_wrappers
from .column_types import ColumnType
from .discovery import DataFile


class ScanColumn(NamedTuple):
    """A column to read. The core reads the fields in this order."""

    name: str
    argument: str
    #: "label", "number", "key" or "id".
    role: str
    separator: str | None
    #: Whether a file may lack the column.
    is_optional: bool = False


def make_scan_column(
    spec: Any, argument: str, name: str, column_type: ColumnType | None
) -> ScanColumn:
    role, wrappers = get_column_role(spec, argument), list_wrappers(spec)
    if role == "label" and column_type and not column_type.is_converted_by_scan:
        role = "key"  # read as text, which ``ColumnType.convert`` parses
    separator = next(
        (wrapper.separator for wrapper in wrappers if isinstance(wrapper, LabelSets)), None
    )
    return ScanColumn(name, argument, role, separator)


def locate_error(
    files: Sequence[DataFile],
    columns: Sequence[ScanColumn],
    error: BaseException,
    segments: list[tuple[int, int]],
    rows_by_file: list[int],
) -> None:
    """Rewrite the message of an ``error`` in a batch to name the file, the row and the column.

    ``segments`` has the file index and the row count of each part of the batch, and is empty if the
    scan raised the error and has named them. ``rows_by_file`` counts the earlier rows.
    """
    if not segments or not isinstance(error, (TypeError, ValueError)):
        return
    detail, message, file_index = get_error_detail(error), str(error), segments[0][0]
    if (row := detail.row) is not None:
        for file_index, row_count in segments:
            if row < row_count:
                break
            row -= row_count
            rows_by_file[file_index] += row_count
        message = message.replace(
            f"at row {detail.row}", f"at row {rows_by_file[file_index] + row}", 1
        )
    names = [repr(column.name) for column in columns if column.argument == detail.argument]
    location = f"column {' or '.join(names)} of " if names else ""
    error.args = (f"in {location}{files[file_index].path}, {message}",)
