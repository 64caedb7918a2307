"""Triton kernels that decode, validate and count a batch in one pass over its memory.

A tensor is addressed as ``(planes, classes, rows)`` with any strides. A program reads one block of
the rows of one plane, and adds to int64 counters with atomic operations.
"""

# Triton reads the annotations of a kernel, and accepts only its own types there.
# mypy: disable-error-code="no-untyped-def, untyped-decorator"

import triton
import triton.language as tl

#: What ``load_labels`` gives for a value that is not a whole number. It is never ignored.
INVALID_LABEL = tl.constexpr(-(2**63))
#: ``count_indicators`` has these counters for each label: negative and positive rows, then fp and
#: tp of probabilities, then fp and tp of logits, then invalid elements and logits.
INDICATOR_COUNTER_COUNT = tl.constexpr(8)
#: The last counters of a replica of ``count_classes``: invalid rows, an unused 0, and counted rows.
TRAILING_COUNTER_COUNT = tl.constexpr(3)


@triton.jit
def load_labels(pointers, mask):
    values = tl.load(pointers, mask=mask, other=0)
    labels = values.to(tl.int64)
    if values.dtype.is_floating():
        labels = tl.where(labels.to(tl.float64) == values.to(tl.float64), labels, INVALID_LABEL)
    return labels


@triton.jit
def find_argmax(
    row_pointers,
    is_row,
    class_stride,
    class_count: tl.constexpr,
    block_rows: tl.constexpr,
    block_columns: tl.constexpr,
):
    """Return the first class with the highest score in each row, or -1 if the row has a NaN."""
    maxima = tl.full((block_rows, block_columns), -float("inf"), tl.float32)
    indices = tl.zeros((block_rows, block_columns), tl.int32)
    for start in tl.range(0, class_count, block_columns, loop_unroll_factor=4):
        columns = (start + tl.arange(0, block_columns))[None, :]
        pointers = row_pointers[:, None] + columns.to(tl.int64) * class_stride
        mask = is_row[:, None] & (columns < class_count)
        scores = tl.load(pointers, mask=mask, other=-float("inf")).to(tl.float32)
        # A NaN becomes the greatest score, with the lowest index.
        is_nan = scores != scores
        indices = tl.where(is_nan, -1, tl.where(scores > maxima, columns, indices))
        maxima = tl.where(is_nan, float("inf"), tl.maximum(scores, maxima))
    return tl.min(tl.where(maxima == tl.max(maxima, 1)[:, None], indices, class_count), 1)


