"""Exceptions, warnings and helpers that format their messages."""

import contextlib
import os
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ._core import ErrorKind

_PACKAGE_DIRECTORY = os.path.dirname(__file__) + os.sep


class BetaOverflowError(ValueError, OverflowError):
    """A finite beta is so large that its square overflows float64."""


class UndefinedMetricError(ValueError):
    """A score has a zero denominator, and ``zero_division="raise"``."""


class UndefinedMetricWarning(UserWarning):
    """A score has a zero denominator and was set to 0, and ``zero_division="warn"``."""


class ErrorDetail(NamedTuple):
    """The fields of an error that the core raised."""

    #: ``None`` if the error is not from the core.
    kind: ErrorKind | None = None
    #: The argument that has the invalid value, if one value caused the error.
    argument: str = ""
    #: The message without its remedy.
    problem: str = ""
    row: int | None = None


def get_error_detail(error: Exception) -> ErrorDetail:
    return ErrorDetail(*getattr(error, "_detail", ()))


def make_error(kind: ErrorKind, message: str) -> ValueError:
    """Return an error for which ``get_error_detail`` gives ``kind``."""
    error = ValueError(message)
    vars(error)["_detail"] = (kind,)
    return error


def make_row_error(message: str, row: int | None) -> ValueError:
    """Return an error for which ``get_error_detail`` gives ``row``."""
    error = ValueError(message)
    vars(error)["_detail"] = tuple(ErrorDetail(row=row))
    return error


def warn_at_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that points at the first stack frame outside this package."""
    warnings.warn(message, category, skip_file_prefixes=(_PACKAGE_DIRECTORY,))


@contextlib.contextmanager
def prefix_errors(location: str) -> Iterator[None]:
    """Prefix the message of any ``ValueError`` with ``location``, unless it is empty."""
    try:
        yield
    except ValueError as error:
        error.args = (f"in {location}, {error}",) if location else error.args
        raise


def format_truncated_list(items: Sequence[Any], max_items: int = 10) -> str:
    text = ", ".join(map(repr, items[:max_items]))
    return text if len(items) <= max_items else f"{text} and {len(items) - max_items:,} more"


def report_undefined_metric(
    labels: Sequence[Any], zero_division: object, location: str = ""
) -> None:
    """Warn or raise, according to ``zero_division``, that a denominator is zero.

    ``labels`` are the affected classes, and are empty if the score is undefined for some rows.
    ``location`` is appended to them in the message.
    """
    subject = f" for the labels {format_truncated_list(labels)}" if labels else ""
    message = f"the score is undefined{subject}{location}: its denominator is zero"
    remedy = "pass zero_division=0, 1 or nan to choose a value"
    if zero_division == "raise":
        raise UndefinedMetricError(f"{message}; {remedy}")
    warn_at_caller(f"{message}, so 0 is used; {remedy}", UndefinedMetricWarning)
