"""Deciding the types of labels in text files, from the distinct values of all files."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from .. import _core


class TextTypes(NamedTuple):
    """How the scan converts text cells. The core reads the fields in this order."""

    labels_are_numbers: bool
    #: Whether numbers have a decimal comma, beside which ``1.000`` could be a thousand.
    has_decimal_comma: bool
    #: Whether the names of the label columns are also labels, so that a row can look like a header.
    names_are_labels: bool
    #: The strings in ``ignore``, which may stand among numeric labels.
    ignored_tokens: list[str]
    #: The strings in ``labels``, which are never missing values.
    listed_labels: list[str]


def choose_text_types(
    label_value_kinds: Sequence[Collection[str]],
    number_value_kinds: Sequence[Collection[str]],
    named_labels: Sequence[Any],
    ignore: Sequence[Any],
) -> TextTypes:
    """Return the types that the values seen so far imply.

    Args:
        label_value_kinds: For each label column, the kinds of value that it has. Those of
            ``_core.Scan.list_value_kinds`` describe text; ``"typed_string"`` and ``"typed_number"``
            describe a column that has a type, as in Parquet; ``"declared_string"`` and
            ``"declared_number"`` describe one that ``dtypes`` names.
        number_value_kinds: The same for each column of scores or weights.
        named_labels: The labels that ``labels`` or ``pos_label`` name.
        ignore: The labels in ``ignore``.
    """
    ignored_tokens = [label for label in ignore if isinstance(label, str)]
    if any("declared_string" in kinds for kinds in label_value_kinds):
        labels_are_numbers = False
    elif any("declared_number" in kinds for kinds in label_value_kinds):
        labels_are_numbers = True
    elif named_labels:
        labels_are_numbers = not isinstance(named_labels[0], str)
    elif any("typed_string" in kinds for kinds in label_value_kinds):
        labels_are_numbers = False
    else:
        # If one column has only numbers, any text in the other column is an invalid cell.
        labels_are_numbers = (bool(ignore) and not ignored_tokens) or any(
            "typed_number" in kinds or ("number" in kinds and "text" not in kinds)
            for kinds in label_value_kinds
        )
    number_kinds = {kind for kinds in number_value_kinds for kind in kinds}
    return TextTypes(
        labels_are_numbers,
        has_decimal_comma={"decimal_comma", "ambiguous_point"} <= number_kinds,
        names_are_labels=all("name_is_label" in kinds for kinds in label_value_kinds),
        ignored_tokens=ignored_tokens,
        listed_labels=[label for label in named_labels if isinstance(label, str)],
    )


def extend_label_policy(policy: _core.LabelPolicy, labels_are_numbers: bool) -> _core.LabelPolicy:
    """Return ``policy`` extended to the number that an ignored string is read as."""
    has_ignored_tokens = any(isinstance(label, str) for label in policy.ignore)
    if (
        not (labels_are_numbers and has_ignored_tokens)
        or _core.IGNORED_TOKEN_LABEL in policy.ignore
    ):
        return policy
    return _core.LabelPolicy([*policy.ignore, _core.IGNORED_TOKEN_LABEL], policy.missing)
