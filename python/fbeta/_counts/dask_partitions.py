"""Map-reduce of a ``CountTask`` over Dask collections.

The cost is O(rows), and the reduction tree has depth O(log partitions)::

    split the rows at the partition boundaries of every input
    partial_counts = [task(row_range) for each row_range]
    while several remain: merge them in groups of _FAN_IN
"""

import functools
import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._errors import prefix_errors
from .._inputs.adapters import adapt_column, count_rows
from .._inputs.rows import build_count_input
from .._inputs.score_columns import reject_label_columns
from .._inputs.wrapper import rewrap_values, unwrap_values
from .._libraries import import_optional_module, is_dask, is_instance_of, is_sparse
from .task import CountTask, merge_counts, validate_counts

_FAN_IN = 8
#: Matches the task names of shuffles and joins, whose row order may differ between runs.
_UNORDERED_TASK_PATTERN = re.compile(
    r"(disk|task|simple|p2p)-?shuffle|shuffle-(transfer|barrier|p2p|partition)|hash-?join|broadcastjoin"
)


class PartitionStart(NamedTuple):
    """The position of a partition in its collection, for error messages."""

    partition_index: int
    #: ``None`` if the lengths of the earlier partitions are unknown.
    first_row: int | None = None


def count_delayed(task: CountTask, inputs: list[Any]) -> Any:
    """Return a ``Delayed`` of the result of ``task`` for all rows of ``inputs``."""
    argument_names = task.list_arguments()
    columns = [
        _to_sliceable(unwrap_values(values), argument)
        for values, argument in zip(inputs, argument_names, strict=True)
    ]
    wrappers = [rewrap_values(values, None) for values in inputs]
    task = _resolve_multilabel(task, wrappers, columns)
    shares_partitions = _have_same_partitions(columns)
    task = task._replace(threads=task.threads or 1, require_equal_indexes=shares_partitions)
    count = functools.partial(_count_partition, task, wrappers)
    if shares_partitions:
        partial_counts = count_partitions(columns, count)
    else:
        _require_fixed_order(columns, argument_names)
        # Masks keep their chunks on the trailing axes if all inputs can be chunked identically.
        # Otherwise each block is rechunked to contain complete rows.
        keep_trailing_chunks = (
            not _has_wrapper(wrappers)
            and not task.multilabel
            and all(is_instance_of(values, "dask.array", "Array") for values in columns)
            and columns[0].ndim > 1
        )
        if keep_trailing_chunks:
            count = functools.partial(_count_partition, task._replace(multilabel=False), wrappers)
        partial_counts = [
            _make_delayed(count)(*arguments)
            for arguments in _iterate_aligned_blocks(columns, argument_names, keep_trailing_chunks)
        ]
        if keep_trailing_chunks and task.multilabel is None and columns[0].ndim > 2:
            # A block may contain only part of axis 1, so the one-hot check uses a corner of the
            # array that spans that axis.
            corner = columns[0][
                (slice(None), slice(None), *[slice(32)] * (columns[0].ndim - 3))
            ].blocks[0]
            partial_counts[0] = _make_delayed(_reject_one_hot)(
                partial_counts[0], corner.map_blocks(_slice_rows, slice(1), meta=corner._meta)
            )
    return _make_delayed(_validate_merged_counts)(merge_delayed(partial_counts))


def _make_delayed(function: Any, **options: Any) -> Any:
    return import_optional_module("dask", "dask").delayed(function, **options)


def merge_delayed(partial_counts: list[Any]) -> Any:
    while len(partial_counts) > 1:
        partial_counts = [
            _make_delayed(_merge_partial_counts)(*partial_counts[start : start + _FAN_IN])
            for start in range(0, len(partial_counts), _FAN_IN)
        ]
    return partial_counts[0]


def _merge_partial_counts(*partial_counts: Any) -> Any:
    """Return the sum of ``partial_counts``, in which an empty partition is ``None``."""
    return functools.reduce(merge_counts, partial_counts)


def count_partitions(frames: Sequence[Any], count: Callable[..., Any]) -> list[Any]:
    """Return a delayed ``count`` of each partition of ``frames``, which are co-aligned."""
    from dask.dataframe.dask_expr import new_collection

    # One graph for all columns: in separate graphs, a shuffle could order each differently.
    boxed = frames[0].map_partitions(
        _count_boxed,
        *frames[1:],
        count=count,
        meta=(None, object),
        align_dataframes=False,
        enforce_metadata=False,
    )
    # Simplifying leaves unused columns unread. Optimising further would fuse each column's files
    # into different partitions.
    boxes = new_collection(boxed.expr.simplify().lower_completely()).to_delayed(
        optimize_graph=False
    )
    return [_make_delayed(_unbox_counts)(box) for box in boxes]


