"""The metric classes. Each takes the arguments of the torchmetrics class of the same name."""

# mypy: disable-error-code="misc"

import functools
from collections.abc import Callable
from typing import Any

from torchmetrics import classification

from ._metric import CountMetric


def _accept_integer_beta(initialize: Callable[..., None]) -> Callable[..., None]:
    """Wrap a constructor of torchmetrics, which requires ``beta`` to be a ``float``."""

    @functools.wraps(initialize)
    def initialize_with_float_beta(self: Any, beta: float, *args: Any, **kwargs: Any) -> None:
        initialize(self, float(beta) if type(beta) is int else beta, *args, **kwargs)

    return initialize_with_float_beta


class BinaryStatScores(CountMetric, classification.BinaryStatScores):
    """The counts tp, fp, tn, fn and support for a binary task.

    >>> metric = BinaryStatScores()
    >>> metric(torch.tensor([0.9, 0.2, 0.1]), torch.tensor([1, 1, 0]))
    tensor([1, 0, 1, 1, 2])
    """

    _kind = "binary"


class MulticlassStatScores(CountMetric, classification.MulticlassStatScores):
    """The counts tp, fp, tn, fn and support for a multiclass task.

    >>> metric = MulticlassStatScores(num_classes=3)
    >>> metric(torch.tensor([0, 0, 1]), torch.tensor([0, 2, 1]))
    tensor([0.6667, 0.3333, 1.6667, 0.3333, 1.0000])
    """

    _kind = "multiclass"


class MultilabelStatScores(CountMetric, classification.MultilabelStatScores):
    """The counts tp, fp, tn, fn and support for a multilabel task.

    >>> metric = MultilabelStatScores(num_labels=2)
    >>> metric(torch.tensor([[0.9, 0.2]]), torch.tensor([[1, 1]]))
    tensor([0.5000, 0.0000, 0.0000, 0.5000, 1.0000])
    """

    _kind = "multilabel"


class BinaryAccuracy(BinaryStatScores, classification.BinaryAccuracy):
    """Accuracy for a binary task.

    >>> metric = BinaryAccuracy()
    >>> metric(torch.tensor([0.9, 0.2, 0.1]), torch.tensor([1, 1, 0]))
    tensor(0.6667)
    """


class MulticlassAccuracy(MulticlassStatScores, classification.MulticlassAccuracy):
    """Accuracy for a multiclass task.

    >>> metric = MulticlassAccuracy(num_classes=3)
    >>> metric(torch.tensor([0, 0, 1]), torch.tensor([0, 2, 1]))
    tensor(0.6667)
    """


class MultilabelAccuracy(MultilabelStatScores, classification.MultilabelAccuracy):
    """Accuracy for a multilabel task.

    >>> metric = MultilabelAccuracy(num_labels=2)
    >>> metric(torch.tensor([[0.9, 0.2]]), torch.tensor([[1, 1]]))
    tensor(0.5000)
    """


class BinaryPrecision(BinaryStatScores, classification.BinaryPrecision):
    """Precision for a binary task.

    >>> metric = BinaryPrecision()
    >>> metric(torch.tensor([0.9, 0.2, 0.1]), torch.tensor([1, 1, 0]))
    tensor(1.)
    """


class MulticlassPrecision(MulticlassStatScores, classification.MulticlassPrecision):
    """Precision for a multiclass task.

    >>> metric = MulticlassPrecision(num_classes=3)
    >>> metric(torch.tensor([0, 0, 1]), torch.tensor([0, 2, 1]))
    tensor(0.5000)
    """


class MultilabelPrecision(MultilabelStatScores, classification.MultilabelPrecision):
    """Precision for a multilabel task.

    >>> metric = MultilabelPrecision(num_labels=2)
    >>> metric(torch.tensor([[0.9, 0.2]]), torch.tensor([[1, 1]]))
    tensor(0.5000)
    """


class BinaryRecall(BinaryStatScores, classification.BinaryRecall):
    """Recall for a binary task.

    >>> metric = BinaryRecall()
    >>> metric(torch.tensor([0.9, 0.2, 0.1]), torch.tensor([1, 1, 0]))
    tensor(0.5000)
    """


