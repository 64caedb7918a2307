"""Writing a dict of columns as CSV or JSON Lines."""

import csv
import datetime as dt
import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

_EXTENSIONS = (".csv", ".jsonl", ".ndjson")
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def validate_row_path(path: str, option: str) -> None:
    if Path(path).suffix.lower() not in _EXTENSIONS:
        raise ValueError(f"{option} must end in one of {', '.join(_EXTENSIONS)}, got {path!r}")


def write_rows(path: str, columns: Mapping[str, Sequence[Any]]) -> None:
    """Write ``columns`` as CSV if ``path`` ends in ``.csv``, and otherwise as JSON Lines."""
    rows = (map(_to_json_value, row) for row in zip(*columns.values(), strict=True))
    with open(path, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        if Path(path).suffix.lower() == ".csv":
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(map(_format_cell, columns))
            writer.writerows(map(_format_cell, row) for row in rows)
        else:
            file.writelines(
                f"{json.dumps(dict(zip(columns, row, strict=True)), ensure_ascii=False)}\n"
                for row in rows
            )


def _to_json_value(value: Any) -> Any:
    """Return ``value``, or its text if strict JSON lacks its type."""
    if value is None or isinstance(value, (str, int, list)):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    return value.isoformat() if isinstance(value, (dt.date, dt.time)) else str(value)


def _format_cell(value: Any) -> str:
    """Return the text of ``value``, after an apostrophe if a spreadsheet would evaluate it."""
    if value is None:
        return ""
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, list) else str(value)
    is_formula = text.startswith(_FORMULA_PREFIXES) and not _NEGATIVE_NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text
