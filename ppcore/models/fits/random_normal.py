"""The closed form for random effects (Röver 2020): cumulative sums on each node of τ."""

from collections.abc import Callable, Sequence

import numpy as np

from ppcore.distributions.mixtures import Mixtures
from ppcore.models.fits import heterogeneity
from ppcore.models.fits.closed_form import ClosedForm
from ppcore.models.model import Model
from ppcore.models.study import Study
from ppcore.numerics import (
    Array,
    Indices,
    blocks,
    grids,
    log_normal,
    log_sum,
    running_total,
    sum_of_others,
)


class RandomEffects(ClosedForm):
    """Each study has its own effect, drawn from Normal(μ, τ²)."""

    def __init__(self, model: Model, studies: Sequence[Study]) -> None:
        super().__init__(model, studies)
        self.orders = heterogeneity.finite_moments(model, np.ones(len(studies), dtype=bool))
        if self.flat:
            self.orders[0] = 0
        self.log_tau, _ = grids.adapt(
            self._condition_on,
            heterogeneity.first_nodes(model, self.estimates, self.noise),
            heterogeneity.WIDEST,
        )
        self.log_weights = self.log_posterior + np.log(grids.widths(self.log_tau))

    def _condition_on(self, log_tau: Array) -> Array:
        """Compute every state at these nodes, and return the densities they must resolve."""
        self.tau = np.exp(log_tau)
        estimates, total = self.estimates[:, None], self.noise[:, None] + self.tau**2
        self.variances = 1 / (self.prior_precision + running_total(1 / total))
        weighted = self.prior_mean * self.prior_precision + running_total(estimates / total)
        self.means = weighted * self.variances
        log_prior = self.model.tau_prior.log_density(self.tau, self.noise) + log_tau
        self.log_prior = np.broadcast_to(log_prior, self.means.shape)
        predictions = log_normal(estimates - self.means[:-1], self.variances[:-1] + total)
        self.log_posterior = self.log_prior + running_total(predictions)
        self.log_null = self.log_prior[-1] + log_normal(estimates, total).sum(axis=0)
        rows = heterogeneity.rows_to_resolve(log_tau, self.log_posterior, self.orders)
        return np.vstack([rows, self.log_null])

    def _prior_shift(self, before: Indices, after: Indices) -> Array:
        """Jeffreys' prior changes with each study; for the others this is zero."""
        return self.log_prior[after] - self.log_prior[before]

    def taus(self, level: float) -> Array:
        return heterogeneity.tau_summaries(self.log_tau, self.log_posterior, self.orders, level)

    def shrinkage(self, level: float) -> Array:
        table = np.full((len(self.noise), 5), np.nan)
        for block in blocks(len(table) if self.orders[-1] > 0 else 0):
            noise = self.noise[block, None]
            pull = noise / (noise + self.tau**2)
            table[block] = Mixtures(
                np.broadcast_to(self.log_weights[-1], pull.shape),
                pull * self.means[-1] + (1 - pull) * self.estimates[block, None],
                pull * self.tau**2 + pull**2 * self.variances[-1],
            ).summaries(level)
        return table

    def shares(self) -> Array:
        chances = np.exp(self.log_weights[-1] - log_sum(self.log_weights[-1]))
        precisions = 1 / (self.noise[:, None] + self.tau**2)
        per_precision = chances * self.variances[-1]
        return np.append(precisions @ per_precision, self.prior_precision * per_precision.sum())

    def log_evidence(self) -> tuple[float, float]:
        null = self.log_null + np.log(grids.widths(self.log_tau))
        return float(log_sum(self.log_weights[-1])), float(log_sum(null))

    def _resolved(self, log_posteriors: Callable[[Array], Array]) -> tuple[Array, Array]:
        """Return τ and log weights for other posteriors than the chain's own."""
        log_tau, rows = grids.adapt(log_posteriors, self.log_tau, heterogeneity.WIDEST)
        return np.exp(log_tau), rows + np.log(grids.widths(log_tau))

    def log_prior_at(self, log_tau: Array) -> Array:
        """Return the prior density of log τ, as it is after all the studies."""
        density = self.model.tau_prior.log_density(np.exp(log_tau), self.noise)
        return np.atleast_2d(density)[-1] + log_tau

    def log_bayes_factors(self) -> Array:
        def no_effect(log_tau: Array) -> Array:
            total = self.noise[:, None] + np.exp(2 * log_tau)
            return self.log_prior_at(log_tau) + np.cumsum(
                log_normal(self.estimates[:, None], total), axis=0
            )

        return log_sum(self._resolved(no_effect)[1]) - log_sum(self.log_weights[1:])

    def left_out(self, level: float) -> Array:
        if self.orders[-2] <= 0:
            return np.full((len(self.noise), 5), np.nan)
        centre = float(self.means[-1, 0])
        gaps, prior_gap = self.estimates[:, None] - centre, self.prior_mean - centre

        def given(tau: Array) -> tuple[Array, Array, Array]:
            weights = 1 / (self.noise[:, None] + tau**2)

            others = sum_of_others
            precision = others(weights) + self.prior_precision
            mean = (others(weights * gaps) + self.prior_precision * prior_gap) / precision
            fit = others(np.log(weights) - weights * gaps**2) + precision * mean**2
            return 0.5 * (fit - np.log(precision)), mean + centre, 1 / precision

        def log_posteriors(log_tau: Array) -> Array:
            log_prior = self.model.tau_prior.log_density_without(np.exp(log_tau), self.noise)
            return given(np.exp(log_tau))[0] + log_prior + log_tau

        tau, log_weights = self._resolved(log_posteriors)
        return Mixtures(log_weights, *given(tau)[1:]).summaries(level)
