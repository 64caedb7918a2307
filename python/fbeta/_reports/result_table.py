"""``ResultTable``: column specifications that render as text, HTML, Markdown, pandas and JSON.

A report lists its columns once, and passes the indices of the rows to show. Only those rows are
decoded and formatted, so printing a table of millions of slices formats 20 rows.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from .._libraries import import_optional_module
from .._types import Array
from .formatting import format_label, format_number, format_table, select_worst_indices
from .html import Markup, format_score, make_label, make_table
from .json_values import to_json_value
from .markdown import make_code_span, make_markdown_table

#: A table with more rows than this prints only its ``_WORST_ROW_COUNT`` worst rows.
_MAX_PRINTED_ROWS = 60
_WORST_ROW_COUNT = 20


@runtime_checkable
class EncodedValues(Protocol):
    """The values of a column that are decoded on demand."""

    def to_list(self, rows: Array) -> list[Any]: ...

    def to_pandas(self, pandas: Any) -> Any: ...


type Values = Array | Sequence[Any] | EncodedValues


class CellFormat[Cell](NamedTuple):
    """The heading of a column, and the function that formats each of its values."""

    title: str
    format_value: Callable[[Any], Cell]


class Column(NamedTuple):
    #: The name in pandas and JSON, or ``None`` for a column that is only displayed.
    name: str | None
    values: Values
    #: The format in text and Markdown, or ``None`` to omit the column there.
    text: CellFormat[str] | None = None
    #: The format in HTML, or ``None`` to omit the column there.
    html: CellFormat[str | Markup] | None = None
    #: Whether the title and the values are a user's text. Such columns come first, and align left.
    is_label: bool = False

    def list_values(self, indices: Array) -> list[Any]:
        """Return the values at ``indices`` as Python objects."""
        if isinstance(self.values, np.ndarray):
            return list(self.values[indices].tolist())
        if isinstance(self.values, EncodedValues):
            return self.values.to_list(indices)
        return [self.values[index] for index in indices.tolist()]


def make_label_column(
    name: str | None,
    values: Values,
    text_title: str,
    html_title: str,
    *,
    width: int = 40,
    missing_text: str = "None",
) -> Column:
    """Return a column of labels or keys.

    Text truncates them to ``width`` characters, and HTML shows ``None`` as ``missing_text``.
    """
    return Column(
        name,
        values,
        CellFormat(
            text_title and format_label(text_title, width), partial(format_label, width=width)
        ),
        CellFormat(html_title, lambda value: make_label(missing_text if value is None else value)),
        is_label=True,
    )


def make_score_column(name: str, values: Values, text_title: str, html_title: str | None) -> Column:
    """Return a column of scores. HTML omits it if ``html_title`` is ``None``."""
    html = None if html_title is None else CellFormat[str | Markup](html_title, format_score)
    return Column(name, values, CellFormat(text_title, "{:.4f}".format), html)


def make_count_column(name: str, values: Values, text_title: str, html_title: str) -> Column:
    """Return a column of row counts or sums of weights."""
    return Column(
        name, values, CellFormat(text_title, format_number), CellFormat(html_title, format_number)
    )


def make_html_column(
    title: str, row_count: int, make_cell: Callable[[int], str | Markup]
) -> Column:
    """Return a column that only HTML shows. ``make_cell`` takes the index of a row."""
    return Column(None, range(row_count), html=CellFormat(title, make_cell))


class ResultTable:
    """A table of results. ``table[name]`` returns one of its ``columns`` as an array."""

    def __init__(self, columns: Iterable[Column], row_count: int) -> None:
        self._columns, self._row_count = list(columns), row_count
        self._column_by_name = {
            column.name: column for column in self._columns if column.name is not None
        }

    @property
    def columns(self) -> list[str]:
        return list(self._column_by_name)

    def __len__(self) -> int:
        return self._row_count

    def __getitem__(self, name: str) -> Array:
        column = self._column_by_name[name]
        if isinstance(column.values, np.ndarray):
            return column.values
        return np.fromiter(column.list_values(np.arange(len(self))), object, len(self))

    def to_pandas(self) -> Any:
        pandas = import_optional_module("pandas", "")
        return pandas.DataFrame(
            {
                name: values.to_pandas(pandas) if isinstance(values, EncodedValues) else values
                for name, (_, values, *_) in self._column_by_name.items()
            }
        )

    def to_records(self, indices: Array | None = None) -> list[dict[str, Any]]:
        """Return a dict of Python objects for each row at ``indices``, by default all."""
        names, indices = self.columns, np.arange(len(self)) if indices is None else indices
        columns = (column.list_values(indices) for column in self._column_by_name.values())
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]

    def to_json_records(self) -> list[dict[str, Any]]:
        """Return a dict of strict JSON values for each row."""
        return list(map(to_json_value, self.to_records()))

    def _format_cells[Cell](
        self, indices: Array, get_format: Callable[[Column], CellFormat[Cell] | None]
    ) -> tuple[list[str], list[list[Cell]], int]:
        """Return the header, the rows at ``indices``, and the number of label columns."""
        header, columns, label_count = [], [], 0
        for column in self._columns:
            if (cell_format := get_format(column)) is not None:
                header.append(cell_format.title)
                columns.append(map(cell_format.format_value, column.list_values(indices)))
                label_count += column.is_label
        return header, list(map(list, zip(*columns, strict=True))), label_count

    def to_text(self, indices: Array, footer: Iterable[Sequence[str]] = ()) -> str:
        """Return the rows at ``indices``, then the cells of ``footer``, in aligned columns."""
        header, rows, label_count = self._format_cells(indices, lambda column: column.text)
        padded_footer = ([*cells, *[""] * (len(header) - len(cells))] for cells in footer)
        return format_table([header, *rows, *padded_footer], label_count)

    def to_truncated_text(self, scores: Array, footer: Iterable[Sequence[str]] = ()) -> str:
        """Return ``to_text`` of all rows or, for a long table, of those with the lowest scores."""
        if len(self) <= _MAX_PRINTED_ROWS:
            return self.to_text(np.arange(len(self)), footer)
        note = f"... the {_WORST_ROW_COUNT} worst of {len(self):,}"
        return self.to_text(select_worst_indices(scores, _WORST_ROW_COUNT), [[note], *footer])

    def to_markdown(self, indices: Array) -> str:
        """Return the rows at ``indices`` as Markdown, with a user's text in code spans."""
        header, rows, label_count = self._format_cells(indices, lambda column: column.text)
        header, *rows = (
            [*(cell and make_code_span(cell) for cell in cells[:label_count]), *cells[label_count:]]
            for cells in (header, *rows)
        )
        return make_markdown_table(header, rows, label_count)

    def to_html(self, indices: Array, row_classes: Sequence[str] = ()) -> Markup:
        """Return the rows at ``indices`` as an element. ``row_classes`` are their CSS classes."""
        header, rows, label_count = self._format_cells(indices, lambda column: column.html)
        return make_table(header, rows, label_count, row_classes)
