"""Imports run one way: pages → ui → db → ppcore."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter

import pytest

from tests.support import ROOT

FORBIDDEN = {
    "ppcore": {"db", "ui", "pages", "streamlit", "sqlalchemy", "altair"},
    "db": {"ui", "pages", "streamlit", "altair", "pymc"},
    "ui": {"pages", "sqlalchemy", "pymc"},
    "pages": {"sqlalchemy", "altair", "numpy", "pymc"},
}


@pytest.mark.parametrize("layer", FORBIDDEN)
def test_a_layer_imports_nothing_above_it(layer):
    imported = set()
    for file in (ROOT / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = (
                    [node.module]
                    if isinstance(node, ast.ImportFrom)
                    else [a.name for a in node.names]
                )
                imported |= {name.split(".")[0] for name in names}
    assert imported
    assert not imported & FORBIDDEN[layer]


def imports_between_modules():
    """Map each module to those of ours that it imports, wherever in the file it does so."""
    files = [ROOT / "app.py", ROOT / "cli.py"]
    files += [file for layer in FORBIDDEN for file in (ROOT / layer).rglob("*.py")]
    names = {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
        for file in files
    }
    graph = {name: set() for name in names}
    for name, file in names.items():
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names} & names.keys()
            elif isinstance(node, ast.ImportFrom):
                inside = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[name] |= {m if m in names else node.module for m in inside} & names.keys()
    return graph


def test_no_modules_import_each_other():
    graph = imports_between_modules()
    order = list(TopologicalSorter(graph).static_order())  # raises at a circle, and names it
    assert len(order) == len(graph)


def test_no_stages_of_ppcore_import_each_other():
    stages = defaultdict(set)
    for name, imported in imports_between_modules().items():
        if name.startswith("ppcore.") and name != "ppcore._launch":
            stage = name.split(".")[1]
            stages[stage] |= {each.split(".")[1] for each in imported if "." in each} - {stage}
    assert len(list(TopologicalSorter(stages).static_order())) == len(stages)


def test_only_the_models_know_the_kinds_of_fit():
    for name, imported in imports_between_modules().items():
        if not name.startswith("ppcore.models"):
            assert not [each for each in imported if each.startswith("ppcore.models.fits")], name
