"""Whole literatures replicated from the posterior, to set beside the observed one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ppcore.chain import Chain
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


class Replicated(NamedTuple):
    """Classical estimates and their SEs, a literature a row. The first is the observed one."""

    estimates: Array
    ses: Array

    def statistic(self, name: str) -> tuple[float, Array]:
        values = STATISTICS[name](self.estimates, self.ses)
        return float(values[0]), values[1:]


def replicated_literatures(chain: Chain, rng: np.random.Generator) -> Replicated:
    count = int(np.clip(1_000_000 // max(len(chain.counted), 1), 200, 1000))
    if chain.effect and (own := chain.fit.literatures(count, rng)):
        blocks = [own]
    else:
        replicator = chain.replicator
        blocks = list(replicator.literatures(replicator.draw(count, rng), rng))
    variances = np.concatenate([np.broadcast_to(v, estimates.shape) for estimates, v in blocks])
    return Replicated(np.concatenate([estimates for estimates, _ in blocks]), np.sqrt(variances))
