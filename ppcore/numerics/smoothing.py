"""Convolve log curves with normals of any width: m(μ, τ) = ∫ L(θ) Normal(θ; μ, τ²) dθ.

Curves come standardised to centre 0 and spread 1. Variances add, so each width is reached from
the one before by a kernel narrower than the curve has already become. That keeps a short
Gauss-Hermite rule accurate for skewed, flat-sided and many-peaked curves alike.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.special import erfcx, ndtr

from ppcore.numerics import Array, Flags, log_sum
from ppcore.numerics.splines import Spline, cubic_weights

POSITIONS = 2 * np.sinh(np.arange(-32, 33) / 8)  # μ / √(1 + τ²)
_CEILING = 5.0
_STENCIL = 5  # positions to either side: more than a spline's piece depends on
_FAR = 1e12
_STEP = 0.25  # in asinh τ
_WIDTHS = np.sinh(_STEP * np.arange(30))
_POINTS, _WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
_LOG_WEIGHTS = np.log(_WEIGHTS / _WEIGHTS.sum()) + _POINTS**2 / 2


class SmoothingTable:
    """m for some log curves, which are given at `POSITIONS` and peak at 0.

    It holds the log of the depth below a ceiling. That is smooth in τ, though a tail that is a
    cliff at τ = 0 softens fast. Widths are added when first needed.
    """

    def __init__(self, log_curves: Array, open_ended: Flags) -> None:
        self._closed, self._known = ~open_ended[:, None], (log_curves, _depths([log_curves]))

    def _up_to(self, last: int) -> Array:
        widest, table = self._known
        if table.shape[1] <= last:
            rows = []
            for before, after in pairwise(_WIDTHS[table.shape[1] - 1 : last + 1]):
                scale = np.hypot(1, before)
                targets = POSITIONS * np.hypot(1, after) / scale
                rows.append(widest := _smooth(widest, targets, (after**2 - before**2) / scale**2))
            self._known = widest, (table := np.concatenate([table, _depths(rows)], axis=1))
        return table[:, : last + 1]

    def __call__(self, mu: Array, tau: Array) -> Array:
        """Interpolate log m at each curve's own `mu` and `tau`: shape (curves, taus, mus).

        `mu` can have that shape too. Past the last width a curve keeps its shape; unless it is
        open-ended, it thins out as 1/τ.
        """
        place = np.minimum(np.arcsinh(tau) / _STEP, len(_WIDTHS) - 1)
        table = self._up_to(min(int(place.max()) + 2, len(_WIDTHS) - 1))
        weights = cubic_weights(place + 1, table.shape[1] + 1)
        weights[..., 2] += weights[..., 0]  # m is even in τ
        scale = np.hypot(1, tau)
        positions = (mu if mu.ndim == 3 else mu[:, None]) / scale[..., None]
        start, stop = POSITIONS.searchsorted([positions.min(), positions.max()]).tolist()
        near = slice(max(start - _STENCIL, 0), stop + _STENCIL)
        thinning = np.log(np.maximum(scale / np.hypot(1, _WIDTHS[-1]), 1)) * self._closed
        rows = (_CEILING - thinning)[..., None] - np.exp(weights[..., 1:] @ table[..., near])
        spline = Spline(POSITIONS[near], rows.reshape(tau.size, -1))
        return spline(positions.reshape(tau.size, -1)).reshape(positions.shape)


def _depths(rows: list[Array]) -> Array:
    return np.log(_CEILING - np.stack(rows, axis=1))


def fanned(evaluate: Callable[[Array], Array], x: Array, fewest: int) -> Array:
    """Interpolate log m at each row of `x` from a few nodes that span it, evenly in asinh.

    `evaluate` and the result have the axes (rows, any, points). It is the depth's logarithm that
    is interpolated, since a cubic through a steep tail would overshoot the peak.
    """
    places = np.arcsinh(x)
    low = places.min(axis=1, keepdims=True) - 1e-3
    extent = places.max(axis=1, keepdims=True) + 1e-3 - low
    count = max(fewest, int(extent.max() / 0.2) + 2)
    depths = np.log(_CEILING - evaluate(np.sinh(low + extent * np.linspace(0, 1, count))))
    found = depths @ cubic_weights((places - low) * ((count - 1) / extent), count).mT
    return np.subtract(_CEILING, np.exp(found, out=found), out=found)


def in_one_step(curve: Spline, mu: Array, tau: Array) -> Array:
    """Return log m from a single curve itself, with shape (taus, mus).

    The table drifts far out in a tail. There the integrand is nearly normal, so one step is exact.
    """
    variance = tau[:, None] ** 2
    shifted = np.maximum.accumulate(curve.nodes - variance * curve.slopes, axis=1)
    peak = np.array([np.interp(mu, row, curve.nodes) for row in shifted])
    return _about_peak(curve, peak, mu, variance, steps=3)


def has_cliff(log_curve: Array) -> bool:
    """Say whether a curve steepens too suddenly for a cubic, or for Gauss-Hermite quadrature."""
    drops = np.abs(np.diff(log_curve))
    steeper, gentler = np.maximum(drops[1:], drops[:-1]), np.minimum(drops[1:], drops[:-1])
    return bool(((steeper > 4 * gentler + 1) & (log_curve[1:-1] > -1000)).any())


def by_segments(nodes: Array, log_curve: Array, mu: Array, tau: Array) -> Array:
    """Return log m for a curve of any shape, with shape (taus, mus). It is slow.

    The log curve is taken as straight between nodes, where the integral has a closed form. That is
    written with erfcx, and from the segment's higher end, so that nothing large cancels.
    """
    slopes = np.diff(log_curve) / np.diff(nodes)
    slopes = np.r_[max(slopes[0], 0), slopes, min(slopes[-1], 0)]
    log_curve = np.r_[log_curve[0] - _FAR * slopes[0], log_curve, log_curve[-1] + _FAR * slopes[-1]]
    gaps = np.r_[nodes[0] - _FAR, nodes, nodes[-1] + _FAR] - mu[:, None]
    rows = []
    for sd in tau:
        z = gaps / sd
        log_integrand = log_curve - z**2 / 2
        start, stop = z[:, :-1] - slopes * sd, z[:, 1:] - slopes * sd  # from the integrand's peak
        first, last = (
            at_end + np.log(erfcx(np.abs(end) / np.sqrt(2)) / 2)
            for at_end, end in ((log_integrand[:, :-1], start), (log_integrand[:, 1:], stop))
        )
        terms = np.maximum(first, last) + np.log(1e-300 - np.expm1(-np.abs(first - last)))
        row, inside = np.nonzero((start < 0) & (stop > 0))
        near = inside + (np.abs(gaps[row, inside + 1]) < np.abs(gaps[row, inside]))
        peak = log_curve[near] + slopes[inside] * (slopes[inside] * sd**2 / 2 - gaps[row, near])
        mass = ndtr(stop[row, inside]) - ndtr(start[row, inside])
        terms[row, inside] = peak + np.log(mass + 1e-300)
        rows.append(log_sum(terms))
    return np.array(rows)


def _smooth(values: Array, targets: Array, variance: float) -> Array:
    """One step of adaptive Gauss-Hermite quadrature, centred on each integrand's peak."""
    spline = Spline(POSITIONS, values)
    # The integrand for target μ peaks at θ where μ = θ - variance · slope(θ): invert that map.
    target_of_peak = np.arcsinh(POSITIONS - variance * spline.slopes)
    middle = len(POSITIONS) // 2
    target_of_peak[:, middle:] = np.maximum.accumulate(target_of_peak[:, middle:], axis=1)
    target_of_peak[:, middle::-1] = np.minimum.accumulate(target_of_peak[:, middle::-1], axis=1)
    inside = np.clip(np.arcsinh(targets), target_of_peak[:, :1], target_of_peak[:, -1:])
    apart = 200.0 * np.arange(len(values))[:, None]  # lets one call interpolate every row
    peak = np.interp(
        inside + apart, (target_of_peak + apart).ravel(), np.tile(POSITIONS, len(values))
    )

    return _about_peak(spline, peak, targets, variance, steps=1)


def _about_peak(
    spline: Spline, peak: Array, targets: Array, variance: Array | float, steps: int
) -> Array:
    """Close in on each integrand's peak by Newton's method, then integrate around it."""
    for _ in range(steps):
        slope, curvature = spline.derivatives(peak)
        precision = 1 / variance + np.maximum(-curvature, 0)
        peak = peak + (slope + (targets - peak) / variance) / precision
    theta = peak[:, None] + _POINTS[:, None] / np.sqrt(precision)[:, None]
    spread = 2 * np.asarray(variance)[..., None]
    terms = spline(theta) - (theta - targets) ** 2 / spread + _LOG_WEIGHTS[:, None]
    return log_sum(terms, axis=1) - 0.5 * np.log(precision * variance)
