"""Data generators and baseline implementations.

The baselines receive the class count as an argument and do not validate their input.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numba
import numpy as np

BETA = 2
CORE_COUNT = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
_POOL = ThreadPoolExecutor(CORE_COUNT)


def generate_labels(row_count, class_count, dtype=np.int64, accuracy=0.8, seed=0):
    """Return rng true labels, and predictions that are correct with probability ``accuracy``."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(0, class_count, row_count)
    incorrect = (truth + rng.integers(1, class_count, row_count)) % class_count
    return truth.astype(dtype), np.where(rng.random(row_count) < accuracy, truth, incorrect).astype(
        dtype
    )


def compute_fbeta(tp, predicted, support):
    denominator = predicted + BETA**2 * support
    return np.divide(
        (1 + BETA**2) * tp, denominator, out=np.zeros(np.shape(denominator)), where=denominator != 0
    )


def compute_macro_fbeta(tp, predicted, support):
    return compute_fbeta(tp, predicted, support)[(predicted + support) > 0].mean()


def score_confusion_matrix(matrix):
    return compute_macro_fbeta(matrix.diagonal(), matrix.sum(0), matrix.sum(1))


def count_matrix_numpy(truth, pred, class_count, weight=None):
    cells = truth.astype(np.intp, copy=False) * class_count + pred.astype(np.intp, copy=False)
    return np.bincount(cells, weight, class_count**2).reshape(class_count, class_count)


def score_macro_numpy(truth, pred, class_count, weight=None):
    if truth.dtype == bool:
        row_count, (tp, support, predicted) = (
            len(truth),
            map(np.count_nonzero, (truth & pred, truth, pred)),
        )
        return compute_macro_fbeta(
            *np.array(
                [
                    [row_count - support - predicted + tp, tp],
                    [row_count - predicted, predicted],
                    [row_count - support, support],
                ]
            )
        )
    if class_count**2 <= len(truth) + 1000:
        return score_confusion_matrix(count_matrix_numpy(truth, pred, class_count, weight))
    truth, pred = truth.astype(np.intp, copy=False), pred.astype(np.intp, copy=False)
    is_correct = truth == pred
    tp = np.bincount(truth[is_correct], None if weight is None else weight[is_correct], class_count)
    return compute_macro_fbeta(
        tp, np.bincount(pred, weight, class_count), np.bincount(truth, weight, class_count)
    )


@numba.njit(nogil=True)
def _accumulate_matrix(truth, pred, weight, out):
    for row in range(len(truth)):
        out[np.intp(truth[row]), np.intp(pred[row])] += 1 if weight is None else weight[row]
    return out


@numba.njit(nogil=True)
def _accumulate_class_sums(truth, pred, weight, out):
    for row in range(len(truth)):
        true_label, pred_label, row_weight = (
            np.intp(truth[row]),
            np.intp(pred[row]),
            1 if weight is None else weight[row],
        )
        out[0, true_label] += row_weight * (true_label == pred_label)
        out[1, pred_label] += row_weight
        out[2, true_label] += row_weight
    return out


def count_matrix_numba(truth, pred, class_count, weight=None):
    return _accumulate_matrix(
        truth,
        pred,
        weight,
        np.zeros((class_count, class_count), np.int64 if weight is None else float),
    )


def sum_over_shards(kernel, columns, *options):
    """Split ``columns`` into one shard per core, and return the sum of ``kernel`` over them."""
    shards = list(zip(*(np.array_split(column, CORE_COUNT) for column in columns), strict=True))
    futures = [_POOL.submit(kernel, *shard, *options) for shard in shards[1:]]
    return sum((future.result() for future in futures), kernel(*shards[0], *options))


def count_class_sums_numba(truth, pred, weight=None, *, class_count):
    """Return tp, predicted and support, through a confusion matrix where that is faster."""
    if class_count <= 64:
        matrix = count_matrix_numba(truth, pred, class_count, weight)
        return np.array([matrix.diagonal(), matrix.sum(0), matrix.sum(1)])
    sums = np.zeros((3, class_count), np.int64 if weight is None else float)
    return _accumulate_class_sums(truth, pred, weight, sums)


def score_macro_threaded(truth, pred, class_count, weight=None):
    columns = [truth, pred] if weight is None else [truth, pred, weight]
    return compute_macro_fbeta(
        *sum_over_shards(partial(count_class_sums_numba, class_count=class_count), columns)
    )


def score_macro_numba(truth, pred, class_count, weight=None):
    return compute_macro_fbeta(
        *count_class_sums_numba(truth, pred, weight, class_count=class_count)
    )


@numba.njit(nogil=True)
def _read_words(words):
    bits = np.uint64(0)
    for index in range(len(words)):
        bits |= words[index]
    return bits


def make_memory_read_call(buffers):
    """Return a function that only reads ``buffers`` once, on all cores."""
    byte_views = [buffer.ravel("K").view(np.uint8) for buffer in buffers]
    shards = list(
        zip(
            *(
                np.array_split(data[: len(data) // 8 * 8].view(np.uint64), CORE_COUNT)
                for data in byte_views
            ),
            strict=True,
        )
    )

    def read_shard(shard):
        return [_read_words(words) for words in shard]

    def read_buffers():
        futures = [_POOL.submit(read_shard, shard) for shard in shards[1:]]
        return read_shard(shards[0]), [future.result() for future in futures]

    read_buffers()
    return read_buffers
