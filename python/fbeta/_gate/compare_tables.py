"""``compare_tables``: a paired comparison of two models on all rows and on each slice."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np

from .. import _core
from .._counts.batch_options import EmptyStringPolicy
from .._counts.class_lists import list_true_classes
from .._counts.task import CountTask
from .._errors import prefix_errors
from .._inputs.rows import make_label_policy, make_weight_column
from .._metrics.auto_average import resolve_average
from .._options import ScoreOptions, materialize_iterator, parse_bootstrap_options, validate_count
from .._reports.formatting import format_measure_name
from .._reports.row_notes import make_row_notes
from .._tables.column_types import Dtypes
from .._tables.label_validation import reject_absent_labels, validate_predicted_labels
from .._tables.loading import LoadTask
from .._types import Average, Beta, ClassWeight, Label, Labels, Missing, ZeroDivision
from .changed_rows import ChangedRows
from .comparison_report import MODEL_NAMES, ComparisonReport
from .inputs import GateInputs, load_gate_inputs
from .model_pair import ModelPair
from .verdicts import (
    COVERAGE_MEASURE,
    ErrorBudget,
    GateSettings,
    ResultColumns,
    concatenate_columns,
    decide_results,
)


def compare_tables(
    truth: Any,
    baseline: Any = None,
    candidate: Any = None,
    *,
    on: str | Sequence[str] | None = None,
    by: str | Sequence[str] | None = None,
    by_each: str | Sequence[str] | None = None,
    include: str | Sequence[str] | None = None,
    y_true: Any = "label",
    y_pred: Any = "prediction",
    beta: Beta = 1.0,
    average: Average | Literal["auto"] = "binary",
    margin: float = 0.0,
    min_detectable_drop: float = 0.05,
    min_rows: int = 30,
    per_class: bool = False,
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

    The verdict is ``"failed"`` if a score is significantly more than ``margin`` below the
    baseline's, ``"passed"`` if the data rule out a drop of ``margin + min_detectable_drop`` on all
    rows and in the share of answered rows, and otherwise ``"inconclusive"``. Unless ``labels`` is
    given, both models are averaged over the classes in the truth of each slice.

    Args:
        truth: The source of the true labels, of any kind that ``fbeta.count_table`` joins. If
            it is the only source, it has the predictions of both models too.
        baseline: The source of the predictions of the current model or, without ``candidate``, of
            both models.
        candidate: The source of the predictions of the new model.
        on: See ``fbeta.count_table``. It is optional with one source.
        by: The name of the column to slice by, or several names. It is read from the first of the
            sources that has it, as are ``by_each``, ``include``, ``cluster`` and the weights.
        by_each: The names of columns to slice by separately, in place of ``by``. A numeric column
            of more than 20 distinct values is cut at its quartiles, into ranges such as
            ``"1 to 25"``. The key columns of the result are ``column`` and ``value``.
        include: The names of columns to add to ``result.get_changed_rows()``.
        y_true: See ``fbeta.count_table``.
        y_pred: The name of the column of predictions in both ``baseline`` and ``candidate``, or a
            tuple with the baseline's and the candidate's. Each may be inside a wrapper.
        beta: See ``fbeta.score``.
        average: See ``fbeta.score``. ``"auto"`` is ``"binary"`` if the truth has only 0 and 1,
            and otherwise ``"macro"``. If the truth is binary, a prediction that is neither class
            is scored as not ``pos_label``, and the result counts such rows.
        margin: The largest drop in the score that is acceptable.
        min_detectable_drop: A candidate that is worse on all rows by this much more than
            ``margin`` passes at most ``1 - confidence`` of runs.
        min_rows: Slices with fewer rows, and classes with fewer true rows, are not tested.
        per_class: Whether the score of each class is tested too, and so can fail the gate.
        confidence: The level of the one-sided bounds ``low`` and ``high``. A candidate that is
            nowhere worse by more than ``margin`` fails at most ``1 - confidence`` of runs.
        resamples: It has no effect, since the distribution of each test is computed, not sampled.
        seed: It has no effect, since the result is deterministic.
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
    >>> result["result"][0], result["difference"].round(3)
    ('regressed', array([-0.333]))

    One source with a column for each model needs no id:

    >>> table = truth | {"old": old["prediction"], "new": new["prediction"], "length": range(100)}
    >>> result = fbeta.compare_tables(table, y_pred=("old", "new"), by_each=["length"])
    >>> result["value"].tolist()
    [None, '0 to 24', '25 to 49', '50 to 74', '75 to 99']
    """
    _validate_score_change(margin, "margin")
    _validate_score_change(min_detectable_drop, "min_detectable_drop")
    validate_count(min_rows, "min_rows")
    parse_bootstrap_options(confidence, resamples, seed)
    policy = make_label_policy(ignore, missing)
    labels = None if labels is None else _core.parse_label_array(labels).tolist()
    inputs = load_gate_inputs(
        {"truth": truth, "baseline": baseline, "candidate": candidate},
        LoadTask([], policy, labels, pos_label, multilabel, threads),
        on=on,
        y_true=y_true,
        y_pred=y_pred,
        weight=make_weight_column(sample_weight, frequency),
        cluster=cluster,
        by=by,
        by_each=by_each,
        include=include,
        dtypes=dtypes,
        progress=progress,
    )
    task = CountTask(
        inputs.rows.policy,
        labels,
        multilabel,
        threads,
        inputs.weight and inputs.weight.argument_name,
        empty_strings=EmptyStringPolicy.for_table(labels, policy),
    )
    matrices = _count_models(inputs, task)
    exclude = materialize_iterator(exclude)
    sums = _compute_validated_sums(matrices, labels)
    options = resolve_average(
        ScoreOptions(beta, average, pos_label, labels, exclude, class_weight, zero_division), sums
    )
    options = _add_unscored_entries(options, sums)
    settings = GateSettings(
        format_measure_name(beta),
        options.average,
        float(margin),
        float(confidence),
        int(min_rows),
        float(min_detectable_drop),
        bool(per_class),
        inputs.clusters is not None,
    )
    pair = ModelPair(inputs, task, options, settings)
    may_lack_answers = _may_lack_answers(matrices, task, options)
    numbers, classes, coverage = _run_tests(pair, inputs, settings, may_lack_answers)
    # Only the counts of these reports are read, and a mapping need not list unscored classes.
    report_beta = 1.0 if isinstance(beta, Mapping) else beta
    return ComparisonReport(
        inputs.key_names,
        [key for slicing in inputs.slicings for key in slicing.keys],
        numbers,
        settings,
        [matrix._make_report(report_beta, options.labels, exclude) for matrix in matrices],
        inputs.rows.duplicate_counts,
        options.labels,
        classes=classes,
        coverage=coverage,
        source_names=inputs.source_names,
        changed_rows=ChangedRows(inputs, pair.changes, task),
    )


