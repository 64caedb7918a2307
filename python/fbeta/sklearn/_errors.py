"""Errors and warnings with scikit-learn's types and messages, because callers match on both."""

import functools
import importlib
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np

from .. import _core
from .._errors import UndefinedMetricWarning, get_error_detail, warn_at_caller
from .._inputs.adapters import adapt_column, get_shape
from .._inputs.wrapper import Wrapper
from .._libraries import is_sparse
from .._types import Column

SPARSE_COLUMN_MESSAGE = "Sparse input is only supported when targets are of multilabel type"


class InvalidParameterError(ValueError, TypeError):
    """Fallback for scikit-learn's class of this name, if scikit-learn is not installed."""


@functools.cache
def _get_sklearn_class(module_name: str, fallback_class: type) -> Any:
    """Return scikit-learn's class with the name of ``fallback_class``, if it is installed."""
    try:
        return getattr(importlib.import_module(module_name), fallback_class.__name__)
    except ImportError:
        return fallback_class


def make_parameter_error(name: str, expected: str, value: object) -> Exception:
    error: Exception = _get_sklearn_class("sklearn.utils._param_validation", InvalidParameterError)(
        f"The {name!r} parameter must be {expected}. Got {value!r} instead."
    )
    return error


def warn_as_undefined(message: str) -> None:
    """Emit ``message`` as scikit-learn's ``UndefinedMetricWarning``."""
    warn_at_caller(message, _get_sklearn_class("sklearn.exceptions", UndefinedMetricWarning))


def warn_zero_division(measure: str, samplewise: bool, is_single_score: bool) -> None:
    """Emit scikit-learn's warning that ``measure`` has a zero denominator."""
    empty_set = {
        "precision": "predicted",
        "recall": "true",
        "f-score": "true nor predicted",
        "jaccard": "true or predicted",
    }[measure]
    scored_unit, counted_unit = ("samples", "labels") if samplewise else ("labels", "samples")
    warn_as_undefined(
        f"{measure.capitalize()} is ill-defined and being set to 0.0 "
        f"{'due to' if is_single_score else f'in {scored_unit} with'} "
        f"no {empty_set} {counted_unit}. "
        "Use `zero_division` parameter to control this behavior."
    )


def translate_error(
    error: Exception,
    inputs: Sequence[Column] = (),
    labels: Any = None,
    column_count: int | None = None,
) -> Exception:
    """Return the core's ``error``, prefixed with scikit-learn's message for the same problem."""
    if isinstance(error, TypeError):
        parameter_error: Exception = _get_sklearn_class(
            "sklearn.utils._param_validation", InvalidParameterError
        )(str(error))
        return parameter_error
    error_kind, argument, problem, _ = get_error_detail(error)
    prefix = {
        _core.ErrorKind.EMPTY: (
            "Found empty input array (e.g., `y_true` or `y_pred`) "
            "while a minimum of 1 sample is required"
        ),
        _core.ErrorKind.MISSING: f"Input {argument} contains NaN",
        _core.ErrorKind.WEIGHT: f"Input {argument} contains NaN",
        _core.ErrorKind.RAGGED: (
            "You appear to be using a legacy multi-label data representation; "
            "wrap it in fbeta.label_sets"
        ),
        _core.ErrorKind.INFINITE: f"Input {argument} contains infinity or a value too large",
        _core.ErrorKind.MIXED_KINDS: "Mix of label input types (string and number)",
    }.get(error_kind or _core.ErrorKind.OTHER)
    if error_kind == _core.ErrorKind.LENGTH:
        lengths = [
            len(values)
            if isinstance(values, Sized) and not is_sparse(values)
            else get_shape(adapt_column(values, ""))[0]
            for values in inputs
            if values is not None
        ]
        prefix = f"Found input variables with inconsistent numbers of samples: {lengths}"
    elif error_kind == _core.ErrorKind.WEIGHT_SHAPE:
        prefix = "Sample weights must be 1D array or scalar"
    elif error_kind in (
        _core.ErrorKind.SHAPE,
        _core.ErrorKind.FRACTION,
        _core.ErrorKind.INDICATOR,
        _core.ErrorKind.NOT_MULTILABEL,
    ) and not any(isinstance(values, Wrapper) for values in inputs):
        truth_type, pred_type = map(get_target_type, inputs[:2])
        if "sparse column" in (truth_type, pred_type):
            return TypeError(SPARSE_COLUMN_MESSAGE)
        prefix = (
            f"{truth_type} is not supported"
            if truth_type == pred_type
            else "Classification metrics can't handle a mix of "
            f"{truth_type} and {pred_type} targets"
        )
    elif error_kind == _core.ErrorKind.COLUMN and np.asarray(labels).dtype.kind in "iu":
        max_label, last_index = np.max(labels), (column_count or np.shape(inputs[0])[1]) - 1
        actual = (
            f"{max_label} > {last_index}" if max_label > last_index else f"{np.min(labels)} < 0"
        )
        prefix = f"All labels must be in [0, n labels) for multilabel targets. Got {actual}"
    # The core's remedy is omitted, because it may name options that the drop-ins do not have.
    return error if prefix is None else ValueError(f"{prefix}. Here, {problem}.")


def get_target_type(values: Column) -> str:
    """Return scikit-learn's ``type_of_target`` name for ``values``. Used only in error messages."""
    if is_sparse(values):
        if values.shape[1:] in ((), (1,)):
            return "sparse column"
        array, has_multiple_columns = values.tocoo().data, True
    else:
        array = np.asarray(values)
        has_multiple_columns = array.ndim == 2 and array.shape[1] > 1
    suffix = "-multioutput" if has_multiple_columns else ""
    if array.dtype.kind == "f" and (array != np.round(array)).any():
        return f"continuous{suffix}"
    distinct_values = set(array.ravel().tolist())
    if len(distinct_values) > 2 or (
        has_multiple_columns
        and sum(
            isinstance(value, str) or value > 0 for value in distinct_values if value is not None
        )
        > 1
    ):
        return f"multiclass{suffix}"
    return "multilabel-indicator" if has_multiple_columns else "binary"
