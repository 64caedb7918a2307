"""``Report``: precision, recall and F-beta for each class, as arrays, text and tables."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._errors import format_truncated_list, report_undefined_metric
from .._libraries import import_optional_module
from .._options import ScoreOptions
from .._types import Array, Axes, Beta, Labels, ZeroDivision
from .formatting import (
    format_count,
    format_label,
    format_measure_name,
    format_number,
)
from .html import format_score, make_bar, make_page
from .html_sections import make_class_section, make_confusion_sections
from .plots import plot_class_scores
from .result_table import (
    Column,
    ResultTable,
    make_count_column,
    make_html_column,
    make_label_column,
    make_score_column,
)


class _AverageFields(NamedTuple):
    precision: float
    recall: float
    fbeta: float
    support: float


class Averages(_AverageFields):
    """One average of each measure. ``jaccard`` is an attribute, not a tuple field."""

    jaccard: float


class Report:
    """The result of ``fbeta.report``.

    Attributes:
        labels, names: The classes and their display names.
        precision, recall, fbeta, support: One array each, in label order.
        jaccard: Each class's intersection over union.
        micro, macro, weighted: The averages of those five measures, omitting NaN scores.
            Micro F-beta is NaN if beta is a mapping.
        accuracy: The fraction of correctly classified rows, or ``None`` for multilabel input.
        beta, rows, dropped: The beta used, and the numbers of counted and dropped rows.
    """

    #: The confusion matrix, if the report was made from one. It supplies the confused pairs.
    _matrix: Any = None

    def __init__(
        self,
        sums: _core.ClassSums,
        beta: Beta,
        labels: Labels,
        exclude: Any,
        target_names: Iterable[Any] | None,
        zero_division: ZeroDivision,
    ) -> None:
        def make_options(measure: Any, average: str = "macro") -> ScoreOptions:
            return ScoreOptions(measure, average, zero_division=zero_division)

        selected_sums = sums.select_scored(ScoreOptions(1.0, labels=labels, exclude=exclude))
        results = [
            selected_sums.score_classes(make_options(measure_beta))
            for measure_beta in (0.0, math.inf, beta)
        ]
        self.jaccard: Array = selected_sums.score_classes(make_options(_core.Measure.JACCARD))[0]
        self.precision, self.recall, self.fbeta = (scores for scores, _ in results)
        for measure, (_, undefined_labels) in zip(
            ("precision", "recall", "F-beta"), results, strict=True
        ):
            if undefined_labels is not None:
                report_undefined_metric(undefined_labels, zero_division, f" in {measure}")
        self.labels: Array = selected_sums.labels
        self.support: Array = selected_sums.get_support()
        self._names = _resolve_class_names(
            target_names, self.labels, sums, exclude is not None and labels is None
        )
        self.beta = beta if hasattr(beta, "keys") else _core.validate_beta(beta)
        self.rows, self.dropped = sums.row_count, sums.dropped_count
        correct_weight, total_weight = sums.correct_weight, sums.total_weight
        self.accuracy = (
            None if sums.multilabel else correct_weight / total_weight if total_weight else math.nan
        )

        def compute_averages(average: str) -> Averages:
            precision, recall, fbeta = (
                math.nan
                if average == "micro" and hasattr(measure_beta, "keys")
                else selected_sums.score(make_options(measure_beta, average))[0]
                for measure_beta in (0.0, math.inf, beta)
            )
            averages = Averages(precision, recall, fbeta, self.support.sum().item())
            averages.jaccard = selected_sums.score(make_options(_core.Measure.JACCARD, average))[0]
            return averages

        self.micro, self.macro, self.weighted = map(
            compute_averages, ("micro", "macro", "weighted")
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if not hasattr(self.macro, "jaccard"):
            self._restore_jaccard_averages()

    def _restore_jaccard_averages(self) -> None:
        """Compute the averages of ``jaccard`` for a pickle that does not store them."""
        is_defined = ~np.isnan(self.jaccard)
        scores, support = self.jaccard[is_defined], self.support[is_defined]
        self.macro.jaccard = float(scores.mean()) if len(scores) else math.nan
        self.weighted.jaccard = (
            float(scores @ support / support.sum()) if support.sum() else self.macro.jaccard
        )
        product = self.micro.precision * self.micro.recall
        union = self.micro.precision + self.micro.recall - product
        self.micro.jaccard = product / union if union else 0.0

    @property
    def names(self) -> list[str]:
        return self._names or [str(label) for label in self.labels.tolist()]

    @property
    def _averages(self) -> dict[str, Averages]:
        return {"micro": self.micro, "macro": self.macro, "weighted": self.weighted}

    @property
    def _title(self) -> str:
        return format_measure_name(self.beta)

    def _make_table(self) -> ResultTable:
        class_count = len(self.labels)
        columns = [
            Column("label", self.labels),
            make_label_column("name", self.names, "", "Class", width=60),
            make_score_column("precision", self.precision, "precision", "Precision"),
            make_score_column("recall", self.recall, "recall", "Recall"),
            make_score_column("fbeta", self.fbeta, self._title, self._title),
            make_html_column(
                "", class_count, lambda index: make_bar(self.fbeta[index], None, self.macro.fbeta)
            ),
            make_count_column("support", self.support, "support", "True rows"),
        ]
        return ResultTable(columns, class_count)

    def to_dict(self) -> dict[str, Any]:
        """Return the report as built-in types, under keys that do not depend on the data.

        >>> fbeta.report(["a", "b"], ["a", "a"]).to_dict()["classes"][0]["precision"]
        0.5
        """
        labels = self.labels.tolist()
        beta: Any = self.beta
        return {
            "beta": beta if isinstance(beta, float) else [float(beta[label]) for label in labels],
            "classes": self._make_table().to_records(),
            "averages": {name: values._asdict() for name, values in self._averages.items()},
            "accuracy": self.accuracy,
            "rows": self.rows,
            "dropped": self.dropped,
        }

    def to_pandas(self) -> Any:
        """Return a data frame with one row per class, and the averages in its ``attrs``.

        >>> fbeta.report(["a", "b"], ["a", "a"]).to_pandas().loc["a", "recall"].item()
        1.0
        """
        frame = self._make_table().to_pandas().drop(columns=["label", "name"])
        frame.index = import_optional_module("pandas", "").Index(
            self._names or self.labels, name="label"
        )
        frame.attrs.update({name: values._asdict() for name, values in self._averages.items()})
        return frame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the classes from worst to best against the macro average, and return the axes.

        Args:
            ax: The matplotlib axes to draw on. The default is a new figure.

        >>> fbeta.report([0, 1, 2], [0, 1, 1]).plot().get_xlabel()
        'F1'
        """
        return plot_class_scores(ax, self)

    def _format_name(self, index: int, width: int) -> str:
        return format_label((self._names or self.labels)[index], width)

    def __repr__(self) -> str:
        footer = [
            [f"{name} avg", *(f"{score:.4f}" for score in scores), format_number(support)]
            for name, (*scores, support) in self._averages.items()
        ]
        if self.dropped:
            total_text = f"of {self.rows + self.dropped:,}"
            footer.append(["rows dropped", "", "", f"{self.dropped:,}", total_text])
        return self._make_table().to_truncated_text(self.fbeta, [[], *footer])

    def to_html(self, title: str | None = None) -> str:
        """Return a self-contained page of the averages and the worst classes.

        A report that was made from a ``ConfusionMatrix`` also lists the most confused pairs.

        Args:
            title: The heading of the page. By default it states the result.

        >>> "Macro F1 0.333" in fbeta.report(["a", "b"], ["a", "a"]).to_html()
        True
        """
        dropped = f" ({self.dropped:,} more were dropped)" if self.dropped else ""
        averages = ", ".join(
            f"{name} {format_score(values.fbeta)}" for name, values in self._averages.items()
        )
        accuracy = (
            "" if self.accuracy is None else f" Accuracy: {format_score(self.accuracy, '.1%')}."
        )
        return make_page(
            title or f"Macro {self._title} {format_score(self.macro.fbeta)}",
            f"{format_count(self.rows, 'row')}{dropped}.{accuracy} Averages of {self._title}: "
            f"{averages}.",
            self._make_html_sections(),
        )

    def _make_html_sections(self) -> list[Any]:
        names = dict(zip(self.labels.tolist(), self.names, strict=True))
        return [make_class_section(self), *make_confusion_sections(self._matrix, names=names)]

    def _repr_html_(self) -> str:
        return self.to_html()