@triton.jit(do_not_specialize=["ignore_index", "replica_count"])
def count_classes(
    preds,
    target,
    counters,
    row_count,
    preds_plane_stride,
    class_stride,
    preds_row_stride,
    target_plane_stride,
    target_row_stride,
    ignore_index,
    replica_count,
    class_count: tl.constexpr,
    has_ignore_index: tl.constexpr,
    has_scores: tl.constexpr,
    has_confmat: tl.constexpr,
    block_rows: tl.constexpr,
    block_columns: tl.constexpr,
):
    """Add to one replica: a confusion matrix, or the fp, fn and tp of each class."""
    program, blocks_per_plane = tl.program_id(0), (row_count - 1) // block_rows + 1
    plane = (program // blocks_per_plane).to(tl.int64)
    rows = (program % blocks_per_plane).to(tl.int64) * block_rows + tl.arange(0, block_rows)
    is_row = rows < row_count
    pointers = preds + plane * preds_plane_stride + rows * preds_row_stride
    if has_scores:
        prediction = find_argmax(
            pointers, is_row, class_stride, class_count, block_rows, block_columns
        )
    else:
        prediction = load_labels(pointers, is_row)
    truth = load_labels(target + plane * target_plane_stride + rows * target_row_stride, is_row)
    if has_ignore_index:
        is_row &= truth != ignore_index
    is_valid = (truth >= 0) & (truth < class_count) & (prediction >= 0) & (prediction < class_count)
    is_counted = is_row & is_valid
    size: tl.constexpr = class_count * (class_count if has_confmat else 3)
    replica = counters + (program % replica_count).to(tl.int64) * (size + TRAILING_COUNTER_COUNT)
    if has_confmat:
        slots = truth * class_count + prediction
    else:
        is_error = is_counted & (truth != prediction)
        slots = tl.where(is_error, 1, 2) * class_count + truth
        tl.atomic_add(replica + prediction, 1, mask=is_error, sem="relaxed")
        tl.atomic_add(replica + size + 2, tl.sum(is_counted.to(tl.int64)), sem="relaxed")
    tl.atomic_add(replica + tl.where(is_valid, slots, size), 1, mask=is_row, sem="relaxed")


@triton.jit
def sum_class_replicas(
    counters,
    output,
    class_count: tl.constexpr,
    replica_count: tl.constexpr,
    block_columns: tl.constexpr,
):
    """Write the tn, fp, fn and tp of each class to ``output``, and then the two flags."""
    classes = tl.program_id(0) * block_columns + tl.arange(0, block_columns)
    is_class = classes < class_count
    replicas = counters + tl.arange(0, replica_count) * (3 * class_count + TRAILING_COUNTER_COUNT)
    tn = tl.zeros((block_columns,), tl.int64) + tl.sum(tl.load(replicas + 3 * class_count + 2))
    for index in tl.static_range(3):
        pointers = replicas[:, None] + (index * class_count + classes)[None, :]
        counts = tl.sum(tl.load(pointers, mask=is_class[None, :], other=0), 0)
        tl.store(output + 4 * classes + 1 + index, counts, mask=is_class)
        tn -= counts
    tl.store(output + 4 * classes, tn, mask=is_class)
    if tl.program_id(0) == 0:
        for index in tl.static_range(2):
            flag = tl.sum(tl.load(replicas + 3 * class_count + index))
            tl.store(output + 4 * class_count + index, flag)


@triton.jit(do_not_specialize=["ignore_index", "step_count"])
def count_indicators(
    preds,
    target,
    counters,
    row_count,
    preds_plane_stride,
    preds_label_stride,
    preds_row_stride,
    target_plane_stride,
    target_label_stride,
    target_row_stride,
    ignore_index,
    step_count,
    probability_cutoff,
    logit_cutoff,
    min_probability,
    max_probability,
    label_count: tl.constexpr,
    has_ignore_index: tl.constexpr,
    block_rows: tl.constexpr,
    block_columns: tl.constexpr,
):
    """Add to the counters of each label, and to the two flags after them.

    The counters of an element share one int64 with 8 bits each, so ``step_count`` is below 128.
    """
    column_blocks: tl.constexpr = (label_count + block_columns - 1) // block_columns
    program, column_block = tl.program_id(0) // column_blocks, tl.program_id(0) % column_blocks
    blocks_per_plane = (row_count - 1) // (block_rows * step_count) + 1
    plane = (program // blocks_per_plane).to(tl.int64)
    first_row = (program % blocks_per_plane).to(tl.int64) * step_count * block_rows
    labels = column_block.to(tl.int64) * block_columns + tl.arange(0, block_columns)
    is_label = labels < label_count
    preds += plane * preds_plane_stride + labels[None, :] * preds_label_stride
    target += plane * target_plane_stride + labels[None, :] * target_label_stride
    packed = tl.zeros((block_rows, block_columns), tl.int64)
    for step in range(step_count):
        rows = (first_row + step * block_rows + tl.arange(0, block_rows))[:, None]
        is_element = (rows < row_count) & is_label[None, :]
        truth = load_labels(target + rows * target_row_stride, is_element)
        values = tl.load(preds + rows * preds_row_stride, mask=is_element, other=0)
        scores = values.to(tl.float32)
        is_valid = scores == scores if values.dtype.is_floating() else (values == 0) | (values == 1)
        is_valid &= (truth == 0) | (truth == 1)
        if has_ignore_index:
            is_element &= truth != ignore_index
        is_logit = (scores < min_probability) | (scores > max_probability)
        # The counters of a positive row are each one byte above those of a negative row.
        counts = 1 + ((scores >= probability_cutoff).to(tl.int64) << 16)
        counts += (scores >= logit_cutoff).to(tl.int64) << 32
        counts = tl.where(truth == 1, counts << 8, counts) + (is_logit.to(tl.int64) << 56)
        packed += tl.where(is_element, tl.where(is_valid, counts, 1 << 48), 0)
    for index in tl.static_range(INDICATOR_COUNTER_COUNT):
        sums = tl.sum(((packed >> 8 * index) & 255).to(tl.int32), 0).to(tl.int64)
        if index < 6:
            pointers = counters + index * label_count + labels
            tl.atomic_add(pointers, sums, mask=is_label, sem="relaxed")
        else:
            tl.atomic_add(counters + 6 * label_count + index - 6, tl.sum(sums), sem="relaxed")


@triton.jit
def select_indicator_counts(
    counters, output, label_count: tl.constexpr, block_columns: tl.constexpr
):
    """Write ``BatchCounts.counts`` and ``BatchCounts.logit_correction`` to ``output``."""
    labels = tl.program_id(0) * block_columns + tl.arange(0, block_columns)
    is_label, has_logit = labels < label_count, tl.load(counters + 6 * label_count + 1) > 0
    for truth in tl.static_range(2):
        pointers = counters + truth * label_count + labels
        row_counts = tl.load(pointers, mask=is_label)
        as_logits = tl.load(pointers + 4 * label_count, mask=is_label)
        as_probabilities = tl.load(pointers + 2 * label_count, mask=is_label)
        predicted = tl.where(has_logit, as_logits, as_probabilities)
        counts = output + 4 * labels + 2 * truth
        tl.store(counts, row_counts - predicted, mask=is_label)
        tl.store(counts + 1, predicted, mask=is_label)
        tl.store(counts + 4 * label_count, predicted - as_logits, mask=is_label)
        tl.store(counts + 4 * label_count + 1, as_logits - predicted, mask=is_label)
