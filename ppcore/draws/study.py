"""Turn posterior draws into a study, by dividing out the prior that produced them.

The draws' density is modelled as prior × exp(spline) and fitted by maximum likelihood, so the
spline is the log likelihood (Efron and Tibshirani 1996). It is a parabola unless the draws clearly
ask for more, and it always ends in parabolas, since the draws say nothing about the far tails.
"""

import math

import numpy as np

from ppcore.distributions.families import Flat, Prior
from ppcore.distributions.scales import IDENTITY, Scale
from ppcore.draws.diagnostics import Diagnostics
from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ppcore.measures import Measure
from ppcore.numerics import Array, log_sum
from ppcore.numerics.splines import Spline
from ppcore.reported.estimates import curve_cells

MAX_RELATIVE_ERROR = 0.15  # Monte Carlo error of the likelihood's precision
_LEAST_FALL = 0.5  # of the log likelihood, from its peak to either end of the draws
_TAIL = 3


def study_from_draws(
    effects: Array, diagnostics: Diagnostics, prior: Prior, measure: Measure, as_displayed: bool
) -> dict[str, str]:
    """Return the cells of a result, from draws on the analysis scale.

    `prior` is the one that the draws were fitted with. `as_displayed` says that it was put on the
    ratio, correlation or proportion itself.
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

    points, values = _with_tails(z, knots, weights)
    wide = np.linspace(points[0] - 40, points[-1] + 40, 8001)
    log_likelihood = Spline(points, values)(wide)
    mass = np.exp(log_likelihood - log_sum(log_likelihood))
    centre = float(mass @ wide)
    spread = math.sqrt(mass @ (wide - centre) ** 2)
    if spread**2 * math.sqrt(2 / n) > MAX_RELATIVE_ERROR and not isinstance(prior, Flat):
        raise InputError(
            "The draws are hardly narrower than the prior that produced them, so what the study "
            "adds cannot be told from sampling noise. Check the prior, or refit with a wider one."
        )
    if max(values[_TAIL], values[-1 - _TAIL]) > values[_TAIL:-_TAIL].max() - _LEAST_FALL:
        raise InputError(
            "The prior pulled the draws so far that they do not reach both sides of the values "
            "that the study supports best. Refit with a wider prior, or enter its own result."
        )
    normal = Estimate(mean + sd * centre, sd * spread)
    cells = curve_cells(normal, mean + sd * points, values) if len(knots) else curve_cells(normal)
    cells["typed"] = (
        f"{len(z):,} posterior draws (R-hat {diagnostics.r_hat:.3f}, worth {n:,.0f} independent "
        f"ones) with the prior {prior:.6g} divided out"
    )
    return cells


def _with_tails(z: Array, knots: Array, weights: Array) -> tuple[Array, Array]:
    """Evaluate the spline where draws are plenty, and continue it by concave parabolas."""
    points = np.linspace(np.quantile(z, 0.003), np.quantile(z, 0.997), 61)
    values = _basis(points, knots) @ weights
    steps = (points[1] - points[0]) * np.arange(1, _TAIL + 1)
    tails = []
    for near in (slice(None, 9), slice(None, -10, -1)):
        quadratic, slope, _ = np.polyfit(-np.abs(points[near] - points[near][0]), values[near], 2)
        secant = (values[near][0] - values[near][-1]) / np.ptp(points[near])
        tails.append(values[near][0] + min(slope, secant) * steps + min(quadratic, 0) * steps**2)
    return np.r_[points[0] - steps[::-1], points, points[-1] + steps], np.r_[
        tails[0][::-1], values, tails[1]
    ]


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

    def log_likelihood_of(weights: Array) -> float:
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
        step, before = (
            np.linalg.lstsq(covariance, observed - expected)[0],
            log_likelihood_of(weights),
        )
        while log_likelihood_of(weights + step) < before:
            step /= 2
        weights = weights + step
        if log_likelihood_of(weights) - before < 1e-12:
            break
    return log_likelihood_of(weights), knots, weights
