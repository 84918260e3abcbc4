"""Both ways of starting are private, and the installed package runs away from the checkout."""

import http.client
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests import live
from tests.support import ROOT, need
from ui import serving

UV = os.environ.get("UV") or shutil.which("uv")


def get(url, **headers):
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=10)
    connection.request("GET", "/", headers=headers)
    with connection.getresponse() as response:
        connection.close()
        return response.status, response.getheader("Content-Security-Policy", "")


@pytest.mark.parametrize(
    "command",
    [None, [sys.executable, "-m", "streamlit", "run", ROOT / "app.py", "--server.port", "{port}"]],
    ids=["ppass", "streamlit"],
)
def test_the_server_answers_only_its_own_machine(database_url, command, capfd, tmp_path):
    with live.serving(database_url, command, cwd=tmp_path if command else ROOT) as url:
        status, policy = get(url)
        assert (status, "img-src 'self' data: blob:" in policy) == (200, True)
        assert get(url, Host="elsewhere.invalid")[0] == 403
        assert get(url, **{"X-Forwarded-For": "192.0.2.1"})[0] == 403
        with pytest.raises(InvalidStatus, match="403"):
            connect(f"ws{url[4:]}/_stcore/stream", origin="http://elsewhere.invalid", proxy=None)
    assert f"Posterior Passing is at {url}" in capfd.readouterr().out


def test_no_usage_statistics_and_no_tracebacks():
    options = tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text())
    assert options["browser"]["gatherUsageStats"] is False
    assert options["client"]["showErrorDetails"] == "none"


@pytest.mark.parametrize(
    ("address", "needed"), [(None, True), ("0.0.0.0", True), ("::", True), ("127.0.0.1", False)]
)
def test_only_loopback_does_without_sign_in(monkeypatch, address, needed):
    monkeypatch.setattr(serving.st, "get_option", lambda name: address)
    assert serving.needs_sign_in() is needed


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs(source, tmp_path, database_url):
    need(UV, "uv")
    need(live.CHROMIUM, "Chromium")

    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout

    if source == "git":
        need((ROOT / ".git").exists(), "a git checkout")
        package = f"git+{ROOT.as_uri()}"
    else:
        run(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, ROOT)
        package = next(tmp_path.glob("*.whl"))
    run(UV, "venv", "--python", sys.executable, "env")
    run(UV, "pip", "install", "--python", "env", "-c", ROOT / "requirements.txt", package)
    ppass = Path(sysconfig.get_path("scripts", "venv", {"base": tmp_path / "env"})) / "ppass"
    (tmp_path / "t.csv").write_text("study,estimate,se\nA,0.2,0.1\n")
    question = run(ppass, "new", "--title", "Installed", "--measure", "smd").decode().strip()
    run(ppass, "add", question, "t.csv")
    assert len(json.loads(run(ppass, "show", question, "--json"))["links"]) == 1
    command = [ppass, "--no-browser", "--port", "{port}"]
    with live.serving(database_url, command, cwd=tmp_path) as url, live.chromium() as browser:
        page = browser.new_page()
        page.goto(f"{url}/chain?q={question}")
        live.settle(page)
        assert "After 1 study" in page.get_by_test_id("stMain").inner_text()


def test_the_dockerfiles_steps_work_in_a_clean_environment(tmp_path, database_url, capfd):
    """Its own commands, with uv for pip and with sign-in on loopback for the public address."""
    need(UV, "uv")
    recipe = (ROOT / "Dockerfile").read_text()
    ignored = shutil.ignore_patterns(*(ROOT / ".dockerignore").read_text().split())
    source = shutil.copytree(ROOT, tmp_path / "src", ignore=ignored)
    subprocess.run([UV, "venv", "-q", "--python", sys.executable, tmp_path / "env"], check=True)
    scripts = Path(sysconfig.get_path("scripts", "venv", {"base": tmp_path / "env"}))
    for arguments in re.findall(r"pip install --no-cache-dir ([^\\\n]+)", recipe):
        install = [UV, "pip", "install", "-q", "--python", tmp_path / "env", *arguments.split()]
        subprocess.run(install, cwd=source, check=True)
    shutil.rmtree(source)
    port = live.free_port()
    health, start = (
        json.loads(found.replace("8501", str(port)).replace("0.0.0.0", "127.0.0.1"))
        for found in re.findall(r"CMD (\[.*\])", recipe)
    )
    with live.serving(database_url, [scripts / start[0], *start[1:], "--sign-in"], port, tmp_path):
        subprocess.run([scripts / health[0], *health[1:]], check=True)
    assert "Create the administrator at" in capfd.readouterr().out
