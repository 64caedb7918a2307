"""Reading files: one scan for each format, with the types of text cells inferred from all files.

The types are first chosen from a sample. The scan then reports the kinds of value in all rows, and
if those imply other types, the files are read once more. The sample therefore affects only speed.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .. import _core
from .._counts.task import merge_counts
from .._errors import format_truncated_list, get_error_detail
from .._inputs.label_collections import LabelSets
from .._inputs.model_outputs.base import ModelOutput
from .._inputs.wrapper import Wrapper
from .discovery import DataFile, convert_integer_partitions, discover_files
from .query import LABEL_ARGUMENTS, TableQuery
from .scan import ScanColumn, process_scan
from .type_inference import TextTypes, choose_text_types, convert_text_keys

#: The size of a block of text. Tests make it small, to put record boundaries everywhere.
BLOCK_BYTES = 4 << 20
_SAMPLE_BYTES = 16 << 10
_PROBE_BYTES = 1 << 18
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
        self.columns = list(
            map(_make_scan_column, query.column_specs, query.arguments, query.names, strict=True)
        )
        key_names = {column.name for column in self.columns if column.role == "key"}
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
        #: The keys of some JSON row, or ``None`` if there has been none.
        self._json_keys: list[str] | None = None
        #: Larger blocks amortize the merge of each batch's labels, or of its bins of scores.
        self._has_large_counts = "y_score" in query.arguments and len(query.arguments) > 2

    def read(self, types: TextTypes, progress: Any = None) -> Any:
        """Return the sum of what the query gives for each batch, or ``None`` for no rows."""
        return self.query.count_with_pool(
            lambda query: self._sum_formats(query.with_threads(1), types, progress)
        )

    def _sum_formats(self, query: TableQuery, types: TextTypes, progress: Any) -> Any:
        if types.labels_are_numbers and types.ignored_tokens:
            query = query.with_ignored_label(_core.IGNORED_TOKEN_LABEL)
        total = None
        for format in self._files_by_format:
            counts, value_kinds = self._process_files(format, types, query.count, progress)
            total = merge_counts(total, self._convert_keys(counts, value_kinds))
        return total

    def infer_kinds_from_sample(self, types: TextTypes) -> None:
        """Add the kinds of value in the first batch of each format to ``value_kinds``."""
        if not self.has_text_cells:
            return
        for format, files in self._files_by_format.items():
            scan = self._make_scan(format, files[:1], types, min(_SAMPLE_BYTES, BLOCK_BYTES))
            # Any error is raised again, in its proper order, when all rows are read.
            with contextlib.suppress(TypeError, ValueError, OSError):
                if (item := scan.next_work_item()) and (batch := item.read_batch()):
                    self._has_large_counts |= format != "parquet" and any(
                        column.role in ("label", "key") and _has_many_distinct_values(values)
                        for column, values in zip(self.columns, batch[0], strict=True)
                    )
            self._add_value_kinds(scan)

    def infer_kinds_from_all_rows(self, types: TextTypes) -> None:
        """Add the kinds of value in all rows to ``value_kinds``."""
        for format in self._files_by_format:
            self._process_files(format, types, lambda _: None)

    def reject_absent_columns(self) -> None:
        """Reject a column that no JSON object has. Other formats list their columns up front."""
        files = self._files_by_format.get("json", [])
        for column, kinds in zip(self.columns, self.value_kinds, strict=True):
            if (
                self._json_keys is not None
                and "column" not in kinds
                and column.name not in files[0].partition
            ):
                raise ValueError(
                    f"{column.argument}={column.name!r} is not a column of {files[0].path}, "
                    f"which has {format_truncated_list(self._json_keys, 200)}"
                )

    def _make_scan(
        self, format: str, files: list[DataFile], types: TextTypes, block_bytes: int
    ) -> _core.Scan:
        file_requests = [(file.path, file.partition) for file in files]
        return _core.Scan(format, file_requests, self.columns, types, block_bytes)

    def _process_files(
        self,
        format: str,
        types: TextTypes,
        process: Callable[[list[Any]], Any],
        progress: Any = None,
    ) -> tuple[Any, list[list[str]]]:
        files = self._files_by_format[format]
        block_bytes = BLOCK_BYTES * (4 if self._has_large_counts else 1)
        scan = self._make_scan(format, files, types, block_bytes)
        thread_count = _core.resolve_thread_count(self.query.task.threads)
        try:
            counts = process_scan(scan, files, self.columns, process, thread_count, progress)
        finally:
            self._add_value_kinds(scan)
        return counts, scan.list_value_kinds()

    def _add_value_kinds(self, scan: _core.Scan) -> None:
        self._json_keys = scan.json_keys if self._json_keys is None else self._json_keys
        for kinds, new_kinds in zip(self.value_kinds, scan.list_value_kinds(), strict=True):
            kinds.update(new_kinds)

    def _convert_keys(self, counts: Any, value_kinds: list[list[str]]) -> Any:
        """Return ``counts`` with numbers or dates for the keys that were counted as text."""
        key_value_kinds = [
            set(kinds)
            for column, kinds in zip(self.columns, value_kinds, strict=True)
            if column.role == "key"
        ]
        for key_index, kinds in enumerate(key_value_kinds if counts is not None else ()):
            if kinds & {"number", "text"} or "json_string" in kinds:
                are_json_strings = "json_string" in kinds and "number" not in kinds
                counts = counts._map_keys(
                    key_index,
                    functools.partial(convert_text_keys, are_json_strings=are_json_strings),
                )
        return counts


def read_file_sources(
    sources: Sequence[FileSource], other_value_kinds: Sequence[set[str]] = (), progress: Any = None
) -> list[Any]:
    """Return what each of ``sources`` gives, with one choice of text types for all of them.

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

    def read_all(types: TextTypes) -> list[Any]:
        results = [source.read(types, progress) for source in sources]
        for source in sources:
            source.reject_absent_columns()
        return results

    for source in sources:
        source.infer_kinds_from_sample(choose_types())
    sampled_types = choose_types()
    has_text_cells = any(source.has_text_cells for source in sources)
    try:
        results = read_all(sampled_types)
        if choose_types() == sampled_types or not has_text_cells:
            return results
    except ValueError as error:
        # An invalid or missing label may be valid under the types that the other rows imply.
        if not has_text_cells or get_error_detail(error).kind not in _TYPE_DEPENDENT_ERRORS:
            raise
        for source in sources:
            source.infer_kinds_from_all_rows(sampled_types)
            source.reject_absent_columns()
        if choose_types() == sampled_types:
            raise
    if progress is not None:
        progress.reset()
    return read_all(choose_types())


