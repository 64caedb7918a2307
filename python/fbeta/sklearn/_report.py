"""``classification_report``, whose text is identical to scikit-learn's."""

from collections import Counter
from numbers import Integral
from typing import Any, Literal, overload

import numpy as np

from .. import _core
from .._errors import warn_at_caller
from .._libraries import is_instance_of
from .._types import Column
from ._errors import make_parameter_error
from ._scores import compute_precision_recall_fscore, to_sklearn_dtype
from ._validation import (
    BOOLEAN_TYPES,
    count_class_sums,
    select_labels,
    validate_array_like,
    validate_zero_division,
)

_COLUMN_NAMES = ("precision", "recall", "f1-score", "support")
#: A name, followed by one value for each of ``_COLUMN_NAMES``.
type _ReportRow = tuple[Any, ...]


@overload
def classification_report(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Column | None = None,
    digits: int = 2,
    output_dict: Literal[False] = False,
    zero_division: Any = "warn",
) -> str: ...
@overload
def classification_report(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Column | None = None,
    digits: int = 2,
    output_dict: Literal[True],
    zero_division: Any = "warn",
) -> dict[str, Any]: ...
@overload
def classification_report(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Column | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: Any = "warn",
) -> str | dict[str, Any]: ...
def classification_report(
    y_true: Column,
    y_pred: Column,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Column | None = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: Any = "warn",
) -> str | dict[str, Any]:
    """Return precision, recall, F1 and support for each class, as text or a dict.

    Drop-in for ``sklearn.metrics.classification_report``.

    Args:
        y_true: The true labels, or an indicator matrix.
        y_pred: The predicted labels, in the format of ``y_true``.
        labels: The classes to include, in order. The default is all classes, sorted.
        target_names: A display name for each class, in label order.
        sample_weight: A weight for each row.
        digits: The number of decimal digits in the text report.
        output_dict: Whether to return a dict instead of text.
        zero_division: The score if the denominator is zero: 0, 1, ``nan`` or ``"warn"``.

    >>> classification_report([0, 1, 1], [0, 1, 0], output_dict=True)["1"]["recall"]
    0.5
    """
    if not isinstance(digits, (int, Integral)) or digits < 0:
        raise make_parameter_error("digits", "an int in the range [0, inf)", digits)
    if not isinstance(output_dict, BOOLEAN_TYPES):
        raise make_parameter_error("output_dict", "a boolean", output_dict)
    validate_zero_division(zero_division)
    for name, value in (("labels", labels), ("target_names", target_names)):
        if value is not None:
            validate_array_like(name, value)
    count_input, all_sums = count_class_sums(y_true, y_pred, sample_weight)
    sums = all_sums if labels is None else select_labels(all_sums, labels)
    if target_names is None:
        display_labels = (
            _cast_labels_to_input_type(all_sums, count_input.dtype_codes, y_true, y_pred)
            if labels is None
            else np.asarray(labels)
        )
        target_names = map(str, display_labels)
    elif len(target_names) != len(sums):
        mismatch = f"{len(sums)}, does not match size of target_names, {len(target_names)}"
        if labels is None:
            raise ValueError(f"Number of classes, {mismatch}. Try specifying the labels parameter")
        warn_at_caller(f"labels size, {mismatch}")
    names, support = list(target_names), to_sklearn_dtype(sums.get_support(), sums)
    columns = [
        column.tolist()
        for column in (*compute_precision_recall_fscore(sums, 1.0, None, zero_division), support)
    ]
    class_rows = list(zip(names, *columns, strict=False))

    is_accuracy = not sums.multilabel and (
        labels is None or set(sums.labels.tolist()) >= set(all_sums.labels.tolist())
    )
    total_support = support.sum().item()
    samplewise_sums = (
        count_class_sums(y_true, y_pred, sample_weight, True, labels)[1]
        if sums.multilabel
        else sums
    )
    average_rows = [
        (
            "accuracy" if average == "micro" and is_accuracy else f"{average} avg",
            *compute_precision_recall_fscore(
                samplewise_sums if average == "samples" else sums, 1.0, average, zero_division
            ),
            total_support,
        )
        for average in ("micro", "macro", "weighted", "samples")[: 3 + sums.multilabel]
    ]
    return (
        _build_dict(class_rows, average_rows)
        if output_dict
        else _format_text(class_rows, average_rows, max(12, digits, *map(len, names)), digits)
    )


def _cast_labels_to_input_type(
    sums: _core.ClassSums, dtype_codes: str, *columns: Column
) -> list[Any]:
    """Return the labels in the common NumPy type of ``columns``: ``True``, ``1`` or ``1.0``."""
    labels: list[Any] = sums.labels.tolist()
    if sums.multilabel or isinstance(labels[0], str):
        return labels
    # scikit-learn reads pandas' nullable numbers as floats.
    nullable_flags = (
        is_instance_of(
            getattr(column, "array", column),
            "pandas.arrays",
            "IntegerArray",
            "BooleanArray",
            "ArrowExtensionArray",
        )
        for column in columns
    )
    dtype_codes = "".join(
        "f" if is_nullable or dtype_code in "eEd" else dtype_code
        for is_nullable, dtype_code in zip(nullable_flags, dtype_codes, strict=False)
    )
    # A class takes its type from y_true if it occurs there.
    used_column_count = (
        1 if dtype_codes[:2] in ("bb", "ii", "ff") or sums.get_support(weighted=False).all() else 2
    )
    used_dtype_codes = {
        np.asarray(column).dtype.kind if dtype_code == "O" else dtype_code
        for dtype_code, column in zip(dtype_codes[:used_column_count], columns, strict=False)
    }
    if "f" in used_dtype_codes and all(abs(label) <= 2**53 for label in labels):
        return [float(label) for label in labels]
    return [bool(label) for label in labels] if used_dtype_codes == {"b"} else labels


def _build_dict(class_rows: list[_ReportRow], average_rows: list[_ReportRow]) -> dict[Any, Any]:
    report: dict[Any, Any] = {
        name: dict(zip(_COLUMN_NAMES, map(float, values), strict=True))
        for name, *values in class_rows + average_rows
    }
    if len(report) < len(class_rows) + len(average_rows) or any(
        row[0] == "accuracy" for row in class_rows
    ):
        name, _ = Counter(
            [*(row[0] for row in class_rows), *{"accuracy", *(row[0] for row in average_rows)}]
        ).most_common(1)[0]
        raise ValueError(
            f"output_dict=True would lose a class, since the name {name!r} is used twice; "
            "pass distinct target_names, or use fbeta.report(...).to_dict()"
        )
    if "accuracy" in report:
        report["accuracy"] = report["accuracy"]["precision"]
    return report


def _format_text(
    class_rows: list[_ReportRow], average_rows: list[_ReportRow], width: int, digits: int
) -> str:
    name_format, number_format = f"%{width}s ", f" %9.{digits}f"
    row_format = f"{name_format}{number_format * 3} %9s\n"
    lines = [
        f"{name_format}{' %9s' * 4}\n\n" % ("", *_COLUMN_NAMES),
        *(row_format % values for values in class_rows),
        "\n",
    ]
    for values in average_rows:
        lines.append(
            f"{name_format}{' ' * 20}{number_format} %9s\n" % (values[0], *values[3:])
            if values[0] == "accuracy"
            else row_format % values
        )
    return "".join(lines)
