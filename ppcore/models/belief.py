"""Bayes' rule for any prior and any likelihood, by adaptive quadrature."""

from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from ppcore.distributions import Distribution
from ppcore.distributions.families import Family, Flat, Normal
from ppcore.distributions.scales import IDENTITY, LOGIT, Scale
from ppcore.distributions.summaries import summarise
from ppcore.distributions.tabulated import Tabulated
from ppcore.errors import InputError, TooExtremeError
from ppcore.likelihoods import Estimate
from ppcore.models.specification import Specification
from ppcore.models.study import Study
from ppcore.numerics import Array, grids


class Density(Protocol):
    def log_density(self, x: Array) -> Array: ...

    def landmarks(self) -> tuple[Array, Array]: ...


class Belief(NamedTuple):
    """A density of an unbounded x, with the maps from x to the effect and to what is reported.

    `closed` says whether its lower and upper tails have finite mass. `exact` is the same
    distribution with a formula, where there is one.
    """

    density: Density
    to_effect: Scale = IDENTITY
    to_report: Scale = IDENTITY
    closed: tuple[bool, bool] = (True, True)
    exact: Distribution | None = None

    def shown(self) -> Distribution | None:
        if not all(self.closed):
            return None
        if self.exact is not None:
            return self.exact
        return Tabulated.of(self.density.log_density, self.density.landmarks(), self.to_report)

    def inflated(self, factor: float) -> "Belief":
        """Inflate a tabulated posterior about its mean. An improper one has no SD to inflate."""
        if factor == 1 or not all(self.closed):
            return self
        if self.to_effect is not IDENTITY:
            family = "beta" if self.to_effect is LOGIT else "gamma"
            raise InputError(
                "Stretching this posterior about its mean would give weight to values that the "
                f"starting prior rules out. The {family} rule can inflate it within its bounds."
            )
        assert isinstance(self.density, Distribution)
        wider = self.density.inflated(factor)
        return self._replace(density=wider, exact=wider)

    def closed_after(self, study: Study) -> tuple[bool, bool]:
        low, high = study.likelihood.closed if study.counts else (False, False)
        return self.closed[0] or low, self.closed[1] or high

    def updated(self, study: Study, fine: bool = False) -> Tabulated | None:
        """Return the posterior, whose `log_mass` is the study's marginal likelihood.

        It is None if it is improper, or too far out in the prior's tail to be computed.
        """
        if not all(self.closed_after(study)):
            return None
        likelihood, to_effect = study.likelihood, self.to_effect.to_display

        def log_posterior(x: Array) -> Array:
            return self.density.log_density(x) + study.weight * likelihood.log(to_effect(x))

        try:
            return Tabulated.of(log_posterior, self.landmarks_after(study), self.to_report, fine)
        except TooExtremeError:
            return None

    def landmarks_after(self, study: Study) -> tuple[Array, Array]:
        centres, spreads = self.density.landmarks()
        if not study.counts:
            return centres, spreads
        centre, spread = _landmark(study.likelihood, self.to_effect)
        spread /= study.weight**0.5
        if len(centres) == 1 and abs(centre - centres[0]) < 4 * np.hypot(spread, spreads[0]):
            variance = 1 / (spreads**-2 + spread**-2)
            return (centres / spreads**2 + centre / spread**2) * variance, np.sqrt(variance)
        return np.append(centres, centre), np.append(spreads, spread)

    def on_nodes(self, likelihood: Estimate) -> tuple[Array, Array]:
        """Return effects that resolve both this proper prior and a likelihood, and their masses."""
        centres, spreads = self.density.landmarks()
        centre, spread = _landmark(likelihood, self.to_effect)
        nodes = grids.around(np.append(centres, centre), np.append(spreads, spread))
        nodes, log_density = grids.adapt(self.density.log_density, nodes)
        masses = np.exp(log_density - log_density.max()) * grids.widths(nodes)
        return self.to_effect.to_display(nodes), masses / masses.sum()


def _landmark(likelihood: Estimate, to_effect: Scale) -> tuple[float, float]:
    """Place a likelihood in x, moving an impossible estimate just inside the support."""
    margin = min(likelihood.se, 0.25 * (to_effect.high - to_effect.low))
    effect = min(max(likelihood.estimate, to_effect.low + margin), to_effect.high - margin)
    x = to_effect.from_display(np.array([effect]))
    return float(x[0]), margin / float(np.exp(to_effect.log_slope(x))[0])


def belief_in(prior: Family | Flat, model: Specification) -> Belief:
    """Place a named distribution on the model's scales."""
    own_scale = model.measure.scale is IDENTITY
    to_effect = prior.scale if own_scale else IDENTITY
    to_report = prior.scale if own_scale else model.reporting
    if isinstance(prior, Flat):
        return Belief(prior, to_effect, to_report, (False, False))
    return Belief(prior, to_effect, to_report, exact=prior if prior.scale is to_report else None)


def normal_prior(model: Specification) -> Normal | Flat:
    """Return the starting prior, or the normal with its central 68% on the analysis scale."""
    if isinstance(model.prior, Normal | Flat):
        return model.prior
    unbounded = replace(model, rule=replace(model.rule, scale=IDENTITY))
    _, _, _, lower, upper = summarise(belief_in(model.prior, unbounded).shown(), 0.6827)
    return Normal((lower + upper) / 2, (upper - lower) / 2)
