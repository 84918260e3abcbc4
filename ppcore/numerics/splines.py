"""Cubic interpolation of many log densities at once.

SciPy's splines evaluate every row at the same points; here each row has its own.
"""

import numpy as np

from ppcore.numerics import Array, Indices

LOG_FLOOR = -1e30


class Spline:
    """Rows of values on shared nodes. Exact for parabolas, so exact for normal densities.

    Beyond the nodes each row continues as a parabola that never rises.
    """

    def __init__(self, nodes: Array, values: Array) -> None:
        values = np.atleast_2d(values)
        # NumPy is quick only along a long axis, so that one is made contiguous.
        by_node = len(values) > 2 * len(nodes)
        values = np.maximum(values, LOG_FLOOR, order="F" if by_node else "C")
        step = nodes[1:] - nodes[:-1]
        secant = (values[:, 1:] - values[:, :-1]) / step
        second_difference = (secant[:, 1:] - secant[:, :-1]) / (nodes[2:] - nodes[:-2])
        slope = _slopes(nodes, secant, second_difference)
        self.nodes, self.values, self.slopes = nodes, values, slope

        shape = len(values), len(nodes) + 1
        self._flat = np.zeros((4, shape[0] * shape[1]))
        self._strides = (1, shape[0]) if by_node else (shape[1], 1)
        pieces = (
            self._flat.reshape(4, *shape[::-1]).mT if by_node else self._flat.reshape(4, *shape)
        )
        pieces[0, :, 1:], pieces[0, :, 0] = values, values[:, 0]
        pieces[1, :, 1:-1] = slope[:, :-1]
        pieces[1, :, 0] = np.maximum(slope[:, 0], 0)
        pieces[1, :, -1] = np.minimum(slope[:, -1], 0)
        pieces[2, :, 1:-1] = (3 * secant - 2 * slope[:, :-1] - slope[:, 1:]) / step
        pieces[2, :, 0] = np.minimum(second_difference[:, 0], 0)
        pieces[2, :, -1] = np.minimum(second_difference[:, -1], 0)
        pieces[3, :, 1:-1] = (slope[:, :-1] + slope[:, 1:] - 2 * secant) / step**2
        self.pieces = pieces
        self.origins = np.concatenate([nodes[:1], nodes])

    def __call__(self, x: Array) -> Array:
        """Evaluate row i at `x[i]`. A single row is evaluated at all of `x`."""
        piece, offset = self._locate(x)
        c0, c1, c2, c3 = self._flat
        value = c3.take(piece)
        for coefficient in (c2, c1, c0):
            value *= offset
            value += coefficient.take(piece)
        return value

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        """Return the first and second derivatives, with `x` as in a call."""
        piece, offset = self._locate(x)
        c1, c2, c3 = self._flat[1:].take(piece, axis=1)
        return c1 + offset * (2 * c2 + 3 * c3 * offset), 2 * c2 + 6 * c3 * offset

    def inside_cells(self, fractions: Array) -> Array:
        """Evaluate at the same fractions of every cell: shape (fractions, rows, cells)."""
        c0, c1, c2, c3 = self.pieces[:, :, 1:-1]
        offset = fractions[:, None, None] * np.diff(self.nodes)
        return c0 + offset * (c1 + offset * (c2 + offset * c3))

    def _locate(self, x: Array) -> tuple[Indices, Array]:
        piece = np.searchsorted(self.nodes, x)
        offset = x - self.origins.take(piece)
        if (rows := len(self.values)) > 1:
            piece *= self._strides[1]
            piece += (np.arange(rows) * self._strides[0]).reshape(-1, *[1] * (x.ndim - 1))
        return piece, offset


def cubic_weights(places: Array, count: int) -> Array:
    """Return along a new last axis Lagrange's weights of the nodes 0, 1, …: the nearest four."""
    first = np.clip(places.astype(np.intp) - 1, 0, count - 4)
    t, weights = places - first, np.zeros((*places.shape, count))
    near, far = t * (t - 1), (t - 2) * (t - 3)
    first += np.arange(0, weights.size, count).reshape(places.shape)
    four = far * (1 - t) / 6, far * t / 2, near * (3 - t) / 2, near * (t - 2) / 6
    for k, weight in enumerate(four):
        weights.ravel()[first + k] = weight
    return weights


def _slopes(nodes: Array, secant: Array, second_difference: Array) -> Array:
    """Five-point derivatives, limited so that a steep tail cannot overshoot (Hyman's filter)."""
    step = nodes[1:] - nodes[:-1]
    slope = np.empty_like(secant, shape=(len(secant), len(nodes)))
    slope[:, 1:-1] = secant[:, 1:] - second_difference * step[1:]
    slope[:, 0] = secant[:, 0] - second_difference[:, 0] * step[0]
    slope[:, -1] = secant[:, -1] + second_difference[:, -1] * step[-1]
    third = (second_difference[:, 1:] - second_difference[:, :-1]) / (nodes[3:] - nodes[:-3])
    fourth = (third[:, 1:] - third[:, :-1]) / (nodes[4:] - nodes[:-4])
    slope[:, 2:-2] -= step[1:-2] * step[2:-1] * (third[:, 1:] - fourth * (nodes[4:] - nodes[2:-2]))

    padded = np.empty_like(secant, shape=(len(secant), len(nodes) + 3))
    padded[:, :2], padded[:, 2:-2], padded[:, -2:] = secant[:, :1], secant, secant[:, -1:]
    steady = np.zeros_like(slope, dtype=bool)
    for flags in (padded >= 0, padded <= 0):
        steady |= flags[:, :-3] & flags[:, 1:-2] & flags[:, 2:-1] & flags[:, 3:]
    before, after = padded[:, 1:-2], padded[:, 2:-1]
    limit = 3 * np.where(np.abs(before) < np.abs(after), before, after)
    steady &= (slope * np.sign(limit) < 0) | (np.abs(slope) > np.abs(limit))
    if steady.any():
        limit = limit[steady]
        slope[steady] = np.clip(slope[steady], np.minimum(limit, 0), np.maximum(limit, 0))
    return slope
