"""Conversion of a precomputed contingency table to counts."""

from typing import Any

import numpy as np

from .. import _core
from .._errors import format_truncated_list
from .._libraries import is_instance_of
from .._types import Array


def count_crosstab(matrix: Any, labels: Array | None) -> _core.Matrix:
    """Return the counts in ``matrix``, whose rows are the true labels."""
    labeled_table = (
        _parse_labeled_frame(matrix, labels)
        if is_instance_of(matrix, "pandas", "DataFrame")
        else None
    )
    table, true_labels, predicted_labels = labeled_table or (np.asarray(matrix), None, None)
    if (
        table.ndim != 2
        or table.dtype.kind not in "biuf"
        or not (labeled_table or table.shape[0] == table.shape[1])
    ):
        raise ValueError(
            f"matrix must be a square table of numbers, got shape {table.shape} of {table.dtype}"
        )
    if true_labels is None or predicted_labels is None:
        true_labels = predicted_labels = (
            list(range(len(table))) if labels is None else labels.tolist()
        )
        if len(true_labels) != len(table):
            raise ValueError(
                f"labels has {len(true_labels)} entries but matrix has {len(table)} rows"
            )
    code_by_label = {
        label: code for code, label in enumerate(dict.fromkeys(true_labels + predicted_labels), 1)
    }
    cell_indices = np.nonzero(table)
    row_counts, weights = table[cell_indices], None
    if table.dtype.kind == "f":
        if not np.isfinite(row_counts).all():
            raise ValueError(
                "matrix contains NaN or infinity; for a pair that never occurs, fill in 0"
            )
        weights = (
            np.column_stack([row_counts, np.zeros(len(row_counts))]).astype(np.float64).ravel()
        )
        # Positive integral values may be row counts. Otherwise each nonzero cell counts as one row.
        are_row_counts = (
            (row_counts % 1 == 0).all()
            and (row_counts > 0).all()
            and weights.max(initial=0) < 2**32
        )
        row_counts = row_counts if are_row_counts else np.ones(len(row_counts))
    elif len(row_counts) and not 0 < int(row_counts.min()) <= int(row_counts.max()) < 2**63:
        raise ValueError(
            "matrix has a count outside 0 to 2**63 - 1; pass floats for negative weights"
        )
    true_codes, predicted_codes = (
        np.array([code_by_label[label] for label in axis], np.int64)[indices]
        for axis, indices in zip((true_labels, predicted_labels), cell_indices, strict=True)
    )
    return _core.Matrix.from_entries(
        "labels",
        list(code_by_label),
        np.column_stack([true_codes, predicted_codes, row_counts.astype(np.int64)]).ravel(),
        weights,
    )


def _parse_labeled_frame(
    frame: Any, labels: Array | None
) -> tuple[Array, list[Any], list[Any]] | None:
    """Return the table and the labels of both axes, or ``None`` if the axes are positional."""
    table = np.array(frame.to_numpy().tolist()).reshape(frame.shape)
    is_positional = [
        axis.name is None and axis.tolist() == list(range(len(axis))) for axis in frame.axes
    ]
    if all(is_positional) or table.dtype.kind not in "biuf":
        return None
    true_labels, predicted_labels = (axis.tolist() for axis in frame.axes)
    if (
        len(table) > 1
        and true_labels[-1] == predicted_labels[-1]
        and str(true_labels[-1]).lower() in ("all", "total")
    ):
        # Remove the totals that pandas.crosstab(margins=True) adds.
        inner = table[:-1, :-1]
        if np.allclose(table[-1, :-1], inner.sum(axis=0)) and np.allclose(
            table[:-1, -1], inner.sum(axis=1)
        ):
            table, true_labels, predicted_labels = inner, true_labels[:-1], predicted_labels[:-1]
    if (
        any(is_positional)
        and len(true_labels) == len(predicted_labels)
        and isinstance((true_labels + predicted_labels)[-is_positional[0]], str)
    ):
        true_labels = predicted_labels = predicted_labels if is_positional[0] else true_labels
    true_labels, predicted_labels = (
        _core.parse_label_array(axis, "an axis of matrix").tolist()
        for axis in (true_labels, predicted_labels)
    )
    if (
        labels is not None
        and not set(labels.tolist()) & {*true_labels, *predicted_labels}
        and true_labels == predicted_labels
    ):
        axis_labels = labels.tolist() if len(labels) == len(table) else true_labels
        return table, axis_labels, axis_labels
    if not set(true_labels) & set(predicted_labels) and None in (
        frame.index.name,
        frame.columns.name,
    ):
        raise ValueError(
            f"matrix has the rows {format_truncated_list(true_labels)} but the columns "
            f"{format_truncated_list(predicted_labels)}; name both by the labels, "
            "or pass matrix.to_numpy() to match them by position"
        )
    return table, true_labels, predicted_labels
