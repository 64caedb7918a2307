"""Dispatch between the two overloads, ``f(y_true, y_pred, beta)`` and ``f(cm, beta)``."""

from typing import Any

from .. import _core
from .._counts.serialization import SerializableCounts


class _Absent:
    def __repr__(self) -> str:
        return "..."


#: Sentinel default for a parameter that only one of the overloads has.
ABSENT: Any = _Absent()
#: The default of ``beta``. It is compared by identity, to detect a ``beta`` passed twice.
DEFAULT_BETA = 1.0
COUNTS_TYPES = (SerializableCounts, _core.OnlineMatrix)


def match_counts_overload(
    y_true: Any, y_pred: Any, beta: Any, cm: Any = ABSENT, **row_options: Any
) -> tuple[Any, Any] | None:
    """Return ``(cm, beta)`` if the call passes counts, or ``None`` if it passes rows.

    In a positional call ``f(cm, beta)``, the counts arrive as ``y_true`` and beta as ``y_pred``.
    ``row_options`` apply only to rows, so with counts each must have its default.
    """
    if cm is ABSENT:
        if y_pred is not ABSENT and not isinstance(y_true, COUNTS_TYPES):
            return None
        cm = y_true
    elif y_true is not ABSENT:
        raise TypeError("pass either cm or y_true and y_pred, not both")
    if not isinstance(cm, COUNTS_TYPES):
        actual = "nothing" if cm is ABSENT else f"one argument, of type {type(cm).__name__}"
        raise TypeError(
            f"pass y_true and y_pred, or counts such as a ConfusionMatrix; got {actual}"
        )
    if y_pred is not ABSENT and beta is not DEFAULT_BETA:
        raise TypeError("beta was given twice; if the first argument is counts, the second is beta")
    for name, value in row_options.items():
        if value is not None and not (name == "missing" and value == "raise"):
            raise TypeError(
                f"{name}= applies to rows, but cm is already counted; pass {name} to fbeta.count"
            )
    return cm, beta if y_pred is ABSENT else y_pred


def get_core_matrix(cm: Any) -> _core.Matrix:
    """Return the ``_core.Matrix`` of ``cm``. Raise ``TypeError`` if it has none."""
    counts = getattr(cm, "_counts", None)
    if not isinstance(counts, _core.Matrix):
        actual = "an online matrix" if counts is None else type(cm).__name__
        remedy = "pass y_true and y_pred" if counts is None else "pass them to best_threshold"
        raise TypeError(f"cm must be a fbeta.ConfusionMatrix or Slices, got {actual}; {remedy}")
    return counts
