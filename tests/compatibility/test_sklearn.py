import inspect
import math
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import datasets, metrics, model_selection, naive_bayes

import fbeta.sklearn as fbeta_metrics
from support import oracles
from support.oracles import P, T

LABEL_DOMAINS = [
    [0, 1],
    [False, True],
    [0.0, 1.0, 2.0],
    [-1, 1],
    [0, 1, 2, 5],
    ["a", "b"],
    ["a", "b", "a very long name"],
]
RANKING_METRICS = [
    "average_precision_score",
    "precision_recall_curve",
    "roc_auc_score",
    "roc_curve",
]
OPTIONS = {
    "adjusted": st.booleans(),
    "weights": st.sampled_from([None, "linear", "quadratic", "other"]),
    "replace_undefined_by": st.sampled_from([0.0, 2]),
    "beta": st.sampled_from([0, 0.5, 1, 2, math.inf, -1]),
    "average": st.sampled_from([None, "binary", "micro", "macro", "weighted", "samples", "other"]),
    "zero_division": st.sampled_from(["warn", 0, 1.0, math.nan, 2]),
    "samplewise": st.booleans(),
    "digits": st.integers(0, 14),
    "output_dict": st.booleans(),
    "warn_for": st.sampled_from([(), ("recall",), ["precision", "f-score"]]),
    "target_names": st.sampled_from([None, ["x", "y"], ["x", "y", "z"]]),
}


def capture_result(function, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return function(*arguments, **options), [(w.category, str(w.message)) for w in caught]
        except (TypeError, ValueError, NotImplementedError) as error:
            return type(error), []


def assert_identical(a, b):
    assert type(a) is type(b)
    if isinstance(a, dict):
        assert_identical(list(a.items()), list(b.items()))
    elif isinstance(a, (list, tuple)):
        for pair in zip(a, b, strict=True):
            assert_identical(*pair)
    elif isinstance(a, (float, np.ndarray)):
        np.testing.assert_allclose(a, b, rtol=1e-13, strict=True)
    else:
        assert a == b


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(set(fbeta_metrics._NATIVE_METRICS) - set(RANKING_METRICS)))
@settings(max_examples=150)
@given(data=st.data())
def test_label_metrics_match_sklearn(name, data):
    row_count, domain = (
        data.draw(st.integers(1, 8)),
        data.draw(st.sampled_from([*LABEL_DOMAINS, None, None])),
    )
    label = (
        st.lists(st.integers(0, 1), min_size=3, max_size=3)
        if domain is None
        else st.sampled_from(domain)
    )
    make_container = data.draw(
        st.sampled_from([list, np.array, sparse.csr_array if domain is None else pd.Series])
    )
    truth, pred = (
        make_container(data.draw(st.lists(label, min_size=row_count, max_size=row_count)))
        for _ in range(2)
    )
    strategies = OPTIONS | {
        "labels": st.none()
        | st.lists(st.sampled_from(domain or [0, 1, 2, 3]), min_size=1, max_size=3, unique=True),
        "pos_label": st.sampled_from([1, *(domain or [])]),
        "sample_weight": st.none()
        | st.lists(
            st.sampled_from([0, 1, 3]) | st.just(0.5), min_size=row_count, max_size=row_count
        ),
        "normalize": st.booleans()
        if name == "accuracy_score"
        else st.sampled_from([None, "true", "pred", "all"]),
    }
    parameters = list(inspect.signature(getattr(metrics, name)).parameters)[2:]
    options = {
        key: data.draw(strategies[key], label=key)
        for key in parameters
        if key == "beta" or data.draw(st.booleans())
    }
    if make_container is sparse.csr_array and name == "confusion_matrix":
        options.pop("sample_weight", None)  # with two invalid arguments, either error is valid
    actual, expected = (
        capture_result(getattr(library, name), truth, pred, **options)
        for library in (fbeta_metrics, metrics)
    )
    if name in ("balanced_accuracy_score", "cohen_kappa_score", "matthews_corrcoef"):
        assert_equivalent(actual, expected)
    else:
        assert_identical(actual, expected)


