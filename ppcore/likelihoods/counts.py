"""Likelihoods of counts: exact curves, and the classical normal approximations.

A curve is tabulated about `near`, which is by default its classical approximation. Those
approximations are metafor's `escalc` (Viechtbauer 2010). The exact likelihoods of an odds ratio, a
rate ratio, a proportion and a rate are those of Stijnen, Hamza and Özdemir (2010).
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln, log_expit, logit, xlogy

from ppcore.distributions.scales import LOG
from ppcore.likelihoods import Curve, Estimate, uninformative
from ppcore.numerics import Array, log_sum

_remembered = lru_cache(maxsize=8192)  # every change to a question reads all its studies again
_STEPS = np.arange(-13, 14)[:, None] / 4


class TwoByTwo(NamedTuple):
    """Events and non-events in the treatment group (a, b) and the control group (c, d)."""

    a: float
    b: float
    c: float
    d: float

    def corrected(self) -> "TwoByTwo":
        """Add 0.5 to every cell if one is zero."""
        return self if min(self) > 0 else TwoByTwo(*(cell + 0.5 for cell in self))


def classical_odds_ratio(table: TwoByTwo) -> Estimate:
    a, b, c, d = table.corrected()
    return Estimate(math.log(a * d / (b * c)), math.sqrt(1 / a + 1 / b + 1 / c + 1 / d))


def classical_risk_ratio(table: TwoByTwo) -> Estimate:
    a, b, c, d = table.corrected()
    variance = b / (a * (a + b)) + d / (c * (c + d))
    return Estimate(math.log(a * (c + d) / (c * (a + b))), math.sqrt(variance))


def pooled_se(table: TwoByTwo, odds: bool) -> float:
    """Return the classical SE of a log odds or risk ratio, had both groups the pooled risk."""
    a, b, c, d = table.corrected()
    risk = (a + c) / (a + b + c + d)
    each = 1 / (risk * (1 - risk)) if odds else (1 - risk) / risk
    return math.sqrt(each * (1 / (a + b) + 1 / (c + d)))


def pooled_rate_se(events1: float, time1: float, events2: float, time2: float) -> float:
    """Return the classical SE of a log rate ratio, had both groups the pooled rate."""
    events = events1 + events2 + (not events1 * events2)
    return (time1 + time2) / math.sqrt(events * time1 * time2)


def classical_risk_difference(table: TwoByTwo) -> Estimate:
    """As metafor's `escalc("RD")`, which also adds 0.5 to a table with a zero."""
    a, b, c, d = table.corrected()
    variance = a * b / (a + b) ** 3 + c * d / (c + d) ** 3
    return Estimate(a / (a + b) - c / (c + d), math.sqrt(variance))


def classical_rate_ratio(events1: float, time1: float, events2: float, time2: float) -> Estimate:
    """As metafor's `escalc("IRR")`, which adds 0.5 to both counts if one is zero."""
    first, second = (events + 0.5 * (not events1 * events2) for events in (events1, events2))
    return Estimate(math.log(first * time2 / (second * time1)), math.sqrt(1 / first + 1 / second))


def classical_proportion(events: float, n: float) -> Estimate:
    extra = 0.5 if events in (0, n) else 0
    hits, misses = events + extra, n - events + extra
    return Estimate(math.log(hits / misses), math.sqrt(1 / hits + 1 / misses))


def classical_rate(events: float, exposure: float) -> Estimate:
    count = events or 0.5
    return Estimate(math.log(count / exposure), count**-0.5)


@_remembered
def exact_odds_ratio(table: TwoByTwo, near: Estimate | None = None) -> Curve:
    """Condition on the number of events, which leaves a noncentral hypergeometric likelihood.

    L(θ) = w(a) / Σ w(u), with w(u) = C(a + b, u) C(c + d, a + c − u) exp(uθ).
    """
    a, b, c, d = table
    near = near or classical_odds_ratio(table)
    if a + c == 0 or b + d == 0:
        return uninformative(near)

    def log_likelihood(effect: Array) -> Array:
        _, terms, stride = hypergeometric_terms(table, effect)
        return -log_sum(terms, axis=0) - np.log(stride)

    return Curve.of(log_likelihood, near)


