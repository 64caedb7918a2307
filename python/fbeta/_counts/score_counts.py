"""Counts by score, from which thresholds are chosen over any number of rows."""

import numbers
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np

from .. import _core
from .._inputs.adapters import get_shape
from .._inputs.rows import make_label_policy, make_weight_column
from .._inputs.score_columns import ScoreColumns, align_score_columns, reject_label_columns
from .._reports.formatting import format_count
from .._types import Column, Label, Missing
from .serialization import (
    SerializableCounts,
    add_checksum,
    parse_integers,
    parse_state,
    wrap_deserialization_errors,
)

_HEADER_FIELDS = ("pos_label", "negative", "pooled_bits", "symmetric", "dropped")


def _is_number_vector(values: Column) -> bool:
    return type(values) is np.ndarray and values.ndim == 1 and values.dtype.char in "?bBhiIlLfd"


def make_score_input(
    columns: ScoreColumns,
    pos_label: Label,
    policy: _core.LabelPolicy,
    multilabel: bool | None,
    threads: int | None,
    rows_before: int | None = 0,
) -> _core.ScoreInput:
    reject_label_columns(get_shape(columns.truth), multilabel)
    return _core.ScoreInput(*columns[:2], pos_label, columns.weight, policy, threads, rows_before)


def _resolve_area(bounds: list[float], tolerance: float, name: str, row_function: str) -> float:
    """Return the value nearest to the estimate that is within ``tolerance`` of both bounds."""
    if not isinstance(tolerance, numbers.Real):
        raise TypeError(f"tolerance must be a number, got {tolerance!r}; pass one such as 0.001")
    if not tolerance >= 0:
        raise ValueError(f"tolerance must be 0 or more, got {tolerance}; pass one such as 0.001")
    estimate, low, high = bounds
    if (max_error := (high - low) / 2) > tolerance:
        raise ValueError(
            f"the {name} is between {low:.6f} and {high:.6f}, depending on the order of the scores "
            f"that share a bin, so its error may exceed tolerance={tolerance}; pass the rows to "
            f"fbeta.sklearn.{row_function}, or accept the error with "
            f"tolerance={max_error * 1.1:.2g}"
        )
    return float(np.clip(estimate, high - tolerance, low + tolerance))


