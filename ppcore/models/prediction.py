"""How a prior on nodes predicted one study, whatever the shape of its likelihood."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import ndtri

from ppcore.likelihoods import Estimate
from ppcore.numerics import LOG_ROOT_TWO_PI, Array, log_sum

_SHIFTS = np.sinh(np.linspace(-4.5, 4.5, 61))  # in SDs of the predicted estimate


def position(effects: Array, masses: Array, likelihood: Estimate) -> float:
    """Return the chance of an estimate at or below the observed one. The masses sum to 1."""
    if not any(likelihood.closed):
        return math.nan
    return min(float(masses @ likelihood.chance_below(effects)), 1)


def score(effects: Array, masses: Array, likelihood: Estimate) -> float:
    return log_score(float(log_sum(np.log(masses + 1e-300) + likelihood.log(effects))), likelihood)


def prediction(effects: Array, masses: Array, likelihood: Estimate, level: float) -> list[float]:
    """Return one row of `Predictions`."""
    if math.isnan(observed := position(effects, masses, likelihood)):
        return [math.nan] * 4
    shifted = partial(_shifted, effects, masses, likelihood)
    ends = central_interval(shifted, effects, masses, likelihood, observed, level)
    return [*ends, observed, score(effects, masses, likelihood)]


def log_score(log_fit: float, likelihood: Estimate) -> float:
    """Return the log density of the estimate, from the log of the likelihood's prior mean."""
    if not any(likelihood.closed):
        return math.nan
    return log_fit - math.log(likelihood.se) - LOG_ROOT_TWO_PI


def central_interval(
    shifted: Callable[[Array], Array],
    effects: Array,
    masses: Array,
    likelihood: Estimate,
    observed: float,
    level: float,
) -> Array:
    """Return the ends of the estimates whose position would be central, were the likelihood there.

    So the observed estimate is inside just when its own position is central.
    """
    low, median, high = np.interp([0.16, 0.5, 0.84], np.cumsum(masses) - masses / 2, effects)
    spread = math.hypot((high - low) / 2, likelihood.se)
    shifts = np.sort(np.append(median - likelihood.estimate + spread * _SHIFTS, 0))
    positions = shifted(shifts)
    positions = np.where(
        shifts < 0, np.minimum(positions, observed), np.maximum(positions, observed)
    )
    positions[shifts == 0] = observed
    probits = ndtri(np.clip(np.maximum.accumulate(positions), 1e-12, 1 - 1e-12))
    ends = np.interp(ndtri([(1 - level) / 2, (1 + level) / 2]), probits, shifts, -np.inf, np.inf)
    return likelihood.estimate + ends


def _shifted(effects: Array, masses: Array, likelihood: Estimate, shifts: Array) -> Array:
    """Integrate by parts over the likelihood's own range, which can be the far narrower one."""
    edges = likelihood.estimate + likelihood.se * _SHIFTS / 2
    chances = likelihood.chance_below(edges)
    middles = (edges[1:] + edges[:-1]) / 2 + shifts[:, None]
    below = np.interp(middles, effects, np.cumsum(masses) - masses / 2)
    return chances[-1] - below @ np.diff(chances)
