"""The passing rules: one registry for menus, the engine and docs."""

from dataclasses import dataclass

from ppcore.distributions.families import (
    Beta,
    Exponential,
    Family,
    Gamma,
    LogNormal,
    Normal,
    StudentT,
)
from ppcore.distributions.scales import IDENTITY, Scale
from ppcore.errors import InputError
from ppcore.measures import Measure


@dataclass(frozen=True)
class Rule:
    """What is passed from one study to the next. With a `family`, each posterior is refitted."""

    name: str
    label: str
    meaning: str
    family: type[Family] | None = None

    @property
    def scale(self) -> Scale:
        """The identity, unless the rule works on a bounded quantity itself."""
        return self.family.scale if self.family else IDENTITY

    def suits(self, measure: Measure) -> bool:
        return fits_measure(self.scale, measure)


def fits_measure(support: Scale, measure: Measure) -> bool:
    """Say whether a family on `support` can describe this measure."""
    return support in (IDENTITY, measure.scale) or measure.scale is IDENTITY


def _refitted(family: type[Family], label: str, shape: str) -> Rule:
    meaning = f"All studies share one effect, and each posterior is passed on as {shape}."
    return Rule(family.name, label, meaning, family)


RANDOM_EFFECTS = Rule(
    "random-effects",
    "Random effects",
    "Each study has its own true effect, and the chain learns how much those differ.",
)
COMMON_EFFECT = Rule(
    "common-effect",
    "Common effect",
    "All studies share one true effect, and each posterior is passed on exactly.",
)
RULES = {
    rule.name: rule
    for rule in (
        RANDOM_EFFECTS,
        COMMON_EFFECT,
        _refitted(Normal, "Normal", "a bell curve, as in Brand et al. (2019)"),
        _refitted(StudentT, "Student-t", "a bell curve that can have heavier tails"),
        _refitted(Gamma, "Gamma", "a gamma curve, for a positive quantity"),
        _refitted(Exponential, "Exponential", "an exponential curve, which keeps only its mean"),
        _refitted(LogNormal, "Lognormal", "a lognormal curve, for a positive quantity"),
        _refitted(Beta, "Beta", "a beta curve, for a quantity between 0 and 1"),
    )
}


def rule_named(name: str) -> Rule:
    if name not in RULES:
        raise InputError(f"The rule '{name[:40]}' is not one of: {', '.join(RULES)}.")
    return RULES[name]
