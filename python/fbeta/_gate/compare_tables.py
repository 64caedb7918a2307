"""``compare_tables``: a paired comparison of two models on all rows and on each slice."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from .. import _core
from .._counts.batch_options import EmptyStringPolicy
from .._counts.task import CountTask
from .._inputs.group_index import factorize_key_columns
from .._inputs.rows import make_label_policy, make_weight_column
from .._inputs.wrapper import unwrap_values
from .._metrics.auto_average import resolve_average
from .._metrics.intervals import SampleBuilder, compute_scores
from .._options import BootstrapOptions, ScoreOptions, parse_bootstrap_options, validate_count
from .._reports.formatting import format_measure_name
from .._tables.column_types import Dtypes
from .._tables.count_table import open_progress_bar
from .._tables.join import ColumnSpec, JoinedRows
from .._tables.label_validation import reject_absent_labels, validate_predicted_labels
from .._tables.loading import LoadTask
from .._tables.query import list_names
from .._types import Array, Average, Beta, ClassWeight, Label, Labels, Missing, ZeroDivision
from .comparison_report import MODEL_NAMES, ComparisonReport, GateSettings
from .holm import adjust_p_values

#: If resamples are added, the least p-value becomes this many times smaller than Holm's threshold.
_P_VALUE_RESOLUTION = 4
_ALL_ROWS = slice(None)


def compare_tables(
    truth: Any,
    baseline: Any,
    candidate: Any,
    *,
    on: str | Sequence[str],
    by: str | Sequence[str] | None = None,
    y_true: Any = "label",
    y_pred: Any = "prediction",
    beta: Beta = 1.0,
    average: Average | Literal["auto"] = "binary",
    margin: float = 0.0,
    min_rows: int = 30,
    confidence: float = 0.95,
    resamples: int = 9999,
    seed: Any = 0,
    cluster: str | Sequence[str] | None = None,
    pos_label: Label = 1,
    class_weight: ClassWeight = None,
    labels: Labels = None,
    exclude: Any = None,
    sample_weight: str | None = None,
    frequency: str | None = None,
    zero_division: ZeroDivision = 0.0,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    dtypes: Dtypes = None,
    progress: Any = False,
    threads: int | None = None,
) -> ComparisonReport:
    """Test whether ``candidate`` is worse than ``baseline``, on all rows or on any slice.

    Each row of the result is ``fbeta.compare`` on the rows of one slice. A row has regressed if
    ``difference < -margin`` and its Holm-adjusted p-value is below ``1 - confidence``.

    Args:
        truth: The source of the true labels, of any kind that ``fbeta.count_table`` joins.
        baseline: The source of the predictions of the current model.
        candidate: The source of the predictions of the new model.
        on: See ``fbeta.count_table``.
        by: The name of the column to slice by, or several names. It is read from the first of the
            three sources that has it, as are ``cluster`` and the weights.
        y_true: See ``fbeta.count_table``.
        y_pred: The name of the column of predictions in both ``baseline`` and ``candidate``.
        beta: See ``fbeta.score``.
        average: See ``fbeta.score``. ``"auto"`` is ``"binary"`` if the truth has only 0 and 1,
            and otherwise ``"macro"``. If the truth is binary, a prediction that is neither class
            is scored as not ``pos_label``, and the result counts such rows.
        margin: The largest drop in the score that is acceptable.
        min_rows: Slices with fewer rows are listed but not tested.
        confidence: The level of the intervals. Equal models pass at least this often.
        resamples: See ``fbeta.interval``. More are drawn for a p-value if this many could not
            reach significance among so many slices.
        seed: See ``fbeta.interval``. It is fixed by default, so that a rerun agrees.
        cluster: The name of a column of cluster ids, or several names. See ``fbeta.interval``.
        pos_label: See ``fbeta.score``.
        class_weight: See ``fbeta.score``.
        labels: See ``fbeta.score``.
        exclude: See ``fbeta.score``.
        sample_weight: See ``fbeta.count_table``.
        frequency: See ``fbeta.count_table``.
        zero_division: See ``fbeta.score``.
        ignore: See ``fbeta.score``.
        missing: See ``fbeta.compare``. It also decides about an id that a source lacks.
        multilabel: See ``fbeta.score``.
        dtypes: See ``fbeta.count_table``. It applies to every source that a column is read from.
        progress: See ``fbeta.count_table``.
        threads: See ``fbeta.score``.

    >>> truth = {"id": range(100), "label": [0, 1] * 50}
    >>> old = {"id": range(100), "prediction": [0, 1] * 50}
    >>> new = {"id": range(100), "prediction": [0, 1, 0, 0] * 25}
    >>> result = fbeta.compare_tables(truth, old, new, on="id")
    >>> result.passed, result["difference"].round(3)
    (False, array([-0.333]))
    """
    if isinstance(margin, bool) or not isinstance(margin, Real) or not 0 <= float(margin) <= 1:
        raise ValueError(f"margin must be a number from 0 to 1, got {margin!r}")
    validate_count(min_rows, "min_rows")
    bootstrap = parse_bootstrap_options(confidence, resamples, seed)
    policy, weight = (
        make_label_policy(ignore, missing),
        make_weight_column(sample_weight, frequency),
    )
    labels = None if labels is None else _core.parse_label_array(labels).tolist()
    key_specs = [ColumnSpec(name, "by") for name in list_names(by)]
    specs = [
        *map(ColumnSpec, [y_true, y_pred, y_pred], ["y_true", "pred_a", "pred_b"], strict=True),
        *([ColumnSpec(*weight)] if weight else []),
        *(ColumnSpec(name, "cluster") for name in list_names(cluster)),
        *key_specs,
    ]
    with open_progress_bar(progress) as bar:
        sources = {"truth": truth, "baseline": baseline, "candidate": candidate}
        rows = JoinedRows(
            sources,
            specs,
            3,
            on,
            LoadTask([], policy, labels, pos_label, multilabel, threads),
            bar,
            dtypes,
        )
    task = CountTask(
        rows.policy,
        labels,
        multilabel,
        threads,
        weight and weight.argument_name,
        empty_strings=EmptyStringPolicy.for_table(labels, policy),
    )
    with rows.name_ids_in_errors():
        matrices = _count_models(rows, task)
    sums = [matrix._counts.compute_class_sums(selected=False) for matrix in matrices]
    for name, model_sums in zip(MODEL_NAMES, sums, strict=True):
        validate_predicted_labels(model_sums, labels, name)
    reject_absent_labels(labels, sums)
    options = resolve_average(
        ScoreOptions(beta, average, pos_label, labels, exclude, class_weight, zero_division), sums
    )
    comparer = _SliceComparer(rows, task, SampleBuilder(options))
    keys, slice_rows = _split_slices(rows, range(len(specs) - len(key_specs), len(specs)))
    results = [
        comparer.compare(_ALL_ROWS, bootstrap, 0),
        *(comparer.compare(indices, bootstrap, min_rows) for indices in slice_rows),
    ]
    columns = dict(
        zip(_SliceResult._fields, map(np.array, zip(*results, strict=True)), strict=True)
    )
    is_worse = columns["difference"] < -float(margin)
    _refine_p_values(columns["p_value"], is_worse, [_ALL_ROWS, *slice_rows], comparer, bootstrap)
    columns["adjusted_p_value"] = adjust_p_values(columns["p_value"])
    columns["regressed"] = is_worse & (columns["adjusted_p_value"] < round(1 - confidence, 15))
    return ComparisonReport(
        [unwrap_values(spec) for spec, _ in key_specs],
        keys,
        columns,
        GateSettings(
            format_measure_name(beta),
            options.average,
            float(margin),
            float(confidence),
            int(min_rows),
        ),
        [
            matrix._make_report(beta, options.labels, comparer.builder.options.exclude)
            for matrix in matrices
        ],
        rows.duplicate_counts,
        options.labels,
    )


def _count_models(rows: JoinedRows, task: CountTask) -> list[Any]:
    """Return the confusion matrices of the baseline and of the candidate, over all rows."""
    truth, weights = rows.gather(0), [rows.gather(3)] if task.weight else []
    matrices = [task([truth, rows.gather(index), *weights]) for index in (1, 2)]
    for matrix in matrices:
        matrix._counts.validate_not_empty(False)
    return matrices


def _split_slices(
    rows: JoinedRows, key_indices: range
) -> tuple[list[tuple[Any, ...]], list[Array]]:
    """Return the key of each slice, in key order, and the joined rows of each."""
    if not key_indices:
        return [], []
    group_indices, keys = factorize_key_columns(list(map(rows.gather, key_indices)), True)
    row_order = np.argsort(group_indices.astype(np.min_scalar_type(len(keys))), kind="stable")
    return keys, np.split(row_order, np.bincount(group_indices).cumsum()[:-1])


class _SliceResult(NamedTuple):
    rows: int = 0
    baseline: float = math.nan
    candidate: float = math.nan
    difference: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p_value: float = math.nan


class _SliceComparer(NamedTuple):
    """Runs the paired comparison of ``fbeta.compare`` on some of the joined rows."""

    rows: JoinedRows
    task: CountTask
    builder: SampleBuilder

    def compare(self, joined_rows: Any, bootstrap: BootstrapOptions, min_rows: int) -> _SliceResult:
        values_by_argument: dict[str, list[Any]] = {}
        for index, column in enumerate(self.rows.columns):
            if column.argument != "by":
                values_by_argument.setdefault(column.argument, []).append(
                    self.rows.gather(index, joined_rows)
                )
        clusters = values_by_argument.pop("cluster", [])
        values = {argument: column for argument, (column,) in values_by_argument.items()}
        task, beta = self.task, self.builder.options.measure
        row_options = {
            "sample_weight": values.get("sample_weight"),
            "frequency": values.get("frequency"),
            "cluster": tuple(clusters) or None,
            "ignore": task.policy.ignore or None,
            "missing": task.policy.missing,
            "multilabel": task.multilabel,
        }
        label_columns = values["y_true"], values["pred_a"], values["pred_b"]
        sample, options = self.builder.build_from_rows(
            label_columns,
            beta,
            bootstrap.seed,
            task.threads,
            row_options,
            task.empty_strings.labels_missing,
        )
        sums = sample.compute_class_sums()[0]
        if not (row_count := sums.row_count) or not (sums.multilabel or sums.get_support().any()):
            return _SliceResult(row_count)
        scores = compute_scores(sample, options)
        result = _SliceResult(row_count, scores[0], scores[1], scores[1] - scores[0])
        has_one_cluster = bool(clusters) and all(codes.min() == codes.max() for codes in clusters)
        if row_count < min_rows or (has_one_cluster and joined_rows is not _ALL_ROWS):
            return result
        low, high, p_value = sample.resample(options, scores, bootstrap, task.threads)
        return result._replace(low=low, high=high, p_value=p_value)


def _refine_p_values(
    p_values: Array,
    is_worse: Array,
    slice_rows: list[Any],
    comparer: _SliceComparer,
    bootstrap: BootstrapOptions,
) -> None:
    """Recompute, in place, the ``p_values`` that only more resamples could make significant."""
    holm_threshold = (1 - bootstrap.confidence) / max(int(np.sum(~np.isnan(p_values))), 1)
    least_p_value = 1 / (1 + bootstrap.resamples)
    if least_p_value < holm_threshold * (1 - 1e-9):
        return
    larger = bootstrap._replace(resamples=math.ceil(_P_VALUE_RESOLUTION / holm_threshold))
    # More than 10 permutations as extreme as the data rule out a p-value below least_p_value.
    for index in np.flatnonzero(is_worse & (p_values <= 11 * least_p_value)).tolist():
        p_values[index] = comparer.compare(slice_rows[index], larger, 0).p_value
