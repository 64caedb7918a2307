"""The ``dtypes`` argument: validating it, and converting the columns of a batch to its types.

Only the distinct values of a batch are converted.
"""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._errors import format_truncated_list, make_row_error, prefix_errors
from .._inputs.adapters import adapt_column, adapt_typed_column, get_shape
from .._inputs.group_index import index_groups
from .._inputs.group_keys import EncodedKeys
from .._inputs.key_types import KeyType, encode_keys, flip_float_bits
from .._inputs.wrapper import Wrapper, unwrap_values
from .._types import Column
from .column_roles import get_column_role
from .type_inference import extend_label_policy
from .value_conversion import DTYPE_BY_NAME, convert_value

Dtypes = Mapping[str, type | str] | None


class ColumnType(NamedTuple):
    """The declared type of a column in one role."""

    name: str
    dtype: type
    #: See ``get_column_role``.
    role: str
    #: Whether each row has several labels, which only a text file's reader converts.
    has_label_lists: bool

    @property
    def is_numeric(self) -> bool:
        return self.dtype in (int, float)

    @property
    def is_converted_by_scan(self) -> bool:
        """Whether ``TextTypes`` is enough to give a label column of a text file this type."""
        return self.dtype is str or self.has_label_lists

    def convert(self, values: Column, ignore: Sequence[Any], rows_before: int | None) -> Column:
        """Return ``values`` as this type. Strings in ``ignore`` are valid in a label column."""
        if self.role == "id" and self.dtype is str:  # typed ids already match their text
            return values
        column = adapt_typed_column(values, self.name)
        is_flat = len(get_shape(column)) == 1 and not getattr(column, "is_ragged", False)
        if self.role == "number" and not _contains_strings(column):
            self._validate_numbers(column, rows_before if is_flat else None)
            return values
        if self.has_label_lists or not is_flat:
            self._validate_lists(column)
            return values
        if self.dtype is str and _contains_strings(column):
            return values
        with prefix_errors(f"the column {self.name!r}"):
            index, _ = index_groups([values], "by", True)
        group_indices, converted = index.counts.get_indices(), []
        for group_index, value in enumerate(index.list_key_column(0)):
            try:
                converted.append(self._convert_value(value, ignore))
            except ValueError, TypeError, OverflowError:
                row = int(np.argmax(group_indices == group_index))
                raise self._make_error(value, row, rows_before) from None
        return self._build_column(converted, group_indices)

    def _convert_value(self, value: Any, ignore: Sequence[Any]) -> Any:
        if self.role == "label" and isinstance(value, str) and value in ignore:
            return _core.IGNORED_TOKEN_LABEL if self.is_numeric else value
        value = convert_value(value, self.dtype)
        if value is None or self.role in ("key", "number"):
            return value
        # The core's labels and ids are whole numbers or strings.
        is_text = self.dtype is dt.date or (self.role == "id" and not value.is_integer())
        return str(value) if is_text else value

    def _build_column(self, values: list[Any], indices: Any) -> Column:
        """Return the column that has ``values[index]`` for each of ``indices``."""
        if self.role == "number":
            return np.array(values, float)[indices]
        if self.role != "key":
            return _core.Column.from_codes(indices, values, self.name)
        codes: Any
        if self.dtype is float:  # encode_keys would make whole numbers integers
            floats = np.array(values, float) + 0.0
            key_type = KeyType("float")
            codes = np.ma.array(flip_float_bits(floats.view(np.int64)), mask=np.isnan(floats))
        else:
            key_type, codes = encode_keys(values)
        column = _core.Column.from_codes(indices, adapt_column(codes, "by"), "by")
        return EncodedKeys(column, key_type)

    def _validate_numbers(self, column: Any, rows_before: int | None) -> None:
        if self.dtype is int:
            floats = _core.Column.from_dense(column, self.name).to_floats()
            if (is_invalid := np.isinf(floats) | (np.trunc(abs(floats)) < abs(floats))).any():
                row = int(is_invalid.argmax())
                raise self._make_error(float(floats[row]), row, rows_before)

    def _validate_lists(self, column: Any) -> None:
        label = _core.find_first_label(column)
        if label is not None and isinstance(label, str) == self.is_numeric:
            raise ValueError(
                f"dtypes[{self.name!r}] is {self.dtype.__name__}, but the column {self.name!r} has "
                f"lists with values such as {label!r}, which dtypes does not convert; convert them "
                "in the source"
            )

    def _make_error(self, value: Any, row: int, rows_before: int | None) -> ValueError:
        location = "" if rows_before is None else f" at row {rows_before + row}"
        return make_row_error(
            f"the column {self.name!r} has {value!r}{location}, which cannot be converted to "
            f"{self.dtype.__name__}; correct the value, or change dtypes[{self.name!r}]",
            None if rows_before is None else rows_before + row,
        )