def _count_partition(
    task: CountTask, wrappers: list[Any], start: PartitionStart, *columns: Any
) -> Any:
    partition_index, rows_before = start
    with prefix_errors(f"partition {partition_index}" if rows_before is None else ""):
        return (
            task(list(map(rewrap_values, wrappers, columns, strict=True)), rows_before or 0)
            if count_rows(columns[0]) or count_rows(columns[1])
            else None
        )


def _count_boxed(*columns: Any, count: Any, partition_info: Any = None) -> Any:
    # Boxed in a list, since pandas would unpack Slices, which is a Mapping.
    return import_optional_module("pandas", "dask").Series(
        [[count(PartitionStart(partition_info["number"]), *columns)]]
    )


def _unbox_counts(box: Any) -> Any:
    return box.iloc[0][0]


def _reject_one_hot(counts: Any, corner: Any) -> Any:
    """Return ``counts``, or raise if ``corner`` is one-hot encoded."""
    build_count_input((corner, corner))
    return counts


def _validate_merged_counts(counts: Any) -> Any:
    if counts is None:
        raise ValueError("y_true and y_pred are empty; pass at least one row")
    return validate_counts(counts)


def _to_sliceable(values: Any, argument: str) -> Any:
    if is_instance_of(values, "xarray", "DataArray"):
        values = values.data
    if is_dask(values) and not hasattr(values, "ndim"):
        raise TypeError(f"{argument} must be a Dask array or series, got {type(values).__name__}")
    if is_sparse(values):
        return values.tocsr()
    if is_dask(values) or isinstance(values, (list, tuple)) or hasattr(values, "iloc"):
        return values
    adapted = adapt_column(values, argument)
    return adapted if isinstance(adapted, (np.ndarray, list, tuple)) else values


def _is_dask_frame(values: Any) -> bool:
    return is_instance_of(values, "dask.dataframe", "Series", "DataFrame", "Index")


def _resolve_multilabel(task: CountTask, wrappers: list[Any], columns: list[Any]) -> CountTask:
    """Return ``task`` with ``multilabel`` inferred from the full shapes of ``columns``.

    It cannot be inferred per block, since a block may have a single column.
    """
    shapes = [
        np.shape(values[:1])[1:]
        if isinstance(values, (list, tuple))
        else tuple(getattr(values, "shape", ())[1:])
        for values in columns[:2]
    ]
    if any(is_sparse(getattr(values, "_meta", values)) for values in columns[:2]):
        return task._replace(multilabel=task.multilabel is not False)
    for wrapper, shape in zip(wrappers, shapes, strict=False):
        if getattr(wrapper, "axis", None) in (0, -1 - len(shape)):
            raise ValueError(
                "the first axis of a Dask array must be its rows; transpose the scores"
            )
    if task.pos_label is not None:
        reject_label_columns((0, *shapes[0]), task.multilabel)
    if task.pos_label is not None or not all(shapes) or _has_wrapper(wrappers):
        return task
    empty_arrays = [np.empty((0, *shape)) for shape in shapes]
    return (
        task._replace(multilabel=True)
        if build_count_input(tuple(empty_arrays), multilabel=task.multilabel).multilabel
        else task
    )


def _have_same_partitions(columns: Sequence[Any]) -> bool:
    """Return whether all ``columns`` come from one frame and have the same partitions."""
    if (
        not all(map(_is_dask_frame, columns))
        or len({(column.npartitions, column.divisions) for column in columns}) > 1
    ):
        return False
    from dask.dataframe.dask_expr._expr import are_co_aligned

    return bool(are_co_aligned(*(column.expr for column in columns)))


def _require_fixed_order(columns: list[Any], argument_names: list[str]) -> None:
    for values, argument in zip(columns, argument_names, strict=True):
        graph = values.__dask_graph__() if is_dask(values) else {}
        if any(
            _UNORDERED_TASK_PATTERN.search(task_name)
            for task_name in {
                str(key[0] if isinstance(key, tuple) else key).lower() for key in graph
            }
        ):
            raise ValueError(
                f"{argument} comes from a Dask merge or shuffle, "
                "whose row order may differ between runs; "
                "pass the frame to fbeta.count_table, or plain columns of it, or persist() it first"
            )


