"""The table and the page of decision thresholds."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .html import format_score, make_bar, make_page
from .result_table import (
    CellFormat,
    Column,
    ResultTable,
    make_html_column,
    make_label_column,
    make_score_column,
)

_FIELDS = ("threshold", "score", "precision", "recall")


def make_threshold_table(
    key_titles: Sequence[str], items: Sequence[tuple[Sequence[Any], Sequence[Any]]]
) -> ResultTable:
    """Return the table of ``items``: each a tuple of keys, and the four fields of a threshold."""
    key_columns = [
        make_label_column(
            f"{title}_key" if title in _FIELDS else title,
            [key[key_index] for key, _ in items],
            title,
            title,
        )
        for key_index, title in enumerate(key_titles)
    ]
    thresholds, scores, precision, recall = (
        [fields[field_index] for _, fields in items] for field_index in range(len(_FIELDS))
    )
    columns = [
        *key_columns,
        Column("threshold", thresholds, CellFormat("threshold", str), CellFormat("Threshold", str)),
        make_score_column("score", scores, "score", None),
        make_score_column("precision", precision, "precision", "Precision"),
        make_score_column("recall", recall, "recall", "Recall"),
        make_html_column("F-beta", len(items), lambda index: format_score(scores[index])),
        make_html_column("", len(items), lambda index: make_bar(scores[index])),
    ]
    return ResultTable(columns, len(items))


def make_threshold_page(title: str | None, table: ResultTable) -> str:
    summary = (
        "A score at or above the threshold is predicted positive. With a threshold of inf, no "
        "finite score is."
    )
    return make_page(
        title or "Decision thresholds", summary, [table.to_html(np.arange(len(table)))]
    )
