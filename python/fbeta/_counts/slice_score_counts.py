"""``ScoreCounts`` for each group of rows, within one memory budget."""

from collections.abc import Mapping
from typing import Any, Literal

from .. import _core
from .._inputs.group_keys import split_group_keys
from .._inputs.key_formats import key_from_json, key_to_json
from .._inputs.key_types import encode_keys
from .._inputs.key_unification import parse_unresolved_keys
from .._inputs.keyed_counts import KeyedCounts
from .._inputs.rows import make_label_policy, make_weight_column
from .._reports.formatting import format_count
from .._types import Column, Label, Missing
from . import batch_options
from .grouped_counts import GroupedCounts
from .score_counts import ScoreCounts
from .serialization import (
    compute_slices_checksum,
    validate_checksum,
    validate_format,
    wrap_deserialization_errors,
)


def make_empty_groups(
    pos_label: Label, policy: _core.LabelPolicy, key_count: int
) -> _core.GroupedScoreCounts:
    return _core.GroupedScoreCounts(
        pos_label, policy, batch_options.MAX_TOTAL_BINS, [[]] * key_count, []
    )


class SliceScoreCounts(GroupedCounts[ScoreCounts]):
    """A mapping from group key to ``ScoreCounts``, in key order.

    ``fbeta.count_scores`` and ``fbeta.count_table`` return it for scores with ``by``, and
    ``update`` adds a batch. It merges with ``+`` and serializes as ``ScoreCounts`` do. The groups
    share a budget of 2**24 entries, so with more than 64 groups each is quantized sooner.

    Args:
        pos_label: The label of the positive class.
        ignore: See ``fbeta.score``.
        missing: See ``fbeta.score``.

    >>> counts = fbeta.count_scores([1, 0, 1], [0.9, 0.4, 0.3], by=["fr", "fr", "de"])
    >>> (counts + counts)["fr"].rows
    4
    """

    def __init__(
        self, pos_label: Label = 1, *, ignore: Any = None, missing: Missing = "raise"
    ) -> None:
        counts = make_empty_groups(pos_label, make_label_policy(ignore, missing), 0)
        self._initialize(KeyedCounts(counts, ()), [], False)

    def update(
        self,
        y_true: Column,
        y_score: Column,
        by: Column,
        sample_weight: Column | None = None,
        *,
        frequency: Column | None = None,
        multilabel: Literal[False] | None = None,
        threads: int | None = None,
    ) -> None:
        """Add one batch of rows. If it raises, the counts are unchanged.

        Args:
            y_true: The true binary labels.
            y_score: The score of each row; higher means ``pos_label``.
            by: See ``fbeta.count_by``. Every batch must have the same key columns.
            sample_weight: See ``fbeta.score``.
            frequency: See ``fbeta.count``.
            multilabel: See ``ScoreCounts.update``.
            threads: See ``fbeta.score``.

        >>> counts = fbeta.SliceScoreCounts()
        >>> counts.update([1, 0], [0.9, 0.4], by=["fr", "de"])
        >>> counts.update([0], [0.3], by=["fr"])
        >>> fbeta.best_threshold(counts)["fr"].threshold
        0.9
        """
        self._update(
            [y_true, y_score, make_weight_column(sample_weight, frequency), split_group_keys(by)],
            pos_label=self.pos_label,
            multilabel=multilabel,
            threads=threads,
        )

    @property
    def pos_label(self) -> Label:
        """The label of the positive class."""
        return self._state.counts.pos_label

    def _wrap_group(self, core_counts: _core.ScoreCounts) -> ScoreCounts:
        return ScoreCounts._from_core(core_counts)

    def _make_empty_like(self, other: KeyedCounts) -> _core.GroupedScoreCounts:
        return make_empty_groups(self.pos_label, self._state.counts.policy, len(other.types))

    def total(self) -> ScoreCounts:
        """Return the sum of all groups.

        >>> fbeta.count_scores([1, 0], [0.9, 0.4], by=["fr", "de"]).total().rows
        2
        """
        return ScoreCounts._from_core(self._counts.compute_total())

    def __getstate__(self) -> dict[str, Any]:
        frozen = self.__copy__()
        counts, types = state = frozen._state.resolve(["serialized"])
        columns = (
            parse_unresolved_keys(state.list_key_column(index), key_type)
            for index, key_type in enumerate(types)
        )
        slices = [
            {
                "key": key_to_json(key if frozen._tuple_keys else key[0]),
                "counts": self._wrap_group(counts.select_group(group_index)).to_dict(),
            }
            for group_index, key in enumerate(zip(*columns, strict=True))
        ]
        saved = {
            "format": 4,
            "key_names": frozen._names,
            "tuple_keys": frozen._tuple_keys,
            "keys": frozen._serialize_keys(state),
            "pos_label": counts.pos_label,
            "ignore": counts.policy.ignore,
            "missing": counts.policy.missing,
            "slice_count": len(slices),
            "slices": slices,
        }
        return saved | {"checksum": compute_slices_checksum(saved)}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        validate_format(state)
        with wrap_deserialization_errors():
            if state["format"] > 3 or "checksum" in state:
                validate_checksum(state, compute_slices_checksum(state))
            groups = [ScoreCounts.from_dict(saved["counts"])._counts for saved in state["slices"]]
            saved = state if state["format"] > 3 else _upgrade_format_3(state, groups)
            policy = _core.LabelPolicy(saved["ignore"], saved["missing"])
            self._deserialize_keys(
                saved,
                lambda codes: _core.GroupedScoreCounts(
                    saved["pos_label"], policy, batch_options.MAX_TOTAL_BINS, codes, groups
                ),
            )
            if self._state.counts.group_count != state["slice_count"]:
                raise ValueError("slices does not have slice_count distinct keys")

    def __repr__(self) -> str:
        sizes = format_count(len(self), "group"), format_count(self._counts.row_count, "row")
        return f"{self._format_title()}: {', '.join(sizes)}"


def _upgrade_format_3(state: Mapping[str, Any], groups: list[_core.ScoreCounts]) -> dict[str, Any]:
    """Return ``state`` with the key types and the options, which format 3 has in each slice."""
    keys = [key_from_json(saved["key"]) for saved in state["slices"]]
    saved_keys = []
    for index, name in enumerate(state["key_names"]):
        key_type, codes = encode_keys([key[index] for key in keys] if state["tuple_keys"] else keys)
        saved_keys.append(key_type.to_state() | {"name": name, "codes": codes})
    policies = [group.policy for group in groups]
    return {
        **state,
        "keys": saved_keys,
        "pos_label": groups[0].pos_label if groups else 1,
        "ignore": list({label for policy in policies for label in policy.ignore}),
        "missing": next(
            (policy.missing for policy in policies if policy.missing != "raise"), "raise"
        ),
    }
