"""A cluster's effect at quadrature nodes, and what selection for publication does to it.

A cluster is seen in proportion to its published studies' mean chance of appearing. Each of them is
then selected given the cluster's effect c, so its density is divided by its chance A(c):

    p(c) × ΣA(c) / ΣA × Π p(y | c) w(y) / A(c)

where A is the average of A(c) over p(c). That integrates to 1 over the estimates. It is the rule
for independent studies if the cluster has one study, or if c is 0. Dividing each study by its A
would not do: a cluster's studies are significant together, which would pass for selection.

Arrays with a node axis are the largest, and are held in single precision.
"""

from functools import cache
from typing import NamedTuple, Self, cast

import numpy as np

from ppcore.models.fits.robust.assumptions import (
    OUTLIER_WIDTH,
    STRENGTHS,
    relative_chances,
)
from ppcore.models.fits.robust.forecast import EDGES, REGIONS
from ppcore.models.study import Study
from ppcore.numerics import Array, Indices, single

DIRECTIONS = np.array([1.0, -1.0])
SELECTIONS = np.arange(STRENGTHS * len(DIRECTIONS))
ONE_NODE = single(np.zeros((1, 1)))  # for an effect that is in no cluster


def signs_beyond(
    means: Array, variances: Array, se: float, nodes: Array = ONE_NODE, sd: Array | float = 0.0
) -> Array:
    """Return 2P − 1, where P is an estimate's chance of exceeding each step of selection.

    The effect is centred on means + sd × nodes. Its `variances` have two rows, for a usual study
    and for an outlier, which gives six rows here, and a seventh of ones.
    Φ is taken to within 6e-5, at a tenth of the cost of `ndtr`.
    """
    scales = (variances + se**2) ** -0.5
    shape = len(nodes), len(means)
    signs = cast(Array, np.empty((7, *shape), dtype=np.float32))
    z, signs[6] = signs[:6].reshape(2, 3, *shape), 1
    starts = single((means - se * EDGES[1:-1, None]) * scales[:, None])
    np.add((nodes * single(sd * scales)[:, None])[:, None], starts[:, :, None], out=z)
    squares = np.square(z.clip(-6, 6, out=z))
    factors = squares * -3.5151679e-4
    factors += 0.03700565
    factors *= squares
    factors += 0.79750788
    np.tanh(np.multiply(z, factors, out=z), out=z)
    return signs


@cache
def loadings_of(outlier_share: float) -> Array:
    """Return what turns `signs_beyond` into chances, with the axes (selections, shapes, signs)."""
    by_region = relative_chances(np.array(REGIONS), DIRECTIONS)
    shares = np.array([[1 - outlier_share, outlier_share], [1, 0]])
    rises = np.einsum("cs,hw->shwc", np.diff(by_region, axis=0) / 2, shares).reshape(-1, 2, 6)
    middles = np.broadcast_to(by_region[[0, -1]].mean(axis=0)[:, None, None], (len(rises), 2, 1))
    return single(np.concatenate([rises, middles], axis=2))


def appearing(signs: Array, loadings: Array) -> Array:
    """Return the chance of appearing, with two first axes for the selections and the shapes."""
    chances = loadings.reshape(-1, len(signs)) @ signs.reshape(len(signs), -1)
    return chances.reshape(-1, 2, *signs.shape[1:])


class Selected(NamedTuple):
    """Weighted sums over so many published studies: of log A(c), and of `signs_beyond` given c
    and over all c.
    """

    studies: int
    log_chances: Array
    given: Array
    overall: Array

    @classmethod
    def of(
        cls, study: Study, centres: Array, nodes: Array, tau: Array, between: Array, loadings: Array
    ) -> Self:
        se, totals = study.likelihood.se, np.multiply.outer([1, OUTLIER_WIDTH**2], tau**2)
        given = signs_beyond(centres, totals - between, se, nodes, np.sqrt(between))
        overall, logs = signs_beyond(centres, totals, se), appearing(given, loadings)
        np.log(logs, out=logs)
        if study.weight == 1:
            return cls(1, logs, given, overall)
        return cls(1, *(float(study.weight) * each for each in (logs, given, overall)))

    def plus(self, other: "Selected") -> "Selected":
        """Add in place."""
        sums = (np.add(a, b, out=a) for a, b in zip(self[1:], other[1:], strict=True))
        return Selected(self.studies + other.studies, *sums)

    def minus(self, other: "Selected") -> "Selected | None":
        left = self.studies - other.studies
        return Selected(left, *map(np.subtract, self[1:], other[1:])) if left else None


class Cluster(NamedTuple):
    """A cluster's effect at `nodes`, which are in its prior SDs, after so many studies.

    It has log masses under each shape. Their sum is those studies' likelihood, but for what
    `selected` does to it.
    """

    nodes: Array
    log_masses: Array
    loadings: Array
    size: int = 0
    selected: Selected | None = None

    def log_total(self) -> Array:
        """Return the log likelihood but for Π w(y), by selection, shape and point."""
        selected = self.selected
        logs = self.log_masses - selected.log_chances if selected else self.log_masses[None].copy()
        logs -= (top := logs.max(axis=2, keepdims=True))
        masses = np.exp(logs.clip(-50, 0, out=logs), out=logs)
        if not selected:
            return (top[:, :, 0] + np.log(masses.sum(axis=2))).astype(float)
        masses *= appearing(selected.given, self.loadings)
        seen = masses.sum(axis=2, keepdims=True) / appearing(selected.overall, self.loadings)
        return (top + np.log(seen))[:, :, 0].astype(float)

    def moments(self, selection: Indices, shape: Indices, point: Indices) -> tuple[Array, Array]:
        """Return the effect's mean and variance under some picks, in those SDs."""
        logs, seen = self.log_masses[shape, :, point], 1
        if selected := self.selected:
            logs -= selected.log_chances[selection, shape, :, point]
            seen = np.einsum(
                "pr,rnp->pn", self.loadings[selection, shape], selected.given[..., point]
            )
        masses = seen * np.exp(logs - logs.max(axis=1, keepdims=True), dtype=float)
        masses /= masses.sum(axis=1, keepdims=True)
        mean = (masses * (nodes := self.nodes[:, point].T)).sum(axis=1)
        return mean, (masses * (nodes - mean[:, None]) ** 2).sum(axis=1)
