"""The base class of the metrics: their state, and its conversion to scores by the core."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from .. import _core
from .._inputs.model_outputs.device import is_device_tensor
from .._options import ScoreOptions
from .._reports.class_report import Report
from .._types import Array
from ._batch import (
    SKIPPED,
    DecodedBatch,
    InvalidBatchError,
    Task,
    count_labels,
    count_on_device,
    count_on_host,
    decode_batch,
    validate_shapes,
)

_AVERAGES = ("micro", "macro", "weighted", "none", None)
#: After the counts, ``totals`` has the numbers of rows, of invalid elements and of logits.
_SCALAR_COUNT = 3
#: In the core's cells, the code of the entry that stores the number of multilabel rows.
_ROW_COUNT_CELL = (0, -1)


class FBetaMetric(Metric):  # type: ignore[misc]
    """F-beta from exact integer counts, which do not depend on the batches or the ranks."""

    is_differentiable = False
    higher_is_better = True
    full_state_update = False
    plot_lower_bound = 0.0
    plot_upper_bound = 1.0

    #: The flattened counts of the samples that are not stored, then three scalars.
    totals: Tensor
    #: For each stored sample: whether it has an id, its id, and its number of elements.
    sample_headers: Any
    #: For each element and label of the stored samples: its target, then each prediction.
    sample_labels: Any

    def __init__(
        self,
        task: Task,
        beta: float,
        average: str | None,
        multidim_average: str,
        validate_args: bool,
        zero_division: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        for name, value, is_valid, expected in [
            (
                "the number of classes or labels",
                task.class_count,
                isinstance(task.class_count, int) and task.class_count > 0,
                "a positive integer",
            ),
            (
                "top_k",
                task.top_k,
                isinstance(task.top_k, int) and 1 <= task.top_k <= (task.class_count or 1),
                "from 1 to num_classes",
            ),
            (
                "threshold",
                task.threshold,
                isinstance(task.threshold, float | int) and 0 <= task.threshold <= 1,
                "from 0 to 1",
            ),
            (
                "ignore_index",
                task.ignore_index,
                isinstance(task.ignore_index, int | None),
                "an integer or None",
            ),
            ("average", average, average in _AVERAGES, f"one of {_AVERAGES}"),
            (
                "multidim_average",
                multidim_average,
                multidim_average in ("global", "samplewise"),
                "'global' or 'samplewise'",
            ),
            ("zero_division", zero_division, zero_division in (0, 1), "0 or 1"),
        ]:
            if not is_valid:
                raise ValueError(f"{name} must be {expected}, got {value!r}")
        self._task, self.beta, self.average = task, _core.validate_beta(beta), average
        self.multidim_average, self.ignore_index = multidim_average, task.ignore_index
        self.validate_args, self.zero_division = validate_args, zero_division
        self._label_dtype = (
            torch.int8 if task.kind != "multiclass" or task.class_count < 128 else torch.int32
        )
        size = int(np.prod(task.counts_shape)) + _SCALAR_COUNT
        self.add_state("totals", torch.zeros(size, dtype=torch.int64), "sum")
        self.add_state("sample_headers", [], "cat")
        self.add_state("sample_labels", [], "cat")

    def update(self, preds: Tensor, target: Tensor, ids: Any = None) -> None:
        """Add one batch. On a device it does not synchronize, and ``compute`` reports bad labels.

        Args:
            preds: The predicted labels, probabilities or logits, as in torchmetrics.
            target: The true labels.
            ids: An integer id for each sample. A sample then counts once, even if it occurs in
                several batches or ranks, and the state grows with the samples.
        """
        task = self._task
        validate_shapes(task, preds, target)
        stores_samples = ids is not None or self.multidim_average == "samplewise"
        is_on_device = is_device_tensor(preds)
        if not (is_on_device or stores_samples) and (result := count_on_host(task, preds, target)):
            host_counts, row_count, has_logit = result
            self._add_totals(torch.from_numpy(np.append(host_counts, [row_count, 0, has_logit])))
            return
        batch = decode_batch(task, preds, target)
        if not is_on_device:
            self._reject_invalid_labels(int(batch.invalid_count))
        if stores_samples:
            self._store_samples(batch, len(target), ids)
            counts, rows = (
                batch.target.new_zeros(task.counts_shape),
                torch.zeros_like(batch.invalid_count),
            )
        else:
            counts, rows = count_on_device(task, batch.target, batch.predictions)
        self._add_totals(
            torch.cat(
                [counts.flatten(), torch.stack([rows, batch.invalid_count, batch.logit_count])]
            )
        )

    def _add_totals(self, totals: Tensor) -> None:
        self.totals = self.totals + totals.to(self.totals.device)

    def _store_samples(self, batch: DecodedBatch, sample_count: int, ids: Any) -> None:
        headers = batch.target.new_zeros(sample_count, 3)
        headers[:, 2].fill_(len(batch.target) // max(sample_count, 1))
        if ids is not None:
            ids = torch.as_tensor(ids)
            if ids.shape != (sample_count,) or (ids.is_floating_point() and sample_count):
                raise InvalidBatchError(
                    f"ids must have one integer for each of the {sample_count} samples, got "
                    f"{ids.dtype} of shape {tuple(ids.shape)}"
                )
            headers[:, 0].fill_(1)
            headers[:, 1].copy_(ids, non_blocking=True)
        labels = torch.stack(
            [tensor.to(self._label_dtype) for tensor in (batch.target, *batch.predictions)], 2
        )
        self.sample_headers.append(headers.flatten().to(self.device))
        self.sample_labels.append(labels.flatten().to(self.device))

    def _reject_invalid_labels(self, invalid_count: int) -> None:
        if invalid_count:
            last_label = self._task.class_count - 1 if self._task.kind == "multiclass" else 1
            raise InvalidBatchError(
                f"{invalid_count:,} elements of preds or target are NaN or are not labels from 0 "
                f"to {last_label}; "
                "pass ignore_index= if target has padding"
            )

    def sync(self, *args: Any, **kwargs: Any) -> None:
        # For an empty list torchmetrics would gather floats, which other ranks do not expect.
        for state, dtype in (
            (self.sample_headers, torch.int64),
            (self.sample_labels, self._label_dtype),
        ):
            if isinstance(state, list) and not state:
                state.append(torch.empty(0, dtype=dtype, device=self.device))
        super().sync(*args, **kwargs)

    def _iterate_samples(self, merges_samples: bool) -> Iterator[Array]:
        """Yield the labels of each distinct stored sample, in order of id, or of all at once."""
        if not len(self.sample_headers):
            return
        has_id, ids, sizes = dim_zero_cat(self.sample_headers).numpy(force=True).reshape(-1, 3).T
        task = self._task
        shape = task.class_count if task.kind == "multilabel" else 1, 1 + task.counts_shape[0]
        labels = dim_zero_cat(self.sample_labels).numpy(force=True).reshape(-1, *shape)
        with_ids = np.flatnonzero(has_id)
        samples = np.append(
            np.flatnonzero(has_id == 0), with_ids[np.unique(ids[with_ids], return_index=True)[1]]
        )
        if merges_samples:
            yield labels[np.isin(np.arange(len(sizes)), samples).repeat(sizes)]
        else:
            ends = sizes.cumsum()
            yield from (labels[ends[sample] - sizes[sample] : ends[sample]] for sample in samples)

    def _count_samples(self, labels: Array) -> tuple[Array, int]:
        if not len(labels):
            return np.zeros(self._task.counts_shape, np.int64), 0
        target, *predictions = np.moveaxis(labels, 2, 0)
        predictions = [np.where(target == SKIPPED, 0, prediction) for prediction in predictions]
        return count_labels(self._task, target, predictions, SKIPPED)

    def _compute_sums(self, is_samplewise: bool) -> Iterable[_core.ClassSums]:
        """Return the class sums of each sample, or one element with those of all samples."""
        totals = self.totals.numpy(force=True)
        row_count, invalid_count, logit_count = totals[-_SCALAR_COUNT:].tolist()
        self._reject_invalid_labels(invalid_count)
        parts = list(map(self._count_samples, self._iterate_samples(not is_samplewise)))
        if not is_samplewise:
            counts = totals[:-_SCALAR_COUNT].reshape(self._task.counts_shape)
            parts = [
                (
                    counts + sum(part[0] for part in parts),
                    row_count + sum(part[1] for part in parts),
                )
            ]
        return (self._to_sums(counts[min(logit_count, 1)], rows) for counts, rows in parts)

    def _to_sums(self, counts: Array, row_count: int) -> _core.ClassSums:
        """Return the core's sums of ``counts``, which have tp, predicted and support by class."""
        if self._task.kind == "binary":
            tp, predicted, support = counts[0]
            counts = np.array(
                [
                    [
                        row_count - predicted - support + tp,
                        row_count - predicted,
                        row_count - support,
                    ],
                    counts[0],
                ]
            )
        (tp, predicted, support), codes = counts.T, np.arange(1, len(counts) + 1)
        no_class = np.zeros_like(codes)
        cells = np.hstack(
            [[codes, codes, tp], [codes, no_class, support - tp], [no_class, codes, predicted - tp]]
        ).T
        # Only the sums of each class are known, so any task is stored as its one-hot indicators.
        cells = np.vstack([[*_ROW_COUNT_CELL, row_count], cells])
        matrix = _core.Matrix.from_entries(
            "indicators", codes - 1, cells[cells[:, 2] > 0].ravel(), None
        )
        return matrix.compute_class_sums(selected=False)

    def _list_averaged_classes(self, sums: _core.ClassSums) -> Array:
        """Return all labels, or else the classes that occur and are not ignored."""
        if self._task.kind == "multilabel":
            return np.arange(self._task.class_count)
        labels: Array = sums.labels[sums.get_predicted() + sums.get_support() > 0]
        return np.setdiff1d(labels, [] if self.ignore_index is None else [self.ignore_index])

    def _score_sums(self, sums: _core.ClassSums) -> Any:
        all_classes = [1] if self._task.kind == "binary" else np.arange(self._task.class_count)
        options = ScoreOptions(
            self.beta, "micro", labels=all_classes, zero_division=float(self.zero_division)
        )
        if self.average in ("none", None):
            return sums.score_classes(options._replace(average="macro"))[0]
        if self.average == "micro":
            return sums.score(options)[0]
        labels = self._list_averaged_classes(sums)
        if not len(labels) or (self.average == "weighted" and not sums.get_support().any()):
            return 0.0
        return sums.score(options._replace(average=str(self.average), labels=labels))[0]

    def compute(self) -> Tensor:
        """Return the score of all batches on all ranks."""
        is_samplewise = self.multidim_average == "samplewise"
        scores = np.array(list(map(self._score_sums, self._compute_sums(is_samplewise))))
        return torch.tensor(
            scores if is_samplewise else scores[0], dtype=torch.float32, device=self.device
        )

    def get_report(self) -> Report:
        """Return the ``fbeta.Report`` of all batches. With several ranks, each must call it."""
        with self.sync_context(
            self.dist_sync_fn, should_sync=not self._is_synced, should_unsync=not self._is_synced
        ):
            (sums,) = self._compute_sums(False)
        if not sums.row_count:
            raise ValueError("no rows have been counted; call update first")
        report = Report(
            sums,
            self.beta,
            self._list_averaged_classes(sums),
            None,
            None,
            float(self.zero_division),
        )
        if self._task.kind != "multilabel":
            report.accuracy = sums.get_tp().sum().item() / sums.row_count
        return report

    def plot(self, val: Any = None, ax: Any = None) -> Any:
        """Plot ``val``, by default the result of ``compute``, on ``ax``, as torchmetrics does."""
        return self._plot(val, ax)
