"""From picked points to smooth densities of a study's effect, and to its forecast."""

from collections.abc import Sequence

import numpy as np

from ppcore.distributions.tabulated import Tabulated
from ppcore.models.fits.robust.assumptions import Assumptions, relative_chances
from ppcore.models.fits.robust.forecast import REGIONS, Forecast, binned, forecasts, slope_bins
from ppcore.models.fits.structured.clusters import DIRECTIONS, appearing, loadings_of, signs_beyond
from ppcore.models.fits.structured.sample import Picks
from ppcore.models.study import Step
from ppcore.numerics import Array, grids

_NODES = 0.8 * np.sinh(np.arange(-36, 37) / 6)  # in a density's own spread, about its centre
_WIDTHS = grids.widths(_NODES)


class Blend:
    """A mixture of normals. None is narrower than the nodes' spacing, so their sum is smooth.

    `weights` and `variances` have a row for each part that a point brings.
    """

    def __init__(self, weights: Array, means: Array, variances: Array) -> None:
        self.kept = weights > 0
        self.weights, variances = weights[self.kept], variances[self.kept]
        means = np.broadcast_to(means, weights.shape)[self.kept]
        self.mean = float(np.average(means, weights=self.weights))
        squares = (means - self.mean) ** 2 + variances
        self.spread = float(np.average(squares**0.25, weights=self.weights)) ** 2 + 1e-300
        self._places = np.clip((means - self.mean) / self.spread, _NODES[0], _NODES[-1])
        least = 0.6 * np.interp(self._places, _NODES, _WIDTHS)
        self._variances = np.maximum(variances / self.spread**2, least**2)
        added = self.weights @ (self._variances - variances / self.spread**2)
        self._places *= np.sqrt(
            np.maximum(1 - added / (self.weights @ self._places**2 + 1e-300), 0.8)
        )

    @classmethod
    def of_effect(cls, picks: Picks, assumed: Assumptions) -> "Blend":
        outlying = assumed.outlier_share * (picks.shapes == 0)
        weights = picks.weights * np.stack([1 - outlying, outlying])
        return cls(weights, picks.means, picks.variances + picks.own_variances())

    def densities(self, factors: Array) -> Array:
        """Return the density at the nodes for each row of `factors`, which multiply the points."""
        kernel = np.subtract.outer(self._places, _NODES)
        kernel *= kernel
        kernel *= -0.5 / self._variances[:, None]
        np.exp(np.maximum(kernel, -300, out=kernel), out=kernel)
        weights = factors[:, np.nonzero(self.kept)[1]] * (self.weights / (kernel @ _WIDTHS))
        return weights @ kernel

    def tabulated(self, inflation: float = 1.0) -> Tabulated:
        density = self.densities(np.ones((1, self.kept.shape[1])))
        return Tabulated(self.mean + inflation * self.spread * _NODES, np.log(density))


def read(
    picked: Sequence[Picks], steps: Sequence[Step], assumed: Assumptions, level: float
) -> tuple[Array, list[Forecast]]:
    """Return summaries of the steps' priors, and their forecasts."""
    slopes = slope_bins(np.concatenate([picks.slopes for picks in picked]))
    blends, rows = [Blend.of_effect(picks, assumed) for picks in picked], []
    for picks, blend, step in zip(picked, blends, steps, strict=True):
        shifted = picks.slopes != 0
        by_slope = binned(picks.slopes, slopes) * shifted
        unshifted = _selection_factors(picks, step, blend.mean, assumed) * ~shifted
        rows.append(blend.densities(np.vstack([np.ones(len(shifted)), unshifted, by_slope])))
    densities, first_slope = np.array(rows) + 1e-200, 3 + len(REGIONS)
    origins = np.array([blend.mean for blend in blends])
    scales = np.array(
        [blend.spread * step.inflation for blend, step in zip(blends, steps, strict=True)]
    )
    priors = Tabulated(_NODES, np.log(densities[:, 0])).summaries(level) * scales[:, None]
    priors[:, [0, 2, 3, 4]] += origins[:, None]
    parts = densities[:, 1:first_slope], densities[:, first_slope:]
    return priors, forecasts(steps, (_NODES, origins, scales), *parts, slopes)


def _selection_factors(picks: Picks, step: Step, mean: float, assumed: Assumptions) -> Array:
    """Return each point's factor for the rows of `Forecast.unshifted`.

    The chance of appearing is averaged over what is known of the cluster's effect.
    """
    (study, _, inflation), factors = step, np.ones((2 + len(REGIONS), len(picks.means)))
    if study.is_published and (own := picks.selections >= 0).any():
        se, selections = study.likelihood.se, picks.selections[own]
        means = mean + inflation * (picks.means[own] - mean)
        variances = inflation**2 * (picks.variances + picks.own_variances())[:, own]
        signs = signs_beyond(means, variances, se)
        chances = appearing(signs, loadings_of(assumed.outlier_share))[:, :, 0]
        relative = relative_chances(
            np.array([study.likelihood.estimate / se, *REGIONS]), DIRECTIONS
        )
        factors[1:, own] = (
            relative[:, selections] / chances[selections, picks.shapes[own], np.arange(len(means))]
        )
        factors[0] = factors[1] ** study.weight
    return factors
