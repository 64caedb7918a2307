"""Pairs of models whose true scores are known, for simulating the release gate.

The baseline's F1 is 0.85 in every slice, or 0.65 in `generate_opposites`.
A row is wrong if a normal latent variable is low, and
the two models' latent variables have a correlation of 0.8.
"""

from functools import partial
from statistics import NormalDist

import numpy as np

import fbeta

BASELINE_ERROR_RATE = 0.15
CORRELATION = 0.8
ROWS_PER_CLUSTER = 20


def draw_latents(rng, shape):
    baseline, noise = rng.standard_normal((2, *shape))
    return np.array([baseline, CORRELATION * baseline + (1 - CORRELATION**2) ** 0.5 * noise])


def is_below(latents, probability):
    return latents < np.vectorize(NormalDist().inv_cdf)(probability)


def predict_binary(truth, latents, f1, prevalence):
    """Return predictions whose precision and recall are `f1`."""
    is_false = is_below(latents, (1 - f1) * prevalence / (1 - prevalence))
    return np.where(truth, ~is_below(latents, 1 - f1), is_false)


def generate_binary(rng, row_count, scores, latents=None):
    truth = rng.random(row_count) < 0.3
    latents = draw_latents(rng, [row_count]) if latents is None else latents
    old = predict_binary(truth, latents[0], scores[0], 0.3)
    new = predict_binary(truth, latents[1], scores[1], 0.3)
    return {"label": truth}, old, new, {}


def generate_opposites(rng, row_count, scores):
    """The baseline has no false positive, and the candidate misses no row. 10% are positive."""
    truth, latents = rng.random(row_count) < 0.1, draw_latents(rng, [row_count])
    old_f1, new_f1 = (score - 0.2 for score in scores)
    old = truth & is_below(latents[0], old_f1 / (2 - old_f1))
    new = truth | is_below(latents[1], (2 / new_f1 - 2) / 9)
    return {"label": truth}, old, new, {}


def generate_macro(rng, row_count, scores, class_count):
    """A wrong row gets a label from the Zipf prior, so precision equals recall in each class."""
    prior = 1 / np.arange(1, class_count + 1)
    truth, *guesses = rng.choice(class_count, (3, row_count), p=prior / prior.sum())
    old, new = (
        np.where(is_below(latents, (1 - score) / (1 - 1 / class_count)), guess, truth)
        for latents, score, guess in zip(
            draw_latents(rng, [row_count]), scores, guesses, strict=True
        )
    )
    return {"label": truth}, old, new, {"average": "macro"}


def generate_multilabel(rng, row_count, scores):
    prevalences = np.array([0.4, 0.3, 0.2, 0.1, 0.05])
    truth = rng.random((row_count, 5)) < prevalences
    old, new = (
        predict_binary(truth, latents, score, prevalences)
        for latents, score in zip(draw_latents(rng, truth.shape), scores, strict=True)
    )
    return {"label": truth}, old, new, {"average": "macro", "multilabel": True}


def generate_weighted(rng, row_count, scores):
    truth, old, new, _ = generate_binary(rng, row_count, scores)
    return truth | {"weight": rng.lognormal(size=row_count)}, old, new, {"sample_weight": "weight"}


def generate_clustered(rng, row_count, scores):
    """Half of the variance of each model's latent variable is shared within a cluster."""
    users = np.arange(row_count) // ROWS_PER_CLUSTER
    shared = draw_latents(rng, [users[-1] + 1])[:, users]
    latents = (shared + draw_latents(rng, [row_count])) / 2**0.5
    truth, old, new, _ = generate_binary(rng, row_count, scores, latents)
    return truth | {"user": users}, old, new, {"cluster": "user"}


POPULATIONS = {
    "binary": generate_binary,
    "binary, precision 1 against recall 1": generate_opposites,
    "macro, 100 Zipf classes": partial(generate_macro, class_count=100),
    "multilabel, 5 labels": generate_multilabel,
    "log-normal weights": generate_weighted,
    "clusters of 20 rows": generate_clustered,
}


def run_gate(population, row_count, slice_count, drop, margin, seed):
    """Return the gate's result on a sample in which the candidate is `drop` worse everywhere."""
    rng = np.random.default_rng(seed)
    scores = [1 - BASELINE_ERROR_RATE, 1 - BASELINE_ERROR_RATE - drop]
    truth, old, new, options = POPULATIONS[population](rng, row_count, scores)
    ids = {"id": np.arange(row_count)}
    return fbeta.compare_tables(
        ids | truth | {"slice": ids["id"] % slice_count},
        ids | {"prediction": old},
        ids | {"prediction": new},
        on="id",
        by="slice" if slice_count > 1 else None,
        margin=margin,
        threads=1,
        **options,
    )


def simulate_verdicts(population, row_count, slice_count, drop, margin=0.0, run_count=400):
    """Return the share of runs with each verdict."""
    verdicts = [
        run_gate(population, row_count, slice_count, drop, margin, seed).verdict
        for seed in range(run_count)
    ]
    return {name: verdicts.count(name) / run_count for name in ("passed", "failed", "inconclusive")}
