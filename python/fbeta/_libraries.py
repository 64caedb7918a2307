"""Optional libraries: recognizing their objects, reading their frames, and importing them.

Recognition imports nothing. If a library created the object, it is already in ``sys.modules``.
"""

import functools
import importlib
import sys
from typing import Any


@functools.lru_cache(4096)
def is_subclass_of(container_type: Any, module: str, *class_names: str) -> bool:
    """A cached false stays valid: no type derives from a library that is not yet imported."""
    library = sys.modules.get(module)
    return library is not None and any(
        issubclass(container_type, getattr(library, name, ())) for name in class_names
    )


def is_instance_of(values: object, module: str, *class_names: str) -> bool:
    container_type: type = type(values)
    return is_subclass_of(container_type, module, *class_names)


def is_dask(values: Any) -> bool:
    # xarray's classes define this method even if they are not backed by Dask.
    return hasattr(type(values), "__dask_graph__") and (
        not is_instance_of(values, "xarray", "DataArray", "Variable")
        or values.__dask_graph__() is not None
    )


def is_arrow(values: object) -> bool:
    return hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_c_stream__")


def is_sparse(values: object) -> bool:
    return is_instance_of(values, "scipy.sparse", "sparray", "spmatrix")


def is_spark(values: object) -> bool:
    return is_instance_of(values, "pyspark.sql", "DataFrame") or is_instance_of(
        values, "pyspark.sql.connect.dataframe", "DataFrame"
    )


def get_column_names(frame: Any) -> list[Any] | None:
    """Return the column names of ``frame``, or ``None`` if it is not an in-memory table."""
    if is_instance_of(frame, "pandas", "DataFrame") or is_instance_of(frame, "polars", "DataFrame"):
        return list(frame.columns)
    return (
        list(frame.schema.names)
        if is_instance_of(frame, "pyarrow", "Table", "RecordBatch")
        else None
    )


def get_frame_columns(frame: Any) -> list[Any]:
    """Return the columns of a pandas, Polars or pyarrow table."""
    if is_instance_of(frame, "pandas", "DataFrame"):
        return [column for _, column in frame.items()]
    return list(
        frame.get_columns() if is_instance_of(frame, "polars", "DataFrame") else frame.columns
    )


def select_frame_columns(frame: Any, indices: list[int]) -> Any:
    """Return the columns at ``indices`` of a pandas, Polars or pyarrow table."""
    if is_instance_of(frame, "pandas", "DataFrame"):
        return frame.iloc[:, indices]
    return (
        frame[:, indices] if is_instance_of(frame, "polars", "DataFrame") else frame.select(indices)
    )


def import_optional_module(module: str, extra: str) -> Any:
    """Import an optional ``module``. The error names the ``extra`` that installs it, if any."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        remedy = f"install it, or fbeta with its extra: fbeta[{extra}]" if extra else "install it"
        raise ImportError(f"{module.partition('.')[0]} is required; {remedy}") from error
