"""Weighted curves, averaged over Normal(μ, τ²) on their own scales."""

from functools import lru_cache

import numpy as np

from ppcore.likelihoods import CURVE_NODES, Curve
from ppcore.numerics import Array, smoothing
from ppcore.numerics.splines import Spline

type Curves = tuple[tuple[Curve, float], ...]  # each with its weight


def by_segments(curve: Curve, weight: float, mu: Array, tau: Array) -> Array:
    nodes = curve.estimate + curve.se * CURVE_NODES
    return smoothing.by_segments(nodes, weight * curve.values, mu, tau)


def weighted_spline(curves: Curves) -> Spline:
    return Spline(CURVE_NODES, np.array([weight * curve.values for curve, weight in curves]))


class Smoothed:
    """The table of some curves, each standardised by its own centre and spread.

    The centre is where the curvature is greatest among high values: a peak, or a plateau's edge.
    """

    def __init__(self, curves: Curves) -> None:
        spline = weighted_spline(curves)
        curvature = -np.gradient(spline.slopes, CURVE_NODES, axis=1)
        most_curved = (curvature / (1.5 - spline.values) ** 2).argmax(axis=1)[:, None]
        centres = CURVE_NODES[most_curved]
        spreads = np.take_along_axis(curvature, most_curved, axis=1) ** -0.5
        self._table = smoothing.SmoothingTable(
            spline(centres + spreads * smoothing.POSITIONS),
            np.array([not all(curve.closed) for curve, _ in curves]),
        )
        estimates, ses = np.array([[[c.estimate], [c.se]] for c, _ in curves]).swapaxes(0, 1)
        self._centres, self._spreads = estimates + ses * centres, ses * spreads

    def __call__(self, mu: Array, tau: Array) -> Array:
        shape = (-1, *[1] * (mu.ndim - 1))
        standard = (mu - self._centres.reshape(shape)) / self._spreads.reshape(shape)
        return self._table(standard, tau / self._spreads)


smoothed = lru_cache(maxsize=200)(Smoothed)  # a slider changes one block at most
