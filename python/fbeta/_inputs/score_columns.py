"""Aligning binary truth with its scores, and splitting both by label."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._libraries import is_sparse
from .._options import WeightColumn
from .._types import Column
from .adapters import adapt_column, get_shape
from .alignment import align_columns, find_label_names

#: Columns per tile when a row-major array is transposed. One tile row fills a cache line.
_TRANSPOSE_TILE_COLUMNS = 16
#: Rows per tile, so that a tile stays in the cache while it is transposed.
_TRANSPOSE_TILE_ROWS = 1024


class ScoreColumns(NamedTuple):
    """Binary truth and its scores, aligned and adapted for the core."""

    truth: Any
    scores: Any
    weight: WeightColumn | None
    label_names: list[str] | None


def reject_label_columns(truth_shape: tuple[int, ...], multilabel: bool | None) -> None:
    """Reject input with a column for each label, whose labels ``ScoreCounts`` would merge."""
    if multilabel or (multilabel is None and len(truth_shape) == 2 and truth_shape[1] > 1):
        raise ValueError(
            f"y_true has shape {truth_shape}, but ScoreCounts are for one label; count each "
            "column separately, or pass multilabel=False to count all elements together"
        )


def align_score_columns(
    y_true: Column,
    y_score: Column,
    weight: WeightColumn | None,
    require_equal_indexes: bool = True,
    keys: Sequence[Column] = (),
) -> ScoreColumns:
    if is_sparse(y_score):
        raise ValueError("y_score is sparse, but every row needs a score; pass y_score.toarray()")
    columns = {"y_true": y_true, "y_score": y_score} | (
        {weight.argument_name: weight.values} if weight else {}
    )
    aligned = align_columns(
        columns | {f"by[{index}]": key for index, key in enumerate(keys)},
        2,
        None,
        require_equal_indexes,
    )
    truth, scores, *weight_values = map(
        adapt_column, map(aligned.columns.get, columns), columns, strict=True
    )
    truth, scores = (
        _core.Column.from_dense(column, argument) if getattr(column, "is_ragged", False) else column
        for column, argument in zip((truth, scores), columns, strict=False)
    )
    truth_shape, score_shape = get_shape(truth), get_shape(scores)
    if len(truth_shape) == 1 and len(score_shape) == 2 and score_shape[1] > 1:
        raise ValueError(
            f"y_score has {score_shape[1]} columns but y_true has one; pass the positive class's, "
            "such as y_score[:, 1], or y_true as an indicator matrix"
        )
    # Columns that have the same names are now in the order of y_true; others kept their order.
    score_names = find_label_names([aligned.columns["y_score"]])
    label_names = score_names or aligned.label_names
    return ScoreColumns(
        truth, scores, weight and weight._replace(values=weight_values[0]), label_names
    )


def iterate_label_columns(matrix: Any) -> Iterator[Any]:
    """Yield each column of a 2-D ``matrix``, with a tiled transpose if it is row-major."""
    if isinstance(matrix, _core.Column):
        if matrix.select_last_axis(0) is not None:
            yield from map(matrix.select_last_axis, range(matrix.shape[1]))
            return
        matrix = matrix.to_floats().reshape(matrix.shape)
    for first_column in range(0, matrix.shape[1], _TRANSPOSE_TILE_COLUMNS):
        block = matrix[:, first_column : first_column + _TRANSPOSE_TILE_COLUMNS]
        if abs(block.strides[0]) > abs(block.strides[1]):
            row_major_block, block = block, np.empty(block.shape, block.dtype, order="F")
            for first_row in range(0, len(row_major_block), _TRANSPOSE_TILE_ROWS):
                tile_rows = slice(first_row, first_row + _TRANSPOSE_TILE_ROWS)
                block[tile_rows] = row_major_block[tile_rows]
        yield from block.T
