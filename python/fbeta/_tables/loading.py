"""Loading the id column and some other columns of a source into memory, for a join."""

import dataclasses
import datetime as dt
import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._counts.task import merge_counts
from .._inputs.adapters import (
    adapt_column,
    adapt_typed_column,
    contains_objects,
    find_first_value,
    is_missing,
)
from .._inputs.group_index import gather_key_codes, index_groups
from .._inputs.key_types import KeyType
from .._inputs.keyed_counts import KeyedCounts
from .._inputs.label_collections import LabelSets, Spans
from .._inputs.model_outputs.argmax import Argmax
from .._inputs.model_outputs.base import ModelOutput
from .._inputs.wrapper import Wrapper, rewrap_values, unwrap_values
from .._libraries import is_instance_of
from .._types import Array, Column, Label
from .column_roles import KEY_ARGUMENTS, LABEL_ARGUMENTS


@dataclasses.dataclass
class LoadedRows:
    """The batches of one source. It is what ``LoadTask`` gives where ``CountTask`` gives counts."""

    #: It is empty if no id column is read.
    ids: list[_core.Ids]
    #: For each column other than the ids: its batches or, for keys, one ``_core.GroupIndex``.
    columns: list[Any]

    def __add__(self, other: LoadedRows) -> LoadedRows:
        """Append the rows of ``other`` in place."""
        self.ids += other.ids
        for index, column in enumerate(other.columns):
            if isinstance(column, KeyedCounts):
                self.columns[index] = self.columns[index].merge(column, ["by"])
            else:
                self.columns[index] += column
        return self

    def _mark_text_keys(self, key_index: int, text_type: KeyType) -> LoadedRows:
        """Same as the method of ``Slices``."""
        indices = [i for i, column in enumerate(self.columns) if isinstance(column, KeyedCounts)]
        index = indices[key_index]
        self.columns[index] = self.columns[index].mark_text(0, text_type)
        return self


class LoadTask(NamedTuple):
    """Keeps each batch. Readers take it in place of a ``CountTask``, whose options it repeats."""

    #: The argument that each column is read for. Any that are ``"on"`` are last.
    arguments: list[str]
    policy: _core.LabelPolicy
    labels: Any
    pos_label: Label
    multilabel: bool | None
    threads: int | None
    #: The indices, among the id columns, of those that ``dtypes`` declares as strings.
    verbatim_id_indices: Sequence[int] = ()

    def list_arguments(self) -> list[str]:
        return self.arguments

    def bind_batch(
        self, columns: Sequence[Column], rows_before: int | None = 0
    ) -> tuple[LoadedRows, None, bool]:
        """Same as ``CountStream.bind_batch``, but the result has the rows, without a batch."""
        value_count = len(self.arguments) - self.arguments.count("on")
        id_columns = list(map(_adapt_id_column, columns[value_count:]))
        ids = [_core.Ids(id_columns, rows_before, self.verbatim_id_indices)] if id_columns else []
        values = [
            _load_keys(column, argument)
            if argument in KEY_ARGUMENTS
            else [load_batch(column, argument)]
            for column, argument in zip(columns[:value_count], self.arguments, strict=False)
        ]
        return LoadedRows(ids, values), None, False

    def finish(self, results: Iterable[LoadedRows]) -> LoadedRows | None:
        rows: LoadedRows | None = functools.reduce(merge_counts, results, None)
        return rows


def _load_keys(values: Any, argument: str) -> KeyedCounts:
    index, shape = index_groups([values], argument, True)
    if math.prod(shape[1:]) != 1:
        raise ValueError(f"{argument} has a list in each row; pass one key for each row")
    return index


def _adapt_id_column(values: Any) -> Any:
    """Same as ``adapt_column``, but times and UUIDs keep their Arrow type or become text."""
    if is_instance_of(values, "pandas", "Series", "Index"):
        values = values.array
    if is_instance_of(values, "pandas.arrays", "DatetimeArray") and values.tz is not None:
        return np.datetime_as_string(np.asarray(values.tz_convert(None)), timezone="UTC")
    column = adapt_typed_column(values, "on")
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        return np.datetime_as_string(column)
    first_id = find_first_value(column) if contains_objects(column) else None
    if isinstance(first_id, float) and all(isinstance(value, float) for value in column):
        return np.array(column, np.float64)  # the dtype tells the core where digits are lost
    if isinstance(first_id, dt.date) or is_instance_of(first_id, "uuid", "UUID"):
        return [None if is_missing(value) else str(value) for value in column]
    return column


