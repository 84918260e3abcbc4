"""Many studies of one design, in which each participant has one row and the same number of trials.

With their own effect integrated out, a participant's log likelihood depends only on their hits, the
SD and their cell's linear predictor. So it is tabulated once for all the studies, and a cell's log
likelihood is the product of that table with the cell's counts of people by their hits.
"""

import copy
import math
from functools import partial
from typing import Self

import numpy as np

from ppcore.numerics import Array, Indices, blocks
from ppcore.participants.design import Design
from ppcore.participants.laplace import Fits, each_participant
from ppcore.participants.newton import NormalPrior, Quadratic, maximised, shortening

_POINTS = 15
_NODES_AT_ONCE = 6000
_AHEAD = range(-2, 3)  # an entry's neighbours are computed with it, since they will be wanted


class CellTables:
    """`hits` has a row for each study, which stands in for the outcome of the binomial `design`."""

    def __init__(self, design: Design, hits: Array) -> None:
        self.people, self._trials = float(hits.shape[1]), float(design.size[0])
        self._columns, cells = np.unique(design.columns, axis=0, return_inverse=True)
        seen = np.bincount(hits.astype(np.intp).ravel()) > 0
        self._hits = np.flatnonzero(seen).astype(float)
        shape = len(hits), len(self._columns), len(self._hits)
        kinds = (np.cumsum(seen) - 1)[hits.astype(np.intp)]
        places = np.ravel_multi_index((np.arange(len(hits))[:, None], cells, kinds), shape)
        counts = np.bincount(places.ravel(), minlength=math.prod(shape))
        self._counts = counts.reshape(shape).astype(float)
        self._prior = NormalPrior.wide(design)
        # A cubic's error is the fourth power of its step, times the number of trials in a cell.
        self._step = min(0.6 * (np.bincount(cells).max() * self._trials) ** -0.25, 0.125)
        self._entries: dict[tuple[float, int], Array] = {}

    @property
    def size(self) -> float:
        """Roughly how many participants' likelihoods are integrated for each SD."""
        return len(self._hits) * (np.ptp(self._places(self._rough())) + 2 * len(_AHEAD))

    def _places(self, predictors: Array) -> Array:
        """Entries are at whole places. They thin out far from 0, where the curves straighten."""
        return np.arcsinh(predictors / 2) / self._step

    def _predictors(self, places: Indices) -> Array:
        return 2 * np.sinh(self._step * places)

    def _rough(self) -> Array:
        hits = self._counts @ self._hits
        return np.log((hits + 0.5) / (self._counts.sum(axis=2) * self._trials - hits + 0.5))

    def only(self, studies: Indices) -> Self:
        some = copy.copy(self)
        some._counts = self._counts[studies]
        return some

    def centres(self, sds: Array) -> Fits:
        average = self._rough() @ np.linalg.pinv(self._columns).T
        # The odds of a typical person are more extreme than the average's (Zeger et al. 1988).
        start = average[:, None] * np.sqrt(1 + 0.346 * sds**2)
        return self.fit(sds, start, np.empty((*start.shape[:2], 0, 0)))

    def fit(self, sds: Array, start: Array, modes: Array, fixed: int = 0) -> Fits:
        distinct, sd_of_node = np.unique(sds[:, 0], return_inverse=True)
        parts = []
        for block in blocks(len(start), max(_NODES_AT_ONCE // len(sds), 1)):
            near = partial(self._near, self._counts[block], distinct, sd_of_node, fixed)
            nodes = start[block].reshape(-1, start.shape[2])
            parts.append(maximised(near, self._prior, nodes, fixed, by_quadrature=True))
        beta, precision, log_mass = (
            np.concatenate(each).reshape(*start.shape[:2], *each[0].shape[1:])
            for each in zip(*parts, strict=True)
        )
        return Fits(beta, modes, precision, log_mass)

    def _table(self, sds: Array, places: Indices) -> Array:
        """Return `each_participant` at these pairs, with shape (4, hits, pairs)."""
        keys = list(zip(sds.tolist(), places.tolist(), strict=True))
        if lacking := [key for key in keys if key not in self._entries]:
            around = {(sd, place + step) for sd, place in lacking for step in _AHEAD}
            new = sorted(around - self._entries.keys())
            new_sds, new_places = map(np.array, zip(*new, strict=True))
            entries = each_participant(
                self._hits, self._trials, new_sds, self._predictors(new_places), _POINTS
            )
            self._entries.update(zip(new, entries.swapaxes(0, 1), strict=True))
        return np.array([self._entries[key] for key in keys]).transpose(1, 2, 0).copy()

    def _near(
        self,
        counts: Array,
        sds: Array,
        sd_of_node: Indices,
        fixed: int,
        nodes: Indices,
        beta: Array,
    ) -> Quadratic:
        """Sum the entries beside each cell's predictor, and join them by Hermite's cubics."""
        study, node = np.divmod(nodes, len(sd_of_node))
        predictors = self._columns @ beta.T
        below = np.floor(self._places(predictors)).astype(np.intp)
        places = np.arange(below.min(), below.max() + 2)
        below -= places[0]
        edges = self._predictors(places)
        width = np.diff(edges).take(below)
        share = (predictors - edges.take(below)) / width

        below += sd_of_node.take(node) * len(places)
        used = np.bincount(below.ravel(), minlength=len(sds) * len(places)) > 0
        used[1:] |= used[:-1]
        at_sd, at_place = np.divmod(np.flatnonzero(used), len(places))
        totals = counts.reshape(-1, len(self._hits)) @ self._table(sds[at_sd], places[at_place])
        curve = study * len(predictors) + np.arange(len(predictors))[:, None]
        below = (np.cumsum(used) - 1).take(below) + curve * len(at_sd)
        left, right = (totals.reshape(4, -1).take(each, axis=1) for each in (below, below + 1))

        secant = (right[:2] - left[:2]) / width
        cubic = (left[2:] + right[2:] - 2 * secant) * share
        quadratic = 3 * secant - 2 * left[2:] - right[2:]
        value, curvature = left[:2] + share * width * (left[2:] + share * (quadratic + cubic))
        slope = left[2] + share * (2 * quadratic[0] + 3 * cubic[0])
        free = self._columns[:, fixed:]
        products = (free[:, :, None] * free[:, None]).reshape(len(free), -1)
        return Quadratic(
            value.sum(axis=0),
            (free.T @ slope).T,
            (products.T @ np.maximum(curvature, 0)).reshape(free.shape[1], -1, len(beta)).T,
            0.0,
            lambda step: step * shortening((free @ step.T).T),
        )
