"""Reduce a binomial or Poisson model to the likelihood of its effect, with no sampling.

At each node of a coarse lattice of the participants' SDs, the likelihood of the effect is nearly
normal and a few values fix it. Its logarithm is smooth in the SDs, so it is interpolated to a fine
lattice and summed over their priors. Larger SDs supply the tails. The scheme is that of nested
Laplace approximations (Rue, Martino and Chopin 2009).
"""

import math
from typing import NamedTuple

import numpy as np

from ppcore.likelihoods import Curve, Estimate
from ppcore.numerics import Array, Indices, log_sum
from ppcore.numerics.splines import Spline
from ppcore.participants.design import COEFFICIENT_SD, Design, Parameters
from ppcore.participants.laplace import Fits, Patterns, fit_nodes, patterns_of

_STEP = 0.35  # of the lattice, in asinh(SD / a participant's own SE)
_KNOTS = np.array([-8, -4.5, -2, 0, 2, 4.5, 8])  # in SEs
_CLOSE_KNOTS = 2 * np.sinh(np.arange(-16, 17) / 7)
_LARGE = 20_000  # rows that stay distinct, beyond which a pilot narrows the lattice
_CROWD = 300  # distinct participants with slopes, beyond which it does too
_POINTS = 3 * np.sinh(np.arange(-16, 17) / 8)
TOO_EXTREME = "the data are too extreme for the quick method"


class NeedsSamplingError(Exception):
    """The fast path would not be accurate. The message says why."""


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


class Reduction(NamedTuple):
    """The effect's log likelihood at `effects`, on the question's scale, and the fit behind it."""

    normal: Estimate
    effects: Array
    log_values: Array
    axes: list[Axis]
    fits: Fits
    people: float

    @property
    def likelihood(self) -> Curve:
        return Curve.of(Spline(self.effects, self.log_values), self.normal)

    def maximum_likelihood(self) -> Estimate:
        """Return the first coefficient as `glmer` would fit it, with no priors, and its Wald SE."""
        beta, _, precision, log_mass = self.fits
        own = precision - np.eye(beta.shape[1]) / COEFFICIENT_SD**2
        covariance = np.linalg.inv(own)
        best = (covariance @ precision @ beta[..., None])[..., 0]
        log_values = log_mass + 0.5 * (
            np.linalg.slogdet(precision)[1] + (beta * best).sum(axis=1) / COEFFICIENT_SD**2
        )
        table = np.array([log_values, best[:, 0], np.log(covariance[:, 0, 0]) / 2])
        table = _refined(table, self.axes, [axis.divided(200) for axis in self.axes])
        _, estimate, log_se = table[:, table[0].argmax()].tolist()
        return Estimate(estimate, math.exp(log_se))

    def draws(self, count: int, rng: np.random.Generator) -> Parameters:
        """Sample the approximate posterior, under a wide prior on the effect."""
        fine = [axis.finer(self.people) for axis in self.axes]
        covariances = np.linalg.inv(self.fits.precision)
        tables = np.column_stack(
            [self.fits.coefficients, np.linalg.cholesky(covariances).reshape(len(covariances), -1)]
        )
        log_mass = _refined(self.fits.log_mass[None], self.axes, fine)[0] + _log_priors(fine)
        picks = rng.choice(len(log_mass), count, p=np.exp(log_mass - log_sum(log_mass)))
        picked, width = _refined(tables.T, self.axes, fine)[:, picks].T, covariances.shape[1]
        errors = picked[:, width:].reshape(count, width, width) @ rng.normal(size=(count, width, 1))
        return Parameters(
            picked[:, :width] + errors[..., 0], _lattice(fine)[picks], np.empty((count, 0))
        )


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
            axes, _ = _narrowed(coarse, _centres(pilot, coarse, 1), 8, 3)
            axes = [axis.divided(5) for axis in axes]
        points = _quadrature_size(data, math.prod(len(axis.places) for axis in axes))
        axes, fits = _narrowed(axes, _centres(data, axes, points), 45)
        if axes and (large or any(len(axis.places) < 7 for axis in axes)):
            wide, axes = axes, _zoomed(axes, fits, float(data.copies.sum()), 5 if large else 9)
            nearest = _nearest(wide, axes)
            start, modes = fits.coefficients[nearest], fits.modes[nearest]
            fits = fit_nodes(data, _lattice(axes), start, modes, points)
        return _profile(data, design, axes, fits, points)
    except (ArithmeticError, np.linalg.LinAlgError):
        raise NeedsSamplingError(TOO_EXTREME) from None