def load_batch(values: Any, argument: str) -> Any:
    """Return a list of adapted columns: one, or three for entities."""
    if isinstance(values, Argmax):  # decoded now, so that the scores are not kept
        labels = _core.PackedColumn([adapt_column(values, argument)], True, argument)
        return [labels.gather(np.arange(len(labels), dtype=np.uint32))]
    if isinstance(values, Spans):
        types, bounds = values._adapt_rows(argument)
        return [types, *(bounds or ())]
    if isinstance(values, LabelSets):
        return [values._adapt_rows(argument)]
    return [adapt_column(unwrap_values(values), argument)]


class LoadedColumn:
    """One column of a source, from which rows can be gathered in any order."""

    def __init__(self, batches: list[Any], spec: Any, argument: str) -> None:
        self.name, self.argument = unwrap_values(spec), argument
        self._wrapper = _get_remaining_wrapper(spec)
        has_labels = argument in LABEL_ARGUMENTS and not isinstance(self._wrapper, ModelOutput)
        # A batch with no entity has only one field, whose empty lists stand for all three.
        self._fields = [
            _core.PackedColumn(
                [batch[index % len(batch)] for batch in batches],
                has_labels,
                argument,
            )
            for index in range(max(map(len, batches), default=1))
        ]

    def __len__(self) -> int:
        return len(self._fields[0])

    def gather(self, rows: Array, fill_value: float = np.nan) -> Any:
        """Return the values at ``rows``, in their wrapper. An absent number is ``fill_value``."""
        values, *bounds = (field.gather(rows, fill_value) for field in self._fields)
        if bounds:
            values = _core.Column.from_fields(
                [("start", bounds[0]), ("end", bounds[1]), ("label", values)]
            )
        return rewrap_values(self._wrapper, values)

    def find_difference(self, left_rows: Array, right_rows: Array) -> int | None:
        """Return an index at which ``left_rows`` and ``right_rows`` have different values."""
        is_set = isinstance(self._wrapper, LabelSets)
        indices = (field.find_difference(left_rows, right_rows, is_set) for field in self._fields)
        return next((index for index in indices if index is not None), None)


class LoadedKeys:
    """One key column of a source. It has the methods of ``LoadedColumn``."""

    def __init__(self, index: KeyedCounts | list[Any], spec: Any, argument: str) -> None:
        self.name, self.argument = unwrap_values(spec), argument
        #: A source without rows has an empty list of batches.
        self._index = index if isinstance(index, KeyedCounts) else _load_keys([], argument)
        if argument == "cluster":
            self._index = self._index.resolve()
        nulls = np.ma.getmaskarray(self._index.get_codes(0))
        index_by_group = np.where(nulls, -1, np.arange(len(nulls))).astype(np.int32)
        #: The group of each row, or -1 if its key is missing. An absent row is clipped to the end.
        self._group_indices = np.append(
            index_by_group[self._index.counts.get_indices()], np.int32(-1)
        )

    def __len__(self) -> int:
        return len(self._group_indices) - 1

    def gather(self, rows: Array, fill_value: float = np.nan) -> Any:
        """Return the keys at ``rows``. Clusters are masked indices in key order."""
        group_indices = self._group_indices.take(rows, mode="clip")
        if self.argument == "cluster":
            return np.ma.masked_less(group_indices, 0)
        return gather_key_codes(self._index, group_indices)

    def find_difference(self, left_rows: Array, right_rows: Array) -> int | None:
        is_different = self._group_indices[left_rows] != self._group_indices[right_rows]
        return int(is_different.argmax()) if is_different.any() else None


def _get_remaining_wrapper(spec: Any) -> Wrapper | None:
    """Return the wrapper of ``spec`` without the parts that ``load_batch`` has applied."""
    if isinstance(spec, Argmax) or not isinstance(spec, Wrapper):
        return None
    return spec if isinstance(spec, ModelOutput) else spec._with_values(None)
