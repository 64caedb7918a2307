"""The sections about classes that several HTML pages share."""

from typing import Any

import numpy as np

from .formatting import format_label, format_number, select_worst_indices
from .html import (
    Markup,
    make_bar,
    make_element,
    make_label,
    make_section,
    make_table,
)

MAX_LISTED_ROWS = 30
_MAX_GRID_CLASSES = 12


def make_class_section(report: Any) -> Markup:
    """Return the table of the worst classes of a ``Report``."""
    indices = select_worst_indices(report.fbeta, MAX_LISTED_ROWS)
    table = report._make_table()
    return make_section(
        "Classes, worst first"
        if len(indices) == len(table)
        else f"The {len(indices)} worst of {len(table):,} classes",
        "Precision is the share of predictions of a class that are correct. Recall is the share "
        "of its true rows that are found. "
        f"{report._title} combines them, from 0 (worst) to 1 (best). The line marks the mean over "
        "all classes.",
        table.to_html(indices),
    )


def make_confusion_sections(
    matrix: Any, heading: str = "Most confused pairs", names: dict[Any, str] | None = None
) -> list[Markup]:
    """Return the table of the top confusions of ``matrix``, or nothing if it has none."""
    if not (
        confusions := matrix.get_top_confusions() if hasattr(matrix, "get_top_confusions") else []
    ):
        return []
    name_by_label = {None: "(no prediction)"} | (names or {})
    rows = (
        [
            *(make_label(name_by_label.get(label, label)) for label in labels),
            format_number(row_count),
            make_bar(row_count / (confusions[0][2] or 1)),
        ]
        for *labels, row_count in confusions
    )
    table = make_table(["True class", "Predicted as", "Rows", ""], rows, 2)
    return [make_section(heading, "The most frequent errors.", table)]


def make_grid_sections(matrix: Any) -> list[Markup]:
    """Return the table of all cells of a ``ConfusionMatrix``, or nothing if it is too large."""
    if not 0 < len(labels := matrix.labels) <= _MAX_GRID_CLASSES:
        return []
    table, extra_columns = matrix._build_display_table(labels)
    is_correct = np.eye(*table.shape, dtype=np.bool_)
    opacities = 0.5 * np.sqrt(matrix._normalize_table(table, "true").clip(0, 1))

    def make_cell(row: int, column: int) -> Markup:
        color = "59,117,175" if is_correct[row, column] else "192,57,43"
        style = (
            f"display:block;padding:0 .4em;background:rgba({color},{opacities[row, column]:.2f})"
        )
        return make_element("span", format_number(table[row, column].item()), style=style)

    rows = (
        [make_label(label), *(make_cell(row, column) for column in range(table.shape[1]))]
        for row, label in enumerate(labels.tolist())
    )
    header = ["", *(format_label(label, 16) for label in labels.tolist()), *extra_columns]
    explanation = (
        "Each row is a true class and each column a prediction. Blue is correct, and red is an "
        "error."
    )
    return [make_section("All counts", explanation, make_table(header, rows))]
