"""A lattice of a mixed model's SDs, on which log likelihoods are smooth enough to interpolate.

Several studies can share one. Their log masses then have a row for each study.
"""

import math
from typing import NamedTuple

import numpy as np

from ppcore.numerics import Array, Indices
from ppcore.numerics.splines import Spline


class Axis(NamedTuple):
    """One SD's lattice: SD = `sampling_sd` × sinh(place), under a half-normal prior of `scale`."""

    places: Array
    sampling_sd: float
    scale: float

    @classmethod
    def spanning(cls, lowest: float, highest: float, sampling_sd: float, scale: float) -> "Axis":
        ends = np.arcsinh(np.array([lowest, highest]) / sampling_sd)
        return cls(ends, sampling_sd, scale).divided(13)

    @property
    def sds(self) -> Array:
        return self.sampling_sd * np.sinh(self.places)

    @property
    def log_prior(self) -> Array:
        return np.log(np.cosh(self.places)) - 0.5 * (self.sds / self.scale) ** 2

    def divided(self, count: int) -> "Axis":
        return self._replace(places=np.linspace(self.places[0], self.places[-1], count))

    def finer(self, people: float) -> "Axis":
        parts = math.ceil(np.ptp(self.places) * (math.sqrt(people) + 4))
        edges = np.linspace(self.places[0], self.places[-1], parts + 1)
        return self._replace(places=(edges[1:] + edges[:-1]) / 2)


def shape_of(axes: list[Axis]) -> list[int]:
    return [len(axis.places) for axis in axes]


def sds_at(axes: list[Axis]) -> Array:
    """Return the SDs at every node, with shape (nodes, axes)."""
    grids = np.meshgrid(*(axis.sds for axis in axes), indexing="ij")
    return np.column_stack([grid.ravel() for grid in grids]) if axes else np.empty((1, 0))


def log_priors(axes: list[Axis]) -> Array:
    total = np.zeros(1)
    for axis in axes:
        total = np.add.outer(total, axis.log_prior).ravel()
    return total


def _plausible(axes: list[Axis], log_mass: Array, drop: float) -> list[Indices]:
    """Return for each axis every study's first, best and last place within `drop` of its best."""
    table, spans = (log_mass + log_priors(axes)).reshape(-1, *shape_of(axes)), []
    for k, size in enumerate(shape_of(axes), 1):
        best = np.moveaxis(table, k, 1).reshape(len(table), size, -1).max(axis=2)
        near = best > best.max(axis=1, keepdims=True) - drop
        last = size - 1 - near[:, ::-1].argmax(axis=1)
        spans.append(np.array([near.argmax(axis=1), best.argmax(axis=1), last]))
    return spans


def narrowed(
    axes: list[Axis], log_mass: Array, drop: float, least: int = 5
) -> tuple[list[Axis], Indices, int]:
    """Keep the part of the lattice within `drop` of a study's best node, and at `least` so many.

    Also return which nodes those are, and the fewest places that any study has kept on an axis.
    """
    parts, fewest = [], max(shape_of(axes), default=0)
    for size, (first, best, last) in zip(
        shape_of(axes), _plausible(axes, log_mass, drop), strict=True
    ):
        if (best == size - 1).any():
            raise ArithmeticError("The SD lies beyond the lattice.")
        low = np.maximum(np.minimum(np.minimum(first, best - least // 2), size - least), 0)
        high = np.minimum(np.max([last + 1, best + least // 2 + 1, low + least], axis=0), size)
        parts.append(slice(low.min(), high.max()))
        fewest = min(fewest, int((high - low).min()))
    kept = np.arange(log_mass.shape[-1]).reshape(shape_of(axes))[tuple(parts)].ravel()
    axes = [axis._replace(places=axis.places[part]) for axis, part in zip(axes, parts, strict=True)]
    return axes, kept, fewest


def thinned(axes: list[Axis], widest: float) -> tuple[list[Axis], Indices]:
    """Keep every other place, if they are then at most `widest` apart. Also return their nodes."""
    picks = []
    for places, *_ in axes:
        close = places[2] - places[0] <= widest
        picks.append(np.unique(np.r_[0 : len(places) : 1 + close, len(places) - 1]))
    fewer = [axis._replace(places=axis.places[at]) for axis, at in zip(axes, picks, strict=True)]
    return fewer, nearest(axes, fewer)


def zoomed(axes: list[Axis], log_mass: Array, people: float, count: int) -> list[Axis]:
    """Return a lattice over just the SDs that many participants leave plausible.

    A typical study has `count` places on each axis within its own part.
    """
    fine, closer = [axis.finer(people) for axis in axes], []
    spans = _plausible(fine, refined(log_mass, axes, fine), 30)
    for axis, (places, *_), (first, _, last) in zip(axes, fine, spans, strict=True):
        low, high = np.where(first, places[first], axis.places[0]), places[last]
        shares = (high.max() - low.min()) / max((high - low).mean(), 1e-9)
        steps = max(round((count - 1) * shares), count - 1)
        closer.append(axis._replace(places=np.linspace(low.min(), high.max(), steps + 1)))
    return closer


def nearest(axes: list[Axis], others: list[Axis]) -> Indices:
    """Return for each node of `others` the nearest node of `axes`."""
    places = [
        np.abs(other.places[:, None] - axis.places).argmin(axis=1)
        for axis, other in zip(axes, others, strict=True)
    ]
    return np.arange(math.prod(shape_of(axes))).reshape(shape_of(axes))[np.ix_(*places)].ravel()


def refined(values: Array, axes: list[Axis], fine: list[Axis]) -> Array:
    """Interpolate from one lattice to another, along the last axis of `values`."""
    table = values.reshape(-1, *shape_of(axes))
    for axis, target in zip(axes, fine, strict=True):
        table, places = np.moveaxis(table, 1, -1), axis.places
        if places[0] == 0:  # the likelihood is even in each SD
            table = np.concatenate([table[..., 2:0:-1], table], axis=-1)
            places = np.concatenate([-places[2:0:-1], places])
        rows = table.reshape(-1, len(places))
        table = at_shared_points(places, rows, target.places).reshape(*table.shape[:-1], -1)
    return table.reshape(*values.shape[:-1], -1)


def at_shared_points(nodes: Array, rows: Array, points: Array) -> Array:
    """Evaluate every row's spline at the same points, as products with the powers of offsets."""
    spline = Spline(nodes, rows)
    piece = np.searchsorted(nodes, points)
    chosen, offset = piece == np.arange(len(nodes) + 1)[:, None], points - spline.origins[piece]
    values = spline.pieces[0] @ chosen.astype(float)
    for power in (1, 2, 3):
        values += spline.pieces[power] @ (chosen * offset**power)
    return values
