"""Plot the figures in docs/pictures from model predictions."""

import contextlib
import doctest
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
from sklearn import datasets, linear_model, model_selection, naive_bayes

import fbeta

DOCS_DIRECTORY = Path(__file__).parent.parent / "docs"


def save_figure(ax, name):
    ax.figure.savefig(DOCS_DIRECTORY / "pictures" / f"{name}.png", dpi=90)
    plt.close(ax.figure)


def plot_model_results():
    features, digit = datasets.load_digits(return_X_y=True)
    cm = fbeta.count(
        digit, model_selection.cross_val_predict(naive_bayes.GaussianNB(), features, digit)
    )
    save_figure(fbeta.report(cm, 2).plot(), "report")
    save_figure(cm.plot(), "matrix")

    truth, model = digit == 8, linear_model.LogisticRegression(alpha=1000, max_iter=1000)
    scores = model_selection.cross_val_predict(model, features, truth, method="predict_proba")[:, 1]
    save_figure(fbeta.threshold_curve(truth, scores, 2).plot(), "threshold")


def plot_slices():
    page, namespace = (DOCS_DIRECTORY / "nightly-job.md").read_text().replace("```", ""), {}
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for example in doctest.DocTestParser().get_examples(page):
            exec(example.source, namespace)
    save_figure(namespace["ax"], "slices")


if __name__ == "__main__":
    plot_model_results()
    plot_slices()
