"""The lifecycle of the states: creation, addition, reset, synchronization and serialization."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from ._batch import Task
from ._migration import convert_saved_states
from ._samples import get_label_dtype
from ._states import (
    AUXILIARY_STATES,
    QUADRANT_STATES,
    SAMPLE_STATES,
    append_chunk,
    encode_settings,
)

_TASK_ATTRIBUTES = frozenset(["threshold", "top_k", "ignore_index"])
#: A compute group assigns these for each batch, and ``Module.__setattr__`` is slow.
_PLAIN_ATTRIBUTES = frozenset(
    [*QUADRANT_STATES, *AUXILIARY_STATES, "confmat", "_computed", "_update_count", "_forward_cache"]
)
#: The key of the auxiliary states in the metadata of a state dictionary.
_METADATA_KEY = "fbeta"


class StatefulMetric(Metric):  # type: ignore[misc]
    """Adds the auxiliary states to a torchmetrics class, whose constructor is used unchanged."""

    _kind: ClassVar[str]
    _cache: dict[str, Any] | None
    _defaults: dict[str, Any]
    _persistent: dict[str, bool]
    _reductions: dict[str, Any]
    #: A tensor of each state and the array that shares its memory, since ``Tensor.numpy`` is slow.
    _state_views: dict[str, tuple[Any, Any]]

    def add_state(self, name: str, *args: Any, **kwargs: Any) -> None:
        super().add_state(name, *args, **kwargs)
        if name in ("fn", "confmat") and "settings" not in self._defaults:
            self._add_auxiliary_states()

    def _build_task(self) -> Task:
        attributes = self.__dict__
        class_count = attributes.get("num_labels" if self._kind == "multilabel" else "num_classes")
        return Task(
            self._kind,
            1 if self._kind == "binary" else class_count or 0,
            self.ignore_index,
            float(attributes.get("threshold", 0.5)),
            attributes.get("top_k", 1),
            "confmat" in self._defaults,
            attributes.get("multidim_average") == "samplewise",
        )

    def _add_auxiliary_states(self) -> None:
        task = self._task = self._build_task()
        if not isinstance(task.top_k, int) or task.top_k < 1:
            raise ValueError(f"top_k must be a positive integer, got {task.top_k!r}")
        if task.is_samplewise and not task.class_count:
            raise ValueError("multidim_average='samplewise' requires num_classes, got None")
        self._result_dtype, self._state_views = None, {}
        add_state, zeros = super().add_state, torch.zeros(task.class_count, 4, dtype=torch.int64)
        add_state("settings", encode_settings(task).to(zeros.device), "max")
        add_state("flags", zeros.new_zeros(2), "sum")
        if task.kind != "multiclass":
            add_state("logit_correction", *(([], "cat") if task.is_samplewise else (zeros, "sum")))
        elif not (task.has_confmat or task.is_samplewise) and len(self.tp) < task.class_count:
            add_state("class_counts", zeros, "sum")
        for name in SAMPLE_STATES:
            add_state(name, [], "cat")

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _PLAIN_ATTRIBUTES:
            self.__dict__[name] = value
            return
        super().__setattr__(name, value)
        if name in _TASK_ATTRIBUTES and "_task" in self.__dict__:
            self._task = self._build_task()
            self.settings = self._defaults["settings"] = encode_settings(self._task).to(self.device)

    def _add_increments(self, increments: Mapping[str, Any]) -> None:
        """Rebind each state to a new value, because other metrics may refer to the old one."""
        states, views = self.__dict__, self._state_views
        for name, increment in increments.items():
            state = states[name]
            if type(increment) is np.ndarray:
                tensor, array = views.get(name, (None, None))
                if tensor is state or state.is_cpu:
                    array = (array if tensor is state else state.numpy()) + increment
                    states[name] = tensor = torch.from_numpy(array)
                    views[name] = tensor, array
                    continue
                increment = torch.from_numpy(increment)
            if isinstance(self._defaults[name], list):
                device = "cpu" if self.compute_on_cpu else self._device
                states[name] = append_chunk(state, increment.to(device))
            else:
                states[name] = state + increment.to(state.device)

    def reset(self) -> None:
        # torchmetrics clears a list in place, although a wrapper such as Running still uses it.
        for name, default in self._defaults.items():
            if isinstance(default, list):
                setattr(self, name, [])
        super().reset()

    def set_dtype(self, dst_type: Any) -> Self:
        """Set the dtype of floating-point results. The counts remain exact integers."""
        self._dtype = self._result_dtype = torch.zeros(0).type(dst_type).dtype
        self._computed = None
        return self

    def sync(self, *args: Any, **kwargs: Any) -> None:
        # For an empty list torchmetrics would gather 1-D floats, which other ranks do not expect.
        task = self._task
        empty_shapes: dict[str, tuple[int, ...]] = dict.fromkeys(SAMPLE_STATES, (0,))
        if task.is_samplewise:
            shape: tuple[int, ...] = (0,) if task.kind == "binary" else (0, task.class_count)
            empty_shapes |= dict.fromkeys(QUADRANT_STATES, shape)
            empty_shapes["logit_correction"] = 0, task.class_count, 4
        for name, shape in empty_shapes.items():
            if isinstance(state := self.__dict__.get(name), list) and not state:
                dtype = get_label_dtype(task) if name == "sample_labels" else torch.int64
                setattr(self, name, [torch.empty(shape, dtype=dtype, device=self.device)])
        super().sync(*args, **kwargs)

    @contextlib.contextmanager
    def sync_context(self, *args: Any, **kwargs: Any) -> Iterator[None]:
        """As in torchmetrics, but an exception also restores the states of this rank."""
        was_synced = self._is_synced
        with super().sync_context(*args, **kwargs):
            try:
                yield
            except BaseException:
                self.unsync(self._is_synced and not was_synced)
                raise

    def state_dict(
        self, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Return torchmetrics' keys, and the stored samples if there are any."""
        result: dict[str, Any] = super().state_dict(destination, prefix, keep_vars)
        # The other auxiliary states become metadata, which a strict load by torchmetrics accepts.
        result.pop(prefix + "settings", None)
        has_samples = any(chunk.numel() for chunk in result.get(prefix + "sample_headers", ()))
        metadata = getattr(result, "_metadata", {}).get(prefix[:-1])
        for name in AUXILIARY_STATES:
            if prefix + name not in result:
                continue
            if name in SAMPLE_STATES:
                if not has_samples:
                    del result[prefix + name]
            elif metadata is not None:
                metadata.setdefault(_METADATA_KEY, {})[name] = result.pop(prefix + name)
        return result

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, local_metadata: dict[str, Any], *args: Any
    ) -> None:
        if prefix + "totals" in state_dict:
            saved = {name: state_dict.pop(prefix + name) for name in ("totals", *SAMPLE_STATES)}
            self.reset()
            is_micro = "class_counts" in self._defaults
            self._add_increments(convert_saved_states(self._task, saved, is_micro))
        elif prefix + "tp" in state_dict or prefix + "confmat" in state_dict:
            saved = local_metadata.get(_METADATA_KEY, {})
            for name in self._defaults.keys() & AUXILIARY_STATES:
                state_dict.setdefault(prefix + name, saved.get(name, self._defaults[name]))
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *args)
        self._computed = None
        for name, default in self._defaults.items():
            state = getattr(self, name)
            if isinstance(default, list):  # a synchronized state is one tensor
                chunks = [state] if isinstance(state, Tensor) else state
                setattr(self, name, [chunk.to(self.device) for chunk in chunks])
            else:
                setattr(self, name, state.to(self.device, copy=True))

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_state_views": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "totals" in state:
            self._migrate_pickled_states()
        elif "settings" not in state:  # the state of a torchmetrics instance
            self._add_auxiliary_states()

    def _migrate_pickled_states(self) -> None:
        """Replace the states of release 0.3.0."""
        saved = {name: self.__dict__.pop(name) for name in ("totals", *SAMPLE_STATES)}
        saved_cache, is_persistent = self._cache, self._persistent["totals"]
        self._defaults, self._persistent, self._reductions = {}, {}, {}
        del self._label_dtype
        # Even a micro average gets states by class, since 0.3.0 grouped it with other averages.
        self._create_state(self._task.class_count, self.multidim_average)
        self.persistent(is_persistent)
        self.to(saved["totals"].device)
        empty_states = self.metric_state
        if saved_cache is not None:
            self._add_increments(convert_saved_states(self._task, saved_cache, False))
            self._cache = self.metric_state
            self.__dict__.update(empty_states)
        self._add_increments(convert_saved_states(self._task, saved, False))
