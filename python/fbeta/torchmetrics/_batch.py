"""The description of a batch: how it is decoded, which shapes are valid, and its counts."""

from typing import Any, NamedTuple

from torch import Tensor


class InvalidBatchError(ValueError, RuntimeError):
    """A shape or a label is invalid. torchmetrics raises either base class for such input."""


class Task(NamedTuple):
    """How a metric decodes and counts its tensors. Pickles of 0.3.0 name this class and module."""

    #: "binary", "multiclass" or "multilabel".
    kind: str
    #: The number of classes or labels: 1 for a binary task, and 0 for ``num_classes=None``.
    class_count: int
    ignore_index: int | None
    threshold: float = 0.5
    top_k: int = 1
    #: Whether the metric's state is ``confmat``, and not ``tp``, ``fp``, ``tn`` and ``fn``.
    has_confmat: bool = False
    is_samplewise: bool = False


class BatchCounts(NamedTuple):
    """The counts of one batch, as int64 tensors or NumPy arrays. ``None`` means all zeros."""

    #: tn, fp, fn and tp of each class, with shape ``(classes, 4)``, or ``(samples, classes, 4)``
    #: if samplewise. For a multiclass task with ``has_confmat``, the confusion matrix instead.
    #: Binary and multilabel scores are read as logits if this batch has a logit.
    counts: Any
    #: The counts if the scores are read as logits, minus ``counts``.
    logit_correction: Any = None
    #: The number of invalid elements, and a number that is positive if the batch has a logit.
    flags: Any = None


def validate_shapes(task: Task, preds: Tensor, target: Tensor) -> None:
    if not (isinstance(preds, Tensor) and isinstance(target, Tensor)):
        raise TypeError(
            f"preds and target must be tensors, got {type(preds).__name__} and "
            f"{type(target).__name__}"
        )
    shape, expected = tuple(preds.shape), tuple(target.shape)
    if task.kind == "multiclass" and (len(shape) > len(expected) or task.top_k > 1):
        expected = (*expected[:1], task.class_count or (*shape, 0, 0)[1], *expected[1:])
    elif task.kind == "multilabel" and expected[1:2] != (task.class_count,):
        raise InvalidBatchError(
            f"target has shape {expected}, but axis 1 must have num_labels={task.class_count} "
            "entries"
        )
    if shape != expected or not target.ndim:
        raise InvalidBatchError(
            f"preds has shape {shape} and target has shape {tuple(target.shape)}; preds must have "
            f"shape {expected}, with the samples on axis 0"
        )


def reject_invalid_labels(task: Task, invalid_count: int) -> None:
    if invalid_count:
        last_label = task.class_count - 1 if task.kind == "multiclass" else 1
        label_range = f"from 0 to {last_label}" if task.class_count else "of at least 0"
        raise InvalidBatchError(
            f"{invalid_count:,} elements of preds or target are NaN or are not labels "
            f"{label_range}; pass ignore_index= if target has padding"
        )
