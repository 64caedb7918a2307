"""Counting with aggregation pushdown to DuckDB, Polars and Spark.

    groups = SELECT y_true, y_pred, keys, COUNT(*), SUM(weight) GROUP BY y_true, y_pred, keys
    for batch in groups:
        counts += count(batch, frequency=batch.row_counts)

The engine scans the rows once, and only one row per matrix cell is transferred. If the query cannot
be aggregated, its rows are streamed in batches, or for Spark counted on the executors.
"""

import pickle
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._counts.grouped_counts import GroupedCounts
from .._counts.matrix import wrap_matrix
from .._counts.serialization import deserialize_matrix, serialize_matrix
from .._counts.slices import Slices
from .._counts.task import merge_counts
from .._errors import get_error_detail
from .._inputs.adapters import adapt_column, count_rows
from .._inputs.key_types import encode_keys
from .._inputs.keyed_counts import KeyedCounts
from .._inputs.rows import build_count_input
from .._inputs.wrapper import Wrapper, rewrap_values
from .._libraries import is_instance_of, is_spark
from .._options import WeightColumn
from .._reports.formatting import format_count
from .._types import Array
from .batches import execute_query, read_batches, select_engine_columns
from .query import TableQuery


def is_engine(source: Any) -> bool:
    return (
        is_spark(source)
        or is_instance_of(source, "duckdb", "DuckDBPyRelation")
        or is_instance_of(source, "polars", "LazyFrame")
    )


def count_engine_frame(source: Any, query: TableQuery, progress: Any) -> Any:
    """Return the counts of the engine frame ``source``, or ``None`` if it has no rows."""
    frame, is_spark_source = select_engine_columns(source, query), is_spark(source)
    # A local engine streams weighted rows, because its float sums are not deterministic.
    can_aggregate = query.task.pos_label is None and (
        is_spark_source or query.task.weight != "sample_weight"
    )
    # The declared type of a score or a weight applies to each row, and not to an aggregate.
    can_aggregate &= all(column.role != "number" for column in query.column_types.values())
    aggregation = _build_aggregation(frame, query) if can_aggregate else None
    cell_batches = None if aggregation is None else _collect_cells(aggregation, query)
    if cell_batches is not None:
        counts = _count_cell_batches(cell_batches, query, progress)
    elif is_spark_source:
        counts = _count_on_executors(
            frame,
            query._replace(
                column_specs=list(
                    map(rewrap_values, query.column_specs, query.aliases, strict=True)
                )
            ),
        )
    else:
        counts = query.count_batches(execute_query(frame, query), None, progress)
    if isinstance(counts, GroupedCounts) and is_instance_of(frame, "duckdb", "DuckDBPyRelation"):
        stop = len(query.task.list_arguments())
        key_types = list_duckdb_types(frame, query)[stop - len(query.task.key_names) : stop]
        return counts._with_state(lambda state: restore_duckdb_key_types(state, key_types))
    return counts


def _build_aggregation(native_frame: Any, query: TableQuery) -> Any:
    """Return the GROUP BY query, or ``None`` if a column cannot be grouped by the engine.

    Its columns are ``query.aliases``, the row count of each cell and, if there are weights, whether
    the weights of the cell are valid.
    """
    import narwhals as nw

    frame, weight_name = nw.from_native(native_frame), query.task.weight
    schema = frame.collect_schema()
    for column_spec, alias in zip(query.column_specs, query.aliases, strict=True):
        if isinstance(column_spec, Wrapper):
            if (expression := column_spec._to_engine_expression(nw, alias, schema[alias])) is None:
                return None
            frame = frame.with_columns(expression.alias(alias))
        elif schema[alias].is_nested():
            return None
    keys = [alias for alias in query.aliases if alias != weight_name]
    aggregates = [nw.len().alias("n")]
    if weight_name is not None:
        value = nw.col(weight_name).cast(nw.Float64)
        is_valid = (
            value.is_finite()
            if weight_name == "sample_weight"
            else value.is_between(0, 2.0**53 - 1) & (value == value.round())
        )
        # Frequencies are added as floats too, since an engine's integer sum can wrap around.
        valid_weight = nw.when(is_valid).then(value).otherwise(0.0).cast(nw.Float64)
        frame = frame.with_columns(
            is_valid.fill_null(False).alias("valid"), valid_weight.alias(weight_name)
        )
        keys, aggregates = [*keys, "valid"], [*aggregates, nw.col(weight_name).sum()]
    return (
        frame.group_by(keys)
        .agg(aggregates)
        .select(*query.aliases, "n", *keys[-1:] * (weight_name is not None))
    )


