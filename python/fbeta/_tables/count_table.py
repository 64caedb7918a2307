"""Counting the named columns of any source, in memory that does not grow with the rows."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypedDict, Unpack, overload

from .. import _core
from .._counts.batch_options import EmptyStringPolicy
from .._counts.dask_partitions import PartitionStart, count_partitions, merge_delayed
from .._counts.matrix import ConfusionMatrix
from .._counts.score_counts import ScoreCounts
from .._counts.slice_score_counts import SliceScoreCounts
from .._counts.slices import Slices
from .._counts.task import CountTask
from .._errors import prefix_errors
from .._inputs.model_outputs.at_least import AtLeast
from .._inputs.rows import make_label_policy, make_weight_column
from .._inputs.wrapper import get_wrapper_option, unwrap_values
from .._libraries import get_column_names, import_optional_module, is_dask, is_instance_of
from .._types import Label, Labels, Missing
from .batches import read_batches
from .column_types import Dtypes, extend_policy_for_dtypes, list_column_types, parse_dtypes
from .engines import count_engine_frame, is_engine
from .files import FileSource, read_file_sources
from .join import ColumnSpec, JoinedRows
from .label_validation import validate_predicted_labels
from .loading import LoadTask
from .query import TableQuery, list_names, list_threshold_keys, validate_column_name
from .sources import detect_paths


class TableCounts(NamedTuple):
    #: The result of ``count_table``.
    counts: Any
    #: See ``JoinedRows``. It is empty without a join.
    duplicate_counts: dict[str, int]


class _TableOptions(TypedDict, total=False):
    """The parameters of ``count_table`` that do not affect its return type."""

    truth: Any
    on: str | Sequence[str] | None
    pos_label: Label
    sample_weight: str | None
    frequency: str | None
    dtypes: Dtypes
    progress: Any
    labels: Labels
    ignore: Any
    missing: Missing
    threads: int | None


@overload
def count_table(
    source: Any,
    y_true: str = "label",
    y_pred: str = "prediction",
    *,
    by: None = None,
    y_score: None = None,
    multilabel: Literal[False] | None = None,
    **options: Unpack[_TableOptions],
) -> ConfusionMatrix: ...
@overload
def count_table(
    source: Any,
    y_true: str = "label",
    y_pred: str = "prediction",
    *,
    by: str | Sequence[str],
    y_score: None = None,
    multilabel: Literal[False] | None = None,
    **options: Unpack[_TableOptions],
) -> Slices[ConfusionMatrix]: ...
@overload
def count_table(
    source: Any,
    y_true: str = "label",
    y_pred: str = "prediction",
    *,
    by: None = None,
    y_score: str,
    multilabel: Literal[False] | None = None,
    **options: Unpack[_TableOptions],
) -> ScoreCounts: ...
@overload
def count_table(
    source: Any,
    y_true: str = "label",
    y_pred: str = "prediction",
    *,
    by: str | Sequence[str],
    y_score: str,
    multilabel: Literal[False] | None = None,
    **options: Unpack[_TableOptions],
) -> SliceScoreCounts: ...
@overload
def count_table(
    source: Any,
    y_true: Any = "label",
    y_pred: Any = "prediction",
    *,
    by: str | Sequence[str] | None = None,
    y_score: str | None = None,
    multilabel: bool | None = None,
    **options: Unpack[_TableOptions],
) -> Any: ...
def count_table(
    source: Any,
    y_true: Any = "label",
    y_pred: Any = "prediction",
    *,
    truth: Any = None,
    on: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    y_score: str | None = None,
    pos_label: Label = 1,
    sample_weight: str | None = None,
    frequency: str | None = None,
    dtypes: Dtypes = None,
    progress: Any = False,
    labels: Labels = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> Any:
    """Count the named columns of files, a table, a query or a stream of batches.

    It returns a confusion matrix, or ``Slices`` with ``by``. With ``y_score`` it returns
    ``ScoreCounts``, or ``SliceScoreCounts`` with ``by``. An empty string is a missing value, unless
    ``labels`` lists it. Text predictions that share no label with the truth are an error, unless
    ``labels`` lists one of them.

    Args:
        source: A path, a glob, a directory or a list of them; a frame of pandas, Polars, DuckDB,
            Dask or Spark; any object that exports an Arrow stream; a dict of columns; or an
            iterable of batches or of row dicts.
        y_true: The name of the column of true labels. It may be inside a wrapper.
        y_pred: The name of the column of predictions. It may be inside a wrapper, as in
            ``fbeta.at_least("score", 0.5)`` or ``fbeta.at_least("score", thresholds, by="zip")``.
        truth: A second source that has ``y_true``. The ``by`` and weight columns are read from it
            if it has them. It requires ``on``.
        on: The name of the id column, or several names. Rows of ``truth`` and ``source`` are
            matched by id, and a repeated id counts once. Memory is then proportional to the rows.
        by: The name of the column to slice by, or several names for tuple keys.
        y_score: The name of a column of scores, to count in place of ``y_pred``.
        pos_label: The label of the positive class, for ``y_score``. For ``y_pred``, pass it to
            ``fbeta.score``.
        sample_weight: The name of a column of weights.
        frequency: The name of a column with the number of rows that each row represents.
        dtypes: The type of some of the columns that the call reads, by name: ``str``, ``int``,
            ``float`` or ``datetime.date``. Text is parsed as that type, in place of inference, and
            a typed column is converted. A value that cannot be converted exactly is an error.
        progress: ``True`` to show a progress bar, which needs tqdm; or an object with tqdm's
            ``update(row_count)`` and ``reset()`` methods.
        labels: See ``fbeta.count``.
        ignore: See ``fbeta.score``.
        missing: See ``fbeta.score``. It also decides about an id that only one source has.
        multilabel: See ``fbeta.score``.
        threads: See ``fbeta.score``.

    >>> gold = {"id": [1, 2, 3], "label": ["cat", "dog", "dog"]}
    >>> predictions = {"id": [3, 1, 2], "prediction": ["cat", "cat", "dog"]}
    >>> fbeta.count_table(predictions, truth=gold, on="id").to_numpy()
    array([[1, 0],
           [1, 1]])
    >>> table = {"label": [1, 0], "prediction": [1, 1], "zip": ["01067", "10115"]}
    >>> list(fbeta.count_table(table, by="zip", dtypes={"zip": int}))
    [1067, 10115]
    """
    query = build_table_query(
        y_true,
        y_pred,
        by=by,
        y_score=y_score,
        pos_label=pos_label,
        sample_weight=sample_weight,
        frequency=frequency,
        labels=labels,
        ignore=ignore,
        missing=missing,
        multilabel=multilabel,
        threads=threads,
    )
    return count_query(source, query, truth, on, progress, dtypes).counts


def build_table_query(
    y_true: Any,
    y_pred: Any = "prediction",
    *,
    by: str | Sequence[str] | None = None,
    y_score: str | None = None,
    pos_label: Label = 1,
    sample_weight: str | None = None,
    frequency: str | None = None,
    labels: Labels = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> TableQuery:
    """Validate these arguments of ``count_table``, and return the query that they describe."""
    if y_score is None and pos_label != 1:
        raise ValueError(
            f"pos_label={pos_label!r} applies only to y_score; omit it here, and pass it to "
            "fbeta.score with the counts"
        )
    if y_score is not None and y_pred != "prediction":
        raise ValueError(
            f"y_pred={y_pred!r} and y_score={y_score!r} are mutually exclusive; omit y_score to "
            "count predicted labels, or y_pred to count scores"
        )
    if y_score is not None and (labels is not None or multilabel):
        raise ValueError(
            "y_score does not go with labels or multilabel=True; count each label separately"
        )
    keys, weight = list_names(by), make_weight_column(sample_weight, frequency)
    policy = make_label_policy(ignore, missing)
    labels = None if labels is None else _core.parse_label_array(labels).tolist()
    task = CountTask(
        policy,
        labels,
        multilabel,
        threads,
        weight=weight and weight.argument_name,
        key_names=list(map(unwrap_values, keys)),
        tuple_keys=isinstance(by, (list, tuple)),
        pos_label=None if y_score is None else ScoreCounts(pos_label).pos_label,
        empty_strings=EmptyStringPolicy.for_table(labels, policy),
    )
    weight_names = [weight.values] if weight else []
    query = TableQuery(task, [y_true, y_pred if y_score is None else y_score, *weight_names, *keys])
    for name, argument in zip(query.names, query.arguments, strict=True):
        validate_column_name(name, argument)
    return query


def count_query(
    source: Any,
    query: TableQuery,
    truth: Any = None,
    on: str | Sequence[str] | None = None,
    progress: Any = False,
    dtypes: Dtypes = None,
) -> TableCounts:
    """Count ``query`` on ``source``. The other arguments are those of ``count_table``."""
    task = query.task
    duplicate_counts: dict[str, int] = {}
    if truth is None:
        _reject_same_column(query)
    with open_progress_bar(progress, source if truth is None else None) as bar:
        if truth is None and on is None:
            counts = _count_source(source, _complete_query(query, dtypes), bar)
        else:
            sources = {"source": source} if truth is None else {"truth": truth, "source": source}
            counts, duplicate_counts = _count_joined_sources(sources, on, query, bar, dtypes)
    if counts is None:
        has_multilabel_wrapper = any(
            get_wrapper_option(spec, "_multilabel") for spec in query.column_specs
        )
        counts = task.count_no_rows(bool(task.multilabel) or has_multilabel_wrapper)
    elif task.pos_label is None:
        validate_predicted_labels(counts._counts.compute_class_sums(selected=False), task.labels)
    return TableCounts(counts, duplicate_counts)


def _reject_same_column(query: TableQuery) -> None:
    """Reject a column that would be scored against itself. Two thresholds of one score may be."""
    truth, other = query.column_specs[:2]
    if (
        query.names[0] == query.names[1]
        and type(truth) is type(other)
        and not isinstance(truth, AtLeast)
    ):
        raise ValueError(
            f"y_true and {query.arguments[1]} are both the column {query.names[0]!r}; "
            "name two different columns"
        )


def _complete_query(query: TableQuery, dtypes: Dtypes) -> TableQuery:
    """Return ``query`` with the key columns of its thresholds, and with its ``dtypes``."""
    threshold_keys = list_threshold_keys(query.column_specs)
    query = query._replace(
        column_specs=[*query.column_specs, *threshold_keys], threshold_key_count=len(threshold_keys)
    )
    column_types = list_column_types(
        parse_dtypes(dtypes, query.names),
        query.column_specs,
        query.arguments,
        query.task.multilabel,
    )
    policy = extend_policy_for_dtypes(query.task.policy, column_types.values())
    return query._replace(column_types=column_types).with_policy(policy)


def _count_source(source: Any, query: TableQuery, progress: Any) -> Any:
    if is_engine(source):
        return count_engine_frame(source, query, progress)
    if is_dask(source):
        return _count_dask_frame(source, query)
    source, are_paths = detect_paths(source)
    if are_paths:
        (counts,), _ = read_file_sources([FileSource(source, query)], (), progress)
        return counts
    return query.count_batches(read_batches(source, query), 0, progress)


def _count_joined_sources(
    sources: dict[str, Any], on: Any, query: TableQuery, progress: Any, dtypes: Dtypes
) -> TableCounts:
    task, specs = (
        query.task,
        list(map(ColumnSpec, query.column_specs, query.arguments, strict=True)),
    )
    load_task = LoadTask(
        [], task.policy, task.labels, task.pos_label, task.multilabel, task.threads
    )
    rows = JoinedRows(sources, specs, 2, on, load_task, progress, dtypes)
    if not len(rows):
        return TableCounts(None, rows.duplicate_counts)
    with rows.name_ids_in_errors():
        counts = task._replace(policy=rows.policy)(list(map(rows.gather, range(len(specs)))))
    return TableCounts(counts, rows.duplicate_counts)


def _count_dask_frame(frame: Any, query: TableQuery) -> Any:
    if not is_instance_of(frame, "dask.dataframe", "DataFrame"):
        raise TypeError("source is a Dask collection but no frame; pass its columns to fbeta.count")
    query.find_column_indices(frame.columns)
    count = functools.partial(_count_partition, query.with_threads(query.task.threads or 1))
    return merge_delayed(count_partitions([frame[query.projection]], count)).compute()


def _count_partition(query: TableQuery, start: PartitionStart, partition: Any) -> Any:
    with prefix_errors(f"partition {start.partition_index}"):
        return query.count_batches(read_batches(partition, query))


def open_progress_bar(progress: Any, source: Any = None) -> Any:
    """Return a context manager of the bar that ``progress`` asks for, or of ``None``."""
    if hasattr(progress, "update"):
        return contextlib.nullcontext(progress)
    if not progress:
        return contextlib.nullcontext()
    row_count = None if get_column_names(source) is None else len(source)
    return import_optional_module("tqdm.auto", "progress").tqdm(
        total=row_count, unit=" rows", unit_scale=True
    )
