"""``BatchOptions``: the picklable options of a count, and the core's inputs for one batch."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from .. import _core
from .._inputs.adapters import count_rows
from .._inputs.group_index import encode_key_column
from .._inputs.group_keys import GroupKeys, convert_group_keys, count_by_keys
from .._inputs.key_types import KeyType
from .._inputs.keyed_counts import KeyedCounts
from .._inputs.rows import DEFAULT_POLICY, build_count_input
from .._inputs.score_columns import align_score_columns
from .._options import WeightColumn
from .._types import Column
from .score_counts import make_score_input

#: A larger batch is counted alone, since that converts its keys only after grouping them.
_MAX_SMALL_ROWS = 1 << 18
#: The score entries of all groups together, at 25 bytes each if they are unweighted.
MAX_TOTAL_BINS = 1 << 24


class EmptyStringPolicy(NamedTuple):
    """Whether an empty string is a missing label, and whether it is a missing key."""

    labels_missing: bool = False
    keys_missing: bool = False

    @classmethod
    def for_table(cls, labels: Sequence[Any] | None, policy: _core.LabelPolicy) -> Self:
        """In a table, an empty string is missing, unless ``labels`` or ``ignore`` lists it."""
        return cls("" not in [*(labels or ()), *policy.ignore], keys_missing=True)


class PreparedBatch(NamedTuple):
    #: A ``_core.CountInput`` or ``_core.ScoreInput``.
    core_input: Any
    labels: Any
    types: tuple[KeyType, ...]
    #: Whether the key codes are the caller's values, unconverted.
    has_stored_keys: bool

    @property
    def is_multilabel(self) -> bool:
        return isinstance(self.core_input, _core.CountInput) and self.core_input.multilabel

    def bind(self, core_counts: Any) -> _core.Batch:
        """Return the rows as a batch for ``core_counts``, whose keys have the same types."""
        labels = () if self.labels is None else (self.labels,)
        batch: _core.Batch = self.core_input.bind_batch(core_counts, *labels)
        return batch


class BatchOptions(NamedTuple):
    policy: _core.LabelPolicy = DEFAULT_POLICY
    labels: Any = None
    multilabel: bool | None = None
    threads: int | None = None
    #: "sample_weight" or "frequency", if there is such a column.
    weight: str | None = None
    key_names: Sequence[str | None] = ()
    tuple_keys: bool = False
    #: Set if the second column contains scores.
    pos_label: Any = None
    empty_strings: EmptyStringPolicy = EmptyStringPolicy()
    #: False if a batch is sliced from columns whose pandas indexes are unrelated.
    require_equal_indexes: bool = True

    def list_arguments(self) -> list[str]:
        """Return the argument name of each input column, in order, for error messages."""
        pred_or_score = "y_pred" if self.pos_label is None else "y_score"
        return [
            "y_true",
            pred_or_score,
            *filter(None, [self.weight]),
            *["by"] * len(self.key_names),
        ]

    def with_arguments(
        self,
        y_true: Column,
        pred_or_score: Column,
        weight: WeightColumn | None,
        keys: GroupKeys | None = None,
    ) -> tuple[Self, list[Column]]:
        """Return these options for these arguments, and the columns as in ``list_arguments``.

        The returned options have their labels validated and their weight and key names set.
        """
        key_columns, key_names, tuple_keys = keys or GroupKeys([], [], False)
        options = self._replace(
            labels=None if self.labels is None else _core.parse_label_array(self.labels),
            weight=weight and weight.argument_name,
            key_names=key_names,
            tuple_keys=tuple_keys,
        )
        return options, [y_true, pred_or_score, *(weight or ())[:1], *key_columns]

    def _split_columns(
        self, columns: Sequence[Column]
    ) -> tuple[Column, Column, WeightColumn | None, list[Column]]:
        truth, pred_or_score, *keys = columns
        weight = None if self.weight is None else WeightColumn(keys.pop(0), self.weight)
        return truth, pred_or_score, weight, keys

    def prepare_batch(
        self, columns: Sequence[Column], rows_before: int | None = 0
    ) -> PreparedBatch:
        """Return ``columns`` as the core takes a batch: aligned, adapted, and with key codes."""
        truth, pred_or_score, weight, keys = self._split_columns(columns)
        build = self.build_input if self.pos_label is None else self._build_score_input
        core_input = build(truth, pred_or_score, weight, keys, rows_before)
        encoded_keys = [encode_key_column(key, self.empty_strings.keys_missing) for key in keys]
        return PreparedBatch(
            core_input.with_keys([key.column for key in encoded_keys], "by")
            if keys
            else core_input,
            self.labels,
            tuple(key.key_type for key in encoded_keys),
            all(key.is_stored for key in encoded_keys),
        )

    def try_prepare_batch(self, columns: Sequence[Column]) -> PreparedBatch | None:
        """Same as ``prepare_batch``, but ``None`` for a large or invalid batch."""
        try:
            return (
                self.prepare_batch(columns) if count_rows(columns[0]) <= _MAX_SMALL_ROWS else None
            )
        except ValueError:
            return None

    def _build_score_input(
        self,
        truth: Column,
        scores: Column,
        weight: WeightColumn | None,
        keys: Sequence[Column],
        rows_before: int | None,
    ) -> _core.ScoreInput:
        inputs = align_score_columns(truth, scores, weight, self.require_equal_indexes, keys)
        if self.empty_strings.labels_missing:
            inputs = inputs._replace(truth=_core.Column.mark_empty_strings_missing(inputs.truth))
        return make_score_input(
            inputs, self.pos_label, self.policy, self.multilabel, self.threads, rows_before
        )

    def build_input(
        self,
        truth: Column,
        prediction: Column,
        weight: WeightColumn | None,
        keys: Sequence[Column],
        rows_before: int | None = 0,
        samplewise: bool = False,
    ) -> _core.CountInput:
        """Return the aligned and adapted columns as a ``_core.CountInput``."""
        named_keys = [
            (key, "by" if len(keys) == 1 else f"by[{key_index}]")
            for key_index, key in enumerate(keys)
        ]
        return build_count_input(
            (truth, prediction),
            weight,
            self.policy,
            self.multilabel,
            self.threads,
            rows_before,
            named_keys,
            samplewise=samplewise,
            empty_string_is_missing=self.empty_strings.labels_missing,
            require_equal_indexes=self.require_equal_indexes,
        )

    def count_groups(self, columns: Sequence[Column], rows_before: int | None = 0) -> KeyedCounts:
        """Count ``columns``, which include keys."""
        truth, pred_or_score, weight, keys = self._split_columns(columns)
        if self.pos_label is None:
            count_input = self.build_input(truth, pred_or_score, weight, keys, rows_before)
            return self.count_label_groups(count_input, keys)
        score_input = self._build_score_input(truth, pred_or_score, weight, keys, rows_before)
        return count_score_groups(
            score_input, keys, MAX_TOTAL_BINS, self.empty_strings.keys_missing
        )

    def count_label_groups(
        self, count_input: _core.CountInput, keys: Sequence[Column], keep_cells: bool = True
    ) -> KeyedCounts:
        counts = count_by_keys(
            keys,
            "by",
            lambda stored_keys: count_input.with_keys(stored_keys, "by").count_matrix(
                self.labels, keep_cells
            ),
            self.empty_strings.keys_missing,
        )
        return convert_group_keys(*counts)


def count_score_groups(
    score_input: _core.ScoreInput,
    keys: Sequence[Column],
    max_total_bins: int | None,
    empty_string_is_missing: bool = False,
) -> KeyedCounts:
    """Count ``score_input`` by ``keys``. Without ``max_total_bins``, no score is quantized."""
    counts = count_by_keys(
        keys,
        "by",
        lambda stored: score_input.with_keys(stored, "by").count_by_group(max_total_bins),
        empty_string_is_missing,
    )
    return convert_group_keys(*counts)
