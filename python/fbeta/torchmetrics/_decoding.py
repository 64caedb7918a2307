"""Decoding a batch to labels with torch's operations, on any device."""

from typing import NamedTuple

import torch
from torch import Tensor

from .._inputs.model_outputs.device import to_comparable
from ._batch import Task
from ._cutoffs import find_cutoffs, get_probability_bounds

#: The decoded target of an element that is ignored or invalid.
SKIPPED = -1


class DecodedBatch(NamedTuple):
    """The labels of a batch. Each tensor has one row per element and one column per label."""

    target: Tensor
    #: One for a multiclass task. Otherwise two: of the scores as probabilities, and as logits.
    predictions: list[Tensor]
    #: The number of invalid elements and the number of logits.
    flags: Tensor


def _to_rows(task: Task, tensor: Tensor) -> Tensor:
    if task.kind == "multilabel":
        return tensor.movedim(1, -1).reshape(-1, task.class_count)
    return tensor.reshape(-1, 1)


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
    """Decode and validate a batch, without reading a value back from its device."""
    preds, target = to_comparable(preds), to_comparable(target)
    label_count = task.class_count if task.kind == "multiclass" else 2
    if not label_count:
        label_count = preds.shape[1] if preds.ndim > target.ndim else torch.iinfo(torch.int32).max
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
        predictions = [preds >= cutoff for cutoff in find_cutoffs(task.threshold, preds.dtype)]
        low, high = get_probability_bounds(preds.dtype)
        is_valid_pred, is_logit = ~preds.isnan(), (preds < low) | (preds > high)
    else:
        predictions, is_valid_pred = [preds == 1] * 2, _compute_valid_label_mask(preds, 2)
    is_valid = is_valid & is_valid_pred
    is_counted = is_valid & ~is_ignored
    invalid_count = (~(is_valid | is_ignored)).sum()
    logit_count = (
        torch.zeros_like(invalid_count) if is_logit is None else (is_logit & is_counted).sum()
    )
    return DecodedBatch(
        _to_rows(task, torch.where(is_counted, target.long(), SKIPPED)),
        [_to_rows(task, prediction) for prediction in predictions],
        torch.stack([invalid_count, logit_count]),
    )
