"""Joining the columns of several sources by id."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._errors import format_truncated_list, get_error_detail, prefix_errors
from .._inputs.keyed_counts import KeyedCounts
from .._inputs.model_outputs.at_least import AtLeast, AtLeastBySlice
from .._inputs.wrapper import unwrap_values
from .._libraries import is_dask, is_instance_of, is_spark
from .._reports.formatting import format_count
from .._types import Array
from .batches import read_batches, select_engine_columns
from .column_roles import KEY_ARGUMENTS, LABEL_ARGUMENTS
from .column_types import Dtypes, extend_policy_for_dtypes, list_column_types, parse_dtypes
from .engines import list_duckdb_types, restore_duckdb_key_types
from .files import FileSource, read_file_sources
from .loading import LoadedColumn, LoadedKeys, LoadedRows, LoadTask
from .query import TableQuery, list_names, list_threshold_keys, validate_column_name
from .sources import detect_paths, find_columns
from .type_inference import extend_label_policy

_NO_ROW = _core.PackedColumn.NO_ROW


class ColumnSpec(NamedTuple):
    """A column name, which may be inside a wrapper, and the argument that it was passed as."""

    spec: Any
    argument: str


class _Table(NamedTuple):
    name: str
    #: Its first row with the id of each joined row, or ``_NO_ROW``.
    rows: Array
    #: Where its rows start among the ids of all tables.
    id_offset: int


class RowIds(NamedTuple):
    """The ids of some joined rows. It references the ids of all rows until they are decoded."""

    ids: _core.Ids
    #: The index in ``ids`` of each row.
    indices: Array

    def decode(self, column_count: int, selection: Any = slice(None)) -> list[list[Any]]:
        """Return the values of each id column at the rows ``selection``."""
        indices = self.indices[selection].tolist()
        values = list(itertools.chain.from_iterable(map(self.ids.decode, indices)))
        return [values[column::column_count] for column in range(column_count)]


class JoinedRows:
    """One row for each distinct id of some sources, in order of first occurrence.

    Args:
        sources: Each source by the name of its argument. The first has the truth.
        specs: The columns to read. Each of the first ``label_count`` is from its own source, in
            order, or from the last source. Each other is from the first source that has it.
        label_count: The number of ``specs`` that are the truth, a prediction or scores.
        on: The name of the id column, or several names. With one source it may be ``None``, which
            keeps every row.
        task: The options for reading.
        progress: A tqdm bar, or ``None``.
        dtypes: See ``count_table``.
    """

    def __init__(
        self,
        sources: Mapping[str, Any],
        specs: Sequence[ColumnSpec],
        label_count: int,
        on: Any,
        task: LoadTask,
        progress: Any = None,
        dtypes: Dtypes = None,
    ) -> None:
        id_specs = [ColumnSpec(name, "on") for name in list_names(on)]
        if not id_specs and (on is not None or len(sources) > 1):
            raise ValueError("on must name the id column by which the rows are matched")
        for spec, argument in specs:
            validate_column_name(unwrap_values(spec), argument)
        for name, _ in id_specs:
            validate_column_name(name, "on")
        column_count = len(specs)
        threshold_keys = list_threshold_keys([spec for spec, _ in specs])
        specs = [*specs, *(ColumnSpec(name, "by") for name in threshold_keys)]
        dtype_by_name = parse_dtypes(dtypes, [unwrap_values(spec) for spec, _ in specs + id_specs])
        column_types = _build_query(task, specs, dtype_by_name).column_types
        task = task._replace(
            policy=extend_policy_for_dtypes(task.policy, column_types.values()),
            verbatim_id_indices=[
                index for index, (name, _) in enumerate(id_specs) if dtype_by_name.get(name) is str
            ],
        )
        sources, self._owners = _assign_columns(sources, specs, label_count, id_specs, task)
        self._missing = task.policy.missing
        queries = [
            _build_query(task, [*itertools.compress(specs, is_owned), *id_specs], dtype_by_name)
            for is_owned in np.equal.outer(range(len(sources)), self._owners)
        ]
        #: The policy with which the labels must be counted.
        self.policy: _core.LabelPolicy
        loaded, self.policy = _load_sources(sources, queries, progress)
        self.columns: list[LoadedColumn | LoadedKeys] = []
        for (spec, argument), owner in zip(specs, self._owners, strict=True):
            with prefix_errors(list(sources)[owner]):
                column_class = LoadedKeys if argument in KEY_ARGUMENTS else LoadedColumn
                self.columns.append(column_class(loaded[owner].columns.pop(0), spec, argument))
        self._ids: _core.Ids | None = None
        if id_specs:
            row_counts = [sum(map(len, rows.ids)) for rows in loaded]
            self._ids, table_rows, duplicates = _core.join_ids(
                [(name, rows.ids) for name, rows in zip(sources, loaded, strict=True)], task.threads
            )
        else:
            row_counts = [len(self.columns[0])]
            table_rows = [np.arange(row_counts[0], dtype=np.uint32)]
            duplicates = [np.empty(0, np.uint32)]
        offsets = np.cumsum([0, *row_counts[:-1]]).tolist()
        self._tables = list(map(_Table, sources, table_rows, offsets, strict=True))
        #: For each source, the number of rows that were removed because they repeat an id.
        self.duplicate_counts = {
            name: len(pairs) // 2 for name, pairs in zip(sources, duplicates, strict=True)
        }
        for column, owner in zip(self.columns, self._owners, strict=True):
            with prefix_errors(self._tables[owner].name):
                if len(column) != row_counts[owner]:
                    raise ValueError(
                        f"{column.argument} has {len(column):,} rows but "
                        f"{'on' if id_specs else specs[0].argument} has {row_counts[owner]:,}"
                    )
                self._reject_conflicts(column, self._tables[owner], duplicates[owner])
        #: The decision for each joined row, by the index of each ``at_least`` column with ``by``.
        self._decisions: dict[int, AtLeast] = {}
        key_indices = {name: column_count + index for index, name in enumerate(threshold_keys)}
        for index, (spec, _) in enumerate(specs[:label_count]):
            if isinstance(spec, AtLeastBySlice):
                indices = [key_indices[name] for name in spec.key_names]
                self._decisions[index] = self._compare_by_slice(index, indices)
        del self.columns[column_count:]

    def _compare_by_slice(self, column_index: int, key_indices: list[int]) -> AtLeast:
        """Return the decisions of an ``at_least`` column, with the keys at ``key_indices``."""
        has_no_key = np.logical_or.reduce(
            [self._tables[self._owners[index]].rows == _NO_ROW for index in key_indices]
        )
        is_optional = has_no_key | (self._tables[0].rows == _NO_ROW)
        scores: AtLeastBySlice = self.gather(column_index)
        decisions = scores.compare(list(map(self.gather, key_indices)), is_optional)
        decisions.values[has_no_key] = np.nan
        return decisions

    def __len__(self) -> int:
        return len(self._tables[0].rows)

    def _reject_conflicts(
        self, column: LoadedColumn | LoadedKeys, table: _Table, duplicates: Array
    ) -> None:
        rows, joined_rows = duplicates[::2].copy(), duplicates[1::2]
        if (index := column.find_difference(rows, table.rows[joined_rows])) is not None:
            raise ValueError(
                f"the id {self.get_id(joined_rows[index])!r} is repeated with different values in "
                f"the column {column.name!r}, at rows {table.rows[joined_rows[index]]} and "
                f"{rows[index]}; "
                "keep one row for each id, or add a column to on="
            )

    def get_id(self, joined_row: int) -> Any:
        if self._ids is None:
            return joined_row
        table = next(table for table in self._tables if table.rows[joined_row] != _NO_ROW)
        values = self._ids.decode(table.id_offset + int(table.rows[joined_row]))
        return values[0] if len(values) == 1 else tuple(values)

    def gather_ids(self, joined_rows: Array) -> RowIds | None:
        """Return the ids of ``joined_rows``, which the truth must have, or ``None`` without ids."""
        return None if self._ids is None else RowIds(self._ids, self._tables[0].rows[joined_rows])

    def gather(self, column_index: int, joined_rows: Any = slice(None)) -> Any:
        """Return the values of one column at ``joined_rows``."""
        if (decisions := self._decisions.get(column_index)) is not None:
            return decisions._with_values(decisions.values[joined_rows])
        column, owner = self.columns[column_index], self._owners[column_index]
        rows = self._tables[owner].rows[joined_rows]
        # A row that the join leaves without a weight is not counted, except as a wrong prediction.
        has_unused_weights = column.argument in ("sample_weight", "frequency") and (
            owner == 0 or self._missing != "wrong"
        )
        return column.gather(rows, 1.0 if has_unused_weights else np.nan)

    @contextlib.contextmanager
    def name_ids_in_errors(self) -> Iterator[None]:
        """Rewrite an error about one of all joined rows to name ids, and not a row index."""
        try:
            yield
        except ValueError as error:
            detail = get_error_detail(error)
            if detail.row is None or self._ids is None:
                raise
            if detail.kind == _core.ErrorKind.MISSING and any(
                table.rows[detail.row] == _NO_ROW for table in self._tables
            ):
                raise self._make_unmatched_error() from None
            error.args = (
                str(error).replace(
                    f"at row {detail.row}", f"for the id {self.get_id(detail.row)!r}", 1
                ),
            )
            raise

    def _make_unmatched_error(self) -> ValueError:
        def describe_absent_ids(table: _Table) -> str:
            joined_rows = np.flatnonzero(table.rows == _NO_ROW)
            examples = format_truncated_list(list(map(self.get_id, joined_rows[:5].tolist())))
            subject = (
                "truth"
                if table is self._tables[0]
                else "prediction"
                if table.name == "source"
                else f"{table.name} prediction"
            )
            ellipsis = ", ..." if len(joined_rows) > 5 else ""
            return f"no {subject} for {format_count(len(joined_rows), 'id')}" + (
                f" ({examples}{ellipsis})" if examples else ""
            )

        tables = [*self._tables[1:], self._tables[0]]
        if empty_tables := [table.name for table in tables if (table.rows == _NO_ROW).all()]:
            return ValueError(f"{empty_tables[0]} has no rows")
        if len(tables) > 2:
            tables = [table for table in tables if (table.rows == _NO_ROW).any()]
        problems = " and ".join(map(describe_absent_ids, tables))
        return ValueError(
            f"there is {problems}; pass missing='drop' to skip such rows, or missing='wrong' to "
            "count an absent prediction as an error"
        )


def _build_query(
    task: LoadTask, specs: Sequence[ColumnSpec], dtypes: Mapping[str, type]
) -> TableQuery:
    column_specs, arguments = [spec for spec, _ in specs], [argument for _, argument in specs]
    column_types = list_column_types(dtypes, column_specs, arguments, task.multilabel)
    return TableQuery(task._replace(arguments=arguments), column_specs, column_types)


def _assign_columns(
    sources: Mapping[str, Any],
    specs: Sequence[ColumnSpec],
    label_count: int,
    id_specs: Sequence[ColumnSpec],
    task: LoadTask,
) -> tuple[dict[str, Any], list[int]]:
    """Return ``sources`` ready to be read, and the index of the source of each of ``specs``."""
    sources = dict(sources)
    owners = [min(index, len(sources) - 1) for index in range(label_count)]
    owner_by_name: dict[str, int] = {}
    other_names = [unwrap_values(spec) for spec, _ in specs[label_count:]]
    for owner, (argument, source) in enumerate(sources.items()):
        if is_spark(source) or is_dask(source):
            raise TypeError(
                f"{argument} is a Spark or Dask frame, which on= does not read; join it and drop "
                "duplicates in the engine, and pass the result"
            )
        if owner < len(sources) - 1 and (
            names := [name for name in other_names if name not in owner_by_name]
        ):
            query = _build_query(task, [specs[owner], *id_specs], {})
            sources[argument], found_names = find_columns(source, names, query)
            owner_by_name |= dict.fromkeys(found_names, owner)
    return sources, owners + [owner_by_name.get(name, len(sources) - 1) for name in other_names]


def _load_sources(
    sources: Mapping[str, Any], queries: list[TableQuery], progress: Any
) -> tuple[list[LoadedRows], _core.LabelPolicy]:
    """Return the rows of each source, and the policy for their labels.

    Files are loaded last, so that the labels of the other sources can decide their type.
    """
    policy = queries[0].task.policy
    loaded, file_sources, value_kinds = {}, {}, []
    for (name, source), query in zip(sources.items(), queries, strict=True):
        source, are_paths = detect_paths(source)
        if are_paths:
            file_sources[name] = FileSource(source, query)
            continue
        with prefix_errors(name):
            loaded[name] = query.count_batches(read_batches(source, query), 0, progress)
        if is_instance_of(source, "duckdb", "DuckDBPyRelation") and loaded[name] is not None:
            duckdb_types = list_duckdb_types(select_engine_columns(source, query), query)
            _restore_key_types(loaded[name].columns, duckdb_types)
        value_kinds += _list_label_value_kinds(loaded[name], query)
    if file_sources:
        results, types = read_file_sources(list(file_sources.values()), value_kinds, progress)
        loaded.update(zip(file_sources, results, strict=True))
        policy = extend_label_policy(policy, types.labels_are_numbers)
    return [
        loaded[name] or LoadedRows([], [[] for _ in query.arguments])
        for name, query in zip(sources, queries, strict=True)
    ], policy


def _restore_key_types(columns: list[Any], duckdb_types: Sequence[Any]) -> None:
    for index, column in enumerate(columns):
        if isinstance(column, KeyedCounts):
            columns[index] = restore_duckdb_key_types(column, [duckdb_types[index]])


def _list_label_value_kinds(rows: LoadedRows | None, query: TableQuery) -> list[set[str]]:
    """Return the types of the label columns of ``rows``, as ``choose_text_types`` takes them."""
    value_kinds = []
    for batches, argument in zip(rows.columns if rows else (), query.arguments, strict=False):
        if argument in LABEL_ARGUMENTS:
            labels = (_core.find_first_label(batch[0]) for batch in batches)
            if (label := next((label for label in labels if label is not None), None)) is not None:
                value_kinds.append({"typed_string" if isinstance(label, str) else "typed_number"})
    return value_kinds
