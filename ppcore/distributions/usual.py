"""The robust rule's own priors, which describe the effects that research usually finds.

Each has two shapes. In the *typical* one large effects are rare, and studies differ more where the
effect is larger. The *open* one lets any effect be believed. docs/methods.md has the table.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ppcore.distributions.families import Family, Normal, StudentT
from ppcore.distributions.tabulated import Tabulated
from ppcore.distributions.tau_priors import HalfNormal, TauPrior
from ppcore.numerics import Array, log_normal, log_sum

SHAPE_SHARES = np.array([0.75, 0.25])  # typical, open
# A large effect, on each measure's analysis scale.
UNITS = {"smd": 1.0, "correlation": 0.5} | dict.fromkeys(
    ("odds-ratio", "risk-ratio", "rate-ratio", "hazard-ratio"), 1.2
)


@dataclass(frozen=True)
class UsualEffect(Family):
    """The prior of the average effect μ."""

    unit: float
    name = "robust"

    @property
    def shapes(self) -> tuple[StudentT, Normal]:
        return StudentT(3, 0, 0.25 * self.unit), Normal(0, 1.5 * self.unit)

    @classmethod
    def from_moments(cls, mean: float, sd: float, excess_kurtosis: float = 0.0) -> Self:
        return cls(sd / cls(1).moments()[1])

    def moments(self) -> tuple[float, float]:
        return 0.0, math.sqrt(SHAPE_SHARES @ [each.moments()[1] ** 2 for each in self.shapes])

    def inflated(self, factor: float) -> Self:
        return type(self)(self.unit * factor)

    def log_density(self, x: Array) -> Array:
        logs = np.stack([each.log_density(x) for each in self.shapes], axis=-1)
        return log_sum(logs + np.log(SHAPE_SHARES))

    def landmarks(self) -> tuple[Array, Array]:
        return self.shapes[0].landmarks()

    def cdf(self, value: Array) -> Array:
        return np.stack([each.cdf(value) for each in self.shapes], axis=-1) @ SHAPE_SHARES

    def quantile(self, chance: Array) -> Array:
        return self._tabulated.quantile(chance)

    @cached_property
    def _tabulated(self) -> Tabulated:
        return Tabulated.of(self.log_density, self.landmarks(), fine=True)


@dataclass(frozen=True)
class UsualTau(TauPrior):
    """The prior of τ given μ, with τ multiplied by `factor`. It has no density without μ."""

    factor: float
    name = "robust"

    @property
    def size(self) -> float:
        return self.factor

    def scaled(self, factor: float) -> Self:
        return type(self)(self.factor * factor)

    def log_densities_given(self, mu: Array, log_tau: Array, unit: float) -> Array:
        """Return the density of log τ, with shape (shapes, taus, mus)."""
        median = self.factor * 0.55 * np.hypot(mu, 0.15 * unit)
        typical = log_normal(log_tau[:, None] - np.log(median), 0.65**2)
        half_normal = HalfNormal(self.factor * 0.25 * unit)
        open_ = half_normal.log_density(np.exp(log_tau), np.empty(0)) + log_tau
        return np.stack(np.broadcast_arrays(typical, open_[:, None]))
