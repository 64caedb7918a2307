"""Counting decoded labels with torch's operations. No function reads a value from a device."""

import torch
from torch import Tensor

from ._batch import BatchCounts, Task
from ._decoding import SKIPPED, DecodedBatch

#: The counters of all copies of a histogram. Copies reduce contention between atomic additions.
_REPLICATED_COUNTER_COUNT = 1 << 16


def count_decoded(task: Task, batch: DecodedBatch, sample_count: int) -> BatchCounts:
    counts = [
        count_labels(task, batch.target, prediction, sample_count)
        for prediction in batch.predictions
    ]
    if task.kind == "multiclass":
        return BatchCounts(counts[0], None, batch.flags)
    selected = torch.where(batch.flags[1] > 0, counts[1], counts[0])
    return BatchCounts(selected, counts[1] - selected, batch.flags)


def count_labels(task: Task, target: Tensor, prediction: Tensor, sample_count: int = 1) -> Tensor:
    """Return ``BatchCounts.counts`` for the target and one prediction of a ``DecodedBatch``."""
    group_count = sample_count if task.is_samplewise else 1
    shape = group_count, len(target) // max(group_count, 1), target.shape[1]
    target, prediction = target.reshape(shape), prediction.reshape(shape)
    if task.kind != "multiclass":
        counts = _count_indicators(target, prediction.bool())
    elif task.has_confmat:
        return _count_pairs(task.class_count, target.flatten(), prediction.flatten())
    elif task.class_count:
        counts = _count_classes(task.class_count, target[..., 0], prediction[..., 0])
    else:
        is_counted = target != SKIPPED
        tp = (is_counted & (target == prediction)).sum(1)
        error_count = is_counted.sum(1) - tp
        # torchmetrics derives tn as if there were one class.
        counts = torch.stack([-error_count, error_count, error_count, tp], -1)
    return counts if task.is_samplewise else counts[0]


def _count_indicators(target: Tensor, prediction: Tensor) -> Tensor:
    is_positive, is_negative = target == 1, target == 0
    tp, fp = (prediction & is_positive).sum(1), (prediction & is_negative).sum(1)
    return torch.stack([is_negative.sum(1) - fp, fp, is_positive.sum(1) - tp, tp], -1)


def _compute_histograms(bins: Tensor, bin_count: int) -> Tensor:
    """Return the histogram of each row of ``bins``, without the elements that are ``SKIPPED``."""
    (group_count, length), size, device = bins.shape, bin_count + 1, bins.device
    replica_count = max(min(_REPLICATED_COUNTER_COUNT // max(group_count, 1), length) // size, 1)
    indices = bins - SKIPPED
    if replica_count > 1:
        indices.add_(torch.arange(length, device=device).remainder_(replica_count), alpha=size)
    counters = bins.new_zeros(group_count, replica_count * size)
    counters.scatter_add_(1, indices, bins.new_ones(1).expand(bins.shape))
    counters = counters.view(group_count, replica_count, size)
    return (counters.sum(1) if replica_count > 1 else counters[:, 0])[:, 1:]


def _count_pairs(class_count: int, target: Tensor, prediction: Tensor) -> Tensor:
    bins = torch.add(prediction, target, alpha=class_count).masked_fill_(target == SKIPPED, SKIPPED)
    return _compute_histograms(bins[None], class_count**2).view(class_count, class_count)


def _count_classes(class_count: int, target: Tensor, prediction: Tensor) -> Tensor:
    is_skipped = target == SKIPPED
    bins = torch.add(target == prediction, target, alpha=2).masked_fill_(is_skipped, SKIPPED)
    fn, tp = _compute_histograms(bins, 2 * class_count).unflatten(1, (class_count, 2)).unbind(2)
    predicted = _compute_histograms(prediction.masked_fill(is_skipped, SKIPPED), class_count)
    tn = predicted.sum(1, keepdim=True) - predicted - fn
    return torch.stack([tn, predicted - tp, fn, tp], -1)