class MulticlassRecall(MulticlassStatScores, classification.MulticlassRecall):
    """Recall for a multiclass task.

    >>> metric = MulticlassRecall(num_classes=3)
    >>> metric(torch.tensor([0, 0, 1]), torch.tensor([0, 2, 1]))
    tensor(0.6667)
    """


class MultilabelRecall(MultilabelStatScores, classification.MultilabelRecall):
    """Recall for a multilabel task.

    >>> metric = MultilabelRecall(num_labels=2)
    >>> metric(torch.tensor([[0.9, 0.2]]), torch.tensor([[1, 1]]))
    tensor(0.5000)
    """


class BinarySpecificity(BinaryStatScores, classification.BinarySpecificity):
    """Specificity for a binary task.

    >>> metric = BinarySpecificity()
    >>> metric(torch.tensor([0.9, 0.2, 0.1]), torch.tensor([1, 1, 0]))
    tensor(1.)
    """


class MulticlassSpecificity(MulticlassStatScores, classification.MulticlassSpecificity):
    """Specificity for a multiclass task.

    >>> metric = MulticlassSpecificity(num_classes=3)
    >>> metric(torch.tensor([0, 0, 1]), torch.tensor([0, 2, 1]))
    tensor(0.8333)
    """


class MultilabelSpecificity(MultilabelStatScores, classification.MultilabelSpecificity):
    """Specificity for a multilabel task.

    >>> metric = MultilabelSpecificity(num_labels=2)
    >>> metric(torch.tensor([[0.9, 0.2]]), torch.tensor([[1, 1]]))
    tensor(0.)
    """


class BinaryNegativePredictiveValue(BinaryStatScores, classification.BinaryNegativePredictiveValue):
    """Negative predictive value for a binary task.

    >>> metric = BinaryNegativePredictiveValue()
    >>> metric(torch.tensor([0.9, 0.2, 0.1]), torch.tensor([1, 1, 0]))
    tensor(0.5000)
    """


class MulticlassNegativePredictiveValue(
    MulticlassStatScores, classification.MulticlassNegativePredictiveValue
):
    """Negative predictive value for a multiclass task.

    >>> metric = MulticlassNegativePredictiveValue(num_classes=3)
    >>> metric(torch.tensor([0, 0, 1]), torch.tensor([0, 2, 1]))
    tensor(0.8889)
    """


class MultilabelNegativePredictiveValue(
    MultilabelStatScores, classification.MultilabelNegativePredictiveValue
):
    """Negative predictive value for a multilabel task.

    >>> metric = MultilabelNegativePredictiveValue(num_labels=2)
    >>> metric(torch.tensor([[0.9, 0.2]]), torch.tensor([[1, 1]]))
    tensor(0.)
    """


class BinaryHammingDistance(BinaryStatScores, classification.BinaryHammingDistance):
    """Hamming distance for a binary task.

    >>> metric = BinaryHammingDistance()
    >>> metric(torch.tensor([0.9, 0.2, 0.1]), torch.tensor([1, 1, 0]))
    tensor(0.3333)
    """


class MulticlassHammingDistance(MulticlassStatScores, classification.MulticlassHammingDistance):
    """Hamming distance for a multiclass task.

    >>> metric = MulticlassHammingDistance(num_classes=3)
    >>> metric(torch.tensor([0, 0, 1]), torch.tensor([0, 2, 1]))
    tensor(0.3333)
    """


class MultilabelHammingDistance(MultilabelStatScores, classification.MultilabelHammingDistance):
    """Hamming distance for a multilabel task.

    >>> metric = MultilabelHammingDistance(num_labels=2)
    >>> metric(torch.tensor([[0.9, 0.2]]), torch.tensor([[1, 1]]))
    tensor(0.5000)
    """


class BinaryFBetaScore(BinaryStatScores, classification.BinaryFBetaScore):
    """F-beta for a binary task.

    >>> metric = BinaryFBetaScore(2.0)
    >>> metric(torch.tensor([0.9, 0.2, 0.1]), torch.tensor([1, 1, 0]))
    tensor(0.5556)
    """

    __init__ = _accept_integer_beta(classification.BinaryFBetaScore.__init__)


