"""What a fit is given besides its studies: the measure, the rule's traits and the priors."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ppcore.distributions.families import Flat, Normal, Prior
from ppcore.distributions.scales import IDENTITY, LOG, LOGIT, Scale
from ppcore.distributions.tau_priors import TauPrior
from ppcore.distributions.usual import UsualEffect, UsualTau
from ppcore.errors import InputError
from ppcore.likelihoods import Curve
from ppcore.measures import Measure, fits_measure
from ppcore.models.moderators import CLUSTER, Description, Moderator, plain, value_of
from ppcore.models.study import MOST_COMPUTABLE, Study, check_inflation


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What a rule is called and what it assumes. Other code asks these, never which rule it is.

    If `effects_differ`, each study has its own true effect, and inflation widens only the prior
    that a study is given. Otherwise they share one, and inflation compounds. A rule that `refits`
    passes on an approximation. `scale` is that of a bounded quantity, if the rule works on one.
    `assumed_bias` is the chance of publication bias that it starts from. If it has `priors` of its
    own, it is only for the measures that they name, and `face_value_priors` are those of the
    random-effects answer that it is set beside.
    """

    name: str
    label: str
    meaning: str
    source: str = ""
    effects_differ: bool = False
    uses_tau_prior: bool = False
    refits: bool = False
    has_closed_form: bool = True  # given normal likelihoods and a normal prior
    assumed_bias: float = 0.0
    scale: Scale = IDENTITY
    priors: Mapping[str, tuple[Prior, TauPrior]] = field(default_factory=dict, hash=False)
    face_value_priors: Mapping[str, tuple[Prior, TauPrior]] = field(
        default_factory=dict, hash=False
    )

    @property
    def adjusts(self) -> bool:
        """Whether it does not take studies at face value."""
        return self.assumed_bias > 0

    def suits(self, measure: Measure) -> bool:
        return measure.name in self.priors if self.priors else fits_measure(self.scale, measure)

    def check_suits(self, measure: Measure) -> None:
        if self.priors and not self.suits(measure):
            raise InputError(
                f"The {self.name} rule needs to know what a large effect is, so it is not for a "
                f"{measure.noun}. It is for: {', '.join(self.priors)}."
            )

    def default_priors(
        self, measure: Measure, surprising: float | None = None
    ) -> tuple[Prior, TauPrior]:
        return self.priors.get(measure.name) or measure.default_priors(surprising)


@dataclass(frozen=True)
class Specification:
    """`clusters` names the characteristic whose values are clusters. It is empty if the studies
    were said to be independent, and None if nobody has said. `at` describes the next study.
    """

    measure: Measure
    rule: Traits
    prior: Prior
    tau_prior: TauPrior
    inflation: float = 1.0
    moderators: tuple[Moderator, ...] = ()
    clusters: str | None = None
    at: Description = ()

    def __post_init__(self) -> None:
        check_inflation(self.inflation, MOST_COMPUTABLE)
        self.rule.check_suits(self.measure)
        if any(plain(each.name) in (CLUSTER, plain(self.cluster_by)) for each in self.moderators):
            raise InputError("One characteristic cannot be both a moderator and the clusters.")
        if self.moderators and not self.rule.effects_differ:
            raise InputError(
                f"The {self.rule.name} rule has one shared effect, so it takes no moderator."
            )
        for prior in (self.prior, self.tau_prior):
            if isinstance(prior, UsualEffect | UsualTau) and not self.rule.priors:
                raise InputError(f"The prior {prior} is only for the rule of that name.")
        for what, support in (
            (f"The {self.rule.name} rule", self.rule.scale),
            (f"A {self.prior.name} prior", self.prior.scale),
        ):
            if not fits_measure(support, self.measure):
                raise InputError(
                    f"{what} is for a quantity {support.range_in_words}, but the "
                    f"{self.measure.noun} can be anything {self.measure.scale.range_in_words}."
                )
        if self.rule.scale is LOGIT and self.prior.scale is LOG:
            raise InputError(f"The beta rule cannot start from a {self.prior.name} prior.")

    @property
    def is_proper(self) -> bool:
        """Whether every prior that the rule uses is proper."""
        vague_tau = self.rule.uses_tau_prior and self.tau_prior.size is None
        priors = self.prior, *(each.slope_prior for each in self.moderators)
        return not (any(isinstance(prior, Flat) for prior in priors) or vague_tau)

    @property
    def cluster_by(self) -> str:
        return CLUSTER if self.clusters is None else self.clusters

    def used_of(self, study: Study) -> list[str]:
        """Return the values of the characteristics that this model reads."""
        texts = (value_of(study.characteristics, each.name) for each in self.moderators)
        return [*map(plain, texts), self.cluster_of(study)]

    def cluster_of(self, study: Study) -> str:
        """Return a study's cluster, in a form to compare. It is empty if there is none."""
        known = study.characteristics
        return plain(value_of(known, self.cluster_by)) if known and self.cluster_by else ""

    @property
    def display(self) -> Scale:
        """The map from reported results to what people read."""
        return self.measure.scale if self.rule.scale is IDENTITY else IDENTITY

    @property
    def reporting(self) -> Scale:
        """The map from the likelihoods' scale to reported results."""
        return IDENTITY if self.rule.scale is IDENTITY else self.measure.scale

    def is_normal(self, studies: Iterable[Study]) -> bool:
        """Say whether the starting prior and every likelihood are normal, on the analysis scale."""
        return (
            isinstance(self.prior, Normal | Flat)
            and self.rule.scale is IDENTITY
            and not any(isinstance(study.likelihood, Curve) for study in studies)
        )
