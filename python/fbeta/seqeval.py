"""Drop-in replacements for seqeval's metrics. seqeval does not need to be installed.

>>> from fbeta.seqeval import f1_score
>>> f1_score([["B-X", "I-X", "O", "B-Y"]], [["B-X", "O", "O", "B-Y"]])
0.5
"""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Literal, overload

import numpy as np

from . import _core
from ._counts.matrix import divide_or_zero
from ._errors import warn_at_caller
from ._inputs.adapters import adapt_ragged_rows
from ._inputs.label_collections import Spans
from ._inputs.rows import build_count_input, make_weight_column
from ._options import ScoreOptions
from ._types import Array, Column
from .sklearn._errors import warn_zero_division

__all__ = ["accuracy_score", "classification_report", "f1_score", "precision_score", "recall_score"]

_COLUMN_NAMES = ("precision", "recall", "f1-score", "support")
#: For scheme detection: (scheme, tag prefixes that must occur, prefixes that may also occur).
_SCHEME_PREFIXES = [
    ("IOB2", "B", "IO"),
    ("IOE2", "E", "IO"),
    ("IOBES", "BE", "IOS"),
    ("IOBES", "S", "O"),
    ("BILOU", "BL", "IOU"),
    ("BILOU", "U", "O"),
]


def _count_entities(
    y_true: Column, y_pred: Column, scheme: Any, suffix: bool, sample_weight: Column | None
) -> _core.ClassSums:
    """Return the sums of each entity type. ``scheme=None`` selects the lenient default mode."""
    if any(
        isinstance(tags, (list, tuple)) and tags and isinstance(tags[0], str)
        for tags in (y_true, y_pred)
    ):
        raise TypeError("Found input variables without list of list.")
    tag_columns = (
        tags if isinstance(tags, Spans) else Spans(tags, scheme, None, suffix)
        for tags in (y_true, y_pred)
    )
    return build_count_input(
        tuple(tag_columns),
        make_weight_column(sample_weight),
        multilabel=_core.MultilabelMode.BY_SHAPE,
    ).count_class_sums()


def _compute_measures(
    sums: _core.ClassSums, average: str | None, zero_division: Any, warn_for: Sequence[str]
) -> Sequence[float | Array]:
    """Return precision, recall and F1: floats, or arrays if ``average`` is ``None``."""
    if average not in (None, "micro", "macro", "weighted"):
        raise ValueError("average has to be one of (None, 'micro', 'macro', 'weighted')")
    use_micro = average == "micro" or (average is not None and not len(sums))
    measures: list[Array] = []
    if use_micro and average != "micro":
        warn_at_caller(
            "There are no entities to average over, so zero_division is used.", RuntimeWarning
        )
    for name, beta in (("precision", 0.0), ("recall", math.inf), ("f-score", 1.0)):
        options = ScoreOptions(beta, "micro" if use_micro else "macro", zero_division=zero_division)
        scores, undefined_labels = sums.score(options) if use_micro else sums.score_classes(options)
        measures.append(np.atleast_1d(scores))
        if undefined_labels is not None and name in warn_for:
            warn_zero_division(name, False, use_micro or len(sums) == 1)
    # F1 is recomputed from precision and recall, so that its last digit rounds as in seqeval.
    measures[2] = divide_or_zero(2 * measures[0] * measures[1], measures[0] + measures[1])
    if average is None:
        return measures
    weights = sums.get_support() if average == "weighted" and not use_micro else None
    return [
        float(np.average(scores, weights=weights if np.any(weights) else None))
        for scores in measures
    ]


@overload
def f1_score(
    y_true: Column,
    y_pred: Column,
    *,
    average: str = "micro",
    suffix: bool = False,
    mode: str | None = None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
    scheme: Any = None,
) -> float: ...
@overload
def f1_score(
    y_true: Column,
    y_pred: Column,
    *,
    average: None,
    suffix: bool = False,
    mode: str | None = None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
    scheme: Any = None,
) -> Array: ...
def f1_score(
    y_true: Column,
    y_pred: Column,
    *,
    average: str | None = "micro",
    suffix: bool = False,
    mode: str | None = None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
    scheme: Any = None,
) -> float | Array:
    """Return the entity-level F1.

    Drop-in for ``seqeval.metrics.f1_score``.

    Args:
        y_true: The true tags, as one sequence per sentence.
        y_pred: The predicted tags, in the format of ``y_true``.
        average: ``"micro"``, ``"macro"``, ``"weighted"``, or ``None`` for an array by entity type.
        suffix: Whether the position marker follows the entity type, as in ``PER-B``.
        mode: ``"strict"`` counts only entities that are valid in ``scheme``.
        sample_weight: A weight for each sentence.
        zero_division: The score if the denominator is zero: 0, 1 or ``"warn"``.
        scheme: The tagging scheme for ``mode="strict"``, such as ``"IOB2"``.

    >>> f1_score([["B-X", "I-X", "O", "B-Y"]], [["B-X", "I-X", "O", "O"]])
    0.6666666666666666
    """
    sums = _count_entities(
        y_true, y_pred, scheme if mode == "strict" else None, suffix, sample_weight
    )
    return _compute_measures(sums, average, zero_division, ["f-score"])[2]


