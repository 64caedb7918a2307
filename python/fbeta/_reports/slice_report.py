"""``SliceReport``: one row per slice, as arrays, text and tables."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._inputs.key_types import KeyType, parse_time_zone
from .._libraries import import_optional_module
from .._types import Array, Axes
from .formatting import (
    format_count,
    format_label,
    select_worst_indices,
)
from .html import Markup, format_score, make_bar, make_page, make_section
from .html_sections import MAX_LISTED_ROWS
from .plots import plot_slice_scores
from .result_table import (
    ResultTable,
    make_count_column,
    make_html_column,
    make_label_column,
    make_score_column,
)

_MAX_PLOTTED_SLICES = 30


class KeyColumn(NamedTuple):
    """One component of every slice key.

    Strings use the Arrow layout: ``text`` stores the UTF-8 bytes and ``codes`` the offsets.
    """

    type: KeyType
    codes: Array
    text: Array | None
    nulls: Array

    def to_list(self, rows: Array) -> list[Any]:
        if self.text is None:
            return self.type.to_list(self.codes[rows], self.nulls[rows])
        text = self.text.data
        byte_ranges = zip(
            self.codes[rows].tolist(),
            self.codes[rows + 1].tolist(),
            self.nulls[rows].tolist(),
            strict=True,
        )
        return [
            None if is_null else str(text[start:end], "utf-8")
            for start, end, is_null in byte_ranges
        ]

    def select_rows(self, is_selected: Array) -> KeyColumn:
        if self.text is None:
            return self._replace(codes=self.codes[is_selected], nulls=self.nulls[is_selected])
        lengths = np.diff(self.codes)
        offsets = np.append(0, lengths[is_selected].cumsum())
        return KeyColumn(
            self.type, offsets, self.text[is_selected.repeat(lengths)], self.nulls[is_selected]
        )

    def to_arrow(self) -> Any:
        pa, key_type = import_optional_module("pyarrow", ""), self.type
        if self.text is not None:
            buffers = map(
                pa.py_buffer, (self.codes, self.text, np.packbits(~self.nulls, bitorder="little"))
            )
            return pa.LargeStringArray.from_buffers(len(self.nulls), *buffers)
        if key_type.kind != "listed":
            return pa.array(
                key_type.decode_to_array(self.codes),
                key_type.zone and pa.timestamp("us", key_type.zone),
                mask=self.nulls,
            )
        # Values that have no Arrow type, such as pandas intervals, are exported as strings.
        has_arrow_type = type(key_type.values[0]).__module__ in (
            "builtins",
            "datetime",
            "decimal",
            "uuid",
        )
        values = pa.array(key_type.values if has_arrow_type else map(str, key_type.values))
        codes = pa.array(self.codes, mask=self.nulls)
        return (
            pa.DictionaryArray.from_arrays(codes, values, ordered=True)
            if key_type.ordered
            else values.take(codes)
        )

    def to_pandas(self, pandas: Any) -> Any:
        key_type = self.type
        if self.text is not None:
            is_arrow_backed = getattr(pandas.Series([""]).dtype, "storage", None) == "pyarrow"
            return (
                self.to_arrow().to_pandas()
                if is_arrow_backed
                else self.to_list(np.arange(len(self.nulls)))
            )
        if key_type.ordered:
            return pandas.Categorical.from_codes(
                np.where(self.nulls, -1, self.codes), key_type.values, ordered=True
            )
        keys = pandas.Series(key_type.decode_to_array(self.codes))
        if key_type.zone is not None:
            keys = keys.dt.tz_localize("UTC").dt.tz_convert(parse_time_zone(key_type.zone))
        if not self.nulls.any():
            return keys
        return (keys.convert_dtypes() if keys.dtype.kind in "biu" else keys).mask(self.nulls)


class OverallResult(NamedTuple):
    """The result on the rows of all slices together."""

    score: float
    average: str
    #: The confusion matrix, and the arguments of its ``_make_report``.
    matrix: Any
    report_arguments: tuple[Any, ...]


class SliceReport:
    """The result of ``Slices.report``: a table that Polars, DuckDB and pyarrow read directly.

    ``columns`` lists the key columns, ``rows``, ``precision``, ``recall`` and ``fbeta``, then
    ``low`` and ``high`` if intervals were requested. ``report[name]`` returns one column as an
    array. ``hidden_count`` is the number of slices that ``min_rows`` hides.
    """

    hidden_count = 0
    _min_rows = 0
    _overall: OverallResult | None = None

    def __init__(self, keys: dict[str, KeyColumn], numbers: dict[str, Array], title: str) -> None:
        self._keys, self._numbers, self._title = keys, numbers, title

    @property
    def columns(self) -> list[str]:
        return [*self._keys, *self._numbers]

    def _hide_small_slices(self, min_rows: int) -> None:
        is_visible = self._numbers["rows"] >= min_rows
        self.hidden_count, self._min_rows = int((~is_visible).sum()), min_rows
        if self.hidden_count:
            self._keys = {name: key.select_rows(is_visible) for name, key in self._keys.items()}
            self._numbers = {name: values[is_visible] for name, values in self._numbers.items()}

    def _describe_hidden_slices(self) -> str:
        if not self.hidden_count:
            return ""
        return (
            f"{format_count(self.hidden_count, 'slice')} with fewer than "
            f"{format_count(self._min_rows, 'row')} hidden"
        )

    def __len__(self) -> int:
        return len(self._numbers["rows"])

    def __getitem__(self, name: str) -> Array:
        return self._make_table()[name]

    def _make_table(self) -> ResultTable:
        numbers, overall_score = self._numbers, self._get_overall_score()
        bound_names = [name for name in ("low", "high") if name in numbers]

        def get_interval(index: int) -> list[float]:
            return [numbers[name][index] for name in bound_names]

        def make_score_bar(index: int) -> Markup:
            return make_bar(numbers["fbeta"][index], get_interval(index) or None, overall_score)

        columns = [
            *(
                make_label_column(name, key, name, name, missing_text="(missing)")
                for name, key in self._keys.items()
            ),
            make_count_column("rows", numbers["rows"], "rows", "Rows"),
            make_score_column("precision", numbers["precision"], "precision", "Precision"),
            make_score_column("recall", numbers["recall"], "recall", "Recall"),
            make_score_column("fbeta", numbers["fbeta"], self._title, self._title),
            *(make_score_column(name, numbers[name], name, None) for name in bound_names),
            make_html_column("", len(self), make_score_bar),
            make_html_column(
                "Interval" if bound_names else "",
                len(self),
                lambda index: " to ".join(map(format_score, get_interval(index))),
            ),
        ]
        return ResultTable(columns, len(self))

    def to_pandas(self) -> Any:
        """Return a data frame with one row per slice.

        >>> fbeta.count_by([1, 1], [1, 0], by=["a", "b"]).report().to_pandas()["fbeta"].tolist()
        [1.0, 0.0]
        """
        return self._make_table().to_pandas()

    def to_dict(self) -> dict[str, Any]:
        """Return the report as strict JSON, in which an undefined score is ``None``.

        >>> fbeta.count_by([1], [1], by=["a"]).report().to_dict()["slices"]
        [{'key': 'a', 'rows': 1, 'precision': 1.0, 'recall': 1.0, 'fbeta': 1.0}]
        """
        return {"slices": self._make_table().to_json_records(), "hidden_count": self.hidden_count}

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        table = import_optional_module("pyarrow", "").table(
            {name: key.to_arrow() for name, key in self._keys.items()} | self._numbers
        )
        return table.__arrow_c_stream__(requested_schema)

    def _format_keys(self, indices: Array) -> list[list[str]]:
        keys = zip(*(key.to_list(indices) for key in self._keys.values()), strict=True)
        return [[format_label(component, 40) for component in key] for key in keys]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot up to 30 slices, worst first, with any intervals. Needs the ``plot`` extra.

        Args:
            ax: The matplotlib axes to draw on. The default is a new figure.

        >>> fbeta.count_by([1, 1], [1, 0], by=["a", "b"]).report().plot().get_xlabel()
        'F1'
        """
        indices = select_worst_indices(self._numbers["fbeta"], _MAX_PLOTTED_SLICES)
        indices = indices[~np.isnan(self._numbers["fbeta"][indices])]
        visible_columns = {name: values[indices] for name, values in self._numbers.items()}
        return plot_slice_scores(
            ax,
            list(map(", ".join, self._format_keys(indices))),
            visible_columns,
            self._title,
            len(self),
            self._get_overall_score(),
        )

    def _get_overall_score(self) -> float:
        return math.nan if self._overall is None else self._overall.score

    def __repr__(self) -> str:
        table = self._make_table().to_truncated_text(self._numbers["fbeta"])
        return f"{table}\n{self._describe_hidden_slices()}".rstrip()

    def to_html(self, title: str | None = None) -> str:
        """Return a self-contained page of the worst slices, classes and confused pairs.

        Args:
            title: The heading of the page. By default it states the result.

        >>> page = fbeta.count_by([1, 1], [1, 0], by=["a", "b"]).report().to_html()
        >>> "Binary F1 0.667" in page
        True
        """
        numbers = self._numbers
        indices = select_worst_indices(numbers["fbeta"], 2 * MAX_LISTED_ROWS)
        sections = [
            make_section(
                "Slices, worst first"
                if len(indices) == len(self)
                else f"The {len(indices)} worst of {len(self):,} slices",
                "The line marks the score on all rows.",
                self._make_table().to_html(indices),
            )
        ]
        heading = f"{self._title} by slice"
        if (overall := self._overall) is not None:
            heading = f"{overall.average.capitalize()} {self._title} {format_score(overall.score)}"
            sections += overall.matrix._make_report(*overall.report_arguments)._make_html_sections()
        sizes = (
            f"{format_count(int(numbers['rows'].sum()), 'row')} in "
            f"{format_count(len(self), 'slice')}"
        )
        return make_page(
            title or heading,
            "; ".join(filter(None, [sizes, self._describe_hidden_slices()])) + ".",
            sections,
        )

    def _repr_html_(self) -> str:
        return self.to_html()
