"""The online metrics. Each computes one score from a matrix that may be shared."""

import copyreg
import math
from collections.abc import Hashable, Mapping
from typing import Any, ClassVar, SupportsFloat

from .. import _core
from .._types import Column
from ._base import Metric
from ._matrix import ConfusionMatrix


class _MatrixMetric(Metric, _core.OnlineMetric):
    """Base class of the metrics. ``update``, ``revert`` and ``get`` are inherited from the core."""

    _AVERAGE: ClassVar[str]
    _PARAMETER_NAMES: ClassVar[tuple[str, ...]] = ("beta",)

    def __init__(self, beta: SupportsFloat, cm: ConfusionMatrix | None = None) -> None:
        _core.validate_beta(beta)
        self._initialize(beta, cm, None)

    def _initialize(self, beta: Any, cm: ConfusionMatrix | None, average_argument: Any) -> None:
        """Bind the metric to ``cm``.

        ``average_argument`` is ``pos_val`` for a binary metric, the class weights for
        ``MultiFBeta``, and otherwise ``None``.
        """
        if cm is not None and not isinstance(cm, ConfusionMatrix):
            raise TypeError(
                "cm must be a fbeta.online.ConfusionMatrix, got "
                f"{type(cm).__module__}.{type(cm).__name__}"
            )
        self._bind(ConfusionMatrix() if cm is None else cm, beta, self._AVERAGE, average_argument)
        # Pickles store these two attribute names.
        self._beta, self._detail = beta, average_argument

    @property
    def beta(self) -> Any:
        return self._beta

    def update_many(self, y_true: Column, y_pred: Column, w: Column | None = None) -> None:
        """Add a batch of samples atomically: on an error, no sample is added.

        Args:
            y_true: The true labels, in any container that ``fbeta.count`` accepts.
            y_pred: The predicted labels.
            w: A weight for each sample.

        >>> metric = MicroF1()
        >>> metric.update_many([0, 1, 2, 2], [0, 2, 2, 2])
        >>> metric.get()
        0.75
        """
        self.cm.update_many(y_true, y_pred, w)

    def merge(self, other: Any) -> None:
        """Add the samples of ``other``.

        Args:
            other: A metric or a matrix from ``fbeta.online``.

        >>> left, right = F1(), F1()
        >>> right.update(True, True)
        >>> left.merge(right)
        >>> left.get()
        1.0
        """
        self.cm.merge(other)

    def __reduce__(self) -> tuple[Any, ...]:
        # The matrix is pickled as an object, so metrics pickled together still share it.
        return copyreg.__newobj__, (type(self),), vars(self) | {"cm": self.cm}  # type: ignore[attr-defined]

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._initialize(self._beta, vars(self).pop("cm"), self._detail)

    def __repr__(self) -> str:
        return f"{type(self).__name__}: {self.get():.2%}"


class _BinaryMetric(_MatrixMetric):
    _AVERAGE, _IS_BINARY = "binary", True
    _PARAMETER_NAMES: ClassVar[tuple[str, ...]] = ("pos_val",)
    _BETA: ClassVar[float]

    def __init__(self, cm: ConfusionMatrix | None = None, pos_val: Hashable = True) -> None:
        self._initialize(self._BETA, cm, pos_val)

    @property
    def pos_val(self) -> Any:
        return self._detail


class _FixedBetaMetric(_MatrixMetric):
    _PARAMETER_NAMES: ClassVar[tuple[str, ...]] = ()
    _BETA: ClassVar[float] = 1.0

    def __init__(self, cm: ConfusionMatrix | None = None) -> None:
        self._initialize(self._BETA, cm, None)


class Precision(_BinaryMetric):
    _BETA = 0.0


class Recall(_BinaryMetric):
    _BETA = math.inf


class MicroPrecision(_FixedBetaMetric):
    _AVERAGE, _BETA = "micro", 0.0


class MicroRecall(_FixedBetaMetric):
    _AVERAGE, _BETA = "micro", math.inf


class FBeta(_BinaryMetric):
    """F-beta of the class ``pos_val``; every other label is negative.

    Args:
        beta: The importance of recall relative to precision.
        cm: A ``ConfusionMatrix`` to share with other metrics. The default is a new one.
        pos_val: The positive class.

    >>> metric = FBeta(2, pos_val="spam")
    >>> metric.update_many(["spam", "spam", "ham"], ["spam", "ham", "ham"])
    >>> metric, metric.precision, metric.recall
    (FBeta: 55.56%, Precision: 100.00%, Recall: 50.00%)
    """

    _PARAMETER_NAMES: ClassVar[tuple[str, ...]] = ("beta", "pos_val")

    def __init__(
        self, beta: SupportsFloat, cm: ConfusionMatrix | None = None, pos_val: Hashable = True
    ) -> None:
        self._initialize(beta, cm, pos_val)

    @property
    def precision(self) -> Precision:
        return Precision(self.cm, self.pos_val)

    @property
    def recall(self) -> Recall:
        return Recall(self.cm, self.pos_val)


