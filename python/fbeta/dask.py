"""Distributed counting of Dask arrays and series. Workers exchange only counts, not rows."""

from typing import TYPE_CHECKING, Any

from ._counts.dask_partitions import count_delayed
from ._counts.task import CountTask
from ._inputs.rows import make_label_policy, make_weight_column
from ._types import Column, Labels, Missing

# `inspect.signature` evaluates annotations, so the name must exist without importing Dask.
if TYPE_CHECKING:
    from dask.delayed import Delayed
else:
    Delayed = Any

__all__ = ["count"]


def count(
    y_true: Column,
    y_pred: Column,
    *,
    sample_weight: Column | None = None,
    frequency: Column | None = None,
    labels: Labels = None,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> Delayed:
    """Return a ``Delayed`` of the result of ``fbeta.count``.

    Each partition is counted separately, and the counts are merged by tree reduction. Rows are
    matched by position. If the partitions of the inputs are not known to be aligned, this call
    computes their lengths eagerly.

    Args:
        y_true: The true labels, as a Dask array or series.
        y_pred: The predicted labels, as a Dask array or series.
        sample_weight: See ``fbeta.count``.
        frequency: See ``fbeta.count``.
        labels: See ``fbeta.count``.
        ignore: See ``fbeta.count``.
        missing: See ``fbeta.count``.
        multilabel: See ``fbeta.count``.
        threads: The maximum thread count per partition. The default is 1.

    >>> import dask.array as da
    >>> truth, pred = da.arange(10, chunks=4) % 2, da.arange(10, chunks=3) % 2
    >>> fbeta.dask.count(truth, pred).compute().tp
    array([5, 5])
    """
    task = CountTask(make_label_policy(ignore, missing), labels, multilabel, threads)
    return count_delayed(
        *task.with_arguments(y_true, y_pred, make_weight_column(sample_weight, frequency))
    )
