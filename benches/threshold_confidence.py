"""Seeded simulations of the release gate's error rates, and of thresholds with ``confidence``."""

import numpy as np
from scipy.stats import norm

import fbeta
from harness import print_header, print_row

ROWS_PER_SLICE = 100


def run_gate(slice_count, seed, regressed_error_rate):
    """Return whether the gate fails, if slice 0 of the candidate has ``regressed_error_rate``."""
    random, ids = np.random.default_rng(seed), np.arange(slice_count * ROWS_PER_SLICE)
    labels, slices = random.integers(0, 2, len(ids)), ids % slice_count
    predictions = (
        {"id": ids, "prediction": labels ^ (random.random(len(ids)) < error_rate)}
        for error_rate in (0.1, np.where(slices == 0, regressed_error_rate, 0.1))
    )
    truth = {"id": ids, "label": labels, "slice": slices}
    return not fbeta.compare_tables(truth, *predictions, on="id", by="slice").passed


def run_threshold(row_count, seed, confidence):
    """Return the population's precision and recall at a threshold chosen for a precision of 0.9."""
    random = np.random.default_rng(seed)
    truth = random.random(row_count) < 0.3
    scores = random.normal(2 * truth)
    best = fbeta.best_threshold(
        truth, scores, 2, by=np.zeros(row_count, int), min_precision=0.9, confidence=confidence
    )
    recall, false_positive_rate = norm.sf(best[0].threshold - np.array([2, 0]))
    return 0.3 * recall >= 0.9 * (0.3 * recall + 0.7 * false_positive_rate), recall


if __name__ == "__main__":
    print_header("Slices", "Runs", "Equal models fail", "The regression is found")
    for slice_count, run_count in [(5, 200), (50, 40), (2000, 2)]:
        failure_counts = (
            sum(run_gate(slice_count, seed, rate) for seed in range(run_count))
            for rate in (0.1, 0.5)
        )
        print_row([f"{slice_count:,}", str(run_count), *map(str, failure_counts)])
    print()
    print_header("Rows", "Holds, without", "Recall, without", "Holds, with", "Recall, with")
    for row_count in (2000, 10_000, 100_000):
        means = (
            np.mean([run_threshold(row_count, seed, confidence) for seed in range(300)], 0)
            for confidence in (None, 0.95)
        )
        print_row([f"{row_count:,}", *(f"{value:.1%}" for mean in means for value in mean)])
