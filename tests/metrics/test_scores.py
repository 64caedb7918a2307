import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import datasets, metrics, model_selection, naive_bayes

import fbeta
from support import oracles
from support.oracles import P, T

AVERAGES = st.sampled_from(["micro", "macro", "weighted"])
LABELS = st.none() | st.lists(st.integers(-1, 5), min_size=1, unique=True)


def make_columns_strategy(weights):
    return (
        st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), weights), min_size=1, max_size=30)
        .map(lambda rows: list(zip(*rows, strict=True)))
        .filter(lambda columns: any(columns[2]))
    )


def test_score_is_equal_in_every_call_form():
    cm = fbeta.count(T, P)
    for scores in (
        fbeta.per_class(T, P, 2),
        fbeta.per_class(T, P, beta=2),
        fbeta.per_class(cm, 2),
        fbeta.per_class(cm=cm, beta=2),
    ):
        assert scores.tolist() == [5 / 7, 10 / 19]
    assert fbeta.score(T, P, 2) == fbeta.score(cm, 2) == 10 / 19
    assert type(fbeta.score(np.array(T), np.array(P), 0.5)) is float


@given(
    make_columns_strategy(st.floats(0, 1e300)),
    st.floats(0, 1e154) | st.sampled_from([0.5, 1, 2, 1e-170, math.inf]),
    AVERAGES,
    LABELS,
    st.sampled_from([0, 1, math.nan]),
)
def test_score_matches_exact_fractions(columns, beta, average, labels, zero_division):
    truth, pred, weights = columns
    cell_counts, options = (
        oracles.count_cells(*columns),
        {"labels": labels, "sample_weight": weights},
    )
    for source, source_options in [
        ((truth, pred), options),
        ((fbeta.count(truth, pred, **options),), {}),
    ]:
        scores = fbeta.per_class(*source, beta, zero_division=zero_division, **source_options)
        np.testing.assert_allclose(
            scores,
            oracles.score_classes(cell_counts, beta, labels, zero_division),
            rtol=0,
            atol=1e-14,
        )
        value = fbeta.score(
            *source, beta, average=average, zero_division=zero_division, **source_options
        )
        assert value == pytest.approx(
            oracles.compute_score(cell_counts, beta, average, labels, zero_division),
            abs=1e-14,
            nan_ok=True,
        )


@given(
    make_columns_strategy(st.integers(-2, 5)),
    st.floats(0.01, 100) | st.sampled_from([0, math.inf]),
    AVERAGES,
    LABELS,
    st.booleans(),
)
def test_score_matches_sklearn_bit_for_bit(columns, beta, average, labels, weighted):
    options = {
        "beta": beta,
        "labels": labels,
        "sample_weight": columns[2] if weighted else None,
        "zero_division": 0,
    }
    rtol = 1e-9 if weighted else 0
    np.testing.assert_allclose(
        fbeta.per_class(*columns[:2], **options),
        metrics.fbeta_score(*columns[:2], average=None, **options),
        rtol,
    )
    np.testing.assert_allclose(
        fbeta.score(*columns[:2], average=average, **options),
        metrics.fbeta_score(*columns[:2], average=average, **options),
        rtol,
    )


@pytest.mark.parametrize("class_count", [9, 130, 1000])
@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_average_of_many_classes_rounds_like_sklearn(class_count, average):
    truth, pred = oracles.make_noisy_labels(20_000, class_count)
    assert fbeta.score(truth, pred, 2, average=average) == metrics.fbeta_score(
        truth, pred, beta=2, average=average
    )


@pytest.mark.parametrize(
    ("load", "average"), [(datasets.load_digits, "macro"), (datasets.load_breast_cancer, "binary")]
)
def test_score_matches_sklearn_on_real_predictions(load, average):
    features, truth = load(return_X_y=True)
    pred = model_selection.cross_val_predict(naive_bayes.GaussianNB(), features, truth)
    assert fbeta.score(truth, pred, 2, average=average) == metrics.fbeta_score(
        truth, pred, beta=2, average=average
    )