def _collect_batches(aggregation: Any, query: TableQuery) -> Iterator[Sequence[Any]]:
    if is_spark(native_frame := aggregation.to_native()):
        return iter([aggregation.collect(backend="pyarrow").to_native().columns])
    if is_instance_of(native_frame, "polars", "LazyFrame"):
        return iter([native_frame.collect().get_columns()])
    return execute_query(native_frame, query)


class _CellBatch(NamedTuple):
    """A batch of the result of the aggregation, with one row per matrix cell."""

    columns: dict[str, Any]
    keys: list[Any]
    row_counts: Array
    invalid_weight_count: float


def _parse_cell_batch(batch: Sequence[Any], query: TableQuery) -> _CellBatch:
    row_counts, *validity_columns = (
        _core.Column.from_dense(adapt_column(column, "rows"), "rows").to_floats()
        for column in batch[len(query.names) :]
    )
    batch = query.convert_columns(batch, None)
    columns = [
        column_spec._from_engine_values(column) if isinstance(column_spec, Wrapper) else column
        for column_spec, column in zip(query.column_specs, batch, strict=False)
    ]
    columns_by_argument = dict(zip(query.task.list_arguments(), columns, strict=True))
    return _CellBatch(
        columns_by_argument,
        columns[2 + len(validity_columns) :],
        row_counts,
        sum(row_counts[column == 0].sum() for column in validity_columns),
    )


def _collect_cells(aggregation: Any, query: TableQuery) -> list[_CellBatch] | None:
    """Execute ``aggregation``. Return ``None`` if a sum of frequencies may have been rounded."""
    cell_batches = [
        _parse_cell_batch(batch, query)
        for batch in list(_collect_batches(aggregation, query))
        if count_rows(batch[0])
    ]
    for cells in cell_batches if query.task.weight == "frequency" else ():
        frequencies = adapt_column(cells.columns["frequency"], "frequency")
        if _core.Column.from_dense(frequencies, "frequency").to_floats().max() >= 2**53:
            return None
    return cell_batches


def _count_cell_batches(cell_batches: list[_CellBatch], query: TableQuery, progress: Any) -> Any:
    """Return the merged counts of ``cell_batches``. Raise ``ValueError`` for invalid weights."""
    task, counts = query.task, None
    if invalid_count := sum(cells.invalid_weight_count for cells in cell_batches):
        expected = (
            "a finite number" if task.weight == "sample_weight" else "a whole number from 0 up"
        )
        raise ValueError(
            f"{task.weight} is missing or is not {expected} in {_format_row_count(invalid_count)}"
        )
    for cells in cell_batches:
        truth, pred = cells.columns["y_true"], cells.columns["y_pred"]
        frequency = cells.columns.get("frequency", cells.row_counts)
        try:
            batch_counts = task._replace(weight="frequency")([truth, pred, frequency, *cells.keys])
        except ValueError as error:
            raise _replace_error_location(error, cells, cell_batches) from None
        if task.weight == "sample_weight":
            batch_counts = _combine_counts_and_weights(
                batch_counts, task([truth, pred, cells.columns[task.weight], *cells.keys])
            )
        counts = merge_counts(counts, batch_counts)
        if progress is not None:
            progress.update(int(cells.row_counts.sum()))
    return counts


