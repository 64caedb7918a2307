"""Plots. matplotlib is imported on first use, and labels are never parsed as math text."""

from typing import Any

import numpy as np

from .._libraries import import_optional_module
from .._types import Array, Axes
from .formatting import format_count, format_label, format_number

#: A heat map with more cells per axis would have cells smaller than a pixel.
MAX_HEAT_MAP_CELLS = 250
_MAX_TICK_LABELS = 30
_MAX_ANNOTATED_CLASSES = 12
_BLUE, _RED, _GREY = "#3b75af", "#c0392b", "#555555"
_LITERAL_TEXT_OPTIONS: dict[str, Any] = {"parse_math": False, "usetex": False}


def _get_or_create_axes(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is None:
        pyplot = import_optional_module("matplotlib.pyplot", "plot")
        ax = pyplot.figure(figsize=(width, height), layout="compressed").subplots()
    return ax


def plot_class_scores(ax: Axes | None, report: Any) -> Axes:
    """Plot one bar per class of ``report``, worst first.

    With more than ``_MAX_TICK_LABELS`` classes, only the 12 worst have bars, and the remaining
    scores are drawn as one filled quantile curve.
    """
    order = np.argsort(report.fbeta, kind="stable")
    order = order[~np.isnan(report.fbeta[order])]
    bar_indices = order if len(order) <= _MAX_TICK_LABELS else order[:12]
    remaining_scores, band_height = report.fbeta[order[len(bar_indices) :]], 7
    height = len(bar_indices) + (band_height + 0.5 if len(remaining_scores) else 0)
    ax = _get_or_create_axes(ax, 7, 1.7 + 0.26 * height)
    scores, macro_score = report.fbeta[bar_indices], report.macro.fbeta
    # Red: more than 0.1 below the macro average, or the lowest score if it is below the average.
    is_highlighted = (scores < macro_score - 0.1) | (
        (scores == scores[:1]) & (scores < macro_score - 1e-9)
    )
    colors = np.where(is_highlighted, _RED, _BLUE).tolist()
    ax.barh(range(len(bar_indices)), scores, color=colors, height=0.7)
    for row, (class_index, color) in enumerate(zip(bar_indices, colors, strict=True)):
        annotation = (
            f" {scores[row]:.2f}  (support {format_number(report.support[class_index].item())})"
        )
        is_inside_bar = scores[row] > 0.6
        ax.text(
            0 if is_inside_bar else scores[row],
            row,
            annotation,
            va="center",
            fontsize=8,
            color="white" if is_inside_bar else color,
        )
    ticks = [float(row) for row in range(len(bar_indices))]
    names = [report._format_name(class_index, 28) for class_index in bar_indices]
    if len(remaining_scores):
        quantiles = np.quantile(remaining_scores, np.linspace(0, 1, 400), method="nearest")
        ax.fill_betweenx(
            len(bar_indices) + np.linspace(0, band_height, 400),
            quantiles,
            color=_BLUE,
            alpha=0.45,
            lw=0,
        )
        ticks.append(len(bar_indices) + band_height / 2)
        names.append(f"the other {len(remaining_scores):,},\nworst to best")
    ax.set_yticks(ticks, names, **_LITERAL_TEXT_OPTIONS)
    ax.axvline(macro_score, color=_GREY, linestyle="--", linewidth=1)
    ax.set(xlim=(0, 1), ylim=(max(height, 1) - 0.4, -0.6), xlabel=report._title)
    ax.set_title(
        f"{report._title} by class; the dashed line is the macro average, {macro_score:.3f}"
        + "\nred: the worst class, and any more than 0.1 below the average"
        * bool(is_highlighted.any()),
        fontsize=10,
    )
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_slice_scores(
    ax: Axes | None,
    names: list[str],
    columns: dict[str, Array],
    title: str,
    slice_count: int,
    overall_score: float,
) -> Axes:
    """Plot one marker per slice, worst at the top, with its interval if ``columns`` has one."""
    ax, y_positions = _get_or_create_axes(ax, 7, 1.5 + 0.26 * len(names)), np.arange(len(names))
    if "low" in columns:
        ax.hlines(y_positions, columns["low"], columns["high"], color=_BLUE, alpha=0.45, lw=4)
    ax.plot(columns["fbeta"], y_positions, "o", color=_BLUE, clip_on=False)
    row_counts = map(format_count, columns["rows"].tolist(), ["row"] * len(names), strict=True)
    ax.set_yticks(
        y_positions,
        [f"{name}  ({row_count})" for name, row_count in zip(names, row_counts, strict=True)],
        **_LITERAL_TEXT_OPTIONS,
    )
    ax.set(ylim=(max(len(names), 1) - 0.4, -0.6), xlabel=title)
    subject = (
        f"the {len(names)} worst of {slice_count:,} slices"
        if len(names) < slice_count
        else "slice, worst first"
    )
    ax.set_title(f"{title} {'of' if len(names) < slice_count else 'by'} {subject}", fontsize=10)
    if not np.isnan(overall_score):
        ax.axvline(
            overall_score,
            color=_GREY,
            linestyle="--",
            linewidth=1,
            label=f"all rows: {overall_score:.3f}",
        )
        ax.legend(loc="best", fontsize=8)
    ax.grid(axis="x", color="#dddddd")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_heat_map(
    ax: Axes | None,
    labels: Array,
    others: list[str],
    shades: Array,
    amounts: Array,
    normalize: str | None,
    pooled: int = 1,
) -> Axes:
    """Plot ``shades`` as a heat map, annotated with ``amounts`` for at most 12 classes.

    ``pooled`` is the downsampling factor, in classes per cell along each axis. ``others`` names any
    column after those of ``labels``.
    """
    if not len(labels):
        raise ValueError("cannot plot a matrix that has no classes; count at least one row")
    ax = _get_or_create_axes(
        ax, *((7, 5.8) if len(labels) <= _MAX_ANNOTATED_CLASSES else (8.5, 7.2))
    )
    colors = import_optional_module("matplotlib.colors", "plot")
    max_value, positive_values = max(float(shades.max()), 1e-300), shades[shades > 0]
    # With many classes the off-diagonal values are tiny, and visible only on a log scale.
    use_log_scale = (
        len(labels) > _MAX_ANNOTATED_CLASSES
        and len(positive_values)
        and positive_values.min() < max_value / 10
    )
    norm = (
        colors.LogNorm(max(positive_values.min() / 2, max_value / 1e5), max_value)
        if use_log_scale
        else colors.Normalize(min(0, shades.min()), max_value)
    )
    image = ax.imshow(shades, cmap="Blues", norm=norm, interpolation="nearest")
    colorbar_labels = {
        "true": "share of the true label",
        "pred": "share of the predicted label",
        "all": "share of all rows",
        None: "rows",
    }
    ax.figure.colorbar(image, ax=ax, label=colorbar_labels[normalize], shrink=0.85)
    ticks = np.arange(
        0, len(labels), 1 if len(labels) <= _MAX_TICK_LABELS else -(-len(labels) // 10)
    )
    names = [format_label(label, 20) for label in labels[ticks].tolist()]
    rotation_options: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        if sum(map(len, names + others)) > 36
        else {}
    )
    ax.set_xticks(
        [*ticks, *[len(labels)] * len(others)],
        names + others,
        **rotation_options,
        **_LITERAL_TEXT_OPTIONS,
    )
    ax.set_yticks(ticks, names, **_LITERAL_TEXT_OPTIONS)
    if len(ticks) > _MAX_ANNOTATED_CLASSES:
        ax.tick_params(labelsize=8)
        for tick_label in ax.get_xticklabels():
            tick_label.set(rotation=90, ha="right", va="center", rotation_mode="anchor")
    ax.set(xlabel="predicted label", ylabel="true label")
    if pooled > 1:
        ax.set_title(f"each cell combines {pooled:,} adjacent labels on each axis", fontsize=10)
    if len(labels) <= _MAX_ANNOTATED_CLASSES:
        for (row, column), count in np.ndenumerate(amounts):
            text = format_number(count.item())
            font_size = min(11, 420 / len(labels) / max(len(text), 4))
            color = "white" if norm(shades[row, column]) > 0.55 else "black"
            ax.text(column, row, text, ha="center", va="center", color=color, fontsize=font_size)
    return ax


def plot_threshold_curve(ax: Axes | None, curve: Any) -> Axes:
    """Plot the precision, recall and F-beta of a ``ThresholdCurve``, and mark its optimum."""
    ax = _get_or_create_axes(ax, 7, 4.2)
    best, finite_indices = curve.best, np.flatnonzero(np.isfinite(curve.thresholds))
    visible_indices = finite_indices
    if len(finite_indices) > 4000:
        # Downsample evenly by rank and by value, to preserve both dense and sparse ranges.
        values = curve.thresholds[finite_indices]
        indices_by_value = np.searchsorted(values, np.linspace(values[0], values[-1], 2000)).clip(
            max=len(finite_indices) - 1
        )
        indices_by_rank = np.linspace(0, len(finite_indices) - 1, 2000).astype(int)
        visible_indices = finite_indices[
            np.unique(
                np.r_[indices_by_value, indices_by_rank, curve.score[finite_indices].argmax()]
            )
        ]
    title = f"F{curve.beta:g}"
    for name, values, color, line_width in [
        ("precision", curve.precision, "#999999", 1),
        ("recall", curve.recall, "#e1a140", 1),
        (title, curve.score, _BLUE, 2),
    ]:
        ax.plot(
            curve.thresholds[visible_indices],
            values[visible_indices],
            label=name,
            color=color,
            lw=line_width,
            drawstyle="steps-pre",
        )
    ax.plot(
        best.threshold,
        best.score,
        "o",
        color=_RED,
        label=f"best: {title} {best.score:.3f} at {best.threshold:.4g}",
    )
    if np.isfinite(best.threshold):
        ax.axvline(best.threshold, color=_RED, linestyle=":", linewidth=1)
    ax.set(xlabel="threshold", ylabel="score", ylim=(0, 1.03))
    ax.legend(loc="lower center", frameon=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
