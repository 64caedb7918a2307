"""Serialization formats of counts, described in docs/formats.md.

Every later release must read them. Format 1 is read-only. Matrices and slices are written in format
2, and score counts and slices with keys from text files in format 4.
"""

import contextlib
import copy
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from .. import _core
from .._types import Array

NEWEST_FORMAT = 4
_FORMAT_1_FIELDS = [
    "format",
    "multilabel",
    "classes",
    "cells",
    "weights",
    "any_weight",
    "labels",
    "ignore",
    "missing",
    "masks",
]
_SLICE_SCORE_FIELDS = (
    "format",
    "key_names",
    "tuple_keys",
    "keys",
    "pos_label",
    "ignore",
    "missing",
    "slice_count",
)
#: Sentinel for a class code in a cell that stores metadata. The core's ``Cell`` lists the cases.
_SENTINEL_CODE = -1


def serialize_matrix(counts: _core.Matrix) -> dict[str, Any]:
    """Return the fields of format 2 that matrices and slices have in common."""
    counts = counts.copy()  # another thread may be merging into it
    ignore, missing = counts.policy.ignore, counts.policy.missing
    entries = counts.to_entries()
    arrays = {
        "classes": entries.classes,
        "cells": entries.cells,
        "weights": entries.weights,
        "groups": entries.groups,
        "labels": counts.fixed_labels,
        "names": counts.names,
    }
    options = {"ignore": ignore, "missing": missing, "masks": counts.masks}
    return {"format": 2, "kind": counts.kind, **_to_builtin_types(arrays), **options}


def _parse_cells(state: Mapping[str, Any]) -> tuple[Array, Array | None]:
    cells, weights = parse_integers(state["cells"]).reshape(-1, 3), state["weights"]
    return cells, None if weights is None else np.array(weights, np.float64).reshape(-1, 2)


def _upgrade_format_1(state: dict[str, Any]) -> dict[str, Any]:
    cells, weights = _parse_cells(state)
    if (cells < 0).any() or (state["multilabel"] and (not len(cells) or cells[0, :2].any())):
        raise ValueError("cells has a negative value, or lacks the multilabel row count entry")
    if state["multilabel"]:
        cells[0, 1], is_nonempty = _SENTINEL_CODE, cells[:, 2] > 0
        cells, weights = cells[is_nonempty], None if weights is None else weights[is_nonempty]
    if state["any_weight"] and weights is not None and not weights[cells[:, :2].any(axis=1)].any():
        cells, weights = (
            np.vstack([cells, [_SENTINEL_CODE, _SENTINEL_CODE, 1]]),
            np.vstack([weights, [0, 0]]),
        )
    flat_arrays = {
        "cells": cells.ravel().tolist(),
        "weights": None if weights is None else weights.ravel(),
    }
    return (
        state
        | flat_arrays
        | {"kind": "indicators" if state["multilabel"] else "labels", "names": None, "groups": []}
    )


def add_checksum(state: dict[str, Any]) -> dict[str, Any]:
    return state | {"checksum": compute_checksum(state)}


def compute_checksum(state: Mapping[str, Any]) -> int:
    is_format_1 = state["format"] == 1
    fields = {
        name: state[name]
        for name in (_FORMAT_1_FIELDS if is_format_1 else state)
        if name != "checksum"
    }
    # Weights are hashed as bits, since JSON writers may write 1.0 as 1 and -0.0 as 0.
    weights = np.array(fields.pop("weights") or [], dtype=np.float64) + 0.0
    fields["weighted"] = state["weights"] is not None
    return zlib.crc32(
        weights.astype("<f8").tobytes(),
        zlib.crc32(json.dumps(fields, sort_keys=not is_format_1).encode()),
    )


def compute_slices_checksum(state: Mapping[str, Any]) -> int:
    """Return the checksum of saved ``SliceScoreCounts``, which covers that of each slice."""
    header = [state[name] for name in _SLICE_SCORE_FIELDS]
    slices = [[saved["key"], saved["counts"]["checksum"]] for saved in state["slices"]]
    text = json.dumps([header, slices], sort_keys=True, default=lambda value: value.tolist())
    return zlib.crc32(text.encode())


def validate_checksum(state: Mapping[str, Any], expected: int) -> None:
    if state["checksum"] != expected:
        raise ValueError("their checksum does not match")


