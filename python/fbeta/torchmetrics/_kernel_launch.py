"""Counting a batch with the Triton kernels: the layouts, the block sizes and the outputs."""

import torch
from torch import Tensor

from . import _kernels
from ._batch import BatchCounts, Task
from ._cutoffs import find_cutoffs, get_probability_bounds

#: The kernels compare scores as float32, which holds these exactly.
_SCORE_DTYPES = frozenset([torch.float16, torch.bfloat16, torch.float32])
_INTEGER_DTYPES = frozenset(
    [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
)
_LABEL_DTYPES = _SCORE_DTYPES | _INTEGER_DTYPES | {torch.float64}
#: With more classes than this, the lanes run along the classes if those are adjacent in memory.
_MAX_NARROW_CLASSES = 32
#: Replicas reduce contention between atomic additions. They have at most this many counters.
_MAX_REPLICATED_COUNTERS = 1 << 16
_MAX_REPLICA_COUNT = 256
_ROWS_PER_REPLICA = 4096
#: Each program takes more steps once there are this many, so that it adds to the counters rarely.
_TARGET_PROGRAM_COUNT = 2048
_MAX_STEP_COUNT = 64


def is_supported(task: Task, preds: Tensor, target: Tensor) -> bool:
    """Return whether ``count_with_kernels`` takes this batch, whose shapes are valid."""
    if task.kind != "multiclass":
        has_dtype = preds.dtype in _SCORE_DTYPES or preds.dtype in _INTEGER_DTYPES
    else:
        has_dtype = preds.dtype in (_SCORE_DTYPES if preds.ndim > target.ndim else _LABEL_DTYPES)
    return bool(
        has_dtype
        and target.dtype in _LABEL_DTYPES
        and task.top_k == 1
        and task.class_count
        and not task.is_samplewise
        and target.numel()
        and preds.device == target.device
    )


def count_with_kernels(task: Task, preds: Tensor, target: Tensor) -> BatchCounts:
    count = _count_classes if task.kind == "multiclass" else _count_indicators
    return count(task, preds, target)


def _round_up_to_power_of_two(value: int) -> int:
    return 1 << (value - 1).bit_length()


def _round_down_to_power_of_two(value: int) -> int:
    return 1 << (max(value, 1).bit_length() - 1)


def _to_planes(tensor: Tensor, has_classes: bool) -> tuple[Tensor, int, int, tuple[int, int, int]]:
    """Return ``tensor``, its numbers of planes and rows, and its plane, class and row strides.

    It is copied only if its axes after the classes cannot be merged into one.
    """
    if tensor.dtype is torch.bool:
        tensor = tensor.view(torch.uint8)
    if tensor.ndim == 1 + has_classes:
        strides = tensor.stride()
        return tensor, 1, tensor.shape[0], (0, strides[-1] * has_classes, strides[0])
    tensor = tensor.flatten(1 + has_classes)
    shape, strides = tensor.shape, tensor.stride()
    if shape[-1] == 1:
        return _to_planes(tensor[..., 0], has_classes)
    return tensor, shape[0], shape[-1], (strides[0], strides[1] * has_classes, strides[-1])


def _count_classes(task: Task, preds: Tensor, target: Tensor) -> BatchCounts:
    class_count, has_scores = task.class_count, preds.ndim > target.ndim
    preds, plane_count, row_count, preds_strides = _to_planes(preds, has_scores)
    target, _, _, target_strides = _to_planes(target, False)
    block_columns = 1
    if class_count > _MAX_NARROW_CLASSES and preds_strides[1] == 1:
        block_columns = min(_round_up_to_power_of_two(class_count), 2048)
    block_rows = min(4096 // block_columns, 1024, _round_up_to_power_of_two(max(row_count, 128)))
    size = class_count * (class_count if task.has_confmat else 3)
    replica_count = _round_down_to_power_of_two(
        min(
            _MAX_REPLICATED_COUNTERS // size,
            plane_count * row_count // _ROWS_PER_REPLICA,
            _MAX_REPLICA_COUNT,
        )
    )
    counter_shape = replica_count, size + _kernels.TRAILING_COUNTER_COUNT.value
    counters = torch.zeros(counter_shape, dtype=torch.int64, device=preds.device)
    _kernels.count_classes[(plane_count * -(-row_count // block_rows),)](
        preds,
        target,
        counters,
        row_count,
        *preds_strides,
        *target_strides[::2],
        task.ignore_index or 0,
        replica_count,
        class_count,
        task.ignore_index is not None,
        has_scores,
        task.has_confmat,
        block_rows,
        block_columns,
    )
    if task.has_confmat:
        sums = counters.sum(0) if replica_count > 1 else counters[0]
        return BatchCounts(sums[:size].view(class_count, class_count), None, sums[size:-1])
    output = counters.new_empty(4 * class_count + 2)
    block_columns = 2048 // replica_count
    _kernels.sum_class_replicas[(-(-class_count // block_columns),)](
        counters, output, class_count, replica_count, block_columns
    )
    return BatchCounts(output.as_strided((class_count, 4), (4, 1)), None, output[-2:])


def _count_indicators(task: Task, preds: Tensor, target: Tensor) -> BatchCounts:
    label_count, has_labels = task.class_count, task.kind == "multilabel"
    limits = (0.5, 0.5, 0.0, 1.0)
    if preds.dtype in _SCORE_DTYPES:
        limits = (*find_cutoffs(task.threshold, preds.dtype), *get_probability_bounds(preds.dtype))
    if not has_labels and preds.is_contiguous() and target.is_contiguous():
        preds, target = preds.view(-1), target.view(-1)
    preds, plane_count, row_count, preds_strides = _to_planes(preds, has_labels)
    target, _, _, target_strides = _to_planes(target, has_labels)
    block_columns = 1
    if preds_strides[1] == 1:
        block_columns = min(_round_up_to_power_of_two(label_count), 128)
    block_rows, column_blocks = 1024 // block_columns, -(-label_count // block_columns)
    row_blocks = -(-row_count // block_rows)
    block_count = plane_count * row_blocks * column_blocks
    step_count = max(min(block_count // _TARGET_PROGRAM_COUNT, row_blocks, _MAX_STEP_COUNT), 1)
    counters = torch.zeros(6 * label_count + 2, dtype=torch.int64, device=preds.device)
    _kernels.count_indicators[(plane_count * -(-row_blocks // step_count) * column_blocks,)](
        preds,
        target,
        counters,
        row_count,
        *preds_strides,
        *target_strides,
        task.ignore_index or 0,
        step_count,
        *limits,
        label_count,
        task.ignore_index is not None,
        block_rows,
        block_columns,
    )
    output = counters.new_empty((2, label_count, 4))
    _kernels.select_indicator_counts[(-(-label_count // 128),)](counters, output, label_count, 128)
    counts, logit_correction = output.unbind()
    return BatchCounts(counts, logit_correction, counters[-2:])
