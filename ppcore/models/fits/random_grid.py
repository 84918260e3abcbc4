"""Random effects with any likelihoods and prior, on one grid of (μ, τ) for the whole chain.

Each study contributes log ∫ L(θ) Normal(θ; μ, τ²) dθ, and a state is the running sum of those
(the likelihood of Stijnen, Hamza and Özdemir 2010).
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from ppcore.distributions import Distribution
from ppcore.distributions.families import Flat, Normal
from ppcore.distributions.mixtures import Mixtures
from ppcore.distributions.scales import IDENTITY
from ppcore.distributions.summaries import summarise
from ppcore.distributions.tabulated import Tabulated
from ppcore.distributions.tau_priors import Jeffreys
from ppcore.errors import TooExtremeError
from ppcore.models.belief import Belief
from ppcore.models.fits import heterogeneity
from ppcore.models.fits.new_study import FarTail, as_mixture
from ppcore.models.fits.numerical import OnGrid
from ppcore.models.fits.random_normal import RandomNormal
from ppcore.models.fits.shared_grid import SharedOnGrid
from ppcore.models.fits.study_block import StudyBlock, block_ends
from ppcore.models.fits.windows import Window, windows
from ppcore.models.interface import Evidence, Fit
from ppcore.models.remembering import remembered
from ppcore.models.specification import Specification
from ppcore.models.study import Step, Study, normal_terms, steps_of
from ppcore.numerics import Array, accumulated, grids, log_normal, log_sum

_KEPT_BLOCKS = 4  # so that a chain of usual length is read without a second sweep
_FIRST_DEPTH = 45.0  # of the windows, in log units
_FAR = 2.0  # SDs of a prior
_HOPELESS = 200.0  # in log units: so far below the pilot's peak, no exact curve can put mass


class RandomOnGrid(OnGrid):
    """Each study has its own effect. The grid starts from that of the normal approximations."""

    pilot: RandomNormal

    def __init__(self, model: Specification, steps: Sequence[Step]) -> None:
        super().__init__(model, steps)
        studies, pilot = self.studies, RandomNormal(model, steps)
        self.pilot = pilot
        two_sided = np.array([all(study.likelihood.closed) for study in studies], dtype=bool)
        self.finite_moments = np.where(
            self.proper, heterogeneity.count_finite_moments(model, two_sided), 0
        )
        self.proper = self.finite_moments > 0
        self.heavy |= (self.finite_moments <= 2) & isinstance(model.prior, Flat)
        self._ends, self._depth = block_ends(len(studies)), _FIRST_DEPTH
        self._blocks = [StudyBlock(studies[start:stop]) for start, stop in pairwise(self._ends)]
        self._joints = lru_cache(maxsize=_KEPT_BLOCKS)(self._joints_from)
        self._finest = 0.5 * math.log(pilot.variances[-1, 0]) - 1
        self.log_tau, self.nodes = self._taus_from(pilot), self._nodes_from(pilot)
        for _ in range(grids.MAX_PASSES):
            if (sharpness := self._sweep()) is None:
                self._depth **= 1.5
                continue
            nodes = grids.refined(self.nodes, sharpness)
            rows = heterogeneity.rows_to_resolve(
                self.log_tau, self.log_posterior, self.finite_moments
            )
            curvatures = grids.curvature_to_resolve(self.log_tau, np.vstack([rows, self.log_null]))
            if self._extend_tau() or self._mark_tails():
                continue
            # Until μ is resolved, the density of τ is too rough to judge its nodes by.
            if nodes is not None:
                self.nodes = nodes
            elif (
                log_tau := grids.refined(self.log_tau, curvatures, self._widest(self.log_tau))
            ) is not None:
                self.log_tau = log_tau
            else:
                return
        raise TooExtremeError

    def _extend_tau(self) -> bool:
        """An exact curve can ask for a larger τ than the pilot allowed. Say whether one did."""
        rows = self.log_posterior[self.finite_moments == np.inf]
        if not (rows[:, -1] > rows.max(axis=1) - 2 * grids.NEGLIGIBLE).any():
            return False
        further = self.log_tau[-1] + heterogeneity.WIDEST * np.arange(1, 6)
        nodes = np.append(self.log_tau, further)
        self.log_tau = grids.respace(nodes, np.gradient(nodes))
        return True

    def _mark_tails(self) -> bool:
        """Find the curves that are read far from their peak, at their own link or at the end."""
        final = self._checkpoints[-1] + self.log_prior[-1][:, None]
        row, column = np.unravel_index(final.argmax(), final.shape)
        mu, tau = self.mu[[column]], self.tau[[row]]
        marked = [
            block.mark_tails(np.minimum(own, block.averaged(mu, tau)[:, 0, 0]))
            for block, own in zip(self._blocks, self._own_terms, strict=True)
        ]
        return any(marked)

    def _widest(self, log_tau: Array) -> Array:
        """A τ far below the narrowest posterior SD acts like 0, so it needs few nodes."""
        return heterogeneity.WIDEST + 0.3 * np.maximum(self._finest - log_tau, 0)

    def _taus_from(self, pilot: RandomNormal) -> Array:
        log_tau, rows = pilot.log_tau, np.vstack([pilot.log_posterior, pilot.log_null])
        spacing = np.where(log_tau < self._finest, self._widest(log_tau), np.gradient(log_tau))
        possible = (rows > rows.max(axis=1, keepdims=True) - _HOPELESS).any(axis=0)
        kept = log_tau < log_tau[possible].max() + 1
        return grids.respace(log_tau[kept], spacing[kept])

    def _nodes_from(self, pilot: RandomNormal) -> Array:
        """Resolve the pilot's narrowest and widest plausible posteriors, with room to spare."""
        plausible = pilot.log_posterior > pilot.log_posterior.max(axis=1, keepdims=True) - 7
        states = np.flatnonzero(pilot.finite_moments > 0)
        ends = plausible.argmax(axis=1), -1 - plausible[:, ::-1].argmax(axis=1)
        picks = np.tile(states, 2), np.concatenate([end[states] for end in ends])
        means, variances = pilot.means[picks][:, None], pilot.variances[picks][:, None]

        def log_densities(nodes: Array) -> Array:
            gap = self.start.to_effect.to_display(nodes) - means
            return log_normal(gap, variances) + self.start.to_effect.log_slope(nodes)

        nodes = self._first_nodes()
        if len(states):
            nodes, _ = grids.adapt(log_densities, nodes)
        if isinstance(prior := self.model.prior, Normal):  # then μ lies between it and the studies
            span, reach = np.append(pilot.estimates, prior.mean), 12 * prior.sd
            inside = np.flatnonzero((nodes > span.min() - reach) & (nodes < span.max() + reach))
            nodes = nodes[max(inside[0] - 1, 0) : inside[-1] + 2]
        return grids.respace(nodes, 0.85 * np.gradient(nodes))

    def _sweep(self) -> Array | None:
        """Run the chain, keeping the marginals. Return the sharpness of μ given τ.

        Each block is computed only within its window. If one proves too small, return None.
        """
        self._joints.cache_clear()
        self.tau = np.exp(self.log_tau)
        self.mu = self.start.to_effect.to_display(self.nodes)
        log_prior = self.model.tau_prior.log_density(self.tau, normal_terms(self.studies)[1])
        self.log_prior = np.broadcast_to(
            log_prior + self.log_tau, (len(self.proper), len(self.tau))
        )
        self._log_dmu = np.log(grids.widths(self.nodes))
        self._log_dtau = np.log(grids.widths(self.log_tau))
        start = np.tile(self.start.density.log_density(self.nodes), (len(self.tau), 1))
        self._checkpoints, self._own_terms = [start], []
        self._windows = windows(self.pilot, self.log_tau, self.mu, self._ends, self._depth)
        self.log_posterior = np.empty(self.log_prior.shape)
        self.log_effect = np.empty((len(self.proper), len(self.nodes)))
        self.log_null = self.log_prior[-1].copy()
        curvatures = self._keep_marginals(start[None], slice(0, 1), self._windows[0])
        for index, (first, last) in enumerate(pairwise(self._ends)):
            joints, window = self._joints(index), self._windows[index]
            states, (taus, mus) = slice(first + 1, last + 1), window
            curvatures = np.maximum(curvatures, self._keep_marginals(joints, states, window))
            by_tau, by_mu = self.log_posterior[states, taus.part], self.log_effect[states, mus.part]
            if not (taus.holds(by_tau) & mus.holds(by_mu)).all():
                return None
            own, row, column = np.arange(len(joints)), by_tau.argmax(1), by_mu.argmax(1)
            before = joints[own - 1, row, column]
            before[0] = self._checkpoints[-1][taus.start + row[0], mus.start + column[0]]
            self._own_terms.append(joints[own, row, column] - before)
            self._checkpoints.append(window.filled(joints[-1].copy()))
            self.log_null += self._blocks[index].averaged(np.zeros(1), self.tau).sum(axis=0)[:, 0]
        return curvatures

    def _joints_from(self, block: int) -> Array:
        """Return prior(μ) × likelihood(μ, τ) in logs, in a block's window, after each study."""
        taus, mus = self._windows[block]
        terms = self._blocks[block].averaged(self.mu[mus.part], self.tau[taus.part])
        return accumulated(terms, self._checkpoints[block][taus.part, mus.part])

    def _joint(self, state: int) -> Array:
        if not state:
            return self._checkpoints[0]
        block = bisect_left(self._ends, state) - 1
        return self._windows[block].filled(self._joints(block)[state - 1 - self._ends[block]])

    def _keep_marginals(self, joints: Array, states: slice, window: Window) -> Array:
        taus, mus = window
        log_prior, curvatures = self.log_prior[states, taus.part], np.full(len(self.nodes), -np.inf)
        by_tau = log_sum(joints + self._log_dmu[mus.part]) + log_prior
        by_mu = log_sum(joints + (log_prior + self._log_dtau[taus.part])[..., None], axis=1)
        self.log_posterior[states], self.log_effect[states] = taus.filled(by_tau), mus.filled(by_mu)
        log_deficit = by_tau.max(axis=1, keepdims=True) - by_tau
        if (matters := (log_deficit < 8) & self.proper[states, None]).any():
            curvatures[mus.part] = grids.curvature_to_resolve(
                self.nodes[mus.part], joints[matters], log_deficit[matters]
            )
        return curvatures

    def _new_study(self, joint: Array, log_prior: Array) -> Mixtures:
        log_mass = joint + self._log_dmu + (log_prior + self._log_dtau)[:, None]
        return as_mixture(log_mass, self.mu, self.tau)

    def _read_against(
        self, prior: Belief, study: Study, joint: Array, log_prior: Array, inflation: float
    ) -> Tabulated | None:
        """Update the `prior` that `joint` gives, with care if the study pulls it far out."""
        posterior, whole = prior._replace(closed=(True, True)).updated(study), prior.density
        if (
            posterior is None
            or not isinstance(whole, Mixtures)
            or self.start.to_effect is not IDENTITY
        ):
            return posterior
        if not abs(posterior.mean[0] - whole.mean[0]) > _FAR * whole.sd[0]:
            return posterior
        weighted = joint + (log_prior + self._log_dtau)[:, None]
        return Belief(FarTail(weighted, self.mu, self.tau, whole, inflation)).updated(study)

    def belief(self, state: int, inflation: float) -> Belief:
        return self._belief(state, inflation, self.log_prior[state])

    def _belief(self, state: int, inflation: float, log_prior: Array) -> Belief:
        if state == 0 and isinstance(self.model.prior, Flat):
            return self.start
        mixture = self._new_study(self._joint(state), log_prior)
        if not self.proper[state]:
            return Belief(mixture, closed=(False, False))
        mixture = replace(mixture, heavy=bool(self.finite_moments[state] <= 2))
        mixture = mixture.inflated(inflation)
        return Belief(mixture, exact=mixture)

    def _posterior(self, prior: Belief, step: Step) -> Distribution | None:
        if not step.study.counts:
            return prior.shown()
        if not self.proper[step.state + 1]:
            return None
        log_prior = self.log_prior[step.state + 1]
        if isinstance(self.model.tau_prior, Jeffreys):  # it changes with each study
            prior = self._belief(step.state, step.inflation, log_prior)
        return self._read_against(
            prior, step.study, self._joint(step.state), log_prior, step.inflation
        )

    def alone(self, studies: Sequence[Study], level: float) -> Array:
        table, start = super().alone(studies, level), self.belief(0, 1)
        if isinstance(whole := start.exact, Mixtures):
            for row in np.flatnonzero(np.abs(table[:, 0] - whole.mean) > _FAR * whole.sd).tolist():
                own = self._read_against(start, studies[row], self._joint(0), self.log_prior[0], 1)
                table[row] = summarise(own, level)
        return table

    def taus(self, level: float) -> Array:
        return heterogeneity.tau_summaries(
            self.log_tau, self.log_posterior, self.finite_moments, level
        )

    def _without_each(self) -> Iterator[tuple[slice, Array]]:
        """Yield each block's studies, and the last joint without each, within the last window."""
        taus, mus = self._windows[-1]
        for block, ends in zip(self._blocks, pairwise(self._ends), strict=True):
            terms = block.averaged(self.mu[mus.part], self.tau[taus.part])
            yield slice(*ends), self._checkpoints[-1][taus.part, mus.part] - terms

    def shrinkage(self, level: float) -> Array:
        table = np.full((len(self.studies), 5), np.nan)
        if not self.proper[-1]:
            return table
        rests = (rest for _, joints in self._without_each() for rest in joints)
        for row, (study, rest) in enumerate(zip(self.studies, rests, strict=True)):
            joint, log_prior = self._windows[-1].filled(rest), self.log_prior[-1]
            others = Belief(self._new_study(joint, log_prior))
            if len(self.studies) == 1:
                others = self.belief(0, 1)
            table[row] = summarise(self._read_against(others, study, joint, log_prior, 1), level)
        return table

    def left_out(self, level: float) -> Array | None:
        if not self._stays_proper:
            return None
        log_priors = self.model.tau_prior.log_density_without(
            self.tau, normal_terms(self.studies)[1]
        )
        log_priors = np.broadcast_to(log_priors + self.log_tau, (len(self.studies), len(self.tau)))
        tables, (taus, mus) = [], self._windows[-1]
        for rows, joints in self._without_each():
            joints += log_priors[rows, taus.part, None]
            by_tau = log_sum(joints + self._log_dmu[mus.part])
            by_mu = log_sum(joints + self._log_dtau[taus.part, None], 1)
            table = self._summaries_if_resolved(mus.filled(by_mu), level)
            fine = grids.resolves(self.log_tau[taus.part], by_tau)
            table[~(fine & taus.holds(by_tau) & mus.holds(by_mu))] = np.nan
            tables.append(table)
        return np.concatenate(tables)

    def log_bayes_factors(self) -> Array:
        def no_effect(log_tau: Array) -> Array:
            tau = np.exp(log_tau)
            terms = np.concatenate([each.averaged(np.zeros(1), tau) for each in self._blocks])
            log_prior = self.model.tau_prior.log_density(tau, np.empty(0)) + log_tau
            return log_prior + np.cumsum(terms[..., 0], axis=0)

        log_tau, rows = grids.adapt(no_effect, self.pilot.log_tau, heterogeneity.WIDEST)
        null = log_sum(rows + np.log(grids.widths(log_tau)))
        return null - log_sum(self.log_posterior[1:] + self._log_dtau)

    def log_evidence(self) -> Evidence:
        model, null = log_sum(
            np.array([self.log_posterior[-1], self.log_null]) + self._log_dtau
        ).tolist()
        try:
            return Evidence(model, null, SharedOnGrid(self.model, self.steps).log_evidence().model)
        except TooExtremeError:
            return Evidence(model, null)


@remembered
def _uninflated(model: Specification, studies: Sequence[Study]) -> RandomOnGrid:
    return RandomOnGrid(model, steps_of(studies))


def on_grid(model: Specification, steps: Sequence[Step]) -> RandomOnGrid:
    """Inflation only widens what a study is given, so it needs no new grid."""
    fit = copy(_uninflated(model, [step.study for step in steps if step.study.counts]))
    Fit.__init__(fit, model, steps)
    return fit
