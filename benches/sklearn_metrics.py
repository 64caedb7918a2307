"""Benchmarks of the functions of ``fbeta.sklearn`` against scikit-learn's."""

from functools import partial

import numpy as np
import sklearn.metrics

import fbeta.sklearn
from baselines import BETA, generate_labels
from harness import BenchmarkCase

_MACRO = {"average": "macro"}
#: Each function's options, and its target speedups at 100 rows and at 1M.
_FUNCTIONS = {
    "fbeta_score": (_MACRO | {"beta": BETA}, 200, 200),
    "f1_score": (_MACRO, 200, 200),
    "precision_score": (_MACRO, 200, 200),
    "recall_score": (_MACRO, 200, 200),
    "precision_recall_fscore_support": ({}, 200, 200),
    "jaccard_score": (_MACRO, 200, 200),
    "accuracy_score": ({}, 70, 70),
    "confusion_matrix": ({}, 150, 150),
    "multilabel_confusion_matrix": ({}, 150, 150),
    "classification_report": ({}, 100, 200),
    "balanced_accuracy_score": ({}, 100, 100),
    "matthews_corrcoef": ({}, 100, 100),
    "cohen_kappa_score": ({}, 100, 100),
}
_RANKING = ["roc_auc_score", "roc_curve", "average_precision_score", "precision_recall_curve"]
_FUNCTIONS |= dict.fromkeys(_RANKING, ({}, 15, 15))


def build_case(name, function_name, row_count, options, target_speedup):
    truth, pred = generate_labels(row_count, 10)
    if function_name in _RANKING:
        truth = truth % 2
        pred = np.random.default_rng(0).normal(truth)
    fbeta_call, sklearn_call = (
        partial(getattr(library, function_name), truth, pred, **options)
        for library in (fbeta.sklearn, sklearn.metrics)
    )
    return BenchmarkCase(
        name,
        fbeta_call,
        {"scikit-learn": sklearn_call},
        [truth, pred] if row_count > 100 else [],
        target_speedup,
    )


CASES = [
    (
        f"{function_name}, {size}",
        partial(
            build_case,
            function_name=function_name,
            row_count=row_count,
            options=options,
            target_speedup=target_speedup,
        ),
    )
    for function_name, (options, *targets) in _FUNCTIONS.items()
    for (size, row_count), target_speedup in zip(
        [("100 rows", 100), ("1M", 1_000_000)], targets, strict=True
    )
]
