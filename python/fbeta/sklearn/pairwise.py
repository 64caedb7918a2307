"""``sklearn.metrics.pairwise``, handed through."""

from typing import Any

from ._reexport import get_sklearn_attribute


def __getattr__(name: str) -> Any:
    return get_sklearn_attribute("sklearn.metrics.pairwise", name)
