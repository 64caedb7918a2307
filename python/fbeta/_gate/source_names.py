"""The names by which users recognize the truth and the two models."""

import os
from collections.abc import Sequence
from typing import Any

from .._inputs.model_outputs.at_least import AtLeast, AtLeastBySlice
from .._inputs.wrapper import unwrap_values


def make_source_names(sources: Sequence[Any], predictions: Sequence[Any]) -> dict[str, str]:
    """Return the name of each of truth, baseline and candidate that has one.

    ``sources`` are one to three, and ``predictions`` has the column of each model.
    """
    truth, *paths = (_format_paths(sources[min(index, len(sources) - 1)]) for index in range(3))
    columns = list(map(unwrap_values, predictions))
    if columns[0] == columns[1]:
        columns = list(map(_format_decision, predictions))
    if columns[0] != columns[1]:
        paths = [
            f"{path} ({column})" if path and paths[0] == paths[1] else path or column
            for path, column in zip(paths, columns, strict=True)
        ]
    names = zip(("truth", "baseline", "candidate"), [truth, *paths], strict=True)
    return {argument: name for argument, name in names if name}


def _format_paths(source: Any) -> str:
    """Return the first path of ``source`` and the number of others, or ``""`` if it has none."""
    paths = source if isinstance(source, (list, tuple)) else [source]
    if not paths or not isinstance(paths[0], (str, os.PathLike)):
        return ""
    return os.fsdecode(paths[0]) + f" and {len(paths) - 1:,} more" * (len(paths) > 1)


def _format_decision(spec: Any) -> str:
    """Return the column name of ``spec``, with its threshold if it has exactly one."""
    name: str = unwrap_values(spec)
    if isinstance(spec, AtLeast) and not isinstance(spec, AtLeastBySlice) and not spec._multilabel:
        return f"{name} >= {spec._thresholds.item():g}"
    return name
