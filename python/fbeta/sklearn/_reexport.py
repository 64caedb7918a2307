"""Lazy access to the names that are re-exported from scikit-learn."""

import importlib
from typing import Any


def get_sklearn_attribute(module_name: str, name: str) -> Any:
    """Import ``module_name`` and return its public attribute ``name``, or its ``__all__``."""
    if name.startswith("_") and name != "__all__":
        raise AttributeError(f"this module has no attribute {name!r}")
    try:
        sklearn_module = importlib.import_module(module_name)
    except ImportError as error:
        raise ImportError(
            f"{name} is re-exported from {module_name}; install scikit-learn"
        ) from error
    return (
        getattr(sklearn_module, name)
        if name != "__all__"
        else getattr(
            sklearn_module,
            name,
            [attribute for attribute in vars(sklearn_module) if attribute[0] != "_"],
        )
    )
