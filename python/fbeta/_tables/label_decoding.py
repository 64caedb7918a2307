"""Converting the gathered label columns of a join to Python values, one for each row."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._inputs.alignment import align_columns
from .._inputs.label_collections import Spans
from .._inputs.model_outputs.at_least import AtLeast
from .._inputs.model_outputs.base import ModelOutput
from .._inputs.wrapper import get_wrapper_option, parse_class_id
from .._types import Array, Column
from .column_roles import LABEL_ARGUMENTS
from .loading import load_batch


def decode_label_columns(
    columns: Sequence[Column],
    rows: Array,
    multilabel: bool | None,
    empty_string_is_missing: bool,
    ignore: Sequence[Any],
) -> list[list[Any]]:
    """Return the labels at ``rows`` of the truth and of each prediction in ``columns``.

    Scores become their decisions. A row of several labels is a list, an entity is
    ``(start, end, type)``, and a missing value is ``None``.
    """
    if not len(rows):
        return [[] for _ in columns]
    arguments = dict(zip(LABEL_ARGUMENTS, columns, strict=False))
    aligned, label_names = align_columns(arguments, len(arguments), multilabel)
    replacements: dict[Any, Any] = {"": None} if empty_string_is_missing else {}
    if tokens := [label for label in ignore if isinstance(label, str)]:
        replacements[_core.IGNORED_TOKEN_LABEL] = " or ".join(tokens)
    decoded = []
    for argument, column in aligned.items():
        labels = _decode_column(column, rows, argument, replacements)
        if _are_indicators(column) and get_wrapper_option(columns[0], "_is_label_sets"):
            labels = [_list_indicated_labels(row, label_names) for row in labels]
        decoded.append(labels)
    return decoded


def _are_indicators(column: Column) -> bool:
    return isinstance(column, AtLeast) and column._multilabel


def _list_indicated_labels(row: list[Any] | None, names: Sequence[Any] | None) -> list[Any] | None:
    if row is None or None in row:
        return None
    return list(itertools.compress(names or range(len(row)), row))


def _decode_column(
    column: Column, rows: Array, argument: str, replacements: dict[Any, Any]
) -> list[Any]:
    if isinstance(column, ModelOutput):
        return _decode_decisions(column, rows, argument)
    fields = load_batch(column, argument)
    if isinstance(column, Spans) and column.classes:
        replacements = replacements | {
            parse_class_id(class_id): tag for class_id, tag in column.classes.items()
        }
    labels = _decode_field(fields[0], rows, argument, replacements)
    if len(fields) == 1:
        return labels
    starts, ends = (_decode_field(field, rows, argument, {}) for field in fields[1:])
    return [
        types and list(zip(row_starts, row_ends, types, strict=True))
        for row_starts, row_ends, types in zip(starts, ends, labels, strict=True)
    ]


def _decode_decisions(scores: ModelOutput, rows: Array, argument: str) -> list[Any]:
    decisions = scores._decode_indices(argument)
    if _are_indicators(scores):
        indicators = decisions.to_floats().reshape(decisions.shape)[rows]
        is_missing = np.isnan(indicators)
        labels = np.ma.array(
            np.where(is_missing, 0, indicators), np.uint8, mask=is_missing
        ).tolist()
    else:
        labels = _decode_field(scores._from_engine_values(decisions), rows, argument, {})
    return [None if isinstance(row, list) and set(row) == {None} else row for row in labels]


def _decode_field(
    field: Any, rows: Array, argument: str, replacements: dict[Any, Any]
) -> list[Any]:
    packed = _core.PackedColumn([field], True, argument)
    column = packed.gather(rows)
    if not column.is_ragged:
        return _list_values(column, argument, replacements)
    # The core does not expose list offsets, but a single row converts to a dense column.
    single_row = _core.Column.from_dense(
        _core.Column.concatenate([column], True, argument), argument
    )
    values = iter(_list_values(single_row, argument, replacements))
    absent_row = np.array([packed.NO_ROW], np.uint32)

    def decode_list(row: Array) -> list[Any] | None:
        if packed.find_difference(row, absent_row, False) is None:
            return None
        length = _core.Column.from_dense(packed.gather(row), argument).shape[1]
        return list(itertools.islice(values, length))

    return list(map(decode_list, rows.reshape(-1, 1)))


def _list_values(column: _core.Column, argument: str, replacements: dict[Any, Any]) -> list[Any]:
    """Return all values of a dense ``column`` as a flat list."""
    index = _core.GroupIndex([column], argument)
    keys, _, nulls = index.get_key_column(0, True)
    labels = [
        None if is_null else replacements.get(key, key)
        for key, is_null in zip(keys.tolist(), nulls.tolist(), strict=True)
    ]
    return list(map(labels.__getitem__, index.get_indices().tolist()))
