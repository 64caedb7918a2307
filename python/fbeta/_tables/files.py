"""Reading files: one scan for each format, with the types of text cells inferred from all files.

The types are first chosen from a sample. The scan then reports the kinds of value in all rows, and
if those imply other types, the files are read once more. The sample therefore affects only speed.
"""

import contextlib
import functools
import json
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .. import _core
from .._counts.task import merge_counts
from .._errors import get_error_detail
from .._inputs.key_unification import make_text_type
from .._inputs.model_outputs.base import ModelOutput
from .._inputs.wrapper import Wrapper
from .column_roles import KEY_ARGUMENTS, LABEL_ARGUMENTS
from .discovery import DataFile, convert_integer_partitions, discover_files
from .json_schemas import JsonSchema, validate_json_schemas
from .query import TableQuery
from .scan_columns import ScanColumn, locate_error, make_scan_column
from .type_inference import TextTypes, choose_text_types, extend_label_policy

#: The size of a block of text. Tests make it small, to put record boundaries everywhere.
BLOCK_BYTES = 4 << 20
#: For scores by group, each thread that reads has a table of the keys, of up to tens of megabytes.
_MAX_GROUPED_SCORE_THREADS = 4
_SAMPLE_BYTES = 16 << 10
#: One file below this size is read on the calling thread.
_MIN_PARALLEL_BYTES = 1 << 18
_TYPE_DEPENDENT_ERRORS = {
    _core.ErrorKind[name]
    for name in (
        "MISSING",
        "VALUE",
        "FRACTION",
        "INFINITE",
        "MIXED_KINDS",
        "NOT_BINARY",
        "POS_LABEL",
        "WEIGHT",
    )
}


class FileSource:
    """The files of one ``source`` argument, and the kinds of value that their columns have."""

    def __init__(self, paths: Iterable[Any], query: TableQuery) -> None:
        self.query = query
        column_types = list(map(query.column_types.get, range(len(query.column_specs))))
        self.columns = list(
            map(
                make_scan_column,
                query.column_specs,
                query.arguments,
                query.names,
                column_types,
                strict=True,
            )
        )
        key_names = {column.name for column in self.columns if column.role == "key"}
        key_names -= {column_type.name for column_type in query.column_types.values()}
        files = convert_integer_partitions(discover_files(paths), key_names)
        formats = sorted({file.format for file in files})
        self._files_by_format = {
            format: [file for file in files if file.format == format] for format in formats
        }
        #: Whether any value is read from text, and so depends on the ``TextTypes``.
        self.has_text_cells = formats != ["parquet"] or any(
            column.role != "key" and column.name in file.partition
            for file in files
            for column in self.columns
        )
        self.value_kinds = [_get_wrapper_value_kinds(spec) for spec in query.column_specs]
        for index, column_type in query.column_types.items():
            if column_type.role == "label":
                kind = "declared_number" if column_type.is_numeric else "declared_string"
                self.value_kinds[index].add(kind)
        #: By the index of each JSON file of which a row has been read.
        self._json_schemas: dict[int, JsonSchema] = {}

    def read(self, types: TextTypes, progress: Any = None) -> Any:
        """Return the result of the query's task on all rows, or ``None`` if there are none."""
        query, total = (
            self.query.with_policy(
                extend_label_policy(self.query.task.policy, types.labels_are_numbers)
            ),
            None,
        )
        for format in self._files_by_format:
            stream = query.open_stream()
            bind_batch = functools.partial(_bind_batch, query, stream)
            results, value_kinds = self._scan_files(format, types, bind_batch, progress)
            if results:
                counts = self._mark_text_keys(stream.finish(results), format, value_kinds)
                total = merge_counts(total, counts)
        return total

    def infer_kinds_from_sample(self, types: TextTypes) -> None:
        """Add the kinds of value in the first batch of each format to ``value_kinds``."""
        if not self.has_text_cells:
            return
        for format, files in self._files_by_format.items():
            scan = self._make_scan(format, files[:1], types, min(_SAMPLE_BYTES, BLOCK_BYTES))
            # Any error is raised again, in its proper order, when all rows are read.
            with contextlib.suppress(TypeError, ValueError, OSError):
                scan.read_sample()
            self._add_value_kinds(scan, files)

    def infer_kinds_from_all_rows(self, types: TextTypes) -> bool:
        """Add the kinds of value in all rows to ``value_kinds``. Return whether all could be read.

        Rows that cannot be read under ``types`` may be readable under those that the others imply.
        """
        try:
            for format in self._files_by_format:
                self._scan_files(format, types, None)
        except ValueError as error:
            if get_error_detail(error).kind not in _TYPE_DEPENDENT_ERRORS:
                raise
            return False
        return True

    def reject_absent_columns(self) -> None:
        """Reject a column that JSON files lack. Other formats list their columns up front."""
        validate_json_schemas(list(self._json_schemas.values()), self.columns)

    def find_columns(self, names: list[str]) -> list[str]:
        """Return the ``names`` that some file has, as a column or as a hive partition."""
        optional_columns = [ScanColumn(name, "by", "key", None, True) for name in names]
        types, found_names = choose_text_types([], [], [], []), set[str]()
        for format, files in self._files_by_format.items():
            found_names.update(name for file in files for name in file.partition)
            file_requests = [(file.path, file.partition) for file in files]
            columns = [*self.columns, *optional_columns]
            scan = _core.Scan(format, file_requests, columns, types, BLOCK_BYTES)
            # Any error is raised again when the files are read.
            with contextlib.suppress(ValueError):
                scan.find_columns()
            found_names.update(
                column.name
                for column, kinds in zip(columns, scan.list_value_kinds(), strict=True)
                if "column" in kinds
            )
        return [name for name in names if name in found_names]

    def _make_scan(
        self, format: str, files: list[DataFile], types: TextTypes, block_bytes: int
    ) -> _core.Scan:
        file_requests = [(file.path, file.partition) for file in files]
        return _core.Scan(format, file_requests, self.columns, types, block_bytes)

    def _scan_files(
        self,
        format: str,
        types: TextTypes,
        bind_batch: Callable[[list[Any]], Any] | None,
        progress: Any = None,
    ) -> tuple[list[Any], list[list[str]]]:
        """Return the results of ``bind_batch``, and the kinds of value in each column."""
        files = self._files_by_format[format]
        scan = self._make_scan(format, files, types, BLOCK_BYTES)
        is_small = len(files) == 1 and os.path.getsize(files[0].path) < _MIN_PARALLEL_BYTES
        threads = 1 if is_small else self.query.task.threads
        if self.query.has_grouped_scores:
            threads = min(_core.resolve_thread_count(threads), _MAX_GROUPED_SCORE_THREADS)
        try:
            results = scan.read_all(
                bind_batch,
                functools.partial(locate_error, files, self.columns),
                None if progress is None else progress.update,
                threads,
            )
        finally:
            self._add_value_kinds(scan, files)
        return results, scan.list_value_kinds()

    def _add_value_kinds(self, scan: _core.Scan, files: list[DataFile]) -> None:
        for file_index, keys, stored_columns in scan.list_json_schemas():
            schema = self._json_schemas.setdefault(file_index, JsonSchema(files[file_index], keys))
            schema.update(keys, stored_columns)
        for kinds, new_kinds in zip(self.value_kinds, scan.list_value_kinds(), strict=True):
            kinds.update(new_kinds)

    def _mark_text_keys(self, counts: Any, format: str, value_kinds: list[list[str]]) -> Any:
        """Return ``counts`` with the types that each key column that was read as text may have."""
        arguments = self.query.task.list_arguments()
        key_indices = [index for index, name in enumerate(arguments) if name in KEY_ARGUMENTS]
        for key_index, column_index in enumerate(key_indices):
            if column_index in self.query.column_types:
                continue
            kinds = value_kinds[column_index]
            if "column" not in kinds:  # a hive partition, which is a string unless all are integers
                counts = counts._mark_text_keys(key_index, make_text_type(()))
            elif format == "json" and "number" not in kinds:  # a JSON string is never a number
                counts = counts._mark_text_keys(key_index, make_text_type(("date",)))
            elif format != "parquet":
                counts = counts._mark_text_keys(key_index, make_text_type())
        return counts


