import numpy as np
import pytest
from scipy import stats

import fbeta
from support import oracles
from support.populations import POPULATIONS, simulate

WEIGHTS = np.random.default_rng(1).exponential(size=300)
MULTICLASS_COLUMNS = oracles.make_noisy_labels(300, 4)
MULTILABEL_COLUMNS = [
    column.reshape(2000, 4) for column in oracles.make_noisy_labels(8000, 2, accuracy=0.5)
]
CASES = {
    "binary": (oracles.make_noisy_labels(2000, 2), {}),
    "micro": (oracles.make_noisy_labels(2000, 4), {"average": "micro"}),
    "weighted average": (oracles.make_noisy_labels(2000, 4), {"average": "weighted", "ignore": 3}),
    "class weights": (
        oracles.make_noisy_labels(2000, 4),
        {"average": "macro", "labels": [3, 0], "class_weight": {3: 1, 0: 2}},
    ),
    "multilabel": (MULTILABEL_COLUMNS, {"average": "macro", "multilabel": True}),
    "samples": (MULTILABEL_COLUMNS, {"average": "samples", "labels": [0, 1, 3]}),
}


@pytest.mark.slow
@pytest.mark.parametrize(("columns", "options"), CASES.values(), ids=CASES)
@pytest.mark.parametrize(
    ("weighted", "cluster_rows", "copies"),
    [(False, 1, 1), (True, 1, 1), (True, 5, 1), (True, 1, 2)],
)
def test_interval_matches_scipy_percentile_bootstrap_on_many_rows(
    columns, options, weighted, cluster_rows, copies
):
    truth, pred = (np.concatenate([column] * copies) for column in columns)
    other = np.where(
        (np.arange(len(truth)) % 3 == 0).reshape(-1, *[1] * (truth.ndim - 1)), truth, pred
    )
    weights = np.random.default_rng(1).uniform(0.5, 2, len(truth)) if weighted else None

    def compute_statistics(units):
        rows = (units[:, None] * cluster_rows + np.arange(cluster_rows)).ravel()
        weight = None if weights is None else weights[rows]
        a, b = (
            fbeta.score(truth[rows], prediction[rows], 2, sample_weight=weight, **options)
            for prediction in (pred, other)
        )
        return a, b - a

    units = np.arange(len(truth) // cluster_rows)
    expected = stats.bootstrap(
        [units], compute_statistics, n_resamples=1500, method="percentile", vectorized=False, rng=0
    )
    bootstrap_options = options | {
        "sample_weight": weights,
        "cluster": np.repeat(units, cluster_rows) if cluster_rows > 1 else None,
        "seed": 0,
    }
    results = (
        fbeta.interval(truth, pred, 2, **bootstrap_options),
        fbeta.compare(truth, pred, other, 2, **bootstrap_options),
    )
    assert (results[0].score, results[1].difference) == pytest.approx(
        compute_statistics(units), abs=1e-15
    )
    for result, low, high in zip(results, *expected.confidence_interval, strict=True):
        assert (result.low, result.high) == pytest.approx((low, high), abs=0.12 * (high - low))
        assert result.high - result.low == pytest.approx(high - low, rel=0.2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name for name, candidate in POPULATIONS.items() if candidate.size < 10_000]
)
def test_interval_coverage_and_false_positive_rate_are_nominal(name):
    population = POPULATIONS[name]
    # The standard errors are 0.7% for the coverage and 1.3% for the false-positive rate.
    coverage, false_positives, width = simulate(population, 1000, 199, comparison_count=300)
    assert coverage >= 0.92 and false_positives <= 0.1
    assert width <= population.max_width


def compute_clopper_pearson_bounds(success_count, trial_count, confidence=0.95):
    return tuple(stats.binomtest(success_count, trial_count).proportion_ci(confidence))


