"""Rows of different lengths: ``label_sets`` and ``spans``."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._errors import format_truncated_list
from .._libraries import is_instance_of
from .._types import Column, Labels
from .adapters import adapt_column, adapt_ragged_rows, find_first_value, get_shape, is_missing
from .model_outputs.base import list_classes
from .wrapper import Wrapper, get_wrapper_option, parse_class_id

#: The keys under which libraries store an entity's type, in order of preference.
_TYPE_KEYS = ("entity_group", "label", "type", "entity_type", "entity", "tag", "category")
SCHEMES = ("IOB1", "IOB2", "IOE1", "IOE2", "IOBES", "BILOU")


class LabelSets(Wrapper):
    _multilabel = _is_label_sets = True

    def __init__(self, rows: Column, repeats: bool, separator: str | None = None) -> None:
        _validate_separator(separator)
        if not isinstance(repeats, (bool, np.bool_)):
            raise TypeError(f"repeats must be True or False, got {type(repeats).__name__}")
        self.values, self.repeats, self.separator = rows, bool(repeats), separator
        self._row_depth = 1 if separator is None else 0

    def _get_alignment_names(self) -> None:
        """Return ``None``: the columns of a frame of ranked labels have no order to match."""

    def _to_core_column(self, argument: str) -> Any:
        return _core.wrap_label_sets(self._adapt_rows(argument), self.repeats, argument)

    def _adapt_rows(self, argument: str) -> Any:
        """Return the rows as lists of labels."""
        if self.separator is not None:
            return _split_rows(self.values, self.separator, argument)
        rows = _adapt_strings_or_lists(self.values, argument)
        _reject_string_rows(rows, "label_sets", argument)
        return rows


class Spans(Wrapper):
    _multilabel = True

    separator: str | None = None

    def __init__(
        self,
        tags: Column,
        scheme: Any,
        classes: Any,
        suffix: bool = False,
        separator: str | None = None,
    ) -> None:
        _validate_separator(separator)
        self.values, self.separator = tags, separator
        self._row_depth = 1 if separator is None else 0
        self.scheme = getattr(scheme, "__name__", scheme)
        self.suffix = bool(suffix)
        if self.scheme is not None and self.scheme not in SCHEMES:
            raise ValueError(f"scheme must be None or one of {', '.join(SCHEMES)}, got {scheme!r}")
        if isinstance(classes, str):
            raise TypeError("classes must be a sequence or a mapping of tags, got str")
        self.classes = (
            None
            if classes is None
            else dict(classes if isinstance(classes, Mapping) else enumerate(classes))
        )
        if self.classes is not None and not all(
            isinstance(tag, str) for tag in self.classes.values()
        ):
            raise ValueError("classes must give each id's tag as a string, as id2label does")

    def _to_core_column(self, argument: str) -> Any:
        values, bounds = self._adapt_rows(argument)
        ids_and_tags = self.classes and (
            list(map(parse_class_id, self.classes)),
            self.classes.values(),
        )
        return _core.wrap_spans(
            values, bounds, self.scheme, self.suffix, ids_and_tags or None, argument
        )

    def _adapt_rows(self, argument: str) -> tuple[Any, list[Any] | None]:
        """Return each row's tags and ``None``, or its entity types and their starts and ends."""
        if self.separator is not None:
            return _split_rows(self.values, self.separator, argument), None
        if isinstance(self.values, (list, tuple)) and isinstance(
            find_first_value(self.values), str
        ):
            raise ValueError(
                f"{argument} is one flat list of tags, but spans takes a list of sentences; "
                "wrap it as one sentence, as in fbeta.spans([tags]), or pass separator= to spans "
                "if each string is a sentence"
            )
        rows, bounds = _to_entity_rows(self.values), None
        if rows is None:
            values = adapt_ragged_rows(self.values, argument)
            _reject_string_rows(values, "spans", argument)
            if field_names := getattr(values, "field_names", None):
                keys = _find_entity_keys(field_names, argument)
                *bounds, values = (values.get_field(field_names.index(key)) for key in keys)
                if self.classes:
                    values = self._name_entity_types(values, argument)
        else:
            *bounds, values = (
                _core.Column.from_ragged(field, argument)
                for field in self._split_entity_fields(rows, argument)
            )
        return values, bounds

    def _name_entity_types(self, types: _core.Column, argument: str) -> _core.Column:
        """Return a column of entity ``types`` with any ids replaced by their ``classes``."""
        if _core.get_dtype_code(types) != "i":
            return types
        return _core.Column.from_codes(types, list_classes(self.classes), argument)

    def _split_entity_fields(self, rows: Any, argument: str) -> list[list[Any]]:
        """Return three ragged columns: the starts, ends and types of the entities in ``rows``."""
        fields: list[list[Any]] = [[], [], []]
        for row_index, row in enumerate(rows):
            entities = (
                None if is_missing(row) else [_parse_entity(entity, argument) for entity in row]
            )
            if entities and None in entities:
                raise ValueError(
                    f"{argument} at row {row_index}, position {entities.index(None)} "
                    "is not (start, end, type)"
                )
            if entities and isinstance(entities[0][0], str):
                raise ValueError(
                    f"{argument} at row {row_index} has the entity {tuple(entities[0])!r}, "
                    "whose start is a string; reorder each (type, start, end) to (start, end, type)"
                )
            for field_index, field in enumerate(fields):
                field.append(entities and [entity[field_index] for entity in entities])
            if entities and self.classes:
                fields[2][-1] = [
                    self.classes.get(entity_type, entity_type) for entity_type in fields[2][-1]
                ]
        return fields


