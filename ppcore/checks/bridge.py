"""The frequentist bridge: the REML answer is the posterior given τ, under a flat prior."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ppcore.chain import Chain, replay
from ppcore.checks.comparison import under_rule
from ppcore.distributions.families import Flat, Normal
from ppcore.errors import InputError
from ppcore.models.classical import Reml
from ppcore.models.linear_normal import Posterior, Prior, all_at_once, intercept_only
from ppcore.models.rules.random_effects import RANDOM_EFFECTS
from ppcore.numerics import Array, log_normal


class Bridge(NamedTuple):
    """`exact` is the chain under random effects; `chain` takes its likelihoods as normal."""

    exact: Chain
    chain: Chain
    reml: Reml
    i_squared: float

    @property
    def widest_tau(self) -> float:
        assert self.chain.tau is not None
        return 1.25 * max(self.chain.tau.upper, self.reml.tau)

    def given(self, tau: Array, flat: bool) -> Array:
        """Return the mean and interval of μ at each τ, under a flat prior or the chain's own."""
        (mean,), (variance,) = self._posterior(tau, flat).intercept
        half = ndtri((1 + self.chain.level) / 2) * np.sqrt(variance)
        return np.column_stack([mean, mean - half, mean + half])

    def _posterior(self, tau: Array, flat: bool) -> Posterior:
        (estimates, variances), start = self.chain.normal_terms, self.chain.model.prior
        prior = Prior.flat()
        if isinstance(start, Normal) and not flat:
            prior = Prior(np.array([start.mean]), np.array([start.sd**-2]))
        weights = 1 / (variances[:, None] + tau**2)
        return all_at_once(intercept_only(estimates), estimates[None], weights, prior)

    def averaged(self, flat: bool) -> Chain:
        """Return the chain that integrates over τ, under the same choice of prior."""
        model = replace(self.chain.model, prior=Flat())
        return replay(model, self.chain.studies, self.chain.level) if flat else self.chain

    def joint(self, cells: int = 50) -> tuple[Array, Array, Array]:
        """Return the edges of a grid of μ and of τ, and the posterior density over its peak."""
        assert self.chain.effect is not None
        _, _, median, lower, upper = self.chain.effect
        mus = median + 1.7 * np.linspace(lower - median, upper - median, cells + 1)
        taus = np.linspace(0, self.widest_tau, cells + 1)
        mu, tau = (mus[1:] + mus[:-1]) / 2, (taus[1:] + taus[:-1]) / 2
        given = self._posterior(tau, flat=False)
        log_prior = self.chain.model.tau_prior.log_density(tau, self.chain.normal_terms[1])
        log_density = given.log_marginal + np.atleast_2d(log_prior)[-1]
        log_density = log_density + log_normal(mu[:, None] - given.intercept[0], given.intercept[1])
        return mus, taus, np.exp(log_density - log_density.max())


def bridge(chain: Chain) -> Bridge:
    exact = under_rule(chain, RANDOM_EFFECTS)
    if isinstance(exact, Chain) and exact.design:  # a shared effect has no clusters to compare
        exact = replay(exact.model.clustered_by(""), exact.studies, exact.level)
    if isinstance(exact, InputError):
        raise exact
    normal = exact if exact.is_normal else exact.as_normal
    if (fit := normal.classical) is None or normal.tau is None:
        raise InputError("There are too few studies to estimate how much they differ.")
    return Bridge(exact, normal, fit.reml, fit.i_squared)
