"""Label sets as an indicator matrix, to search for a threshold for each label."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .adapters import adapt_column, find_first_value
from .wrapper import Wrapper, get_wrapper_option


def is_label_sets(values: Any) -> bool:
    """Return whether each row of ``values`` is a collection of labels."""
    if isinstance(values, (list, tuple)):
        return isinstance(find_first_value(values), (set, frozenset))
    return isinstance(values, Wrapper) and values._is_label_sets


def binarize_label_sets(
    label_sets: Any,
    column_names: Sequence[str] | None,
    column_count: int,
    policy: _core.LabelPolicy,
) -> Any:
    """Return ``label_sets`` as a boolean matrix, in which dropped rows are masked.

    String labels are matched to ``column_names``, and integer labels are column indices.
    """
    if get_wrapper_option(label_sets, "repeats"):
        raise ValueError(
            "y_true has repeats=True, but a label has one score in each row; pass repeats=False"
        )
    column = adapt_column(label_sets, "y_true")
    count_input = _core.CountInput((column, column), None, policy, True, None)
    entries = count_input.with_keys([np.arange(len(count_input))], "by").count_matrix().to_entries()
    labels, cells, groups = entries.classes.tolist(), entries.cells, entries.groups
    labels_are_indices = column_names is None or not (labels and isinstance(labels[0], str))
    column_labels = range(column_count) if labels_are_indices else column_names or ()
    index_by_label = {label: index for index, label in enumerate(column_labels)}
    for label in set(labels) - index_by_label.keys():
        raise ValueError(
            f"y_true has the label {label!r}, but no column of scores is for it; name each column, "
            "with a frame of scores or classes=, and list any other labels in ignore="
        )
    truth, prediction = cells[0::3], cells[1::3]
    indicators, dropped_rows = (
        np.zeros((len(count_input), column_count), bool),
        groups[(truth == 0) & (prediction == 0)],
    )
    column_indices = np.array([index_by_label[label] for label in labels], int)
    indicators[groups[truth > 0], column_indices[truth[truth > 0] - 1]] = True
    if not len(dropped_rows):
        return indicators
    mask = np.zeros_like(indicators)
    mask[dropped_rows] = True
    return np.ma.array(indicators, mask=mask)


def remove_ignored_labels(policy: _core.LabelPolicy) -> _core.LabelPolicy:
    """Return ``policy`` without ``ignore``, which ``binarize_label_sets`` already applied."""
    return _core.LabelPolicy(None, policy.missing)
