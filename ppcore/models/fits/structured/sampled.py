"""Moderators and clusters where no closed form holds: the robust rule, curves and other priors."""

from collections.abc import Iterator, Sequence

import numpy as np

from ppcore.distributions import Distribution
from ppcore.distributions.summaries import of_weighted, summarise, summary_of
from ppcore.errors import InputError
from ppcore.models.design import NEW, Described, Design
from ppcore.models.fits.robust import replicates
from ppcore.models.fits.robust.forecast import Forecast, posterior_summaries
from ppcore.models.fits.structured import NO_P_VALUES, densities, design_of
from ppcore.models.fits.structured.clusters import DIRECTIONS
from ppcore.models.fits.structured.densities import Blend
from ppcore.models.fits.structured.history import PICKS, history_of
from ppcore.models.fits.structured.sample import Picks, Sample
from ppcore.models.interface import Doubts, Fit, Predictions, Readings
from ppcore.models.moderators import Description
from ppcore.models.replication import Literatures, Replicator
from ppcore.models.specification import Specification
from ppcore.models.study import Step, Study
from ppcore.numerics import Array, blocks

_MANY_PICKS = 20_000  # for the answer and the next prior
_QUANTILES = (np.arange(2000) + 0.5) / 2000
_ENOUGH = 500  # effective points, for a posterior without one study


