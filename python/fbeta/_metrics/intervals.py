"""Bootstrap confidence intervals for one model's score and for the difference between two."""

from typing import Any, NamedTuple, overload

from .. import _core
from .._counts.class_lists import list_true_classes
from .._counts.serialization import SerializableCounts
from .._counts.slices import Slices
from .._errors import report_undefined_metric
from .._inputs.group_keys import count_by_keys, split_group_keys
from .._inputs.rows import build_count_input, make_label_policy, make_weight_column
from .._options import ScoreOptions, materialize_iterator, parse_bootstrap_options
from .._types import Average, Beta, ClassWeight, Column, Label, Labels, Missing, ZeroDivision
from .overloads import ABSENT, COUNTS_TYPES, DEFAULT_BETA, get_core_matrix, match_counts_overload


class Interval(NamedTuple):
    """A score and the bounds of its confidence interval."""

    score: float
    low: float
    high: float


class Comparison(NamedTuple):
    """The score of model b minus that of model a, its interval and a two-sided p-value."""

    difference: float
    low: float
    high: float
    p_value: float


@overload
def interval(
    cm: SerializableCounts,
    beta: Beta = 1.0,
    *,
    confidence: float = 0.95,
    resamples: int = 9999,
    seed: Any = None,
    average: Average = "binary",
    pos_label: Label = 1,
    class_weight: ClassWeight = None,
    labels: Labels = None,
    exclude: Any = None,
    zero_division: ZeroDivision = 0.0,
    threads: int | None = None,
) -> Interval: ...
@overload
def interval(
    y_true: Column,
    y_pred: Column,
    beta: Beta = 1.0,
    *,
    confidence: float = 0.95,
    resamples: int = 9999,
    seed: Any = None,
    cluster: Column | None = None,
    average: Average = "binary",
    pos_label: Label = 1,
    class_weight: ClassWeight = None,
    labels: Labels = None,
    exclude: Any = None,
    sample_weight: Column | None = None,
    frequency: Column | None = None,
    zero_division: ZeroDivision = 0.0,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> Interval: ...
def interval(  # type: ignore[misc]
    y_true: Any = ABSENT,
    y_pred: Any = ABSENT,
    beta: Beta = DEFAULT_BETA,
    *,
    confidence: float = 0.95,
    resamples: int = 9999,
    seed: Any = None,
    cluster: Column | None = None,
    average: Average = "binary",
    pos_label: Label = 1,
    class_weight: ClassWeight = None,
    labels: Labels = None,
    exclude: Any = None,
    sample_weight: Column | None = None,
    frequency: Column | None = None,
    zero_division: ZeroDivision = 0.0,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
    cm: Any = ABSENT,
) -> Interval:
    """Return a score with its bootstrap confidence interval.

    Call it as ``interval(y_true, y_pred, beta)`` or ``interval(cm, beta)``.

    Args:
        y_true: See ``fbeta.score``.
        y_pred: See ``fbeta.score``.
        beta: See ``fbeta.score``.
        confidence: The confidence level, strictly between 0 and 1.
        resamples: The number of bootstrap resamples.
        seed: Any seed that ``numpy.random.default_rng`` accepts.
        cluster: A cluster ID for each row, such as an image or a user. Whole clusters are then
            resampled instead of rows.
        average: See ``fbeta.score``.
        pos_label: See ``fbeta.score``.
        class_weight: See ``fbeta.score``.
        labels: See ``fbeta.score``.
        exclude: See ``fbeta.score``.
        sample_weight: See ``fbeta.score``.
        frequency: See ``fbeta.count``.
        zero_division: See ``fbeta.score``.
        ignore: See ``fbeta.score``.
        missing: See ``fbeta.score``.
        multilabel: See ``fbeta.score``.
        threads: See ``fbeta.score``.
        cm: Counts, instead of ``y_true`` and ``y_pred``. ``Slices`` give the interval of their
            total, with each group as a cluster.

    >>> result = fbeta.interval([1, 1, 0, 0] * 100, [1, 0, 0, 0] * 100, seed=0)
    >>> result.low < result.score == 2 / 3 < result.high
    True
    """
    bootstrap = parse_bootstrap_options(confidence, resamples, seed)
    builder = SampleBuilder(
        ScoreOptions(beta, average, pos_label, labels, exclude, class_weight, zero_division)
    )
    row_options = {
        "sample_weight": sample_weight,
        "frequency": frequency,
        "cluster": cluster,
        "ignore": ignore,
        "missing": missing,
        "multilabel": multilabel,
    }
    counts_and_beta = match_counts_overload(y_true, y_pred, beta, cm, **row_options)
    sample, options = (
        builder.build_from_counts(*counts_and_beta)
        if counts_and_beta
        else builder.build_from_rows((y_true, y_pred), beta, bootstrap.seed, threads, row_options)
    )
    (score,) = compute_scores(sample, options)
    return Interval(score, *sample.resample(options, [score], bootstrap, threads))


def compare(
    y_true: Column,
    pred_a: Column,
    pred_b: Column = ABSENT,
    beta: Beta = DEFAULT_BETA,
    *,
    confidence: float = 0.95,
    resamples: int = 9999,
    seed: Any = None,
    cluster: Column | None = None,
    average: Average = "binary",
    pos_label: Label = 1,
    class_weight: ClassWeight = None,
    labels: Labels = None,
    exclude: Any = None,
    sample_weight: Column | None = None,
    frequency: Column | None = None,
    zero_division: ZeroDivision = 0.0,
    ignore: Any = None,
    missing: Missing = "raise",
    multilabel: bool | None = None,
    threads: int | None = None,
) -> Comparison:
    """Return the score of ``pred_b`` minus that of ``pred_a``, with its interval and p-value.

    Call it as ``compare(y_true, pred_a, pred_b, beta)``, or as ``compare(cm_a, cm_b, beta)`` with
    the counts of two models that were scored on different rows. Unless ``labels`` is given, an
    average is over the classes of the truth, and any other prediction is a miss.

    Args:
        y_true: The true labels, or the counts of model a.
        pred_a: The predictions of model a, or the counts of model b if ``y_true`` is counts.
        pred_b: The predictions of model b.
        beta: See ``fbeta.score``.
        confidence: See ``fbeta.interval``.
        resamples: See ``fbeta.interval``.
        seed: See ``fbeta.interval``.
        cluster: See ``fbeta.interval``.
        average: See ``fbeta.score``.
        pos_label: See ``fbeta.score``.
        class_weight: See ``fbeta.score``.
        labels: See ``fbeta.score``.
        exclude: See ``fbeta.score``.
        sample_weight: See ``fbeta.score``.
        frequency: See ``fbeta.count``.
        zero_division: See ``fbeta.score``.
        ignore: See ``fbeta.score``.
        missing: See ``fbeta.score``. With ``"drop"``, a row for which either prediction is missing
            is dropped for both models.
        multilabel: See ``fbeta.score``.
        threads: See ``fbeta.score``.

    >>> truth = [1, 1, 0, 0] * 100
    >>> result = fbeta.compare(truth, [1, 0, 0, 0] * 100, truth, seed=0)
    >>> round(result.difference, 3), result.low > 0, result.p_value
    (0.333, True, 0.0001)
    """
    bootstrap = parse_bootstrap_options(confidence, resamples, seed)
    builder = SampleBuilder(
        ScoreOptions(beta, average, pos_label, labels, exclude, class_weight, zero_division)
    )
    row_options = {
        "sample_weight": sample_weight,
        "frequency": frequency,
        "cluster": cluster,
        "ignore": ignore,
        "missing": missing,
        "multilabel": multilabel,
    }
    # Set only if model b is resampled independently of model a.
    unpaired_b = None
    if counts_and_beta := match_counts_overload(y_true, pred_b, beta, **row_options):
        (counts_a, beta), counts_b = counts_and_beta, pred_a
        if not isinstance(counts_b, COUNTS_TYPES):
            raise TypeError(
                f"pred_a must be counts when y_true is counts, got {type(counts_b).__name__}; "
                "call compare(cm_a, cm_b)"
            )
        sample, options = builder.build_from_counts(counts_a, beta)
        unpaired_b = builder.build_from_counts(counts_b, beta)
        if _have_same_key_types(counts_a, counts_b) and (
            paired_sample := sample.pair_clusters(unpaired_b[0])
        ):
            sample, unpaired_b = paired_sample, None
    else:
        sample, options = builder.build_from_rows(
            (y_true, pred_a, pred_b), beta, bootstrap.seed, threads, row_options
        )
    options = _select_true_classes(sample, options)
    if unpaired_b:
        unpaired_b = unpaired_b[0], _select_true_classes(*unpaired_b)
    scores = compute_scores(sample, options) + (compute_scores(*unpaired_b) if unpaired_b else [])
    return Comparison(
        scores[1] - scores[0], *sample.resample(options, scores, bootstrap, threads, unpaired_b)
    )


def _select_true_classes(sample: _core.BootstrapSample, options: ScoreOptions) -> ScoreOptions:
    """Return ``options`` for the classes of the truth, so that no prediction adds a class."""
    if options.labels is not None or options.average not in ("macro", "micro", "weighted"):
        return options
    all_sums = sample.compute_class_sums()
    # A spurious label of a multilabel row is no miss, so a micro average keeps every label.
    if all_sums[0].multilabel and options.average == "micro":
        return options
    classes = list_true_classes(all_sums[0])
    has_other_classes = any(len(sums.labels) > len(classes) for sums in all_sums)
    return options._replace(labels=classes) if classes and has_other_classes else options


def _have_same_key_types(counts_a: Any, counts_b: Any) -> bool:
    """Return whether both arguments are ``Slices`` in which equal codes mean equal keys."""
    return (
        isinstance(counts_a, Slices)
        and isinstance(counts_b, Slices)
        and counts_a._types == counts_b._types
    )


class SampleBuilder:
    """Builds a bootstrap sample, and the options to score it with, from counts or from rows."""

    def __init__(self, options: ScoreOptions) -> None:
        labels = None if options.labels is None else _core.parse_label_array(options.labels)
        self.options = options._replace(
            labels=labels, exclude=materialize_iterator(options.exclude)
        )

    def _resolve_options(self, beta: Any, fixed_labels: Labels = None) -> ScoreOptions:
        labels = fixed_labels if self.options.labels is None else self.options.labels
        return self.options._replace(measure=beta, labels=labels)

    def build_from_counts(self, cm: Any, beta: Any) -> tuple[_core.BootstrapSample, ScoreOptions]:
        counts = get_core_matrix(cm)
        return counts.to_sample(), self._resolve_options(beta, counts.fixed_labels)

    def build_from_rows(
        self,
        label_columns: tuple[Column, ...],
        beta: Any,
        seed: int,
        threads: int | None,
        row_options: dict[str, Any],
        empty_string_is_missing: bool = False,
    ) -> tuple[_core.BootstrapSample, ScoreOptions]:
        weight = make_weight_column(row_options["sample_weight"], row_options["frequency"])
        policy = make_label_policy(row_options["ignore"], row_options["missing"])
        cluster_columns = (
            []
            if row_options["cluster"] is None
            else split_group_keys(row_options["cluster"]).columns
        )
        count_input = build_count_input(
            label_columns,
            weight,
            policy,
            row_options["multilabel"],
            threads,
            0,
            [(column, "cluster") for column in cluster_columns],
            samplewise=self.options.average == "samples",
            empty_string_is_missing=empty_string_is_missing,
        )
        if self.options.average == "samples":
            count_input = count_input.to_samplewise(self.options.labels, self.options.exclude)
        if not cluster_columns:
            return count_input.count_sample(seed), self._resolve_options(beta)
        sample = count_by_keys(
            cluster_columns,
            "cluster",
            lambda keys: count_input.with_keys(keys, "cluster").count_sample(seed),
        )[0]
        return sample, self._resolve_options(beta)


def compute_scores(sample: _core.BootstrapSample, options: ScoreOptions) -> list[float]:
    """Return the score of each model in ``sample``."""
    results = [sums.score(options) for sums in sample.compute_class_sums()]
    undefined_labels = next((labels for _, labels in results if labels is not None), None)
    if undefined_labels is not None:
        report_undefined_metric(undefined_labels, options.zero_division)
    return [score for score, _ in results]
