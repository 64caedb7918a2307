"""What each command computes. ``options`` has only the options that were given or have defaults."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import fbeta

Options = dict[str, Any]
_TABLE_OPTIONS = (
    "truth",
    "on",
    "by",
    "y_true",
    "sample_weight",
    "frequency",
    "ignore",
    "missing",
    "progress",
    "threads",
)


class Output(NamedTuple):
    text: str
    to_dict: Callable[[], dict[str, Any]]
    to_html: Callable[[], str]
    passed: bool = True


def _select_options(options: Options, *names: str) -> Options:
    return {name: options[name] for name in names if name in options}


def _wrap_label_columns(options: Options) -> Options:
    """Return ``options`` with ``--label-sets`` and ``--separator`` applied to the label columns."""
    options = dict(options)
    separator = options.pop("separator", None)
    if options.pop("label_sets", False) or separator is not None:
        for name, default in (("y_true", "label"), ("y_pred", "prediction")):
            options[name] = fbeta.label_sets(options.get(name, default), separator=separator)
    return options


def run_report(options: Options) -> Output:
    options = _wrap_label_columns(options)
    if "by" not in options and "min_rows" in options:
        raise ValueError("--min-rows hides small slices, so it needs --by")
    counts: Any = fbeta.count_table(
        options["source"], **_select_options(options, *_TABLE_OPTIONS, "y_pred", "labels")
    )
    total = counts.total() if "by" in options else counts
    is_binary = isinstance(total, fbeta.ConfusionMatrix) and (
        "pos_label" in options or set(total.labels.tolist()) <= {0, 1}
    )
    beta, class_options = options["beta"], _select_options(options, "exclude", "zero_division")
    score_options = class_options | _select_options(options, "pos_label")
    score_options["average"] = average = options.get("average", "binary" if is_binary else "macro")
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
        "\n\n".join([title, *map(repr, reports)]),
        lambda: _replace_non_finite(
            summary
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
    default_average: Options = {"average": "binary" if "pos_label" in options else "auto"}
    result = fbeta.compare_tables(**default_average | _wrap_label_columns(options))
    return Output(repr(result), result.to_dict, result.to_html, result.passed)


def run_threshold(options: Options) -> Output:
    counts: Any = fbeta.count_table(
        options["source"], **_select_options(options, *_TABLE_OPTIONS, "y_score", "pos_label")
    )
    result = fbeta.best_threshold(
        counts, **_select_options(options, "beta", "min_precision", "min_recall", "confidence")
    )
    if isinstance(result, fbeta.Threshold):
        text = "\n".join(f"{name:<10} {value}" for name, value in result._asdict().items())
    else:
        text = repr(result)
    return Output(text, result.to_dict, result.to_html)


COMMANDS = {"report": run_report, "compare": run_compare, "threshold": run_threshold}
