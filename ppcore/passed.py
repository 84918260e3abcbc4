"""A prior taken out of a chain, to be used by a study that the chain has not yet seen."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppcore.errors import InputError
from ppcore.families import Normal
from ppcore.likelihoods import Estimate
from ppcore.numerics import Array
from ppcore.scales import IDENTITY, Scale
from ppcore.summaries import Distribution, probabilities

MOST_VAGUE = 0.9
_FAN = np.sinh(np.linspace(-9, 9, 4801)) / 2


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
    """A chain's next prior, with `vague_share` of it moved to a vague normal about its median.

    `reporting` maps the analysis scale to that of `distribution`.
    """

    distribution: Distribution
    reporting: Scale
    vague_share: float = 0.0
    least_vague_sd: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.vague_share <= MOST_VAGUE:
            raise InputError(f"The vague share must be from 0 to {MOST_VAGUE:g}.")

    @cached_property
    def _core(self) -> Normal:
        ends = np.clip(
            self.distribution.summaries(0.6827)[0, 2:],
            self.reporting.low + 1e-300,
            self.reporting.high - 1e-16,
        )
        median, lower, upper = self.reporting.from_display(ends).tolist()
        return Normal(median, (upper - lower) / 2)

    @cached_property
    def vague(self) -> Normal:
        return Normal(self._core.mean, max(self.least_vague_sd, 5 * self._core.sd))

    @cached_property
    def prior(self) -> Gridded:
        """The whole prior, on the analysis scale."""
        return self._on(self._core.mean + self._core.sd * _FAN)

    def _on(self, nodes: Array) -> Gridded:
        slope = np.exp(np.minimum(self.reporting.log_slope(nodes), 150))
        passed = self.distribution.pdf(self.reporting.to_display(nodes)) * slope
        return Gridded(
            nodes, (1 - self.vague_share) * passed + self.vague_share * self.vague.pdf(nodes)
        )

    def read(
        self, likelihood: Estimate, weight: float, scale: Scale
    ) -> tuple[Gridded, Gridded, float]:
        """Return the prior and a study's posterior, and the predictive position of its estimate."""
        prior = self._on(np.union1d(self.prior.nodes, likelihood.estimate + likelihood.se * _FAN))
        with np.errstate(divide="ignore"):
            heights = np.log(prior.density) + weight * likelihood.log(prior.nodes)
        posterior = Gridded(prior.nodes, np.exp(heights - heights.max()), scale)
        position = (
            prior.masses @ likelihood.chance_below(prior.nodes)
            if any(likelihood.closed)
            else np.nan
        )
        return Gridded(prior.nodes, prior.density, scale), posterior, float(position)
