"""``at_least``: whether each score reaches its threshold."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Self, SupportsFloat

import numpy as np

from ... import _core
from ..._errors import format_truncated_list
from ..._libraries import get_column_names, is_instance_of, is_sparse
from ..._types import Array, Column, Labels
from ..binarization import is_label_sets
from . import device
from .base import ModelOutput, list_classes, reject_reordered_classes
from .score_arrays import (
    adapt_scores,
    is_all_missing,
    restore_printed_scores,
    round_to_score_dtype,
    select_score_columns,
    to_canonical_csr,
)
from .slice_comparison import SliceComparison, compare_by_slice


class AtLeast(ModelOutput):
    _decoded_dtype = bool

    def __init__(self, scores: Column, threshold: Any, classes: Any) -> None:
        super().__init__(scores, classes)
        is_search_result = isinstance(threshold, tuple) and hasattr(threshold, "threshold")
        #: The column that each threshold is for, unless they are in column order.
        self._threshold_labels: list[Any] | None = threshold.labels if is_search_result else None
        #: Whether the thresholds are also in column order, as those of ``best_threshold`` are.
        self._has_column_order = is_search_result
        result, threshold = (
            (threshold, threshold.threshold) if is_search_result else (None, threshold)
        )
        if isinstance(threshold, Mapping) or is_instance_of(threshold, "pandas", "Series"):
            self._threshold_labels, self._has_column_order = list(threshold.keys()), False
            threshold = [value for _, value in threshold.items()]
        try:
            self._thresholds = np.asarray(threshold).astype(
                np.float64,
                casting="same_kind" if np.asarray(threshold).dtype != object else "unsafe",
            )
        except TypeError, ValueError:
            raise TypeError(
                f"threshold must be a number, or one for each label, got {threshold!r}"
            ) from None
        if (
            self._thresholds.ndim > 1
            or not self._thresholds.size
            or np.isnan(self._thresholds).any()
        ):
            raise ValueError(
                f"threshold must be a number, or one for each label, and not NaN; got {threshold!r}"
            )
        if isinstance(threshold, Integral) and int(threshold) != self._thresholds.item():
            raise ValueError("threshold is an integer past 2**53; rescale the scores")
        # As in numpy 2, a Python number is cast to the dtype of the scores. A threshold
        # from best_threshold is cast only if it is a printed score of that dtype.
        self._is_weak_scalar = type(threshold) in (int, float) and not is_search_result
        self._is_search_result = is_search_result
        self._multilabel = self._thresholds.ndim == 1
        #: Whether two string ``classes`` could name either the two outcomes or two columns.
        self._is_ambiguous = False
        if self.classes is not None and (self._multilabel or len(self.classes) != 2):
            self._use_classes_as_columns()
        elif self.classes is not None:
            self._is_ambiguous = all(isinstance(label, str) for label in self.classes)
        if result is not None and not self._multilabel:
            self._use_result_labels(result)
        self._row_depth = int(self._multilabel)

    def _use_classes_as_columns(self) -> None:
        names = [] if self.classes is None else self.classes.tolist()
        if not all(isinstance(name, str) for name in names):
            raise ValueError(
                "classes names the labels below and above one threshold, as in ('ham', 'spam'), "
                "or gives a string for each column of multilabel scores"
            )
        self._column_names, self.classes, self._multilabel = names, None, True
        if not self._thresholds.ndim:
            self._thresholds = np.full(len(names), self._thresholds)

    def _use_result_labels(self, result: Any) -> None:
        """Predict the labels for which ``best_threshold`` found ``result``."""
        labels = [result.neg_label, result.pos_label]
        if labels == [0, 1]:
            return
        if self.classes is None and result.neg_label is None:
            raise ValueError(
                f"threshold was found on rows that all had pos_label={result.pos_label!r}; "
                f"pass classes=(negative_label, {result.pos_label!r})"
            )
        if self.classes is None:
            self.classes = list_classes(labels)
        elif self.classes[0] == result.pos_label:
            raise ValueError(
                f"classes={self.classes.tolist()} gives low scores the pos_label of threshold; "
                f"pass {result.pos_label!r} second, or leave classes out"
            )

    def _resolve_layout(self, multilabel: bool | None, argument: str) -> Self:
        if not self._is_ambiguous:
            return self
        wrapper = copy.copy(self)
        wrapper._is_ambiguous = False
        has_shape = is_sparse(self.values) or device.is_device_tensor(self.values)
        scores = self.values if has_shape else adapt_scores(self.values, argument)
        if multilabel is not False and scores.shape[1:] == (2,):
            wrapper._use_classes_as_columns()
        return wrapper

    def _to_core_column(self, argument: str) -> Any:
        return super(AtLeast, self._resolve_layout(None, argument))._to_core_column(argument)

    def _select_columns(self, indices: list[int], argument: str) -> Self:
        self._validate_column_names(argument)
        if get_column_names(self.values) is not None:
            wrapper = super()._select_columns(indices, argument)
        else:
            wrapper = self._with_values(select_score_columns(self.values, indices, argument))
        if self._column_names is not None:
            wrapper._column_names = [self._column_names[index] for index in indices]
        if self._multilabel:
            names = self._get_alignment_names()
            thresholds = self._order_thresholds(names, len(indices), argument)
            wrapper._thresholds, wrapper._threshold_labels = thresholds[indices], None
        return wrapper

    def _infer_class_names(
        self, label_names: list[str] | None, others: dict[str, Any], argument: str
    ) -> Self:
        if not self._multilabel:
            return super()._infer_class_names(label_names, others, argument)
        names = self._get_alignment_names()
        if (
            self._threshold_labels is None
            or label_names is None
            or set(names or ()) == set(self._threshold_labels)
        ):
            return self
        # The scores are paired by position with an argument that names the columns.
        wrapper = copy.copy(self)
        wrapper._thresholds = self._order_thresholds(label_names, len(label_names), argument)
        wrapper._threshold_labels = None
        return wrapper

    def _bind_string_classes(
        self, label: str, other: Any, other_argument: str, argument: str
    ) -> Self:
        if is_label_sets(other):
            return self
        raise ValueError(
            f"{other_argument} has strings such as {label!r}, but {argument} gives booleans; "
            "pass classes=(negative_label, positive_label) to at_least"
        )

    def _validate_column_names(self, argument: str) -> None:
        if self._column_names is not None:
            reject_reordered_classes(
                self._column_names, get_column_names(self.values) or [], argument
            )

    def _order_thresholds(self, names: list[Any] | None, column_count: int, argument: str) -> Array:
        """Return the threshold of each of ``column_count`` columns, which may have ``names``."""
        if len(self._thresholds) != column_count:
            raise ValueError(
                f"threshold has {len(self._thresholds)} entries, but {argument} has "
                f"{column_count} columns; pass one number, or one for each column"
            )
        if self._threshold_labels is None:
            return self._thresholds
        index_by_key = {key: index for index, key in enumerate(self._threshold_labels)}
        for columns in (names or (), range(column_count)):
            if index_by_key.keys() == set(columns):
                return self._thresholds[[index_by_key[column] for column in columns]]
        if self._has_column_order and not any(isinstance(name, str) for name in names or ()):
            return self._thresholds
        columns_text = f"the columns {format_truncated_list(names)}" if names else "unnamed columns"
        raise ValueError(
            f"threshold is for {format_truncated_list(self._threshold_labels)}, but {argument} has "
            f"{columns_text}; name them with classes= or a frame, "
            "or pass a list of thresholds in column order"
        )

    def _round_thresholds(self, thresholds: Array, dtype_code: str) -> Array:
        """Return ``thresholds`` rounded as for a comparison with scores of ``dtype_code``."""
        thresholds = np.atleast_1d(thresholds)
        if dtype_code in "iO" and ((abs(thresholds) >= 2**53) & (abs(thresholds) <= 2**64)).any():
            raise ValueError(
                "threshold is 2**53 or more in magnitude, where integer scores cannot be compared "
                "exactly; rescale the scores"
            )
        if self._is_weak_scalar:
            return round_to_score_dtype(thresholds, dtype_code)
        if self._is_search_result:
            return restore_printed_scores(thresholds, dtype_code)
        return np.ascontiguousarray(thresholds)

    def _decode_indices(self, argument: str) -> _core.Column:
        self._validate_column_names(argument)
        has_sparse_scores = is_sparse(self.values)
        is_on_device = device.is_device_tensor(self.values)
        scores = (
            to_canonical_csr(self.values, argument)
            if has_sparse_scores
            else self.values
            if is_on_device
            else adapt_scores(self.values, argument)
        )
        thresholds = self._thresholds
        if self._multilabel:
            if (
                not (has_sparse_scores or is_on_device)
                and len(thresholds) > 1
                and is_all_missing(scores)
            ):
                scores = np.full((scores.shape[0], len(thresholds)), np.nan)
            if len(scores.shape) != 2:
                raise ValueError(
                    f"threshold has {len(thresholds)} entries, but {argument} has shape "
                    f"{scores.shape}; pass one number, or 2-D scores with a column for each"
                )
            if self._column_names and len(self._column_names) != scores.shape[1]:
                raise ValueError(
                    f"classes must name each of the {scores.shape[1]} columns of {argument}"
                )
            thresholds = self._order_thresholds(
                self._get_alignment_names(), scores.shape[1], argument
            )
        if has_sparse_scores:
            return self._compare_sparse(scores, thresholds, argument)
        if is_on_device:
            thresholds = self._round_thresholds(thresholds, device.get_dtype_code(scores))
            scores, thresholds = (
                device.decode_at_least(scores, thresholds, argument),
                np.ones(len(thresholds)),
            )
        else:
            thresholds = self._round_thresholds(thresholds, _core.get_dtype_code(scores))
        return _core.make_at_least_column(scores, thresholds, self._multilabel, argument)

    def _compare_sparse(self, matrix: Any, thresholds: Array, argument: str) -> _core.Column:
        """Return the indicators of the stored scores of a CSR ``matrix``."""
        if (thresholds <= 0).any():
            raise ValueError(
                f"threshold must be above 0, since {argument} is sparse and an entry that is not "
                "stored is never predicted"
            )
        thresholds = self._round_thresholds(thresholds, _core.get_dtype_code(matrix.data))
        indicators = matrix.data >= (thresholds[matrix.indices] if self._multilabel else thresholds)
        if (is_missing := np.isnan(matrix.data)).any():
            indicators = np.where(is_missing, np.nan, indicators)
        return _core.Column.from_csr(
            matrix.shape, matrix.indptr, matrix.indices, indicators, argument
        )

    def _to_engine_expression(self, narwhals: Any, column_name: str, dtype: Any) -> Any:
        # An engine rounds Float16 and decimal scores differently, so they are compared here.
        dtype_codes = {narwhals.Float32: "f", narwhals.Float64: "d"}
        dtype_code = "i" if dtype.is_integer() else dtype_codes.get(type(dtype))
        if self._multilabel or dtype_code is None:
            return None
        scores = narwhals.col(column_name).cast(narwhals.Float64)
        (threshold,) = self._round_thresholds(self._thresholds, dtype_code).tolist()
        return narwhals.when(~scores.is_nan()).then(scores >= threshold)


class AtLeastBySlice(AtLeast):
    """``at_least`` of a table's column, with a threshold for each key of some other columns."""

    def __init__(self, name: str, thresholds: Any, by: Any, classes: Any) -> None:
        self.key_names = list(by) if isinstance(by, (list, tuple)) else [by]
        if not self.key_names or not all(isinstance(key, str) for key in self.key_names):
            raise TypeError(
                f"scores is the column name {name!r}, so by must be the name of a column or a "
                "list of names"
            )
        is_tuple = isinstance(thresholds, Mapping) and isinstance(next(iter(thresholds), 0), tuple)
        self._comparison = SliceComparison(thresholds, self.key_names, is_tuple)
        super().__init__(name, self._comparison.decision_threshold, classes)
        self._decisions = AtLeast(name, self._comparison.decision_threshold, classes)

    def compare(self, key_columns: Sequence[Column], is_optional: Array | None = None) -> AtLeast:
        """Return the decisions for the scores in ``values``. See ``SliceComparison.compare``."""
        decisions = self._comparison.compare(self.values, key_columns, is_optional)
        return self._decisions._with_values(decisions)

    def _decode_indices(self, argument: str) -> _core.Column:
        raise TypeError(
            f"{argument} has at_least with column names in by=, which works only as the y_pred or "
            "y_true of count_table and compare_tables, outside any other wrapper"
        )

    def _to_engine_expression(self, narwhals: Any, column_name: str, dtype: Any) -> None:
        """Return ``None``: the keys are matched here, as for every other source."""


