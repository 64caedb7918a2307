"""Counting a batch that is not on the CPU: by a fused kernel if possible, and else by torch."""

import functools
import importlib
import warnings
from typing import Any

import torch
from torch import Tensor

from ._batch import BatchCounts, Task
from ._decoding import decode_batch
from ._torch_counting import count_decoded


def count_on_device(task: Task, preds: Tensor, target: Tensor) -> BatchCounts:
    """Return the counts of a batch with valid shapes as new tensors, without synchronizing."""
    kernels = _load_kernels(preds.get_device()) if preds.is_cuda else None
    if kernels is None or not kernels.is_supported(task, preds, target):
        return count_decoded(task, decode_batch(task, preds, target), len(target))
    with torch.cuda.device(preds.get_device()):
        counts: BatchCounts = kernels.count_with_kernels(task, preds, target)
    return counts


@functools.cache
def _load_kernels(device_index: int) -> Any:
    """Return the module ``_kernel_launch``, or ``None`` if Triton cannot run on this device."""
    try:
        kernels = importlib.import_module("._kernel_launch", __package__)
    except ImportError:
        return None
    try:
        with torch.cuda.device(device_index):
            labels = torch.zeros(1, dtype=torch.int64, device="cuda")
            kernels.count_with_kernels(Task("multiclass", 2, None), labels, labels)
    except Exception as error:  # Triton needs a C compiler and a recent GPU, and has no one error
        message = f"Triton cannot run, so fbeta counts with torch's slower operations: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return None
    return kernels