def _validate_separator(separator: Any) -> None:
    if separator is not None and not (isinstance(separator, str) and separator):
        raise ValueError(f"separator must be a string that is not empty, got {separator!r}")


def _adapt_strings_or_lists(values: Any, argument: str) -> Any:
    is_objects = isinstance(values, (list, tuple)) or (
        getattr(values, "dtype", None) is np.dtype(object) and values.ndim == 1
    )
    if is_objects and isinstance(find_first_value(values), str):
        return adapt_column(values, argument)
    return adapt_ragged_rows(values, argument)


def _is_flat(rows: Any) -> bool:
    return len(get_shape(rows)) == 1 and not getattr(rows, "is_ragged", False)


def _find_string_row(rows: Any) -> str | None:
    """Return the first of the adapted ``rows`` that is not missing, if it is a string."""
    label = _core.find_first_label(rows) if _is_flat(rows) else None
    return label if isinstance(label, str) else None


def _reject_string_rows(rows: Any, wrapper_name: str, argument: str) -> None:
    if (text := _find_string_row(rows)) is not None:
        raise ValueError(
            f"{argument} has the string {text!r} for a row, not a collection of labels; "
            f"pass separator= to {wrapper_name} to split it, or leave single labels unwrapped"
        )


def _split_rows(values: Any, separator: str, argument: str) -> Any:
    """Return the list of labels in each string of ``values``."""
    rows = _adapt_strings_or_lists(values, argument)
    if _find_string_row(rows) is not None:
        return _core.split_strings(rows, separator, argument)
    # The lists of a core column are strings that a text reader or a join has split already.
    if not isinstance(values, _core.Column):
        _reject_list_rows(rows, separator, argument)
    return rows


def _reject_list_rows(rows: Any, separator: str, argument: str) -> None:
    if not _is_flat(rows) and _core.find_first_label(rows) is not None:
        raise ValueError(
            f"{argument} has a list for a row, but separator={separator!r} splits strings; "
            "omit separator= if each item is one label, or pass one string for each row"
        )


def reject_separated_lists(
    specs: Sequence[Any], columns: Sequence[Any], arguments: Sequence[str]
) -> None:
    """Reject each of the Arrow ``columns`` that has lists although its spec has a separator."""
    for spec, column, argument in zip(specs, columns, arguments, strict=False):
        if (separator := get_wrapper_option(spec, "separator")) is not None:
            _reject_list_rows(column, separator, argument)


