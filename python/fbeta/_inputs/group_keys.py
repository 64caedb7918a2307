"""Group keys: the ``by`` and ``cluster`` arguments.

Keys use late materialization, so conversion costs O(groups) instead of O(rows)::

    counts = count rows, grouped by the stored representation of each key
    for each key column: convert its distinct stored values to a KeyType and codes
    regroup counts by those codes
"""

import dataclasses
import datetime as dt
import json
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._errors import get_error_detail
from .._libraries import import_optional_module, is_instance_of
from .._types import Array, Column
from .adapters import (
    adapt_column,
    adapt_typed_column,
    contains_booleans,
    contains_objects,
    find_first_value,
    is_collection,
    is_missing,
)
from .key_types import (
    KeyType,
    encode_float_keys,
    encode_keys,
    get_zone_name,
    make_hashable,
    make_precision_error,
    to_python_scalar,
)
from .keyed_counts import KeyedCounts
from .wrapper import Wrapper

#: Maps the distinct stored keys and their null mask to their type and a column of their codes.
KeyConverter = Callable[[Array, Array], tuple[KeyType, Any]]
_NAT = np.iinfo(np.int64).min
_FLOAT_DTYPE_BY_CODE = {"e": "f2", "f": "f4", "d": "f8"}


class StoredKeyColumn(NamedTuple):
    column: Any
    #: ``None`` if the stored keys are integers or strings, which serve as codes unchanged.
    convert: KeyConverter | None = None
    #: Set if the stored keys are already the codes of this type.
    key_type: KeyType | None = None


@dataclasses.dataclass
class EncodedKeys:
    """A key column that is already encoded. It is accepted wherever a key column is."""

    #: The code of each row, as ``adapt_column`` returns it.
    column: Any
    key_type: KeyType
    #: Whether the codes are the caller's values, unconverted.
    is_stored: bool = False


class GroupKeys(NamedTuple):
    """The columns of a ``by`` or ``cluster`` argument."""

    columns: list[Column]
    names: list[str | None]
    #: Whether each key is a tuple, even of one value.
    is_tuple: bool


def split_group_keys(by: Column) -> GroupKeys:
    if isinstance(by, dict) and by:
        return GroupKeys(list(by.values()), list(map(str, by)), True)
    # A tuple of scalars is one column, like a list.
    first = by[0] if isinstance(by, tuple) and by else None
    is_tuple = isinstance(first, Wrapper) or is_collection(first)
    columns = list(by) if is_tuple else [by]
    return GroupKeys(columns, list(map(_get_series_name, columns)), is_tuple)


def _get_series_name(column: Column) -> str | None:
    is_series = (
        is_instance_of(column, "pandas", "Series", "Index")
        or is_instance_of(column, "polars", "Series")
        or is_instance_of(column, "dask.dataframe", "Series")
    )
    return column.name if is_series and isinstance(column.name, str) and column.name else None


def count_by_keys[T](
    columns: Sequence[Column],
    argument: str,
    count: Callable[[list[Any]], T],
    empty_string_is_missing: bool = False,
) -> tuple[T, list[StoredKeyColumn]]:
    """Adapt the key ``columns``, and return ``count(adapted)`` and the adapted columns."""

    def count_with_keys(keys: list[StoredKeyColumn]) -> tuple[T, list[StoredKeyColumn]]:
        return count(
            [
                _core.Column.mark_empty_strings_missing(key.column)
                if empty_string_is_missing
                else key.column
                for key in keys
            ]
        ), keys

    keys = [_adapt_key_column(values, argument) for values in columns]
    try:
        return count_with_keys(keys)
    except ValueError as error:
        # Float keys are usually integral and much faster to count as integers, so the
        # general encoding is used only after the core rejects a key.
        detail = get_error_detail(error)
        if detail.argument != argument or detail.kind not in (
            _core.ErrorKind.FRACTION,
            _core.ErrorKind.INFINITE,
            _core.ErrorKind.VALUE,
        ):
            raise
    return count_with_keys(
        [
            key if key.convert or key.key_type else _adapt_general_keys(key.column, argument)
            for key in keys
        ]
    )