class MulticlassFBetaScore(MulticlassStatScores, classification.MulticlassFBetaScore):
    """F-beta for a multiclass task.

    >>> metric = MulticlassFBetaScore(2.0, num_classes=3)
    >>> metric(torch.tensor([0, 0, 1]), torch.tensor([0, 2, 1]))
    tensor(0.6111)
    """

    __init__ = _accept_integer_beta(classification.MulticlassFBetaScore.__init__)


class MultilabelFBetaScore(MultilabelStatScores, classification.MultilabelFBetaScore):
    """F-beta for a multilabel task.

    >>> metric = MultilabelFBetaScore(2.0, num_labels=2)
    >>> metric(torch.tensor([[0.9, 0.2]]), torch.tensor([[1, 1]]))
    tensor(0.5000)
    """

    __init__ = _accept_integer_beta(classification.MultilabelFBetaScore.__init__)


class BinaryF1Score(BinaryFBetaScore, classification.BinaryF1Score):
    """F1 for a binary task.

    >>> metric = BinaryF1Score()
    >>> metric(torch.tensor([0.9, 0.2, 0.1]), torch.tensor([1, 1, 0]))
    tensor(0.6667)
    """

    __init__ = classification.BinaryF1Score.__init__


class MulticlassF1Score(MulticlassFBetaScore, classification.MulticlassF1Score):
    """F1 for a multiclass task.

    >>> metric = MulticlassF1Score(num_classes=3)
    >>> metric(torch.tensor([0, 0, 1]), torch.tensor([0, 2, 1]))
    tensor(0.5556)
    """

    __init__ = classification.MulticlassF1Score.__init__


class MultilabelF1Score(MultilabelFBetaScore, classification.MultilabelF1Score):
    """F1 for a multilabel task.

    >>> metric = MultilabelF1Score(num_labels=2)
    >>> metric(torch.tensor([[0.9, 0.2]]), torch.tensor([[1, 1]]))
    tensor(0.5000)
    """

    __init__ = classification.MultilabelF1Score.__init__


class BinaryConfusionMatrix(CountMetric, classification.BinaryConfusionMatrix):
    """The confusion matrix for a binary task.

    >>> metric = BinaryConfusionMatrix()
    >>> metric(torch.tensor([0.9, 0.2, 0.1]), torch.tensor([1, 1, 0])).tolist()
    [[1, 0], [1, 1]]
    """

    _kind = "binary"


class MulticlassConfusionMatrix(CountMetric, classification.MulticlassConfusionMatrix):
    """The confusion matrix for a multiclass task.

    >>> metric = MulticlassConfusionMatrix(num_classes=3)
    >>> metric(torch.tensor([0, 0, 1]), torch.tensor([0, 2, 1])).tolist()
    [[1, 0, 0], [0, 1, 0], [1, 0, 0]]
    """

    _kind = "multiclass"


class MultilabelConfusionMatrix(CountMetric, classification.MultilabelConfusionMatrix):
    """The confusion matrix for a multilabel task.

    >>> metric = MultilabelConfusionMatrix(num_labels=2)
    >>> metric(torch.tensor([[0.9, 0.2]]), torch.tensor([[1, 1]])).tolist()
    [[[0, 0], [0, 1]], [[0, 0], [1, 0]]]
    """

    _kind = "multilabel"


class BinaryJaccardIndex(BinaryConfusionMatrix, classification.BinaryJaccardIndex):
    """The Jaccard index for a binary task.

    >>> metric = BinaryJaccardIndex()
    >>> metric(torch.tensor([0.9, 0.2, 0.1]), torch.tensor([1, 1, 0]))
    tensor(0.5000)
    """


class MulticlassJaccardIndex(MulticlassConfusionMatrix, classification.MulticlassJaccardIndex):
    """The Jaccard index for a multiclass task.

    >>> metric = MulticlassJaccardIndex(num_classes=3)
    >>> metric(torch.tensor([0, 0, 1]), torch.tensor([0, 2, 1]))
    tensor(0.5000)
    """


class MultilabelJaccardIndex(MultilabelConfusionMatrix, classification.MultilabelJaccardIndex):
    """The Jaccard index for a multilabel task.

    >>> metric = MultilabelJaccardIndex(num_labels=2)
    >>> metric(torch.tensor([[0.9, 0.2]]), torch.tensor([[1, 1]]))
    tensor(0.5000)
    """
