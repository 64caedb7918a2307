"""``argmax``: the class with the highest score in each row."""

from numbers import Integral
from typing import Any

import numpy as np

from ... import _core
from ..._errors import format_truncated_list
from ..._types import Column, Labels
from . import device
from .base import ModelOutput
from .score_arrays import adapt_score_matrix, is_all_missing, make_missing_labels


def _reject_model_output_tuple(scores: Any, axis: int | None) -> None:
    """Reject a tuple of a model's several outputs, which would be read as a tuple of rows."""
    if not (isinstance(scores, tuple) and scores and getattr(scores[0], "ndim", 0) > 1):
        return
    class_axis = -1 if axis is None else axis - (axis > 0)
    shapes = [tuple(getattr(output, "shape", ())) for output in scores]
    layouts = {(len(shape), shape[class_axis:][:1]) for shape in shapes}
    if len(layouts) > 1 or (axis is None and len(set(shapes)) == 1):
        raise ValueError(
            f"scores is a tuple of arrays with the shapes {format_truncated_list(shapes)}; "
            "if it is a model's outputs, pass the logits alone, as in predictions[0], "
            "or else pass a list and axis="
        )


def _unnest_arrays(values: Any) -> Any:
    """Convert a column of 2-D cells, which pandas nests as arrays, to a list of arrays."""
    if getattr(values, "dtype", None) is not np.dtype(object) or values.ndim != 1:
        return values
    first_row = next((row for row in values if isinstance(row, np.ndarray) and len(row)), None)
    if first_row is None or not isinstance(first_row[0], np.ndarray):
        return values
    return [
        np.array(list(row)).reshape(len(row), *first_row[0].shape)
        if isinstance(row, np.ndarray) and row.ndim == 1
        else row
        for row in values
    ]


class Argmax(ModelOutput):
    def __init__(self, scores: Column, axis: int | None, classes: Any) -> None:
        if axis is not None and (isinstance(axis, bool) or not isinstance(axis, Integral)):
            raise TypeError(f"axis must be an integer, got {type(axis).__name__}")
        _reject_model_output_tuple(scores, axis)
        super().__init__(scores, classes)
        self.axis = axis
        if isinstance(getattr(scores, "shape", None), tuple) and len(scores.shape) > 1:
            self._resolve_axis(scores.shape, "scores")

    def _get_alignment_names(self) -> list[Any] | None:
        return None if self.axis in (0, -2) else super()._get_alignment_names()

    def _resolve_axis(self, shape: tuple[int, ...], argument: str) -> int:
        """Validate the class axis against ``shape``, and return it as a non-negative index."""
        if self.axis is None and len(shape) > 2:
            raise ValueError(
                f"{argument} has shape {tuple(shape)}; "
                "specify which axis has the classes, such as axis=1 or axis=-1"
            )
        axis = -1 if self.axis is None else int(self.axis)
        if not -len(shape) <= axis < len(shape):
            raise ValueError(
                f"axis={axis} is out of range for {argument}, which has shape {tuple(shape)}"
            )
        if len(shape) < 2 or shape[axis] < 2:
            raise ValueError(
                f"{argument} has one score per row, whose argmax is always 0; "
                "use fbeta.at_least(scores, threshold)"
            )
        self._validate_class_count(shape[axis], argument)
        return axis % len(shape)

    def _decode_indices(self, argument: str) -> _core.Column:
        if device.is_device_tensor(self.values):
            axis = self._resolve_axis(self.values.shape, argument)
            return device.decode_argmax(self.values, axis, argument)
        values = _unnest_arrays(self.values)
        if (
            isinstance(values, (list, tuple))
            and values
            and getattr(values[0], "ndim", 0) > 1
            and len({np.shape(row_scores) for row_scores in values}) > 1
        ):
            # Each sentence or image is a separate array.
            row_axis = -1 if self.axis is None else self.axis - (self.axis > 0)
            return _core.Column.concatenate(
                (
                    Argmax(row_scores, row_axis, self.classes)._decode_indices(argument)
                    for row_scores in values
                ),
                True,
                argument,
            )
        scores = adapt_score_matrix(values, argument)
        if is_all_missing(scores):
            return make_missing_labels(scores.shape[:1], argument)
        if self.axis not in (0, -2):
            self._validate_column_names(argument)
        return _core.make_argmax_column(
            scores, self._resolve_axis(scores.shape, argument), argument
        )


def argmax(scores: Column, axis: int | None = None, *, classes: Labels = None) -> Argmax:
    """Wrap ``scores`` as the class with the highest score, for use in place of labels.

    Nothing is copied. Ties go to the first class, and a row with a NaN or a null is missing.

    Args:
        scores: Probabilities or logits, with two or more dimensions.
        axis: The axis of the classes. Optional for 2-D ``scores``, where it defaults to the last.
        classes: The label of each index along ``axis``: a sequence, or a mapping such as
            ``id2label``. By default the labels are the indices.

    >>> fbeta.score([0, 1], fbeta.argmax([[0.4, 0.3, 0.3], [0.2, 0.45, 0.35]]), average="macro")
    1.0
    """
    return Argmax(scores, axis, classes)
