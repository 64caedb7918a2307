"""The options that say how the label columns are read, such as ``--label-sets`` and ``--spans``."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

import fbeta

from .. import _core
from .._counts.class_lists import list_true_classes
from .._errors import format_truncated_list
from .._inputs.adapters import adapt_column, get_shape
from .._inputs.group_index import index_groups
from .._inputs.wrapper import Wrapper

Options = dict[str, Any]
_TAG_PATTERN = re.compile(r"O|[BIESLUM]([-_].+)?")


class _SeparatedIndicators(Wrapper):
    """Strings such as ``"0 1 0"``, as the rows of an indicator matrix."""

    _multilabel, _row_depth = True, 0

    def __init__(self, strings: Any, separator: str) -> None:
        self.values, self._separator = strings, separator.strip() or None

    def _to_core_column(self, argument: str) -> Any:
        strings = adapt_column(self.values, argument)
        if len(get_shape(strings)) > 1 or getattr(strings, "is_ragged", False):
            raise ValueError(f"{argument} has lists, which need no splitting; omit --separator")
        index, _ = index_groups([strings], argument)
        codes, texts = index.counts.get_indices(), index.list_keys(is_tuple=False)
        rows = {
            code: self._parse_row(str(text), argument)
            for code, text in enumerate(texts)
            if text not in (None, "")
        }
        widths = sorted(set(map(len, rows.values())))
        if len(widths) > 1:
            raise ValueError(
                f"{argument} has rows of {widths[0]} and of {widths[-1]} values; "
                "pass --label-sets in place of --multilabel if each row lists its labels"
            )
        matrix = np.full((len(texts), max(widths, default=1)), np.nan, np.float32)
        for code, row in rows.items():
            matrix[code] = row
        return matrix[codes]

    def _parse_row(self, text: str, argument: str) -> list[Any]:
        values = [_core.parse_identifier(token.strip()) for token in text.split(self._separator)]
        if any(isinstance(value, str) for value in values):
            raise ValueError(
                f"{argument} has the row {text!r}, which is not a vector of 0 and 1; "
                "pass --label-sets in place of --multilabel if each row lists its labels"
            )
        return values


def _get_label_format(options: Options) -> str | None:
    """Return ``"label_sets"``, ``"multilabel"`` or ``"spans"``, or ``None`` for single labels."""
    formats = [name for name in ("label_sets", "multilabel", "spans") if name in options]
    if len(formats) > 1:
        raise ValueError("--label-sets, --multilabel and --spans are mutually exclusive; pass one")
    if "scheme" in options and formats != ["spans"]:
        raise ValueError("--scheme applies to tags; pass --spans too, or omit --scheme")
    if options.get("separator") == "":
        raise ValueError("--separator is empty; pass the text between two labels")
    return formats[0] if formats else "label_sets" if "separator" in options else None


def wrap_label_columns(options: Options) -> Options:
    """Return ``options`` with the label format applied to ``y_true`` and ``y_pred``."""
    label_format, options = _get_label_format(options), dict(options)
    separator, scheme, *_ = (
        options.pop(name, None) for name in ("separator", "scheme", "label_sets", "spans")
    )
    for argument in ("y_true", "y_pred"):
        if label_format == "label_sets":
            options[argument] = fbeta.label_sets(options[argument], separator=separator)
        elif label_format == "spans":
            options[argument] = fbeta.spans(options[argument], scheme=scheme, separator=separator)
        elif separator is not None:
            options[argument] = _SeparatedIndicators(options[argument], separator)
    return options


def reject_misread_label_sets(options: Options, sums: Sequence[_core.ClassSums]) -> None:
    """Reject 0/1 vectors and tags that were read as sets, which ignore the position of a value."""
    if _get_label_format(options) != "label_sets":
        return
    for model_sums in sums:
        classes = list_true_classes(model_sums)
        if not classes or set(classes) <= set(options.get("labels", ())):
            continue
        if _are_indicator_values(model_sums.labels.tolist()):
            kind, remedy = "0/1 vectors", "--multilabel"
        elif _are_tags(classes):
            kind, remedy = "sequences of tags", "--spans"
        else:
            continue
        raise ValueError(
            f"y_true has only the labels {format_truncated_list(classes)}, so its rows look like "
            f"{kind}, whose order --label-sets ignores; pass {remedy} in place of --label-sets or, "
            "if the rows are sets, list each label with --labels"
        )


def _are_indicator_values(labels: list[Any]) -> bool:
    return all(_core.parse_identifier(str(label)) in (-1, 0, 1) for label in labels)


def _are_tags(labels: list[Any]) -> bool:
    # Labels such as the sizes S, M and L are valid tags too, so some tag must have a type or be O.
    return all(_TAG_PATTERN.fullmatch(str(label)) for label in labels) and any(
        len(label) > 1 or label == "O" for label in labels
    )
