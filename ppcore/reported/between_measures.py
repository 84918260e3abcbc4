"""Approximate conversions between measures, always through the standardised difference.

The formulas are the usual ones of meta-analysis; docs/methods.md states them.
"""

import math

from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ppcore.measures import Measure
from ppcore.reported.conversion import Conversion

CONVERTIBLE = ("smd", "odds-ratio", "correlation")
_LOGISTIC_SD = math.pi / math.sqrt(3)
_ASSUMES = {
    "odds-ratio": "events come from cutting a logistic score (log odds ratio = d × π/√3)",
    "correlation": "two groups of equal size (r = d / √(d² + 4))",
}


def convertible(source: str, target: Measure) -> bool:
    return source != target.name and source in CONVERTIBLE and target.name in CONVERTIBLE


def between_measures(result: Conversion, source: Measure, target: Measure) -> Conversion:
    """Carry a result's normal approximation to another measure, by the delta method."""
    if not convertible(source.name, target):
        raise InputError(
            f"No conversion leads from the {source.noun} to the {target.noun}.", "convert_from"
        )
    estimate, se = result.normal.estimate, result.normal.se
    if source.name == "odds-ratio":
        estimate, se = estimate / _LOGISTIC_SD, se / _LOGISTIC_SD
    elif source.name == "correlation":
        z = max(min(estimate, 50), -50)
        estimate, se = 2 * math.sinh(z), 2 * math.cosh(z) * se
    if target.name == "odds-ratio":
        estimate, se = estimate * _LOGISTIC_SD, se * _LOGISTIC_SD
    elif target.name == "correlation":
        estimate, se = math.asinh(estimate / 2), se / math.hypot(estimate, 2)
    assumes = " and ".join(_ASSUMES[each.name] for each in (source, target) if each.name != "smd")
    step = f"Converted from the {source.noun} to the {target.noun}, assuming {assumes}."
    form = f"{result.form}, converted from {source.noun}"
    return Conversion(Estimate(estimate, se), (*result.steps, step), form=form)
