"""A confusion matrix for each group of rows, stored in columnar form."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self, cast

import numpy as np

from .. import _core
from .._errors import format_truncated_list, prefix_errors, report_undefined_metric
from .._inputs.adapters import adapt_column
from .._inputs.group_keys import recode_groups
from .._inputs.key_index import list_key_titles
from .._inputs.key_types import KeyType, are_comparable, encode_keys, make_hashable, unify_keys
from .._options import ScoreOptions, materialize_iterator, parse_bootstrap_options, validate_count
from .._reports.formatting import format_count, format_measure_name
from .._reports.slice_report import KeyColumn, OverallResult, SliceReport
from .._types import Array, Average, Beta, ClassWeight, Label, Labels, ZeroDivision
from .matrix import BaseConfusionMatrix, ConfusionMatrix, wrap_matrix
from .serialization import (
    SerializableCounts,
    add_checksum,
    deserialize_matrix,
    parse_state,
    serialize_matrix,
    wrap_deserialization_errors,
)


class _Tier(NamedTuple):
    """Counts grouped by key code, and the type that decodes each key column."""

    counts: _core.Matrix
    types: list[KeyType]

    def list_keys(self, key_index: int) -> list[Any]:
        codes, _, nulls = self.counts.get_key_column(key_index, True)
        return self.types[key_index].to_list(codes, nulls)

    def recode(self, changes: dict[int, tuple[KeyType, Any]]) -> _Tier:
        """Return this tier with another type and new codes for some key columns."""
        codes = {key_index: change[1] for key_index, change in changes.items()}
        types = [changes.get(index, (key_type,))[0] for index, key_type in enumerate(self.types)]
        return _Tier(recode_groups(self.counts, len(types), codes), types)

    def merge(self, other: _Tier, titles: list[str]) -> _Tier:
        left_changes, right_changes = {}, {}
        for key_index, (left_type, right_type) in enumerate(
            zip(self.types, other.types, strict=True)
        ):
            if left_type != right_type and "none" not in (left_type.kind, right_type.kind):
                left_keys = self.list_keys(key_index)
                keys = left_keys + other.list_keys(key_index)
                with prefix_errors(f"the key {titles[key_index]!r}"):
                    key_type, codes = unify_keys(keys, left_type, right_type)
                left_changes[key_index] = key_type, codes[: len(left_keys)]
                right_changes[key_index] = key_type, codes[len(left_keys) :]
        left, right = self.recode(left_changes), other.recode(right_changes)
        counts = left.counts.copy()
        counts.merge_from(right.counts)
        pairs = zip(left.types, right.types, strict=True)
        return _Tier(
            counts,
            [
                right_type if left_type.kind == "none" else left_type
                for left_type, right_type in pairs
            ],
        )

    def can_defer_merge(self, other: _Tier) -> bool:
        """Return whether merging the much smaller ``other`` is slow, and its keys cannot fail."""
        pairs = list(zip(self.types, other.types, strict=True))
        return (
            self.counts.merge_cost > 3 * other.counts.merge_cost
            and self.types != other.types
            and all(left == right or are_comparable(left, right) for left, right in pairs)
        )


class Slices[MatrixT: BaseConfusionMatrix = ConfusionMatrix](
    SerializableCounts, Mapping[Any, MatrixT]
):
    """A read-only mapping from group key to confusion matrix, in key order.

    ``fbeta.count_by`` returns it. It merges with ``+`` and serializes as a matrix does. Each matrix
    is created on access. The type parameter is the class of the matrices.

    >>> slices = fbeta.count_by([1, 0, 1], [1, 1, 0], by=["fr", "fr", "de"])
    >>> (slices + slices)["fr"].rows, slices.total().rows
    (4, 3)
    """

    #: Counts whose key types differ, each much smaller than the one before. They are merged when
    #: they are first read, since that encodes all their keys again.
    _tiers: tuple[_Tier, ...]
    _names: list[str | None]
    _tuple_keys: bool

    def __init__(self) -> None:
        raise TypeError("Slices come from fbeta.count_by, fbeta.count_table or Slices.from_dict")

    @classmethod
    def _from_parts(
        cls,
        counts: _core.Matrix,
        types: list[KeyType],
        names: Sequence[str | None],
        tuple_keys: bool,
    ) -> Self:
        slices = object.__new__(cls)
        slices._tiers = (_Tier(counts, types),)
        slices._names = list(names)
        slices._tuple_keys = tuple_keys
        return slices

    def __copy__(self) -> Self:
        slices = object.__new__(type(self))
        vars(slices).update(vars(self))
        return slices

    def _compact_tiers(self) -> _Tier:
        tiers = self._tiers
        if len(tiers) > 1:
            merged = functools.reduce(
                lambda right, left: left.merge(right, self._key_titles), tiers[::-1]
            )
            self._tiers = tiers = (merged,)
        return tiers[0]

    @property
    def _counts(self) -> _core.Matrix:
        return self._compact_tiers().counts

    @property
    def _types(self) -> list[KeyType]:
        return self._compact_tiers().types

    @functools.cached_property
    def _total_counts(self) -> _core.Matrix:
        """All groups as one matrix."""
        return self._counts.regroup([])

    def _list_keys(self, key_index: int) -> list[Any]:
        return self._compact_tiers().list_keys(key_index)

    @functools.cached_property
    def _keys(self) -> list[Any]:
        key_columns = list(map(self._list_keys, range(len(self._types))))
        return list(zip(*key_columns, strict=True)) if self._tuple_keys else key_columns[0]

    @functools.cached_property
    def _index_by_key(self) -> dict[Any, int]:
        return {make_hashable(key): group_index for group_index, key in enumerate(self._keys)}

    def __len__(self) -> int:
        return self._counts.group_count

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys)

    def __contains__(self, key: object) -> bool:
        return make_hashable(key) in self._index_by_key

    def __getitem__(self, key: Any) -> MatrixT:
        group_index = self._index_by_key[make_hashable(key)]
        return cast("MatrixT", wrap_matrix(self._counts.select_group(group_index)))

    def _recode_keys(self, changes: dict[int, tuple[KeyType, Any]]) -> Self:
        """Return these slices with a new type and codes for the key columns in ``changes``."""
        return self._from_parts(
            *self._compact_tiers().recode(changes), self._names, self._tuple_keys
        )

    def _map_keys(self, key_index: int, convert: Callable[[list[Any]], list[Any]]) -> Self:
        """Return these slices with ``convert`` applied to the list of one column's keys."""
        keys = self._list_keys(key_index)
        converted = convert(keys)
        return self if converted is keys else self._recode_keys({key_index: encode_keys(converted)})

    def __add__(self, other: Slices[MatrixT]) -> Self:
        if not isinstance(other, Slices):
            return NotImplemented
        pairs = list(zip(self._names, other._names, strict=False))
        if len(self._names) != len(other._names) or any(
            left and right and left != right for left, right in pairs
        ):
            raise ValueError(
                f"slices by {self._key_titles} and by {other._key_titles} cannot be merged; "
                "count both by the same keys"
            )
        tiers = [*self._tiers, other._compact_tiers()]
        while len(tiers) > 1 and not all(tier.can_defer_merge(tiers[-1]) for tier in tiers[:-1]):
            tiers[-2:] = [tiers[-2].merge(tiers[-1], self._key_titles)]
        slices = self._from_parts(
            *tiers[0], [left or right for left, right in pairs], self._tuple_keys
        )
        if len(tiers) > 1:
            # Merging the totals raises now any error that the deferred merge would raise.
            slices._tiers, slices._total_counts = tuple(tiers), self._total_counts.copy()
            slices._total_counts.merge_from(other._total_counts)
        return slices

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Slices) and self._types == other._types:
            return self.labels.tolist() == other.labels.tolist() and self._counts.has_same_cells(
                other._counts
            )
        return super().__eq__(other)

    def __getstate__(self) -> dict[str, Any]:
        keys = [
            key_type.to_state()
            | {
                "name": name,
                "codes": KeyType("int").to_list(*self._counts.get_key_column(key_index, True)[::2]),
            }
            for key_index, (key_type, name) in enumerate(zip(self._types, self._names, strict=True))
        ]
        return add_checksum(
            serialize_matrix(self._counts) | {"keys": keys, "tuple_keys": self._tuple_keys}
        )

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        state = parse_state(state, "Slices", ["tuple_keys"])
        with wrap_deserialization_errors():
            codes = [adapt_column(key["codes"], "by") for key in state["keys"]]
            types = list(map(KeyType.from_state, state["keys"]))
            self._tiers = (_Tier(deserialize_matrix(state, codes), types),)
            for key_index, key_type in enumerate(self._types):
                key_type.validate_codes(*self._counts.get_key_column(key_index, True)[::2])
            self._names = [key["name"] for key in state["keys"]]
            if not all(isinstance(name, str | None) for name in self._names):
                raise ValueError("the name of a key is not a string")
            self._tuple_keys = state["tuple_keys"]

    def total(self) -> MatrixT:
        """Return the sum of all groups as one matrix.

        >>> fbeta.count_by([1, 0], [1, 1], by=["fr", "de"]).total().predicted
        array([0, 2])
        """
        return cast("MatrixT", wrap_matrix(self._counts.regroup([])))

    @property
    def labels(self) -> Array:
        """The classes: those given as ``labels``, else all that occur in any group, sorted."""
        return self._counts.labels

    def _score_groups(
        self, options: ScoreOptions, by_class: bool = False, threads: int | None = None
    ) -> Array:
        scores, undefined = self._counts.score_groups(options, by_class, threads)
        if undefined:
            classes = dict.fromkeys(
                label for _, group_labels in undefined for label in group_labels.tolist()
            )
            location = " in groups such as " + format_truncated_list(
                [self._keys[group_index] for group_index, _ in undefined]
            )
            report_undefined_metric(list(classes), options.zero_division, location)
        return scores

    def per_class(
        self,
        beta: Beta = 1.0,
        *,
        labels: Labels = None,
        exclude: Any = None,
        zero_division: ZeroDivision = 0.0,
    ) -> Array:
        """Return the F-beta of each class in each group: one row per key, one column per label.

        Args:
            beta: See ``fbeta.score``.
            labels: See ``fbeta.score``.
            exclude: See ``fbeta.score``.
            zero_division: See ``fbeta.score``.

        >>> slices = fbeta.count_by([0, 1, 0], [0, 1, 0], by=["a", "a", "b"])
        >>> slices.per_class(zero_division=float("nan"))
        array([[ 1.,  1.],
               [ 1., nan]])
        """
        if not len(self):
            return np.empty((0, len(self.labels if labels is None else list(labels))))
        labels = (self.labels if len(self.labels) else None) if labels is None else labels
        scores = self._score_groups(
            ScoreOptions(beta, labels=labels, exclude=exclude, zero_division=zero_division), True
        )
        return scores.reshape(len(self), len(scores) // len(self))

    def report(
        self,
        beta: Beta = 1.0,
        *,
        min_rows: int = 0,
        confidence: float | None = None,
        resamples: int = 9999,
        seed: Any = None,
        average: Average = "binary",
        pos_label: Label = 1,
        class_weight: ClassWeight = None,
        labels: Labels = None,
        exclude: Any = None,
        zero_division: ZeroDivision = 0.0,
        threads: int | None = None,
    ) -> SliceReport:
        """Return a table of each group's row count, precision, recall and F-beta.

        Args:
            beta: See ``fbeta.score``.
            min_rows: Hide the groups that have fewer rows. The report says how many it hides.
            confidence: The confidence level of a bootstrap interval for each group's F-beta, such
                as 0.95. ``None`` omits the intervals. Requires unweighted single-label counts.
            resamples: See ``fbeta.interval``.
            seed: See ``fbeta.interval``.
            average: See ``fbeta.score``.
            pos_label: See ``fbeta.score``.
            class_weight: See ``fbeta.score``.
            labels: See ``fbeta.score``.
            exclude: See ``fbeta.score``.
            zero_division: See ``fbeta.score``.
            threads: See ``fbeta.score``.

        >>> by = {"language": ["fr", "fr", "de", "de"]}
        >>> fbeta.count_by([1, 1, 1, 0], [1, 1, 0, 1], by).report()
        language  rows  precision  recall      F1
        de           2     0.0000  0.0000  0.0000
        fr           2     1.0000  1.0000  1.0000
        """
        validate_count(min_rows, "min_rows")
        labels = self._counts.fixed_labels if labels is None else _core.parse_label_array(labels)
        options = ScoreOptions(
            beta,
            average,
            pos_label,
            labels,
            materialize_iterator(exclude),
            class_weight,
            zero_division,
        )
        columns = {"rows": self._counts.count_group_rows()}
        for name, measure in (("precision", 0.0), ("recall", math.inf), ("fbeta", beta)):
            columns[name] = self._score_groups(options._replace(measure=measure), False, threads)
        if confidence is not None:
            if self._counts.multilabel or self._counts.weighted:
                raise ValueError(
                    "confidence needs rows, which weighted or multilabel slices no longer have; "
                    "pass each slice's rows to fbeta.interval"
                )
            bootstrap_options = parse_bootstrap_options(confidence, resamples, seed)
            bounds = np.full((2, len(self)), np.nan)
            for group_index in np.flatnonzero(
                ~np.isnan(columns["fbeta"]) & (columns["rows"] >= min_rows)
            ).tolist():
                bounds[:, group_index] = (
                    self._counts.select_group(group_index)
                    .to_sample()
                    .resample(options, [columns["fbeta"][group_index]], bootstrap_options, threads)
                )
            columns["low"], columns["high"] = bounds
        # A key whose name collides with a metric column, such as "rows", gets a suffix.
        names = [f"{title}_key" if title in columns else title for title in self._key_titles]
        keys = {
            name: KeyColumn(key_type, *self._counts.get_key_column(key_index, False))
            for key_index, (name, key_type) in enumerate(zip(names, self._types, strict=True))
        }
        report = SliceReport(keys, columns, format_measure_name(beta))
        report._hide_small_slices(min_rows)
        report._overall = self._score_total(options)
        return report

    def _score_total(self, options: ScoreOptions) -> OverallResult | None:
        """Return the result on all rows, or ``None`` if ``options`` give them no score."""
        try:
            score, _ = self._total_counts.compute_class_sums(selected=False).score(options)
        except ValueError:
            return None
        report_arguments = options.measure, options.labels, options.exclude
        return OverallResult(
            score, options.average, wrap_matrix(self._total_counts), report_arguments
        )

    @property
    def _key_titles(self) -> list[str]:
        return list_key_titles(self._names)

    def __repr__(self) -> str:
        sizes = (
            format_count(len(self), "group"),
            format_count(len(self.labels), "label"),
            format_count(self._counts.row_count, "row"),
        )
        return f"Slices by {', '.join(self._key_titles)}: {', '.join(sizes)}"
