"""Building blocks of HTML pages that need no script and no network request.

A ``str`` is always escaped when it is placed in a page. Only ``Markup`` is inserted as it is.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from .formatting import format_label

_MAX_LABEL_WIDTH = 80
# Every rule is scoped to .fbeta, so that a page does not restyle a notebook that shows it.
_STYLE = """
.fbeta{font:15px/1.45 system-ui,sans-serif;color:#1d2733;background:#fff;max-width:66em;
margin:auto;padding:1em 1.5em}
.fbeta:has(h1[class]){max-width:78em}
.fbeta:has(h1[class]) .label{min-width:7em}
.fbeta h1{font-size:1.5em;margin:.3em 0;padding:.5em .7em;border-radius:6px;background:#eef2f6;
overflow-wrap:anywhere}
.fbeta h1.passed{background:#e3f4e8;color:#17602f}
.fbeta h1.failed{background:#fbe7e4;color:#9c2317}
.fbeta h1.inconclusive{background:#fdf3d7;color:#6f4e00}
.fbeta h2{font-size:1.15em;margin:1.6em 0 .2em}
.fbeta p{margin:.4em 0;color:#4a5868}
.fbeta ul{margin:.6em 0;padding-left:1.3em;overflow-wrap:anywhere}
.fbeta table{border-collapse:collapse;margin:.5em 0;font-variant-numeric:tabular-nums}
.fbeta td,.fbeta th{padding:.25em .7em;border-bottom:1px solid #e3e8ee;text-align:right;
white-space:nowrap}
.fbeta thead th{color:#4a5868;font-weight:600;border-bottom:2px solid #c9d2dc;white-space:normal}
.fbeta .label{text-align:left;white-space:normal;overflow-wrap:anywhere;min-width:5em;
max-width:22em}
.fbeta tr.failed{background:#fdf1ef;color:#9c2317;font-weight:600}
.fbeta tr.inconclusive{background:#fffaeb}
.fbeta .track{display:block;position:relative;width:11em;height:.9em;background:#eef2f6}
.fbeta .track i{position:absolute;top:0;height:100%;background:#3b75af;print-color-adjust:exact}
.fbeta .track .range{background:#a9c4df}
.fbeta .track .point{width:3px;margin-left:-1px;background:#1c4670}
.fbeta .track .reference{width:1px;top:-25%;height:150%;background:#1d2733}
.fbeta tr.failed .range{background:#eab0a8}
.fbeta tr.failed .point{background:#9c2317}
"""


@dataclass(frozen=True)
class Markup:
    text: str


def make_element(tag: str, *children: str | Markup, **attributes: str) -> Markup:
    """Return an element. The attribute ``css_class`` is written as ``class``."""
    from html import escape  # imported lazily: its entity table is slow to load

    opening = "".join(
        f' {name.removeprefix("css_")}="{escape(value)}"'
        for name, value in attributes.items()
        if value
    )
    content = "".join(
        child.text if isinstance(child, Markup) else escape(child) for child in children
    )
    return Markup(f"<{tag}{opening}>{content}</{tag}>")


def make_label(label: Any) -> Markup:
    """Return a user's label, isolated so that right-to-left text cannot reorder what follows."""
    return make_element("bdi", format_label(label, _MAX_LABEL_WIDTH))


def make_bar(
    value: float,
    interval: Sequence[float] | None = None,
    reference: float = math.nan,
    limits: tuple[float, float] = (0, 1),
) -> Markup:
    """Return a bar up to ``value`` or, with ``interval``, a mark within it. NaN draws nothing."""

    def make_shape(css_class: str, *positions: float) -> list[Markup]:
        if any(map(math.isnan, positions)):
            return []
        left, *right = (
            min(max(100 * (position - limits[0]) / (limits[1] - limits[0]), 0), 100)
            for position in positions
        )
        width = "".join(f";width:{end - left:.1f}%" for end in right)
        return [make_element("i", css_class=css_class, style=f"left:{left:.1f}%{width}")]

    shapes = (
        make_shape("", limits[0], value)
        if interval is None
        else make_shape("range", *interval) + make_shape("point", value)
    )
    return make_element("span", *shapes, *make_shape("reference", reference), css_class="track")


def make_table(
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    label_column_count: int = 1,
    row_classes: Sequence[str] = (),
) -> Markup:
    """Return a table whose first ``label_column_count`` columns are left-aligned."""

    def make_row(tag: str, cells: Sequence[str | Markup], css_class: str = "") -> Markup:
        elements = (
            make_element(tag, cell, css_class="label" * (index < label_column_count))
            for index, cell in enumerate(cells)
        )
        return make_element("tr", *elements, css_class=css_class)

    body = (make_row("td", row, *row_classes[index : index + 1]) for index, row in enumerate(rows))
    return make_element(
        "table", make_element("thead", make_row("th", header)), make_element("tbody", *body)
    )


def make_section(heading: str, explanation: str, table: Markup) -> Markup:
    return make_element(
        "section", make_element("h2", heading), make_element("p", explanation), table
    )


def make_page(title: str, summary: str, sections: Iterable[Markup], outcome: str = "") -> str:
    """Return a whole page. ``outcome`` is a verdict of the gate, and colors the title."""
    # Notebooks typeset text between dollar signs as math, unless it has these CSS classes.
    content = make_element(
        "div",
        make_element("h1", title, css_class=outcome),
        make_element("p", summary),
        *sections,
        css_class="fbeta tex2jax_ignore mathjax_ignore",
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"{make_element('title', title).text}<style>{_STYLE}</style></head>"
        f"<body>{content.text}</body></html>\n"
    )


def format_score(value: float, specification: str = ".3f") -> str:
    return "n/a" if math.isnan(value) else format(value, specification)
