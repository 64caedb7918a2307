"""Conversion between counts and the states of a metric.

torchmetrics' states have the sum of all batches, each read on its own and with repeated ids. The
auxiliary states have what ``resolve_counts`` needs to correct that sum. All of them merge by
addition or concatenation, so ranks, wrappers and compute groups need no special case.
"""

import struct
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torchmetrics.utilities import dim_zero_cat

from ._batch import BatchCounts, Task, reject_invalid_labels
from ._samples import find_distinct_samples
from ._torch_counting import count_labels

#: The states of torchmetrics, in the order of the last axis of ``BatchCounts.counts``.
QUADRANT_STATES = ("tn", "fp", "fn", "tp")
SAMPLE_STATES = ("sample_headers", "sample_labels")
#: ``class_counts`` has the counts by class where torchmetrics' states have only their sum.
AUXILIARY_STATES = ("settings", "flags", "logit_correction", "class_counts", *SAMPLE_STATES)


def encode_settings(task: Task) -> Tensor:
    """Return a state that differs between metrics that must not share a compute group.

    It has one element for each byte, because ``MetricCollection`` compares with a tolerance.
    """
    encoded = struct.pack(
        "<dqq?q?",
        task.threshold,
        task.class_count,
        task.top_k,
        task.ignore_index is None,
        task.ignore_index or 0,
        task.kind == "multiclass",
    )
    return torch.tensor(list(encoded), device="cpu")


def split_counts(task: Task, counts: Any, is_micro: bool = False) -> dict[str, Any]:
    """Return ``BatchCounts.counts`` as torchmetrics' states."""
    if task.has_confmat:
        shape = {"binary": (2, 2), "multilabel": (-1, 2, 2), "multiclass": counts.shape}[task.kind]
        return {"confmat": counts.reshape(shape)}
    if is_micro:
        counts = counts.sum(0)[None]
    elif task.is_samplewise and task.kind == "binary":
        counts = counts[:, 0]
    return {"tn": counts[..., 0], "fp": counts[..., 1], "fn": counts[..., 2], "tp": counts[..., 3]}


def build_increments(task: Task, batch: BatchCounts, is_micro: bool) -> dict[str, Any]:
    """Return the value that ``batch`` adds to each state that it changes."""
    increments = split_counts(task, batch.counts, is_micro)
    if is_micro:
        increments["class_counts"] = batch.counts
    if batch.logit_correction is not None:
        increments["logit_correction"] = batch.logit_correction
    if batch.flags is not None:
        increments["flags"] = batch.flags
    return increments


def append_chunk(state: list[Tensor] | Tensor, chunk: Tensor) -> list[Tensor]:
    """Return a new list, because the members of a compute group share ``state``.

    Chunks of similar sizes are concatenated, so the length of the list is logarithmic.
    """
    chunks = [state] if isinstance(state, Tensor) else list(state)
    while chunks and chunks[-1].numel() <= 2 * chunk.numel():
        chunk = dim_zero_cat([chunks.pop().to(chunk.device), chunk])
    return [*chunks, chunk]


def _join_counts(task: Task, states: Mapping[str, Any]) -> Tensor:
    if task.has_confmat:
        confmat = states["confmat"]
        return confmat if task.kind == "multiclass" else confmat.reshape(-1, 4)
    counts = torch.stack([dim_zero_cat(states[name]) for name in QUADRANT_STATES], -1)
    if task.is_samplewise:
        return counts.reshape(-1, task.class_count, 4)
    class_counts = states.get("class_counts")
    # After a checkpoint or a compute group of torchmetrics, class_counts is incomplete.
    if class_counts is not None and torch.equal(class_counts.sum(0)[None], counts):
        return class_counts
    return counts


def resolve_counts(task: Task, states: Mapping[str, Any]) -> Tensor:
    """Return the counts of the distinct samples, with one interpretation of all scores."""
    invalid_count, logit_count = states["flags"].tolist() if "flags" in states else (0, 0)
    reject_invalid_labels(task, int(invalid_count))
    counts = _join_counts(task, states)
    if logit_count and len(states.get("logit_correction", ())):
        correction = dim_zero_cat(states["logit_correction"])
        # Samples from a checkpoint of torchmetrics come first, and have no correction.
        start = len(counts) - len(correction)
        counts = torch.cat([counts[:start], counts[start:] + correction])
    if not len(states.get("sample_labels", ())):
        return counts
    headers, labels = (dim_zero_cat(states[name]) for name in SAMPLE_STATES)
    indices, repeated = find_distinct_samples(task, headers, labels)
    if task.is_samplewise:
        start = len(counts) - len(headers) // 3
        return torch.cat([counts[:start], counts[start:][torch.from_numpy(indices)]])
    if not len(repeated):
        return counts
    repeated_counts = count_labels(task, repeated[..., 0], repeated[..., -1 if logit_count else 1])
    if len(counts) < len(repeated_counts):
        repeated_counts = repeated_counts.sum(0)
    return counts - repeated_counts.to(counts.device)
