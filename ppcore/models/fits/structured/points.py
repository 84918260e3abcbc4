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
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache
from scipy.special import expit, log_expit

from ppcore.likelihoods import Curve
from ppcore.models.design import Design
from ppcore.models.fits.robust import assumptions
from ppcore.models.fits.robust.assumptions import OUTLIER_WIDTH, STRENGTHS, Assumptions
from ppcore.models.fits.robust.joint import shift_of
from ppcore.models.fits.study_block import table_of
from ppcore.models.study import Study, normal_terms
from ppcore.numerics import Array, log_normal

DIRECTIONS = np.array([1.0, -1.0])
_STEPS = np.linspace(-1, 1, 13)[:, None]  # the nodes of a cluster's effect, evenly spaced in asinh
_FAR = 60.0  # no logarithm among the parameters is plausibly beyond this
_FLOOR = -300.0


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


class Cluster(NamedTuple):
    """A cluster's effect at `nodes`, with its masses under each shape, after so many studies."""

    nodes: Array
    masses: Array
    size: int

    def moments(self) -> tuple[Array, Array]:
        """Return the effect's mean and variance, with a first axis for the shapes."""
        weighted = self.masses * self.nodes
        total = self.masses.sum(axis=1)
        mean = weighted.sum(axis=1) / total
        return mean, np.maximum((weighted * self.nodes).sum(axis=1) / total - mean**2, 0)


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
        self._clusters: LRUCache[int, Cluster] = LRUCache(40)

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

    def add(self) -> None:
        """Add the next study."""
        place, cluster = self.state, int(self.problem.design.clusters[self.state])
        if len(self.problem.members.get(cluster, ())) > 1:
            self._clusters[cluster], log_fit = self._updated(self.cluster(cluster), place)
        else:
            log_fit = np.log(self._likelihood(place, 0.0, 0.0))
        self._log_masses += log_fit + self._log_selection(place)
        self.state += 1

    def add_up_to(self, state: int) -> None:
        """Add the first so many studies to the prior, cluster by cluster, which saves memory."""
        for place in np.argsort(self.problem.design.clusters[:state], kind="stable").tolist():
            self.state = place
            self.add()
        self.state = state

    def cluster(self, cluster: int) -> Cluster:
        """Return a cluster's effect, given those of its studies that were added."""
        places = [place for place in self.problem.members[cluster] if place < self.state]
        found = self._clusters.get(cluster) or self._unseen(cluster)
        for place in places[found.size :]:
            found, _ = self._updated(found, place)
        self._clusters[cluster] = found
        return found

    def without(self, place: int) -> tuple[Array, Cluster | None]:
        """Return the log of what one study multiplied the masses by, and its cluster without it."""
        cluster = int(self.problem.design.clusters[place])
        if len(self.problem.members.get(cluster, ())) < 2:
            return np.log(self._likelihood(place, 0.0, 0.0)) + self._log_selection(place), None
        nodes, masses, size = self.cluster(cluster)
        masses = masses / self._likelihood(place, nodes, self.between)
        log_fit = -np.log(total := masses.sum(axis=1))
        return log_fit + self._log_selection(place), Cluster(
            nodes, masses / total[:, None], size - 1
        )

    def _unseen(self, cluster: int) -> Cluster:
        """Place nodes most finely where all of a cluster's studies put its effect."""
        problem, places = self.problem, self.problem.members[cluster]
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
        steps = _STEPS * np.arcsinh((np.abs(centre) + 4.2 * sd) / scale)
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
        return Cluster(before.nodes, masses, before.size + 1), np.log(total)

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

    def _log_selection(self, place: int) -> Array | float:
        """Studies are taken to be selected one by one, whatever their cluster's effect."""
        study = self.problem.studies[place]
        if self.bias is not Bias.SELECTION or not study.is_published:
            return 0.0
        estimate, se = study.likelihood.estimate, study.likelihood.se
        centres = self.problem.design.rows[place] @ self.coefficients
        appearing = self.problem.assumed.chances_of_appearing(centres, self.tau, se, DIRECTIONS)
        relative = assumptions.relative_chances(np.array(estimate / se), DIRECTIONS)
        return study.weight * np.log(relative[:, None, None] / appearing)
