"""The commands and their options. An option is a Python parameter, spelled with hyphens."""

import argparse
from typing import Any, NoReturn

import fbeta

from .._inputs.label_collections import SCHEMES
from .._reports.formatting import escape_text
from .._tables.value_conversion import DTYPE_BY_NAME
from .streams import write_stderr, write_stdout


class _DtypeAction(argparse.Action):
    """Collects each ``COLUMN=TYPE`` into the ``dtypes`` mapping."""

    def __call__(self, parser: Any, namespace: Any, text: Any, option: str | None = None) -> None:
        name, separator, type_name = text.rpartition("=")
        if not separator or type_name not in DTYPE_BY_NAME:
            raise argparse.ArgumentError(
                self, f"expected COLUMN=TYPE with one of {', '.join(DTYPE_BY_NAME)}, got {text!r}"
            )
        dtype = DTYPE_BY_NAME[type_name]
        if vars(namespace).setdefault(self.dest, {}).setdefault(name, dtype) is not dtype:
            raise argparse.ArgumentError(self, f"the column {name!r} is given two types")


_SOURCE_HELP = "a Parquet, CSV, TSV or JSON file, a directory of them, or a quoted glob"
_HELP_BY_OPTIONAL_SOURCE = {
    "baseline": "the baseline's predictions; omit it if truth has the columns of both models",
    "candidate": "the candidate's predictions; omit it if an earlier source has both models",
}
_EXIT_STATUS_HELP = (
    "exit status: 0 on success, 1 if the gate or a --fail-under option fails,\n"
    "2 for bad input, 3 if the gate is inconclusive"
)
_COLUMN: dict[str, Any] = {"metavar": "COLUMN"}
_COLUMNS = _COLUMN | {"action": "append"}
_LABELS: dict[str, Any] = {"metavar": "LABEL", "action": "append"}
_FLOAT: dict[str, Any] = {"metavar": "X", "type": float}
_INTEGER: dict[str, Any] = {"metavar": "N", "type": int}
_FLAG: dict[str, Any] = {"action": "store_true"}
#: The argparse settings and the help of each option.
_OPTIONS: dict[str, tuple[dict[str, Any], str]] = {
    "truth": ({"metavar": "SOURCE"}, "read the true labels from this source; needs --on"),
    "on": (_COLUMNS, "the id column that matches rows; repeat it for several"),
    "by": (_COLUMNS, "the column to slice by; repeat it for several"),
    "by-each": (
        _COLUMNS,
        "slice by this column alone, at its quartiles if it has over 20 numbers; repeatable",
    ),
    "y-true": (_COLUMN | {"default": "label"}, "the column of true labels (default: label)"),
    "y-pred": (
        _COLUMN | {"default": "prediction"},
        "the column of predictions (default: prediction)",
    ),
    "baseline-pred": (_COLUMN, "the column of the baseline's predictions (default: --y-pred)"),
    "candidate-pred": (_COLUMN, "the column of the candidate's predictions (default: --y-pred)"),
    "include": (_COLUMNS, "a column to add to the changed rows, such as the text; repeatable"),
    "changed-rows": (
        {"metavar": "PATH"},
        "write the rows on which the models differ to PATH, a .csv or .jsonl file",
    ),
    "y-score": (_COLUMN | {"default": "score"}, "the column of scores (default: score)"),
    "dtype": (
        {"metavar": "COLUMN=TYPE", "dest": "dtypes", "action": _DtypeAction},
        "read COLUMN as str, int, float or date, in place of inferring its type; repeatable",
    ),
    "label-sets": (_FLAG, "each row has a list of labels"),
    "multilabel": (_FLAG, "each row is a vector of 0 and 1, with one position for each label"),
    "spans": (_FLAG, "each row has the tags or entities of a sentence; entities are scored"),
    "scheme": ({"choices": SCHEMES}, "decode --spans strictly (default: as conlleval does)"),
    "separator": (
        {"metavar": "TEXT"},
        "each row is a string with TEXT between its values; alone, it implies --label-sets",
    ),
    "sample-weight": (_COLUMN, "a column of weights"),
    "frequency": (_COLUMN, "a column with the number of rows that each row represents"),
    "cluster": (_COLUMNS, "resample whole clusters with the same value, such as users"),
    "beta": (_FLOAT | {"default": 1.0}, "the weight of recall relative to precision (default: 1)"),
    "average": (
        {"choices": ["binary", "micro", "macro", "weighted"]},
        "how to combine classes (default: binary for 0/1 truth or with --pos-label, else macro)",
    ),
    "pos-label": ({"metavar": "LABEL"}, "the positive class (default: 1)"),
    "labels": (_LABELS, "score only this class; repeat it for several"),
    "exclude": (_LABELS, "leave this class out of the average; repeatable"),
    "ignore": (_LABELS, "skip rows with this true label; repeatable"),
    "missing": (
        {"choices": ["raise", "drop", "wrong"]},
        "for an absent value or id: fail (default), skip the row, or count an error",
    ),
    "zero-division": (_FLOAT, "the score if a denominator is zero: 0 (default), 1 or nan"),
    "fail-under": (_FLOAT, "exit with status 1 if the score is below X"),
    "fail-under-slice": (_FLOAT, "exit with status 1 if a slice with --min-rows rows is below X"),
    "fail-under-class": (_FLOAT, "exit with status 1 if a class with --min-rows rows is below X"),
    "margin": (_FLOAT, "the largest acceptable drop in the score (default: 0)"),
    "min-detectable-drop": (
        _FLOAT,
        "pass only if the data rule out a drop of this much more than --margin (default: 0.05)",
    ),
    "per-class": (_FLAG, "also test the score of each class, which can then fail the gate"),
    "min-rows": (_INTEGER, "report: hide smaller slices; compare: do not test them (default: 30)"),
    "min-precision": (_FLOAT, "consider only thresholds with at least this precision"),
    "min-recall": (_FLOAT, "consider only thresholds with at least this recall"),
    "confidence": (_FLOAT, "a confidence level, such as 0.95, for intervals, tests and minimums"),
    "resamples": (_INTEGER, "the number of bootstrap resamples (default: 9999)"),
    "seed": (_INTEGER | {"default": 0}, "the seed of the resampling (default: 0)"),
    "threads": (_INTEGER, "the maximum number of threads (default: all cores)"),
    "json": (_FLAG, "print strict JSON in place of the table"),
    "html": ({"metavar": "PATH"}, "also write a self-contained page to PATH"),
    "markdown": ({"metavar": "PATH"}, "also write a summary for a pull request comment to PATH"),
}
_COMMON_OPTIONS = (
    "on by y-true sample-weight frequency beta pos-label ignore missing confidence threads json "
    "html dtype"
)
_GATE_INPUT_OPTIONS = "by-each baseline-pred candidate-pred include changed-rows"
_LABEL_OPTIONS = (
    "y-pred label-sets multilabel spans scheme separator average labels exclude zero-division "
    "min-rows resamples seed"
)
#: The sources, the additional options, the description and an example of each command.
_COMMANDS = {
    "report": (
        ["source"],
        f"truth fail-under fail-under-slice fail-under-class {_LABEL_OPTIONS}",
        "score predictions, by class and by slice",
        "predictions/ --truth gold.csv --on id --by country --fail-under 0.8",
    ),
    "compare": (
        ["truth", "baseline", "candidate"],
        f"margin min-detectable-drop per-class cluster markdown {_GATE_INPUT_OPTIONS} "
        f"{_LABEL_OPTIONS}",
        "test whether a candidate model is worse than a baseline, overall or on any slice",
        "gold.csv old.jsonl new.jsonl --on id --by segment --html report.html",
    ),
    "threshold": (
        ["source"],
        "truth y-score min-precision min-recall",
        "find the threshold on a score that maximizes F-beta",
        "scores.parquet --y-score score --by country --min-precision 0.9 --json",
    ),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        write_stderr(f"{self.prog}: error: {escape_text(message)}; see {self.prog} --help\n")
        self.exit(2)

    def _print_message(self, message: str, file: Any = None) -> None:
        """Print the help or the version. argparse's own method ignores a failure to write."""
        write_stdout(message)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="fbeta",
        description="F-beta scores of prediction files.",
        epilog=_EXIT_STATUS_HELP,
        suggest_on_error=True,
    )
    parser.add_argument("--version", action="version", version=f"fbeta {fbeta.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, (sources, option_names, description, example) in _COMMANDS.items():
        usage = (
            f"[{source}]" if source in _HELP_BY_OPTIONAL_SOURCE else source for source in sources
        )
        command = commands.add_parser(
            name,
            help=description,
            description=description,
            usage=f"%(prog)s {' '.join(usage)} [options]",
            epilog=f"example: fbeta {name} {example}\n\n{_EXIT_STATUS_HELP}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            argument_default=argparse.SUPPRESS,
        )
        for source in sources:
            if source in _HELP_BY_OPTIONAL_SOURCE:
                command.add_argument(source, nargs="?", help=_HELP_BY_OPTIONAL_SOURCE[source])
            else:
                command.add_argument(source, help=_SOURCE_HELP)
        for option, (settings, help_text) in _OPTIONS.items():
            if option in f"{_COMMON_OPTIONS} {option_names}".split():
                command.add_argument(f"--{option}", help=help_text, **settings)
    return parser
