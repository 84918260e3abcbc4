"""Start-up, against the least that Streamlit and SciPy themselves take."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.timing import as_table, estimates, report, seconds
from db.changes import Settings
from db.connection import Database
from db.store import Store
from ppcore import Model
from tests import live

BARE_APP = "import streamlit as st\nst.line_chart([1, 3, 2])\n"


def _first_chart(browser: Any, url: str, command: list[str] | None) -> float:
    page, start = browser.new_page(), time.perf_counter()
    with live.serving(url, command) as address:
        page.goto(address)
        page.locator("[data-testid=stVegaLiteChart] .marks").first.wait_for()
        elapsed = time.perf_counter() - start
        page.close()
    return elapsed


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        (table := Path(folder) / "studies.csv").write_bytes(as_table(estimates(12)))
        ours, least = (
            seconds(
                partial(
                    subprocess.run, [sys.executable, *arguments], check=True, capture_output=True
                )
            )
            for arguments in (
                ["cli.py", "chain", str(table), "--measure", "smd"],
                ["-c", "import numpy, scipy.special"],
            )
        )
        report(
            f"Command: `ppass chain`, 12 studies ({ours / least:.2f}× the import of "
            "`scipy.special`)",
            ours,
            "2×",
        )

        url = f"sqlite:///{folder}/record.db"
        Store(Database(url), "benchmark").register(Settings("One", Model.of("smd")), estimates(12))
        (bare := Path(folder) / "bare.py").write_text(BARE_APP)
        streamlit = [sys.executable, "-m", "streamlit", "run", str(bare), "--server.port", "{port}"]
        with live.chromium() as browser:
            ours, least = (
                median(_first_chart(browser, url, command) for _ in range(5))
                for command in (None, streamlit)
            )
        report(
            f"Page: from launch to the first chart ({ours / least:.2f}× a bare one-chart app)",
            ours,
            "1.3×",
        )
