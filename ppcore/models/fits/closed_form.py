"""Normal likelihoods under a normal or flat prior, where every state is a mixture of normals.

Given τ the model is conjugate. A common effect is the case of a single node, τ = 0.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ppcore.distributions.families import Flat, Normal
from ppcore.distributions.mixtures import Mixtures
from ppcore.models import linear_normal
from ppcore.models.belief import normal_prior
from ppcore.models.interface import Fit, Predictions, Readings
from ppcore.models.specification import Specification
from ppcore.models.study import Step, Study, normal_terms
from ppcore.numerics import Array, Flags, Indices, blocks

# A flat prior's stand-in variance, relative to the studies': too wide to show in any float.
_VAGUE = 1e60


class ClosedForm(Fit):
    """Arrays of shape (states, nodes) describe the average effect given each τ.

    The starting prior is taken as normal, and so is each likelihood. In each state, the moments of
    τ are finite below the order `finite_moments`; at 0 or less the state is improper.
    """

    log_tau: Array
    tau: Array
    log_weights: Array
    means: Array
    variances: Array
    finite_moments: Array
    rows_at_once = 256

    def __init__(self, model: Specification, steps: Sequence[Step]) -> None:
        super().__init__(replace(model, prior=(start := normal_prior(model))), steps)
        self.estimates, self.sampling_variances = normal_terms(self.studies)
        self.ones, self.flat = linear_normal.intercept_only(self.estimates), isinstance(start, Flat)
        vague = _VAGUE * float(self.sampling_variances.max(initial=1))
        mean, variance = (start.mean, start.sd**2) if isinstance(start, Normal) else (0.0, vague)
        self.prior = linear_normal.Prior(np.array([mean]), 1 / np.array([variance]))

    @property
    def surviving(self) -> Array:
        """The fraction that inflation leaves of the prior's precision, then of each study's."""
        return np.ones(len(self.steps) + 1)

    def log_prior_at(self, log_tau: Array) -> Array:
        """Return the prior density of log τ, as it is after all the studies."""
        return np.zeros(len(log_tau))

    def predictions(self, steps: Sequence[Step], level: float) -> Predictions:
        table = np.full((len(steps), 4), np.nan)
        for block in blocks(len(steps), self.rows_at_once):
            states = np.array([step.state for step in steps[block]])
            prior = self._priors_for(steps[block])
            estimates, sampling_variances = normal_terms(
                [replace(step.study, weight=1.0) for step in steps[block]]
            )
            predictive = replace(prior, variances=prior.variances + sampling_variances[:, None])
            columns = (
                predictive.summaries(level)[:, 3:],
                prior.position(estimates, sampling_variances),
                predictive.log_densities(estimates),
            )
            table[block] = np.where(
                self.finite_moments[states, None] > 0, np.column_stack(columns), np.nan
            )
        return Predictions(*table.T)

    def effects(self, level: float) -> Array:
        states = np.arange(len(self.finite_moments))
        table = np.concatenate(
            [
                self._effects(states[block]).summaries(level)
                for block in blocks(len(states), self.rows_at_once)
            ]
        )
        table[self.finite_moments <= 0] = np.nan
        return table

    def effect(self, state: int) -> Mixtures | None:
        return self._effects(np.array([state])) if self.finite_moments[state] > 0 else None

    def passed(self, state: int, inflation: float) -> Mixtures | None:
        if self.finite_moments[state] <= 0:
            return None
        return self._passed_prior(np.array([state]), np.array([inflation]))

    def posterior(self, step: Step) -> Mixtures | None:
        _, posterior, proper = self._update([step])
        return posterior if proper[0] else None

    def read(self, steps: Sequence[Step], level: float) -> Readings:
        readings = Readings.blank(len(steps))
        for block in blocks(len(steps), self.rows_at_once):
            prior, posterior, proper = self._update(steps[block])
            passed = self.finite_moments[[step.state for step in steps[block]]] > 0
            reported = np.array(
                [
                    (each.study.likelihood.estimate, each.study.likelihood.se)
                    for each in steps[block]
                ]
            )
            positions = prior.position(reported[:, 0], reported[:, 1] ** 2)
            predictive = replace(prior, variances=prior.variances + reported[:, 1:] ** 2)
            readings.priors[block][passed] = prior.summaries(level)[passed]
            readings.posteriors[block][proper] = posterior.summaries(level)[proper]
            readings.positions[block][passed] = positions[passed]
            readings.log_scores[block][passed] = predictive.log_densities(reported[:, 0])[passed]
        return readings

    def alone(self, studies: Sequence[Study], level: float) -> Array:
        table = np.empty((len(studies), 5))
        for block in blocks(len(studies)):
            estimates, sampling_variances = normal_terms(studies[block])
            own = Mixtures(
                np.zeros((len(sampling_variances), 1)),
                estimates[:, None],
                sampling_variances[:, None],
            )
            if (start := self.passed(0, 1)) is not None:
                own = start.updated(estimates, 1 / sampling_variances)
            table[block] = own.summaries(level)
        return table

    def _effects(self, states: Indices) -> Mixtures:
        heavy = self.flat & (self.finite_moments[states] <= 2)
        return Mixtures(self.log_weights[states], self.means[states], self.variances[states], heavy)

    def _passed_prior(self, states: Indices, inflations: Array) -> Mixtures:
        finite_moments = self.finite_moments[states]
        effects = self._effects(states)
        new_study = replace(
            effects, variances=effects.variances + self.tau**2, heavy=finite_moments <= 2
        )
        return new_study.inflated(np.where(finite_moments > 0, inflations, 1))

    def _priors_for(self, steps: Sequence[Step]) -> Mixtures:
        states = np.array([step.state for step in steps])
        return self._passed_prior(states, np.array([step.inflation for step in steps]))

    def _update(self, steps: Sequence[Step]) -> tuple[Mixtures, Mixtures, Flags]:
        """Return the links' priors and posteriors, and which posteriors are proper."""
        states = np.array([step.state for step in steps])
        prior = self._priors_for(steps)
        counts = np.array([step.study.counts for step in steps])
        estimates = np.array([step.study.likelihood.estimate for step in steps])
        precisions = np.array([step.study.weight / step.study.likelihood.se**2 for step in steps])
        after = states + counts
        revised = replace(prior, log_weights=prior.log_weights + self._prior_shift(states, after))
        return (
            prior,
            revised.updated(estimates, precisions * counts),
            self.finite_moments[after] > 0,
        )

    def _prior_shift(self, before: Indices, after: Indices) -> Array | float:
        return 0.0