def assert_equivalent(actual, expected):
    """Like ``assert_identical``, but ignore rounding, and the text and number of warnings."""
    if isinstance(expected[0], type):
        assert issubclass(expected[0], actual[0]) or issubclass(actual[0], expected[0])
        return
    for a, b in zip(
        *(result if isinstance(result, tuple) else [result] for result, _ in (actual, expected)),
        strict=True,
    ):
        np.testing.assert_allclose(a, b, atol=1e-12, strict=np.ndim(b) > 0)
    assert {category for category, _ in actual[1]} - {RuntimeWarning} == {
        category for category, _ in expected[1]
    } - {RuntimeWarning}


@pytest.mark.slow
@pytest.mark.parametrize("name", RANKING_METRICS)
@settings(max_examples=300)
@given(data=st.data())
def test_ranking_metrics_match_sklearn(name, data):
    row_count, domain = (
        data.draw(st.integers(1, 12)),
        data.draw(st.sampled_from([*LABEL_DOMAINS, None])),
    )
    random, width = np.random.default_rng(data.draw(st.integers(0, 999))), len(domain or "abc")
    truth = random.choice(domain, row_count) if domain else random.integers(0, 2, (row_count, 3))
    scores = random.integers(1, 5, (row_count, width)) / 1
    scores = (scores / scores.sum(axis=1, keepdims=True)).astype(
        data.draw(st.sampled_from(["f4", "f8"]))
    )
    scores = scores[:, 0] if width == 2 or data.draw(st.integers(0, 4)) == 0 else scores
    make_container = data.draw(
        st.sampled_from(
            [np.array, np.ndarray.tolist, lambda values: pd.DataFrame(values).squeeze(axis=1)]
        )
    )
    strategies = {
        "average": st.sampled_from([None, "micro", "macro", "weighted", "samples"]),
        "pos_label": st.sampled_from(domain or [1]),
        "sample_weight": st.lists(
            st.sampled_from([1, 3, 0.5]), min_size=row_count, max_size=row_count
        ).map(np.array),
        "drop_intermediate": st.booleans(),
        "max_fpr": st.sampled_from([0.3, 1]),
        "multi_class": st.sampled_from(["ovr", "ovo"]),
        "labels": st.just(domain),
    }
    parameters = list(inspect.signature(getattr(metrics, name)).parameters)[2:]
    options = {
        key: data.draw(strategies[key], label=key) for key in parameters if data.draw(st.booleans())
    }
    expected = capture_result(
        getattr(metrics, name), truth, np.asarray(make_container(scores)), **options
    )
    assert_equivalent(
        capture_result(
            getattr(fbeta_metrics, name), make_container(truth), make_container(scores), **options
        ),
        expected,
    )


def test_other_names_are_reexported_from_sklearn():
    from fbeta.sklearn.pairwise import cosine_similarity

    namespace = {}
    exec("from fbeta.sklearn import *", namespace)
    assert (
        set(metrics.__all__) <= set(namespace) and namespace["f1_score"] is fbeta_metrics.f1_score
    )
    assert (
        fbeta_metrics.log_loss is metrics.log_loss
        and cosine_similarity is metrics.pairwise.cosine_similarity
    )
    assert len(fbeta_metrics._NATIVE_METRICS) == 17 and not hasattr(fbeta_metrics, "no_such_score")
    assert "install scikit-learn" in oracles.run_in_subprocess("""
        import sys
        sys.modules["sklearn"] = None
        from fbeta.sklearn import roc_auc_score
        assert roc_auc_score([0, 1], [0.1, 0.9]) == 1
        try:
            from fbeta.sklearn import log_loss
        except ImportError as error:
            print(error)
    """)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["f1_macro", "roc_auc_ovo", "balanced_accuracy", "neg_log_loss"])
