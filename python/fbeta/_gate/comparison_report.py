"""``ComparisonReport``: the verdict of a release gate, and the numbers that decide it."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from .. import _core
from .._reports.class_report import Report
from .._reports.json_values import to_json_value
from .._reports.row_notes import RowNotes, make_row_notes
from .._types import Array, Labels
from .comparison_migration import migrate_report_state
from .comparison_page import MAX_REGRESSED_ROWS, make_comparison_page
from .comparison_summary import ComparisonSummary
from .comparison_table import ComparisonTable
from .comparison_text import format_markdown, format_text

# Pickles of release 0.3 name GateSettings as an attribute of this module.
from .verdicts import COVERAGE_MEASURE, GateSettings, ResultColumns

MODEL_NAMES = ("baseline", "candidate")


class ComparisonReport:
    """The result of ``fbeta.compare_tables``: one row for all data, then one for each slice.

    ``columns`` lists the key columns, then ``rows``, ``baseline``, ``candidate``, ``difference``,
    ``low``, ``high``, ``p_value``, ``adjusted_p_value``, ``regressed``, ``result`` and ``measure``.
    ``report[name]`` returns one column as an array. The keys of the first row are ``None``.
    ``low`` and ``high`` are one-sided bounds of ``difference``, each at ``confidence``. A slice
    that was not tested has NaN for its bounds and p-values.
    """

    #: ``None`` if this was loaded from a pickle that does not store it.
    _row_notes: RowNotes | None = None
    _changed_rows: Any = None

    def __init__(
        self,
        key_names: list[str],
        keys: list[tuple[Any, ...]],
        numbers: ResultColumns,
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

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state if "_classes" in state else migrate_report_state(state))

    @property
    def _dropped_count(self) -> int:
        """The number of ids that are not compared, because of ``ignore`` or ``missing``."""
        report = self._class_reports[0]
        return int(report.rows + report.dropped - self["rows"][0])

    @property
    def verdict(self) -> Literal["passed", "failed", "inconclusive"]:
        """``"failed"``, ``"passed"`` or ``"inconclusive"``.

        It fails if a row regressed, and passes if all data and the coverage are ok.

        >>> table = {"id": range(100), "label": [0, 1] * 50, "prediction": [0, 1] * 50}
        >>> fbeta.compare_tables(table, table, table, on="id").verdict
        'passed'
        """
        tables = filter(None, [self._numbers, self._classes, self._coverage])
        if any(table["regressed"].any() for table in tables):
            return "failed"
        is_from_release_0_3 = self._settings.min_detectable_drop is None
        results = [table["result"][0] for table in filter(None, [self._numbers, self._coverage])]
        return "passed" if is_from_release_0_3 or set(results) == {"ok"} else "inconclusive"

    @property
    def passed(self) -> bool:
        """Whether ``verdict`` is ``"passed"``."""
        return self.verdict == "passed"

    @property
    def classes(self) -> ComparisonTable:
        """A table of ``label`` and the same numbers for each class, tested with ``per_class``.

        >>> table = {"id": [1, 2], "label": ["a", "b"], "prediction": ["a", "b"]}
        >>> result = fbeta.compare_tables(table, table, table, on="id", average="macro")
        >>> result.classes["label"].tolist(), result.classes["difference"].tolist()
        (['a', 'b'], [0.0, 0.0])
        """
        numbers = dict(self._classes)
        keys = [(label,) for label in numbers.pop("label").tolist()]
        return self._make_table(["label"], keys, numbers, "class")

    @property
    def coverage(self) -> dict[str, Any] | None:
        """The comparison of the share of answered rows, or ``None`` if it is not tested.

        Its keys are the ``columns``, without the key columns.

        >>> old = {"id": [1, 2], "label": [0, 1], "prediction": [0, 1]}
        >>> new = {"id": [1, 2], "prediction": [0, None]}
        >>> fbeta.compare_tables(old, old, new, on="id", missing="wrong").coverage["candidate"]
        0.5
        """
        if self._coverage is None:
            return None
        return {name: values.tolist()[0] for name, values in self._coverage.items()}

    @property
    def _rows(self) -> ComparisonTable:
        title = ", ".join(self._key_names)
        return self._make_table(self._key_names, self._keys, self._numbers, title, "all rows")

    def _make_table(
        self,
        key_names: Sequence[str],
        keys: Sequence[tuple[Any, ...]],
        numbers: ResultColumns,
        title: str,
        first_row_name: str | None = None,
    ) -> ComparisonTable:
        # Release 0.3 stored a two-sided interval.
        noun = "interval" if self._settings.min_detectable_drop is None else "bounds"
        bounds_title = f"{100 * self._settings.confidence:g}% {noun}"
        return ComparisonTable(key_names, keys, numbers, title, bounds_title, first_row_name)

    def _compute_class_sums(self) -> list[_core.ClassSums]:
        """Return the sums of all classes on all rows, for the baseline and the candidate."""
        return [
            report._matrix._counts.compute_class_sums(selected=False)
            for report in self._class_reports
        ]

    @property
    def columns(self) -> list[str]:
        return self._rows.columns

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, name: str) -> Array:
        return self._rows[name]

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
        return self._rows.to_pandas()

    def to_dict(self) -> dict[str, Any]:
        """Return the result as strict JSON.

        The keys are ``verdict``, ``passed``, the settings, ``sources``, ``row_notes``, ``overall``,
        ``slices``, ``classes`` and ``coverage``.

        >>> table = {"id": [1, 2], "label": [0, 1], "prediction": [0, 1]}
        >>> fbeta.compare_tables(table, table, table, on="id").to_dict()["overall"]["difference"]
        0.0
        """
        overall, *slices = self._rows._make_data_table().to_json_records()
        overall = {name: overall[name] for name in self._numbers} | {"dropped": self._dropped_count}
        return {
            "verdict": self.verdict,
            "passed": self.passed,
            **self._settings._asdict(),
            "sources": dict(self._source_names),
            **({"row_notes": self._row_notes.to_dict()} if self._row_notes else {}),
            "overall": overall,
            "slices": slices,
            "classes": self.classes._make_data_table().to_json_records(),
            "coverage": to_json_value(self.coverage),
        }

    def _make_summary(self) -> ComparisonSummary:
        coverage = None
        if self._coverage is not None:
            coverage = self._make_table([], [()], self._coverage, "", COVERAGE_MEASURE)
        notes = self._row_notes or RowNotes(self._dropped_count, {}, {}, {})
        return ComparisonSummary(
            self.verdict,
            self._settings,
            self._rows,
            self.classes,
            coverage,
            self._source_names,
            notes.format_lines(),
        )

    def __repr__(self) -> str:
        return format_text(self._make_summary())

    def to_markdown(self) -> str:
        """Return a summary that fits a pull request comment, in GitHub-flavored Markdown.

        It has the verdict, the sources, and the 20 worst slices and 10 worst classes.

        >>> table = {"id": range(100), "label": [0, 1] * 50, "prediction": [0, 1] * 50}
        >>> fbeta.compare_tables(table, table, table, on="id").to_markdown().splitlines()[0]
        '### Passed: no significant regression'
        """
        return format_markdown(self._make_summary())

    def to_html(self, title: str | None = None) -> str:
        """Return a self-contained page: the verdict, sources, slices, classes and regressed rows.

        Args:
            title: The heading of the page. By default it is the verdict.

        >>> table = {"id": range(100), "label": [0, 1] * 50, "prediction": [0, 1] * 50}
        >>> "Passed" in fbeta.compare_tables(table, table, table, on="id").to_html()
        True
        """
        regressed_rows = {}
        if self._changed_rows is not None:
            regressed_rows = self._changed_rows.get_columns("regressed", MAX_REGRESSED_ROWS)
        return make_comparison_page(
            self._make_summary(), title, regressed_rows, self._class_reports[1]._matrix
        )

    def _repr_html_(self) -> str:
        return self.to_html()
