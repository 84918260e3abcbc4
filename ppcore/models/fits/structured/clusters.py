"""A cluster's effect at quadrature nodes, and what selection for publication does to it.

A cluster is seen in proportion to its published studies' mean chance of appearing. Each of them is
then selected given the cluster's effect c, so its density is divided by its chance A(c):

    p(c) × ΣA(c) / ΣA × Π p(y | c) w(y) / A(c)

where A is the average of A(c) over p(c). That integrates to 1 over the estimates. It is the rule
for independent studies if the cluster has one study, or if c is 0. Dividing each study by its A
would not do: a cluster's studies are significant together, which would pass for selection.
"""

from typing import NamedTuple, Self, cast

import numpy as np

from ppcore.models.fits.robust.assumptions import OUTLIER_WIDTH, SIGNIFICANT, relative_chances
from ppcore.models.fits.robust.forecast import REGIONS
from ppcore.models.study import Study
from ppcore.numerics import Array, Indices

DIRECTIONS = np.array([1.0, -1.0])
# Single precision, since these arrays are the largest and nothing here needs more.
_CUTS = np.array([-SIGNIFICANT, 0, SIGNIFICANT], dtype=np.float32)
_BY_REGION = relative_chances(np.array(REGIONS), DIRECTIONS)
_RISES = np.diff(_BY_REGION, axis=0, prepend=0).T.astype(np.float32)


def _halved_sign(z: Array) -> Array:
    """Return Φ(z) − ½ to within 6e-5, at a tenth of the cost of `ndtr`."""
    squares = np.minimum(z * z, 36)
    return 0.5 * np.tanh(z * (0.79750788 + squares * (0.03700565 - 3.5151679e-4 * squares)))


def chances_beyond(means: Array, variances: Array, se: float, outlier_share: float) -> Array:
    """Return an estimate's chances of exceeding −∞ and each step of selection, in each shape.

    The effect's `variances` have two rows: for a usual study, and for an outlier.
    """
    scales = ((variances + se**2) ** -0.5).astype(np.float32)
    gaps = np.add.outer(-np.float32(se) * _CUTS, means.astype(np.float32))
    usual, outlying = (_halved_sign(gaps * scale) + 0.5 for scale in scales)
    beyond = np.ones((len(REGIONS), 2, *means.shape), dtype=np.float32)
    beyond[1:, 0], beyond[1:, 1] = usual + outlier_share * (outlying - usual), usual
    return cast(Array, beyond)


def appearing(beyond: Array) -> Array:
    """Return the chance of appearing, with a first axis for the selections."""
    return (_RISES @ beyond.reshape(len(beyond), -1)).reshape(-1, *beyond.shape[1:])


class Selected(NamedTuple):
    """Weighted sums over so many published studies: of log A(c), and of `chances_beyond` given c
    and over all c.
    """

    studies: int
    log_chances: Array
    given: Array
    overall: Array

    @classmethod
    def of(
        cls, study: Study, centres: Array, nodes: Array, tau: Array, between: Array, share: float
    ) -> Self:
        se, totals = study.likelihood.se, np.multiply.outer([1, OUTLIER_WIDTH**2], tau**2)
        given = chances_beyond(centres + nodes, totals - between, se, share)
        logs, overall = np.log(appearing(given)), chances_beyond(centres, totals, se, share)
        if study.weight == 1:
            return cls(1, logs, given, overall)
        return cls(1, *(float(study.weight) * each for each in (logs, given, overall)))

    def plus(self, other: "Selected") -> "Selected":
        return Selected(self.studies + other.studies, *map(np.add, self[1:], other[1:]))

    def minus(self, other: "Selected") -> "Selected | None":
        left = self.studies - other.studies
        return Selected(left, *map(np.subtract, self[1:], other[1:])) if left else None


class Cluster(NamedTuple):
    """A cluster's effect at `nodes`, with its masses under each shape, after so many studies.

    The masses leave out what `selected` does to them.
    """

    nodes: Array
    masses: Array
    size: int
    selected: Selected | None = None

    def log_selection(self) -> Array | float:
        """Return the log of the factor for selection but for Π w(y), by selection and shape."""
        if not (selected := self.selected):
            return 0.0
        logs = self._log_masses(self.masses).astype(np.float32) - selected.log_chances
        logs -= (top := logs.max(axis=2))[:, :, None]
        masses = np.exp(np.maximum(logs, -50, out=logs), out=logs)
        masses *= appearing(selected.given)
        return (top + np.log(masses.sum(axis=2) / appearing(selected.overall))).astype(float)

    def moments(self, selection: Indices, shape: Indices, point: Indices) -> tuple[Array, Array]:
        """Return the effect's mean and variance under some picks."""
        masses, nodes = self.masses[shape, :, point], self.nodes[:, point].T
        if selected := self.selected:
            logs = self._log_masses(masses) - selected.log_chances[selection, shape, :, point]
            seen = np.einsum("pr,prn->pn", _RISES[selection], selected.given[:, shape, :, point])
            masses = seen * np.exp(logs - logs.max(axis=1, keepdims=True))
        mean = np.average(nodes, axis=1, weights=masses)
        return mean, np.average((nodes - mean[:, None]) ** 2, axis=1, weights=masses)

    @staticmethod
    def _log_masses(masses: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(masses)
