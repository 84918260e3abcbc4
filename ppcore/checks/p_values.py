"""Posterior and prior predictive p-values (Röver 2020).

Parameters are drawn from the posterior restricted to the null, estimates are simulated from them,
and the statistic is recomputed for each replicate.
"""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtr

from ppcore.chain import Chain
from ppcore.checks.refitting import EFFECT, TAU, Draws, Literature, Null
from ppcore.errors import InputError
from ppcore.mixtures import Mixtures
from ppcore.numerics import Array, blocks, grids, log_normal, log_sum
from ppcore.reported.numbers import number_from
from ppcore.scales import LOG
from ppcore.tabulated import Tabulated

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
        for i, study in enumerate(chain.as_normal.studies)
        if study.label.casefold() == name.casefold()
    ]
    if len(places) != 1:
        raise InputError(
            f"{len(places)} of the studies that count are labelled '{name[:60]}'; the null needs "
            "exactly one."
        )
    return Null(places[0], parts[2], number_from(parts[3]))


def why_not(literature: Literature, null: Null, statistic: str, prior: bool = False) -> str | None:
    """Return the reason why a test cannot work, if there is one."""
    on_tau, at_zero = null.parameter == TAU, null.parameter == TAU and null.value == 0
    reasons = (
        (statistic not in STATISTICS, f"The statistic must be one of: {', '.join(STATISTICS)}."),
        (not abs(null.value) < 1e30, "The null value must be a finite number."),
        (
            null.parameter != EFFECT and not literature.random,
            "Under this rule τ is 0 and every study has the same effect. Test the average effect, "
            "or use random effects.",
        ),
        (on_tau and null.value < 0, "τ is an SD, so it cannot be negative."),
        (at_zero and null.relation == ">=", "τ is never below 0, so that null excludes nothing."),
        (on_tau and len(literature.noise) < 2, "One study says nothing about τ."),
        (
            at_zero and statistic == "cdf",
            "The posterior probability of τ below 0 is 0 for any data, so it cannot test τ = 0.",
        ),
        (
            statistic == "q" and not on_tau,
            "Cochran's Q measures how much studies differ, and is blind to the size of an effect.",
        ),
        (
            (prior or statistic == "bayes-factor") and not literature.proper_prior,
            "That needs proper priors, and this chain has an improper one.",
        ),
        (
            (statistic == "t" and literature.run.orders[-1] <= 2)
            or (statistic == "mean" and on_tau and literature.run.orders[-1] <= 1),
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
    literature = Literature(chain)
    if reason := why_not(literature, null, statistic, prior):
        raise InputError(reason)
    count = len(literature.noise)
    if not 100 <= replicates <= min(MAX_REPLICATES, MAX_ESTIMATES // count):
        raise InputError(
            f"Use from 100 to {min(MAX_REPLICATES, MAX_ESTIMATES // count):,} replicates."
        )
    draws = literature.draw(replicates, rng, null, prior)
    # Nodes are fitted to the data and to replicates from across the range of τ.
    spread = np.argsort(draws.tau)[np.linspace(0, replicates - 1, 60).astype(int)]
    pilot = literature.replicate(draws, spread, rng, null.parameter)
    compute = _statistic(literature, null, statistic, np.vstack([literature.estimates, pilot]))
    observed = float(compute(literature.estimates[None])[0])
    parts = blocks(replicates, max(1, min(1000, 500_000 // count)))
    values = np.concatenate(
        [compute(literature.replicate(draws, part, rng, null.parameter)) for part in parts]
    )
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
        weights = 1 / literature.noise
        return lambda y: (y - (y @ weights / weights.sum())[:, None]) ** 2 @ weights

    log_posteriors = literature.log_posteriors

    def wanted(log_tau: Array) -> Array:
        cases = (pilot, None) if literature.proper_prior else (pilot,)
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
        return {"mean": mean, "median": median, "t": (mean - null.value) / sd}[name]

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
