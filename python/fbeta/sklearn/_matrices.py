"""Accuracy and the two confusion matrices."""

from typing import Any

import numpy as np

from .. import _core
from .._counts.matrix import divide_or_zero
from .._errors import get_error_detail, make_error, warn_at_caller
from .._libraries import is_sparse
from .._types import Array, Column
from ._errors import make_parameter_error, translate_error
from ._scores import make_samplewise_error, to_sklearn_dtype
from ._validation import (
    BOOLEAN_TYPES,
    build_sklearn_input,
    count_class_sums,
    select_labels,
    validate_array_like,
)

_LABELS_NOT_IN_TRUTH_MESSAGE = "At least one label specified must be in y_true"


def warn_single_label() -> None:
    warn_at_caller(
        "A single label was found in 'y_true' and 'y_pred'. "
        "For the confusion matrix to have the correct shape, "
        "use the 'labels' parameter to pass all known labels."
    )


def _has_integer_dtype(sample_weight: Column, dtype_code: str) -> bool:
    return (np.asarray(sample_weight).dtype.kind if dtype_code == "O" else dtype_code) in "biu"


def accuracy_score(
    y_true: Column, y_pred: Column, *, normalize: bool = True, sample_weight: Column | None = None
) -> float:
    """Return the fraction of rows whose prediction matches exactly.

    Drop-in for ``sklearn.metrics.accuracy_score``.

    Args:
        y_true: The true labels, or an indicator matrix.
        y_pred: The predicted labels, in the format of ``y_true``.
        normalize: If false, return the number of those rows instead.
        sample_weight: A weight for each row.

    >>> accuracy_score([0, 1, 2, 3], [0, 2, 1, 3])
    0.5
    """
    if not isinstance(normalize, BOOLEAN_TYPES):
        raise make_parameter_error("normalize", "a boolean", normalize)
    _, sums = count_class_sums(y_true, y_pred, sample_weight, samplewise=True)
    return sums.correct_weight / sums.total_weight if normalize else sums.correct_weight


def confusion_matrix(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Any = None,
    sample_weight: Column | None = None,
    normalize: str | None = None,
) -> Array:
    """Return the confusion matrix, with true labels as rows and predicted labels as columns.

    Drop-in for ``sklearn.metrics.confusion_matrix``.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels, in the format of ``y_true``.
        labels: The classes to include, in order. The default is all classes, sorted.
        sample_weight: A weight for each row.
        normalize: Divide by the sum of each row (``"true"``), column (``"pred"``) or ``"all"``.

    >>> confusion_matrix([0, 0, 1], [0, 1, 1])
    array([[1, 1],
           [0, 1]])
    """
    if normalize not in (None, "true", "pred", "all"):
        raise make_parameter_error("normalize", "'true', 'pred', 'all' or None", normalize)
    if labels is not None:
        validate_array_like("labels", labels)
    try:
        count_input = build_sklearn_input(y_true, y_pred, sample_weight)
        counts = count_input.count_matrix()
        counts.validate_not_empty(True)
        if counts.multilabel:
            has_sparse_input = is_sparse(y_true) or is_sparse(y_pred)
            raise (
                TypeError("Sparse data was passed, but dense data is required")
                if has_sparse_input
                else ValueError("multilabel-indicator is not supported")
            )
    except (TypeError, ValueError) as error:
        raise translate_error(error, (y_true, y_pred, sample_weight)) from None
    try:
        table = counts.to_dense(labels)
    except ValueError as error:
        raise (
            make_error(_core.ErrorKind.POS_LABEL, f"{_LABELS_NOT_IN_TRUTH_MESSAGE}: {error}")
            if get_error_detail(error).kind == _core.ErrorKind.MIXED_KINDS
            else error
        ) from None
    if labels is not None and not table.any():
        if not len(table):
            raise ValueError("'labels' should contain at least one label.")
        if (
            not counts.compute_class_sums(selected=False)
            .select(labels)
            .get_support(weighted=False)
            .any()
        ):
            raise make_error(_core.ErrorKind.POS_LABEL, _LABELS_NOT_IN_TRUTH_MESSAGE)
    if sample_weight is not None and _has_integer_dtype(sample_weight, count_input.dtype_codes[2]):
        is_exact = abs(table).max() < 2**53
        table = (
            table.astype(np.int64)
            if is_exact
            else _count_matrix_with_large_weights(y_true, y_pred, labels, sample_weight)
        )
    if len(table) == 1:
        warn_single_label()
    axis = {"true": 1, "pred": 0}.get(normalize or "")
    return (
        table
        if normalize is None
        else divide_or_zero(table, table.sum(axis=axis, keepdims=True, dtype=float))
    )


def _count_matrix_with_large_weights(
    y_true: Column, y_pred: Column, labels: Any, sample_weight: Column
) -> Array:
    """Return the exact table for integer weights that float64 would round, using 16-bit limbs."""
    weights = np.asarray(sample_weight)
    limbs = [(weights >> shift) & 0xFFFF for shift in (0, 16, 32)] + [weights >> 48]
    exact_table: Any = 0
    for limb_index, limb in enumerate(limbs):
        table = build_sklearn_input(y_true, y_pred, limb).count_matrix().to_dense(labels)
        exact_table = exact_table + (table.astype(np.int64).astype(object) << 16 * limb_index)
    if not -(2**63) <= exact_table.min() <= exact_table.max() < 2**63:
        raise ValueError("the sum of sample_weight overflows int64; pass the weights as floats")
    return np.array(exact_table, np.int64)


def multilabel_confusion_matrix(
    y_true: Column,
    y_pred: Column,
    *,
    sample_weight: Column | None = None,
    labels: Any = None,
    samplewise: bool = False,
) -> Array:
    """Return ``[[tn, fp], [fn, tp]]`` for each class or each row.

    Drop-in for ``sklearn.metrics.multilabel_confusion_matrix``.

    Args:
        y_true: The true labels, or an indicator matrix.
        y_pred: The predicted labels, in the format of ``y_true``.
        sample_weight: A weight for each row.
        labels: The classes to include, in order. The default is all classes, sorted.
        samplewise: Whether to return one matrix per multilabel row instead of per class.

    >>> multilabel_confusion_matrix([0, 0, 1], [0, 1, 1]).tolist()
    [[[1, 0], [1, 1]], [[1, 1], [0, 1]]]
    """
    if not isinstance(samplewise, BOOLEAN_TYPES):
        raise make_parameter_error("samplewise", "a boolean", samplewise)
    if labels is not None:
        validate_array_like("labels", labels)
    count_input, sums = count_class_sums(
        y_true, y_pred, sample_weight, samplewise, labels, preserve_row_order=True
    )
    if samplewise and not sums.multilabel:
        raise make_samplewise_error()
    if samplewise:
        label_count = (
            len(labels)
            if labels is not None
            else count_input.width or len(count_input.count_class_sums())
        )
        tables = sums.compute_quadrants(label_count)
    else:
        tables = (sums if labels is None else select_labels(sums, labels)).compute_quadrants()
    if (
        samplewise
        and sample_weight is not None
        and _has_integer_dtype(sample_weight, count_input.dtype_codes[2])
    ):
        tables = tables.astype(np.int64) if abs(tables).max(initial=0) < 2**63 else tables
    return to_sklearn_dtype(tables, sums).reshape(-1, 2, 2)
