"""Whole literatures replicated from the posterior, to set beside the observed one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ppcore.chain import Chain
from ppcore.checks.refitting import Literature
from ppcore.numerics import Z_95, Array


def _skew(estimates: Array, ses: Array) -> Array:
    gaps = estimates - estimates.mean(axis=-1, keepdims=True)
    return (gaps**3).mean(axis=-1) / ((gaps**2).mean(axis=-1) ** 1.5 + 1e-300)


def _significant(estimates: Array, ses: Array) -> Array:
    return (np.abs(estimates) > Z_95 * ses).mean(axis=-1)


STATISTICS: dict[str, Callable[[Array, Array], Array]] = {
    "SD of the estimates": lambda estimates, ses: estimates.std(axis=-1),
    "Share that are significant": _significant,
    "Lowest estimate": lambda estimates, ses: estimates.min(axis=-1),
    "Highest estimate": lambda estimates, ses: estimates.max(axis=-1),
    "Skewness": _skew,
}


class Literatures(NamedTuple):
    observed: Array
    replicated: Array
    ses: Array

    def statistic(self, name: str) -> tuple[float, Array]:
        compute = STATISTICS[name]
        return float(compute(self.observed, self.ses)), compute(self.replicated, self.ses)


def replicated_literatures(chain: Chain, rng: np.random.Generator) -> Literatures:
    literature = Literature(chain)
    draws = literature.draw(int(np.clip(1_000_000 // len(literature.noise), 200, 1000)), rng)
    replicated = literature.replicate(draws, slice(None), rng)
    return Literatures(literature.estimates, replicated, np.sqrt(literature.noise))
