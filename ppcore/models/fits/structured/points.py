"""The model with moderators and clusters, evaluated at many points of its parameters at once.

A point has the average μ, the slopes, log τ, the logit of the share of τ² between clusters and the
small-study slope dβ. The shapes and the selections are summed over, and each cluster's effect is
integrated by quadrature. An outlier's own part has what its cluster leaves of (3.5τ)², so that a
cluster of one study is the same as none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from cachetools import LRUCache
from scipy.special import expit, log_expit

from ppcore.likelihoods import Curve
from ppcore.models.design import Design
from ppcore.models.fits.robust import assumptions
from ppcore.models.fits.robust.assumptions import OUTLIER_WIDTH, STRENGTHS, Assumptions
from ppcore.models.fits.robust.joint import shift_of
from ppcore.models.fits.structured.clusters import DIRECTIONS, Cluster, Selected
from ppcore.models.fits.study_block import table_of
from ppcore.models.study import Study, normal_terms
from ppcore.numerics import Array, log_normal

_STEP = 0.45  # between the nodes of a cluster's effect, in asinh
_FEWEST, _MOST = 6, 14  # of those nodes on either side
_OUTGROWN = 3  # times as many studies as a cluster's nodes were placed by
_FAR = 60.0  # no logarithm among the parameters is plausibly beyond this
_FLOOR = -300.0
_KEPT = 200_000  # clusters times points. One under selection counts four times


class Bias(IntEnum):
    NONE = 0
    SMALL_STUDY = 1
    SELECTION = 2


@dataclass(frozen=True, eq=False)
class Problem:
    """`kinds` are those of bias that are weighed. Unless `exact`, curves count as normal."""

    assumed: Assumptions
    design: Design
    studies: Sequence[Study]
    kinds: tuple[Bias, ...]
    exact: bool = True

    @cached_property
    def terms(self) -> tuple[Array, Array]:
        return normal_terms(self.studies)

    @cached_property
    def shifts(self) -> Array:
        return np.array([shift_of(study) for study in self.studies])

    @cached_property
    def members(self) -> dict[int, list[int]]:
        """The places of each cluster's studies."""
        members: dict[int, list[int]] = {}
        for place, cluster in enumerate(self.design.clusters.tolist()):
            members.setdefault(cluster, []).append(place)
        return {cluster: places for cluster, places in members.items() if cluster >= 0}

    @property
    def coefficients(self) -> int:
        return self.design.rows.shape[1]


