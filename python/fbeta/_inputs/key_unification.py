"""Choosing one type for the keys of two counts, and for keys whose type is decided late.

Two kinds of ``KeyType`` are unresolved, so that counts of separate batches merge without recoding:

- ``"text"``: the cells of a text file, whose type depends on all of them. ``values`` names the
  types that they may have. With "str" among them, some keys are strings of a typed source.
- ``"serialized"``: objects such as decimals, as JSON. ``values`` names their one type.
"""

import datetime as dt
import json
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .key_types import KeyType, deserialize_key, encode_keys, flip_float_bits, serialize_key

#: A type, and the new code of each group, or ``None`` if the codes stay as they are.
Recoding = tuple[KeyType, Any]
#: The types that a text key may have, in order of preference.
TEXT_KEY_TYPES = ("bool", "number", "date", "timestamp")
_TOTALLY_ORDERED_TAGS = ("Decimal", "UUID", "timedelta", "Period")


def make_text_type(type_names: tuple[str, ...] = TEXT_KEY_TYPES) -> KeyType:
    return KeyType("text", values=type_names)


def parse_unresolved_keys(keys: list[Any], key_type: KeyType) -> list[Any]:
    """Return the values that ``keys`` of ``key_type`` denote. That may be ``keys`` itself."""
    if key_type.kind == "serialized":
        return [key and deserialize_key(*json.loads(key)) for key in keys]
    type_names = key_type.values if key_type.kind == "text" else ()
    if "str" in type_names:
        # A typed source would store a number as a number, but often stores a date as a string.
        type_names = tuple(name for name in type_names if name == "date")
    for type_name in type_names:
        parse, values = _PARSER_BY_TYPE_NAME[type_name], []
        for key in keys:
            if isinstance(value := key and parse(key), str):
                break
            values.append(value)
        else:
            if any(value is not None for value in values):
                return values
    return keys


def resolve_keys(keys: list[Any], key_type: KeyType) -> Recoding:
    """Return the final type and codes of ``keys``, whose ``key_type`` is unresolved."""
    values = parse_unresolved_keys(keys, key_type)
    return (KeyType("str"), None) if values is keys else encode_keys(values)


def _parse_boolean(token: str) -> Any:
    """Return the boolean in ``token``, ``None`` if it is missing, or else ``token``."""
    value = _core.parse_identifier(token)
    return value if value is None or isinstance(value, bool) else token


def _parse_number(token: str) -> Any:
    value = _core.parse_identifier(token)
    return token if isinstance(value, bool) else value


def _parse_iso_format(token: str, time_type: type[dt.date]) -> Any:
    if _core.parse_identifier(token) is None:
        return None
    try:
        return time_type.fromisoformat(token) if token[4:5] == token[7:8] == "-" else token
    except ValueError:
        return token


_PARSER_BY_TYPE_NAME: dict[str, Callable[[str], Any]] = {
    "bool": _parse_boolean,
    "number": _parse_number,
    "date": lambda token: _parse_iso_format(token, dt.date),
    "timestamp": lambda token: _parse_iso_format(token, dt.datetime),
}


def list_text_values(token: str) -> list[Any]:
    """Return the value of ``token`` under each of the ``TEXT_KEY_TYPES`` that can parse it."""
    values = (parse(token) for parse in _PARSER_BY_TYPE_NAME.values())
    return [value for value in values if not isinstance(value, str)]


def serialize_keys(keys: list[Any], key_type: KeyType) -> Recoding:
    """Return listed ``keys`` as serialized ones, unless their order could depend on other keys."""
    if key_type.kind == "listed" and not key_type.ordered:
        value_types = {(type(key).__name__, getattr(key, "freqstr", "")) for key in key_type.values}
        if len(value_types) == 1 and (name := value_types.pop())[0] in _TOTALLY_ORDERED_TAGS:
            codes = [None if key is None else json.dumps(serialize_key(key)) for key in keys]
            return KeyType("serialized", values=name), codes
    return key_type, None


def unify_key_types(
    left: KeyType,
    list_left_keys: Callable[[], list[Any]],
    right: KeyType,
    right_keys: list[Any],
) -> tuple[KeyType, Any, Any]:
    """Return one type for the keys of two counts, and the new codes of each, or ``None``.

    The left counts are usually a large sum, so their keys are listed only if they must change.
    """
    if {left.kind, right.kind} in ({"text"}, {"text", "str"}):
        names = (*left.values, *right.values, left.kind, right.kind)
        kept_names = tuple(name for name in (*TEXT_KEY_TYPES, "str") if name in names)
        return make_text_type(kept_names), None, None
    if (left.kind, right.kind) == ("int", "bool") or (
        left.kind == right.kind == "timestamp" and None not in (left.zone, right.zone)
    ):
        return left, None, None
    if left.kind == "float" and right.kind in ("int", "bool"):
        floats = np.array(right_keys, float)
        if all(
            key is None or key == value
            for key, value in zip(right_keys, floats.tolist(), strict=True)
        ):
            return (
                left,
                None,
                np.ma.array(flip_float_bits(floats.view(np.int64)), mask=np.isnan(floats)),
            )
    right_type, right_codes = serialize_keys(right_keys, right)
    if left == right_type:
        return left, None, right_codes
    left_keys = list_left_keys()
    left_type, left_codes = serialize_keys(left_keys, left)
    if left_type == right_type:
        return left_type, left_codes, right_codes
    key_type, codes = _unify_values(left, left_keys, right, right_keys)
    return key_type, codes[: len(left_keys)], codes[len(left_keys) :]


def _unify_values(
    left: KeyType, left_keys: list[Any], right: KeyType, right_keys: list[Any]
) -> Recoding:
    """Return one type and codes for ``left_keys`` followed by ``right_keys``."""
    keys = parse_unresolved_keys(left_keys, left) + parse_unresolved_keys(right_keys, right)
    if "date" in (left.kind, right.kind):
        # One file may store a date as text and another as a date.
        keys = [
            dt.date.fromisoformat(key)
            if isinstance(key, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", key)
            else key
            for key in keys
        ]
    kinds = {left.kind, right.kind}
    if "text" in kinds and kinds & {"int", "float"} and any(isinstance(key, str) for key in keys):
        # A file of numbers would be text too, if it were read with the file that has text.
        text_type = left if left.kind == "text" else right
        return text_type, [None if key is None else str(key) for key in left_keys + right_keys]
    order = [*(left.values * left.ordered), *(right.values * right.ordered)]
    order += [key for key in keys if key is not None]
    return encode_keys(keys, order if left.ordered or right.ordered else None)
