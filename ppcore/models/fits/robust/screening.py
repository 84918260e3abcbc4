"""Where each study lay in its prediction, roughly, from a few nodes of the state before it."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from ppcore.models.fits.robust.assumptions import OUTLIER_WIDTH, relative_chances
from ppcore.models.fits.robust.forecast import EDGES, REGIONS
from ppcore.models.fits.robust.grid import Grid
from ppcore.models.fits.robust.joint import shift_of
from ppcore.models.study import Step
from ppcore.numerics import Array, Indices

_PICKS = 89
_EVEN = (np.arange(_PICKS) + 0.5) / _PICKS
_SHUFFLED = _EVEN[55 * np.arange(_PICKS) % _PICKS]  # with `_EVEN`, a Fibonacci lattice


def picked(masses: Array, by_column: Array) -> Indices:
    """Return for each state some nodes that are spread as its mass is.

    `by_column` has the masses summed over the shapes and τ.
    """
    below = by_column.reshape(len(masses), -1).cumsum(axis=1)
    columns, mus = np.divmod([row.searchsorted(_EVEN) for row in below], masses.shape[-1])
    planes = masses.reshape(*masses.shape[:2], -1, masses.shape[-1])
    below = planes[np.arange(len(masses))[:, None], columns, :, mus].cumsum(axis=-1)
    rows = (below < _SHUFFLED[:, None] * below[..., -1:]).sum(axis=-1)
    return np.ravel_multi_index((columns, rows, mus), planes.shape[1:])


def positions(grid: Grid, picks: Indices, steps: Sequence[Step]) -> Array:
    """A curve is read both by its normal approximation and by its tail, and the worse counts."""
    column, shape, row, place = np.unravel_index(picks, grid.log_prior.shape)
    estimates, ses, shifts, factors = np.array(
        [(s.likelihood.estimate, s.likelihood.se, shift_of(s), f) for s, _, f in steps]
    ).T[..., None]
    selections, mean = column - grid.selection.start, grid.mu[place].mean(axis=1, keepdims=True)
    centres = mean + factors * (grid.mu[place] - mean)
    centres += shifts * grid.slopes[np.where(selections < 0, column, 0), place]
    tau, outlying = factors * grid.tau[row], (shape == 0) * grid.assumed.outlier_share

    def below(values: Array) -> Array:
        usual, wide = (
            ndtr((values - centres) / np.hypot(ses, k * tau)) for k in (1, OUTLIER_WIDTH)
        )
        return usual + outlying * (wide - usual)

    middles = centres.mean(axis=1, keepdims=True)
    tails = [s.study.likelihood.chance_below(at) for s, at in zip(steps, middles, strict=True)]
    readings = below(np.stack([estimates, middles + ses * np.clip(ndtri(tails), -8, 8)]))[:, None]
    by_region = np.column_stack([relative_chances(np.array(REGIONS), grid.directions), [1] * 4])
    chances = by_region[:, np.where((selections >= 0) & (shifts > 0), selections, -1)]
    edges = below(EDGES[:, None, None] * ses)
    low, high = edges[:-1], edges[1:]
    found = (chances * (np.clip(readings, low, high) - low)).sum(axis=1)
    normal, exact = (found / (chances * (high - low)).sum(axis=0)).mean(axis=-1)
    return np.where(np.abs(normal - 0.5) > np.abs(exact - 0.5), normal, exact)
