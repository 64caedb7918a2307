"""Choosing the average and the classes from the truth, so that a prediction cannot change them."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._counts.class_lists import list_true_classes
from .._options import ScoreOptions

_BINARY_CLASS_PAIRS: tuple[list[Any], ...] = ([0, 1], ["0", "1"])


def resolve_average(options: ScoreOptions, sums: Sequence[_core.ClassSums]) -> ScoreOptions:
    """Return ``options`` with ``average="auto"`` replaced, for the ``sums`` of each model.

    If a binary task has predictions that no true row has, the result lists its two classes as
    ``labels``, so that any other prediction is scored as not ``pos_label``.
    """
    if options.average not in ("auto", "binary"):
        return options
    classes = set(options.labels or ()) or set().union(*map(list_true_classes, sums))
    pair = next((pair for pair in _BINARY_CLASS_PAIRS if classes and classes <= set(pair)), None)
    is_multilabel = any(model_sums.multilabel for model_sums in sums)
    if options.average == "auto" and (is_multilabel or pair is None):
        return options._replace(average="macro")
    options = options._replace(average="binary")
    if pair is not None and options.pos_label in (0, 1):
        options = options._replace(pos_label=pair[int(options.pos_label)])
    if options.labels is not None or is_multilabel:
        return options
    other_predictions = set().union(*(model_sums.labels.tolist() for model_sums in sums)) - classes
    if len(classes) == 1 and options.pos_label in other_predictions:
        classes.add(options.pos_label)  # every true row is negative
    pair = pair or sorted(classes)
    if other_predictions and len(pair) == 2 and options.pos_label in pair:
        return options._replace(labels=pair)
    return options
