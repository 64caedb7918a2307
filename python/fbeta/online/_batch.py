"""Counting the batch of ``update_many``, whose labels may be any hashable values."""

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._errors import get_error_detail
from .._inputs.adapters import adapt_column, contains_booleans, contains_objects, get_shape
from .._inputs.alignment import align_columns
from .._inputs.rows import DEFAULT_POLICY
from .._inputs.wrapper import Wrapper
from .._libraries import get_column_names, get_frame_columns, is_instance_of
from .._options import WeightColumn
from .._types import Array, Column

#: The errors of the core for labels that River accepts: None, tuples, fractions and mixed types.
_UNSUPPORTED_LABEL_ERRORS = {
    _core.ErrorKind[name] for name in ("VALUE", "MIXED_KINDS", "FRACTION", "INFINITE", "MISSING")
}


class BatchCounts(NamedTuple):
    counts: _core.Matrix
    #: Converts the array of the classes of ``counts`` to the labels that ``update`` would get.
    decode_classes: Callable[[Array], list[Any]]


def count_batch(y_true: Column, y_pred: Column, w: Column | None) -> BatchCounts:
    """Return the counts of a batch, from the core alone if it supports the labels."""
    y_true, y_pred, w = align_columns(
        {"y_true": _squeeze_column(y_true), "y_pred": _squeeze_column(y_pred), "w": w}, 2
    ).columns.values()
    weight = None if w is None else WeightColumn(adapt_column(w, "w"), "w")
    columns = _adapt_label_column(y_true, "y_true"), _adapt_label_column(y_pred, "y_pred")
    if any(len(shape) > 1 and shape[1:] != (1,) for shape in map(get_shape, columns)):
        raise ValueError(
            "y_true and y_pred must have one label per sample, "
            f"got shapes {[get_shape(column) for column in columns]}; flatten them"
        )
    if not any(map(_contains_bytes, columns)) and not any(map(_has_bytes_dtype, (y_true, y_pred))):
        try:
            return _count_core_labels(columns, weight)
        except ValueError as error:
            detail = get_error_detail(error)
            if detail.argument == "w" or detail.kind not in _UNSUPPORTED_LABEL_ERRORS:
                raise
    return _count_hashable_labels([_to_object_list(y_true), _to_object_list(y_pred)], weight)


def _adapt_label_column(values: Column, argument: str) -> Any:
    """Same as ``adapt_column``, but a tuple or a frozenset is one label, not several."""
    if isinstance(values, (list, tuple)):
        return values
    if getattr(values, "dtype", None) == np.dtype(object) and not np.ma.is_masked(values):
        return np.asarray(values)
    return adapt_column(values, argument)


def _count_columns(columns: tuple[Any, ...], weight: WeightColumn | None) -> _core.Matrix:
    return _core.CountInput(columns, weight, DEFAULT_POLICY, None, None).count_matrix()


def _count_core_labels(columns: tuple[Any, ...], weight: WeightColumn | None) -> BatchCounts:
    counts = _count_columns(columns, weight)
    is_boolean = all(map(contains_booleans, columns))

    def decode_classes(labels: Array) -> list[Any]:
        return [
            bool(label) if is_boolean and label in (0, 1) else label for label in labels.tolist()
        ]

    return BatchCounts(counts, decode_classes)


def _count_hashable_labels(
    label_lists: list[list[Any]], weight: WeightColumn | None
) -> BatchCounts:
    """Encode the labels as integers in Python, and count those."""
    try:
        labels = dict.fromkeys(itertools.chain(*label_lists))
    except TypeError as error:
        raise TypeError(f"y_true and y_pred must contain hashable labels: {error}") from None
    code_by_class: dict[Any, int] = {}
    code_by_label = {
        label: code_by_class.setdefault(_core.normalize_missing_label(label), len(code_by_class))
        for label in labels
    }
    code_columns = tuple(
        np.fromiter(map(code_by_label.__getitem__, values), np.intp, len(values))
        for values in label_lists
    )
    class_by_code = list(code_by_class)
    return BatchCounts(
        _count_columns(code_columns, weight),
        lambda codes: [class_by_code[code] for code in codes.tolist()],
    )


def _contains_bytes(column: Any) -> bool:
    """Return whether ``column`` has a ``bytes`` label that the core would read as a string."""
    first_label = (
        next(iter(column), None) if isinstance(column, (list, tuple, np.ndarray)) else None
    )
    if isinstance(first_label, str) and contains_objects(column):
        return any(issubclass(label_type, bytes) for label_type in set(map(type, column)))
    return isinstance(first_label, bytes)


def _has_bytes_dtype(values: Column) -> bool:
    """Return whether ``values`` is an Arrow or Polars binary column, or a categorical of bytes."""
    dtype = getattr(values, "dtype", getattr(values, "type", None))
    if is_instance_of(dtype, "pandas", "CategoricalDtype"):
        return _contains_bytes(np.asarray(values.dtype.categories))
    return not isinstance(dtype, np.dtype) and "binary" in str(dtype).lower()


def _squeeze_column(values: Column) -> Column:
    """Return the only column of a one-column frame or array, and other ``values`` unchanged."""
    if len(get_column_names(values) or ()) == 1:
        return get_frame_columns(values)[0]
    return values[:, 0] if isinstance(values, np.ndarray) and values.shape[1:] == (1,) else values


def _to_object_list(values: Column) -> list[Any]:
    """Return ``values`` as a list of Python objects."""
    if isinstance(values, Wrapper):
        values = np.asarray(values)
    is_pandas = is_instance_of(values, "pandas", "Series", "Index") or is_instance_of(
        values, "pandas.api.extensions", "ExtensionArray"
    )
    if is_pandas and values.dtype.kind != "f":  # a null may be NaN, so convert it to None
        return [
            None if is_null else label
            for label, is_null in zip(values.tolist(), values.isna(), strict=True)
        ]
    for method_name in ("to_pylist", "to_list", "tolist"):
        if hasattr(values, method_name):
            return list(getattr(values, method_name)())
    return list(values)
