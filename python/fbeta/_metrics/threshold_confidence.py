"""Which thresholds meet a minimum precision or recall on the population, with some confidence.

Each threshold is tested against the minimum with a one-sided binomial test, as a z-score that never
overstates the value_kinds (Zubkov and Serov, 2013). Recall falls as the threshold rises, so testing
all thresholds costs nothing. Precision need not be monotonic, so its critical value is that of the
maximum over all thresholds (Miller and Siegmund, 1982).
"""

import math

import numpy as np

from .._options import ThresholdObjective
from .._types import Array


def find_confident_thresholds(
    tp: Array, fp: Array, objective: ThresholdObjective, confidence: float
) -> Array:
    """Return whether each threshold, with these cumulative counts, meets the minimums."""
    minimums = objective.min_precision, objective.min_recall
    error_rate = (1 - confidence) / sum(minimum is not None for minimum in minimums)
    is_confident, predicted = np.ones(len(tp), bool), tp + fp
    if min_precision := objective.min_precision:
        # With fewer predictions than this, even a precision of 1 is not significant.
        min_predicted = max(math.log(error_rate) / math.log(min(min_precision, 1 - 1e-16)), 1)
        critical_value = _find_critical_value(
            error_rate, math.log(max(predicted.max() / min_predicted, 1))
        )
        is_confident &= _is_significant(tp, predicted, min_precision, critical_value)
    if objective.min_recall:
        positives = np.broadcast_to(tp.max(), tp.shape)
        is_confident &= _is_significant(
            tp, positives, objective.min_recall, _find_critical_value(error_rate, 0)
        )
    return is_confident


def _find_critical_value(error_rate: float, log_size_ratio: float) -> float:
    """Return the z-score that the maximum over nested samples exceeds with ``error_rate``.

    ``log_size_ratio`` is the logarithm of the largest sample size over the smallest.
    """
    low, high = 0.0, 40.0
    for _ in range(50):
        z_score = (low + high) / 2
        density = math.exp(-(z_score**2) / 2) / math.sqrt(2 * math.pi)
        tail = (
            math.erfc(z_score / math.sqrt(2)) / 2 + max(z_score, 1) * density * log_size_ratio / 2
        )
        low, high = (z_score, high) if tail > error_rate else (low, z_score)
    return high


def _is_significant(
    successes: Array, trials: Array, minimum: float, critical_value: float
) -> Array:
    """Return whether each success rate is above ``minimum`` by at least ``critical_value``."""
    is_significant: Array = successes - 1 > minimum * trials
    trials, rates = trials[is_significant], (successes[is_significant] - 1) / trials[is_significant]
    divergences = rates * np.log(rates / minimum) + (1 - rates) * np.log(
        (1 - rates) / (1 - minimum)
    )
    is_significant[is_significant] = 2 * trials * divergences >= critical_value**2
    return is_significant
