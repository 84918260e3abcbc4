"""One shared effect, where each posterior is reshaped before it travels on.

That is every family rule (Brand et al. 2019), and the common-effect rule with inflation.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppcore.distributions import Distribution
from ppcore.distributions.families import Family, Normal
from ppcore.distributions.scales import IDENTITY, LARGEST_LOG, LOGIT, Scale
from ppcore.distributions.tabulated import Tabulated
from ppcore.errors import InputError, TooExtremeError
from ppcore.likelihoods import Curve
from ppcore.models.belief import Belief, Density, belief_in
from ppcore.models.fits.normal_passing import passed_at_once
from ppcore.models.fits.numerical import Numerical
from ppcore.models.interface import Evidence
from ppcore.models.replication import Replicator
from ppcore.models.specification import Specification
from ppcore.models.study import Step, Study
from ppcore.numerics import Array

_SHORTEST_RUN, _LONGEST_RUN = 8, 128  # of links


class LinkByLink(Numerical):
    def __init__(
        self, model: Specification, steps: Sequence[Step], family: type[Family] | None = None
    ) -> None:
        """Each posterior is refitted as `family`, by its moments, if one is given."""
        super().__init__(model, steps)
        self._family = family
        self.states = [_start(model)]
        self._terms = np.zeros((len(self.steps), 2))
        while (done := len(self.states) - 1) < len(self.steps):
            # The runs double, so that no prior within one differs much from its first.
            run = self.steps[done : done + min(max(done, _SHORTEST_RUN), _LONGEST_RUN)]
            if not (done and self._pass_at_once(run)):
                for step in run:
                    self._pass(step)

    def _pass(self, step: Step) -> None:
        prior, study = self.belief(step.state, step.inflation), step.study
        posterior = prior.updated(study, fine=self.model.rule.scale is not IDENTITY)
        if posterior is None and all(prior.closed_after(study)):
            raise TooExtremeError
        if posterior is None:
            waiting = _Product(prior, study)
            self.states.append(prior._replace(density=waiting, closed=prior.closed_after(study)))
            return
        at_null = study.weight * study.likelihood.log(np.zeros(1))[0]
        self._terms[step.state] = posterior.log_mass[0], at_null
        self.states.append(self._passed(posterior, prior, step))

    def _pass_at_once(self, run: Sequence[Step]) -> bool:
        """Say whether that could be done, which takes normal priors and nearly normal curves."""
        start = self.states[-1].density
        if self._family is not Normal or not isinstance(start, Normal):
            return False
        if not all(isinstance(step.study.likelihood, Curve) for step in run):
            return False
        if (passed := passed_at_once(start, run)) is None:
            return False
        self._terms[run[0].state : run[-1].state + 1] = np.c_[passed.log_masses, passed.at_null]
        posteriors = map(Normal, passed.means.tolist(), passed.sds.tolist())
        self.states += [belief_in(each, self.model) for each in posteriors]
        return True

    def _passed(self, posterior: Tabulated, prior: Belief, step: Step) -> Belief:
        family = self._family
        if family is None:
            return prior._replace(density=posterior, closed=(True, True), exact=posterior)
        variance, fourth = (float(posterior.central_moment(order)[0]) for order in (2, 4))
        if not variance**2 > 0:
            raise TooExtremeError
        try:
            fitted = family.from_moments(
                float(posterior.mean[0]), variance**0.5, fourth / variance**2 - 3
            )
            median = posterior.summaries(0.5)[0, 2:3] if family.scale is not IDENTITY else None
            resembles = median is None or 0.05 < fitted.cdf(median)[0] < 0.95
        except InputError:
            resembles = False
        if not resembles and step.inflation > 1:
            raise InputError(
                f"The inflation is too high for the {family.name} rule: after {step.study.label}, "
                f"no {family.name} curve can describe what is left. Inflate less, or use the "
                "common-effect rule."
            )
        if not resembles:
            raise InputError(
                f"An early posterior has so long a tail that a {family.name} curve with its mean "
                "and SD looks nothing like it. Use a narrower starting prior, or the "
                "common-effect rule."
            )
        return belief_in(fitted, self.model)

    def belief(self, state: int, inflation: float) -> Belief:
        belief = self.states[state]
        if isinstance(belief.density, Family):
            return belief_in(belief.density.inflated(inflation), self.model)
        return belief.inflated(inflation)

    def effect(self, state: int) -> Distribution | None:
        return self.states[state].shown()

    def replicator(self) -> Replicator:
        replicator = super().replicator()
        replicator.as_common_effect = True
        return replicator

    def log_evidence(self) -> Evidence:
        return Evidence(*self._terms.sum(axis=0).tolist())

    def log_bayes_factors(self) -> Array:
        return np.cumsum(self._terms[:, 1] - self._terms[:, 0])


def _start(model: Specification) -> Belief:
    """Return the starting prior, cut down to the rule's support if it reaches beyond it."""
    start, support = belief_in(model.prior, model), model.rule.scale
    if support is IDENTITY or start.to_report is not IDENTITY:
        return start
    closed = (True, start.closed[1] or support is LOGIT)
    kept = 1.0
    if isinstance(model.prior, Family):
        kept = float(np.diff(model.prior.cdf(np.array([support.low, min(support.high, 1e100)])))[0])
        if kept < 1e-6:
            raise InputError(f"The starting prior rules out every value {support.range_in_words}.")
    return Belief(_Restricted(model.prior, support, kept), support, support, closed)


@dataclass(frozen=True)
class _Restricted:
    """An unbounded prior, kept only where `support` allows. `kept` is its mass there."""

    prior: Density
    support: Scale
    kept: float

    def log_density(self, x: Array) -> Array:
        inside = self.prior.log_density(self.support.to_display(x)) - np.log(self.kept)
        # `to_display` stops growing at `LARGEST_LOG`, and past it a heavy tail must go on falling.
        return inside + self.support.log_slope(x) - 2 * np.maximum(x - LARGEST_LOG, 0)

    def landmarks(self) -> tuple[Array, Array]:
        centres, spreads = self.prior.landmarks()
        if self.support is LOGIT or not len(centres):
            return np.zeros(1), np.ones(1)
        sizes = np.abs(centres) + spreads
        return np.log(sizes), spreads / sizes


class _Product:
    """An improper prior times likelihoods that leave it improper."""

    def __init__(self, prior: Belief, study: Study) -> None:
        earlier = prior.density
        self.start: Belief = earlier.start if isinstance(earlier, _Product) else prior
        self.studies: list[Study] = [*getattr(earlier, "studies", []), study]

    def log_density(self, x: Array) -> Array:
        effect = self.start.to_effect.to_display(x)
        terms = (study.weight * study.likelihood.log(effect) for study in self.studies)
        return sum(terms, self.start.density.log_density(x))

    def landmarks(self) -> tuple[Array, Array]:
        return self.start.landmarks_after(self.studies[-1])
