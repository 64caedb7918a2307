"""Loading the id column and some other columns of a source into memory, for a join."""

import dataclasses
import datetime as dt
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._inputs.adapters import (
    adapt_column,
    adapt_typed_column,
    contains_objects,
    find_first_value,
    is_missing,
)
from .._inputs.group_keys import factorize_keys
from .._inputs.key_types import encode_keys, make_hashable
from .._inputs.label_collections import LabelSets, Spans
from .._inputs.model_outputs.argmax import Argmax
from .._inputs.model_outputs.base import ModelOutput
from .._inputs.wrapper import Wrapper, rewrap_values, unwrap_values
from .._libraries import is_instance_of
from .._types import Array, Column, Label
from .query import KEY_ARGUMENTS, LABEL_ARGUMENTS


class _KeyBatch(NamedTuple):
    codes: Array
    #: The key of each code.
    keys: list[Any]


@dataclasses.dataclass
class LoadedRows:
    """The batches of one source. It is what ``LoadTask`` gives where ``CountTask`` gives counts."""

    ids: list[_core.Ids]
    #: For each column other than the ids, its batches.
    columns: list[list[Any]]

    def __add__(self, other: LoadedRows) -> LoadedRows:
        self.ids += other.ids
        for batches, other_batches in zip(self.columns, other.columns, strict=True):
            batches += other_batches
        return self

    def _map_keys(self, key_index: int, convert: Callable[[list[Any]], list[Any]]) -> LoadedRows:
        """Apply ``convert`` to the list of all keys of one key column, as ``Slices`` do."""
        batches = [batches for batches in self.columns if isinstance(batches[0], _KeyBatch)][
            key_index
        ]
        converted = iter(convert([key for batch in batches for key in batch.keys]))
        for batch in batches:
            batch.keys[:] = [next(converted) for _ in batch.keys]
        return self


class LoadTask(NamedTuple):
    """Keeps each batch. Readers take it in place of a ``CountTask``, whose options it repeats."""

    #: The argument that each column is read for. The last are ``"on"``.
    arguments: list[str]
    policy: _core.LabelPolicy
    labels: Any
    pos_label: Label
    multilabel: bool | None
    threads: int | None

    def list_arguments(self) -> list[str]:
        return self.arguments

    def __call__(self, columns: Sequence[Column], rows_before: int | None = 0) -> LoadedRows:
        value_count = self.arguments.index("on")
        id_columns = list(map(_adapt_id_column, columns[value_count:]))
        return LoadedRows(
            [_core.Ids(id_columns, rows_before)],
            [
                [_load_batch(column, argument)]
                for column, argument in zip(columns[:value_count], self.arguments, strict=False)
            ],
        )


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
    if isinstance(first_id, dt.date) or is_instance_of(first_id, "uuid", "UUID"):
        return [None if is_missing(value) else str(value) for value in column]
    return column


def _load_batch(values: Any, argument: str) -> Any:
    """Return a ``_KeyBatch``, or a list of adapted columns: one, or three for entities."""
    if argument in KEY_ARGUMENTS:
        return _KeyBatch(*factorize_keys(values, argument, True))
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
        #: For a key column, the key of each code that ``gather`` gives. Code 0 is ``None``.
        self.keys: list[Any] = [None]
        self._wrapper = _get_remaining_wrapper(spec)
        if argument in KEY_ARGUMENTS:
            self._key_codes = self._merge_key_batches(batches)
            batches = [[self._key_codes[:-1]]]
        has_labels = argument in LABEL_ARGUMENTS and not isinstance(self._wrapper, ModelOutput)
        # A batch with no entity has only one field, whose empty lists stand for all three.
        self._fields = [
            _core.PackedColumn(
                [batch[index % len(batch)] for batch in batches],
                has_labels or argument in KEY_ARGUMENTS,
                argument,
            )
            for index in range(max(map(len, batches), default=1))
        ]

    def _merge_key_batches(self, batches: list[_KeyBatch]) -> Array:
        """Return the code of each row, and one more 0, to which an absent row is clipped."""
        code_by_key: dict[Any, int] = {None: 0}

        def encode_key(key: Any) -> int:
            code = code_by_key.setdefault(make_hashable(key), len(self.keys))
            if code == len(self.keys):
                self.keys.append(key)
            return code

        parts = [np.array(list(map(encode_key, keys)), np.uint32)[codes] for codes, keys in batches]
        encode_keys(self.keys)  # raises if they cannot be sorted
        return np.concatenate([*parts, np.zeros(1, np.uint32)])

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

    def gather_key_codes(self, rows: Array) -> Array:
        """Return the index in ``keys`` of the key at each of ``rows``."""
        codes: Array = self._key_codes.take(rows, mode="clip")
        return codes

    def decode_keys(self, codes: list[int]) -> list[Any]:
        return [self.keys[code] for code in codes]

    def find_difference(self, left_rows: Array, right_rows: Array) -> int | None:
        """Return an index at which ``left_rows`` and ``right_rows`` have different values."""
        is_set = isinstance(self._wrapper, LabelSets)
        indices = (field.find_difference(left_rows, right_rows, is_set) for field in self._fields)
        return next((index for index in indices if index is not None), None)


def _get_remaining_wrapper(spec: Any) -> Wrapper | None:
    """Return the wrapper of ``spec`` without the parts that ``_load_batch`` has applied."""
    if isinstance(spec, Argmax) or not isinstance(spec, Wrapper):
        return None
    return spec if isinstance(spec, ModelOutput) else spec._with_values(None)
