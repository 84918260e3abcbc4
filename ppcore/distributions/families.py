"""Named distributions for an effect: starting priors, and what the family rules pass on.

A bounded family describes the quantity itself (a proportion, a rate). Its `scale` maps an
unbounded x onto that quantity, and `log_density` is the density of x.
"""

import math
from abc import abstractmethod
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy import special

from ppcore.distributions import Distribution, probabilities
from ppcore.distributions.mixtures import Mixtures
from ppcore.distributions.notation import Named, written
from ppcore.distributions.scales import IDENTITY, LOG, LOGIT, Scale
from ppcore.errors import InputError
from ppcore.numerics import Array, log_normal


@dataclass(frozen=True)
class Flat(Named):
    """The improper prior that favours no value on the analysis scale."""

    name = "flat"
    scale: ClassVar[Scale] = IDENTITY

    def log_density(self, x: Array) -> Array:
        return np.zeros_like(x)

    def landmarks(self) -> tuple[Array, Array]:
        return np.empty(0), np.empty(0)


class Family(Named, Distribution):
    """A proper distribution with a formula."""

    @classmethod
    @abstractmethod
    def from_moments(cls, mean: float, sd: float, excess_kurtosis: float = 0.0) -> Self:
        """Return the member with this mean and, where the family can, this SD."""

    @abstractmethod
    def moments(self) -> tuple[float, float]:
        """Return the mean and SD."""

    def summaries(self, level: float) -> Array:
        return np.array([[*self.moments(), *self.quantile(probabilities(level))]])

    def inflated(self, factor: float) -> Self:
        """Return the member with the same mean and support, and SD × `factor`."""
        mean, sd = self.moments()
        return self if factor == 1 else self.from_moments(mean, sd * factor)


@dataclass(frozen=True)
class Normal(Family):
    mean: float
    sd: float
    name = "normal"
    signed = ("mean",)

    @classmethod
    def from_moments(cls, mean: float, sd: float, excess_kurtosis: float = 0.0) -> Self:
        return cls(mean, sd)

    def moments(self) -> tuple[float, float]:
        return self.mean, self.sd

    def log_density(self, x: Array) -> Array:
        return log_normal(x - self.mean, self.sd**2)

    def landmarks(self) -> tuple[Array, Array]:
        return np.array([self.mean]), np.array([self.sd])

    def cdf(self, value: Array) -> Array:
        return special.ndtr((value - self.mean) / self.sd)

    def quantile(self, chance: Array) -> Array:
        return self.mean + self.sd * special.ndtri(chance)


@dataclass(frozen=True)
class StudentT(Family):
    df: float
    centre: float
    width: float
    name = "student-t"
    signed = ("centre",)

    @classmethod
    def from_moments(cls, mean: float, sd: float, excess_kurtosis: float = 0.0) -> Self:
        """Match the kurtosis too. With no excess, the result is as good as normal."""
        df = 4 + 6 / max(excess_kurtosis, 1e-6)
        return cls(df, mean, sd * math.sqrt(1 - 2 / df))

    def moments(self) -> tuple[float, float]:
        return self.centre, self.width / math.sqrt(1 - 2 / self.df) if self.df > 2 else math.inf

    def inflated(self, factor: float) -> Self:
        return type(self)(self.df, self.centre, self.width * factor)

    def log_density(self, x: Array) -> Array:
        constant = special.betaln(self.df / 2, 0.5) + math.log(self.width * math.sqrt(self.df))
        z = (x - self.centre) / self.width
        return -(self.df + 1) / 2 * np.log1p(z * z / self.df) - constant

    def landmarks(self) -> tuple[Array, Array]:
        return np.array([self.centre]), np.array([self.width])

    def cdf(self, value: Array) -> Array:
        return special.stdtr(self.df, (value - self.centre) / self.width)

    def quantile(self, chance: Array) -> Array:
        return self.centre + self.width * special.stdtrit(self.df, chance)


class Cauchy(StudentT):
    """Another way to write a Student-t with one degree of freedom, which is what it is read as."""

    name = "cauchy"

    @classmethod
    def signature(cls) -> str:
        return "cauchy(centre, width)"

    @classmethod
    def from_numbers(cls, numbers: list[float]) -> StudentT:  # type: ignore[override]
        if len(numbers) != 2 or not numbers[1] > 0:
            raise InputError(
                f"Write it as {cls.signature()}, with a width above 0 and a point for decimals."
            )
        return StudentT(1, *numbers)


class _GammaLike(Family):
    scale = LOG

    @abstractmethod
    def _shape_and_rate(self) -> tuple[float, float]: ...

    def moments(self) -> tuple[float, float]:
        shape, rate = self._shape_and_rate()
        return shape / rate, math.sqrt(shape) / rate

    def log_density(self, x: Array) -> Array:
        shape, rate = self._shape_and_rate()
        return shape * (x + math.log(rate)) - rate * LOG.to_display(x) - math.lgamma(shape)

    def landmarks(self) -> tuple[Array, Array]:
        shape, rate = self._shape_and_rate()
        return np.log([shape / rate]), np.array([max(shape**-0.5, 0.01 / shape)])

    def cdf(self, value: Array) -> Array:
        shape, rate = self._shape_and_rate()
        return special.gammainc(shape, rate * np.maximum(value, 0))

    def quantile(self, chance: Array) -> Array:
        shape, rate = self._shape_and_rate()
        return special.gammaincinv(shape, chance) / rate


@dataclass(frozen=True)
class Gamma(_GammaLike):
    shape: float
    rate: float
    name = "gamma"

    @classmethod
    def from_moments(cls, mean: float, sd: float, excess_kurtosis: float = 0.0) -> Self:
        return cls((mean / sd) ** 2, mean / sd**2)

    def _shape_and_rate(self) -> tuple[float, float]:
        return self.shape, self.rate


