"""Turn posterior draws into a study, by dividing out the prior that produced them.

The draws' density is modelled as prior × exp(spline) and fitted by maximum likelihood, so the
spline is the log likelihood. It is a parabola unless the draws clearly ask for more, and it always
ends in parabolas, since the draws say nothing about the far tails.
"""

import math

import numpy as np

from ppcore.draws.diagnostics import Diagnostics
from ppcore.errors import InputError
from ppcore.families import Flat, Prior
from ppcore.measures import Measure
from ppcore.numerics import Array, log_sum
from ppcore.reported.numbers import unambiguous
from ppcore.scales import IDENTITY, Scale

MAX_RELATIVE_ERROR = 0.15  # Monte Carlo error of the likelihood's precision


def study_from_draws(
    effects: Array, diagnostics: Diagnostics, prior: Prior, measure: Measure, as_displayed: bool
) -> dict[str, str]:
    """Return the cells of a result, from draws on the analysis scale.

    `prior` is the one that the draws were fitted with, on the scale that they were saved on.
    """
    diagnostics.check()
    effects, saved = effects.ravel(), measure.scale if as_displayed else IDENTITY
    mean, sd = float(effects.mean()), float(effects.std())
    z = (effects - mean) / sd
    for extreme in saved.to_display([effects.min(), effects.max()]):
        if not prior.scale.holds(extreme):
            raise InputError(f"A draw is {extreme:.4g}, which a {prior.name} prior rules out.")
    edges = np.linspace(z.min() - 0.5, z.max() + 0.5, 2001)
    grid = (edges[1:] + edges[:-1]) / 2
    offset = _log_prior(prior, mean + sd * grid, saved)
    fits = [_fit(z, grid, offset, knots) for knots in (0, 2, 3, 5, 8, 12)]
    n = min(diagnostics.effective_draws, len(z))
    _, knots, weights = min(fits, key=lambda fit: len(fit[2]) * math.log(n) - 2 * n * fit[0])

    inner = np.quantile(z, [0.001, 0.999])
    wide = np.linspace(inner[0] - 40, inner[1] + 40, 8001)
    heights = _basis(np.clip(wide, *inner), knots) @ weights
    points = np.linspace(inner[0], inner[1], 61)
    values = _basis(points, knots) @ weights
    too_weak = (
        "The draws are hardly narrower than the prior that produced them, so what the study adds "
        "cannot be told from sampling noise. Check the prior, or refit with a wider one."
    )
    for side, end in ((wide < inner[0], 0), (wide > inner[1], -1)):
        near = points[[0, 1, 2]] if end == 0 else points[[-3, -2, -1]]
        bend, slope, _ = np.polyfit(near - points[end], _basis(near, knots) @ weights, 2)
        gap = wide[side] - points[end]
        heights[side] += slope * gap + min(bend, 0) * gap**2
        if heights[end] > heights.max() - 10:
            raise InputError(too_weak)
    mass = np.exp(heights - log_sum(heights))
    centre = float(mass @ wide)
    spread = math.sqrt(mass @ (wide - centre) ** 2)
    if spread**2 * math.sqrt(2 / n) > MAX_RELATIVE_ERROR:
        raise InputError(too_weak)
    if int(values.argmax()) in (0, len(values) - 1) or not inner[0] < centre < inner[1]:
        raise InputError(
            "The prior pulled the draws so far that they miss the values the study itself "
            "supports best. Refit with a wider prior, or enter the study's own estimate."
        )
    digits = 6 + max(0, math.ceil(math.log10(abs(mean) / sd + 1e-9)))

    def shown(value: float) -> str:
        return unambiguous(float(f"{value:.{digits}g}"))

    cells = {
        "estimate": shown(mean + sd * centre),
        "se": shown(sd * spread),
        "typed": f"{len(z):,} posterior draws (R-hat {diagnostics.r_hat:.3f}, worth {n:,.0f} "
        f"independent ones) with the prior {prior} divided out",
    }
    if len(knots):
        pairs = zip(mean + sd * points, values - values.max(), strict=True)
        cells["curve"] = " ".join(f"{x:.{digits + 3}g}:{y:.7f}" for x, y in pairs)
    return cells


def _log_prior(prior: Prior, effects: Array, saved: Scale) -> Array:
    """Return the prior's log density on the analysis scale."""
    values = saved.to_display(effects)
    possible = (values > prior.scale.low) & (values < prior.scale.high)
    log_density = np.full(len(effects), -1e9)
    x = prior.scale.from_display(values[possible])
    log_density[possible] = (
        0 if isinstance(prior, Flat) else prior.log_density(x) - prior.scale.log_slope(x)
    )
    return log_density + saved.log_slope(effects)


def _basis(z: Array, knots: Array) -> Array:
    """Functions whose second derivative is constant outside the knots and linear between them."""
    cubes = np.maximum(z[:, None] - knots, 0) ** 3
    return np.column_stack([z, z**2, (cubes[:, :-1] - cubes[:, 1:]) / np.diff(knots)])


def _fit(z: Array, grid: Array, offset: Array, count: int) -> tuple[float, Array, Array]:
    """Return the mean log likelihood, up to a constant, with the knots and their weights."""
    knots = np.unique(np.quantile(z, np.linspace(0.02, 0.98, count)))
    basis, observed = _basis(grid, knots), _basis(z, knots).mean(axis=0)

    def height(weights: Array) -> float:
        return float(observed @ weights - log_sum(offset + basis @ weights))

    # Start where prior × likelihood is a standard normal, as the draws roughly are.
    near = (np.abs(grid) < 2) & (offset > -1e8)
    design = np.column_stack([basis[near, :2], np.ones(near.sum())])
    weights = np.zeros(basis.shape[1])
    weights[:2] = np.linalg.lstsq(design, -0.5 * grid[near] ** 2 - offset[near])[0][:2]
    for _ in range(100):
        terms = offset + basis @ weights
        mass = np.exp(terms - log_sum(terms))
        expected = mass @ basis
        covariance = (basis - expected).T * mass @ (basis - expected)
        step, before = np.linalg.lstsq(covariance, observed - expected)[0], height(weights)
        while height(weights + step) < before:
            step /= 2
        weights = weights + step
        if height(weights) - before < 1e-12:
            break
    return height(weights), knots, weights
