"""The robust posterior of one sequence of studies: which stage serves which state."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import groupby

import numpy as np

from ppcore.models.fits.robust import search, stages
from ppcore.models.fits.robust.assumptions import Assumptions
from ppcore.models.fits.robust.grid import Grid
from ppcore.models.fits.robust.joint import Joint, Studies
from ppcore.models.fits.robust.stages import Stage
from ppcore.models.remembering import remembered
from ppcore.models.specification import Specification
from ppcore.models.study import Study
from ppcore.numerics import Indices, blocks

_SOME = 0.01


class Posterior:
    """The last state has a grid of its own, so that an answer alone needs no other.

    `orders` and `tau_orders` are those below which μ and τ have moments, in each state.
    """

    def __init__(self, model: Specification, studies: Sequence[Study]) -> None:
        counted = [study for study in studies if study.counts]
        self.assumed, self.data, self.last = Assumptions(model), Studies(counted), len(counted)
        self.biased = any(study.is_published for study in counted)
        # A study that does not count is forecast too, and with bias if it is published.
        self._studies, self._forecasts_bias = studies, any(s.is_published for s in studies)
        two_sided = np.array([all(study.likelihood.closed) for study in counted], dtype=bool)
        self.orders, self.tau_orders = self.assumed.finite_moments(two_sided)
        self.proper = self.orders > 0

    def _last_state(self, assumed: Assumptions, biased: bool, no_effect: bool = False) -> Stage:
        grid = search.first_grid(assumed, self.data, self.last, biased, no_effect)
        return stages.one_state(grid, self.data, self.last)

    @cached_property
    def final(self) -> Stage:
        stage = self._last_state(self.assumed, self.biased)
        masses = stage.masses(np.array([self.last]))[0]
        _, _, row, column = np.unravel_index(masses.argmax(), masses.shape)
        again = self.data.mark_tails(stage.grid.mu[[column]], stage.grid.tau[[row]])
        return stages.one_state(stage.grid, self.data, self.last) if again else stage

    @cached_property
    def with_fewer_doubts(self) -> tuple[Stage, Stage]:
        """The last state without bias and outliers, and without bias."""
        unbiased = self.final
        if self.biased:
            unbiased = self._narrowed(unbiased, (0,), unbiased.grid.without_bias())
        plain = replace(unbiased.grid, assumed=replace(self.assumed, outliers=False))
        return self._narrowed(unbiased, (0, 1), plain), unbiased

    def _narrowed(self, known: Stage, part: tuple[int, ...], grid: Grid) -> Stage:
        """Fit a model whose likelihood is that of one `part` of a known one's nodes.

        If that part has some of the mass, its grid holds this model too, and spares a search.
        """
        if known.masses(np.array([self.last]))[0][part].sum() < _SOME:
            return self._last_state(grid.assumed, biased=False)
        return stages.one_state(grid, self.data, self.last, near=True)

    @cached_property
    def with_no_effect(self) -> Stage:
        return self._last_state(self.assumed, self.biased, no_effect=True)

    @cached_property
    def start(self) -> Stage:
        grid = _starting_grid(self.assumed, self._forecasts_bias)
        return Stage(Joint(grid, self.data, 0, self._studies), 0, 0)

    @cached_property
    def _path(self) -> list[Stage]:
        if not (self.proper[-1] and self.final):  # which first marks the curves' tails
            return []
        others, first = (
            [study for study in self._studies if not study.counts],
            int(self.proper.argmax()),
        )
        return stages.along_the_chain(self.assumed, self.data, first, self._forecasts_bias, others)

    def stage_before(self, state: int) -> Stage | None:
        """Return the stage that a link from this state is read on."""
        if state == 0 and self.proper[0]:
            return self.start
        inside = min(state, self.last - 1)
        return next((each for each in self._path if each.first <= inside < each.last), None)

    def stage(self, state: int) -> Stage | None:
        """Return None for a state that is improper, or too extreme to compute."""
        if not self.proper[state]:
            return None
        return self.final if state == self.last else self.stage_before(state)

    def by_stage(self, first: int = 0) -> Iterator[tuple[Stage, Indices]]:
        for stage, states in groupby(range(first, self.last + 1), self.stage):
            listed = np.array(list(states))
            yield from ((stage, listed[block]) for block in blocks(len(listed)) if stage)


@lru_cache(maxsize=16)
def _starting_grid(assumed: Assumptions, biased: bool) -> Grid:
    none = Studies(())
    return stages.one_state(search.first_grid(assumed, none, 0, biased), none, 0).grid


posterior_of: Callable[[Specification, Sequence[Study]], Posterior] = remembered(Posterior)
