"""The effect measures: one registry for menus, readers and docs."""

import math
from dataclasses import dataclass

from ppcore.distributions.families import Normal
from ppcore.distributions.scales import FISHER_Z, IDENTITY, LOG, LOGIT, Scale
from ppcore.distributions.tau_priors import HalfNormal
from ppcore.errors import InputError


@dataclass(frozen=True)
class Measure:
    """What an effect is measured in. The null value is always 0 on the analysis scale.

    `defaults` holds the SD of the starting prior and the scale of the τ prior, or None for a
    measure with units. `compares` is false where there is no "no effect" to test.
    """

    name: str
    label: str
    noun: str
    scale: Scale
    defaults: tuple[float, float] | None
    meaning: str
    compares: bool = True

    @property
    def null(self) -> float:
        """The value of no effect, on the display scale."""
        return float(self.scale.to_display(0.0))

    @property
    def analysis_noun(self) -> str:
        return self.noun if self.scale is IDENTITY else f"{self.scale.name} {self.noun}"

    def default_priors(self, surprising: float | None = None) -> tuple[Normal, HalfNormal]:
        """Return weakly informative priors; see docs/methods.md for their sources.

        A measure with units needs `surprising`: a size that only 1 in 20 effects would exceed
        (for a rate, 1 in 40).
        """
        if self.defaults:
            return Normal(0, self.defaults[0]), HalfNormal(self.defaults[1])
        if surprising is None or not 0 < surprising < math.inf:
            raise InputError(
                f"A {self.noun} has units, so there is no default prior. "
                "Say how large a value would surprise you, as a number above 0.",
                "surprising",
            )
        if self.scale is LOG:
            return Normal(math.log(surprising) - 4, 2), HalfNormal(1)
        return Normal(0, surprising / 2), HalfNormal(surprising / 4)


MEASURES = {
    measure.name: measure
    for measure in (
        Measure(
            "smd",
            "Standardised mean difference (Hedges' g)",
            "standardised difference",
            IDENTITY,
            (2, 0.5),
            "A difference between two means, in SDs. Takes means, t, F, p, d or g.",
        ),
        Measure(
            "mean-difference",
            "Mean difference",
            "mean difference",
            IDENTITY,
            None,
            "A difference between two means, in units that every study shares.",
        ),
        Measure(
            "odds-ratio",
            "Odds ratio",
            "odds ratio",
            LOG,
            (4, 0.5),
            "The odds of an event in the treatment group, over its odds in the control group.",
        ),
        Measure(
            "risk-ratio",
            "Risk ratio",
            "risk ratio",
            LOG,
            (2, 0.5),
            "The risk of an event in the treatment group, over its risk in the control group.",
        ),
        Measure(
            "risk-difference",
            "Risk difference",
            "risk difference",
            IDENTITY,
            (0.5, 0.1),
            "The risk of an event in the treatment group, minus its risk in the control group.",
        ),
        Measure(
            "rate-ratio",
            "Rate ratio",
            "rate ratio",
            LOG,
            (2, 0.5),
            "Events per unit of exposure in the treatment group, over those in the control group.",
        ),
        Measure(
            "hazard-ratio",
            "Hazard ratio",
            "hazard ratio",
            LOG,
            (2, 0.5),
            "How much sooner events come in the treatment group, from a survival analysis.",
        ),
        Measure(
            "correlation",
            "Correlation",
            "correlation",
            FISHER_Z,
            (1, 0.25),
            "How closely two measurements go together (Pearson's r).",
        ),
        Measure(
            "proportion",
            "Proportion",
            "proportion",
            LOGIT,
            (5, 1),
            "The share of one group that has an event.",
            compares=False,
        ),
        Measure(
            "rate",
            "Rate",
            "rate",
            LOG,
            None,
            "Events per unit of exposure, such as person-years, in one group.",
            compares=False,
        ),
        Measure(
            "generic",
            "Any other coefficient",
            "coefficient",
            IDENTITY,
            None,
            "Any estimate with a standard error, on a scale that every study shares.",
        ),
    )
}

SE_DEPENDS_ON_RESULT = ("smd", "odds-ratio", "risk-ratio", "risk-difference")


def measure_named(name: str) -> Measure:
    if name not in MEASURES:
        raise InputError(f"The measure '{name[:40]}' is not one of: {', '.join(MEASURES)}.")
    return MEASURES[name]


def fits_measure(support: Scale, measure: Measure) -> bool:
    """Say whether a family on `support` can describe this measure."""
    return support in (IDENTITY, measure.scale) or measure.scale is IDENTITY
