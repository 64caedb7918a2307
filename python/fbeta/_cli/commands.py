"""What each command computes. ``options`` has only the options that were given or have defaults."""

from collections.abc import Callable
from typing import Any, NamedTuple

import fbeta

from .._metrics.auto_average import resolve_average
from .._options import ScoreOptions, validate_count
from .._reports.json_values import to_json_value
from .._reports.row_notes import make_row_notes
from .._tables.count_table import TableCounts, build_table_query, count_query
from .._tables.label_validation import reject_absent_labels
from .gate_arguments import build_gate_arguments
from .label_formats import Options, reject_misread_label_sets, wrap_label_columns
from .minimum_scores import check_class_minimum, check_slice_minimum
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
    verdict: str = "passed"
    to_markdown: Callable[[], str] | None = None


def _select_options(options: Options, *names: str) -> Options:
    return {name: options[name] for name in names if name in options}


def _count_source(options: Options, *other_names: str) -> TableCounts:
    query = build_table_query(**_select_options(options, *_QUERY_OPTIONS, *other_names))
    return count_query(
        options["source"], query, **_select_options(options, "truth", "on", "progress", "dtypes")
    )


def _get_average(options: Options) -> Any:
    return options.get("average", "binary" if "pos_label" in options else "auto")


def _validate_report_options(options: Options) -> None:
    if "by" not in options:
        if "fail_under_slice" in options:
            raise ValueError("--fail-under-slice sets a minimum for each slice, so it needs --by")
        if "min_rows" in options and "fail_under_class" not in options:
            raise ValueError(
                "--min-rows skips small slices or classes, so it needs --by or --fail-under-class"
            )
    validate_count(options.get("min_rows", 0), "min_rows")
    for name in ("fail_under_slice", "fail_under_class"):
        if not 0 <= options.get(name, 0) <= 1:
            raise ValueError(
                f"--{name.replace('_', '-')} must be a number from 0 to 1, got {options[name]}"
            )


def run_report(options: Options) -> Output:
    _validate_report_options(options)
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
        title += f" {'reaches' if summary['passed'] else 'is below'} {minimum:g}"
    reports: list[Any] = [fbeta.report(total, beta, **class_options)]
    if "by" in options:
        reports.insert(
            0,
            counts.report(
                beta, **score_options, **bootstrap_options, **_select_options(options, "min_rows")
            ),
        )
    checks, min_rows = {}, options.get("min_rows", 0)
    if (minimum := options.get("fail_under_slice")) is not None:
        checks["fail_under_slice"] = check_slice_minimum(reports[0], minimum, min_rows)
    if (minimum := options.get("fail_under_class")) is not None:
        checks["fail_under_class"] = check_class_minimum(reports[-1], sums[0], minimum, min_rows)
    for name, check in checks.items():
        summary |= {"passed": summary.get("passed", True) and check.passed, name: check.details}
        title += f"; {check.description}"
    if "passed" in summary:
        title = f"{'Passed' if summary['passed'] else 'Failed'}: {title}"
    return Output(
        "\n\n".join(["\n".join([title, *notes.format_lines()]), *map(repr, reports)]),
        lambda: to_json_value(
            summary
            | {"row_notes": notes.to_dict()}
            | {name: value for report in reports for name, value in report.to_dict().items()},
            infinity=None,
        ),
        lambda: reports[0].to_html(title[0].upper() + title[1:]),
        "passed" if summary.get("passed", True) else "failed",
    )


def run_compare(options: Options) -> Output:
    result = fbeta.compare_tables(
        **build_gate_arguments(options) | {"average": _get_average(options)}
    )
    reject_misread_label_sets(options, result._compute_class_sums())
    if "changed_rows" in options:
        write_rows(options["changed_rows"], result.get_changed_rows())
    return Output(repr(result), result.to_dict, result.to_html, result.verdict, result.to_markdown)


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
