"""Imports run one way: pages → ui → db → ppcore."""

import ast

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
