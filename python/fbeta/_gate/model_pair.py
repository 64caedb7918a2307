"""``ModelPair``: the core's comparisons of two models, by slice, by class and by coverage."""

import functools
from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import numpy as np

from .. import _core
from .._counts.batch_options import BatchOptions
from .._inputs.rows import build_count_input
from .._options import ScoreOptions, WeightColumn
from .._types import Array, Column
from .inputs import GateInputs, Slicing
from .verdicts import GateSettings

#: The recall of rows whose truth is 1 is the share of them that are answered.
_COVERAGE_OPTIONS = ScoreOptions(np.inf, "binary", 1, [0, 1])


class ModelPair:
    def __init__(
        self,
        inputs: GateInputs,
        batch_options: BatchOptions,
        score_options: ScoreOptions,
        settings: GateSettings,
    ) -> None:
        self._inputs, self._batch_options = inputs, batch_options
        self._score_options, self._settings = score_options, settings

    def _build_input(
        self,
        label_columns: tuple[Column, ...],
        weight: WeightColumn | None = None,
        missing: str | None = None,
    ) -> _core.CountInput:
        options = self._batch_options
        return build_count_input(
            label_columns,
            weight,
            _core.LabelPolicy(options.policy.ignore, missing or options.policy.missing),
            options.multilabel,
            options.threads,
            samplewise=self._score_options.average == "samples",
            empty_string_is_missing=options.empty_strings.labels_missing,
        )

    def _make_test_options(self, min_rows: float) -> tuple[float, float, float]:
        return self._settings.margin, NormalDist().inv_cdf(self._settings.confidence), min_rows

    @functools.cached_property
    def _scored_input(self) -> _core.CountInput:
        return self._build_input(self._inputs.label_columns, self._inputs.weight)

    @functools.cached_property
    def _rows_by_class(self) -> _core.PairedRows:
        return _core.PairedRows(self._scored_input)

    @functools.cached_property
    def _scored_rows(self) -> _core.PairedRows:
        options = self._score_options
        if options.average != "samples":
            return self._rows_by_class
        return _core.PairedRows(self._scored_input.to_samplewise(options.labels, options.exclude))

    @functools.cached_property
    def changes(self) -> Array:
        """For each row: -1 if it has no truth, 0 if the models agree, or else how they differ.

        That is 1 if the candidate has more errors, 2 if it has fewer, and 3 if it has as many.
        """
        if self._inputs.weight is None and self._batch_options.policy.missing != "drop":
            return self._rows_by_class.list_changes()
        count_input = self._build_input(self._inputs.label_columns, missing="wrong")
        return _core.PairedRows(count_input).list_changes()

    def _compare_rows(
        self, rows: _core.PairedRows, options: ScoreOptions, slicing: Slicing | None
    ) -> _core.ComparisonFamily:
        indices, keys = slicing or (np.zeros(len(self._inputs.rows), np.uint32), [()])
        test_options = self._make_test_options(self._settings.min_rows if slicing else 0)
        return rows.compare_slices(options, test_options, self._inputs.clusters, indices, len(keys))

    def compare_slices(self, slicing: Slicing | None) -> _core.ComparisonFamily:
        """Compare the models on each slice, or on all rows for ``None``."""
        return self._compare_rows(self._scored_rows, self._score_options, slicing)

    def compare_classes(self) -> tuple[list[Any], _core.ComparisonFamily]:
        """Return the scored classes, and compare the models on each."""
        options, settings = self._score_options, self._settings
        if options.average == "binary" and isinstance(options.measure, Mapping):
            options = options._replace(labels=[options.pos_label])
        return self._rows_by_class.compare_classes(
            options._replace(average="macro", class_weight=None),
            self._make_test_options(settings.min_rows if settings.per_class else np.inf),
            self._inputs.clusters,
        )

    def compare_coverage(self) -> _core.ComparisonFamily | None:
        """Compare the shares of answered rows. Return ``None`` if both models answer every row."""
        options, weight = self._score_options, self._inputs.weight
        valid_classes = options.labels if options.average == "binary" else None
        truth, *predictions = self._inputs.label_columns
        answers = [
            _core.PairedRows(
                self._build_input((truth, prediction, prediction), missing="drop")
            ).list_answered_rows(valid_classes)
            for prediction in predictions
        ]
        has_truth = self.changes >= 0
        if all(is_answered[has_truth].all() for is_answered in answers):
            return None
        frequency = weight if weight and weight.argument_name == "frequency" else None
        ones = np.ma.array(np.ones(len(has_truth), np.uint8), mask=~has_truth)
        count_input = build_count_input((ones, *answers), frequency, _core.LabelPolicy([], "drop"))
        return self._compare_rows(_core.PairedRows(count_input), _COVERAGE_OPTIONS, None)