class F1(FBeta):
    """``FBeta`` with beta 1.

    Args:
        cm: A ``ConfusionMatrix`` to share with other metrics. The default is a new one.
        pos_val: The positive class.

    >>> F1()
    F1: 0.00%
    """

    _PARAMETER_NAMES = ("pos_val",)

    def __init__(self, cm: ConfusionMatrix | None = None, pos_val: Hashable = True) -> None:
        super().__init__(1.0, cm, pos_val)


class MacroFBeta(_MatrixMetric):
    """The mean of the classes' F-beta.

    Args:
        beta: The importance of recall relative to precision.
        cm: A ``ConfusionMatrix`` to share with other metrics. The default is a new one.

    >>> metric = MacroFBeta(0.8)
    >>> metric.update_many([0, 1, 2, 2, 2], [0, 0, 2, 2, 1])
    >>> metric
    MacroFBeta: 48.60%
    """

    _AVERAGE = "macro"


class MicroFBeta(_MatrixMetric):
    """F-beta of the total counts of all classes.

    Args:
        beta: The importance of recall relative to precision.
        cm: A ``ConfusionMatrix`` to share with other metrics. The default is a new one.

    >>> metric = MicroFBeta(2)
    >>> metric.update_many([0, 1, 2, 2, 2], [0, 0, 2, 2, 1])
    >>> metric
    MicroFBeta: 60.00%
    """

    _AVERAGE = "micro"

    @property
    def precision(self) -> MicroPrecision:
        return MicroPrecision(self.cm)

    @property
    def recall(self) -> MicroRecall:
        return MicroRecall(self.cm)


class WeightedFBeta(_MatrixMetric):
    """The mean of the classes' F-beta, weighted by support.

    Args:
        beta: The importance of recall relative to precision.
        cm: A ``ConfusionMatrix`` to share with other metrics. The default is a new one.

    >>> metric = WeightedFBeta(0.8)
    >>> metric.update_many([0, 1, 2, 2, 2], [0, 0, 2, 2, 1])
    >>> metric
    WeightedFBeta: 62.63%
    """

    _AVERAGE = "weighted"


class MultiFBeta(_MatrixMetric):
    """A weighted mean of the classes' F-beta, with a separate beta for each class.

    Args:
        betas: A mapping from label to beta.
        weights: A mapping from label to weight, or ``None`` for a weight of 1 each.
        cm: A ``ConfusionMatrix`` to share with other metrics. The default is a new one.

    >>> metric = MultiFBeta(betas={0: 0.25, 1: 1, 2: 4}, weights={0: 1, 1: 1, 2: 2})
    >>> metric.update_many([0, 1, 2, 2, 2], [0, 0, 2, 2, 1])
    >>> metric
    MultiFBeta: 46.88%
    """

    _AVERAGE = "macro"
    _PARAMETER_NAMES = ("betas", "weights")

    def __init__(
        self,
        betas: Mapping[Any, SupportsFloat],
        weights: Mapping[Any, SupportsFloat] | None,
        cm: ConfusionMatrix | None = None,
    ) -> None:
        for name, mapping in (("betas", betas), ("weights", {} if weights is None else weights)):
            if not isinstance(mapping, Mapping):
                raise TypeError(
                    f"{name} must be a mapping from label to number, got {type(mapping).__name__}"
                )
        for beta in betas.values():
            _core.validate_beta(beta)
        if not all(0 <= float(weight) < math.inf for weight in (weights or {}).values()):
            raise ValueError(f"weights must be finite and non-negative, got {weights!r}")
        self._initialize(betas, cm, weights)

    @property
    def betas(self) -> Any:
        return self._beta

    @property
    def weights(self) -> Any:
        return self._detail


class MacroF1(_FixedBetaMetric, MacroFBeta):
    """``MacroFBeta`` with beta 1.

    Args:
        cm: A ``ConfusionMatrix`` to share with other metrics. The default is a new one.

    >>> MacroF1()
    MacroF1: 0.00%
    """


class MicroF1(_FixedBetaMetric, MicroFBeta):
    """``MicroFBeta`` with beta 1.

    Args:
        cm: A ``ConfusionMatrix`` to share with other metrics. The default is a new one.

    >>> MicroF1()
    MicroF1: 0.00%
    """


class WeightedF1(_FixedBetaMetric, WeightedFBeta):
    """``WeightedFBeta`` with beta 1.

    Args:
        cm: A ``ConfusionMatrix`` to share with other metrics. The default is a new one.

    >>> WeightedF1()
    WeightedF1: 0.00%
    """
