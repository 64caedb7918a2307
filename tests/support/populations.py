"""Populations with known scores, to measure interval coverage and false-positive rates."""

from typing import NamedTuple

import numpy as np

import fbeta


class Population(NamedTuple):
    #: Maps (random, size) to (truth, a function that draws predictions, extra keyword arguments).
    draw: object
    size: int
    options: dict
    #: The most that the mean width may be, over that of the central 95% of the scores. Classes
    #: without a true row can score anything, which widens an interval.
    max_width: float = 2.5


def make_label_sampler(prior, accuracy, weights=None, balanced=False):
    """`accuracy` is one probability, or one for each class."""
    recalls = np.broadcast_to(accuracy, len(prior))

    def draw(random, size):
        probabilities = np.divide(prior, np.sum(prior))
        truth = (
            np.arange(size) % len(prior)
            if balanced
            else random.choice(len(prior), size, p=probabilities)
        )

        def predict():
            errors = (truth + random.integers(1, len(prior), size)) % len(prior)
            return np.where(random.random(size) < recalls[truth], truth, errors)

        return truth, predict, {"sample_weight": weights(random, size)} if weights else {}

    return draw


def make_prior_sampler(prior, accuracy=0.8, error_prior=None, weights=None, cluster_rows=None):
    """A prediction is the truth with probability `accuracy`, else a draw from `error_prior`."""
    priors = [
        np.divide(p, np.sum(p)) for p in (prior, prior if error_prior is None else error_prior)
    ]

    def draw(random, size):
        truth = random.choice(len(prior), size, p=priors[0])

        def predict():
            errors = random.choice(len(priors[1]), size, p=priors[1])
            return np.where(random.random(size) < accuracy, truth, errors)

        options = {"sample_weight": weights(random, size)} if weights else {}
        if cluster_rows:
            options["cluster"] = np.arange(size) // cluster_rows
        return truth, predict, options

    return draw


def make_cluster_sampler(class_count, cluster_rows, accuracy_beta_parameters):
    def draw(random, size):
        cluster, truth = (
            np.arange(size * cluster_rows) // cluster_rows,
            random.integers(0, class_count, size * cluster_rows),
        )

        def predict():
            errors = (truth + random.integers(1, class_count, len(truth))) % class_count
            return np.where(
                random.random(len(truth)) < random.beta(*accuracy_beta_parameters, size)[cluster],
                truth,
                errors,
            )

        return truth, predict, {"cluster": cluster}

    return draw


def make_confusion_sampler(prior, recalls, class_weights=None, cluster_rows=None):
    """Each class has its own recall and row weight. An error is uniform over the other classes."""

    def draw(random, size):
        truth, predict, _ = make_label_sampler(prior, recalls)(random, size)
        options = {"sample_weight": np.take(class_weights, truth)} if class_weights else {}
        if cluster_rows:
            options["cluster"] = np.arange(size) // cluster_rows
        return truth, predict, options

    return draw


def make_stratified_sampler(probabilities, weights):
    """Both arguments are for the true positives, false negatives, false positives and the rest."""

    def draw(random, size):
        outcomes = random.choice(4, size, p=probabilities)
        truth, prediction = outcomes < 2, outcomes % 2 == 0
        return truth, lambda: prediction, {"sample_weight": np.take(weights, outcomes)}

    return draw


def make_weighted_multilabel_sampler(prevalence, recall, empty_row_weight):
    """Rows without a true label have the weight `empty_row_weight`, and the others 1."""

    def draw(random, size):
        truth, predict, options = make_multilabel_sampler(3, prevalence, recall)(random, size)
        weights = np.where(truth.any(axis=1), 1, empty_row_weight)
        return truth, predict, options | {"sample_weight": weights}

    return draw


def make_multilabel_sampler(label_count, prevalence, recall):
    def draw(random, size):
        truth = random.random((size, label_count)) < prevalence

        def predict():
            return random.random(truth.shape) < np.where(truth, recall, prevalence * (1 - recall))

        return truth, predict, {"multilabel": True}

    return draw


def draw_lognormal_weights(random, size):
    return random.lognormal(size=size)


