"""`replay`: pass a prior along a sequence of studies."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ppcore.distributions import Distribution
from ppcore.distributions.families import Normal
from ppcore.distributions.summaries import Summaries, Summary, summarise, summary_of
from ppcore.errors import InputError, TooExtremeError
from ppcore.models.belief import normal_prior
from ppcore.models.classical import Reml
from ppcore.models.interface import Doubts, Predictions
from ppcore.models.limits import check_size, may_be_refused
from ppcore.models.model import Model
from ppcore.models.moderators import CLUSTER
from ppcore.models.passed import PassedPrior, core_of
from ppcore.models.prediction import position, prediction, score
from ppcore.models.regression import Regression, classical_fit
from ppcore.models.remembering import remembered
from ppcore.models.replication import Replicator
from ppcore.models.rules.random_effects import RANDOM_EFFECTS
from ppcore.models.study import Study, check_inflation, normal_terms, steps_of
from ppcore.numerics import Array, Indices

MOST_VAGUE = 0.9


class Link(NamedTuple):
    """One study in its chain. Anything that an improper prior leaves undefined is None.

    `prior`, `posterior` and `alone` concern the study's own effect: before it, with the passed
    prior, and with only the starting prior. `effect` and `tau` are what has accumulated after it.
    `predictive_cdf` is the chance, before the study, of an estimate at or below the one observed,
    and `log_score` the log density of that estimate.
    """

    study: Study
    inflation: float
    prior: Summary | None
    posterior: Summary | None
    alone: Summary | None
    effect: Summary | None
    tau: Summary | None
    predictive_cdf: float | None
    log_score: float | None


class Reading(NamedTuple):
    """The parts of a `Link` that come of reading its study against the prior passed to it."""

    prior: Summary | None
    posterior: Summary | None
    predictive_cdf: float | None
    log_score: float | None


class BayesFactors(NamedTuple):
    """Natural logs of the evidence for no average effect, and for τ = 0, against the model."""

    log_no_effect: float | None
    log_no_heterogeneity: float | None


def replay(model: Model, studies: Iterable[Study], level: float = 0.95) -> "Chain":
    """Pass the model's starting prior through the studies, in order. No randomness is involved.

    Results are on the analysis scale, except that the beta, gamma, exponential and lognormal
    rules report the quantity itself. Intervals are central, with probability `level`.

    >>> from ppcore import Estimate
    >>> model = Model.of(rule="common-effect", prior="flat")
    >>> chain = replay(model, [Study("A", Estimate(0.2, 0.1)), Study("B", Estimate(0.4, 0.2))])
    >>> round(chain.effect.mean, 3), round(chain.effect.sd, 4)
    (0.24, 0.0894)
    """
    return Chain(model, tuple(studies), level)


def check_replayable(model: Model, studies: tuple[Study, ...]) -> None:
    """Raise whatever `replay` would, without the work of one that cannot be refused."""
    if may_be_refused(model, studies):
        replay(model, studies)


_at_face_value = remembered(replay)


class Chain:
    """The result of `replay`. Each part is computed when first asked for."""

    def __init__(self, model: Model, studies: tuple[Study, ...], level: float) -> None:
        if not 0.5 <= level <= 0.999:
            raise InputError(f"The interval level must be from 0.5 to 0.999; got {level:g}.")
        check_size(model, studies)
        self.model, self.studies, self.level = model, studies, level
        self._steps = steps_of(studies, model.inflation)
        self._counts = np.array([study.counts for study in studies], dtype=bool)
        self._after, self._last = np.cumsum(self._counts), int(self._counts.sum())
        self._predicted = np.full((len(studies), 4), np.nan)
        self._is_predicted = np.zeros(len(studies), dtype=bool)
        self.fit = model.rule.fit(model, self._steps)
        self.design = self.fit.design
        self.next_inflation = model.inflation if self._last else 1.0
        # Computed now, so that an inflation that the rule cannot apply is refused by `replay`.
        self.next_distribution = self.fit.passed(self._last, self.next_inflation)

    @cached_property
    def is_normal(self) -> bool:
        """Whether the starting prior and every likelihood are normal."""
        return self.model.is_normal(self.studies)

    @cached_property
    def normal_terms(self) -> tuple[Array, Array]:
        """The counted studies' estimates, and their variances after weighting."""
        return normal_terms(self.fit.studies)

    @cached_property
    def as_normal(self) -> "Chain":
        """The chain of the counted studies, with each likelihood and the prior taken as normal."""
        studies = [replace(s, likelihood=s.likelihood.as_normal()) for s in self.fit.studies]
        prior = self.model.prior if self.model.rule.adjusts else normal_prior(self.model)
        return replay(replace(self.model, prior=prior), studies, self.level)

    @cached_property
    def as_reported(self) -> "Chain | None":
        """If the rule adjusts, the studies under random effects' defaults, with no inflation."""
        if not self.model.rule.adjusts:
            return None
        prior, tau_prior = self.model.rule.face_value_priors[self.model.measure.name]
        model = replace(self.model, rule=RANDOM_EFFECTS, prior=prior, tau_prior=tau_prior)
        return _at_face_value(model, self.studies, self.level)

    @cached_property
    def prob_biased(self) -> float | None:
        """The chance of publication bias, if the rule weighs it and a published study counts."""
        return self.fit.prob_biased()

    @cached_property
    def doubts(self) -> Doubts | None:
        """The steps from `as_reported` to `effect`, of which bias is the last."""
        return self.fit.doubts(self.level)

    @cached_property
    def tested(self) -> "Chain":
        """The chain whose model the predictive p-values test."""
        if not self.model.rule.adjusts:
            return self
        return replay(self.model.under(RANDOM_EFFECTS), self.studies, self.level)

    @cached_property
    def replicator(self) -> Replicator:
        if not len(self.counted) or self.effect is None:
            raise InputError("There is no posterior to check yet. Add more studies.")
        return self.tested.fit.replicator()

    @property
    def order_matters(self) -> bool:
        """Whether inflation compounds, so that later studies count for more."""
        inflated = any(link.inflation > 1 for link in self.fit.steps)
        return inflated and not self.model.rule.effects_differ

    @cached_property
    def effect_distribution(self) -> Distribution | None:
        return self.fit.effect(self._last)

    @cached_property
    def effect(self) -> Summary | None:
        """The average effect, given all the studies."""
        return self._summary(self.effect_distribution)

    @cached_property
    def tau(self) -> Summary | None:
        """The between-study SD, given all the studies. None if the rule learns none."""
        return None if (tau := self.fit.final_tau(self.level)) is None else summary_of(tau)

    @cached_property
    def next_prior(self) -> Summary | None:
        """The prior for the next study's own effect, inflation included."""
        return self._summary(self.next_distribution)

    @cached_property
    def prob_below_zero(self) -> float | None:
        """The chance that the average effect lies below the measure's null value."""
        if self.effect_distribution is None:
            return None
        null = self.model.reporting.to_display(np.zeros(1))
        return float(self.effect_distribution.cdf(null)[0])

    @cached_property
    def bayes_factors(self) -> BayesFactors:
        """Ratios of marginal likelihoods. None with improper priors or an absurd conflict."""
        with suppress(TooExtremeError):
            if self.model.is_proper and (evidence := self.fit.log_evidence()):
                model, no_effect, shared = evidence
                return BayesFactors(no_effect - model, None if shared is None else shared - model)
        return BayesFactors(None, None)

    @cached_property
    def effects(self) -> Summaries:
        """The accumulated average effect after each study."""
        return Summaries(self.fit.effects(self.level)[self._after])

    @cached_property
    def taus(self) -> Summaries:
        """The between-study SD after each study."""
        if self._taus is None:
            return Summaries(np.full((len(self.studies), 5), np.nan))
        return Summaries(self._taus[self._after])

    @cached_property
    def alone(self) -> Summaries:
        """Each study's own effect under the starting prior, with nothing passed."""
        return Summaries(self._alone(self.studies))

    def _alone(self, studies: Iterable[Study]) -> Array:
        return self.fit.alone([replace(study, weight=1.0) for study in studies], self.level)

    @cached_property
    def shares(self) -> Array:
        """Each study's share of the final mean; the starting prior has the rest.

        A curve's share is that of its normal approximation.
        """
        shares = np.zeros(len(self.studies))
        shares[self._counts] = self.fit.shares()
        return shares if self.effect else shares * np.nan

    @cached_property
    def shrinkage(self) -> Summaries:
        """Each study's own effect, given all the studies."""
        table = np.tile(summarise(self.fit.passed(self._last, 1), self.level), (len(self), 1))
        if self.design:  # that prior is for another description
            table[:] = np.nan
        own = self.fit.shrinkage(self.level)
        if own is not None or self.model.rule.effects_differ:
            table[self._counts] = np.nan if own is None else own
        return Summaries(table)

    @cached_property
    def classical(self) -> Regression | None:
        """The fit by REML, from each study's normal approximation."""
        return classical_fit(self.design, *self.normal_terms, self.model.at)

    @property
    def reml(self) -> Reml | None:
        return self.classical and self.classical.reml

    @cached_property
    def slopes(self) -> dict[str, Summary | None]:
        """Each number's slope for one of its units, and each level's gap from the first level."""
        return {name: summary_of(row) for name, row in self.fit.slopes(self.level).items()}

    @cached_property
    def cluster_share(self) -> Summary | None:
        """The share of τ² that lies between clusters."""
        return None if (row := self.fit.cluster_share(self.level)) is None else summary_of(row)

    def expected(self, at: Mapping[str, object]) -> Summary | None:
        """Return the average effect of such studies. Other moderators are as for the next one."""
        others = {name: text for name, text in self.model.at if name != CLUSTER}
        return self._summary(self.fit.expected(self.model.describing(others | dict(at)).at))

    @cached_property
    def links(self) -> tuple[Link, ...]:
        return self._links(slice(None))

    @cached_property
    def counted(self) -> Indices:
        """The places of the studies that carry evidence."""
        return np.flatnonzero(self._counts)

    def predictions(self, places: Indices) -> Predictions:
        """Return how some studies were predicted, each by its locked prior if it names one."""
        new = places[~self._is_predicted[places]]
        links = [self._steps[place] for place in new]
        self._predicted[new] = np.transpose(self.fit.predictions(links, self.level))
        for place, (study, *_) in zip(new, links, strict=True):
            if study.locked:
                effects, masses = study.locked.on_nodes(study.likelihood)
                self._predicted[place] = prediction(effects, masses, study.likelihood, self.level)
        self._is_predicted[new] = True
        return Predictions(*self._predicted[places].T)

    @cached_property
    def rough_positions(self) -> Array:
        """Each counted study's position, quickly, or NaN if only `predictions` can give it."""
        locked = np.array([bool(study.locked) for study in self.fit.studies], dtype=bool)
        return np.where(locked, np.nan, self.fit.rough_positions())

    @cached_property
    def left_out(self) -> Summaries | None:
        """The average effect without each counted study, if that needs no replay for most."""
        with suppress(TooExtremeError):
            if (table := self.fit.left_out(self.level)) is not None:
                return Summaries(table)
        return None

    @cached_property
    def log_bayes_factors(self) -> Array | None:
        """The log evidence for no effect after each counted study."""
        return self.fit.log_bayes_factors() if self.model.is_proper else None

    def link(self, index: int) -> Link:
        """Return one link without computing the others."""
        index = range(len(self))[index]
        return self._links(slice(index, index + 1))[0]

    def passed_on(self, inflation: float, vague_share: float = 0.0) -> PassedPrior:
        """Return the prior for a new study, at an inflation of its own and with a vague share."""
        if inflation != self.next_inflation:
            check_inflation(inflation)
        if not 0 <= vague_share <= MOST_VAGUE:
            raise InputError(f"The vague share must be from 0 to {MOST_VAGUE:g}.")
        passed, reporting = self.passed_distribution(inflation), self.model.reporting
        core, (least_sd, _) = core_of(passed, reporting), self.model.measure.defaults or (0, 0)
        vague = Normal(core.mean, max(least_sd, 5 * core.sd))
        return PassedPrior.of(passed, reporting, vague_share, vague).thinned()

    def passed_distribution(self, inflation: float) -> Distribution:
        """Return the prior for a new study's own effect, at an inflation of its own."""
        if (passed := self.fit.passed(self._last, inflation if self._last else 1)) is None:
            raise InputError(
                "The priors are still too vague to pass anything on. Add more studies."
            )
        return passed

    def posterior_at(self, index: int, inflation: float) -> Summary | None:
        """Return one study's own effect if only the prior passed to it were inflated otherwise.

        A locked prior has its own inflation in it, and is inflated further.
        """
        link = self._steps[index]
        if locked := (study := link.study).locked:
            return self._summary(self._read_against(locked.inflated(inflation), study)[1])
        return self._summary(
            self.fit.posterior(link._replace(inflation=inflation if link.state else 1))
        )

    def link_distributions(self, index: int) -> tuple[Distribution | None, Distribution | None]:
        """Return the prior and the posterior of one study's own effect."""
        link = self._steps[index]
        if locked := link.study.locked:
            return self._read_against(locked, link.study)
        return self.fit.passed_to(link), self.fit.posterior(link)

    def __len__(self) -> int:
        return len(self.studies)

    @cached_property
    def _taus(self) -> Array | None:
        return self.fit.taus(self.level)

    def _summary(self, distribution: Distribution | None) -> Summary | None:
        return summary_of(summarise(distribution, self.level))

    def _read_against(self, locked: PassedPrior, study: Study) -> tuple[Distribution, Distribution]:
        return locked.read(study.likelihood, study.weight, self.model.reporting)

    def readings(self, part: slice = slice(None)) -> list[Reading]:
        """Return some links' readings, which is quicker than the whole links."""
        links = self._steps[part]
        readings = self.fit.read(links, self.level)
        for row, study in enumerate(link.study for link in links):
            if study.locked:
                nodes = study.locked.on_nodes(study.likelihood)
                readings.positions[row] = position(*nodes, study.likelihood)
                readings.log_scores[row] = score(*nodes, study.likelihood)
                prior, posterior = self._read_against(study.locked, study)
                readings.priors[row], readings.posteriors[row] = (
                    summarise(each, self.level) for each in (prior, posterior)
                )
        return [
            Reading(summary_of(prior), summary_of(posterior), *map(_defined, scores))
            for prior, posterior, *scores in zip(*readings, strict=True)
        ]

    def _links(self, part: slice) -> tuple[Link, ...]:
        tables = self._alone(self.studies[part]), self.effects.table[part], self.taus.table[part]
        rows = zip(self._steps[part], self.readings(part), *tables, strict=True)
        return tuple(
            Link(
                study,
                inflation,
                *read[:2],
                summary_of(alone),
                summary_of(effect),
                summary_of(tau),
                *read[2:],
            )
            for (study, _, inflation), read, alone, effect, tau in rows
        )


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
