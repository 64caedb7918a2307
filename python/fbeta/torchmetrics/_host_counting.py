"""Counting a CPU batch: classes by the core, and thresholded scores by NumPy.

The functions return ``None`` for a batch that ``decode_batch`` must handle, such as an invalid one.
"""

import functools
from typing import Any

import numpy as np
from torch import Tensor

from .. import _core
from .._inputs.adapters import adapt_column
from .._inputs.model_outputs.device import to_comparable
from .._inputs.rows import make_label_policy
from .._types import Array
from ._batch import BatchCounts, Task
from ._cutoffs import find_cutoffs, get_probability_bounds

#: A tall mask is reduced in blocks of this many rows, so that NumPy's inner loop is long.
_BLOCK_ROW_COUNT = 128
_LOGIT_FLAGS = np.array([0, 1], np.int64)


def count_on_host(task: Task, preds: Tensor, target: Tensor) -> BatchCounts | None:
    if task.top_k > 1 or task.is_samplewise or not task.class_count or not target.numel():
        return None
    if task.kind != "multiclass":
        return _count_indicators(task, preds, target)
    try:
        counts = (_count_pairs if task.has_confmat else _count_classes)(task, preds, target)
    except ValueError:
        return None
    return None if counts is None else BatchCounts(counts)


@functools.cache
def _get_policy(ignore_index: int | None) -> _core.LabelPolicy:
    return make_label_policy(ignore_index, "raise")


def _to_column(tensor: Tensor, name: str) -> Any:
    try:
        return tensor.numpy()
    except RuntimeError, TypeError:  # it requires a gradient, or NumPy lacks its dtype
        return adapt_column(tensor, name)


def _build_input(preds: Tensor, target: Tensor, ignore_index: int | None) -> _core.CountInput:
    prediction = _to_column(preds, "preds")
    if preds.ndim > target.ndim:
        prediction = _core.make_argmax_column(prediction, 1, "preds")
    columns = _to_column(target, "target"), prediction
    return _core.CountInput(columns, None, _get_policy(ignore_index), False, None)


def _count_classes(task: Task, preds: Tensor, target: Tensor) -> Array | None:
    class_count, ignore_index = task.class_count, task.ignore_index
    sums = _build_input(preds, target, ignore_index).count_class_sums()
    labels = sums.labels
    if not len(labels) or labels.item(0) < 0 or labels.item(-1) >= class_count:
        return None
    counts = sums.compute_quadrants().reshape(-1, 4)
    if len(labels) < class_count:
        present_counts, counts = counts, np.zeros((class_count, 4), np.int64)
        counts[:, 0] = sums.row_count
        counts[labels.astype(np.intp)] = present_counts
    # The core counts a prediction of the ignored label for no class.
    if ignore_index is not None and (fp := sums.row_count - int(sums.get_predicted().sum())):
        if not 0 <= ignore_index < class_count:
            return None
        counts[ignore_index] = sums.row_count - fp, fp, 0, 0
    return counts


def _count_pairs(task: Task, preds: Tensor, target: Tensor) -> Array | None:
    ignore_index = task.ignore_index
    ignores_class = ignore_index is not None and 0 <= ignore_index < task.class_count
    matrix = _build_input(preds, target, None if ignores_class else ignore_index).count_matrix()
    counts = matrix.to_dense(np.arange(task.class_count))
    if counts.sum() != matrix.row_count:
        return None
    if ignores_class:
        counts[ignore_index] = 0
    return counts


def _to_array(tensor: Tensor) -> Array:
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    array: Array = tensor.numpy(force=True)
    return array


def _count_by_label(mask: Array) -> Any:
    """Return the number of true elements for each index of axis 1."""
    values, (row_count, label_count) = mask.view(np.uint8), mask.shape[:2]
    if mask.ndim > 2:
        return values.sum((0, *range(2, mask.ndim)), np.int64)
    if row_count < 16 * _BLOCK_ROW_COUNT:
        return np.add.reduce(values, 0, np.uint16).astype(np.int64)
    end = row_count - row_count % _BLOCK_ROW_COUNT
    block_sums = values[:end].reshape(_BLOCK_ROW_COUNT, -1).sum(0, np.uint8)
    return block_sums.reshape(-1, label_count).sum(0, np.int64) + values[end:].sum(0, np.int64)


def _count_indicators(task: Task, preds: Tensor, target: Tensor) -> BatchCounts | None:
    is_binary, has_scores = task.kind == "binary", preds.is_floating_point()
    if has_scores and preds.element_size() == 1:
        preds = to_comparable(preds)
    scores, labels = _to_array(preds), _to_array(target)
    count: Any = np.count_nonzero if is_binary else _count_by_label

    is_positive, is_counted = labels == 1, None
    valid_count = np.count_nonzero(is_positive) + np.count_nonzero(labels == 0)
    if task.ignore_index in (0, 1) or valid_count < labels.size:
        if task.ignore_index is None:
            return None
        is_counted = labels != task.ignore_index
        if task.ignore_index not in (0, 1):
            valid_count += labels.size - np.count_nonzero(is_counted)
        if valid_count < labels.size:
            return None
        is_positive &= is_counted
        scores = scores * is_counted if not has_scores else np.where(is_counted, scores, 0)
    total = labels.size // task.class_count if is_counted is None else count(is_counted)
    support, low, high = count(is_positive), float(scores.min()), float(scores.max())

    def count_at(cutoff: float) -> Array:
        if low >= cutoff:
            tp, predicted = support, total
        else:
            prediction = scores >= cutoff
            if is_counted is not None:
                prediction &= is_counted
            predicted = count(prediction)
            prediction &= is_positive
            tp = count(prediction)
        fp, fn = predicted - tp, support - tp
        return np.array([total - support - fp, fp, fn, tp], np.int64).T.reshape(-1, 4)

    if not has_scores:
        return BatchCounts(count_at(1)) if low >= 0 and high <= 1 else None
    if not low <= high:  # NaN
        return None
    probability_cutoff, logit_cutoff = find_cutoffs(task.threshold, preds.dtype)
    lower_bound, upper_bound = get_probability_bounds(preds.dtype)
    logit_counts = count_at(logit_cutoff)
    if low < lower_bound or high > upper_bound:
        return BatchCounts(logit_counts, None, _LOGIT_FLAGS)
    counts = count_at(probability_cutoff)
    return BatchCounts(counts, logit_counts - counts)
