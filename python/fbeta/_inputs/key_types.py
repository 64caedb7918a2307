"""Types of group keys. The core stores integer or string codes, which ``KeyType`` decodes."""

import datetime as dt
import json
import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from .._libraries import import_optional_module, is_instance_of
from .._types import Array
from .adapters import is_missing

_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)
_DATETIME_DTYPE_BY_KIND = {"date": "M8[D]", "timestamp": "M8[us]"}


class KeyType(NamedTuple):
    #: "bool", "int" or "str"; "float", "date" or "timestamp", stored as order-preserving
    #: integers; "listed", stored as indices into ``values``; "none" if every key is missing;
    #: or one of the unresolved kinds of ``key_unification``, stored as strings.
    kind: str
    zone: str | None = None
    values: tuple[Any, ...] = ()
    #: Whether ``values`` have an explicit order, as in an ordered categorical, or are sorted.
    ordered: bool = False

    def decode_to_array(self, codes: Array) -> Array:
        """Return the keys that ``codes`` encode, in UTC if they have a time zone."""
        if self.kind == "listed":
            keys: Array = np.fromiter(self.values, object, len(self.values))[codes]
            return keys
        if self.kind == "float":
            return flip_float_bits(codes).view(np.float64)
        if self.kind in _DATETIME_DTYPE_BY_KIND:
            return codes.view(_DATETIME_DTYPE_BY_KIND[self.kind])
        return codes.astype(bool) if self.kind == "bool" else codes

    def to_list(self, codes: Array, nulls: Array) -> list[Any]:
        """Return the keys that ``codes`` encode as Python values, and ``None`` at ``nulls``."""
        keys: list[Any] = self.decode_to_array(codes).tolist()
        if self.zone is not None:
            zone = parse_time_zone(self.zone)
            keys = [_to_local_time(key, zone) for key in keys]
        for index in np.flatnonzero(nulls).tolist():
            keys[index] = None
        return keys

    def to_state(self) -> dict[str, Any]:
        return self._asdict() | {
            "values": [json.dumps(serialize_key(value)) for value in self.values]
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        values = tuple(deserialize_key(*json.loads(value)) for value in state["values"])
        if state["zone"] is not None:
            parse_time_zone(state["zone"])
        if not isinstance(state["ordered"], bool):
            raise ValueError(f"ordered must be true or false, got {state['ordered']!r}")
        return cls(state["kind"], state["zone"], values, state["ordered"])

    def validate_codes(self, codes: Array, nulls: Array) -> None:
        """Raise ``ValueError`` if deserialized ``codes`` are invalid for this key type."""
        present_codes, kind = codes[~nulls], self.kind
        is_valid: Any
        if kind == "none":
            is_valid = not len(present_codes)
        elif kind == "listed":
            is_valid = (
                present_codes.dtype.kind == "i"
                and ((present_codes >= 0) & (present_codes < len(self.values))).all()
            )
        else:
            dtype_kinds_by_kind = {"str": "O", "text": "O", "int": "iuO"} | dict.fromkeys(
                ["bool", "float", *_DATETIME_DTYPE_BY_KIND], "i"
            )
            is_valid = present_codes.dtype.kind in dtype_kinds_by_kind[kind] or not len(
                present_codes
            )
        if not is_valid or (self.zone is not None and kind != "timestamp"):
            raise ValueError(f"the key codes or zone={self.zone!r} are invalid for kind={kind!r}")


def _to_local_time(utc_time: dt.datetime, zone: dt.tzinfo) -> dt.datetime:
    """Convert a naive ``utc_time`` to ``zone``, or to a fixed offset in an hour that repeats.

    Python considers the two occurrences of such an hour equal if they share a ``tzinfo``.
    """
    time = utc_time.replace(tzinfo=dt.UTC).astimezone(zone)
    offset = time.utcoffset() or dt.timedelta()
    is_repeated = time.replace(fold=1 - time.fold).utcoffset() != offset
    return time.astimezone(dt.timezone(offset)) if is_repeated else time


def make_hashable(key: Any) -> Any:
    """Return ``key`` normalized for hashing: aware times in UTC, 0-D tensors as scalars."""
    if isinstance(key, dt.datetime):
        return key if key.tzinfo is None else key.astimezone(dt.UTC)
    if isinstance(key, tuple):
        return tuple(map(make_hashable, key))
    return key.item() if _is_scalar_tensor(key) else key


def _is_scalar_tensor(value: Any) -> bool:
    return getattr(value, "ndim", None) == 0 and not isinstance(value, np.generic)


def flip_float_bits(bits: Array) -> Array:
    """Map float64 ``bits`` to integers that sort as the floats do. It is its own inverse."""
    return np.where(bits < 0, bits ^ np.int64(2**63 - 1), bits)


def parse_time_zone(name: str) -> Any:
    import zoneinfo

    if name[0] in "+-":
        return dt.datetime.strptime(name, "%z").tzinfo
    return dt.UTC if name == "UTC" else zoneinfo.ZoneInfo(name)


def get_zone_name(zone: Any) -> str:
    """Return a name for ``parse_time_zone``. The fallback, UTC, preserves the instants."""
    if offset := re.search(r"[+-]\d\d:\d\d$", str(zone)):
        return offset[0]
    return str(zone) if re.fullmatch(r"[A-Z]\w+/[\w/+-]+", str(zone)) else "UTC"


def encode_float_keys(floats: Array, nulls: Any) -> tuple[KeyType, Any]:
    """Return the key type and codes of ``floats``.

    If all are integral the type is "int", since pandas converts integers to floats to store NaN.
    """
    nulls = nulls | np.isnan(floats)
    floats = np.where(nulls, 0, floats).astype(np.float64) + 0.0
    if ((floats == np.trunc(floats)) & (abs(floats) < 2**63)).all():
        return KeyType("int"), np.ma.array(floats.astype(np.int64), mask=nulls)
    return KeyType("float"), np.ma.array(flip_float_bits(floats.view(np.int64)), mask=nulls)


def encode_keys(values: Sequence[Any], order: Sequence[Any] | None = None) -> tuple[KeyType, Any]:
    """Return the key type and codes of ``values``. ``order`` lists ordered categories, if any."""
    has_only_plain_values = set(map(type, values)) <= {int, str, type(None)}
    values = list(values if has_only_plain_values else map(to_python_scalar, values))
    present_values = [value for value in values if value is not None]
    nulls = np.array([value is None for value in values], bool)

    def are_all_instances(*value_types: type) -> bool:
        return order is None and all(
            issubclass(value_type, value_types) for value_type in set(map(type, present_values))
        )

    def build_codes(encode_value: Any) -> Any:
        return np.ma.array(
            [0 if value is None else encode_value(value) for value in values], np.int64, mask=nulls
        )

    if are_all_instances(str) or (
        are_all_instances(Integral)
        and -(2**63) <= min(present_values) <= max(present_values) < 2**64
    ):
        return KeyType(
            "none"
            if not present_values
            else "str"
            if are_all_instances(str)
            else "bool"
            if are_all_instances(bool)
            else "int"
        ), values
    if are_all_instances(int, float) and all(float(value) == value for value in present_values):
        return encode_float_keys(np.array(values, float), nulls)
    if (
        are_all_instances(dt.datetime)
        and len({value.tzinfo is None for value in present_values}) == 1
    ):
        zone = present_values[0].tzinfo
        epoch = _EPOCH if zone is None else _EPOCH.replace(tzinfo=dt.UTC)
        if any(getattr(value, "nanosecond", 0) for value in present_values):
            raise make_precision_error()
        return KeyType("timestamp", None if zone is None else get_zone_name(zone)), build_codes(
            lambda value: (make_hashable(value) - epoch) // _MICROSECOND
        )
    if are_all_instances(dt.date) and not any(
        isinstance(value, dt.datetime) for value in present_values
    ):
        return KeyType("date"), build_codes(lambda value: (value - _EPOCH.date()).days)
    try:
        categories = tuple(
            sorted(set(present_values))
            if order is None
            else dict.fromkeys(map(to_python_scalar, order))
        )
    except TypeError:
        value_types = " and ".join(sorted({type(value).__name__ for value in present_values}))
        raise ValueError(
            f"by has keys that cannot be put in order ({value_types}); convert all keys to one kind"
        ) from None
    return KeyType("listed", None, categories, order is not None), build_codes(
        {value: index for index, value in enumerate(categories)}.__getitem__
    )


def make_precision_error() -> ValueError:
    return ValueError("by has times finer than a microsecond; round them, as to the day or hour")


def to_python_scalar(value: Any) -> Any:
    """Convert a numpy, tensor or pyarrow scalar to a Python value, or ``None`` if missing."""
    if (
        isinstance(value, (np.datetime64, np.timedelta64))
        and np.datetime_data(value.dtype)[0] == "ns"
    ):
        rounded = value.astype(f"{value.dtype.kind}8[us]")
        if rounded != value and not np.isnat(value):
            raise make_precision_error()
        value = rounded
    if isinstance(value, np.generic) or _is_scalar_tensor(value):
        value = value.item()
    elif hasattr(value, "as_py"):
        value = value.as_py()
    return None if is_missing(value) else value.decode() if isinstance(value, bytes) else value


def serialize_key(value: Any) -> list[Any]:
    """Return ``value`` as a JSON list: a type tag, then its fields."""
    if isinstance(value, (bool, int, float, str)):
        return ["plain", value]
    if is_instance_of(value, "pandas", "Interval"):
        return [
            "Interval",
            serialize_key(to_python_scalar(value.left)),
            serialize_key(to_python_scalar(value.right)),
            value.closed,
        ]
    if is_instance_of(value, "pandas", "Period"):
        return ["Period", value.ordinal, value.freqstr]
    if isinstance(value, tuple):
        return ["tuple", *map(serialize_key, value)]
    if isinstance(value, dt.timedelta):
        return ["timedelta", value // _MICROSECOND]
    for time_type in (dt.datetime, dt.date, dt.time):
        if isinstance(value, time_type):
            return [time_type.__name__, value.isoformat()]
    if is_instance_of(value, "decimal", "Decimal") or is_instance_of(value, "uuid", "UUID"):
        return ["UUID" if hasattr(value, "hex") else "Decimal", str(value)]
    raise ValueError(
        f"keys of type {type(value).__name__} cannot be saved; "
        "convert them to strings before counting"
    )


def deserialize_key(tag: str, *fields: Any) -> Any:
    match tag:
        case "plain":
            return fields[0]
        case "Interval":
            pandas, endpoints = (
                import_optional_module("pandas", ""),
                [deserialize_key(*endpoint) for endpoint in fields[:2]],
            )
            pandas_type_by_type = {dt.datetime: pandas.Timestamp, dt.timedelta: pandas.Timedelta}
            return pandas.Interval(
                *(
                    pandas_type_by_type.get(type(endpoint), type(endpoint))(endpoint)
                    for endpoint in endpoints
                ),
                fields[2],
            )
        case "Period":
            return import_optional_module("pandas", "").Period(ordinal=fields[0], freq=fields[1])
        case "tuple":
            return tuple(deserialize_key(*element) for element in fields)
        case "timedelta":
            return fields[0] * _MICROSECOND
        case "datetime" | "date" | "time":
            return getattr(dt, tag).fromisoformat(fields[0])
        case "Decimal" | "UUID":
            return getattr(import_optional_module(tag.lower(), ""), tag)(fields[0])
    raise ValueError(f"a key has the unknown type {tag!r}")