@overload
def precision_score(
    y_true: Column,
    y_pred: Column,
    *,
    average: str = "micro",
    suffix: bool = False,
    mode: str | None = None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
    scheme: Any = None,
) -> float: ...
@overload
def precision_score(
    y_true: Column,
    y_pred: Column,
    *,
    average: None,
    suffix: bool = False,
    mode: str | None = None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
    scheme: Any = None,
) -> Array: ...
def precision_score(
    y_true: Column,
    y_pred: Column,
    *,
    average: str | None = "micro",
    suffix: bool = False,
    mode: str | None = None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
    scheme: Any = None,
) -> float | Array:
    """Return the entity-level precision.

    Drop-in for ``seqeval.metrics.precision_score``.

    Args:
        y_true: The true tags, as one sequence per sentence.
        y_pred: The predicted tags, in the format of ``y_true``.
        average: ``"micro"``, ``"macro"``, ``"weighted"``, or ``None`` for an array by entity type.
        suffix: Whether the position marker follows the entity type, as in ``PER-B``.
        mode: ``"strict"`` counts only entities that are valid in ``scheme``.
        sample_weight: A weight for each sentence.
        zero_division: The score if the denominator is zero: 0, 1 or ``"warn"``.
        scheme: The tagging scheme for ``mode="strict"``, such as ``"IOB2"``.

    >>> precision_score([["B-X", "I-X", "O", "B-Y"]], [["B-X", "I-X", "O", "O"]])
    1.0
    """
    sums = _count_entities(
        y_true, y_pred, scheme if mode == "strict" else None, suffix, sample_weight
    )
    return _compute_measures(sums, average, zero_division, ["precision"])[0]


@overload
def recall_score(
    y_true: Column,
    y_pred: Column,
    *,
    average: str = "micro",
    suffix: bool = False,
    mode: str | None = None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
    scheme: Any = None,
) -> float: ...
@overload
def recall_score(
    y_true: Column,
    y_pred: Column,
    *,
    average: None,
    suffix: bool = False,
    mode: str | None = None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
    scheme: Any = None,
) -> Array: ...
def recall_score(
    y_true: Column,
    y_pred: Column,
    *,
    average: str | None = "micro",
    suffix: bool = False,
    mode: str | None = None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
    scheme: Any = None,
) -> float | Array:
    """Return the entity-level recall.

    Drop-in for ``seqeval.metrics.recall_score``.

    Args:
        y_true: The true tags, as one sequence per sentence.
        y_pred: The predicted tags, in the format of ``y_true``.
        average: ``"micro"``, ``"macro"``, ``"weighted"``, or ``None`` for an array by entity type.
        suffix: Whether the position marker follows the entity type, as in ``PER-B``.
        mode: ``"strict"`` counts only entities that are valid in ``scheme``.
        sample_weight: A weight for each sentence.
        zero_division: The score if the denominator is zero: 0, 1 or ``"warn"``.
        scheme: The tagging scheme for ``mode="strict"``, such as ``"IOB2"``.

    >>> recall_score([["B-X", "I-X", "O", "B-Y"]], [["B-X", "I-X", "O", "O"]])
    0.5
    """
    sums = _count_entities(
        y_true, y_pred, scheme if mode == "strict" else None, suffix, sample_weight
    )
    return _compute_measures(sums, average, zero_division, ["recall"])[1]


def accuracy_score(y_true: Column, y_pred: Column) -> float:
    """Return the fraction of tags that are predicted correctly.

    Drop-in for ``seqeval.metrics.accuracy_score``.

    Args:
        y_true: The true tags, as one sequence per sentence or as one flat sequence.
        y_pred: The predicted tags, in the format of ``y_true``.

    >>> accuracy_score([["B-X", "I-X"], ["O", "O"]], [["B-X", "O"], ["O", "O"]])
    0.75
    """
    tag_columns = (
        tags if _is_flat(tags) else adapt_ragged_rows(tags, name)
        for tags, name in ((y_true, "y_true"), (y_pred, "y_pred"))
    )
    sums = build_count_input(tuple(tag_columns), multilabel=False).count_class_sums()
    return sums.correct_weight / sums.total_weight