@pytest.mark.parametrize(
    ("success_count", "trial_count"), [(1, 1), (3, 3), (0, 3), (2, 3), (9, 10), (60, 100)]
)
@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_interval_of_a_proportion_matches_clopper_pearson(success_count, trial_count, confidence):
    expected = np.array(compute_clopper_pearson_bounds(success_count, trial_count, confidence))
    outcomes = [1] * success_count + [0] * (trial_count - success_count)
    ones, negatives = [1] * trial_count, [0] * 20
    columns, options = (
        (ones + negatives, outcomes + negatives),
        {"confidence": confidence, "seed": 0},
    )
    report = fbeta.count_by(*columns, ["a"] * len(columns[0])).report(np.inf, **options)
    for bounds in [
        fbeta.interval(*columns, np.inf, **options)[1:],
        # A false positive as heavy as the true negatives shows that the truth sets the weights.
        fbeta.interval(
            [*columns[0], 0], [*columns[1], 1], np.inf, sample_weight=ones + [100] * 21, **options
        )[1:],
        fbeta.interval(*columns[::-1], 0, **options)[1:],
        fbeta.interval(ones, outcomes, average="micro", **options)[1:],
        fbeta.interval(
            *np.c_[columns].T[..., None], np.inf, average="micro", multilabel=True, **options
        )[1:],
        (report["low"][0], report["high"][0]),
    ]:
        assert bounds == pytest.approx(tuple(expected), abs=0.02)
    # F1 is a monotonic function of the proportion tp / (tp + fn + fp).
    expected_f1 = tuple(2 * expected / (1 + expected))
    assert fbeta.interval(*columns, **options)[1:] == pytest.approx(expected_f1, abs=0.02)