def convert_group_keys(counts: Any, keys: Sequence[StoredKeyColumn]) -> KeyedCounts:
    """Return the core ``counts``, regrouped from stored ``keys`` to key codes."""
    recodings = {}
    for key_index, key in enumerate(keys):
        stored, string_data, nulls = counts.get_key_column(key_index, key.convert is not None)
        if nulls.all():
            continue
        if key.convert is None:
            key_type = key.key_type or _get_plain_type(key.column, string_data is not None)
            recodings[key_index] = key_type, None
        else:
            recodings[key_index] = key.convert(stored, nulls)
    return KeyedCounts(counts, (KeyType("none"),) * len(keys)).recode(recodings)


def _get_plain_type(column: Any, is_string: bool) -> KeyType:
    return KeyType("str" if is_string else "bool" if contains_booleans(column) else "int")


def encode_plain_keys(values: Column, empty_string_is_missing: bool) -> EncodedKeys | None:
    """Return ``values`` if they are stored as integers or strings, which need no conversion."""
    column, convert, key_type = _adapt_key_column(values, "by")
    if key_type is None:
        if convert or contains_objects(column) or _core.get_dtype_code(column) in "efdE":
            return None
        label = _core.find_first_label(column)
        key_type = (
            KeyType("none") if label is None else _get_plain_type(column, isinstance(label, str))
        )
    if empty_string_is_missing:
        column = _core.Column.mark_empty_strings_missing(column)
    return EncodedKeys(column, key_type, True)


def _adapt_key_column(values: Any, argument: str) -> StoredKeyColumn:
    if type(values) is np.ndarray and values.dtype.kind in "biuSU":
        return StoredKeyColumn(values)
    if isinstance(values, EncodedKeys):
        return StoredKeyColumn(values.column, None, values.key_type)
    if is_instance_of(values, "pandas", "Series", "Index"):
        values = values.array
    if is_instance_of(values, "pandas", "Categorical"):
        categories = values.categories
        if not values.ordered and categories.inferred_type in ("string", "integer"):
            return StoredKeyColumn(adapt_column(values, argument))
        return _adapt_dictionary_keys(values.codes, categories.tolist(), values.ordered, argument)
    if is_instance_of(values, "pandas.arrays", "PeriodArray", "IntervalArray"):
        codes, distinct_values = values.factorize()
        return _adapt_dictionary_keys(codes, distinct_values.tolist(), False, argument)
    if is_instance_of(values, "pandas.arrays", "DatetimeArray") and values.tz is not None:
        return _adapt_time_keys(np.asarray(values.tz_convert(None)), get_zone_name(values.tz))
    column = adapt_typed_column(values, argument)
    if isinstance(column, np.ndarray) and column.dtype.kind in "mM":
        return _adapt_time_keys(column, None)
    if contains_objects(column) and not isinstance(
        find_first_value(column), (str, int, np.integer, np.bool_, bytes, type(None))
    ):
        return _adapt_general_keys(column, argument)
    return (
        _adapt_arrow_keys(column) if isinstance(column, _core.Column) else StoredKeyColumn(column)
    )


def _adapt_general_keys(column: Any, argument: str) -> StoredKeyColumn:
    """Adapt a key column that may contain non-integral floats or arbitrary objects."""
    if contains_objects(column):
        code_by_key: dict[Any, int] = {}
        values: list[Any] = []

        def encode_key(value: Any) -> int:
            code = code_by_key.setdefault(make_hashable(value), len(values))
            if code == len(values):
                values.append(value)
            return code

        try:
            codes = [-1 if is_missing(value) else encode_key(value) for value in column]
        except TypeError as error:
            raise TypeError(f"{argument} must contain hashable keys: {error}") from None
        return _adapt_dictionary_keys(np.array(codes, np.int64), values, False, argument)
    if (float_dtype := _FLOAT_DTYPE_BY_CODE.get(_core.get_dtype_code(column))) is None:
        return StoredKeyColumn(column)
    if (
        argument == "cluster"
        and np.isnan(floats := _core.Column.from_dense(column, argument).to_floats()).any()
    ):
        # Only the NaNs are kept, so that the core's error names the first missing row.
        return StoredKeyColumn(np.where(np.isnan(floats), floats, 0))
    return StoredKeyColumn(
        _core.Column.reinterpret(column, False),
        lambda bits, nulls: encode_float_keys(
            bits.astype(f"i{float_dtype[1]}").view(float_dtype), nulls
        ),
    )


