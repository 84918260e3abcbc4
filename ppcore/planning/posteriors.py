"""The posteriors that a prior of any shape would give, after each of many possible estimates."""

import numpy as np

from ppcore.distributions.mixtures import Mixtures
from ppcore.distributions.tabulated import Tabulated
from ppcore.numerics import Array, running_total

_IN_SES = np.sinh(np.linspace(-3, 3, 121))
_IN_PRIOR_WIDTHS = np.sinh(np.linspace(-6, 6, 161)) / 2
_BETWEEN = np.linspace(0, 1, 80)  # where a posterior lies when prior and estimate conflict


class Posteriors:
    """One row for each estimate, all with one standard error, by the midpoint rule."""

    def __init__(self, prior: Tabulated, estimates: Array, se: float) -> None:
        (centre,), (width,) = prior.landmarks()
        observed = estimates[:, None]
        own = np.append(centre + width * _IN_PRIOR_WIDTHS, prior.quantile(_BETWEEN[1:-1]))
        edges = [
            observed + se * _IN_SES,
            np.tile(own, (len(estimates), 1)),
            centre + (observed - centre) * _BETWEEN,
        ]
        self._edges = np.sort(np.hstack(edges))
        self._effects = (self._edges[:, 1:] + self._edges[:, :-1]) / 2
        log_masses = prior.log_density(self._effects) - 0.5 * ((self._effects - observed) / se) ** 2
        self._log_masses = log_masses + np.log(np.diff(self._edges) + 1e-300)
        masses = np.exp(self._log_masses - self._log_masses.max(axis=1, keepdims=True))
        self._below = running_total((masses / masses.sum(axis=1, keepdims=True)).T).T

    def quantiles(self, chances: Array) -> Array:
        """Return shape (estimates, chances)."""
        rows = zip(self._below, self._edges, strict=True)
        return np.array([np.interp(chances, below, edges) for below, edges in rows])

    def chances_below(self, effect: float) -> Array:
        rows = zip(self._below, self._edges, strict=True)
        return np.array([np.interp(effect, edges, below) for below, edges in rows])

    def plus_normal(self, sd: float) -> Mixtures:
        """Return the distributions of the effect plus an independent normal(0, `sd`)."""
        within_cells = np.diff(self._edges) ** 2 / 12
        return Mixtures(self._log_masses, self._effects, sd**2 + within_cells)
