"""How often a two-arm trial succeeds, when its control arm may have an informative prior.

The trial succeeds if the posterior probability of a better treated arm is above 1 − `tail`. An arm
without a prior has a flat one on its proportion, rate or mean. For each result of the controls
there is a critical result of the treated, and the chance of passing it is averaged over the
controls' results (Schmidli et al. 2014). True values are on the analysis scale.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from ppcore.distributions.tabulated import Tabulated
from ppcore.numerics import Array, running_total
from ppcore.planning.posteriors import Posteriors

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(3)
_PRIOR_EDGES = special.ndtr(np.linspace(-5, 5, 31))
_TIE = 1e-6  # small trials can give the threshold exactly, which is not above it


class Decision(NamedTuple):
    """`side` is 1 if a higher treated value is a success, and −1 if a lower one is."""

    side: int
    tail: float

    @property
    def threshold(self) -> float:
        """What the probability of a higher treated value must be above, or with side −1 below."""
        return 1 - self.tail if self.side > 0 else self.tail


class Counts(ABC):
    """An arm whose result is a count of events."""

    @abstractmethod
    def expected(self, effect: Array) -> Array:
        """Return the expected count."""

    @abstractmethod
    def plausible(self, effects: Array) -> Array:
        """Return every count that these true values could give."""

    @abstractmethod
    def log_chances(self, counts: Array, effects: Array) -> Array:
        """Return shape (counts, effects)."""

    @abstractmethod
    def log_flat_prior(self, effects: Array) -> Array:
        """Return a flat prior on the proportion or rate, as a density on the analysis scale."""

    @abstractmethod
    def chances_above(self, counts: Array, effects: Array) -> Array:
        """Return the flat prior's posterior probability above each effect, after each count."""

    @abstractmethod
    def edges(self, counts: Array) -> Array:
        """Return effects one standard error apart, wherever these counts' likelihoods reach."""


@dataclass(frozen=True)
class Binomial(Counts):
    n: int

    def expected(self, effect: Array) -> Array:
        return self.n * special.expit(effect)

    def plausible(self, effects: Array) -> Array:
        means = self.expected(effects)
        return _within_reach(means, means * special.expit(-effects), self.n)

    def log_chances(self, counts: Array, effects: Array) -> Array:
        ways = -math.log(self.n + 1) - special.betaln(counts + 1, self.n - counts + 1)
        return ways[:, None] + np.outer(counts, effects) + self.n * special.log_expit(-effects)

    def log_flat_prior(self, effects: Array) -> Array:
        return special.log_expit(effects) + special.log_expit(-effects)

    def chances_above(self, counts: Array, effects: Array) -> Array:
        """P(beta(k + 1, n − k + 1) > p) is P(binomial(n + 1, p) ≤ k)."""
        first = special.betainc(self.n - counts[0] + 1, counts[0] + 1, special.expit(-effects))
        return _accumulated(first, Binomial(self.n + 1).log_chances(counts[1:], effects))

    def edges(self, counts: Array) -> Array:
        """The angle arcsin √p has the same standard error everywhere."""
        se = 0.5 / math.sqrt(self.n + 2)
        low, high = np.arcsin(np.sqrt(counts[[0, -1]] / self.n))
        angles = np.arange(low - 8 * se, high + 9 * se, se)
        return 2 * np.log(np.tan(angles[(angles > se / 2) & (angles < (np.pi - se) / 2)]))


@dataclass(frozen=True)
class Poisson(Counts):
    exposure: float

    def expected(self, effect: Array) -> Array:
        return self.exposure * np.exp(np.minimum(effect, 150))

    def plausible(self, effects: Array) -> Array:
        return _within_reach(means := self.expected(effects), means, math.inf)

    def log_chances(self, counts: Array, effects: Array) -> Array:
        kernel = np.outer(counts, effects + math.log(self.exposure)) - self.expected(effects)
        return kernel - special.gammaln(counts + 1)[:, None]

    def log_flat_prior(self, effects: Array) -> Array:
        return effects

    def chances_above(self, counts: Array, effects: Array) -> Array:
        """P(gamma(k + 1, exposure) > rate) is P(Poisson(rate × exposure) ≤ k)."""
        first = special.gammaincc(counts[0] + 1, self.expected(effects))
        return _accumulated(first, self.log_chances(counts[1:], effects))

    def edges(self, counts: Array) -> Array:
        """The root of a count has a standard error of a half everywhere."""
        roots = np.arange(math.sqrt(counts[0]) - 4, math.sqrt(counts[-1]) + 5, 0.5)
        return np.log(roots[roots > 0.25] ** 2 / self.exposure)


