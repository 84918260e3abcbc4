"""The classical random-effects answer, for comparison: REML and Cochran's Q."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ppcore.models.linear_normal import Posterior, Prior, all_at_once, fitted_values, intercept_only
from ppcore.numerics import Array

_STEPS = np.linspace(0, 1, 33)


class Reml(NamedTuple):
    estimate: float
    se: float
    tau: float
    q: float
    q_p: float


def least_squares(design: Array, estimates: Array, variances: Array, tau: Array) -> Posterior:
    """Weighted least squares at each τ. Its marginal likelihood is the restricted likelihood."""
    weights = 1 / (variances[:, None] + tau**2)
    return all_at_once(design, estimates[None], weights, Prior.flat(design.shape[1]))


def reml_tau(design: Array, estimates: Array, variances: Array) -> float:
    """Return the τ that maximises the restricted likelihood (Viechtbauer 2005).

    A scan finds the highest peak and finer scans of the score close in on it, so the fit cannot
    fail to converge or stop at a lesser peak.
    """
    smallest, largest = variances.min() ** 0.5, variances.max() ** 0.5
    taus = np.append(0, np.geomspace(smallest / 100, 2 * (np.ptp(estimates) + largest), 80))
    best = int(least_squares(design, estimates, variances, taus).log_marginal.argmax())
    low, high = taus[max(best - 1, 0)], taus[min(best + 1, len(taus) - 1)]
    for _ in range(3):
        taus = low + (high - low) * _STEPS
        weights = 1 / (variances[:, None] + taus**2)
        fitted, spread = fitted_values(design, estimates, weights)
        score = (weights**2 * ((estimates[:, None] - fitted) ** 2 + spread) - weights).sum(axis=0)
        last = int(np.flatnonzero(score[:-1] > 0).max(initial=0))
        low, high = taus[last], taus[last + 1]
    rising, falling = score[last : last + 2]
    return float(low + (high - low) * rising / (rising - falling) if rising > 0 >= falling else low)


def reml(estimates: Array, variances: Array) -> Reml | None:
    """Fit by restricted maximum likelihood, or return None with fewer than two studies."""
    if len(estimates) < 2:
        return None
    tau = reml_tau(design := intercept_only(estimates), estimates, variances)
    mean, variance = least_squares(design, estimates, variances, np.array([tau])).intercept
    q = float(cochran_q(estimates, variances))
    return Reml(mean.item(), variance.item() ** 0.5, tau, q, float(chdtrc(len(estimates) - 1, q)))


def cochran_q(estimates: Array, variances: Array) -> Array:
    """Return Σ (y − ȳ)² / SE² along the last axis, with ȳ the weighted mean (Cochran 1954)."""
    weights = np.broadcast_to(1 / variances, estimates.shape)
    return (weights * (estimates - np.average(estimates, -1, weights, keepdims=True)) ** 2).sum(-1)


def i_squared(tau: float, variances: Array) -> float:
    """Return τ² over τ² plus a typical study's variance (Higgins and Thompson 2002)."""
    weights = 1 / variances
    typical = (len(weights) - 1) * weights.sum() / (weights.sum() ** 2 - weights @ weights)
    return float(tau**2 / (tau**2 + typical))
