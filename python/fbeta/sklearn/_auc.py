"""Average precision and the area under the ROC curve, computed from counts per distinct score."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, overload

import numpy as np

from .. import _core
from .._inputs.adapters import get_shape
from .._inputs.score_columns import iterate_label_columns
from .._types import Array, Column
from ._curves import Ranking, RankingInputs, compute_rate, warn_no_positives
from ._errors import make_parameter_error, warn_as_undefined
from ._validation import NUMBER_TYPES

_AVERAGES = ("micro", "macro", "samples", "weighted", None)
type _AreaFunction = Callable[[Ranking], float]


def _compute_average_precision(ranking: Ranking) -> float:
    _, area, _, positive_count = ranking.compute_areas()
    if not positive_count:
        warn_no_positives()
        return 0.0
    return max(0.0, area)


def _compute_roc_area(ranking: Ranking, max_fpr: float | None = None) -> float:
    area, _, negative_count, positive_count = ranking.compute_areas()
    if negative_count <= 0 or positive_count <= 0:
        warn_as_undefined(
            "Only one class is present in y_true. ROC AUC score is not defined in that case."
        )
        return math.nan
    if max_fpr is None or max_fpr == 1:
        return area
    _, fp, tp = ranking.compute_cumulative_counts()
    fpr, tpr = compute_rate(fp, "negative", "false"), compute_rate(tp, "positive", "true")
    end_index = np.searchsorted(fpr, max_fpr, "right")
    segment = slice(end_index - 1, end_index + 1)
    tpr = np.append(tpr[:end_index], np.interp(max_fpr, fpr[segment], tpr[segment]))
    fpr = np.append(fpr[:end_index], max_fpr)
    # McClish correction: rescale the partial area so that a random ranking scores 0.5.
    area, chance_area = np.diff(fpr) @ (tpr[1:] + tpr[:-1]) / 2, max_fpr**2 / 2
    return float(1 + (area - chance_area) / (max_fpr - chance_area)) / 2


def _to_array(column: Any) -> Array:
    return (
        np.asarray(column)
        if not isinstance(column, _core.Column)
        else column.to_floats().reshape(column.shape)
    )


def _validate_score_shape(
    inputs: RankingInputs, truth_shape: tuple[int, ...], allow_any_width: bool = False
) -> None:
    score_shape = get_shape(inputs.scores)
    if score_shape[0] != truth_shape[0]:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"[{truth_shape[0]}, {score_shape[0]}]"
        )
    if len(score_shape) != 2 or not (allow_any_width or score_shape == truth_shape):
        raise ValueError(
            "`y_score` needs to be of shape `(n_samples, n_classes)`, since `y_true` contains "
            f"multiple classes. Got `y_score.shape={score_shape}`."
        )


def _average_areas(
    compute_area: _AreaFunction, inputs: RankingInputs, truth: Array, average: str | None
) -> float | Array:
    """Apply ``compute_area`` to the indicator matrix ``truth``, and average the results.

    ``"micro"`` computes one area over all entries, ``"samples"`` one per row, and every other
    ``average`` one per column.
    """
    _validate_score_shape(inputs, truth.shape)
    scores, weight = _to_array(inputs.scores), inputs.weight
    if average == "micro":
        return compute_area(inputs.rank_rows(truth, scores, 1, weight))
    average_weights = None if weight is None else _core.Column.from_dense(*weight).to_floats()
    if average_weights is not None and len(average_weights) != len(truth):
        raise ValueError(
            f"Found input variables with inconsistent numbers of samples: [{len(truth)}, "
            f"{len(truth)}, {len(average_weights)}]"
        )
    if average == "samples":
        truth, scores, weight = truth.T, scores.T, None
    elif average == "weighted":
        average_weights = truth.sum(axis=0) if average_weights is None else average_weights @ truth
        if not average_weights.sum():
            return 0
    else:
        average_weights = None
    areas = np.array(
        [
            compute_area(inputs.rank_rows(*column_pair, 1, weight))
            for column_pair in zip(
                iterate_label_columns(truth), iterate_label_columns(scores), strict=True
            )
        ]
    )
    if average is None:
        return areas
    if average_weights is not None:
        areas = np.where(average_weights == 0, 0, areas)
    return float(np.average(areas, weights=average_weights))


def _encode_one_hot(y_true: Column, classes: list[Any]) -> Array:
    truth = np.asarray(y_true).ravel()
    return np.array([truth == label for label in classes]).T


@overload
def average_precision_score(
    y_true: Column,
    y_score: Column,
    *,
    average: str = "macro",
    pos_label: Any = 1,
    sample_weight: Column | None = None,
) -> float: ...
@overload
def average_precision_score(
    y_true: Column,
    y_score: Column,
    *,
    average: None,
    pos_label: Any = 1,
    sample_weight: Column | None = None,
) -> float | Array: ...
def average_precision_score(
    y_true: Column,
    y_score: Column,
    *,
    average: str | None = "macro",
    pos_label: Any = 1,
    sample_weight: Column | None = None,
) -> float | Array:
    """Return the mean precision over the positive rows.

    Drop-in for ``sklearn.metrics.average_precision_score``.

    Args:
        y_true: The true labels, or an indicator matrix.
        y_score: A score for each row, or a column of scores for each class.
        average: ``"micro"``, ``"macro"``, ``"weighted"``, ``"samples"``, or ``None`` for one score
            per class. Binary input always gives one float.
        pos_label: The positive class of binary input.
        sample_weight: A weight for each row.

    >>> average_precision_score([0, 1, 1], [0.5, 0.25, 0.75])
    0.8333333333333333
    """
    if average not in _AVERAGES:
        raise make_parameter_error("average", f"one of {_AVERAGES}", average)
    if not isinstance(pos_label, (str, *NUMBER_TYPES)):
        raise make_parameter_error("pos_label", "a number or a string", pos_label)
    inputs = RankingInputs(y_true, y_score, sample_weight)
    if inputs.target_type == "binary":
        if len(inputs.classes) == 2 and pos_label not in inputs.classes:
            raise ValueError(
                f"pos_label={pos_label} is not a valid label. It should be one of "
                f"{np.array(inputs.classes)}"
            )
        return _compute_average_precision(inputs.rank_one_vs_rest(pos_label))
    if pos_label != 1:
        raise ValueError(
            f"Parameter pos_label is fixed to 1 for {inputs.target_type} y_true. "
            "Do not set pos_label or set pos_label to 1."
        )
    return _average_areas(
        _compute_average_precision,
        inputs,
        _encode_one_hot(y_true, inputs.classes)
        if inputs.target_type == "multiclass"
        else _to_array(inputs.truth) > 0,
        average,
    )


@overload
def roc_auc_score(
    y_true: Column,
    y_score: Column,
    *,
    average: str = "macro",
    sample_weight: Column | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Any = None,
) -> float: ...
@overload
def roc_auc_score(
    y_true: Column,
    y_score: Column,
    *,
    average: None,
    sample_weight: Column | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Any = None,
) -> float | Array: ...
def roc_auc_score(
    y_true: Column,
    y_score: Column,
    *,
    average: str | None = "macro",
    sample_weight: Column | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Any = None,
) -> float | Array:
    """Return the area under the ROC curve.

    Drop-in for ``sklearn.metrics.roc_auc_score``.

    Args:
        y_true: The true labels, or an indicator matrix.
        y_score: A score for each row, or a column of scores for each class.
        average: ``"micro"``, ``"macro"``, ``"weighted"``, ``"samples"``, or ``None`` for one score
            per class. Binary input always gives one float.
        sample_weight: A weight for each row.
        max_fpr: If set, return the standardized partial area up to this false positive rate.
        multi_class: ``"ovr"`` (one-vs-rest), ``"ovo"`` (one-vs-one) or ``"raise"``.
        labels: The class of each column of a multiclass ``y_score``.

    >>> roc_auc_score([0, 1, 1], [0.5, 0.25, 0.75])
    0.5
    """
    if average not in _AVERAGES:
        raise make_parameter_error("average", f"one of {_AVERAGES}", average)
    if max_fpr is not None and not (isinstance(max_fpr, NUMBER_TYPES) and 0 < max_fpr <= 1):
        raise make_parameter_error("max_fpr", "a float in the range (0.0, 1] or None", max_fpr)
    if multi_class not in ("raise", "ovr", "ovo"):
        raise make_parameter_error("multi_class", "'raise', 'ovr' or 'ovo'", multi_class)
    inputs = RankingInputs(y_true, y_score, sample_weight)
    compute_area = functools.partial(_compute_roc_area, max_fpr=max_fpr)
    if inputs.target_type == "multilabel-indicator":
        return _average_areas(compute_area, inputs, _to_array(inputs.truth) > 0, average)
    if inputs.target_type == "binary" and get_shape(inputs.scores)[1:2] <= (2,):
        return compute_area(inputs.rank_one_vs_rest(inputs.classes[-1]))
    if max_fpr not in (None, 1):
        raise ValueError(
            "Partial AUC computation not available in multiclass setting, 'max_fpr' must be set "
            f"to `None`, received `max_fpr={max_fpr}` instead"
        )
    if multi_class == "raise":
        raise ValueError("multi_class must be in ('ovo', 'ovr')")
    classes = _resolve_score_classes(inputs, labels, multi_class, average)
    if multi_class == "ovr":
        return _average_areas(compute_area, inputs, _encode_one_hot(y_true, classes), average)
    if sample_weight is not None:
        raise ValueError(
            "sample_weight is not supported for multiclass one-vs-one ROC AUC, "
            "'sample_weight' must be None in this case."
        )
    scores = _to_array(inputs.scores)
    row_indices_by_class = {
        column: np.flatnonzero(is_member)
        for column, is_member in enumerate(_encode_one_hot(y_true, classes).T)
        if is_member.any()
    }
    areas, pair_row_counts = [], []
    for class_a, class_b in itertools.combinations(row_indices_by_class, 2):
        pair_rows = np.concatenate([row_indices_by_class[class_a], row_indices_by_class[class_b]])
        is_b = np.arange(len(pair_rows)) >= len(row_indices_by_class[class_a])
        areas.append(
            sum(
                compute_area(
                    inputs.rank_rows(is_b, scores[pair_rows, column], column == class_b, None)
                )
                for column in (class_a, class_b)
            )
            / 2
        )
        pair_row_counts.append(len(pair_rows))
    return float(np.average(areas, weights=pair_row_counts if average == "weighted" else None))


def _resolve_score_classes(
    inputs: RankingInputs, labels: Any, multi_class: str, average: str | None
) -> list[Any]:
    """Validate multiclass probabilities, and return the class of each of their columns."""
    _validate_score_shape(inputs, get_shape(inputs.truth), allow_any_width=True)
    scores = _to_array(inputs.scores)
    if not np.allclose(1, scores.sum(axis=1)):
        raise ValueError(
            "Target scores need to be probabilities for multiclass roc_auc, "
            "i.e. they should sum up to 1.0 over classes"
        )
    valid_averages = ("micro", "macro", "weighted", None)[multi_class == "ovo" :]
    if average not in valid_averages:
        raise ValueError(f"average must be one of {valid_averages} for multiclass problems")
    if average is None and multi_class == "ovo":
        raise NotImplementedError("average=None is not implemented for multi_class='ovo'.")
    classes: list[Any] = inputs.classes if labels is None else np.ravel(labels).tolist()
    if len(set(classes)) < len(classes):
        raise ValueError("Parameter 'labels' must be unique")
    if classes != sorted(classes):
        raise ValueError("Parameter 'labels' must be ordered")
    if len(classes) != scores.shape[1]:
        mismatch = "not equal to the number of columns in 'y_score'"
        raise ValueError(
            f"Number of classes in y_true {mismatch}"
            if labels is None
            else f"Number of given labels, {len(classes)}, {mismatch}, {scores.shape[1]}"
        )
    if not set(inputs.classes) <= set(classes):
        raise ValueError("'y_true' contains labels not in parameter 'labels'")
    return classes
