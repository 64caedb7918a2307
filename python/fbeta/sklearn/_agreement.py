"""Balanced accuracy, the Matthews correlation coefficient and Cohen's kappa."""

import math
from typing import Any

import numpy as np

from .. import _core
from .._errors import get_error_detail, warn_at_caller
from .._types import Column
from ._errors import make_parameter_error, warn_as_undefined
from ._matrices import confusion_matrix, warn_single_label
from ._validation import BOOLEAN_TYPES, NUMBER_TYPES, count_class_sums


def _count_class_stats(y_true: Column, y_pred: Column, sample_weight: Column | None) -> list[Any]:
    """Return the true positives, the predicted counts and the support, as a list each."""
    sums = count_class_sums(y_true, y_pred, sample_weight)[1]
    if sums.multilabel:
        raise ValueError("multilabel-indicator is not supported")
    if len(sums) == 1:
        warn_single_label()
    return [
        sums.get_tp().tolist(),
        sums.get_predicted().tolist(),
        sums.get_support().tolist(),
    ]


def balanced_accuracy_score(
    y_true: Column, y_pred: Column, *, sample_weight: Column | None = None, adjusted: bool = False
) -> float:
    """Return the mean recall of the classes in ``y_true``.

    Drop-in for ``sklearn.metrics.balanced_accuracy_score``.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels, in the format of ``y_true``.
        sample_weight: A weight for each row.
        adjusted: Whether to rescale the score so that random predictions score 0.

    >>> balanced_accuracy_score([0, 0, 0, 1], [0, 0, 0, 0])
    0.5
    """
    if not isinstance(adjusted, BOOLEAN_TYPES):
        raise make_parameter_error("adjusted", "a boolean", adjusted)
    tp, _, support = _count_class_stats(y_true, y_pred, sample_weight)
    recalls = [
        class_tp / class_support
        for class_tp, class_support in zip(tp, support, strict=True)
        if class_support
    ]
    if len(recalls) < len(tp):
        warn_at_caller("y_pred contains classes not in y_true")
    if not recalls:
        return math.nan
    score, chance_score = math.fsum(recalls) / len(recalls), 1 / len(recalls)
    return float(np.float64(score - chance_score) / (1 - chance_score)) if adjusted else score


def matthews_corrcoef(
    y_true: Column, y_pred: Column, *, sample_weight: Column | None = None
) -> float:
    """Return the Matthews correlation coefficient of ``y_true`` and ``y_pred``.

    Drop-in for ``sklearn.metrics.matthews_corrcoef``.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels, in the format of ``y_true``.
        sample_weight: A weight for each row.

    >>> matthews_corrcoef([1, 1, 0, 0], [1, 1, 0, 0])
    1.0
    """
    tp, predicted, support = _count_class_stats(y_true, y_pred, sample_weight)
    if isinstance(tp[0], float):
        # Exact arithmetic avoids catastrophic cancellation if one class has almost all rows.
        from fractions import Fraction

        tp, predicted, support = (
            list(map(Fraction, counts)) for counts in (tp, predicted, support)
        )

    def compute_covariance(left: list[Any], right: list[Any], diagonal_sum: Any) -> Any:
        return diagonal_sum * sum(right) - sum(x * y for x, y in zip(left, right, strict=True))

    covariance = compute_covariance(predicted, support, sum(tp))
    variance_product = compute_covariance(
        predicted, predicted, sum(predicted)
    ) * compute_covariance(support, support, sum(support))
    return (
        math.sqrt(min(covariance**2 / variance_product, 1)) * (1 if covariance >= 0 else -1)
        if variance_product > 0
        else 0.0
    )


def cohen_kappa_score(
    y1: Column,
    y2: Column,
    *,
    labels: Any = None,
    weights: str | None = None,
    sample_weight: Column | None = None,
    replace_undefined_by: float = np.nan,
) -> float:
    """Return Cohen's kappa, the chance-corrected agreement of two raters.

    Drop-in for ``sklearn.metrics.cohen_kappa_score``.

    Args:
        y1: The labels of the first rater.
        y2: The labels of the second rater.
        labels: The classes to include, in order. The default is all classes, sorted.
        weights: The cost of a disagreement: ``"linear"``, ``"quadratic"`` or ``None`` (constant).
        sample_weight: A weight for each row.
        replace_undefined_by: The result if kappa is undefined.

    >>> cohen_kappa_score([0, 0, 1, 1], [0, 0, 1, 0])
    0.5
    """
    if weights not in (None, "linear", "quadratic"):
        raise make_parameter_error("weights", "'linear', 'quadratic' or None", weights)
    if not isinstance(replace_undefined_by, NUMBER_TYPES) or abs(replace_undefined_by) > 1:
        raise make_parameter_error(
            "replace_undefined_by", "a float in the range [-1.0, 1.0] or nan", replace_undefined_by
        )
    try:
        table = confusion_matrix(y1, y2, labels=labels, sample_weight=sample_weight).astype(float)
    except ValueError as error:
        if get_error_detail(error).kind != _core.ErrorKind.POS_LABEL:
            raise
        raise ValueError("At least one label in `labels` must be present in `y1`.") from None
    indices = np.arange(len(table))
    costs = (
        abs(indices[:, None] - indices) ** (2 if weights == "quadratic" else 1)
        if weights
        else indices[:, None] != indices
    )
    total, expected_cost = table.sum(), table.sum(axis=1) @ costs @ table.sum(axis=0)
    if total and expected_cost:
        return float(1 - (costs * table).sum() * total / expected_cost)
    reason = (
        "`y1`, `y2` and `labels` have only one label in common."
        if total
        else "`y2` contains no labels that are present in both `y1` and `labels`."
    )
    warn_as_undefined(
        f"{reason} `cohen_kappa_score` is undefined, "
        f"and is {replace_undefined_by} by `replace_undefined_by`."
    )
    return float(replace_undefined_by)
