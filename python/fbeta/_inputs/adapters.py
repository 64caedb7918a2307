"""Adapters from each supported container to a form that the core reads without copying."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import ndarray

from .. import _core
from .._libraries import get_frame_columns, is_arrow, is_dask, is_instance_of, is_subclass_of
from .._types import Column
from .wrapper import Wrapper

_PRIMITIVE_ARROW_TYPES = ("bool", "int", "uint", "float", "double")
_DLPACK_HOST_DEVICES = (1, 3)  # the CPU, and memory pinned for CUDA
#: In a list of arrays, those with more elements than this are viewed; smaller ones are copied.
_MAX_COPIED_ELEMENTS = 256


def adapt_column(values: Column, argument: str) -> Any:
    """Return ``values`` as an array, a flat list or a ``_core.Column``, sharing its memory.

    ``argument`` is the parameter name to use in error messages.
    """
    container_type: type = type(values)
    if container_type is _core.Column or (container_type is ndarray and not values.dtype.hasobject):
        return values
    return _select_adapter(container_type)(values, argument)


def adapt_typed_column(values: Column, argument: str) -> Any:
    """Same as ``adapt_column``, but an Arrow type such as a date is kept as ``Column.key_type``."""
    if is_instance_of(values, "pandas.arrays", "ArrowExtensionArray"):
        values = values.__arrow_array__()
    is_arrow_array = is_instance_of(values, "pyarrow", "Array", "ChunkedArray") or is_instance_of(
        values, "polars", "Series"
    )
    if is_arrow_array and str(getattr(values, "dtype", "")) != "Object":
        values = _core.Column.from_arrow(values, argument, True)
    return adapt_column(values, argument)


@functools.lru_cache(256)
def _select_adapter(container_type: Any) -> Callable[[Any, str], Any]:
    """Return the adapter for a type. Cached, as the checks cost more than a small score call."""
    if issubclass(container_type, (list, tuple)):
        return _adapt_sequence
    if issubclass(container_type, Wrapper):
        return lambda wrapper, argument: wrapper._to_core_column(argument)
    if is_subclass_of(container_type, "numpy.ma", "MaskedArray"):
        return _adapt_masked
    if issubclass(container_type, ndarray):
        return _adapt_array
    if is_subclass_of(container_type, "pandas", "Series", "Index"):
        return lambda series, argument: adapt_column(series.array, argument)
    if is_subclass_of(container_type, "pandas.api.extensions", "ExtensionArray"):
        return _select_pandas_adapter(container_type)
    if is_subclass_of(container_type, "pandas", "DataFrame"):
        return _adapt_pandas_frame
    if hasattr(container_type, "__dask_graph__"):
        return _adapt_xarray_or_reject_dask
    if is_subclass_of(container_type, "duckdb", "DuckDBPyRelation") or is_subclass_of(
        container_type, "polars", "LazyFrame"
    ):
        return _reject_lazy_query
    if is_subclass_of(container_type, "polars", "DataFrame") or is_subclass_of(
        container_type, "pyarrow", "Table", "RecordBatch"
    ):
        return _adapt_arrow_frame
    if is_subclass_of(container_type, "pyarrow", "ChunkedArray", "Array") or is_subclass_of(
        container_type, "polars", "Series"
    ):
        return _adapt_arrow
    if is_subclass_of(container_type, "datasets.arrow_dataset", "Column"):
        return _adapt_dataset_column
    if is_subclass_of(container_type, "scipy.sparse", "sparray", "spmatrix"):
        return _adapt_sparse
    if is_subclass_of(container_type, "torch", "Tensor"):
        return _adapt_torch
    return _adapt_array_like


def _adapt_array(array: Any, argument: str) -> Any:
    array = np.asarray(array)
    return (
        _adapt_sequence(array, argument) if array.dtype.kind == "O" and array.ndim == 1 else array
    )


def _adapt_masked(array: Any, argument: str) -> Any:
    values, mask = np.asarray(array), np.ma.getmask(array)
    return values if mask is np.ma.nomask else _core.Column.from_masked(values, mask, argument)


def _adapt_xarray_or_reject_dask(values: Any, argument: str) -> Any:
    if is_dask(values):
        raise TypeError(
            f"{argument} is a Dask collection, which only the counting, scoring and report "
            "functions accept; call .compute() on it first"
        )
    return adapt_column(values.data, argument)


def _reject_lazy_query(_: Any, argument: str) -> Any:
    raise TypeError(
        f"{argument} is a query, which would run once per column and may return the rows in "
        "different orders; pass the whole query to fbeta.count_table"
    )


def _adapt_dataset_column(values: Any, argument: str) -> Any:
    if (
        not is_instance_of(values.source, "datasets", "Dataset")
        or values.source.format["type"] == "custom"
    ):
        return adapt_column(list(values), argument)
    return adapt_column(
        values.source.select_columns(values.column_name).with_format("arrow")[:][0], argument
    )


def _adapt_arrow_frame(frame: Any, argument: str) -> Any:
    columns = get_frame_columns(frame)
    if len(columns) == 1:
        return adapt_column(columns[0], argument)
    array = (
        np.asarray(frame) if is_instance_of(frame, "polars", "DataFrame") else np.array(columns).T
    )
    return (
        array if _has_only_safe_floats(array) else np.array(list(map(_to_list, columns)), object).T
    )


def _adapt_arrow(array: Any, argument: str) -> Any:
    # Exporting a chunk takes more time and memory than copying a hundred numbers does.
    has_small_chunks = (
        is_instance_of(array, "pyarrow", "ChunkedArray")
        and 1 < array.num_chunks >= len(array) / 128
    )
    if (
        has_small_chunks
        and not array.null_count
        and str(array.type).startswith(_PRIMITIVE_ARROW_TYPES)
    ):
        return array.to_numpy()
    if str(getattr(array, "dtype", "")) == "Object":  # Polars exports these as pointers
        return adapt_column(array.to_list(), argument)
    return _core.Column.from_arrow(array, argument)


def _to_list(array: Any) -> Any:
    return array.to_pylist() if hasattr(array, "to_pylist") else array.to_list()


def find_first_value(values: Any) -> Any:
    """Return the first of ``values`` that is not missing, or ``None``."""
    return next((value for value in values if not is_missing(value)), None)


def is_missing(value: Any) -> bool:
    is_nan = isinstance(value, (float, np.floating)) and value != value
    return bool(is_nan) or _core.is_null(value)


def _adapt_sequence(values: Any, argument: str) -> Any:
    if not len(values) or type(values[0]) in (int, str):
        return values
    first_value = find_first_value(values)
    if isinstance(first_value, Wrapper):
        raise TypeError(f"{argument} is a list of wrappers; wrap the whole list once instead")
    if isinstance(first_value, (set, frozenset)):
        return _core.wrap_label_sets(_core.Column.from_ragged(values, argument), False, argument)
    if not getattr(first_value, "ndim", isinstance(first_value, (list, tuple))):
        return values
    if hasattr(first_value, "ndim") and (
        not isinstance(first_value, ndarray) or first_value.size > _MAX_COPIED_ELEMENTS
    ):
        return _adapt_array_rows(values, argument)
    has_masked_rows = any(
        _select_adapter(container_type) is _adapt_masked
        for container_type in set(map(type, values))
    )
    try:
        array = np.ma.stack(values) if has_masked_rows else np.array(list(values))
    except ValueError, RuntimeError:  # RuntimeError: tensors that require grad
        return adapt_ragged_rows(values, argument)
    # numpy converts numbers that are mixed with strings to strings.
    is_lossless = has_masked_rows or (array.dtype.kind in "biuf" and _has_only_safe_floats(array))
    return adapt_column(array, argument) if is_lossless else np.array(list(values), dtype=object)


def _adapt_array_rows(arrays: Any, argument: str) -> Any:
    """Return a column in which each of ``arrays`` is one row."""
    if any(getattr(array, "ndim", 0) == 0 for array in arrays):
        return _core.Column.from_ragged(arrays, argument)
    if len({tuple(array.shape) for array in arrays}) == 1 and all(
        hasattr(array, "__dlpack__") for array in arrays
    ):
        return _core.Column.concatenate(
            (adapt_column(array[None], argument) for array in arrays), False, argument
        )
    return _core.Column.concatenate(
        (adapt_column(array, argument) for array in arrays), True, argument
    )


def adapt_ragged_rows(values: Any, argument: str) -> Any:
    """Same as ``adapt_column``, but Python lists are kept as rows of any length."""
    if is_instance_of(values, "pandas", "Series") and values.dtype == object:
        values = values.to_numpy()
    if not isinstance(values, (list, tuple)) and not (
        type(values) is ndarray and values.dtype == object and values.ndim == 1
    ):
        return adapt_column(values, argument)
    first_value = find_first_value(values)
    should_view = (
        getattr(first_value, "ndim", 0) > 1
        or np.prod(getattr(first_value, "shape", 0)) > _MAX_COPIED_ELEMENTS
        or is_instance_of(first_value, "numpy.ma", "MaskedArray")
    )
    return (
        _adapt_array_rows(values, argument)
        if should_view
        else _core.Column.from_ragged(values, argument)
    )


def _select_pandas_adapter(container_type: type) -> Callable[[Any, str], Any]:
    # The Arrow export of pandas needs pyarrow and copies, so each backing array is unwrapped.
    if is_subclass_of(container_type, "pandas", "Categorical"):
        return _adapt_categorical
    if is_subclass_of(container_type, "pandas.arrays", "ArrowExtensionArray"):
        return lambda array, argument: _adapt_arrow(array.__arrow_array__(), argument)
    if is_subclass_of(
        container_type, "pandas.arrays", "IntegerArray", "FloatingArray", "BooleanArray"
    ):
        return lambda array, argument: _core.Column.from_masked(array._data, array._mask, argument)
    return _adapt_array


def _adapt_categorical(array: Any, argument: str) -> Any:
    categories = array.categories
    if categories.dtype.kind in "mMO":  # as objects, their errors name the row and the argument
        return _core.Column.from_codes(array.codes, categories.to_numpy(object), argument)
    return _core.Column.from_codes(array.codes, adapt_column(categories, argument), argument)


def _adapt_pandas_frame(frame: Any, argument: str) -> Any:
    if frame.shape[1] == 1:
        return adapt_column(frame.iloc[:, 0], argument)
    array = frame.to_numpy()
    has_single_dtype = frame.dtypes.nunique() == 1 and isinstance(frame.dtypes.iloc[0], np.dtype)
    return array if has_single_dtype or _has_only_safe_floats(array) else frame.to_numpy(object)


def _has_only_safe_floats(array: Any) -> bool:
    """Return whether ``array`` has no float of 2**53 or more, which may be a rounded integer."""
    return array.dtype.kind != "f" or not (np.abs(array) >= np.float64(2**53)).any()


def _adapt_sparse(matrix: Any, argument: str) -> Any:
    if matrix.ndim != 2:
        raise ValueError(
            f"{argument} is sparse and {matrix.ndim}-D; a sparse input is a 2-D indicator matrix"
        )
    if matrix.format == "coo":
        # tocsr() would sum duplicate entries, which would create a second positive value.
        order = np.argsort(matrix.row, kind="stable")
        row_offsets = np.append(0, np.bincount(matrix.row, minlength=matrix.shape[0]).cumsum())
        return _core.Column.from_csr(
            matrix.shape, row_offsets, matrix.col[order], matrix.data[order], argument
        )
    matrix = matrix.tocsr()
    return _core.Column.from_csr(matrix.shape, matrix.indptr, matrix.indices, matrix.data, argument)


def _make_device_error(argument: str) -> ValueError:
    return ValueError(
        f"{argument} is on a GPU or another device; move it to the CPU first, as with .cpu()"
    )


def _adapt_torch(tensor: Any, argument: str) -> Any:
    torch = sys.modules["torch"]
    if tensor.is_meta:
        raise ValueError(f"{argument} is on the meta device, so it has no values")
    if tensor.layout != torch.strided:
        raise ValueError(
            f"{argument} is a sparse tensor; pass a scipy sparse matrix or .to_dense()"
        )
    if tensor.is_floating_point() and tensor.element_size() == 1:
        tensor = tensor.to(torch.bfloat16)  # represents every float8 value exactly
    if tensor.dtype == torch.bfloat16:
        return _core.Column.reinterpret(tensor.detach().view(torch.int16).numpy(force=True), True)
    return tensor.numpy(force=True)


def _adapt_array_like(values: Any, argument: str) -> Any:
    if is_arrow(values):
        return _core.Column.from_arrow(values, argument)
    # JAX cannot export a sharded array through DLPack, and numpy cannot import bfloat16.
    if hasattr(values, "__dlpack__") and not hasattr(values, "sharding"):
        if values.__dlpack_device__()[0] not in _DLPACK_HOST_DEVICES:
            raise _make_device_error(argument)
        return np.from_dlpack(values)
    if hasattr(values, "__array__") or hasattr(values, "__array_interface__"):
        return _adapt_array(values, argument)
    try:
        return np.asarray(memoryview(values))
    except TypeError:
        if isinstance(values, Sequence) and not isinstance(values, str):
            return _adapt_sequence(list(values), argument)
    raise TypeError(
        f"{argument} must be an array, a series or a list with a value for each row, "
        f"got {type(values).__name__}"
    )


def get_shape(adapted: Any) -> tuple[int, ...]:
    """Return the shape of a result of ``adapt_column``."""
    return (len(adapted),) if isinstance(adapted, (list, tuple)) else adapted.shape


def contains_objects(adapted: Any) -> bool:
    """Return whether a result of ``adapt_column`` is a 1-D sequence of Python objects."""
    return isinstance(adapted, (list, tuple)) or (
        isinstance(adapted, ndarray) and adapted.dtype.kind == "O" and adapted.ndim == 1
    )


def contains_booleans(adapted: Any) -> bool:
    """Return whether a result of ``adapt_column`` is boolean; the core returns 0 and 1."""
    if contains_objects(adapted):
        return isinstance(find_first_value(adapted), (bool, np.bool_))
    return _core.get_dtype_code(adapted) == "b"


def is_collection(value: Any) -> bool:
    return (
        hasattr(value, "__len__")
        and not isinstance(value, (str, bytes))
        and getattr(value, "ndim", 1) > 0
    )


def count_rows(values: Column) -> int:
    """Return the length of the first axis of a container, or 1 for a scalar."""
    if getattr(values, "shape", None):
        return int(values.shape[0])
    return len(values) if hasattr(values, "__len__") else 1
