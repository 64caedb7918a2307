import json
import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn import metrics

import fbeta
from support import oracles


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def test_report_values_match_sklearn():
    truth, pred = oracles.make_noisy_labels(500, 4)
    options = {"labels": [3, 0, 1], "sample_weight": np.arange(500) % 5}
    for report in (
        fbeta.report(truth, pred, 2, **options),
        fbeta.report(fbeta.count(truth, pred, **options), 2),
    ):
        expected = metrics.precision_recall_fscore_support(truth, pred, beta=2, **options)
        np.testing.assert_array_equal(
            [report.precision, report.recall, report.fbeta, report.support], expected
        )
        np.testing.assert_array_equal(report.to_pandas().to_numpy().T, expected)
        for average in ("micro", "macro", "weighted"):
            assert (
                getattr(report, average)[:3]
                == metrics.precision_recall_fscore_support(
                    truth, pred, beta=2, average=average, **options
                )[:3]
            )
        assert report.accuracy == metrics.accuracy_score(
            truth, pred, sample_weight=options["sample_weight"]
        )


def test_to_dict_keys_do_not_depend_on_data():
    multiclass = fbeta.report(["accuracy", "macro"], ["accuracy", "accuracy"]).to_dict()
    multilabel = fbeta.report(np.eye(2), np.eye(2), {0: 1, 1: 2}, multilabel=True).to_dict()
    assert (
        multiclass.keys() == multilabel.keys()
        and multiclass["averages"].keys() == multilabel["averages"].keys()
    )
    assert [row["label"] for row in json.loads(json.dumps(multiclass))["classes"]] == [
        "accuracy",
        "macro",
    ]
    assert (multiclass["accuracy"], multilabel["accuracy"], multilabel["beta"]) == (
        0.5,
        None,
        [1, 2],
    )
    assert math.isnan(multilabel["averages"]["micro"]["fbeta"])


def test_labels_are_escaped_in_html_text_and_plots():
    labels = ["<b>bold</b>", r"$\nonsense{$", "two\nlines"]
    report = fbeta.report(labels, labels)
    assert "<b>" not in report._repr_html_() and "&lt;b&gt;bold" in report._repr_html_()
    assert r"two\nlines" in str(report)
    for ax in (report.plot(), fbeta.count(labels, labels).plot()):
        ax.figure.canvas.draw()  # parsing the second label as math would raise
        assert r"$\nonsense{$" in [tick.get_text() for tick in ax.get_yticklabels()]


@pytest.mark.parametrize("class_count", [3, 1000, 100_000])
def test_plots_show_worst_class_first_and_limit_ticks(class_count):
    truth = np.tile(np.arange(class_count), 3)
    cm = fbeta.count(truth, np.where(truth == 2, 0, truth))
    _, (left, right) = plt.subplots(1, 2)
    assert fbeta.report(cm).plot(ax=left) is left and cm.plot(ax=right) is right
    assert left.get_yticklabels()[0].get_text() == "2"
    assert max(len(left.get_yticks()), len(right.get_yticks())) <= 30


def test_target_names_must_match_class_count():
    with pytest.raises(ValueError, match="1 names for 2 classes"):
        fbeta.report([0, 1], [0, 1], target_names=["a"])
    assert fbeta.report([0, 1], [0, 1], target_names={1: "yes"}).names == ["0", "yes"]


def test_average_jaccard_omits_undefined_classes():
    truth, prediction = [0, 0, 0, 0, 0, 1], [0, 0, 0, 0, 1, 1]
    report = fbeta.report(truth, prediction, labels=[0, 1, 2], zero_division=np.nan)
    assert report.macro.jaccard == pytest.approx(0.65)
    for average in ("micro", "weighted"):
        expected = metrics.jaccard_score(truth, prediction, average=average)
        assert getattr(report, average).jaccard == pytest.approx(expected)
