"""The nodes of the robust rule's quadrature, and its prior and likelihood on them.

Arrays end with the axes (columns, shapes, taus, mus). The columns are the hypotheses on bias: none,
then each direction's nodes of the small-study slope, then each direction's strengths of selection.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from numpy.polynomial import chebyshev, legendre

from ppcore.distributions.usual import SHAPE_SHARES
from ppcore.models.fits.robust import assumptions
from ppcore.models.fits.robust.assumptions import OUTLIER_WIDTH, STRENGTHS, Assumptions
from ppcore.models.fits.study_block import StudyBlock
from ppcore.models.study import Study
from ppcore.numerics import Array, grids

_gauss_legendre = cache(legendre.leggauss)


@dataclass(frozen=True, eq=False)
class Grid:
    """`x` are the nodes of μ on the starting prior's unbounded scale, or None to hold μ at 0.

    The slope β is integrated by Gauss-Legendre quadrature between `slope_ends`, which has shape
    (2, directions, mus) and so can follow a ridge. With no `directions`, bias is left out.
    """

    assumed: Assumptions
    x: Array | None
    log_tau: Array
    directions: Array
    slope_ends: Array
    slope_nodes: int

    def without_bias(self) -> "Grid":
        return replace(self, directions=self.directions[:0], slope_ends=self.slope_ends[:, :0])

    @cached_property
    def mu(self) -> Array:
        return np.zeros(1) if self.x is None else self.assumed.start.to_effect.to_display(self.x)

    @cached_property
    def tau(self) -> Array:
        return np.exp(self.log_tau)

    @cached_property
    def log_widths(self) -> tuple[Array, Array]:
        """The quadrature weights of log τ and of x."""
        of_x = np.ones(1) if self.x is None else grids.widths(self.x)
        return np.log(grids.widths(self.log_tau)), np.log(of_x)

    @cached_property
    def slope_rule(self) -> tuple[Array, Array]:
        """The nodes of β and their log weights, with shape (directions, nodes, mus)."""
        points, weights = (each[:, None] for each in _gauss_legendre(self.slope_nodes))
        low, high = self.slope_ends[:, :, None]
        return low + (high - low) * (points + 1) / 2, np.log((high - low) * weights / 2)

    @cached_property
    def slopes(self) -> Array:
        """dβ in each column that has no selection."""
        signed = self.directions[:, None, None] * self.slope_rule[0]
        return np.vstack([np.zeros(len(self.mu)), *signed])

    @property
    def small_study(self) -> slice:
        return slice(1, len(self.slopes))

    @property
    def selection(self) -> slice:
        return slice(len(self.slopes), None)

    @property
    def first_columns(self) -> list[int]:
        """Where each hypothesis begins."""
        last = self.selection.start
        selections = range(last, last + STRENGTHS * len(self.directions))
        return [0, *range(1, last, self.slope_nodes), *selections]

    @property
    def size(self) -> int:
        columns = 1 + len(self.directions) * (self.slope_nodes + STRENGTHS)
        return columns * 2 * len(self.tau) * len(self.mu)

    @cached_property
    def log_prior(self) -> Array:
        """Each node's prior mass, but for the density of τ."""
        slopes, log_widths = self.slope_rule
        toward = self.assumed.log_direction_prior(self.mu, self.directions)
        small_study = assumptions.log_slope_prior(slopes) + log_widths + toward[:, None]
        columns = np.vstack(
            [
                np.full(len(self.mu), np.log(assumptions.NO_BIAS) if len(toward) else 0),
                *(small_study + np.log(assumptions.SMALL_STUDY)),
                np.repeat(toward, STRENGTHS, axis=0) + np.log(assumptions.EACH_SELECTION),
            ]
        )
        effect = np.log(SHAPE_SHARES)[:, None]
        if self.x is not None:
            effect = self.assumed.log_effect_prior(self.x) + self.log_widths[1]
        return (columns[:, None] + effect)[:, :, None] + self.log_widths[0][:, None]

    def log_likelihoods(self, block: StudyBlock, shifts: Array) -> Array:
        """Return each study's term in the columns without selection, given its s, or else 0."""
        centres = (self.mu + self.slopes * shifts[:, None, None]).reshape(len(shifts), -1)
        both = block.averaged_at(centres, np.append(OUTLIER_WIDTH * self.tau, self.tau))
        both = both.reshape(len(shifts), 2, len(self.tau), *self.slopes.shape)
        if share := self.assumed.outlier_share:
            assumptions.mix_in_place(both[:, 0], both[:, 1], share)
        else:
            both[:, 0] = both[:, 1]
        return both.transpose(0, 3, 1, 2, 4)


class Appearing:
    """The log chance that a study appears under each selection, at each node of a grid.

    That is smooth in log SE, so for many studies it is interpolated between Chebyshev points.
    """

    def __init__(self, grid: Grid, studies: Sequence[Study]) -> None:
        self._grid = grid
        self._points = np.unique(np.log([study.likelihood.se for study in studies]))
        extent = np.ptp(self._points) if len(studies) else 0
        self._fit: Array | None = None
        if len(self._points) > (count := int(5 + extent * (3 + np.log10(len(studies) + 1)))):
            self._middle, self._half = self._points[0] + extent / 2, extent / 2
            points = chebyshev.chebpts1(count)
            self._fit = np.linalg.inv(chebyshev.chebvander(points, count - 1)).astype(float)
            self._points = self._middle + self._half * points

    @cached_property
    def _table(self) -> Array:
        grid = self._grid
        nodes = STRENGTHS * len(grid.directions) * 2 * len(grid.tau) * len(grid.mu)
        if not (nodes and len(self._points)):
            return np.empty((len(self._points), nodes))
        chances = grid.assumed.chances_of_appearing(
            grid.mu, grid.tau[:, None], np.exp(self._points)[:, None, None], grid.directions
        )
        return np.log(chances, out=chances).transpose(2, 0, 1, 3, 4).reshape(-1, nodes)

    def loadings(self, ses: Array) -> Array:
        """Return a row for each SE. A sum of rows stands for the sum of those studies' terms."""
        if self._fit is None:
            return np.equal.outer(np.log(ses), self._points).astype(float)
        places = np.clip((np.log(ses) - self._middle) / self._half, -1, 1)
        return chebyshev.chebvander(places, len(self._points) - 1) @ self._fit

    def log_chances(self, loadings: Array) -> Array:
        shape = STRENGTHS * len(self._grid.directions), 2, len(self._grid.tau), len(self._grid.mu)
        return (loadings @ self._table).reshape(len(loadings), *shape)
