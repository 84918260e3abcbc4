"""The classical random-effects answer, for comparison: REML and Cochran's Q."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ppcore.numerics import Array


class Reml(NamedTuple):
    estimate: float
    se: float
    tau: float
    q: float
    q_p: float


def reml(estimates: Array, variances: Array) -> Reml | None:
    """Fit by restricted maximum likelihood, or return None with fewer than two studies.

    A scan finds the highest peak and finer scans of the score close in on it, so the fit cannot
    fail to converge or stop at a lesser peak.
    """
    if len(estimates) < 2:
        return None

    def given(tau: Array) -> tuple[Array, Array, Array]:
        weights = 1 / (variances + tau[:, None] ** 2)
        total = weights.sum(axis=1)
        return weights, total, estimates - (weights @ estimates / total)[:, None]

    smallest, largest = variances.min() ** 0.5, variances.max() ** 0.5
    taus = np.append(0, np.geomspace(smallest / 100, 2 * (np.ptp(estimates) + largest), 80))
    weights, total, gaps = given(taus)
    q = float(weights[0] @ gaps[0] ** 2)
    best = int(((np.log(weights) - weights * gaps**2).sum(axis=1) - np.log(total)).argmax())
    low, high = taus[max(best - 1, 0)], taus[min(best + 1, len(taus) - 1)]
    for _ in range(12):
        taus = np.linspace(low, high, 9)
        weights, total, gaps = given(taus)
        rising = (weights**2 * (gaps**2 + 1 / total[:, None])).sum(axis=1) > total
        last = int(np.flatnonzero(rising[:-1]).max(initial=0))
        low, high = taus[last], taus[last + 1]
    _, total, gaps = given(np.array([low]))
    estimate, se = float(estimates[0] - gaps[0, 0]), float(total[0] ** -0.5)
    return Reml(estimate, se, float(low), q, float(chdtrc(len(estimates) - 1, q)))
