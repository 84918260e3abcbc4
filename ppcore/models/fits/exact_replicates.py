"""Replicated literatures of a chain that has curves or a prior that is not normal.

Each replicate is simulated from the studies' own sampling models and refitted exactly, on one grid
of (μ, τ). Replicates share most of their outcomes, so each outcome's likelihood is computed once.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ppcore.distributions import Batch
from ppcore.distributions.scales import LOG
from ppcore.distributions.tabulated import Tabulated
from ppcore.errors import InputError
from ppcore.models.belief import Belief
from ppcore.models.fits import heterogeneity
from ppcore.models.fits.closed_form import ClosedForm
from ppcore.models.fits.study_block import StudyBlock
from ppcore.models.replication import EFFECT, TAU, Draws, FromSamplingModels, Null, draw_within
from ppcore.models.sampling_models import SamplingModel
from ppcore.models.study import Study
from ppcore.numerics import Array, Indices, blocks, grids, log_normal, log_sum

_BINS_PER_SD = 5  # outcomes whose estimates are this close count as one
_MOST_CELLS = 20_000_000  # replicates × nodes held at once
_MOST_NODES = 1200


class _Grid(NamedTuple):
    """`x` is μ on the starting prior's unbounded scale. A shared effect has the one τ of 0."""

    x: Array
    log_tau: Array

    @property
    def log_dtau(self) -> Array:
        return np.log(grids.widths(self.log_tau)) if len(self.log_tau) > 1 else np.zeros(1)


type _Choices = Sequence[
    tuple[Sequence[Study], Indices]
]  # each study's versions, and who has which


