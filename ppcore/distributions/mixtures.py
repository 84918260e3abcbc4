"""Mixtures of normals, many at a time. Averaging over τ makes every result one of these."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from ppcore.distributions import Batch
from ppcore.numerics import LOG_ROOT_TWO_PI, Array, Flags, log_normal, log_sum


@dataclass(frozen=True, eq=False)
class Mixtures(Batch):
    """One mixture a row. Arrays have shape (rows, components); weights need not sum to 1.

    `heavy` marks rows that stand for a distribution with infinite variance.
    """

    log_weights: Array
    means: Array
    variances: Array
    heavy: Flags | bool = False

    @cached_property
    def weights(self) -> Array:
        weights = np.exp(self.log_weights - self.log_weights.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)

    @cached_property
    def mean(self) -> Array:
        return (self.weights * self.means).sum(axis=1)

    def inflated(self, factor: Array | float) -> "Mixtures":
        """Multiply each row's SD by its factor, keeping its mean and shape."""
        centre, factor = self.mean[:, None], np.reshape(factor, (-1, 1))
        means = centre + factor * (self.means - centre)
        return Mixtures(self.log_weights, means, self.variances * factor**2, self.heavy)

    def updated(self, estimates: Array, precisions: Array) -> "Mixtures":
        """Return each row's posterior after a normal likelihood; precision 0 changes nothing."""
        precision = precisions[:, None]
        gap = estimates[:, None] - self.means
        shrink = 1 / (1 + self.variances * precision)
        return Mixtures(
            self.log_weights + 0.5 * (np.log(shrink) - gap**2 * precision * shrink),
            self.means * shrink + estimates[:, None] * (self.variances * precision * shrink),
            self.variances * shrink,
            self.heavy & (precisions == 0),
        )

    def position(self, values: Array, added_variance: Array) -> Array:
        """Return each row's probability of a value at or below its own, given added variance."""
        z = (values[:, None] - self.means) / np.sqrt(self.variances + added_variance[:, None])
        return np.minimum((self.weights * ndtr(z)).sum(axis=1), 1)

    @property
    def sd(self) -> Array:
        spread = self.variances + (self.means - self.mean[:, None]) ** 2
        return np.where(self.heavy, np.inf, np.sqrt((self.weights * spread).sum(axis=1)))

    def chances_below(self, value: float) -> Array:
        return self.position(np.full(len(self.means), value), np.zeros(len(self.means)))

    def log_odds_below(self, value: float) -> Array:
        z = (value - self.means) / np.sqrt(self.variances)
        below, above = ((self.weights * ndtr(side * z)).sum(axis=1) + 1e-300 for side in (1, -1))
        return np.log(below) - np.log(above)

    def log_densities(self, value: float | Array) -> Array:
        """`value` can differ by row."""
        terms = log_normal(np.reshape(value, (-1, 1)) - self.means, self.variances)
        return log_sum(self.log_weights + terms) - log_sum(self.log_weights)

    def cdf(self, value: Array) -> Array:
        """Evaluate the first row's CDF."""
        z = (value[:, None] - self.means[0]) / np.sqrt(self.variances[0])
        return np.minimum(ndtr(z) @ self.weights[0], 1)

    def log_density(self, x: Array) -> Array:
        """Evaluate the first row's log density."""
        log_weights = self.log_weights[0] - log_sum(self.log_weights[0])
        return log_sum(log_weights + log_normal(x[:, None] - self.means[0], self.variances[0]))

    def landmarks(self) -> tuple[Array, Array]:
        """Return the first row's centre and typical width."""
        return self.mean[:1], np.exp(0.5 * self.weights[:1] @ np.log(self.variances[0]))

    def quantiles(self, chances: Array) -> Array:
        """Newton's method on the probit of the CDF, which is nearly linear, inside a bracket."""
        live = self.weights.max(axis=0) > 1e-12
        weights, means = self.weights[:, live], self.means[:, live]
        sds = np.sqrt(self.variances[:, live])
        targets = ndtri(chances)
        typical = np.exp((weights * np.log(sds)).sum(axis=1))[:, None]
        x = (self.mean[:, None] + typical * targets).ravel()
        own = means[:, None] + sds[:, None] * targets[:, None]
        low, high = own.min(axis=2).ravel(), own.max(axis=2).ravel()
        todo = np.arange(len(x))
        for _ in range(200):
            row, which = np.divmod(todo, len(chances))
            w, sd, at = weights[row], sds[row], x[todo]
            z = (at[:, None] - means[row]) / sd
            probit = ndtri(np.clip((w * ndtr(z)).sum(axis=1), 1e-15, 1 - 1e-15))
            density = (w / sd * np.exp(-0.5 * z * z - LOG_ROOT_TWO_PI)).sum(axis=1)
            miss = probit - targets[which]
            low[todo] = np.where(miss < 0, at, low[todo])
            high[todo] = np.where(miss > 0, at, high[todo])
            step = at - miss * np.exp(-0.5 * probit**2 - LOG_ROOT_TWO_PI) / (density + 1e-200)
            close = np.abs(miss) < 1e-4
            inside = (step > low[todo]) & (step < high[todo])
            x[todo] = np.where(close | inside, step, (low[todo] + high[todo]) / 2)
            todo = todo[~close]
            if not len(todo):
                break
        return x.reshape(-1, len(chances))
