"""Counting one batch of tensors: by the core on the CPU, and by torch on any other device.

The counts have the shape ``(interpretations, classes, 3)``, and the last axis has tp, predicted and
support. Binary and multilabel scores are interpreted both as probabilities and as logits, because
only all batches together show which they are. No function reads a value back from a device.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .. import _core
from .._inputs.model_outputs.argmax import argmax
from .._inputs.model_outputs.at_least import at_least
from .._inputs.model_outputs.device import to_comparable
from .._inputs.rows import build_count_input, make_label_policy
from .._types import Array

#: The decoded target of an element that is ignored or invalid.
SKIPPED = -1
#: The counters of all copies of a histogram. Copies reduce contention between atomic additions.
_REPLICATED_COUNTER_COUNT = 1 << 16


class Task(NamedTuple):
    """How the tensors of a metric are decoded."""

    #: "binary", "multiclass" or "multilabel".
    kind: str
    #: The number of classes or labels; 1 for a binary task.
    class_count: int
    ignore_index: int | None
    threshold: float = 0.5
    top_k: int = 1

    @property
    def counts_shape(self) -> tuple[int, int, int]:
        return 1 if self.kind == "multiclass" else 2, self.class_count, 3


class DecodedBatch(NamedTuple):
    """The labels of a batch. Each tensor has one row per element and one column per label."""

    target: Tensor
    #: One for each interpretation.
    predictions: list[Tensor]
    invalid_count: Tensor
    #: The number of scores outside [0, 1].
    logit_count: Tensor


def validate_shapes(task: Task, preds: Tensor, target: Tensor) -> None:
    for name, tensor in (("preds", preds), ("target", target)):
        if not isinstance(tensor, Tensor):
            raise TypeError(f"{name} must be a tensor, got {type(tensor).__name__}")
    shape, expected = tuple(preds.shape), tuple(target.shape)
    if task.kind == "multiclass" and (preds.ndim > target.ndim or task.top_k > 1):
        expected = (*expected[:1], task.class_count, *expected[1:])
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


class InvalidBatchError(ValueError, RuntimeError):
    """A shape or a label is invalid. torchmetrics raises either base class for such input."""


def _to_rows(task: Task, tensor: Tensor) -> Tensor:
    if task.kind == "multilabel":
        return tensor.movedim(1, -1).reshape(-1, task.class_count)
    return tensor.reshape(-1, 1)


@functools.cache
def _find_cutoffs(threshold: float, dtype: torch.dtype) -> tuple[float, float]:
    """Return the least positive score of ``dtype``, as a probability and as a logit.

    It bisects the expressions of torchmetrics, so that rounding gives the same decisions.
    """
    integer_dtype = {2: torch.int16, 4: torch.int32, 8: torch.int64}[dtype.itemsize]

    def to_float(rank: int) -> Tensor:
        # Long enough for torch to use its vectorized kernel, as it does for a batch.
        magnitude = torch.full((64,), abs(rank), dtype=integer_dtype, device="cpu").view(dtype)
        return -magnitude if rank < 0 else magnitude

    def bisect(transform: Any) -> float:
        high = int(torch.tensor(math.inf, dtype=dtype, device="cpu").view(integer_dtype))
        low = -high
        while low < high:
            middle = (low + high) // 2
            low, high = (
                (low, middle)
                if (transform(to_float(middle)) > threshold)[0]
                else (middle + 1, high)
            )
        return float(to_float(high)[0])

    return bisect(torch.clone), bisect(torch.sigmoid)


def _compute_valid_label_mask(values: Tensor, class_count: int) -> Tensor:
    is_in_range = (values >= 0) & (values < class_count)
    return is_in_range & (values == values.floor()) if values.is_floating_point() else is_in_range


def _choose_classes(task: Task, scores: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Return the predicted class of each element, and whether its scores are free of NaN."""
    maxima, classes = scores.max(1)
    if task.top_k > 1:
        # As in torchmetrics, the prediction is the target if that is among the top k.
        indices = target.long().clamp(0, task.class_count - 1).unsqueeze(1)
        target_scores = scores.gather(1, indices)
        positions = torch.arange(task.class_count, device=scores.device).view(
            -1, *[1] * (scores.ndim - 2)
        )
        ranks = torch.where(
            positions < indices, scores >= target_scores, scores > target_scores
        ).sum(1)
        classes = torch.where(ranks < task.top_k, indices.squeeze(1), classes)
    return classes, ~maxima.isnan()


