"""A posterior as weighted points, and what it says of a study with a given description."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ppcore.models.design import Described
from ppcore.models.fits.robust.assumptions import OUTLIER_WIDTH
from ppcore.models.fits.structured import proposal
from ppcore.models.fits.structured.clusters import SELECTIONS, Cluster
from ppcore.models.fits.structured.points import Bias, Points, Problem
from ppcore.models.fits.structured.proposal import Proposal, weights_of
from ppcore.numerics import Array, Indices, log_sum

_FEWEST = 192  # points for a kind of bias that has no mass
_NO_MASS = 1e-4
_FAR = 3.0  # predictive SDs


class Picks(NamedTuple):
    """Some points, and under each a study's effect but for its own part.

    `centres` leave out the cluster's effect, whose posterior `means` and `variances` include.
    `selections` index `relative_chances`, or are negative.
    """

    weights: Array
    centres: Array
    means: Array
    variances: Array
    tau: Array
    between: Array
    shapes: Indices
    slopes: Array
    selections: Indices

    def own_variances(self) -> Array:
        """Return those of the usual part, then of an outlier's."""
        return np.multiply.outer([1, OUTLIER_WIDTH**2], self.tau**2) - self.between

    def barely_reach(self, estimate: float, variance: float) -> bool:
        """Whether an estimate is so far out that the points which would explain it are missing."""
        mean = self.weights @ self.means
        spreads = (self.means - mean) ** 2 + self.variances + self.own_variances()[0]
        return bool((estimate - mean) ** 2 > _FAR**2 * (np.median(spreads) + variance))


class Sample:
    """Points for each kind of bias, all in one state."""

    def __init__(self, parts: Sequence[Points], proposals: Sequence[Proposal] = ()) -> None:
        self.parts, self.problem, self.proposals = parts, parts[0].problem, proposals

    @classmethod
    def of(
        cls,
        problem: Problem,
        state: int,
        count: int,
        starts: Sequence[Proposal | Points] = (),
        selections: Indices = SELECTIONS,
    ) -> Self:
        """Adapt afresh, or from a proposal or this state's points for each kind of bias.

        Likelier kinds get more points.
        """
        found: list[tuple[Proposal, float]] = []
        for place, kind in enumerate(problem.kinds):
            if starts:
                start = starts[place]
            elif kind is Bias.SELECTION:  # its parameters are those without bias, and lie near
                start = replace(found[0][0], bias=kind)
            else:
                start = Proposal.rough(problem, kind, state)
            found.append(proposal.adapted(problem, state, start))
        proposals, log_masses = zip(*found, strict=True)
        shares = weights_of(np.array(log_masses) / 2)
        counts = np.maximum(np.round(shares * count / _FEWEST), 1).astype(int) * _FEWEST
        pairs = zip(proposals, counts.tolist(), strict=True)
        return cls([each.placed(problem, n, state, selections) for each, n in pairs], proposals)

    def add(self) -> None:
        for part in self.parts:
            part.add()
        self.__dict__.pop("masses", None)

    def joined(self, name: str) -> Array:
        """Return one of the points' arrays, over all kinds of bias."""
        return np.concatenate([getattr(part, name) for part in self.parts], axis=-1)

    @cached_property
    def masses(self) -> list[Array]:
        """For each kind of bias, an array of (selections, shapes, points). They sum to 1."""
        return self._normalised([part.log_masses() for part in self.parts])

    def _normalised(self, logs: Sequence[Array]) -> list[Array]:
        total = log_sum(np.array([log_sum(each.ravel()) for each in logs]))
        return [np.exp(np.maximum(each - total, -300)) for each in logs]

    @property
    def weights(self) -> Array:
        return np.concatenate([each.sum(axis=(0, 1)) for each in self.masses])

    @property
    def effective(self) -> float:
        return float(1 / (self.weights**2).sum())

    def likely_selections(self) -> Indices:
        """Return those that have any mass to speak of, and at least one."""
        masses = self.masses[-1].sum(axis=(1, 2))
        return self.parts[-1].selections[np.flatnonzero(masses >= min(masses.max(), _NO_MASS))]

    def chosen(self, count: int) -> list[tuple[Indices, ...]]:
        """Return for each kind of bias the selection, shape and point of evenly spread picks."""
        chosen, start = [], 0.0
        for masses in self.masses:
            below = start + np.cumsum(masses) * count
            places = np.searchsorted(below, np.arange(np.ceil(start - 0.5), below[-1] - 0.5) + 0.5)
            chosen.append(np.unravel_index(places, masses.shape))
            start = below[-1]
        return chosen

    def picks(self, study: Described, count: int) -> Picks:
        clusters = [
            part.cluster(study.cluster) if study.cluster >= 0 else None for part in self.parts
        ]
        return self._picks(study, count, clusters, None)

    def without(self, place: int, count: int) -> tuple[Picks, Array]:
        """Return picks that lack only a study's likelihood, and every point's weight without it."""
        found = (part.without(place) for part in self.parts)
        log_fits, log_likelihoods, clusters = zip(*found, strict=True)
        study = Described(self.problem.design.rows[[place]], 0.0, -1)
        logs = [
            np.log(masses) - log_fit for masses, log_fit in zip(self.masses, log_fits, strict=True)
        ]
        weights = np.concatenate([each.sum(axis=(0, 1)) for each in self._normalised(logs)])
        picks = self._picks(study, count, clusters, log_likelihoods)
        return picks._replace(selections=0 * picks.selections - 1), weights  # it is in them already

    def _picks(
        self,
        study: Described,
        count: int,
        clusters: Sequence[Cluster | None],
        log_fits: Sequence[Array] | None,
    ) -> Picks:
        found = []
        for kind, (selection, shape, point) in enumerate(self.chosen(count)):
            part, cluster = self.parts[kind], clusters[kind]
            rows = study.rows[np.arange(len(point)) % len(study.rows)]
            centres = (rows * part.coefficients[:, point].T).sum(axis=1)
            offsets, variances = 0 * centres, part.between[point]
            if cluster:
                mean, variance = cluster.moments(selection, shape, point)
                offsets, variances = np.sqrt(variances) * mean, variances * variance
            logs = 0 * centres
            if log_fits:
                logs -= np.broadcast_to(log_fits[kind], self.masses[kind].shape)[
                    selection, shape, point
                ]
            found.append(
                Picks(
                    logs,
                    centres,
                    centres + offsets,
                    variances + study.variance,
                    part.tau[point],
                    part.between[point],
                    shape,
                    part.slope[point],
                    part.selections[selection]
                    if part.bias is Bias.SELECTION
                    else 0 * selection - 1,
                )
            )
        picks = Picks(*map(np.concatenate, zip(*found, strict=True)))
        return picks._replace(weights=weights_of(picks.weights))
