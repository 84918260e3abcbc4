"""Find a grid that resolves the robust posterior in some states, and covers little else.

It starts wide and closes in. A hypothesis keeps its nodes for as long as its peak could be hiding
between them, so one that a coarse grid underrates is not lost.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppcore.distributions.families import Flat
from ppcore.distributions.scales import IDENTITY
from ppcore.distributions.usual import UsualTau
from ppcore.errors import TooExtremeError
from ppcore.likelihoods import Estimate
from ppcore.models.fits.robust.assumptions import SLOPE_SD, Assumptions
from ppcore.models.fits.robust.grid import Grid
from ppcore.models.fits.robust.joint import Studies
from ppcore.models.study import Study
from ppcore.numerics import Array, Flags, grids, log_sum

DEPTH = 12.0  # in log units below the peak: from here on, a node is negligible
SPACING = 0.8  # between nodes at the peak, in local SDs
_SLACK = 1.35  # how much wider than that a spacing may be
_GROWTH = 0.3  # most that the spacing grows from one node to the next
_WIDEST = 0.55  # in log τ, at the peak
_SLOPE_DEPTH = 9.0
_MOST_SLOPE_NODES = 64
_LARGEST_LOG_TAU = 150  # its fourth power must not overflow
_MOST_NODES = 3_000_000


def first_grid(
    assumed: Assumptions, data: Studies, state: int, biased: bool, no_effect: bool = False
) -> Grid:
    """Span the priors and the first so many studies, most finely where a rough fit has its mass."""
    estimates, shifts = data.estimates[:state], data.shifts[:state]
    rough, tau, weights = data.rough_fit(state) if state else (None, 0.1 * assumed.unit, shifts)
    x = None if no_effect else _first_effects(assumed, rough, state, biased)
    mu = np.zeros(1) if x is None else assumed.start.to_effect.to_display(x)

    marks = [np.log(0.1 * assumed.unit)]
    if not isinstance(tau_prior := assumed.model.tau_prior, UsualTau):
        marks += tau_prior.log_span()
    if rough:
        marks += [np.log(rough.se), np.log(np.ptp(np.r_[estimates, 0]) + rough.se)]
    log_tau = np.arange(min(marks) - 12, max(marks) + 2.5 + 5 / (1 + state) ** 2, 0.25)
    anywhere = 0.8 + 0.4 * np.maximum(min(marks) - 1 - log_tau, 0)
    about_tau = np.hypot(4 / np.sqrt(state + 1), _GROWTH * (log_tau - np.log(tau)))
    log_tau = grids.respace(log_tau, np.minimum(anywhere, about_tau), _GROWTH)

    directions = np.array([1.0, -1.0] if biased else [])
    precision = weights @ shifts**2 + SLOPE_SD**-2
    peaks = (
        directions[:, None] * (weights @ (shifts * estimates) - weights @ shifts * mu) / precision
    )
    reach = min(7 + 0.1 * np.sqrt(state), 4.5 * SLOPE_SD * np.sqrt(precision)) / np.sqrt(precision)
    ends = np.maximum(np.clip(peaks, 0, 10 * SLOPE_SD) + reach * np.array([[[-1]], [[1]]]), 0)
    ends[0] *= state > 16  # until then a large τ can free the slope
    return Grid(assumed, x, log_tau, directions, ends, 8)


def _first_effects(assumed: Assumptions, rough: Estimate | None, state: int, biased: bool) -> Array:
    centres, spreads = assumed.start.density.landmarks()
    reach = spreads * (6 + 2000 / (1 + state) ** 4)
    if rough:
        near, width = assumed.start._replace(density=Flat()).landmarks_after(Study("", rough))
        centres, spreads = np.r_[centres, near], np.r_[spreads, width]
        reach = np.r_[reach, width * (8 + 5 * np.sqrt(state))]  # a slope can carry μ many SEs away
    low, high, x = (centres - reach).min(), (centres + reach).max(), grids.around(centres, spreads)
    x = np.r_[low, x[(x > low) & (x < high)], high]
    needed = np.hypot(1.2 * spreads, _GROWTH * (x[:, None] - centres)).min(axis=1)
    return grids.respace(x, np.minimum(needed, 1.3 * _widest(assumed, x, biased)), _GROWTH)


def _widest(assumed: Assumptions, x: Array, biased: bool) -> Array:
    """About μ = 0 the typical τ is least and the direction of bias turns, unseen by wide nodes."""
    if assumed.start.to_effect is not IDENTITY:
        return np.full(len(x), np.inf)
    return np.hypot((0.045 if biased else 0.08) * assumed.unit, _GROWTH * x)


class Verdict(NamedTuple):
    """Whether a grid holds the mass and resolves it, and the grid that the same masses call for."""

    covers: bool
    resolved: bool
    better: Grid


def judged(grid: Grid, joints: Array, depth: float = DEPTH, coarsen: bool = True) -> Verdict:
    """`joints` holds the log masses of some states. Only if `coarsen` can a spacing widen."""
    top = joints.max(axis=(1, 2, 3, 4))
    if not (np.spacing(np.abs(top)) < 1e-4).all():
        raise TooExtremeError
    count = len(grid.directions)
    by_slope = joints[:, grid.small_study].reshape(
        len(joints), count, grid.slope_nodes, *joints.shape[2:]
    )
    slopes = _slope_peaks(grid, by_slope.max(axis=(3, 4)) - grid.slope_rule[1])
    small_study = log_sum(by_slope, 2) + slopes.missed[:, :, None, None]
    masses = np.concatenate([joints[:, :1], small_study, joints[:, grid.selection]], 1)
    masses -= masses.max(axis=(1, 2, 3, 4), keepdims=True)
    densities = masses - grid.log_widths[0][:, None] - grid.log_widths[1]
    axes = [(grid.log_tau, -2, np.full(len(grid.tau), _WIDEST))]
    if grid.x is not None:
        axes.append((grid.x, -1, _widest(grid.assumed, grid.x, count > 0)))
    curvatures = [_curvatures(nodes, densities, axis) for nodes, axis, _ in axes]

    deficits = -masses
    best = masses.reshape(*masses.shape[:3], -1).argmax(axis=-1)[..., None]
    for (nodes, axis, _), curvature in zip(axes, curvatures, strict=True):
        steps = grids.steps(nodes).reshape(-1, *[1] * (-1 - axis))
        bends = (curvature * steps**2).reshape(*best.shape[:3], -1)
        deficits -= _hidden(np.take_along_axis(bends, best, -1))[..., None]
    np.maximum(deficits, 0, out=deficits)
    # A greater depth is for the tails that moments depend on, and a tiny τ is not among them.
    deficits += (depth - DEPTH) * (
        grid.tau < 1e-3 * grid.tau[masses.max(axis=(0, 1, 2, 4)).argmax()]
    )[:, None]

    verdicts = [
        _axis(nodes, curvature, deficits, axis, widest, depth, coarsen)
        for (nodes, axis, widest), curvature in zip(axes, curvatures, strict=True)
    ]
    log_tau, x = verdicts[0][2], None if grid.x is None else verdicts[1][2]
    least = deficits.min(axis=(2, 3))  # by state, hypothesis and μ
    fine, ends, nodes_needed = _slope_ranges(grid, slopes, least[:, 1 : 1 + count], depth)
    if x is not None and grid.x is not None:
        shortest = (ends[1] - np.maximum(ends[0], 0)).min(initial=np.inf)
        ends = np.reshape(
            [_continued(x, grid.x, row) for side in ends for row in side], (2, count, len(x))
        )
        ends[1] = np.maximum(ends[1], np.maximum(ends[0], 0) + shortest)
    of_selection = least[:, 1 + count :].min(axis=(0, 2)).reshape(count, -1 if count else 1)
    kept = (
        np.minimum(of_selection.min(axis=1), least[:, 1 : 1 + count].min(axis=(0, 2))) < depth + 4
    )
    kept |= not kept.any()
    better = replace(
        grid,
        x=x,
        log_tau=log_tau,
        directions=grid.directions[kept],
        slope_ends=np.maximum(ends[:, kept], 0),
        slope_nodes=nodes_needed if coarsen else max(nodes_needed, grid.slope_nodes),
    )
    if log_tau[-1] > _LARGEST_LOG_TAU or better.size > _MOST_NODES:
        raise TooExtremeError
    covers = all(each[0] for each in verdicts)
    return Verdict(covers, covers and fine and all(each[1] for each in verdicts), better)


def allowance(deficits: Array) -> Array:
    """Return how many times further apart nodes may lie, so far below the peak."""
    return 1 + np.minimum(deficits, 2 * DEPTH) / 4


def _continued(x: Array, nodes: Array, values: Array) -> Array:
    """Interpolate along straight lines, and go on along the first and the last."""
    first, last = ((values[k + 1] - values[k]) / (nodes[k + 1] - nodes[k]) for k in (0, -2))
    beyond = first * np.minimum(x - nodes[0], 0) + last * np.maximum(x - nodes[-1], 0)
    return np.interp(x, nodes, values) + beyond


def _hidden(curvature_in_steps: Array) -> Array:
    """Bound how far a peak can rise above the best node: twice what a parabola's can."""
    return np.maximum(curvature_in_steps / 4 - 0.5, 0)


