"""Print the tables of docs/speed.md: `uv run python -m benchmarks [NAME ...]`.

A name is one of the modules or features below. The peers need R, and the pages Chromium.
"""

import os
import sys

from benchmarks import (
    chains,
    checks,
    figures,
    participants,
    planning,
    records,
    robust,
    server,
    simulation,
    start_up,
    structured,
)
from benchmarks.bench import opened
from benchmarks.timing import FEATURE_HEADER, TARGET_HEADER, feature_row

FEATURES = [
    *robust.FEATURES,
    *chains.FEATURES,
    *structured.FEATURES,
    *participants.FEATURES,
    *checks.FEATURES,
    *figures.FEATURES,
    *planning.FEATURES,
    *records.FEATURES,
    *simulation.FEATURES,
]
TARGETS = {
    "start_up": start_up.run,
    "longest": chains.longest,
    "robust": robust.targets,
    "paper": simulation.paper,
    "server": server.run,
}


def main(names: list[str]) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every start would compile every library
    print(FEATURE_HEADER)
    with opened() as bench:
        for feature in FEATURES:
            module = feature.time.__module__.rpartition(".")[2]
            if not names or {module, feature.time.__name__} & set(names):
                for size in (feature.usual, 10 * feature.usual):
                    print(feature_row(feature, size, feature.time(bench, size)), flush=True)
    print(f"\n{TARGET_HEADER}")
    for name, run in TARGETS.items():
        if not names or name in names:
            run()


if __name__ == "__main__":
    main(sys.argv[1:])
