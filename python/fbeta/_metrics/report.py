"""``report``: precision, recall and F-beta for each class."""

import copy
from collections.abc import Iterable
from typing import Any, overload

from .._counts.matrix import ConfusionMatrix
from .._reports.class_report import Report
from .._types import Beta, Column, Labels, Missing, ZeroDivision
from .overloads import ABSENT, DEFAULT_BETA
from .scores import AnyConfusionMatrix, compute_class_sums


@overload
def report(
    cm: AnyConfusionMatrix,
    beta: Beta = 1.0,
    *,
    target_names: Iterable[Any] | None = None,
    labels: Labels = None,
    exclude: Any = None,
    zero_division: ZeroDivision = 0.0,
) -> Report: ...
@overload
def report(
    y_true: Column,
    y_pred: Column,
    beta: Beta = 1.0,
    *,
    target_names: Iterable[Any] | None = None,
    labels: Labels = None,
    exclude: Any = None,
    sample_weight: Column | None = None,
    zero_division: ZeroDivision = 0.0,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> Report: ...
def report(  # type: ignore[misc]
    y_true: Any = ABSENT,
    y_pred: Any = ABSENT,
    beta: Beta = DEFAULT_BETA,
    *,
    target_names: Iterable[Any] | None = None,
    labels: Labels = None,
    exclude: Any = None,
    sample_weight: Column | None = None,
    zero_division: ZeroDivision = 0.0,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
    cm: Any = ABSENT,
) -> Report:
    """Return precision, recall and F-beta for each class, and their averages.

    Call it as ``report(y_true, y_pred, beta)`` or ``report(cm, beta)``.

    Args:
        y_true: See ``fbeta.score``.
        y_pred: See ``fbeta.score``.
        beta: See ``fbeta.score``.
        target_names: A display name for each class in label order, or a mapping from label to name.
        labels: See ``fbeta.score``.
        exclude: See ``fbeta.score``.
        sample_weight: See ``fbeta.score``.
        zero_division: See ``fbeta.score``.
        ignore: See ``fbeta.score``.
        missing: See ``fbeta.score``.
        multilabel: See ``fbeta.score``.
        threads: See ``fbeta.score``.
        cm: See ``fbeta.score``.

    >>> fbeta.report([0, 0, 1, 1], [0, 1, 1, 1], 2, target_names=["ham", "spam"])
                  precision  recall      F2  support
    ham              1.0000  0.5000  0.5556        2
    spam             0.6667  1.0000  0.9091        2
    <BLANKLINE>
    micro avg        0.7500  0.7500  0.7500        4
    macro avg        0.8333  0.7500  0.7323        4
    weighted avg     0.8333  0.7500  0.7323        4
    """
    matrix = y_true if cm is ABSENT else cm
    sums, beta, labels = compute_class_sums(
        y_true, y_pred, beta, cm, labels, sample_weight, ignore, missing, multilabel, threads
    )
    result = Report(sums, beta, labels, exclude, target_names, zero_division)
    if isinstance(matrix, ConfusionMatrix):
        result._matrix = copy.copy(matrix)  # to_html shows its most confused pairs
    return result
