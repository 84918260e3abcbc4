"""One literature: a population, its published studies, and every analysis of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice

import numpy as np
from scipy.special import expit, stdtrit

from ppcore.chain import Chain, replay
from ppcore.distributions.summaries import Summary
from ppcore.models.model import Model
from ppcore.models.rules import rule_named
from ppcore.models.study import Study
from ppcore.numerics import Z_95, Array, Indices
from ppcore.participants import linear
from ppcore.participants.curves import likelihoods
from ppcore.participants.design import COEFFICIENT_SD, Design, trial_design
from ppcore.participants.mixed import (
    NeedsSamplingError,
    reduce_design,
    reduce_each,
    with_joint_prior,
)
from ppcore.participants.reduction import Reduction, maximum_likelihoods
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
    def _published(self) -> Array:
        """The hits of each published study, in a row."""
        setup = self.setup
        # The stream depends on the cell's values, so no other cell or core can change it.
        place = [round(1e6 * (value + 10)) for value in (self.effect, self.participant_sd)]
        attempts = self._attempts(np.random.default_rng([setup.seed, *place, self.repeat]))
        published = np.empty((0, setup.participants))
        while wanted := setup.studies - len(published):
            hits, luck = map(np.array, zip(*islice(attempts, max(wanted, 16)), strict=True))
            kept = (luck >= setup.bias) | (self._anova(hits)[:, 1] > 0)
            published = np.vstack([published, hits[kept][:wanted]])
        return published

    def _attempts(self, rng: np.random.Generator) -> Iterator[tuple[Indices, float]]:
        """Yield a study's hits, and a uniform draw that decides whether a null result is published.

        Each person has a twin of the other sex, and both have a mirror image.
        """
        setup, each_sex = self.setup, self.setup.participants // 2
        quarter = rng.normal(0, self.participant_sd, -(-setup.population // 4))
        one_sex = np.concatenate([quarter, -quarter])
        affected = np.arange(setup.participants) >= 3 * setup.participants // 4
        while True:
            people = [rng.choice(len(one_sex), each_sex, replace=False) for _ in range(2)]
            effect = rng.normal(self.effect, setup.tau)
            chance = expit(one_sex[np.concatenate(people)] + effect * affected)
            yield rng.binomial(setup.trials, chance), rng.random()

    def _design(self, hits: Array) -> Design:
        """`hits` holds one study, or several in a row."""
        group = np.arange(len(hits)) % self.setup.participants // (self.setup.participants // 4)
        sex = Predictor("sex", (group // 2).astype(float), ("0", "1"))
        condition = Predictor("condition", (group % 2).astype(float), ("0", "1"))
        trials, people = np.full(len(hits), float(self.setup.trials)), np.arange(len(hits))
        return trial_design(Rows("binomial", "correct", hits, trials, (sex, condition), (), people))

    @cached_property
    def _layout(self) -> Design:
        """The design that the studies share, without an outcome."""
        return self._design(np.zeros(self.setup.participants))

    def _anova(self, hits: Array) -> Array:
        """Return a row for each study, which is NaN if nobody differs from their group."""
        fit = linear.regression(self._layout.columns, hits / self.setup.trials)
        reach = stdtrit(fit.df, 0.975) * np.where(fit.variance < linear.EXACT, np.nan, fit.se)
        return fit.coefficients[:, :1] + np.outer(reach, [0, -1, 1])

    @cached_property
    def reductions(self) -> list[Reduction | None]:
        """None marks data so extreme that only MCMC could fit them; they are left out."""
        return reduce_each(self._layout, self._published)

    @cached_property
    def studies(self) -> list[Study]:
        curves = likelihoods([fit.table for fit in self.reductions if fit])
        return [Study(f"Study {n}", curve) for n, curve in zip(self.fitted, curves, strict=True)]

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
        return self._replayed(rule, inflation or self.setup.inflation)

    @cached_property
    def _replayed(self) -> Callable[[str, float], Chain]:
        studies = self.studies
        return lru_cache(6)(lambda rule, inflation: replay(model_of(rule, inflation), studies))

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
        """The GLMM's row for each of the `fitted` studies; NaN if its estimate is infinite."""
        fits = maximum_likelihoods([fit for fit in self.reductions if fit])
        return np.reshape([fit.interval(0.95) if fit else [np.nan] * 3 for fit in fits], (-1, 3))

    def _analysed(self, method: str) -> Array:
        match method:
            case "anova":
                return self._anova(self._published)
            case "glmm":
                return self.alone
            case "bglmm":  # nothing is passed, so a chain of one study can read them all
                fit = replay(model_of("common-effect"), self.studies[:1]).fit
                return fit.alone(self.studies, 0.95)[:, [0, 3, 4]]
            case _ if method in PASSING_RULES:
                return _row(self.chain(PASSING_RULES[method]).effect)
            case "pp_joint":
                return self._passed_jointly()
        try:
            pooled = reduce_design(self._design(self._published.ravel()))
        except NeedsSamplingError:
            return _row(None)
        return _row(replay(model_of("common-effect"), [Study("", pooled.likelihood)]).effect)

    def _passed_jointly(self) -> Array:
        """Pass all four coefficients as one normal. Each study keeps its own SD."""
        mean, covariance = np.zeros(4), np.eye(4) * COEFFICIENT_SD**2
        if not self.fitted:
            return _row(None)
        for number, hits in enumerate(self._published[each - 1] for each in self.fitted):
            design = replace(self._layout, outcome=hits)
            passed = covariance * (self.setup.inflation**2 if number else 1)
            mean, covariance = with_joint_prior(design, mean, passed)
        return mean[0] + np.array([[0, -1, 1]]) * Z_95 * np.sqrt(covariance[0, 0])


def _row(summary: Summary | None) -> Array:
    return np.array([[summary.mean, summary.lower, summary.upper] if summary else [np.nan] * 3])
