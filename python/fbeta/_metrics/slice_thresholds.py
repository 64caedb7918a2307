"""``SliceThresholds``: one decision threshold for each group of rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from .._counts.serialization import validate_format, wrap_deserialization_errors
from .._inputs.key_formats import key_from_json, key_to_json, list_key_titles
from .._inputs.key_types import make_hashable
from .._reports.result_table import ResultTable
from .._reports.threshold_table import make_threshold_page, make_threshold_table
from .threshold_results import THRESHOLD_FORMAT, Threshold


class SliceThresholds(Mapping[Any, Threshold]):
    """A read-only mapping from group key to ``Threshold``, in key order.

    ``fbeta.best_threshold`` returns it with ``by``, and ``fbeta.at_least`` applies it.

    >>> best = fbeta.best_threshold([1, 0, 1], [0.9, 0.4, 0.3], by=["fr", "fr", "de"])
    >>> best["fr"].threshold, best["de"].threshold
    (0.9, 0.3)
    """

    def __init__(
        self,
        items: Iterable[tuple[Any, Threshold]],
        key_names: Sequence[str | None],
        tuple_keys: bool,
    ) -> None:
        items = list(items)
        self._keys = [key for key, _ in items]
        self._thresholds = {make_hashable(key): threshold for key, threshold in items}
        self._names, self._tuple_keys = list(key_names), tuple_keys

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._keys)

    def __getitem__(self, key: Any) -> Threshold:
        return self._thresholds[make_hashable(key)]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SliceThresholds):
            return NotImplemented
        return self._thresholds.keys() == other._thresholds.keys() and all(
            threshold.to_dict() == other[key].to_dict() for key, threshold in self.items()
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the thresholds as strict JSON, which docs/formats.md describes.

        >>> fbeta.best_threshold([1], [0.9], by=["fr"]).to_dict()["slices"][0]["key"]
        'fr'
        """
        slices = [
            {"key": key_to_json(key), **threshold.to_dict()} for key, threshold in self.items()
        ]
        return {
            "format": THRESHOLD_FORMAT,
            "key_names": self._names,
            "tuple_keys": self._tuple_keys,
            "slices": slices,
        }

    @classmethod
    def from_dict(cls, d: Mapping[str, Any]) -> Self:
        """Restore thresholds from the result of ``to_dict``.

        Args:
            d: The saved dict. If it is invalid or has a newer format, ``ValueError`` is raised.

        >>> best = fbeta.best_threshold([1], [0.9], by=["fr"])
        >>> fbeta.SliceThresholds.from_dict(best.to_dict()) == best
        True
        """
        validate_format(d, THRESHOLD_FORMAT)
        with wrap_deserialization_errors("thresholds"):
            items = (
                (key_from_json(saved["key"]), Threshold.from_dict(saved)) for saved in d["slices"]
            )
            result = cls(items, d["key_names"], bool(d["tuple_keys"]))
            if len(result._thresholds) < len(result):
                raise ValueError("a key is repeated")
            return result

    def _make_table(self) -> ResultTable:
        items = [(key if self._tuple_keys else (key,), fields) for key, fields in self.items()]
        return make_threshold_table(list_key_titles(self._names), items)

    def to_pandas(self) -> Any:
        """Return a data frame with the key columns and the four fields of each ``Threshold``.

        >>> fbeta.best_threshold([1], [0.9], by=["fr"]).to_pandas()["threshold"].tolist()
        [0.9]
        """
        return self._make_table().to_pandas()

    def to_html(self, title: str | None = None) -> str:
        """Return a self-contained page with one row for each key.

        Args:
            title: The heading of the page.

        >>> "0.9" in fbeta.best_threshold([1], [0.9], by=["fr"]).to_html()
        True
        """
        return make_threshold_page(title, self._make_table())

    def __repr__(self) -> str:
        scores = np.nan_to_num([threshold.score for threshold in self.values()], nan=-1)
        return self._make_table().to_truncated_text(scores)
