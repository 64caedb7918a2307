"""The input options of ``fbeta compare``, as the arguments of ``compare_tables``."""

import os

from .label_formats import Options, wrap_label_columns
from .row_files import validate_row_path


def build_gate_arguments(options: Options) -> Options:
    """Validate ``options`` before any file is read, and return them with the columns wrapped."""
    options = dict(options)
    sources = [options[name] for name in ("truth", "baseline", "candidate") if name in options]
    if len(sources) > 1 and "on" not in options:
        raise ValueError("--on is required with several sources; pass the id column")
    if "by" in options and "by_each" in options:
        raise ValueError("--by and --by-each are mutually exclusive; pass one")
    if (path := options.pop("changed_rows", None)) is not None:
        validate_row_path(path, "--changed-rows")
        if os.path.exists(path) and any(
            os.path.exists(source) and os.path.samefile(source, path) for source in sources
        ):
            raise ValueError(f"--changed-rows would overwrite the source {path}; pass another path")
    names = [options.pop(name, options["y_pred"]) for name in ("baseline_pred", "candidate_pred")]
    if len(sources) < 3 and names[0] == names[1]:
        raise ValueError(
            f"both models would be the column {names[0]!r} of {sources[-1]}; name a column for "
            "each with --baseline-pred and --candidate-pred, or pass three sources"
        )
    baseline, candidate = (wrap_label_columns(options | {"y_pred": name}) for name in names)
    return baseline | {"y_pred": (baseline["y_pred"], candidate["y_pred"])}
