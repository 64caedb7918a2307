"""Running a command: converting its options, printing its output and choosing the exit status."""

import json
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._core import ErrorKind
from .._errors import get_error_detail
from .commands import COMMANDS, Output
from .label_formats import Options
from .messages import format_error
from .parser import build_parser
from .streams import write_stderr, write_stdout

_LABEL_OPTIONS = ("pos_label", "labels", "exclude", "ignore")
#: The errors that label options cause if they are numbers and the labels of the table are text.
_LABEL_TYPE_ERRORS = {
    ErrorKind.MIXED_KINDS,
    ErrorKind.POS_LABEL,
    ErrorKind.VALUE,
    ErrorKind.FRACTION,
}
_EXIT_STATUS_BY_VERDICT = {"passed": 0, "failed": 1, "inconclusive": 3}
_PROGRESS_INTERVAL_SECONDS = 0.5
_ERASE_LINE = "\r\x1b[K"


class _ProgressLine:
    """Shows on a terminal how many rows have been read. A short job shows nothing."""

    def __init__(self) -> None:
        self._row_count, self._last_update_time = 0, time.monotonic()

    def update(self, row_count: int) -> None:
        self._row_count += row_count
        if time.monotonic() - self._last_update_time >= _PROGRESS_INTERVAL_SECONDS:
            self._last_update_time = time.monotonic()
            write_stderr(f"{_ERASE_LINE}{self._row_count:,} rows read")

    def reset(self) -> None:
        self._row_count = 0
        write_stderr(_ERASE_LINE)


def _parse_label(text: Any) -> Any:
    """Return ``text``, or each text of a list, as an integer if it spells one or a boolean."""
    if isinstance(text, list):
        return list(map(_parse_label, text))
    if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.0*)?", text):
        return int(text.partition(".")[0])
    return {"true": 1, "false": 0}.get(text.lower(), text)


def _run_command(command: str, options: Options) -> Output:
    """Run ``command`` with its label options as numbers or, if the labels are strings, as text."""
    parsed = {name: _parse_label(options[name]) for name in _LABEL_OPTIONS if name in options}
    if len(set(parsed.get("labels", ()))) < len(set(options.get("labels", ()))):
        return COMMANDS[command](options)  # labels such as 1 and 1.0 differ only as text
    try:
        return COMMANDS[command](options | parsed)
    except (ValueError, TypeError) as error:
        if options | parsed == options or get_error_detail(error).kind not in _LABEL_TYPE_ERRORS:
            raise
        try:
            return COMMANDS[command](options)
        except (ValueError, TypeError) as text_error:
            is_type_error = get_error_detail(text_error).kind in _LABEL_TYPE_ERRORS
            raise (error if is_type_error else text_error) from None


def _run_arguments(arguments: Sequence[str] | None) -> str:
    """Run the command line ``arguments`` and print the output. Return the verdict."""
    options = vars(build_parser().parse_args(arguments))
    command, prints_json, html_path, markdown_path = (
        options.pop(name, None) for name in ("command", "json", "html", "markdown")
    )
    if len(options.get("by", ())) == 1:
        options["by"] = options["by"][0]
    if sys.stderr is not None and sys.stderr.isatty():
        options["progress"] = _ProgressLine()
    try:
        output = _run_command(str(command), options)
    finally:
        if "progress" in options:
            options["progress"].reset()
    if html_path is not None:
        Path(html_path).write_text(output.to_html(), encoding="utf-8")
    if markdown_path is not None and output.to_markdown is not None:
        Path(markdown_path).write_text(output.to_markdown(), encoding="utf-8")
    text = json.dumps(output.to_dict(), allow_nan=False) if prints_json else output.text
    write_stdout(f"{text}\n")
    return output.verdict


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line ``arguments``, and return the exit status."""
    try:
        return _EXIT_STATUS_BY_VERDICT[_run_arguments(arguments)]
    except (ValueError, TypeError, OSError, MemoryError) as error:
        write_stderr(f"fbeta: error: {format_error(error)}\n")
        return 2
    except KeyboardInterrupt:
        return 130
