"""One shared effect with any likelihoods and prior: their logarithms add on one grid."""

from collections.abc import Sequence

import numpy as np

from ppcore.distributions import Distribution
from ppcore.models.belief import Belief
from ppcore.models.fits.numerical import OnGrid
from ppcore.models.fits.study_block import StudyBlock
from ppcore.models.interface import Evidence
from ppcore.models.specification import Specification
from ppcore.models.study import Step
from ppcore.numerics import Array, blocks, grids, running_total


class SharedOnGrid(OnGrid):
    """One shared effect, with no inflation between the studies."""

    def __init__(self, model: Specification, steps: Sequence[Step]) -> None:
        super().__init__(model, steps)
        self._blocks = [StudyBlock(self.studies[block]) for block in blocks(len(self.steps))]
        self.nodes, _ = grids.adapt(self._tabulate, self._first_nodes())

    def _terms(self, effect: Array) -> Array:
        return np.concatenate([np.empty((0, len(effect)))] + [b.at(effect) for b in self._blocks])

    def _tabulate(self, nodes: Array) -> Array:
        terms = self._terms(self.start.to_effect.to_display(nodes))
        self.log_effect = self.start.density.log_density(nodes) + running_total(terms)
        return self.log_effect[self.proper] if self.proper.any() else np.zeros_like(nodes)

    def belief(self, state: int, inflation: float) -> Belief:
        if state == 0:
            return self.start
        density = self._tabulated(state)
        closed = tuple(self.closed[state].tolist())
        belief = self.start._replace(density=density, closed=closed, exact=density)
        return belief.inflated(inflation)

    def _posterior(self, prior: Belief, step: Step) -> Distribution | None:
        return self.effect(step.state + 1) if step.study.counts else prior.shown()

    def log_evidence(self) -> Evidence:
        return Evidence(
            float(self._tabulated(-1).log_mass[0]), float(self._terms(np.zeros(1)).sum())
        )

    def log_bayes_factors(self) -> Array:
        states = np.arange(1, len(self.proper))
        model = [self._tabulated(states[block]).log_mass for block in blocks(len(states))]
        return np.cumsum(self._terms(np.zeros(1))) - np.concatenate(model)

    def left_out(self, level: float) -> Array | None:
        if not self._stays_proper:
            return None
        effect = self.start.to_effect.to_display(self.nodes)
        rest = (self.log_effect[-1] - block.at(effect) for block in self._blocks)
        return np.concatenate([self._summaries_if_resolved(each, level) for each in rest])
