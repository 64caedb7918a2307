"""The role of a column, which decides how its values are read."""

from typing import Any

from .._inputs.model_outputs.base import ModelOutput
from .._inputs.wrapper import Wrapper

LABEL_ARGUMENTS = ("y_true", "y_pred", "pred_a", "pred_b")
KEY_ARGUMENTS = ("by", "cluster")


def list_wrappers(spec: Any) -> list[Wrapper]:
    """Return the wrappers around the column name in ``spec``, outermost first."""
    return [spec, *list_wrappers(spec.values)] if isinstance(spec, Wrapper) else []


def get_column_role(spec: Any, argument: str) -> str:
    """Return ``"label"``, ``"number"``, ``"key"`` or ``"id"``."""
    if any(isinstance(wrapper, ModelOutput) for wrapper in list_wrappers(spec)):
        return "number"
    if argument in LABEL_ARGUMENTS:
        return "label"
    return "key" if argument in KEY_ARGUMENTS else "id" if argument == "on" else "number"
