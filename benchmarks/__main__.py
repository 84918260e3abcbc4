"""Print a table of timings: `uv run python -m benchmarks [NAME ...]`. Needs R and Chromium."""

import sys
from importlib import import_module

print("| Job | Time | Against the peer | Target |\n|---|--:|---|---|")
for name in sys.argv[1:] or (
    "chains",
    "checks",
    "participants",
    "pages",
    "simulation",
    "server",
    "start_up",
):
    import_module(f"benchmarks.{name}").run()
