"""A model: a measure, a rule and its priors, built from text or written as text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from ppcore.distributions.families import PRIORS, Family, Flat, Normal, Prior
from ppcore.distributions.notation import parse
from ppcore.distributions.scales import IDENTITY, LOG
from ppcore.distributions.tau_priors import TAU_PRIORS, Jeffreys, TauPrior
from ppcore.distributions.usual import UNITS, UsualEffect, UsualTau
from ppcore.errors import InputError
from ppcore.measures import Measure, measure_named
from ppcore.models.interface import Rule
from ppcore.models.moderators import CLUSTER, Moderator, plain, slope_prior_from, value_of
from ppcore.models.rules import default_rule, rule_named
from ppcore.models.specification import Specification
from ppcore.models.study import Study, check_inflation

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
            tuple(map(Moderator.from_json, text.get("moderators", ()))),
            text.get("clusters"),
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

    def with_moderators(
        self, names: Iterable[str], studies: Sequence[Study] = (), slope_prior: str | None = None
    ) -> Self:
        """Code characteristics by the values that `studies` have, unless they are coded already.

        `NAME=LOW|HIGH` or `NAME=LEVEL|LEVEL|…` states the values instead.
        """
        prior = slope_prior_from(slope_prior) if slope_prior else self._usual_slope_prior()
        known = {plain(name): name for study in studies for name in study.characteristics}
        coded, chosen = {plain(each.name): each for each in self.moderators}, {}
        for text in names:
            name, _, stated = (
                (text, "", "") if plain(text) in known | coded else text.partition("=")
            )
            if not stated and (key := plain(name)) not in known | coded:
                listed = ", ".join(sorted(known.values())[:30]) or "none"
                raise InputError(
                    f"No study has the characteristic '{name[:60]}'. They have: {listed}.",
                    "moderator",
                )
            name = known.get(key := plain(name), name.strip())
            if stated:
                chosen[key] = Moderator.stated(name, [*map(str.strip, stated.split("|"))], prior)
            else:
                values = (value_of(study.characteristics, name) for study in studies)
                chosen[key] = coded.get(key) or Moderator.of(name, values, prior)
        return replace(self, moderators=tuple(chosen[key] for key in sorted(chosen)))

    def clustered_by(self, name: str, studies: Sequence[Study] | None = None) -> Self:
        """Cluster by a characteristic that some of `studies` have, or with no name not at all."""
        if (
            name
            and studies is not None
            and not any(value_of(s.characteristics, name) for s in studies)
        ):
            raise InputError(f"No study has the characteristic '{name[:60]}'.", "clusters")
        return replace(self, clusters=name)

    def _usual_slope_prior(self) -> Normal | Flat:
        """Return normal(0, 0.5u). With units, u is half the size that would be surprising."""
        measure = self.measure
        if measure.name in UNITS or measure.scale is not IDENTITY:
            return Normal(0, UNITS.get(measure.name, UNITS["odds-ratio"]) / 2)
        size = (
            measure.defaults[1]
            if measure.defaults
            else _tau_prior_in_units(measure, self.prior).size
        )
        return Normal(0, size) if size else Flat()

    def describing(self, at: Mapping[str, object]) -> Self:
        """Return the model with the next study described by its moderators and its `cluster`."""
        moderators = {plain(each.name): each for each in self.moderators}
        described = {}
        for name, value in at.items():
            if moderator := moderators.get(plain(name)):
                moderator.check(text := str(value).strip(), "the next study")
                described[moderator.name] = text
            elif self.cluster_by and plain(name) in (CLUSTER, plain(self.cluster_by)):
                described[CLUSTER] = str(value).strip()
            else:
                known = [each.name for each in self.moderators] + [CLUSTER] * bool(self.cluster_by)
                raise InputError(
                    f"The next study cannot be described by '{name[:60]}', only by: "
                    f"{', '.join(known) or 'nothing'}.",
                    "at",
                )
        return replace(self, at=tuple(sorted(pair for pair in described.items() if pair[1])))

    @property
    def next_study(self) -> dict[str, str]:
        """The characteristics of the study that `at` describes. An open category has none."""
        usual = {each.name: repr(each.middle) for each in self.moderators if each.ends}
        return usual | {
            self.cluster_by if name == CLUSTER else name: text for name, text in self.at
        }

    def as_text(self) -> dict[str, Any]:
        """Return the model in full, but for the description of the next study."""
        structure: dict[str, Any] = {} if self.clusters is None else {"clusters": self.clusters}
        if self.moderators:
            structure["moderators"] = [each.as_json() for each in self.moderators]
        return {
            "measure": self.measure.name,
            "rule": self.rule.name,
            "prior": str(self.prior),
            "tau_prior": str(self.tau_prior),
            "inflation": self.inflation,
        } | structure


def _tau_prior_in_units(measure: Measure, prior: Prior) -> TauPrior:
    if measure.scale is LOG:
        return measure.default_priors(1)[1]  # τ of a log rate has no units
    if isinstance(prior, Flat):
        return Jeffreys()
    assert isinstance(prior, Family)
    _, _, _, lower, upper = prior.summaries(0.95)[0]
    # From the size of the effect, not the prior's width: a sure average says little about τ.
    return measure.default_priors(float(f"{max(-lower, upper) / 0.98:.3g}"))[1]
