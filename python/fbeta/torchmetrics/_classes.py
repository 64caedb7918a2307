"""The metric classes. Each takes the arguments of the torchmetrics class of the same name."""

from typing import Any

from torchmetrics import Metric

from ._batch import Task
from ._metric import FBetaMetric


class BinaryFBetaScore(FBetaMetric):
    """F-beta for a binary task.

    Args:
        beta: The importance of recall relative to precision.
        threshold: A probability above this is positive.
        multidim_average: ``"global"`` for one result, or ``"samplewise"`` for one per sample.
        ignore_index: A target value whose elements are not counted.
        validate_args: It has no effect: labels are always validated, without synchronizing.
        zero_division: The score if a denominator is zero: 0 or 1.
        kwargs: The options of ``torchmetrics.Metric``.

    >>> metric = BinaryFBetaScore(2.0)
    >>> metric(torch.tensor([0.9, 0.2]), torch.tensor([1, 1]))
    tensor(0.5556)
    """

    def __init__(
        self,
        beta: float,
        threshold: float = 0.5,
        multidim_average: str = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        zero_division: float = 0,
        **kwargs: Any,
    ) -> None:
        task = Task("binary", 1, ignore_index, threshold)
        super().__init__(
            task, beta, "micro", multidim_average, validate_args, zero_division, **kwargs
        )
        self.threshold = threshold


class BinaryF1Score(BinaryFBetaScore):
    """``BinaryFBetaScore`` with ``beta=1``, and otherwise the same parameters.

    >>> BinaryF1Score()(torch.tensor([0.9, 0.2]), torch.tensor([1, 1]))
    tensor(0.6667)
    """

    def __init__(
        self,
        threshold: float = 0.5,
        multidim_average: str = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        zero_division: float = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            1.0, threshold, multidim_average, ignore_index, validate_args, zero_division, **kwargs
        )


class MulticlassFBetaScore(FBetaMetric):
    """F-beta for a multiclass task.

    Args:
        beta: The importance of recall relative to precision.
        num_classes: The number of classes.
        top_k: A prediction is correct if the target is among this many highest scores.
        average: ``"micro"``, ``"macro"``, ``"weighted"``, or ``None`` for each class.
        multidim_average: ``"global"`` for one result, or ``"samplewise"`` for one per sample.
        ignore_index: A target value whose elements are not counted.
        validate_args: It has no effect: labels are always validated, without synchronizing.
        zero_division: The score if a denominator is zero: 0 or 1.
        kwargs: The options of ``torchmetrics.Metric``.

    >>> metric = MulticlassFBetaScore(2.0, num_classes=3)
    >>> metric(torch.tensor([0, 0]), torch.tensor([0, 2]))
    tensor(0.4167)
    """

    def __init__(
        self,
        beta: float,
        num_classes: int,
        top_k: int = 1,
        average: str | None = "macro",
        multidim_average: str = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        zero_division: float = 0,
        **kwargs: Any,
    ) -> None:
        task = Task("multiclass", num_classes, ignore_index, top_k=top_k)
        super().__init__(
            task, beta, average, multidim_average, validate_args, zero_division, **kwargs
        )
        self.num_classes = num_classes
        self.top_k = top_k


class MulticlassF1Score(MulticlassFBetaScore):
    """``MulticlassFBetaScore`` with ``beta=1``, and otherwise the same parameters.

    >>> MulticlassF1Score(num_classes=3)(torch.tensor([0, 0]), torch.tensor([0, 2]))
    tensor(0.3333)
    """

    def __init__(
        self,
        num_classes: int,
        top_k: int = 1,
        average: str | None = "macro",
        multidim_average: str = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        zero_division: float = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            1.0,
            num_classes,
            top_k,
            average,
            multidim_average,
            ignore_index,
            validate_args,
            zero_division,
            **kwargs,
        )


