"""Precision, recall, F-beta and the Jaccard index."""

import math
from collections.abc import Collection
from typing import Any, Literal, overload

import numpy as np

from .. import _core
from .._errors import warn_at_caller
from .._options import ScoreOptions
from .._types import Array, Average, Column
from ._errors import make_parameter_error, warn_zero_division
from ._validation import (
    NUMBER_TYPES,
    count_class_sums,
    select_labels,
    validate_array_like,
    validate_zero_division,
)

_AVERAGES = ("binary", "macro", "micro", "weighted", "samples", None)
_POS_LABEL_TYPES = (int, str, type(None), *NUMBER_TYPES)
ALL_MEASURES = ("precision", "recall", "f-score")


def _count_selected_classes(
    y_true: Column,
    y_pred: Column,
    labels: Any,
    pos_label: Any,
    average: str | None,
    sample_weight: Column | None,
    zero_division: Any,
) -> _core.ClassSums:
    """Validate the arguments, count the rows and return the sums of the classes to score."""
    if average not in _AVERAGES:
        raise make_parameter_error("average", f"one of {_AVERAGES}", average)
    if not isinstance(pos_label, _POS_LABEL_TYPES):
        raise make_parameter_error("pos_label", "a number, a string or None", pos_label)
    if zero_division.__class__ is not str or zero_division != "warn":
        validate_zero_division(zero_division)
    if labels is not None:
        validate_array_like("labels", labels)
    _, sums = count_class_sums(y_true, y_pred, sample_weight, average == "samples", labels)
    if average == "binary":
        positive_sums = sums.select_binary(pos_label)
        if positive_sums is None:
            raise _make_not_binary_error(sums, pos_label)
        return positive_sums
    if pos_label != 1 and pos_label is not None:
        warn_at_caller(
            f"Note that pos_label (set to {pos_label!r}) is ignored when average != 'binary' "
            f"(got {average!r}). "
            "You may use labels=[pos_label] to specify a single positive class."
        )
    if average == "samples" and not sums.multilabel:
        raise make_samplewise_error()
    return sums if labels is None or average == "samples" else select_labels(sums, labels)


def make_samplewise_error() -> ValueError:
    return ValueError("Samplewise metrics are not available outside of multilabel classification.")


def _make_not_binary_error(sums: _core.ClassSums, pos_label: Any) -> ValueError:
    if not sums.multilabel and len(sums) <= 2:
        return ValueError(
            f"pos_label={pos_label} is not a valid label. "
            f"It should be one of {np.array(sums.labels.tolist())}"
        )
    target_type, extra_choices = (
        ("multilabel-indicator", ["samples"]) if sums.multilabel else ("multiclass", [])
    )
    choices = [None, "micro", "macro", "weighted", *extra_choices]
    return ValueError(
        f"Target is {target_type} but average='binary'. "
        f"Please choose another average setting, one of {choices}."
    )


def _compute_measure(
    sums: _core.ClassSums,
    measure: str,
    beta: Any,
    average: str | None,
    zero_division: Any,
    should_warn: bool = True,
) -> float | Array:
    """Return ``measure`` as a float, or as an array by class if ``average`` is ``None``."""
    core_average = "micro" if average == "binary" else average or "macro"
    options = ScoreOptions(
        _core.Measure.JACCARD if measure == "jaccard" else beta,
        core_average,
        zero_division=zero_division,
    )
    value, undefined_labels = (
        sums.score_classes(options) if average is None else sums.score(options)
    )
    if undefined_labels is not None and should_warn:
        samplewise = average == "samples"
        warn_zero_division(
            measure,
            samplewise,
            average == "micro" or (sums.row_count if samplewise else len(sums)) == 1,
        )
    return value


def _validate_beta(beta: Any) -> bool:
    """Validate ``beta``, and return whether F-beta differs from both precision and recall."""
    if not isinstance(beta, NUMBER_TYPES) or not beta >= 0:
        raise make_parameter_error("beta", "a float in the range [0.0, inf]", beta)
    return bool(beta != 0 and beta != math.inf)


def compute_precision_recall_fscore(
    sums: _core.ClassSums,
    beta: Any,
    average: str | None,
    zero_division: Any,
    warn_for: Collection[str] = ALL_MEASURES,
) -> tuple[Any, Any, Any]:
    return (
        _compute_measure(sums, "precision", 0.0, average, zero_division, "precision" in warn_for),
        _compute_measure(sums, "recall", math.inf, average, zero_division, "recall" in warn_for),
        _compute_measure(
            sums,
            "f-score",
            beta,
            average,
            zero_division,
            "f-score" in warn_for and 0 < beta < math.inf,
        ),
    )


