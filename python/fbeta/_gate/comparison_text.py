"""The result of a release gate as plain text, and as Markdown for a pull request comment."""

from .._reports.formatting import format_label
from .._reports.markdown import make_code_span
from .._types import Array
from .comparison_summary import (
    CLASS_NOUNS,
    CLUSTER_NOTE,
    SLICE_NOUNS,
    ComparisonSummary,
    list_table_notes,
)
from .comparison_table import ComparisonTable

_MAX_TEXT_ROWS = 60
# With names of at most 200 characters, these limits keep a comment far below GitHub's 65,536.
_MAX_MARKDOWN_SLICES = 20
_MAX_MARKDOWN_CLASSES = 10
_MAX_SOURCE_WIDTH = 200


def format_text(summary: ComparisonSummary) -> str:
    """Return the verdict, every regressed row, and the worst other slices and tested classes."""

    def format_rows(table: ComparisonTable, indices: Array, nouns: tuple[str, str]) -> list[str]:
        return [
            table._make_display_table().to_text(indices),
            *list_table_notes(table, indices, nouns),
        ]

    settings, classes = summary.settings, summary.classes
    is_every_result_ok = all(
        (table["result"] == "ok").all() for table in [summary.rows, *[classes] * settings.per_class]
    )
    lines = [
        f"{summary.format_headline()} ({summary.format_measure()}, margin {settings.margin:g})",
        *summary.row_notes,
        *(summary.describe_evidence() if summary.verdict == "inconclusive" else []),
        *([] if is_every_result_ok else summary.count_results()),
        *summary.describe_coverage(),
        *format_rows(summary.rows, summary.select_rows(_MAX_TEXT_ROWS, True), SLICE_NOUNS),
    ]
    if settings.per_class:
        class_count = max(_MAX_TEXT_ROWS, len(classes._find_rows("regressed")))
        lines += ["", *format_rows(classes, classes._sort_rows()[:class_count], CLASS_NOUNS)]
    return "\n".join(lines)


def format_markdown(summary: ComparisonSummary) -> str:
    """Return the verdict, the sources, and a bounded number of slices and classes."""

    def format_rows(table: ComparisonTable, indices: Array, nouns: tuple[str, str]) -> list[str]:
        return [
            table._make_display_table().to_markdown(indices),
            *list_table_notes(table, indices, nouns),
        ]

    def format_details(title: str, *blocks: str, is_open: bool = False) -> list[str]:
        return [f"<details{' open' * is_open}><summary>{title}</summary>", *blocks, "</details>"]

    classes = summary.classes
    sources = (
        f"**{role.capitalize()}:** {make_code_span(format_label(name, _MAX_SOURCE_WIDTH))}"
        for role, name in summary.source_names.items()
    )
    facts = [*sources, *summary.count_results(), *summary.describe_coverage(), *summary.row_notes]
    blocks = [
        f"### {summary.format_headline(make_code_span)}",
        " ".join([summary.describe_scores(), *summary.describe_evidence()]),
        "\n".join(f"- {fact}" for fact in facts),
        *format_rows(summary.rows, summary.select_rows(_MAX_MARKDOWN_SLICES, False), SLICE_NOUNS),
        *format_details(
            "Classes, largest drop first",
            *format_rows(classes, classes._sort_rows()[:_MAX_MARKDOWN_CLASSES], CLASS_NOUNS),
            is_open=len(classes._find_rows("regressed")) > 0,
        ),
        *format_details(
            "How to read the results",
            summary.describe_results(),
            "" if summary.settings.has_clusters else CLUSTER_NOTE,
        ),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"
