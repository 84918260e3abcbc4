"""The robust rule behind the model interface."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from weakref import ref

import numpy as np

from ppcore.distributions import Distribution
from ppcore.distributions.scales import LOG
from ppcore.distributions.summaries import summarise, summary_of
from ppcore.distributions.tabulated import Tabulated
from ppcore.models.fits.robust import replicates, screening, shares, stages
from ppcore.models.fits.robust.forecast import Forecast, posterior_summaries
from ppcore.models.fits.robust.posterior import Posterior, posterior_of
from ppcore.models.fits.robust.stages import Marginals, Masses, Stage
from ppcore.models.interface import Doubts, Evidence, Fit, Predictions, Readings
from ppcore.models.replication import Literatures
from ppcore.models.specification import Specification
from ppcore.models.study import Step, Study
from ppcore.numerics import Array, Flags, Indices, blocks

_LINKS_AT_ONCE = 16


class Robust(Fit):
    """It does not keep its posterior, which is large. One that was forgotten is computed again."""

    def __init__(self, model: Specification, steps: Sequence[Step]) -> None:
        super().__init__(model, steps)
        self._last, self._everyone = len(self.studies), tuple(step.study for step in steps)
        self._kept: ref[Posterior] = ref(posterior_of(model, self._everyone))

    @property
    def _fitted(self) -> Posterior:
        if (posterior := self._kept()) is None:
            self._kept = ref(posterior := posterior_of(self.model, self._everyone))
        return posterior

    def _effects(self, stage: Stage, masses: Array, heavy: Flags | bool = False) -> Tabulated:
        assert stage.grid.x is not None
        return Tabulated(
            *stages.summed(stage.grid.x, masses), self._fitted.assumed.start.to_report, heavy
        )

    def _effects_in(self, stage: Stage, states: Indices) -> Tabulated:
        masses = stage.marginals.effect[states - stage.first]
        return self._effects(stage, masses, self._fitted.orders[states] <= 2)

    def effect(self, state: int) -> Distribution | None:
        if not state:
            return self._fitted.assumed.start.shown()
        stage = self._fitted.stage(state)
        return self._effects_in(stage, np.array([state])) if stage else None

    def effects(self, level: float) -> Array:
        table = np.full((self._last + 1, 5), np.nan)
        for stage, states in self._fitted.by_stage(1):
            table[states] = self._effects_in(stage, states).summaries(level)
        table[0] = summarise(self.effect(0), level)
        return table

    def taus(self, level: float) -> Array:
        table = np.full((self._last + 1, 5), np.nan)
        for stage, states in self._fitted.by_stage():
            table[states] = self._taus_in(stage, states, level)
        return table

    def final_tau(self, level: float) -> Array:
        if not self._fitted.proper[-1]:
            return np.full(5, np.nan)
        return self._taus_in(self._fitted.final, np.array([self._last]), level)[0]

    def _taus_in(self, stage: Stage, states: Indices, level: float) -> Array:
        masses, orders = stage.marginals.tau[states - stage.first], self._fitted.tau_orders[states]
        table = Tabulated(*stages.summed(stage.grid.log_tau, masses), LOG, orders <= 2).summaries(
            level
        )
        table[orders <= 1, 0] = np.inf
        return table

    def _priors(self, stage: Stage, masses: Array, states: Indices) -> Tabulated:
        heavy = np.minimum(self._fitted.orders, self._fitted.tau_orders)[states] <= 2
        return stage.new_effect.priors(masses, heavy)

    def passed(self, state: int, inflation: float) -> Distribution | None:
        if not (stage := self._fitted.stage(state)):
            return None
        states = np.array([state])
        return self._priors(stage, stage.masses(states), states).inflated(inflation)

    def _links(self, steps: Sequence[Step]) -> Iterator[tuple[Indices, Tabulated, list[Forecast]]]:
        """Yield the rows of some steps, their priors before inflation, and their forecasts."""
        readable = [
            row for row, s in enumerate(steps) if self._fitted.proper[s.state + s.study.counts]
        ]
        for stage, group in groupby(
            readable, lambda row: self._fitted.stage_before(steps[row].state)
        ):
            if stage is None:
                continue
            rows = np.array(list(group))
            for block in blocks(len(rows), _LINKS_AT_ONCE):
                chosen = [steps[row] for row in rows[block]]
                masses = stage.masses(states := np.array([step.state for step in chosen]))
                priors = self._priors(stage, masses, states)
                yield rows[block], priors, stage.new_effect.forecasts(masses, priors, chosen)

    def posterior(self, step: Step) -> Distribution | None:
        if not step.study.counts:
            return self.passed(step.state, step.inflation)
        return next((found[0].posterior() for *_, found in self._links([step])), None)

    def read(self, steps: Sequence[Step], level: float) -> Readings:
        readings = Readings.blank(len(steps))
        for rows, priors, found in self._links(steps):
            table, factors = priors.summaries(level), np.array([[steps[r].inflation] for r in rows])
            table[:, 1:2] *= factors
            table[:, 2:] = table[:, :1] + factors * (table[:, 2:] - table[:, :1])
            counts = np.array([[steps[row].study.counts] for row in rows])
            readings.posteriors[rows] = np.where(counts, posterior_summaries(found, level), table)
            proper = self._fitted.proper[[steps[row].state for row in rows]]
            scores = np.array([(each.position, each.log_score) for each in found])[proper]
            readings.priors[rows[proper]] = table[proper]
            readings.positions[rows[proper]], readings.log_scores[rows[proper]] = scores.T
        return readings

    def predictions(self, steps: Sequence[Step], level: float) -> Predictions:
        table = np.full((len(steps), 4), np.nan)
        for rows, _, found in self._links(steps):
            table[rows] = [each.prediction(level) for each in found]
        table[~self._fitted.proper[[step.state for step in steps]]] = np.nan
        return Predictions(*table.T)

    def rough_positions(self) -> Array:
        table = np.full(self._last, np.nan)
        for stage, states in self._fitted.by_stage():
            if len(states := states[states < self._last]):
                picks, steps = stage.marginals.picks[states - stage.first], self.steps
                table[states] = screening.positions(stage.grid, picks, [steps[k] for k in states])
        return table

    def _own_effects(
        self, stage: Stage, masses: Array, studies: Sequence[Study], level: float
    ) -> Array:
        steps = [Step(study, 0, 1.0) for study in studies]
        priors = stage.new_effect.priors(masses)
        return posterior_summaries(stage.new_effect.forecasts(masses, priors, steps, False), level)

    def alone(self, studies: Sequence[Study], level: float) -> Array:
        if not self._fitted.proper[0]:
            return super().alone(studies, level)
        table, masses = np.empty((len(studies), 5)), self._fitted.start.masses(np.array([0]))
        for block in blocks(len(studies), 64):
            table[block] = self._own_effects(self._fitted.start, masses, studies[block], level)
        return table

    def shrinkage(self, level: float) -> Array:
        table = np.full((self._last, 5), np.nan)
        for run, joints in (
            self._fitted.final.joint.without_each() if self._fitted.proper[-1] else ()
        ):
            masses = Masses.of(joints).nodes
            table[run] = self._own_effects(self._fitted.final, masses, self.studies[run], level)
        return table

    def left_out(self, level: float) -> Array | None:
        if self._last < 8 or self._fitted.orders[-1] < 4 or self._fitted.assumed.tau_prior_varies:
            return None
        table, stage = np.empty((self._last, 5)), self._fitted.final
        for run, joints in stage.joint.without_each():
            marginals = Marginals.of(Masses.of(joints), stage.grid)
            table[run] = self._effects(stage, marginals.effect).summaries(level)
            table[run.start + marginals.misfits()] = np.nan
        return table

    def prob_biased(self) -> float | None:
        if not (self._fitted.biased and self._fitted.proper[-1]):
            return None
        return min(float(self._fitted.final.marginals.effect[0, 1:].sum()), 1)

    def doubts(self, level: float) -> Doubts | None:
        if not (self._last and self._fitted.proper[-1]):
            return None
        states = np.array([self._last])
        tables = (
            self._effects_in(stage, states).summaries(level)[0]
            for stage in self._fitted.with_fewer_doubts
        )
        return Doubts(*map(summary_of, tables))

    def shares(self) -> Array:
        if not (self._last and self._fitted.proper[-1]):
            return np.full(self._last, np.nan)
        plane = self._fitted.final.masses(np.array([self._last]))[0].sum(axis=0)
        return shares.of_the_average(self._fitted.final.grid, plane, self._fitted.data)

    def literatures(self, count: int, rng: np.random.Generator) -> Literatures:
        masses = self._fitted.final.masses(np.array([self._last]))[0]
        worlds = replicates.drawn_from(self._fitted.final.grid, masses, self._last, count, rng)
        return replicates.literatures(worlds, self.studies, rng)

    def log_evidence(self) -> Evidence:
        null = self._fitted.with_no_effect
        model, no_effect = (
            float(each.marginals.log_evidence[0]) for each in (self._fitted.final, null)
        )
        return Evidence(model, no_effect)

    def log_bayes_factors(self) -> Array:
        logs, with_effect = np.full((2, self._last + 1), np.nan)
        for stage in stages.along_the_chain(
            self._fitted.assumed, self._fitted.data, 0, self._fitted.biased, (), True
        ):
            logs[stage.first : stage.last + 1] = stage.marginals.log_evidence
        for stage, states in self._fitted.by_stage():
            with_effect[states] = stage.marginals.log_evidence[states - stage.first]
        model, no_effect, _ = self.log_evidence()
        return np.append((logs - with_effect)[1:-1], no_effect - model)[: self._last]
