"""Reduce a binomial or Poisson model to the likelihood of its effect, with no sampling.

At each node of a coarse lattice of the participants' SDs, the likelihood of the effect is nearly
normal and a few values fix it. Its logarithm is smooth in the SDs, so it is interpolated to a fine
lattice and summed over their priors. Larger SDs supply the tails. The scheme is that of nested
Laplace approximations (Rue, Martino and Chopin 2009).

Studies of one design are reduced side by side on one lattice, so arrays have a row for each study.
"""

import math
from dataclasses import replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from ppcore.numerics import Array, Indices, blocks, log_sum
from ppcore.numerics.splines import Spline
from ppcore.participants.cell_tables import CellTables
from ppcore.participants.curves import Tabulation, tabulated
from ppcore.participants.design import Design
from ppcore.participants.laplace import Fits, Patterns, first_guess, fit_nodes, patterns_of
from ppcore.participants.lattice import (
    Axis,
    log_priors,
    narrowed,
    nearest,
    refined,
    sds_at,
    shape_of,
    thinned,
    zoomed,
)
from ppcore.participants.newton import NormalPrior
from ppcore.participants.reduction import Reduction
from ppcore.participants.small_systems import solved

_STEP = 0.35  # of the lattice, in asinh(SD / a participant's own SE)
_THIN_STEP = 0.4  # the widest that still follows the shape of the effect's likelihood
_KNOTS = np.array([-8, -4.5, -2, 0, 2, 4.5, 8])  # in SEs
_CLOSE_KNOTS = 2 * np.sinh(np.arange(-16, 17) / 7)
_LARGE = 20_000  # rows that stay distinct, beyond which a pilot narrows the lattice
_CROWD = 300  # distinct participants with slopes, beyond which it does too
_ALONE = 250  # a table of this size takes as long as one study alone
_POINTS = 3 * np.sinh(np.arange(-16, 17) / 8)
_CLOSE_POINTS = 2 * np.sinh(np.arange(-50, 51) / 18)
TOO_EXTREME = "the data are too extreme for the quick method"


class NeedsSamplingError(Exception):
    """The fast path would not be accurate. The message says why."""


class _Studies(Protocol):
    """Fits as `fit_nodes` does, but the arrays other than `sds` have a first axis of studies."""

    @property
    def people(self) -> float: ...

    def only(self, studies: Indices) -> Self: ...

    def centres(self, sds: Array) -> Fits:
        """Fit every coefficient, the effect included, at each node."""

    def fit(self, sds: Array, start: Array, modes: Array, fixed: int = 0) -> Fits: ...


class _OneStudy(NamedTuple):
    data: Patterns
    points: int

    @property
    def people(self) -> float:
        return float(self.data.copies.sum())

    def only(self, studies: Indices) -> Self:
        return self

    def centres(self, sds: Array) -> Fits:
        start, modes = first_guess(self.data, sds)
        return self.fit(sds, start[None], modes[None])

    def fit(self, sds: Array, start: Array, modes: Array, fixed: int = 0) -> Fits:
        fits = fit_nodes(self.data, sds, start[0], modes[0], self.points, fixed)
        return Fits(*(each[None] for each in fits))


def reduce_design(design: Design) -> Reduction:
    """For a design without items. Raise `NeedsSamplingError` if this would not be accurate."""
    if design.varying and design.varying[0].columns.shape[1] > 2:
        raise NeedsSamplingError("both factors vary within participants")
    data = patterns_of(design)
    if extreme_cells(design) > 1:  # with the effect held fixed, one such cell does no harm
        raise NeedsSamplingError("several cells have all hits or none")
    try:
        axes, large = _axes(data, design), _is_large(data)
        if axes and large:
            people = max(int(data.copies.sum() * _LARGE / 4 / len(data.person)), 25)
            coarse = [axis._replace(places=axis.places[::2]) for axis in axes]
            pilot = data if people >= data.copies.sum() else patterns_of(design, people)
            axes, *_ = narrowed(coarse, _OneStudy(pilot, 1).centres(sds_at(coarse)).log_mass, 8, 3)
            axes = [axis.divided(5) for axis in axes]
        study = _OneStudy(data, _quadrature_size(data, math.prod(shape_of(axes))))
        return _reduced(study, design, design.outcome[None], axes, large)[0]
    except (ArithmeticError, np.linalg.LinAlgError):
        raise NeedsSamplingError(TOO_EXTREME) from None


