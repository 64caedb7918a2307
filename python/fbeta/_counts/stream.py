"""``CountStream``: the running counts of one job over many batches."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from .. import _core
from .._inputs.key_types import KeyType
from .._types import Column
from .grouped_counts import GroupedCounts
from .task import CountTask, merge_counts


class CountStream:
    """Binds each batch to the counts of the batches that have the same key types.

    Several threads may bind batches at once. After an error, the counts are invalid.
    """

    def __init__(self, task: CountTask) -> None:
        self._task = task
        self._totals: dict[tuple[bool, tuple[KeyType, ...]], Any] = {}

    def bind_batch(
        self, columns: Sequence[Column], rows_before: int | None = 0
    ) -> tuple[Any, _core.Batch | None, bool]:
        """Return the counts for ``columns``, their batch, and whether no key was converted."""
        batch = self._task.prepare_batch(columns, rows_before)
        if (total := self._totals.get(signature := (batch.is_multilabel, batch.types))) is None:
            # Each batch has the labels, which may refer to the names of its columns.
            empty_counts = self._task._replace(labels=None).count_no_rows(*signature)
            total = self._totals.setdefault(signature, empty_counts)
        return total, batch.bind(_get_core_counts(total)), batch.has_stored_keys

    def finish(self, totals: Iterable[Any]) -> Any:
        """Return the sum of the distinct ``totals`` from ``bind_batch``, or ``None`` for none."""
        distinct_totals = {id(total): total for total in totals}.values()
        for total in distinct_totals:
            _get_core_counts(total).finish_streaming(self._task.threads)
        return functools.reduce(merge_counts, distinct_totals, None)


def _get_core_counts(total: Any) -> Any:
    return total._state.counts if isinstance(total, GroupedCounts) else total._counts
