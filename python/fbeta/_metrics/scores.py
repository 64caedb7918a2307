"""The F-beta functions ``per_class``, ``score`` and ``score_by``."""

from typing import Any, overload

import numpy as np
from numpy import ndarray
from numpy.typing import NDArray

from .. import _core
from .._counts.counting import (
    DASK_SAMPLES_AVERAGE_MESSAGE,
    count,
    has_dask_column,
    run_count_task,
)
from .._counts.matrix import BaseConfusionMatrix
from .._counts.slices import Slices
from .._counts.task import CountTask
from .._errors import report_undefined_metric
from .._inputs.group_keys import split_group_keys
from .._inputs.rows import build_count_input, make_label_policy, make_weight_column
from .._options import ScoreOptions
from .._types import Average, Beta, ClassWeight, Column, Label, Labels, Missing, ZeroDivision
from .overloads import ABSENT, DEFAULT_BETA, get_core_matrix, match_counts_overload

type AnyConfusionMatrix = BaseConfusionMatrix | _core.OnlineMatrix


def compute_class_sums(
    y_true: Any,
    y_pred: Any,
    beta: Any,
    cm: Any,
    labels: Labels,
    sample_weight: Any,
    ignore: Any,
    missing: Missing,
    multilabel: bool | None,
    threads: int | None,
    samplewise: bool = False,
    exclude: Any = None,
) -> tuple[_core.ClassSums, Any, Labels]:
    """Return the sums of all classes, ``beta`` and the labels to score, for either overload.

    With ``samplewise``, each multilabel row is counted separately, over ``labels`` without
    ``exclude``. Otherwise ``exclude`` is not used.
    """
    # Fast path: two unweighted NumPy arrays need no overload matching and no check for Dask.
    if not (type(y_true) is ndarray is type(y_pred) and sample_weight is None and cm is ABSENT):
        counts_and_beta = match_counts_overload(
            y_true,
            y_pred,
            beta,
            cm,
            sample_weight=sample_weight,
            ignore=ignore,
            missing=missing,
            multilabel=multilabel,
        )
        if counts_and_beta is None and has_dask_column(y_true, y_pred, sample_weight):
            if samplewise:
                raise ValueError(DASK_SAMPLES_AVERAGE_MESSAGE)
            counts_and_beta = (
                count(
                    y_true,
                    y_pred,
                    sample_weight=sample_weight,
                    ignore=ignore,
                    missing=missing,
                    multilabel=multilabel,
                    threads=threads,
                ),
                beta,
            )
        if counts_and_beta is not None:
            cm, beta = counts_and_beta
            if isinstance(cm, _core.OnlineMatrix):
                return cm._compute_class_sums(), beta, labels
            if isinstance(cm, Slices):
                raise TypeError(
                    "cm must be a single matrix, got Slices; pass cm.total(), "
                    "or call cm.report() or cm.per_class() for each group's scores"
                )
            counts = get_core_matrix(cm)
            return (
                counts.compute_class_sums(selected=False),
                beta,
                counts.fixed_labels if labels is None else labels,
            )
    count_input = build_count_input(
        (y_true, y_pred),
        make_weight_column(sample_weight),
        make_label_policy(ignore, missing),
        multilabel,
        threads,
        samplewise=samplewise,
    )
    if samplewise:
        labels = None if labels is None else _core.parse_label_array(labels)
        count_input = count_input.to_samplewise(labels, exclude)
    return count_input.count_class_sums(), beta, labels


