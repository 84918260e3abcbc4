"""All studies share one effect, and each posterior is refitted by moments (Brand et al. 2019)."""

from collections.abc import Sequence

from ppcore.distributions.families import (
    Beta,
    Exponential,
    Family,
    Gamma,
    LogNormal,
    Normal,
    StudentT,
)
from ppcore.models.fits.link_by_link import LinkByLink
from ppcore.models.fits.shared_normal import SharedNormal
from ppcore.models.interface import Fit, Rule
from ppcore.models.specification import Specification
from ppcore.models.study import Step


def _rule(family: type[Family], label: str, shape: str) -> Rule:
    def fit(model: Specification, steps: Sequence[Step]) -> Fit:
        # A normal posterior has no excess kurtosis, so a Student-t refits it as itself.
        normal = model.is_normal(step.study for step in steps)
        return SharedNormal(model, steps) if normal else LinkByLink(model, steps, family)

    meaning = f"All studies share one effect, and each posterior is passed on as {shape}."
    return Rule(
        name=family.name, label=label, meaning=meaning, refits=True, scale=family.scale, fit=fit
    )


REFITTED = (
    _rule(Normal, "Normal", "a bell curve, as in Brand et al. (2019)"),
    _rule(StudentT, "Student-t", "a bell curve that can have heavier tails"),
    _rule(Gamma, "Gamma", "a gamma curve, for a positive quantity"),
    _rule(Exponential, "Exponential", "an exponential curve, which keeps only its mean"),
    _rule(LogNormal, "Lognormal", "a lognormal curve, for a positive quantity"),
    _rule(Beta, "Beta", "a beta curve, for a quantity between 0 and 1"),
)
