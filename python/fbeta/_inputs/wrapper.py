"""The base class of ``argmax``, ``label_sets`` and the other wrappers of a column."""

import abc
import copy
from typing import Any, Self

from .._libraries import get_column_names, select_frame_columns


class Wrapper(abc.ABC):
    """Specifies how to decode ``values``: a container or, in ``count_table``, a column name."""

    values: Any
    #: The nesting depth of one row of ``values``; 0 for a scalar.
    _row_depth = 1
    #: Whether a row decodes to several labels.
    _multilabel = False
    #: Whether a row is a collection of its labels.
    _is_label_sets = False
    #: The names of the indicator columns, if they were passed explicitly.
    _column_names: list[str] | None = None

    @abc.abstractmethod
    def _to_core_column(self, argument: str) -> Any:
        """Return the decoded labels, in the form that ``adapt_column`` returns."""

    def _resolve_layout(self, multilabel: bool | None, argument: str) -> Self:
        """Return this wrapper with any option decided that depends on the shape of ``values``."""
        return self

    def _get_alignment_names(self) -> list[Any] | None:
        """Return the column names by which ``values`` is matched with the other arguments."""
        return self._column_names or get_column_names(unwrap_values(self))

    def _select_columns(self, indices: list[int], argument: str) -> Self:
        """Return this wrapper over the columns at ``indices``."""
        return rewrap_values(self, select_frame_columns(unwrap_values(self), indices))  # type: ignore[no-any-return]

    def _infer_class_names(
        self, label_names: list[str] | None, others: dict[str, Any], argument: str
    ) -> Self:
        """Return this wrapper with the classes or column names that the ``others`` imply."""
        return self

    def _to_engine_expression(self, narwhals: Any, column_name: str, dtype: Any) -> Any:
        """Return an expression that decodes ``column_name`` to one value per row, or ``None``."""
        return None

    def _from_engine_values(self, values: Any) -> Any:
        """Return the labels that correspond to ``values`` from ``_to_engine_expression``."""
        return values

    def __repr__(self) -> str:
        values_text = (
            repr(self.values)
            if isinstance(self.values, (str, Wrapper))
            else f"<{type(self.values).__name__}>"
        )
        return f"{type(self).__name__}({values_text})"

    def _with_values(self, values: Any) -> Self:
        """Return a copy of this wrapper over ``values``."""
        wrapper = copy.copy(self)
        wrapper.values = values
        return wrapper


def unwrap_values(values: Any) -> Any:
    return unwrap_values(values.values) if isinstance(values, Wrapper) else values


def get_wrapper_option(values: Any, name: str) -> Any:
    """Return the attribute ``name`` of a wrapper, or ``None`` if there is none."""
    return getattr(values, name, None) if isinstance(values, Wrapper) else None


def parse_class_id(key: Any) -> Any:
    """Return a key of ``id2label`` as an integer. Configs read from JSON have string ids."""
    return int(key) if isinstance(key, str) and key.isdigit() else key


def rewrap_values(template: Any, values: Any) -> Any:
    """Return ``values`` inside copies of the wrappers of ``template``, if it has any."""
    return (
        template._with_values(rewrap_values(template.values, values))
        if isinstance(template, Wrapper)
        else values
    )
