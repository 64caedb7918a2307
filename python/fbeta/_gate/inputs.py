"""Reading the rows that the gate compares."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._inputs.group_index import index_groups
from .._inputs.keyed_counts import KeyedCounts
from .._inputs.wrapper import unwrap_values
from .._options import WeightColumn
from .._tables.column_types import Dtypes
from .._tables.count_table import open_progress_bar
from .._tables.join import ColumnSpec, JoinedRows
from .._tables.loading import LoadTask
from .._tables.query import list_names, validate_column_name
from .._types import Array, Column
from .slicing import Slicing as Slicing
from .slicing import slice_by_column
from .source_names import make_source_names

ColumnNames = str | Sequence[str] | None


class IndexedColumn(NamedTuple):
    """One column of a resolved ``_core.GroupIndex`` of all rows."""

    groups: KeyedCounts
    key_index: int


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
    id_names: list[str]
    #: The columns of ``by`` or ``by_each``, by name.
    key_columns: dict[str, IndexedColumn]
    included_columns: dict[str, IndexedColumn]


def load_gate_inputs(
    sources: Mapping[str, Any],
    task: LoadTask,
    *,
    on: ColumnNames,
    y_true: Any,
    y_pred: Any,
    weight: WeightColumn | None,
    cluster: ColumnNames,
    by: ColumnNames,
    by_each: ColumnNames,
    include: ColumnNames,
    dtypes: Dtypes,
    progress: Any,
) -> GateInputs:
    """Join the truth, the baseline and the candidate. See ``compare_tables`` for the arguments."""
    sources = _select_sources(sources)
    predictions = _split_predictions(y_pred, len(sources))
    by_names = list(map(unwrap_values, list_names(by)))
    each_names, included_names = _parse_names(by_each, "by_each"), _parse_names(include, "include")
    if by_names and each_names:
        raise ValueError(
            "by and by_each are mutually exclusive; pass by to slice by combinations of columns, "
            "or by_each to slice by each column separately"
        )
    # The readers know one kind of key column, so by_each and include are read as by.
    argument_by_name = {
        name: argument
        for argument, names in (("include", included_names), ("by_each", each_names))
        for name in names
        if name not in by_names
    }
    specs = [
        *map(ColumnSpec, [y_true, *predictions], ["y_true", "pred_a", "pred_b"], strict=True),
        *([ColumnSpec(*weight)] if weight else []),
        *(ColumnSpec(name, "cluster") for name in list_names(cluster)),
        *(ColumnSpec(name, "by") for name in [*list_names(by), *argument_by_name]),
    ]
    with open_progress_bar(progress) as bar, _name_arguments_in_errors(argument_by_name, by_names):
        rows = JoinedRows(sources, specs, 3, on, task, bar, dtypes)

    def gather_columns(argument: str) -> list[Any]:
        return [rows.gather(index) for index, spec in enumerate(specs) if spec.argument == argument]

    weight = weight and weight._replace(values=gather_columns(weight.argument_name)[0])
    clusters, keys = gather_columns("cluster"), gather_columns("by")
    columns = {
        name: IndexedColumn(index_groups([values])[0].resolve(), 0)
        for name, values in zip(argument_by_name, keys[len(by_names) :], strict=True)
    }
    frequencies = _get_frequencies(weight) if each_names else None
    slicings = [slice_by_column(name, columns[name].groups, frequencies) for name in each_names]
    if by_names:
        groups = index_groups(keys[: len(by_names)])[0].resolve()
        slicings = [Slicing(groups.counts.get_indices(), groups.list_keys(True))]
        columns |= {name: IndexedColumn(groups, index) for index, name in enumerate(by_names)}
    return GateInputs(
        rows,
        (rows.gather(0), rows.gather(1), rows.gather(2)),
        weight,
        index_groups(clusters, "cluster")[0].counts.get_indices() if clusters else None,
        ["column", "value"] if each_names else by_names,
        slicings,
        make_source_names(list(sources.values()), predictions),
        list_names(on),
        {name: columns[name] for name in by_names or each_names},
        {name: columns[name] for name in included_names},
    )


def _select_sources(sources: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the sources that were given. One that has both models is named ``"source"``."""
    truth, baseline, candidate = sources.values()
    if candidate is None:
        return {"source": truth} if baseline is None else {"truth": truth, "source": baseline}
    if baseline is None:
        raise ValueError(
            "candidate is given without baseline; pass the source of the baseline's predictions, "
            "which may be the same as truth"
        )
    return sources


def _split_predictions(y_pred: Any, source_count: int) -> tuple[Any, Any]:
    """Return the column of the baseline and that of the candidate."""
    if isinstance(y_pred, list):
        raise TypeError("y_pred must be one column or a tuple (baseline, candidate), got list")
    if isinstance(y_pred, tuple) and len(y_pred) != 2:
        raise ValueError(f"y_pred must have 2 columns, (baseline, candidate), got {len(y_pred)}")
    baseline, candidate = y_pred if isinstance(y_pred, tuple) else (y_pred, y_pred)
    for spec in (baseline, candidate):
        validate_column_name(unwrap_values(spec), "y_pred")
    if source_count < 3 and baseline == candidate:
        raise ValueError(
            f"y_pred would compare the column {unwrap_values(baseline)!r} with itself, since one "
            "source has both models; name a column for each, as in y_pred=('old', 'new'), or pass "
            "baseline and candidate"
        )
    return baseline, candidate


def _parse_names(names: ColumnNames, argument: str) -> list[str]:
    """Return the distinct column ``names``."""
    for name in list_names(names):
        validate_column_name(name, argument)
    return list(dict.fromkeys(list_names(names)))


def _get_frequencies(weight: WeightColumn | None) -> Array | None:
    """Return the number of rows that each row represents. Counting rejects an invalid number."""
    if weight is None or weight.argument_name != "frequency":
        return None
    frequencies: Array = np.nan_to_num(weight.values.to_floats(), posinf=0).clip(min=0)
    return frequencies


@contextlib.contextmanager
def _name_arguments_in_errors(
    argument_by_name: Mapping[str, str], by_names: Sequence[str]
) -> Iterator[None]:
    """Rewrite an error about a column to name the argument of ``compare_tables`` that has it."""
    try:
        yield
    except (ValueError, TypeError) as error:
        message = str(error).replace("pred_a=", "y_pred=").replace("pred_b=", "y_pred=")
        for name, argument in argument_by_name.items():
            message = message.replace(f"by={name!r}", f"{argument}={name!r}")
        if argument_by_name:
            arguments = dict.fromkeys([*["by"] * bool(by_names), *argument_by_name.values()])
            message = re.sub(r"(?<=, )by(?= has | must )", " or ".join(arguments), message, count=1)
        error.args = (message,)
        raise
