"""Comparing each score with the threshold of its row's group."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from ... import _core
from ..._errors import format_truncated_list
from ..._libraries import is_instance_of
from ..._types import Column
from ..alignment import align_columns
from ..group_index import factorize_key_columns
from ..group_keys import split_group_keys
from .score_arrays import adapt_scores, restore_printed_scores, round_to_score_dtype


def compare_by_slice(scores: Column, thresholds: Any, by: Column) -> tuple[Any, Any]:
    """Return scores and one threshold that give the decisions of each group's ``thresholds``."""
    if not isinstance(thresholds, Mapping):
        raise TypeError(
            "with by=, threshold must be a mapping from key to threshold, got "
            f"{type(thresholds).__name__}"
        )
    if isinstance(scores, str):
        raise TypeError("with by=, scores must be the scores themselves and not a column name")
    columns, names, is_tuple = split_group_keys(by)
    expected_names = getattr(thresholds, "_names", names)
    if names != expected_names and None not in names and set(names) == set(expected_names):
        columns = [columns[names.index(name)] for name in expected_names]
    align_columns(
        {"scores": scores} | {f"by[{index}]": key for index, key in enumerate(columns)}, 1
    )
    is_tuple = len(columns) > 1 or getattr(thresholds, "_tuple_keys", is_tuple)
    codes, keys = factorize_key_columns(columns, is_tuple)
    keys = [key if key in thresholds else _find_table_key(key, thresholds) for key in keys]
    column = adapt_scores(scores, "scores")
    floats = _core.Column.from_dense(column, "scores").to_floats()
    if len(codes) != len(floats):
        raise ValueError(f"by has {len(codes):,} keys but scores has {len(floats):,} values")
    results = [thresholds.get(key, np.nan) for key in keys]
    threshold_by_code = np.array(
        [getattr(result, "threshold", result) for result in results], float
    )
    # As without by=, a Python number is cast to the dtype of the scores.
    is_weak = np.array([type(result) in (int, float) for result in results], bool)
    is_search_result = np.array([hasattr(result, "threshold") for result in results], bool)
    dtype_code = _core.get_dtype_code(column)
    for mask, convert in (
        (is_weak, round_to_score_dtype),
        (is_search_result, restore_printed_scores),
    ):
        threshold_by_code[mask] = convert(threshold_by_code[mask], dtype_code)
    row_thresholds = threshold_by_code.take(codes)
    if np.isnan(row_thresholds.min(initial=0)):
        _reject_keys(
            [keys[code] for code in np.unique(codes[np.isnan(row_thresholds)])], thresholds
        )
    decisions: Any = (floats >= row_thresholds).astype(np.float32)
    if np.isnan(floats.min(initial=0)):
        decisions[np.isnan(floats)] = np.nan
    if is_instance_of(scores, "pandas", "Series"):
        decisions = type(scores)(decisions, scores.index)
    return decisions, _make_decision_threshold(thresholds)


def _find_table_key(key: Any, thresholds: Mapping[Any, Any]) -> Any:
    """Return ``key`` as ``count_table`` counts it, with ``None`` for ``""``, if that is a key."""
    if isinstance(key, tuple):
        table_key = tuple(None if value == "" else value for value in key)
        return table_key if table_key in thresholds else key
    return None if key == "" and None in thresholds else key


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


def _reject_keys(keys: list[Any], thresholds: Mapping[Any, Any]) -> NoReturn:
    """Raise an error about ``keys``, for which ``thresholds`` has no entry or NaN."""
    if unknown_keys := [key for key in keys if key not in thresholds]:
        raise ValueError(
            f"by has the keys {format_truncated_list(unknown_keys)}, which have no threshold; "
            f"threshold has {format_truncated_list(list(thresholds))}"
        )
    raise ValueError("threshold must have a number for each key, and not NaN")
