"""A confusion matrix for each group of rows, stored in columnar form."""

import math
from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from .. import _core
from .._errors import format_truncated_list, report_undefined_metric
from .._inputs.group_keys import split_group_keys
from .._inputs.key_types import KeyType
from .._inputs.keyed_counts import KeyedCounts
from .._inputs.rows import make_label_policy, make_weight_column
from .._options import ScoreOptions, materialize_iterator, parse_bootstrap_options, validate_count
from .._reports.formatting import format_count, format_measure_name
from .._reports.slice_report import KeyColumn, OverallResult, SliceReport
from .._types import Array, Average, Beta, ClassWeight, Column, Label, Labels, Missing, ZeroDivision
from .grouped_counts import GroupedCounts
from .matrix import BaseConfusionMatrix, ConfusionMatrix, wrap_matrix
from .serialization import (
    add_checksum,
    deserialize_matrix,
    parse_state,
    serialize_matrix,
    wrap_deserialization_errors,
)

_ONE_INTEGER_KEY = (KeyType("int"),)


class Slices[MatrixT: BaseConfusionMatrix = ConfusionMatrix](GroupedCounts[MatrixT]):
    """A mapping from group key to confusion matrix, in key order.

    ``fbeta.count_by`` returns it, and ``update`` adds a batch. It merges with ``+`` and serializes
    as a matrix does. Each matrix is created on access, and does not change with a later update. The
    type parameter is the class of the matrices.

    Args:
        labels: See ``fbeta.count_by``.
        ignore: See ``fbeta.score``.
        missing: See ``fbeta.score``.
        multilabel: See ``fbeta.score``.

    >>> slices = fbeta.count_by([1, 0, 1], [1, 1, 0], by=["fr", "fr", "de"])
    >>> (slices + slices)["fr"].rows, slices.total().rows
    (4, 3)
    """

    def __init__(
        self,
        labels: Labels = None,
        *,
        ignore: Any = None,
        missing: Missing = "raise",
        multilabel: bool | None = None,
    ) -> None:
        policy = make_label_policy(ignore, missing)
        counts = _core.Matrix(bool(multilabel), labels, policy, multilabel is False)
        self._initialize(KeyedCounts(counts, ()), [], False)

    def update(
        self,
        y_true: Column,
        y_pred: Column,
        by: Column,
        sample_weight: Column | None = None,
        *,
        frequency: Column | None = None,
        multilabel: bool | None = None,
        threads: int | None = None,
    ) -> None:
        """Add one batch of rows. If it raises, the counts are unchanged.

        Args:
            y_true: The true labels.
            y_pred: The predicted labels.
            by: See ``fbeta.count_by``. Every batch must have the same key columns.
            sample_weight: See ``fbeta.score``.
            frequency: See ``fbeta.count``.
            multilabel: See ``fbeta.score``. Not needed if it was passed to the constructor.
            threads: See ``fbeta.score``.

        >>> slices = fbeta.Slices()
        >>> slices.update([1, 0], [1, 1], by=["fr", "de"])
        >>> slices.update([1], [0], by=["fr"])
        >>> {key: cm.rows for key, cm in slices.items()}
        {'de': 1, 'fr': 2}
        """
        if (
            type(y_true) is type(y_pred) is type(by) is np.ndarray
            and by.dtype.kind in "iu"
            and sample_weight is frequency is multilabel is threads is None
        ):
            with self._lock:
                counts, types = self._state
                self._snapshot = None
                if types == _ONE_INTEGER_KEY and counts.try_add_arrays(y_true, y_pred, by):
                    return
        counts, types = self._state
        if multilabel is None and (counts.multilabel or counts.masks):
            multilabel = counts.multilabel
        self._update(
            [y_true, y_pred, make_weight_column(sample_weight, frequency), split_group_keys(by)],
            labels=None if types else counts.fixed_labels,
            multilabel=multilabel,
            threads=threads,
        )

    def _wrap_group(self, core_counts: _core.Matrix) -> MatrixT:
        return cast("MatrixT", wrap_matrix(core_counts))

    def _make_empty_like(self, other: KeyedCounts) -> _core.Matrix:
        counts = self._state.counts
        is_multilabel = counts.multilabel or other.counts.multilabel
        return _core.Matrix(
            is_multilabel, counts.fixed_labels, counts.policy, counts.masks, len(other.types)
        )

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Slices) and self._types == other._types:
            return self.labels.tolist() == other.labels.tolist() and bool(
                self._counts.has_same_cells(other._counts)
            )
        return super().__eq__(other)

    def __getstate__(self) -> dict[str, Any]:
        frozen = self.__copy__()
        state = frozen._state.resolve(["serialized"])
        fields = serialize_matrix(state.counts)
        if any(key_type.kind == "text" for key_type in state.types):
            fields["format"] = 4
        keys = frozen._serialize_keys(state)
        return add_checksum(fields | {"keys": keys, "tuple_keys": frozen._tuple_keys})

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        state = parse_state(state, "Slices", ["tuple_keys"])
        with wrap_deserialization_errors():
            self._deserialize_keys(state, lambda codes: deserialize_matrix(state, codes))

    def total(self) -> MatrixT:
        """Return the sum of all groups as one matrix.

        >>> fbeta.count_by([1, 0], [1, 1], by=["fr", "de"]).total().predicted
        array([0, 2])
        """
        return self._wrap_group(self._counts.regroup([]))

    @property
    def labels(self) -> Array:
        """The classes: those given as ``labels``, else all that occur in any group, sorted."""
        labels: Array = self._counts.labels
        return labels

    def _score_groups(
        self, options: ScoreOptions, by_class: bool = False, threads: int | None = None
    ) -> Array:
        scores: Array
        scores, undefined = self._counts.score_groups(options, by_class, threads)
        if undefined:
            classes = dict.fromkeys(
                label for _, group_labels in undefined for label in group_labels.tolist()
            )
            location = " in groups such as " + format_truncated_list(
                [self._get_snapshot().keys[group_index] for group_index, _ in undefined]
            )
            report_undefined_metric(list(classes), options.zero_division, location)
        return cast("Array", scores)

    def per_class(
        self,
        beta: Beta = 1.0,
        *,
        labels: Labels = None,
        exclude: Any = None,
        zero_division: ZeroDivision = 0.0,
    ) -> Array:
        """Return the F-beta of each class in each group: one row per key, one column per label.

        Args:
            beta: See ``fbeta.score``.
            labels: See ``fbeta.score``.
            exclude: See ``fbeta.score``.
            zero_division: See ``fbeta.score``.

        >>> slices = fbeta.count_by([0, 1, 0], [0, 1, 0], by=["a", "a", "b"])
        >>> slices.per_class(zero_division=float("nan"))
        array([[ 1.,  1.],
               [ 1., nan]])
        """
        self = self._freeze()
        if not len(self):
            return np.empty((0, len(self.labels if labels is None else list(labels))))
        labels = (self.labels if len(self.labels) else None) if labels is None else labels
        scores = self._score_groups(
            ScoreOptions(beta, labels=labels, exclude=exclude, zero_division=zero_division), True
        )
        return scores.reshape(len(self), len(scores) // len(self))

    def report(
        self,
        beta: Beta = 1.0,
        *,
        min_rows: int = 0,
        confidence: float | None = None,
        resamples: int = 9999,
        seed: Any = None,
        average: Average = "binary",
        pos_label: Label = 1,
        class_weight: ClassWeight = None,
        labels: Labels = None,
        exclude: Any = None,
        zero_division: ZeroDivision = 0.0,
        threads: int | None = None,
    ) -> SliceReport:
        """Return a table of each group's row count, precision, recall and F-beta.

        Args:
            beta: See ``fbeta.score``.
            min_rows: Hide the groups that have fewer rows. The report says how many it hides.
            confidence: The confidence level of a bootstrap interval for each group's F-beta, such
                as 0.95. ``None`` omits the intervals. Requires unweighted single-label counts.
            resamples: See ``fbeta.interval``.
            seed: See ``fbeta.interval``.
            average: See ``fbeta.score``.
            pos_label: See ``fbeta.score``.
            class_weight: See ``fbeta.score``.
            labels: See ``fbeta.score``.
            exclude: See ``fbeta.score``.
            zero_division: See ``fbeta.score``.
            threads: See ``fbeta.score``.

        >>> by = {"language": ["fr", "fr", "de", "de"]}
        >>> fbeta.count_by([1, 1, 1, 0], [1, 1, 0, 1], by).report()
        language  rows  precision  recall      F1
        de           2     0.0000  0.0000  0.0000
        fr           2     1.0000  1.0000  1.0000
        """
        validate_count(min_rows, "min_rows")
        self = self._freeze()
        if not self._types:
            self._counts.validate_not_empty(False)
        labels = self._counts.fixed_labels if labels is None else _core.parse_label_array(labels)
        options = ScoreOptions(
            beta,
            average,
            pos_label,
            labels,
            materialize_iterator(exclude),
            class_weight,
            zero_division,
        )
        columns = {"rows": self._counts.count_group_rows()}
        for name, measure in (("precision", 0.0), ("recall", math.inf), ("fbeta", beta)):
            columns[name] = self._score_groups(options._replace(measure=measure), False, threads)
        if confidence is not None:
            if self._counts.multilabel or self._counts.weighted:
                raise ValueError(
                    "confidence needs rows, which weighted or multilabel slices no longer have; "
                    "pass each slice's rows to fbeta.interval"
                )
            bootstrap_options = parse_bootstrap_options(confidence, resamples, seed)
            scores = np.where(columns["rows"] >= min_rows, columns["fbeta"], np.nan)
            bounds = self._counts.compute_group_intervals(
                options, scores, bootstrap_options, threads
            )
            columns["low"], columns["high"] = bounds.reshape(-1, 2).T
        # A key whose name collides with a metric column, such as "rows", gets a suffix.
        names = [f"{title}_key" if title in columns else title for title in self._key_titles]
        keys = {
            name: KeyColumn(key_type, *self._counts.get_key_column(key_index, False))
            for key_index, (name, key_type) in enumerate(zip(names, self._types, strict=True))
        }
        report = SliceReport(keys, columns, format_measure_name(beta))
        report._hide_small_slices(min_rows)
        report._overall = self._score_total(options)
        return report

    def _score_total(self, options: ScoreOptions) -> OverallResult | None:
        """Return the result on all rows, or ``None`` if ``options`` give them no score."""
        total_counts = self._counts.regroup([])
        try:
            score, _ = total_counts.compute_class_sums(selected=False).score(options)
        except ValueError:
            return None
        report_arguments = options.measure, options.labels, options.exclude
        return OverallResult(score, options.average, wrap_matrix(total_counts), report_arguments)

    def __repr__(self) -> str:
        sizes = (
            format_count(len(self), "group"),
            format_count(len(self.labels), "label"),
            format_count(self._counts.row_count, "row"),
        )
        return f"{self._format_title()}: {', '.join(sizes)}"
