"""River's metric interface, and the ``Metrics`` collection. River is never imported."""

import collections
import copy
import sys
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

from .. import _core
from .._libraries import is_instance_of
from .._types import Column
from ._rolling import restore_rolling_window


def _register_virtual_subclass(subclass: type, name: str) -> type:
    """Register ``subclass`` with River's class ``name`` if River is loaded, and return it."""
    river_class = getattr(sys.modules.get("river.metrics.base"), name, None)
    if river_class is not None:
        river_class.register(subclass)
    return subclass


class Metric:
    """The methods of River's metric interface that are not performance-critical."""

    #: The constructor's arguments other than ``cm``, each readable as an attribute.
    _PARAMETER_NAMES: ClassVar[tuple[str, ...]] = ()
    _IS_BINARY: ClassVar[bool] = False
    bigger_is_better = True
    requires_labels = True
    works_with_weights = True
    _fmt = ".2%"

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # isinstance() reads this first, so registration works even if River is imported later.
        return _register_virtual_subclass(
            type(self), "BinaryMetric" if self._IS_BINARY else "MultiClassMetric"
        )

    def works_with(self, model: Any) -> bool:
        """Return whether this metric can score ``model``.

        Args:
            model: A River model or pipeline.
        """
        while hasattr(model, "_last_step"):
            model = model._last_step
        return is_instance_of(model, "river.base", "Classifier") or (
            not self._IS_BINARY and is_instance_of(model, "river.base", "Clusterer")
        )

    def is_better_than(self: Any, other: Any) -> bool:
        """Return whether the score of this metric is greater than that of ``other``.

        Args:
            other: Any metric with a ``get`` method.
        """
        return bool(self.get() > other.get())

    def __gt__(self, other: Any) -> bool:
        return self.is_better_than(other)

    def __add__(self, other: Any) -> Metrics:
        return Metrics([self]).__add__(other)

    def _get_constructor_arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._PARAMETER_NAMES}

    def _get_params(self) -> dict[str, Any]:
        # River's wrappers read this to print and clone themselves.
        return self._get_constructor_arguments()

    def clone(
        self, new_params: Mapping[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Return a new metric with the same parameters and, by default, no samples.

        Args:
            new_params: Constructor arguments to override.
            include_attributes: Whether to copy the samples too.
        """
        clone: Any = type(self)(
            **copy.deepcopy(self._get_constructor_arguments() | dict(new_params or {}))
        )
        if include_attributes:
            clone.merge(self)
        return clone  # type: ignore[no-any-return]


class Metrics(collections.UserList[Any]):
    """Several metrics that are updated together: the result of ``a + b``.

    A matrix that several members share is updated once per sample.

    Args:
        metrics: The member metrics.
        str_sep: The separator between the members in ``repr``.

    >>> from fbeta.online import ConfusionMatrix, MacroF1, MicroF1
    >>> cm = ConfusionMatrix()
    >>> both = MacroF1(cm) + MicroF1(cm)
    >>> both.update("a", "a")
    >>> both.get(), cm.n_samples
    ([1.0, 1.0], 1)
    """

    def __init__(self, metrics: Iterable[Any] = (), str_sep: str = "\n") -> None:
        super().__init__(metrics)
        self.str_sep = str_sep

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return _register_virtual_subclass(type(self), "Metrics")

    def _get_update_targets(self) -> list[Any]:
        """Return the objects to update: each distinct fbeta matrix, and the other members.

        Of the River metrics that share a matrix, only the first is included.
        """
        targets: dict[int, Any] = {}
        for metric in self.data:
            # A rolling wrapper forwards `cm`, but must be updated itself to maintain its window.
            has_matrix = isinstance(metric, _core.OnlineMetric) or is_instance_of(
                metric, "river.metrics.base", "ClassificationMetric"
            )
            matrix = getattr(metric, "cm", metric) if has_matrix else metric
            targets.setdefault(
                id(matrix), matrix if isinstance(matrix, _core.OnlineMatrix) else metric
            )
        return list(targets.values())

    def _apply_sample(
        self, method_name: str, undo_method_name: str, y_true: Any, y_pred: Any, w: float
    ) -> None:
        """Call ``method_name`` on every target. On an error, roll back and re-raise."""
        targets, applied = self._get_update_targets(), []
        # If any member needs probabilities, y_pred is a mapping. The others receive its argmax.
        label = (
            y_pred
            if self.requires_labels or not isinstance(y_pred, Mapping)
            else max(y_pred, key=y_pred.__getitem__)
        )
        try:
            # fbeta's matrices are first, because they reject invalid samples that River's accept.
            for target in sorted(
                targets, key=lambda target: not isinstance(target, _core.OnlineMatrix)
            ):
                sample = y_true, label if target.requires_labels else y_pred, w
                getattr(target, method_name)(*sample)
                applied.append((target, sample))
        except Exception:
            for target, sample in applied:
                getattr(target, undo_method_name)(*sample)
            raise

    def update(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None:
        """Add one sample to every member.

        Args:
            y_true: The true label.
            y_pred: The predicted label, or probabilities by label if a member requires them.
            w: The weight of the sample.
        """
        try:
            self._apply_sample("update", "revert", y_true, y_pred, w)
        except Exception:
            restore_rolling_window(caller_depth=2)
            raise

    def revert(self, y_true: Any, y_pred: Any, w: float = 1.0) -> None:
        """Remove one sample from every member.

        Args:
            y_true: The true label.
            y_pred: The predicted label.
            w: The weight of the sample.
        """
        self._apply_sample("revert", "update", y_true, y_pred, w)

    def update_many(self, y_true: Column, y_pred: Column, w: Column | None = None) -> None:
        """Add a batch of samples to every member. All members must be from ``fbeta.online``.

        Args:
            y_true: The true labels, in any container that ``fbeta.count`` accepts.
            y_pred: The predicted labels.
            w: A weight for each sample.
        """
        targets = self._get_update_targets()
        if not all(isinstance(target, _core.OnlineMatrix) for target in targets):
            raise TypeError(
                "update_many requires every member to be a metric from fbeta.online; "
                "call update for each sample instead"
            )
        batch = targets[0].clone()
        batch.update_many(y_true, y_pred, w)
        # A merge fails only on overflow, so a batch of very large weight is tried on copies first.
        trial_copies = copy.deepcopy(targets) if abs(batch.total_weight) > 1e280 else []
        for matrix in trial_copies + targets:
            matrix.merge(batch)

    def get(self) -> list[float]:
        """Return the score of each member."""
        return [metric.get() for metric in self.data]

    def works_with(self, model: Any) -> bool:
        """Return whether every member can score ``model``.

        Args:
            model: A River model or pipeline.
        """
        return all(metric.works_with(model) for metric in self.data)

    @property
    def requires_labels(self) -> bool:
        return all(metric.requires_labels for metric in self.data)

    @property
    def works_with_weights(self) -> bool:
        return all(metric.works_with_weights for metric in self.data)

    def clone(
        self, new_params: Mapping[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Return a collection of clones of the members.

        Args:
            new_params: Constructor arguments to override.
            include_attributes: Whether to copy the samples too.
        """
        members = [metric.clone(include_attributes=include_attributes) for metric in self.data]
        parameters: dict[str, Any] = {
            "metrics": members,
            "str_sep": self.str_sep,
            **(new_params or {}),
        }
        return type(self)(**parameters)

    def __add__(self, other: Any) -> Self:
        new_metrics = list(other) if isinstance(other, collections.UserList) else [other]
        for metric in new_metrics:
            if not hasattr(metric, "requires_labels"):
                raise ValueError(
                    f"{type(metric).__name__} is not a classification metric, so it is not "
                    "compatible"
                )
        return type(self)([*self.data, *new_metrics], self.str_sep)

    __iadd__ = __add__

    def __repr__(self) -> str:
        return self.str_sep.join(map(str, self.data))
