"""The precision-recall and ROC curves, computed from counts per distinct score."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._errors import get_error_detail, warn_at_caller
from .._inputs.adapters import adapt_column, get_shape
from .._inputs.rows import DEFAULT_POLICY, adapt_weight, make_weight_column
from .._libraries import is_sparse
from .._options import WeightColumn
from .._types import Array, Column
from ._errors import get_target_type, make_parameter_error, translate_error, warn_as_undefined
from ._validation import BOOLEAN_TYPES, NUMBER_TYPES, validate_array_like


class RankingInputs:
    """The arguments that all ranking metrics share, validated as in scikit-learn."""

    def __init__(self, y_true: Column, y_score: Column, sample_weight: Column | None) -> None:
        self._arguments = y_true, y_score, sample_weight
        for name, values in zip(
            ("y_true", "y_score", "sample_weight"), self._arguments, strict=True
        ):
            if is_sparse(values):
                raise make_parameter_error(name, "an array-like", values)
            if values is not None or name != "sample_weight":
                validate_array_like(name, values)
        try:
            self.truth, self.scores = (
                _densify_ragged(adapt_column(values, name))
                for values, name in ((y_true, "y_true"), (y_score, "y_score"))
            )
            self.weight = adapt_weight(make_weight_column(sample_weight))
            # Counting the truth against itself validates it and lists its classes.
            sums = _core.CountInput(
                (self.truth, self.truth), None, DEFAULT_POLICY, _core.MultilabelMode.BY_SHAPE, None
            ).count_class_sums()
        except (TypeError, ValueError) as error:
            if get_error_detail(error).kind in (
                _core.ErrorKind.FRACTION,
                _core.ErrorKind.INDICATOR,
            ):
                raise ValueError(f"{get_target_type(y_true)} format is not supported") from None
            raise translate_error(error, self._arguments) from None
        if len(get_shape(self.truth)) > 2:
            raise ValueError("unknown format is not supported")
        self.classes = sums.labels.tolist()
        self.target_type = (
            "multilabel-indicator"
            if sums.multilabel
            else "binary"
            if len(sums) <= 2
            else "multiclass"
        )

    def rank_rows(
        self, truth: Any, scores: Any, pos_label: Any, weight: WeightColumn | None
    ) -> Ranking:
        """Return the ranking of the rows of ``truth`` by ``scores``."""
        return Ranking((truth, scores, pos_label, weight), self._arguments)

    def rank_one_vs_rest(self, pos_label: Any) -> Ranking:
        """Return the ranking with ``pos_label`` as positive and all others as negative."""
        if self.target_type == "binary" and pos_label in self.classes:
            return self.rank_rows(self.truth, self.scores, pos_label, self.weight)
        return self.rank_rows(
            np.asarray(self._arguments[0]) == pos_label, self.scores, 1, self.weight
        )


class Ranking(NamedTuple):
    """Binary rows with scores. Each method sorts them, and raises scikit-learn's errors."""

    #: The truth, the scores, ``pos_label`` and the weights.
    columns: tuple[Any, Any, Any, WeightColumn | None]
    #: The caller's arguments, for error messages.
    arguments: tuple[Any, ...]

    def compute_areas(self) -> list[float]:
        """Return the ROC AUC, the average precision, and the negative and positive totals."""
        return self._compute_with_input(_core.ScoreInput.compute_areas)

    def compute_cumulative_counts(self) -> list[Array]:
        """Return ``[thresholds, fp, tp]``, by descending threshold."""

        def compute(score_input: _core.ScoreInput) -> tuple[list[Array], bool]:
            counts = score_input.count_scores(False)
            if counts.weighted:
                counts.validate_not_empty()
            return counts.compute_cumulative_counts(), counts.is_finite

        return self._compute_with_input(compute)

    def _compute_with_input[T](self, compute: Callable[[_core.ScoreInput], tuple[T, bool]]) -> T:
        try:
            result, are_scores_finite = compute(
                _core.ScoreInput(*self.columns, DEFAULT_POLICY, None)
            )
        except ValueError as error:
            if get_error_detail(error).kind == _core.ErrorKind.SHAPE:
                shape = get_shape(self.columns[1])
                raise ValueError(
                    f"y should be a 1d array, got an array of shape {shape} instead."
                ) from None
            raise translate_error(error, self.arguments) from None
        if not are_scores_finite:
            raise ValueError("Input contains infinity or a value too large for dtype('float64').")
        return result


def _densify_ragged(column: Any) -> Any:
    return (
        _core.Column.from_dense(column, "y_true") if getattr(column, "is_ragged", False) else column
    )


def _drop_zero_weight_thresholds(inputs: RankingInputs, curve: list[Array]) -> list[Array]:
    """Return the arrays of ``curve`` without the scores that only rows of weight 0 have."""
    if (
        inputs.weight is None
        or (weights := _core.Column.from_dense(*inputs.weight).to_floats()).all()
    ):
        return curve
    scores = _core.Column.from_dense(inputs.scores, "y_score").to_floats()
    is_threshold = np.isin(curve[0], scores[weights != 0])
    return [array[is_threshold] for array in curve]


