"""The same studies under the other passing rules."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ppcore.chain import Chain, replay
from ppcore.errors import InputError
from ppcore.models.interface import Rule
from ppcore.models.rules.common_effect import COMMON_EFFECT
from ppcore.models.rules.random_effects import RANDOM_EFFECTS


class Drift(NamedTuple):
    """How far refitting has carried a chain from exact passing.

    `shift` is the gap between the medians in exact posterior SDs, `width` the ratio of the
    intervals' widths, and `gap` the largest difference in any cumulative probability.
    """

    shift: float
    width: float
    gap: float


@lru_cache(maxsize=32)
def under_rule(chain: Chain, rule: Rule) -> Chain | InputError:
    """Replay under another rule, or return the reason why that rule cannot be used."""
    if rule is chain.model.rule:
        return chain
    try:
        model, reported = chain.model.under(rule), rule is RANDOM_EFFECTS and chain.as_reported
        if reported and (reported.model, reported.studies) == (model, chain.studies):
            return reported
        return replay(model, chain.studies, chain.level)
    except InputError as error:
        return error


def drift(chain: Chain) -> Drift | None:
    """Compare a family rule with exact passing. Inflation is left out of both."""
    model = replace(chain.model, inflation=1.0)
    studies = [replace(study, inflation=None) for study in chain.studies]
    if chain.order_matters:
        chain = replay(model, studies, chain.level)
    exact = replay(replace(model, rule=COMMON_EFFECT), studies, chain.level)
    if not (
        exact.effect and chain.effect and exact.effect_distribution and chain.effect_distribution
    ):
        return None
    median, lower, upper = model.reporting.from_display(
        np.maximum(chain.effect[2:], model.reporting.low + 1e-300)
    )
    effects = exact.effect.median + (exact.effect.upper - exact.effect.lower) * np.linspace(
        -2, 2, 401
    )
    refitted = chain.effect_distribution.cdf(model.reporting.to_display(effects))
    return Drift(
        float((median - exact.effect.median) / exact.effect.sd),
        float((upper - lower) / (exact.effect.upper - exact.effect.lower)),
        float(np.abs(refitted - exact.effect_distribution.cdf(effects)).max()),
    )
