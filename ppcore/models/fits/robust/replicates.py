"""Literatures simulated from the robust posterior, with its outliers and its bias."""

import numpy as np

from ppcore.models.fits.robust.assumptions import OUTLIER_WIDTH, relative_chances
from ppcore.models.fits.robust.grid import Grid
from ppcore.models.fits.robust.joint import Studies
from ppcore.models.replication import Literatures
from ppcore.numerics import Array


def literatures(
    grid: Grid, masses: Array, data: Studies, count: int, rng: np.random.Generator
) -> Literatures:
    """Each study keeps its SE, and under selection is run again until it appears.

    The first row is the observed literature.
    """
    nodes = rng.choice(masses.size, count, p=masses.ravel() / masses.sum())
    column, shape, row, place = np.unravel_index(nodes, masses.shape)
    strength, mu = column - grid.selection.start, grid.mu[place]
    slopes = grid.slopes[np.where(strength < 0, column, 0), place]
    estimates = np.empty((count, len(data.ses)))
    run, study = (each.ravel() for each in np.indices(estimates.shape))
    while len(run):
        outlying = (shape[run] == 0) & (rng.random(len(run)) < grid.assumed.outlier_share)
        tau = grid.tau[row[run]] * np.where(outlying, OUTLIER_WIDTH, 1)
        centres = mu[run] + slopes[run] * data.shifts[study]
        drawn = rng.normal(centres, np.sqrt(tau**2 + data.variances[study]))
        estimates[run, study] = drawn
        exposed = (strength[run] >= 0) & (data.selected[study] > 0)
        run, study = run[exposed], study[exposed]
        chances = relative_chances(drawn[exposed] / data.ses[study], grid.directions)
        appears = chances[np.arange(len(run)), strength[run]] ** data.selected[study]
        hidden = rng.random(len(run)) > appears
        run, study = run[hidden], study[hidden]
    return Literatures(np.vstack([data.estimates, estimates]), data.variances)
