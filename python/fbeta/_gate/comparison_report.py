"""``ComparisonReport``: the verdict of a release gate, as arrays, text, JSON and HTML."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _core
from .._libraries import import_optional_module
from .._reports.class_report import Report
from .._reports.formatting import (
    format_count,
    format_label,
    format_number,
    format_table,
    select_worst_indices,
    to_json_value,
)
from .._reports.html import (
    Markup,
    format_score,
    make_bar,
    make_label,
    make_page,
    make_section,
    make_table,
)
from .._reports.html_sections import MAX_LISTED_ROWS, make_confusion_sections
from .._reports.row_notes import RowNotes, make_row_notes
from .._types import Array, Labels
from .verdicts import GateSettings, ResultColumns

MODEL_NAMES = ("baseline", "candidate")
_MAX_NAMED_REGRESSIONS = 3
_MAX_LISTED_CLASSES = 10


class ComparisonReport:
    """The result of ``fbeta.compare_tables``: one row for all data, then one for each slice.

    ``columns`` lists the key columns, then ``rows``, ``baseline``, ``candidate``, ``difference``,
    ``low``, ``high``, ``p_value``, ``adjusted_p_value`` and ``regressed``. ``report[name]`` returns
    one column as an array. The keys of the first row are ``None``. A slice that was not tested has
    NaN for its interval and p-values.
    """

    #: ``None`` if this was loaded from a pickle that does not store it.
    _row_notes: RowNotes | None = None

    def __init__(
        self,
        key_names: list[str],
        keys: list[tuple[Any, ...]],
        numbers: dict[str, Array],
        settings: GateSettings,
        class_reports: list[Report],
        duplicate_counts: Mapping[str, int],
        labels: Labels,
        *,
        classes: ResultColumns,
        coverage: ResultColumns | None,
        source_names: Mapping[str, str],
        changed_rows: Any,
    ) -> None:
        self._classes, self._coverage = classes, coverage
        self._source_names, self._changed_rows = dict(source_names), changed_rows
        # A key whose name collides with another column, such as "rows", gets a suffix.
        self._key_names = [f"{name}_key" if name in numbers else name for name in key_names]
        self._keys = [(None,) * len(key_names), *keys]
        self._numbers, self._settings, self._class_reports = numbers, settings, class_reports
        counts_by_model = {
            name: report._matrix._counts
            for name, report in zip(MODEL_NAMES, class_reports, strict=True)
        }
        self._row_notes = make_row_notes(
            self._dropped_count, duplicate_counts, counts_by_model, labels
        )

    @property
    def _dropped_count(self) -> int:
        """The number of ids that are not compared, because of ``ignore`` or ``missing``."""
        report = self._class_reports[0]
        return int(report.rows + report.dropped - self["rows"][0])

    def _format_row_notes(self) -> list[str]:
        return (self._row_notes or RowNotes(self._dropped_count, {}, {}, {})).format_lines()

    @property
    def passed(self) -> bool:
        """Whether ``verdict`` is ``"passed"``."""
        return self.verdict == "passed"

    @property
    def verdict(self) -> str:
        """``"passed"``, ``"failed"`` or ``"inconclusive"``."""
        tables = filter(None, [self._numbers, self._classes, self._coverage])
        if any(table["regressed"].any() for table in tables):
            return "failed"
        return "passed" if self["result"][0] == "ok" else "inconclusive"

    def _compute_class_sums(self) -> list[_core.ClassSums]:
        """Return the sums of all classes on all rows, for the baseline and the candidate."""
        return [
            report._matrix._counts.compute_class_sums(selected=False)
            for report in self._class_reports
        ]

    @property
    def columns(self) -> list[str]:
        return [*self._key_names, *self._numbers]

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, name: str) -> Array:
        if name not in self._key_names:
            return self._numbers[name]
        key_index = self._key_names.index(name)
        return np.fromiter((key[key_index] for key in self._keys), object, len(self))

    def get_changed_rows(self, include: str | list[str] | None = None) -> dict[str, list[Any]]:
        """Return the rows on which the two predictions differ, as a dict of columns.

        The columns are the ids (or ``row``, from 0, without ``on``), the columns of ``by`` or
        ``by_each``, ``label``, ``baseline``, ``candidate``, ``change``, and the columns that
        ``compare_tables`` was asked to ``include``. The rows are sorted by ``change``:
        ``"regressed"`` if the candidate has more errors, ``"improved"`` if it has fewer, and
        otherwise ``"changed"``. A row without a true label is left out.

        Args:
            include: The names of columns that the result must have. The sources are not read
                again, so a column that ``compare_tables`` did not read is an error.

        >>> table = {"label": [0, 1, 1], "old": [1, 1, 1], "new": [0, 1, 0], "text": [*"abc"]}
        >>> result = fbeta.compare_tables(table, y_pred=("old", "new"), include=["text"])
        >>> rows = result.get_changed_rows()
        >>> rows["row"], rows["change"], rows["text"]
        ([2, 0], ['regressed', 'improved'], ['c', 'a'])
        """
        if (changed_rows := getattr(self, "_changed_rows", None)) is None:
            raise ValueError("this report was saved without its rows; run compare_tables again")
        changed_rows.validate_included(include)
        columns: dict[str, list[Any]] = changed_rows.get_columns()
        return columns

    def to_pandas(self) -> Any:
        """Return a data frame with the ``columns``.

        >>> table = {"id": [1, 2], "label": [0, 1], "prediction": [0, 1]}
        >>> fbeta.compare_tables(table, table, table, on="id").to_pandas()["candidate"].tolist()
        [1.0]
        """
        return import_optional_module("pandas", "").DataFrame(
            {name: self[name] for name in self.columns}
        )

    def to_dict(self) -> dict[str, Any]:
        """Return ``passed``, the settings, ``row_notes``, ``overall`` and ``slices`` as JSON.

        >>> table = {"id": [1, 2], "label": [0, 1], "prediction": [0, 1]}
        >>> fbeta.compare_tables(table, table, table, on="id").to_dict()["overall"]["difference"]
        0.0
        """
        values = zip(
            *(map(to_json_value, self[name].tolist()) for name in self.columns), strict=True
        )
        overall, *slices = (dict(zip(self.columns, row, strict=True)) for row in values)
        overall = {name: overall[name] for name in self._numbers} | {"dropped": self._dropped_count}
        return {
            "passed": self.passed,
            **self._settings._asdict(),
            **({"row_notes": self._row_notes.to_dict()} if self._row_notes else {}),
            "overall": overall,
            "slices": slices,
        }

    def _select_listed_rows(self) -> list[int]:
        """Return the row of all data, every regressed slice, and then the worst other slices."""
        is_tested, regressed = ~np.isnan(self["p_value"][1:]), self["regressed"][1:]
        order = np.lexsort([self["difference"][1:], ~is_tested, ~regressed]) + 1
        return [0, *order[: max(regressed.sum(), 2 * MAX_LISTED_ROWS)].tolist()]

    def _format_key(self, index: int) -> str:
        values = (
            "(missing)" if value is None else format_label(value, 40) for value in self._keys[index]
        )
        return ", ".join(values) if index else "all rows"

    def _format_verdict(self) -> str:
        regressed = [index for index in self._select_listed_rows() if self["regressed"][index]]
        if not regressed:
            return "Passed: no significant regression"
        names = "; ".join(
            self._format_key(index) if index else "the whole data set"
            for index in regressed[:_MAX_NAMED_REGRESSIONS]
        )
        other_count = len(regressed) - _MAX_NAMED_REGRESSIONS
        return f"Failed: the candidate is worse on {names}" + f" and {other_count:,} more" * (
            other_count > 0
        )

    def _format_cells(self, index: int) -> list[str]:
        row = {name: values.item(index) for name, values in self._numbers.items()}
        is_tested = not math.isnan(row["p_value"])
        return [
            f"{row['rows']:,}",
            *(format_score(row[name], ".4f") for name in ("baseline", "candidate")),
            format_score(row["difference"], "+.4f"),
            f"{row['low']:+.4f} to {row['high']:+.4f}" if is_tested else "",
            f"{row['adjusted_p_value']:.4f}" if is_tested else "",
            row["result"],
        ]

    def _list_header_cells(self) -> list[str]:
        interval = f"{100 * self._settings.confidence:g}% interval"
        return [
            ", ".join(format_label(name, 40) for name in self._key_names),
            "Rows",
            "Baseline",
            "Candidate",
            "Change",
            interval,
            "Adjusted p",
            "Result",
        ]

    def _describe_unlisted_rows(self, listed_count: int) -> str:
        return f"{format_count(len(self) - listed_count, 'more slice')} did not regress." * (
            listed_count < len(self)
        )

    def __repr__(self) -> str:
        indices, settings = self._select_listed_rows(), self._settings
        body = ([self._format_key(index), *self._format_cells(index)] for index in indices)
        lines = [
            f"{self._format_verdict()} ({settings.average} {settings.measure}, margin "
            f"{settings.margin:g})",
            *self._format_row_notes(),
            format_table([self._list_header_cells(), *body]),
            self._describe_unlisted_rows(len(indices)),
        ]
        return "\n".join(filter(None, lines))

    def to_html(self, title: str | None = None) -> str:
        """Return a self-contained page: the verdict, the slices, the classes and confused pairs.

        Args:
            title: The heading of the page. By default it is the verdict.

        >>> table = {"id": [1, 2], "label": [0, 1], "prediction": [0, 1]}
        >>> "Passed" in fbeta.compare_tables(table, table, table, on="id").to_html()
        True
        """
        settings = self._settings
        summary = (
            f"On all {format_count(self['rows'][0].item(), 'row')}, {settings.average} "
            f"{settings.measure} goes from "
            f"{format_score(self['baseline'][0])} with the baseline to "
            f"{format_score(self['candidate'][0])} with the candidate. "
            "Higher is better, and 1 is perfect. "
            f"{' '.join(self._format_row_notes())}"
        )
        sections = [
            self._make_slice_section(),
            self._make_class_section(),
            *make_confusion_sections(
                self._class_reports[1]._matrix, "Most confused pairs of the candidate"
            ),
        ]
        return make_page(
            title or self._format_verdict(),
            summary,
            sections,
            "passed" if self.passed else "failed",
        )

    def _make_slice_section(self) -> Markup:
        indices, settings = self._select_listed_rows(), self._settings
        limit = (
            float(np.nan_to_num(np.abs([self["low"][indices], self["high"][indices]])).max()) or 1.0
        )

        def make_row(index: int) -> list[str | Markup]:
            interval = self["low"][index], self["high"][index]
            cells = self._format_cells(index)
            return [
                make_label(self._format_key(index)),
                *cells[:4],
                make_bar(self["difference"][index], interval, 0, (-limit, limit)),
                *cells[4:],
            ]

        header = self._list_header_cells()
        header.insert(5, "")
        row_classes = ["failed" * bool(self["regressed"][index]) for index in indices]
        return make_section(
            "Slices, largest drop first" if self._key_names else "All rows",
            "A row has regressed if its score "
            f"drops{f' by more than {settings.margin:g}' * (settings.margin > 0)} and chance "
            "cannot explain the drop "
            f"(adjusted p below {1 - settings.confidence:g}). Each bar is the plausible range of "
            "the change, and the line marks no change. "
            f"Slices with fewer than {format_count(settings.min_rows, 'row')} are not tested. "
            f"{self._describe_unlisted_rows(len(indices))}",
            make_table(header, map(make_row, indices), 1, row_classes),
        )

    def _make_class_section(self) -> Markup:
        baseline, candidate = self._class_reports
        baseline_by_name = dict(zip(baseline.names, baseline.fbeta.tolist(), strict=True))
        names = candidate.names
        baseline_scores = np.array([baseline_by_name.get(name, math.nan) for name in names])
        changes = candidate.fbeta - baseline_scores
        rows = (
            [
                make_label(names[index]),
                format_number(candidate.support[index].item()),
                *(format_score(scores[index]) for scores in (baseline_scores, candidate.fbeta)),
                format_score(changes[index], "+.3f"),
                make_bar(candidate.fbeta[index], reference=baseline_scores[index]),
            ]
            for index in select_worst_indices(changes, _MAX_LISTED_CLASSES).tolist()
        )
        return make_section(
            "Classes, largest drop first"
            if len(names) <= _MAX_LISTED_CLASSES
            else f"The {_MAX_LISTED_CLASSES} largest drops among {len(names):,} classes",
            f"The {self._settings.measure} of each class on all rows. The bar is the candidate, "
            "and the line is the baseline. These changes are not tested.",
            make_table(["Class", "True rows", "Baseline", "Candidate", "Change", ""], rows),
        )

    def _repr_html_(self) -> str:
        return self.to_html()
