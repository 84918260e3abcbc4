"""One literature: a population, its published studies, and every analysis of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, stdtrit

from ppcore.chain import Chain, replay
from ppcore.distributions.summaries import Summary
from ppcore.errors import InputError
from ppcore.models.model import Model
from ppcore.models.rules import rule_named
from ppcore.models.study import Study
from ppcore.numerics import Z_95, Array
from ppcore.participants import linear
from ppcore.participants.design import COEFFICIENT_SD, Design, trial_design
from ppcore.participants.mixed import NeedsSamplingError, Reduction, reduce_design, with_joint_prior
from ppcore.participants.rows import Predictor, Rows
from ppcore.simulation.setup import EACH_STUDY, PASSING_RULES, Setup

_PRIOR = f"normal(0, {COEFFICIENT_SD})"


def model_of(rule: str, inflation: float = 1.0) -> Model:
    """The paper's starting prior, precision 0.01, on the interaction's log odds.

    A rule with priors of its own uses those for an odds ratio.
    """
    if rule_named(rule).priors:
        return Model.of("odds-ratio", rule=rule, inflation=inflation)
    return Model.of(rule=rule, prior=_PRIOR, tau_prior="half-normal(0.5)", inflation=inflation)


@dataclass(frozen=True, eq=False)
class Literature:
    """Each result is a row of estimate, lower end and upper end of a 95% interval."""

    setup: Setup
    effect: float
    participant_sd: float
    repeat: int = 0

    @cached_property
    def _published(self) -> list[tuple[Array, Array]]:
        """The hits and the ANOVA of each published study."""
        setup, published = self.setup, list[tuple[Array, Array]]()
        # The stream depends on the cell's values, so no other cell or core can change it.
        place = [round(1e6 * (value + 10)) for value in (self.effect, self.participant_sd)]
        rng = np.random.default_rng([setup.seed, *place, self.repeat])
        attempts = self._attempts(rng)
        while len(published) < setup.studies:
            hits = next(attempts)
            anova = self._anova(hits)
            if rng.random() >= setup.bias or anova[1] > 0:
                published.append((hits, anova))
        return published

    def _attempts(self, rng: np.random.Generator) -> Iterator[Array]:
        """Each person has a twin of the other sex, and both have a mirror image."""
        setup, each_sex = self.setup, self.setup.participants // 2
        quarter = rng.normal(0, self.participant_sd, -(-setup.population // 4))
        one_sex = np.concatenate([quarter, -quarter])
        affected = np.arange(setup.participants) >= 3 * setup.participants // 4
        while True:
            people = [rng.choice(len(one_sex), each_sex, replace=False) for _ in range(2)]
            effect = rng.normal(self.effect, setup.tau)
            chance = expit(one_sex[np.concatenate(people)] + effect * affected)
            yield rng.binomial(setup.trials, chance).astype(float)

    def _rows(self, hits: Array, family: str) -> Rows:
        """`hits` holds one study, or several in a row."""
        group = np.arange(len(hits)) % self.setup.participants // (self.setup.participants // 4)
        sex = Predictor("sex", (group // 2).astype(float), ("0", "1"))
        condition = Predictor("condition", (group % 2).astype(float), ("0", "1"))
        trials = np.full(len(hits), float(self.setup.trials))
        outcome, size = (hits, trials) if family == "binomial" else (hits / trials, trials / trials)
        return Rows(family, "correct", outcome, size, (sex, condition), (), np.arange(len(hits)))

    def _anova(self, hits: Array) -> Array:
        try:
            design = linear.person_design(self._rows(hits, "normal"))
            fit = linear.least_squares(design)
        except InputError:
            return np.full(3, np.nan)
        effect = fit.effect(design)
        return effect.estimate + np.array([0, -1, 1]) * stdtrit(fit.df, 0.975) * effect.se

    @cached_property
    def _designs(self) -> list[Design]:
        return [trial_design(self._rows(hits, "binomial")) for hits, _ in self._published]

    @cached_property
    def reductions(self) -> list[Reduction | None]:
        """None marks data so extreme that only MCMC could fit them; they are left out."""
        return [_reduced(design) for design in self._designs]

    @cached_property
    def studies(self) -> list[Study]:
        numbered = enumerate(self.reductions, 1)
        return [Study(f"Study {number}", fit.likelihood) for number, fit in numbered if fit]

    @property
    def fitted(self) -> list[int]:
        """The numbers of the studies that were not left out."""
        return [number for number, fit in enumerate(self.reductions, 1) if fit]

    def left_out(self, method: str) -> int:
        """Count the published studies that a method's `results` do without."""
        if method in EACH_STUDY:
            return self.setup.studies - len(self.results(method))
        used = self.setup.studies if method == "meta_bglmm" else len(self.studies)
        return self.setup.studies - used * len(self.results(method))

    def chain(self, rule: str = "normal", inflation: float | None = None) -> Chain:
        return replay(model_of(rule, inflation or self.setup.inflation), self.studies)

    def results(self, method: str) -> Array:
        """Return a row for each study with a result; for a method that accumulates, the last."""
        if method not in self._results:
            rows = self._analysed(method)
            self._results[method] = rows[np.isfinite(rows).all(axis=1)]
        return self._results[method]

    @cached_property
    def _results(self) -> dict[str, Array]:
        return {}

    @cached_property
    def alone(self) -> Array:
        """The GLMM's row for each of the `fitted` studies."""
        fits = (fit.maximum_likelihood().interval(0.95) for fit in self.reductions if fit)
        return np.reshape(list(fits), (-1, 3))

    def _analysed(self, method: str) -> Array:
        match method:
            case "anova":
                return np.array([anova for _, anova in self._published])
            case "glmm":
                return self.alone
            case "bglmm":
                return self.chain("common-effect", 1).alone.table[:, [0, 3, 4]]
            case _ if method in PASSING_RULES:
                return _row(self.chain(PASSING_RULES[method]).effect)
            case "pp_joint":
                return self._passed_jointly()
        hits = np.concatenate([hits for hits, _ in self._published])
        pooled = _reduced(trial_design(self._rows(hits, "binomial")))
        return _row(
            pooled and replay(model_of("common-effect"), [Study("", pooled.likelihood)]).effect
        )

    def _passed_jointly(self) -> Array:
        """Pass all four coefficients as one normal. Each study keeps its own SD."""
        mean, covariance = np.zeros(4), np.eye(4) * COEFFICIENT_SD**2
        if not self.fitted:
            return _row(None)
        for number, design in enumerate(self._designs[each - 1] for each in self.fitted):
            passed = covariance * (self.setup.inflation**2 if number else 1)
            mean, covariance = with_joint_prior(design, mean, passed)
        return mean[0] + np.array([[0, -1, 1]]) * Z_95 * np.sqrt(covariance[0, 0])


def _reduced(design: Design) -> Reduction | None:
    try:
        return reduce_design(design)
    except NeedsSamplingError:
        return None


def _row(summary: Summary | None) -> Array:
    return np.array([[summary.mean, summary.lower, summary.upper] if summary else [np.nan] * 3])