class ExactReplicator(FromSamplingModels):
    """`pilot` is the fit of the normal approximations.

    A refitted or compounding rule is taken as its model: one shared effect, passed exactly.
    """

    def __init__(self, start: Belief, studies: Sequence[Study], pilot: ClosedForm) -> None:
        super().__init__(studies)
        self._start, self._pilot, self.has_tau = start, pilot, len(pilot.log_tau) > 1
        self._observed = [([study], np.zeros(1, dtype=np.intp)) for study in studies]

    def draw(
        self, count: int, rng: np.random.Generator, null: Null | None = None, prior: bool = False
    ) -> Draws:
        """Draw the null's parameter from its marginal within the null, then the others given it."""
        parameter, data = null.parameter if null else EFFECT, [] if prior else self._observed
        grid = self._resolving(data, null)
        joint, marginal = (each[0] for each in self._densities(data, grid, parameter))
        nodes = grid.log_tau if parameter == TAU else grid.x
        values = draw_within(nodes, marginal, null and self._unbounded(null), count, rng)
        nearest = np.floor(np.interp(values, nodes, np.arange(len(nodes))) + rng.random(count))
        log_mass = joint + grid.log_dtau[:, None] + np.log(grids.widths(grid.x))
        kernel = self._log_kernel(grid) if isinstance(parameter, int) else np.empty(0)
        places = np.empty((2, count))
        for node in np.unique(nearest).astype(int).tolist():
            given = np.full_like(log_mass, -np.inf)
            cells = (node, slice(None)) if parameter == TAU else (slice(None), node)
            given[cells] = log_mass[cells]
            given = log_mass + kernel[..., node] if len(kernel) else given
            chances, chosen = np.exp(given - given.max()).ravel(), nearest == node
            drawn = rng.choice(given.size, chosen.sum(), p=chances / chances.sum())
            places[:, chosen] = np.unravel_index(drawn, given.shape)
        places += rng.random(places.shape) - 0.5
        log_tau, x = (
            np.interp(p, np.arange(len(n)), n) for p, n in zip(places, grid[::-1], strict=True)
        )
        effect, tau = self._start.to_effect.to_display, np.exp(log_tau)
        if parameter == TAU:
            return Draws(effect(x), np.exp(values))
        return (
            Draws(effect(values), tau)
            if parameter == EFFECT
            else Draws(effect(x), tau, effect(values))
        )

    def posteriors(self, draws: Draws, rng: np.random.Generator, null: Null) -> Iterator[Batch]:
        choices = [
            _versions(design, outcomes, draws.tau * (place != null.parameter))
            for place, (design, outcomes) in enumerate(
                zip(self._designs, self.outcomes(draws, rng, null.parameter), strict=True)
            )
        ]
        spread = np.linspace(0, len(draws.tau) - 1, 12).astype(int)
        pilots = np.r_[0, 1 + np.argsort(draws.tau)[spread], 1 + np.argsort(draws.effect)[spread]]
        grid = self._resolving(_only(choices, pilots), null, draws)
        for part in blocks(len(draws.tau) + 1, _MOST_CELLS // (len(grid.x) * len(grid.log_tau))):
            rows = self._densities(_only(choices, part), grid, null.parameter)[1]
            yield from (self._batch(null, grid, rows[block]) for block in blocks(len(rows), 500))

    def prior(self, null: Null) -> Batch:
        grid = self._resolving([], null)
        return self._batch(null, grid, self._densities([], grid, null.parameter)[1])

    def _batch(self, null: Null, grid: _Grid, rows: Array) -> Tabulated:
        if null.parameter == TAU:
            return Tabulated(grid.log_tau, rows, LOG)
        return Tabulated(grid.x, rows, self._start.to_effect)

    def _unbounded(self, null: Null) -> Null:
        scale = LOG if null.parameter == TAU else self._start.to_effect
        if null.parameter == TAU and null.value == 0:
            return Null(TAU, "=", -np.inf)
        if not scale.holds(null.value):
            raise InputError(f"Under this starting prior, the null must be {scale.range_in_words}.")
        return Null(null.parameter, null.relation, float(scale.from_display(null.value)))

    def _densities(
        self, choices: _Choices, grid: _Grid, parameter: str | int
    ) -> tuple[Array, Array]:
        """Return log posteriors: of (τ, μ), without any study under test, and of the parameter."""
        mu, tau = self._start.to_effect.to_display(grid.x), np.exp(grid.log_tau)
        start = (
            self._start.density.log_density(grid.x)
            + self._pilot.log_prior_at(grid.log_tau)[:, None]
        )
        joints = np.tile(start, (len(choices[0][1]) if choices else 1, 1, 1))
        own = np.zeros(len(mu))
        for place, (versions, chosen) in enumerate(choices):
            if place == parameter:
                own = StudyBlock(versions).at(mu)[chosen]
                continue
            block = StudyBlock(versions)
            terms = block.averaged(mu, tau) if self.has_tau else block.at(mu)[:, None]
            for part in blocks(len(chosen), 64):
                joints[part] += terms[chosen[part]]
        log_dx = np.log(grids.widths(grid.x))
        if parameter == TAU:
            return joints, log_sum(joints + log_dx)
        if parameter == EFFECT:
            return joints, log_sum(joints + grid.log_dtau[:, None], axis=1)
        log_masses = (joints + log_dx + grid.log_dtau[:, None]).reshape(len(joints), -1)
        masses = np.exp(log_masses - log_masses.max(axis=1, keepdims=True))
        new_study = masses @ np.exp(self._log_kernel(grid)).reshape(-1, len(mu))
        return joints, np.log(new_study + 1e-300) + own

    def _log_kernel(self, grid: _Grid) -> Array:
        """Return the log density of a study's own effect at each node, given (τ, μ)."""
        to_effect = self._start.to_effect
        mu, variances = to_effect.to_display(grid.x), np.exp(2 * grid.log_tau)[:, None, None]
        kernel = log_normal(mu[:, None] - mu, variances) + to_effect.log_slope(grid.x)
        # A τ below the spacing would otherwise put far too much on its own node.
        excess = log_sum(kernel + np.log(grids.widths(grid.x)))
        narrow = variances[..., 0] < np.gradient(mu) ** 2
        return np.minimum(kernel - np.where(narrow, excess, 0)[..., None], 300)

    def _resolving(self, choices: _Choices, null: Null | None, draws: Draws | None = None) -> _Grid:
        """Return a grid for these literatures, and evenly fine between the `draws` of μ."""
        parameter = null.parameter if null else EFFECT
        grid = self._first_grid(null)
        for _ in range(grids.MAX_PASSES):
            joints, marginals = self._densities(choices, grid, parameter)
            by_tau = log_sum(joints + np.log(grids.widths(grid.x)))
            log_deficit = by_tau.max(axis=1, keepdims=True) - by_tau
            curvatures = grids.curvature_to_resolve(
                grid.x, joints[log_deficit < 6], log_deficit[log_deficit < 6]
            )
            if parameter != TAU:
                curvatures = np.maximum(curvatures, grids.curvature_to_resolve(grid.x, marginals))
            if (x := grids.refined(grid.x, curvatures)) is not None and len(x) < _MOST_NODES:
                grid = grid._replace(x=x)
            elif self.has_tau and (log_tau := _refined_tau(grid.log_tau, by_tau)) is not None:
                grid = grid._replace(log_tau=log_tau)
            else:
                break
        if draws is None:
            return grid
        mu, steps = self._start.to_effect.to_display(grid.x), np.gradient(grid.x)
        low, high = np.quantile(draws.effect, [0.002, 0.998])
        massive = np.flatnonzero(curvatures >= 0)
        kept = slice(max(massive[0] - 8, 0), massive[-1] + 9)
        if (among := (mu >= low) & (mu <= high)).any():
            step = max(np.median(steps[among]), np.ptp(grid.x[among]) / _MOST_NODES)
            steps = np.where(among, np.minimum(steps, step), steps)
        return grid._replace(x=grids.respace(grid.x[kept], steps[kept]))

    def _first_grid(self, null: Null | None) -> _Grid:
        pilot, marks = self._pilot, [self._start.density.landmarks()]
        finest = float(np.sqrt(pilot.variances[-1, 0]))
        values = [pilot.means[-1, 0], *([null.value] if null and null.parameter != TAU else [])]
        scale = self._start.to_effect
        x = scale.from_display([value for value in values if scale.holds(value)])
        marks.append((x, finest / np.exp(scale.log_slope(x))))
        nodes = grids.around(*map(np.concatenate, zip(*marks, strict=True)))
        if not self.has_tau:
            return _Grid(nodes, np.array([-np.inf]))
        log_tau = pilot.log_tau[pilot.log_tau > np.log(finest) - 12]
        below = np.maximum(np.log(finest) - 1 - log_tau, 0)
        above = np.maximum(log_tau - np.log(10 * pilot.sampling_variances.max() ** 0.5), 0)
        return _Grid(nodes, grids.respace(log_tau, heterogeneity.WIDEST + 0.3 * (below + above)))


def _versions(design: SamplingModel, outcomes: Array, tau: Array) -> tuple[list[Study], Indices]:
    """Bin one study's outcomes, far more finely than they vary, and refit each bin's median."""
    estimates, ses = design.estimates(outcomes)
    widths = np.exp2(np.floor(np.log2(np.hypot(ses, np.append(0, tau)) / _BINS_PER_SD)))
    centres = np.round((estimates - estimates[0]) / widths) * widths
    _, bins, sizes = np.unique(centres, return_inverse=True, return_counts=True)
    medians = outcomes[np.lexsort((outcomes, bins))][np.cumsum(sizes) - 1 - sizes // 2]
    kept = np.where(outcomes == outcomes[0], outcomes, medians[bins])
    distinct, chosen = np.unique(kept, return_inverse=True)
    return [design.study(each) for each in distinct.tolist()], chosen


def _refined_tau(log_tau: Array, rows: Array) -> Array | None:
    return grids.refined(log_tau, grids.curvature_to_resolve(log_tau, rows), np.gradient(log_tau))


def _only(choices: _Choices, literatures: Indices | slice) -> _Choices:
    """Keep some literatures, and only the versions of each study that they have."""
    kept = []
    for versions, chosen in choices:
        used, places = np.unique(chosen[literatures], return_inverse=True)
        kept.append(([versions[each] for each in used], places))
    return kept
