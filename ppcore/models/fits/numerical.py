"""What the fits of curves and of priors that are not normal share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from ppcore.distributions import Distribution
from ppcore.distributions.families import Flat, Normal, StudentT
from ppcore.distributions.summaries import summarise
from ppcore.distributions.tabulated import Tabulated
from ppcore.models.belief import Belief, belief_in
from ppcore.models.fits.closed_form import ClosedForm
from ppcore.models.fits.exact_replicates import ExactReplicator
from ppcore.models.fits.shared_normal import SharedNormal
from ppcore.models.interface import Fit
from ppcore.models.replication import Replicator
from ppcore.models.specification import Specification
from ppcore.models.study import Step
from ppcore.numerics import Array, Indices, blocks, grids

_EARLY = 8
_SCORES = ndtri((np.arange(60) + 0.5) / 60)


class Numerical(Fit, ABC):
    """A fit whose priors can be improper on one side only, and so are held as beliefs."""

    @abstractmethod
    def belief(self, state: int, inflation: float) -> Belief: ...

    @cached_property
    def pilot(self) -> ClosedForm:
        """The same fit with everything taken as normal."""
        return SharedNormal(self.model, self.steps)

    def passed(self, state: int, inflation: float) -> Distribution | None:
        return self.belief(state, inflation).shown()

    def shares(self) -> Array:
        return self.pilot.shares()

    def rough_positions(self) -> Array:
        """After the first few studies, a normal start has given way to a nearly normal prior."""
        table = np.full(len(self.steps), np.nan)
        if self.model.is_normal(()) and not self.model.rule.refits and len(table) > _EARLY:
            _, sds, means, *_ = self.effects(0.5).T
            spreads = np.hypot(sds, 0 if (taus := self.taus(0.5)) is None else taus[:, 2])
            for study, state, inflation in self.steps[_EARLY:]:
                if np.isfinite(spread := inflation * spreads[state]):
                    effects = means[state] + spread * _SCORES
                    table[state] = study.likelihood.chance_below(effects).mean()
        return table

    def replicator(self) -> Replicator:
        return ExactReplicator(belief_in(self.model.prior, self.model), self.studies, self.pilot)


class OnGrid(Numerical, ABC):
    """`log_effect` holds each state's density of the average effect at `nodes`."""

    nodes: Array
    log_effect: Array

    def __init__(self, model: Specification, steps: Sequence[Step]) -> None:
        super().__init__(model, steps)
        self.start = belief_in(model.prior, model)
        closed = [self.start.closed, *(study.likelihood.closed for study in self.studies)]
        self.closed = np.logical_or.accumulate(np.array(closed), axis=0)
        self.proper = self.closed.all(axis=1)
        bounded = np.logical_or.accumulate(np.array([(False, False), *closed[1:]]), axis=0).all(
            axis=1
        )
        self.heavy = ~bounded & (isinstance(model.prior, StudentT) and model.prior.df <= 2)

    def _first_nodes(self) -> Array:
        marks = [self.start.density.landmarks()]
        flat = self.start._replace(density=Flat())
        for study in (*self.studies[:1], *self.studies[-1:]):
            marks.append(flat.landmarks_after(study))
        centres, spreads = map(np.concatenate, zip(*marks, strict=True))
        if not len(centres):
            return np.arange(9.0)
        nodes = grids.around(centres, spreads)
        # A study in the middle of the chain can lie beyond the reach of those nodes.
        by_estimate = sorted(self.studies, key=lambda study: study.likelihood.estimate)
        for study in (*by_estimate[:1], *by_estimate[-1:]):
            centre, spread = flat.landmarks_after(study)
            if not nodes[0] / 2 + centres[0] / 2 < centre[0] < nodes[-1] / 2 + centres[0] / 2:
                centres, spreads = np.append(centres, centre), np.append(spreads, spread)
                nodes = grids.around(centres, spreads)
        return nodes

    def _tabulated(self, states: int | Indices) -> Tabulated:
        return Tabulated(
            self.nodes, self.log_effect[states], self.start.to_report, self.heavy[states]
        )

    def effect(self, state: int) -> Distribution | None:
        if not self.proper[state]:
            return None
        return self._tabulated(state) if state else self.start.shown()

    def effects(self, level: float) -> Array:
        table = np.full((len(self.proper), 5), np.nan)
        states = np.flatnonzero(self.proper)
        for block in blocks(len(states), 64):
            table[states[block]] = self._tabulated(states[block]).summaries(level)
        table[0] = summarise(self.effect(0), level)
        return table

    def _summaries_if_resolved(self, log_effects: Array, level: float) -> Array:
        """Summarise other posteriors than the chain's own, or give NaN if they need other nodes."""
        table = np.full((len(log_effects), 5), np.nan)
        at_ends = log_effects[:, [0, -1]].max(axis=1) > log_effects.max(axis=1) - grids.NEGLIGIBLE
        fine = grids.resolves(self.nodes, log_effects) & ~at_ends
        if fine.any():
            resolved = Tabulated(self.nodes, log_effects[fine], self.start.to_report)
            table[fine] = resolved.summaries(level)
        return table

    @property
    def _stays_proper(self) -> bool:
        """Whether the posterior is proper and light-tailed without any one study."""
        two_sided = sum(all(study.likelihood.closed) for study in self.studies)
        return two_sided > 5 or isinstance(self.model.prior, Normal)