@dataclass(frozen=True)
class Exponential(_GammaLike):
    mean: float
    name = "exponential"

    @classmethod
    def from_moments(cls, mean: float, sd: float, excess_kurtosis: float = 0.0) -> Self:
        return cls(mean)

    def inflated(self, factor: float) -> Self:
        if factor != 1:
            raise InputError(
                "An exponential's SD always equals its mean, so it cannot be inflated and keep "
                "that mean. The gamma family can."
            )
        return self

    def _shape_and_rate(self) -> tuple[float, float]:
        return 1.0, 1 / self.mean


@dataclass(frozen=True)
class LogNormal(Family):
    log_mean: float
    log_sd: float
    name = "lognormal"
    signed = ("log_mean",)
    scale = LOG

    @classmethod
    def from_moments(cls, mean: float, sd: float, excess_kurtosis: float = 0.0) -> Self:
        variance = math.log1p((sd / mean) ** 2)
        return cls(math.log(mean) - variance / 2, math.sqrt(variance))

    def moments(self) -> tuple[float, float]:
        mean = float(LOG.to_display(self.log_mean + self.log_sd**2 / 2))
        return mean, mean * math.sqrt(math.expm1(min(self.log_sd**2, 700)))

    def log_density(self, x: Array) -> Array:
        return log_normal(x - self.log_mean, self.log_sd**2)

    def landmarks(self) -> tuple[Array, Array]:
        return np.array([self.log_mean]), np.array([self.log_sd])

    def cdf(self, value: Array) -> Array:
        return special.ndtr((np.log(np.maximum(value, 1e-300)) - self.log_mean) / self.log_sd)

    def quantile(self, chance: Array) -> Array:
        return LOG.to_display(self.log_mean + self.log_sd * special.ndtri(chance))


@dataclass(frozen=True)
class Beta(Family):
    a: float
    b: float
    name = "beta"
    scale = LOGIT

    @classmethod
    def from_moments(cls, mean: float, sd: float, excess_kurtosis: float = 0.0) -> Self:
        size = mean * (1 - mean) / sd**2 - 1
        if size <= 0:
            raise InputError(
                f"A beta with mean {mean:.3g} cannot have SD {sd:.3g}: its limit is "
                f"{math.sqrt(mean * (1 - mean)):.3g}. Inflate less, or use the normal family, "
                "which has no limit on the logit scale."
            )
        return cls(mean * size, (1 - mean) * size)

    def moments(self) -> tuple[float, float]:
        mean = self.a / (self.a + self.b)
        return mean, math.sqrt(mean * (1 - mean) / (self.a + self.b + 1))

    def log_density(self, x: Array) -> Array:
        kernel = self.a * special.log_expit(x) + self.b * special.log_expit(-x)
        return kernel - special.betaln(self.a, self.b)

    def landmarks(self) -> tuple[Array, Array]:
        inverse = 1 / self.a + 1 / self.b
        return np.log([self.a / self.b]), np.array([max(math.sqrt(inverse), 0.01 * inverse)])

    def cdf(self, value: Array) -> Array:
        return special.betainc(self.a, self.b, np.clip(value, 0, 1))

    def quantile(self, chance: Array) -> Array:
        return special.betaincinv(self.a, self.b, chance)


@dataclass(frozen=True)
class NormalMixture(Family):
    """Written `normal-mixture(weight, mean, sd, weight, mean, sd, ...)`."""

    weights: tuple[float, ...]
    means: tuple[float, ...]
    sds: tuple[float, ...]
    name = "normal-mixture"
    signed = ("means",)

    @classmethod
    def from_numbers(cls, numbers: list[float]) -> Self:
        if not numbers or len(numbers) % 3 or len(numbers) > 30:
            raise InputError("A normal-mixture takes a weight, mean and SD for 1 to 10 parts.")
        if not math.isclose(sum(numbers[::3]), 1, abs_tol=0.011):
            raise InputError(f"The mixture's weights must sum to 1; got {sum(numbers[::3]):g}.")
        return cls(tuple(numbers[::3]), tuple(numbers[1::3]), tuple(numbers[2::3]))

    @classmethod
    def from_moments(cls, mean: float, sd: float, excess_kurtosis: float = 0.0) -> Self:
        return cls((1.0,), (mean,), (sd,))

    def __format__(self, digits: str) -> str:
        parts = zip(*astuple(self), strict=True)
        return written(self.name, [number for part in parts for number in part], digits)

    @cached_property
    def mixtures(self) -> Mixtures:
        return Mixtures(np.log([self.weights]), np.array([self.means]), np.square([self.sds]))

    def moments(self) -> tuple[float, float]:
        mean, sd = self.mixtures.summaries(0.95)[0, :2].tolist()
        return mean, sd

    def inflated(self, factor: float) -> Self:
        wider = self.mixtures.inflated(factor)
        sds = tuple(sd * factor for sd in self.sds)
        return (
            self if factor == 1 else type(self)(self.weights, tuple(wider.means[0].tolist()), sds)
        )

    def log_density(self, x: Array) -> Array:
        return self.mixtures.log_density(x)

    def landmarks(self) -> tuple[Array, Array]:
        return np.array(self.means), np.array(self.sds)

    def cdf(self, value: Array) -> Array:
        return self.mixtures.cdf(value)

    def quantile(self, chance: Array) -> Array:
        return self.mixtures.quantile(chance)


type Prior = Flat | Family

PRIORS: tuple[type[Prior], ...] = (
    Normal,
    Flat,
    StudentT,
    Cauchy,
    Gamma,
    Exponential,
    LogNormal,
    Beta,
    NormalMixture,
)
