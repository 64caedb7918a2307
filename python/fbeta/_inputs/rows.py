"""Construction of ``_core.CountInput`` from the row arguments of one call."""

from collections.abc import Sequence
from typing import Any

from numpy import ndarray

from .. import _core
from .._options import WeightColumn
from .._types import Column
from .adapters import adapt_column, get_shape
from .alignment import align_columns
from .wrapper import Wrapper

DEFAULT_POLICY = _core.LabelPolicy(None, "raise")


def make_label_policy(ignore: Any, missing: str) -> _core.LabelPolicy:
    return (
        DEFAULT_POLICY
        if ignore is None and missing == "raise"
        else _core.LabelPolicy(ignore, missing)
    )


def make_weight_column(
    sample_weight: Column | None, frequency: Column | None = None
) -> WeightColumn | None:
    if frequency is None:
        return None if sample_weight is None else WeightColumn(sample_weight, "sample_weight")
    if sample_weight is not None:
        raise ValueError(
            "frequency does not go with sample_weight; "
            "to apply both, pass sample_weight=frequency * sample_weight"
        )
    return WeightColumn(frequency, "frequency")


def adapt_weight(weight: WeightColumn | None) -> WeightColumn | None:
    return weight and weight._replace(values=adapt_column(*weight))


def build_count_input(
    label_columns: tuple[Column, ...],
    weight: WeightColumn | None = None,
    policy: _core.LabelPolicy = DEFAULT_POLICY,
    multilabel: bool | _core.MultilabelMode | None = None,
    threads: int | None = None,
    rows_before: int | None = 0,
    keys: Sequence[tuple[Column, str]] = (),
    *,
    samplewise: bool = False,
    empty_string_is_missing: bool = False,
    require_equal_indexes: bool = True,
) -> _core.CountInput:
    """Align and adapt the truth and one or two predictions, given as ``label_columns``.

    ``keys`` are only validated. ``samplewise`` means ``average="samples"``, which implies
    ``multilabel=True``.
    """
    arguments = ("y_true", "y_pred") if len(label_columns) == 2 else ("y_true", "pred_a", "pred_b")
    label_names = None
    is_positional = isinstance(multilabel, _core.MultilabelMode)  # as in scikit-learn
    if not is_positional and (weight or keys or not _are_unnamed_arrays(label_columns)):
        other_columns = {name: values for values, name in (*keys, *filter(None, [weight]))}
        aligned, label_names = align_columns(
            dict(zip(arguments, label_columns, strict=True)) | other_columns,
            len(label_columns),
            multilabel,  # type: ignore[arg-type]
            require_equal_indexes,
        )
        label_columns = tuple(map(aligned.get, arguments))
        weight = weight and weight._replace(values=aligned[weight.argument_name])
    columns: tuple[Any, ...] = (
        adapt_column(label_columns[0], "y_true"),
        adapt_column(label_columns[1], arguments[1]),
    )
    if len(label_columns) > 2:
        columns += (adapt_column(label_columns[2], "pred_b"),)
    if samplewise and multilabel is None:
        _reject_masks(get_shape(columns[0]))
        multilabel = True
    if empty_string_is_missing:
        columns = tuple(map(_core.Column.mark_empty_strings_missing, columns))
    return _core.CountInput(
        columns,
        weight and adapt_weight(weight),
        policy,
        multilabel,
        threads,
        rows_before,
        label_names,
    )


def _are_unnamed_arrays(columns: tuple[Column, ...]) -> bool:
    """Return whether ``columns`` are two arrays with no names, which need no alignment."""
    truth, prediction = columns[0], columns[1]
    if type(truth) is not ndarray or len(columns) > 2:
        return False
    return type(prediction) is ndarray or (
        isinstance(prediction, Wrapper)
        and type(prediction.values) is ndarray
        and prediction._column_names is None is getattr(prediction, "classes", None)
        and truth.dtype.kind in "biuf"
    )


def _reject_masks(truth_shape: tuple[int, ...]) -> None:
    if len(truth_shape) > 2:
        raise ValueError(
            f"y_true has shape {truth_shape}, which is ambiguous with average='samples'; for a "
            "score for each image, call fbeta.count_by(y_true, y_pred, by=range(len(y_true))), "
            "or pass multilabel=True if axis 1 has the labels"
        )
