"""What the random-effects fits share about τ: its nodes, its tail and its summaries."""

import numpy as np

from ppcore.distributions.families import Flat
from ppcore.distributions.scales import LOG
from ppcore.distributions.tabulated import Tabulated
from ppcore.models.specification import Specification
from ppcore.numerics import Array, Flags, blocks, grids, running_total

# In log τ. Each study's share of the weight changes over about one unit, whatever the posterior.
WIDEST = 0.45
_MARGIN = 18.0


def first_nodes(model: Specification, estimates: Array, variances: Array) -> Array:
    """Return nodes in log τ that span every scale present in the priors and the data."""
    marks = model.tau_prior.log_span()
    centres, spreads = model.prior.landmarks()
    if len(estimates):
        extent = np.ptp(np.concatenate([estimates, centres, [0]]))
        marks += [-0.5 * np.log((1 / variances).sum()), np.log(extent + variances.max() ** 0.5)]
    if model.tau_prior.tail_power < np.inf:
        marks += np.log(spreads).tolist()
    low, high = min(marks, default=0.0), max(marks, default=0.0)
    nodes = np.arange(low - _MARGIN, high + _MARGIN, WIDEST)
    return grids.respace(nodes, np.where((nodes > low - 3) & (nodes < high + 2), WIDEST, np.inf))


def count_finite_moments(model: Specification, two_sided: Flags) -> Array:
    """Return for each state the order below which moments of τ are finite; 0 or less is improper.

    Each study that bounds the effect on both sides thins the tail of τ by one power, and a flat
    prior on the average effect uses up one.
    """
    thinning = running_total(two_sided.astype(float)) - isinstance(model.prior, Flat)
    return model.tau_prior.tail_power + thinning - 1


def rows_to_resolve(log_tau: Array, log_posterior: Array, finite_moments: Array) -> Array:
    """Return each proper state's density of log τ, and for the heaviest tails that of τ² too."""
    heaviest = np.flatnonzero(finite_moments > 2)[:4]
    return np.concatenate(
        [log_posterior[finite_moments > 0], log_posterior[heaviest] + 2 * log_tau]
    )


def tau_summaries(
    log_tau: Array, log_posterior: Array, finite_moments: Array, level: float
) -> Array:
    table = np.full((len(finite_moments), 5), np.nan)
    proper = np.flatnonzero(finite_moments > 0)
    for block in blocks(len(proper)):
        rows = proper[block]
        table[rows] = Tabulated(log_tau, log_posterior[rows], LOG).summaries(level)
    table[(finite_moments > 0) & (finite_moments <= 1), 0] = np.inf
    table[(finite_moments > 0) & (finite_moments <= 2), 1] = np.inf
    return table