def decode_batch(task: Task, preds: Tensor, target: Tensor) -> DecodedBatch:
    preds, target = to_comparable(preds), to_comparable(target)
    label_count = task.class_count if task.kind == "multiclass" else 2
    is_valid = _compute_valid_label_mask(target, label_count)
    is_ignored = (
        torch.zeros_like(is_valid) if task.ignore_index is None else target == task.ignore_index
    )
    is_logit = None
    if preds.ndim > target.ndim:
        classes, is_valid_pred = _choose_classes(task, preds, target)
        predictions = [classes]
    elif task.kind == "multiclass":
        predictions, is_valid_pred = [preds.long()], _compute_valid_label_mask(preds, label_count)
    elif preds.is_floating_point():
        predictions = [preds >= cutoff for cutoff in _find_cutoffs(task.threshold, preds.dtype)]
        is_valid_pred, is_logit = ~preds.isnan(), (preds < 0) | (preds > 1)
    else:
        predictions, is_valid_pred = [preds == 1] * 2, _compute_valid_label_mask(preds, 2)
    is_valid = is_valid & is_valid_pred
    is_counted = is_valid & ~is_ignored
    invalid_count = (~(is_valid | is_ignored)).sum()
    return DecodedBatch(
        _to_rows(task, torch.where(is_counted, target.long(), SKIPPED)),
        [_to_rows(task, prediction) for prediction in predictions],
        invalid_count,
        torch.zeros_like(invalid_count) if is_logit is None else (is_logit & is_counted).sum(),
    )


def count_on_device(task: Task, target: Tensor, predictions: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Return the counts of a ``DecodedBatch``, and its number of rows."""
    is_counted = target != SKIPPED
    if task.kind == "multiclass":
        counts = _count_classes(task.class_count, target[:, 0], predictions[0][:, 0])
        return counts, counts[0, :, 2].sum()
    is_positive = target == 1
    support = is_positive.sum(0)
    counts = torch.stack(
        [
            torch.stack(
                [(prediction & is_positive).sum(0), (prediction & is_counted).sum(0), support], 1
            )
            for prediction in predictions
        ]
    )
    return counts, is_counted.any(1).sum()


def _count_classes(class_count: int, target: Tensor, prediction: Tensor) -> Tensor:
    # Class c has the counters 3c + 3 for its fn, 3c + 4 for its tp and 3c + 5 for its fp, so the
    # first three counters take what is not counted.
    size = 3 * class_count + 3
    replica_count = max(min(_REPLICATED_COUNTER_COUNT, len(target)) // size, 1)
    offsets = (
        torch.arange(len(target), device=target.device).remainder_(replica_count).mul_(size).add_(3)
    )
    is_correct = target == prediction
    fp_classes = torch.where(is_correct | (target == SKIPPED), SKIPPED, prediction)
    counters, ones = target.new_zeros(replica_count * size), target.new_ones(1).expand(len(target))
    counters.index_add_(0, torch.add(offsets, target, alpha=3).add_(is_correct), ones)
    counters.index_add_(0, torch.add(offsets, fp_classes, alpha=3).add_(2), ones)
    fn, tp, fp = counters.view(replica_count, -1, 3).sum(0)[1:].unbind(1)
    return torch.stack([tp, tp + fp, tp + fn], 1)[None]


def count_on_host(task: Task, preds: Tensor, target: Tensor) -> tuple[Array, int, bool] | None:
    """Return the counts of CPU tensors, their number of rows, and whether they have a logit.

    It returns ``None`` for what ``decode_batch`` must decide: invalid input, ``top_k``, and scores
    outside [0, 1] that may all be ignored.
    """
    if task.top_k > 1 or not target.numel():
        return None
    has_logit = False
    if task.kind == "multiclass":
        predictions: list[Any] = [
            argmax(preds, 1) if preds.ndim > target.ndim and task.class_count > 1 else preds
        ]
    else:
        preds, target = _to_rows(task, to_comparable(preds)), _to_rows(task, target)
        low, high = map(float, preds.aminmax())
        has_logit = not 0 <= low <= high <= 1
        if has_logit and (task.ignore_index is not None or not preds.is_floating_point()):
            return None
        predictions = [preds] * 2
        if preds.is_floating_point():
            # Once there is a logit, the counts of probabilities are never read.
            cutoffs = _find_cutoffs(task.threshold, preds.dtype)[has_logit:]
            predictions = [at_least(preds, np.float64(cutoff)) for cutoff in cutoffs]
    try:
        return *count_labels(task, target, predictions, task.ignore_index), has_logit
    except ValueError:
        return None


def count_labels(
    task: Task, target: Any, predictions: list[Any], ignore: int | None
) -> tuple[Array, int]:
    """Return the core's counts of the last interpretations, and the number of rows."""
    counts, policy = np.zeros(task.counts_shape, np.int64), make_label_policy(ignore, "raise")

    def count_sums(prediction: Any, multilabel: bool, label_count: int) -> _core.ClassSums:
        matrix = build_count_input((target, prediction), None, policy, multilabel).count_matrix(
            None, False
        )
        sums = matrix.compute_class_sums(selected=False)
        if len(labels := sums.labels) and not 0 <= labels[0] <= labels[-1] < label_count:
            raise ValueError("a label is out of range")
        return sums

    if task.kind == "multilabel":
        count_sums(target, False, 2)  # the core would accept any two values as indicators
    for interpretation, prediction in zip(counts[-len(predictions) :], predictions, strict=True):
        label_count = 2 if task.kind == "binary" else task.class_count
        sums = count_sums(prediction, task.kind == "multilabel", label_count)
        class_counts = np.zeros((label_count, 3), np.int64)
        class_counts[sums.labels.astype(np.intp)] = np.stack(
            [sums.get_tp(), sums.get_predicted(), sums.get_support()], 1
        )
        interpretation[:] = class_counts[-task.class_count :]
    return counts, sums.row_count
