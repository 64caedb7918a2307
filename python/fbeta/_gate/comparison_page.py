"""The result of a release gate as a self-contained HTML page."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._reports.formatting import format_label
from .._reports.html import Markup, make_element, make_page, make_section
from .._reports.html_sections import make_confusion_sections
from .._reports.result_table import CellFormat, Column, ResultTable
from .comparison_summary import (
    CLASS_NOUNS,
    CLUSTER_NOTE,
    SLICE_NOUNS,
    ComparisonSummary,
    list_table_notes,
)

MAX_REGRESSED_ROWS = 20
_MAX_SLICES = 60
_MAX_CLASSES = 10
_MAX_TEXT_WIDTH = 200


def make_comparison_page(
    summary: ComparisonSummary,
    title: str | None,
    regressed_rows: Mapping[str, Sequence[Any]],
    candidate_matrix: object,
) -> str:
    """Return the page. ``regressed_rows`` has the columns of the example rows, or is empty."""
    sections = [
        _make_fact_list(summary),
        *_make_coverage_sections(summary),
        _make_slice_section(summary),
        _make_class_section(summary),
        *_make_regressed_row_sections(regressed_rows),
        *make_confusion_sections(candidate_matrix, "Most confused pairs of the candidate"),
    ]
    return make_page(
        title or summary.format_headline(),
        " ".join([summary.describe_scores(), *summary.describe_evidence()]),
        sections,
        summary.verdict,
    )


def _make_text(value: object) -> Markup:
    """Return a user's text, with a larger width than that of a label."""
    return make_element(
        "bdi", "(missing)" if value is None else format_label(value, _MAX_TEXT_WIDTH)
    )


def _make_fact_list(summary: ComparisonSummary) -> Markup:
    sources = (
        make_element("li", make_element("strong", f"{role.capitalize()}: "), _make_text(name))
        for role, name in summary.source_names.items()
    )
    facts = [*summary.count_results(), *summary.describe_coverage(), " ".join(summary.row_notes)]
    facts += [] if summary.settings.has_clusters else [CLUSTER_NOTE]
    return make_element("ul", *sources, *(make_element("li", fact) for fact in facts if fact))


def _append_notes(table: Markup, notes: list[str]) -> Markup:
    return make_element("div", table, *(make_element("p", note) for note in notes))


def _make_slice_section(summary: ComparisonSummary) -> Markup:
    rows, indices = summary.rows, summary.select_rows(_MAX_SLICES, True)
    return make_section(
        "Slices, largest drop first" if len(rows) > 1 else "All rows",
        f"{summary.describe_results()} Each bar is the plausible range of the change, and the "
        "line marks no change.",
        _append_notes(rows._to_html(indices), list_table_notes(rows, indices, SLICE_NOUNS)),
    )


def _make_coverage_sections(summary: ComparisonSummary) -> list[Markup]:
    if summary.coverage is None:
        return []
    explanation = (
        "The share of rows that each model answers. A prediction is unanswered if it is missing "
        "or, in a binary task, neither class."
    )
    return [make_section("Coverage", explanation, summary.coverage._to_html(np.arange(1)))]


def _make_class_section(summary: ComparisonSummary) -> Markup:
    classes, settings = summary.classes, summary.settings
    indices = classes._sort_rows()[: max(_MAX_CLASSES, len(classes._find_rows("regressed")))]
    role = "can fail the gate" if settings.per_class else "are not tested"
    return make_section(
        "Classes, largest drop first",
        f"The {settings.measure} of each class on all rows. These changes {role}.",
        _append_notes(classes._to_html(indices), list_table_notes(classes, indices, CLASS_NOUNS)),
    )


def _make_regressed_row_sections(values_by_name: Mapping[str, Sequence[Any]]) -> list[Markup]:
    if not (row_count := len(next(iter(values_by_name.values()), ()))):
        return []
    columns = (
        Column(name, values, html=CellFormat(format_label(name, 40), _make_text), is_label=True)
        for name, values in values_by_name.items()
        if name != "change"
    )
    return [
        make_section(
            "Regressed rows"
            if row_count < MAX_REGRESSED_ROWS
            else f"The first {row_count} regressed rows",
            "Rows that the baseline predicts better than the candidate. get_changed_rows() and "
            "--changed-rows list every changed row.",
            ResultTable(columns, row_count).to_html(np.arange(row_count)),
        )
    ]