def _curvatures(nodes: Array, log_density: Array, axis: int) -> Array:
    rows = log_density.swapaxes(axis, 0)
    shape = (-1, *[1] * (rows.ndim - 1))
    secants = (rows[1:] - rows[:-1]) / (nodes[1:] - nodes[:-1]).reshape(shape)
    found = np.empty_like(rows)
    found[1:-1] = np.abs(secants[1:] - secants[:-1]) * (2 / (nodes[2:] - nodes[:-2])).reshape(shape)
    found[0], found[-1] = found[1], found[-2]
    return found.swapaxes(0, axis)


def _axis(
    nodes: Array,
    curvatures: Array,
    deficits: Array,
    axis: int,
    widest: Array,
    depth: float,
    coarsen: bool,
) -> tuple[bool, bool, Array]:
    """Say whether one axis's nodes cover the mass and resolve it, and return better ones."""
    others = tuple(each for each in range(-deficits.ndim, 0) if each != axis)
    least = deficits.min(axis=others)
    sharpest = np.where(deficits < depth, curvatures / allowance(deficits) ** 2, 0).max(axis=others)
    needed = np.minimum(
        SPACING / np.sqrt(sharpest + 1e-200), widest * (1 + least / (4 if axis == -2 else 16))
    )
    live, current = np.flatnonzero(least < depth), grids.steps(nodes)
    open_ends = least[[0, -1]] < depth - 3
    resolved = bool((current <= _SLACK * needed)[live].all())
    needed = np.clip(needed, current / 2.5, current * (2 if coarsen else 1))
    needed[least >= depth] = np.inf
    if len(deficits) > 1:  # the states between these have their peaks between these states' peaks
        needed = np.maximum(
            np.minimum.accumulate(needed), np.minimum.accumulate(needed[::-1])[::-1]
        )
    kept = slice(max(live[0] - 1, 0), live[-1] + 2)
    below, above = (
        _beyond(nodes[::way], least[::way], depth) if is_open else nodes[:0]
        for way, is_open in zip((-1, 1), open_ends, strict=True)
    )
    needed = np.concatenate([below + np.inf, needed[kept], above + np.inf])
    better = grids.respace(np.concatenate([below[::-1], nodes[kept], above]), needed, _GROWTH)
    return not open_ends.any(), resolved, better