def _bind_batch(query: TableQuery, stream: Any, columns: list[Any]) -> tuple[Any, Any, bool]:
    """Return what ``Scan.read_all`` needs of a batch. Nested JSON values are still texts."""
    columns = [
        column if isinstance(column, _core.Column) else list(map(json.loads, column))
        for column in columns
    ]
    converted = query.convert_columns(columns, 0)
    result, batch, has_stored_keys = stream.bind_batch(query.wrap_columns(converted))
    has_wrapper = any(isinstance(spec, Wrapper) for spec in query.column_specs)
    # Later batches bypass Python only if their signature implies that they need no conversion.
    needs_conversion = any(
        column_type.role != "key" or converted[index] is not columns[index]
        for index, column_type in query.column_types.items()
    )
    return result, batch, has_stored_keys and not (has_wrapper or needs_conversion)


def read_file_sources(
    sources: Sequence[FileSource], other_value_kinds: Sequence[set[str]] = (), progress: Any = None
) -> tuple[list[Any], TextTypes]:
    """Return the result of each of ``sources``, and the text types that all were read with.

    ``other_value_kinds`` describes the label columns that these are compared with, if any.
    """
    task = sources[0].query.task

    def list_value_kinds(arguments_are_labels: bool) -> list[set[str]]:
        return [
            kinds
            for source in sources
            for column, kinds in zip(source.columns, source.value_kinds, strict=True)
            if (column.argument in LABEL_ARGUMENTS) == arguments_are_labels
        ]

    def choose_types() -> TextTypes:
        named_labels = task.labels or [task.pos_label] * isinstance(task.pos_label, str)
        label_value_kinds = [*list_value_kinds(True), *other_value_kinds]
        return choose_text_types(
            label_value_kinds, list_value_kinds(False), named_labels, task.policy.ignore
        )

    for source in sources:
        source.infer_kinds_from_sample(choose_types())
    has_text_cells = any(source.has_text_cells for source in sources)
    while True:  # kinds are only added, so the types change a bounded number of times
        types = choose_types()
        try:
            results = [source.read(types, progress) for source in sources]
        except ValueError as error:
            # An invalid or missing label may be valid under the types that the other rows imply.
            if not has_text_cells or get_error_detail(error).kind not in _TYPE_DEPENDENT_ERRORS:
                raise
            for source in sources:
                if source.infer_kinds_from_all_rows(types):
                    source.reject_absent_columns()
            if choose_types() == types:
                raise
        else:
            for source in sources:
                source.reject_absent_columns()
            if choose_types() == types or not has_text_cells:
                return results, types
        if progress is not None:
            progress.reset()


def _get_wrapper_value_kinds(spec: Any) -> set[str]:
    """Return the kinds of label that a wrapper of scores gives."""
    if not isinstance(spec, ModelOutput) or spec._column_names is not None:
        return set()
    has_string_classes = spec.classes is not None and isinstance(spec.classes[0], str)
    return {"typed_string" if has_string_classes else "typed_number"}
