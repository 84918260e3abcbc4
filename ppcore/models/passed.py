"""A prior taken out of a chain, to be used by a study that the chain has not yet seen."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ppcore.distributions.families import Normal
from ppcore.distributions.scales import IDENTITY, Scale
from ppcore.distributions.summaries import Distribution, probabilities
from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ppcore.numerics import Array
from ppcore.numerics.splines import Spline

_CELLS = 4800


def fan(widths: int = 1) -> Array:
    """Return nodes in SDs: dense near 0, and out to 4,000 or, with more `widths`, far beyond."""
    return np.sinh(widths * np.linspace(-9, 9, widths * _CELLS + 1)) / 2


@dataclass(frozen=True, eq=False)
class Gridded:
    """A density on fine nodes of the analysis scale, reported through `scale`."""

    nodes: Array
    density: Array
    scale: Scale = IDENTITY

    @cached_property
    def masses(self) -> Array:
        masses = self.density * np.gradient(self.nodes)
        return masses / masses.sum()

    @cached_property
    def _cumulative(self) -> Array:
        cells = (self.density[1:] + self.density[:-1]) * np.diff(self.nodes)
        return np.append(0, np.cumsum(cells)) / cells.sum()

    def quantile(self, chance: Array) -> Array:
        return self.scale.to_display(np.interp(chance, self._cumulative, self.nodes))

    def summaries(self, level: float) -> Array:
        values = self.scale.to_display(self.nodes)
        mean = self.masses @ values
        sd = np.sqrt(self.masses @ (values - mean) ** 2)
        return np.array([[mean, sd, *self.quantile(probabilities(level))]])

    def cdf(self, value: Array) -> Array:
        return np.interp(value, self.scale.to_display(self.nodes), self._cumulative)

    def pdf(self, value: Array) -> Array:
        x = self.scale.from_display(value)
        height = np.interp(x, self.nodes, self.density) / np.trapezoid(self.density, self.nodes)
        return height * np.exp(-self.scale.log_slope(x))


@dataclass(frozen=True, eq=False)
class PassedPrior:
    """A prior as plain numbers: its log density at increasing effects on the analysis scale.

    Between the effects it is a cubic spline. `vague` is the normal that was mixed into it.
    """

    effects: Array
    log_density: Array
    vague: Normal

    @classmethod
    def of(cls, passed: Distribution, reporting: Scale, vague_share: float, vague: Normal) -> Self:
        """Tabulate a chain's next prior, with `vague_share` of it moved to `vague`."""
        core = core_of(passed, reporting)
        reach = math.asinh(20 * vague.sd / core.sd) if vague_share else 0
        effects = core.mean + core.sd * fan(max(math.ceil(reach / 9), 1))
        density = mixed_density(passed, reporting, vague_share, vague, effects)
        possible = density > 1e-300
        return cls(effects[possible], np.log(density[possible]), vague)

    def thinned(self) -> Self:
        """Return the same prior, to a millionth, in few enough numbers to store."""
        masses = self._on(self.effects).masses
        for step in (12, 6, 3, 2):
            table = self.effects[::step], self.log_density[::step].round(8)
            miss = Spline(*table)(self.effects) - self.log_density
            if masses @ np.minimum(np.abs(miss), 1) < 1e-6:
                return type(self)(*table, self.vague)
        return self

    def as_json(self) -> dict[str, Any]:
        return {
            "effects": self.effects.tolist(),
            "log_density": self.log_density.tolist(),
            "vague": [self.vague.mean, self.vague.sd],
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        effects, log_density = np.array([stored["effects"], stored["log_density"]], dtype=float)
        if not (effects.ndim == 1 and len(effects) >= 9 and (np.diff(effects) > 0).all()):
            raise InputError("A locked prior needs its log density at 9 or more rising effects.")
        return cls(effects, log_density, Normal(*stored["vague"]))

    @cached_property
    def log_density_at(self) -> Callable[[Array], Array]:
        return Spline(self.effects, self.log_density)

    @cached_property
    def prior(self) -> Gridded:
        """The whole prior, on nodes that are fine enough for the trapezoid rule."""
        cells = len(self.effects) - 1
        places = np.linspace(0, cells, cells * max(_CELLS // cells, 1) + 1)
        return self._on(Spline(np.arange(cells + 1.0), self.effects)(places))

    def _on(self, nodes: Array) -> Gridded:
        return Gridded(nodes, np.exp(self.log_density_at(nodes) - self.log_density.max()))

    def inflated(self, factor: float) -> "PassedPrior":
        """Multiply the SD by `factor`, keeping the mean and the shape."""
        if factor == 1:
            return self
        mean, possible = self.prior.masses @ self.prior.nodes, np.isfinite(self.log_density)
        effects = mean + factor * (self.effects[possible] - mean)
        return PassedPrior(effects, self.log_density[possible] - math.log(factor), self.vague)

    def on_nodes(self, likelihood: Estimate) -> tuple[Array, Array]:
        """Return effects that resolve both this prior and a likelihood, and their masses."""
        prior = self._on(np.union1d(self.prior.nodes, likelihood.estimate + likelihood.se * fan()))
        return prior.nodes, prior.masses

    def read(self, likelihood: Estimate, weight: float, scale: Scale) -> tuple[Gridded, Gridded]:
        """Return this prior and a study's posterior, both reported through `scale`."""
        nodes, _ = self.on_nodes(likelihood)
        log_prior = self.log_density_at(nodes)
        prior, posterior = (
            Gridded(nodes, np.exp(each - each.max()), scale)
            for each in (log_prior, log_prior + weight * likelihood.log(nodes))
        )
        return prior, posterior


def mixed_density(
    passed: Distribution, reporting: Scale, vague_share: float, vague: Normal, effects: Array
) -> Array:
    """Evaluate on the analysis scale a prior that has `vague_share` of it moved to `vague`."""
    slope = np.exp(np.minimum(reporting.log_slope(effects), 150))
    density = passed.pdf(reporting.to_display(effects)) * slope
    return (1 - vague_share) * density + vague_share * vague.pdf(effects)


def core_of(passed: Distribution, reporting: Scale) -> Normal:
    """Return the normal with a prior's median and central 68%, on the analysis scale."""
    ends = np.clip(passed.summaries(0.6827)[0, 2:], reporting.low + 1e-300, reporting.high - 1e-16)
    median, lower, upper = reporting.from_display(ends).tolist()
    return Normal(median, (upper - lower) / 2)
