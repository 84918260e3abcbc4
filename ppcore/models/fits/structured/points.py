"""The model with moderators and clusters, evaluated at many points of its parameters at once.

A point has the average μ, the slopes, log τ, the logit of the share of τ² between clusters and the
small-study slope dβ. The shapes and the selections are summed over, and each cluster's effect is
integrated by quadrature. An outlier's own part has what its cluster leaves of (3.5τ)², so that a
cluster of one study is the same as none.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from cachetools import LRUCache
from scipy.special import expit, log_expit

from ppcore.likelihoods import Curve
from ppcore.models.design import Design
from ppcore.models.fits.curve_table import CurveTable, curve_tables
from ppcore.models.fits.robust import assumptions
from ppcore.models.fits.robust.assumptions import OUTLIER_WIDTH, STRENGTHS, Assumptions
from ppcore.models.fits.robust.joint import shift_of
from ppcore.models.fits.structured.clusters import (
    DIRECTIONS,
    ONE_NODE,
    Cluster,
    Selected,
    loadings_of,
)
from ppcore.models.study import Study, normal_terms
from ppcore.numerics import LOG_ROOT_TWO_PI, Array, Indices, log_normal, single

_STEP = 0.45  # between the nodes of a cluster's effect, in asinh
_FEWEST, _MOST = 6, 14  # of those nodes on either side
_OUTGROWN = 3  # times as many studies as a cluster's nodes were placed by
_FAR = 60.0  # no logarithm among the parameters is plausibly beyond this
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
    def log_relative_chances(self) -> Array:
        """For each study and selection, times the study's weight."""
        z = np.array([study.likelihood.estimate / study.likelihood.se for study in self.studies])
        weights = np.array([[study.weight] for study in self.studies])
        return weights * np.log(assumptions.relative_chances(z, DIRECTIONS))

    @cached_property
    def tables(self) -> dict[int, CurveTable]:
        return curve_tables(self.studies)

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
    `selections` index `relative_chances`: those that are summed over.
    """

    def __init__(
        self, problem: Problem, bias: Bias, values: Array, log_proposal: Array, selections: Indices
    ) -> None:
        self.problem, self.bias, self.values, self.state = problem, bias, values, 0
        assumed, width = problem.assumed, problem.coefficients
        self.selections, self._loadings = selections, loadings_of(assumed.outlier_share)[selections]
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
        self._totals = np.multiply.outer([OUTLIER_WIDTH**2, 1], self.tau**2)
        self._log_masses = self._log_prior() - log_proposal
        room = _KEPT // len(none) // (4 if bias is Bias.SELECTION else 1)
        self._clusters: LRUCache[int, Cluster] = LRUCache(max(room, 1))
        self._known, self._placed_by = 0, dict[int, int]()  # studies, and those of each cluster
        self._log_totals: dict[int, Array] = {}  # of clusters with studies to come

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
            return (
                logs
                + np.log(assumptions.EACH_SELECTION)
                + toward[self.selections // STRENGTHS, None]
            )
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
        """Add the next study. Unless to `settle`, the masses wait for more of its cluster."""
        place, cluster = self.state, int(self.problem.design.clusters[self.state])
        if len(members := self.problem.members.get(cluster, [])) < 2:
            self._log_masses += self._log_fit_alone(place)
        else:
            found = self._clusters[cluster] = self._updated(self.cluster(cluster), place)
            self._log_masses += self._log_relative_chances(place)
            if settle:
                log_total = found.log_total()
                self._log_masses += log_total - self._log_totals.pop(cluster, 0.0)
                if place != members[-1]:
                    self._log_totals[cluster] = log_total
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
            found = self._updated(found, place)
        self._clusters[cluster] = found
        return found

    def without(self, place: int) -> tuple[Array, Array, Cluster | None]:
        """Return the logs of what one study multiplied the masses by, in all and by its likelihood
        alone, and its cluster without that likelihood.
        """
        cluster = int(self.problem.design.clusters[place])
        if len(self.problem.members.get(cluster, ())) < 2:
            return self._log_fit_alone(place), self._log_likelihood_alone(place), None
        whole = self.cluster(cluster)
        log_total, own = whole.log_total(), self._log_likelihood(place, whole.nodes, self.between)
        unfitted = whole._replace(log_masses=whole.log_masses - own)
        log_likelihood = log_total - unfitted.log_total()
        if not (whole.selected and (selected := self._selected(place, whole.nodes))):
            return log_likelihood, log_likelihood, unfitted
        log_fit = log_total - unfitted._replace(selected=whole.selected.minus(selected)).log_total()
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
        side = min(max(math.ceil(np.sort(reach[::8])[len(reach) // 16] / _STEP), _FEWEST), _MOST)
        growth = np.exp(single(np.arange(-side, side + 1)[:, None] / side) * single(reach))
        shrinking, half = 1 / growth, scale / (2 * sd)
        z = (growth - shrinking) * single(half) + single(centre / sd)
        logs = np.log((growth + shrinking) * single(half * reach / side)) - LOG_ROOT_TWO_PI
        logs -= 0.5 * z * z
        return Cluster(z, np.broadcast_to(logs, (2, *logs.shape)), self._loadings)

    def _updated(self, before: Cluster, place: int) -> Cluster:
        logs = self._log_likelihood(place, before.nodes, self.between)
        logs += before.log_masses
        own, others = self._selected(place, before.nodes), before.selected
        selected = own.plus(others) if own and others else own or others
        return Cluster(before.nodes, logs, before.loadings, before.size + 1, selected)

    def _log_likelihood(self, place: int, nodes: Array, known: Array | float) -> Array:
        """Average over the study's own part, in each shape. `known` is its cluster's variance."""
        problem, study = self.problem, self.problem.studies[place]
        share, variance = problem.assumed.outlier_share, problem.terms[1][place]
        gaps = self._centres(place) - study.likelihood.estimate
        gaps += problem.shifts[place] * self.slope
        own = (self._totals if share else self._totals[1:]) - known
        if problem.exact and isinstance(study.likelihood, Curve):
            logs = problem.tables[place](gaps, np.sqrt(own), nodes, np.sqrt(known))
        else:
            scales = np.sqrt(0.5 / (own + variance))
            logs = nodes * single(np.sqrt(known) * scales)[:, None]
            logs += single(gaps * scales)[:, None]
            heights = single(np.log(scales * np.sqrt(2 * variance)))[:, None]
            np.subtract(heights, np.square(logs, out=logs), out=logs)
        if not share:
            return logs.repeat(2, axis=0)
        assumptions.mix_in_place(logs[0], logs[1], share)
        return logs

    def _log_likelihood_alone(self, place: int) -> Array:
        return self._log_likelihood(place, ONE_NODE, 0.0)[:, 0]

    def _centres(self, place: int) -> Array:
        return self.problem.design.rows[place] @ self.coefficients

    def _is_selected(self, place: int) -> bool:
        return self.bias is Bias.SELECTION and self.problem.studies[place].is_published

    def _selected(self, place: int, nodes: Array) -> Selected | None:
        if not self._is_selected(place):
            return None
        study, centres = self.problem.studies[place], self._centres(place)
        return Selected.of(study, centres, nodes, self.tau, self.between, self._loadings)

    def _log_relative_chances(self, place: int) -> Array | float:
        if not self._is_selected(place):
            return 0.0
        return self.problem.log_relative_chances[place, self.selections, None, None]

    def _log_fit_alone(self, place: int) -> Array:
        """Return the log of what a study that shares no cluster multiplies the masses by."""
        log_fit, study = self._log_likelihood_alone(place), self.problem.studies[place]
        if not self._is_selected(place):
            return log_fit
        assumed, se = self.problem.assumed, study.likelihood.se
        appearing = assumed.chances_of_appearing(self._centres(place), self.tau, se, DIRECTIONS)
        log_appearing = study.weight * np.log(appearing[self.selections])
        return log_fit + self._log_relative_chances(place) - log_appearing
