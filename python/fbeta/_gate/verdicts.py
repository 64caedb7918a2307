"""Dividing the error rate among the gate's tests, and deciding the result of each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._types import Array

#: The ``measure`` of a row on which neither model has a true positive.
FALSE_POSITIVE_MEASURE = "rows without a false positive"
COVERAGE_MEASURE = "answered rows"
#: Half of what the test of all rows leaves. The tails of a small slice are exact only for
#: exchangeable models, and about twice as heavy for precision 1 against recall 1.
_OTHER_TESTS_SHARE = 0.25

#: The columns ``rows``, ``baseline``, ``candidate``, ``difference``, ``low``, ``high``,
#: ``p_value``, ``adjusted_p_value``, ``regressed``, ``result`` and ``measure``.
type ResultColumns = dict[str, Array]


class GateSettings(NamedTuple):
    measure: str
    average: str
    margin: float
    confidence: float
    min_rows: int
    #: ``None`` in a report that was stored without it.
    min_detectable_drop: float | None = None
    per_class: bool = False
    has_clusters: bool = False


class ErrorBudget:
    """Adjusts p-values, so that all tests together fail at most ``1 - confidence`` of runs.

    The test of all rows has half of that rate, or all of it if there is no other test. The others
    share a quarter by the max-T method: each statistic is compared with the null distribution of
    the largest one.
    """

    def __init__(self, other_tests: Sequence[_core.ComparisonFamily]) -> None:
        self._other_tests = other_tests
        has_other_tests = any((~np.isnan(tests.to_array()[:, 6])).any() for tests in other_tests)
        self._share = 0.5 if has_other_tests else 1.0

    def adjust_overall(self, p_values: Array) -> Array:
        return np.minimum(p_values / self._share, 1)

    def adjust_other(self, p_values: Array, statistics: Array) -> Array:
        tails = sum(tests.compute_tails(statistics) for tests in self._other_tests)
        adjusted: Array = np.minimum(np.maximum(p_values, tails) / _OTHER_TESTS_SHARE, 1)
        return adjusted


def decide_results(
    tests: _core.ComparisonFamily,
    budget: ErrorBudget,
    settings: GateSettings,
    *,
    is_overall: bool = False,
    min_rows: float = 0,
) -> ResultColumns:
    """Return the columns of ``tests``. A row with fewer than ``min_rows`` rows is not tested."""
    rows, baseline, candidate, low, high, statistics, p_values, is_share = tests.to_array().T.copy()
    adjusted = (
        budget.adjust_overall(p_values) if is_overall else budget.adjust_other(p_values, statistics)
    )
    difference, is_tested = candidate - baseline, rows >= min_rows
    is_significant = adjusted < round(1 - settings.confidence, 15)
    regressed = is_tested & (
        (is_significant & (difference < -settings.margin))
        | (np.isnan(candidate) & ~np.isnan(baseline))
    )
    is_ok = low > -(settings.margin + (settings.min_detectable_drop or 0))
    results = np.select(
        [~is_tested, regressed, is_ok], ["not tested", "regressed", "ok"], "inconclusive"
    )
    return {
        "rows": rows.astype(np.int64),
        "baseline": baseline,
        "candidate": candidate,
        "difference": difference,
        "low": low,
        # The bound allows for an unseen gain, which the test has ruled out.
        "high": np.where(regressed, np.minimum(high, -settings.margin), high),
        "p_value": p_values,
        "adjusted_p_value": adjusted,
        "regressed": regressed,
        "result": results.astype(object),
        "measure": np.where(is_share != 0, FALSE_POSITIVE_MEASURE, settings.measure).astype(object),
    }


def concatenate_columns(tables: Sequence[ResultColumns]) -> ResultColumns:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