def _resolve_class_names(
    target_names: Iterable[Any] | None,
    labels: Array,
    sums: _core.ClassSums,
    may_name_excluded: bool,
) -> list[str] | None:
    """Return the display name of each of ``labels``, or ``None`` to display the labels.

    With ``may_name_excluded``, a list of ``target_names`` may also cover the excluded classes.
    """
    if target_names is None:
        return None if sums.names is None else list(sums.names[labels.astype(int)])
    if isinstance(target_names, str):
        raise TypeError("target_names must be a list with a name for each class, got str")
    if not isinstance(target_names, Mapping):
        names = [str(name) for name in target_names]
        if len(names) == len(labels):
            return names
        if not (may_name_excluded and len(names) == len(sums)):
            raise ValueError(
                f"target_names has {len(names)} names for {len(labels)} classes; "
                "pass labels= to say which classes they name"
            )
        target_names = dict(zip(sums.labels.tolist(), names, strict=True))
    classes = [*labels.tolist(), *sums.labels.tolist()]
    if target_names and not any(label in target_names for label in classes):
        raise ValueError(
            "target_names names no class: "
            f"its keys are {format_truncated_list(list(target_names))}, "
            f"and the classes are {format_truncated_list(labels.tolist())}; "
            "use the class labels as keys"
        )
    return [str(target_names.get(label, label)) for label in labels.tolist()]
