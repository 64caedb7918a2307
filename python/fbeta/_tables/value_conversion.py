"""Converting one value to a type that ``dtypes`` names."""

import datetime as dt
import math
import re
from collections.abc import Callable
from numbers import Number
from typing import Any

from .. import _core
from .._libraries import is_instance_of

_INTEGER = re.compile(r"([+-]?[0-9]+)(\.0*)?")
_FLOAT = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


def convert_value(value: Any, dtype: type) -> Any:
    """Return ``value`` as ``dtype``, or ``None`` if it is missing.

    Raise ``ValueError`` if text does not parse, or if the conversion would lose information.
    """
    if isinstance(value, str) and dtype is not str:
        value = value.strip()
        if dtype is int and value.isascii() and value.isdigit():
            return int(value)
        if _core.parse_identifier(value) is None:
            return None
    return None if value is None else CONVERTER_BY_DTYPE[dtype](value)


def _convert_to_string(value: Any) -> str:
    if isinstance(value, str) or is_instance_of(value, "uuid", "UUID"):
        return str(value)
    if isinstance(value, dt.date):
        return _convert_to_date(value).isoformat()
    if isinstance(value, bool):
        raise ValueError("a boolean has several notations")
    return str(_convert_to_integer(value))


def _convert_to_integer(value: Any) -> int:
    if isinstance(value, str):
        match = _INTEGER.fullmatch(value)
        value = int(match[1]) if match else _core.parse_identifier(value)
    number: Any = value
    if not isinstance(value, Number) or not math.isfinite(number) or int(number) != number:
        raise ValueError("not a whole number")
    return int(number)


def _convert_to_float(value: Any) -> float:
    if isinstance(value, str):
        value = float(value) if _FLOAT.fullmatch(value) else _core.parse_identifier(value)
    number: Any = value
    if not isinstance(value, Number) or (isinstance(value, int) and float(value) != value):
        raise ValueError("not a number that float64 represents")
    return float(number)


def _convert_to_date(value: Any) -> dt.date:
    if isinstance(value, str):
        value = dt.datetime.fromisoformat(value)
    if isinstance(value, dt.datetime):
        if value.tzinfo is not None or value.time() != dt.time():
            raise ValueError("a timestamp with a zone or a time of day")
        return value.date()
    if not isinstance(value, dt.date):
        raise ValueError("not a date")
    return value


CONVERTER_BY_DTYPE: dict[type, Callable[[Any], Any]] = {
    str: _convert_to_string,
    int: _convert_to_integer,
    float: _convert_to_float,
    dt.date: _convert_to_date,
}
DTYPE_BY_NAME = {dtype.__name__: dtype for dtype in CONVERTER_BY_DTYPE}
