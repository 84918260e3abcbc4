"""A prior taken out of a chain, to be used by a study that the chain has not yet seen."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ppcore.distributions import Distribution
from ppcore.distributions.families import Normal
from ppcore.distributions.scales import IDENTITY, Scale
from ppcore.distributions.tabulated import Tabulated
from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ppcore.numerics import Array
from ppcore.numerics.splines import Spline

_CELLS = 4800


def fan(widths: int = 1) -> Array:
    """Return nodes in SDs: dense near 0, and out to 4,000 or, with more `widths`, far beyond."""
    return np.sinh(widths * np.linspace(-9, 9, widths * _CELLS + 1)) / 2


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
        masses = self._masses(self.effects)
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
    def _nodes(self) -> Array:
        """The effects, with as many between them as a full fan would have."""
        cells = len(self.effects) - 1
        places = np.linspace(0, cells, cells * max(_CELLS // cells, 1) + 1)
        return Spline(np.arange(cells + 1.0), self.effects)(places)

    @cached_property
    def prior(self) -> Tabulated:
        """The whole prior, on the analysis scale."""
        return self._tabulated(self.effects, self.log_density, IDENTITY)

    def inflated(self, factor: float) -> "PassedPrior":
        """Multiply the SD by `factor`, keeping the mean and the shape."""
        if factor == 1:
            return self
        wider = self.prior.inflated(factor)
        return PassedPrior(wider.nodes, wider.log_density(wider.nodes), self.vague)

    def on_nodes(self, likelihood: Estimate) -> tuple[Array, Array]:
        """Return effects that resolve both this prior and a likelihood, and their masses."""
        nodes = np.union1d(self._nodes, likelihood.estimate + likelihood.se * fan())
        return nodes, self._masses(nodes)

    def read(
        self, likelihood: Estimate, weight: float, scale: Scale
    ) -> tuple[Tabulated, Tabulated]:
        """Return this prior and a study's posterior, both reported through `scale`."""
        nodes, _ = self.on_nodes(likelihood)
        log_prior = self.log_density_at(nodes)
        log_posterior = log_prior + weight * likelihood.log(nodes)
        return self._tabulated(nodes, log_prior, scale), self._tabulated(
            nodes, log_posterior, scale
        )

    def _masses(self, nodes: Array) -> Array:
        masses = np.exp(self.log_density_at(nodes) - self.log_density.max()) * np.gradient(nodes)
        return masses / masses.sum()

    def _tabulated(self, nodes: Array, log_density: Array, scale: Scale) -> Tabulated:
        return Tabulated(*usable(nodes, log_density), scale)


def usable(nodes: Array, log_density: Array) -> tuple[Array, Array]:
    """Drop nodes that would upset a spline: where the density is 0, or two nearly coincide."""
    steps = np.diff(nodes, append=np.inf)
    kept = np.isfinite(log_density) & (steps > 1e-3 * np.append(0, steps[:-1]))
    return nodes[kept], log_density[kept]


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
