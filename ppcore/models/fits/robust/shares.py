"""How much of the robust average comes from each study."""

import numpy as np
from scipy.special import expit

from ppcore.distributions.families import Family
from ppcore.models.fits.robust.assumptions import OUTLIER_WIDTH
from ppcore.models.fits.robust.grid import Grid
from ppcore.models.fits.robust.joint import Studies
from ppcore.numerics import Array, blocks, log_normal


def of_the_average(grid: Grid, masses: Array, data: Studies) -> Array:
    """Return each study's part of the precision, 1 / (SE² + τ²), averaged over the posterior.

    An outlier has its wider τ. `masses` has the axes (shapes, taus, mus).
    """
    share, weights = grid.assumed.outlier_share, np.empty(len(data.estimates))
    for block in blocks(len(weights), 64):
        gaps = data.estimates[block, None, None] - grid.mu
        usual, wide = (
            data.variances[block, None, None] + (width * grid.tau[:, None]) ** 2
            for width in (1, OUTLIER_WIDTH)
        )
        outlying = expit(
            log_normal(gaps, wide) - log_normal(gaps, usual) + np.log(share / (1 - share))
        )
        precisions = masses.sum(axis=0) / usual + masses[0] * outlying * (1 / wide - 1 / usual)
        weights[block] = precisions.sum(axis=(1, 2))
    prior = grid.assumed.model.prior
    return weights / (
        weights.sum() + (prior.moments()[1] ** -2 if isinstance(prior, Family) else 0)
    )
