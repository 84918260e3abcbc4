"""The posterior of many replicated literatures at once, and draws of the model's parameters."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from ppcore.chain import Chain
from ppcore.distributions.mixtures import Mixtures
from ppcore.errors import InputError
from ppcore.models.fits import heterogeneity
from ppcore.models.fits.random_normal import RandomEffects
from ppcore.models.fits.shared_normal import CommonEffect
from ppcore.numerics import Array, Indices, grids, log_normal
from ppcore.numerics.splines import Spline

EFFECT, TAU = "effect", "tau"


@dataclass(frozen=True)
class Null:
    """`parameter` is "effect", "tau" or a study's place; `relation` is "=", ">=" or "<="."""

    parameter: str | int
    relation: str
    value: float


class Draws(NamedTuple):
    """Draws of μ and τ, and of one study's own effect if the null concerns one."""

    effect: Array
    tau: Array
    own: Array | None = None


class Given(NamedTuple):
    """Given each τ, for each literature: its log marginal likelihood, and the posterior of μ."""

    log_likelihood: Array
    mean: Array
    variance: Array


class Literature:
    """A chain's studies as a design that can be refitted to any estimates, in closed form."""

    def __init__(self, chain: Chain) -> None:
        self.run = run = chain.closed_form
        if not len(run.noise) or run.orders[-1] <= 0:
            raise InputError("There is no posterior to check yet. Add more studies.")
        self.random = isinstance(run, RandomEffects)
        self.estimates, self.noise = run.estimates, run.noise
        self.centre = float(run.means[-1, 0])
        self._surviving = (
            run.surviving if isinstance(run, CommonEffect) else np.ones(len(run.noise) + 1)
        )

    def log_prior(self, log_tau: Array) -> Array:
        """Return the prior density of log τ."""
        return (
            self.run.log_prior_at(log_tau) if isinstance(self.run, RandomEffects) else np.zeros(1)
        )

    def log_posteriors(self, estimates: Array | None, log_tau: Array) -> Array:
        """Return the unnormalised density of log τ for each row of estimates."""
        return self.given(estimates, np.exp(log_tau)).log_likelihood + self.log_prior(log_tau)

    def nodes(self, log_densities: Callable[[Array], Array]) -> Array:
        """Return nodes in log τ that resolve these rows. A shared effect has the one node τ = 0."""
        if not isinstance(self.run, RandomEffects):
            return np.array([-np.inf])
        return grids.adapt(log_densities, self.run.log_tau, heterogeneity.WIDEST)[0]

    def given(self, estimates: Array | None, tau: Array) -> Given:
        """Condition on rows of estimates. With None, return the prior."""
        precision = self.run.prior_precision * (self._surviving[0] if estimates is not None else 1)
        start = self.run.prior_mean - self.centre
        if estimates is None:
            zeros = np.zeros((1, len(tau)))
            return Given(zeros, zeros + self.run.prior_mean, zeros + 1 / precision)
        total = self.noise[:, None] + tau**2
        weights, gaps = self._surviving[1:, None] / total, estimates - self.centre
        variance = 1 / (precision + weights.sum(axis=0))
        pull = gaps @ weights + precision * start
        misfit = (gaps * gaps) @ weights - pull * pull * variance
        height = 0.5 * (np.log(variance) - np.log(total).sum(axis=0) - misfit)
        return Given(height, pull * variance + self.centre, np.broadcast_to(variance, pull.shape))

    def of(
        self, parameter: str | int, estimates: Array | None, tau: Array, given: Given
    ) -> tuple[Array, Array]:
        """Return the mean and variance, given τ, of μ or of one study's own effect."""
        if not isinstance(parameter, int):
            return given.mean, given.variance
        if estimates is None:
            return given.mean, given.variance + tau**2
        pull = self.noise[parameter] / (self.noise[parameter] + tau**2)
        mean = pull * given.mean + (1 - pull) * estimates[:, parameter, None]
        return mean, pull * tau**2 + pull**2 * given.variance

    def mixtures(self, parameter: str | int, estimates: Array | None, log_tau: Array) -> Mixtures:
        tau = np.exp(log_tau)
        given = self.given(estimates, tau)
        log_weights = given.log_likelihood + self.log_prior(log_tau)
        if self.random:
            log_weights += np.log(grids.widths(log_tau))
        return Mixtures(log_weights, *self.of(parameter, estimates, tau, given))

    def draw(
        self, count: int, rng: np.random.Generator, null: Null | None = None, prior: bool = False
    ) -> Draws:
        """Draw from the posterior, or the `prior`, restricted to `null`."""
        data = None if prior else self.estimates[None]
        on_effect = null is not None and null.parameter != TAU

        def log_density(log_tau: Array) -> Array:
            given = self.given(data, tau := np.exp(log_tau))
            height = given.log_likelihood + self.log_prior(log_tau)
            if null and on_effect:
                height += _log_chance(null, *self.of(null.parameter, data, tau, given))
            return height

        log_tau = self.nodes(log_density)
        if null and not on_effect and (null.relation == "=" or null.value == 0):
            tau = np.full(count, null.value)
        elif self.random:
            limit = Null(TAU, null.relation, np.log(null.value)) if null and not on_effect else None
            tau = np.exp(draw_within(log_tau, log_density(log_tau), limit, count, rng))
        else:
            tau = np.zeros(count)
        mean, variance = self._at(data, tau)
        if null is None or not on_effect:
            return Draws(rng.normal(mean, np.sqrt(variance)), tau)
        given = Given(mean, mean[None], variance[None])
        centre, spread = (each[0] for each in self.of(null.parameter, data, tau, given))
        value = _restricted_normal(null, centre, spread, rng)
        if null.parameter == EFFECT:
            return Draws(value, tau)
        assert isinstance(null.parameter, int)
        noise = self.noise[null.parameter]
        covariance = variance * (1 if prior else noise / (noise + tau**2))
        rest = np.maximum(variance - covariance**2 / spread, 0)
        return Draws(
            rng.normal(mean + covariance / spread * (value - centre), np.sqrt(rest)), tau, value
        )

    def _at(self, data: Array | None, tau: Array) -> tuple[Array, Array]:
        """Return the mean and variance of μ at each drawn τ, by interpolation if they differ."""
        if not np.ptp(tau):
            given = self.given(data, tau[:1])
            return np.full(len(tau), given.mean[0, 0]), np.full(len(tau), given.variance[0, 0])
        places = np.log(tau)
        nodes = np.linspace(places.min(), places.max(), 400)
        given = self.given(data, np.exp(nodes))
        log_variance = np.interp(places, nodes, np.log(given.variance[0]))
        return np.interp(places, nodes, given.mean[0]), np.exp(log_variance)

    def replicate(
        self,
        draws: Draws,
        part: slice | Indices,
        rng: np.random.Generator,
        study: str | int = EFFECT,
    ) -> Array:
        """Simulate estimates from new true effects; a `study` under test keeps its drawn one."""
        sds = np.sqrt(self.noise + draws.tau[part, None] ** 2)
        estimates = draws.effect[part, None] + sds * rng.standard_normal(sds.shape)
        if draws.own is not None and isinstance(study, int):
            estimates[:, study] = rng.normal(draws.own[part], self.noise[study] ** 0.5)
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


def draw_within(
    nodes: Array, log_density: Array, null: Null | None, count: int, rng: np.random.Generator
) -> Array:
    """Draw from a density on nodes, restricted to a null that is on the nodes' own scale."""
    if null and null.relation == "=":
        return np.full(count, null.value)
    edges = np.interp(np.arange(0, len(nodes) - 1, 1 / 40), np.arange(len(nodes)), nodes)
    if null:  # the restricted mass can crowd against the limit
        side = 1 if null.relation == ">=" else -1
        step = np.interp(null.value, nodes, np.gradient(nodes))
        near = null.value + side * step * np.append(0, np.geomspace(1e-6, 3, 400))
        edges = np.unique(np.append(edges[side * (edges - null.value) > 0], near))
    heights = Spline(nodes, log_density)((edges[1:] + edges[:-1]) / 2)
    cumulative = np.append(0, np.cumsum(np.exp(heights - heights.max()) * np.diff(edges)))
    return np.interp(rng.random(count) * cumulative[-1], cumulative, edges)
