"""Rejecting counts whose labels show that a table was misread, and would score too low."""

import re
import sys
from collections.abc import Sequence
from typing import Any

from .. import _core
from .._counts.class_lists import list_predicted_classes, list_true_classes
from .._errors import format_truncated_list

_MAX_LISTED_LABELS = 5
#: A decimal number without a leading zero, which would make it a code.
_DECIMAL_PATTERN = re.compile(r"[+-]?(0|[1-9][0-9]*)(\.[0-9]+)?")


def validate_predicted_labels(
    sums: _core.ClassSums, labels: list[Any] | None, subject: str = "y_pred"
) -> None:
    """Reject text predictions that seem to be written differently from the truth.

    ``subject`` names the predictions in the message.
    """
    if sums.labels.dtype.kind != "O":
        return
    truths, predictions = list_true_classes(sums), list_predicted_classes(sums)
    if truths and predictions and isinstance(truths[0], str):
        _reject_disjoint_labels(truths, predictions, labels, subject)
        _reject_equivalent_labels(truths, predictions, labels, subject)


def _reject_disjoint_labels(
    truths: list[str], predictions: list[str], labels: list[Any] | None, subject: str
) -> None:
    """Reject ``predictions`` that share no label with ``truths``, unless ``labels`` lists one."""
    if {*truths, *(labels or ())}.isdisjoint(predictions):
        raise ValueError(
            f"y_true and {subject} share no label: y_true has "
            f"{format_truncated_list(truths, _MAX_LISTED_LABELS)} and {subject} has "
            f"{format_truncated_list(predictions, _MAX_LISTED_LABELS)}; write both columns with "
            "the same labels or, if every prediction is wrong, list the labels of both in labels="
        )


def _reject_equivalent_labels(
    truths: list[str], predictions: list[str], labels: list[Any] | None, subject: str
) -> None:
    """Reject a prediction that is neither true nor listed, and has the value of another label."""
    known_labels = {*truths, *(labels or ())}
    unknown_labels = [label for label in predictions if label not in known_labels]
    unknown_by_value = {_parse_value(label): label for label in unknown_labels}
    unknown_by_value.pop(None, None)
    if not unknown_by_value:
        return
    for label in (*truths, *predictions):
        if (other := unknown_by_value.get(_parse_value(label), label)) != label:
            raise ValueError(
                f"{subject} has {other!r}, which y_true never has and which is the same value as "
                f"the label {label!r}, but the labels are compared as text; write both in one "
                "notation or, if they are different classes, list all classes in labels="
            )


def _parse_value(label: str) -> Any:
    """Return the number or boolean that ``label`` denotes, or ``None``."""
    value = _core.parse_identifier(label)
    if not isinstance(value, str):
        return value
    # parse_identifier keeps +1 and 0.50 as text.
    is_decimal = len(label) <= sys.float_info.dig and _DECIMAL_PATTERN.fullmatch(label)
    return float(label) if is_decimal else None


def reject_absent_labels(labels: list[Any] | None, sums: Sequence[_core.ClassSums]) -> None:
    """Reject ``labels`` of which no row has any, in the ``sums`` of any model."""
    classes = sorted({label for model_sums in sums for label in model_sums.labels.tolist()})
    if labels is not None and classes and set(labels).isdisjoint(classes):
        raise ValueError(
            f"labels is {format_truncated_list(labels)}, but the classes are "
            f"{format_truncated_list(classes)}; list at least one of them in labels="
        )
