"""Clocks for Python and R, and the rows that report them."""

import statistics
import subprocess
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ppcore.models.remembering import forget

FEATURE_HEADER = (
    "| Feature | Size | Library | Command | Page | The library's speed-up "
    "|\n|---|---|--:|--:|--:|---|"
)
TARGET_HEADER = "| Job | Time | Target |\n|---|--:|---|"


def seconds(job: Callable[[], object], repeats: int = 3, warm: bool = False) -> float:
    """Return the median time of a job. Unless `warm`, no repeat finds a chain already fitted."""
    times = []
    for _ in range(repeats):
        if not warm:
            forget()
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def seconds_in_r(setup: str, job: str, repeats: int = 3) -> float:
    """Return the median time of an R expression, without R's start-up."""
    timed = f"cat(median(replicate({repeats}, system.time({{{job}}})[['elapsed']])))"
    script = f"suppressMessages(suppressWarnings({{{setup}\n{timed}}}))"
    done = subprocess.run(
        ["Rscript", "-"], input=script, text=True, capture_output=True, check=True
    )
    return float(done.stdout.split()[-1])


class Times(NamedTuple):
    """Seconds through each interface that offers a feature, and for each peer."""

    library: float | None = None
    command: float | None = None
    page: float | None = None
    peers: Mapping[str, float] = {}


class Feature(NamedTuple):
    """`time` is given the bench and a size: `usual`, then ten times that."""

    name: str
    usual: int
    unit: str
    time: Callable[[Any, int], Times]


def _shown(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def feature_row(feature: Feature, size: int, times: Times) -> str:
    ours = times.library or 1
    peers = "; ".join(
        f"{float(f'{theirs / ours:.2g}'):,g}× {name}" for name, theirs in times.peers.items()
    )
    name = feature.name if size == feature.usual else ""
    cells = name, f"{size:,} {feature.unit}", *map(_shown, times[:3]), peers
    return f"| {' | '.join(cells)} |"


def report(job: str, ours: float, target: str) -> None:
    print(f"| {job} | {_shown(ours)} | {target} |", flush=True)
