"""The distribution of a new study's effect θ, from a posterior on a grid of (μ, τ).

p(θ) = ∬ Normal(θ; μ, τ²) p(μ, τ) dμ dτ (Higgins, Thompson and Spiegelhalter 2009).
Rows are values of τ, and their masses or densities include the weight of that τ.
"""

from dataclasses import dataclass

import numpy as np

from ppcore.distributions.mixtures import Mixtures
from ppcore.numerics import Array, log_sum
from ppcore.numerics.splines import Spline


def as_mixture(log_mass: Array, mu: Array, taus: Array) -> Mixtures:
    """Put one normal on each node.

    Where τ is narrower than the spacing of μ, the normals are widened to overlap and drawn
    together to keep the variance. Where it is much wider, neighbours are merged.
    """
    top = log_mass.max(axis=1, keepdims=True)
    mass = np.exp(log_mass - top)
    chance = mass / mass.sum(axis=1, keepdims=True)
    centre = (chance @ mu)[:, None]
    gap, tau = mu - centre, taus[:, None]
    variance = np.maximum(tau, 0.55 * np.gradient(mu)) ** 2
    added = (chance * (variance - tau**2)).sum(axis=1)
    spread = (chance * gap**2).sum(axis=1) + 1e-300
    gap *= np.sqrt(1 - np.minimum(added, spread) / spread)[:, None]

    row, node = np.nonzero(mass > 1e-20)
    mass, gap, variance = mass[row, node], gap[row, node], variance[row, node]
    bins = np.floor(gap / (0.7 * taus[row]))
    starts = np.flatnonzero(np.r_[True, (np.diff(bins) != 0) | (np.diff(row) != 0)])
    total = np.add.reduceat(mass, starts)
    shift = np.add.reduceat(mass * gap, starts) / total
    within = (gap - np.repeat(shift, np.diff(starts, append=len(gap)))) ** 2
    variance = np.add.reduceat(mass * (variance + within), starts) / total
    row = row[starts]
    log_weights = np.log(total) + top[row, 0]
    return Mixtures(log_weights[None], (centre[row, 0] + shift)[None], variance[None])


@dataclass(frozen=True, eq=False)
class FarTail:
    """The same density many SDs out, where a mixture on the nodes is too coarse. Unnormalised.

    μ is integrated by Laplace's method. `whole` is the mixture, inflated by `inflation`.
    """

    log_joint: Array
    mu: Array
    taus: Array
    whole: Mixtures
    inflation: float

    def landmarks(self) -> tuple[Array, Array]:
        return self.whole.landmarks()

    def log_density(self, x: Array) -> Array:
        theta = self.whole.mean + (x - self.whole.mean) / self.inflation
        rows, variance = Spline(self.mu, self.log_joint), self.taus[:, None] ** 2
        log_integrand = self.log_joint[:, None] - (theta[:, None] - self.mu) ** 2 / (
            2 * variance[..., None]
        )
        offset = self.mu[log_integrand.argmax(axis=2)] - theta
        for _ in range(4):
            slope, curvature = rows.derivatives(theta + offset)
            narrowing = 1 + variance * np.maximum(-curvature, 0)
            offset += (slope * variance - offset) / narrowing
        return log_sum(
            rows(theta + offset) - 0.5 * (offset**2 / variance + np.log(narrowing)), axis=0
        )