MACRO, MICRO = {"average": "macro"}, {"average": "micro"}
ZIPF = 1 / np.arange(1, 301)
ALL_300 = MACRO | {"labels": range(300)}
POPULATIONS = {
    "binary, 30 rows, 97% right": Population(make_label_sampler([1, 1], 0.97), 30, {}),
    "binary, 30 rows, 80% right": Population(make_label_sampler([1, 1], 0.8), 30, {}),
    "binary, about 5 positives in 200 rows": Population(make_label_sampler([39, 1], 0.97), 200, {}),
    "binary, 2,000 rows": Population(make_label_sampler([1, 1], 0.8), 2000, {}),
    "recall, about 6 positives": Population(make_label_sampler([9, 1], 0.9), 60, {"beta": np.inf}),
    "micro, 10 classes, 50 rows": Population(make_label_sampler([1] * 10, 0.9), 50, MICRO),
    "macro, 3 classes, 30 rows": Population(make_label_sampler([1] * 3, 0.85), 30, MACRO),
    "macro, 1,000 classes of 5 rows": Population(
        make_label_sampler([1] * 1000, 0.76, balanced=True), 5000, MACRO
    ),
    "macro, 1,000 classes of 50 rows": Population(
        make_label_sampler([1] * 1000, 0.76, balanced=True), 50_000, MACRO
    ),
    "macro, 300 Zipf classes, 10,000 rows": Population(
        make_label_sampler(1 / np.arange(1, 301), 0.76), 10_000, MACRO
    ),
    "weighted, 100 classes, 500 rows": Population(
        make_label_sampler([1] * 100, 0.76), 500, {"average": "weighted"}
    ),
    "log-normal weights, binary, 50 rows": Population(
        make_label_sampler([1, 1], 0.85, draw_lognormal_weights), 50, {}
    ),
    "log-normal weights, macro, 5,000 rows": Population(
        make_label_sampler([1] * 50, 0.8, draw_lognormal_weights), 5000, MACRO
    ),
    "5 clusters of 50 rows": Population(make_cluster_sampler(2, 50, (8, 2)), 5, {}),
    "5 clusters, mostly all right or all wrong": Population(
        make_cluster_sampler(2, 50, (0.4, 0.1)), 5, {}
    ),
    "macro, 20 clusters of 20 rows": Population(make_cluster_sampler(10, 20, (4, 1)), 20, MACRO),
    "5,000 clusters of 4 rows": Population(make_cluster_sampler(2, 4, (2, 0.5)), 5000, {}),
    "multilabel macro, 100 labels of about 5 rows": Population(
        make_multilabel_sampler(100, 0.025, 0.8), 200, MACRO
    ),
    "multilabel micro, 30 rows": Population(make_multilabel_sampler(5, 0.3, 0.9), 30, MICRO),
    "multilabel samples, 30 rows": Population(
        make_multilabel_sampler(8, 0.4, 0.9), 30, {"average": "samples"}
    ),
}
RARE_CLASS_POPULATIONS = {
    "macro, 300 Zipf classes, 1,000 rows": Population(make_prior_sampler(ZIPF), 1000, MACRO),
    "macro, 300 Zipf classes, 3,000 rows": Population(make_prior_sampler(ZIPF), 3000, MACRO),
    "macro, 300 listed Zipf classes, 1,000 rows": Population(
        make_prior_sampler(ZIPF), 1000, ALL_300
    ),
    "macro, 300 listed Zipf classes, 3,000 rows": Population(
        make_prior_sampler(ZIPF), 3000, ALL_300
    ),
    "macro, 1,000 uniform classes, 2,000 rows": Population(
        make_prior_sampler([1] * 1000), 2000, MACRO
    ),
    "macro, 30 classes with prior 1/rank², 200 rows": Population(
        make_prior_sampler(ZIPF[:30] ** 2), 200, MACRO
    ),
    "macro, 300 Zipf classes, 1,000 rows, 97% right": Population(
        make_prior_sampler(ZIPF, 0.97), 1000, MACRO
    ),
    "macro, 300 Zipf classes, 1,000 rows, 40% right": Population(
        make_prior_sampler(ZIPF, 0.4), 1000, MACRO
    ),
    "macro, a class with 0.1% of the truth and 1% of the errors": Population(
        make_prior_sampler([333, 333, 333, 1], error_prior=[33, 33, 33, 1]),
        500,
        MACRO,
    ),
    "macro, 5 classes and 3 that are only predicted": Population(
        make_prior_sampler([1] * 5, error_prior=[1] * 8), 300, MACRO
    ),
    "macro precision, 300 Zipf classes, 1,000 rows": Population(
        make_prior_sampler(ZIPF), 1000, MACRO | {"beta": 0}
    ),
    "macro recall, 300 Zipf classes, 1,000 rows": Population(
        make_prior_sampler(ZIPF), 1000, MACRO | {"beta": np.inf}
    ),
    "weighted, 300 Zipf classes, 1,000 rows": Population(
        make_prior_sampler(ZIPF), 1000, {"average": "weighted"}
    ),
    "log-normal weights, macro, 300 Zipf classes, 1,000 rows": Population(
        make_prior_sampler(ZIPF, weights=draw_lognormal_weights), 1000, MACRO
    ),
    "macro, 300 Zipf classes, 50 clusters of 20 rows": Population(
        make_prior_sampler(ZIPF, cluster_rows=20), 1000, MACRO
    ),
    "multilabel macro, 100 labels of about 1 row": Population(
        make_multilabel_sampler(100, 0.005, 0.8), 200, MACRO
    ),
    "multilabel macro, 50 Zipf labels, 100 rows": Population(
        make_multilabel_sampler(50, ZIPF[:50] / 3, 0.8), 100, MACRO
    ),
}
RARE_POSITIVES = [99, 1], [0.99, 0.7], [1, 99]
HEAVY_NEGATIVES = [1, 1], [0.997, 0.9], [100, 1]
ONE_RARE_CLASS = [25, 25, 25, 25, 1], [0.95] * 4 + [0.6], [1, 1, 1, 1, 25]
RECALL = {"beta": np.inf}
POPULATIONS |= {
    name: Population(make_confusion_sampler(*parameters), size, options, max_width=3)
    for name, parameters, size, options in [
        ("recall, about 3 positives", ([19, 1], [0.9, 0.8]), 60, RECALL),
        ("macro recall, 1 of 5 classes has about 4 rows", ONE_RARE_CLASS[:2], 400, MACRO | RECALL),
        ("balanced weights, binary, about 5 positives", RARE_POSITIVES, 500, {}),
        (
            "balanced weights, binary, 5 positives in 5,000 rows",
            ([999, 1], [0.99, 0.7], [1, 999]),
            5000,
            {},
        ),
        ("balanced weights, binary, 100 clusters of 5 rows", (*RARE_POSITIVES, 5), 500, {}),
        ("balanced weights, macro, 1 of 5 classes is rare", ONE_RARE_CLASS, 400, MACRO),
        ("balanced weights, micro, 1 of 5 classes is rare", ONE_RARE_CLASS, 400, MICRO),
        (
            "balanced weights, weighted, 1 of 5 classes is rare",
            ONE_RARE_CLASS,
            400,
            {"average": "weighted"},
        ),
        ("negatives weighted 100, binary", HEAVY_NEGATIVES, 400, {}),
        ("negatives weighted 100, precision", HEAVY_NEGATIVES, 400, {"beta": 0}),
        ("negatives weighted 100, macro", HEAVY_NEGATIVES, 400, MACRO),
        ("negatives weighted 100, 5,000 rows", ([1, 1], [0.9997, 0.9], [100, 1]), 5000, {}),
        ("negatives weighted 100, 80 clusters of 5 rows", (*HEAVY_NEGATIVES, 5), 400, {}),
    ]
}
POPULATIONS |= {
    "predicted negatives weighted 50, recall": Population(
        make_stratified_sampler([0.45, 0.005, 0.05, 0.495], [1, 50, 1, 50]), 200, RECALL
    ),
    "multilabel micro, empty rows weighted 100": Population(
        make_weighted_multilabel_sampler(0.3, 0.97, 100), 100, MICRO
    ),
    "macro, a class that is predicted about 250 times and never true": Population(
        make_prior_sampler([1] * 3, error_prior=[1] * 4), 5000, MACRO
    ),
    "macro, a class that is predicted about 25 times and true about once": Population(
        make_prior_sampler([166, 166, 166, 1], error_prior=[1] * 4), 500, MACRO
    ),
}
POPULATIONS |= {
    name: population._replace(max_width=10) for name, population in RARE_CLASS_POPULATIONS.items()
}


