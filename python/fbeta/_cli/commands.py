"""What each command computes. ``options`` has only the options that were given or have defaults."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import fbeta

from .._metrics.auto_average import resolve_average
from .._options import ScoreOptions
from .._reports.row_notes import make_row_notes
from .._tables.count_table import TableCounts, build_table_query, count_query
from .._tables.label_validation import reject_absent_labels
from .gate_arguments import build_gate_arguments
from .label_formats import Options, reject_misread_label_sets, wrap_label_columns
from .row_files import write_rows

_QUERY_OPTIONS = (
    "y_true",
    "y_pred",
    "y_score",
    "by",
    "sample_weight",
    "frequency",
    "labels",
    "ignore",
    "missing",
    "multilabel",
    "threads",
)


class Output(NamedTuple):
    text: str
    to_dict: Callable[[], dict[str, Any]]
    to_html: Callable[[], str]
    passed: bool = True


def _select_options(options: Options, *names: str) -> Options:
    return {name: options[name] for name in names if name in options}


def _count_source(options: Options, *other_names: str) -> TableCounts:
    query = build_table_query(**_select_options(options, *_QUERY_OPTIONS, *other_names))
    return count_query(
        options["source"], query, **_select_options(options, "truth", "on", "progress", "dtypes")
    )


def _get_average(options: Options) -> Any:
    return options.get("average", "binary" if "pos_label" in options else "auto")


def run_report(options: Options) -> Output:
    if "by" not in options and "min_rows" in options:
        raise ValueError("--min-rows hides small slices, so it needs --by")
    counts, duplicate_counts = _count_source(wrap_label_columns(options))
    total = counts.total() if "by" in options else counts
    beta, labels = options["beta"], options.get("labels")
    sums = [total._counts.compute_class_sums(selected=False)]
    reject_misread_label_sets(options, sums)
    reject_absent_labels(labels, sums)
    resolved = resolve_average(
        ScoreOptions(beta, _get_average(options), options.get("pos_label", 1), labels), sums
    )
    average, labels = resolved.average, resolved.labels
    notes = make_row_notes(total.dropped, duplicate_counts, {"source": total._counts}, labels)
    class_options: Options = _select_options(options, "exclude", "zero_division") | {
        "labels": labels
    }
    score_options: Options = class_options | {"average": average, "pos_label": resolved.pos_label}
    bootstrap_options = _select_options(options, "confidence", "resamples", "seed")
    score = fbeta.score(total, beta, **score_options)
    summary: Options = {"score": score, "average": average}
    title = f"{average} F{beta:g} {score:.4f}"
    if "confidence" in options:
        _, summary["low"], summary["high"] = fbeta.interval(
            total, beta, **score_options, **bootstrap_options
        )
        title += f" ({summary['low']:.4f} to {summary['high']:.4f})"
    if (minimum := options.get("fail_under")) is not None:
        summary["passed"] = score >= minimum
        title = (
            f"Passed: {title} reaches {minimum:g}"
            if summary["passed"]
            else f"Failed: {title} is below {minimum:g}"
        )
    reports: list[Any] = [fbeta.report(total, beta, **class_options)]
    if "by" in options:
        reports.insert(
            0,
            counts.report(
                beta, **score_options, **bootstrap_options, **_select_options(options, "min_rows")
            ),
        )
    return Output(
        "\n\n".join(["\n".join([title, *notes.format_lines()]), *map(repr, reports)]),
        lambda: _replace_non_finite(
            summary
            | {"row_notes": notes.to_dict()}
            | {name: value for report in reports for name, value in report.to_dict().items()}
        ),
        lambda: reports[0].to_html(title[0].upper() + title[1:]),
        summary.get("passed", True),
    )


def _replace_non_finite(value: Any) -> Any:
    """Return ``value`` with ``None`` for each NaN and infinity, which JSON lacks."""
    if isinstance(value, dict):
        return {name: _replace_non_finite(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_replace_non_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def run_compare(options: Options) -> Output:
    result = fbeta.compare_tables(
        **build_gate_arguments(options) | {"average": _get_average(options)}
    )
    reject_misread_label_sets(options, result._compute_class_sums())
    if "changed_rows" in options:
        write_rows(options["changed_rows"], result.get_changed_rows())
    return Output(repr(result), result.to_dict, result.to_html, result.passed)


def run_threshold(options: Options) -> Output:
    counts, duplicate_counts = _count_source(options, "pos_label")
    result = fbeta.best_threshold(
        counts, **_select_options(options, "beta", "min_precision", "min_recall", "confidence")
    )
    if isinstance(result, fbeta.Threshold):
        text = "\n".join(f"{name:<10} {value}" for name, value in result._asdict().items())
    else:
        text = repr(result)
    dropped_count = sum(
        group.dropped for group in (counts.values() if "by" in options else [counts])
    )
    notes = make_row_notes(dropped_count, duplicate_counts, {}, None)
    return Output(
        "\n".join([*notes.format_lines(), text]),
        lambda: result.to_dict() | {"row_notes": notes.to_dict()},
        result.to_html,
    )


COMMANDS = {"report": run_report, "compare": run_compare, "threshold": run_threshold}
