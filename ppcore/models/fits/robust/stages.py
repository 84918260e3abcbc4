"""The robust posterior along a chain. As it narrows and moves, each stage has its own grid."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from threading import Lock
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from ppcore.errors import TooExtremeError
from ppcore.models.fits.robust import screening, search
from ppcore.models.fits.robust.assumptions import Assumptions
from ppcore.models.fits.robust.grid import Grid
from ppcore.models.fits.robust.joint import Joint, Studies
from ppcore.models.fits.robust.new_effect import NewEffect
from ppcore.models.study import Study
from ppcore.numerics import Array, Indices, grids, log_sum
from ppcore.numerics.splines import Spline

LOG_FLOOR = -300.0  # a product of two such masses is still an ordinary float
_FREE_PASSES = 6  # after these a grid only gets finer, so the search ends
_KEPT = 10_000_000  # nodes
_ROOMY = 60_000  # nodes: a stage that needs more is cut in two


class Masses(NamedTuple):
    """The posterior in some states. `log_evidence` is what each was divided by."""

    nodes: Array
    log_evidence: Array

    @classmethod
    def of(cls, joints: Array) -> "Masses":
        """Normalise log masses, in place."""
        flat = joints.reshape(len(joints), -1)
        flat -= (top := flat.max(axis=1, keepdims=True))
        np.exp(np.maximum(flat, LOG_FLOOR, out=flat), out=flat)
        flat *= 1 / (total := flat.sum(axis=1, keepdims=True))
        return cls(joints, (top + np.log(total))[:, 0])


class Marginals(NamedTuple):
    """A row for each state: the masses of x by hypothesis, those of log τ by shape, and a total.

    `picks` are a few nodes that stand for the whole.
    """

    effect: Array
    tau: Array
    log_evidence: Array
    picks: Indices

    @classmethod
    def of(cls, masses: Masses, grid: Grid) -> "Marginals":
        by_column = np.ones(2 * len(grid.tau)) @ masses.nodes.reshape(
            *masses.nodes.shape[:2], -1, len(grid.mu)
        )
        effect = np.add.reduceat(by_column, grid.first_columns, axis=1)
        tau, picks = (
            masses.nodes.sum(axis=1).sum(axis=-1),
            screening.picked(masses.nodes, by_column),
        )
        return cls(effect, tau, masses.log_evidence, picks)

    def misfits(self) -> Indices:
        """Return the rows that reach an end of the grid, or are too narrow for it."""
        poor = np.zeros(len(self.tau), dtype=bool)
        for logs in (np.log(each) for each in (self.effect, self.tau) if each.shape[-1] > 1):
            deficits = logs.max(axis=(1, 2), keepdims=True) - logs[..., 1:-1]
            bends = np.abs(np.diff(logs, 2)) * (deficits < 5) / search.allowance(deficits) ** 2
            poor |= logs[..., [0, -1]].max(axis=(1, 2)) > 4 - search.DEPTH
            poor |= bends.max(axis=(1, 2)) > 1.6
        return np.flatnonzero(poor)


def summed(nodes: Array, masses: Array) -> tuple[Array, Array]:
    """Return finer nodes, and the log density of each state's parts together.

    The parts are interpolated one by one, since their sum has a kink where one overtakes another.
    """
    fine, log_densities = grids.subdivided(nodes, 3), np.log(masses / grids.widths(nodes))
    rows = log_densities.reshape(-1, len(nodes))
    between = Spline(nodes, rows).inside_cells(np.arange(3) / 3).transpose(1, 2, 0)
    values = np.column_stack([between.reshape(len(rows), -1), rows[:, -1]])
    return fine, log_sum(values.reshape(*masses.shape[:2], -1), axis=1)


class Stage:
    """The states from `first` to `last`, on one grid."""

    def __init__(self, joint: Joint, first: int, last: int) -> None:
        self.joint, self.grid, self.first, self.last = joint, joint.grid, first, last
        ends = [end + 1 for end in joint.data.ends if first < end < last]
        self._parts = [first, *ends, last + 1]

    def masses(self, states: Indices) -> Array:
        parts = np.searchsorted(self._parts, states, "right") - 1
        found = np.empty((len(states), *self.grid.log_prior.shape))
        for part in np.unique(parts).tolist():
            start, stop = self._parts[part : part + 2]
            found[parts == part] = _masses(self, start, stop).nodes[states[parts == part] - start]
        return found

    @cached_property
    def marginals(self) -> Marginals:
        parts = [Marginals.of(_masses(self, *pair), self.grid) for pair in pairwise(self._parts)]
        return Marginals(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def new_effect(self) -> NewEffect:
        return NewEffect(self.joint)


# So that a chain of usual length is read without a second sweep.
@cached(LRUCache(_KEPT, lambda masses: masses.nodes.size), lock=Lock())
def _masses(stage: Stage, start: int, stop: int) -> Masses:
    return Masses.of(stage.joint.at(np.arange(start, stop)))


def _settled(
    grid: Grid,
    data: Studies,
    probes: Indices,
    others: Sequence[Study],
    depth: float = search.DEPTH,
    most: float = np.inf,
    near: bool = False,
) -> Joint | Grid:
    """Refine a grid for the `probes`. If it would outgrow `most` nodes, return it as it is.

    Normal approximations do most of the search, and exact curves the rest. If the grid is already
    `near`, they do it all.
    """
    for studies in [data] if near else dict.fromkeys([data.as_normal, data]):
        for done in range(grids.MAX_PASSES + 1):
            if done == grids.MAX_PASSES:
                raise TooExtremeError
            first = int(probes[0]) if studies is data else None
            joint, free = Joint(grid, studies, int(probes[-1]), others, first), done < _FREE_PASSES
            covers, resolved, better = search.judged(grid, joint.at(probes), depth, free)
            shrinks = (
                free and not near and studies is data.as_normal and better.size < grid.size / 2
            )
            if resolved and not shrinks:
                break
            if covers and done >= 2 * _FREE_PASSES:  # no grid resolves a likelihood's cliff
                break
            if better.size > most and done > 1:
                return grid
            grid = better
            if covers and not shrinks and studies is not data:
                break
    return joint


def one_state(grid: Grid, data: Studies, state: int, near: bool = False) -> Stage:
    """Its grid does not depend on the studies' order. With few, it reaches further for moments."""
    joint = _settled(grid, data, np.array([state]), (), search.DEPTH + 8 / (1 + state), near=near)
    assert isinstance(joint, Joint)
    return Stage(joint, state, state)


