"""Normal likelihoods under a normal or flat prior, where every state is a mixture of normals.

Given τ the model is conjugate, so the whole chain is a few cumulative sums on each node of a τ
quadrature (Röver 2020 describes the model). A common effect is the same with one node, τ = 0.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ppcore.engines import Handover, Readings, Run, heterogeneity, normal_terms
from ppcore.families import Flat, Normal
from ppcore.mixtures import Mixtures
from ppcore.model import Model, Study
from ppcore.numerics import Array, Flags, Indices, blocks, grids, log_normal, log_sum, running_total

# A flat prior's stand-in variance, relative to the studies': too wide to show in any float.
_VAGUE = 1e60


class ClosedForm(Run):
    """Arrays of shape (states, nodes) describe the average effect given each τ."""

    tau: Array
    log_weights: Array
    means: Array
    variances: Array
    orders: Array

    def __init__(self, model: Model, studies: Sequence[Study]) -> None:
        assert isinstance(model.prior, Normal | Flat)
        self.model = model
        self.flat = isinstance(model.prior, Flat)
        self.estimates, self.noise = normal_terms(studies)
        self.prior_mean, self.prior_precision = 0.0, 1 / (_VAGUE * float(self.noise.max(initial=1)))
        if isinstance(model.prior, Normal):
            self.prior_mean, self.prior_precision = model.prior.mean, model.prior.sd**-2

    @abstractmethod
    def shares(self) -> Array:
        """Return each study's share of the final mean, then the starting prior's."""

    def effects(self, level: float) -> Array:
        states = np.arange(len(self.orders))
        table = np.concatenate(
            [self._effects(states[block]).summaries(level) for block in blocks(len(states))]
        )
        table[self.orders <= 0] = np.nan
        return table

    def effect(self, state: int) -> Mixtures | None:
        return self._effects(np.array([state])) if self.orders[state] > 0 else None

    def handed(self, state: int, inflation: float) -> Mixtures | None:
        if self.orders[state] <= 0:
            return None
        return self._handed(np.array([state]), np.array([inflation]))

    def posterior(self, link: Handover) -> Mixtures | None:
        _, posterior, proper = self._update([link])
        return posterior if proper[0] else None

    def read(self, links: Sequence[Handover], level: float) -> Readings:
        readings = Readings.blank(len(links))
        for block in blocks(len(links)):
            prior, posterior, proper = self._update(links[block])
            handed = self.orders[[link.state for link in links[block]]] > 0
            reported = np.array(
                [
                    (each.study.likelihood.estimate, each.study.likelihood.se)
                    for each in links[block]
                ]
            )
            positions = prior.position(reported[:, 0], reported[:, 1] ** 2)
            readings.priors[block][handed] = prior.summaries(level)[handed]
            readings.posteriors[block][proper] = posterior.summaries(level)[proper]
            readings.positions[block][handed] = positions[handed]
        return readings

    def alone(self, studies: Sequence[Study], level: float) -> Array:
        table = np.empty((len(studies), 5))
        for block in blocks(len(studies)):
            estimates, noise = normal_terms(studies[block])
            own = Mixtures(np.zeros((len(noise), 1)), estimates[:, None], noise[:, None])
            if (start := self.handed(0, 1)) is not None:
                own = start.updated(estimates, 1 / noise)
            table[block] = own.summaries(level)
        return table

    def _effects(self, states: Indices) -> Mixtures:
        heavy = self.flat & (self.orders[states] <= 2)
        return Mixtures(self.log_weights[states], self.means[states], self.variances[states], heavy)

    def _handed(self, states: Indices, inflations: Array) -> Mixtures:
        orders = self.orders[states]
        effects = self._effects(states)
        new_study = replace(effects, variances=effects.variances + self.tau**2, heavy=orders <= 2)
        return new_study.inflated(np.where(orders > 0, inflations, 1))

    def _update(self, links: Sequence[Handover]) -> tuple[Mixtures, Mixtures, Flags]:
        """Return the links' priors and posteriors, and which posteriors are proper."""
        states = np.array([link.state for link in links])
        prior = self._handed(states, np.array([link.inflation for link in links]))
        counts = np.array([link.study.counts for link in links])
        estimates = np.array([link.study.likelihood.estimate for link in links])
        precisions = np.array([link.study.weight / link.study.likelihood.se**2 for link in links])
        after = states + counts
        revised = replace(prior, log_weights=prior.log_weights + self._prior_shift(states, after))
        return prior, revised.updated(estimates, precisions * counts), self.orders[after] > 0

    def _prior_shift(self, before: Indices, after: Indices) -> Array | float:
        return 0.0


class CommonEffect(ClosedForm):
    """One shared effect. The inflated posterior is what travels on."""

    def __init__(self, model: Model, links: Sequence[Handover]) -> None:
        super().__init__(model, [link.study for link in links])
        self.dilution = np.array([link.inflation for link in links], dtype=float) ** -2
        means, precisions = [self.prior_mean], [self.prior_precision]
        for estimate, noise, dilution in np.c_[self.estimates, self.noise, self.dilution].tolist():
            kept = precisions[-1] * dilution
            precisions.append(kept + 1 / noise)
            means.append((means[-1] * kept + estimate / noise) / precisions[-1])
        self.tau = np.zeros(1)
        self.means, self.variances = np.c_[means], 1 / np.c_[precisions]
        self.log_weights = np.zeros_like(self.means)
        self.orders = np.full(len(means), math.inf)
        self.orders[0] = 0 if self.flat else math.inf

    def shares(self) -> Array:
        surviving = np.append(np.cumprod(self.dilution[::-1])[::-1], 1)
        precisions = np.append(self.prior_precision, 1 / self.noise) * surviving
        return np.roll(precisions / precisions.sum(), -1)

    def log_evidence(self) -> tuple[float, float]:
        predicted = self.variances[:-1, 0] / self.dilution + self.noise
        return (
            float(log_normal(self.estimates - self.means[:-1, 0], predicted).sum()),
            float(log_normal(self.estimates, self.noise).sum()),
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
