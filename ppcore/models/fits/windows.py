"""The part of a grid of (τ, μ) where a long chain's later states can have any mass."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppcore.models.fits.random_normal import RandomNormal
from ppcore.numerics import Array, Flags

_WHOLE_UNTIL = 32  # studies
_CLEAR = 25.0  # in log units: how far a density must have fallen at a window's edge
_FALL = 5.0  # in log units a node, beyond that edge
_SPARE = 3  # nodes


class Stretch(NamedTuple):
    """The nodes from `start` up to `stop`, of so many on one axis."""

    start: int
    stop: int
    size: int

    @classmethod
    def holding(cls, nodes: Array, low: float, high: float) -> "Stretch":
        start, stop = np.searchsorted(nodes, [low, high]).tolist()
        return cls(max(start - _SPARE, 0), min(stop + _SPARE, len(nodes)), len(nodes))

    @property
    def part(self) -> slice:
        return slice(self.start, self.stop)

    def filled(self, logs: Array, axis: int = -1) -> Array:
        """Continue log densities over the whole axis, ever lower."""
        if self.stop - self.start == self.size:
            return logs
        nearest = np.clip(places := np.arange(self.size), self.start, self.stop - 1)
        falls = _FALL * np.abs(places - nearest).reshape(-1, *[1] * (-1 - axis))
        return logs.take(nearest - self.start, axis) - falls

    def holds(self, logs: Array) -> Flags:
        """Say whether each row has died away at the edges, but for those of the whole axis."""
        edges = [0] * (self.start > 0) + [-1] * (self.stop < self.size)
        return logs[:, edges].max(axis=1, initial=-np.inf) < logs.max(axis=1) - _CLEAR


class Window(NamedTuple):
    taus: Stretch
    mus: Stretch

    def filled(self, joint: Array) -> Array:
        return self.taus.filled(self.mus.filled(joint), -2)


def windows(
    pilot: RandomNormal, log_tau: Array, mu: Array, firsts: Sequence[int], depth: float
) -> list[Window]:
    """Return for each of some states the window that holds it and all later ones.

    It reaches `depth` below the pilot's peak, and further in a long chain, whose pilot errs more.
    """
    depths = depth * (1 + np.arange(len(pilot.means)) / 2000)[:, None]
    room = depths + pilot.log_posterior - pilot.log_posterior.max(axis=1, keepdims=True)
    reach = np.sqrt(2 * np.maximum(room, 0) * pilot.variances)
    ends = [pilot.log_tau, -pilot.log_tau, pilot.means - reach, -pilot.means - reach]
    least = np.array([np.where(room > 0, each, np.inf).min(axis=1) for each in ends])
    least = np.minimum.accumulate(least[:, ::-1], axis=1)[:, ::-1]
    least[:, :_WHOLE_UNTIL] = -np.inf
    return [
        Window(Stretch.holding(log_tau, low, -high), Stretch.holding(mu, left, -right))
        for low, high, left, right in least[:, list(firsts)].T.tolist()
    ]
