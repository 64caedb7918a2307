"""Formatting of labels, numbers and tables as text and HTML."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._types import Array


def select_worst_indices(scores: Array, max_count: int) -> Array:
    """Return the indices of the ``max_count`` lowest ``scores``, ascending, with NaN last."""
    return np.argsort(scores, kind="stable")[:max_count]


def select_end_indices(length: int, most: int) -> list[int]:
    """Return ``range(length)``, or only its first and last ``most // 2`` if it is longer."""
    if length <= most:
        return list(range(length))
    return [*range(most // 2), *range(length - most // 2, length)]


def escape_text(text: str) -> str:
    """Return ``text`` with an escape sequence for each character that is not printable."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def format_label(label: object, width: int) -> str:
    """Return ``label`` as one line of at most ``width`` characters.

    The middle is truncated, because labels may differ only in a prefix or only in a suffix.
    """
    text = escape_text(str(label)) or "''"
    half_width = (width - 1) // 2
    return text if len(text) <= width else f"{text[:half_width]}…{text[-half_width:]}"


def format_number(value: float) -> str:
    """Format a row count or a sum of weights, with thousands separators."""
    return (
        f"{value:,}"
        if isinstance(value, int)
        else f"{value:,.6g}"
        if abs(value) < 1e5 or abs(value) >= 1e15
        else f"{value:,.0f}"
    )


def format_table(lines: Sequence[Sequence[str]], left: int = 1) -> str:
    """Align ``lines`` in columns: the first ``left`` left-justified, the rest right-justified."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            [
                *map(str.ljust, line[:left], widths, strict=False),
                *map(str.rjust, line[left:], widths[left:], strict=False),
            ]
        ).rstrip()
        for line in lines
    )


def format_count(number: int, noun: str) -> str:
    """Return ``number`` followed by ``noun``, pluralized unless ``number`` is 1."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_measure_name(beta: Any) -> str:
    """Return the display name of F-beta, such as ``F2``, or ``F-beta`` for a mapping."""
    return "F-beta" if hasattr(beta, "keys") else f"F{float(beta):g}"
