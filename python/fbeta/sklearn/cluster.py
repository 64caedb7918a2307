"""``sklearn.metrics.cluster``, handed through."""

from typing import Any

from ._theirs import handed_through


def __getattr__(name: str) -> Any:
    return handed_through("sklearn.metrics.cluster", name)
