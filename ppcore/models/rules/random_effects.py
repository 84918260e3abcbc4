"""Each study's true effect is drawn from Normal(μ, τ²), and (μ, τ) is passed on (Röver 2020)."""

from collections.abc import Sequence

from ppcore.models.design import is_structured
from ppcore.models.fits.random_grid import on_grid
from ppcore.models.fits.random_normal import RandomNormal
from ppcore.models.fits.structured.normal import in_closed_form
from ppcore.models.fits.structured.sampled import Sampled
from ppcore.models.interface import Fit, Rule
from ppcore.models.specification import Specification
from ppcore.models.study import Step


def _fit(model: Specification, steps: Sequence[Step]) -> Fit:
    normal = model.is_normal(step.study for step in steps)
    if is_structured(model, [step.study for step in steps]):
        return in_closed_form(model, steps) if normal else Sampled(model, steps)
    return RandomNormal(model, steps) if normal else on_grid(model, steps)


RANDOM_EFFECTS = Rule(
    name="random-effects",
    label="Random effects",
    meaning="Each study has its own true effect, and the chain learns how much those differ.",
    source="The model is that of Röver (2020).",
    effects_differ=True,
    uses_tau_prior=True,
    fit=_fit,
)