def _adapt_dictionary_keys(
    codes: Array, values: list[Any], ordered: bool, argument: str
) -> StoredKeyColumn:
    """Return a dictionary-encoded key column: ``codes`` index ``values``, and -1 is missing."""

    def convert(stored: Array, nulls: Array) -> tuple[KeyType, Any]:
        keys = [
            None if is_null else values[code]
            for code, is_null in zip(stored.tolist(), nulls.tolist(), strict=True)
        ]
        return encode_keys(keys, values if ordered else None)

    return StoredKeyColumn(
        _core.Column.from_codes(codes, np.arange(len(values)), argument), convert
    )


def _adapt_time_keys(times: Array, zone: str | None) -> StoredKeyColumn:
    """Return a key column that stores datetime64 or timedelta64 ``times`` as integer ticks."""
    if not times.dtype.isnative:
        times = times.astype(times.dtype.newbyteorder("="))
    return StoredKeyColumn(
        times.view(np.int64),
        lambda ticks, nulls: _encode_time_keys(
            np.where(nulls, _NAT, ticks).view(times.dtype), zone
        ),
    )


def _encode_time_keys(times: Array, zone: str | None) -> tuple[KeyType, Any]:
    if times.dtype.kind == "m":
        return encode_keys(list(times))
    is_date, nulls = np.datetime_data(times.dtype)[0] in ("Y", "M", "W", "D"), np.isnat(times)
    codes = times.astype("M8[D]" if is_date else "M8[us]")
    if (codes != times)[~nulls].any():
        raise make_precision_error()
    return KeyType("date" if is_date else "timestamp", zone), np.ma.array(
        codes.view(np.int64), mask=nulls
    )


def _parse_unscaled_decimal(stored: int | str | None) -> int:
    """Return the unscaled value of a decimal key. A wide one is stored as hexadecimal bytes."""
    if isinstance(stored, str):
        return int.from_bytes(bytes.fromhex(stored), sys.byteorder, signed=True)
    return stored or 0


def _adapt_arrow_keys(column: _core.Column) -> StoredKeyColumn:
    """Return a key column that converts the logical Arrow type of ``column``, if it has one."""
    logical_type, scale, zone = column.key_type or ("", 0, None)
    categories = column.list_categories()
    if categories is not None and categories.dtype.kind == "f":
        floats = column.to_floats()
        codes = np.searchsorted(sorted_categories := np.unique(categories), floats)
        ranks = np.unique(categories, return_index=True)[1][
            codes.clip(max=len(sorted_categories) - 1)
        ]
        return _adapt_dictionary_keys(
            np.where(np.isnan(floats), -1, ranks), categories.tolist(), True, "by"
        )

    def decode_values(stored: Array) -> list[Any]:
        if logical_type == "uuid":
            return [
                digits and import_optional_module("uuid", "").UUID(digits)
                for digits in stored.tolist()
            ]
        if logical_type == "decimal" and scale == 0:
            return list(map(_parse_unscaled_decimal, stored.tolist()))
        if logical_type == "decimal":
            return [
                import_optional_module("decimal", "").Decimal(
                    f"{_parse_unscaled_decimal(digits)}e{-scale}"
                )
                for digits in stored.tolist()
            ]
        if logical_type == "period":
            period, frequency = (
                import_optional_module("pandas", "").Period,
                json.loads(zone or "")["freq"],
            )
            return [period(ordinal=ordinal, freq=frequency) for ordinal in stored.tolist()]
        if logical_type == "time":
            return [
                (dt.datetime.min + to_python_scalar(offset)).time()
                for offset in decode_times(stored)
            ]
        return list(decode_times(stored)) if logical_type else stored.tolist()

    def decode_times(ticks: Array) -> Array:
        unit = ("s", "ms", "us", "ns")[scale // 3]
        if logical_type == "date":
            return ticks.view(f"M8[{unit if scale else 'D'}]").astype("M8[D]")
        return ticks.view(f"{'M' if logical_type == 'timestamp' else 'm'}8[{unit}]")

    def convert(stored: Array, nulls: Array) -> tuple[KeyType, Any]:
        if logical_type in ("date", "timestamp") and categories is None:
            return _encode_time_keys(
                decode_times(np.where(nulls, _NAT, stored)), zone and get_zone_name(zone)
            )
        keys = [
            None if is_null else value
            for value, is_null in zip(decode_values(stored), nulls.tolist(), strict=True)
        ]
        return encode_keys(keys, None if categories is None else decode_values(categories))

    return StoredKeyColumn(column, convert if logical_type or categories is not None else None)
