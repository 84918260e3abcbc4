"""The sampled posterior of a chain: its last state closely, and every state more roughly.

None of it depends on inflation or on the next study's description, so both are quick to vary.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ppcore.distributions.families import Flat
from ppcore.models.design import Design
from ppcore.models.fits.robust.assumptions import Assumptions
from ppcore.models.fits.structured.points import Bias, Problem
from ppcore.models.fits.structured.proposal import Proposal
from ppcore.models.fits.structured.sample import Picks, Sample
from ppcore.models.remembering import remembered
from ppcore.models.specification import Specification
from ppcore.models.study import Study
from ppcore.numerics import Array

_FINAL, _ROUGH, _PILOT = 24_000, 5000, 3000  # points
PICKS = 800  # for one link
_WORN = 0.35  # of the effective number of points that a sample began with


class Stretch(NamedTuple):
    """States from `first` on, as one row of weights each for the same points."""

    first: int
    proposals: Sequence[Proposal]
    coefficients: Array
    tau: Array
    weights: list[Array]


class History:
    """`studies` has those that do not count too. The states from `proper_from` have a posterior."""

    def __init__(self, model: Specification, design: Design, studies: Sequence[Study]) -> None:
        self._studies, counted = studies, [study for study in studies if study.counts]
        assumed = Assumptions(model, outliers=model.rule.adjusts)
        self.problem = Problem(assumed, design, counted, self._kinds(model, counted))
        self._own_picks: dict[int, Picks] = {}
        flat = np.isinf(design.prior_sds).sum()
        two_sided = np.array([all(study.likelihood.closed) for study in counted], dtype=bool)
        # Sampling cannot follow a tail so heavy that it has no variance.
        light = np.minimum(*assumed.finite_moments(two_sided)) - flat > 2
        light[: design.identified_from(isinstance(model.prior, Flat))] = False
        self.proper_from = int(np.append(light, True).argmax())

    def _kinds(self, model: Specification, studies: Sequence[Study]) -> tuple[Bias, ...]:
        biased = model.rule.adjusts and any(study.is_published for study in studies)
        return tuple(Bias) if biased else (Bias.NONE,)

    @cached_property
    def final(self) -> Sample:
        """It does not depend on the studies' order."""
        pilot = Sample.of(self.problem, last := len(self.problem.studies), _PILOT)
        return Sample.of(self.problem, last, _FINAL, pilot.parts, pilot.likely_selections())

    @cached_property
    def roughly_final(self) -> Sample:
        return Sample.of(self.problem, len(self.problem.studies), _ROUGH, self.final.parts)

    @cached_property
    def with_fewer_doubts(self) -> tuple[Sample, Sample]:
        """The last state without bias and outliers, and without bias."""
        unbiased, last = replace(self.problem, kinds=(Bias.NONE,)), len(self.problem.studies)
        plain = replace(unbiased, assumed=replace(unbiased.assumed, outliers=False))
        second = Sample([self.final.parts[0]]) if self.problem.kinds[1:] else self.final
        return Sample.of(plain, last, 2 * _ROUGH), second

    @cached_property
    def _forecasting(self) -> Problem:
        return replace(self.problem, kinds=self._kinds(self.problem.assumed.model, self._studies))

    @cached_property
    def start(self) -> Sample:
        return Sample.of(self._forecasting, 0, _ROUGH)

    def own_picks(self, place: int, state: int) -> Picks | None:
        """Return picks from the state after a study, if those before it cannot give its effect."""
        before, (estimates, variances) = self.path[1].get(place), self.problem.terms
        if not (before and before.barely_reach(estimates[state], variances[state])):
            return None
        if place not in self._own_picks:
            near = next(each for each in self.path[0][::-1] if each.first <= state + 1).proposals
            after = Sample.of(self._forecasting, state + 1, _PILOT, near)
            self._own_picks[place] = after.without(state, PICKS)[0]
        return self._own_picks[place]

    @cached_property
    def path(self) -> tuple[list[Stretch], dict[int, Picks]]:
        """Every proper state, and by its place the picks that forecast each study."""
        problem, stretches, picks = self._forecasting, list[Stretch](), {}
        state, sample, began_with = 0, None, 0.0
        for place, study in enumerate([*self._studies, None]):
            if state >= self.proper_from:
                first = stretches[-1].first if stretches else 0
                if not sample or sample.effective < _WORN * began_with or state > 2 * first + 2:
                    sample = Sample.of(problem, state, _ROUGH, sample.parts if sample else ())
                    began_with = sample.effective
                    points = sample.joined("coefficients"), sample.joined("tau")
                    stretches.append(Stretch(state, sample.proposals, *points, []))
                if (stretch := stretches[-1]).first + len(stretch.weights) == state:
                    stretch.weights.append(sample.weights.astype(np.float32))
                if study:
                    picks[place] = sample.picks(problem.design.of_study(study), PICKS)
            if study and study.counts:
                state += 1
                if sample:
                    sample.add()
        return stretches, picks


@remembered
def _history(model: Specification, studies: tuple[Study, ...], clustered: bool) -> History:
    design = Design(model, *([s for s in studies if s.counts == c] for c in (True, False)))
    design.is_clustered = clustered
    return History(model, design, studies)


def history_of(model: Specification, studies: Sequence[Study], clustered: bool) -> History:
    return _history(replace(model, at=()), studies, clustered)
