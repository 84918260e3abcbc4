"""Signs that draws are on another scale than was said, or are already in the chain."""

import re

import numpy as np

from ppcore.distributions.families import Exponential, Flat
from ppcore.distributions.scales import FISHER_Z, IDENTITY
from ppcore.measures import Measure
from ppcore.models.model import Model
from ppcore.numerics import Array

_LARGEST_USUAL_SMD = 2
_COEFFICIENT = re.compile(r"(b|beta|coef\w*)([\W_\d].*)?")
_TRANSFORMED = re.compile(r"(log|ln|atanh|fisher|lor\b).*|z")
_AS_DISPLAYED = re.compile(r"(or|rr|hr|irr|r|rho|corr?|p|prob|exp)([\W_].*)?|.*ratio|correlation")


def scale_doubt(name: str, draws: Array, measure: Measure, as_displayed: bool) -> str:
    """Say why a parameter's draws may not be on the scale that the user chose, or return ""."""
    plain, median = name.lower(), float(np.median(draws))
    if measure.name == "smd":
        unless = "A difference in the outcome's own units must first be divided by its SD."
        if abs(median) > _LARGEST_USUAL_SMD:
            return f"A difference of {median:.3g} SDs is very rare. {unless}"
        if _COEFFICIENT.fullmatch(plain):
            return f"'{name}' is named like a regression coefficient. {unless}"
    if measure.scale is IDENTITY:
        return ""
    logged = bool(_TRANSFORMED.fullmatch(plain) or _COEFFICIENT.fullmatch(plain))
    if as_displayed:
        return f"'{name}' is named like the {measure.analysis_noun}." if logged else ""
    if not (measure.scale.holds(draws.min()) and measure.scale.holds(draws.max())):
        return ""
    # Near 0, r and its z are alike; and most draws of either lie between -1 and 1.
    alike = measure.scale is FISHER_Z and not _AS_DISPLAYED.fullmatch(plain)
    if alike or _TRANSFORMED.fullmatch(plain):
        return ""
    return (
        f"Every draw is {measure.scale.range_in_words}, as those of the {measure.noun} itself "
        f"would be. If that is what they are, it is {median:.3g}, not "
        f"{float(measure.scale.to_display(median)):.3g}."
    )


def matches_prior(effects: Array, model: Model, inflation: float) -> bool:
    """Say whether the starting prior could have been fitted to these draws, and then inflated.

    A fit keeps their mean and SD, so this holds however they were since rounded, thinned or sorted.
    """
    if isinstance(prior := model.prior, Flat):
        return False
    values = effects if prior.scale is IDENTITY else model.measure.scale.to_display(effects)
    (mean, sd), spread = prior.moments(), float(values.std())
    as_wide = isinstance(prior, Exponential) or abs(sd / inflation / spread - 1) < 0.1
    return as_wide and abs(float(values.mean()) - mean) < 0.12 * spread
