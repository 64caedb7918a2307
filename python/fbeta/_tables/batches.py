"""Reading an in-process source as batches of the columns that a query names."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from .. import _core
from .._inputs.adapters import is_collection
from .._inputs.label_collections import reject_separated_lists
from .._inputs.wrapper import Wrapper, get_wrapper_option
from .._libraries import get_column_names, get_frame_columns, is_arrow, is_instance_of, is_spark
from .column_roles import KEY_ARGUMENTS
from .nested_fields import ABSENT, find_nested_column, get_row_value, has_row_value
from .query import Batches, TableQuery

#: Rows per batch: large enough for one batch to be counted on several threads.
BATCH_ROWS = 1 << 19
ROW_DICTS_PER_BATCH = 1 << 16
#: The values of this many row dicts stay in cache until they are counted.
_CACHED_ROW_DICTS = 1 << 13
_VALUE_TYPES = {str, int, float, bool}
_SCALAR_TYPES = {*_VALUE_TYPES, type(None)}


def read_batches(source: Any, query: TableQuery) -> Batches:
    """Yield the columns of ``query`` for each batch of ``source``."""
    if isinstance(source, Mapping):
        yield _select_columns(list(source), source.__getitem__, query)
    elif is_instance_of(source, "pyarrow", "Table"):
        columns = _select_frame_columns(source, source.schema.names, query)
        for start in range(0, len(source), 8 * BATCH_ROWS):
            yield [column[start : start + 8 * BATCH_ROWS] for column in columns]
    elif (names := get_column_names(source)) is not None:
        yield _select_frame_columns(source, names, query)
    elif is_instance_of(source, "duckdb", "DuckDBPyRelation") or is_instance_of(
        source, "polars", "LazyFrame"
    ):
        yield from execute_query(select_engine_columns(source, query), query)
    elif is_arrow(source := _push_down_projection(source, query)):
        yield from _read_arrow_stream(source, query)
    elif isinstance(source, Iterable) and not isinstance(source, (str, bytes)):
        yield from _read_items(iter(source), query)
    else:
        raise TypeError(
            "source must be a path, a table, a query or an iterable of batches, "
            f"got {type(source).__name__}"
        )


def _select_columns(
    names: list[Any], get_column: Callable[[Any], Any], query: TableQuery
) -> list[Any]:
    """Return the columns of ``query``, each of which is one of ``names`` or a field of one."""
    fields = {}
    for name in query.projection:
        if "." in name and name not in names:
            parents = {key: get_column(key) for key in names if name.startswith(f"{key}.")}
            if (field := find_nested_column(parents, name)) is not ABSENT:
                fields[name] = field
    query.find_column_indices([*names, *fields])
    return [fields[name] if name in fields else get_column(name) for name in query.names]


def _select_frame_columns(frame: Any, names: list[Any], query: TableQuery) -> list[Any]:
    columns = get_frame_columns(frame)
    return _select_columns(names, lambda name: columns[names.index(name)], query)


def select_engine_columns(source: Any, query: TableQuery) -> Any:
    """Return the engine frame ``source`` with only the columns of ``query``, named by alias."""
    if is_instance_of(source, "polars", "LazyFrame"):
        import polars

        column_indices = query.find_column_indices(source.collect_schema().names())
        return source.select(
            polars.nth(index).alias(alias)
            for index, alias in zip(column_indices, query.aliases, strict=True)
        )
    # Columns are selected by index, so that no column name is interpolated into SQL.
    indices_and_aliases = list(
        zip(query.find_column_indices(source.columns), query.aliases, strict=True)
    )
    if is_spark(source):
        renamed_frame = source.toDF(*(f"c{index}" for index in range(len(source.columns))))
        return renamed_frame.select(
            *(
                _use_binary_collation(renamed_frame, f"c{index}").alias(alias)
                for index, alias in indices_and_aliases
            )
        )
    # Positions count both copies of a join's key column, unless the join is projected first.
    # A case-insensitive collation would make GROUP BY merge distinct labels.
    collations = [
        ' COLLATE "binary"' if column_type.id == "varchar" else "" for column_type in source.types
    ]
    return source.project("*").project(
        ", ".join(
            f"#{index + 1}{collations[index]} AS {alias}" for index, alias in indices_and_aliases
        )
    )


def _use_binary_collation(frame: Any, name: str) -> Any:
    """Return a Spark column whose strings are grouped by their bytes."""
    from pyspark.sql import functions

    collation = getattr(frame.schema[name].dataType, "collation", "UTF8_BINARY")
    if collation == "UTF8_BINARY":
        return frame[name]
    return functions.collate(frame[name], "UTF8_BINARY")


def execute_query(frame: Any, query: TableQuery) -> Batches:
    """Execute the DuckDB or Polars query ``frame`` once, and yield the columns of each batch."""
    if is_instance_of(frame, "polars", "LazyFrame"):
        for batch in frame.collect_batches():
            yield batch.get_columns()
    else:
        yield from _read_arrow_stream(frame, query, list(range(len(frame.columns))))


def _read_arrow_stream(
    source: Any, query: TableQuery, column_indices: list[int] | None = None
) -> Batches:
    """Yield the columns at ``column_indices``, by default those of ``query``, for each batch."""
    is_key_column = [
        name in (*KEY_ARGUMENTS, "on") and not isinstance(column_spec, Wrapper)
        for name, column_spec in zip(query.arguments, query.column_specs, strict=True)
    ]
    stream = _core.BatchStream(source)
    try:
        projection = list(
            itertools.zip_longest(
                column_indices or query.find_column_indices(stream.names),
                is_key_column,
                fillvalue=False,
            )
        )
        while (columns := stream.read(projection)) is not None:
            reject_separated_lists(query.column_specs, columns, query.arguments)
            yield columns
    finally:
        # A traceback must not keep the stream alive: DuckDB runs no other query while it is open.
        del stream


def _push_down_projection(source: Any, query: TableQuery) -> Any:
    """Return a reader of only the columns of ``query``, or ``source`` if it has no such reader."""
    if is_instance_of(source, "pyarrow.dataset", "Dataset"):
        query.find_column_indices(source.schema.names)
        return source.to_batches(columns=query.projection, batch_readahead=2, fragment_readahead=1)
    if is_instance_of(source, "pyarrow.dataset", "Scanner"):
        return source.to_reader()
    if is_instance_of(source, "pyarrow.parquet", "ParquetFile"):
        query.find_column_indices(source.schema_arrow.names)
        return source.iter_batches(BATCH_ROWS, columns=query.projection)
    if is_instance_of(source, "datasets", "Dataset", "IterableDataset") and source.column_names:
        query.find_column_indices(source.column_names)
        return source.select_columns(query.projection).with_format("arrow").iter(BATCH_ROWS // 8)
    return source


def _make_row_test(query: TableQuery) -> Callable[[Any], bool]:
    """Return a test of whether an item is a mapping of one row's values, and not of columns."""
    if query.arguments[-1] == "on":
        names, depths = [query.names[-1]] * 2, [0, 0]
    else:
        names, specs = query.names[:2], query.column_specs[:2]
        is_multilabel = query.task.multilabel or any(
            get_wrapper_option(spec, "_multilabel") for spec in specs
        )
        depths = [getattr(spec, "_row_depth", int(bool(is_multilabel))) for spec in specs]
    (first_name, second_name), (first_depth, second_depth) = names, depths
    has_dotted_name = "." in first_name or "." in second_name

    def is_row(item: Any) -> bool:
        if type(item) is not dict and not isinstance(item, Mapping):
            return False
        if has_dotted_name:
            first, second = (_find_item_values(item, name) for name in names)
        else:
            first, second = item.get(first_name), item.get(second_name)
        return (
            type(first) in _VALUE_TYPES
            or type(second) in _VALUE_TYPES
            or not (
                _is_nested_deeper_than(first, first_depth)
                or _is_nested_deeper_than(second, second_depth)
            )
        )

    return is_row


