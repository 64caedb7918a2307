"""Conversion of the states that release 0.3.0 saved: ``totals`` and the stored samples."""

from collections.abc import Mapping
from typing import Any

import torch
from torchmetrics.utilities import dim_zero_cat

from ._batch import BatchCounts, Task
from ._samples import reshape_labels
from ._states import SAMPLE_STATES, build_increments
from ._torch_counting import count_labels


def convert_saved_states(task: Task, saved: Mapping[str, Any], is_micro: bool) -> dict[str, Any]:
    """Return the increments that restore ``saved`` in a metric that has been reset."""
    # totals has tp, predicted and support for each interpretation and class, then three scalars.
    totals = saved["totals"].cpu().long()
    row_count, flags = totals[-3], totals[-2:]
    tp, predicted, support = totals[:-3].view(-1, task.class_count, 3).unbind(2)
    # Ignored multilabel elements were not recorded, so tn includes them. No F-score reads tn.
    tn = row_count - predicted - support + tp
    counts = torch.stack([tn, predicted - tp, support - tp, tp], -1)
    samples = {name: dim_zero_cat(saved[name]) for name in SAMPLE_STATES if len(saved[name])}
    if len(samples) == len(SAMPLE_STATES):
        labels = reshape_labels(task, samples["sample_labels"]).long()
        if task.is_samplewise:
            sample_rows = labels.split(samples["sample_headers"][2::3].tolist())
            counts = torch.cat([_count_rows(task, rows) for rows in sample_rows], 1)
        else:
            counts = counts + _count_rows(task, labels)
    elif task.is_samplewise:
        return {}
    selected = counts[-1 if flags[1] else 0]
    correction = None if task.kind == "multiclass" else counts[1] - selected
    return build_increments(task, BatchCounts(selected, correction, flags), is_micro) | samples


def _count_rows(task: Task, rows: torch.Tensor) -> torch.Tensor:
    target, *predictions = rows.unbind(2)
    return torch.stack([count_labels(task, target, prediction) for prediction in predictions])
