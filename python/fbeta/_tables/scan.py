"""Running one ``_core.Scan`` on several threads, and merging its results in file order."""

import collections
import contextlib
import json
import os
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .. import _core
from .._counts.task import merge_counts
from .._errors import get_error_detail
from .discovery import DataFile

#: One file below this size is read on the calling thread.
_MIN_PARALLEL_BYTES = 1 << 18
#: The work items that each thread may be ahead of the merge.
_PENDING_ITEMS_PER_THREAD = 3


class ScanColumn(NamedTuple):
    """A column to read. The core reads the fields in this order."""

    name: str
    argument: str
    #: "label", "number", "key" or "id".
    role: str
    separator: str | None
    #: Whether a file may lack the column.
    is_optional: bool = False


@dataclass
class _ItemResult:
    index: int
    counts: Any = None
    #: The file index and the row count of each run of rows that was processed.
    segments: list[tuple[int, int]] = field(default_factory=list)
    error: Exception | None = None
    #: The segments of the batch that raised ``error``.
    current_segments: list[tuple[int, int]] = field(default_factory=list)


def process_scan(
    scan: _core.Scan,
    files: Sequence[DataFile],
    columns: Sequence[ScanColumn],
    process_batch: Callable[[list[Any]], Any],
    thread_count: int,
    progress: Any = None,
) -> Any:
    """Return the sum of what ``process_batch`` gives for each batch, or ``None`` for no rows."""
    if len(files) == 1 and os.path.getsize(files[0].path) < _MIN_PARALLEL_BYTES:
        thread_count = 1
    total, rows_by_file = None, collections.Counter[int]()
    with contextlib.closing(_process_items(scan, process_batch, thread_count)) as results:
        for result in results:
            for file_index, row_count in result.segments:
                rows_by_file[file_index] += row_count
            if result.error is not None:
                _locate_error(result.error, result.current_segments, rows_by_file, files, columns)
                raise result.error
            total = merge_counts(total, result.counts)
            if progress is not None:
                progress.update(sum(row_count for _, row_count in result.segments))
    return total


def _process_items(
    scan: _core.Scan, process_batch: Callable[[list[Any]], Any], thread_count: int
) -> Generator[_ItemResult]:
    """Yield the result of each work item, in file order."""
    is_cancelled = False

    def process_next_item() -> _ItemResult | None:
        if is_cancelled or (item := scan.next_work_item()) is None:
            return None
        result = _ItemResult(item.index)
        try:
            while not is_cancelled and (batch := item.read_batch()) is not None:
                columns, result.current_segments = batch
                if any(row_count for _, row_count in result.current_segments):
                    counts = process_batch(list(map(_parse_nested_json, columns)))
                    result.counts = merge_counts(result.counts, counts)
                result.segments += result.current_segments
                result.current_segments = []
        except (TypeError, ValueError, OSError) as error:
            result.error = error
        return result

    if thread_count == 1:
        yield from iter(process_next_item, None)
        return
    from concurrent.futures import ThreadPoolExecutor  # it takes milliseconds to import

    result_by_index, next_index = dict[int, _ItemResult](), 0
    with ThreadPoolExecutor(thread_count) as pool:
        try:
            pending_count = _PENDING_ITEMS_PER_THREAD * thread_count
            futures = collections.deque(
                pool.submit(process_next_item) for _ in range(pending_count)
            )
            while futures:
                if (result := futures.popleft().result()) is not None:
                    futures.append(pool.submit(process_next_item))
                    result_by_index[result.index] = result
                while next_index in result_by_index:
                    yield result_by_index.pop(next_index)
                    next_index += 1
        finally:
            is_cancelled = True


def _parse_nested_json(column: Any) -> Any:
    """Return ``column``, with Python objects for its rows if they are still JSON texts."""
    return column if isinstance(column, _core.Column) else list(map(json.loads, column))


def _locate_error(
    error: Exception,
    segments: list[tuple[int, int]],
    rows_by_file: collections.Counter[int],
    files: Sequence[DataFile],
    columns: Sequence[ScanColumn],
) -> None:
    """Rewrite the message of an ``error`` in a batch to name the file, the row and the column."""
    if not segments:
        return  # the scan raised it, and has named them
    detail, message, file_index = get_error_detail(error), str(error), segments[0][0]
    if (row := detail.row) is not None:
        for file_index, row_count in segments:
            if row < row_count:
                break
            row -= row_count
            rows_by_file[file_index] += row_count
        message = message.replace(
            f"at row {detail.row}", f"at row {rows_by_file[file_index] + row}", 1
        )
    names = [repr(column.name) for column in columns if column.argument == detail.argument]
    location = f"column {' or '.join(names)} of " if names else ""
    error.args = (f"in {location}{files[file_index].path}, {message}",)
