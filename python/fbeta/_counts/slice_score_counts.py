"""``ScoreCounts`` for each group of rows, within one memory budget."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from .. import _core
from .._inputs.key_index import key_from_json, key_to_json, list_key_titles, sort_keys
from .._inputs.key_types import make_hashable
from .._reports.formatting import format_count
from .score_counts import ScoreCounts
from .serialization import (
    SerializableCounts,
    compute_slices_checksum,
    validate_checksum,
    validate_format,
    wrap_deserialization_errors,
)

#: The entries of all groups together, at 24 bytes each if they are unweighted.
_MAX_TOTAL_BINS = 1 << 24
_MIN_BINS_PER_GROUP = 256


class SliceScoreCounts(SerializableCounts, Mapping[Any, ScoreCounts]):
    """A read-only mapping from group key to ``ScoreCounts``, in key order.

    ``fbeta.count_scores`` and ``fbeta.count_table`` return it for scores with ``by``. It merges
    with ``+`` and serializes as ``ScoreCounts`` do. The groups share a budget of 2**24 entries, so
    with more than 64 groups each is quantized sooner.

    >>> counts = fbeta.count_scores([1, 0, 1], [0.9, 0.4, 0.3], by=["fr", "fr", "de"])
    >>> (counts + counts)["fr"].rows
    4
    """

    #: Each key and its counts, by the hashable form of the key.
    _entries: dict[Any, tuple[Any, _core.ScoreCounts]]
    _names: list[str | None]
    _tuple_keys: bool

    def __init__(self) -> None:
        raise TypeError(
            "SliceScoreCounts come from fbeta.count_scores, fbeta.count_table or from_dict"
        )

    @classmethod
    def _from_items(
        cls,
        items: Iterable[tuple[Any, _core.ScoreCounts]],
        names: Sequence[str | None],
        tuple_keys: bool,
    ) -> Self:
        slices = object.__new__(cls)
        slices._entries, slices._names, slices._tuple_keys = {}, list(names), tuple_keys
        slices._add_items(items)
        return slices

    def _add_items(self, items: Iterable[tuple[Any, _core.ScoreCounts]]) -> None:
        """Merge in ``items``. Counts may exceed their share of the budget until they are read."""
        old_max_bins = self._compute_max_bins_per_group()
        for key, counts in items:
            if entry := self._entries.get(hashable_key := make_hashable(key)):
                counts = entry[1].merge(counts)
            self._entries[hashable_key] = (
                key,
                counts.quantize(self._compute_max_bins_per_group(), True),
            )
        if (max_bins := self._compute_max_bins_per_group()) < old_max_bins:
            self._entries = {
                hashable_key: (key, counts.quantize(max_bins, True))
                for hashable_key, (key, counts) in self._entries.items()
            }

    def _compute_max_bins_per_group(self) -> int:
        return max(_MAX_TOTAL_BINS >> max(len(self) - 1, 0).bit_length(), _MIN_BINS_PER_GROUP)

    def __copy__(self) -> Self:
        slices = self._from_items((), self._names, self._tuple_keys)
        slices._entries = dict(self._entries)
        return slices

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Any]:
        return iter(sort_keys((key for key, _ in self._entries.values()), self._tuple_keys))

    def __getitem__(self, key: Any) -> ScoreCounts:
        _, counts = self._entries[make_hashable(key)]
        return ScoreCounts._from_core(counts.quantize(self._compute_max_bins_per_group(), False))

    def __add__(self, other: SliceScoreCounts) -> Self:
        if not isinstance(other, SliceScoreCounts):
            return NotImplemented
        pairs = zip(self._names, other._names, strict=False)
        if (len(self._names), self._tuple_keys) != (len(other._names), other._tuple_keys) or any(
            left and right and left != right for left, right in pairs
        ):
            raise ValueError(
                f"score counts by {list_key_titles(self._names)} and by "
                f"{list_key_titles(other._names)} cannot be merged; count both by the same keys"
            )
        pos_labels = {
            counts.pos_label
            for part in (self, other)
            for _, counts in [*part._entries.values()][:1]
        }
        if len(pos_labels) > 1:
            raise ValueError(f"score counts with the pos_labels {pos_labels} cannot be merged")
        merged = self.__copy__()
        merged._add_items(other._entries.values())
        return merged

    def _map_keys(self, key_index: int, convert: Callable[[list[Any]], list[Any]]) -> Self:
        """Return these counts with ``convert`` applied to the list of one column's keys."""
        keys = [key for key, _ in self._entries.values()]
        if self._tuple_keys:
            values = convert([key[key_index] for key in keys])
            keys = [
                (*key[:key_index], value, *key[key_index + 1 :])
                for key, value in zip(keys, values, strict=True)
            ]
        else:
            keys = convert(keys)
        return self._from_items(
            zip(keys, (counts for _, counts in self._entries.values()), strict=True),
            self._names,
            self._tuple_keys,
        )

    def total(self) -> ScoreCounts:
        """Return the sum of all groups.

        >>> fbeta.count_scores([1, 0], [0.9, 0.4], by=["fr", "de"]).total().rows
        2
        """
        return functools.reduce(operator.add, self.values()) if self else ScoreCounts()

    def __getstate__(self) -> dict[str, Any]:
        state = {
            "format": 4,
            "key_names": self._names,
            "tuple_keys": self._tuple_keys,
            "slice_count": len(self),
            "slices": [
                {"key": key_to_json(key), "counts": counts.to_dict()}
                for key, counts in self.items()
            ],
        }
        return state | {"checksum": compute_slices_checksum(state)}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        validate_format(state)
        with wrap_deserialization_errors():
            if state["format"] > 3 or "checksum" in state:
                validate_checksum(state, compute_slices_checksum(state))
            self._entries, self._names, self._tuple_keys = (
                {},
                list(state["key_names"]),
                bool(state["tuple_keys"]),
            )
            self._add_items(
                (key_from_json(saved["key"]), ScoreCounts.from_dict(saved["counts"])._counts)
                for saved in state["slices"]
            )
            if len(list(self)) != state["slice_count"]:
                raise ValueError("slices does not have slice_count distinct keys")

    def __repr__(self) -> str:
        row_count = sum(counts.rows for _, counts in self._entries.values())
        sizes = f"{format_count(len(self), 'group')}, {format_count(row_count, 'row')}"
        return f"SliceScoreCounts by {', '.join(list_key_titles(self._names))}: {sizes}"
