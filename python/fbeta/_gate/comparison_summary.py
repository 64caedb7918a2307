"""``ComparisonSummary``: the sentences that state and explain a verdict, in every format."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from .._reports.formatting import format_count
from .._reports.html import format_score
from .._types import Array
from .comparison_table import FALLBACK_MARKER, ComparisonTable
from .verdicts import FALSE_POSITIVE_MEASURE, GateSettings

CLUSTER_NOTE = (
    "The tests assume independent rows: if rows are related, such as several from one user or "
    "document, name that column in cluster (--cluster), or equal models can fail."
)
SLICE_NOUNS, CLASS_NOUNS = ("slice", "slices"), ("class", "classes")
_MAX_NAMED_REGRESSIONS = 3
_RESULTS = ("regressed", "inconclusive", "ok", "not tested")


class ComparisonSummary(NamedTuple):
    verdict: str
    settings: GateSettings
    #: The row of all data, then the slices.
    rows: ComparisonTable
    classes: ComparisonTable
    #: A table of one row, if the share of answered rows is tested.
    coverage: ComparisonTable | None
    #: Keyed by ``truth``, ``baseline`` and ``candidate``.
    source_names: Mapping[str, str]
    row_notes: list[str]

    def format_headline(self, quote: Callable[[str], str] = str) -> str:
        """Return the verdict and its cause. ``quote`` is applied to slice keys and class labels."""
        if self.verdict == "passed":
            return "Passed: no significant regression"
        if self.verdict == "inconclusive":
            subject = (
                "is worse" if self._get_deciding_table() is self.rows else "answered fewer rows"
            )
            return f"Inconclusive: too little data to tell whether the candidate {subject}"

        def list_names(
            table: ComparisonTable, start: int, prefix: str, nouns: tuple[str, str]
        ) -> list[str]:
            indices = table._sort_rows(start)
            indices = indices[table["result"][indices] == "regressed"].tolist()
            names = [
                prefix + quote(table._format_name(index) if prefix else table._format_slice(index))
                for index in indices[:_MAX_NAMED_REGRESSIONS]
            ]
            if other_count := len(indices) - len(names):
                names[-1] += f" and {other_count:,} more {nouns[other_count > 1]}"
            return names

        has_lost_coverage = self.coverage is not None and len(self.coverage._find_rows("regressed"))
        names = [
            *["the whole data set"] * bool(self.rows["result"][0] == "regressed"),
            *["the share of answered rows"] * has_lost_coverage,
            *list_names(self.rows, 1, "", SLICE_NOUNS),
            *list_names(self.classes, 0, "class ", CLASS_NOUNS),
        ]
        return f"Failed: the candidate is worse on {'; '.join(names)}"

    def _get_deciding_table(self) -> ComparisonTable:
        """Return the coverage if only it prevents a pass, and otherwise the scores."""
        is_coverage = self.verdict == "inconclusive" and self.rows["result"][0] == "ok"
        return self.coverage if is_coverage and self.coverage is not None else self.rows

    def format_measure(self) -> str:
        return f"{self.settings.average} {self.settings.measure}"

    def describe_scores(self) -> str:
        rows = self.rows
        measure = (
            f"the share of {FALSE_POSITIVE_MEASURE}"
            if rows._has_fallback_measure(0)
            else self.format_measure()
        )
        return (
            f"On all {format_count(int(rows['rows'][0]), 'row')}, {measure} goes from "
            f"{format_score(rows['baseline'][0])} with the baseline to "
            f"{format_score(rows['candidate'][0])} with the candidate. "
            "Higher is better, and 1 is perfect."
        )

    def describe_evidence(self) -> list[str]:
        """Return the drop that the data rule out and, for an inconclusive verdict, the remedy."""
        settings, table = self.settings, self._get_deciding_table()
        low, high = float(table["low"][0]), float(table["high"][0])
        if self.verdict == "failed" or settings.min_detectable_drop is None:
            return []
        if low == high == 0:
            return ["The models score alike on every row."]
        scope = "on all rows" if table is self.rows else "in the share of answered rows"
        confidence = f"At {100 * settings.confidence:g}% confidence"
        # The bound is rounded up, so that the sentence claims no more than the data show.
        drop = math.ceil(round(-low * 1e4, 6)) / 1e4 if low > -1 else math.nan
        if self.verdict == "passed":
            size = f"a drop of more than {drop:.4f}" if drop > 0 else "any drop"
            return (
                [] if math.isnan(drop) else [f"{confidence}, the data rule out {size} on all rows."]
            )
        unit = "clusters" if settings.has_clusters else "rows"
        if math.isnan(drop):
            return [
                "The data cannot rule out a drop of any size.",
                f"Compare the models on more {unit}.",
            ]
        return [
            f"{confidence}, the data rule out only a drop of more than {drop:.4f} {scope}; "
            f"to pass, they must rule out {settings.margin + settings.min_detectable_drop:g}.",
            f"Compare the models on more {unit}, or accept that risk by raising "
            "min_detectable_drop (--min-detectable-drop).",
        ]

    def describe_coverage(self) -> list[str]:
        if (coverage := self.coverage) is None:
            return []
        baseline, candidate = (
            format_score(coverage[name][0], ".2%") for name in ("baseline", "candidate")
        )
        return [
            f"Coverage: the baseline answers {baseline} of the rows, and the candidate "
            f"{candidate} ({coverage['result'][0]})."
        ]

    def count_results(self) -> list[str]:
        """Return the numbers of slices and of tested classes that have each result."""
        results_by_title = {"Slices": self.rows["result"][1:]}
        if self.settings.per_class:
            results_by_title["Classes"] = self.classes["result"]
        lines = []
        for title, results in results_by_title.items():
            counts = {name: int((results == name).sum()) for name in _RESULTS}
            if items := [f"{count:,} {name}" for name, count in counts.items() if count]:
                lines.append(f"{title}: {', '.join(items)}.")
        return lines

    def describe_results(self) -> str:
        """Return the meaning of each value in the result column."""
        settings = self.settings
        margin = f" by more than {settings.margin:g}" * (settings.margin > 0)
        sentences = [
            f"Regressed: the score drops{margin}, and chance cannot explain it (adjusted p below "
            f"{1 - settings.confidence:g})."
        ]
        if settings.min_detectable_drop is not None:
            drop = settings.margin + settings.min_detectable_drop
            sentences.append(
                f"Ok: the data rule out a drop of {drop:g}. "
                "Inconclusive: they show neither, which for a slice does not change the verdict."
            )
        minimum = format_count(settings.min_rows, "row")
        return " ".join([*sentences, f"Slices with fewer than {minimum} are not tested."])

    def select_rows(self, max_slice_count: int, lists_all_regressed: bool) -> Array:
        """Return the row of all data, then the regressed slices and the worst other slices."""
        if lists_all_regressed:
            max_slice_count = max(max_slice_count, int(self.rows["regressed"][1:].sum()))
        return np.append(0, self.rows._sort_rows(1)[:max_slice_count])


def list_table_notes(table: ComparisonTable, indices: Array, nouns: tuple[str, str]) -> list[str]:
    """Return the footnotes of the rows at ``indices``. ``nouns`` are singular and plural."""
    notes = []
    if any(map(table._has_fallback_measure, indices.tolist())):
        notes.append(
            f"{FALLBACK_MARKER} Neither model has a true positive here, so the scores are the "
            f"share of {FALSE_POSITIVE_MEASURE}."
        )
    if omitted_count := len(table) - len(indices):
        regressed_count = len(np.setdiff1d(table._find_rows("regressed"), indices))
        omitted = f"{omitted_count:,} more {nouns[omitted_count > 1]}"
        notes.append(
            f"Not shown: {omitted}"
            + f", of which {regressed_count:,} regressed" * bool(regressed_count)
            + "."
        )
    return notes
