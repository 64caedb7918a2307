"""Reading the rows that the gate compares, and dividing them into slices."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._inputs.group_index import factorize_key_columns, index_groups
from .._inputs.wrapper import unwrap_values
from .._options import WeightColumn
from .._tables.column_types import Dtypes
from .._tables.count_table import open_progress_bar
from .._tables.join import ColumnSpec, JoinedRows
from .._tables.loading import LoadTask
from .._tables.query import list_names
from .._types import Array, Column


class Slicing(NamedTuple):
    """One division of all rows into slices."""

    #: The index in ``keys`` of each row's slice, as uint32.
    indices: Array
    keys: list[tuple[Any, ...]]


class GateInputs(NamedTuple):
    rows: JoinedRows
    #: The truth, the baseline and the candidate, with one element for each of ``rows``.
    label_columns: tuple[Column, Column, Column]
    weight: WeightColumn | None
    #: The index of each row's cluster, as uint32.
    clusters: Array | None
    #: The name of each component of the keys.
    key_names: list[str]
    slicings: list[Slicing]
    #: A name that users recognize, by argument name, for each source that has one.
    source_names: dict[str, str]


def load_gate_inputs(
    sources: Mapping[str, Any],
    task: LoadTask,
    *,
    on: Any,
    y_true: Any,
    y_pred: Any,
    weight: WeightColumn | None,
    cluster: str | Sequence[str] | None,
    by: str | Sequence[str] | None,
    dtypes: Dtypes,
    progress: Any,
) -> GateInputs:
    """Join the truth, the baseline and the candidate. See ``compare_tables`` for the arguments."""
    specs = [
        *map(ColumnSpec, [y_true, y_pred, y_pred], ["y_true", "pred_a", "pred_b"], strict=True),
        *([ColumnSpec(*weight)] if weight else []),
        *(ColumnSpec(name, "cluster") for name in list_names(cluster)),
        *(ColumnSpec(name, "by") for name in list_names(by)),
    ]
    with open_progress_bar(progress) as bar:
        rows = JoinedRows(sources, specs, 3, on, task, bar, dtypes)

    def gather_columns(argument: str) -> list[Any]:
        return [rows.gather(index) for index, spec in enumerate(specs) if spec.argument == argument]

    clusters, keys = gather_columns("cluster"), gather_columns("by")
    return GateInputs(
        rows,
        (rows.gather(0), rows.gather(1), rows.gather(2)),
        weight and weight._replace(values=gather_columns(weight.argument_name)[0]),
        index_groups(clusters, "cluster")[0].counts.get_indices() if clusters else None,
        list(map(unwrap_values, list_names(by))),
        [Slicing(*factorize_key_columns(keys, True))] if keys else [],
        {},
    )
