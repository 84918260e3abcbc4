"""Quadrature nodes that follow the densities they must integrate.

A log density with curvature c is locally a normal with SD 1/√c. Nodes are placed a fixed fraction
of that SD apart wherever some density has mass, and spread out geometrically elsewhere.
"""

from collections.abc import Callable

import numpy as np

from ppcore.errors import TooExtremeError
from ppcore.numerics import Array, Flags
from ppcore.numerics.splines import LOG_FLOOR

SPACING = 0.5  # between nodes, in local SDs
SLACK = 1.4  # how much wider than that a spacing may be before it is refined
GROWTH = 0.2  # most that the spacing grows from one node to the next
NEGLIGIBLE = 14.0  # a density this far below its peak, in log units, needs no nodes
MAX_PASSES = 30
_BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16
_MOST_NODES = 100_000
_ROUGHEST = 0.01  # rounding error of a log density that is still usable
REACH = 1e4  # in spreads: far enough for the variance of a Student-t with 3 degrees of freedom


def around(centres: Array, spreads: Array) -> Array:
    """Return first-guess nodes for a density whose features lie at `centres`."""
    low, high = (centres - REACH * spreads).min(), (centres + REACH * spreads).max()
    fans = []
    for centre, spread in zip(centres, spreads, strict=True):
        scale = 0.8 * SPACING * spread / GROWTH
        start, stop = np.arcsinh((low - centre) / scale), np.arcsinh((high - centre) / scale)
        count = int((stop - start) / (0.8 * GROWTH)) + 2
        fans.append(centre + scale * np.sinh(np.linspace(start, stop, count)))
    if len(fans) == 1:
        return fans[0]
    nodes = np.unique(np.concatenate(fans))
    needed = 0.8 * np.hypot(SPACING * spreads, GROWTH * (nodes[:, None] - centres)).min(axis=1)
    return respace(nodes, needed)


def curvature_to_resolve(
    nodes: Array, log_density: Array, log_deficit: Array | float = 0.0
) -> Array:
    """Return at each node the curvature to resolve, over all rows; -inf where none has mass.

    `log_deficit` says how far each row as a whole lies below the rows that matter.
    """
    values = np.maximum(np.atleast_2d(log_density), LOG_FLOOR)
    secant = (values[:, 1:] - values[:, :-1]) / (nodes[1:] - nodes[:-1])
    span = nodes[2:] - nodes[:-2]
    # Curvature that rounding could explain is left out, or the nodes would chase it for ever.
    turn = np.abs(secant[:, 1:] - secant[:, :-1]) - 16 * rounding(values) / span
    curvature = np.maximum(turn, 0) * (2 / span)
    # A peak can hide between nodes, so a node counts as high if a neighbour is.
    nearby = np.maximum(np.maximum(values[:, :-2], values[:, 2:]), values[:, 1:-1])
    drop = (values.max(axis=1) + log_deficit)[:, None] - nearby
    largest = np.full(len(nodes), -np.inf)
    largest[1:-1] = np.where(drop < NEGLIGIBLE, curvature / (1 + drop / 2), -np.inf).max(axis=0)
    return largest


def resolves(nodes: Array, log_density: Array) -> Flags:
    """Say for each row whether the nodes are close enough for it."""
    squares = steps(nodes) ** 2
    return np.array([(curvature_to_resolve(nodes, row) * squares).max() < 1 for row in log_density])


def refined(nodes: Array, curvatures: Array, widest: Array | float = np.inf) -> Array | None:
    """Return better nodes, or None if these resolve `curvatures`.

    `widest` bounds the spacing wherever there is mass.
    """
    massive = curvatures >= 0
    needed = np.where(
        massive, np.minimum(SPACING / np.sqrt(np.abs(curvatures) + 1e-300), widest), np.inf
    )
    current = steps(nodes)
    if (current <= SLACK * needed).all():
        return None
    # Closing in by steps keeps the fine nodes to where the mass turns out to be.
    needed = np.maximum(needed, current / 5)
    return respace(nodes, np.where(massive, np.minimum(needed, current), needed))


def adapt(
    log_density: Callable[[Array], Array], nodes: Array, widest: float = np.inf
) -> tuple[Array, Array]:
    """Refine `nodes` until they resolve every row of `log_density`. Return both."""
    for _ in range(MAX_PASSES):
        if not (np.diff(nodes) > 0).all():
            break
        values = log_density(nodes)
        better = refined(nodes, curvature_to_resolve(nodes, values), widest)
        if better is None and (rounding(values) < _ROUGHEST).all():
            return nodes, values
        if better is None or len(better) > _MOST_NODES:
            break
        nodes = better
    raise TooExtremeError


def rounding(log_density: Array) -> Array:
    """Return the rounding error of each row near its peak, in log units."""
    return np.spacing(np.abs(log_density.max(axis=-1, keepdims=True)))


def respace(nodes: Array, needed: Array, growth: float = GROWTH) -> Array:
    """Cover the same range with smoothly varying spacing no wider than `needed`."""
    ramp = growth * (nodes - nodes[np.argmin(needed)])
    spacing = np.minimum(
        np.minimum.accumulate(needed - ramp) + ramp,
        np.minimum.accumulate((needed + ramp)[::-1])[::-1] - ramp,
    )
    counts = np.concatenate([[0], np.cumsum(2 * np.diff(nodes) / (spacing[1:] + spacing[:-1]))])
    placed = np.interp(np.linspace(0, counts[-1], max(int(counts[-1]) + 2, 9)), counts, nodes)
    return smoothed(placed)


def smoothed(nodes: Array) -> Array:
    """Take the kinks out of the spacing, in place."""
    nodes[2:-2] = np.convolve(nodes, _BINOMIAL, mode="valid")
    return nodes


def subdivided(nodes: Array, parts: int) -> Array:
    return np.interp(np.arange((len(nodes) - 1) * parts + 1) / parts, np.arange(len(nodes)), nodes)


def steps(nodes: Array) -> Array:
    """Return `np.gradient` down the first axis, at a fraction of its call overhead."""
    found = np.empty_like(nodes, dtype=float)
    found[1:-1] = (nodes[2:] - nodes[:-2]) / 2
    found[0], found[-1] = nodes[1] - nodes[0], nodes[-1] - nodes[-2]
    return found


def widths(nodes: Array) -> Array:
    """Return quadrature weights: the trapezoid rule in the index, which is very accurate here."""
    weights = steps(nodes)
    finer = (8 * (nodes[3:-1] - nodes[1:-3]) - (nodes[4:] - nodes[:-4])) / 12
    weights[2:-2] = np.maximum(finer, weights[2:-2] / 2)  # a sudden gap could make it negative
    return weights