def _iterate_aligned_blocks(
    columns: list[Any], argument_names: list[str], keep_trailing_chunks: bool
) -> Iterator[tuple[Any, ...]]:
    """Yield ``(start, *blocks)`` for each row range within one partition of every input."""
    arrays = [values for values in columns if is_instance_of(values, "dask.array", "Array")]
    trailing_chunks = arrays[0].chunks[1:] if keep_trailing_chunks else ()
    grids = [_split_blocks(values, trailing_chunks) for values in columns]
    has_unknown_length = [math.isnan(array.shape[0]) for array in arrays]
    if (
        len(arrays) == len(columns)
        and all(has_unknown_length)
        and len({len(grid) for grid in grids}) == 1
    ):
        # Assume that the arrays were filtered identically. Counting raises if lengths differ.
        for partition_index, range_blocks in enumerate(zip(*grids, strict=True)):
            yield from (
                (PartitionStart(partition_index), *blocks) for blocks in _zip_blocks(range_blocks)
            )
        return
    boundaries = [
        np.cumsum([0, *_compute_block_lengths(values, grid)])
        for values, grid in zip(columns, grids, strict=True)
    ]
    for argument, offsets in zip(argument_names, boundaries, strict=True):
        if offsets[-1] != boundaries[0][-1]:
            raise ValueError(
                f"y_true has {boundaries[0][-1]} rows but {argument} has {offsets[-1]}; "
                "pass columns of the same length"
            )
    if not boundaries[0][-1]:
        raise ValueError("y_true and y_pred are empty; pass at least one row")
    for start, stop in itertools.pairwise(np.unique(np.concatenate(boundaries)).tolist()):
        range_blocks = []
        for grid, offsets in zip(grids, boundaries, strict=True):
            block_index = int(np.searchsorted(offsets, start, side="right")) - 1
            rows = slice(start - int(offsets[block_index]), stop - int(offsets[block_index]))
            is_entire_block = (start, stop) == (offsets[block_index], offsets[block_index + 1])
            range_blocks.append(
                [_slice_delayed(block, rows, is_entire_block) for block in grid[block_index]]
            )
        yield from ((PartitionStart(0, start), *blocks) for blocks in _zip_blocks(range_blocks))


def _zip_blocks(range_blocks: Sequence[list[Any]]) -> Iterator[tuple[Any, ...]]:
    """Zip the blocks of one row range. A per-row weight block is repeated for each."""
    return zip(
        *(blocks * (len(range_blocks[0]) // len(blocks)) for blocks in range_blocks), strict=True
    )


def _split_blocks(values: Any, trailing_chunks: tuple[Any, ...]) -> list[list[Any]]:
    """Return the blocks of ``values``, indexed by row block and then by trailing block."""
    if not is_dask(values):
        return [[values]]
    if _is_dask_frame(values):
        return [[block] for block in values.to_delayed()]
    has_same_shape = tuple(map(sum, trailing_chunks)) == values.shape[1:]
    if values.ndim > 1:
        values = values.rechunk(
            {
                axis: trailing_chunks[axis - 1] if has_same_shape else -1
                for axis in range(1, values.ndim)
            }
        )
    # Without task fusion, work that the inputs share is done once.
    blocks: list[list[Any]] = (
        values.to_delayed(optimize_graph=False).reshape(values.numblocks[0], -1).tolist()
    )
    return blocks


def _compute_block_lengths(values: Any, grid: list[list[Any]]) -> Sequence[int]:
    if not is_dask(values):
        return [count_rows(values)]
    has_known_lengths = not _is_dask_frame(values) and not math.isnan(values.shape[0])
    lengths: Sequence[int] = (
        values.chunks[0]
        if has_known_lengths
        else import_optional_module("dask", "dask").compute(
            *(_make_delayed(count_rows)(blocks[0]) for blocks in grid)
        )
    )
    return lengths


def _slice_delayed(block: Any, rows: slice, is_entire_block: bool) -> Any:
    if not is_dask(block):
        return _make_delayed(_slice_rows(block, rows), traverse=False)
    return block if is_entire_block else _make_delayed(_slice_rows)(block, rows)


def _slice_rows(block: Any, rows: slice) -> Any:
    return getattr(block, "iloc", block)[rows]


def _has_wrapper(wrappers: list[Any]) -> bool:
    return any(wrapper is not None for wrapper in wrappers)