class Sampled(Fit):
    design: Design

    def __init__(self, model: Specification, steps: Sequence[Step]) -> None:
        super().__init__(model, steps)
        self.design = design = design_of(model, steps)
        self._history = history_of(model, [step.study for step in steps], design.is_clustered)
        self._assumed, self._last = self._history.problem.assumed, len(self.steps)
        self._next = design.of_description(model.at)
        self._places = {(step.state, id(step.study)): place for place, step in enumerate(steps)}
        self._has_answer = self._last >= self._history.proper_from
        if np.isinf(self._next.variance):
            raise InputError("Under a flat slope prior, nothing is known of a level not yet seen.")

    def _sample(self, state: int) -> Sample | None:
        """Only the two ends of the chain are kept."""
        if state < self._history.proper_from:
            return None
        if state == self._last:
            return self._history.final
        return (
            Sample.of(self._history.problem, state, _MANY_PICKS) if state else self._history.start
        )

    def _average(self, sample: Sample, study: Described) -> Distribution:
        if study.cluster != NEW:
            picks = sample.picks(study.averaged(), _MANY_PICKS)
            return Blend(picks.weights[None], picks.means, picks.variances[None]).tabulated()
        values, weights = study.rows.mean(axis=0) @ sample.joined("coefficients"), sample.weights
        order = np.argsort(values)
        even = np.interp(_QUANTILES, np.cumsum(weights[order]) - weights[order] / 2, values[order])
        return Blend(
            np.full((1, len(even)), 1 / len(even)), even, np.full((1, len(even)), study.variance)
        ).tabulated()

    def effect(self, state: int) -> Distribution | None:
        sample = self._sample(state)
        return self._average(sample, self._next._replace(cluster=NEW)) if sample else None

    def expected(self, at: Description) -> Distribution | None:
        sample = self._sample(self._last)
        return self._average(sample, self.design.of_description(at)) if sample else None

    def passed(self, state: int, inflation: float) -> Distribution | None:
        if not (sample := self._sample(state)):
            return None
        picks = sample.picks(self._next, _MANY_PICKS)
        return Blend.of_effect(picks, self._assumed).tabulated(inflation)

    def effects(self, level: float) -> Array:
        table, (rows, variance, _) = np.full((self._last + 1, 5), np.nan), self._next.averaged()
        for first, _, coefficients, _, weights in self._history.path[0]:
            unseen = np.sqrt(variance) * np.random.default_rng(0).standard_normal(len(weights[0]))
            found = of_weighted(rows[0] @ coefficients + unseen, np.array(weights), level)
            table[first : first + len(weights)] = found
        table[-1] = summarise(self.effect(self._last), level)
        return table

    def taus(self, level: float) -> Array:
        table = np.full((self._last + 1, 5), np.nan)
        for first, *_, tau, weights in self._history.path[0]:
            table[first : first + len(weights)] = of_weighted(tau, np.array(weights), level)
        table[-1] = self.final_tau(level)
        return table

    def _summary(self, name: str, level: float, row: Array | None = None) -> Array:
        if not self._has_answer:
            return np.full(5, np.nan)
        values = (final := self._history.final).joined(name)
        return of_weighted(values if row is None else row @ values, final.weights, level)[0]

    def final_tau(self, level: float) -> Array:
        return self._summary("tau", level)

    def slopes(self, level: float) -> dict[str, Array]:
        contrasts = self.design.contrasts.items()
        return {name: self._summary("coefficients", level, row) for name, row in contrasts}

    def cluster_share(self, level: float) -> Array | None:
        return self._summary("share", level) if self.design.is_clustered else None

    def _picks(self, step: Step) -> Picks | None:
        return self._history.path[1].get(self._places[step.state, id(step.study)])

    def _links(
        self, steps: Sequence[Step], level: float
    ) -> Iterator[tuple[list[int], Array, list[Forecast]]]:
        picked = {row: picks for row, step in enumerate(steps) if (picks := self._picks(step))}
        for block in blocks(len(picked), 16):
            rows = list(picked)[block]
            chosen = [picked[row] for row in rows], [steps[row] for row in rows]
            yield rows, *densities.read(*chosen, self._assumed, level)

    def passed_to(self, step: Step) -> Distribution | None:
        picks = self._picks(step)
        return Blend.of_effect(picks, self._assumed).tabulated(step.inflation) if picks else None

    def posterior(self, step: Step) -> Distribution | None:
        if not step.study.counts:
            return self.passed_to(step)
        if picks := self._own_picks(step):
            return densities.read([picks], [step], self._assumed, 0.5)[1][0].posterior()
        return next((found[0].posterior() for *_, found in self._links([step], 0.5)), None)

    def _own_picks(self, step: Step) -> Picks | None:
        if step.inflation != 1 or not step.study.counts:
            return None
        return self._history.own_picks(self._places[step.state, id(step.study)], step.state)

    def read(self, steps: Sequence[Step], level: float) -> Readings:
        readings = Readings.blank(len(steps))
        for rows, priors, found in self._links(steps, level):
            counts = np.array([[steps[row].study.counts] for row in rows])
            readings.priors[rows] = priors
            readings.posteriors[rows] = np.where(counts, posterior_summaries(found, level), priors)
            readings.positions[rows] = [each.position for each in found]
            readings.log_scores[rows] = [each.log_score for each in found]
        for row, step in enumerate(steps):
            if picks := self._own_picks(step):
                readings.posteriors[row] = self._own_effects([picks], [step.study], level)[0]
        return readings

    def predictions(self, steps: Sequence[Step], level: float) -> Predictions:
        table = np.full((len(steps), 4), np.nan)
        for rows, _, found in self._links(steps, level):
            table[rows] = [each.prediction(level) for each in found]
        return Predictions(*table.T)

    def _own_effects(
        self, picked: Sequence[Picks], studies: Sequence[Study], level: float
    ) -> Array:
        table, steps = np.empty((len(studies), 5)), [Step(study, 0, 1.0) for study in studies]
        for block in blocks(len(steps), 16):
            _, found = densities.read(picked[block], steps[block], self._assumed, level)
            table[block] = posterior_summaries(found, level)
        return table

    def alone(self, studies: Sequence[Study], level: float) -> Array:
        if self._history.proper_from:
            return super().alone(studies, level)
        described = (self.design.of_study(study)._replace(cluster=NEW) for study in studies)
        picked = [self._history.start.picks(each, PICKS) for each in described]
        return self._own_effects(picked, studies, level)

    def _without_each(self) -> Iterator[tuple[int, Picks, Array]]:
        order = np.argsort(self.design.clusters, kind="stable") if self._has_answer else ()
        for place in map(int, order):
            yield place, *self._history.roughly_final.without(place, PICKS)

    def shrinkage(self, level: float) -> Array | None:
        picked = [picks for _, picks in sorted(each[:2] for each in self._without_each())]
        return self._own_effects(picked, self.studies, level) if picked else None

    def left_out(self, level: float) -> Array | None:
        """Each row is the answer, plus what leaving out one study does to the same points."""
        if self._last - 1 <= self._history.proper_from or self._next.variance:
            return None
        sample, table = self._history.roughly_final, np.full((self._last, 5), np.nan)
        values = self._next.rows.mean(axis=0) @ sample.joined("coefficients")
        estimates, variances = self._history.problem.terms
        for place, picks, weights in self._without_each():
            is_far = picks.barely_reach(estimates[place], variances[place])
            if not is_far and 1 / (weights**2).sum() > _ENOUGH:
                table[place] = of_weighted(values, weights, level)
        return (
            table
            - of_weighted(values, sample.weights, level)
            + summarise(self.effect(self._last), level)
        )

    def shares(self) -> Array:
        share = self.cluster_share(0.5)
        tau, between = self.final_tau(0.5)[2], 0.0 if share is None else share[2]
        weights = self.design.shares(self._history.problem.terms[1], tau, between)
        start = self._assumed.start.shown()
        return weights / (weights.sum() + (summarise(start, 0.5)[1] ** -2 if start else 0))

    def prob_biased(self) -> float | None:
        if not (self._has_answer and self._history.problem.kinds[1:]):
            return None
        return min(sum(float(each.sum()) for each in self._history.final.masses[1:]), 1)

    def doubts(self, level: float) -> Doubts | None:
        if not (self.model.rule.adjusts and self._last and self._has_answer):
            return None
        average = self._next._replace(cluster=NEW)
        found = (self._average(sample, average) for sample in self._history.with_fewer_doubts)
        return Doubts(*(summary_of(summarise(each, level)) for each in found))

    def replicator(self) -> Replicator:
        raise InputError(NO_P_VALUES)

    def literatures(self, count: int, rng: np.random.Generator) -> Literatures:
        final = self._history.final
        picked = [
            final.picks(Described(row[None], 0.0, NEW), count)
            for row in np.eye(self.design.rows.shape[1])
        ]
        picks, centres = picked[0], self.design.rows @ [each.centres for each in picked]
        centres += np.sqrt(picks.between) * self.design.cluster_noise(len(picks.tau), rng)
        usual, outlying = np.sqrt(picks.own_variances())
        share = self._assumed.outlier_share * (picks.shapes == 0)
        worlds = replicates.Worlds(
            centres, usual, outlying, share, picks.slopes, picks.selections, DIRECTIONS
        )
        return replicates.literatures(worlds, self.studies, rng)
