"""A prior as settings for JASP's Bayesian t-tests.

That prior is on the standardised difference δ, the first group or measurement minus the second. For
paired data δ is dz, the mean change over the SD of the changes. The limits are those of the input
boxes in JASP's `SubjectivePriors.qml`, and δ is as in `.generalTtestBF` of its t-test module.
"""

import math

from ppcore.distributions.families import Family, StudentT
from ppcore.errors import InputError
from ppcore.measures import Measure

_MOST_LOCATION, _MOST_SCALE = 3, 2
_LEAST_SCALE = 0.01  # below it, the boxes' three decimals would change the prior


def suits(measure: Measure) -> bool:
    return measure.name == "smd"


def settings(prior: Family, treatment_first: bool, pair_correlation: float | None = None) -> str:
    """Return what to type, for a normal or Student-t on g. Paired data need their correlation."""
    factor = 1.0
    if pair_correlation is not None:
        if not -1 < pair_correlation < 1:
            raise InputError("The correlation must be between −1 and 1.")
        factor = 1 / math.sqrt(2 * (1 - pair_correlation))
    centre, width = (prior.centre, prior.width) if isinstance(prior, StudentT) else prior.moments()
    location, scale = factor * (centre if treatment_first else -centre), factor * width
    if abs(location) > _MOST_LOCATION or not _LEAST_SCALE <= scale <= _MOST_SCALE:
        raise InputError(
            f"JASP cannot take this prior. It needs a location within ±{_MOST_LOCATION} and a "
            f"scale from {_LEAST_SCALE} to {_MOST_SCALE}, but this one has {location:.3g} and "
            f"{scale:.3g}. Use one of the other programs."
        )
    if isinstance(prior, StudentT):
        numbers = f"t\nlocation: {location:z.3f}\nscale: {scale:.3f}\ndf: {prior.df:g}"
    else:
        numbers = f"Normal\nmean: {location:z.3f}\nstd: {scale:.3f}"
    return f"Prior > Informed > {numbers}"
