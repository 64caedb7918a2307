"""Imports are acyclic and point only to lower levels, in Python and in Rust.

A component is a top-level module or package. Imports inside functions count as imports.
"""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PYTHON_ROOT, RUST_ROOT = ROOT / "python" / "fbeta", ROOT / "src"

#: Components by level, lowest first. A listed component need not exist.
PYTHON_LEVELS = [
    {"_core", "_errors", "_libraries", "_options", "_types"},
    {"_inputs"},
    {"_reports"},
    {"_counts"},
    {"_metrics", "_tables"},
    {"_gate"},
    {"__init__", "dask", "online", "seqeval", "sklearn", "torchmetrics"},
    {"_cli", "_pickle_migrations"},
    {"__main__"},
]
#: Allowed (importer, imported) pairs, in addition to imports within level 0.
PYTHON_EXCEPTIONS = {
    ("seqeval", "sklearn"),
    ("__init__", "_pickle_migrations"),  # registers the pickled module paths on import
    *(("__init__", name) for name in ("dask", "online", "seqeval", "sklearn", "torchmetrics")),
}
RUST_LEVELS = [
    {"error", "interrupt", "label", "memory", "sum", "threads"},
    {"kernel", "pipeline"},
    {"column"},
    {"strategy"},
    {"encode"},
    {"source"},
    {"count"},
    {"scan"},
    {"join"},
    {"metric"},
    {"bindings"},
    {"lib"},
]


def find_python_file(module_path):
    candidates = (
        module_path / "__init__.py",
        module_path.with_suffix(".py"),
        module_path.with_suffix(".pyi"),
    )
    return next(filter(Path.exists, candidates), None)


def find_python_imports(file):
    """Yield the file of each fbeta module that `file` imports."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            for alias in node.names:
                if alias.name.partition(".")[0] == "fbeta":
                    yield find_python_file(PYTHON_ROOT.parent.joinpath(*alias.name.split(".")))
        elif isinstance(node, ast.ImportFrom):
            base = file.parents[node.level - 1] if node.level else PYTHON_ROOT.parent
            module_path = base.joinpath(*(node.module or "").split("."))
            if module_path.is_relative_to(PYTHON_ROOT):
                for alias in node.names:
                    submodule = find_python_file(module_path / alias.name)
                    yield submodule or find_python_file(module_path)


def build_python_graph():
    return {file: set(find_python_imports(file)) - {file} for file in PYTHON_ROOT.rglob("*.py")}


def expand_use_tree(tree):
    """Expand ``a::{b, c::d}`` to ``[a, b]`` and ``[a, c, d]``."""
    tree = re.sub(r" as \w+|\s", "", tree)
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        members = (group[1] + member for member in group[2].split(",") if member)
        tree = tree.replace(group[0], ",".join(members), 1)
    return [path.split("::") for path in tree.split(",")]


def find_rust_file(module_path):
    return next(filter(Path.exists, [module_path.with_suffix(".rs"), module_path / "mod.rs"]), None)


def find_rust_imports(file):
    """Yield the file of each module that `file` names in a `use` or in a `crate::` path.

    Skips comments, the unit tests at the end of `file`, and `$crate::` paths in macros.
    """
    code = re.split(r"^#\[cfg\(test\)\]\nmod \w+ \{", file.read_text(), flags=re.MULTILINE)[0]
    code = re.sub(r"//.*", "", code)
    use_trees = re.findall(r"^\s*(?:pub(?:\(\w+\))? )?use ([^;]+);", code, re.MULTILINE)
    for tree in use_trees + re.findall(r"(?<![\w$])crate(?:::\w+)+", code):
        for path in expand_use_tree(tree):
            module_path = file.parent if file.name == "mod.rs" else file.with_suffix("")
            for name in path:
                keywords = {"crate": RUST_ROOT, "super": module_path.parent}
                next_path = keywords.get(name, module_path / name)
                if name not in keywords and (name[0].isupper() or not find_rust_file(next_path)):
                    break
                module_path = next_path
            yield find_rust_file(module_path)


def build_rust_graph():
    files = [file for file in RUST_ROOT.rglob("*.rs") if file.name != "tests.rs"]
    return {file: set(find_rust_imports(file)) - {file, None} for file in files}


def find_level_violations(graph, root, levels, exceptions=()):
    """Return the imports in `graph` of another component whose level is not lower."""
    level_by_component = {name: level for level, names in enumerate(levels) for name in names}

    def get_component(file):
        component = file.relative_to(root).parts[0].partition(".")[0]
        assert component in level_by_component, f"{component} has no level; add it to {__file__}"
        return component

    violations = []
    for file, imported_files in graph.items():
        importer = get_component(file)
        for imported_file in imported_files:
            imported = get_component(imported_file)
            if not (
                imported == importer
                or level_by_component[imported] < max(level_by_component[importer], 1)
                or (importer, imported) in exceptions
            ):
                violations.append(f"{file.relative_to(root)} -> {imported_file.relative_to(root)}")
    return sorted(violations)


@pytest.mark.parametrize("build_graph", [build_python_graph, build_rust_graph])
def test_imports_are_acyclic(build_graph):
    graph = build_graph()
    assert sum(map(len, graph.values())) > 100, "the parser missed most imports"
    graphlib.TopologicalSorter(graph).prepare()


def test_python_imports_point_to_lower_levels():
    graph = build_python_graph()
    assert find_level_violations(graph, PYTHON_ROOT, PYTHON_LEVELS, PYTHON_EXCEPTIONS) == []


def test_rust_imports_point_to_lower_levels():
    assert find_level_violations(build_rust_graph(), RUST_ROOT, RUST_LEVELS) == []


@pytest.mark.parametrize("imported", ["_gate/__init__.py", "_tables/files.py"])
def test_level_check_reports_import_from_higher_or_equal_level(imported):
    graph = {PYTHON_ROOT / "_metrics/scores.py": {PYTHON_ROOT / imported}}
    assert len(find_level_violations(graph, PYTHON_ROOT, PYTHON_LEVELS)) == 1
