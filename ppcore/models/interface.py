"""What every rule gives: a `Fit`. Chains, checks, plans and pages know nothing else of a rule."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ppcore.distributions import Distribution
from ppcore.distributions.families import Flat
from ppcore.distributions.mixtures import Mixtures
from ppcore.distributions.summaries import Summary, summarise
from ppcore.distributions.tabulated import Tabulated
from ppcore.models.belief import Belief
from ppcore.models.design import Design
from ppcore.models.moderators import Description
from ppcore.models.prediction import position, prediction, score
from ppcore.models.replication import Literatures, Replayed, Replicator
from ppcore.models.specification import Specification, Traits
from ppcore.models.study import Step, Study, normal_terms
from ppcore.numerics import Array


@dataclass(frozen=True, kw_only=True)
class Rule(Traits):
    """`fit` is given the model, and a step for each study."""

    fit: Callable[[Specification, Sequence[Step]], "Fit"]


class Readings(NamedTuple):
    """For each link, summaries of its own effect, and the position and score of its estimate."""

    priors: Array
    posteriors: Array
    positions: Array
    log_scores: Array

    @classmethod
    def blank(cls, links: int) -> "Readings":
        return cls(*np.full((2, links, 5), np.nan), *np.full((2, links), np.nan))


class Predictions(NamedTuple):
    """For each link, the central interval that its estimate was expected in, and how it did.

    `log_score` is the log density of the estimate. NaN stands for an improper prediction.
    """

    lower: Array
    upper: Array
    position: Array
    log_score: Array


class Evidence(NamedTuple):
    """Log marginal likelihoods: of the model, with the effect at 0, and with τ at 0."""

    model: float
    no_effect: float
    no_heterogeneity: float | None = None


class Doubts(NamedTuple):
    """The average effect as an adjusting rule's doubts are added: its priors, then outliers."""

    large_effects: Summary | None
    outliers: Summary | None


