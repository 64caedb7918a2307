"""Deciding the types of labels and keys in text files, from the distinct values of all files."""

import datetime as dt
from collections.abc import Callable, Collection, Sequence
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
            describe a column that has a type, as in Parquet.
        number_value_kinds: The same for each column of scores or weights.
        named_labels: The labels that ``labels`` or ``pos_label`` name.
        ignore: The labels in ``ignore``.
    """
    ignored_tokens = [label for label in ignore if isinstance(label, str)]
    if named_labels:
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


def extend_label_policy(policy: _core.LabelPolicy, types: TextTypes) -> _core.LabelPolicy:
    """Return ``policy`` extended to the number that the scan reads an ignored string as."""
    if not (types.labels_are_numbers and types.ignored_tokens):
        return policy
    return _core.LabelPolicy([*policy.ignore, _core.IGNORED_TOKEN_LABEL], policy.missing)


def convert_text_keys(keys: list[Any], are_json_strings: bool) -> list[Any]:
    """Return the distinct ``keys`` as booleans, numbers, dates or times, if all are one kind.

    JSON strings never become numbers.
    """
    tokens = {key for key in keys if isinstance(key, str)}
    parsers: list[Callable[[str], Any]] = [
        lambda token: _parse_iso_format(token, dt.date),
        lambda token: _parse_iso_format(token, dt.datetime),
    ]
    for parse in parsers[:1] if are_json_strings else [_parse_boolean, _parse_number, *parsers]:
        value_by_token = {token: parse(token) for token in tokens}
        values = [value for value in value_by_token.values() if value is not None]
        if values and not any(isinstance(value, str) for value in values):
            return [value_by_token.get(key, key) for key in keys]
    return keys


def _parse_boolean(token: str) -> Any:
    """Return the boolean in ``token``, ``None`` if it is missing, or else ``token``."""
    value = _core.parse_identifier(token)
    return value if value is None or isinstance(value, bool) else token


def _parse_number(token: str) -> Any:
    """Return the number in ``token``, ``None`` if it is missing, or else ``token``."""
    value = _core.parse_identifier(token)
    return token if isinstance(value, bool) else value


def _parse_iso_format(token: str, time_type: type[dt.date]) -> Any:
    """Return ``token`` as a date or time if it is one, or ``None`` if it is missing."""
    if _core.parse_identifier(token) is None:
        return None
    try:
        return time_type.fromisoformat(token) if token[4:5] == token[7:8] == "-" else token
    except ValueError:
        return token
