"""Start-up, against the least that Streamlit and SciPy themselves take."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.inputs import as_table, estimates
from benchmarks.timing import report, seconds
from db.changes import Settings
from db.connection import Database, sqlite_url
from db.store import Store
from ppcore import Model
from tests import live

_CHART = "[data-testid=stVegaLiteChart] .marks"
_LAST_EXAMPLE = "[class*=st-key-example-Teachers] button"
BARE_APP = "import streamlit as st\nst.line_chart([1, 3, 2])\n"


def _python(*arguments: object) -> float:
    line = [sys.executable, *map(str, arguments)]
    return seconds(partial(subprocess.run, line, check=True, capture_output=True), 9)


def _first_page(browser: Any, url: str, command: list[str] | None, sign: str) -> float:
    page, start = browser.new_page(), time.perf_counter()
    with live.serving(url, command, quiet=True) as address:
        page.goto(address)
        page.wait_for_function("sign => document.querySelector(sign)", arg=sign)
        elapsed = time.perf_counter() - start
        page.close()
    return elapsed


def _command(folder: Path) -> None:
    (table := folder / "studies.csv").write_bytes(as_table(estimates(12)))
    ours = _python("cli.py", "chain", table, "--measure", "smd")
    usable, bare = (
        ours / _python("-c", f"import numpy, {name}") for name in ("scipy.special", "scipy")
    )
    ratios = f"{usable:.2f}× `import numpy, scipy.special`; {bare:.1f}× `import numpy, scipy`"
    report(f"Command: `ppass chain`, 12 studies ({ratios})", ours, "2×")


def _pages(folder: Path) -> None:
    url = sqlite_url(folder / "record.db")
    Store(Database(url), "benchmark").register(Settings("One", Model.of("smd")), estimates(12))
    (bare := folder / "bare.py").write_text(BARE_APP)
    streamlit = [sys.executable, "-m", "streamlit", "run", str(bare), "--server.port", "{port}"]
    with live.chromium() as browser:
        runs = [
            (
                _first_page(browser, url, streamlit, _CHART),
                _first_page(browser, url, None, _CHART),
                _first_page(browser, sqlite_url(folder / f"{run}.db"), None, _LAST_EXAMPLE),
            )
            for run in range(7)
        ]
    least, *ours = map(median, zip(*runs, strict=True))
    for name, each in zip(("the first chart", "a new database's first page"), ours, strict=True):
        report(
            f"Page: from launch to {name} ({each / least:.2f}× a bare one-chart app)", each, "1.3×"
        )


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        _command(Path(folder))
        _pages(Path(folder))