def _format_row_count(row_count: float) -> str:
    return format_count(int(row_count), "row")


def _replace_error_location(
    error: ValueError, cells: _CellBatch, cell_batches: list[_CellBatch]
) -> ValueError:
    """Return ``error`` with its index into ``cells`` replaced by the number of invalid rows."""
    error_kind, argument, _, cell_index = get_error_detail(error)
    if cell_index is None:
        return error

    def count_missing(batch: _CellBatch) -> int:
        column = _core.Column.mark_empty_strings_missing(
            adapt_column(batch.columns[argument], argument)
        )
        count_input = build_count_input(
            (column, column),
            WeightColumn(batch.row_counts, "frequency"),
            _core.LabelPolicy(None, "drop"),
        )
        return count_input.count_matrix().dropped_count

    is_exact = error_kind == _core.ErrorKind.MISSING and argument in ("y_true", "y_pred")
    row_count_text = _format_row_count(
        sum(map(count_missing, cell_batches)) if is_exact else cells.row_counts[cell_index]
    )
    location = f"in {row_count_text}" if is_exact else f"in at least {row_count_text}"
    return ValueError(str(error).replace(f"at row {cell_index}", location, 1))


def _combine_counts_and_weights(unweighted: Any, weighted: Any) -> Any:
    """Return ``weighted`` with the row counts of ``unweighted``, which has the same cells."""
    fields = serialize_matrix(weighted._counts)
    cells = np.reshape(fields["cells"], (-1, 3))
    cells[cells[:, 0] >= 0, 2] = unweighted._counts.to_entries().cells[2::3]
    fields["cells"] = cells.ravel().tolist()
    if not isinstance(weighted, Slices):
        return wrap_matrix(deserialize_matrix(fields))
    state = weighted._get_snapshot().keyed_counts
    keys = [adapt_column(state.get_codes(index), "by") for index in range(len(state.types))]
    return weighted._with_state(lambda _: state._replace(counts=deserialize_matrix(fields, keys)))


def _count_on_executors(frame: Any, query: TableQuery) -> Any:
    """Count each partition of the Spark ``frame`` on its executor, and merge the counts."""

    def count_partition(batches: Iterator[Any]) -> Iterator[Any]:
        import pyarrow

        try:
            counts = query.with_threads(query.task.threads or 1).count_batches(
                read_batches(batches, query), None
            )
        except (TypeError, ValueError) as error:
            counts = error  # if raised, Spark would retry the task and wrap the error
        yield pyarrow.record_batch({"counts": [pickle.dumps(counts)]})

    merged_counts = None
    for result_row in frame.mapInArrow(count_partition, "counts binary").collect():
        if isinstance(counts := pickle.loads(result_row.counts), Exception):
            raise counts
        merged_counts = merge_counts(merged_counts, counts)
    return merged_counts


def list_duckdb_types(frame: Any, query: TableQuery) -> list[Any]:
    """Return the type of each column of ``frame``, or ``None`` where ``dtypes`` replaces it."""
    return [
        None if index in query.column_types else column_type
        for index, column_type in enumerate(frame.types)
    ]


def restore_duckdb_key_types(state: KeyedCounts, column_types: Sequence[Any]) -> KeyedCounts:
    """Restore UUID keys, which DuckDB exports as strings, and the order of enum keys."""
    import uuid

    recodings = {}
    for key_index, column_type in enumerate(column_types):
        if column_type is None:
            continue
        if column_type.id == "uuid" and state.types[key_index].kind == "str":
            keys = state.list_key_column(key_index)
            recodings[key_index] = encode_keys([key and uuid.UUID(key) for key in keys])
        elif column_type.id == "enum":
            order = dict(column_type.children)["values"]
            recodings[key_index] = encode_keys(state.list_key_column(key_index), order)
    return state.recode(recodings)
