"""A model: a measure, a rule and its priors, built from text or written as text."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from ppcore.distributions.families import PRIORS, Family, Flat, Prior
from ppcore.distributions.notation import parse
from ppcore.distributions.scales import LOG
from ppcore.distributions.tau_priors import TAU_PRIORS, Jeffreys, TauPrior
from ppcore.distributions.usual import UsualEffect, UsualTau
from ppcore.measures import Measure, measure_named
from ppcore.models.interface import Rule
from ppcore.models.rules import default_rule, rule_named
from ppcore.models.specification import Specification
from ppcore.models.study import check_inflation

_PRIORS, _TAU_PRIORS = (*PRIORS, UsualEffect), (*TAU_PRIORS, UsualTau)


@dataclass(frozen=True)
class Model(Specification):
    """Everything about a chain except its studies. `Model.of` builds one from text."""

    rule: Rule

    @classmethod
    def of(
        cls,
        measure: str = "generic",
        *,
        rule: str | None = None,
        prior: str | None = None,
        tau_prior: str | None = None,
        inflation: float = 1.0,
        surprising: float | None = None,
    ) -> Self:
        """Build a model from names and text, with the measure's defaults for what is left out.

        A measure with units needs `surprising` or a `prior`, which then scales the τ prior too.

        >>> str(Model.of("odds-ratio", rule="random-effects").prior)
        'normal(0, 4)'
        """
        chosen = measure_named(measure)
        passing = default_rule(chosen) if rule is None else rule_named(rule)
        passing.check_suits(chosen)
        check_inflation(inflation)
        start: Prior
        spread: TauPrior
        if prior is None or chosen.defaults or surprising is not None:
            start, spread = passing.default_priors(chosen, surprising)
        if prior is not None:
            start = parse(prior, _PRIORS, "starting prior")
            if not chosen.defaults and surprising is None:
                spread = _tau_prior_in_units(chosen, start)
        if tau_prior is not None:
            spread = parse(tau_prior, _TAU_PRIORS, "τ prior")
        return cls(chosen, passing, start, spread, inflation)

    @classmethod
    def from_text(cls, text: Mapping[str, Any]) -> Self:
        """Undo `as_text`. No default and no limit on input has any part in it."""
        return cls(
            measure_named(text["measure"]),
            rule_named(text["rule"]),
            parse(text["prior"], _PRIORS, "starting prior"),
            parse(text["tau_prior"], _TAU_PRIORS, "τ prior"),
            text["inflation"],
        )

    def under(self, rule: Rule) -> Self:
        """Return the model with another rule. A prior that was not chosen becomes that rule's."""
        if rule.priors == self.rule.priors or not (
            self.measure.defaults and rule.suits(self.measure)
        ):
            return replace(self, rule=rule)
        (old, old_tau), (prior, tau_prior) = (
            r.default_priors(self.measure) for r in (self.rule, rule)
        )
        if self.prior != old and not isinstance(self.prior, UsualEffect):
            prior = self.prior
        if isinstance(self.tau_prior, UsualTau):
            tau_prior = tau_prior.scaled(self.tau_prior.factor)
        elif self.tau_prior != old_tau:
            tau_prior = self.tau_prior
        return replace(self, rule=rule, prior=prior, tau_prior=tau_prior)

    @property
    def has_rules_own_priors(self) -> bool:
        return (self.prior, self.tau_prior) == self.rule.priors.get(self.measure.name)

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