def test_get_scorer_matches_sklearn(name):
    features, codes = datasets.load_iris(return_X_y=True)
    arguments = naive_bayes.GaussianNB(), features, np.array(["a", "b", "c"])[codes]
    actual = model_selection.cross_val_score(
        *arguments, scoring=fbeta_metrics.get_scorer(name), n_jobs=2
    )
    np.testing.assert_allclose(actual, model_selection.cross_val_score(*arguments, scoring=name))
    assert fbeta_metrics.get_scorer(name)._score_func.__module__.startswith(
        "sklearn" if "log" in name else "fbeta"
    )
    assert metrics.get_scorer(name)._score_func.__module__.startswith("sklearn")


@pytest.mark.parametrize("zero_division", ["warn", math.nan])
def test_classification_report_matches_sklearn_on_zero_weight_rows(zero_division):
    columns = [[0, 0], [1, 0]], [[0, 0], [1, 1]]
    for weights in [1, 0], [0, 1]:
        options = {"sample_weight": weights, "zero_division": zero_division}
        assert_identical(
            *(
                capture_result(library.classification_report, *columns, **options)
                for library in (fbeta_metrics, metrics)
            )
        )


@pytest.mark.parametrize("name", [*fbeta_metrics._NATIVE_METRICS, "get_scorer"])
def test_signatures_match_sklearn(name):
    actual, expected = (
        [
            (p.name, p.kind, repr(p.default))
            for p in inspect.signature(getattr(library, name)).parameters.values()
        ]
        for library in (fbeta_metrics, metrics)
    )
    assert actual == expected


@pytest.mark.slow
def test_sklearn_test_suite_passes(tmp_path):
    modules = [
        f"sklearn.metrics.tests.{name}"
        for name in ("test_classification", "test_common", "test_ranking")
    ]
    command = [
        sys.executable,
        Path(__file__).parents[1] / "support" / "run_sklearn_suite.py",
        "-q",
        "--pyargs",
        *modules,
    ]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    # This test requires an integer overflow in a sum of weights.
    assert re.findall(r"^FAILED ::(\S+)", process.stdout, re.M) == [
        "test_confusion_matrix_dtype"
    ], process.stdout[-5000:]
    assert "calling fbeta: 1603 passed, 14 skipped" in process.stdout


def test_metrics_are_correct_on_inputs_that_sklearn_miscounts():
    assert fbeta_metrics.fbeta_score(T, P, beta=8e153) == 0.5
    assert fbeta_metrics.fbeta_score(T, P, beta=np.uint8(16)) == 514 / 1027
    assert fbeta_metrics.f1_score([0], [0], zero_division=np.int64(0)) == 0
    assert fbeta_metrics.f1_score([[1, -1], [-1, 1]], [[-1, 1], [1, -1]], average="micro") == 0
    assert (
        fbeta_metrics.f1_score(
            np.eye(2), sparse.csr_array(([1, 0, 1], [0, 1, 1], [0, 2, 3])), average="micro"
        )
        == 1
    )
    large_labels = pd.Series([2**53, 2**53 + 1], dtype="Int64")
    assert fbeta_metrics.f1_score(large_labels, large_labels[::-1], average="macro") == 0
    assert (
        fbeta_metrics.accuracy_score(
            [1] * 5, [1] * 5, normalize=False, sample_weight=np.full(5, 100, np.int8)
        )
        == 500
    )
    tables = fbeta_metrics.multilabel_confusion_matrix(
        [0] * 99, np.arange(99) % 3, sample_weight=np.random.default_rng(0).random(99)
    )
    assert tables[0, 0, 0] == 0 and tables.min() == 0
    with pytest.raises(ValueError):
        fbeta_metrics.confusion_matrix([0, 1], [0, 1], labels=["0", "1"])
    with pytest.raises(ValueError, match="'accuracy'"):
        fbeta_metrics.classification_report(["accuracy", "b"], ["accuracy", "b"], output_dict=True)
    with pytest.raises(ValueError, match="'x'"):
        fbeta_metrics.classification_report(T, P, target_names=["x", "x"], output_dict=True)


