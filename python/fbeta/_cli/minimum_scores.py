"""The checks of ``--fail-under-slice`` and ``--fail-under-class``."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._reports.class_report import Report
from .._reports.formatting import format_count, format_label
from .._reports.html import format_score
from .._reports.result_table import ResultTable
from .._reports.slice_report import SliceReport
from .._types import Array

_MAX_NAMED_FAILURES = 3


class MinimumCheck(NamedTuple):
    passed: bool
    #: A clause of the output's first line.
    description: str
    details: dict[str, Any]


def check_slice_minimum(report: SliceReport, minimum: float, min_rows: int) -> MinimumCheck:
    """Check the score of each slice that has ``min_rows`` rows."""

    def format_name(index: int) -> str:
        return ", ".join(report._format_keys(np.array([index]))[0])

    table = report._make_table()
    return _check_minimum(table, table["rows"], minimum, min_rows, ("slice", "slices"), format_name)


def check_class_minimum(
    report: Report, sums: _core.ClassSums, minimum: float, min_rows: int
) -> MinimumCheck:
    """Check the score of each class of ``report`` that has ``min_rows`` true rows in ``sums``."""
    # The support in the report is a sum of weights if the rows are weighted.
    row_count_by_label = dict(
        zip(sums.labels.tolist(), sums.get_support(weighted=False).tolist(), strict=True)
    )
    row_counts = np.array([row_count_by_label.get(label, 0) for label in report.labels.tolist()])
    return _check_minimum(
        report._make_table(),
        row_counts,
        minimum,
        min_rows,
        ("class", "classes"),
        lambda index: format_label(report.names[index], 40),
    )


def _check_minimum(
    table: ResultTable,
    row_counts: Array,
    minimum: float,
    min_rows: int,
    nouns: tuple[str, str],
    format_name: Callable[[int], str],
) -> MinimumCheck:
    """Compare ``table["fbeta"]`` with ``minimum``. NaN fails, as it does for ``--fail-under``."""
    min_rows, scores = max(min_rows, 1), table["fbeta"]
    is_checked = row_counts >= min_rows
    failures = np.flatnonzero(is_checked & ~(scores >= minimum))
    failures = failures[np.argsort(scores[failures], kind="stable")]
    checked_count, (singular, plural) = int(is_checked.sum()), nouns
    total_text = f"{checked_count:,} {singular if checked_count == 1 else plural}"
    if len(failures):
        names = [
            f"{format_name(index)}: {format_score(scores[index], '.4f')}"
            for index in failures[:_MAX_NAMED_FAILURES].tolist()
        ]
        names += ["..."] * (len(failures) > len(names))
        verb = "is" if len(failures) == 1 else "are"
        description = (
            f"{len(failures):,} of {total_text} {verb} below {minimum:g} ({'; '.join(names)})"
        )
    elif checked_count:
        description = f"none of {total_text} is below {minimum:g}"
    else:
        description = f"no {singular} has {format_count(min_rows, 'row')}, so none is checked"
    details = {
        "minimum": minimum,
        "checked_count": checked_count,
        "failed": table.to_records(failures),
    }
    return MinimumCheck(not len(failures), description, details)
