"""A real server on loopback and a real Chromium, for browser tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

ROOT = Path(__file__).parent.parent
CHROMIUM = (
    os.environ.get("PPASS_CHROMIUM")
    or shutil.which("chromium")
    or shutil.which("chromium-browser")
    or shutil.which("google-chrome")
)
PPASS = [sys.executable, "cli.py", "--no-browser", "--port", "{port}"]
SIGN_IN = [*PPASS, "--sign-in"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(database, command=None, port=None, cwd=ROOT, quiet=False):
    """Yield the address of a running app. `{port}` in the command is filled in."""
    port = port or free_port()
    command = command or PPASS
    server = subprocess.Popen(
        [str(part).format(port=port) for part in command],
        cwd=cwd,
        stdout=subprocess.DEVNULL if quiet else None,
        env=os.environ | {"PPASS_DATABASE": database, "STREAMLIT_SERVER_HEADLESS": "true"},
    )
    try:
        url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 60
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while True:
            assert server.poll() is None, "the server stopped"
            assert time.monotonic() < deadline, "the server did not start"
            with suppress(OSError), direct.open(f"{url}/_stcore/health", timeout=5):
                break
            time.sleep(0.05)
        yield url
    finally:
        server.terminate()
        server.wait(30)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield browser
        browser.close()


def settle(page):
    """Wait until the script has stayed idle for a moment."""
    page.evaluate(
        """() => new Promise((done, fail) => {
            const start = performance.now();
            let busy = start;
            const timer = setInterval(() => {
                const app = document.querySelector('[data-testid=stApp]');
                const now = performance.now();
                if (app?.dataset.testScriptState !== 'notRunning'
                    || !document.querySelector('h1, [data-testid=stAlert]')
                    || document.querySelector('[data-testid=stSkeleton]')) busy = now;
                if (now - busy > 350) { clearInterval(timer); done(); }
                if (now - start > 120000) { clearInterval(timer); fail('the page stayed busy'); }
            }, 10);
        })"""
    )
    assert not page.page_errors(), "a chart that fails in the browser leaves no mark on the page"


def fill(page, values):
    for label, text in values.items():
        box = page.get_by_label(label, exact=True).and_(page.locator("input, textarea"))
        box.fill(str(text))
        box.blur()
    settle(page)


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    options = page.get_by_role("option", name=option, exact=len(option) < 5)
    options.first.click()
    settle(page)


def click(page, name):
    page.get_by_role("button", name=name).first.click()
    settle(page)
