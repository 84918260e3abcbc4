"""A study is its likelihood: a normal, or a tabulated curve. Both are on the analysis scale."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from ppcore.distributions.notation import LARGEST
from ppcore.errors import InputError
from ppcore.numerics import Array, smoothing
from ppcore.numerics.splines import Spline

# Where curves are tabulated, in SEs from the estimate: densely nearby, and out to 1,800.
CURVE_NODES = 2 * np.sinh(np.arange(-180, 181) / 24)
MOST_SES_FROM_ZERO = 1e9  # past this a float cannot tell the ends of an interval apart


@dataclass(frozen=True)
class Estimate:
    """A normal likelihood: an estimate with its standard error."""

    estimate: float
    se: float

    def __post_init__(self) -> None:
        if not abs(self.estimate) <= LARGEST:
            raise InputError(f"The estimate must be a finite number; got {self.estimate:g}.")
        if not 1 / LARGEST <= self.se <= LARGEST:
            raise InputError(f"The standard error must be finite and above 0; got {self.se:g}.")
        if abs(self.estimate) > MOST_SES_FROM_ZERO * self.se:
            raise InputError(
                f"The standard error, {self.se:g}, is under a billionth of the estimate. "
                "Check both numbers."
            )

    @property
    def closed(self) -> tuple[bool, bool]:
        """Whether the likelihood rules out very low and very high effects."""
        return True, True

    def log(self, effect: Array) -> Array:
        """Return the log likelihood, which is 0 at its peak."""
        return -0.5 * ((effect - self.estimate) / self.se) ** 2

    def as_normal(self) -> "Estimate":
        return Estimate(self.estimate, self.se)

    def mirrored(self) -> "Estimate":
        """Return the likelihood of minus the effect."""
        return Estimate(-self.estimate, self.se)

    def chance_below(self, effect: Array) -> Array:
        """Return the chance of an estimate at or below this one, given the true effect."""
        return ndtr((self.estimate - effect) / self.se)

    def interval(self, level: float) -> tuple[float, float, float]:
        """Return the best-supported effect and the ends of its confidence interval."""
        half = float(ndtri((1 + level) / 2)) * self.se
        return self.estimate, self.estimate - half, self.estimate + half


@dataclass(frozen=True)
class Curve(Estimate):
    """A likelihood of any shape. `estimate` and `se` are its normal approximation.

    `table` holds the log likelihood at `CURVE_NODES` as bytes, so that curves compare by value.
    """

    table: bytes = field(repr=False)

    @classmethod
    def of(cls, log_likelihood: Callable[[Array], Array], near: Estimate) -> "Curve":
        """Tabulate a function, given a rough normal approximation to place the nodes by."""
        values = log_likelihood(near.estimate + near.se * CURVE_NODES)
        # Keeps a doubly exponential tail within what a cubic can follow, and still negligible.
        values = np.maximum(values - _peak_value(values), -1e4 * (1 + CURVE_NODES**2))
        return cls(near.estimate, near.se, values.tobytes())

    @property
    def values(self) -> Array:
        return np.frombuffer(self.table)

    @cached_property
    def _spline(self) -> Spline:
        return Spline(CURVE_NODES, self.values)

    @cached_property
    def closed(self) -> tuple[bool, bool]:
        return bool(self.values[0] < -10), bool(self.values[-1] < -10)

    @cached_property
    def has_cliff(self) -> bool:
        return smoothing.has_cliff(self.values)

    @cached_property
    def peak(self) -> float:
        """The best-supported effect: infinite if the curve is flat on one side."""
        if not all(self.closed):
            return (math.inf if self.closed[0] else -math.inf) if any(self.closed) else math.nan
        best = int(self.values.argmax())
        near = slice(best - 1, best + 2)
        quadratic, slope, _ = np.polyfit(CURVE_NODES[near], self.values[near], 2)
        return self.estimate - self.se * float(slope / (2 * quadratic))

    def log(self, effect: Array) -> Array:
        return self._spline((effect - self.estimate) / self.se)

    def mirrored(self) -> "Curve":
        return Curve(-self.estimate, self.se, self.values[::-1].tobytes())

    def chance_below(self, effect: Array) -> Array:
        """From the signed root of the likelihood ratio; the mid-p if no result is more extreme."""
        drop = np.maximum(-self.log(effect), 0)
        if all(self.closed):
            return ndtr(np.sign(self.peak - effect) * np.sqrt(2 * drop))
        return 1 - np.exp(-drop) / 2 if self.closed[0] else np.exp(-drop) / 2

    def interval(self, level: float) -> tuple[float, float, float]:
        """Return the peak and the likelihood-ratio interval, infinite on a flat side."""
        root, cut = np.sqrt(-2 * self.values), float(ndtri((1 + level) / 2))
        inside = np.flatnonzero(root <= cut)
        ends = [-math.inf, math.inf]
        for side, pair in enumerate(([inside[0], inside[0] - 1], [inside[-1], inside[-1] + 1])):
            if self.closed[side]:
                end = float(np.interp(cut, root[pair], CURVE_NODES[pair]))
                ends[side] = self.estimate + self.se * end
        return self.peak, ends[0], ends[1]


def _peak_value(values: Array) -> float:
    """Return the peak of a tabulated curve, which usually lies between two nodes."""
    best = int(values.argmax())
    if not 0 < best < len(values) - 1:
        return float(values[best])
    before, top, after = values[best - 1 : best + 2].tolist()
    gain = (after - before) ** 2 / (8 * (2 * top - before - after))
    return top + gain if gain < 0.05 else top  # beside a cliff, a parabola overshoots


def uninformative(near: Estimate) -> Curve:
    """Return the flat likelihood of a study that says nothing about the effect."""
    return Curve.of(np.zeros_like, near)
