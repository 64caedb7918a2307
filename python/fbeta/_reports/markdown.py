"""Building blocks of GitHub-flavored Markdown."""

import re
from collections.abc import Iterable, Sequence

from .formatting import escape_text


def make_code_span(text: str) -> str:
    """Return a user's ``text`` as a code span on one line.

    Backslash escapes are insufficient: GitHub links mentions, issue numbers and URLs in the
    rendered text, except inside code.
    """
    text = escape_text(text) or "''"
    delimiter = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    # A parser removes one space from each end, unless the content has only spaces.
    padding = " " if text.strip() and text.strip("` ") != text else ""
    return f"{delimiter}{padding}{text}{padding}{delimiter}"


def make_markdown_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], label_column_count: int
) -> str:
    """Return a table of Markdown cells whose first ``label_column_count`` columns align left."""
    alignments = [":--" if index < label_column_count else "--:" for index in range(len(header))]
    # A pipe ends a cell even inside a code span.
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
        for cells in (header, alignments, *rows)
    )
