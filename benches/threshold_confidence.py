"""How often a threshold that was chosen with ``confidence`` reaches its minimum."""

import numpy as np
from scipy.stats import norm

import fbeta
from harness import print_header, print_row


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
    print_header("Rows", "Holds, without", "Recall, without", "Holds, with", "Recall, with")
    for row_count in (2000, 10_000, 100_000):
        means = (
            np.mean([run_threshold(row_count, seed, confidence) for seed in range(300)], 0)
            for confidence in (None, 0.95)
        )
        print_row([f"{row_count:,}", *(f"{value:.1%}" for mean in means for value in mean)])
