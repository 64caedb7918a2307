"""``ComparisonTable``: the compared rows of one kind, such as slices or classes."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .._reports.formatting import format_label
from .._reports.html import Markup, format_score, make_bar, make_label
from .._reports.result_table import (
    CellFormat,
    Column,
    ResultTable,
    Values,
    make_count_column,
    make_html_column,
)
from .._types import Array
from .verdicts import FALSE_POSITIVE_MEASURE

#: Follows the result of a row whose measure is ``FALSE_POSITIVE_MEASURE``.
FALLBACK_MARKER = "(*)"
_MAX_NAME_WIDTH = 200


class ComparisonTable:
    """The scores of both models and the result of the test, with one row for each key.

    ``table[name]`` returns one of the ``columns`` as an array.

    >>> table = {"id": [1, 2], "label": [0, 1], "prediction": [0, 1]}
    >>> result = fbeta.compare_tables(table, table, table, on="id", average="macro")
    >>> result.classes["label"].tolist()
    [0, 1]
    """

    def __init__(
        self,
        key_names: Sequence[str],
        keys: Sequence[tuple[Any, ...]],
        numbers: Mapping[str, Array],
        title: str,
        bounds_title: str,
        first_row_name: str | None = None,
    ) -> None:
        """``title`` heads the keys, and ``first_row_name`` is displayed for the first key."""
        self._key_names, self._keys, self._numbers = key_names, keys, numbers
        self._title, self._bounds_title, self._first_row_name = title, bounds_title, first_row_name

    @property
    def columns(self) -> list[str]:
        return [*self._key_names, *self._numbers]

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, name: str) -> Array:
        if name not in self._key_names:
            return self._numbers[name]
        key_index = self._key_names.index(name)
        return np.fromiter((key[key_index] for key in self._keys), object, len(self))

    def to_pandas(self) -> Any:
        """Return a data frame with the ``columns``.

        >>> table = {"id": [1, 2], "label": [0, 1], "prediction": [0, 1]}
        >>> result = fbeta.compare_tables(table, table, table, on="id", average="macro")
        >>> result.classes.to_pandas()["candidate"].tolist()
        [1.0, 1.0]
        """
        return self._make_data_table().to_pandas()

    def __repr__(self) -> str:
        return self._make_display_table().to_truncated_text(self["difference"])

    def _make_data_table(self) -> ResultTable:
        return ResultTable((Column(name, self[name]) for name in self.columns), len(self))

    def _find_rows(self, result: str) -> Array:
        return np.flatnonzero(self["result"] == result)

    def _sort_rows(self, start: int = 0) -> Array:
        """Return the indices from ``start``: regressed, tested, untested, each by largest drop."""
        results = self["result"][start:]
        sort_keys = self["difference"][start:], results == "not tested", results != "regressed"
        return np.lexsort(sort_keys) + start

    def _has_fallback_measure(self, index: int) -> bool:
        return bool(self["measure"][index] == FALSE_POSITIVE_MEASURE)

    def _format_name(self, index: int) -> str:
        if index == 0 and self._first_row_name is not None:
            return self._first_row_name
        components = (
            "(missing)" if value is None else format_label(value, 40) for value in self._keys[index]
        )
        return format_label(", ".join(components), _MAX_NAME_WIDTH)

    def _format_slice(self, index: int) -> str:
        """Return the name of a slice, after its column names if no component is a string."""
        name = self._format_name(index)
        if any(isinstance(value, str) for value in self._keys[index]):
            return name
        return f"{format_label(self._title, _MAX_NAME_WIDTH)} = {name}"

    def _format_bounds(self, index: int) -> str:
        low, high = self["low"][index], self["high"][index]
        if math.isnan(low) and math.isnan(high):
            return ""
        return f"{format_score(low, '+.4f')} to {format_score(high, '+.4f')}"

    def _format_result(self, index: int) -> str:
        return f"{self['result'][index]}" + f" {FALLBACK_MARKER}" * self._has_fallback_measure(
            index
        )

    def _make_display_table(self, bar_limit: float = 1.0) -> ResultTable:
        """Return the displayed columns. A bar spans changes up to ``bar_limit`` in size."""
        indices = range(len(self))

        def make_column(title: str, values: Values, format_value: Callable[[Any], str]) -> Column:
            return Column(
                None, values, CellFormat(title, format_value), CellFormat(title, format_value)
            )

        def make_change_bar(index: int) -> Markup:
            bounds = self["low"][index], self["high"][index]
            return make_bar(self["difference"][index], bounds, 0, (-bar_limit, bar_limit))

        columns = [
            Column(
                None,
                indices,
                CellFormat(
                    self._title and format_label(self._title, _MAX_NAME_WIDTH), self._format_name
                ),
                CellFormat(self._title, lambda index: make_label(self._format_name(index))),
                is_label=True,
            ),
            # On a narrow screen, the last columns of a page are outside the viewport.
            make_html_column("Result", len(self), self._format_result),
            make_count_column("rows", self["rows"], "Rows", "Rows"),
            make_column("Baseline", self["baseline"], lambda score: format_score(score, ".4f")),
            make_column("Candidate", self["candidate"], lambda score: format_score(score, ".4f")),
            make_column("Change", self["difference"], lambda change: format_score(change, "+.4f")),
            make_html_column("", len(self), make_change_bar),
        ]
        if not np.isnan(self["low"]).all():
            columns.append(make_column(self._bounds_title, indices, self._format_bounds))
        if not np.isnan(p_values := self["adjusted_p_value"]).all():
            columns.append(make_column("Adjusted p", p_values, _format_p_value))
        columns.append(Column(None, indices, CellFormat("Result", self._format_result)))
        return ResultTable(columns, len(self))

    def _to_html(self, indices: Array) -> Markup:
        """Return the rows at ``indices``, colored by their result, with bars of a common scale."""
        changes = [self[name][indices] for name in ("low", "high", "difference")]
        bar_limit = float(np.abs(np.nan_to_num(changes, posinf=0, neginf=0)).max(initial=0)) or 1.0
        css_class_by_result = {"regressed": "failed", "inconclusive": "inconclusive"}
        row_classes = [css_class_by_result.get(result, "") for result in self["result"][indices]]
        return self._make_display_table(bar_limit).to_html(indices, row_classes)


def _format_p_value(p_value: float) -> str:
    return "" if math.isnan(p_value) else "<0.0001" if p_value < 1e-4 else f"{p_value:.4f}"
