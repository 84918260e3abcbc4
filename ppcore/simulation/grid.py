"""Every cell of a simulation, on every core, with the paper's metrics."""

import csv
import itertools
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from loky import ProcessPoolExecutor
from scipy.special import expit

from ppcore.numerics import ONE_THREAD, Array
from ppcore.simulation.literature import Literature
from ppcore.simulation.setup import EXTRA_METHODS, METHODS, Setup

METRICS = {
    "estimate": "Mean estimate",
    "positive_rate": "Positive results (false ones where the effect is 0)",
    "interval_width": "Width of the 95% interval",
    "error": "Error of the estimate",
    "coverage": "Intervals that hold the true effect",
}

type Cell = dict[str, Any]


def truth(method: str, effect: float) -> float:
    """ANOVA works on probabilities, where the paper takes the truth to be a typical person's."""
    return float(expit(effect)) - 0.5 if method == "anova" else effect


def methods_of(setup: Setup) -> list[str]:
    return [*METHODS, *(EXTRA_METHODS if setup.extras else ())]


def _metrics(task: tuple[Setup, float, float, int]) -> Array:
    """Return a literature's `METRICS`, the results averaged and the studies left out, by method."""
    literature, rows = Literature(*task), []
    for method in methods_of(literature.setup):
        results, true = literature.results(method), truth(method, literature.effect)
        estimate, lower, upper = results.T
        each = (
            estimate,
            (lower > 0) | (upper < 0),
            upper - lower,
            estimate - true,
            (lower < true) & (true < upper),
        )
        means = np.mean(each, axis=1) if len(lower) else np.full(len(each), np.nan)
        rows.append([*means, len(lower), literature.left_out(method)])
    return np.array(rows)


def simulate(
    setup: Setup, cores: int | None = None, progress: Callable[[float], None] | None = None
) -> list[Cell]:
    """Return one cell for each method, effect and SD. The number of `cores` changes nothing."""
    cells = list(itertools.product(setup.effects, setup.participant_sds))
    tasks = [(setup, *cell, repeat) for cell in cells for repeat in range(setup.repeats)]
    processes, done = min(cores or os.cpu_count() or 1, len(tasks), 32), []
    pool = ProcessPoolExecutor(processes, env=ONE_THREAD)  # so that no sum depends on threads
    try:
        for metrics in pool.map(_metrics, tasks):
            done.append(metrics)
            if progress:
                progress(len(done) / len(tasks))
    finally:
        pool.shutdown(kill_workers=True)
    table = np.reshape(done, (len(cells), setup.repeats, -1, len(METRICS) + 2))
    return [
        _cell(method, effect, sd, table[place, :, column])
        for column, method in enumerate(methods_of(setup))
        for place, (effect, sd) in enumerate(cells)
    ]


def _cell(method: str, effect: float, sd: float, repeats: Array) -> Cell:
    results, left_out = repeats[:, -2:].T
    kept = repeats[results > 0, :-2]
    means = kept.mean(axis=0).tolist() if len(kept) else [None] * len(METRICS)
    return {
        "method": method,
        "true_effect": float(effect),
        "participant_sd": float(sd),
        **dict(zip(METRICS, means, strict=True)),
        "estimate_sd": float(kept[:, 0].std(ddof=1)) if len(kept) > 1 else None,
        "results": int(results.sum()),
        "left_out": int(left_out.sum()),
    }


@cache
def published() -> list[Cell]:
    """Return the authors' own output, from github.com/thomasmorgan/posterior-passing."""
    with Path(__file__).with_name("brand2019.csv").open() as file:
        rows = list(csv.DictReader(file))
    cells = [
        {name: text if name == "method" else float(text) for name, text in row.items()}
        for row in rows
    ]
    return [
        c | {"error": float(c["estimate"]) - truth(str(c["method"]), float(c["true_effect"]))}
        for c in cells
    ]
