"""The search for the decision threshold that maximizes F-beta, and the curve over thresholds."""

from collections.abc import Callable, Iterator
from functools import partial
from numbers import Real
from typing import Any, Literal, SupportsFloat, overload

import numpy as np

from .. import _core
from .._counts.batch_options import count_score_groups
from .._counts.score_counts import ScoreCounts
from .._counts.slice_score_counts import SliceScoreCounts
from .._errors import get_error_detail, make_error, prefix_errors
from .._inputs.group_index import encode_key_column
from .._inputs.group_keys import GroupKeys, split_group_keys
from .._inputs.keyed_counts import KeyedCounts
from .._options import ThresholdObjective, validate_confidence
from .._types import Column, Label, Missing
from .overloads import ABSENT, DEFAULT_BETA
from .slice_thresholds import SliceThresholds
from .threshold_confidence import find_confident_thresholds
from .threshold_input import build_search_input
from .threshold_results import NO_THRESHOLD, Threshold, ThresholdCurve, set_attributes

_NO_THRESHOLD_ERRORS = (
    _core.ErrorKind.NO_POSITIVES,
    _core.ErrorKind.UNMET_MINIMUM,
    _core.ErrorKind.NO_COUNTED_ROWS,
)


@overload
def best_threshold(
    y_true: SliceScoreCounts,
    y_score: Column = ABSENT,
    beta: SupportsFloat = 1.0,
    *,
    by: None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    confidence: float | None = None,
    average: Literal["micro"] | None = None,
    pos_label: Label = 1,
    sample_weight: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> SliceThresholds: ...
@overload
def best_threshold(
    y_true: Column | ScoreCounts,
    y_score: Column = ABSENT,
    beta: SupportsFloat = 1.0,
    *,
    by: None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    confidence: float | None = None,
    average: Literal["micro"] | None = None,
    pos_label: Label = 1,
    sample_weight: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> Threshold: ...
@overload
def best_threshold(
    y_true: Column,
    y_score: Column = ABSENT,
    beta: SupportsFloat = 1.0,
    *,
    by: Column,
    min_precision: float | None = None,
    min_recall: float | None = None,
    confidence: float | None = None,
    average: Literal["micro"] | None = None,
    pos_label: Label = 1,
    sample_weight: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> SliceThresholds: ...
def best_threshold(
    y_true: Any,
    y_score: Column = ABSENT,
    beta: SupportsFloat = DEFAULT_BETA,
    *,
    by: Column | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    confidence: float | None = None,
    average: Literal["micro"] | None = None,
    pos_label: Label = 1,
    sample_weight: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> Any:
    """Return the threshold that maximizes the F-beta of ``y_score >= threshold``.

    Call it as ``best_threshold(y_true, y_score, beta)`` or ``best_threshold(score_counts, beta)``.
    A tie resolves to the highest threshold. With ``by`` or ``SliceScoreCounts``, the result is
    ``SliceThresholds``. A label or slice that has no positive row, or cannot reach a minimum, gets
    the threshold ``inf`` and NaN scores.

    If all scores are float32 or float16 values, the threshold is
    the lowest decimal that denotes the best score, such as 0.8 for 0.800000011920929. It makes the
    same decisions on the scores and on a text file of them.

    Args:
        y_true: The true labels, an indicator matrix, ``ScoreCounts`` or ``SliceScoreCounts``.
        y_score: A score for each row, or a column of scores for each indicator column.
        beta: The importance of recall relative to precision.
        by: The group key of each row, as in ``fbeta.count_by``, for one threshold per group.
        min_precision: Consider only thresholds with at least this precision.
        min_recall: Consider only thresholds with at least this recall.
        confidence: The probability, such as 0.95, with which the minimums hold on the population
            that the rows were sampled from. By default they hold only on these rows.
        average: For an indicator matrix, ``None`` gives one threshold per column and ``"micro"``
            one shared threshold.
        pos_label: The positive class. ``y_true`` may have one other class; for one class against
            the rest, pass ``y_true == label``.
        sample_weight: See ``fbeta.score``.
        ignore: See ``fbeta.score``.
        missing: See ``fbeta.score``.
        multilabel: Whether a 2-D input is an indicator matrix (``True``) or one mask (``False``).
        threads: See ``fbeta.score``.

    >>> fbeta.best_threshold([0, 1, 1], [0.9, 0.5, 0.4])
    Threshold(threshold=0.4, score=0.8, precision=0.6666666666666666, recall=1.0)
    """
    for name, minimum in (("min_precision", min_precision), ("min_recall", min_recall)):
        if minimum is not None and not (isinstance(minimum, Real) and 0 <= float(minimum) <= 1):
            raise ValueError(f"{name} must be a number from 0 to 1, got {minimum!r}")
    if confidence is not None:
        validate_confidence(confidence)
        if min_precision is None is min_recall:
            raise ValueError("confidence applies to min_precision or min_recall; pass one of them")
    options = average, pos_label, sample_weight, ignore, missing, multilabel, threads

    def search(rows: Any, beta: float) -> dict[str, Any]:
        return _find_best_threshold(
            rows, ThresholdObjective(beta, min_precision, min_recall), confidence
        )

    if isinstance(y_true, SliceScoreCounts) and by is None:
        no_rows = ScoreCounts(y_true.pos_label)
        _, beta, attributes = build_search_input(no_rows, y_score, beta, *options)
        objective = ThresholdObjective(beta, min_precision, min_recall)
        return _search_slices(y_true._freeze(), objective, confidence, attributes, threads)
    keys = GroupKeys([], [], False) if by is None else split_group_keys(by)
    search_input, beta, attributes = build_search_input(
        y_true, y_score, beta, *options, keys.columns
    )
    if by is not None:
        if not isinstance(search_input, _core.ScoreInput):
            raise ValueError(
                "by needs the rows of one label; for counts, pass by= to count_scores or "
                "count_table"
            )
        objective = ThresholdObjective(beta, min_precision, min_recall)
        if confidence is None:
            return _search_rows_by_slice(search_input, keys, objective, attributes)
        state = count_score_groups(search_input, keys.columns, max_total_bins=None)
        slices = SliceScoreCounts._from_state(state, keys.names, keys.is_tuple)
        return _search_slices(slices, objective, confidence, attributes, threads)
    if isinstance(search_input, Iterator):
        by_label = _search_each_label(search_input, partial(search, beta=beta), NO_THRESHOLD)
        fields = (np.array([result[field] for result in by_label]) for field in Threshold._fields)
        return set_attributes(Threshold(*fields), **attributes)
    return _make_threshold(search(search_input, beta), attributes)


def _find_best_threshold(
    rows: Any, objective: ThresholdObjective, confidence: float | None
) -> dict[str, Any]:
    """Return the best threshold of a ``_core.ScoreInput`` or ``_core.ScoreCounts``."""
    if confidence is None:
        return dict(rows.find_best(objective))
    counts = rows.count_scores(False) if isinstance(rows, _core.ScoreInput) else rows
    if counts.weighted:
        raise ValueError(
            "confidence needs unweighted rows; if the weights say how often each row occurs, "
            "pass them to count_scores as frequency="
        )
    unadjusted = counts.find_best(objective)
    _, fp, tp = counts.compute_cumulative_counts()
    is_confident = find_confident_thresholds(tp, fp, objective, confidence)[::-1]
    if not is_confident.any():
        minimums = " and ".join(
            f"{name}={value}"
            for name, value in objective._asdict().items()
            if name != "beta" and value is not None
        )
        raise make_error(
            _core.ErrorKind.UNMET_MINIMUM,
            f"no threshold reaches {minimums} with confidence={confidence}; use more rows, or a "
            "lower minimum",
        )
    thresholds, *metrics = counts.compute_curve(objective)
    # The other scores stay in the curve, since they show the precision of the threshold.
    metrics[0] = np.where(is_confident, metrics[0], -1)
    best = ThresholdCurve._make([thresholds, *metrics, objective.beta]).best
    is_quantized = counts.get_header()["pooled_bits"] > 0
    return dict(
        unadjusted, **best._asdict(), bound=unadjusted["bound"] if is_quantized else best.score
    )


def _make_threshold(result: dict[str, Any], attributes: dict[str, Any]) -> Threshold:
    if "_pos_label" in attributes:
        attributes = attributes | {"_neg_label": result.get("neg_label")}
    best = Threshold(*(result[field] for field in Threshold._fields))
    return set_attributes(best, _bound=result.get("bound", best.score), **attributes)


def _search_rows_by_slice(
    rows: _core.ScoreInput,
    keys: GroupKeys,
    objective: ThresholdObjective,
    attributes: dict[str, Any],
) -> SliceThresholds:
    encoded_keys = list(map(encode_key_column, keys.columns))
    grouped_rows = rows.with_keys([key.column for key in encoded_keys], "by")
    groups, (table, neg_label) = grouped_rows.find_best_by_group(objective)
    if np.isnan(table[:, 1]).all():
        rows.count_scores(True).validate_not_empty()
    index = KeyedCounts(groups, tuple(key.key_type for key in encoded_keys)).resolve()
    table = table[np.argsort(index.counts.get_indices())]
    thresholds = _make_thresholds(table.tolist(), attributes | {"_neg_label": neg_label})
    return SliceThresholds(
        zip(index.list_keys(keys.is_tuple), thresholds, strict=True), keys.names, keys.is_tuple
    )


def _search_slices(
    slices: SliceScoreCounts,
    objective: ThresholdObjective,
    confidence: float | None,
    attributes: dict[str, Any],
    threads: int | None,
) -> SliceThresholds:
    if not slices._counts.row_count:
        slices._counts.validate_not_empty()
    table, neg_label = slices._counts.find_best(objective, threads)
    rows = table.tolist()
    if confidence is not None:
        search = partial(_find_best_threshold, objective=objective, confidence=confidence)
        results = (
            _find_result_or_default(search, counts._counts, NO_THRESHOLD)
            for counts in slices.values()
        )
        rows = [
            [*(result[field] for field in Threshold._fields), result.get("bound", result["score"])]
            for result in results
        ]
    thresholds = _make_thresholds(rows, attributes | {"_neg_label": neg_label})
    return SliceThresholds(zip(slices, thresholds, strict=True), slices._names, slices._tuple_keys)


def _make_thresholds(rows: list[list[float]], attributes: dict[str, Any]) -> Iterator[Threshold]:
    """Yield a ``Threshold`` for each of ``rows``, which has its four fields and its bound."""
    for row in rows:
        threshold = Threshold._make(row[:4])
        vars(threshold).update(attributes, _bound=row[4])
        yield threshold


@overload
def threshold_curve(
    y_true: Column | ScoreCounts,
    y_score: Column = ABSENT,
    beta: SupportsFloat = 1.0,
    *,
    average: Literal["micro"] | None = None,
    pos_label: Label = 1,
    sample_weight: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: Literal[False] | None = None,
    threads: int | None = None,
) -> ThresholdCurve: ...
@overload
def threshold_curve(
    y_true: Column | ScoreCounts,
    y_score: Column = ABSENT,
    beta: SupportsFloat = 1.0,
    *,
    average: Literal["micro"],
    pos_label: Label = 1,
    sample_weight: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> ThresholdCurve: ...
@overload
def threshold_curve(
    y_true: Column | ScoreCounts,
    y_score: Column = ABSENT,
    beta: SupportsFloat = 1.0,
    *,
    average: None = None,
    pos_label: Label = 1,
    sample_weight: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: Literal[True],
    threads: int | None = None,
) -> list[ThresholdCurve]: ...
@overload
def threshold_curve(
    y_true: Column | ScoreCounts,
    y_score: Column = ABSENT,
    beta: SupportsFloat = 1.0,
    *,
    average: Literal["micro"] | None = None,
    pos_label: Label = 1,
    sample_weight: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> ThresholdCurve | list[ThresholdCurve]: ...
def threshold_curve(
    y_true: Column | ScoreCounts,
    y_score: Column = ABSENT,
    beta: SupportsFloat = DEFAULT_BETA,
    *,
    average: Literal["micro"] | None = None,
    pos_label: Label = 1,
    sample_weight: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> ThresholdCurve | list[ThresholdCurve]:
    """Return F-beta, precision and recall at every distinct score.

    The result is a ``ThresholdCurve``, or for an indicator matrix a list with one curve per column.
    A type checker cannot see the shape of ``y_true``: pass ``multilabel=True`` for it to infer the
    list.

    Args:
        y_true: See ``fbeta.best_threshold``.
        y_score: See ``fbeta.best_threshold``.
        beta: See ``fbeta.best_threshold``.
        average: See ``fbeta.best_threshold``.
        pos_label: See ``fbeta.best_threshold``.
        sample_weight: See ``fbeta.score``.
        ignore: See ``fbeta.score``.
        missing: See ``fbeta.score``.
        multilabel: See ``fbeta.best_threshold``.
        threads: See ``fbeta.score``.

    >>> curve = fbeta.threshold_curve([0, 1, 1], [0.9, 0.5, 0.4])
    >>> curve.thresholds, curve.score
    (array([0.4, 0.5, 0.9]), array([0.8, 0.5, 0. ]))
    """
    search_input, beta, attributes = build_search_input(
        y_true,
        y_score,
        beta,
        average,
        pos_label,
        sample_weight,
        ignore,
        missing,
        multilabel,
        threads,
    )

    def compute_curve(source: Any) -> ThresholdCurve:
        counts = source.count_scores(False) if isinstance(source, _core.ScoreInput) else source
        curve = ThresholdCurve._make([*counts.compute_curve(ThresholdObjective(beta)), beta])
        header = counts.get_header()
        if "_pos_label" in attributes:
            set_attributes(curve, _neg_label=header["negative"], **attributes)
            if header["pooled_bits"]:
                set_attributes(curve, _bound=counts.find_best(ThresholdObjective(beta))["bound"])
        return curve

    return (
        _search_each_label(
            search_input, compute_curve, ThresholdCurve._make([*np.empty((4, 0)), beta])
        )
        if isinstance(search_input, Iterator)
        else compute_curve(search_input)
    )


def _search_each_label[T](
    score_inputs: Iterator[_core.ScoreInput], search: Callable[[Any], T], default: T
) -> list[T]:
    """Return the result of ``search`` for each label, or ``default`` if it has no threshold."""
    results = []
    for column_index, score_input in enumerate(score_inputs):
        with prefix_errors(f"column {column_index}"):
            results.append(_find_result_or_default(search, score_input, default))
    return results


def _find_result_or_default[T](search: Callable[[Any], T], rows: Any, default: T) -> T:
    """Return ``search(rows)``, or ``default`` if no row is positive or a minimum is not met."""
    try:
        return search(rows)
    except ValueError as error:
        if get_error_detail(error).kind not in _NO_THRESHOLD_ERRORS:
            raise
        return default
