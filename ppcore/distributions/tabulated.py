"""Distributions of any shape, held as a log density on nodes."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ppcore.distributions import Batch
from ppcore.distributions.scales import IDENTITY, Scale
from ppcore.errors import TooExtremeError
from ppcore.numerics import Array, Flags, grids, running_total
from ppcore.numerics.splines import Spline

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(4)
_POINTS, _WEIGHTS = (_POINTS + 1) / 2, _WEIGHTS / 2


_OVERSHOOT = 20.0  # in log units: a spline that misses its peak by this much is not resolved


class Tabulated(Batch):
    """Densities of an unbounded x, one a row, reported as `scale.to_display(x)`.

    The rows need not be normalised: `log_mass` holds their integrals. `heavy` marks rows that stand
    for a distribution with infinite variance.
    """

    def __init__(
        self, nodes: Array, log_density: Array, scale: Scale = IDENTITY, heavy: Flags | bool = False
    ) -> None:
        log_density = np.atleast_2d(log_density)
        top = log_density.max(axis=1)
        self.nodes, self.scale, self.heavy = nodes, scale, heavy
        self._spline = Spline(nodes, log_density - top[:, None])
        step = np.diff(nodes)
        self._points = (nodes[:-1] + _POINTS[:, None] * step)[:, None]
        inside = self._spline.inside_cells(_POINTS)
        if not (np.abs(inside.max(axis=(0, 2))) < _OVERSHOOT).all():
            raise TooExtremeError
        masses = np.exp(inside) * (_WEIGHTS[:, None] * step)[:, None]
        self._total = masses.sum(axis=(0, 2))
        self._masses = masses / self._total[:, None]
        self.log_mass = np.log(self._total) + top

    @classmethod
    def of(
        cls,
        log_density: Callable[[Array], Array],
        landmarks: tuple[Array, Array],
        scale: Scale = IDENTITY,
        fine: bool = False,
    ) -> "Tabulated":
        """Tabulate one density, given the centres and widths of its features.

        `fine` doubles the nodes, for a result whose error would be passed on.
        """
        nodes, values = grids.adapt(log_density, grids.around(*landmarks))
        if fine:
            values = log_density(nodes := np.union1d(nodes, (nodes[1:] + nodes[:-1]) / 2))
        return cls(nodes, values, scale)

    @cached_property
    def _cumulative(self) -> Array:
        return running_total(self._masses.sum(axis=0).T).T

    @cached_property
    def mean(self) -> Array:
        return (self._masses * self.scale.to_display(self._points)).sum(axis=(0, 2))

    def central_moment(self, order: int) -> Array:
        gap = self.scale.to_display(self._points) - self.mean[:, None]
        return (self._masses * gap**order).sum(axis=(0, 2))

    @property
    def sd(self) -> Array:
        return np.where(self.heavy, np.inf, np.sqrt(self.central_moment(2)))

    def quantiles(self, chances: Array) -> Array:
        return self.scale.to_display(self._quantiles(chances))

    def expectation(self, function: Callable[[Array], Array]) -> float:
        """Average a function of x over a single row."""
        return float((self._masses * function(self._points)).sum())

    @property
    def information(self) -> float:
        """A single row's mean squared slope of the log density."""
        return self.expectation(lambda x: self._spline.derivatives(x)[0] ** 2)

    def inflated(self, factor: float) -> "Tabulated":
        nodes = self.mean + factor * (self.nodes - self.mean)
        return Tabulated(nodes, self._spline.values, heavy=self.heavy)

    def log_density(self, x: Array) -> Array:
        """Evaluate a single row's normalised log density of x."""
        return self._spline(x) - np.log(self._total[0])

    def log_densities(self, value: float) -> Array:
        x = np.full((len(self._total), 1), self.scale.from_display(value))
        return self._spline(x)[:, 0] - np.log(self._total)

    def landmarks(self) -> tuple[Array, Array]:
        lower, upper = self._quantiles(np.array([0.16, 0.84]))[0]
        return np.array([lower + upper]) / 2, np.array([upper - lower]) / 2

    def cdf(self, value: Array) -> Array:
        return self._cdfs(value)[0]

    def chances_below(self, value: float) -> Array:
        return self._cdfs(np.array([value]))[:, 0]

    def _cdfs(self, value: Array) -> Array:
        """Evaluate every row's CDF: shape (rows, values)."""
        x = np.clip(self._unbounded(value), self.nodes[0], self.nodes[-1])
        cell = np.clip(np.searchsorted(self.nodes, x) - 1, 0, None)
        start, stop = (np.tile(each, (len(self._total), 1)) for each in (self.nodes[cell], x))
        return np.minimum(self._cumulative[:, cell] + self._mass_between(start, stop), 1)

    def _unbounded(self, value: Array) -> Array:
        with np.errstate(divide="ignore"):
            return self.scale.from_display(np.clip(value, self.scale.low, self.scale.high))

    def _mass_between(self, start: Array, stop: Array) -> Array:
        """Integrate within one cell; `stop` has shape (rows, points)."""
        span = stop - start
        densities = np.exp(self._spline(start[..., None] + span[..., None] * _POINTS))
        return densities @ _WEIGHTS * span / self._total[:, None]

    def _quantiles(self, chances: Array) -> Array:
        if len(self._total) == 1:
            cell = np.searchsorted(self._cumulative[0], chances)[None] - 1
        else:
            cell = (self._cumulative[:, None] < chances[:, None]).sum(axis=2) - 1
        below = np.take_along_axis(self._cumulative, cell, axis=1)
        above = np.take_along_axis(self._cumulative, cell + 1, axis=1)
        start, stop = self.nodes[cell], self.nodes[cell + 1]
        x = start + (stop - start) * (chances - below) / (above - below)
        for _ in range(4):
            miss = below + self._mass_between(start, x) - chances
            density = np.exp(self._spline(x)) / self._total[:, None]
            x = np.clip(x - miss / (density + 1e-200), start, stop)
        return x
