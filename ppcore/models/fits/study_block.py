"""Evaluate the weighted likelihoods of several studies in one array operation."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from ppcore.likelihoods import Curve, Estimate
from ppcore.models.fits.curve_table import tables_of
from ppcore.models.fits.smoothed_curves import Smoothed, by_segments, smoothed, weighted_spline
from ppcore.models.study import Study, normal_terms
from ppcore.numerics import Array, Flags, smoothing
from ppcore.numerics.splines import Spline

DEEP = 15.0  # in log units below a curve's peak: from here on, its smoothing table drifts
_FEWEST_NODES = 8


def block_ends(count: int) -> list[int]:
    """Cut a chain into blocks. Later ones are longer, since they are read on smaller grids."""
    return [*range(0, min(count, 64), 16), *range(64, count, 32), count]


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
        return weighted_spline(self._curves)

    @cached_property
    def _tabled(self) -> Flags:
        """The curves that are smooth enough for a smoothing table."""
        tabled = self._curved.copy()
        tabled[tabled] = [not curve.has_cliff for curve, _ in self._curves]
        return tabled

    @property
    def has_curves(self) -> bool:
        return bool(self._curves)

    @cached_property
    def _table(self) -> Smoothed:
        return smoothed(tuple(compress(self._curves, self._tabled[self._curved])))

    def at(self, effect: Array) -> Array:
        """Return log L(effect), with shape (studies, effects)."""
        terms = -0.5 * (effect - self._estimates) ** 2 / self._variances
        if self._curves:
            ses = np.array([[curve.se] for curve, _ in self._curves])
            terms[self._curved] = self._spline((effect - self._estimates[self._curved]) / ses)
        return terms

    def averaged(self, mu: Array, tau: Array, cliffs: bool = True) -> Array:
        """Return log ∫ L(θ) Normal(θ; μ, τ²) dθ, with shape (studies, taus, mus).

        `mu` can have a row for each study. Without `cliffs`, such curves get zeros, which is quick.
        """
        mu = np.broadcast_to(mu, (len(self._curved), mu.shape[-1]))
        curved, tabled = self._curved, self._tabled
        if tabled.all():
            terms = self._table(mu, tau)
        else:
            terms = np.empty((len(curved), len(tau), mu.shape[1]))
            terms[~curved] = _normals(
                (mu - self._estimates)[~curved], self._variances[~curved], tau
            )
            if tabled.any():
                terms[tabled] = self._table(mu[tabled], tau)
        for row in np.flatnonzero(curved & ~tabled):
            curve, weight = self._curves[curved[:row].sum()]
            terms[row] = by_segments(curve, weight, mu[row], tau) if cliffs else 0
        for row in np.flatnonzero(self.in_tail):
            curve, _ = own = self._curves[curved[:row].sum()]
            direct = smoothing.in_one_step(
                weighted_spline((own,)), (mu[row] - curve.estimate) / curve.se, tau / curve.se
            )
            share = np.clip(-direct / (DEEP / 2) - 1, 0, 1)
            terms[row] += share**2 * (3 - 2 * share) * (direct - terms[row])
        return terms

    def averaged_at(self, mu: Array, tau: Array) -> Array:
        """As `averaged`, for a long row of μ a study.

        Curves are averaged at a few values of μ that span their own, and interpolated.
        """
        if not self._curves:
            return _normals(mu - self._estimates, self._variances, tau)
        if mu.shape[1] <= 3 * _FEWEST_NODES:
            terms = self.averaged(mu, tau, cliffs=False)
        else:
            scales = 2 * np.sqrt(self._variances)
            terms = smoothing.fanned(
                lambda nodes: self.averaged(self._estimates + scales * nodes, tau, cliffs=False),
                (mu - self._estimates) / scales,
                _FEWEST_NODES,
            )
        for row in np.flatnonzero(self._curved & ~self._tabled):
            (table,) = tables_of((self._curves[self._curved[:row].sum()],))
            nodes = (mu[row] - self._estimates[row]) / (sd := np.sqrt(self._variances[row]))
            terms[row] = table(np.zeros(1), tau[:, None], nodes[:, None], sd)[..., 0]
        return terms

    def as_normal_near(self, mu: float, tau: float) -> "StudyBlock":
        """Return the normals whose terms have the slope and curvature of these, near μ and τ."""
        total = self._variances + tau**2
        step = np.sqrt(total)
        terms = self.averaged(mu + step * [-1, 0, 1], np.array([tau]))
        low, middle, high = terms.transpose(2, 0, 1)
        matched = total / np.clip(2 * middle - low - high, 0.1, 10)
        peaks = mu + matched * (high - low) / (2 * step)
        near = np.abs(self._estimates - mu) < 4 * step
        estimates = np.where(near, peaks, self._estimates)
        variances = np.where(
            near, np.maximum(matched - tau**2, self._variances / 4), self._variances
        )
        pairs = np.hstack([estimates, np.sqrt(variances)]).tolist()
        return StudyBlock([Study("", Estimate(*pair)) for pair in pairs])

    def mark_tails(self, terms: Array) -> bool:
        """Given each study's term where the posterior lies, say whether any is newly marked."""
        new = self._tabled & (terms < -DEEP) & ~self.in_tail
        self.in_tail |= new
        return bool(new.any())


def _normals(gaps: Array, variances: Array, tau: Array) -> Array:
    """A product of matrices is quicker here than broadcasting, since rows can be short."""
    by_tau, by_mu = np.empty((len(gaps), len(tau), 2)), np.ones((len(gaps), 2, gaps.shape[1]))
    by_tau[..., 0] = -0.5 / (variances + tau**2)
    by_tau[..., 1] = -0.5 * np.log1p(tau**2 / variances)
    by_mu[:, 0] = gaps**2
    return by_tau @ by_mu
