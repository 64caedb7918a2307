"""The confusion matrix that online metrics share."""

import collections
import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import islice
from typing import Any

from .. import _core
from .._counts.serialization import validate_format, wrap_deserialization_errors
from .._reports.formatting import select_end_indices
from .._types import Array, Column
from ._base import Metric
from ._batch import count_batch

#: The index of each count of one class. The first four are its quadrants.
_TN, _FP, _FN, _TP, _SUPPORT = range(5)


class _Weights(dict[Any, float]):
    """Weights by label. A label that is not a key reads as 0 and is not inserted."""

    def __missing__(self, label: Hashable) -> float:
        return 0.0


def _export_entries(
    matrix: _core.OnlineMatrix,
) -> tuple[list[Any], list[tuple[int, int, int, list[float]]]]:
    """Return the classes, and ``(truth, pred, sample_count, terms)`` for each cell.

    ``truth`` and ``pred`` are class indices. The exact sum of ``terms`` is the weight of the cell.
    """
    classes, integers, floats = matrix._export_flat_entries()
    cells, terms = integers.reshape(-1, 4).tolist(), iter(floats.tolist())
    return classes.tolist(), [
        (truth, pred, sample_count, list(islice(terms, term_count)))
        for truth, pred, sample_count, term_count in cells
    ]


class ConfusionMatrix(Metric, _core.OnlineMatrix):
    """The exact weight of each (truth, prediction) pair, with River's interface.

    Labels are any hashable values. A class is present while it has samples. ``fbeta.score``,
    ``per_class`` and ``report`` accept this matrix.

    Args:
        classes: Accepted for compatibility with River. It has no effect, there or here.

    >>> cm = ConfusionMatrix()
    >>> cm.update_many(["cat", "cat", "dog"], ["cat", "dog", "dog"])
    >>> cm["cat"]["dog"], cm.support("cat"), fbeta.score(cm, pos_label="dog", beta=0)
    (1.0, 2.0, 0.5)
    """

    def __init__(self, classes: Iterable[Hashable] | None = None) -> None:
        pass  # the Rust base class allocates the state in __new__

    def update_many(self, y_true: Column, y_pred: Column, w: Column | None = None) -> None:
        """Add a batch of samples atomically: on an error, no sample is added.

        Args:
            y_true: The true labels, in any container that ``fbeta.count`` accepts.
            y_pred: The predicted labels.
            w: A weight for each sample.
        """
        self._add_batch(*count_batch(y_true, y_pred, w))

    def merge(self, other: Any) -> None:
        """Add the samples of ``other``.

        Args:
            other: A metric or a matrix from ``fbeta.online``.
        """
        matrix = other.cm if isinstance(other, _core.OnlineMetric) else other
        if not isinstance(matrix, _core.OnlineMatrix):
            raise TypeError(
                f"other must be a metric or a matrix from fbeta.online, got {type(other)}"
            )
        self._add_entries(*_export_entries(matrix))

    def __reduce__(self) -> tuple[Any, ...]:
        classes, entries = _export_entries(self)
        return type(self), (), {"format": 1, "classes": classes, "entries": entries}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        validate_format(state, newest=1)
        with wrap_deserialization_errors():
            if len(set(state["classes"])) != len(state["classes"]):
                raise ValueError("classes contains a duplicate label")
            self._add_entries(state["classes"], state["entries"])

    @property
    def classes(self) -> list[Any]:
        """The labels that have samples, sorted if they are comparable."""
        classes: list[Any] = self._compute_class_sums().labels.tolist()
        return classes

    @property
    def n_samples(self) -> int:
        return self._compute_class_sums().row_count

    @property
    def total_weight(self) -> float:
        return self._compute_class_sums().total_weight

    def _get_weights_by_label(self, get_weights: Callable[[_core.ClassSums], Array]) -> _Weights:
        sums = self._compute_class_sums()
        return _Weights(zip(sums.labels.tolist(), get_weights(sums).tolist(), strict=True))

    @property
    def sum_row(self) -> Mapping[Any, float]:
        """The total weight of each true label."""
        return self._get_weights_by_label(_core.ClassSums.get_support)

    @property
    def sum_col(self) -> Mapping[Any, float]:
        """The total weight of each predicted label."""
        return self._get_weights_by_label(_core.ClassSums.get_predicted)

    @property
    def data(self) -> Mapping[Any, Mapping[Any, float]]:
        """A copy of the cells, by truth and then by prediction."""
        classes, entries = _export_entries(self)
        data: dict[Any, _Weights] = collections.defaultdict(_Weights)
        for truth, pred, _, terms in entries:
            data[classes[truth]][classes[pred]] = math.fsum(terms)
        return data

    def __getitem__(self, y_true: Hashable) -> Mapping[Any, float]:
        predictions, weights = self._get_row(y_true)
        return _Weights(zip(predictions.tolist(), weights.tolist(), strict=True))

    # Without this, iteration would call __getitem__ with 0, 1, 2 and so on without end.
    __iter__ = None

    def true_positives(self, label: Hashable) -> float:
        """Return the total weight for which ``label`` is both the truth and the prediction.

        Args:
            label: The class.
        """
        return self._get_class_counts(label)[_TP]

    def false_negatives(self, label: Hashable) -> float:
        """Return the total weight for which ``label`` is the truth but not the prediction.

        Args:
            label: The class.
        """
        return self._get_class_counts(label)[_FN]

    def false_positives(self, label: Hashable) -> float:
        """Return the total weight for which ``label`` is the prediction but not the truth.

        Args:
            label: The class.
        """
        return self._get_class_counts(label)[_FP]

    def support(self, label: Hashable) -> float:
        """Return the total weight for which ``label`` is the truth.

        Args:
            label: The class.
        """
        return self._get_class_counts(label)[_SUPPORT]

    def true_negatives(self, label: Hashable) -> float:
        """Return the total weight for which ``label`` is neither the truth nor the prediction.

        Args:
            label: The class.
        """
        return self._get_class_counts(label)[_TN]

    def _sum_quadrant(self, quadrant_index: int) -> float:
        """Return the sum over all classes of the count at ``quadrant_index``, such as ``_TP``."""
        return math.fsum(self._compute_class_sums().compute_quadrants()[quadrant_index::4])

    @property
    def total_true_negatives(self) -> float:
        return self._sum_quadrant(_TN)

    @property
    def total_false_positives(self) -> float:
        return self._sum_quadrant(_FP)

    @property
    def total_false_negatives(self) -> float:
        return self._sum_quadrant(_FN)

    @property
    def total_true_positives(self) -> float:
        return self._sum_quadrant(_TP)

    def __repr__(self) -> str:
        """Return the table in River's format, truncated to 40 classes."""
        classes = self.classes
        visible_classes = [classes[index] for index in select_end_indices(len(classes), 40)]
        lines = [["", *map(str, visible_classes)]]
        for truth in visible_classes:
            row = self[truth]
            lines.append([str(truth), *(f"{int(row[pred]):,}" for pred in visible_classes)])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        aligned_rows = [
            map(str.ljust, lines[0], widths, strict=True),
            *(map(str.rjust, line, widths, strict=True) for line in lines[1:]),
        ]
        table = (
            "\n".join("   ".join(cells) + "  " for cells in aligned_rows) if visible_classes else ""
        )
        return (
            table
            if len(visible_classes) == len(classes)
            else f"{table}\n({len(visible_classes)} of {len(classes):,} classes)"
        )