def simulate(population, runs, resamples, comparison_count=None):
    """Return (coverage, false-positive rate, relative width) over `runs` samples.

    Coverage is the fraction of intervals that contain the true score. The false-positive rate is
    the fraction of p-values below 0.05 between equal models, in the first `comparison_count`
    samples or in all. The relative width is the mean interval width divided by the width of the
    central 95% of the scores.
    """
    random = np.random.default_rng(0)

    def count_many_rows():
        truth, predict, extra_options = population.draw(random, max(20 * population.size, 40_000))
        extra_options.pop("cluster", None)
        return fbeta.count(truth, predict(), **extra_options)

    def compute_true_score(truth, prediction):
        """A macro average is over the classes that the sample scores."""
        options = dict(population.options)
        if options.get("average") == "macro" and truth.ndim == 1:
            options.setdefault("labels", np.union1d(truth, prediction))
        return fbeta.score(population_counts, **options)

    if population.options.get("average") == "samples":
        truth, predict, _ = population.draw(random, 400_000)
        samplewise_score = fbeta.score(truth, predict(), **population.options)
    else:
        population_counts, samplewise_score = sum(count_many_rows() for _ in range(10)), None
    intervals, p_values, true_scores = [], [], []
    for seed in range(runs):
        truth, predict, extra_options = population.draw(random, population.size)
        options = {**extra_options, **population.options, "seed": seed, "resamples": resamples}
        baseline, candidate = predict(), predict()
        intervals.append(fbeta.interval(truth, baseline, **options))
        true_scores.append(samplewise_score or compute_true_score(truth, baseline))
        if comparison_count is None or seed < comparison_count:
            difference, low, high, p_value = fbeta.compare(truth, baseline, candidate, **options)
            assert low <= difference <= high
            p_values.append(p_value)
    score, low, high = np.transpose(intervals)
    assert (low <= score).all() and (score <= high).all()
    spread = np.subtract(*np.quantile(score, [0.975, 0.025]))
    covered = (low <= true_scores) & (true_scores <= high)
    return covered.mean(), np.mean(np.less(p_values, 0.05)), np.mean(high - low) / spread
