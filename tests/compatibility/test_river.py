"""`fbeta.online` metrics used by River's evaluators and wrappers."""

import datetime

import pytest
from river import (
    bandit,
    datasets,
    evaluate,
    linear_model,
    metrics,
    model_selection,
    naive_bayes,
    optim,
    preprocessing,
    utils,
)

from fbeta import online
from support import oracles


def make_logistic_model(learning_rate=0.01):
    return preprocessing.StandardScaler() | linear_model.LogisticRegression(
        optim.SGD(learning_rate)
    )


@pytest.mark.parametrize(
    "make_metric",
    [
        lambda library: library.FBeta(2),
        lambda library: utils.Rolling(library.F1, window_size=50),
        lambda library: library.F1() + metrics.Accuracy() + metrics.LogLoss(),
        lambda library: metrics.ROCAUC() + library.F1(),
    ],
)
def test_binary_metrics_match_river_on_phishing(make_metric):
    actual, expected = (
        evaluate.progressive_val_score(
            datasets.Phishing(), make_logistic_model(), make_metric(library)
        )
        for library in (online, metrics)
    )
    assert actual.get() == pytest.approx(expected.get(), abs=1e-12) and repr(actual) == repr(
        expected
    )


def test_multiclass_metrics_match_river_on_image_segments():
    def evaluate_metrics(library):
        collection = library.MacroFBeta(2) + library.MicroF1() + library.WeightedFBeta(0.5)
        return evaluate.progressive_val_score(
            datasets.ImageSegments().take(800), naive_bayes.GaussianNB(), collection
        )

    actual, expected = evaluate_metrics(online), evaluate_metrics(metrics)
    assert actual.get() == pytest.approx(expected.get(), abs=1e-12)
    assert actual[1].precision.get() == expected[1].precision.get()
    actual_cm, expected_cm = actual[0].cm, expected[0].cm
    assert repr(actual_cm) == repr(expected_cm) and actual_cm.classes == sorted(expected_cm.classes)
    for name in (
        "n_samples",
        "total_weight",
        "total_true_positives",
        "total_false_positives",
        "total_false_negatives",
        "sum_row",
        "sum_col",
    ):
        assert getattr(actual_cm, name) == getattr(expected_cm, name)
    for name in ("support", "true_positives", "false_positives", "false_negatives"):
        assert getattr(actual_cm, name)("sky") == getattr(expected_cm, name)("sky")
    assert metrics.CohenKappa(actual_cm).get() == pytest.approx(
        metrics.CohenKappa(expected_cm).get()
    )


def test_time_rolling_matches_river():
    actual, expected = (
        utils.TimeRolling(library.MacroF1, period=datetime.timedelta(days=9))
        for library in (online, metrics)
    )
    for day, sample in enumerate(zip(*oracles.make_noisy_labels(100, 4), strict=True)):
        for rolling in (actual, expected):
            rolling.update(*sample, t=datetime.datetime(2020, 1, 1) + datetime.timedelta(day))
        assert actual.get() == pytest.approx(expected.get())


@pytest.mark.parametrize(
    "select",
    [
        lambda models, metric: model_selection.SuccessiveHalvingClassifier(
            models, metric, budget=2000
        ),
        lambda models, metric: model_selection.BanditClassifier(
            models, metric, bandit.EpsilonGreedy(0.2, burn_in=20, seed=1)
        ),
    ],
)
def test_model_selection_matches_river(select):
    selectors = [
        select([make_logistic_model(rate) for rate in (1e-4, 0.01, 0.1, 5)], library.FBeta(2))
        for library in (online, metrics)
    ]
    actual, expected = (
        evaluate.progressive_val_score(datasets.Phishing(), model, metrics.Accuracy()).get()
        for model in selectors
    )
    assert actual == expected


def test_works_with_accepts_only_classifiers():
    assert online.F1().works_with(make_logistic_model()) and not online.MacroF1().works_with(
        linear_model.LinearRegression()
    )
    with pytest.raises(ValueError, match="not compatible"):
        online.F1() + metrics.MAE()


def test_metric_composes_with_river_imported_later():
    assert (
        oracles.run_in_subprocess("""
        from fbeta import online
        metric = online.F1()
        from river import metrics
        print(len(metrics.Accuracy() + metric))
    """)
        == "2"
    )


def test_shared_matrices_are_updated_once():
    fbeta_cm, river_cm = online.ConfusionMatrix(), metrics.ConfusionMatrix()
    collection = (
        online.F1(fbeta_cm)
        + metrics.Accuracy(fbeta_cm)
        + metrics.MacroF1(river_cm)
        + metrics.MicroF1(river_cm)
    )
    collection.update(1, 1)
    assert (fbeta_cm.n_samples, river_cm.n_samples, collection.get()) == (1, 1, [1] * 4)


@pytest.mark.parametrize(
    "make_metric", [online.MacroF1, lambda: online.MacroF1() + online.MicroF1()]
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_rolling_window_is_unchanged_by_a_rejected_sample(make_metric):
    rolling, expected = utils.Rolling(make_metric(), window_size=2), make_metric()
    rolling.update("a", "a")
    rolling.update("b", "a")
    with pytest.raises(ValueError):
        rolling.update("b", "b", float("nan"))
    rolling.update("b", "b")
    expected.update_many(["b", "b"], ["a", "b"])
    assert rolling.get() == expected.get()
