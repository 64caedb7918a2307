"""A task with the names of the columns that it reads."""

import contextlib
from collections.abc import Generator, Mapping, Sequence
from typing import Any, NamedTuple

from .. import _core
from .._counts.stream import CountStream
from .._counts.task import CountTask
from .._errors import format_truncated_list
from .._inputs.adapters import count_rows
from .._inputs.model_outputs.at_least import AtLeastBySlice
from .._inputs.wrapper import rewrap_values, unwrap_values
from .._types import Column
from .column_roles import KEY_ARGUMENTS
from .column_types import ColumnType

Batches = Generator[Sequence[Column]]


def list_names(names: Any) -> list[Any]:
    """Return an argument that is ``None``, one column name or several, as a list."""
    return [] if names is None else list(names) if isinstance(names, (list, tuple)) else [names]


def validate_column_name(name: Any, argument: str) -> None:
    if not isinstance(name, str):
        raise TypeError(f"{argument} must be the name of a column, got {type(name).__name__}")


def list_threshold_keys(specs: Sequence[Any]) -> list[str]:
    """Return the distinct names of the key columns that select the thresholds of ``specs``."""
    wrappers = [spec for spec in specs if isinstance(spec, AtLeastBySlice)]
    return list(dict.fromkeys(name for wrapper in wrappers for name in wrapper.key_names))


class TableQuery(NamedTuple):
    #: A ``CountTask``, or a ``LoadTask`` for a join.
    task: Any
    #: For each of the task's arguments, a column name, which may be inside a wrapper. The last
    #: ``threshold_key_count`` are the result of ``list_threshold_keys``, which the task never gets.
    column_specs: Sequence[Any]
    #: The types that ``dtypes`` declares, by index in ``column_specs``.
    column_types: Mapping[int, ColumnType] = {}
    threshold_key_count: int = 0

    @property
    def arguments(self) -> list[str]:
        return [*self.task.list_arguments(), *["by"] * self.threshold_key_count]

    @property
    def names(self) -> list[str]:
        return list(map(unwrap_values, self.column_specs))

    @property
    def projection(self) -> list[str]:
        """The distinct column names."""
        return list(dict.fromkeys(self.names))

    @property
    def aliases(self) -> list[str]:
        """A name for each column that needs no quoting in any engine."""
        return [
            f"{argument}_{index}" if argument in (*KEY_ARGUMENTS, "on") else argument
            for index, argument in enumerate(self.arguments)
        ]

    @property
    def has_grouped_scores(self) -> bool:
        task = self.task
        return isinstance(task, CountTask) and task.pos_label is not None and bool(task.key_names)

    def with_threads(self, threads: int) -> TableQuery:
        return self._replace(task=self.task._replace(threads=threads))

    def with_policy(self, policy: _core.LabelPolicy) -> TableQuery:
        return self._replace(task=self.task._replace(policy=policy))

    def find_column_indices(self, present: Sequence[Any]) -> list[int]:
        """Return the index of each column among the column names ``present``."""
        present = list(present)
        for argument, name in zip(self.arguments, self.names, strict=True):
            if name not in present:
                raise ValueError(
                    f"{argument}={name!r} is not a column of source, "
                    f"which has {format_truncated_list(present, 200)}"
                )
            if present.count(name) > 1:
                raise ValueError(
                    f"{argument}={name!r} names several columns of source; rename all but one"
                )
        return [present.index(name) for name in self.names]

    def convert_columns(self, columns: Sequence[Column], rows_before: int | None) -> list[Column]:
        """Return ``columns`` with the types in ``column_types``."""
        converted = list(columns)
        for index, column_type in self.column_types.items():
            converted[index] = column_type.convert(
                columns[index], self.task.policy.ignore, rows_before
            )
        return converted

    def wrap_columns(self, columns: Sequence[Column]) -> list[Column]:
        """Return the task's ``columns``, each inside the wrappers of its specification."""
        wrapped = list(map(rewrap_values, self.column_specs, columns, strict=True))
        if not self.threshold_key_count:
            return wrapped
        key_columns = wrapped[-self.threshold_key_count :]
        key_by_name = dict(zip(list_threshold_keys(self.column_specs), key_columns, strict=True))
        return [
            column.compare([key_by_name[name] for name in column.key_names])
            if isinstance(column, AtLeastBySlice)
            else column
            for column in wrapped[: -self.threshold_key_count]
        ]

    def open_stream(self) -> Any:
        """Return a ``CountStream``, or the ``LoadTask``, which has the same methods."""
        return CountStream(self.task) if isinstance(self.task, CountTask) else self.task

    def count_batches(
        self, batches: Batches, rows_before: int | None = 0, progress: Any = None
    ) -> Any:
        """Return the counts of all ``batches``, or ``None`` if they have no rows."""
        stream, result_by_id = self.open_stream(), {}
        with contextlib.closing(batches):
            for columns in batches:
                if row_count := count_rows(columns[0]) or count_rows(columns[1]):
                    wrapped = self.wrap_columns(self.convert_columns(columns, rows_before))
                    result, batch, _ = stream.bind_batch(wrapped, rows_before)
                    result_by_id[id(result)] = result
                    if batch is not None:
                        batch.add_streaming()
                    rows_before = None if rows_before is None else rows_before + row_count
                    if progress is not None:
                        progress.update(row_count)
        return stream.finish(result_by_id.values())
