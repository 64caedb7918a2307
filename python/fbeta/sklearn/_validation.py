"""Validating and counting the arguments of scikit-learn's metrics."""

from numbers import Real
from typing import Any

import numpy as np

from .. import _core
from .._inputs.rows import DEFAULT_POLICY, build_count_input, make_weight_column
from .._libraries import is_sparse
from .._types import Column
from ._errors import SPARSE_COLUMN_MESSAGE, make_parameter_error, translate_error

#: The concrete types are first, because ``isinstance`` is faster for them than for ``Real``.
NUMBER_TYPES: tuple[Any, ...] = (float, int, Real, np.bool_)
BOOLEAN_TYPES = (bool, np.bool_)


def validate_array_like(name: str, value: Any) -> None:
    if (
        isinstance(value, str)
        or not (hasattr(value, "__len__") or hasattr(value, "__array__"))
        or np.isscalar(value)
    ):
        raise make_parameter_error(name, "an array-like or None", value)


def validate_zero_division(value: Any, nan_allowed: bool = True) -> None:
    if not (
        value == "warn"
        if isinstance(value, str)
        else isinstance(value, NUMBER_TYPES)
        and (value in (0, 1) or (nan_allowed and value != value))
    ):
        raise make_parameter_error(
            "zero_division", "0, 1, nan or 'warn'" if nan_allowed else "0, 1 or 'warn'", value
        )


def select_labels(sums: _core.ClassSums, labels: Any) -> _core.ClassSums:
    try:
        return sums.select(labels)
    except ValueError as error:
        raise translate_error(error, labels=labels, column_count=len(sums)) from None


def build_sklearn_input(
    y_true: Column, y_pred: Column, sample_weight: Column | None
) -> _core.CountInput:
    """Return the input to count. Rows are matched by position, whatever their container."""
    count_input = build_count_input(
        (y_true, y_pred),
        make_weight_column(sample_weight),
        DEFAULT_POLICY,
        _core.MultilabelMode.BY_SHAPE,
    )
    if count_input.width == 1 and (is_sparse(y_true) or is_sparse(y_pred)):
        raise TypeError(SPARSE_COLUMN_MESSAGE)
    return count_input


def count_class_sums(
    y_true: Column,
    y_pred: Column,
    sample_weight: Column | None,
    samplewise: bool = False,
    labels: Any = None,
    preserve_row_order: bool = False,
) -> tuple[_core.CountInput, _core.ClassSums]:
    """Count the data in one pass, and return the input and its sums.

    With ``samplewise``, multilabel input is counted per row instead of per class.
    ``preserve_row_order`` then keeps one entry per row, in input order.
    """
    try:
        count_input = build_sklearn_input(y_true, y_pred, sample_weight)
        if not (samplewise and count_input.multilabel):
            return count_input, count_input.count_class_sums()
        # A mean over few rows can be a rounding tie in the last printed digit. Added in row
        # order, it rounds in the same direction as scikit-learn's.
        return count_input, count_input.to_samplewise(
            labels, None, preserve_row_order or len(count_input) <= 100_000
        ).count_class_sums()
    except (TypeError, ValueError) as error:
        raise translate_error(error, (y_true, y_pred, sample_weight), labels) from None
