"""Imports run downward only, and the tests have the folders of the source."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
# From the top. Those on one line do not import each other.
LAYERS = [
    "__main__",
    "cli",
    "paper",
    "analysis",
    "study deploy",
    "simulate",
    "rules",
    "compress problem network",
    "kernel plot",
    "files",
    "names validation progress identity options",
    "registry",
]
DEPTH = {name: depth for depth, line in enumerate(LAYERS) for name in line.split()}
FILES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
    for package in ("cbl", "theory")
    for file in (ROOT / package).rglob("*.py")
}


def imports(file):
    """The modules of this project that it names, even inside a function."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in FILES)
        elif isinstance(node, ast.ImportFrom) and node.module in FILES:
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in names)


GRAPH = {module: set(imports(file)) for module, file in FILES.items()}


def depth(module):
    """The public names of `cbl` itself reach as high as `paper`."""
    package, layer, *_ = *module.split("."), "paper"
    return (len(LAYERS), "") if package == "theory" else (DEPTH[layer], layer)


def test_imports_run_downward():
    assert len(GRAPH["cbl.simulate.simulation"]) > 5
    pairs = [(module, other) for module, others in GRAPH.items() for other in others]
    crossing = [(a, b) for a, b in pairs if depth(a) != depth(b)]
    assert [(a, b) for a, b in crossing if depth(a)[0] >= depth(b)[0]] == []


def test_no_modules_import_each_other():
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(FILES)


def test_the_tests_have_the_folders_of_the_source():
    tested = {file.parent.relative_to(ROOT / "tests") for file in ROOT.glob("tests/**/test_*.py")}
    assert {folder for folder in tested if not (ROOT / "cbl" / folder).is_dir()} == {Path("theory")}
    packages = {file.parent.name for file in ROOT.glob("cbl/*/*.py")}
    assert packages <= {folder.parts[0] for folder in tested if folder.parts}
