"""Confusion matrices that can be updated, merged and saved."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np

from .. import _core
from .._errors import format_truncated_list
from .._inputs.adapters import get_shape
from .._inputs.rows import build_count_input, make_label_policy, make_weight_column
from .._options import validate_count
from .._reports.class_report import Report
from .._reports.formatting import (
    format_count,
    format_label,
    format_number,
    format_table,
    select_end_indices,
)
from .._reports.html import make_page
from .._reports.html_sections import make_class_section, make_confusion_sections, make_grid_sections
from .._reports.plots import MAX_HEAT_MAP_CELLS, plot_heat_map
from .._types import Array, Axes, Column, Labels, Missing
from .crosstab import count_crosstab
from .serialization import (
    SerializableCounts,
    add_checksum,
    deserialize_matrix,
    parse_state,
    serialize_matrix,
    wrap_deserialization_errors,
)

Normalize = Literal["true", "pred", "all"] | None


class BaseConfusionMatrix(SerializableCounts):
    """The base class of the single-label and multilabel confusion matrices."""

    __slots__ = ("_counts",)
    _counts: _core.Matrix
    _SERIALIZED_CLASS_NAME: ClassVar[str]

    def _compute_class_sums(self) -> _core.ClassSums:
        return self._counts.compute_class_sums(selected=True)

    @property
    def labels(self) -> Array:
        """The classes: those given as ``labels``, else all that occur, sorted."""
        return self._counts.labels

    @property
    def tp(self) -> Array:
        """Each class's true positives."""
        return self._compute_class_sums().get_tp()

    @property
    def predicted(self) -> Array:
        """The number (or total weight) of predictions of each class."""
        return self._compute_class_sums().get_predicted()

    @property
    def support(self) -> Array:
        """The number (or total weight) of true occurrences of each class."""
        return self._compute_class_sums().get_support()

    @property
    def rows(self) -> int:
        """The number of rows counted."""
        return self._counts.row_count

    @property
    def dropped(self) -> int:
        """The number of rows dropped by ``ignore=`` or ``missing=``."""
        return self._counts.dropped_count

    def __iadd__(self, other: Self) -> Self:
        if not isinstance(other, BaseConfusionMatrix):
            return NotImplemented
        self._counts.merge_from(other._counts)
        return self

    def __add__(self, other: Self) -> Self:
        return self.__copy__().__iadd__(other)

    def __copy__(self) -> Self:
        matrix = object.__new__(type(self))
        matrix._counts = self._counts.copy()
        return matrix

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, BaseConfusionMatrix):
            return NotImplemented
        return self.labels.tolist() == other.labels.tolist() and self._counts.has_same_cells(
            other._counts
        )

    def __getstate__(self) -> dict[str, Any]:
        return add_checksum(serialize_matrix(self._counts))

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        state = parse_state(state, self._SERIALIZED_CLASS_NAME)
        with wrap_deserialization_errors():
            self._counts = deserialize_matrix(state)

    def _make_report(self, beta: Any, labels: Labels = None, exclude: Any = None) -> Report:
        """Return the report of each class, for the pages that show these counts."""
        labels = self._counts.fixed_labels if labels is None else labels
        report = Report(
            self._counts.compute_class_sums(selected=False), beta, labels, exclude, None, 0.0
        )
        report._matrix = self
        return report

    def _format_header(self, labels: Array) -> str:
        sizes = [format_count(len(labels), "label"), format_count(self.rows, "row")]
        dropped = f", {self.dropped:,} dropped" if self.dropped else ""
        return f"{type(self).__name__}: {', '.join(sizes)}{dropped}"