def at_least(
    scores: Column,
    threshold: SupportsFloat | Iterable[Any],
    *,
    by: Column | None = None,
    classes: Labels = None,
) -> AtLeast:
    """Wrap ``scores`` as ``scores >= threshold``, for use in place of labels.

    Without ``by``, nothing is copied. A NaN score is missing.

    Args:
        scores: One score per row, or 2-D scores with one column per label. For
            ``fbeta.count_table`` and ``fbeta.compare_tables``, the name of a column.
        threshold: A number; a sequence or mapping with one number per column, which makes
            ``scores`` multilabel; or a result of ``best_threshold``.
        by: The group key of each row, as in ``fbeta.count_by``. ``threshold`` is then a mapping
            from key to threshold, such as ``SliceThresholds``, and the scores are compared at once.
            If ``scores`` is a column name, it is the name of the key column, or several names.
        classes: ``(negative_label, positive_label)``, or the name of each column of multilabel
            ``scores``.

    >>> decided = fbeta.at_least([0.7, 0.2], 0.5, classes=["ham", "spam"])
    >>> fbeta.score(["spam", "ham"], decided, pos_label="spam")
    1.0
    >>> table = {"label": [1, 0], "score": [0.4, 0.4], "country": ["DE", "FR"]}
    >>> decided = fbeta.at_least("score", {"DE": 0.3, "FR": 0.5}, by="country")
    >>> fbeta.score(fbeta.count_table(table, y_pred=decided))
    1.0
    """
    if by is not None and isinstance(scores, str):
        return AtLeastBySlice(scores, threshold, by, classes)
    if by is not None:
        return AtLeast(*compare_by_slice(scores, threshold, by), classes)
    if hasattr(threshold, "_tuple_keys"):
        raise ValueError("threshold has one value for each slice; pass the key of each row as by=")
    return AtLeast(scores, threshold, classes)
