"""Rejecting counts whose labels show that a table was misread, and would score 0."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._counts.class_lists import list_predicted_classes, list_true_classes
from .._errors import format_truncated_list

_MAX_LISTED_LABELS = 5


def reject_disjoint_labels(
    sums: _core.ClassSums, labels: list[Any] | None, subject: str = "y_pred"
) -> None:
    """Reject text predictions that share no label with the truth, unless ``labels`` lists one.

    ``subject`` names the predictions in the message.
    """
    if sums.has_true_positive or sums.labels.dtype.kind != "O":
        return
    truths, predictions = list_true_classes(sums), list_predicted_classes(sums)
    if not (truths and predictions and isinstance(truths[0], str)):
        return
    if {*truths, *(labels or ())}.isdisjoint(predictions):
        raise ValueError(
            f"y_true and {subject} share no label: y_true has "
            f"{format_truncated_list(truths, _MAX_LISTED_LABELS)} and {subject} has "
            f"{format_truncated_list(predictions, _MAX_LISTED_LABELS)}; write both columns with "
            "the same labels or, if every prediction is wrong, list the labels of both in labels="
        )


def reject_absent_labels(labels: list[Any] | None, sums: Sequence[_core.ClassSums]) -> None:
    """Reject ``labels`` of which no row has any, in the ``sums`` of any model."""
    classes = sorted({label for model_sums in sums for label in model_sums.labels.tolist()})
    if labels is not None and classes and set(labels).isdisjoint(classes):
        raise ValueError(
            f"labels is {format_truncated_list(labels)}, but the classes are "
            f"{format_truncated_list(classes)}; list at least one of them in labels="
        )