def _within_reach(means: Array, variances: Array, most: float) -> Array:
    reach = 6 * np.sqrt(variances) + 6
    return np.arange(max((means - reach).min() // 1, 0), min((means + reach).max() // 1, most) + 1)


def _exp(logs: Array) -> Array:
    """Overwrite `logs`. The floor is there because exp is slow where it underflows."""
    return np.exp(np.maximum(logs, -200, out=logs), out=logs)


def _accumulated(first: Array, log_steps: Array) -> Array:
    totals = running_total(_exp(log_steps))
    totals += first
    return totals


def success_with_counts(
    prior: Tabulated | None, arms: tuple[Counts, Counts], truths: Array, decision: Decision
) -> Array:
    """Enumerate both arms' counts. `arms` and the rows of `truths` are control, then treated."""
    control, treated = arms
    controls, treateds = (arm.plausible(row) for arm, row in zip(arms, truths, strict=True))
    edges = np.append(control.edges(controls), treated.edges(treateds))
    effects, widths = _quadrature(edges, prior)
    log_prior = control.log_flat_prior(effects) if prior is None else prior.log_density(effects)
    posteriors = control.log_chances(controls, effects)
    posteriors += log_prior + np.log(widths)
    posteriors -= posteriors.max(axis=1, keepdims=True)
    above = treated.chances_above(treateds, effects)
    threshold = decision.threshold + decision.side * _TIE
    # The critical count never falls as the controls' count rises, so one pass finds them all.
    critical, place = [], 0
    for posterior in _exp(posteriors):
        needed = threshold * posterior.sum()
        while place < len(above) and above[place] @ posterior <= needed:
            place += 1
        critical.append(place)
    fewer = running_total(_exp(treated.log_chances(treateds, truths[1])))
    passing = fewer[-1] - fewer[critical] if decision.side > 0 else fewer[critical]
    return np.clip((_exp(control.log_chances(controls, truths[0])) * passing).sum(axis=0), 0, 1)


def _quadrature(edges: Array, prior: Tabulated | None) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights in cells that resolve the likelihoods, tails and prior."""
    tails = np.cumsum(0.4 * 1.25 ** np.arange(14))
    edges = np.r_[edges, edges.min() - tails, edges.max() + tails]
    if prior is not None:
        (centre,), (width,) = prior.landmarks()
        around = centre + width * np.sinh(np.linspace(-4.5, 4.5, 31))
        edges = np.r_[edges, around, prior.quantile(_PRIOR_EDGES)]
    edges = np.unique(edges)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + _POINTS)).ravel(), (half * _WEIGHTS).ravel()


def success_with_means(
    prior: Tabulated | None, ses: tuple[float, float], truths: Array, decision: Decision
) -> Array:
    """Integrate over the controls' mean. `ses` are those of the two arms' means, taken as known."""
    if prior is None:
        z = decision.side * (truths[1] - truths[0]) / math.hypot(*ses)
        return special.ndtr(z + special.ndtri(decision.tail))
    z = np.linspace(-6, 6, 1201)
    results = truths[0][:, None] + ses[0] * z
    tried = np.linspace(results.min(), results.max(), 161)
    either = Posteriors(prior, tried, ses[0]).plus_normal(ses[1])
    critical = np.interp(results, tried, either.quantiles(np.array([decision.threshold]))[:, 0])
    passing = special.ndtr(decision.side * (truths[1][:, None] - critical) / ses[1])
    return passing @ special.softmax(-z * z / 2)
