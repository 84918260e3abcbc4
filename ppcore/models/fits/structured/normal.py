"""Random effects with moderators and clusters, for normal likelihoods.

Given τ and the share of τ² between clusters, the model is conjugate. Every state is a mixture of
normals over nodes of those two.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from ppcore.distributions.mixtures import Mixtures
from ppcore.distributions.summaries import summarise
from ppcore.errors import InputError
from ppcore.models import linear_normal
from ppcore.models.design import Described, Design, is_clustered
from ppcore.models.fits import heterogeneity
from ppcore.models.fits.closed_form import ClosedForm
from ppcore.models.fits.robust import replicates
from ppcore.models.fits.structured import NO_P_VALUES, design_of
from ppcore.models.fits.structured.shares import Shares
from ppcore.models.interface import Evidence, Fit
from ppcore.models.moderators import Description
from ppcore.models.multilevel import Multilevel
from ppcore.models.remembering import remembered
from ppcore.models.replication import Literatures, Replicator
from ppcore.models.specification import Specification
from ppcore.models.study import Step, Study, normal_terms, steps_of
from ppcore.numerics import Array, Indices, grids, log_sum

_VAGUE = 1e7  # a flat prior's stand-in variance, relative to the largest in the data
_MOST_REFINEMENTS = 6
_LIGHT = 20.0  # in log units: a node this far below the peak is left out of a mixture


class StructuredNormal(ClosedForm):
    rows_at_once = 16

    design: Design
    _next: Described
    _places: dict[tuple[int, int], int]

    def __init__(self, model: Specification, steps: Sequence[Step], clustered: bool) -> None:
        """It is read only through a copy that `described` makes."""
        super().__init__(model, steps)
        self.design = design = design_of(model, steps)
        design.is_clustered = clustered
        self._flat = np.append(self.flat, np.isinf(design.prior_sds))
        moments = heterogeneity.count_finite_moments(model, np.ones(len(self.steps), dtype=bool))
        self.finite_moments = moments - self._flat[1:].sum()
        self.finite_moments[: design.identified_from(self.flat)] = 0
        self.flat = bool(self._flat.any())
        self.log_tau = heterogeneity.first_nodes(model, self.estimates, self.sampling_variances)
        shares: Shares | None = Shares()
        for _ in range(_MOST_REFINEMENTS):
            if shares:
                shares = self._integrate_over(shares)
        self._pass_along(steps)

    def described(self, model: Specification, steps: Sequence[Step]) -> Self:
        """Return it for the same studies, with this inflation and description of the next one."""
        Fit.__init__(fit := copy(self), model, steps)
        fit._places = {(step.state, id(step.study)): place for place, step in enumerate(steps)}
        fit._next = self.design.of_description(model.at)
        if np.isinf(fit._next.variance):
            raise InputError("Under a flat slope prior, nothing is known of a level not yet seen.")
        return fit

    def _integrate_over(self, shares: Shares) -> Shares | None:
        """Find the nodes of τ that go with those of the share. Return better ones of those."""
        self._share_nodes, clustered = shares, self.design.is_clustered
        self._shares = shares.values if clustered else np.zeros(1)
        self._log_share_weights = shares.log_weights if clustered else np.zeros(1)
        self.log_tau, _ = grids.adapt(self._condition_on, self.log_tau, heterogeneity.WIDEST)
        self.log_weights += np.repeat(np.log(grids.widths(self.log_tau)), len(self._shares))
        if not (clustered and self.finite_moments[-1] > 0):
            return None
        return shares.refined(self._chances.reshape(len(self.tau), -1), self.log_tau)

    def _start(self) -> Multilevel:
        design, between = self.design, np.outer(self.tau**2, self._shares).ravel()
        total = np.repeat(self.tau**2, len(self._shares))
        largest = np.r_[self.estimates**2, self.sampling_variances].max(initial=1e-60)
        variances = np.append(1 / self.prior.precision, design.prior_sds**2)[:, None]
        variances = np.where(self._flat[:, None], _VAGUE * (largest + total), variances)
        means = np.append(self.prior.mean, design.prior_means)
        start = Multilevel(means, variances, between, total - between)
        start.log_marginal += 0.5 * np.log(variances[self._flat]).sum(axis=0)
        return start

    def _add(self, posterior: Multilevel, place: int) -> None:
        row, cluster = self.design.rows[place], self.design.clusters[place]
        posterior.add(row, cluster, self.estimates[place], self.sampling_variances[place])

    def _condition_on(self, log_tau: Array) -> Array:
        """Weigh these nodes in every state, and return the densities that they must resolve."""
        self.tau = np.exp(log_tau)
        log_marginals = [(posterior := self._start()).log_marginal]
        for place in range(len(self.steps)):
            self._add(posterior, place)
            log_marginals.append(posterior.log_marginal)
        log_prior = self.model.tau_prior.log_density(self.tau, self.sampling_variances) + log_tau
        self._log_prior = np.broadcast_to(log_prior, (len(log_marginals), len(log_tau)))
        joint = np.reshape(log_marginals, (*self._log_prior.shape, -1)) + self._log_prior[..., None]
        joint += self._log_share_weights
        self.log_weights, self._log_posterior = joint.reshape(len(joint), -1), log_sum(joint)
        rows = heterogeneity.rows_to_resolve(log_tau, self._log_posterior, self.finite_moments)
        return rows if len(rows) else -(log_tau[None] ** 2)

    def _pass_along(self, steps: Sequence[Step]) -> None:
        """Run the chain again, for the prior of each study."""
        self._final = posterior = self._start()
        self._links = np.empty((2, len(steps), self.log_weights.shape[1]))
        for place, (study, state, _) in enumerate(steps):
            self._links[:, place] = self._new_effect(posterior, self.design.of_study(study))
            if study.counts:
                self._add(posterior, state)

    @cached_property
    def _averages(self) -> Array:
        """The mean and variance of the described average, in each state."""
        posterior, row = self._start(), self._next.averaged().rows[0]
        found = np.empty((2, *self.log_weights.shape))
        found[:, 0] = posterior.expected(row)
        for state in range(len(self.steps)):
            self._add(posterior, state)
            found[:, state + 1] = posterior.expected(row)
        return found

    def _effects(self, states: Indices) -> Mixtures:
        if states.tolist() == [len(self.steps)]:
            means, variances = np.array(self._final.expected(self._next.averaged().rows[0]))[
                :, None
            ]
        else:
            means, variances = self._averages[:, states]
        heavy = self.flat & (self.finite_moments[states] <= 2)
        return Mixtures(self.log_weights[states], means, variances + self._next.variance, heavy)

    def _new_effect(self, posterior: Multilevel, study: Described) -> tuple[Array, Array]:
        """With several rows, the nodes are repeated for each."""
        parts = [posterior.expected(row, study.cluster) for row in study.rows]
        means, variances = np.transpose(parts, (1, 0, 2))
        return means.ravel(), (variances + posterior.within + min(study.variance, 1e60)).ravel()

    def _priors_for(self, steps: Sequence[Step]) -> Mixtures:
        states = np.array([step.state for step in steps])
        places = [self._places[step.state, id(step.study)] for step in steps]
        factors = np.where(self.finite_moments[states] > 0, [step.inflation for step in steps], 1)
        means, variances = self._links[:, places]
        heavy = self.finite_moments[states] <= 2
        return Mixtures(self.log_weights[states], means, variances, heavy).inflated(factors)

    def _prior_shift(self, before: Indices, after: Indices) -> Array:
        return np.repeat(
            self._log_prior[after] - self._log_prior[before], len(self._shares), axis=1
        )

    def passed_to(self, step: Step) -> Mixtures | None:
        return self._priors_for([step]) if self.finite_moments[step.state] > 0 else None

    def _in_state(self, state: int) -> Multilevel:
        if state == len(self.steps):
            return self._final
        posterior = self._start()
        for place in range(state):
            self._add(posterior, place)
        return posterior

    def _mixture(self, state: int, means: Array, variances: Array, heavy: bool) -> Mixtures | None:
        """Keep the nodes that matter, if only to the variance."""
        if self.finite_moments[state] <= 0:
            return None
        log_weights = np.resize(self.log_weights[state], len(means))
        logs = np.stack([log_weights, log_weights + np.log(variances)])
        kept = (logs > logs.max(axis=1, keepdims=True) - _LIGHT).any(axis=0)
        parts = (each[None, kept] for each in (log_weights, means, variances))
        return Mixtures(*parts, heavy and bool(self.finite_moments[state] <= 2))  # type: ignore[call-arg,arg-type]

    def passed(self, state: int, inflation: float) -> Mixtures | None:
        prior = self._mixture(state, *self._new_effect(self._in_state(state), self._next), True)
        return prior and prior.inflated(inflation)

    def expected(self, at: Description) -> Mixtures | None:
        rows, unseen, cluster = self.design.of_description(at).averaged()
        means, variances = self._final.expected(rows[0], cluster if cluster >= 0 else None)
        return self._mixture(len(self.steps), means, variances + min(unseen, 1e60), self.flat)

    def alone(self, studies: Sequence[Study], level: float) -> Array:
        if self.finite_moments[0] <= 0:
            return super().alone(studies, level)
        start, table = self._start(), np.empty((len(studies), 5))
        first = slice(None, None, len(self._shares))  # alone, a study's cluster makes no difference
        for row, study in enumerate(studies):
            means, variances = self._new_effect(start, self.design.of_study(study))
            prior = Mixtures(
                self.log_weights[:1, first], means[None, first], variances[None, first]
            )
            estimates, sampling_variances = normal_terms([study])
            table[row] = prior.updated(estimates, 1 / sampling_variances).summaries(level)
        return table

    def taus(self, level: float) -> Array:
        return heterogeneity.tau_summaries(
            self.log_tau, self._log_posterior, self.finite_moments, level
        )

    def _summary(self, means: Array, variances: Array, level: float) -> Array:
        return summarise(self._mixture(len(self.steps), means, variances, self.flat), level)

    def slopes(self, level: float) -> dict[str, Array]:
        contrasts = self.design.contrasts.items()
        return {name: self._summary(*self._final.expected(row), level) for name, row in contrasts}

    @property
    def _chances(self) -> Array:
        return np.exp(self.log_weights[-1] - log_sum(self.log_weights[-1]))

    def cluster_share(self, level: float) -> Array | None:
        if not (self.design.is_clustered and self.finite_moments[-1] > 0):
            return None
        chances = self._chances.reshape(len(self.tau), -1).sum(axis=0)
        return self._share_nodes.summary(chances, level)

    def shrinkage(self, level: float) -> Array:
        final, design, table = self._final, self.design, np.empty((len(self.steps), 5))
        for place, (row, cluster) in enumerate(zip(design.rows, design.clusters, strict=True)):
            shared = cluster >= 0
            own_sd = np.sqrt(final.within + (not shared) * final.between)
            own = self.estimates[[place]], self.sampling_variances[[place]], own_sd
            parts = linear_normal.shrunk(*own, *final.expected(row, cluster if shared else None))
            table[place] = summarise(self._mixture(len(self.steps), *parts, False), level)
        return table

    def shares(self) -> Array:
        share = self.cluster_share(0.5)
        tau, between = self.taus(0.5)[-1, 2], 0.0 if share is None else share[2]
        weights = self.design.shares(self.sampling_variances, tau, between)
        return weights / (weights.sum() + self.prior.precision[0])

    def replicator(self) -> Replicator:
        raise InputError(NO_P_VALUES)

    def literatures(self, count: int, rng: np.random.Generator) -> Literatures:
        final, nodes = self._final, rng.choice(len(self._chances), count, p=self._chances)
        sizes, axes = np.linalg.eigh(final.covariance[..., nodes].T)
        noise = axes @ (np.sqrt(np.abs(sizes)) * rng.standard_normal(sizes.shape))[..., None]
        centres = self.design.rows @ (final.mean[:, nodes] + noise[..., 0].T)
        centres += np.sqrt(final.between[nodes]) * self.design.cluster_noise(count, rng)
        sds, none = np.sqrt(final.within[nodes]), np.zeros(count)
        worlds = replicates.Worlds(centres, sds, sds, none, none, np.full(count, -1), np.empty(0))
        return replicates.literatures(worlds, self.studies, rng)

    def log_bayes_factors(self) -> Array:
        """By the ratio of the average's densities at 0, after and before (Dickey 1971)."""
        states = np.arange(len(self.finite_moments))
        logs = np.concatenate([self._effects(states[[k]]).log_densities(0) for k in states])
        return logs[1:] - logs[0]

    def log_evidence(self) -> Evidence:
        before, after = self._effects(np.array([0, len(self.steps)])).log_densities(0)
        return Evidence(0.0, float(after - before))


@remembered
def _undescribed(
    model: Specification, studies: Sequence[Study], clustered: bool
) -> StructuredNormal:
    return StructuredNormal(model, steps_of(studies), clustered)


def in_closed_form(model: Specification, steps: Sequence[Step]) -> StructuredNormal:
    studies = [step.study for step in steps]
    fit = _undescribed(replace(model, at=()), studies, is_clustered(model, studies))
    return fit.described(model, steps)
