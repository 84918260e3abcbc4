"""Fit a prior to draws (Brand et al. 2019, Figure 1), or to a plausible range."""

import math
from typing import NamedTuple

import numpy as np

from ppcore.distributions.families import (
    PRIORS,
    Beta,
    Exponential,
    Family,
    Gamma,
    LogNormal,
    Normal,
    NormalMixture,
    StudentT,
)
from ppcore.distributions.notation import parse
from ppcore.distributions.scales import IDENTITY, Scale
from ppcore.errors import InputError
from ppcore.measures import Measure, fits_measure
from ppcore.numerics import Z_95, Array, log_normal, log_sum

_PARAMETERS: dict[type[Family], int] = {
    Normal: 2,
    StudentT: 3,
    Gamma: 2,
    Exponential: 1,
    LogNormal: 2,
    Beta: 2,
}


class Fit(NamedTuple):
    """`gap` is the largest difference from the draws in any cumulative probability.

    `score` is BIC, so lower is better and each extra parameter has to earn its place.
    """

    family: Family
    gap: float
    score: float


def on_analysis_scale(draws: Array, measure: Measure, as_displayed: bool) -> Array:
    """`as_displayed` says that the draws are of the ratio, correlation or proportion itself."""
    if not as_displayed:
        return draws
    for value in (draws.min(), draws.max()):
        if not measure.scale.holds(value):
            raise InputError(
                f"The {measure.noun} must be {measure.scale.range_in_words}, but one draw is "
                f"{value:.4g}. Perhaps the draws are of the {measure.analysis_noun}."
            )
    return measure.scale.from_display(draws)


def density_of(family: Family, effect: Array, measure: Measure) -> Array:
    """Return a prior's density on the measure's analysis scale."""
    return family.pdf(effect) if measure.scale is IDENTITY else np.exp(family.log_density(effect))


def impossible_mass(family: Family, possible: Scale) -> float:
    """Return the probability that a family gives to values outside `possible`."""
    below, within = family.cdf(np.clip([possible.low, possible.high], -1e100, 1e100))
    return float(below + 1 - within)


def fit_families(draws: Array, measure: Measure, effective_draws: float) -> list[Fit]:
    """Fit every family that can hold these analysis-scale draws, and return the best first.

    Each keeps the draws' mean and, all but the exponential, their SD.
    """
    effects = np.sort(draws.ravel())
    sample = np.quantile(effects, (np.arange(2000) + 0.5) / 2000)
    fitted: list[tuple[Family, int]] = [
        (_fit_mixture(sample, effects, k), 3 * k - 1) for k in (2, 3)
    ]
    for kind, parameters in _PARAMETERS.items():
        values = _own_scale(kind.scale, effects, measure)
        if fits_measure(kind.scale, measure) and all(map(kind.scale.holds, values[[0, -1]])):
            mean, sd = float(values.mean()), float(values.std())
            excess = max(float((((values - mean) / sd) ** 4).mean()) - 3, 0.01)
            fitted.append((kind.from_moments(mean, sd, excess), parameters))
    n = min(effective_draws, len(effects))
    best: dict[str, Fit] = {}
    for family, parameters in fitted:
        chances = family.cdf(_own_scale(family.scale, sample, measure))
        gap = float(np.abs(chances - (np.arange(len(sample)) + 0.5) / len(sample)).max())
        log_score = float(np.log(density_of(family, sample, measure) + 1e-300).mean())
        fit = Fit(family, gap, parameters * math.log(n) - 2 * n * log_score)
        best[family.name] = min(best.get(family.name, fit), fit, key=lambda each: each.score)
    return sorted(best.values(), key=lambda each: each.score)


def rounded(family: Family) -> Family:
    """Keep only the digits that matter, to a thousandth of the spread, so that it reads well."""
    mean, sd = family.moments()
    sd = family.width if isinstance(family, StudentT) and math.isinf(sd) else sd
    digits = 4 + max(0, math.ceil(math.log10(abs(mean) / sd + 1e-9)))
    shorter = parse(f"{family:.{digits}g}", PRIORS, "prior")
    assert isinstance(shorter, Family)
    return shorter


def from_range(low: float, high: float, measure: Measure) -> Family:
    """Return the normal prior with 95% of its mass between two values on the display scale."""
    if not (measure.scale.holds(low) and measure.scale.holds(high)):
        raise InputError(f"Both ends of the range must be {measure.scale.range_in_words}.")
    if low >= high:
        raise InputError(f"The lowest value must be below the highest; got {low:g} and {high:g}.")
    start, stop = measure.scale.from_display([low, high]).tolist()
    return rounded(Normal((start + stop) / 2, (stop - start) / (2 * Z_95)))


def _own_scale(support: Scale, effects: Array, measure: Measure) -> Array:
    return effects if support is IDENTITY else measure.scale.to_display(effects)


def _fit_mixture(sample: Array, effects: Array, parts: int) -> NormalMixture:
    """Expectation-maximisation on evenly spaced quantiles, from equal slices of them."""
    slices = np.array_split(sample, parts)
    floor = (np.ptp(np.quantile(sample, [0.25, 0.75])) / 60) ** 2 or sample.var() / 2500
    weights = np.full(parts, 1 / parts)
    means, variances = np.array([(each.mean(), each.var() + floor) for each in slices]).T
    for values in [sample] * 150 + [effects]:  # a last step on every draw matches their moments
        terms = np.log(weights)[:, None] + log_normal(values - means[:, None], variances[:, None])
        belongs = np.exp(terms - log_sum(terms, axis=0)) + 1e-12
        weights, means = belongs.mean(axis=1), belongs @ values / belongs.sum(axis=1)
        spread = (belongs * (values - means[:, None]) ** 2).sum(axis=1) / belongs.sum(axis=1)
        variances = np.maximum(spread, floor)
    return NormalMixture(*(tuple(each.tolist()) for each in (weights, means, np.sqrt(variances))))