def _compute_curve_points(
    y_true: Column,
    y_score: Column,
    pos_label: Any,
    sample_weight: Column | None,
    drop_intermediate: bool,
) -> tuple[RankingInputs, list[Array]]:
    """Return the validated inputs and ``[thresholds, fp, tp]``, by descending threshold."""
    if pos_label is not None and not isinstance(pos_label, (str, *NUMBER_TYPES)):
        raise make_parameter_error("pos_label", "a number, a string or None", pos_label)
    if not isinstance(drop_intermediate, BOOLEAN_TYPES):
        raise make_parameter_error("drop_intermediate", "a boolean", drop_intermediate)
    inputs = RankingInputs(y_true, y_score, sample_weight)
    if inputs.target_type != "binary" and (inputs.target_type != "multiclass" or pos_label is None):
        raise ValueError(f"{inputs.target_type} format is not supported")
    if pos_label is None and not (set(inputs.classes) <= {0, 1} or set(inputs.classes) <= {-1, 1}):
        if np.asarray(y_true).dtype.kind == "S":
            raise TypeError(
                "Support for labels represented as bytes is not supported without a string "
                "pos_label"
            )
        raise ValueError(
            f"y_true takes value in {{{', '.join(map(repr, inputs.classes))}}} and pos_label is "
            "not specified: either make y_true take value in {0, 1} or {-1, 1} or pass pos_label "
            "explicitly."
        )
    ranking = inputs.rank_one_vs_rest(1 if pos_label is None else pos_label)
    return inputs, _drop_zero_weight_thresholds(inputs, ranking.compute_cumulative_counts())


def _select_corners(curve: list[Array], is_corner: Array) -> list[Array]:
    """Return the two endpoints of ``curve`` and the interior points where ``is_corner`` is set."""
    indices = np.flatnonzero(np.concatenate([[True], is_corner, [True]]))
    return [array.take(indices) for array in curve]


def warn_no_positives() -> None:
    warn_at_caller("No positive class found in y_true, recall is set to one for all thresholds.")


def precision_recall_curve(
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Any = None,
    sample_weight: Column | None = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """Return precision, recall and their thresholds, by ascending threshold.

    Drop-in for ``sklearn.metrics.precision_recall_curve``.

    Args:
        y_true: The true labels.
        y_score: A score for each row; a higher score predicts the positive class.
        pos_label: The positive class. ``None`` means 1, for labels in {0, 1} or {-1, 1}.
        sample_weight: A weight for each row.
        drop_intermediate: Whether to omit thresholds that do not change the plotted curve.

    >>> precision_recall_curve([0, 1], [0.25, 0.75])
    (array([0.5, 1. , 1. ]), array([1., 1., 0.]), array([0.25, 0.75]))
    """
    inputs, curve = _compute_curve_points(
        y_true, y_score, pos_label, sample_weight, drop_intermediate
    )
    if drop_intermediate and len(curve[0]) > 2:
        tp_changes = curve[2][1:] != curve[2][:-1]
        curve = _select_corners(curve, tp_changes[1:] | tp_changes[:-1])
    thresholds, fp, tp = (array[::-1] for array in curve)
    precision, recall = np.empty((2, len(tp) + 1))
    predicted = np.add(tp, fp, out=precision[:-1])
    np.divide(tp, predicted, out=predicted, where=sample_weight is None or predicted != 0)
    if tp[0] == 0:
        warn_no_positives()
        recall[:] = 1
    else:
        np.divide(tp, tp[0], out=recall[:-1])
    precision[-1], recall[-1] = 1, 0
    return precision, recall, thresholds.astype(_get_threshold_dtype(inputs, y_score), copy=False)


def _get_threshold_dtype(inputs: RankingInputs, y_score: Column) -> Any:
    """Return the dtype of the scores, which scikit-learn gives the thresholds."""
    dtype_code = _core.get_dtype_code(inputs.scores)
    if dtype_code in "Oi":  # objects, or integers of any width
        dtype = np.asarray(y_score).dtype
        return float if dtype == "O" else dtype
    # numpy has no bfloat16, whose code is "E".
    return {"b": bool, "E": np.float32}.get(dtype_code, dtype_code)


def roc_curve(
    y_true: Column,
    y_score: Column,
    *,
    pos_label: Any = None,
    sample_weight: Column | None = None,
    drop_intermediate: bool = True,
) -> tuple[Array, Array, Array]:
    """Return the false and true positive rates and their thresholds, by descending threshold.

    Drop-in for ``sklearn.metrics.roc_curve``.

    Args:
        y_true: The true labels.
        y_score: A score for each row; a higher score predicts the positive class.
        pos_label: The positive class. ``None`` means 1, for labels in {0, 1} or {-1, 1}.
        sample_weight: A weight for each row.
        drop_intermediate: Whether to omit thresholds that do not change the plotted curve.

    >>> roc_curve([0, 1], [0.25, 0.75])
    (array([0., 0., 1.]), array([0., 1., 1.]), array([ inf, 0.75, 0.25]))
    """
    curve = _compute_curve_points(y_true, y_score, pos_label, sample_weight, drop_intermediate)[1]
    if drop_intermediate and len(curve[0]) > 2:
        fp_steps, tp_steps = np.diff(curve[1]), np.diff(curve[2])
        curve = _select_corners(
            curve, (fp_steps[1:] != fp_steps[:-1]) | (tp_steps[1:] != tp_steps[:-1])
        )
    return (
        compute_rate(curve[1], "negative", "false"),
        compute_rate(curve[2], "positive", "true"),
        np.concatenate([[np.inf], curve[0]]),
    )


def compute_rate(cumulative_counts: Array, class_name: str, rate_name: str) -> Array:
    """Return 0 followed by ``cumulative_counts`` divided by their total.

    If the total is not positive, return NaN and warn with ``class_name`` and ``rate_name``.
    """
    if cumulative_counts[-1] > 0:
        return np.concatenate([[0], cumulative_counts]) / cumulative_counts[-1]  # type: ignore[no-any-return]
    warn_as_undefined(
        f"No {class_name} samples in y_true, {rate_name} positive value should be meaningless"
    )
    return np.full(len(cumulative_counts) + 1, np.nan)
