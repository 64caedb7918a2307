"""The conversion of results to strict JSON, which has no NaN and no infinity."""

import math
from typing import Any


def to_json_value(value: Any, infinity: str | None = "inf") -> Any:
    """Return ``value`` as strict JSON. Lists and dicts are converted recursively.

    NaN becomes ``None``. An infinity becomes ``infinity`` with its sign, or ``None`` if that is
    ``None``. A type that JSON lacks, such as a date, becomes a string.
    """
    if isinstance(value, float) and not math.isfinite(value):
        if math.isnan(value) or infinity is None:
            return None
        return infinity if value > 0 else f"-{infinity}"
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if isinstance(value, list):
        return [to_json_value(item, infinity) for item in value]
    if isinstance(value, dict):
        return {name: to_json_value(item, infinity) for name, item in value.items()}
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
