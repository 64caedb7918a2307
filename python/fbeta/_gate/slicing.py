"""Dividing rows into slices: by the keys of ``by``, or by each column of ``by_each``."""

import itertools
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from .._inputs.keyed_counts import KeyedCounts
from .._types import Array

#: A numeric column with more distinct values is cut at its quartiles.
_MAX_UNCUT_VALUES = 20
_MIN_SIGNIFICANT_DIGITS = 4


class Slicing(NamedTuple):
    """One division of all rows into slices."""

    #: The index in ``keys`` of each row's slice, as uint32.
    indices: Array
    keys: list[tuple[Any, ...]]


def slice_by_column(name: str, index: KeyedCounts, frequencies: Array | None) -> Slicing:
    """Return the slices of one column, whose resolved ``index`` is given, as ``(name, value)``."""
    groups, key_type = index.counts.get_indices(), index.types[0]
    codes, _, nulls = index.counts.get_key_column(0, True)
    value_count = int(np.count_nonzero(~nulls))  # the group of missing values is last
    is_numeric = key_type.kind in ("int", "float") or (
        key_type.kind == "listed"
        and not key_type.ordered
        and all(isinstance(value, Number) for value in key_type.values)
    )
    if not is_numeric or value_count <= _MAX_UNCUT_VALUES:
        return Slicing(groups, [(name, value) for value in key_type.to_list(codes, nulls)])
    ends = _find_quartile_ends(np.bincount(groups, frequencies)[:value_count])
    bounds = np.column_stack([np.append(0, ends[:-1] + 1), ends])
    values = _format_ranges(key_type.decode_to_array(codes[bounds.ravel()]).tolist())
    slice_by_group = np.searchsorted(ends, np.arange(len(codes))).astype(np.uint32)
    keys = [(name, value) for value in [*values, *[None] * (len(codes) - value_count)]]
    return Slicing(slice_by_group[groups], keys)


def _find_quartile_ends(row_counts: Array) -> Array:
    """Return the index of the last value of each range, given the rows of each sorted value.

    Equal values share a range, so there may be fewer than four ranges, but there are at least two.
    """
    totals, last = np.cumsum(row_counts), len(row_counts) - 1
    ranks = np.floor((totals[-1] - 1) * np.array([0.25, 0.5, 0.75]))
    return np.union1d(np.searchsorted(totals, ranks, "right").clip(max=last - 1), [last])


def _format_ranges(bounds: list[Any]) -> list[str]:
    """Return a name for each pair of ``bounds``, with enough digits to tell all bounds apart."""
    for digit_count in range(_MIN_SIGNIFICANT_DIGITS, 18):
        texts = [_format_bound(bound, digit_count) for bound in bounds]
        if len(set(texts)) == len(set(bounds)):
            break
    return [
        low if low == high else f"{low} to {high}"
        for low, high in itertools.batched(texts, 2, strict=True)
    ]


def _format_bound(bound: Any, digit_count: int) -> str:
    if not isinstance(bound, float):
        return str(bound)
    has_long_integer_part = 10 ** (digit_count - 1) <= abs(bound) < 1e16
    return f"{bound:.0f}" if has_long_integer_part else f"{bound:.{digit_count}g}"
