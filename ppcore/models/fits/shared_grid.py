"""One shared effect with any likelihoods and prior: their logarithms add on one grid."""

from collections.abc import Sequence

import numpy as np

from ppcore.distributions import Distribution
from ppcore.distributions.families import Normal
from ppcore.distributions.scales import IDENTITY
from ppcore.distributions.tabulated import Tabulated
from ppcore.errors import TooExtremeError
from ppcore.likelihoods import Curve
from ppcore.models.belief import Belief
from ppcore.models.fits.numerical import OnGrid
from ppcore.models.fits.study_block import StudyBlock
from ppcore.models.interface import Evidence
from ppcore.models.specification import Specification
from ppcore.models.study import Step, Study, normal_terms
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

    def alone(self, studies: Sequence[Study], level: float) -> Array:
        prior, alone = self.start.density, super().alone
        if not isinstance(prior, Normal) or self.start.to_report is not IDENTITY:
            return alone(studies, level)
        tables = [np.empty((0, 5))]
        for block in (studies[each] for each in blocks(len(studies), 64)):
            table = _side_by_side(prior, block, level)
            tables.append(alone(block, level) if table is None else table)
        return np.concatenate(tables)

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


def _side_by_side(prior: Normal, studies: Sequence[Study], level: float) -> Array | None:
    """Summarise curves' posteriors on shared nodes, each in units of its normal approximation."""
    if not all(isinstance(study.likelihood, Curve) and study.counts for study in studies):
        return None
    block, (estimates, variances) = StudyBlock(studies), normal_terms(studies)
    spreads = (prior.sd**-2 + 1 / variances[:, None]) ** -0.5
    centres = (prior.mean / prior.sd**2 + estimates / variances)[:, None] * spreads**2

    def log_posteriors(nodes: Array) -> Array:
        return prior.log_density(effects := centres + spreads * nodes) + block.at(effects)

    try:
        posteriors = Tabulated(*grids.adapt(log_posteriors, grids.around(np.zeros(1), np.ones(1))))
    except TooExtremeError:
        return None
    return centres * [1, 0, 1, 1, 1] + spreads * posteriors.summaries(level)
