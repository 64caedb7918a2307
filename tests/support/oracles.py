"""Naive reference implementations, and helpers that several test files share."""

import math
import subprocess
import sys
import textwrap
from collections import Counter
from fractions import Fraction

import numpy as np

#: The truth and the prediction of the standard example: tp=2, fn=2, fp=1, tn=3.
T = [1, 1, 1, 1, 0, 0, 0, 0]
P = [1, 1, 0, 0, 1, 0, 0, 0]


def count_cells(truth, pred, weights=None, ignore=(), missing="raise"):
    """Return the exact weight by (truth, pred); a missing or ignored prediction is None."""
    cell_counts = Counter()
    for t, p, w in zip(truth, pred, [1] * len(truth) if weights is None else weights, strict=True):
        if t is not None and t not in ignore and not (p is None and missing == "drop"):
            cell_counts[t, None if p in ignore else p] += Fraction(w)
    return cell_counts


def list_classes(cell_counts):
    return sorted({label for pair in cell_counts for label in pair if label is not None})


def compute_sums(cell_counts, label):
    return [
        sum(w for (t, p), w in cell_counts.items() if t == p == label),
        sum(w for (_, p), w in cell_counts.items() if p == label),
        sum(w for (t, _), w in cell_counts.items() if t == label),
    ]


def compute_fbeta(tp, predicted, support, beta, zero_division=0):
    if beta == math.inf:
        return Fraction(tp) / support if support else zero_division
    beta_squared = Fraction(beta) ** 2
    denominator = predicted + beta_squared * support
    return (1 + beta_squared) * tp / denominator if denominator else zero_division


def score_classes(cell_counts, beta=1, labels=None, zero_division=0):
    return [
        float(compute_fbeta(*compute_sums(cell_counts, label), beta, zero_division))
        for label in labels or list_classes(cell_counts)
    ]


def compute_score(cell_counts, beta, average, labels=None, zero_division=0):
    class_sums = [compute_sums(cell_counts, label) for label in labels or list_classes(cell_counts)]
    if average == "micro":
        return float(compute_fbeta(*map(sum, zip(*class_sums, strict=True)), beta, zero_division))
    weighted_scores = [
        (compute_fbeta(*row, beta, zero_division), row[2] if average == "weighted" else 1)
        for row in class_sums
    ]
    weighted_scores = [(value, weight) for value, weight in weighted_scores if value == value]
    if not sum(weight for _, weight in weighted_scores):
        weighted_scores = [(value, 1) for value, _ in weighted_scores]
    return (
        float(sum(Fraction(v) * w for v, w in weighted_scores) / sum(w for _, w in weighted_scores))
        if weighted_scores
        else math.nan
    )


def make_noisy_labels(row_count, class_count, seed=0, accuracy=0.8):
    random = np.random.default_rng(seed)
    truth = random.integers(0, class_count, row_count)
    return truth, np.where(
        random.random(row_count) < accuracy, truth, random.integers(0, class_count, row_count)
    )


def run_in_subprocess(code, **options):
    """Run ``code`` in a new interpreter, assert that it succeeds, and return its stdout."""
    process = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        capture_output=True,
        text=True,
        timeout=300,
        **options,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()
