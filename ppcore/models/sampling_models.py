"""What else a study could have found, given its true effect and its own design.

A table of counts keeps its group sizes and its number of events, as in its exact likelihood. Any
other study has a normal estimate, and keeps the shape of its likelihood.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ppcore.distributions.scales import LOG
from ppcore.likelihoods import Curve, Estimate, counts
from ppcore.likelihoods.counts import TwoByTwo
from ppcore.models.study import Study
from ppcore.numerics import Array, blocks

type Numbers = tuple[float, ...]


class _Counts(NamedTuple):
    """A formula's first number is the count that varies, and `numbers` gives the rest from it."""

    draw: Callable[[Numbers, Array, np.random.Generator], Array]
    numbers: Callable[[Numbers, float], Numbers]
    classical: Callable[[Numbers], Estimate]


def _by_odds_ratio(table: Numbers, effects: Array, rng: np.random.Generator) -> Array:
    drawn = np.empty(len(effects))
    for block in blocks(len(effects), 2000):
        values, terms, _ = counts.hypergeometric_terms(TwoByTwo(*table), effects[block], 3)
        cumulative = np.cumsum(np.exp(terms - terms.max(axis=0)), axis=0)
        chosen = (cumulative < rng.random(values.shape[1]) * cumulative[-1]).sum(axis=0)
        drawn[block] = np.take_along_axis(values, chosen[None], axis=0)[0]
    return drawn


def _by_risk_ratio(table: Numbers, effects: Array, rng: np.random.Generator) -> Array:
    """The baseline risk is the one under which the study would expect its number of events."""
    a, b, c, d = table
    ratios = np.exp(np.clip(effects, -50, 50))
    baseline = (a + c) / ((a + b) * ratios + c + d)
    treated, control = (logit(np.minimum(r, 1 - 1e-15)) for r in (baseline * ratios, baseline))
    return _by_odds_ratio(table, treated - control, rng)


def _by_rate_ratio(numbers: Numbers, effects: Array, rng: np.random.Generator) -> Array:
    events1, time1, events2, time2 = numbers
    share = expit(effects + np.log(time1 / time2))
    return np.asarray(rng.binomial(int(events1 + events2), share), dtype=float)


def _same_margins(table: Numbers, events: float) -> Numbers:
    a, b, c, d = table
    return events, a + b - events, a + c - events, d - a + events


def _same_size(numbers: Numbers, events: float) -> Numbers:
    return events, *numbers[1:]


_COUNTS = {
    "binomial": _Counts(
        lambda x, effects, rng: np.asarray(rng.binomial(int(x[1]), expit(effects)), dtype=float),
        _same_size,
        lambda x: counts.classical_proportion(*x),
    ),
    "poisson": _Counts(
        lambda x, effects, rng: np.asarray(
            rng.poisson(np.minimum(x[1] * LOG.to_display(effects), 1e10)), dtype=float
        ),
        _same_size,
        lambda x: counts.classical_rate(*x),
    ),
    "two-poissons": _Counts(
        _by_rate_ratio,
        lambda x, events: (events, x[1], x[0] + x[2] - events, x[3]),
        lambda x: counts.classical_rate_ratio(*x),
    ),
    "hypergeometric": _Counts(
        _by_odds_ratio, _same_margins, lambda x: counts.classical_odds_ratio(TwoByTwo(*x))
    ),
    "two-binomials": _Counts(
        _by_risk_ratio, _same_margins, lambda x: counts.classical_risk_ratio(TwoByTwo(*x))
    ),
}


class SamplingModel:
    """An *outcome* is one number: the study's count of events, or else its estimate."""

    def __init__(self, study: Study) -> None:
        self._study, formula = study, study.formula
        self._counts = _COUNTS.get(formula.family) if formula else None
        self._numbers, self._sign = (
            (formula.numbers, 1 - 2 * formula.mirrored) if formula else ((), 1)
        )
        self.observed = self._numbers[0] if self._counts else study.likelihood.estimate

    def draw(self, effects: Array, rng: np.random.Generator) -> Array:
        if self._counts:
            return self._counts.draw(self._numbers, self._sign * effects, rng)
        return rng.normal(effects, self._study.likelihood.se / self._study.weight**0.5)

    def estimates(self, outcomes: Array) -> tuple[Array, Array]:
        """Return the classical estimate and SE of each outcome."""
        if not self._counts:
            return outcomes, np.full(len(outcomes), self._study.likelihood.se)
        distinct, places = np.unique(outcomes, return_inverse=True)
        table = np.array([(n.estimate, n.se) for n in map(self._normal, distinct.tolist())])
        return table[places, 0], table[places, 1]

    def study(self, outcome: float) -> Study:
        """Return the study as it would have been with this outcome."""
        study, likelihood = self._study, self._study.likelihood
        if self._counts and study.formula:
            formula = study.formula._replace(numbers=self._counts.numbers(self._numbers, outcome))
            return replace(study, likelihood=formula.curve(self._normal(outcome)))
        if isinstance(likelihood, Curve):
            return replace(study, likelihood=Curve(outcome, likelihood.se, likelihood.table))
        return replace(study, likelihood=Estimate(outcome, likelihood.se))

    def _normal(self, count: float) -> Estimate:
        assert self._counts is not None
        if count == self.observed:
            return self._study.likelihood.as_normal()
        normal = self._counts.classical(self._counts.numbers(self._numbers, count))
        return normal if self._sign > 0 else normal.mirrored()