@overload
def per_class(
    cm: AnyConfusionMatrix,
    beta: Beta = 1.0,
    *,
    labels: Labels = None,
    exclude: Any = None,
    zero_division: ZeroDivision = 0.0,
) -> NDArray[np.float64]: ...
@overload
def per_class(
    y_true: Column,
    y_pred: Column,
    beta: Beta = 1.0,
    *,
    labels: Labels = None,
    exclude: Any = None,
    sample_weight: Column | None = None,
    zero_division: ZeroDivision = 0.0,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> NDArray[np.float64]: ...
def per_class(  # type: ignore[misc]
    y_true: Any = ABSENT,
    y_pred: Any = ABSENT,
    beta: Beta = DEFAULT_BETA,
    *,
    labels: Labels = None,
    exclude: Any = None,
    sample_weight: Column | None = None,
    zero_division: ZeroDivision = 0.0,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
    cm: Any = ABSENT,
) -> NDArray[np.float64]:
    """Return the F-beta of each class, in label order.

    Call it as ``per_class(y_true, y_pred, beta)`` or ``per_class(cm, beta)``.

    Args:
        y_true: See ``fbeta.score``.
        y_pred: See ``fbeta.score``.
        beta: See ``fbeta.score``.
        labels: See ``fbeta.score``.
        exclude: See ``fbeta.score``.
        sample_weight: See ``fbeta.score``.
        zero_division: See ``fbeta.score``.
        ignore: See ``fbeta.score``.
        missing: See ``fbeta.score``.
        multilabel: See ``fbeta.score``.
        threads: See ``fbeta.score``.
        cm: See ``fbeta.score``.

    >>> fbeta.per_class(list("aabb"), list("axbb"), labels=["a", "b"])
    array([0.66666667, 1.        ])
    """
    sums, beta, labels = compute_class_sums(
        y_true, y_pred, beta, cm, labels, sample_weight, ignore, missing, multilabel, threads
    )
    scores, undefined_labels = sums.score_classes(
        ScoreOptions(beta, "macro", None, labels, exclude, None, zero_division)
    )
    if undefined_labels is not None:
        report_undefined_metric(undefined_labels, zero_division)
    return scores


@overload
def score(
    cm: AnyConfusionMatrix,
    beta: Beta = 1.0,
    *,
    average: Average = "binary",
    pos_label: Label = 1,
    class_weight: ClassWeight = None,
    labels: Labels = None,
    exclude: Any = None,
    zero_division: ZeroDivision = 0.0,
) -> float: ...
@overload
def score(
    y_true: Column,
    y_pred: Column,
    beta: Beta = 1.0,
    *,
    average: Average = "binary",
    pos_label: Label = 1,
    class_weight: ClassWeight = None,
    labels: Labels = None,
    exclude: Any = None,
    sample_weight: Column | None = None,
    zero_division: ZeroDivision = 0.0,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> float: ...
def score(  # type: ignore[misc]
    y_true: Any = ABSENT,
    y_pred: Any = ABSENT,
    beta: Beta = DEFAULT_BETA,
    *,
    average: Average = "binary",
    pos_label: Label = 1,
    class_weight: ClassWeight = None,
    labels: Labels = None,
    exclude: Any = None,
    sample_weight: Column | None = None,
    zero_division: ZeroDivision = 0.0,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
    cm: Any = ABSENT,
) -> float:
    """Return one F-beta score.

    Call it as ``score(y_true, y_pred, beta)`` or ``score(cm, beta)``.

    Args:
        y_true: The true labels: a list, array, series or other container.
        y_pred: The predicted labels, or model outputs in a wrapper such as ``fbeta.argmax``.
        beta: The importance of recall relative to precision; 0 gives precision and ``inf`` gives
            recall. A mapping sets a beta for each label.
        average: ``"binary"`` scores ``pos_label``. ``"micro"`` scores the total counts of the
            classes, ``"macro"`` is the mean of their scores, ``"weighted"`` weights that mean by
            support, and ``"samples"`` is the mean over multilabel rows.
        pos_label: The class that ``average="binary"`` scores.
        class_weight: A mapping from label to its weight in a ``"macro"`` mean.
        labels: The classes to score, in order. The default is all labels of ``y_true`` and
            ``y_pred``, sorted.
        exclude: One or more labels not to score, such as a background class. No row is dropped.
        sample_weight: A weight for each row.
        zero_division: The score if the denominator is zero: 0, 1, ``nan`` (omitted from means),
            ``"warn"`` (0, with a warning) or ``"raise"``.
        ignore: One or more labels. A row whose true label is ignored is dropped; a row whose
            predicted label is ignored is misclassified.
        missing: The policy for nulls and NaN: ``"raise"``, ``"drop"`` the row, or count a missing
            prediction as ``"wrong"``.
        multilabel: Whether a 2-D input is an indicator matrix (``True``) or a mask (``False``).
        threads: The maximum thread count. The result does not depend on it.
        cm: Counts from ``fbeta.count`` or ``fbeta.online``, instead of ``y_true`` and ``y_pred``.

    >>> fbeta.score([1, 1, 1, 1, 0, 0, 0, 0], [1, 1, 0, 0, 1, 0, 0, 0], 2) == 10 / 19
    True
    >>> fbeta.score(["a", "b", "c", "c"], ["a", "b", "c", "a"], average="micro")
    0.75
    """
    sums, beta, labels = compute_class_sums(
        y_true,
        y_pred,
        beta,
        cm,
        labels,
        sample_weight,
        ignore,
        missing,
        multilabel,
        threads,
        samplewise=average == "samples",
        exclude=exclude,
    )
    value, undefined_labels = sums.score(
        ScoreOptions(beta, average, pos_label, labels, exclude, class_weight, zero_division)
    )
    if undefined_labels is not None:
        report_undefined_metric(undefined_labels, zero_division)
    return value


def score_by(
    y_true: Column,
    y_pred: Column,
    by: Column,
    beta: Beta = 1.0,
    *,
    average: Average = "binary",
    pos_label: Label = 1,
    class_weight: ClassWeight = None,
    labels: Labels = None,
    exclude: Any = None,
    sample_weight: Column | None = None,
    zero_division: ZeroDivision = 0.0,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> dict[Any, float]:
    """Return the ``score`` of each group of rows, sorted by group key, in one pass.

    The score is NaN for a group whose rows are all dropped or have a total weight of 0.

    Args:
        y_true: See ``fbeta.score``.
        y_pred: See ``fbeta.score``.
        by: The group key of each row. See ``fbeta.count_by``.
        beta: See ``fbeta.score``.
        average: See ``fbeta.score``.
        pos_label: See ``fbeta.score``.
        class_weight: See ``fbeta.score``.
        labels: See ``fbeta.score``.
        exclude: See ``fbeta.score``.
        sample_weight: See ``fbeta.score``.
        zero_division: See ``fbeta.score``.
        ignore: See ``fbeta.score``.
        missing: See ``fbeta.score``.
        multilabel: See ``fbeta.score``.
        threads: See ``fbeta.score``.

    >>> fbeta.score_by([1, 1, 1, 0], [1, 1, 0, 0], by=["fr", "fr", "de", "de"])
    {'de': 0.0, 'fr': 1.0}
    """
    labels = None if labels is None else _core.parse_label_array(labels)
    weight = make_weight_column(sample_weight)
    task = CountTask(make_label_policy(ignore, missing), None, multilabel, threads)
    task, columns = task.with_arguments(y_true, y_pred, weight, split_group_keys(by))
    if has_dask_column(*columns):
        if average == "samples":
            raise ValueError(DASK_SAMPLES_AVERAGE_MESSAGE)
        slices = run_count_task(task, columns)
    else:
        key_columns = columns[-len(task.key_names) :]
        count_input = task.build_input(
            y_true, y_pred, weight, key_columns, samplewise=average == "samples"
        )
        state = task.count_label_groups(
            count_input.to_samplewise(labels, exclude) if average == "samples" else count_input,
            key_columns,
            keep_cells=False,
        )
        slices = task.wrap_groups(state)
    slices._counts.validate_not_empty(slices._counts.multilabel or average == "samples")
    options = ScoreOptions(beta, average, pos_label, labels, exclude, class_weight, zero_division)
    return dict(zip(slices, slices._score_groups(options, False, threads).data, strict=True))