def along_the_chain(
    assumed: Assumptions,
    data: Studies,
    proper_from: int,
    biased: bool,
    others: Sequence[Study] = (),
    no_effect: bool = False,
) -> list[Stage]:
    """Return stages for the states that can be computed. Each begins where the last one ended."""
    count = len(data.studies)
    ends = sorted({0, count, *(4**k for k in range(1, 12) if 1.25 * 4**k < count)})
    stages: list[Stage] = []
    for first, last in pairwise(ends):
        if last >= (lowest := max(first, proper_from, 1)):
            grid = search.first_grid(assumed, data, last, biased, no_effect)
            with suppress(TooExtremeError):
                stages += _stages(grid, data, first, lowest, last, others)
    return stages


def _stages(
    grid: Grid, data: Studies, first: int, lowest: int, last: int, others: Sequence[Study]
) -> list[Stage]:
    """The grid is made for the states from `lowest`, and checked against each of them."""
    inner = [end for end in data.ends if lowest < end < last]
    middle = inner[len(inner) // 2 :][:1]
    probes = np.unique([lowest, *middle, last])
    stage, most = None, _ROOMY if inner else np.inf
    while True:
        found = _settled(grid, data, probes, others, most=most, near=bool(stage))
        if isinstance(found, Grid):
            return [
                *_stages(found, data, first, lowest, middle[0], others),
                *_stages(found, data, middle[0], middle[0], last, others),
            ]
        if stage and found.grid is grid:  # a closer look found no fault
            return [stage]
        stage, grid = Stage(found, first, last), found.grid
        misfits = np.setdiff1d(first + stage.marginals.misfits(), [*range(lowest), *probes])
        if not len(misfits):
            return [stage]
        probes = np.union1d(probes, misfits[[0, len(misfits) // 2, -1]])
