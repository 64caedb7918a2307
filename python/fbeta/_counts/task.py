"""``CountTask``: the picklable options for counting one batch, locally or on a worker."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from .. import _core
from .._inputs.group_keys import convert_group_keys, count_by_keys
from .._inputs.key_index import factorize_key_columns
from .._inputs.key_types import KeyType
from .._inputs.rows import DEFAULT_POLICY, build_count_input
from .._inputs.score_columns import align_score_columns
from .._options import WeightColumn
from .._types import Column
from .matrix import wrap_matrix
from .score_counts import ScoreCounts, make_score_input
from .slice_score_counts import SliceScoreCounts
from .slices import Slices


class EmptyStringPolicy(NamedTuple):
    """Whether an empty string is a missing label, and whether it is a missing key."""

    labels_missing: bool = False
    keys_missing: bool = False

    @classmethod
    def for_table(cls, labels: Sequence[Any] | None, policy: _core.LabelPolicy) -> Self:
        """In a table, an empty string is missing, unless ``labels`` or ``ignore`` lists it."""
        return cls("" not in [*(labels or ()), *policy.ignore], keys_missing=True)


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
    #: If set, the counts of scores are incomplete until this pool is drained into them.
    counter_pool: _core.CounterPool | None = None

    def list_arguments(self) -> list[str]:
        """Return the argument name of each input column, in order, for error messages."""
        pred_or_score = "y_pred" if self.pos_label is None else "y_score"
        return [
            "y_true",
            pred_or_score,
            *filter(None, [self.weight]),
            *["by"] * len(self.key_names),
        ]

    def __call__(self, columns: Sequence[Column], rows_before: int | None = 0) -> Any:
        """Count ``columns``, ordered as ``list_arguments``, to a matrix, slices or score counts."""
        truth, pred_or_score, *keys = columns
        weight = None if self.weight is None else WeightColumn(keys.pop(0), self.weight)
        if self.pos_label is not None:
            return self._count_scores(truth, pred_or_score, weight, keys, rows_before)
        count_input = self.build_input(truth, pred_or_score, weight, keys, rows_before)
        return (
            self.count_slices(count_input, keys)
            if keys
            else wrap_matrix(count_input.count_matrix(self.labels))
        )

    def _count_scores(
        self,
        truth: Column,
        scores: Column,
        weight: WeightColumn | None,
        keys: Sequence[Column],
        rows_before: int | None,
    ) -> ScoreCounts | SliceScoreCounts:
        inputs = align_score_columns(truth, scores, weight, self.require_equal_indexes, keys)
        if self.empty_strings.labels_missing:
            inputs = inputs._replace(truth=_core.Column.mark_empty_strings_missing(inputs.truth))
        score_input = make_score_input(
            inputs, self.pos_label, self.policy, self.multilabel, self.threads
        )
        if not keys:
            counts = score_input.count_scores(True, rows_before, self.counter_pool)
            return ScoreCounts._from_core(counts)
        codes, key_values = factorize_key_columns(
            keys, self.tuple_keys, self.empty_strings.keys_missing
        )
        items = (
            (key_values[code], rows.count_scores(True))
            for code, rows in score_input.split(codes, rows_before)
        )
        return SliceScoreCounts._from_items(items, self.key_names, self.tuple_keys)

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
        return Slices._from_parts(*convert_group_keys(*counts), self.key_names, self.tuple_keys)

    def count_no_rows(self, multilabel: bool) -> Any:
        """Return the counts of zero rows."""
        if self.pos_label is not None and self.key_names:
            return SliceScoreCounts._from_items((), self.key_names, self.tuple_keys)
        if self.pos_label is not None:
            return ScoreCounts(
                self.pos_label, ignore=self.policy.ignore, missing=self.policy.missing
            )
        key_count = len(self.key_names)
        counts = _core.Matrix(
            multilabel,
            self.labels,
            self.policy,
            self.multilabel is False and not multilabel,
            key_count,
        )
        return (
            Slices._from_parts(
                counts, [KeyType("none")] * key_count, self.key_names, self.tuple_keys
            )
            if key_count
            else wrap_matrix(counts)
        )


def validate_counts(counts: Any) -> Any:
    """Return the ``counts`` of a complete job; raise if a matrix or slices have no rows."""
    if not isinstance(counts, ScoreCounts | SliceScoreCounts):
        counts._counts.validate_not_empty(True)
    return counts


def merge_counts(left: Any, right: Any) -> Any:
    """Return the sum of two counts, either of which may be ``None`` for no rows."""
    return right if left is None else left if right is None else left + right
