"""The samples that a metric stores, so that a repeated id counts once.

``sample_headers`` has three values for each sample: whether it has an id, its id, and its number
of stored rows. ``sample_labels`` has, for each row and label, the target and each prediction.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._types import Array
from ._batch import InvalidBatchError, Task
from ._decoding import DecodedBatch


def get_label_dtype(task: Task) -> torch.dtype:
    return torch.int8 if task.kind != "multiclass" or 0 < task.class_count < 128 else torch.int32


def encode_samples(
    task: Task, batch: DecodedBatch, sample_count: int, ids: Any
) -> dict[str, Tensor]:
    """Return the entries of ``sample_headers`` and ``sample_labels`` for a batch with ids."""
    ids = torch.as_tensor(ids)
    if ids.shape != (sample_count,) or (ids.is_floating_point() and sample_count):
        raise InvalidBatchError(
            f"ids must have one integer for each of the {sample_count} samples, got "
            f"{ids.dtype} of shape {tuple(ids.shape)}"
        )
    headers = batch.target.new_ones(sample_count, 3)
    headers[:, 1].copy_(ids, non_blocking=headers.device.type != "cpu")
    headers[:, 2].fill_(len(batch.target) // max(sample_count, 1))
    dtype = get_label_dtype(task)
    labels = torch.stack([tensor.to(dtype) for tensor in (batch.target, *batch.predictions)], 2)
    return {"sample_headers": headers.flatten(), "sample_labels": labels.flatten()}


def reshape_labels(task: Task, labels: Tensor) -> Tensor:
    """Return ``sample_labels`` on the CPU, with shape ``(rows, labels, 1 + predictions)``."""
    shape = (1, 2) if task.kind == "multiclass" else (task.class_count, 3)
    return labels.cpu().reshape(-1, *shape)


class DistinctSamples(NamedTuple):
    #: The indices of the samples without an id, then of the first sample of each id, by id.
    indices: Array
    #: The rows of ``reshape_labels`` that belong to any other sample.
    repeated_labels: Tensor


def _expand_ranges(starts: Array, sizes: Array) -> Array:
    indices: Array = np.arange(sizes.sum()) + (starts - sizes.cumsum() + sizes).repeat(sizes)
    return indices


def find_distinct_samples(task: Task, headers: Tensor, labels: Tensor) -> DistinctSamples:
    has_id, ids, sizes = headers.long().numpy(force=True).reshape(-1, 3).T
    rows, starts = reshape_labels(task, labels).numpy(), sizes.cumsum() - sizes
    with_id = np.flatnonzero(has_id)
    _, first_indices, inverse = np.unique(ids[with_id], return_index=True, return_inverse=True)
    originals = with_id[first_indices][inverse]
    repeats, originals = with_id[originals != with_id], originals[originals != with_id]
    repeat_sizes = sizes[repeats]
    repeated_rows = rows[_expand_ranges(starts[repeats], repeat_sizes)]
    conflicts = repeats[repeat_sizes != sizes[originals]]
    if not len(conflicts):
        original_rows = rows[_expand_ranges(starts[originals], repeat_sizes)]
        is_different = (repeated_rows[..., 0] != original_rows[..., 0]).any(1)
        conflicts = repeats.repeat(repeat_sizes)[is_different]
    if len(conflicts):
        raise InvalidBatchError(
            f"id {ids[conflicts[0]]} occurs with different targets; ids must be unique across "
            "data loaders, so use one metric for each loader, and call reset between epochs"
        )
    indices = np.append(np.flatnonzero(has_id == 0), with_id[first_indices])
    return DistinctSamples(indices, torch.from_numpy(repeated_rows).long())
