"""The passing rules: one registry for menus, the command and docs."""

from ppcore.errors import InputError
from ppcore.models.interface import Rule
from ppcore.models.rules.common_effect import COMMON_EFFECT
from ppcore.models.rules.random_effects import RANDOM_EFFECTS
from ppcore.models.rules.refitted import REFITTED

RULES = {rule.name: rule for rule in (RANDOM_EFFECTS, COMMON_EFFECT, *REFITTED)}
DEFAULT_RULE = RANDOM_EFFECTS
MAIN_RULES = (RANDOM_EFFECTS, COMMON_EFFECT, RULES["normal"])  # every chain is set beside these


def rule_named(name: str) -> Rule:
    if name not in RULES:
        raise InputError(f"The rule '{name[:40]}' is not one of: {', '.join(RULES)}.")
    return RULES[name]
