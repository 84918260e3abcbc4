"""One interface for every distribution: named families, mixtures of normals and tabulated curves.

Each is the density of an unbounded x, and describes the quantity `scale.to_display(x)`.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import logit

from ppcore.distributions.scales import IDENTITY, Scale
from ppcore.numerics import Array


class Distribution(ABC):
    scale: Scale = IDENTITY

    @abstractmethod
    def log_density(self, x: Array) -> Array:
        """Evaluate the log density of the unbounded x."""

    @abstractmethod
    def landmarks(self) -> tuple[Array, Array]:
        """Return the centres and widths of the density of x, to place quadrature nodes by."""

    @abstractmethod
    def cdf(self, value: Array) -> Array: ...

    @abstractmethod
    def quantile(self, chance: Array) -> Array: ...

    @abstractmethod
    def summaries(self, level: float) -> Array:
        """Return the fields of `Summary`, with shape (rows, 5)."""

    @abstractmethod
    def inflated(self, factor: float) -> "Distribution":
        """Multiply the SD by `factor`, keeping the mean."""

    def pdf(self, value: Array) -> Array:
        possible = (value > self.scale.low) & (value < self.scale.high)
        x, density = self.scale.from_display(value[possible]), np.zeros(len(value))
        density[possible] = np.exp(np.minimum(self.log_density(x) - self.scale.log_slope(x), 700))
        return density


class Batch(Distribution):
    """Many distributions of one kind, one a row. As a single distribution, it is its first row."""

    @property
    @abstractmethod
    def mean(self) -> Array: ...

    @property
    @abstractmethod
    def sd(self) -> Array: ...

    @abstractmethod
    def quantiles(self, chances: Array) -> Array:
        """Return every row's quantiles, with shape (rows, chances)."""

    @abstractmethod
    def chances_below(self, value: float) -> Array:
        """Evaluate every row's CDF."""

    @abstractmethod
    def log_densities(self, value: float) -> Array:
        """Evaluate every row's log density of x, where the quantity has this value."""

    def log_odds_below(self, value: float) -> Array:
        return logit(np.clip(self.chances_below(value), 1e-15, 1 - 1e-15))

    def quantile(self, chance: Array) -> Array:
        return self.quantiles(chance)[0]

    def summaries(self, level: float) -> Array:
        return np.column_stack([self.mean, self.sd, self.quantiles(probabilities(level))])


def probabilities(level: float) -> Array:
    """Return the probabilities of the median and of a central interval's two ends."""
    return np.array([0.5, (1 - level) / 2, (1 + level) / 2])