@pytest.mark.parametrize(
    ("beta", "expected"),
    [
        (0, 2 / 3),
        (math.inf, 0.5),
        (8e153, 0.5),
        (1.3407807929942596e154, 0.5),
        (np.uint8(16), 514 / 1027),
        (Fraction(1, 2), 0.625),
        (Decimal(2), 10 / 19),
        ({1: 2}, 10 / 19),
    ],
)
def test_score_accepts_any_numeric_beta(beta, expected):
    assert fbeta.score(T, P, beta) == expected


@pytest.mark.parametrize(
    "beta", [math.nextafter(1.3407807929942596e154, math.inf), 10**200, 10**400, Decimal("1e400")]
)
def test_score_rejects_beta_whose_square_overflows(beta):
    with pytest.raises(fbeta.BetaOverflowError) as caught:
        fbeta.score(T, P, beta)
    assert isinstance(caught.value, ValueError) and isinstance(caught.value, OverflowError)


@pytest.mark.parametrize("beta", [1e-170, Fraction(1, 10**400)])
def test_tiny_beta_is_treated_as_positive(beta):
    assert fbeta.score([1, 0], [0, 0], beta, zero_division="raise") == 0


def test_score_accepts_per_class_beta_and_weight():
    truth, pred = [0, 1, 2, 2, 2], [0, 0, 2, 2, 1]
    value = fbeta.score(
        truth, pred, {0: 0.25, 1: 1, 2: 4}, average="macro", class_weight={0: 1, 1: 1, 2: 2}
    )
    assert value == pytest.approx((17 / 33 + 2 * 34 / 50) / 4)


def test_unlisted_predictions_count_as_false_negatives():
    truth, pred = list("aabb"), list("axbb")
    assert fbeta.per_class(truth, pred, labels=["a", "b"]).tolist() == [2 / 3, 1]
    assert fbeta.per_class(fbeta.count(truth, pred, labels=["b", "a"])).tolist() == [1, 2 / 3]


def test_zero_division_warns_raises_or_substitutes():
    with pytest.warns(fbeta.UndefinedMetricWarning, match="labels 7") as caught:
        assert fbeta.per_class(T, P, labels=[7], zero_division="warn").tolist() == [0]
    assert caught[0].filename == __file__
    with pytest.raises(fbeta.UndefinedMetricError, match="labels 7, 8"):
        fbeta.score(T, P, average="macro", labels=[1, 7, 8], zero_division="raise")
    assert fbeta.score([0], [0], zero_division=np.int64(1)) == 1


def test_zero_weight_class_is_still_scored():
    assert fbeta.per_class([0, 1], [0, 1], sample_weight=[1, 0]).tolist() == [1, 0]


