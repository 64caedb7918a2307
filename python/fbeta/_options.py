"""Typed records of the options that are passed between the layers and to the core."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ._types import ClassWeight, Column, Label, Labels, ZeroDivision

_MAX_RESAMPLES = 10**8


class ScoreOptions(NamedTuple):
    """The measure, classes and averaging of a score. The core reads the fields in this order."""

    #: A beta, a mapping from label to beta, or ``_core.Measure.JACCARD``.
    measure: Any
    average: str = "macro"
    pos_label: Label = None
    labels: Labels = None
    exclude: Any = None
    class_weight: ClassWeight = None
    zero_division: ZeroDivision = 0.0


class WeightColumn(NamedTuple):
    """Sample weights or frequencies, and the name of the argument that they were passed as."""

    values: Column
    argument_name: str


class ThresholdObjective(NamedTuple):
    """The F-beta to maximize, and the constraints on the threshold."""

    beta: float
    min_precision: float | None = None
    min_recall: float | None = None


class BootstrapOptions(NamedTuple):
    confidence: float
    resamples: int
    seed: int


def parse_bootstrap_options(confidence: float, resamples: int, seed: Any) -> BootstrapOptions:
    """Validate the three arguments, and draw an integer seed from ``seed``."""
    validate_confidence(confidence)
    if (
        isinstance(resamples, bool)
        or not isinstance(resamples, (int, np.integer))
        or not 0 < resamples <= _MAX_RESAMPLES
    ):
        raise ValueError(
            f"resamples must be an integer from 1 to {_MAX_RESAMPLES:,}, got {resamples!r}"
        )
    try:
        integer_seed = int(np.random.default_rng(seed).integers(2**63))
    except TypeError, ValueError:
        raise ValueError(
            f"seed must be None, an integer from 0 up or a numpy Generator, got {seed!r}"
        ) from None
    return BootstrapOptions(float(confidence), int(resamples), integer_seed)


def validate_confidence(confidence: Any) -> None:
    if not isinstance(confidence, (float, np.floating)) or not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1, such as 0.95, got {confidence!r}")


def validate_count(value: Any, argument: str) -> None:
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)) or value < 0:
        raise ValueError(f"{argument} must be an integer from 0 up, got {value!r}")


def materialize_iterator(labels: Any) -> Any:
    """Return ``labels`` in a form that can be iterated more than once."""
    return list(labels) if isinstance(labels, Iterator) else labels
