"""``ChangedRows``: the rows on which the predictions of two models differ."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._counts.task import CountTask
from .._errors import format_truncated_list
from .._inputs.key_types import KeyType
from .._tables.join import RowIds
from .._tables.label_decoding import decode_label_columns
from .._tables.query import list_names
from .._types import Array
from .inputs import GateInputs, IndexedColumn

#: The names of the codes 1, 2 and 3 of ``ModelPair.changes``.
CHANGES = ("regressed", "improved", "changed")
_LABEL_NAMES = ("label", "baseline", "candidate")
#: This many ids are decoded in a few milliseconds, which releases the ids of all other rows.
_MAX_EAGER_IDS = 20_000


class _KeyValues(NamedTuple):
    """The encoded values of a key column at the changed rows."""

    key_type: KeyType
    codes: Array
    nulls: Array

    @classmethod
    def gather(cls, column: IndexedColumn, rows: Array) -> Self:
        groups, key_index = column
        codes, _, nulls = groups.counts.get_key_column(key_index, True)
        indices = groups.counts.get_indices()[rows]
        return cls(groups.types[key_index], codes[indices], nulls[indices])

    def decode(self, selection: slice) -> list[Any]:
        return self.key_type.to_list(self.codes[selection], self.nulls[selection])


class ChangedRows:
    """A copy of the changed rows, sorted by change and then in the order of the truth.

    Values stay encoded until ``get_columns`` or pickling converts them to Python objects.

    Args:
        inputs: All rows.
        changes: See ``ModelPair.changes``.
        task: The options with which the labels were counted.
    """

    def __init__(self, inputs: GateInputs, changes: Array, task: CountTask) -> None:
        rows = np.flatnonzero(changes > 0)
        rows = rows[np.argsort(changes[rows], kind="stable")]
        self._changes = changes[rows]
        self._id_names = inputs.id_names or ["row"]
        ids = inputs.rows.gather_ids(rows)
        #: The encoded ids, or the values of each id column.
        self._ids: RowIds | list[Any] = [rows] if ids is None else ids
        if ids is not None and len(rows) <= _MAX_EAGER_IDS:
            self._ids = ids.decode(len(self._id_names))
        self._label_options = task.multilabel, task.empty_strings.labels_missing, task.policy.ignore
        #: The label columns as they were gathered or, if ``_has_decoded_labels``, as lists.
        self._labels = [inputs.rows.gather(index, rows) for index in range(len(_LABEL_NAMES))]
        self._has_decoded_labels = False
        self._keys = {
            name: _KeyValues.gather(column, rows)
            for name, column in (inputs.key_columns | inputs.included_columns).items()
            if name not in inputs.id_names
        }
        self._key_names = [name for name in inputs.key_columns if name in self._keys]
        self._read_names = {*inputs.id_names, *self._keys}

    def __len__(self) -> int:
        return len(self._changes)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {
            "_ids": self._decode_ids(slice(None)),
            "_labels": self._decode_labels(slice(None)),
            "_has_decoded_labels": True,
        }

    def _decode_ids(self, selection: slice) -> list[list[Any]]:
        if isinstance(self._ids, RowIds):
            return self._ids.decode(len(self._id_names), selection)
        return [
            ids[selection].tolist() if isinstance(ids, np.ndarray) else ids[selection]
            for ids in self._ids
        ]

    def _decode_labels(self, selection: slice) -> list[list[Any]]:
        if self._has_decoded_labels:
            return [labels[selection] for labels in self._labels]
        rows = np.arange(len(self), dtype=np.uint32)[selection]
        return decode_label_columns(self._labels, rows, *self._label_options)

    def _select_rows(self, change: str | None, limit: int | None) -> slice:
        if change is not None and change not in CHANGES:
            raise ValueError(f"change must be None or one of {', '.join(CHANGES)}, got {change!r}")
        if limit is not None and limit < 0:
            raise ValueError(f"limit must be None or at least 0, got {limit!r}")
        start, stop = 0, len(self)
        if change is not None:
            code = CHANGES.index(change) + 1
            start, stop = np.searchsorted(self._changes, [code, code + 1]).tolist()
        return slice(start, stop if limit is None else min(stop, start + limit))

    def get_columns(
        self, change: str | None = None, limit: int | None = None
    ) -> dict[str, list[Any]]:
        """Return the first ``limit`` rows that have ``change``, by default all, as new lists.

        A source column whose name is taken, such as ``label``, gets the suffix ``_key``.
        """
        selection = self._select_rows(change, limit)
        outcomes = dict(zip(_LABEL_NAMES, self._decode_labels(selection), strict=True))
        outcomes["change"] = [CHANGES[code - 1] for code in self._changes[selection].tolist()]
        columns: dict[str, list[Any]] = {}

        def add_column(name: str, values: list[Any]) -> None:
            while name in outcomes or name in columns:
                name += "_key"
            columns[name] = values

        for name, ids in zip(self._id_names, self._decode_ids(selection), strict=True):
            add_column(name, ids)
        for name in self._key_names:
            add_column(name, self._keys[name].decode(selection))
        columns |= outcomes
        for name, values in self._keys.items():
            if name not in self._key_names:
                add_column(name, values.decode(selection))
        return columns

    def validate_included(self, names: str | Sequence[str] | None) -> None:
        """Reject any of the column ``names`` that ``compare_tables`` did not keep."""
        if absent_names := [name for name in list_names(names) if name not in self._read_names]:
            raise ValueError(
                f"include has {format_truncated_list(absent_names)}, which compare_tables did not "
                f"keep, and the sources are not read again; pass include={list_names(names)!r} to "
                "compare_tables"
            )
