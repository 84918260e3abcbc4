"""Priors for τ, the SD of true effects between studies."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ppcore.distributions.families import LogNormal, Normal, StudentT
from ppcore.distributions.notation import Named
from ppcore.errors import InputError
from ppcore.numerics import Array, running_total, sum_of_others


class TauPrior(Named):
    """A prior for τ. Subclasses without a `size` are improper."""

    @property
    def size(self) -> float | None:
        """The scale of τ that the prior expects."""
        return None

    @property
    def tail_power(self) -> float:
        """The p for which the density falls as τ^-p."""
        return math.inf

    def scaled(self, factor: float) -> Self:
        """Return the prior of τ × `factor`."""
        return self

    def log_span(self) -> list[float]:
        """Return values of log τ between which the prior changes shape."""
        return [] if self.size is None else [math.log(self.size)]

    def log_density(self, tau: Array, variances: Array) -> Array:
        """Return the log density at `tau`: one row, or one before and after each study."""
        raise NotImplementedError

    def log_density_without(self, tau: Array, variances: Array) -> Array:
        """Return the log density at `tau`: one row, or one without each study."""
        return self.log_density(tau, variances)


class _Scaled(TauPrior):
    scale: float

    @property
    def size(self) -> float:
        return self.scale

    def scaled(self, factor: float) -> Self:
        return replace(self, scale=self.scale * factor)  # type: ignore[call-arg]


@dataclass(frozen=True)
class HalfNormal(_Scaled):
    scale: float
    name = "half-normal"

    def log_density(self, tau: Array, variances: Array) -> Array:
        return math.log(2) + Normal(0, self.scale).log_density(tau)


@dataclass(frozen=True)
class HalfT(_Scaled):
    df: float
    scale: float
    name = "half-t"

    @property
    def tail_power(self) -> float:
        return self.df + 1

    def log_density(self, tau: Array, variances: Array) -> Array:
        return math.log(2) + StudentT(self.df, 0, self.scale).log_density(tau)


@dataclass(frozen=True)
class HalfCauchy(_Scaled):
    scale: float
    name = "half-cauchy"

    @property
    def tail_power(self) -> float:
        return 2

    def log_density(self, tau: Array, variances: Array) -> Array:
        return HalfT(1, self.scale).log_density(tau, variances)


@dataclass(frozen=True)
class ExponentialTau(_Scaled):
    """The scale is the mean."""

    scale: float
    name = "exponential"

    def log_density(self, tau: Array, variances: Array) -> Array:
        return -tau / self.scale - math.log(self.scale)


@dataclass(frozen=True)
class LogNormalTau(TauPrior):
    log_mean: float
    log_sd: float
    name = "lognormal"
    signed = ("log_mean",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if abs(self.log_mean) > 60 or self.log_sd > 5:
            raise InputError("A lognormal τ prior needs log_mean within ±60 and log_sd up to 5.")

    @property
    def size(self) -> float:
        return math.exp(self.log_mean)

    def scaled(self, factor: float) -> Self:
        return replace(self, log_mean=self.log_mean + math.log(factor))

    def log_span(self) -> list[float]:
        # The upper end also covers the mass of τ², which lies 2 variances higher.
        reach = 3 * self.log_sd
        return [self.log_mean - reach, self.log_mean + reach + 2 * self.log_sd**2]

    def log_density(self, tau: Array, variances: Array) -> Array:
        return LogNormal(self.log_mean, self.log_sd).log_density(np.log(tau)) - np.log(tau)


@dataclass(frozen=True)
class UniformTau(TauPrior):
    name = "uniform"

    @property
    def tail_power(self) -> float:
        return 0

    def log_density(self, tau: Array, variances: Array) -> Array:
        return np.zeros_like(tau)


@dataclass(frozen=True)
class Jeffreys(TauPrior):
    """√Σ (τ / (SE² + τ²))², over the studies so far (Röver 2020)."""

    name = "jeffreys"

    @property
    def tail_power(self) -> float:
        return 1

    def log_density(self, tau: Array, variances: Array) -> Array:
        information = running_total((tau / (variances[:, None] + tau**2)) ** 2)
        information[0] = tau**-2.0
        return 0.5 * np.log(information)

    def log_density_without(self, tau: Array, variances: Array) -> Array:
        information = sum_of_others((tau / (variances[:, None] + tau**2)) ** 2)
        return 0.5 * np.log(information if len(variances) > 1 else tau**-2.0)


TAU_PRIORS: tuple[type[TauPrior], ...] = (
    HalfNormal,
    HalfCauchy,
    HalfT,
    ExponentialTau,
    LogNormalTau,
    UniformTau,
    Jeffreys,
)