def reduce_each(design: Design, hits: Array) -> list[Reduction | None]:
    """Reduce a design that suits `CellTables`, with each row of `hits` as its outcome.

    None marks a study that needs sampling.
    """
    usual = np.flatnonzero(extreme_cells(design, hits) <= 1)
    found = dict(zip(usual.tolist(), _together(design, hits[usual]), strict=True))
    return [found.get(place) for place in range(len(hits))]


def _together(design: Design, hits: Array) -> list[Reduction | None]:
    """Share tables, if that is less work. A study that fails is cut out."""
    if len(hits) > 1 and (tables := CellTables(design, hits)).size < _ALONE * len(hits):
        typical = replace(design, outcome=np.quantile(hits, np.linspace(0, 1, hits.shape[1])))
        axes = _axes(patterns_of(typical), design)
        try:
            return list(_reduced(tables, design, hits, axes, large=False))
        except (ArithmeticError, np.linalg.LinAlgError):
            return [each for half in np.array_split(hits, 2) for each in _together(design, half)]
    return [_alone(replace(design, outcome=each)) for each in hits]


def _alone(design: Design) -> Reduction | None:
    try:
        return reduce_design(design)
    except NeedsSamplingError:
        return None


def with_joint_prior(design: Design, mean: Array, covariance: Array) -> tuple[Array, Array]:
    """Return the posterior mean and covariance of every coefficient, under a normal prior."""
    data = patterns_of(design)._replace(prior=NormalPrior(mean, np.linalg.inv(covariance)))
    axes = _axes(data, design)
    study = _OneStudy(data, _quadrature_size(data, math.prod(shape_of(axes))))
    coefficients, _, precision, log_mass = (each[0] for each in study.centres(sds_at(axes)))
    fine, width = [axis.finer(study.people) for axis in axes], len(mean)
    spreads = np.linalg.inv(precision).reshape(-1, width * width)
    table = refined(np.column_stack([log_mass, coefficients, spreads]).T, axes, fine)
    weights = np.exp((log_values := table[0] + log_priors(fine)) - log_sum(log_values))
    means = table[1 : 1 + width]
    gaps = means - (means @ weights)[:, None]
    return means @ weights, (table[1 + width :] @ weights).reshape(
        width, width
    ) + gaps * weights @ gaps.T


def _is_large(data: Patterns) -> bool:
    """Then the SDs are well known, and a small lattice with few knots is enough."""
    return len(data.person) > _LARGE or (len(data.slopes) == 2 and len(data.copies) >= _CROWD)


def extreme_cells(design: Design, outcomes: Array | None = None) -> Indices:
    """Count the cells that are all hits or all misses, in the design or in rows of `outcomes`."""
    rows = np.atleast_2d(design.outcome if outcomes is None else outcomes)
    hits = np.array([np.bincount(design.cells, row) for row in rows])
    sizes = np.bincount(design.cells, design.size)
    return ((hits == 0) | ((hits == sizes) & (design.family == "binomial"))).sum(axis=-1)


def _axes(data: Patterns, design: Design) -> list[Axis]:
    axes = []
    chance = (data.outcome + 0.5) / (data.size + 1)
    weight = data.size * chance * (1 - chance) if data.binomial else data.outcome + 0.5
    for slope, scale in zip(
        data.slopes, design.varying[0].scales if design.varying else (), strict=True
    ):
        information = float(data.summed(weight * slope**2) @ data.copies / data.copies.sum())
        sampling_sd = min(information**-0.5, scale / 2)
        axes.append(
            Axis(
                _STEP * np.arange(math.asinh(4 * scale / sampling_sd) / _STEP + 1),
                sampling_sd,
                scale,
            )
        )
    return axes


def _quadrature_size(data: Patterns, nodes: int) -> int:
    """Participants with few events, or few misses, are the ones far from normal."""
    if not len(data.slopes):
        return 1
    hits, misses = data.summed(data.outcome), data.summed(data.size - data.outcome)
    rarer = np.minimum(hits, misses) if data.binomial else hits
    share = float((rarer < len(data.slopes)) @ data.copies / data.copies.sum())
    wanted = 3 if rarer.min() > 30 else 5 if share < 0.05 else 9 if share < 0.3 else 15
    if len(data.slopes) == 2:
        # Each participant's error falls with their events, and the errors add up against an SE that
        # falls as √people. In simulations, these bounds kept the effect's quantiles to 0.01 SD.
        relative_error = float(1 / (rarer + 1) @ data.copies / data.copies.sum() ** 0.5)
        wanted = 1 if relative_error < 0.15 else 3 if relative_error < 1 else wanted
    affordable = (3e7 / (len(data.person) * nodes)) ** (1 / len(data.slopes))
    if wanted > 5 and affordable < 5:
        return 5
    return max(size for size in (1, 3, 5, 9, 15) if size <= min(wanted, max(affordable, 1)))


