"""The counting functions: ``count``, ``count_by`` and ``count_scores``."""

from typing import Any, Literal, overload

from .._inputs.group_keys import split_group_keys
from .._inputs.rows import make_label_policy, make_weight_column
from .._inputs.wrapper import unwrap_values
from .._libraries import is_dask
from .._types import Column, Label, Labels, Missing
from .dask_partitions import count_delayed
from .matrix import ConfusionMatrix, MultilabelConfusionMatrix
from .score_counts import ScoreCounts
from .slice_score_counts import SliceScoreCounts
from .slices import Slices
from .task import CountTask, validate_counts

DASK_SAMPLES_AVERAGE_MESSAGE = (
    "average='samples' is not available for Dask input, which is reduced to counts"
)


def has_dask_column(*columns: Column) -> bool:
    return any(is_dask(unwrap_values(values)) for values in columns)


def run_count_task(task: CountTask, columns: list[Column]) -> Any:
    if has_dask_column(*columns):
        return count_delayed(task, columns).compute()
    return validate_counts(task(columns))


@overload
def count(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Labels = None,
    sample_weight: Column | None = None,
    frequency: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: Literal[False] | None = None,
    threads: int | None = None,
) -> ConfusionMatrix: ...
@overload
def count(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Labels = None,
    sample_weight: Column | None = None,
    frequency: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: Literal[True],
    threads: int | None = None,
) -> MultilabelConfusionMatrix: ...
@overload
def count(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Labels = None,
    sample_weight: Column | None = None,
    frequency: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None,
    threads: int | None = None,
) -> ConfusionMatrix | MultilabelConfusionMatrix: ...
def count(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Labels = None,
    sample_weight: Column | None = None,
    frequency: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> ConfusionMatrix | MultilabelConfusionMatrix:
    """Count rows into a confusion matrix that can be scored repeatedly, merged or saved.

    Multilabel input returns a ``MultilabelConfusionMatrix``. Pass ``multilabel=True`` for a type
    checker to infer that.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        labels: The classes, in order. By default, all that occur, sorted.
        sample_weight: See ``fbeta.score``.
        frequency: The number of rows that each row represents, as after SQL's ``GROUP BY``.
            Mutually exclusive with ``sample_weight``.
        ignore: See ``fbeta.score``.
        missing: See ``fbeta.score``.
        multilabel: See ``fbeta.score``.
        threads: See ``fbeta.score``.

    >>> cm = fbeta.count([0, 1, 2, 2], [0, 2, 2, 2])
    >>> fbeta.per_class(cm), fbeta.score(cm, 2, average="micro")
    (array([1. , 0. , 0.8]), 0.75)
    """
    task = CountTask(make_label_policy(ignore, missing), labels, multilabel, threads)
    matrix: ConfusionMatrix | MultilabelConfusionMatrix = run_count_task(
        *task.with_arguments(y_true, y_pred, make_weight_column(sample_weight, frequency))
    )
    return matrix


@overload
def count_by(
    y_true: Column,
    y_pred: Column,
    by: Column,
    *,
    labels: Labels = None,
    sample_weight: Column | None = None,
    frequency: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: Literal[False] | None = None,
    threads: int | None = None,
) -> Slices[ConfusionMatrix]: ...
@overload
def count_by(
    y_true: Column,
    y_pred: Column,
    by: Column,
    *,
    labels: Labels = None,
    sample_weight: Column | None = None,
    frequency: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: Literal[True],
    threads: int | None = None,
) -> Slices[MultilabelConfusionMatrix]: ...
@overload
def count_by(
    y_true: Column,
    y_pred: Column,
    by: Column,
    *,
    labels: Labels = None,
    sample_weight: Column | None = None,
    frequency: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None,
    threads: int | None = None,
) -> Slices[ConfusionMatrix] | Slices[MultilabelConfusionMatrix]: ...
def count_by(
    y_true: Column,
    y_pred: Column,
    by: Column,
    *,
    labels: Labels = None,
    sample_weight: Column | None = None,
    frequency: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> Slices[Any]:
    """Count a confusion matrix for each value of ``by``, in one pass, sorted by key.

    Args:
        y_true: The true labels.
        y_pred: The predicted labels.
        by: The group key of each row: a column or, for tuple keys, a tuple of columns or a dict of
            named columns. Missing keys form the group ``None``.
        labels: The classes, in order. By default, all that occur, sorted.
        sample_weight: See ``fbeta.score``.
        frequency: See ``fbeta.count``.
        ignore: See ``fbeta.score``.
        missing: See ``fbeta.score``.
        multilabel: See ``fbeta.score``.
        threads: See ``fbeta.score``.

    >>> slices = fbeta.count_by([1, 0, 1], [1, 1, 0], by=["fr", "fr", "de"])
    >>> {key: cm.rows for key, cm in slices.items()}
    {'de': 1, 'fr': 2}
    """
    task = CountTask(make_label_policy(ignore, missing), labels, multilabel, threads)
    slices: Slices[Any] = run_count_task(
        *task.with_arguments(
            y_true, y_pred, make_weight_column(sample_weight, frequency), split_group_keys(by)
        )
    )
    return slices


@overload
def count_scores(
    y_true: Column,
    y_score: Column,
    *,
    by: None = None,
    pos_label: Label = 1,
    sample_weight: Column | None = None,
    frequency: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: Literal[False] | None = None,
    threads: int | None = None,
) -> ScoreCounts: ...
@overload
def count_scores(
    y_true: Column,
    y_score: Column,
    *,
    by: Column,
    pos_label: Label = 1,
    sample_weight: Column | None = None,
    frequency: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: Literal[False] | None = None,
    threads: int | None = None,
) -> SliceScoreCounts: ...
def count_scores(
    y_true: Column,
    y_score: Column,
    *,
    by: Column | None = None,
    pos_label: Label = 1,
    sample_weight: Column | None = None,
    frequency: Column | None = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: Literal[False] | None = None,
    threads: int | None = None,
) -> Any:
    """Count binary rows by score, into counts for merging, saving and threshold search.

    Args:
        y_true: The true binary labels.
        y_score: The score of each row; higher means ``pos_label``.
        by: The group key of each row, as in ``fbeta.count_by``, to return ``SliceScoreCounts``.
        pos_label: The label of the positive class.
        sample_weight: See ``fbeta.score``.
        frequency: See ``fbeta.count``.
        ignore: See ``fbeta.score``.
        missing: See ``fbeta.score``.
        multilabel: ``False`` to count all elements of 2-D input together, which is otherwise
            rejected.
        threads: See ``fbeta.score``.

    >>> fbeta.best_threshold(fbeta.count_scores([0, 1, 1], [0.9, 0.5, 0.4])).score
    0.8
    """
    task = CountTask(
        make_label_policy(ignore, missing),
        multilabel=multilabel,
        threads=threads,
        pos_label=ScoreCounts(pos_label).pos_label,
    )
    weight, keys = (
        make_weight_column(sample_weight, frequency),
        None if by is None else split_group_keys(by),
    )
    return run_count_task(*task.with_arguments(y_true, y_score, weight, keys))
