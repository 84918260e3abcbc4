"""Evaluate the weighted likelihoods of several studies in one array operation."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import compress

import numpy as np

from ppcore.likelihoods import CURVE_NODES, Curve
from ppcore.models.study import Study, normal_terms
from ppcore.numerics import Array, Flags, smoothing
from ppcore.numerics.splines import Spline, fanned_cubics

DEEP = 15.0  # in log units below a curve's peak: from here on, its smoothing table drifts
_FEWEST_NODES = 16


class StudyBlock:
    """`in_tail` marks curves whose far tails matter, and are therefore integrated directly."""

    def __init__(self, studies: Sequence[Study]) -> None:
        estimates, variances = normal_terms(studies)
        self._estimates, self._variances = estimates[:, None], variances[:, None]
        self._curved = np.array([isinstance(study.likelihood, Curve) for study in studies])
        self.in_tail = np.zeros(len(studies), dtype=bool)
        self._curves = tuple(
            (study.likelihood, study.weight)
            for study in studies
            if isinstance(study.likelihood, Curve)
        )

    @cached_property
    def _spline(self) -> Spline:
        return _weighted_spline(self._curves)

    @cached_property
    def _tabled(self) -> Flags:
        """The curves that are smooth enough for a smoothing table."""
        tabled = self._curved.copy()
        tabled[tabled] = [not smoothing.has_cliff(curve.values) for curve, _ in self._curves]
        return tabled

    @property
    def has_curves(self) -> bool:
        return bool(self._curves)

    @cached_property
    def _table(self) -> tuple[Array, Array, Array]:
        return _smoothing_table(tuple(compress(self._curves, self._tabled[self._curved])))

    def at(self, effect: Array) -> Array:
        """Return log L(effect), with shape (studies, effects)."""
        terms = -0.5 * (effect - self._estimates) ** 2 / self._variances
        if self._curves:
            ses = np.array([[curve.se] for curve, _ in self._curves])
            terms[self._curved] = self._spline((effect - self._estimates[self._curved]) / ses)
        return terms

    def averaged(self, mu: Array, tau: Array) -> Array:
        """Return log ∫ L(θ) Normal(θ; μ, τ²) dθ, with shape (studies, taus, mus).

        `mu` can have a row for each study.
        """
        mu = np.broadcast_to(mu, (len(self._curved), mu.shape[-1]))
        terms = np.empty((len(self._curved), len(tau), mu.shape[1]))
        gap, curved = mu - self._estimates, self._curved
        sampling_variances = self._variances[~curved, None]
        total = sampling_variances + tau[:, None] ** 2
        terms[~curved] = -0.5 * (
            gap[~curved, None] ** 2 / total + np.log(total / sampling_variances)
        )
        tabled = self._tabled
        if smooth := tuple(compress(self._curves, tabled[curved])):
            centre, spread, table = self._table
            open_ended = np.array([not all(curve.closed) for curve, _ in smooth], float)
            terms[tabled] = smoothing.look_up(
                table, open_ended, (mu[tabled] - centre) / spread, tau / spread
            )
        for row in np.flatnonzero(curved & ~tabled):
            curve, weight = self._curves[curved[:row].sum()]
            terms[row] = smoothing.by_segments(
                curve.estimate + curve.se * CURVE_NODES, weight * curve.values, mu[row], tau
            )
        for row in np.flatnonzero(self.in_tail):
            curve, _ = own = self._curves[curved[:row].sum()]
            direct = smoothing.in_one_step(
                _weighted_spline((own,)), (mu[row] - curve.estimate) / curve.se, tau / curve.se
            )
            share = np.clip(-direct / (DEEP / 2) - 1, 0, 1)
            terms[row] += share**2 * (3 - 2 * share) * (direct - terms[row])
        return terms

    def averaged_at(self, centres: Array, tau: Array) -> Array:
        """As `averaged`, for many rows of μ a study: the shape is (studies, rows, taus, mus).

        Curves are averaged at a few values of μ that span their own, and interpolated.
        """
        if not self._curves:
            total = (self._variances + tau**2)[:, None, :, None]
            terms = ((centres - self._estimates[:, None]) ** 2)[:, :, None] * (-0.5 / total)
            terms -= 0.5 * np.log(total / self._variances[:, None, None])
            return terms
        flat, scales = centres.reshape(len(centres), -1), 2 * np.sqrt(self._variances)
        if flat.shape[1] <= _FEWEST_NODES:
            terms = self.averaged(flat, tau)
        else:
            nodes, weights = fanned_cubics((flat - self._estimates) / scales, _FEWEST_NODES)
            terms = self.averaged(self._estimates + scales * nodes, tau) @ weights
        by_tau = terms.reshape(len(centres), len(tau), *centres.shape[1:])
        return np.ascontiguousarray(by_tau.swapaxes(1, 2))

    def mark_tails(self, terms: Array) -> bool:
        """Given each study's term where the posterior lies, say whether any is newly marked."""
        new = self._tabled & (terms < -DEEP) & ~self.in_tail
        self.in_tail |= new
        return bool(new.any())


def _weighted_spline(curves: tuple[tuple[Curve, float], ...]) -> Spline:
    return Spline(CURVE_NODES, np.array([weight * curve.values for curve, weight in curves]))


@lru_cache(maxsize=256)  # a slider changes one block at most, so the others are reused
def _smoothing_table(curves: tuple[tuple[Curve, float], ...]) -> tuple[Array, Array, Array]:
    """Return each curve's centre and spread, and the table of the curves standardised by them.

    The centre is where the curvature is greatest among high values: a peak, or a plateau's edge.
    """
    spline = _weighted_spline(curves)
    curvature = -np.gradient(spline.slopes, CURVE_NODES, axis=1)
    most_curved = (curvature / (1.5 - spline.values) ** 2).argmax(axis=1)[:, None]
    centres = CURVE_NODES[most_curved]
    spreads = np.take_along_axis(curvature, most_curved, axis=1) ** -0.5
    table = smoothing.smoothing_table(spline(centres + spreads * smoothing.POSITIONS))
    estimates, ses = np.array([[[curve.estimate], [curve.se]] for curve, _ in curves]).swapaxes(
        0, 1
    )
    return estimates + ses * centres, ses * spreads, table
