"""The paper's whole simulation by command, and one literature on the page."""

import subprocess
import sys
import tempfile
import time

from benchmarks.timing import RNG, report, seconds
from benchmarks.visitor import Visitor
from tests import live


def _open_a_new_literature(address: str) -> None:
    """A page reads its address only once, so each literature needs a new visitor."""
    visitor = Visitor(address, "")
    visitor.open("simulation", f"seed={RNG.integers(10**6)}")
    visitor.socket.close()


def run() -> None:
    with tempfile.TemporaryDirectory() as folder, live.serving(f"sqlite:///{folder}/a.db") as url:
        each = seconds(lambda: _open_a_new_literature(url))
    report("Server: a new literature of 60 studies, all five analyses", each, "1 s")
    start = time.perf_counter()
    command = [sys.executable, "cli.py", "simulate", "--paper"]
    subprocess.run(command, check=True, capture_output=True)
    report("Command: `ppass simulate --paper`", time.perf_counter() - start, "5 min")
