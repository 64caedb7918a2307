"""The base class of ``argmax``, ``at_least`` and ``top_k``, which decode scores to labels."""

import abc
import copy
from collections.abc import Mapping
from numbers import Real
from typing import Any, Self

import numpy as np

from ... import _core
from ..._errors import format_truncated_list
from ..._libraries import get_column_names, is_sparse
from ..._types import Array, Column
from ..adapters import adapt_column
from ..wrapper import Wrapper, parse_class_id


class ModelOutput(Wrapper):
    #: The numpy type of the decoded values, before ``classes`` names them.
    _decoded_dtype: type = np.intp

    def __init__(self, scores: Column, classes: Any) -> None:
        self.values, self.classes = scores, None if classes is None else list_classes(classes)

    @abc.abstractmethod
    def _decode_indices(self, argument: str) -> _core.Column:
        """Return the decoded class indices, before ``classes`` maps them to labels."""

    def _to_core_column(self, argument: str) -> Any:
        return self._from_engine_values(self._decode_indices(argument))

    def _from_engine_values(self, values: Any) -> Any:
        return (
            values
            if self.classes is None
            else _core.Column.from_codes(adapt_column(values, "scores"), self.classes, "classes")
        )

    def _get_alignment_names(self) -> list[Any] | None:
        return super()._get_alignment_names() if self.classes is None else None

    def _infer_class_names(
        self, label_names: list[str] | None, others: dict[str, Any], argument: str
    ) -> Self:
        if self.classes is not None:
            return self
        for other_argument, other in others.items():
            if (label := _find_string_label(other, other_argument)) is not None:
                return self._bind_string_classes(label, other, other_argument, argument)
        return self

    def _bind_string_classes(
        self, label: str, other: Any, other_argument: str, argument: str
    ) -> Self:
        """Take the column names as the classes, since ``other`` has the string ``label``."""
        names = get_column_names(self.values) or []
        if names and all(isinstance(name, str) for name in names):
            if label in names or not set(names).isdisjoint(_list_labels(other, other_argument)):
                return self._with_classes(names)
            raise ValueError(
                f"{other_argument} has labels such as {label!r}, but none is among the columns "
                f"of {argument}, {format_truncated_list(names)}; "
                "pass classes= with the label of each column"
            )
        raise ValueError(
            f"{other_argument} has strings such as {label!r}, but {argument} gives numbers; "
            "pass classes= to the wrapper to name them"
        )

    def _with_classes(self, classes: Any) -> Self:
        wrapper = copy.copy(self)
        wrapper.classes = list_classes(classes)
        return wrapper

    def _validate_column_names(self, argument: str) -> None:
        """Reject a frame whose column names contradict ``classes`` or the column indices."""
        if (names := get_column_names(self.values)) is None:
            return
        if self.classes is not None:
            reject_reordered_classes(self.classes.tolist(), names, argument)
            return
        class_ids = list(map(parse_class_id, names))
        if all(isinstance(class_id, Real) for class_id in class_ids) and class_ids != [
            *range(len(names))
        ]:
            raise ValueError(
                f"{argument} has the columns {format_truncated_list(names)}, which are not their "
                "indices; pass classes= with the label of each column, "
                f"or classes=range({len(names)})"
            )

    def _validate_class_count(self, class_count: int, argument: str) -> None:
        if self.classes is not None and len(self.classes) != class_count:
            raise ValueError(
                f"classes has {len(self.classes)} entries, but {argument} has {class_count} scores "
                "per row; name each column once"
            )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """Return the labels. If any is missing, the dtype is object and it is ``None``."""
        if is_sparse(self.values):
            raise ValueError("scores is sparse, so its labels cannot be converted to a dense array")
        wrapper = self._resolve_layout(None, "scores")
        class_indices = wrapper._decode_indices("scores")
        if class_indices.is_ragged:
            raise ValueError("scores has rows of different lengths, which cannot form an array")
        floats = class_indices.to_floats().reshape(class_indices.shape)
        is_missing = np.isnan(floats)
        has_missing = is_missing.any()
        floats = np.where(is_missing, 0, floats) if has_missing else floats
        labels: Array = floats.astype(self._decoded_dtype)
        if wrapper.classes is not None:
            labels = np.array(wrapper.classes.tolist())[labels.astype(np.intp)]
        return np.asarray(np.where(is_missing, None, labels) if has_missing else labels, dtype)  # type: ignore[call-overload]

    def __len__(self) -> int:
        return int(self._decode_indices("scores").shape[0])


def _find_string_label(column: Any, argument: str) -> str | None:
    """Return the first label of a column of labels or label sets, if it is a string."""
    if isinstance(column, Wrapper) and not column._is_label_sets:
        classes = column.classes if isinstance(column, ModelOutput) else None
        label = None if classes is None else classes[0]
    elif isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        label = None
    else:
        label = _core.find_first_label(adapt_column(column, argument))
    return label if isinstance(label, str) else None


def _list_labels(column: Any, argument: str) -> list[Any]:
    """Return the distinct labels of a column of labels or label sets."""
    adapted, policy = adapt_column(column, argument), _core.LabelPolicy(None, "drop")
    labels: list[Any] = (
        _core.CountInput((adapted, adapted), None, policy, None, None)
        .count_matrix()
        .labels.tolist()
    )
    return labels


def reject_reordered_classes(classes: list[Any], names: list[Any], argument: str) -> None:
    if classes != names and set(classes) == set(names) and names != [*range(len(names))]:
        raise ValueError(
            f"classes is {format_truncated_list(classes)}, but {argument} has these columns in "
            f"the order {format_truncated_list(names)}; pass classes in the order of the columns"
        )


def list_classes(classes: Any) -> Array:
    if isinstance(classes, Mapping):
        label_by_id = {parse_class_id(key): label for key, label in classes.items()}
        if set(label_by_id) != set(range(len(classes))):
            raise ValueError(
                f"classes must map each column's number, 0 to {len(classes) - 1}, to its label, "
                "as id2label does"
            )
        classes = [label_by_id[column] for column in range(len(classes))]
    if isinstance(classes, (str, bytes, set, frozenset)) or not hasattr(classes, "__iter__"):
        raise TypeError(
            f"classes must be a sequence or a mapping of labels, got {type(classes).__name__}"
        )
    labels = list(classes.tolist() if hasattr(classes, "tolist") else classes)
    _core.parse_label_array(dict.fromkeys(labels), "classes")
    return np.fromiter(labels, object, len(labels))
