"""One curve averaged over Normal(μ, τ²), tabulated so that any pair of μ and τ can be looked up."""

from collections.abc import Callable

import numpy as np

from ppcore.numerics import Array

_PLACE_STEP, _TAU_STEP = 1 / 12, 0.2  # in asinh
_PLACES = 2 * np.sinh(_PLACE_STEP * np.arange(-60, 61))  # (μ − estimate) / √(SE² + τ²)
_TAUS = 0.3 * np.sinh(_TAU_STEP * np.arange(40))  # in SEs


class CurveTable:
    """`averaged` gives the log of that average for a row of μ at each τ.

    The table is read along straight lines, which cannot overshoot beside a cliff.
    """

    def __init__(
        self, averaged: Callable[[Array, Array], Array], estimate: float, se: float
    ) -> None:
        self._estimate, self._se = estimate, se
        taus = se * np.maximum(_TAUS, 1e-3)
        self._values = averaged(estimate + np.hypot(se, taus)[:, None] * _PLACES, taus).ravel()

    def __call__(self, mu: Array, tau: Array) -> Array:
        """The two broadcast against each other."""
        row = np.arcsinh(tau / (0.3 * self._se)) / _TAU_STEP
        first = np.minimum(row.astype(np.intp), len(_TAUS) - 2)
        place = np.arcsinh((mu - self._estimate) * (0.5 / np.hypot(self._se, tau)))
        place = place * (1 / _PLACE_STEP) + len(_PLACES) // 2
        cell = np.clip(place, 0, len(_PLACES) - 2).astype(np.intp)
        place -= cell
        cell += first * len(_PLACES)
        low, high = (
            (left := values.take(cell)) + place * (values[1:].take(cell) - left)
            for values in (self._values, self._values[len(_PLACES) :])
        )
        return low + np.minimum(row - first, 50) * (high - low)
