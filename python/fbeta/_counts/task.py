"""``CountTask``: the picklable options for counting one batch, locally or on a worker."""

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
from .matrix import wrap_matrix
from .score_counts import ScoreCounts, make_score_input
from .slice_score_counts import SliceScoreCounts, make_empty_groups
from .slices import Slices

#: A larger batch is counted alone, since that converts its keys only after grouping them.
_MAX_SMALL_ROWS = 1 << 18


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
        batch: _core.Batch = core_counts.bind_batch(self.core_input, *labels)
        return batch


class CountTask(NamedTuple):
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
        """Return this task for these arguments, and its columns in the order of ``list_arguments``.

        The returned task has its labels validated and its weight and key names set.
        """
        key_columns, key_names, tuple_keys = keys or GroupKeys([], [], False)
        task = self._replace(
            labels=None if self.labels is None else _core.parse_label_array(self.labels),
            weight=weight and weight.argument_name,
            key_names=key_names,
            tuple_keys=tuple_keys,
        )
        return task, [y_true, pred_or_score, *(weight or ())[:1], *key_columns]

    def _split_columns(
        self, columns: Sequence[Column]
    ) -> tuple[Column, Column, WeightColumn | None, list[Column]]:
        truth, pred_or_score, *keys = columns
        weight = None if self.weight is None else WeightColumn(keys.pop(0), self.weight)
        return truth, pred_or_score, weight, keys

    def __call__(self, columns: Sequence[Column], rows_before: int | None = 0) -> Any:
        """Count ``columns``, ordered as ``list_arguments``, to a matrix, slices or score counts."""
        truth, pred_or_score, weight, keys = self._split_columns(columns)
        if self.pos_label is not None:
            score_input = self._build_score_input(truth, pred_or_score, weight, keys, rows_before)
            return (
                SliceScoreCounts._count_input(
                    score_input,
                    GroupKeys(keys, list(self.key_names), self.tuple_keys),
                    self.empty_strings.keys_missing,
                )
                if keys
                else ScoreCounts._from_core(score_input.count_scores(True))
            )
        count_input = self.build_input(truth, pred_or_score, weight, keys, rows_before)
        return (
            self.count_slices(count_input, keys)
            if keys
            else wrap_matrix(count_input.count_matrix(self.labels))
        )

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

    def count_slices(
        self, count_input: _core.CountInput, keys: Sequence[Column], keep_cells: bool = True
    ) -> Slices:
        counts = count_by_keys(
            keys,
            "by",
            lambda stored_keys: count_input.with_keys(stored_keys, "by").count_matrix(
                self.labels, keep_cells
            ),
            self.empty_strings.keys_missing,
        )
        return Slices._from_state(convert_group_keys(*counts), self.key_names, self.tuple_keys)

    def count_no_rows(self, multilabel: bool, key_types: tuple[KeyType, ...] = ()) -> Any:
        """Return the counts of zero rows."""
        key_count = len(self.key_names)
        counts: Any
        if self.pos_label is None:
            is_masks = self.multilabel is False and not multilabel
            counts = _core.Matrix(multilabel, self.labels, self.policy, is_masks, key_count)
            if not key_count:
                return wrap_matrix(counts)
        elif key_count:
            counts = make_empty_groups(self.pos_label, self.policy, key_count)
        else:
            return ScoreCounts(
                self.pos_label, ignore=self.policy.ignore, missing=self.policy.missing
            )
        state = KeyedCounts(counts, key_types or (KeyType("none"),) * key_count)
        counts_class = Slices if self.pos_label is None else SliceScoreCounts
        return counts_class._from_state(state, self.key_names, self.tuple_keys)


def validate_counts(counts: Any) -> Any:
    """Return the ``counts`` of a complete job; raise if a matrix or slices have no rows."""
    if not isinstance(counts, ScoreCounts | SliceScoreCounts):
        counts._counts.validate_not_empty(True)
    return counts


def merge_counts(left: Any, right: Any) -> Any:
    """Return the sum of two counts, either of which may be ``None`` for no rows."""
    return right if left is None else left if right is None else left + right