class Points:
    """Points under one kind of bias, and their masses after the studies that were added.

    `log_proposal` is the log of the density that they were placed with, times their number.
    """

    def __init__(self, problem: Problem, bias: Bias, values: Array, log_proposal: Array) -> None:
        self.problem, self.bias, self.values, self.state = problem, bias, values, 0
        assumed, width = problem.assumed, problem.coefficients
        self.coefficients = np.vstack(
            [assumed.start.to_effect.to_display(values[0]), values[1:width]]
        )
        self.log_tau = np.clip(values[width], -_FAR, _FAR)
        self.tau, none = np.exp(self.log_tau), np.zeros(values.shape[1])
        self.share = (
            expit(np.clip(values[width + 1], -30, 30)) if problem.design.is_clustered else none
        )
        self.slope = values[-1] if bias is Bias.SMALL_STUDY else none
        self.between = self.share * self.tau**2
        self._log_masses = self._log_prior() - log_proposal
        room = _KEPT // len(none) // (4 if bias is Bias.SELECTION else 1)
        self._clusters: LRUCache[int, Cluster] = LRUCache(max(room, 1))
        self._known, self._placed_by = 0, dict[int, int]()  # studies, and those of each cluster
        self._log_selections: dict[int, Array | float] = {}  # of clusters with studies to come

    def _log_prior(self) -> Array:
        """Return the density but for τ's, with the axes (selections, shapes, points)."""
        problem, values, mu = self.problem, self.values, self.coefficients[0]
        design, width = problem.design, problem.coefficients
        logs = problem.assumed.log_effect_prior(values[0]) - 1e6 * (np.abs(values[width]) > _FAR)
        for slope, mean, sd in zip(
            values[1:width], design.prior_means, design.prior_sds, strict=True
        ):
            logs += 0 if np.isinf(sd) else log_normal(slope - mean, sd**2)
        if design.is_clustered:
            logs += log_expit(values[width + 1]) + log_expit(-values[width + 1])
        if self.bias is Bias.NONE:
            return logs[None] + (np.log(assumptions.NO_BIAS) if problem.kinds[1:] else 0)
        toward = problem.assumed.log_direction_prior(mu, DIRECTIONS)
        if self.bias is Bias.SELECTION:
            return logs + np.log(assumptions.EACH_SELECTION) + toward.repeat(STRENGTHS, 0)[:, None]
        logs += np.log(assumptions.SMALL_STUDY) + assumptions.log_slope_prior(self.slope)
        return logs[None] + np.where(self.slope > 0, *toward)

    def log_masses(self) -> Array:
        """Their sum, over all kinds of bias, is the marginal likelihood."""
        assumed, variances = self.problem.assumed, self.problem.terms[1][: self.state]
        return (
            self._log_masses
            + assumed.log_tau_prior(self.coefficients[0], self.log_tau, variances)[-1]
        )

    def add(self, settle: bool = True) -> None:
        """Add the next study. Unless to `settle`, its cluster's selection waits for a later one."""
        place, cluster = self.state, int(self.problem.design.clusters[self.state])
        if len(members := self.problem.members.get(cluster, [])) < 2:
            self._log_masses += self._log_fit_alone(place)
        else:
            found, log_fit = self._updated(self.cluster(cluster), place)
            self._clusters[cluster] = found
            self._log_masses += log_fit + self._log_relative_chances(place)
            if settle and found.selected:
                log_selection = found.log_selection()
                self._log_masses += log_selection - self._log_selections.pop(cluster, 0.0)
                if place != members[-1]:
                    self._log_selections[cluster] = log_selection
        self.state += 1

    def add_up_to(self, state: int) -> None:
        """Add the first so many studies to the prior, cluster by cluster, which saves memory."""
        clusters, self._known = self.problem.design.clusters[:state].tolist(), state
        last = {cluster: place for place, cluster in enumerate(clusters)}
        for place in sorted(range(state), key=clusters.__getitem__):
            self.state = place
            self.add(settle=place == last[clusters[place]])
        self.state = state

    def cluster(self, cluster: int) -> Cluster:
        """Return a cluster's effect, given those of its studies that were added."""
        places = [place for place in self.problem.members[cluster] if place < self.state]
        found = self._clusters.get(cluster)
        if not found or len(places) > _OUTGROWN * self._placed_by[cluster]:
            found = self._unseen(cluster)
        for place in places[found.size :]:
            found, _ = self._updated(found, place)
        self._clusters[cluster] = found
        return found

    def without(self, place: int) -> tuple[Array, Array, Cluster | None]:
        """Return the logs of what one study multiplied the masses by, in all and by its likelihood
        alone, and its cluster without that likelihood.
        """
        cluster = int(self.problem.design.clusters[place])
        if len(self.problem.members.get(cluster, ())) < 2:
            return self._log_fit_alone(place), np.log(self._likelihood(place, 0.0, 0.0)), None
        whole = self.cluster(cluster)
        masses = whole.masses / self._likelihood(place, whole.nodes, self.between)
        total = masses.sum(axis=1)
        unfitted = whole._replace(masses=masses / total[:, None])
        log_fit = whole.log_selection() - np.log(total)
        log_likelihood = log_fit - unfitted.log_selection()
        if not (whole.selected and (own := self._selected(place, whole.nodes))):
            return log_likelihood, log_likelihood, unfitted
        log_fit -= unfitted._replace(selected=whole.selected.minus(own)).log_selection()
        return log_fit + self._log_relative_chances(place), log_likelihood, unfitted

    def _unseen(self, cluster: int) -> Cluster:
        """Place nodes most finely where a cluster's studies so far, or its first, put it."""
        problem, members = self.problem, self.problem.members[cluster]
        places = [place for place in members if place < max(self.state, self._known)] or members[:1]
        self._placed_by[cluster] = len(places)
        estimates, variances = (each[places, None] for each in problem.terms)
        gaps = estimates - problem.design.rows[places] @ self.coefficients
        gaps -= problem.shifts[places, None] * self.slope
        weights = 1 / (variances + self.tau**2 - self.between)
        for _ in range(1 + problem.assumed.outliers):
            narrowing = 1 + self.between * weights.sum(axis=0)
            centre = self.between * (weights * gaps).sum(axis=0) / narrowing
            weights = weights / np.maximum((gaps - centre) ** 2 * weights / 4, 1)
        sd = np.sqrt(self.between)
        scale = 2 * sd / np.sqrt(narrowing)
        reach = np.arcsinh((np.abs(centre) + 4.2 * sd) / scale)
        side = int(np.clip(np.ceil(np.median(reach) / _STEP), _FEWEST, _MOST))
        steps = np.linspace(-1, 1, 2 * side + 1)[:, None] * reach
        growth = np.exp(steps)
        nodes, widths = (
            centre + scale / 2 * (growth - 1 / growth),
            scale / 2 * (growth + 1 / growth),
        )
        density = np.exp(np.maximum(nodes**2 * (-0.5 / self.between), _FLOOR))
        masses = density * widths * ((steps[1] - steps[0]) / (np.sqrt(2 * np.pi) * sd))
        return Cluster(nodes, np.stack([masses, masses]), 0)

    def _updated(self, before: Cluster, place: int) -> tuple[Cluster, Array]:
        masses = self._likelihood(place, before.nodes, self.between)
        masses *= before.masses
        total = masses.sum(axis=1)
        masses *= 1 / total[:, None]
        own, others = self._selected(place, before.nodes), before.selected
        selected = own.plus(others) if own and others else own or others
        return Cluster(before.nodes, masses, before.size + 1, selected), np.log(total)

    def _likelihood(self, place: int, offsets: Array | float, known: Array | float) -> Array:
        """Average over the study's own part, in each shape. `known` is the offsets' variance."""
        problem, study = self.problem, self.problem.studies[place]
        centres = (
            problem.design.rows[place] @ self.coefficients + problem.shifts[place] * self.slope
        )
        share, centres = problem.assumed.outlier_share, centres + offsets
        found = np.empty((2, *centres.shape))
        squares = (centres - study.likelihood.estimate) ** 2
        for logs, width in zip(found[::-1], (1, OUTLIER_WIDTH)[: 1 + bool(share)], strict=False):
            own, variance = (width * self.tau) ** 2 - known, problem.terms[1][place]
            if problem.exact and isinstance(study.likelihood, Curve):
                logs[:] = table_of(study.likelihood, study.weight)(centres, np.sqrt(own))
            else:
                np.multiply(squares, -0.5 / (own + variance), out=logs)
                logs -= 0.5 * np.log1p(own / variance)
            np.exp(np.clip(logs, _FLOOR, 5, out=logs), out=logs)
        found[0] = share * found[0] + (1 - share) * found[1] if share else found[1]
        return found

    def _is_selected(self, place: int) -> bool:
        return self.bias is Bias.SELECTION and self.problem.studies[place].is_published

    def _selected(self, place: int, nodes: Array) -> Selected | None:
        if not self._is_selected(place):
            return None
        problem = self.problem
        centres, share = (
            problem.design.rows[place] @ self.coefficients,
            problem.assumed.outlier_share,
        )
        return Selected.of(problem.studies[place], centres, nodes, self.tau, self.between, share)

    def _log_relative_chances(self, place: int) -> Array | float:
        if not self._is_selected(place):
            return 0.0
        study = self.problem.studies[place]
        z = np.array(study.likelihood.estimate / study.likelihood.se)
        return study.weight * np.log(assumptions.relative_chances(z, DIRECTIONS))[:, None, None]

    def _log_fit_alone(self, place: int) -> Array:
        """Return the log of what a study that shares no cluster multiplies the masses by."""
        log_fit, study = np.log(self._likelihood(place, 0.0, 0.0)), self.problem.studies[place]
        if not self._is_selected(place):
            return log_fit
        centres, se = self.problem.design.rows[place] @ self.coefficients, study.likelihood.se
        appearing = self.problem.assumed.chances_of_appearing(centres, self.tau, se, DIRECTIONS)
        return log_fit + self._log_relative_chances(place) - study.weight * np.log(appearing)
