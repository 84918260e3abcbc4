"""One study against the robust prior that was passed to it, with bias allowed for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from ppcore.distributions import probabilities
from ppcore.distributions.tabulated import Tabulated
from ppcore.models.fits.robust.assumptions import SIGNIFICANT
from ppcore.models.fits.robust.joint import shift_of
from ppcore.models.passed import usable
from ppcore.models.prediction import central_interval, log_score
from ppcore.models.study import Step, Study
from ppcore.numerics import Array, grids, log_sum
from ppcore.numerics.splines import Spline

REGIONS = (-3.0, -1.0, 1.0, 3.0)  # a z in each stretch where the chance of appearing is constant
EDGES = np.array([-np.inf, -SIGNIFICANT, 0, SIGNIFICANT, np.inf])
_WEIGHTED, _OBSERVED, _BY_REGION = 0, 1, slice(2, None)
_SLOPE_STEP = 0.3  # a likelihood changes over about one unit of the slope
_MORE_NODES = 70  # than the prior has
_FAN = np.sinh(np.arange(-120, 121) / 10)
_FAN_STEP = 0.15  # in asinh


@dataclass(frozen=True, eq=False)
class Forecast:
    """Masses at `effects`, which resolve both the prior and the study's likelihood.

    `unshifted` has the hypotheses without a small-study effect, each times the selection factor: a
    row for the observed estimate with the study's weight, one without, and one for an estimate in
    each of `REGIONS`. `shifted` has the other hypotheses, a row for each of `shifts`.
    """

    study: Study
    effects: Array
    widths: Array
    unshifted: Array
    shifted: Array
    shifts: Array

    def _log_fit(self, row: int, weight: float) -> Array:
        """Return the log of each effect's mass times the likelihood."""
        logs = weight * self._log_likelihoods
        top = logs.max(axis=0)
        fits = np.exp(np.maximum(logs - top, -300))
        return top + np.log(self.unshifted[row] * fits[0] + (self.shifted * fits[1:]).sum(axis=0))

    @cached_property
    def _log_likelihoods(self) -> Array:
        return self.study.likelihood.log(self.effects + np.append(0, self.shifts)[:, None])

    @cached_property
    def log_posterior(self) -> Array:
        return self._log_fit(_WEIGHTED, self.study.weight)

    def posterior(self) -> Tabulated:
        return Tabulated(*usable(self.effects, self.log_posterior - np.log(self.widths)))

    @cached_property
    def _centres(self) -> Array:
        """The masses of θ + dβs, at the same nodes, for an estimate in each region."""
        count = len(self.effects)
        places = np.interp(self.effects + self.shifts[:, None], self.effects, np.arange(count))
        below = np.minimum(places.astype(np.intp), count - 2).ravel()
        masses = self.shifted.ravel()
        upper = masses * (places.ravel() - below)
        moved = np.bincount(below, masses - upper, count) + np.bincount(below + 1, upper, count)
        return self.unshifted[_BY_REGION] + moved

    def positions(self, shifts: Array) -> Array:
        """Return the chance of an estimate at or below the observed one plus each shift."""
        likelihood, se = self.study.likelihood, self.study.likelihood.se
        blurred = np.sqrt(se**2 + 0.15 * self.widths**2)  # or each node would make a step
        z = (likelihood.estimate + shifts[:, None] - self.effects) / blurred
        below = likelihood.chance_below(likelihood.estimate - se * z) @ self._centres.T
        edges = ndtr((EDGES[:, None] * se - self.effects) / blurred) @ self._centres.T
        low, high = edges[:-1].diagonal(), edges[1:].diagonal()
        return np.minimum((np.clip(below, low, high) - low).sum(axis=1) / (high - low).sum(), 1)

    @property
    def position(self) -> float:
        return (
            float(self.positions(np.zeros(1))[0]) if any(self.study.likelihood.closed) else math.nan
        )

    @property
    def log_score(self) -> float:
        same = self.study.weight == 1
        fits = self.log_posterior if same else self._log_fit(_OBSERVED, 1)
        return log_score(float(log_sum(fits)), self.study.likelihood)

    def prediction(self, level: float) -> list[float]:
        """Return one row of `Predictions`."""
        if math.isnan(position := self.position):
            return [math.nan] * 4
        masses = self._centres.sum(axis=0)
        ends = central_interval(
            self.positions,
            self.effects,
            masses / masses.sum(),
            self.study.likelihood,
            position,
            level,
        )
        return [*ends, position, self.log_score]


