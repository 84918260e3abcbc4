"""What the benchmarks share: a clock, R, and fresh inputs."""

import statistics
import subprocess
import time
from collections.abc import Callable

import numpy as np

from ppcore.reported.entries import Entry

RNG = np.random.default_rng()  # new inputs on every run, so that nothing is tuned to them


def seconds(job: Callable[[], object], repeats: int = 7) -> float:
    """Return the median time of a job."""
    times = []
    for _ in range(repeats):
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


def vector(values: object) -> str:
    return f"c({', '.join(map(str, np.ravel(np.asarray(values)).tolist()))})"


def report(job: str, ours: float, target: str = "", peer: tuple[str, float] | None = None) -> None:
    versus = f"{peer[1] / ours:,.0f}× faster than {peer[0]} ({peer[1]:.3g} s)" if peer else ""
    print(f"| {job} | {1000 * ours:,.{int(ours < 0.1)}f} ms | {versus} | {target} |", flush=True)


def estimates(count: int) -> list[Entry]:
    ses = RNG.uniform(0.08, 0.5, count)
    values = RNG.normal(0.3, np.hypot(ses, 0.2))
    return [
        Entry(f"Study {number}", ({"estimate": f"{value:.4f}", "se": f"{se:.4f}"},))
        for number, (value, se) in enumerate(zip(values, ses, strict=True), 1)
    ]


def sparse_counts(count: int) -> list[Entry]:
    sizes = RNG.integers(20, 300, (count, 2))
    risks = RNG.uniform(0.01, 0.2, (count, 1)) * np.exp(RNG.normal(0, 0.2, (count, 2)) - [0.4, 0])
    rows = np.column_stack([RNG.binomial(sizes, risks), sizes]).astype(str).tolist()
    names = ("events1", "events2", "n1", "n2")
    return [
        Entry(f"Trial {number}", (dict(zip(names, row, strict=True)),))
        for number, row in enumerate(rows, 1)
    ]


def as_table(entries: list[Entry]) -> bytes:
    lines = [",".join([entry.label, *entry.results[0].values()]) for entry in entries]
    return "\n".join([",".join(["study", *entries[0].results[0]]), *lines]).encode()
