"""The base class of ``Slices`` and ``SliceScoreCounts``: keys, updates and merging."""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from .._inputs.adapters import adapt_column
from .._inputs.key_formats import list_key_titles
from .._inputs.key_types import KeyType, make_hashable
from .._inputs.keyed_counts import KeyedCounts
from .batch_options import BatchOptions
from .serialization import SerializableCounts

#: The number of ``fork()`` calls between the process that imported this module and this process.
_fork_depth = 0


def _increment_fork_depth() -> None:
    global _fork_depth
    _fork_depth += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_increment_fork_depth)


class Snapshot:
    """The counts at one time, with resolved keys. It does not change."""

    def __init__(self, keyed_counts: KeyedCounts, is_tuple: bool) -> None:
        self.keyed_counts, self._is_tuple = keyed_counts, is_tuple

    @functools.cached_property
    def keys(self) -> list[Any]:
        return self.keyed_counts.list_keys(self._is_tuple)

    @functools.cached_property
    def index_by_key(self) -> dict[Any, int]:
        return {make_hashable(key): group_index for group_index, key in enumerate(self.keys)}


class GroupedCounts[CountsT](SerializableCounts, Mapping[Any, CountsT]):
    """A mapping from group key to counts, in key order."""

    #: Only this object refers to its core counts. It has no key column before the first batch.
    _state: KeyedCounts
    _names: list[str | None]
    _tuple_keys: bool
    #: ``None`` if there has been an update since the last read.
    _snapshot: Snapshot | None
    _lock_by_fork_depth: dict[int, threading.RLock]

    def _initialize(
        self, state: KeyedCounts, names: Sequence[str | None], tuple_keys: bool
    ) -> Self:
        self._state, self._names, self._tuple_keys = state, list(names), tuple_keys
        self._snapshot, self._lock_by_fork_depth = None, {_fork_depth: threading.RLock()}
        return self

    @property
    def _lock(self) -> threading.RLock:
        """This process's lock. An inherited one may be held by a thread of the parent process."""
        locks = self._lock_by_fork_depth
        return locks.get(_fork_depth) or locks.setdefault(_fork_depth, threading.RLock())

    @classmethod
    def _from_state(cls, state: KeyedCounts, names: Sequence[str | None], tuple_keys: bool) -> Self:
        return object.__new__(cls)._initialize(state, names, tuple_keys)

    def _wrap_group(self, core_counts: Any) -> CountsT:
        """Return the public class of one group's counts."""
        raise NotImplementedError

    def _make_empty_like(self, other: KeyedCounts) -> Any:
        """Return core counts with the options of ``self``, the shape of ``other``, and no rows."""
        raise NotImplementedError

    def _get_snapshot(self) -> Snapshot:
        if (snapshot := self._snapshot) is None:
            with self._lock:
                snapshot = self._snapshot = Snapshot(self._state.copy().resolve(), self._tuple_keys)
        return snapshot

    @property
    def _counts(self) -> Any:
        return self._get_snapshot().keyed_counts.counts

    @property
    def _types(self) -> tuple[KeyType, ...]:
        return self._get_snapshot().keyed_counts.types

    @property
    def _key_titles(self) -> list[str]:
        return list_key_titles(self._names)

    def _format_title(self) -> str:
        return type(self).__name__ + f" by {', '.join(self._key_titles)}" * bool(self._names)

    def __len__(self) -> int:
        counts, types = self._get_snapshot().keyed_counts
        return int(counts.group_count) if types else 0

    def __iter__(self) -> Iterator[Any]:
        return iter(self._get_snapshot().keys)

    def __contains__(self, key: object) -> bool:
        return make_hashable(key) in self._get_snapshot().index_by_key

    def __getitem__(self, key: Any) -> CountsT:
        snapshot = self._get_snapshot()
        group_index = snapshot.index_by_key[make_hashable(key)]
        return self._wrap_group(snapshot.keyed_counts.counts.select_group(group_index))

    def __copy__(self) -> Self:
        with self._lock:
            copied = self._from_state(self._state.copy(), self._names, self._tuple_keys)
            copied._snapshot = self._snapshot
        return copied

    def _freeze(self) -> Self:
        """Return a copy for a method that reads several times, while other threads may update."""
        self._get_snapshot()
        return self.__copy__()

    def _with_state(self, change: Callable[[KeyedCounts], KeyedCounts]) -> Self:
        return self._from_state(change(self._state.copy()), self._names, self._tuple_keys)

    def _mark_text_keys(self, key_index: int, text_type: KeyType) -> Self:
        return self._with_state(lambda state: state.mark_text(key_index, text_type))

    def __add__(self, other: Self) -> Self:
        if not (isinstance(other, type(self)) or isinstance(self, type(other))):
            return NotImplemented
        merged = self.__copy__()
        merged._merge_from(other.__copy__())
        return merged

    def _merge_from(self, other: Self) -> None:
        """Add ``other``, which no other thread uses. On an error, ``self`` is unchanged."""
        with self._lock:
            left, right, tuple_keys = self._state, other._state, self._tuple_keys
            if not left.types:
                left = KeyedCounts(self._make_empty_like(right), right.types)
                names, tuple_keys = other._names, other._tuple_keys
            elif not right.types:
                right, names = KeyedCounts(other._make_empty_like(left), left.types), self._names
            else:
                names = self._merge_names(other._names)
            self._snapshot = None
            self._state = left.merge(right, list_key_titles(names))
            self._names, self._tuple_keys = names, tuple_keys

    def _merge_names(self, names: Sequence[str | None]) -> list[str | None]:
        pairs = list(zip(self._names, names, strict=False))
        if len(self._names) != len(names) or any(
            left and right and left != right for left, right in pairs
        ):
            raise ValueError(
                f"counts by {self._key_titles} and by {list_key_titles(names)} cannot be merged; "
                "count both by the same keys"
            )
        return [left or right for left, right in pairs]

    def _update(self, arguments: Sequence[Any], **fields: Any) -> None:
        """Add a batch whose ``BatchOptions`` have ``fields``. An error changes nothing."""
        options = BatchOptions(self._state.counts.policy, **fields)
        options, columns = options.with_arguments(*arguments)
        if self._state.types and (batch := options.try_prepare_batch(columns)) is not None:
            with self._lock:
                names = self._merge_names(options.key_names)
                self._snapshot = None
                if batch.types == self._state.types and batch.bind(self._state.counts).try_add():
                    self._names = names
                    return
        state = options.count_groups(columns)
        with self._lock:
            if self._state.types:
                self._merge_from(self._from_state(state, options.key_names, options.tuple_keys))
            else:  # the batch had the options of self
                self._names, self._tuple_keys = list(options.key_names), options.tuple_keys
                self._state, self._snapshot = state, None

    def _serialize_keys(self, state: KeyedCounts) -> list[dict[str, Any]]:
        """Return the saved form of each key column of ``state``."""
        return [
            key_type.to_state() | {"name": name, "codes": state.get_codes(key_index).tolist()}
            for key_index, (key_type, name) in enumerate(zip(state.types, self._names, strict=True))
        ]

    def _deserialize_keys(
        self, saved: Mapping[str, Any], make_counts: Callable[[list[Any]], Any]
    ) -> None:
        """Initialize ``self`` with ``make_counts`` of the code columns of the ``saved`` keys."""
        counts = make_counts([adapt_column(key["codes"], "by") for key in saved["keys"]])
        types = tuple(map(KeyType.from_state, saved["keys"]))
        for key_index, key_type in enumerate(types):
            key_type.validate_codes(*counts.get_key_column(key_index, True)[::2])
        names = [key["name"] for key in saved["keys"]]
        if not all(isinstance(name, str | None) for name in names):
            raise ValueError("the name of a key is not a string")
        self._initialize(KeyedCounts(counts, types), names, bool(saved["tuple_keys"]))
