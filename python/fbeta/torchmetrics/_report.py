"""The ``fbeta.Report`` of a metric's counts."""

import numpy as np

from .. import _core
from .._reports.class_report import Report
from .._types import Array
from ._batch import Task

#: In the core's cells, the code of the entry that stores the number of multilabel rows.
_ROW_COUNT_CELL = (0, -1)


def _compute_sums(tp: Array, fp: Array, fn: Array, row_count: int) -> _core.ClassSums:
    codes = np.arange(1, len(tp) + 1)
    no_class = np.zeros_like(codes)
    cells = np.hstack([[codes, codes, tp], [codes, no_class, fn], [no_class, codes, fp]]).T
    # Only the sums of each class are known, so any task is stored as its one-hot indicators.
    cells = np.vstack([[*_ROW_COUNT_CELL, row_count], cells])
    matrix = _core.Matrix.from_entries(
        "indicators", codes - 1, cells[cells[:, 2] > 0].ravel(), None
    )
    return matrix.compute_class_sums(selected=False)


def build_report(task: Task, counts: Array, beta: float, zero_division: float) -> Report:
    """Return the report of ``counts``, which has the layout of ``BatchCounts.counts``."""
    if task.is_samplewise:
        counts = counts.sum(0)
    if len(counts) != task.class_count:
        raise ValueError(
            "the state has only the sum of all classes; pass num_classes=, and do not load the "
            "state of a micro average from torchmetrics"
        )
    if task.kind == "multiclass" and task.has_confmat:
        tp, row_count = counts.diagonal(), int(counts.sum())
        fp, fn = counts.sum(0) - tp, counts.sum(1) - tp
    else:
        _, fp, fn, tp = (
            np.vstack([counts[:, ::-1], counts]) if task.kind == "binary" else counts
        ).T
        row_count = int(counts.sum(1).max())
    if not row_count:
        raise ValueError("no rows have been counted; call update first")
    labels = np.arange(len(tp))
    if task.kind != "multilabel":
        labels = labels[(tp + fp + fn > 0) & (labels != task.ignore_index)]
    report = Report(_compute_sums(tp, fp, fn, row_count), beta, labels, None, None, zero_division)
    if task.kind != "multilabel":
        report.accuracy = int(tp.sum()) / row_count
    return report