def with_joint_prior(design: Design, mean: Array, covariance: Array) -> tuple[Array, Array]:
    """Return the posterior mean and covariance of every coefficient, under a normal prior."""
    data = patterns_of(design)._replace(prior_mean=mean, prior_precision=np.linalg.inv(covariance))
    axes = _axes(data, design)
    fits = _centres(data, axes, _quadrature_size(data, len(_lattice(axes))))
    fine, width = [axis.finer(float(data.copies.sum())) for axis in axes], len(mean)
    spreads = np.linalg.inv(fits.precision).reshape(-1, width * width)
    table = _refined(np.column_stack([fits.log_mass, fits.coefficients, spreads]).T, axes, fine)
    weights = np.exp((log_values := table[0] + _log_priors(fine)) - log_sum(log_values))
    means = table[1 : 1 + width]
    gaps = means - (means @ weights)[:, None]
    return means @ weights, (table[1 + width :] @ weights).reshape(
        width, width
    ) + gaps * weights @ gaps.T


def _is_large(data: Patterns) -> bool:
    """Then the SDs are well known, and a small lattice with few knots is enough."""
    return len(data.person) > _LARGE or (len(data.slopes) == 2 and len(data.copies) >= _CROWD)


def extreme_cells(design: Design) -> int:
    """Count the cells that are all hits or all misses."""
    hits, sizes = (np.bincount(design.cells, each) for each in (design.outcome, design.size))
    return int(((hits == 0) | ((hits == sizes) & (design.family == "binomial"))).sum())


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


def _lattice(axes: list[Axis]) -> Array:
    grids = np.meshgrid(*(axis.sds for axis in axes), indexing="ij")
    return np.column_stack([grid.ravel() for grid in grids]) if axes else np.empty((1, 0))


def _log_priors(axes: list[Axis]) -> Array:
    total = np.zeros(1)
    for axis in axes:
        total = np.add.outer(total, axis.log_prior).ravel()
    return total


def _centres(data: Patterns, axes: list[Axis], points: int) -> Fits:
    """Fit every coefficient, the effect included, at each node."""
    sds = _lattice(axes)
    hits, misses = data.outcome + 0.5, data.size - data.outcome + 0.5
    rough = np.log(hits / (misses if data.binomial else data.size)) - data.offset
    weighted = data.columns * data.spread(data.copies)
    start = np.linalg.solve(
        weighted @ data.columns.T + np.eye(len(weighted)) / 100, weighted @ rough
    )
    modes = np.zeros((len(sds), len(axes), len(data.copies)))
    return fit_nodes(data, sds, np.tile(start, (len(sds), 1)), modes, points)


