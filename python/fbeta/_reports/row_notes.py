"""``RowNotes``: the rows that a score leaves out, or scores although they have no answer."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._types import Labels
from .formatting import format_count


class RowNotes(NamedTuple):
    """Numbers of rows. Each mapping is keyed by the argument name of a source."""

    #: The rows that ``ignore`` or ``missing`` left out.
    dropped: int
    #: The rows that a join removed because they repeat an id.
    repeated: Mapping[str, int]
    #: The scored rows whose prediction is missing or ignored. Multilabel counts do not record it.
    unanswered: Mapping[str, int]
    #: The scored rows whose prediction is neither a true class nor one of ``labels``.
    invalid: Mapping[str, int]

    def to_dict(self) -> dict[str, Any]:
        return self._asdict()

    def format_lines(self) -> list[str]:
        """Return one sentence for each kind of row that occurs."""
        lines = [
            _format_line("Removed as repeated ids", self.repeated),
            _format_line("Dropped as ignored or missing", {"source": self.dropped}),
            _format_line("Unanswered, and scored as predicting no class", self.unanswered),
            _format_line("Invalid, as no class of the truth", self.invalid),
        ]
        return list(filter(None, lines))


def _format_line(description: str, row_counts: Mapping[str, int]) -> str:
    items = [
        format_count(row_count, "row") + f" of {name}" * (list(row_counts) != ["source"])
        for name, row_count in row_counts.items()
        if row_count
    ]
    return f"{description}: {', '.join(items)}." if items else ""


def make_row_notes(
    dropped_count: int,
    duplicate_counts: Mapping[str, int],
    counts_by_source: Mapping[str, _core.Matrix],
    labels: Labels,
) -> RowNotes:
    """Return the notes on the counts of each source of predictions, scored for ``labels``."""
    unanswered, invalid = {}, {}
    for name, counts in counts_by_source.items():
        if counts.multilabel:
            continue
        entries = counts.to_entries()
        # Code 0 is no label, and a negative code marks an entry that is not a row.
        cells = entries.cells.reshape(-1, 3)
        truth, pred, row_counts = cells[(cells[:, 0] > 0) & (cells[:, 1] >= 0)].T
        listed_labels = set(labels or ())
        is_valid = np.array([True, *(label in listed_labels for label in entries.classes.tolist())])
        is_valid[truth] = True
        unanswered[name] = int(row_counts[pred == 0].sum())
        invalid[name] = int(row_counts[~is_valid[pred]].sum())
    return RowNotes(dropped_count, dict(duplicate_counts), unanswered, invalid)
