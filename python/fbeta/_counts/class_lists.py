"""The classes that occur in the truth, and those that occur in the predictions."""

from typing import Any

from .. import _core


def list_true_classes(sums: _core.ClassSums) -> list[Any]:
    return list(sums.labels[sums.get_support(weighted=False) != 0].tolist())


def list_predicted_classes(sums: _core.ClassSums) -> list[Any]:
    return list(sums.labels[sums.get_predicted() != 0].tolist())
