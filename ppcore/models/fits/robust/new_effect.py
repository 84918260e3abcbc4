"""A new study's effect θ under the robust rule, and its forecast of one study's estimate.

p(θ) = Σ mass × p(θ | μ, τ, shape) over the nodes, which is one matrix product for many states.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ppcore.distributions.tabulated import Tabulated
from ppcore.models.fits.robust.assumptions import OUTLIER_WIDTH, relative_chances
from ppcore.models.fits.robust.forecast import REGIONS, Forecast, forecasts
from ppcore.models.fits.robust.joint import Joint
from ppcore.models.study import Step
from ppcore.numerics import Array, Flags, grids

_GROWTH = 0.17
_SLOPE_STEP = 0.3  # a likelihood changes over about one unit of the slope


class NewEffect:
    """Masses have a first axis for states, and then those of the joint's grid."""

    def __init__(self, joint: Joint) -> None:
        self._grid, self._appearing = joint.grid, joint.appearing

    @cached_property
    def thetas(self) -> Array:
        """The nodes of μ, and more on both sides, ever further apart, as far as τ can reach."""
        mu, reach = self._grid.mu, 5 * OUTLIER_WIDTH * self._grid.tau[-1]

        def further(step: float) -> Array:
            count = np.log1p(reach * _GROWTH / step) / np.log1p(_GROWTH)
            return step * np.cumsum((1 + _GROWTH) ** np.arange(1, count + 3))

        return np.r_[mu[0] - further(mu[1] - mu[0])[::-1], mu, mu[-1] + further(mu[-1] - mu[-2])]

    @cached_property
    def _kernel(self) -> Array:
        """The density of θ given each shape, τ and μ.

        A normal that is narrower than the nodes' spacing is replaced by the one that has its
        variance on the nodes.
        """
        grid, widths = self._grid, grids.widths(self.thetas)
        spacing = np.interp(grid.mu, self.thetas, widths) ** 2
        variances = np.multiply.outer([1, OUTLIER_WIDTH], grid.tau)[..., None] ** 2
        on_nodes = spacing / (2 * np.log(np.maximum(2 * spacing / variances - 2, 4)))
        variances = np.where(variances < 0.3 * spacing, on_nodes, variances)
        parts = (self.thetas - grid.mu[:, None]) ** 2 * (-0.5 / variances[..., None])
        np.exp(np.maximum(parts, -300, out=parts), out=parts)
        parts *= 1 / (parts @ widths)[..., None]
        typical, usual = parts[1], parts[0]
        typical *= (share := grid.assumed.outlier_share)
        typical += (1 - share) * usual
        return parts[::-1].reshape(-1, len(self.thetas))

    def _densities(self, masses: Array) -> Array:
        """Turn the last three axes into one of θ."""
        rows = masses.reshape(-1, len(self._kernel)) @ self._kernel
        return rows.reshape(*masses.shape[:-3], -1)

    def priors(self, masses: Array, heavy: Flags | bool = False) -> Tabulated:
        log_densities = np.log(self._densities(masses.sum(axis=1)))
        return Tabulated(self.thetas, log_densities, heavy=heavy)

    @cached_property
    def _slope_bins(self) -> tuple[Array, Array]:
        """Even values of dβ, and the part of each node that goes to each: (mus, bins, nodes)."""
        places = self._grid.slopes[1:].T / _SLOPE_STEP
        bins = np.arange(np.floor(places.min(initial=0)), np.ceil(places.max(initial=0)) + 1)
        return bins * _SLOPE_STEP, np.maximum(1 - np.abs(places[:, None] - bins[:, None]), 0)

    def _by_slope(self, masses: Array) -> Array:
        part = masses[:, self._grid.small_study]
        states, nodes, shapes, taus, mus = part.shape
        binned = self._slope_bins[1] @ part.transpose(4, 1, 0, 2, 3).reshape(
            mus, nodes, states * shapes * taus
        )
        return self._densities(
            binned.reshape(mus, -1, states, shapes, taus).transpose(2, 1, 3, 4, 0)
        )

    def _chances_of_appearing(self, steps: Sequence[Step], means: Array) -> Array:
        """Inflation stretches μ about the prior's mean, and τ with it."""
        grid = self._grid
        loadings = np.array([[s.study.is_published and s.inflation == 1] for s in steps])
        loadings = loadings * self._appearing.loadings(
            np.array([s.study.likelihood.se for s in steps])
        )
        chances = np.exp(self._appearing.log_chances(loadings))
        for row, (study, _, factor) in enumerate(steps):
            if study.is_published and factor != 1:
                mu = means[row] + factor * (grid.mu - means[row])
                chances[row] = grid.assumed.chances_of_appearing(
                    mu, factor * grid.tau, study.likelihood.se, grid.directions
                )
        return chances

    def forecasts(
        self, masses: Array, priors: Tabulated, steps: Sequence[Step], scored: bool = True
    ) -> list[Forecast]:
        """`masses` and `priors` have a row for each step, or one for all.

        Unless they are to be `scored`, the forecasts can give only each study's own effect.
        """
        grid, count = self._grid, len(steps)
        means = np.broadcast_to(priors.mean, count)
        published = np.array([step.study.is_published for step in steps])
        others = REGIONS if scored else ()
        z = np.array([[s.likelihood.estimate / s.likelihood.se, *others] for s, *_ in steps])
        relative = np.where(published[:, None, None], relative_chances(z, grid.directions), 1)
        appearing = self._chances_of_appearing(steps, means)
        selected = masses[:, grid.selection] / appearing
        rows = relative @ selected.reshape(count, len(relative.T), len(self._kernel))
        rows = rows.reshape(count, -1, *masses.shape[2:]) + masses[:, :1]
        unshifted = self._densities(rows)
        unshifted = np.concatenate([unshifted[:, :1], unshifted], axis=1) if scored else unshifted
        for row, (study, *_) in enumerate(steps):
            if study.weight < 1:
                factors = relative[row, 0, :, None, None, None] / appearing[row]
                weighted = (selected[row] * appearing[row] * factors**study.weight).sum(axis=0)
                unshifted[row, 0] = self._densities(weighted + masses[row % len(masses), 0])
        by_slope = np.broadcast_to(
            self._by_slope(masses), (count, len(self._slope_bins[0]), len(self.thetas))
        )
        return forecasts(steps, self.thetas, means, unshifted, by_slope, self._slope_bins[0])
