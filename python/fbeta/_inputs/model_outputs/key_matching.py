"""Matching the keys of rows with the keys of thresholds, which another source may have typed."""

import datetime as dt
import functools
from collections.abc import Iterable, Mapping
from typing import Any

from ..key_types import make_hashable
from ..key_unification import list_text_values


class KeyMatcher:
    """Finds the key of ``thresholds`` that denotes the same value as the key of a row."""

    def __init__(self, thresholds: Mapping[Any, Any], key_count: int, is_tuple: bool) -> None:
        self._thresholds, self._key_count, self._is_tuple = thresholds, key_count, is_tuple

    @functools.cached_property
    def _columns(self) -> list[_KeyColumn]:
        keys = [key if self._is_tuple else (key,) for key in self._thresholds]
        keys = [key for key in keys if isinstance(key, tuple) and len(key) == self._key_count]
        return [_KeyColumn(key[index] for key in keys) for index in range(self._key_count)]

    def match_key(self, key: Any) -> Any:
        """Return the key of the thresholds that matches ``key``, or ``key`` if there is none."""
        if key in self._thresholds:
            return key
        values = key if self._is_tuple else (key,)
        values = tuple(map(_KeyColumn.match_value, self._columns, values, strict=True))
        match = values if self._is_tuple else values[0]
        return match if match in self._thresholds else key


class _KeyColumn:
    """The distinct values that the keys of the thresholds have in one key column."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._values = set(map(make_hashable, values))
        self._strings = [value for value in self._values if isinstance(value, str)]

    @functools.cached_property
    def _strings_by_value(self) -> dict[Any, list[str]]:
        strings_by_value: dict[Any, list[str]] = {}
        for string in self._strings:
            for value in set(map(make_hashable, list_text_values(string))) - {None}:
                strings_by_value.setdefault(value, []).append(string)
        return strings_by_value

    def match_value(self, value: Any) -> Any:
        if make_hashable(value) in self._values:
            return value
        matches = (other for other in self._list_equivalents(value) if other in self._values)
        return next(matches, value)

    def _list_equivalents(self, value: Any) -> list[Any]:
        if value is None or value == "":  # in a table, an empty string is a missing key
            return [None, ""]
        if isinstance(value, str):
            # Among strings, NA is a key and not a missing value.
            values = map(make_hashable, list_text_values(value))
            return [other for other in values if other is not None or not self._strings]
        strings = self._strings_by_value.get(make_hashable(value), [])
        equivalents: list[Any] = strings[:] if len(strings) == 1 else []
        if isinstance(value, dt.datetime):
            if value.tzinfo is None and value.time() == dt.time():
                equivalents.append(value.date())
        elif isinstance(value, dt.date):
            equivalents.append(dt.datetime.combine(value, dt.time()))
        return equivalents
