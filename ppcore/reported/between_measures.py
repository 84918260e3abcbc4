"""Approximate conversions between measures, always through the standardised difference.

The formulas are the usual ones of meta-analysis; docs/methods.md states them.
"""

import math
from dataclasses import replace

import numpy as np

from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ppcore.measures import Measure
from ppcore.numerics import Array
from ppcore.reported.conversion import Conversion

CONVERTIBLE = ("smd", "odds-ratio", "correlation")
_LOGISTIC_SD = math.pi / math.sqrt(3)
_ASSUMES = {
    "odds-ratio": "events come from cutting a logistic score (log odds ratio = d × π/√3)",
    "correlation": "two groups of equal size (r = d / √(d² + 4))",
}


def convertible(source: str, target: Measure) -> bool:
    return source != target.name and source in CONVERTIBLE and target.name in CONVERTIBLE


def carried(effects: Array, source: Measure, target: Measure) -> tuple[Array, Array]:
    """Return effects on another measure's analysis scale, and the slope of that map."""
    slopes = np.ones_like(effects)
    if not convertible(source.name, target):
        return effects, slopes
    if source.name == "odds-ratio":
        effects, slopes = effects / _LOGISTIC_SD, slopes / _LOGISTIC_SD
    elif source.name == "correlation":
        z = np.clip(effects, -50, 50)
        effects, slopes = 2 * np.sinh(z), 2 * np.cosh(z)
    if target.name == "odds-ratio":
        return effects * _LOGISTIC_SD, slopes * _LOGISTIC_SD
    if target.name == "correlation":
        return np.arcsinh(effects / 2), slopes / np.hypot(effects, 2)
    return effects, slopes


def between_measures(result: Conversion, source: Measure, target: Measure) -> Conversion:
    """Carry a result's normal approximation to another measure, by the delta method."""
    if not convertible(source.name, target):
        raise InputError(
            f"No conversion leads from the {source.noun} to the {target.noun}.", "convert_from"
        )
    estimates, slopes = carried(np.array([result.normal.estimate]), source, target)
    estimate, se = float(estimates[0]), float(slopes[0]) * result.normal.se
    assumes = " and ".join(_ASSUMES[each.name] for each in (source, target) if each.name != "smd")
    step = f"Converted from the {source.noun} to the {target.noun}, assuming {assumes}."
    form = f"{result.form}, converted from {source.noun}"
    steps = (*result.steps, step)
    return replace(
        result, normal=Estimate(estimate, se), steps=steps, form=form, size=None, implied_se=None
    )
