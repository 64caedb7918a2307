"""Factories that put a list of labels in each supported container.

A factory returns None if its container cannot store the labels exactly.
"""

import array

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa


def _cast_exactly(values, dtype):
    try:
        with np.errstate(all="ignore"):
            ndarray = np.array([0 if v is None else v for v in values], dtype)
    except OverflowError, ValueError:
        return None
    return ndarray if ndarray.tolist() == [0 if v is None else v for v in values] else None


def _make_unaligned(ndarray):
    records = np.zeros(len(ndarray), [("pad", "u1"), ("value", ndarray.dtype)])
    records["value"] = ndarray
    return records["value"]


def _make_read_only(ndarray):
    ndarray.flags.writeable = False
    return ndarray


LAYOUTS = {
    "contiguous": lambda ndarray: ndarray,
    "strided": lambda ndarray: np.repeat(ndarray, 3)[::3],
    "reversed": lambda ndarray: ndarray[::-1].copy()[::-1],
    "swapped": lambda ndarray: ndarray.astype(ndarray.dtype.newbyteorder()),
    "unaligned": _make_unaligned,
    "column": lambda ndarray: ndarray[:, None],
    "read-only": _make_read_only,
}


def _make_numpy_factory(dtype, layout):
    def make_container(values):
        is_missing = [v is None for v in values]
        ndarray = (
            _cast_exactly(values, dtype)
            if dtype not in "US"
            else np.array([(v or "").encode() if dtype == "S" else v or "" for v in values], dtype)
        )
        if ndarray is None or not any(is_missing):
            return None if ndarray is None else LAYOUTS[layout](ndarray)
        if ndarray.dtype.kind == "f":
            return LAYOUTS[layout](np.where(is_missing, np.nan, ndarray).astype(dtype))
        ndarray = LAYOUTS[layout](ndarray)
        return np.ma.array(ndarray, mask=np.reshape(is_missing, ndarray.shape))

    return make_container


class Tensor:
    """A tensor that implements only the DLPack protocol."""

    def __init__(self, values, device=1):
        self.values, self.device = values, device

    def __dlpack__(self, **options):
        return self.values.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device, 0


def _make_arrow_array(values, arrow_type):
    return pa.array(values, arrow_type)


def _make_arrow_slice(values, arrow_type):
    return pa.array([values[-1]] * 3 + values + [values[0]], arrow_type)[3:-1]


def _make_arrow_chunks(values, arrow_type):
    return pa.chunked_array(
        [_make_arrow_slice(values[i : i + 3], arrow_type) for i in range(0, len(values), 3)]
        + [pa.array([], arrow_type)]
    )


def _make_arrow_dictionary(values, arrow_type):
    """Return chunks with separate dictionaries, whose entries include duplicates and nulls."""
    chunks = []
    for start in range(0, len(values), 4):
        chunk = values[start : start + 4]
        indices = [None if v is None and i % 2 else len(chunk) - 1 - i for i, v in enumerate(chunk)]
        chunks.append(
            pa.DictionaryArray.from_arrays(
                pa.array(indices, pa.int8()), pa.array(chunk[::-1] + values[:2], arrow_type)
            )
        )
    return pa.chunked_array(chunks)


def _make_categorical(values, unused_category):
    categories = list(dict.fromkeys(v for v in reversed(values) if v is not None))
    return pd.Series(
        pd.Categorical.from_codes(
            [-1 if v is None else categories.index(v) for v in values],
            pd.Index([*categories, unused_category], dtype=object),
        )
    )


def _restrict_to_dtype(dtype, make_container, nulls=True):
    return lambda values: (
        make_container(values)
        if _cast_exactly(values, dtype) is not None and (nulls or None not in values)
        else None
    )


def _make_arrow_factories(arrow_type, convert=lambda value: value):
    builders = {
        "array": _make_arrow_array,
        "slice": _make_arrow_slice,
        "chunks": _make_arrow_chunks,
        "dictionary": _make_arrow_dictionary,
    }
    return {
        f"arrow {arrow_type} {layout}": lambda values, build=build: build(
            [v if v is None else convert(v) for v in values], arrow_type
        )
        for layout, build in builders.items()
    }


_OBJECTS = {
    "list": list,
    "tuple": tuple,
    "object array": lambda values: np.array(values, object),
    "pandas object": lambda values: pd.Series(
        [pd.NA if v is None else v for v in values], dtype=object
    ),
}

NUMBERS = {
    **_OBJECTS,
    **{
        f"{dtype} {layout}": _make_numpy_factory(dtype, layout)
        for dtype in ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
        for layout in LAYOUTS
    },
    **{
        name: _restrict_to_dtype(dtype, make_container)
        for dtype, convert in [
            ("?", bool),
            ("i1", int),
            ("u2", int),
            ("i8", int),
            ("u8", int),
            ("f4", float),
        ]
        for name, make_container in _make_arrow_factories(
            pa.from_numpy_dtype(np.dtype(dtype)), convert
        ).items()
    },
    "numpy scalars": _restrict_to_dtype(
        "i8", lambda values: [v if v is None else np.int64(v) for v in values]
    ),
    "pandas": _restrict_to_dtype(
        "i8", lambda values: pd.Series(values, index=range(len(values), 0, -1)), nulls=False
    ),
    "pandas Int64": _restrict_to_dtype("i8", lambda values: pd.Series(values, dtype="Int64")),
    "pandas boolean": _restrict_to_dtype("?", lambda values: pd.array(values, dtype="boolean")),
    "pandas arrow": _restrict_to_dtype(
        "i8", lambda values: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values, pa.int64())))
    ),
    "pandas frame": _restrict_to_dtype(
        "i8", lambda values: pd.DataFrame({"a": pd.array(values, dtype="Int64")})
    ),
    "pandas categorical": lambda values: _make_categorical(values, 0.5),
    "polars": _restrict_to_dtype("i8", lambda values: pl.Series(values, dtype=pl.Int64)),
    "polars sliced booleans": _restrict_to_dtype(
        "?",
        lambda values: pl.Series([True] * 5 + [v if v is None else bool(v) for v in values])[5:],
    ),
    "buffer": _restrict_to_dtype("i4", lambda values: array.array("i", values), nulls=False),
    "dlpack": _restrict_to_dtype("i8", lambda values: Tensor(np.array(values, "i8")), nulls=False),
}

STRINGS = {
    **_OBJECTS,
    **{
        f"{dtype} {layout}": _make_numpy_factory(dtype, layout)
        for dtype in "US"
        for layout in LAYOUTS
    },
    **_make_arrow_factories(pa.string()),
    **_make_arrow_factories(pa.large_string()),
    **_make_arrow_factories(pa.string_view()),
    "pandas str": lambda values: pd.Series(values, dtype="str"),
    "pandas python string": lambda values: pd.Series(values, dtype="string[python]"),
    "pandas index": lambda values: pd.Index(values, dtype="str"),
    "pandas categorical": lambda values: _make_categorical(values, "unused"),
    "polars": lambda values: pl.Series(values, dtype=pl.String),
    "polars categorical": lambda values: pl.Series(values, dtype=pl.Categorical),
    "polars enum": lambda values: pl.Series(
        values, dtype=pl.Enum(sorted({*values, "unused"} - {None}, reverse=True))
    ),
    "StringDType": lambda values: np.array(values, np.dtypes.StringDType(na_object=None)),
}