class ScoreCounts(SerializableCounts):
    """Negative and positive counts per score, for ``best_threshold`` and ``threshold_curve``.

    Up to 2**18 distinct scores are stored exactly. Above that, scores are quantized into bins, with
    the same result for any split or order of the rows.

    Args:
        pos_label: The label of the positive class.
        ignore: See ``fbeta.score``.
        missing: See ``fbeta.score``.

    >>> counts = fbeta.ScoreCounts()
    >>> counts.update([0, 1, 1], [0.9, 0.5, 0.4])
    >>> fbeta.best_threshold(counts + counts).threshold
    0.4
    """

    def __init__(
        self, pos_label: Label = 1, *, ignore: Any = None, missing: Missing = "raise"
    ) -> None:
        header = dict(zip(_HEADER_FIELDS, (pos_label, None, 0, True, 0), strict=True))
        policy = make_label_policy(ignore, missing)
        entries = np.empty(0), np.empty(0, np.int64), None, np.empty(0, bool)
        self._set_counts(_core.ScoreCounts(header, policy, *entries))

    def _set_counts(self, counts: _core.ScoreCounts) -> Self:
        self._counts = counts
        return self

    @classmethod
    def _from_core(cls, counts: _core.ScoreCounts) -> Self:
        return object.__new__(cls)._set_counts(counts)

    def update(
        self,
        y_true: Column,
        y_score: Column,
        sample_weight: Column | None = None,
        *,
        frequency: Column | None = None,
        multilabel: Literal[False] | None = None,
        threads: int | None = None,
    ) -> None:
        """Add one batch of rows. If it raises, the counts are unchanged.

        Args:
            y_true: The true binary labels.
            y_score: The score of each row; higher means ``pos_label``.
            sample_weight: See ``fbeta.score``.
            frequency: See ``fbeta.count``.
            multilabel: ``False`` to count all elements of 2-D input together, which is otherwise
                rejected.
            threads: See ``fbeta.score``.

        >>> counts = fbeta.ScoreCounts("spam")
        >>> counts.update(["spam", "ham"], [0.9, 0.2], frequency=[3, 7])
        >>> counts.rows
        10
        """
        counts, weight = self._counts, make_weight_column(sample_weight, frequency)
        # Two plain vectors need no alignment, which takes longer than counting a thousand rows.
        is_aligned = weight is None and _is_number_vector(y_true) and _is_number_vector(y_score)
        columns = (
            ScoreColumns(y_true, y_score, None, None)
            if is_aligned
            else align_score_columns(y_true, y_score, weight)
        )
        score_input = make_score_input(
            columns, counts.pos_label, counts.policy, multilabel, threads
        )
        score_input.bind_batch(counts).add()

    @property
    def pos_label(self) -> Label:
        """The label of the positive class."""
        return self._counts.pos_label

    @property
    def rows(self) -> int:
        """The number of rows counted."""
        return self._counts.rows

    @property
    def dropped(self) -> int:
        """The number of rows dropped by ``ignore=`` or ``missing=``."""
        return self._counts.dropped

    @property
    def exact(self) -> bool:
        """Whether every distinct score is stored exactly, without quantization."""
        return not self._counts.get_header()["pooled_bits"]

    def compute_roc_auc(self, *, tolerance: float = 0.001) -> float:
        """Return the area under the ROC curve, or NaN if one class has no rows.

        Args:
            tolerance: The maximum absolute error if ``exact`` is false. If the bins cannot
                guarantee it, a ``ValueError`` reports the bounds.

        >>> fbeta.count_scores([0, 1, 0, 1], [0.1, 0.3, 0.4, 0.8]).compute_roc_auc()
        0.75
        """
        bounds = self._counts.compute_area_bounds()[0]
        return _resolve_area(bounds, tolerance, "ROC AUC", "roc_auc_score")

    def compute_average_precision(self, *, tolerance: float = 0.001) -> float:
        """Return the average precision, as scikit-learn defines it, or NaN without positive rows.

        Args:
            tolerance: See ``compute_roc_auc``.

        >>> fbeta.count_scores([0, 1, 0], [0.1, 0.3, 0.4]).compute_average_precision()
        0.5
        """
        bounds = self._counts.compute_area_bounds()[1]
        return _resolve_area(bounds, tolerance, "average precision", "average_precision_score")

    def __copy__(self) -> Self:
        return self._from_core(self._counts.copy())

    def __iadd__(self, other: ScoreCounts) -> Self:
        if not isinstance(other, ScoreCounts):
            return NotImplemented
        self._counts.merge_from(other._counts)
        return self

    def __add__(self, other: ScoreCounts) -> Self:
        return self.__copy__().__iadd__(other)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ScoreCounts):
            return NotImplemented

        def get_comparison_fields(counts: _core.ScoreCounts) -> list[Any]:
            scores, row_counts, weights = counts.to_entries()
            return [counts.pos_label, scores, row_counts if weights is None else weights[::2]]

        return all(
            map(
                np.array_equal,
                get_comparison_fields(self._counts),
                get_comparison_fields(other._counts),
                strict=True,
            )
        )

    def __getstate__(self) -> dict[str, Any]:
        counts = self._counts.copy()  # another thread may be updating it
        ignore, missing = counts.policy.ignore, counts.policy.missing
        scores, row_counts, weights = counts.to_entries()
        # Scores are stored as their bit patterns, since JSON has no infinity.
        arrays = {
            "scores": scores.view(np.int64).tolist(),
            "cells": row_counts.tolist(),
            "mixed_bins": counts.get_mixed_bins().astype(int).tolist(),
            "weights": None if weights is None else weights.tolist(),
        }
        return add_checksum(
            {
                "format": 4,
                **counts.get_header(),
                **arrays,
                "ignore": ignore,
                "missing": missing,
            }
        )

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        state = parse_state(state, "ScoreCounts", (*_HEADER_FIELDS, "mixed_bins"))
        with wrap_deserialization_errors():
            weights = None if state["weights"] is None else np.array(state["weights"], np.float64)
            scores = parse_integers(state["scores"]).view(np.float64)
            row_counts = parse_integers(state["cells"])
            if state["format"] == 2:  # its bins from 0.5 to 1 have equal width
                state = {**state, "symmetric": state["pooled_bits"] == 0}
            if state["format"] > 3:
                mixed_bins = parse_integers(state["mixed_bins"]) != 0
            elif state["pooled_bits"]:  # any bin of several rows may have several scores
                mixed_bins = row_counts.reshape(-1, 2).sum(axis=1) > 1
            else:
                mixed_bins = np.empty(0, bool)
            policy = _core.LabelPolicy(state["ignore"], state["missing"])
            self._set_counts(
                _core.ScoreCounts(state, policy, scores, row_counts, weights, mixed_bins)
            )

    def __repr__(self) -> str:
        scores = format_count(len(self._counts), "distinct score" if self.exact else "bin")
        return f"ScoreCounts: {format_count(self.rows, 'row')}, {scores}"