def to_sklearn_dtype(counts: Array, sums: _core.ClassSums) -> Array:
    """Return ``counts``, as floats for single-label input with no true positive.

    scikit-learn returns float counts in that case.
    """
    return counts if sums.multilabel or sums.has_true_positive else counts.astype(np.float64)


@overload
def precision_recall_fscore_support(
    y_true: Column,
    y_pred: Column,
    *,
    beta: float = 1.0,
    labels: Any = None,
    pos_label: Any = 1,
    average: Literal["warn"] | None = "warn",
    warn_for: Collection[str] = ALL_MEASURES,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> tuple[Array, Array, Array, Array]: ...
@overload
def precision_recall_fscore_support(
    y_true: Column,
    y_pred: Column,
    *,
    beta: float = 1.0,
    labels: Any = None,
    pos_label: Any = 1,
    average: Average,
    warn_for: Collection[str] = ALL_MEASURES,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> tuple[float, float, float, None]: ...
@overload
def precision_recall_fscore_support(
    y_true: Column,
    y_pred: Column,
    *,
    beta: float = 1.0,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None,
    warn_for: Collection[str] = ALL_MEASURES,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> tuple[float | Array, float | Array, float | Array, Array | None]: ...
def precision_recall_fscore_support(
    y_true: Column,
    y_pred: Column,
    *,
    beta: float = 1.0,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "warn",
    warn_for: Collection[str] = ALL_MEASURES,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> tuple[float | Array, float | Array, float | Array, Array | None]:
    """Return precision, recall, F-beta and support.

    Drop-in for ``sklearn.metrics.precision_recall_fscore_support``. Each is an array by class if
    ``average`` is ``None``. Otherwise the scores are floats and support is ``None``.

    Args:
        y_true: The true labels, or an indicator matrix.
        y_pred: The predicted labels, in the format of ``y_true``.
        beta: The importance of recall relative to precision.
        labels: The classes to include, in order. The default is all classes, sorted.
        pos_label: The class that ``average="binary"`` scores.
        average: ``"binary"``, ``"micro"``, ``"macro"``, ``"weighted"``, ``"samples"`` or ``None``.
            The default, ``"warn"``, is ``None`` with a ``FutureWarning``.
        warn_for: The measures for which a zero denominator emits a warning.
        sample_weight: A weight for each row.
        zero_division: The score if the denominator is zero: 0, 1, ``nan`` or ``"warn"``.

    >>> precision_recall_fscore_support([0, 1, 1], [0, 1, 0], average="binary")
    (1.0, 0.5, 0.6666666666666666, None)
    """
    _validate_beta(beta)
    if not isinstance(warn_for, (tuple, list, set)):
        raise make_parameter_error("warn_for", "a list, a tuple or a set", warn_for)
    if average == "warn":
        message = "The default value of `average` will change from None to 'binary' in 1.12."
        warn_at_caller(message, FutureWarning)
        average = None
    sums = _count_selected_classes(
        y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )
    support = to_sklearn_dtype(sums.get_support(), sums) if average is None else None
    return *compute_precision_recall_fscore(sums, beta, average, zero_division, warn_for), support


@overload
def fbeta_score(
    y_true: Column,
    y_pred: Column,
    *,
    beta: float,
    labels: Any = None,
    pos_label: Any = 1,
    average: str = "binary",
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> float: ...
@overload
def fbeta_score(
    y_true: Column,
    y_pred: Column,
    *,
    beta: float,
    labels: Any = None,
    pos_label: Any = 1,
    average: None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> Array: ...
def fbeta_score(
    y_true: Column,
    y_pred: Column,
    *,
    beta: float,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> float | Array:
    """Return F-beta, the weighted harmonic mean of precision and recall.

    Drop-in for ``sklearn.metrics.fbeta_score``. ``average=None`` gives an array by class.

    Args:
        y_true: The true labels, or an indicator matrix.
        y_pred: The predicted labels, in the format of ``y_true``.
        beta: The importance of recall relative to precision.
        labels: The classes to include, in order. The default is all classes, sorted.
        pos_label: The class that ``average="binary"`` scores.
        average: ``"binary"``, ``"micro"``, ``"macro"``, ``"weighted"``, ``"samples"`` or ``None``.
        sample_weight: A weight for each row.
        zero_division: The score if the denominator is zero: 0, 1, ``nan`` or ``"warn"``.

    >>> fbeta_score([1, 1, 1, 1, 0], [1, 1, 0, 0, 1], beta=0.5)
    0.625
    """
    should_warn = _validate_beta(beta)
    sums = _count_selected_classes(
        y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )
    return _compute_measure(sums, "f-score", beta, average, zero_division, should_warn)


@overload
def f1_score(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str = "binary",
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> float: ...
@overload
def f1_score(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> Array: ...
def f1_score(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> float | Array:
    """Return F1, the harmonic mean of precision and recall.

    Drop-in for ``sklearn.metrics.f1_score``. ``average=None`` gives an array by class.

    Args:
        y_true: The true labels, or an indicator matrix.
        y_pred: The predicted labels, in the format of ``y_true``.
        labels: The classes to include, in order. The default is all classes, sorted.
        pos_label: The class that ``average="binary"`` scores.
        average: ``"binary"``, ``"micro"``, ``"macro"``, ``"weighted"``, ``"samples"`` or ``None``.
        sample_weight: A weight for each row.
        zero_division: The score if the denominator is zero: 0, 1, ``nan`` or ``"warn"``.

    >>> f1_score([0, 1, 1], [0, 1, 0])
    0.6666666666666666
    """
    sums = _count_selected_classes(
        y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )
    return _compute_measure(sums, "f-score", 1.0, average, zero_division)


@overload
def precision_score(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str = "binary",
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> float: ...
@overload
def precision_score(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> Array: ...
def precision_score(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> float | Array:
    """Return precision, ``tp / (tp + fp)``.

    Drop-in for ``sklearn.metrics.precision_score``. ``average=None`` gives an array by class.

    Args:
        y_true: The true labels, or an indicator matrix.
        y_pred: The predicted labels, in the format of ``y_true``.
        labels: The classes to include, in order. The default is all classes, sorted.
        pos_label: The class that ``average="binary"`` scores.
        average: ``"binary"``, ``"micro"``, ``"macro"``, ``"weighted"``, ``"samples"`` or ``None``.
        sample_weight: A weight for each row.
        zero_division: The score if the denominator is zero: 0, 1, ``nan`` or ``"warn"``.

    >>> precision_score([0, 1, 1], [0, 1, 0])
    1.0
    """
    sums = _count_selected_classes(
        y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )
    return _compute_measure(sums, "precision", 0.0, average, zero_division)


@overload
def recall_score(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str = "binary",
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> float: ...
@overload
def recall_score(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> Array: ...
def recall_score(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> float | Array:
    """Return recall, ``tp / (tp + fn)``.

    Drop-in for ``sklearn.metrics.recall_score``. ``average=None`` gives an array by class.

    Args:
        y_true: The true labels, or an indicator matrix.
        y_pred: The predicted labels, in the format of ``y_true``.
        labels: The classes to include, in order. The default is all classes, sorted.
        pos_label: The class that ``average="binary"`` scores.
        average: ``"binary"``, ``"micro"``, ``"macro"``, ``"weighted"``, ``"samples"`` or ``None``.
        sample_weight: A weight for each row.
        zero_division: The score if the denominator is zero: 0, 1, ``nan`` or ``"warn"``.

    >>> recall_score([0, 1, 1], [0, 1, 0])
    0.5
    """
    sums = _count_selected_classes(
        y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )
    return _compute_measure(sums, "recall", math.inf, average, zero_division)


@overload
def jaccard_score(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str = "binary",
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> float: ...
@overload
def jaccard_score(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> Array: ...
def jaccard_score(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
) -> float | Array:
    """Return the Jaccard index, ``tp / (tp + fp + fn)``.

    Drop-in for ``sklearn.metrics.jaccard_score``. ``average=None`` gives an array by class.

    Args:
        y_true: The true labels, or an indicator matrix.
        y_pred: The predicted labels, in the format of ``y_true``.
        labels: The classes to include, in order. The default is all classes, sorted.
        pos_label: The class that ``average="binary"`` scores.
        average: ``"binary"``, ``"micro"``, ``"macro"``, ``"weighted"``, ``"samples"`` or ``None``.
        sample_weight: A weight for each row.
        zero_division: The score if the denominator is zero: 0, 1 or ``"warn"``.

    >>> jaccard_score([0, 1, 1], [0, 1, 0])
    0.5
    """
    validate_zero_division(zero_division, nan_allowed=False)
    sums = _count_selected_classes(
        y_true, y_pred, labels, pos_label, average, sample_weight, zero_division
    )
    return _compute_measure(sums, "jaccard", 1.0, average, zero_division)