def _narrowed(axes: list[Axis], fits: Fits, drop: float, least: int = 5) -> tuple[list[Axis], Fits]:
    """Keep the part of the lattice within `drop` of the best node, and at `least` so many."""
    shape = [len(axis.places) for axis in axes]
    log_values = (fits.log_mass + _log_priors(axes)).reshape(shape)
    parts = []
    for k, size in enumerate(shape):
        best = np.moveaxis(log_values, k, 0).reshape(size, -1).max(axis=1)
        if best.argmax() == size - 1:
            raise ArithmeticError("The SD lies beyond the lattice.")
        near = np.flatnonzero(best > best.max() - drop)
        low = max(min(near[0], best.argmax() - least // 2, size - least), 0)
        high = max(near[-1] + 1, best.argmax() + least // 2 + 1, low + least)
        parts.append(slice(low, min(high, size)))
    kept = np.arange(log_values.size).reshape(shape)[tuple(parts)].ravel()
    axes = [axis._replace(places=axis.places[part]) for axis, part in zip(axes, parts, strict=True)]
    return axes, Fits(*(each[kept] for each in fits))


def _zoomed(axes: list[Axis], fits: Fits, people: float, count: int) -> list[Axis]:
    """Return a lattice over just the SDs that many participants leave plausible."""
    fine = [axis.finer(people) for axis in axes]
    log_values = _refined(fits.log_mass[None], axes, fine)[0] + _log_priors(fine)
    plausible = np.nonzero(
        (log_values > log_values.max() - 30).reshape([len(a.places) for a in fine])
    )
    ends = [
        (a.places[at.min()] if at.min() else coarse.places[0], a.places[at.max()])
        for a, coarse, at in zip(fine, axes, plausible, strict=True)
    ]
    return [
        axis._replace(places=np.linspace(low, high, count))
        for axis, (low, high) in zip(axes, ends, strict=True)
    ]


def _nearest(axes: list[Axis], others: list[Axis]) -> Indices:
    """Return for each node of `others` the nearest node of `axes`."""
    places = [
        np.abs(other.places[:, None] - axis.places).argmin(axis=1)
        for axis, other in zip(axes, others, strict=True)
    ]
    nodes = np.arange(len(_lattice(axes))).reshape([len(axis.places) for axis in axes])
    return nodes[np.ix_(*places)].ravel()


def _refined(values: Array, axes: list[Axis], fine: list[Axis]) -> Array:
    """Interpolate rows of values from one lattice to another."""
    table = values.reshape(len(values), *(len(axis.places) for axis in axes))
    for axis, target in zip(axes, fine, strict=True):
        table, places = np.moveaxis(table, 1, -1), axis.places
        if places[0] == 0:  # the likelihood is even in each SD
            table = np.concatenate([table[..., 2:0:-1], table], axis=-1)
            places = np.concatenate([-places[2:0:-1], places])
        rows = table.reshape(-1, len(places))
        wanted = np.broadcast_to(target.places, (len(rows), len(target.places)))
        table = Spline(places, rows)(wanted).reshape(*table.shape[:-1], -1)
    return table.reshape(len(values), -1)


def _profile(
    data: Patterns, design: Design, axes: list[Axis], fits: Fits, points: int
) -> Reduction:
    covariance = np.linalg.inv(fits.precision)[:, 0]
    centres, ses = fits.coefficients[:, 0], np.sqrt(covariance[:, 0])
    best = int((fits.log_mass + _log_priors(axes)).argmax())

    def at(knots: Array) -> Array:
        start = fits.coefficients[:, None] + knots[:, None] * (covariance / ses[:, None])[:, None]
        sds, modes = (np.repeat(each, len(knots), axis=0) for each in (_lattice(axes), fits.modes))
        fixed = fit_nodes(data, sds, start.reshape(len(sds), -1), modes, points, fixed=1)
        return fixed.log_mass.reshape(-1, len(knots))

    knots = _KNOTS[[0, 2, 3, 4, 6]] if _is_large(data) else _KNOTS
    log_values = at(knots)
    bent = np.abs(log_values[best] - log_values[best, len(knots) // 2] + knots**2 / 2) / np.maximum(
        knots**2 / 2, 1
    )
    grid = _POINTS
    if bent.max() > 0.3:
        knots, log_values, grid = (
            _CLOSE_KNOTS,
            at(_CLOSE_KNOTS),
            2 * np.sinh(np.arange(-50, 51) / 18),
        )
    effects = centres[best] + ses[best] * grid
    curves = Spline(knots, log_values)((effects - centres[:, None]) / ses[:, None])
    people = float(data.copies.sum())
    fine = [axis.finer(people) for axis in axes]
    curve = log_sum(_refined(curves.T, axes, fine) + _log_priors(fine))
    return Reduction(*tabulated(design, effects, curve), axes, fits, people)


def tabulated(design: Design, coefficients: Array, curve: Array) -> tuple[Estimate, Array, Array]:
    """Carry the first coefficient's log likelihood to the effect's scale, as a study stores it."""
    effects, curve = _trimmed(design.shift + design.unit * coefficients, curve - curve.max())
    return _normal_approximation(effects, curve), effects, curve


def _trimmed(effects: Array, curve: Array) -> tuple[Array, Array]:
    """End a curve where it has fallen beyond any use, and level off a side that never falls."""
    top = int(curve.argmax())
    curve = np.r_[np.minimum.accumulate(curve[top::-1])[:0:-1], np.minimum.accumulate(curve[top:])]
    for side in (slice(None, top), slice(top, None)):
        if curve[side].min(initial=0) > -0.05:
            curve[side] = 0
    kept = np.flatnonzero(curve > -300)
    part = slice(max(kept[0] - 1, 0), kept[-1] + 2)
    return effects[part], curve[part]


def _normal_approximation(effects: Array, curve: Array) -> Estimate:
    """Match the central interval; for a lopsided curve, the steeper side."""
    root, top = np.sqrt(-2 * curve), int(curve.argmax())
    sides = []
    for side in (slice(top, None, -1), slice(top, None)):
        if root[side][-1] > 2:
            sides.append(np.interp([1, 2], root[side], effects[side]).tolist())
    if not sides:
        raise ArithmeticError("The likelihood is flat.")
    widths = [abs(far - near) for near, far in sides]
    if len(sides) == 2 and max(widths) < 2 * min(widths):
        return Estimate((sides[0][0] + sides[1][0]) / 2, (sides[1][1] - sides[0][1]) / 4)
    near, far = sides[widths.index(min(widths))]
    return Estimate(2 * near - far, abs(far - near))
