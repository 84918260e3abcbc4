"""A model: a measure, a rule and its priors, built from text or written as text."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ppcore.distributions.families import PRIORS, Family, Flat, Prior
from ppcore.distributions.notation import parse
from ppcore.distributions.scales import LOG
from ppcore.distributions.tau_priors import TAU_PRIORS, Jeffreys, TauPrior
from ppcore.measures import Measure, measure_named
from ppcore.models.interface import Rule
from ppcore.models.rules import DEFAULT_RULE, rule_named
from ppcore.models.specification import Specification
from ppcore.models.study import check_inflation


@dataclass(frozen=True)
class Model(Specification):
    """Everything about a chain except its studies. `Model.of` builds one from text."""

    rule: Rule

    @classmethod
    def of(
        cls,
        measure: str = "generic",
        *,
        rule: str = DEFAULT_RULE.name,
        prior: str | None = None,
        tau_prior: str | None = None,
        inflation: float = 1.0,
        surprising: float | None = None,
    ) -> Self:
        """Build a model from names and text, with the measure's defaults for what is left out.

        A measure with units needs `surprising` or a `prior`, which then scales the τ prior too.

        >>> str(Model.of("odds-ratio").prior)
        'normal(0, 4)'
        """
        chosen = measure_named(measure)
        check_inflation(inflation)
        start: Prior
        spread: TauPrior
        if prior is None or chosen.defaults or surprising is not None:
            start, spread = chosen.default_priors(surprising)
        if prior is not None:
            start = parse(prior, PRIORS, "starting prior")
            if not chosen.defaults and surprising is None:
                spread = _tau_prior_in_units(chosen, start)
        if tau_prior is not None:
            spread = parse(tau_prior, TAU_PRIORS, "τ prior")
        return cls(chosen, rule_named(rule), start, spread, inflation)

    @classmethod
    def from_text(cls, text: Mapping[str, Any]) -> Self:
        """Undo `as_text`. No default and no limit on input has any part in it."""
        return cls(
            measure_named(text["measure"]),
            rule_named(text["rule"]),
            parse(text["prior"], PRIORS, "starting prior"),
            parse(text["tau_prior"], TAU_PRIORS, "τ prior"),
            text["inflation"],
        )

    def as_text(self) -> dict[str, str | float]:
        """Return the model in full, as arguments for `Model.of`."""
        return {
            "measure": self.measure.name,
            "rule": self.rule.name,
            "prior": str(self.prior),
            "tau_prior": str(self.tau_prior),
            "inflation": self.inflation,
        }


def _tau_prior_in_units(measure: Measure, prior: Prior) -> TauPrior:
    if measure.scale is LOG:
        return measure.default_priors(1)[1]  # τ of a log rate has no units
    if isinstance(prior, Flat):
        return Jeffreys()
    assert isinstance(prior, Family)
    _, _, _, lower, upper = prior.summaries(0.95)[0]
    # From the size of the effect, not the prior's width: a sure average says little about τ.
    return measure.default_priors(float(f"{max(-lower, upper) / 0.98:.3g}"))[1]
