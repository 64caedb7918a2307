"""Comparison of output with a stored file. `FBETA_UPDATE_SNAPSHOTS=1` rewrites the files."""

import os
import re
from pathlib import Path

SNAPSHOT_DIRECTORY = Path(__file__).parents[1] / "snapshots"


def assert_matches_snapshot(name, text):
    path = SNAPSHOT_DIRECTORY / name
    if path.suffix == ".html":
        # Without the shared style sheet and with one block element per line, diffs are short.
        text = re.sub("<style>.*?</style>", "", text, flags=re.DOTALL)
        text = re.sub("(</(?:head|h1|h2|p|li|tr)>)", r"\1\n", text)
    if os.environ.get("FBETA_UPDATE_SNAPSHOTS"):
        path.write_text(text, encoding="utf-8")
    assert text == path.read_text(encoding="utf-8")