def test_perfect_recall_in_three_clusters_matches_clopper_pearson():
    truth = np.repeat([1] * 3 + [0] * 10, 4)
    result = fbeta.interval(truth, truth, np.inf, cluster=np.arange(52) // 4, seed=0)
    assert result[1:] == pytest.approx(compute_clopper_pearson_bounds(3, 3), abs=0.02)


@pytest.mark.parametrize(("columns", "options"), CASES.values(), ids=CASES)
@pytest.mark.parametrize("row_count", [20, 4000])
@pytest.mark.parametrize("cluster_rows", [None, 4])
def test_equal_weights_give_the_unweighted_bounds(columns, options, row_count, cluster_rows):
    truth, pred = (np.concatenate([column] * 2)[:row_count] for column in columns)
    cluster = cluster_rows and np.arange(row_count) // cluster_rows
    options = options | {"cluster": cluster, "resamples": 49, "seed": 0}
    for function, arguments in [
        (fbeta.interval, (truth, pred)),
        (fbeta.compare, (truth, pred, pred[::-1])),
    ]:
        expected = function(*arguments, **options)
        for weight in (1, 0.1):
            assert function(*arguments, sample_weight=[weight] * row_count, **options) == expected


def test_slices_with_unit_weights_give_the_unweighted_bounds():
    truth, pred, keys = [0, 1] * 10 + [2], [0, 1] * 9 + [1, 0, 2], np.arange(21) % 7
    weighted, expected = (
        fbeta.interval(
            fbeta.count_by(truth, pred, keys, sample_weight=weights), average="macro", seed=0
        )
        for weights in ([1] * 21, None)
    )
    assert weighted == expected


@pytest.mark.parametrize("row_count", [200, 5000])
def test_unseen_false_positive_has_the_weight_of_a_negative_row(row_count):
    truth = np.arange(row_count) % 2
    result = fbeta.interval(truth, truth, 0, sample_weight=np.where(truth, 1, 100), seed=0)
    unweighted_low, _ = compute_clopper_pearson_bounds(row_count // 2, row_count // 2)
    expected = unweighted_low / (unweighted_low + 100 * (1 - unweighted_low))
    assert result.low == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("weight", [0, np.inf, np.nan])
def test_interval_rejects_equal_invalid_weights(weight):
    with pytest.raises(ValueError, match="weight"):
        fbeta.interval([0, 1], [0, 1], sample_weight=[weight] * 2)


@pytest.mark.parametrize("fp_count", [5, 20, 20_000])
def test_class_without_support_is_bounded_by_its_false_positives(fp_count):
    cm = fbeta.ConfusionMatrix.from_numpy([[10**9, fp_count], [0, 0]])
    _, class_high = compute_clopper_pearson_bounds(0, fp_count)
    _, low, high = fbeta.interval(cm, 0, average="macro", seed=0)
    assert low == pytest.approx(0.5, abs=0.01) and high - 0.5 == pytest.approx(
        class_high / 2, rel=0.1
    )


@pytest.mark.parametrize(
    "options", [{}, {"cluster": np.arange(30_000) // 10}, {"sample_weight": np.tile(WEIGHTS, 100)}]
)
def test_frequently_predicted_class_without_support_does_not_widen_intervals(options):
    random, truth = np.random.default_rng(0), np.arange(30_000) % 3
    a, b = (np.where(random.random(len(truth)) < rate, 3, truth) for rate in (0.1, 0.4))
    options = options | {"average": "macro", "resamples": 299, "seed": 0}
    # Each true class has precision 1 and recall `1 - rate`, and the fourth class scores 0.
    expected_a, expected_b = (0.75 * 2 * (1 - rate) / (2 - rate) for rate in (0.1, 0.4))
    for result, expected in [
        (fbeta.interval(truth, a, **options), expected_a),
        (fbeta.compare(truth, a, b, labels=range(4), **options), expected_b - expected_a),
    ]:
        assert (result.low, result.high) == pytest.approx((expected, expected), abs=0.012)


def test_interval_handles_perfect_and_tiny_samples():
    assert fbeta.interval(np.eye(100), np.eye(100), average="macro", multilabel=True)[::2] == (1, 1)
    assert 0.85 < fbeta.interval([0, 1] * 20, [0, 1] * 20, seed=0).low < 0.96
    assert fbeta.compare([1], [0], [1]).p_value == 1
    with pytest.raises(ValueError, match="one cluster"):
        fbeta.interval(*MULTICLASS_COLUMNS, average="macro", cluster=[7] * 300)


@pytest.mark.parametrize("average", ["micro", "macro", "weighted"])
def test_intervals_are_wide_if_no_scored_class_has_support(average):
    truth, options = [2] * 10, {"average": average, "labels": [0, 1], "seed": 0}
    assert fbeta.interval(truth, truth, **options) == (0, 0, 1)
    result = fbeta.compare(truth, truth, truth, **options)
    assert result.low <= -0.5 and result.high >= 0.5


def test_p_value_matches_sign_test():
    truth, a, b = [1] * 50, [1] * 40 + [0] * 10, [0] * 2 + [1] * 48
    expected = stats.binomtest(2, 12).pvalue
    assert fbeta.compare(
        truth, a, b, average="micro", seed=0, resamples=99_999
    ).p_value == pytest.approx(expected, rel=0.05)


def test_interval_keeps_small_cells_with_huge_true_negative_count():
    huge, large = (
        fbeta.interval(fbeta.ConfusionMatrix.from_numpy([[true_negatives, 1], [3, 5]]), seed=0)
        for true_negatives in (10**18, 10**9)
    )
    assert huge == large and 0.2 < huge.low < huge.score < huge.high < 1


def test_frequencies_are_repeated_rows():
    cells, frequency = ([0, 0, 1, 1], [0, 1, 0, 1]), [9000, 100, 100, 800]
    rows = [np.repeat(column, frequency) for column in cells]
    result = fbeta.interval(*cells, frequency=frequency, seed=0)
    assert result == fbeta.interval(*rows, seed=0) and np.round(result[1:], 2).tolist() == [
        0.87,
        0.9,
    ]
    small_frequency = [90, 10, 0, 80]
    rows = [np.repeat(column, small_frequency) for column in (*cells, [0, 0, 1, 0])]
    assert fbeta.compare(*cells, [0, 0, 1, 0], frequency=small_frequency, seed=0) == fbeta.compare(
        *rows, seed=0
    )


def test_slices_are_resampled_as_clusters():
    by = np.arange(300) % 17
    for options in {}, {"sample_weight": WEIGHTS}:
        slices = fbeta.count_by(*MULTICLASS_COLUMNS, by, **options)
        assert fbeta.interval(slices, average="macro", seed=0) == pytest.approx(
            fbeta.interval(*MULTICLASS_COLUMNS, cluster=by, average="macro", seed=0, **options)
        )


def test_unpaired_compare_matches_normal_approximation():
    a, b = (fbeta.ConfusionMatrix.from_numpy([[0, 0], [1000 - tp, tp]]) for tp in (800, 840))
    difference, low, high, p_value = fbeta.compare(a, b, np.inf, seed=0)
    error = np.sqrt((0.8 * 0.2 + 0.84 * 0.16) / 1000)
    assert (difference, low, high) == pytest.approx(
        (0.04, 0.04 - 1.96 * error, 0.04 + 1.96 * error), abs=0.002
    )
    assert p_value == pytest.approx(2 * stats.norm.sf(0.04 / error), abs=0.008)
    assert fbeta.compare(a, a, seed=0).p_value == 1


@pytest.mark.parametrize(
    "options", [{}, {"sample_weight": WEIGHTS}, {"cluster": np.arange(300) % 7}]
)
def test_identical_models_do_not_differ(options):
    truth, pred = MULTICLASS_COLUMNS
    difference, low, high, p_value = fbeta.compare(
        truth, pred, pred.tolist(), average="macro", **options
    )
    assert (difference, p_value) == (0, 1) and -0.2 < low < 0 < high < 0.2


def test_seed_fixes_result_for_any_thread_count_and_for_matrix():
    results = {
        fbeta.interval(*MULTICLASS_COLUMNS, average="macro", seed=3, threads=threads)
        for threads in (1, 2, 7)
    }
    assert results == {fbeta.interval(fbeta.count(*MULTICLASS_COLUMNS), average="macro", seed=3)}
    assert fbeta.interval(*MULTICLASS_COLUMNS, average="macro", seed=4) not in results


def test_compare_applies_missing_option_to_both_models():
    truth, a, b = [1, 1, 1, 0], [1, None, 1, 0], [1, 1, None, 1]
    assert fbeta.compare(truth, a, b, missing="drop").difference == 2 / 3 - 1
    assert fbeta.compare(truth, a, b, missing="wrong").difference == 2 / 3 - 0.8
    with pytest.raises(ValueError, match="pred_b at row 2"):
        fbeta.compare(truth, truth, b)
    with pytest.raises(ValueError, match="pred_b"):
        fbeta.compare(truth, truth, list("abab"))


@pytest.mark.parametrize(
    "options",
    [
        {"confidence": 95},
        {"resamples": 0},
        {"resamples": 10**12},
        {"seed": -1},
        {"cluster": [0]},
        {"cluster": [None] * 300},
    ],
)
def test_interval_rejects_invalid_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fbeta.interval(*MULTICLASS_COLUMNS, average="macro", **options)


def test_interval_rejects_weighted_matrix():
    with pytest.raises(ValueError, match="sample_weight"):
        fbeta.interval(fbeta.count(*MULTICLASS_COLUMNS, sample_weight=WEIGHTS), average="macro")


def test_interval_scores_empty_class_like_score():
    cm = fbeta.ConfusionMatrix.from_numpy([[5, 0, 1], [0, 0, 0], [1, 0, 5]])
    score, low, high = fbeta.interval(cm, average="macro", seed=0)
    assert (
        low < score == fbeta.score(cm, average="macro") < 0.7 < high <= 1
    )  # class 1 may score anything


def test_interval_of_random_clusters_approximates_row_interval():
    truth, pred = oracles.make_noisy_labels(200_000, 2)
    by_row = fbeta.interval(truth, pred, seed=0)
    by_bucket = fbeta.interval(fbeta.count_by(truth, pred, np.arange(200_000) % 1000), seed=0)
    assert by_bucket.high - by_bucket.low == pytest.approx(by_row.high - by_row.low, rel=0.1)


def test_compare_contains_zero_if_one_row_predicts_a_new_class():
    truth = [0, 1, 2] * 200
    for zero_division in (0, 1, np.nan):
        result = fbeta.compare(
            truth, truth, [3, *truth[1:]], average="macro", zero_division=zero_division, seed=0
        )
        assert result.low < 0 < result.high and result.p_value == 1


@pytest.mark.slow
def test_compare_rarely_separates_equal_models_with_rare_classes():
    random, options = np.random.default_rng(0), {"average": "macro", "resamples": 299, "seed": 0}
    rare = POPULATIONS["macro, a class with 0.1% of the truth and 1% of the errors"]
    zipf = POPULATIONS["macro, 300 Zipf classes, 1,000 rows"]

    def count_zipf_rows(row_count):
        truth, predict, _ = zipf.draw(random, row_count)
        return fbeta.count(truth, predict())

    excluded_count = significant_count = 0
    for _ in range(100):
        truth, predict, _ = rare.draw(random, rare.size)
        paired = fbeta.compare(truth, predict(), predict(), **options)
        excluded_count += not paired.low <= 0 <= paired.high
        unpaired = fbeta.compare(count_zipf_rows(1000), count_zipf_rows(10_000), **options)
        significant_count += unpaired.p_value < 0.05
    assert max(excluded_count, significant_count) <= 7


def test_compare_pairs_slices_that_have_the_same_keys_and_support():
    truth, baseline = oracles.make_noisy_labels(4000, 3)
    candidate, keys = np.where(np.arange(4000) % 50, baseline, truth), np.arange(4000) // 40
    options = {"average": "macro", "seed": 0}
    slices = [fbeta.count_by(truth, prediction, keys) for prediction in (baseline, candidate)]
    paired = fbeta.compare(truth, baseline, candidate, cluster=keys, **options)
    assert fbeta.compare(*slices, **options) == pytest.approx(paired)
    assert paired.p_value < 0.01
    other_rows = fbeta.count_by(truth[::-1], candidate[::-1], keys)
    assert fbeta.compare(slices[0], other_rows, **options).p_value > 0.2


def test_slice_intervals_allow_for_classes_without_support():
    truth, keys = [0, 1] * 200, ["a"] * 400
    slices = fbeta.count_by(truth, truth, keys)
    report = slices.report(average="macro", labels=range(4), confidence=0.95, seed=0)
    assert (report["fbeta"][0], report["high"][0]) == (0.5, 1)


@pytest.mark.slow
def test_interval_covers_recall_if_rows_are_sampled_by_prediction():
    population = POPULATIONS["predicted negatives weighted 50, recall"]
    assert simulate(population, 1000, 199, comparison_count=1)[0] >= 0.93


def test_weights_of_true_negatives_do_not_widen_recall_if_the_truth_sets_the_weights():
    truth, prediction = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [90, 10, 5, 95], axis=1)
    options = {"beta": np.inf, "seed": 0}
    weighted = fbeta.interval(truth, prediction, sample_weight=100 - 99 * truth, **options)
    assert weighted == pytest.approx(fbeta.interval(truth, prediction, **options), abs=0.01)


@pytest.mark.parametrize("labels", [[1], [1, 2], [1, 2, 3]])
@pytest.mark.parametrize("beta", [0, 1, np.inf])
def test_weighted_average_without_a_true_row_is_unbounded(beta, labels):
    options = {"average": "weighted", "labels": labels, "zero_division": 1, "seed": 0}
    assert fbeta.interval([0] * 20, [0] * 20, beta=beta, **options) == (1, 0, 1)
