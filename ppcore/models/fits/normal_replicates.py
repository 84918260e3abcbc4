"""Replicated literatures of normal likelihoods, refitted in closed form and many at once."""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from ppcore.distributions import Batch
from ppcore.distributions.mixtures import Mixtures
from ppcore.distributions.scales import LOG
from ppcore.distributions.tabulated import Tabulated
from ppcore.models import linear_normal
from ppcore.models.fits import heterogeneity
from ppcore.models.fits.closed_form import ClosedForm
from ppcore.models.replication import EFFECT, TAU, Draws, Literatures, Null, Replicator, draw_within
from ppcore.numerics import Array, Indices, blocks, grids, log_normal


class NormalReplicator(Replicator):
    """`estimates` of None stand for no data."""

    cost = 1

    def __init__(self, fit: ClosedForm) -> None:
        self._fit, self.has_tau = fit, len(fit.log_tau) > 1

    def draw(
        self, count: int, rng: np.random.Generator, null: Null | None = None, prior: bool = False
    ) -> Draws:
        data = None if prior else self._fit.estimates[None]
        tau = self._draw_tau(data, null, count, rng)
        mean, variance = self._effect_at(data, tau)
        if null is None or null.parameter == TAU:
            return Draws(rng.normal(mean, np.sqrt(variance)), tau)
        centre, spread = (each.ravel() for each in self._of(null, data, tau, mean, variance))
        value = _restricted_normal(null, centre, spread, rng)
        if not isinstance(null.parameter, int):
            return Draws(value, tau)
        own = self._fit.sampling_variances[null.parameter]
        covariance = variance * (1 if prior else own / (own + tau**2))
        rest = np.maximum(variance - covariance**2 / spread, 0)
        effect = rng.normal(mean + covariance / spread * (value - centre), np.sqrt(rest))
        return Draws(effect, tau, value)

    def literatures(
        self, draws: Draws, rng: np.random.Generator, tested: str | int = EFFECT
    ) -> Iterator[Literatures]:
        variances = self._fit.sampling_variances[None]
        _, replicates = self._replicates(draws, rng, tested)
        return (Literatures(estimates, variances) for estimates in replicates)

    def posteriors(self, draws: Draws, rng: np.random.Generator, null: Null) -> Iterator[Batch]:
        pilot, replicates = self._replicates(draws, rng, null.parameter)
        log_tau = self._nodes(lambda nodes: self._given(pilot, nodes)[0])
        return (self._posteriors(null, estimates, log_tau) for estimates in replicates)

    def _replicates(
        self, draws: Draws, rng: np.random.Generator, tested: str | int
    ) -> tuple[Array, Iterator[Array]]:
        """Return a few literatures from across the range of τ, to place nodes by, and them all.

        One seed gives the same replicates to every statistic.
        """
        observed = self._fit.estimates[None]
        spread = np.argsort(draws.tau)[np.linspace(0, len(draws.tau) - 1, 60).astype(int)]
        pilot = np.vstack([observed, self._simulated(draws, spread, rng, tested)])
        parts = blocks(len(draws.tau), max(1, min(1000, 500_000 // observed.size)))
        return pilot, chain([observed], (self._simulated(draws, p, rng, tested) for p in parts))

    def prior(self, null: Null) -> Batch:
        return self._posteriors(null, None, self._nodes(lambda nodes: self._given(None, nodes)[0]))

    def _posteriors(self, null: Null, estimates: Array | None, log_tau: Array) -> Batch:
        log_density, mean, variance = self._given(estimates, log_tau)
        if null.parameter == TAU:
            return Tabulated(log_tau, log_density, LOG)
        log_weights = log_density + (np.log(grids.widths(log_tau)) if self.has_tau else 0)
        return Mixtures(log_weights, *self._of(null, estimates, np.exp(log_tau), mean, variance))

    def _nodes(self, log_densities: Callable[[Array], Array]) -> Array:
        if not self.has_tau:
            return self._fit.log_tau
        return grids.adapt(log_densities, self._fit.log_tau, heterogeneity.WIDEST)[0]

    def _given(self, estimates: Array | None, log_tau: Array) -> tuple[Array, Array, Array]:
        """Return the unnormalised log density of log τ, and the mean and variance of μ given τ."""
        fit, log_prior = self._fit, self._fit.log_prior_at(log_tau)[None]
        if estimates is None:
            ones = np.ones_like(log_prior)
            return log_prior, ones * fit.prior.mean, ones / fit.prior.precision
        weights = fit.surviving[1:, None] / (fit.sampling_variances[:, None] + np.exp(2 * log_tau))
        prior = fit.prior._replace(precision=fit.prior.precision * fit.surviving[0])
        posterior = linear_normal.all_at_once(fit.ones, estimates, weights, prior)
        return posterior.log_marginal + log_prior, *posterior.intercept

    def _of(
        self, null: Null, estimates: Array | None, tau: Array, mean: Array, variance: Array
    ) -> tuple[Array, Array]:
        """From the mean and variance of μ given τ, return those of the null's parameter."""
        if not isinstance(place := null.parameter, int):
            return mean, variance
        if estimates is None:
            return mean, variance + tau**2
        own = estimates[:, place, None], self._fit.sampling_variances[place]
        return linear_normal.shrunk(*own, tau, mean, variance)

    def _draw_tau(
        self, data: Array | None, null: Null | None, count: int, rng: np.random.Generator
    ) -> Array:
        on_tau = null if null and null.parameter == TAU else None
        if not self.has_tau or (on_tau and (on_tau.relation == "=" or on_tau.value == 0)):
            return np.full(count, on_tau.value if on_tau else 0.0)

        def log_density(log_tau: Array) -> Array:
            terms, mean, variance = self._given(data, log_tau)
            if null is None or on_tau:
                return terms
            return terms + _log_chance(null, *self._of(null, data, np.exp(log_tau), mean, variance))

        log_tau = self._nodes(log_density)
        limit = on_tau and Null(TAU, on_tau.relation, np.log(on_tau.value))
        return np.exp(draw_within(log_tau, log_density(log_tau), limit, count, rng))

    def _effect_at(self, data: Array | None, tau: Array) -> tuple[Array, Array]:
        """Return the mean and variance of μ at each drawn τ, by interpolation."""
        places = np.log(tau + 1e-150)
        nodes = np.linspace(places.min(), places.max(), 400 if np.ptp(tau) else 1)
        _, (mean,), (variance,) = self._given(data, nodes)
        return np.interp(places, nodes, mean), np.exp(np.interp(places, nodes, np.log(variance)))

    def _simulated(
        self, draws: Draws, part: slice | Indices, rng: np.random.Generator, tested: str | int
    ) -> Array:
        variances = self._fit.sampling_variances
        sds = np.sqrt(variances + draws.tau[part, None] ** 2)
        estimates = draws.effect[part, None] + sds * rng.standard_normal(sds.shape)
        if draws.own is not None and isinstance(tested, int):
            estimates[:, tested] = rng.normal(draws.own[part], variances[tested] ** 0.5)
        return estimates


def _log_chance(null: Null, mean: Array, variance: Array) -> Array:
    if null.relation == "=":
        return log_normal(null.value - mean, variance)
    side = 1 if null.relation == "<=" else -1
    return log_ndtr(side * (null.value - mean) / np.sqrt(variance))


def _restricted_normal(null: Null, mean: Array, variance: Array, rng: np.random.Generator) -> Array:
    if null.relation == "=":
        return np.full(len(mean), null.value)
    depth = ndtri_exp(_log_chance(null, mean, variance) - rng.exponential(size=len(mean)))
    return mean + (1 if null.relation == "<=" else -1) * np.sqrt(variance) * depth