def find_file_columns(paths: Iterable[Any], names: list[str]) -> list[str]:
    """Return the ``names`` that the first of the files has, in its first block if it is JSON."""
    files = discover_files(paths)[:1]

    def has_column(file: DataFile, name: str) -> bool:
        columns, types = [ScanColumn(name, "by", "key", None)], TextTypes(False, False, [])
        scan = _core.Scan(file.format, [(file.path, {})], columns, types, _PROBE_BYTES)
        try:
            if item := scan.next_work_item():
                item.read_batch()
        except ValueError as error:
            # Any other error is raised again when the file is read.
            return get_error_detail(error).kind != _core.ErrorKind.COLUMN
        return file.format != "json" or "column" in scan.list_value_kinds()[0]

    return [
        name for name in names for file in files if name in file.partition or has_column(file, name)
    ]


def _has_many_distinct_values(sample: Any) -> bool:
    """Return whether most values of ``sample``, a column of a scanned batch, are distinct."""
    if not isinstance(sample, _core.Column):
        return False
    codes = _core.encode_labels(sample, "by")[0].tolist()
    return len(set(codes)) > max(0.8 * len(codes), 100)


def _make_scan_column(spec: Any, argument: str, name: str) -> ScanColumn:
    wrappers = []
    while isinstance(spec, Wrapper):
        wrappers.append(spec)
        spec = spec.values
    if any(isinstance(wrapper, ModelOutput) for wrapper in wrappers):
        role = "number"
    else:
        role = (
            "label"
            if argument in LABEL_ARGUMENTS
            else {"by": "key", "cluster": "key", "on": "id"}.get(argument, "number")
        )
    separator = next(
        (wrapper.separator for wrapper in wrappers if isinstance(wrapper, LabelSets)), None
    )
    return ScanColumn(name, argument, role, separator)


def _get_wrapper_value_kinds(spec: Any) -> set[str]:
    """Return the kinds of label that a wrapper of scores gives."""
    if not isinstance(spec, ModelOutput) or spec._column_names is not None:
        return set()
    has_string_classes = spec.classes is not None and isinstance(spec.classes[0], str)
    return {"typed_string" if has_string_classes else "typed_number"}