def test_confusion_matrix_sums_large_integer_weights_exactly():
    assert fbeta_metrics.confusion_matrix(
        [0, 1, 1], [0, 1, 1], sample_weight=[-3, 2**62, 1]
    ).tolist() == [
        [-3, 0],
        [0, 2**62 + 1],
    ]
    with pytest.raises(ValueError, match="overflows int64"):
        fbeta_metrics.confusion_matrix([0, 1, 1], [0, 1, 1], sample_weight=[1, 2**62, 2**62])


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "int64[pyarrow]", "category", "float32"])
def test_classification_report_names_pandas_labels_like_sklearn(dtype):
    labels = pd.Series([0, 1, 1], dtype=dtype)
    assert fbeta_metrics.classification_report(labels, labels) == metrics.classification_report(
        labels, labels
    )


def test_f1_score_rejects_sparse_column():
    with pytest.raises(TypeError, match="multilabel"):
        fbeta_metrics.f1_score(*[sparse.csr_array([[1], [0]])] * 2, average="macro")


def test_scorers_accept_string_labels_and_routed_weights():
    features, codes = datasets.load_iris(return_X_y=True)
    truth, weights = np.array(list("abc"))[codes], np.arange(len(codes)) % 7
    results = []
    with sklearn.config_context(enable_metadata_routing=True):
        model = naive_bayes.GaussianNB().set_fit_request(sample_weight=False)
        for library in (fbeta_metrics, metrics):
            scorer = metrics.make_scorer(
                library.fbeta_score, beta=2, average="macro"
            ).set_score_request(sample_weight=True)
            search = model_selection.GridSearchCV(
                model, {"var_smoothing": [1e-9, 0.5]}, scoring=scorer, n_jobs=2, error_score="raise"
            )
            scores = model_selection.cross_val_score(
                model, features, truth, scoring=scorer, params={"sample_weight": weights}
            )
            results.append(
                [
                    *scores,
                    *search.fit(features, truth, sample_weight=weights).cv_results_[
                        "mean_test_score"
                    ],
                ]
            )
    np.testing.assert_allclose(*results, rtol=1e-13, equal_nan=False)


def test_metrics_work_without_sklearn_installed():
    assert (
        oracles.run_in_subprocess("""
        import sys, warnings
        sys.modules["sklearn"] = None
        import fbeta.sklearn as fbeta_metrics
        options = {"fbeta_score": {"beta": 2}}
        results = [
            getattr(fbeta_metrics, name)([0, 1], [0, 1], **options.get(name, {}))
            for name in fbeta_metrics._NATIVE_METRICS
        ]
        with warnings.catch_warnings(record=True) as caught:
            fbeta_metrics.f1_score([0], [0])
        try:
            fbeta_metrics.f1_score([0], [0], average="mean")
        except TypeError as error:
            print(len(results), caught[0].category.__name__, type(error).__name__)
    """)
        == "17 UndefinedMetricWarning InvalidParameterError"
    )


def test_f1_score_rejects_distant_distinct_positives_with_sklearn_message():
    truth = np.zeros((400_000, 3), int)
    truth[0, 0], truth[-1, 0] = 1, 2
    with pytest.raises(ValueError, match="can't handle a mix"):
        fbeta_metrics.f1_score(truth, 0 * truth, average="macro", sample_weight=np.ones(len(truth)))


@pytest.mark.filterwarnings("ignore")
def test_roc_curve_matches_sklearn_on_weights_that_cancel():
    for scores in ([0.5, 0.5, 0.5, 0.5], [0.5, 0.5, 0.7, 0.7]):
        arguments, options = ([1, 1, 0, 0], scores), {"sample_weight": [1, -1, 2, -2]}
        np.testing.assert_equal(
            fbeta_metrics.roc_curve(*arguments, **options), metrics.roc_curve(*arguments, **options)
        )
