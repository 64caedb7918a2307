"""The group of each row, for the functions that need more than the counts of each group."""

from collections.abc import Sequence

import numpy as np

from .. import _core
from .._types import Array, Column
from .adapters import adapt_column, get_shape
from .group_keys import EncodedKeys, convert_group_keys, count_by_keys, encode_plain_keys
from .key_unification import serialize_keys
from .keyed_counts import KeyedCounts


def index_groups(
    columns: Sequence[Column], argument: str = "by", empty_string_is_missing: bool = False
) -> tuple[KeyedCounts, tuple[int, ...]]:
    """Return a ``_core.GroupIndex`` of the key ``columns``, and the shape of the first."""
    index, keys = count_by_keys(
        columns,
        argument,
        lambda stored_keys: _core.GroupIndex(stored_keys, argument),
        empty_string_is_missing,
    )
    return convert_group_keys(index, keys), get_shape(keys[0].column)


def encode_key_column(values: Column, empty_string_is_missing: bool = False) -> EncodedKeys:
    """Return the key code of each row. Batches of one column usually get equal types."""
    if (keys := encode_plain_keys(values, empty_string_is_missing)) is not None:
        return keys
    index, shape = index_groups([values], "by", empty_string_is_missing)
    if index.types[0].kind == "listed":
        index = index.recode({0: serialize_keys(index.list_key_column(0), index.types[0])})
    return gather_key_codes(index, index.counts.get_indices().reshape(shape))


def gather_key_codes(index: KeyedCounts, group_indices: Array) -> EncodedKeys:
    """Return the key of each of ``group_indices`` in an ``index`` of one column. -1 is missing."""
    codes = adapt_column(index.get_codes(0), "by")
    return EncodedKeys(
        _core.Column.from_codes(np.asarray(group_indices), codes, "by"), index.types[0]
    )
