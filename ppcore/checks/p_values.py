"""Posterior and prior predictive p-values (Röver 2020).

Parameters are drawn from the posterior restricted to the null, estimates are simulated from them,
and the statistic is recomputed for each replicate.
"""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, logit, ndtr

from ppcore.chain import Chain
from ppcore.distributions.mixtures import Mixtures
from ppcore.distributions.scales import LOG
from ppcore.distributions.tabulated import Tabulated
from ppcore.errors import InputError
from ppcore.models.fits.exact_replicates import ExactLiterature
from ppcore.models.fits.normal_replicates import EFFECT, TAU, Draws, Literature, Null
from ppcore.models.rules import RANDOM_EFFECTS
from ppcore.numerics import Array, blocks, grids, log_normal, log_sum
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
_EXACT_COST = 10  # exact refits get this many times fewer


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
    on_tau, at_zero = null.parameter == TAU, null.parameter == TAU and null.value == 0
    moments = chain.closed_form.orders[-1]
    reasons = (
        (statistic not in STATISTICS, f"The statistic must be one of: {', '.join(STATISTICS)}."),
        (not abs(null.value) < 1e30, "The null value must be a finite number."),
        (
            null.parameter != EFFECT and chain.model.rule is not RANDOM_EFFECTS,
            "Under this rule τ is 0 and every study has the same effect. Test the average effect, "
            "or use random effects.",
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
            (statistic == "t" and moments <= 2)
            or (statistic == "mean" and on_tau and moments <= 1),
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
    literature = Literature(chain) if chain.is_normal else ExactLiterature(chain)
    if reason := why_not(chain, null, statistic, prior):
        raise InputError(reason)
    if not 100 <= replicates <= (most := most_replicates(chain)):
        raise InputError(f"Use from 100 to {most:,} replicates.")
    draws = literature.draw(replicates, rng, null, prior)
    if isinstance(literature, Literature):
        every = _in_closed_form(literature, draws, null, statistic, rng)
    else:
        every = _exactly(literature, draws, null, statistic, rng)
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
    share = 1 if chain.is_normal else _EXACT_COST
    return min(MAX_REPLICATES, MAX_ESTIMATES // max(len(chain.counted), 1)) // share


def _in_closed_form(
    literature: Literature, draws: Draws, null: Null, statistic: str, rng: np.random.Generator
) -> Array:
    """Return the statistic of the observed literature, then of each replicate."""
    count = len(draws.tau)
    # Nodes are fitted to the data and to replicates from across the range of τ.
    spread = np.argsort(draws.tau)[np.linspace(0, count - 1, 60).astype(int)]
    pilot = literature.replicate(draws, spread, rng, null.parameter)
    compute = _statistic(literature, null, statistic, np.vstack([literature.estimates, pilot]))
    parts = blocks(count, max(1, min(1000, 500_000 // len(literature.noise))))
    replicated = (literature.replicate(draws, part, rng, null.parameter) for part in parts)
    return np.concatenate([compute(literature.estimates[None]), *map(compute, replicated)])


def _exactly(
    literature: ExactLiterature, draws: Draws, null: Null, statistic: str, rng: np.random.Generator
) -> Array:
    """Return the same, where studies have their own sampling models and are refitted exactly."""
    replicates = literature.replicate(draws, rng, null.parameter)
    if statistic == "q":
        return _cochran(replicates.estimates, literature.weights / replicates.ses**2)

    def support(density: Tabulated) -> Array:
        if null.relation == "=" or (null.parameter == TAU and null.value == 0):
            return density.log_densities(null.value)
        below = np.clip(density.cdfs(np.array([null.value]))[:, 0], 1e-15, 1 - 1e-15)
        return logit(below if null.relation == "<=" else 1 - below)

    def compute(density: Tabulated) -> Array:
        if statistic == "bayes-factor":
            return support(density)
        if statistic == "cdf":
            return density.cdfs(np.array([null.value]))[:, 0]
        return _from_summaries(statistic, null, *density.summaries(0.5)[:, :3].T)

    nodes, rows = literature.posteriors(replicates, draws, null)
    tables = (literature.tabulated(null, nodes, rows[part]) for part in blocks(len(rows), 500))
    values = np.concatenate(list(map(compute, tables)))
    if statistic != "bayes-factor":
        return values
    if null.parameter == TAU and null.value == 0:  # both densities are read at the lowest node
        return values - literature.log_prior_of_tau(nodes[:1])
    return values - support(literature.tabulated(null, *literature.prior(null)))


def _cochran(estimates: Array, weights: Array) -> Array:
    weights = np.broadcast_to(weights, estimates.shape)
    means = np.average(estimates, 1, weights, keepdims=True)
    return (weights * (estimates - means) ** 2).sum(axis=1)


def _from_summaries(statistic: str, null: Null, mean: Array, sd: Array, median: Array) -> Array:
    return {"mean": mean, "median": median, "t": (mean - null.value) / sd}[statistic]


def _tail(null: Null, statistic: str) -> str:
    """Return which values of the statistic speak against the null."""
    if statistic == "bayes-factor":
        return "lower"
    relation = "<=" if null.parameter == TAU and null.value == 0 else null.relation
    if relation == "=":
        return "both"
    return "upper" if (relation == ">=") == (statistic == "cdf") else "lower"


def _statistic(
    literature: Literature, null: Null, name: str, pilot: Array
) -> Callable[[Array], Array]:
    """Return a function of rows of estimates. A Bayes factor is returned as its logarithm."""
    if name == "q":
        return lambda y: _cochran(y, 1 / literature.noise)

    log_posteriors = literature.log_posteriors

    def wanted(log_tau: Array) -> Array:
        cases = (pilot, None) if literature.run.model.is_proper else (pilot,)
        return np.vstack([log_posteriors(each, log_tau) for each in cases])

    log_tau = literature.nodes(wanted)
    if name == "bayes-factor":
        start = _log_support(literature, null, None, log_tau)
        return lambda y: _log_support(literature, null, y, log_tau) - start
    if null.parameter == TAU and name == "cdf":
        return lambda y: _tau_below(log_tau, log_posteriors(y, log_tau), null.value)

    def compute(y: Array) -> Array:
        if null.parameter == TAU:
            table = Tabulated(log_tau, log_posteriors(y, log_tau), LOG).summaries(0.5)
            mean, sd, median = table[:, :3].T
        else:
            posterior = literature.mixtures(null.parameter, y, log_tau)
            if name == "cdf":
                return posterior.position(np.full(len(y), null.value), np.zeros(len(y)))
            if name == "median":
                return posterior.quantiles(np.array([0.5]))[:, 0]
            mean, sd, median = posterior.mean, posterior.sd, posterior.mean
        return _from_summaries(name, null, mean, sd, median)

    return compute


def _tau_below(log_tau: Array, log_posteriors: Array, value: float) -> Array:
    return Tabulated(log_tau, log_posteriors, LOG).cdfs(np.array([value]))[:, 0]


def _log_support(
    literature: Literature, null: Null, estimates: Array | None, log_tau: Array
) -> Array:
    """Return the log density at a point null, or the log odds of a region.

    A Bayes factor is that after the data, less the same before (Savage and Dickey).
    """
    if null.parameter == TAU:
        joint = literature.log_posteriors(estimates, log_tau)
        if null.relation == "=" or null.value == 0:
            at_null = literature.given(estimates, np.array([null.value])).log_likelihood[:, 0]
            return at_null - log_sum(joint + np.log(grids.widths(log_tau)))
        below = np.clip(_tau_below(log_tau, joint, null.value), 1e-15, 1 - 1e-15)
        odds = np.log(below / (1 - below))
    else:
        each: Mixtures = literature.mixtures(null.parameter, estimates, log_tau)
        if null.relation == "=":
            heights = each.log_weights + log_normal(null.value - each.means, each.variances)
            return log_sum(heights) - log_sum(each.log_weights)
        z = (null.value - each.means) / np.sqrt(each.variances)
        odds = np.subtract(
            *(np.log((each.weights * ndtr(s * z)).sum(axis=1) + 1e-300) for s in (1, -1))
        )
    return odds if null.relation == "<=" else -odds
