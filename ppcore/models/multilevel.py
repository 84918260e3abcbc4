"""The linear-normal model with clusters (Konstantopoulos 2011), at many values of its variances.

A cluster's effect has variance `between`, and a study's own part `within`. Both hold one value for
each node. Given what came before in its cluster, a study is again a regression on the coefficients:
with w = 1/(SE² + within) and κ = between/(1 + between Σw) over those earlier studies, its row is
x − κ Σwx, its estimate y − κ Σwy, and κ adds to its variance.
"""

import numpy as np

from ppcore.models import linear_normal
from ppcore.numerics import Array, Indices, log_normal


class Multilevel:
    """The posterior as studies are added, by Kalman's recursion. Nodes are the last axis.

    A negative cluster is one that no other study shares.
    """

    def __init__(self, means: Array, variances: Array, between: Array, within: Array) -> None:
        self.between, self.within = between, within
        self.mean = means[:, None] + np.zeros(len(between))
        self.covariance = np.eye(len(means))[..., None] * variances
        self.log_marginal = np.zeros(len(between))
        self._sums: dict[int, Array] = {}  # of w, wy and wx

    def _in_cluster(self, row: Array, cluster: int) -> tuple[Array, Array | float, Array]:
        if (sums := self._sums.get(cluster)) is None:
            return row[:, None], 0.0, self.between
        variance = self.between / (1 + self.between * sums[0])
        return row[:, None] - variance * sums[2:], variance * sums[1], variance

    def expected(self, row: Array, cluster: int | None = None) -> tuple[Array, Array]:
        """Return the mean and variance of xβ, plus a cluster's effect if one is given."""
        x, offset, variance = (
            (row[:, None], 0.0, 0.0) if cluster is None else self._in_cluster(row, cluster)
        )
        spread = ((self.covariance * x).sum(axis=1) * x).sum(axis=0)
        return offset + (x * self.mean).sum(axis=0), np.maximum(spread, 1e-300) + variance

    def add(self, row: Array, cluster: int, estimate: float, variance: float) -> None:
        x, offset, unknown = self._in_cluster(row, cluster)
        gain = (self.covariance * x).sum(axis=1)
        total = np.maximum((gain * x).sum(axis=0), 0) + unknown + self.within + variance
        gap = estimate - offset - (x * self.mean).sum(axis=0)
        self.log_marginal = self.log_marginal + log_normal(gap, total)
        self.mean = self.mean + gain * (gap / total)
        self.covariance -= gain[:, None] * (gain / total)
        if cluster >= 0:
            terms = np.r_[1, estimate, row][:, None] / (variance + self.within)
            self._sums[cluster] = self._sums.get(cluster, 0) + terms


def all_at_once(
    design: Array,
    estimates: Array,
    variances: Array,
    clusters: Indices,
    between: Array,
    within: Array,
) -> linear_normal.Posterior:
    """Return generalised least squares, with the restricted likelihood. There is one row."""
    columns = np.c_[design, estimates - (origin := np.median(estimates))]
    shared = clusters >= 0
    weights = 1 / (variances[:, None] + within + np.outer(~shared, between))
    squares = np.einsum("sn,sc,sd->ncd", weights, columns, columns, optimize=True)
    deviance = -np.log(weights).sum(axis=0)
    sums = np.zeros((clusters.max(initial=0) + 1, len(between), columns.shape[1]))
    np.add.at(sums, clusters[shared], weights[shared, :, None] * columns[shared, None])
    widening = 1 + between * sums[..., 0]
    squares -= np.einsum("gn,gnc,gnd->ncd", between / widening, sums, sums, optimize=True)
    deviance += np.log(widening).sum(axis=0) + squares[:, -1, -1]
    flat = linear_normal.Prior.flat(design.shape[1])
    return linear_normal.completed(
        squares[None, :, :-1, :-1], squares[None, :, -1, :-1], deviance, flat, origin
    )
