"""The installed package: imports, types and every documented example."""

import doctest
import importlib
import importlib.util
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import fbeta
from support import oracles

ROOT = Path(__file__).parents[2]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if ">>>" in page.read_text()
]
# The integration tests run the examples of fbeta.torchmetrics.
MODULES = [
    "fbeta",
    *(
        module.name
        for module in pkgutil.walk_packages(fbeta.__path__, "fbeta.")
        if "torchmetrics" not in module.name
    ),
]


def run_examples(text, name, namespace):
    test = doctest.DocTestParser().get_doctest(text, namespace, name, name, 0)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    plt.close("all")
    assert results.attempted and not results.failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_documentation_examples_pass(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page.read_text().replace("```", ""), page.name, {})


def find_docstring_examples(module_name):
    """Return each docstring in the module's source that contains a doctest."""
    path = Path(importlib.util.find_spec(module_name).origin)
    docstrings = re.findall(r'"""(.*?)"""', path.read_bytes().decode(errors="ignore"), re.DOTALL)
    return [docstring for docstring in docstrings if ">>> " in docstring]


DOCSTRING_EXAMPLES = [
    pytest.param(module_name, docstring, id=f"{module_name}-{index}")
    for module_name in MODULES
    for index, docstring in enumerate(find_docstring_examples(module_name))
]


def test_example_discovery_finds_the_known_examples():
    assert len(DOCSTRING_EXAMPLES) >= 80
    assert len(PAGES) >= 10


@pytest.mark.parametrize(("module_name", "docstring"), DOCSTRING_EXAMPLES)
def test_docstring_example_passes(module_name, docstring):
    module = importlib.import_module(module_name)
    run_examples(docstring, module_name, vars(module) | {"fbeta": fbeta})


def test_every_public_function_has_an_example():
    for module in (fbeta, fbeta.sklearn, fbeta.seqeval, fbeta.dask):
        names = getattr(module, "_NATIVE_METRICS", None) or module.__all__
        functions = [getattr(module, name) for name in names if name.islower()]
        assert all(">>> " in function.__doc__ for function in functions)


@pytest.mark.slow
def test_demo_prints_report():
    assert "macro avg" in oracles.run_in_subprocess((ROOT / "examples" / "demo.py").read_text())


def test_import_loads_only_numpy():
    assert (
        oracles.run_in_subprocess("""
        import sys
        before = set(sys.modules)
        import fbeta, fbeta.online, fbeta.sklearn
        fbeta.report(["a"], ["a"]), fbeta.sklearn.f1_score([1], [1]), fbeta.online.F1().get()
        loaded = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(*sorted(name for name in loaded - sys.stdlib_module_names if name[0] != "_"))
    """)
        == "fbeta numpy"
    )


@pytest.mark.slow
def test_stub_matches_extension():
    command = [
        sys.executable,
        "-m",
        "mypy.stubtest",
        "--mypy-config-file",
        "pyproject.toml",
        "fbeta._core",
    ]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout


@pytest.mark.slow
def test_overloads_resolve_under_mypy(tmp_path):
    (tmp_path / "user.py").write_text("""
from typing import assert_type
import numpy as np
from numpy.typing import NDArray
import fbeta
from fbeta import online
from fbeta.sklearn import f1_score
from fbeta.sklearn import f1_scoer  # type: ignore[attr-defined]

assert_type(f1_score([0], [0]), float)
cm = assert_type(fbeta.count([0], [0]), fbeta.ConfusionMatrix)
assert_type(fbeta.count([[0]], [[0]], multilabel=True), fbeta.MultilabelConfusionMatrix)
assert_type(fbeta.score(cm + cm, 2, average="macro"), float)
assert_type(fbeta.score([0], [0], {0: 2}, zero_division="warn"), float)
assert_type(fbeta.per_class(online.ConfusionMatrix(), beta=2), NDArray[np.float64])
assert_type(fbeta.interval(cm, seed=1).low, float)
assert_type(online.F1().get(), float)
assert_type(fbeta.best_threshold([0], [0.5]), fbeta.Threshold)
assert_type(fbeta.best_threshold([0], [0.5], by=["a"]), fbeta.SliceThresholds)
assert_type(fbeta.count_table("a.csv"), fbeta.ConfusionMatrix)
assert_type(fbeta.count_table("a.csv", y_score="score"), fbeta.ScoreCounts)
assert_type(fbeta.count_table("a.csv", by="day"), fbeta.Slices[fbeta.ConfusionMatrix])
assert_type(fbeta.count_table("a.csv", by="day").total(), fbeta.ConfusionMatrix)
fbeta.score([0], [0], average="mean")  # type: ignore[call-overload]
""")
    process = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "user.py"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout
