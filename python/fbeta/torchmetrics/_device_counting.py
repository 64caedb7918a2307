"""Counting a batch that is not on the CPU."""

from torch import Tensor

from ._batch import BatchCounts, Task
from ._decoding import decode_batch
from ._torch_counting import count_decoded


def count_on_device(task: Task, preds: Tensor, target: Tensor) -> BatchCounts:
    """Return the counts of a batch with valid shapes as new tensors, without synchronizing."""
    return count_decoded(task, decode_batch(task, preds, target), len(target))