def _reduced(
    studies: _Studies, design: Design, outcomes: Array, axes: list[Axis], large: bool
) -> list[Reduction]:
    fits = studies.centres(sds_at(axes))
    axes, kept, fewest = narrowed(axes, fits.log_mass, 45)
    fits = Fits(*(each[:, kept] for each in fits))
    if axes and (large or fewest < 7):
        wide, axes = axes, zoomed(axes, fits.log_mass, studies.people, 5 if large else 9)
        near = nearest(wide, axes)
        fits = studies.fit(sds_at(axes), fits.coefficients[:, near], fits.modes[:, near])
    tables = _profiles(studies, design, axes, fits, _KNOTS[[0, 2, 3, 4, 6]] if large else _KNOTS)
    separated = (extreme_cells(design, outcomes) > 0).tolist()
    return [
        Reduction(table, axes, fits, place, studies.people, separated[place])
        for place, table in enumerate(tables)
    ]


def _held(studies: _Studies, axes: list[Axis], fits: Fits, knots: Array) -> list[Array]:
    """Return each node's centre and SE, and its log mass with the effect held at `knots` SEs.

    Those vary more slowly than the mass itself, so with two SDs a thinner lattice fixes them.
    """
    fewer, at = thinned(axes, _THIN_STEP) if len(axes) == 2 else (axes, slice(None))
    coefficients, modes, precision, log_mass = (each[:, at] for each in fits)
    count, nodes, width = coefficients.shape
    first = np.broadcast_to(np.eye(width, 1), (count * nodes, width, 1))
    covariance = solved(precision.reshape(-1, width, width), first)[0].reshape(count, -1, width)
    ses = np.sqrt(covariance[..., :1])
    start = coefficients[:, :, None] + knots[:, None] * (covariance / ses)[:, :, None]
    sds, modes = np.repeat(sds_at(fewer), len(knots), axis=0), np.repeat(modes, len(knots), axis=1)
    held = studies.fit(sds, start.reshape(count, -1, width), modes, fixed=1).log_mass
    drops = held.reshape(count, nodes, -1) - log_mass[..., None]
    table = np.concatenate([coefficients[..., :1], np.log(ses), drops], axis=2)
    if nodes < fits.log_mass.shape[1]:
        table = refined(table.mT, fewer, axes).mT
    return [table[..., :1], np.exp(table[..., 1:2]), table[..., 2:] + fits.log_mass[..., None]]


def _profiles(
    studies: _Studies, design: Design, axes: list[Axis], fits: Fits, knots: Array
) -> list[Tabulation]:
    """Hold the effect at `knots`, in SEs from each node's centre, and sum over the nodes.

    A study whose log likelihood is far from a parabola there is done again with closer knots.
    """
    centres, ses, log_values = _held(studies, axes, fits, knots)
    count = len(centres)
    best = np.arange(count), (fits.log_mass + log_priors(axes)).argmax(axis=1)
    drops, parabola = log_values[best] - log_values[best][:, [len(knots) // 2]], knots**2 / 2
    close = knots is _CLOSE_KNOTS
    bent = (np.abs(drops + parabola) > 0.3 * np.maximum(parabola, 1)).any(axis=1) & (not close)
    tables = {}
    if len(again := np.flatnonzero(bent)):
        some = Fits(*(each[again] for each in fits))
        closer = _profiles(studies.only(again), design, axes, some, _CLOSE_KNOTS)
        tables = dict(zip(again.tolist(), closer, strict=True))
    effects = centres[best] + ses[best] * (_CLOSE_POINTS if close else _POINTS)
    fine, smooth = [axis.finer(studies.people) for axis in axes], np.flatnonzero(~bent)
    for rows in (smooth[block] for block in blocks(len(smooth), 2000 // effects.shape[1])):
        spline = Spline(knots, log_values[rows].reshape(-1, len(knots)))
        wanted = (effects[rows, None] - centres[rows]) / ses[rows]
        curves = spline(wanted.reshape(-1, effects.shape[1])).reshape(wanted.shape)
        summed = log_sum(refined(curves.mT, axes, fine) + log_priors(fine))
        tables |= zip(rows.tolist(), tabulated(design, effects[rows], summed), strict=True)
    return [tables[place] for place in range(count)]