class ConfusionMatrix(BaseConfusionMatrix):
    """Counts of each (truth, prediction) pair. Memory is proportional to the pairs that occur.

    The options apply to every batch.

    Args:
        labels: The classes, in order. By default, all that occur, sorted.
        ignore: See ``fbeta.score``.
        missing: See ``fbeta.score``.
        multilabel: ``False`` to count 2-D input as masks, element by element.

    >>> cm = fbeta.ConfusionMatrix()
    >>> cm.update(["cat", "cat", "dog"], ["cat", "dog", "dog"])
    >>> cm
    ConfusionMatrix: 2 labels, 3 rows
    true/pred  cat  dog
    cat          1    1
    dog          0    1
    >>> (cm + cm).support
    array([4, 2])
    """

    __slots__ = ()
    _SERIALIZED_CLASS_NAME = "ConfusionMatrix"

    def __init__(
        self,
        labels: Labels = None,
        *,
        ignore: Any = None,
        missing: Missing = "raise",
        multilabel: Literal[False] | None = None,
    ) -> None:
        if multilabel:
            raise ValueError("multilabel=True needs a MultilabelConfusionMatrix")
        self._counts = _core.Matrix(
            False, labels, make_label_policy(ignore, missing), multilabel is not None
        )

    def update(
        self,
        y_true: Column,
        y_pred: Column,
        sample_weight: Column | None = None,
        *,
        frequency: Column | None = None,
        multilabel: bool | None = None,
        threads: int | None = None,
    ) -> None:
        """Add one batch of rows. If it raises, the counts are unchanged.

        Args:
            y_true: The true labels.
            y_pred: The predicted labels.
            sample_weight: See ``fbeta.score``.
            frequency: See ``fbeta.count``.
            multilabel: ``False`` to count 2-D input as masks. Not needed if it was passed to the
                constructor.
            threads: See ``fbeta.score``.

        >>> cm = fbeta.ConfusionMatrix(ignore=255)
        >>> cm.update([0, 1, 255], [0, 0, 1])
        >>> cm.rows, cm.dropped
        (2, 1)
        """
        counts = self._counts
        if (
            type(y_true) is np.ndarray is type(y_pred)
            and sample_weight is frequency is multilabel is threads is None
            and counts.try_add_arrays(y_true, y_pred)
        ):
            return
        multilabel = False if multilabel is None and counts.masks else multilabel
        count_input = build_count_input(
            (y_true, y_pred),
            make_weight_column(sample_weight, frequency),
            counts.policy,
            multilabel,
            threads,
        )
        if count_input.multilabel:
            raise ValueError(
                "y_true and y_pred are multilabel; pass them to a MultilabelConfusionMatrix"
            )
        count_input.bind_batch(counts).add()

    def to_numpy(self, normalize: Normalize = None) -> Array:
        """Return the dense square table, with one row per true label.

        Raises an error above 32,768 labels.

        Args:
            normalize: Divide by the support of each class (``"true"``), by its number of
                predictions (``"pred"``) or by all rows (``"all"``). The totals include rows that
                have no cell in the table. ``None`` returns the counts.

        >>> fbeta.count([0, 0, 1], [0, 1, 1]).to_numpy()
        array([[1, 1],
               [0, 1]])
        """
        return self._normalize_table(self._counts.to_dense(None), normalize)

    def _normalize_table(self, table: Array, normalize: Normalize) -> Array:
        if normalize not in (None, "true", "pred", "all"):
            raise ValueError(f"normalize must be 'true', 'pred', 'all' or None, got {normalize!r}")
        if normalize == "pred":
            return divide_or_zero(
                table, np.append(self.predicted, table[:, len(table) :].sum(axis=0))
            )
        if normalize == "all":
            return divide_or_zero(table, self._compute_class_sums().total_weight)
        return table if normalize is None else divide_or_zero(table, self.support[:, None])

    def _build_display_table(self, labels: Array) -> tuple[Array, list[str]]:
        """Return the table of ``labels`` for display, and the name of its extra column, if any.

        The extra column counts predictions that are missing or are not in ``self.labels``.
        """
        table, all_labels = self._counts.to_dense(labels, True), self.labels
        # For a subset of the labels, the extra column also counts the other listed labels.
        if len(labels) < len(all_labels) or not table[:, -1].any():
            return table[:, :-1], []
        unlisted_labels = set(
            self._counts.compute_class_sums(selected=False).labels.tolist()
        ) - set(all_labels.tolist())
        return table, ["other" if unlisted_labels else "no answer"]

    @classmethod
    def from_numpy(cls, matrix: Any, labels: Labels = None) -> Self:
        """Create a confusion matrix from a precomputed table.

        Args:
            matrix: A square table with one row per true label. Floats are treated as weights. A
                pandas frame, such as ``pd.crosstab(truth, prediction)``, provides the labels on its
                axes.
            labels: The label of each row and column. By default, the labels of a frame, or else the
                indices.

        >>> fbeta.ConfusionMatrix.from_numpy([[3, 1], [2, 2]], ["no", "yes"]).support
        array([4, 4])
        """
        result = cls(labels)
        result._counts.merge_from(count_crosstab(matrix, result._counts.fixed_labels))
        return result

    def get_top_confusions(self, max_count: int = 10) -> list[tuple[Any, Any, float]]:
        """Return the most frequent errors as ``(truth, prediction, rows)``, largest first.

        With weights, ``rows`` is the total weight. A missing prediction is ``None``.

        Args:
            max_count: The maximum number of pairs.

        >>> fbeta.count(["a", "a", "b", "b"], ["b", "b", "a", "b"]).get_top_confusions()
        [('a', 'b', 2), ('b', 'a', 1)]
        """
        validate_count(max_count, "max_count")
        entries = self._counts.to_entries()
        truth, pred, row_counts = entries.cells.reshape(-1, 3).T
        totals = row_counts if entries.weights is None else entries.weights[::2]
        errors = np.flatnonzero((truth > 0) & (pred >= 0) & (truth != pred) & (totals > 0))
        largest = errors[np.argsort(-totals[errors], kind="stable")[:max_count]]
        labels = [None, *entries.classes.tolist()]
        return [(labels[truth[cell]], labels[pred[cell]], totals[cell].item()) for cell in largest]

    def to_html(self, title: str | None = None) -> str:
        """Return a self-contained page of the most confused pairs and the worst classes.

        With at most 12 classes, it also shows every cell.

        Args:
            title: The heading of the page.

        >>> "Most confused pairs" in fbeta.count(["a", "b"], ["a", "a"]).to_html()
        True
        """
        sections = [*make_grid_sections(self), *make_confusion_sections(self)]
        if self.rows and len(self.labels):
            sections.append(make_class_section(self._make_report(1.0)))
        return make_page(
            title or "Confusion matrix",
            self._format_header(self.labels).partition(": ")[2],
            sections,
        )

    def _repr_html_(self) -> str:
        return self.to_html()

    def plot(self, ax: Axes | None = None, *, normalize: Normalize = "true") -> Axes:
        """Draw a heat map and return its axes. Requires the ``plot`` extra.

        Args:
            ax: The matplotlib axes to draw on. By default, those of a new figure.
            normalize: How to scale the cells, as in ``to_numpy``.

        >>> fbeta.count([0, 0, 1], [0, 1, 1]).plot().get_ylabel()
        'true label'
        """
        labels = self.labels
        if len(labels) <= MAX_HEAT_MAP_CELLS:
            table, extra_columns = self._build_display_table(labels)
            return plot_heat_map(
                ax, labels, extra_columns, self._normalize_table(table, normalize), table, normalize
            )
        # There are too many classes to draw, so each cell combines `step` adjacent classes.
        entries = self._counts.to_entries()
        classes, cells, weights = entries.classes, entries.cells, entries.weights
        truth, pred, row_counts = cells.reshape(-1, 3).T
        index_by_label = {label: index for index, label in enumerate(labels.tolist())}
        index_by_code = np.array(
            [-1, *(index_by_label.get(label, -1) for label in classes.tolist()), -1]
        )
        step = -(-len(labels) // MAX_HEAT_MAP_CELLS)
        downsampled = ConfusionMatrix(range(len(labels[::step])), ignore=-1)
        downsampled.update(
            index_by_code[truth] // step,
            index_by_code[pred] // step,
            row_counts if weights is None else weights[::2],
        )
        table, extra_columns = downsampled._build_display_table(downsampled.labels)
        return plot_heat_map(
            ax,
            labels[::step],
            extra_columns,
            downsampled._normalize_table(table, normalize),
            table,
            normalize,
            step,
        )

    def __repr__(self) -> str:
        labels = self.labels
        visible_labels = labels[select_end_indices(len(labels), 12)]
        if not len(visible_labels):
            return self._format_header(labels)
        names = [format_label(label, 16) for label in visible_labels.tolist()]
        table, extra_columns = self._build_display_table(visible_labels)
        body = [
            [name, *map(format_number, row)]
            for name, row in zip(names, table.tolist(), strict=True)
        ]
        table_rows = [["true/pred", *names, *extra_columns], *body]
        if len(visible_labels) < len(labels):
            for table_row in table_rows:
                table_row.insert(7, "...")
            table_rows.insert(7, ["..."] * len(table_rows[0]))
        unlisted_row_count = (
            self.rows - self._compute_class_sums().get_support(weighted=False).sum()
        )
        footer = (
            f"\n(not shown: {format_count(unlisted_row_count, 'row')} "
            "whose true label is not listed)"
            if unlisted_row_count
            else ""
        )
        return f"{self._format_header(labels)}\n{format_table(table_rows)}{footer}"


class MultilabelConfusionMatrix(BaseConfusionMatrix):
    """The tp, fn and fp of each label, for indicator matrices, label sets or spans.

    Args:
        labels: The labels, in order. By default, all that occur, sorted. The labels of an indicator
            matrix are its column indices.
        ignore: See ``fbeta.score``.
        missing: See ``fbeta.score``.

    >>> cm = fbeta.MultilabelConfusionMatrix()
    >>> cm.update([[1, 0], [1, 1]], [[1, 0], [0, 1]])
    >>> fbeta.score(cm, average="micro")
    0.8
    """

    __slots__ = ()
    _SERIALIZED_CLASS_NAME = "MultilabelConfusionMatrix"

    def __init__(
        self, labels: Labels = None, *, ignore: Any = None, missing: Missing = "raise"
    ) -> None:
        self._counts = _core.Matrix(True, labels, make_label_policy(ignore, missing), False)

    def update(
        self,
        y_true: Column,
        y_pred: Column,
        sample_weight: Column | None = None,
        *,
        frequency: Column | None = None,
        threads: int | None = None,
    ) -> None:
        """Add one batch of rows. If it raises, the counts are unchanged.

        Args:
            y_true: The true indicator matrix, label sets or spans.
            y_pred: The predicted indicator matrix, label sets or spans.
            sample_weight: See ``fbeta.score``.
            frequency: See ``fbeta.count``.
            threads: See ``fbeta.score``.

        >>> cm = fbeta.MultilabelConfusionMatrix()
        >>> cm.update([[1, 0]], [[1, 1]])
        >>> cm.predicted
        array([1, 1])
        """
        weight = make_weight_column(sample_weight, frequency)
        # An empty list has no column count, but is a valid batch of zero rows.
        batch = [y_true, y_pred, *(weight or ())[:1]]
        if not all(
            isinstance(column, (list, tuple, np.ndarray)) and get_shape(column) == (0,)
            for column in batch
        ):
            count_input = build_count_input(
                (y_true, y_pred), weight, self._counts.policy, True, threads
            )
            count_input.bind_batch(self._counts).add()

    def to_numpy(self) -> Array:
        """Return ``[[tn, fp], [fn, tp]]`` for each label.

        >>> fbeta.count([[1, 0]], [[1, 1]], multilabel=True).to_numpy().tolist()
        [[[0, 0], [0, 1]], [[0, 1], [0, 0]]]
        """
        return self._compute_class_sums().compute_quadrants().reshape(-1, 2, 2)

    def __repr__(self) -> str:
        labels = self.labels
        return f"{self._format_header(labels)} ({format_truncated_list(labels.tolist())})"


def divide_or_zero(table: Array, total: Any) -> Array:
    """Return ``table / total``, with 0 where ``total`` is 0."""
    fractions: Array = np.divide(table, total, out=np.zeros(table.shape), where=total != 0)
    return fractions


def wrap_matrix(counts: _core.Matrix) -> Any:
    """Return ``counts`` as a ``ConfusionMatrix`` or a ``MultilabelConfusionMatrix``."""
    matrix = object.__new__(MultilabelConfusionMatrix if counts.multilabel else ConfusionMatrix)
    matrix._counts = counts
    return matrix
