"""Group keys in JSON, and the titles of key columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .key_types import deserialize_key, serialize_key, to_python_scalar


def key_to_json(key: Any) -> Any:
    """Return ``key`` as strict JSON. A tuple is a list; a type that JSON lacks is an object."""
    if isinstance(key, tuple):
        return list(map(key_to_json, key))
    if isinstance(key, float) and np.isinf(key):
        return {"type": "float", "value": [str(key)]}
    if key is None or isinstance(key, (bool, int, float, str)):
        return key
    tag, *fields = serialize_key(key)
    return {"type": tag, "value": fields}


def key_from_json(saved: Any) -> Any:
    if isinstance(saved, list):
        return tuple(map(key_from_json, saved))
    if not isinstance(saved, dict):
        return to_python_scalar(saved)
    return (
        float(*saved["value"])
        if saved["type"] == "float"
        else deserialize_key(saved["type"], *saved["value"])
    )


def list_key_titles(names: Sequence[str | None]) -> list[str]:
    """Return a distinct column title for each of the key ``names``."""
    return [
        name if name and names.count(name) == 1 else f"key_{key_index}" if len(names) > 1 else "key"
        for key_index, name in enumerate(names)
    ]
