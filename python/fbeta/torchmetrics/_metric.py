"""The base class of the metrics. It adds the batches, and torchmetrics scores the counts."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics.classification import MulticlassStatScores

from .._inputs.model_outputs import device
from .._reports.class_report import Report
from ._batch import reject_invalid_labels, validate_shapes
from ._decoding import decode_batch
from ._device_counting import count_on_device
from ._host_counting import count_on_host
from ._host_scoring import score_on_host
from ._report import build_report
from ._samples import encode_samples
from ._stateful_metric import StatefulMetric
from ._states import build_increments, resolve_counts, split_counts
from ._torch_counting import count_decoded


class CountMetric(StatefulMetric):
    """A metric of exact integer counts, which do not depend on the batches or the ranks."""

    def update(self, preds: Tensor, target: Tensor, ids: Any = None) -> None:
        """Add one batch. On a device it does not synchronize, and ``compute`` reports bad labels.

        Args:
            preds: The predicted labels, probabilities or logits, as in torchmetrics.
            target: The true labels.
            ids: An integer id for each sample. A sample then counts once, even if it occurs in
                several batches or ranks, and the state grows with the samples.
        """
        self._add_increments(self._count_batch(preds, target, ids))

    def _count_batch(self, preds: Tensor, target: Tensor, ids: Any = None) -> dict[str, Any]:
        """Return the value that a batch adds to each state, without changing any."""
        task = self._task
        validate_shapes(task, preds, target)
        is_on_host = preds.is_cpu and "cpu" in device.HOST_DEVICE_TYPES
        counts, samples = None, {}
        if ids is None:
            counts = (count_on_host if is_on_host else count_on_device)(task, preds, target)
            if task.is_samplewise:
                samples["sample_headers"] = target.new_zeros(3 * len(target), dtype=torch.int64)
        if counts is None:
            batch = decode_batch(task, preds, target)
            if is_on_host:
                reject_invalid_labels(task, int(batch.flags[0]))
            if ids is not None:
                samples = encode_samples(task, batch, len(target), ids)
            counts = count_decoded(task, batch, len(target))
        increments = build_increments(task, counts, "class_counts" in self._defaults)
        increments.update(samples)
        return increments

    def _wrap_update(self, update: Callable[..., None]) -> Any:
        if type(self).update is not CountMetric.update:
            return super()._wrap_update(update)

        # Counting records no gradient, so it needs none of the context that torchmetrics sets up.
        @functools.wraps(update)
        def update_and_invalidate_cache(*args: Any, **kwargs: Any) -> None:
            update(*args, **kwargs)
            attributes = self.__dict__
            attributes["_computed"] = None
            attributes["_update_count"] += 1

        return update_and_invalidate_cache

    def _filter_kwargs(self, **kwargs: Any) -> Any:
        return super()._filter_kwargs(**kwargs) if kwargs else kwargs

    def _forward_reduce_state_update(self, *args: Any, **kwargs: Any) -> Any:
        """Return the value of one batch, and add it: the part of ``forward`` that does the work."""
        if (
            type(self).update is not CountMetric.update
            or type(self).compute is not CountMetric.compute
        ):
            return self._call_with_rollback(super()._forward_reduce_state_update, args, kwargs)
        increments = self._count_batch(*args, **kwargs)
        states = increments
        if "sample_labels" in increments:
            states = split_counts(self._task, resolve_counts(self._task, increments))
        value = None
        if type(states.get("tp")) is np.ndarray and self._result_dtype is None:
            value = score_on_host(self._task, self, states)
        if value is None:
            value = self._score_states(states)
        self._add_increments(increments)
        self._computed = None
        self._update_count += 1
        return value.squeeze() if value.ndim and value.numel() == 1 else value

    def _forward_full_state_update(self, *args: Any, **kwargs: Any) -> Any:
        return self._call_with_rollback(super()._forward_full_state_update, args, kwargs)

    def _call_with_rollback(
        self, method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        attributes = self.__dict__.copy()
        try:
            return method(*args, **kwargs)
        except BaseException:
            self.__dict__.update(attributes)
            raise

    def compute(self) -> Tensor:
        """Return the value of all batches on all ranks."""
        counts = resolve_counts(self._task, self.__dict__)
        return self._score_states(split_counts(self._task, counts))

    def _score_states(self, values: Mapping[str, Any]) -> Tensor:
        """Return the result of torchmetrics' ``compute`` if its states were ``values``."""
        task, attributes, dtype = self._task, self.__dict__, self._result_dtype
        states = {}
        for name in ("confmat",) if task.has_confmat else ("tp", "fp", "tn", "fn"):
            value = values[name]
            states[name] = value if isinstance(value, Tensor) else torch.from_numpy(value)
        if self._excludes_ignored_class():
            # torchmetrics leaves a class out of the mean if its tp, fp and fn are 0.
            states["fp"] = states["fp"].clone()
            states["fp"][..., task.ignore_index].zero_()
        if dtype is torch.float64:
            states = {name: state.double() for name, state in states.items()}
        previous_states = {name: attributes[name] for name in states}
        attributes.update(states)
        try:
            result = super().compute()
        finally:
            attributes.update(previous_states)
        return result.to(dtype) if dtype is not None and result.is_floating_point() else result

    def _excludes_ignored_class(self) -> bool:
        task = self._task
        return (
            task.ignore_index is not None
            and 0 <= task.ignore_index < task.class_count
            and isinstance(self, MulticlassStatScores)
            and self.average == "macro"
            and self.higher_is_better is not None  # StatScores returns counts, not a score
        )

    def get_report(self) -> Report:
        """Return the ``fbeta.Report`` of all batches. With several ranks, each must call it."""
        with self.sync_context(
            self.dist_sync_fn, should_sync=not self._is_synced, should_unsync=not self._is_synced
        ):
            counts = resolve_counts(self._task, self.__dict__)
        return build_report(
            self._task,
            counts.long().numpy(force=True),
            getattr(self, "beta", 1.0),
            float(getattr(self, "zero_division", 0)),
        )
