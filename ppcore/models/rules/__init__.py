"""The passing rules: one registry for menus, the command and docs."""

from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.models.interface import Rule
from ppcore.models.rules.common_effect import COMMON_EFFECT
from ppcore.models.rules.random_effects import RANDOM_EFFECTS
from ppcore.models.rules.refitted import REFITTED
from ppcore.models.rules.robust import ROBUST

RULES = {rule.name: rule for rule in (ROBUST, RANDOM_EFFECTS, COMMON_EFFECT, *REFITTED)}
_MAIN = (ROBUST, RANDOM_EFFECTS, COMMON_EFFECT, RULES["normal"])


def main_rules(measure: Measure) -> list[Rule]:
    """Return the rules that every chain of this measure is set beside, the default first."""
    return [rule for rule in _MAIN if rule.suits(measure)]


def default_rule(measure: Measure) -> Rule:
    return main_rules(measure)[0]


def rule_named(name: str) -> Rule:
    if name not in RULES:
        raise InputError(f"The rule '{name[:40]}' is not one of: {', '.join(RULES)}.")
    return RULES[name]
