"""Rerun the counting tests at every other SIMD level that this CPU supports."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from fbeta import _core

#: The other test files cover third-party libraries or process-level behavior.
SUBJECTS = """
adapters dialects files group_keys label_collections matrix model_outputs multilabel
score_counts scores size_boundaries slices strategy thresholds
"""


@pytest.mark.slow
@pytest.mark.parametrize("level", [level for level in _core.LEVELS if level != _core.SIMD])
def test_counting_tests_pass_at_other_simd_level(level):
    files = [
        next(Path(__file__).parents[1].rglob(f"test_{subject}.py")) for subject in SUBJECTS.split()
    ]
    code = "import fbeta, pytest, sys; print(fbeta._core.SIMD); sys.exit(pytest.main())"
    process = subprocess.run(
        [sys.executable, "-c", code, "-q", "-x", "-m", "not slow", *files],
        env=os.environ | {"FBETA_SIMD": level},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0 and process.stdout.split()[0] == level, process.stdout[-5000:]