class MultilabelFBetaScore(FBetaMetric):
    """F-beta for a multilabel task.

    Args:
        beta: The importance of recall relative to precision.
        num_labels: The number of labels.
        threshold: A probability above this is positive.
        average: ``"micro"``, ``"macro"``, ``"weighted"``, or ``None`` for each class.
        multidim_average: ``"global"`` for one result, or ``"samplewise"`` for one per sample.
        ignore_index: A target value whose elements are not counted.
        validate_args: It has no effect: labels are always validated, without synchronizing.
        zero_division: The score if a denominator is zero: 0 or 1.
        kwargs: The options of ``torchmetrics.Metric``.

    >>> metric = MultilabelFBetaScore(2.0, num_labels=2)
    >>> metric(torch.tensor([[0.9, 0.2]]), torch.tensor([[1, 1]]))
    tensor(0.5000)
    """

    def __init__(
        self,
        beta: float,
        num_labels: int,
        threshold: float = 0.5,
        average: str | None = "macro",
        multidim_average: str = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        zero_division: float = 0,
        **kwargs: Any,
    ) -> None:
        task = Task("multilabel", num_labels, ignore_index, threshold)
        super().__init__(
            task, beta, average, multidim_average, validate_args, zero_division, **kwargs
        )
        self.num_labels = num_labels
        self.threshold = threshold


class MultilabelF1Score(MultilabelFBetaScore):
    """``MultilabelFBetaScore`` with ``beta=1``, and otherwise the same parameters.

    >>> MultilabelF1Score(num_labels=2)(torch.tensor([[0.9, 0.2]]), torch.tensor([[1, 1]]))
    tensor(0.5000)
    """

    def __init__(
        self,
        num_labels: int,
        threshold: float = 0.5,
        average: str | None = "macro",
        multidim_average: str = "global",
        ignore_index: int | None = None,
        validate_args: bool = True,
        zero_division: float = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            1.0,
            num_labels,
            threshold,
            average,
            multidim_average,
            ignore_index,
            validate_args,
            zero_division,
            **kwargs,
        )


class FBetaScore(Metric):  # type: ignore[misc]
    """Returns the ``FBetaScore`` class of ``task``: "binary", "multiclass" or "multilabel".

    The other parameters are those of that class.

    >>> type(FBetaScore("binary")).__name__
    'BinaryFBetaScore'
    """

    def __new__(
        cls,
        task: str,
        beta: float = 1.0,
        threshold: float = 0.5,
        num_classes: int | None = None,
        num_labels: int | None = None,
        average: str | None = "micro",
        multidim_average: str = "global",
        top_k: int = 1,
        ignore_index: int | None = None,
        validate_args: bool = True,
        zero_division: float = 0,
        **kwargs: Any,
    ) -> Any:
        options = multidim_average, ignore_index, validate_args, zero_division
        match _parse_task(task):
            case "binary":
                return BinaryFBetaScore(beta, threshold, *options, **kwargs)
            case "multiclass":
                return MulticlassFBetaScore(
                    beta,
                    _require_count(num_classes, "num_classes"),
                    top_k,
                    average,
                    *options,
                    **kwargs,
                )
        return MultilabelFBetaScore(
            beta, _require_count(num_labels, "num_labels"), threshold, average, *options, **kwargs
        )


class F1Score(Metric):  # type: ignore[misc]
    """Returns the ``F1Score`` class of ``task``: "binary", "multiclass" or "multilabel".

    The other parameters are those of that class.

    >>> type(F1Score("binary")).__name__
    'BinaryF1Score'
    """

    def __new__(
        cls,
        task: str,
        threshold: float = 0.5,
        num_classes: int | None = None,
        num_labels: int | None = None,
        average: str | None = "micro",
        multidim_average: str = "global",
        top_k: int = 1,
        ignore_index: int | None = None,
        validate_args: bool = True,
        zero_division: float = 0,
        **kwargs: Any,
    ) -> Any:
        options = multidim_average, ignore_index, validate_args, zero_division
        match _parse_task(task):
            case "binary":
                return BinaryF1Score(threshold, *options, **kwargs)
            case "multiclass":
                return MulticlassF1Score(
                    _require_count(num_classes, "num_classes"), top_k, average, *options, **kwargs
                )
        return MultilabelF1Score(
            _require_count(num_labels, "num_labels"), threshold, average, *options, **kwargs
        )


def _parse_task(task: str) -> str:
    kind = str(getattr(task, "value", task)).lower()
    if kind not in ("binary", "multiclass", "multilabel"):
        raise ValueError(f"task must be 'binary', 'multiclass' or 'multilabel', got {task!r}")
    return kind


def _require_count(count: int | None, argument: str) -> int:
    if count is None:
        raise ValueError(f"{argument} must be an integer for this task, got None")
    return count
