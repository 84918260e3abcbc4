"""The robust rule behind the model interface."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby

import numpy as np

from ppcore.distributions import Distribution
from ppcore.distributions.scales import LOG
from ppcore.distributions.summaries import summarise, summary_of
from ppcore.distributions.tabulated import Tabulated
from ppcore.models.fits.robust import replicates, search, shares, stages
from ppcore.models.fits.robust.assumptions import Assumptions
from ppcore.models.fits.robust.forecast import Forecast, posterior_summaries
from ppcore.models.fits.robust.joint import Studies
from ppcore.models.fits.robust.stages import Marginals, Masses, Stage
from ppcore.models.interface import Doubts, Evidence, Fit, Predictions, Readings
from ppcore.models.replication import Literatures
from ppcore.models.specification import Specification
from ppcore.models.study import Step, Study
from ppcore.numerics import Array, Flags, Indices, blocks

_LINKS_AT_ONCE = 16


class Robust(Fit):
    """The last state has a grid of its own, so that an answer alone needs no other."""

    def __init__(self, model: Specification, steps: Sequence[Step]) -> None:
        super().__init__(model, steps)
        self._assumed, self._data = Assumptions(model), Studies(self.studies)
        self._last, self._everyone = len(self.studies), [step.study for step in steps]
        self._biased = any(study.is_published for study in self.studies)
        two_sided = np.array([all(study.likelihood.closed) for study in self.studies], dtype=bool)
        self._orders, self._tau_orders = self._assumed.finite_moments(two_sided)
        self._proper = self._orders > 0

    def _one_state(self, assumed: Assumptions, biased: bool, no_effect: bool = False) -> Stage:
        grid = search.first_grid(assumed, self._data, self._last, biased, no_effect)
        return stages.one_state(grid, self._data, self._last)

    @cached_property
    def _final(self) -> Stage:
        stage = self._one_state(self._assumed, self._biased)
        _, _, row, column = np.unravel_index(
            (masses := stage.masses(np.array([self._last]))[0]).argmax(), masses.shape
        )
        again = self._data.mark_tails(stage.grid.mu[[column]], stage.grid.tau[[row]])
        return stages.one_state(stage.grid, self._data, self._last) if again else stage

    @cached_property
    def _anyone_published(self) -> bool:
        """A study that does not count is forecast too, and with bias if it is published."""
        return any(study.is_published for study in self._everyone)

    @cached_property
    def _start(self) -> Stage:
        grid = search.first_grid(self._assumed, self._data, 0, self._anyone_published)
        return stages.one_state(grid, self._data, 0, self._everyone)

    @cached_property
    def _path(self) -> list[Stage]:
        if not self._proper[-1]:
            return []
        others = [study for study in self._everyone if not study.counts]
        proper_from = int(self._proper.argmax())
        return stages.along_the_chain(
            self._assumed, self._data, proper_from, self._anyone_published, others
        )

    def _stage_before(self, state: int) -> Stage:
        """Return the stage that a link from this state is read on."""
        if state == 0 and self._proper[0]:
            return self._start
        return next((each for each in self._path if state < each.last), self._path[-1])

    def _stage(self, state: int) -> Stage:
        return self._final if state == self._last else self._stage_before(state)

    def _by_stage(self) -> Iterator[tuple[Stage, Indices]]:
        for stage, states in groupby(np.flatnonzero(self._proper).tolist(), self._stage):
            listed = np.array(list(states))
            yield from ((stage, listed[block]) for block in blocks(len(listed)))

    def _effects(self, stage: Stage, masses: Array, heavy: Flags | bool = False) -> Tabulated:
        assert stage.grid.x is not None
        return Tabulated(*stages.summed(stage.grid.x, masses), self._assumed.start.to_report, heavy)

    def _effects_in(self, stage: Stage, states: Indices) -> Tabulated:
        masses = stage.marginals.effect[states - stage.first]
        return self._effects(stage, masses, self._orders[states] <= 2)

    def effect(self, state: int) -> Distribution | None:
        if not (state and self._proper[state]):
            return None if state else self._assumed.start.shown()
        return self._effects_in(self._stage(state), np.array([state]))

    def effects(self, level: float) -> Array:
        table = np.full((self._last + 1, 5), np.nan)
        for stage, states in self._by_stage():
            table[states] = self._effects_in(stage, states).summaries(level)
        table[0] = summarise(self.effect(0), level)
        return table

    def taus(self, level: float) -> Array:
        table = np.full((self._last + 1, 5), np.nan)
        for stage, states in self._by_stage():
            table[states] = self._taus_in(stage, states, level)
        return table

    def final_tau(self, level: float) -> Array:
        if not self._proper[-1]:
            return np.full(5, np.nan)
        return self._taus_in(self._final, np.array([self._last]), level)[0]

    def _taus_in(self, stage: Stage, states: Indices, level: float) -> Array:
        masses, orders = stage.marginals.tau[states - stage.first], self._tau_orders[states]
        table = Tabulated(*stages.summed(stage.grid.log_tau, masses), LOG, orders <= 2).summaries(
            level
        )
        table[orders <= 1, 0] = np.inf
        return table

    def _priors(self, stage: Stage, masses: Array, states: Indices) -> Tabulated:
        heavy = np.minimum(self._orders, self._tau_orders)[states] <= 2
        return stage.new_effect.priors(masses, heavy)

    def passed(self, state: int, inflation: float) -> Distribution | None:
        if not self._proper[state]:
            return None
        stage, states = self._stage(state), np.array([state])
        return self._priors(stage, stage.masses(states), states).inflated(inflation)

    def _links(self, steps: Sequence[Step]) -> Iterator[tuple[Indices, Tabulated, list[Forecast]]]:
        """Yield the rows of some steps, their priors before inflation, and their forecasts."""
        readable = [row for row, s in enumerate(steps) if self._proper[s.state + s.study.counts]]
        for stage, group in groupby(readable, lambda row: self._stage_before(steps[row].state)):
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
            proper = self._proper[[steps[row].state for row in rows]]
            scores = np.array([(each.position, each.log_score) for each in found])[proper]
            readings.priors[rows[proper]] = table[proper]
            readings.positions[rows[proper]], readings.log_scores[rows[proper]] = scores.T
        return readings

    def predictions(self, steps: Sequence[Step], level: float) -> Predictions:
        table = np.full((len(steps), 4), np.nan)
        for rows, _, found in self._links(steps):
            table[rows] = [each.prediction(level) for each in found]
        table[~self._proper[[step.state for step in steps]]] = np.nan
        return Predictions(*table.T)

    def _own_effects(
        self, stage: Stage, masses: Array, studies: Sequence[Study], level: float
    ) -> Array:
        steps = [Step(study, 0, 1.0) for study in studies]
        priors = stage.new_effect.priors(masses)
        return posterior_summaries(stage.new_effect.forecasts(masses, priors, steps, False), level)

    def alone(self, studies: Sequence[Study], level: float) -> Array:
        if not self._proper[0]:
            return super().alone(studies, level)
        table, masses = np.empty((len(studies), 5)), self._start.masses(np.array([0]))
        for block in blocks(len(studies), 64):
            table[block] = self._own_effects(self._start, masses, studies[block], level)
        return table

    def shrinkage(self, level: float) -> Array:
        table = np.full((self._last, 5), np.nan)
        for run, joints in self._final.joint.without_each() if self._proper[-1] else ():
            masses = Masses.of(joints).nodes
            table[run] = self._own_effects(self._final, masses, self.studies[run], level)
        return table

    def left_out(self, level: float) -> Array | None:
        if self._last < 8 or self._orders[-1] < 4 or self._assumed.tau_prior_varies:
            return None
        table, stage = np.empty((self._last, 5)), self._final
        for run, joints in stage.joint.without_each():
            marginals = Marginals.of(Masses.of(joints), stage.grid)
            table[run] = self._effects(stage, marginals.effect).summaries(level)
            table[run.start + marginals.misfits()] = np.nan
        return table

    def prob_biased(self) -> float | None:
        if not (self._biased and self._proper[-1]):
            return None
        return min(float(self._final.marginals.effect[0, 1:].sum()), 1)

    def doubts(self, level: float) -> Doubts | None:
        if not (self._last and self._proper[-1]):
            return None
        without = (
            self._one_state(replace(self._assumed, outliers=False), biased=False),
            self._one_state(self._assumed, biased=False) if self._biased else self._final,
        )
        states = np.array([self._last])
        tables = (self._effects_in(stage, states).summaries(level)[0] for stage in without)
        return Doubts(*map(summary_of, tables))

    def shares(self) -> Array:
        if not (self._last and self._proper[-1]):
            return np.full(self._last, np.nan)
        plane = self._final.masses(np.array([self._last]))[0].sum(axis=0)
        return shares.of_the_average(self._final.grid, plane, self._data)

    def literatures(self, count: int, rng: np.random.Generator) -> Literatures:
        masses = self._final.masses(np.array([self._last]))[0]
        return replicates.literatures(self._final.grid, masses, self._data, count, rng)

    def log_evidence(self) -> Evidence:
        null = self._one_state(self._assumed, self._biased, no_effect=True)
        model, no_effect = (float(each.marginals.log_evidence[0]) for each in (self._final, null))
        return Evidence(model, no_effect)

    def log_bayes_factors(self) -> Array:
        logs = np.empty(self._last + 1)
        for stage in stages.along_the_chain(self._assumed, self._data, 0, self._biased, (), True):
            logs[stage.first : stage.last + 1] = stage.marginals.log_evidence
        for stage, states in self._by_stage():
            logs[states] -= stage.marginals.log_evidence[states - stage.first]
        model, no_effect, _ = self.log_evidence()
        return np.append(logs[1:-1], no_effect - model)[: self._last]