def slope_bins(slopes: Array) -> Array:
    """Return evenly spaced values of dβ that span these and 0."""
    low, high = slopes.min(initial=0), slopes.max(initial=0)
    step = max(_SLOPE_STEP, (high - low) / 60)
    return step * np.arange(np.floor(low / step), np.ceil(high / step) + 1)


def binned(slopes: Array, bins: Array) -> Array:
    """Return along a first axis the part of each slope that goes to each bin."""
    step = bins[1] - bins[0] if len(bins) > 1 else 1
    return np.maximum(1 - np.abs(np.subtract.outer(bins, slopes)) / step, 0)


def forecasts(
    steps: Sequence[Step],
    places: tuple[Array, Array, Array],
    unshifted: Array,
    by_slope: Array,
    slopes: Array,
) -> list[Forecast]:
    """Carry each step's densities to nodes of its own.

    `places` has the nodes that they are given at, and each step's origin and scale for θ.
    """
    thetas, origins, factors = places[0], places[1][:, None], places[2][:, None]
    inflated = origins + factors * thetas
    effects = np.array([_nodes(row, step.study) for row, step in zip(inflated, steps, strict=True)])
    widths, before = grids.widths(effects.T).T, (effects - origins) / factors
    totals = by_slope.sum(axis=1, keepdims=True) + 1e-300
    rows = np.concatenate([unshifted, totals], axis=1)
    spline = Spline(thetas, np.log(rows).reshape(-1, len(thetas)))
    masses = spline(np.repeat(before, rows.shape[1], axis=0)).reshape(*rows.shape[:2], -1)
    masses = np.exp(np.maximum(masses, -300)) * (widths / factors)[:, None]
    indices = np.interp(before, thetas, np.arange(len(thetas)))
    cells = np.minimum(indices.astype(np.intp), len(thetas) - 2)
    found = []
    for row, (shares, step) in enumerate(zip(by_slope / totals, steps, strict=True)):
        lower, upper = shares[:, cells[row]], shares[:, cells[row] + 1]
        shifted = (lower + (indices[row] - cells[row]) * (upper - lower)) * masses[row, -1]
        shifts = slopes * shift_of(step.study)
        found.append(
            Forecast(step.study, effects[row], widths[row], masses[row, :-1], shifted, shifts)
        )
    return found


def _nodes(thetas: Array, study: Study) -> Array:
    """Return nodes as dense as those of the prior and those of the likelihood together."""
    estimate, scale = study.likelihood.estimate, 2 * study.likelihood.se
    low, high = min(thetas[0], estimate - 6 * scale), max(thetas[-1], estimate + 6 * scale)
    fan = np.clip(estimate + scale * _FAN, low, high)
    both = np.sort(np.concatenate([thetas, fan]))
    counts = (
        np.interp(both, thetas, np.arange(len(thetas)))
        + np.arcsinh((both - estimate) / scale) / _FAN_STEP
    )
    even = np.linspace(counts[0], counts[-1], len(thetas) + _MORE_NODES)
    return grids.smoothed(np.interp(even, counts, both))


def posterior_summaries(found: Sequence[Forecast], level: float) -> Array:
    """Quantiles are found by the nodes' index, which all forecasts share."""
    effects = np.array([each.effects for each in found])
    index = np.arange(float(effects.shape[1]))
    logs = np.array([each.log_posterior for each in found])
    logs = np.maximum(logs - logs.max(axis=1, keepdims=True), -300)
    masses = np.exp(logs - log_sum(logs)[:, None])
    mean = (masses * effects).sum(axis=1)
    sd = np.sqrt((masses * (effects - mean[:, None]) ** 2).sum(axis=1))
    places = Tabulated(index, logs).quantiles(probabilities(level))
    return np.column_stack([mean, sd, Spline(index, effects)(places)])