def test_weight_sums_are_exact_for_any_thread_count():
    truth, pred = oracles.make_noisy_labels(5_000_000, 3)
    tenths = fbeta.count(truth, pred, sample_weight=np.broadcast_to(0.1, truth.shape)).to_numpy()
    assert tenths.ravel().tolist() == [
        float(Fraction(0.1) * int(n)) for n in np.bincount(3 * truth + pred)
    ]
    weights = np.exp(np.random.default_rng(0).normal(0, 40, len(truth))) * (truth - 0.7)
    assert (
        len(
            {
                fbeta.per_class(truth, pred, sample_weight=weights, threads=n).tobytes()
                for n in (1, 2, 3, 16)
            }
        )
        == 1
    )


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, math.nan], "Input sample_weight contains NaN."),
        ([1, None], "sample_weight at row 1 is missing; fill it in, or drop the row"),
        (
            [1, -math.inf],
            "Input sample_weight contains infinity or a value too large for dtype('float64').",
        ),
        (
            [1, 10**400],
            "Input sample_weight contains infinity or a value too large for dtype('float64').",
        ),
        ([0, -0.0], "Sample weights must contain at least one non-zero number."),
    ],
)
@pytest.mark.parametrize("function", [fbeta.score, fbeta.count])
def test_invalid_weights_have_exact_messages(function, weights, message):
    with pytest.raises(ValueError) as caught:
        function([0, 1], [0, 1], sample_weight=weights)
    assert str(caught.value) == message


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((T, P, -1), {}, "beta"),
        ((T, P, math.nan), {}, "beta"),
        ((T, P, -(10**400)), {}, "beta must be 0 or more"),
        ((T, P, {0: 1}), {"average": "macro"}, "no entry for the class 1"),
        ((T, P, {0: 1, 1: 1}), {"average": "micro"}, "micro"),
        ((T, P), {"average": None}, "per_class"),
        ((T, P), {"average": "mean"}, "average must be"),
        ((T, P), {"average": "samples"}, "multilabel"),
        (([0, 1, 2], [0, 1, 2]), {}, "3 classes.*average='micro'"),
        ((["a", "b"], ["a", "b"]), {}, "pos_label=1.*'a', 'b'"),
        ((["a"], ["a"]), {}, "pos_label=1"),
        (([0, 1], [0, 1]), {"ignore": 1}, "pos_label and ignore"),
        ((T, P), {"class_weight": {0: 1, 1: 1}}, "macro"),
        ((T, P), {"average": "macro", "class_weight": {0: 1, 1: -1}}, "class_weight"),
        ((T, P), {"average": "macro", "class_weight": {0: 0, 1: 0}}, "class_weight"),
        ((T, P), {"zero_division": 0.5}, "zero_division"),
        ((T, P), {"labels": []}, "labels is empty"),
        ((T, P), {"labels": [1, True]}, "duplicate"),
        ((T, P), {"labels": ["0", "1"]}, "strings with numbers"),
        ((T, P), {"ignore": "1"}, "strings with numbers"),
        ((T, P), {"missing": "skip"}, "missing must be"),
        ((T, P), {"threads": 0}, "threads"),
        ((T, P), {"sample_weight": [1e308] * 8}, "overflows"),
        ((T, P), {"sample_weight": [1]}, "sample_weight has 1"),
        ((T, P[1:]), {}, "8 rows but y_pred has 7"),
        (([], []), {}, "empty"),
        (([5], [5]), {"ignore": 5}, "left out"),
        ((fbeta.ConfusionMatrix(),), {}, "empty"),
    ],
)
def test_score_rejects_invalid_options(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        fbeta.score(*arguments, **options)


@pytest.mark.parametrize(
    "arguments",
    [
        (),
        (None,),
        (None, 2),
        (T,),
        (T, None),
        (T, P, "2"),
        ("ab", "ab"),
        ({0, 1}, {0, 1}),
        (fbeta.count(T, P), 2, 3),
    ],
)
def test_per_class_rejects_invalid_argument_types(arguments):
    with pytest.raises(TypeError):
        fbeta.per_class(*arguments)


def test_score_rejects_row_options_with_matrix():
    with pytest.raises(TypeError, match="sample_weight"):
        fbeta.score(fbeta.count(T, P), sample_weight=np.ones(8))


@pytest.mark.parametrize("class_count", [2, 10, 1000])
@pytest.mark.parametrize(
    "draw_weights",
    [
        lambda random, size: random.normal(size=size),
        lambda random, size: random.lognormal(0, 4, size),
        lambda random, size: np.geomspace(1e-250, 1e250, size),
        lambda random, size: np.where(random.random(size) < 1e-3, 1e15, random.random(size)),
    ],
    ids=["signed", "heavy tail", "rising", "spikes"],
)
def test_sums_of_weights_are_correctly_rounded(class_count, draw_weights):
    truth, pred = oracles.make_noisy_labels(150_000, class_count)
    weights = draw_weights(np.random.default_rng(0), len(truth))
    tp, predicted, support = (
        np.array([math.fsum(weights[column == label]) for label in range(min(class_count, 10))])
        for column in (np.where(truth == pred, truth, -1), pred, truth)
    )
    assert fbeta.count(truth, pred, sample_weight=weights).support[:10].tolist() == support.tolist()
    scores = fbeta.per_class(truth, pred, sample_weight=weights)
    assert scores[:10].tolist() == (2 * tp / (predicted + support)).tolist()
