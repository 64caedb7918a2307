"""The module paths that pickles of release 0.2 name, mapped to the classes that have moved."""

import sys
import types

from ._inputs.key_types import KeyType
from ._reports.class_report import Averages
from ._reports.slice_report import KeyColumn

_CLASS_BY_PICKLED_MODULE = {
    "fbeta._key_types": KeyType,
    "fbeta._report": Averages,
    "fbeta._slice_report": KeyColumn,
}


def register_pickled_modules() -> None:
    """Make each pickled path importable, and keep it as the path under which its class pickles."""
    for module_name, pickled_class in _CLASS_BY_PICKLED_MODULE.items():
        module = sys.modules[module_name] = types.ModuleType(module_name)
        setattr(module, pickled_class.__name__, pickled_class)
        pickled_class.__module__ = module_name
