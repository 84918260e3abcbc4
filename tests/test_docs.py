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
from ppcore.distributions.families import PRIORS
from ppcore.distributions.tau_priors import TAU_PRIORS
from ppcore.measures import MEASURES
from ppcore.models.rules import RULES
from ppcore.reported.fields import FIELDS
from ppcore.tables.studies import read_studies
from tests.driver import App
from tests.support import ROOT, need
from ui.command.options import parser
from ui.text.terms import MEANINGS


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
    for name in ("chain", "models.model", "reported.entries"):
        results.append(doctest.testmod(importlib.import_module(f"ppcore.{name}")))
    assert [(result.failed, result.attempted > 0) for result in results] == [(0, True)] * 4


DOCS = sorted(file.stem for file in (ROOT / "docs").glob("*.md"))


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


@pytest.mark.parametrize(
    "name", [name for name in DOCS if blocks(name, "sh") and name != "architecture"]
)
def test_command_examples(name, tmp_path):
    need(shutil.which("sh"), "a POSIX shell")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", "\n".join(blocks(name, "sh"))],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    if name == "simulation":
        row = next(line.split() for line in done.stdout.splitlines() if line.startswith("pp "))
        estimate, _, width, _, coverage = map(float, row[3:])
        assert f"| None | {estimate:z.2f}, {width:.2f}, {coverage:.0%} |" in page(name)


def test_the_guides_table_is_read():
    (table,) = blocks("lab", "csv")
    assert len(read_studies(table.encode(), MEASURES["smd"])) == 4


def test_the_tutorial_can_be_followed():
    text = page("tutorial")
    app = App().click("Open this example")
    assert re.search(r"odds ratio of (about \S+)\.", text)[1] in app.text
    app.go("new_question").set({"Title": "Mine", "How is the effect measured?": "smd"})
    app.click("Register, then add a study")
    names, _, *rows = (line.strip(" |").split(" | ") for line in text.splitlines() if "|" in line)
    for row in rows:
        app.go("add_study").set(dict(zip(names, row, strict=True))).click("Add to the chain")
    assert "After 3 studies" in app.text
    assert re.search(r"is now (about \S+)\.", text)[1] in app.text


@pytest.mark.parametrize("name", DOCS)
def test_bold_names_are_on_a_screen_and_links_lead_somewhere(name):
    files = [ROOT / "app.py", *(ROOT / "pages").glob("*.py"), *(ROOT / "ui").rglob("*.py")]
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    bold = (" ".join(each.split()) for each in re.findall(r"\*\*(.+?)\*\*", page(name), re.DOTALL))
    assert [n for each in bold for n in each.split(" → ") if f'"{n}"' not in source] == []
    for target, anchor in re.findall(r"\]\((\w+)\.md#?([\w-]*)\)", page(name)):
        headings = re.findall(r"(?m)^#+ (.*)", page(target))
        assert anchor in [
            "",
            *(re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings),
        ]


def test_the_terms_mean_the_same_in_the_manual():
    assert [t for t, m in MEANINGS.items() if f"| {t} | {m} |" not in page("terms")] == []


def test_every_reference_file_is_named_by_a_script_beside_it():
    folder = ROOT / "tests" / "reference"
    sources = [file for file in folder.iterdir() if file.suffix in (".R", ".py", ".md")]
    said = "".join(file.read_text(encoding="utf-8") for file in sources)
    files = [file for file in folder.iterdir() if file.is_file() and file not in sources]
    assert [file.name for file in files if file.name not in said] == []
