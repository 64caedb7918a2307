"""``CountTask``: counting one batch into the public counts, locally or on a worker."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._inputs.key_types import KeyType
from .._inputs.keyed_counts import KeyedCounts
from .._types import Column
from .batch_options import BatchOptions
from .matrix import wrap_matrix
from .score_counts import ScoreCounts
from .slice_score_counts import SliceScoreCounts, make_empty_groups
from .slices import Slices


class CountTask(BatchOptions):
    __slots__ = ()

    def __call__(self, columns: Sequence[Column], rows_before: int | None = 0) -> Any:
        """Count ``columns``, ordered as ``list_arguments``, to a matrix, slices or score counts."""
        if self.key_names:
            return self.wrap_groups(self.count_groups(columns, rows_before))
        core_input = self.prepare_batch(columns, rows_before).core_input
        if self.pos_label is None:
            return wrap_matrix(core_input.count_matrix(self.labels))
        return ScoreCounts._from_core(core_input.count_scores(True))

    def wrap_groups(self, state: KeyedCounts) -> Any:
        """Return ``state`` as ``Slices`` or ``SliceScoreCounts``."""
        counts_class = Slices if self.pos_label is None else SliceScoreCounts
        return counts_class._from_state(state, self.key_names, self.tuple_keys)

    def count_no_rows(self, multilabel: bool, key_types: tuple[KeyType, ...] = ()) -> Any:
        """Return the counts of zero rows."""
        key_count = len(self.key_names)
        counts: Any
        if self.pos_label is None:
            is_masks = self.multilabel is False and not multilabel
            counts = _core.Matrix(multilabel, self.labels, self.policy, is_masks, key_count)
            if not key_count:
                return wrap_matrix(counts)
        elif key_count:
            counts = make_empty_groups(self.pos_label, self.policy, key_count)
        else:
            return ScoreCounts(
                self.pos_label, ignore=self.policy.ignore, missing=self.policy.missing
            )
        return self.wrap_groups(KeyedCounts(counts, key_types or (KeyType("none"),) * key_count))


def validate_counts(counts: Any) -> Any:
    """Return the ``counts`` of a complete job; raise if a matrix or slices have no rows."""
    if not isinstance(counts, ScoreCounts | SliceScoreCounts):
        counts._counts.validate_not_empty(True)
    return counts


def merge_counts(left: Any, right: Any) -> Any:
    """Return the sum of two counts, either of which may be ``None`` for no rows."""
    return right if left is None else left if right is None else left + right
