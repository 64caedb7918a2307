"""The message of an error as one printable line, with remedies in the command's own options."""

import re

from .._core import ErrorKind
from .._errors import get_error_detail
from .._reports.formatting import escape_text

_LIST_REMEDY = (
    "pass --label-sets if each row lists its labels, --multilabel if it is a vector of 0 and 1, "
    "or --spans if it has the tags of a sentence"
)
#: The remedies of errors whose Python remedy names a function that the command does not have.
_REMEDY_BY_KIND = {
    ErrorKind.AMBIGUOUS: _LIST_REMEDY,
    ErrorKind.RAGGED: _LIST_REMEDY,
    ErrorKind.NOT_MULTILABEL: "omit --multilabel, or pass --separator if each row is a string",
}
_FLAG_BY_PATTERN = {
    r"\bmissing='(\w+)'": r"--missing \1",
    r"\bin labels=$": "with --labels",
    r"\bpass separator= to (?:label_sets|spans)": "pass --separator",
    r"\bchange dtypes\[.*\]$": "change its --dtype",
    r"^dtypes names\b": "--dtype names",
    r"\bomit separator=": "omit --separator",
}


def format_error(error: Exception) -> str:
    message, detail = str(error), get_error_detail(error)
    if detail.kind in _REMEDY_BY_KIND and detail.problem:
        location = message.partition(detail.problem)[0]
        message = f"{location}{detail.problem}; {_REMEDY_BY_KIND[detail.kind]}"
    for pattern, flag in _FLAG_BY_PATTERN.items():
        message = re.sub(pattern, flag, message)
    return escape_text(message) or type(error).__name__
