"""The classes that return the binary, multiclass or multilabel metric that ``task`` names."""

# mypy: disable-error-code="misc"

import inspect
from typing import Any

from torchmetrics import classification

from . import _classes


class _TaskFactory:
    """Lets the torchmetrics base class interpret the arguments, and converts its result."""

    __signature__: inspect.Signature

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.__signature__ = inspect.signature(cls.__bases__[-1])

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        original = super().__new__(cls, *args, **kwargs)
        metric = object.__new__(getattr(_classes, type(original).__name__))
        metric.__setstate__(original.__getstate__())
        return metric


class StatScores(_TaskFactory, classification.StatScores):
    """The counts tp, fp, tn, fn and support for ``task``: "binary", "multiclass" or "multilabel".

    >>> type(StatScores("binary")).__name__
    'BinaryStatScores'
    """


class Accuracy(_TaskFactory, classification.Accuracy):
    """Accuracy for ``task``: "binary", "multiclass" or "multilabel".

    >>> type(Accuracy("binary")).__name__
    'BinaryAccuracy'
    """


class Precision(_TaskFactory, classification.Precision):
    """Precision for ``task``: "binary", "multiclass" or "multilabel".

    >>> type(Precision("binary")).__name__
    'BinaryPrecision'
    """


class Recall(_TaskFactory, classification.Recall):
    """Recall for ``task``: "binary", "multiclass" or "multilabel".

    >>> type(Recall("binary")).__name__
    'BinaryRecall'
    """


class Specificity(_TaskFactory, classification.Specificity):
    """Specificity for ``task``: "binary", "multiclass" or "multilabel".

    >>> type(Specificity("binary")).__name__
    'BinarySpecificity'
    """


class NegativePredictiveValue(_TaskFactory, classification.NegativePredictiveValue):
    """Negative predictive value for ``task``: "binary", "multiclass" or "multilabel".

    >>> type(NegativePredictiveValue("binary")).__name__
    'BinaryNegativePredictiveValue'
    """


class HammingDistance(_TaskFactory, classification.HammingDistance):
    """Hamming distance for ``task``: "binary", "multiclass" or "multilabel".

    >>> type(HammingDistance("binary")).__name__
    'BinaryHammingDistance'
    """


class FBetaScore(_TaskFactory, classification.FBetaScore):
    """F-beta for ``task``: "binary", "multiclass" or "multilabel".

    >>> type(FBetaScore("binary")).__name__
    'BinaryFBetaScore'
    """

    def __new__(cls, task: str, beta: float = 1.0, *args: Any, **kwargs: Any) -> Any:
        return super().__new__(
            cls, task, float(beta) if type(beta) is int else beta, *args, **kwargs
        )


class F1Score(_TaskFactory, classification.F1Score):
    """F1 for ``task``: "binary", "multiclass" or "multilabel".

    >>> type(F1Score("binary")).__name__
    'BinaryF1Score'
    """


class ConfusionMatrix(_TaskFactory, classification.ConfusionMatrix):
    """The confusion matrix for ``task``: "binary", "multiclass" or "multilabel".

    >>> type(ConfusionMatrix("binary")).__name__
    'BinaryConfusionMatrix'
    """


class JaccardIndex(_TaskFactory, classification.JaccardIndex):
    """The Jaccard index for ``task``: "binary", "multiclass" or "multilabel".

    >>> type(JaccardIndex("binary")).__name__
    'BinaryJaccardIndex'
    """
