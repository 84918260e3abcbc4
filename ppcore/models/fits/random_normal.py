"""The closed form for random effects (Röver 2020): cumulative sums on each node of τ."""

from collections.abc import Callable, Sequence

import numpy as np

from ppcore.distributions.mixtures import Mixtures
from ppcore.models import linear_normal
from ppcore.models.fits import heterogeneity
from ppcore.models.fits.closed_form import ClosedForm
from ppcore.models.fits.normal_replicates import NormalReplicator
from ppcore.models.fits.shared_normal import SharedNormal
from ppcore.models.interface import Evidence
from ppcore.models.replication import Replicator
from ppcore.models.specification import Specification
from ppcore.models.study import Step
from ppcore.numerics import (
    Array,
    Indices,
    blocks,
    grids,
    log_normal,
    log_sum,
)


class RandomNormal(ClosedForm):
    """Each study has its own effect, drawn from Normal(μ, τ²)."""

    def __init__(self, model: Specification, steps: Sequence[Step]) -> None:
        super().__init__(model, steps)
        self.finite_moments = heterogeneity.count_finite_moments(
            model, np.ones(len(self.steps), dtype=bool)
        )
        if self.flat:
            self.finite_moments[0] = 0
        self.log_tau, _ = grids.adapt(
            self._condition_on,
            heterogeneity.first_nodes(self.model, self.estimates, self.sampling_variances),
            heterogeneity.WIDEST,
        )
        self.log_weights = self.log_posterior + np.log(grids.widths(self.log_tau))

    def _condition_on(self, log_tau: Array) -> Array:
        """Compute every state at these nodes, and return the densities they must resolve."""
        self.tau = np.exp(log_tau)
        total = self.sampling_variances[:, None] + self.tau**2
        states = linear_normal.in_sequence(self.ones, self.estimates, 1 / total, self.prior)
        self.means, self.variances = states.intercept
        log_prior = self.model.tau_prior.log_density(self.tau, self.sampling_variances) + log_tau
        self.log_prior = np.broadcast_to(log_prior, self.means.shape)
        self.log_posterior = self.log_prior + states.log_marginal
        self.log_null = self.log_prior[-1] + log_normal(self.estimates[:, None], total).sum(axis=0)
        rows = heterogeneity.rows_to_resolve(log_tau, self.log_posterior, self.finite_moments)
        return np.vstack([rows, self.log_null])

    def _prior_shift(self, before: Indices, after: Indices) -> Array:
        """Jeffreys' prior changes with each study; for the others this is zero."""
        return self.log_prior[after] - self.log_prior[before]

    def taus(self, level: float) -> Array:
        return heterogeneity.tau_summaries(
            self.log_tau, self.log_posterior, self.finite_moments, level
        )

    def final_tau(self, level: float) -> Array:
        return heterogeneity.tau_summaries(
            self.log_tau, self.log_posterior[-1:], self.finite_moments[-1:], level
        )[0]

    def shrinkage(self, level: float) -> Array:
        table = np.full((len(self.sampling_variances), 5), np.nan)
        for block in blocks(len(table) if self.finite_moments[-1] > 0 else 0):
            own = self.estimates[block, None], self.sampling_variances[block, None]
            means, variances = linear_normal.shrunk(
                *own, self.tau, self.means[-1], self.variances[-1]
            )
            log_weights = np.broadcast_to(self.log_weights[-1], means.shape)
            table[block] = Mixtures(log_weights, means, variances).summaries(level)
        return table

    def shares(self) -> Array:
        chances = np.exp(self.log_weights[-1] - log_sum(self.log_weights[-1]))
        precisions = 1 / (self.sampling_variances[:, None] + self.tau**2)
        return precisions @ (chances * self.variances[-1])

    def replicator(self) -> Replicator:
        return NormalReplicator(self)

    def log_evidence(self) -> Evidence:
        null = self.log_null + np.log(grids.widths(self.log_tau))
        shared = SharedNormal(self.model, [step._replace(inflation=1) for step in self.steps])
        model = float(log_sum(self.log_weights[-1]))
        return Evidence(model, float(log_sum(null)), shared.log_evidence().model)

    def _resolved(self, log_posteriors: Callable[[Array], Array]) -> tuple[Array, Array]:
        """Return τ and log weights for other posteriors than the chain's own."""
        log_tau, rows = grids.adapt(log_posteriors, self.log_tau, heterogeneity.WIDEST)
        return np.exp(log_tau), rows + np.log(grids.widths(log_tau))

    def log_prior_at(self, log_tau: Array) -> Array:
        density = self.model.tau_prior.log_density(np.exp(log_tau), self.sampling_variances)
        return np.atleast_2d(density)[-1] + log_tau

    def log_bayes_factors(self) -> Array:
        def no_effect(log_tau: Array) -> Array:
            total = self.sampling_variances[:, None] + np.exp(2 * log_tau)
            return self.log_prior_at(log_tau) + np.cumsum(
                log_normal(self.estimates[:, None], total), axis=0
            )

        return log_sum(self._resolved(no_effect)[1]) - log_sum(self.log_weights[1:])

    def left_out(self, level: float) -> Array:
        if self.finite_moments[-2] <= 0:
            return np.full((len(self.sampling_variances), 5), np.nan)

        def given(tau: Array) -> linear_normal.Posterior:
            weights = 1 / (self.sampling_variances[:, None] + tau**2)
            return linear_normal.without_each(self.ones, self.estimates, weights, self.prior)

        def log_posteriors(log_tau: Array) -> Array:
            tau = np.exp(log_tau)
            log_prior = self.model.tau_prior.log_density_without(tau, self.sampling_variances)
            return given(tau).log_marginal + log_prior + log_tau

        tau, log_weights = self._resolved(log_posteriors)
        return Mixtures(log_weights, *given(tau).intercept).summaries(level)
