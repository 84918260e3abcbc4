"""Normal likelihoods under a normal or flat prior, where every state is a mixture of normals.

Given τ the model is conjugate. A common effect is the case of a single node, τ = 0.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ppcore.distributions.families import Flat, Normal
from ppcore.distributions.mixtures import Mixtures
from ppcore.models.interface import Handover, Predictions, Readings, Run, normal_terms
from ppcore.models.model import Model
from ppcore.models.study import Study
from ppcore.numerics import Array, Flags, Indices, blocks, log_normal, log_sum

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

    def predictions(self, links: Sequence[Handover], level: float) -> Predictions:
        table = np.full((len(links), 4), np.nan)
        for block in blocks(len(links)):
            states = np.array([link.state for link in links[block]])
            prior = self._passed_prior(states, np.array([link.inflation for link in links[block]]))
            estimates, noise = normal_terms(
                [replace(link.study, weight=1.0) for link in links[block]]
            )
            noisy = replace(prior, variances=prior.variances + noise[:, None])
            heights = noisy.log_weights + log_normal(
                estimates[:, None] - noisy.means, noisy.variances
            )
            columns = (
                noisy.summaries(level)[:, 3:],
                prior.position(estimates, noise),
                log_sum(heights) - log_sum(noisy.log_weights),
            )
            table[block] = np.where(self.orders[states, None] > 0, np.column_stack(columns), np.nan)
        return Predictions(*table.T)

    def effects(self, level: float) -> Array:
        states = np.arange(len(self.orders))
        table = np.concatenate(
            [self._effects(states[block]).summaries(level) for block in blocks(len(states))]
        )
        table[self.orders <= 0] = np.nan
        return table

    def effect(self, state: int) -> Mixtures | None:
        return self._effects(np.array([state])) if self.orders[state] > 0 else None

    def passed(self, state: int, inflation: float) -> Mixtures | None:
        if self.orders[state] <= 0:
            return None
        return self._passed_prior(np.array([state]), np.array([inflation]))

    def posterior(self, link: Handover) -> Mixtures | None:
        _, posterior, proper = self._update([link])
        return posterior if proper[0] else None

    def read(self, links: Sequence[Handover], level: float) -> Readings:
        readings = Readings.blank(len(links))
        for block in blocks(len(links)):
            prior, posterior, proper = self._update(links[block])
            passed = self.orders[[link.state for link in links[block]]] > 0
            reported = np.array(
                [
                    (each.study.likelihood.estimate, each.study.likelihood.se)
                    for each in links[block]
                ]
            )
            positions = prior.position(reported[:, 0], reported[:, 1] ** 2)
            readings.priors[block][passed] = prior.summaries(level)[passed]
            readings.posteriors[block][proper] = posterior.summaries(level)[proper]
            readings.positions[block][passed] = positions[passed]
        return readings

    def alone(self, studies: Sequence[Study], level: float) -> Array:
        table = np.empty((len(studies), 5))
        for block in blocks(len(studies)):
            estimates, noise = normal_terms(studies[block])
            own = Mixtures(np.zeros((len(noise), 1)), estimates[:, None], noise[:, None])
            if (start := self.passed(0, 1)) is not None:
                own = start.updated(estimates, 1 / noise)
            table[block] = own.summaries(level)
        return table

    def _effects(self, states: Indices) -> Mixtures:
        heavy = self.flat & (self.orders[states] <= 2)
        return Mixtures(self.log_weights[states], self.means[states], self.variances[states], heavy)

    def _passed_prior(self, states: Indices, inflations: Array) -> Mixtures:
        orders = self.orders[states]
        effects = self._effects(states)
        new_study = replace(effects, variances=effects.variances + self.tau**2, heavy=orders <= 2)
        return new_study.inflated(np.where(orders > 0, inflations, 1))

    def _update(self, links: Sequence[Handover]) -> tuple[Mixtures, Mixtures, Flags]:
        """Return the links' priors and posteriors, and which posteriors are proper."""
        states = np.array([link.state for link in links])
        prior = self._passed_prior(states, np.array([link.inflation for link in links]))
        counts = np.array([link.study.counts for link in links])
        estimates = np.array([link.study.likelihood.estimate for link in links])
        precisions = np.array([link.study.weight / link.study.likelihood.se**2 for link in links])
        after = states + counts
        revised = replace(prior, log_weights=prior.log_weights + self._prior_shift(states, after))
        return prior, revised.updated(estimates, precisions * counts), self.orders[after] > 0

    def _prior_shift(self, before: Indices, after: Indices) -> Array | float:
        return 0.0