def hypergeometric_terms(
    table: TwoByTwo, effect: Array, fineness: int = 1
) -> tuple[Array, Array, Array]:
    """Return values of `a` given the margins, their log weights at each log odds ratio, and steps.

    The series is bell-shaped, so 33 terms spaced by its SD give its sum to about six digits
    whatever the counts. With more `fineness` they lie that many times closer.
    """
    a, b, c, d = table
    treated, controls, events = a + b, c + d, a + c
    fewest, most = max(0, events - controls), min(treated, events)

    def cells(u: Array) -> Array:
        return np.stack([u, treated - u, events - u, controls - events + u])

    def log_ways(u: Array) -> Array:
        if most - fewest < u.size:  # fewer gamma functions if each is computed once
            return -gammaln(cells(np.arange(fewest, most + 1)) + 1).sum(axis=0)[
                (u - fewest).astype(np.intp)
            ]
        return -gammaln(cells(u) + 1).sum(axis=0)

    # The largest term is the root of a quadratic.
    odds = np.exp(np.clip(effect, -60, 60))
    linear = (treated + events + 2) * odds + controls - events
    constant = odds * (treated + 1) * (events + 1)
    root = np.sqrt(np.maximum(linear**2 - 4 * (odds - 1) * constant, 0))
    with np.errstate(divide="ignore", invalid="ignore"):
        mode = np.where(
            linear > 0, 2 * constant / (linear + root), (linear - root) / (2 * (odds - 1))
        )
    mode = np.clip(np.floor(mode), fewest, most)
    sd = (1 / (cells(mode) + 0.5)).sum(axis=0) ** -0.5
    stride = np.maximum(np.floor(0.8 * sd / fineness), 1)
    reach = min(16 * fineness, most - fewest)
    u = mode + stride * np.arange(-reach, reach + 1)[:, None]
    possible = np.clip(u, fewest, most)
    terms = np.where(u == possible, log_ways(possible) + (u - a) * effect, -np.inf)
    return possible, terms, stride


@_remembered
def exact_risk_ratio(table: TwoByTwo, near: Estimate | None = None) -> Curve:
    """Integrate two binomials over the baseline risk, with a flat prior on its logarithm.

    That prior treats the groups alike, and for rare events gives the conditional likelihood.
    """
    a, b, c, d = table
    events, near = a + c, near or classical_risk_ratio(table)
    if events == 0:
        return uninformative(near)

    def log_likelihood(effect: Array) -> Array:
        # The riskier group has risk q, integrated on the logit scale; the other has q · ratio.
        ratio = np.exp(-np.abs(effect))
        riskier, safer = np.where(effect > 0, b, d) + 1, np.where(effect > 0, d, b)
        linear = events + riskier + ratio * (events + safer)
        square = ratio * (events + riskier + safer)
        mode = 2 * events / (linear + np.sqrt(np.maximum(linear**2 - 4 * square * events, 0)))
        curvature = events / mode**2 + riskier / (1 - mode) ** 2
        curvature += safer * (ratio / (1 - ratio * mode)) ** 2
        width = 1.5 / (np.sqrt(curvature) * mode * (1 - mode))
        x = logit(mode) + width * np.sinh(_STEPS)
        log_q = log_expit(x)
        terms = events * log_q + riskier * (log_q - x) + np.log(width * np.cosh(_STEPS))
        terms += safer * np.log(1 - ratio + ratio * expit(-x))
        return log_sum(terms, axis=0) - np.abs(effect) * np.where(effect > 0, c, a)

    return Curve.of(log_likelihood, near)


@dataclass(frozen=True)
class _Binomial(Curve):
    events: float
    others: float

    def log(self, effect: Array) -> Array:
        n = self.events + self.others
        top = xlogy(self.events, self.events / n) + xlogy(self.others, self.others / n)
        return self.events * log_expit(effect) + self.others * log_expit(-effect) - top


@dataclass(frozen=True)
class _Poisson(Curve):
    events: float
    exposure: float

    def log(self, effect: Array) -> Array:
        top = xlogy(self.events, self.events / self.exposure) - self.events
        return self.events * effect - self.exposure * LOG.to_display(effect) - top


def _tabulated(formula: Curve) -> Curve:
    """Give a curve that has a formula its table too, which the fits read in bulk."""
    return replace(formula, table=Curve.of(formula.log, formula).table)


@_remembered
def exact_proportion(events: float, n: float, near: Estimate | None = None) -> Curve:
    near = near or classical_proportion(events, n)
    return _tabulated(_Binomial(near.estimate, near.se, b"", events, n - events))


@_remembered
def exact_rate(events: float, exposure: float, near: Estimate | None = None) -> Curve:
    near = near or classical_rate(events, exposure)
    return _tabulated(_Poisson(near.estimate, near.se, b"", events, exposure))


@_remembered
def exact_rate_ratio(
    events1: float, time1: float, events2: float, time2: float, near: Estimate | None = None
) -> Curve:
    """Condition two Poisson counts on their total, which leaves a binomial likelihood.

    Its log odds are the log rate ratio plus log(time1 / time2), as in metafor's `rma.glmm`
    with `model="CM.EL"`.
    """
    offset = math.log(time1 / time2)

    def log_likelihood(effect: Array) -> Array:
        return events1 * log_expit(effect + offset) + events2 * log_expit(-effect - offset)

    return Curve.of(log_likelihood, near or classical_rate_ratio(events1, time1, events2, time2))
