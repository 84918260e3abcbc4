"""The robust rule's joint posterior on one grid, in any state or without any one study.

A weight raises to its power both the likelihood of θ and the factor for selection.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import pairwise

import numpy as np

from ppcore.likelihoods import Estimate
from ppcore.models.fits.robust.assumptions import relative_chances
from ppcore.models.fits.robust.grid import Appearing, Grid
from ppcore.models.fits.study_block import StudyBlock, block_ends
from ppcore.models.study import Study, normal_terms
from ppcore.numerics import Array, Indices, accumulated, running_total

_FIRST_RUN = 4
_KEPT = 4_000_000  # nodes


class Studies:
    """The counted studies, in short runs that are evaluated at once. `ends` are states."""

    def __init__(self, studies: Sequence[Study]) -> None:
        self.studies, count = studies, len(studies)
        self.ends = sorted({min(_FIRST_RUN, count), *block_ends(count)})
        self.runs = [slice(*pair) for pair in pairwise(self.ends)]
        self.blocks = [StudyBlock(studies[run]) for run in self.runs]
        self.estimates, self.variances = normal_terms(studies)
        self.ses = np.array([study.likelihood.se for study in studies])
        self.shifts = np.array([shift_of(study) for study in studies])
        self.selected = np.array([study.weight * study.is_published for study in studies])

    def rough_fit(self, state: int) -> tuple[Estimate, float, Array]:
        """Return an average, τ and the studies' weights, in a way that outliers do not upset."""
        estimates, variances = self.estimates[:state], self.variances[:state]
        gaps = estimates - np.median(estimates)
        scatter = (1.48 * np.median(np.abs(gaps))) ** 2
        tau = np.sqrt(max(scatter - np.median(variances), scatter / 9, 1e-4 * variances.min()))
        weights = 1 / (variances + tau**2 + np.maximum(gaps**2 / 4 - variances - tau**2, 0))
        average = Estimate(float(np.average(estimates, weights=weights)), weights.sum() ** -0.5)
        return average, tau, weights

    @cached_property
    def as_normal(self) -> "Studies":
        """The same studies, with each curve replaced by the normal that acts most like it."""
        if not any(block.has_curves for block in self.blocks):
            return self
        (average, tau, _), normal = self.rough_fit(len(self.studies)), copy(self)
        normal.blocks = [block.as_normal_near(average.estimate, tau) for block in self.blocks]
        return normal

    def mark_tails(self, mu: Array, tau: Array) -> bool:
        """Find the curves that are read far from their peak here. Say whether any is new."""
        curved = (block for block in self.blocks if block.has_curves)
        marked = [block.mark_tails(block.averaged(mu, tau)[:, 0, 0]) for block in curved]
        return any(marked)


def shift_of(study: Study) -> float:
    """Return the s that a small-study slope multiplies."""
    return (study.implied_se or study.likelihood.se) if study.is_published else 0.0


class Joint:
    """Log masses at the nodes, whose sum is the marginal likelihood, up to the state `last`.

    `others` are further studies that will be read against it. The states from `first` on will all
    be asked for, so their sums are kept for one reading if they are few enough.
    """

    def __init__(
        self,
        grid: Grid,
        data: Studies,
        last: int,
        others: Sequence[Study] = (),
        first: int | None = None,
    ) -> None:
        self.grid, self.data, self._last = grid, data, last
        published = [study for study in (*data.studies[:last], *others) if study.is_published]
        self.appearing = Appearing(grid, published if len(grid.directions) else ())
        self._log_tau_prior = grid.assumed.log_tau_prior(
            grid.mu, grid.log_tau[:, None], data.variances
        )
        self._first = first if first is not None and (last - first) * grid.size < _KEPT else last
        self._within: dict[int, Array] = {}
        empty = np.zeros((2, len(grid.tau), *grid.slopes.shape))  # laid out as the terms are
        self._totals = {0: empty.transpose(2, 0, 1, 3)}

    @cached_property
    def _selection(self) -> tuple[Array, Array]:
        """Each study's log relative chances and its loadings, both times its weight."""
        data, part = self.data, slice(self._last)
        chances = relative_chances(data.estimates[part] / data.ses[part], self.grid.directions)
        weights = data.selected[part, None]
        return weights * np.log(chances), weights * self.appearing.loadings(data.ses[part])

    @cached_property
    def _selection_so_far(self) -> tuple[Array, Array]:
        chances, loadings = map(running_total, self._selection)
        return chances, loadings

    def _terms(self, run: int) -> Array:
        return self.grid.log_likelihoods(
            self.data.blocks[run], self.data.shifts[self.data.runs[run]]
        )

    def _total(self, runs: int) -> Array:
        """Return the sum of terms over the first so many runs."""
        if runs not in self._totals:
            known = next(each for each in range(runs, -1, -1) if each in self._totals)
            total = self._totals[known]
            for run in range(known, runs):
                if self.data.ends[run] < self._first:
                    total = total + self._terms(run).sum(axis=0)
                else:
                    self._within[run] = accumulated(self._terms(run), total)
                    total = self._totals[run + 1] = self._within[run][-1].copy(order="K")
            self._totals[runs] = total
        return self._totals[runs]

    def _totals_within(self, run: int) -> Array:
        """Return the sum of terms after each study of one run."""
        if (totals := self._within.pop(run, None)) is None:
            before = self._total(run)
            totals = accumulated(self._terms(run), before)
            self._totals[run + 1] = totals[-1].copy(order="K")
        return totals

    def at(self, states: Indices) -> Array:
        ends = self.data.ends
        runs = np.searchsorted(ends, states, "right") - 1
        offsets = states - np.take(ends, runs)
        within = {run: self._totals_within(run) for run in np.unique(runs[offsets > 0]).tolist()}
        totals = [
            within[run][offset - 1] if offset else self._total(run)
            for run, offset in zip(runs.tolist(), offsets.tolist(), strict=True)
        ]
        chances, loadings = self._selection_so_far
        log_tau_prior = self._log_tau_prior[states if len(self._log_tau_prior) > 1 else 0]
        return self._with_prior(totals, chances[states], loadings[states], log_tau_prior)

    def without_each(self) -> Iterator[tuple[slice, Array]]:
        """Yield each run, and the last state's masses without each of its studies in turn."""
        (chances, loadings), total = self._selection, self._total(len(self.data.runs))
        all_chances, all_loadings = (each[-1] for each in self._selection_so_far)
        for index, run in enumerate(self.data.runs):
            selection = all_chances - chances[run], all_loadings - loadings[run]
            totals = list(total - self._terms(index))
            yield run, self._with_prior(totals, *selection, self._log_tau_prior[-1])

    def _with_prior(
        self, totals: Sequence[Array], chances: Array, loadings: Array, log_tau_prior: Array
    ) -> Array:
        grid = self.grid
        joints = np.empty((len(totals), *grid.log_prior.shape))
        selection = joints[:, grid.selection]
        np.subtract(chances[..., None, None, None], self.appearing.log_chances(loadings), selection)
        for joint, total in zip(joints, totals, strict=True):
            joint[: len(total)] = total
        selection += joints[:, :1]
        if log_tau_prior.ndim == 3:
            joints += grid.log_prior + log_tau_prior
        else:
            joints += grid.log_prior + log_tau_prior[:, None]
        return joints
