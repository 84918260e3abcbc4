"""One curve averaged over Normal(μ, τ²), tabulated so that any pair of μ and τ can be looked up."""

from collections.abc import Sequence
from itertools import batched, compress
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached

from ppcore.likelihoods import Curve
from ppcore.models.fits.smoothed_curves import Curves, Smoothed, by_segments
from ppcore.models.study import Study
from ppcore.numerics import Array, Indices, single

_PLACE_STEP, _TAU_STEP = 1 / 12, 0.2  # in asinh
_PLACES = 2 * np.sinh(_PLACE_STEP * np.arange(-60, 61))  # (μ − estimate) / √(SE² + τ²)
_TAUS = np.maximum(0.3 * np.sinh(_TAU_STEP * np.arange(40)), 1e-3)  # in SEs
_GAPS = np.hypot(1, _TAUS)[:, None] * _PLACES  # of μ from the estimate, in SEs


class CurveTable:
    """`values` has the log of that average at `_TAUS` and `_GAPS`.

    The table is read along straight lines, which cannot overshoot beside a cliff.
    """

    def __init__(self, values: Array, se: float) -> None:
        self._se, self._values = se, single(values).ravel()

    def __call__(self, gaps: Array, tau: Array, nodes: Array, sd: Array | float) -> Array:
        """Read at μ − estimate = gaps + sd × nodes, for each row of `tau` and each of `nodes`."""
        row = np.arcsinh(tau / (0.3 * self._se))[:, None] / _TAU_STEP
        first = np.minimum(np.floor(row), len(_TAUS) - 2)
        scales = 0.5 / np.sqrt(self._se**2 + tau * tau)[:, None]
        place = nodes * single(sd * scales)
        place += single(gaps * scales)
        np.arcsinh(place, out=place)
        place *= 1 / _PLACE_STEP
        cell = np.floor(place).clip(-(half := len(_PLACES) // 2), half - 1)
        place -= cell
        cell += single(first * len(_PLACES) + half)
        index = cell.astype(np.intp)
        low, high = (self._between(start, index, place) for start in (0, len(_PLACES)))
        high -= low
        high *= single(np.minimum(row - first, 50))
        return np.add(low, high, out=low)

    def _between(self, start: int, index: Indices, fractions: Array) -> Array:
        left, rise = (self._values[start + k :].take(index, mode="wrap") for k in (0, 1))
        rise -= left
        rise *= fractions
        return np.add(left, rise, out=left)


def curve_tables(studies: Sequence[Study]) -> dict[int, CurveTable]:
    """Return by its study's place a table of each curve."""
    curves = {
        place: (study.likelihood, study.weight)
        for place, study in enumerate(studies)
        if isinstance(study.likelihood, Curve)
    }
    tables = (table for some in batched(curves.values(), 32) for table in tables_of(some))
    return dict(zip(curves, tables, strict=True))


@cached(LRUCache(5000, len), lock=Lock())
def tables_of(curves: Curves) -> list[CurveTable]:
    ses = np.array([[curve.se / weight**0.5] for curve, weight in curves])
    mu = np.array([[[curve.estimate]] for curve, _ in curves]) + ses[..., None] * _GAPS
    values, tau = np.empty(mu.shape), ses * _TAUS
    if any(smooth := [not curve.has_cliff for curve, _ in curves]):
        values[smooth] = Smoothed(tuple(compress(curves, smooth)))(mu[smooth], tau[smooth])
    for row in np.flatnonzero(np.logical_not(smooth)):
        rows = (by_segments(*curves[row], m, tau[row, [k]]) for k, m in enumerate(mu[row]))
        values[row] = np.vstack(list(rows))
    return list(map(CurveTable, values, ses[:, 0].tolist()))
