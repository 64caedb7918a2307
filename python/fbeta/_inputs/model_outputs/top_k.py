"""``top_k``: the classes with the highest scores in each row."""

from numbers import Integral
from typing import Any, Self

from ... import _core
from ..._libraries import get_column_names, is_sparse
from ..._types import Column, Labels
from ..adapters import adapt_column
from . import device
from .base import ModelOutput
from .score_arrays import (
    adapt_score_matrix,
    adapt_scores,
    is_all_missing,
    make_missing_labels,
    to_canonical_csr,
)


class TopK(ModelOutput):
    _multilabel = True

    def __init__(self, scores: Column, k: int, classes: Any) -> None:
        if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
            raise ValueError(f"k must be an integer from 1 up, got {k!r}")
        super().__init__(scores, classes)
        self.k: int = int(k)

    def _decode_indices(self, argument: str) -> _core.Column:
        self._validate_column_names(argument)
        has_sparse_scores = is_sparse(self.values)
        is_on_device = device.is_device_tensor(self.values)
        scores = (
            to_canonical_csr(self.values, argument)
            if has_sparse_scores
            else self.values
            if is_on_device
            else adapt_score_matrix(self.values, argument)
        )
        if not (has_sparse_scores or is_on_device) and is_all_missing(scores):
            return make_missing_labels((scores.shape[0], self.k), argument)
        if len(scores.shape) != 2 or scores.shape[1] < self.k:
            raise ValueError(
                f"{argument} has shape {scores.shape}; "
                f"top_k needs a row of at least k={self.k} scores for each sample"
            )
        self._validate_class_count(scores.shape[1], argument)
        if has_sparse_scores:
            return _core.select_sparse_top_k(adapt_column(scores, argument), self.k, argument)
        if is_on_device:
            return device.decode_top_k(scores, self.k, argument)
        return _core.make_top_k_column(scores, self.k, argument)

    def _infer_class_names(
        self, label_names: list[str] | None, others: dict[str, Any], argument: str
    ) -> Self:
        names = self._get_alignment_names()
        if names and any(get_column_names(other) == names for other in others.values()):
            # If another argument is an indicator frame with the same columns,
            # the labels are column indices.
            return self._with_values(adapt_scores(self.values, argument))
        return super()._infer_class_names(label_names, others, argument)

    def _to_core_column(self, argument: str) -> Any:
        return _core.wrap_label_sets(super()._to_core_column(argument), False, argument)


def top_k(scores: Column, k: int, *, classes: Labels = None) -> TopK:
    """Wrap ``scores`` as the label set of the ``k`` highest-scoring classes of each row.

    Ties go to the first class. With one true label per row, micro recall is top-k accuracy.

    Args:
        scores: A dense or sparse 2-D matrix with one column per class.
        k: The number of classes to predict per row, from 1 to the number of columns.
        classes: The label of each column, as in ``fbeta.argmax``.

    >>> fbeta.score([0, 1], fbeta.top_k([[5, 9, 1], [7, 2, 4]], 2), float("inf"), average="micro")
    0.5
    """
    return TopK(scores, k, classes)
