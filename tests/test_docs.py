"""The manual covers what the code has, and its examples run."""

import doctest
import importlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from db.events import Kind
from ppcore.families import PRIORS
from ppcore.measures import MEASURES
from ppcore.reported.fields import FIELDS
from ppcore.rules import RULES
from ppcore.tau_priors import TAU_PRIORS
from tests.support import ROOT, need
from ui.command.options import parser


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def options():
    top = parser()
    commands = top._subparsers._group_actions[0].choices
    flags = {flag for each in (top, *commands.values()) for flag in each._option_string_actions}
    return [*(f"ppass {name}" for name in commands), *(flags - {"-h", "--help"})]


@pytest.mark.parametrize(
    ("name", "terms"),
    [
        ("methods", [*MEASURES, *RULES, *(prior.name for prior in (*PRIORS, *TAU_PRIORS))]),
        ("studies", FIELDS),
        ("record", Kind),
        ("command", options()),
    ],
)
def test_everything_is_documented(name, terms):
    assert [term for term in terms if not re.search(rf"[` ]{term}[`( ]", page(name))] == []


def test_the_default_priors_are_those_in_the_manual():
    for measure in (each for each in MEASURES.values() if each.defaults):
        row = next(
            line for line in page("methods").splitlines() if line.startswith(f"| `{measure.name}`")
        )
        assert row.endswith("| `{}` | `{}` |".format(*measure.default_priors()))


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert set(re.findall(r"\(docs/([\w.-]+)\)", readme)) == {
        p.name for p in (ROOT / "docs").iterdir()
    }


def test_python_examples():
    results = [doctest.testfile(str(ROOT / "docs" / "library.md"), False, encoding="utf-8")]
    for name in ("chain", "model", "reported.entries"):
        results.append(doctest.testmod(importlib.import_module(f"ppcore.{name}")))
    assert [(result.failed, result.attempted > 0) for result in results] == [(0, True)] * 4


def test_command_examples(tmp_path):
    need(shutil.which("sh"), "a POSIX shell")
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page("command"), re.DOTALL))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert '"fingerprint"' in done.stdout