def _find_item_values(item: Mapping[str, Any], name: str) -> Any:
    """Return the value of ``name`` if ``item`` is a row, or its column if ``item`` is a batch."""
    if (values := get_row_value(item, name, ABSENT)) is ABSENT:
        values = find_nested_column(item, name)
    return None if values is ABSENT else values


def _is_nested_deeper_than(value: Any, depth: int) -> bool:
    """Return whether ``value`` has more than ``depth`` levels of collections."""
    if type(value) in _SCALAR_TYPES:
        return False
    if type(value) is list:
        return not depth or (len(value) > 0 and _is_nested_deeper_than(value[0], depth - 1))
    if get_column_names(value) is not None or len(getattr(value, "shape", ())) > 1:
        return depth < 2
    if not is_collection(value) or isinstance(value, Mapping):
        return False
    return not depth or (len(value) > 0 and _is_nested_deeper_than(next(iter(value)), depth - 1))


def _read_items(items: Iterator[Any], query: TableQuery) -> Batches:
    """Yield the columns of ``items``, each of which is a row dict or a batch."""
    names, is_row = query.names, _make_row_test(query)
    probe_indices = [len(names) - 1] * 2 if query.arguments[-1] == "on" else [0, 1]
    has_dotted_name, has_checked_names = any("." in name for name in names), False
    has_keys = not {*KEY_ARGUMENTS, "on"}.isdisjoint(query.arguments)
    while True:
        rows: list[Any] = []
        max_row_count = ROW_DICTS_PER_BATCH
        if has_checked_names and not has_keys:  # each batch converts its distinct keys again
            max_row_count = min(max_row_count, _CACHED_ROW_DICTS)
        columns, batches = _core.transpose_rows(
            itertools.islice(items, max_row_count),
            names,
            probe_indices,
            is_row,
            rows if has_dotted_name or not has_checked_names else None,
        )
        if row_count := len(columns[0]):
            # A row may omit a missing value, so only the first batch must have each name somewhere.
            if not has_checked_names:
                _validate_row_names(rows, query)
            has_checked_names = True
            yield [
                [get_row_value(row, name) for row in rows] if "." in name else column
                for name, column in zip(names, columns, strict=True)
            ]
        if batches:
            has_checked_names = False
            yield from read_batches(batches.pop(), query)
        elif row_count < max_row_count:
            return


def _validate_row_names(rows: list[Mapping[str, Any]], query: TableQuery) -> None:
    """Reject a column of ``query`` that none of ``rows`` has."""
    if not all(name in rows[0] for name in query.names):
        found_names = [name for name in query.names if has_row_value(rows, name)]
        query.find_column_indices(list(dict.fromkeys(itertools.chain(*rows, found_names))))