def _find_entity_keys(keys: Collection[Any], argument: str) -> tuple[Any, Any, Any]:
    """Return which of the ``keys`` of an entity have its start, its end and its type."""
    other_keys = [key for key in keys if key not in ("start", "end")]
    if len(keys) == 3 and len(other_keys) == 1:
        return "start", "end", other_keys[0]
    if {"entity", "index", "word"} <= set(keys):
        raise ValueError(
            f"{argument} has tokens, not entities; "
            "run the transformers pipeline with aggregation_strategy='simple'"
        )
    type_key = next((key for key in _TYPE_KEYS if key in keys), None)
    if type_key is None or len(other_keys) + 2 != len(keys):
        raise ValueError(
            f"{argument} has entities with the keys {format_truncated_list(list(keys))}; "
            f"they need 'start', 'end' and one of {format_truncated_list(_TYPE_KEYS)}"
        )
    return "start", "end", type_key


def _parse_entity(entity: Any, argument: str) -> Any:
    """Return ``entity`` as ``(start, end, type)``, or ``None`` if it has another form."""
    if isinstance(entity, Mapping):
        return tuple(entity[key] for key in _find_entity_keys(entity, argument))
    return entity if isinstance(entity, (tuple, list, np.ndarray)) and len(entity) == 3 else None


def _to_entity_rows(values: Any) -> Any:
    """Return ``values`` as Python rows if they contain entities, or ``None`` for tags."""
    if is_instance_of(values, "pandas", "Series") and values.dtype != object:
        values = getattr(values.array, "__arrow_array__", lambda: None)()
    # Lists of structs are read in place, so only lists of lists are converted.
    if is_instance_of(values, "pyarrow", "Array", "ChunkedArray"):
        item_type = getattr(values.type, "value_type", None)
        is_nested = hasattr(item_type, "value_field")
        return values.to_pylist() if is_nested else None
    if is_instance_of(values, "polars", "Series"):
        is_nested = hasattr(getattr(values.dtype, "inner", None), "inner")
        return values.to_list() if is_nested else None
    if not isinstance(values, (list, tuple)) and getattr(values, "dtype", None) != np.dtype(object):
        return None
    first_item = next(
        (next(iter(row)) for row in values if hasattr(row, "__len__") and len(row)), None
    )
    return values if isinstance(first_item, (tuple, list, Mapping, np.ndarray)) else None


def label_sets(rows: Column, *, repeats: bool = False, separator: str | None = None) -> LabelSets:
    """Wrap rows that are collections of labels, to score them as their indicator matrix.

    Use ``ignore=`` of the scoring function to remove padding from the rows.

    Args:
        rows: A list, tuple, set or array of labels for each row.
        repeats: Whether a label that is repeated in a row counts each time. By default it counts
            once.
        separator: The string between the labels of rows that are strings, such as ``"cat dog"``.
            ``" "`` matches any whitespace. A row that is already a list is then an error.

    >>> truth, pred = [["a"], ["a", "b"], []], [["a"], ["b", "c"], []]
    >>> fbeta.score(fbeta.label_sets(truth), fbeta.label_sets(pred), average="micro")
    0.6666666666666666
    """
    return LabelSets(rows, repeats, separator)


def spans(
    tags: Column,
    *,
    scheme: str | type | None = None,
    classes: Labels = None,
    separator: str | None = None,
) -> Spans:
    """Wrap tagged sentences, to score their entities.

    An entity is a true positive if its type, start and end all match. Positions whose true tag is
    in ``ignore=`` are removed before decoding.

    Args:
        tags: One row per sentence: tag strings; tag ids or an ``argmax`` of token logits, with
            ``classes``; or ``(start, end, type)`` entities.
        scheme: ``"IOB1"``, ``"IOB2"``, ``"IOE1"``, ``"IOE2"``, ``"IOBES"`` or ``"BILOU"``, or the
            seqeval class of that name, to decode strictly. ``None`` decodes as conlleval does.
        classes: The tag of each id: a sequence, or a mapping such as ``id2label``.
        separator: The string between the tags of sentences that are strings, as in ``label_sets``.

    >>> truth, pred = [["B-X", "I-X", "O", "B-Y"]], [["B-X", "O", "O", "B-Y"]]
    >>> fbeta.score(fbeta.spans(truth), fbeta.spans(pred), average="micro")
    0.5
    """
    return Spans(tags, scheme, classes, separator=separator)
