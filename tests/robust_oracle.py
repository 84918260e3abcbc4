"""The robust rule restated from docs/methods.md, by importance sampling from its prior.

It shares no code with the product, and is good for a few imprecise studies.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import ndtr

CHANCES = np.array([[1, 1], [1, 1], [0.7, 0.4], [0.4, 0.15], [0.15, 0.04], [0.04, 0.01]])


class Worlds(NamedTuple):
    typical: np.ndarray
    mu: np.ndarray
    tau: np.ndarray
    bias: np.ndarray
    direction: np.ndarray
    slope: np.ndarray

    def effects(self, rng):
        outlying = self.typical & (rng.random(len(self.mu)) < 0.15)
        return rng.normal(self.mu, self.tau * np.where(outlying, 3.5, 1))

    def chance(self, estimate, se):
        z, (weak, contrary) = self.direction * estimate / se, CHANCES[self.bias].T
        return np.where(z > 1.96, 1, np.where(z > 0, weak, contrary))

    def _mixed(self, function, se):
        usual, wide = (function(np.hypot(se, width * self.tau)) for width in (1, 3.5))
        return np.where(self.typical, 0.85 * usual + 0.15 * wide, usual)

    def appearing(self, se):
        toward, (weak, contrary) = self.direction * self.mu, CHANCES[self.bias].T
        significant = self._mixed(lambda sd: ndtr((toward - 1.96 * se) / sd), se)
        favoured = self._mixed(lambda sd: ndtr(toward / sd), se)
        return significant + weak * (favoured - significant) + contrary * (1 - favoured)

    def density(self, estimate, se, published=True, s=None):
        centre = self.mu + published * self.direction * self.slope * (s or se)
        plain = self._mixed(lambda sd: stats.norm.pdf(estimate, centre, sd), se)
        return plain * (self.chance(estimate, se) / self.appearing(se) if published else 1)

    def estimates(self, se, rng):
        """Run a study in each world until it is published."""
        found = np.full(len(self.mu), np.nan)
        while len(todo := np.flatnonzero(np.isnan(found))):
            some = Worlds(*(each[todo] for each in self))
            drawn = rng.normal(some.effects(rng) + some.direction * some.slope * se, se)
            found[todo] = np.where(rng.random(len(todo)) < some.chance(drawn, se), drawn, np.nan)
        return found


def worlds(count, rng, unit=1.0):
    typical = rng.random(count) < 0.75
    mu = unit * np.where(typical, 0.25 * rng.standard_t(3, count), rng.normal(0, 1.5, count))
    median = 0.55 * np.hypot(mu, 0.15 * unit)
    tau = np.where(
        typical, rng.lognormal(np.log(median), 0.65), np.abs(rng.normal(0, 0.25 * unit, count))
    )
    bias = rng.choice(6, count, p=[0.75, 0.15, 0.025, 0.025, 0.025, 0.025])
    direction = np.where(rng.random(count) < ndtr(mu / (0.05 * unit)), 1, -1)
    return Worlds(
        typical, mu, tau, bias, direction, (bias == 1) * np.abs(rng.normal(0, 1.2, count))
    )


def summary(values, weights):
    mean = np.average(values, weights=weights)
    ends = np.quantile(values, [0.5, 0.025, 0.975], weights=weights, method="inverted_cdf")
    return np.array([mean, np.sqrt(np.average((values - mean) ** 2, weights=weights)), *ends])
