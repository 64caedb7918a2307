"""The value that ``forward`` returns for a CPU batch, by NumPy.

For a small batch, torchmetrics' ``compute`` takes longer than counting does.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import classification

from .._types import Array
from ._batch import Task

_FAMILIES = ("FBetaScore", "Precision", "Recall", "Accuracy")


@functools.cache
def _find_family(metric_class: type, kind: str) -> str | None:
    for family in _FAMILIES:
        if issubclass(metric_class, getattr(classification, kind.title() + family)):
            return family
    return None


def score_on_host(task: Task, metric: Any, states: Mapping[str, Array]) -> Tensor | None:
    """Return the score of ``count_on_host``'s counts, or ``None`` if it has no formula here."""
    family = _find_family(type(metric), task.kind)  # type: ignore[arg-type]
    if family is None:
        return None
    tp, fp, fn = states["tp"], states["fp"], states["fn"]
    numerator, support, zero_division = tp, tp + fn, metric.zero_division
    if family == "FBetaScore":
        recall_weight = metric.beta**2 / (1 + metric.beta**2)
        denominator = recall_weight * support + (1 - recall_weight) * (tp + fp)
    elif family == "Precision":
        denominator = tp + fp
    elif family == "Recall":
        denominator = support
    elif task.kind == "multiclass":
        denominator, zero_division = support, 0
    else:
        numerator, zero_division = tp + states["tn"], 0
        denominator = numerator + fp + fn

    average = "micro" if task.kind == "binary" else metric.average
    if average == "micro":
        total = denominator.sum()
        return _to_tensor(numerator.sum() / total if total else zero_division)
    scores = np.full(len(tp), zero_division, np.float64)
    np.divide(numerator, denominator, out=scores, where=denominator != 0)
    if average in ("none", None):
        return _to_tensor(scores)
    if average == "weighted":
        weights = support
    elif task.kind == "multilabel":
        return _to_tensor(scores.sum() / len(scores))
    else:
        weights = np.minimum(support + fp, 1)
        if task.ignore_index is not None and 0 <= task.ignore_index < len(weights):
            weights[task.ignore_index] = 0
    return _to_tensor(scores.dot(weights) / max(weights.sum(), 1))


def _to_tensor(value: Any) -> Tensor:
    return torch.from_numpy(np.array(value, np.float32))