def _is_flat(tags: Column) -> bool:
    """Return whether ``tags`` is one sequence of tags, and not a sequence of sentences."""
    first_tag = next(iter(tags), None) if hasattr(tags, "__iter__") else None
    return isinstance(first_tag, (str, bytes, Integral))


def _detect_scheme(y_true: Column, suffix: bool) -> str:
    """Return the name of the tagging scheme that matches the tag prefixes in ``y_true``."""
    tags = adapt_ragged_rows(y_true, "y_true")
    prefixes = {
        str(tag)[-1 if suffix else 0]
        for tag in build_count_input((tags, tags), multilabel=False)
        .count_class_sums()
        .labels.tolist()
        if tag
    }
    for scheme, required, optional in _SCHEME_PREFIXES:
        if set(required) <= prefixes <= set(required + optional):
            return scheme
    raise ValueError(
        f"This scheme is not supported: y_true has the prefixes {sorted(prefixes)}; pass scheme="
    )


@overload
def classification_report(
    y_true: Column,
    y_pred: Column,
    digits: int = 2,
    suffix: bool = False,
    output_dict: Literal[False] = False,
    mode: str | None = None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
    scheme: Any = None,
) -> str: ...
@overload
def classification_report(
    y_true: Column,
    y_pred: Column,
    digits: int = 2,
    suffix: bool = False,
    *,
    output_dict: Literal[True],
    mode: str | None = None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
    scheme: Any = None,
) -> dict[str, dict[str, float]]: ...
@overload
def classification_report(
    y_true: Column,
    y_pred: Column,
    digits: int = 2,
    suffix: bool = False,
    output_dict: bool = False,
    mode: str | None = None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
    scheme: Any = None,
) -> str | dict[str, dict[str, float]]: ...
def classification_report(
    y_true: Column,
    y_pred: Column,
    digits: int = 2,
    suffix: bool = False,
    output_dict: bool = False,
    mode: str | None = None,
    sample_weight: Column | None = None,
    zero_division: Any = "warn",
    scheme: Any = None,
) -> str | dict[str, dict[str, float]]:
    """Return precision, recall, F1 and support for each entity type, as text or a dict.

    Drop-in for ``seqeval.metrics.classification_report``.

    Args:
        y_true: The true tags, as one sequence per sentence.
        y_pred: The predicted tags, in the format of ``y_true``.
        digits: The number of decimal digits in the text report.
        suffix: Whether the position marker follows the entity type, as in ``PER-B``.
        output_dict: Whether to return a dict instead of text.
        mode: ``"strict"`` counts only entities that are valid in ``scheme``.
        sample_weight: A weight for each sentence.
        zero_division: The score if the denominator is zero: 0, 1 or ``"warn"``.
        scheme: The tagging scheme for ``mode="strict"``. By default it is detected from ``y_true``.

    >>> truth, pred = [["B-X", "B-Y"]], [["B-X", "B-X"]]
    >>> classification_report(truth, pred, output_dict=True, zero_division=0)["X"]
    {'precision': 0.5, 'recall': 1.0, 'f1-score': 0.6666666666666666, 'support': 1}
    """
    sums = _count_entities(
        y_true,
        y_pred,
        (scheme or _detect_scheme(y_true, suffix)) if mode == "strict" else None,
        suffix,
        sample_weight,
    )
    names = sums.labels.tolist()
    support = sums.get_support().tolist()
    warn_for = ("precision", "recall")
    entity_rows = list(
        zip(
            names,
            *(
                np.asarray(scores).tolist()
                for scores in _compute_measures(sums, None, zero_division, warn_for)
            ),
            support,
            strict=True,
        )
    )
    average_rows = [
        (f"{name} avg", *_compute_measures(sums, name, zero_division, warn_for), sum(support))
        for name in ("micro", "macro", "weighted")
    ]
    if output_dict:
        return {
            name: dict(zip(_COLUMN_NAMES, values, strict=True))
            for name, *values in entity_rows + average_rows
        }
    width = max(12, digits, *(len(str(name)) for name in names))
    row_format = f"%{width}s " + f" %9.{digits}f" * 3 + " %9s\n"
    header = f"%{width}s {' %9s' * 4}\n" % ("", *_COLUMN_NAMES)
    return "\n".join(
        [
            header,
            *(
                "".join(row_format % values for values in section)
                for section in (entity_rows, average_rows)
            ),
        ]
    )
