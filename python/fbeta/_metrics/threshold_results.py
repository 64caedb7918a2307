"""``Threshold`` and ``ThresholdCurve``, and the JSON format of a threshold."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from .. import _core
from .._counts.serialization import validate_format, wrap_deserialization_errors
from .._reports.json_values import to_json_value
from .._reports.plots import plot_threshold_curve
from .._reports.threshold_table import make_threshold_page, make_threshold_table
from .._types import Array, Axes, Label

THRESHOLD_FORMAT = 1
#: The fields of a label or slice that has no positive row, or cannot reach a minimum.
NO_THRESHOLD = {"threshold": math.inf} | dict.fromkeys(("score", "precision", "recall"), math.nan)


class _ThresholdFields(NamedTuple):
    threshold: Any
    score: Any
    precision: Any
    recall: Any


class _ThresholdCurveFields(NamedTuple):
    thresholds: Array
    score: Array
    precision: Array
    recall: Array
    beta: float


def set_attributes[T](result: T, **attributes: Any) -> T:
    """Set ``attributes`` on the named tuple ``result``, without adding fields, and return it."""
    vars(result).update(attributes)
    return result


class Threshold(_ThresholdFields):
    """A threshold and the metrics of ``y_score >= threshold``.

    Each field is a float, or an array with one element per label for 2-D input.
    """

    @property
    def bound(self) -> Any:
        """An upper bound on F-beta at any threshold. It exceeds ``score`` only if quantized."""
        return vars(self).get("_bound", self.score)

    @property
    def labels(self) -> list[str] | None:
        """The column name for each threshold, or ``None`` if the input had no column names."""
        return vars(self).get("_labels")

    @property
    def pos_label(self) -> Label:
        """The label that ``at_least`` predicts for ``y_score >= threshold``."""
        return vars(self).get("_pos_label", 1)

    @property
    def neg_label(self) -> Label:
        """The label that ``at_least`` predicts for lower scores, or ``None`` if unknown."""
        neg_label = vars(self).get("_neg_label")
        return {0: 1, 1: 0}.get(self.pos_label) if neg_label is None else neg_label

    def to_dict(self) -> dict[str, Any]:
        """Return the fields and labels as strict JSON, which docs/formats.md describes.

        >>> fbeta.best_threshold([0, 1], [0.25, 0.75]).to_dict()["threshold"]
        0.75
        """
        numbers = {
            name: to_json_value(np.asarray(getattr(self, name), np.float64).tolist(), "Infinity")
            for name in (*self._fields, "bound")
        }
        labels = {"labels": self.labels, "pos_label": self.pos_label, "neg_label": self.neg_label}
        return {"format": THRESHOLD_FORMAT, **numbers, **labels}

    @classmethod
    def from_dict(cls, d: Mapping[str, Any]) -> Self:
        """Restore a threshold from the result of ``to_dict``.

        Args:
            d: The saved dict. If it is invalid or has a newer format, ``ValueError`` is raised.

        >>> best = fbeta.best_threshold([0, 1], [0.25, 0.75])
        >>> fbeta.Threshold.from_dict(best.to_dict()) == best
        True
        """
        validate_format(d, THRESHOLD_FORMAT)
        with wrap_deserialization_errors("thresholds"):
            *fields, bound = (_number_from_json(d[name]) for name in (*cls._fields, "bound"))
            labels = None if d["labels"] is None else list(d["labels"])
            shapes = {np.shape(field) for field in (*fields, bound, *filter(None, [labels]))}
            if len(shapes) > 1 or np.isnan(fields[0]).any():
                raise ValueError("threshold is null, or the fields differ in length")
            pos_label = _core.parse_label_array([d["pos_label"]], "pos_label").item()
            return set_attributes(
                cls(*fields),
                _bound=bound,
                _labels=labels,
                _pos_label=pos_label,
                _neg_label=d["neg_label"],
            )

    def to_html(self, title: str | None = None) -> str:
        """Return a self-contained page of the threshold, or of each label's.

        Args:
            title: The heading of the page.

        >>> "0.75" in fbeta.best_threshold([0, 1], [0.25, 0.75]).to_html()
        True
        """
        rows = np.array(self).reshape(4, -1).T.tolist()
        names = self.labels or (range(len(rows)) if np.ndim(self.threshold) else [self.pos_label])
        items = [((name,), row) for name, row in zip(names, rows, strict=True)]
        return make_threshold_page(title, make_threshold_table(["Label"], items))

    def _replace(self, /, **changes: Any) -> Self:
        return set_attributes(super()._replace(**changes), **vars(self))

    __replace__ = _replace


class ThresholdCurve(_ThresholdCurveFields):
    """The metrics of ``y_score >= threshold`` at each distinct score, in ascending order."""

    @property
    def best(self) -> Threshold:
        """The optimum, equal to the result of ``best_threshold``."""
        if not len(self.score):
            return Threshold(**NO_THRESHOLD)
        best_score = self.score.max()
        best_index = np.flatnonzero(
            self.score >= best_score - abs(best_score) * _core.TIE_TOLERANCE
        )[-1]
        threshold, *metrics = (field[best_index].item() for field in self[:4])
        threshold = _core.lower_threshold(threshold, self.thresholds)
        return set_attributes(Threshold(threshold, *metrics), **vars(self))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot the three curves and the optimum, and return the axes. Needs the ``plot`` extra.

        Args:
            ax: The matplotlib axes to draw on. The default is a new figure.

        >>> fbeta.threshold_curve([0, 1, 1], [0.9, 0.5, 0.4]).plot().get_xlabel()
        'threshold'
        """
        return plot_threshold_curve(ax, self)


def _number_from_json(saved: Any) -> Any:
    if isinstance(saved, list):
        return np.array(list(map(_number_from_json, saved)), np.float64)
    return math.nan if saved is None else float(saved)
