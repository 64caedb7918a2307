"""``KeyedCounts``: a core object whose groups have key codes, and the types that decode them.

Every function that takes ``by`` gets its keys and their order from it.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._errors import prefix_errors
from .adapters import adapt_column
from .key_types import KeyType
from .key_unification import Recoding, resolve_keys, unify_key_types


class KeyedCounts(NamedTuple):
    #: A ``_core.Matrix``, ``_core.GroupedScoreCounts`` or ``_core.GroupIndex``. The core sorts the
    #: groups by their codes, with missing keys last.
    counts: Any
    types: tuple[KeyType, ...]

    def copy(self) -> Self:
        return self._replace(counts=self.counts.copy())

    def get_codes(self, key_index: int) -> Any:
        """Return each group's code in one key column, as a masked array."""
        codes, _, nulls = self.counts.get_key_column(key_index, True)
        return np.ma.array(codes, mask=nulls)

    def list_key_column(self, key_index: int) -> list[Any]:
        """Return each group's key in one key column."""
        codes, _, nulls = self.counts.get_key_column(key_index, True)
        return self.types[key_index].to_list(codes, nulls)

    def list_keys(self, is_tuple: bool) -> list[Any]:
        """Return each group's key."""
        columns = list(map(self.list_key_column, range(len(self.types))))
        return list(zip(*columns, strict=True)) if is_tuple or not columns else columns[0]

    def recode(self, recodings: Mapping[int, Recoding]) -> Self:
        """Return these counts with the type and the codes of some key columns replaced."""
        changes = [
            recodings.get(index, (key_type, None)) for index, key_type in enumerate(self.types)
        ]
        recoded = self._replace(types=tuple(key_type for key_type, _ in changes))
        if all(codes is None for _, codes in changes):
            return recoded
        columns = [
            adapt_column(self.get_codes(index) if codes is None else codes, "by")
            for index, (_, codes) in enumerate(changes)
        ]
        return recoded._replace(counts=self.counts.regroup(columns))

    def resolve(self, kinds: Sequence[str] = ("text", "serialized")) -> Self:
        """Return these counts with the final type for each key column of one of the ``kinds``."""
        return self.recode(
            {
                index: resolve_keys(self.list_key_column(index), key_type)
                for index, key_type in enumerate(self.types)
                if key_type.kind in kinds
            }
        )

    def mark_text(self, key_index: int, text_type: KeyType) -> Self:
        """Return these counts with ``text_type`` for a key column that has strings."""
        is_string = self.types[key_index].kind == "str"
        return self.recode({key_index: (text_type, None)} if is_string else {})

    def merge(self, other: Self, titles: Sequence[str]) -> Self:
        """Return the sum, which may be these counts changed in place. An error changes nothing."""
        left_recodings: dict[int, Recoding] = {}
        right_recodings: dict[int, Recoding] = {}
        for index, (left, right) in enumerate(zip(self.types, other.types, strict=True)):
            if left.kind == "none":
                left_recodings[index] = right, None
            elif left != right and right.kind != "none":
                with prefix_errors(f"the key {titles[index]!r}"):
                    key_type, left_codes, right_codes = unify_key_types(
                        left,
                        lambda index=index: self.list_key_column(index),  # type: ignore[misc]
                        right,
                        other.list_key_column(index),
                    )
                left_recodings[index] = key_type, left_codes
                right_recodings[index] = key_type, right_codes
        merged = self.recode(left_recodings) if left_recodings else self
        merged.counts.merge_from(
            (other.recode(right_recodings) if right_recodings else other).counts
        )
        return merged
