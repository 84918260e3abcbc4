"""Random effects that also allow for rare large effects, for outliers and for publication bias."""

from ppcore.distributions.usual import UNITS, UsualEffect, UsualTau
from ppcore.models.fits.robust.assumptions import NO_BIAS
from ppcore.models.fits.robust.fit import Robust
from ppcore.models.interface import Rule

ROBUST = Rule(
    name="robust",
    label="Robust",
    meaning="Each study has its own true effect. Large effects are doubted, some studies can be "
    "outliers, and published ones may have been picked for their results.",
    source="It extends the random-effects model of Röver (2020), and averages over kinds of "
    "publication bias as do Maier, Bartoš and Wagenmakers (2023).",
    effects_differ=True,
    uses_tau_prior=True,
    assumed_bias=1 - NO_BIAS,
    priors={name: (UsualEffect(unit), UsualTau(1)) for name, unit in UNITS.items()},
    fit=Robust,
)
