"""Adapting a model's scores, in any container, for the core's decoders."""

from typing import Any

import numpy as np

from ... import _core
from ..._libraries import get_column_names, get_frame_columns, is_instance_of, is_sparse
from ..._types import Array, Column
from ..adapters import adapt_column


def adapt_scores(values: Column, argument: str) -> Any:
    """Return ``values`` as a numeric array or ``_core.Column`` that shares their memory."""
    if isinstance(values, str):
        raise TypeError(
            f"{argument} wraps the name {values!r}, which only count_table takes; pass the scores"
        )
    if len(get_column_names(values) or ()) > 1:
        is_single_block = (
            is_instance_of(values, "pandas", "DataFrame")
            and values.iloc[:2].to_numpy().dtype.kind == "f"
            and np.shares_memory(values.iloc[:2].to_numpy(), values.iloc[:2, 0].to_numpy())
        )
        return (
            values.to_numpy()
            if is_single_block
            else _core.stack_columns(
                [adapt_column(column, argument) for column in get_frame_columns(values)], argument
            )
        )
    if is_sparse(values):
        raise ValueError(
            f"{argument} is sparse, which only at_least and top_k take; pass .toarray()"
        )
    scores = adapt_column(values, argument)
    if isinstance(scores, np.ndarray) and (
        scores.dtype.kind in "biu" or scores.dtype.char in "efd"
    ):
        return scores
    dense = _core.Column.from_dense(scores, argument)
    return (
        dense
        if isinstance(scores, _core.Column) or _core.get_dtype_code(dense) != "O"
        else dense.to_floats().reshape(dense.shape)
    )


def adapt_score_matrix(values: Column, argument: str) -> Any:
    """Same as ``adapt_scores``, but reject rows of different lengths."""
    scores = adapt_scores(values, argument)
    if getattr(scores, "is_ragged", False):
        raise ValueError(
            f"{argument} has rows of different lengths; each row needs a score for each class"
        )
    return scores


def is_all_missing(scores: Any) -> bool:
    """Return whether ``scores`` is a batch of null rows, whose number of classes is unknown."""
    shape = scores.shape
    if shape[1:] not in ((), (1,)):
        return False
    return not shape[0] or bool(
        np.isnan(_core.Column.from_dense(scores, "scores").to_floats()).all()
    )


def make_missing_labels(shape: tuple[int, ...], argument: str) -> _core.Column:
    return _core.Column.from_masked(np.zeros(shape, np.int64), np.ones(shape, bool), argument)


def to_canonical_csr(matrix: Any, argument: str) -> Any:
    """Return a sparse ``matrix`` in CSR format, with duplicate entries added up."""
    # scipy's own kernels trust the indices, so they are validated first, on a copy.
    try:
        matrix = matrix.copy()
        if matrix.format in ("csr", "csc", "bsr"):
            matrix.check_format(full_check=True)
            # scipy skips this check if the last offset is 0 or less.
            if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
                raise ValueError("indptr must not decrease")
    except ValueError as error:
        raise ValueError(f"{argument} is a corrupt sparse matrix: {error}") from None
    matrix = matrix.tocsr()
    matrix.sum_duplicates()
    return matrix


def select_score_columns(values: Column, indices: list[int], argument: str) -> Any:
    """Return the columns at ``indices`` of scores that are not a frame."""
    if is_sparse(values):
        return values.tocsr()[:, indices]
    scores = adapt_score_matrix(values, argument)
    if is_all_missing(scores):
        return scores
    if scores.shape[1:] != (len(indices),):
        raise ValueError(
            f"classes has {len(indices)} names, but {argument} has shape {scores.shape}"
        )
    columns = [
        _core.Column.from_dense(scores, argument).select_last_axis(index) for index in indices
    ]
    if None in columns:
        return (
            _core.Column.from_dense(scores, argument).to_floats().reshape(scores.shape)[:, indices]
        )
    return _core.stack_columns(columns, argument)


def round_to_score_dtype(thresholds: Array, dtype_code: str) -> Array:
    """Return float64 ``thresholds`` rounded to the precision of scores of ``dtype_code``."""
    if dtype_code not in "eEf":
        return thresholds
    with np.errstate(over="ignore"):
        rounded = thresholds.astype(np.float16 if dtype_code == "e" else np.float32)
    if dtype_code == "E":  # bfloat16: round to nearest, ties to even
        bits = rounded.view(np.uint32)
        rounded = (
            ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).astype(np.uint32).view(np.float32)
        )
    return rounded.astype(np.float64)


def restore_printed_scores(thresholds: Array, dtype_code: str) -> Array:
    """Replace each of ``thresholds`` that is a printed score of ``dtype_code`` by that score.

    The float32 that prints as 0.7 is less than 0.7. A threshold that was found on scores of this
    dtype never exceeds the score that it rounds to, so its decisions on them do not change.
    """
    rounded, restored = round_to_score_dtype(thresholds, dtype_code), thresholds.copy()
    for index in np.flatnonzero((rounded < thresholds) & np.isfinite(rounded)):
        mantissa, exponent = np.format_float_scientific(thresholds[index]).split("e")
        last_digit_unit = 10.0 ** (int(exponent) - len(mantissa.partition(".")[2]))
        if thresholds[index] - rounded[index] < min(last_digit_unit, 1):
            restored[index] = rounded[index]
    return restored