def _contains_strings(column: Any) -> bool:
    """Return whether an adapted ``column`` has strings that encode no other Arrow type."""
    if getattr(column, "key_type", None) or getattr(getattr(column, "dtype", 0), "kind", 0) == "M":
        return False
    return _core.get_dtype_code(column) == "O" and isinstance(_core.find_first_label(column), str)


def extend_policy_for_dtypes(
    policy: _core.LabelPolicy, column_types: Iterable[ColumnType]
) -> _core.LabelPolicy:
    """Return ``policy`` extended to the number that an ignored string is converted to."""
    has_numeric_labels = any(
        column_type.role == "label" and column_type.is_numeric for column_type in column_types
    )
    return extend_label_policy(policy, has_numeric_labels)


def parse_dtypes(dtypes: Dtypes, names: Sequence[str]) -> dict[str, type]:
    """Validate ``dtypes`` for a call that reads the columns ``names``."""
    if dtypes is None:
        return {}
    if not isinstance(dtypes, Mapping):
        raise TypeError(
            "dtypes must be a mapping from column name to type, such as {'zip': str}, "
            f"got {type(dtypes).__name__}"
        )
    parsed = {}
    for name, dtype in dtypes.items():
        if name not in names:
            raise ValueError(
                f"dtypes names the column {name!r}, which this call does not read; it reads "
                f"{format_truncated_list(list(dict.fromkeys(names)), 64)}"
            )
        parsed[name] = DTYPE_BY_NAME.get(dtype, dtype) if isinstance(dtype, str) else dtype
        if not any(parsed[name] is known_dtype for known_dtype in DTYPE_BY_NAME.values()):
            raise ValueError(
                f"dtypes[{name!r}] must be str, int, float or datetime.date, got {dtype!r}"
            )
    return parsed  # type: ignore[return-value]


def list_column_types(
    dtypes: Mapping[str, type],
    specs: Sequence[Any],
    arguments: Sequence[str],
    multilabel: bool | None,
) -> dict[int, ColumnType]:
    """Return the type of each of ``specs`` that ``dtypes`` names, by its index."""
    column_types = {}
    for index, (spec, argument) in enumerate(zip(specs, arguments, strict=True)):
        if (dtype := dtypes.get(name := unwrap_values(spec))) is None:
            continue
        role = get_column_role(spec, argument)
        has_label_lists = role == "label" and (isinstance(spec, Wrapper) or bool(multilabel))
        column_type = column_types[index] = ColumnType(name, dtype, role, has_label_lists)
        if role == "number" and not column_type.is_numeric:
            raise ValueError(
                f"dtypes[{name!r}] is {dtype.__name__}, but {argument} reads that column as "
                "numbers; pass int or float"
            )
        if has_label_lists and dtype is dt.date:
            raise ValueError(
                f"dtypes[{name!r}] is date, but {argument} has several labels in a row; pass str"
            )
    return column_types
