"""From the arguments of ``best_threshold`` and ``threshold_curve`` to what the core searches."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._counts.score_counts import ScoreCounts
from .._inputs.adapters import adapt_column, get_shape
from .._inputs.alignment import find_label_names
from .._inputs.binarization import binarize_label_sets, is_label_sets, remove_ignored_labels
from .._inputs.model_outputs.score_arrays import to_canonical_csr
from .._inputs.rows import build_count_input, make_label_policy, make_weight_column
from .._inputs.score_columns import align_score_columns, iterate_label_columns
from .._libraries import is_sparse
from .._types import Column, Label, Missing
from .overloads import match_counts_overload


def build_search_input(
    y_true: Column,
    y_score: Column,
    beta: Any,
    average: str | None,
    pos_label: Label,
    sample_weight: Column | None,
    ignore: Any,
    missing: Missing,
    multilabel: bool | None,
    threads: int | None,
    keys: Sequence[Column] = (),
) -> tuple[Any, float, dict[str, Any]]:
    """Return the input of the search, ``beta``, and the attributes to set on the result.

    The input is a ``_core.ScoreInput``, a ``_core.ScoreCounts``, or an iterator with one
    ``_core.ScoreInput`` per label.
    """
    if average not in (None, "micro"):
        raise ValueError(
            f"average must be 'micro' for one shared threshold, or None, got {average!r}"
        )
    if counts_and_beta := match_counts_overload(
        y_true,
        y_score,
        beta,
        sample_weight=sample_weight,
        ignore=ignore,
        missing=missing,
        multilabel=multilabel,
    ):
        counts, beta = counts_and_beta
        if not isinstance(counts, ScoreCounts):
            raise TypeError(
                f"y_true must be labels or ScoreCounts, got {type(counts).__name__}; "
                "count with fbeta.count_scores"
            )
        if pos_label not in (1, counts.pos_label):
            raise ValueError(
                f"pos_label={pos_label!r} differs from pos_label={counts.pos_label!r} "
                "of the ScoreCounts; omit pos_label"
            )
        return counts._counts, _core.validate_beta(beta), {"_pos_label": counts.pos_label}
    beta, policy = _core.validate_beta(beta), make_label_policy(ignore, missing)
    if is_label_sets(y_true):
        label_count = get_shape(adapt_column(y_score, "y_score"))[-1]
        y_true = binarize_label_sets(y_true, find_label_names([y_score]), label_count, policy)
        policy = remove_ignored_labels(policy)
    elif is_sparse(y_true):
        build_count_input((y_true, y_true), None, policy, True, threads).count_class_sums()
        y_true = to_canonical_csr(y_true, "y_true")
        y_true = (y_true > 0).toarray() if ignore is None else y_true.toarray()
    truth, scores, weight, label_names = align_score_columns(
        y_true, y_score, make_weight_column(sample_weight), keys=keys
    )
    truth_shape, score_shape = get_shape(truth), get_shape(scores)
    if not (len(truth_shape) == 2 and truth_shape[1] > 1 if multilabel is None else multilabel):
        score_input = _core.ScoreInput(truth, scores, pos_label, weight, policy, threads)
        return score_input, beta, {"_pos_label": _core.parse_label_array([pos_label]).item()}
    if truth_shape != score_shape:
        raise ValueError(
            f"y_true has shape {truth_shape} but y_score has shape {score_shape}; "
            "pass arrays of the same shape"
        )
    if pos_label != 1:
        raise ValueError(
            f"pos_label={pos_label!r} does not apply to indicator columns, in which a value "
            "above 0 is positive; omit pos_label"
        )
    # The count is discarded: it raises if y_true is not an indicator matrix.
    build_count_input((truth, truth), None, policy, True, threads).count_class_sums()
    positive_value = _core.find_positive_indicator(truth, policy)
    if average == "micro":
        return _core.ScoreInput(truth, scores, positive_value, weight, policy, threads), beta, {}
    if len(truth_shape) != 2:
        raise ValueError(
            f"y_true must be 2-D for per-label thresholds, got shape {truth_shape}; "
            "pass average='micro' for one shared threshold"
        )
    return (
        (
            _core.ScoreInput(*column_pair, positive_value, weight, policy, threads)
            for column_pair in zip(
                iterate_label_columns(truth), iterate_label_columns(scores), strict=True
            )
        ),
        beta,
        {"_labels": label_names},
    )
