"""Comparing each score with the threshold of its row's group."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from ... import _core
from ..._errors import format_truncated_list, make_row_error
from ..._libraries import is_instance_of
from ..._types import Array, Column
from ..alignment import align_columns
from ..group_index import index_groups
from ..group_keys import split_group_keys
from .key_matching import KeyMatcher
from .score_arrays import adapt_scores, restore_printed_scores, round_to_score_dtype


class SliceComparison:
    """The threshold of each key, for the key columns ``names``, which may be unnamed."""

    def __init__(self, thresholds: Any, names: list[Any], is_tuple: bool) -> None:
        if not isinstance(thresholds, Mapping):
            raise TypeError(
                "with by=, threshold must be a mapping from key to threshold, got "
                f"{type(thresholds).__name__}"
            )
        expected_names = getattr(thresholds, "_names", names)
        is_reordered = (
            names != expected_names and None not in names and set(names) == set(expected_names)
        )
        self._column_order = list(
            map(names.index, expected_names) if is_reordered else range(len(names))
        )
        self._thresholds = thresholds
        self._is_tuple = len(names) > 1 or getattr(thresholds, "_tuple_keys", is_tuple)
        self._matcher = KeyMatcher(thresholds, len(self._column_order), self._is_tuple)
        #: The threshold that turns the result of ``compare`` into labels.
        self.decision_threshold = _make_decision_threshold(thresholds)

    def compare(
        self,
        scores: Column,
        key_columns: Sequence[Column],
        is_optional: Array | None = None,
    ) -> Array:
        """Return 1 for each score that reaches the threshold of its key, 0 if not, or NaN.

        A row needs no threshold if its score is missing, or if it is in the mask ``is_optional``.
        """
        # Text keys stay text, since the keys of the thresholds decide their type.
        index = index_groups([key_columns[i] for i in self._column_order])[0].resolve(
            ["serialized"]
        )
        codes = index.counts.get_indices()
        keys = list(map(self._matcher.match_key, index.list_keys(self._is_tuple)))
        column = adapt_scores(scores, "scores")
        floats = _core.Column.from_dense(column, "scores").to_floats()
        if len(codes) != len(floats):
            raise ValueError(f"by has {len(codes):,} keys but scores has {len(floats):,} values")
        row_thresholds = self._list_thresholds(keys, _core.get_dtype_code(column)).take(codes)
        decisions: Array = (floats >= row_thresholds).astype(np.float32)
        if np.isnan(row_thresholds.min(initial=0)):
            has_no_threshold = np.isnan(row_thresholds)
            is_invalid = has_no_threshold & ~np.isnan(floats)
            if is_optional is not None:
                is_invalid &= ~is_optional
            if is_invalid.any():
                invalid_keys = [keys[code] for code in np.unique(codes[is_invalid])]
                _reject_keys(invalid_keys, self._thresholds, int(is_invalid.argmax()))
            decisions[has_no_threshold] = np.nan
        if np.isnan(floats.min(initial=0)):
            decisions[np.isnan(floats)] = np.nan
        return decisions

    def _list_thresholds(self, keys: list[Any], dtype_code: str) -> Array:
        """Return the threshold of each of ``keys`` for scores of ``dtype_code``, or NaN."""
        results = [self._thresholds.get(key, np.nan) for key in keys]
        thresholds = np.array([getattr(result, "threshold", result) for result in results], float)
        # As without by=, a Python number is cast to the dtype of the scores.
        is_weak = np.array([type(result) in (int, float) for result in results], bool)
        is_search_result = np.array([hasattr(result, "threshold") for result in results], bool)
        for mask, convert in (
            (is_weak, round_to_score_dtype),
            (is_search_result, restore_printed_scores),
        ):
            thresholds[mask] = convert(thresholds[mask], dtype_code)
        return thresholds


def compare_by_slice(scores: Column, thresholds: Any, by: Column) -> tuple[Any, Any]:
    """Return scores and one threshold that give the decisions of each group's ``thresholds``."""
    if isinstance(by, str):
        raise TypeError(
            f"by is the column name {by!r}, but scores is not a name; pass both as names for "
            "count_table, or both as columns"
        )
    columns, names, is_tuple = split_group_keys(by)
    comparison = SliceComparison(thresholds, names, is_tuple)
    align_columns(
        {"scores": scores} | {f"by[{index}]": key for index, key in enumerate(columns)}, 1
    )
    decisions: Any = comparison.compare(scores, columns)
    if is_instance_of(scores, "pandas", "Series"):
        decisions = type(scores)(decisions, scores.index)
    return decisions, comparison.decision_threshold


def _make_decision_threshold(thresholds: Mapping[Any, Any]) -> Any:
    """Return a threshold of 0.5, with the labels that the results among ``thresholds`` share."""
    results: list[Any] = [result for result in thresholds.values() if hasattr(result, "pos_label")]
    # A result for rows that were all positive only assumes its negative label.
    complete_results = [result for result in results if vars(result).get("_neg_label") is not None]
    for name, labels in (
        ("pos_label", {result.pos_label for result in results}),
        ("neg_label", {result.neg_label for result in complete_results}),
    ):
        if len(labels) > 1:
            raise ValueError(
                f"threshold has results with different values of {name}: "
                f"{format_truncated_list(sorted(labels, key=repr))}; find all for the same labels"
            )
    return (complete_results or results)[0]._replace(threshold=0.5) if results else 0.5


def _reject_keys(keys: list[Any], thresholds: Mapping[Any, Any], row: int) -> NoReturn:
    """Raise an error about ``keys``, for which ``thresholds`` has no entry or NaN."""
    if unknown_keys := [key for key in keys if key not in thresholds]:
        raise make_row_error(
            f"by has the keys {format_truncated_list(unknown_keys)}, which have no threshold; "
            f"threshold has {format_truncated_list(list(thresholds))}",
            row,
        )
    raise ValueError("threshold must have a number for each key, and not NaN")
