"""The tested versions are the installed ones, and the app copes with what a laptop lacks."""

import ast
import json
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cli import main
from db.question import Settings
from ppcore import InputError, Model, jobs
from ppcore.jobs import Job, jobs_folder
from tests.crossed import both_within
from tests.data import csv_of, rows_of
from tests.driver import App
from tests.support import ROOT, reference

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PINS = PROJECT["tool"]["uv"]["constraint-dependencies"]
EXPORTED = (ROOT / "requirements.txt").read_text().splitlines()
INTEL_MAC = {"sys_platform": "darwin", "platform_machine": "x86_64"}
WINDOWS = {"sys_platform": "win32", "platform_machine": "AMD64"}


def versions(lines, platform=None):
    return {
        canonicalize_name(each.name): each.specifier
        for each in map(Requirement, lines)
        if not each.marker or each.marker.evaluate(platform)
    }


@pytest.mark.parametrize("platform", [None, INTEL_MAC, WINDOWS])
def test_requirements_txt_holds_the_pinned_versions(platform):
    exported = versions(EXPORTED, platform)
    assert exported.items() <= versions(PINS, platform).items()
    for name, allowed in versions(PROJECT["project"]["dependencies"], platform).items():
        (pin,) = exported[name]
        assert pin.operator == "=="
        assert pin.version in allowed
    assert ("numba" in exported) == (platform is not INTEL_MAC)


def test_the_tests_run_on_the_pinned_versions():
    """Follows what the app and the development tools need, so nothing they bring goes unpinned."""
    pins, seen = versions(PINS), set()
    lines = PROJECT["project"]["dependencies"] + PROJECT["dependency-groups"]["dev"]
    needed = [(line, "") for line in lines]
    for line, extra in needed:
        each = Requirement(line)
        if (line, extra) in seen or (each.marker and not each.marker.evaluate({"extra": extra})):
            continue
        seen.add((line, extra))
        assert pins.get(canonicalize_name(each.name)) == f"=={metadata.version(each.name)}", line
        needs = metadata.requires(each.name) or []
        needed += [(need, wanted) for need in needs for wanted in ("", *each.extras)]


def test_the_app_imports_only_streamlits_public_modules():
    folders = (file for folder in ("pages", "ui") for file in (ROOT / folder).rglob("*.py"))
    for file in (ROOT / "app.py", ROOT / "cli.py", *folders):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if hasattr(node, "module") else [a.name for a in node.names]
                inner = {name for name in names if name.startswith("streamlit.")}
                assert inner <= {"streamlit.typing"}, file


def test_without_pymc_only_mcmc_is_refused(monkeypatch, store, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "pymc", None)
    with pytest.raises(InputError, match="PyMC is not installed"):
        Job.start({"A": rows_of({"y": [1, 2, 4]})}, {"measure": "generic", "prior": []})
    question, file = store.register(Settings("T", Model.of("odds-ratio"))), tmp_path / "a.csv"
    command = ["add", question.id, str(file), "--outcome", "y", "--family", "binomial"]
    file.write_bytes(csv_of(both_within()))
    assert main([*command, "--trials", "n", "--effect", "a:b"])
    assert "PyMC is not installed" in capsys.readouterr().err
    file.write_bytes(csv_of(reference("participants.json")[-1]["data"]))
    assert main([*command, "--effect", "a", "--group", "id", "item"]) == 0
    app = App("study_data", q=question.id, study=str(store.question(question.id).included[0].id))
    assert "PyMC is not installed" in app.text
    assert "studies simulated from the model" in app.text
    assert "Check with MCMC" not in [button.label for button in app.test.button]


def refuse(monkeypatch, method, times):
    """Behave as Windows does while another process has the file open."""
    real, refusals = getattr(Path, method), iter(range(times))

    def refusing(*arguments, **options):
        if next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied")
        return real(*arguments, **options)

    monkeypatch.setattr(Path, method, refusing)


def test_a_job_waits_for_a_file_that_is_in_use(monkeypatch):
    monkeypatch.setattr(jobs, "_RETRY_SECONDS", 0)
    (job := Job("0" * 32)).folder.mkdir()
    for method in ("replace", "read_text", "unlink"):
        refuse(monkeypatch, method, 3)
    job.write("request.json", {"labels": []})
    assert job.request() == {"labels": []}
    job.report(0.25)
    refuse(monkeypatch, "replace", 1000)
    job.report(0.5)
    assert json.loads((job.folder / "progress.json").read_text()) == 0.25
    job.delete()
    assert job.folder not in jobs_folder().iterdir()