class Fit(ABC):
    """A model's states along a chain: state k is what is known after k of the studies that count.

    Whatever is improper is None, or a row of NaN. The starting prior can be any, flat too.
    A rule has to give only `effect` and `passed`. The rest follows from them, and a fit replaces
    whatever it can compute faster. What returns None here is left out of every page and report.
    """

    design: Design | None = None  # the coding of its moderators and clusters

    def __init__(self, model: Specification, steps: Sequence[Step]) -> None:
        self.model, self.steps = model, [step for step in steps if step.study.counts]
        self.studies = [step.study for step in self.steps]

    @abstractmethod
    def effect(self, state: int) -> Distribution | None:
        """Return the average effect."""

    @abstractmethod
    def passed(self, state: int, inflation: float) -> Distribution | None:
        """Return the prior for a new study's own effect."""

    def passed_to(self, step: Step) -> Distribution | None:
        """Return the prior for one study of the chain, by its own moderators and cluster."""
        return self.passed(step.state, step.inflation)

    def belief(self, state: int, inflation: float) -> Belief:
        """Return `passed` in a form that can be updated, even if it is improper."""
        if (prior := self.passed(state, inflation)) is None:
            return Belief(Flat(), closed=(False, False))
        return Belief(prior, exact=prior)

    def effects(self, level: float) -> Array:
        """Summarise the average effect in every state."""
        return np.array([summarise(self.effect(k), level) for k in range(len(self.steps) + 1)])

    def posterior(self, step: Step) -> Distribution | None:
        """Return a study's own effect, given the prior passed to it."""
        return self._posterior(self.belief(step.state, step.inflation), step)

    def _posterior(self, prior: Belief, step: Step) -> Distribution | None:
        return prior.updated(step.study) if step.study.counts else prior.shown()

    def read(self, steps: Sequence[Step], level: float) -> Readings:
        readings = Readings.blank(len(steps))
        for row, step in enumerate(steps):
            prior = self.belief(step.state, step.inflation)
            readings.priors[row] = summarise(prior.shown(), level)
            readings.posteriors[row] = summarise(self._posterior(prior, step), level)
            if all(prior.closed):
                likelihood = step.study.likelihood
                nodes = prior.on_nodes(likelihood)
                readings.positions[row] = position(*nodes, likelihood)
                readings.log_scores[row] = score(*nodes, likelihood)
        return readings

    def predictions(self, steps: Sequence[Step], level: float) -> Predictions:
        table = np.full((len(steps), 4), np.nan)
        for row, (study, state, inflation) in enumerate(steps):
            if all((prior := self.belief(state, inflation)).closed):
                table[row] = prediction(*prior.on_nodes(study.likelihood), study.likelihood, level)
        return Predictions(*table.T)

    def rough_positions(self) -> Array:
        """Return each counted study's position, or NaN, where that is far quicker than predicting.

        No tail may be overstated by half.
        """
        return np.full(len(self.steps), np.nan)

    def alone(self, studies: Sequence[Study], level: float) -> Array:
        start = self.belief(0, 1)
        if not any(start.closed):
            start = start._replace(density=Flat())
        elif isinstance(mixture := start.density, Mixtures):  # thousands of parts: sum them once
            start = Belief(Tabulated.of(mixture.log_density, mixture.landmarks()))
        posteriors = (start.updated(study) for study in studies)
        return np.array([summarise(each, level) for each in posteriors]).reshape(-1, 5)

    def shares(self) -> Array:
        """Return each study's share of the final mean. The starting prior has the rest."""
        estimates, variances = normal_terms(self.studies)
        if (effect := self.effect(len(estimates))) is None or not len(estimates):
            return np.full(len(estimates), np.nan)
        weights = 1 / (variances + self._between_study_sd() ** 2)
        return weights / max(weights.sum(), summarise(effect, 0.5)[1] ** -2)

    def replicator(self) -> Replicator:
        """Return the means to simulate this literature again, and to refit it."""

        def refit(studies: Sequence[Study]) -> Distribution | None:
            steps = [step._replace(study=s) for step, s in zip(self.steps, studies, strict=True)]
            return type(self)(self.model, steps).effect(len(steps))

        return Replayed(self.studies, refit, self.effect(0), self._between_study_sd())

    def _between_study_sd(self) -> float:
        """Return what the next prior's SD has beyond the average's."""
        last = len(self.steps)
        new, average = (
            summarise(each, 0.5)[1] for each in (self.passed(last, 1), self.effect(last))
        )
        return float(np.nan_to_num(np.sqrt(max(new**2 - average**2, 0))))

    def taus(self, level: float) -> Array | None:
        """Summarise τ in every state, if the rule learns one."""
        return None

    def final_tau(self, level: float) -> Array | None:
        """Summarise τ in the last state."""
        return None if (taus := self.taus(level)) is None else taus[-1]

    def slopes(self, level: float) -> dict[str, Array]:
        """Summarise each moderator's slope for one unit, or each level's gap from the first."""
        return {}

    def cluster_share(self, level: float) -> Array | None:
        """Summarise the share of τ² that lies between clusters."""
        return None

    def expected(self, at: Description) -> Distribution | None:
        """Return the average effect of the studies that fit a description, its cluster included."""
        return self.effect(len(self.steps))

    def prob_biased(self) -> float | None:
        """Return the chance that the published studies are biased, if the rule weighs that."""
        return None

    def doubts(self, level: float) -> Doubts | None:
        return None

    def literatures(self, count: int, rng: np.random.Generator) -> Literatures | None:
        """Simulate the literature again, if `replicator` would leave something of the rule out."""
        return None

    def shrinkage(self, level: float) -> Array | None:
        """Summarise each study's own effect given all studies, if the rule can."""
        return None

    def left_out(self, level: float) -> Array | None:
        """Summarise the final effect without each study, if that is quicker than replaying.

        A row that it cannot give is NaN.
        """
        return None

    def log_evidence(self) -> Evidence | None:
        """This and `log_bayes_factors` are asked only of a model with proper priors."""
        return None

    def log_bayes_factors(self) -> Array | None:
        """Return the log evidence for no effect after each study."""
        return None
