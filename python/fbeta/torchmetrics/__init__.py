"""Drop-ins for the F-score classes of ``torchmetrics.classification``. Needs the ``torch`` extra.

Every other name of that module is re-exported.
"""

from typing import Any

from .._libraries import import_optional_module

_classification = import_optional_module("torchmetrics.classification", "torch")

from ._classes import (  # noqa: E402
    BinaryF1Score,
    BinaryFBetaScore,
    F1Score,
    FBetaScore,
    MulticlassF1Score,
    MulticlassFBetaScore,
    MultilabelF1Score,
    MultilabelFBetaScore,
)

__all__ = [
    "BinaryF1Score",
    "BinaryFBetaScore",
    "F1Score",
    "FBetaScore",
    "MulticlassF1Score",
    "MulticlassFBetaScore",
    "MultilabelF1Score",
    "MultilabelFBetaScore",
]
for _name in __all__:
    globals()[_name].__module__ = __name__
__all__ += sorted(set(_classification.__all__) - set(__all__))


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_classification, name)