def _validate_score_change(value: Any, name: str) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ValueError(f"{name} must be a number from 0 to 1, got {value!r}")


def _count_models(inputs: GateInputs, task: CountTask) -> list[Any]:
    """Return the confusion matrices of the baseline and of the candidate, over all rows."""
    truth, *predictions = inputs.label_columns
    weights = [inputs.weight.values] if inputs.weight else []
    matrices = []
    for name, prediction in zip(MODEL_NAMES, predictions, strict=True):
        with inputs.rows.name_ids_in_errors(), prefix_errors(name):
            matrices.append(task([truth, prediction, *weights]))
            matrices[-1]._counts.validate_not_empty(False)
    return matrices


def _compute_validated_sums(matrices: list[Any], labels: Any) -> list[_core.ClassSums]:
    sums = [matrix._counts.compute_class_sums(selected=False) for matrix in matrices]
    for name, model_sums in zip(MODEL_NAMES, sums, strict=True):
        validate_predicted_labels(model_sums, labels, name)
    reject_absent_labels(labels, sums)
    return sums


def _add_unscored_entries(options: ScoreOptions, sums: list[_core.ClassSums]) -> ScoreOptions:
    """Add to a per-class ``beta`` and ``class_weight`` the classes that no true row has.

    The core requires an entry for each predicted class, but does not score these classes.
    """
    if options.labels is not None or options.average not in ("macro", "weighted"):
        return options
    classes = set().union(*(model_sums.labels.tolist() for model_sums in sums))
    entries = dict.fromkeys(classes.difference(*map(list_true_classes, sums)), 1.0)
    measure, class_weight = (
        {**entries, **value} if isinstance(value, Mapping) else value
        for value in (options.measure, options.class_weight)
    )
    return options._replace(measure=measure, class_weight=class_weight)


def _may_lack_answers(matrices: list[Any], task: CountTask, options: ScoreOptions) -> bool:
    """Return whether the ``matrices`` leave it possible that a model did not answer a row."""
    counts = dict(zip(MODEL_NAMES, (matrix._counts for matrix in matrices), strict=True))
    notes = make_row_notes(0, {}, counts, options.labels)
    return (
        task.policy.missing != "raise"
        or any(notes.unanswered.values())
        or (options.average == "binary" and any(notes.invalid.values()))
    )


def _run_tests(
    pair: ModelPair, inputs: GateInputs, settings: GateSettings, may_lack_answers: bool
) -> tuple[ResultColumns, ResultColumns, ResultColumns | None]:
    """Return the results of all rows and the slices, of the classes, and of the coverage."""
    overall, slices = pair.compare_slices(None), list(map(pair.compare_slices, inputs.slicings))
    class_labels, classes = pair.compare_classes()
    coverage = pair.compare_coverage() if may_lack_answers else None
    budget = ErrorBudget([*slices, classes, *filter(None, [coverage])])
    numbers = concatenate_columns(
        [
            decide_results(overall, budget, settings, is_overall=True),
            *(
                decide_results(tests, budget, settings, min_rows=max(settings.min_rows, 1))
                for tests in slices
            ),
        ]
    )
    for bound in ("low", "high"):
        numbers[bound][numbers["result"] == "not tested"] = np.nan
    min_class_rows = settings.min_rows if settings.per_class else np.inf
    return (
        numbers,
        {"label": np.fromiter(class_labels, object, len(class_labels))}
        | decide_results(classes, budget, settings, min_rows=min_class_rows),
        None
        if coverage is None
        else decide_results(coverage, budget, settings._replace(measure=COVERAGE_MEASURE)),
    )
