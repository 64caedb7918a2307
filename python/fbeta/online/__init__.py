"""River's F-beta metrics, with exact sums that accumulate no rounding error.

>>> from fbeta import online as metrics
>>> metric = metrics.F1()
>>> for truth, prediction in [(True, True), (True, False), (False, False)]:
...     metric.update(truth, prediction)
>>> metric
F1: 66.67%
"""

from ._base import Metrics
from ._matrix import ConfusionMatrix
from ._metrics import (
    F1,
    FBeta,
    MacroF1,
    MacroFBeta,
    MicroF1,
    MicroFBeta,
    MultiFBeta,
    WeightedF1,
    WeightedFBeta,
)

__all__ = [
    "F1",
    "ConfusionMatrix",
    "FBeta",
    "MacroF1",
    "MacroFBeta",
    "Metrics",
    "MicroF1",
    "MicroFBeta",
    "MultiFBeta",
    "WeightedF1",
    "WeightedFBeta",
]

# Pickles refer to these classes by their public module, so the private modules can be renamed.
for _name in __all__:
    globals()[_name].__module__ = __name__