def _beyond(nodes: Array, deficits: Array, depth: float) -> Array:
    """Continue the nodes past their last for as long as the masses would, at their present fall."""
    before, last = np.diff(nodes[-5::2]) / 2
    fall = (deficits[-1] - deficits[-3]) / 2
    count = min((depth - deficits[-1]) / fall + 1, 20) if fall > 0.1 else 6
    growth = np.clip(np.sqrt(last / before), 1.05, 1 + _GROWTH) if fall > 0.1 else 1 + _GROWTH
    return nodes[-1] + last * np.cumsum(growth ** np.arange(1, count + 1))


class _SlopePeaks(NamedTuple):
    """For each state, direction and μ: the range of β with mass, and how sharp its peak is.

    `missed` is how far that peak rises above nodes that are too coarse to find it.
    """

    low: Array
    high: Array
    sd: Array
    steps_squared: Array
    missed: Array
    cut_short: Flags


def _slope_peaks(grid: Grid, log_density: Array) -> _SlopePeaks:
    """Fit a parabola at the best node, and widen its range to hold any other node with mass."""
    nodes = np.broadcast_to(grid.slope_rule[0], log_density.shape)
    middle = np.clip(log_density.argmax(axis=2), 1, grid.slope_nodes - 2)[:, :, None]
    three = middle + np.arange(-1, 2)[:, None]
    (a, b, c), (at_a, at_b, at_c) = (
        np.moveaxis(np.take_along_axis(each, three, 2), 2, 0) for each in (nodes, log_density)
    )
    rising, falling = (at_b - at_a) / (b - a), (at_c - at_b) / (c - b)
    precision = np.maximum(2 * (rising - falling) / (c - a), 0.7 / SLOPE_SD**2)
    peak = (a + b) / 2 + rising / precision
    reach = np.sqrt(np.minimum(peak, 0) ** 2 + 2 * _SLOPE_DEPTH / precision)
    start, stop = grid.slope_ends
    inside, best = np.clip(peak, start, stop), log_density.max(axis=2)
    rise = np.maximum(at_b + precision / 2 * ((b - peak) ** 2 - (inside - peak) ** 2) - best, 0)
    deficits = (best + rise)[:, :, None] - log_density
    top = np.maximum(peak, 0)[:, :, None]
    implied = (nodes - top) * np.sqrt(_SLOPE_DEPTH / np.maximum(deficits, 2))
    implied = top + np.where(deficits < _SLOPE_DEPTH, implied, 0)
    low = np.minimum(peak - reach, implied.min(axis=2))
    high = np.maximum(peak + reach, implied.max(axis=2))
    short_below = (deficits[:, :, 0] < _SLOPE_DEPTH - 3) & (start > 0)
    short_above = deficits[:, :, -1] < _SLOPE_DEPTH - 3
    low = np.where(short_below, np.minimum(low, start - (stop - start) / 4), low)
    high = np.where(short_above, np.maximum(high, stop + (stop - start) / 4), high)
    # Mass that is piled against 0 lies where Gauss-Legendre nodes crowd, and needs few of them.
    sd = np.where(peak > 0, precision**-0.5, np.maximum((peak + reach) / 4.2, precision**-0.5))
    step = np.pi / 2 * (stop - start) / grid.slope_nodes
    return _SlopePeaks(
        low, high, sd, (step / sd) ** 2, np.maximum(rise - 0.5, 0), short_below | short_above
    )


def _slope_ranges(
    grid: Grid, peaks: _SlopePeaks, deficits: Array, depth: float
) -> tuple[bool, Array, int]:
    """Judge the slope's nodes. Return its ends at each μ too, and how many nodes they need."""
    live, leeway = deficits < depth, np.sqrt(allowance(deficits))
    served = live | (deficits == deficits.min(axis=0))
    low = np.where(served, peaks.low, np.inf).min(axis=0)
    high = np.where(served, peaks.high, 0).max(axis=0)
    needed = (high - np.maximum(low, 0)) / (peaks.sd * leeway)
    count = int(np.clip(needed[live].max(initial=0) + 2, 7, _MOST_SLOPE_NODES))
    too_coarse = peaks.steps_squared > (1.75 * leeway) ** 2
    too_coarse &= grid.slope_nodes < _MOST_SLOPE_NODES
    flawed = (too_coarse | peaks.cut_short) & (deficits < depth - 4)
    return not flawed.any(), np.stack([low, high]), count
