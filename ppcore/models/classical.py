"""The classical random-effects answer, for comparison: REML and Cochran's Q."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ppcore.numerics import Array

_STEPS = np.linspace(0, 1, 9)


class Reml(NamedTuple):
    estimate: float
    se: float
    tau: float
    q: float
    q_p: float


class Weighted(NamedTuple):
    """Weighted least squares at each of several τ. Without a moderator the slope is 0."""

    weights: Array
    residuals: Array
    leverage: Array
    log_volume: Array
    intercept: Array
    intercept_variance: Array
    slope: Array
    slope_variance: Array


def weighted(
    estimates: Array, variances: Array, tau: Array, moderator: Array | None = None
) -> Weighted:
    weights = 1 / (variances + tau[:, None] ** 2)
    total = weights.sum(axis=1)
    mean = weights @ estimates / total
    gaps, zero = estimates - mean[:, None], np.zeros(len(tau))
    if moderator is None:
        return Weighted(
            weights, gaps, 1 / total[:, None], np.log(total), mean, 1 / total, zero, zero
        )
    centre = weights @ moderator / total
    x = moderator - centre[:, None]
    spread = (weights * x * x).sum(axis=1)
    slope = (weights * x * gaps).sum(axis=1) / spread
    return Weighted(
        weights,
        gaps - slope[:, None] * x,
        1 / total[:, None] + x * x / spread[:, None],
        np.log(total * spread),
        mean - slope * centre,
        1 / total + centre**2 / spread,
        slope,
        1 / spread,
    )


def reml_tau(estimates: Array, variances: Array, moderator: Array | None = None) -> float:
    """Return the τ that maximises the restricted likelihood.

    A scan finds the highest peak and finer scans of the score close in on it, so the fit cannot
    fail to converge or stop at a lesser peak.
    """
    smallest, largest = variances.min() ** 0.5, variances.max() ** 0.5
    taus = np.append(0, np.geomspace(smallest / 100, 2 * (np.ptp(estimates) + largest), 80))
    fit = weighted(estimates, variances, taus, moderator)
    heights = (np.log(fit.weights) - fit.weights * fit.residuals**2).sum(axis=1) - fit.log_volume
    best = int(heights.argmax())
    low, high = taus[max(best - 1, 0)], taus[min(best + 1, len(taus) - 1)]
    for _ in range(5):
        taus = low + (high - low) * _STEPS
        fit = weighted(estimates, variances, taus, moderator)
        score = (fit.weights**2 * (fit.residuals**2 + fit.leverage) - fit.weights).sum(axis=1)
        last = int(np.flatnonzero(score[:-1] > 0).max(initial=0))
        low, high = taus[last], taus[last + 1]
    rising, falling = score[last : last + 2]
    return float(low + (high - low) * rising / (rising - falling) if rising > 0 >= falling else low)


def reml(estimates: Array, variances: Array) -> Reml | None:
    """Fit by restricted maximum likelihood, or return None with fewer than two studies."""
    if len(estimates) < 2:
        return None
    tau = reml_tau(estimates, variances)
    fit = weighted(estimates, variances, np.array([tau, 0]))
    q = float(fit.weights[1] @ fit.residuals[1] ** 2)
    se = float(fit.intercept_variance[0]) ** 0.5
    return Reml(float(fit.intercept[0]), se, tau, q, float(chdtrc(len(estimates) - 1, q)))


def i_squared(tau: float, variances: Array) -> float:
    """Return the share of variation that is between studies, against a typical study's variance."""
    weights = 1 / variances
    typical = (len(weights) - 1) * weights.sum() / (weights.sum() ** 2 - weights @ weights)
    return float(tau**2 / (tau**2 + typical))
