"""Random effects that also allow for rare large effects, for outliers and for publication bias."""

from collections.abc import Sequence

from ppcore.distributions.families import Normal
from ppcore.distributions.tau_priors import HalfNormal
from ppcore.distributions.usual import UNITS, UsualEffect, UsualTau
from ppcore.models.design import is_structured
from ppcore.models.fits.robust.assumptions import NO_BIAS
from ppcore.models.fits.robust.fit import Robust
from ppcore.models.fits.structured.sampled import Sampled
from ppcore.models.interface import Fit, Rule
from ppcore.models.specification import Specification
from ppcore.models.study import Step

# The random-effects defaults, held here so that no later default moves a stored result.
_FACE_VALUE = dict.fromkeys(UNITS, (2, 0.5)) | {"odds-ratio": (4, 0.5), "correlation": (1, 0.25)}


def _fit(model: Specification, steps: Sequence[Step]) -> Fit:
    structured = is_structured(model, [step.study for step in steps])
    return Sampled(model, steps) if structured else Robust(model, steps)


ROBUST = Rule(
    name="robust",
    label="Robust",
    meaning="Each study has its own true effect. Large effects are doubted, some studies can be "
    "outliers, and published ones may have been picked for their results.",
    source="It extends the random-effects model of Röver (2020), and averages over kinds of "
    "publication bias as do Maier, Bartoš and Wagenmakers (2023).",
    effects_differ=True,
    uses_tau_prior=True,
    has_closed_form=False,
    assumed_bias=1 - NO_BIAS,
    priors={name: (UsualEffect(unit), UsualTau(1)) for name, unit in UNITS.items()},
    face_value_priors={
        name: (Normal(0, sd), HalfNormal(scale)) for name, (sd, scale) in _FACE_VALUE.items()
    },
    fit=_fit,
)