def _to_builtin_types(value: Any) -> Any:
    """Convert numpy values, which table readers return, to built-in types, and NaN to ``None``."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {name: _to_builtin_types(item) for name, item in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], (Mapping, np.generic)):
        return list(map(_to_builtin_types, value))
    return None if isinstance(value, float) and value != value else value


def validate_format(state: Any, newest: int = NEWEST_FORMAT) -> None:
    if not isinstance(state, Mapping):
        raise ValueError(f"saved counts are a dict from to_dict(), got {type(state).__name__}")
    version = state.get("format")
    if type(version) is not int or not 1 <= version <= newest:
        raise ValueError(
            f"these counts have format {version!r}, but this fbeta reads up to format {newest}; "
            "if a newer fbeta saved them, upgrade"
        )


def parse_state(
    state: Any, expected_class: str, extra_fields: Sequence[str] = ()
) -> dict[str, Any]:
    """Validate a ``state`` saved by the class ``expected_class``, and upgrade it from format 1."""
    state = _to_builtin_types(state.to_dict() if hasattr(state, "iloc") else state)
    validate_format(state)
    with wrap_deserialization_errors():
        # A table's row may have more columns than were saved.
        field_names = [
            *_FORMAT_1_FIELDS,
            "kind",
            "names",
            "groups",
            "keys",
            "scores",
            "checksum",
            *extra_fields,
        ]
        state = {name: state[name] for name in field_names if name in state}
        actual_class = "Slices" if "keys" in state else "ScoreCounts" if "scores" in state else None
        if actual_class in (None, expected_class):
            validate_checksum(state, compute_checksum(state))
        state = _upgrade_format_1(state) if state["format"] == 1 else state
        actual_class = actual_class or (
            "ConfusionMatrix" if state["kind"] == "labels" else "MultilabelConfusionMatrix"
        )
    if actual_class != expected_class:
        raise ValueError(
            f"these are the counts of a {actual_class}; open them with {actual_class}.from_dict"
        )
    return dict(state)


def parse_integers(values: Any) -> Array:
    if not set(map(type, values)) <= {int}:
        raise ValueError("cells, groups and scores must contain only integers")
    return np.array(values, dtype=np.int64)


def deserialize_matrix(state: Mapping[str, Any], keys: Sequence[Any] = ()) -> _core.Matrix:
    """Return the counts in a result of ``parse_state``. ``keys`` has the key code columns."""
    weights = None if state["weights"] is None else np.array(state["weights"], dtype=np.float64)
    names = state["names"]
    if names is not None and (
        state["kind"] != "indicators" or len(state["classes"]) not in (0, len(names))
    ):
        raise ValueError("names does not have one name for each indicator column")
    policy = _core.LabelPolicy(state["ignore"], state["missing"])
    matrix = _core.Matrix(
        state["kind"] != "labels", None, policy, state["masks"] is True, len(keys), state["names"]
    )
    matrix.merge_from(
        _core.Matrix.from_entries(
            state["kind"],
            state["classes"],
            parse_integers(state["cells"]),
            weights,
            parse_integers(state["groups"]),
            list(keys),
        )
    )
    matrix.merge_from(_core.Matrix(matrix.multilabel, state["labels"], policy, False, len(keys)))
    return matrix


@contextlib.contextmanager
def wrap_deserialization_errors(subject: str = "counts") -> Iterator[None]:
    """Convert any error caused by an invalid state to a ``ValueError``."""
    try:
        yield
    except (KeyError, TypeError, ValueError, ArithmeticError, IndexError, AttributeError) as error:
        reason = f"the field {error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"these saved {subject} are truncated or altered: {reason}") from None


class SerializableCounts:
    """The base class of counts that merge with ``+`` and serialize by ``to_dict`` or pickle."""

    __slots__ = ()

    def __getstate__(self) -> dict[str, Any]:
        raise NotImplementedError

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        raise NotImplementedError

    def __radd__(self, other: int) -> Self:
        # sum() starts from 0.
        return copy.copy(self) if type(other) is int and other == 0 else NotImplemented

    def to_dict(self) -> dict[str, Any]:
        """Return the exact counts and options as a dict that ``json.dumps`` accepts.

        >>> cm = fbeta.count(["a", "b", "b"], ["a", "b", "a"])
        >>> fbeta.ConfusionMatrix.from_dict(cm.to_dict()) == cm
        True
        """
        return self.__getstate__()

    @classmethod
    def from_dict(cls, d: Mapping[str, Any]) -> Self:
        """Restore counts from the result of ``to_dict``.

        Args:
            d: The saved dict. If it is corrupt or has a newer format, ``ValueError`` is raised.

        >>> fbeta.ConfusionMatrix.from_dict(fbeta.count([0, 1], [1, 1]).to_dict()).rows
        2
        """
        counts = object.__new__(cls)
        counts.__setstate__(d)
        return counts
