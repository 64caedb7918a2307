"""Running a command: converting its options, printing its output and choosing the exit status."""

import json
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .commands import COMMANDS, Options, Output
from .parser import build_parser

_LABEL_OPTIONS = ("pos_label", "labels", "exclude", "ignore")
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
            print(
                f"{_ERASE_LINE}{self._row_count:,} rows read", end="", file=sys.stderr, flush=True
            )

    def reset(self) -> None:
        self._row_count = 0
        print(_ERASE_LINE, end="", file=sys.stderr, flush=True)


def _parse_label(text: Any) -> Any:
    """Return ``text``, or each text of a list, as an integer if it spells one or a boolean."""
    if isinstance(text, list):
        return list(map(_parse_label, text))
    if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.0*)?", text):
        return int(text.partition(".")[0])
    return {"true": 1, "false": 0}.get(text.lower(), text)


def _rewrite_arguments_as_flags(message: str) -> str:
    """Return ``message`` with advice such as ``missing='drop'`` written as ``--missing drop``."""
    return re.sub(r"\bmissing='(\w+)'", r"--missing \1", message)


def _run_command(command: str, options: Options) -> Output:
    """Run ``command`` with its label options as numbers or, if the labels are strings, as text."""
    parsed = {name: _parse_label(options[name]) for name in _LABEL_OPTIONS if name in options}
    try:
        return COMMANDS[command](options | parsed)
    except (ValueError, TypeError) as error:
        if options | parsed == options:
            raise
        try:
            return COMMANDS[command](options)
        except ValueError, TypeError:
            raise error from None


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line ``arguments``, and return the exit status."""
    options = vars(build_parser().parse_args(arguments))
    command, prints_json, html_path = (
        options.pop(name, None) for name in ("command", "json", "html")
    )
    if len(options.get("by", ())) == 1:
        options["by"] = options["by"][0]
    if sys.stderr.isatty():
        options["progress"] = _ProgressLine()
    try:
        try:
            output = _run_command(str(command), options)
        finally:
            if "progress" in options:
                options["progress"].reset()
        if html_path is not None:
            Path(html_path).write_text(output.to_html(), encoding="utf-8")
        print(json.dumps(output.to_dict(), allow_nan=False) if prints_json else output.text)
    except (ValueError, TypeError, OSError, MemoryError) as error:
        print(
            "fbeta: error:",
            *_rewrite_arguments_as_flags(str(error)).splitlines() or [type(error).__name__],
            file=sys.stderr,
        )
        return 2
    except KeyboardInterrupt:
        return 130
    return 0 if output.passed else 1
