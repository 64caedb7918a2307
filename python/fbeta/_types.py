"""Type aliases that public signatures share."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, SupportsFloat

from numpy.typing import NDArray

# `inspect.signature` evaluates annotations, so the name must exist without importing matplotlib.
if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any

#: Any column that docs/input.md lists. Those libraries share no base type.
type Column = Any
type Array = NDArray[Any]
type Label = Any
type Labels = Iterable[Any] | None
type Beta = SupportsFloat | Mapping[Any, SupportsFloat]
type Average = Literal["binary", "micro", "macro", "weighted", "samples"]
type ClassWeight = Mapping[Any, SupportsFloat] | None
type ZeroDivision = SupportsFloat | Literal["warn", "raise"]
type Missing = Literal["raise", "drop", "wrong"]
