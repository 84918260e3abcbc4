"""Posterior and prior predictive p-values (Röver 2020).

Parameters are drawn from the posterior restricted to the null, estimates are simulated from them,
and the statistic is recomputed for each replicate.
"""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from ppcore.chain import Chain
from ppcore.distributions import Batch
from ppcore.errors import InputError
from ppcore.models.classical import cochran_q
from ppcore.models.replication import EFFECT, TAU, Draws, Null
from ppcore.numerics import Array
from ppcore.reported.numbers import number_from

STATISTICS = {
    "cdf": "Posterior probability below the null value",
    "q": "Cochran's Q",
    "bayes-factor": "Bayes factor for the null",
    "t": "Posterior mean's distance from the null, in SDs",
    "mean": "Posterior mean",
    "median": "Posterior median",
}
MAX_REPLICATES = 1_000_000
MAX_ESTIMATES = 200_000_000  # replicates × studies


class PValue(NamedTuple):
    """`lower` and `upper` bound the Monte Carlo error with 95% confidence; p is never 0."""

    observed: float
    p_value: float
    lower: float
    upper: float
    replicated: Array
    draws: Draws
    tail: str


def parse_null(text: str, chain: Chain) -> Null:
    """Read `effect>=0`, `tau=0` or `Spada 2006<=0`. Values are on the analysis scale."""
    parts = re.fullmatch(
        r"(.+?)\s*(>=|<=|=)\s*([^<>=]+)", text.strip().replace("≥", ">=").replace("≤", "<=")
    )
    if parts is None:
        raise InputError(
            "Write the null as effect, tau or a study's label, then =, >= or <=, then a value."
        )
    name = "tau" if parts[1] == "τ" else parts[1]
    if name in (EFFECT, TAU):
        return Null(name, parts[2], number_from(parts[3]))
    places = [
        i
        for i, place in enumerate(chain.counted)
        if chain.studies[place].label.casefold() == name.casefold()
    ]
    if len(places) != 1:
        raise InputError(
            f"{len(places)} of the studies that count are labelled '{name[:60]}'; the null needs "
            "exactly one."
        )
    return Null(places[0], parts[2], number_from(parts[3]))


def why_not(chain: Chain, null: Null, statistic: str, prior: bool = False) -> str | None:
    """Return the reason why a test cannot work, if there is one."""
    chain = chain.tested
    on_tau, at_zero = null.parameter == TAU, null.parameter == TAU and null.value == 0
    tau_mean, tau_sd = chain.tau[:2] if chain.tau else (0, 0)
    reasons = (
        (statistic not in STATISTICS, f"The statistic must be one of: {', '.join(STATISTICS)}."),
        (not abs(null.value) < 1e30, "The null value must be a finite number."),
        (
            null.parameter != EFFECT and not chain.replicator.has_tau,
            "This rule learns no τ, so neither that nor one study's effect can be tested. Test "
            "the average effect, or use random effects.",
        ),
        (on_tau and null.value < 0, "τ is an SD, so it cannot be negative."),
        (at_zero and null.relation == ">=", "τ is never below 0, so that null excludes nothing."),
        (on_tau and len(chain.counted) < 2, "One study says nothing about τ."),
        (
            at_zero and statistic == "cdf",
            "The posterior probability of τ below 0 is 0 for any data, so it cannot test τ = 0.",
        ),
        (
            statistic == "q" and not on_tau,
            "Cochran's Q measures how much studies differ, and is blind to the size of an effect.",
        ),
        (
            (prior or statistic == "bayes-factor") and not chain.model.is_proper,
            "That needs proper priors, and this chain has an improper one.",
        ),
        (
            (statistic == "t" and math.isinf(tau_sd))
            or (statistic == "mean" and on_tau and math.isinf(tau_mean)),
            "With so few studies and so vague a τ prior, that statistic is infinite.",
        ),
    )
    return next((reason for fails, reason in reasons if fails), None)


def predictive_p_value(
    chain: Chain,
    null: Null,
    statistic: str,
    replicates: int,
    rng: np.random.Generator,
    prior: bool = False,
) -> PValue:
    """A null with "=" is tested on two sides, and an inequality on the other side."""
    replicator, chain = chain.replicator, chain.tested
    if reason := why_not(chain, null, statistic, prior):
        raise InputError(reason)
    if not 100 <= replicates <= (most := most_replicates(chain)):
        raise InputError(f"Use from 100 to {most:,} replicates.")
    draws = replicator.draw(replicates, rng, null, prior)
    every = _statistics(chain, draws, null, statistic, rng)
    observed, values = float(every[0]), every[1:]
    # Counts can give the same statistic in several ways, which rounding must not tell apart.
    values = np.where(np.abs(values - observed) <= 1e-11 * abs(observed), observed, values)
    tail = _tail(null, statistic)
    counts = {"upper": int((values >= observed).sum()), "lower": int((values <= observed).sum())}
    extreme, sides = counts.get(tail, min(counts.values())), 1 if tail in counts else 2
    lower = betaincinv(extreme, replicates - extreme + 1, 0.025) if extreme else 0.0
    upper = betaincinv(extreme + 1, replicates - extreme, 0.975) if extreme < replicates else 1.0
    p_value, lower, upper = (
        min(sides * float(p), 1.0) for p in ((extreme + 1) / (replicates + 1), lower, upper)
    )
    if statistic == "bayes-factor":
        observed, values = math.exp(min(observed, 700)), np.exp(np.minimum(values, 700))
    return PValue(observed, p_value, lower, upper, values, draws, tail)


def most_replicates(chain: Chain) -> int:
    return min(MAX_REPLICATES, MAX_ESTIMATES // max(len(chain.counted), 1)) // chain.replicator.cost


def _statistics(
    chain: Chain, draws: Draws, null: Null, statistic: str, rng: np.random.Generator
) -> Array:
    """Return the statistic of the observed literature, then of each replicate.

    A Bayes factor is returned as its logarithm: the support for the null after the data, less that
    before (the Savage-Dickey ratio).
    """
    replicator, value = chain.replicator, null.value
    if statistic == "q":
        return np.concatenate([cochran_q(*each) for each in replicator.literatures(draws, rng)])
    if at_zero := null.parameter == TAU and value == 0:  # read a density where τ acts as 0
        finest = (1 / chain.normal_terms[1]).sum() ** -0.5
        value = 1e-4 * min(finest, chain.model.tau_prior.size or finest)

    def support(each: Batch) -> Array:
        if null.relation == "=" or at_zero:
            return each.log_densities(value)
        return each.log_odds_below(value) * (1 if null.relation == "<=" else -1)

    compute: Callable[[Batch], Array] = {
        "bayes-factor": support,
        "cdf": lambda each: each.chances_below(null.value),
        "t": lambda each: (each.mean - null.value) / each.sd,
        "mean": lambda each: each.mean,
        "median": lambda each: each.quantiles(np.array([0.5]))[:, 0],
    }[statistic]
    values = np.concatenate(list(map(compute, replicator.posteriors(draws, rng, null))))
    return values - support(replicator.prior(null)) if statistic == "bayes-factor" else values


def _tail(null: Null, statistic: str) -> str:
    """Return which values of the statistic speak against the null."""
    if statistic == "bayes-factor":
        return "lower"
    relation = "<=" if null.parameter == TAU and null.value == 0 else null.relation
    if relation == "=":
        return "both"
    return "upper" if (relation == ">=") == (statistic == "cdf") else "lower"
