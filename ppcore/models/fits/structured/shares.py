"""Quadrature nodes for the share of τ² that lies between clusters, whose prior is uniform.

They are Gauss and Legendre's, with more drawn to where the posterior needs them: precise studies
can fix the share within a hair of 0 or 1, or tie it closely to τ.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.legendre import leggauss
from scipy.special import expit, log_expit

from ppcore.distributions.summaries import of_weighted
from ppcore.numerics import Array
from ppcore.numerics.splines import Spline

_SPREAD_OUT, _MOST_FOCUSED = 12, 48  # nodes
_LOGITS = np.linspace(-32, 32, 6401)
_SPACING = 0.8  # the widest that will do, in SDs
_AT_AN_END = 0.04  # the most mass that the first or the last node may have


@dataclass(frozen=True)
class Shares:
    """`focused` more nodes lie about the logit `centre`, within a few times `width`."""

    focused: int = 0
    centre: float = 0.0
    width: float = 2.0

    def _ranks(self, logits: Array) -> tuple[Array, Array]:
        """Return the number of nodes below each logit, and its derivative."""
        scaled = np.clip([logits / 2, (logits - self.centre) / self.width], -300, 300)
        counts = np.array([_SPREAD_OUT, self.focused]) / np.pi
        return 2 * counts @ np.arctan(np.exp(scaled)), counts / [2, self.width] @ (
            1 / np.cosh(scaled)
        )

    @cached_property
    def _rule(self) -> tuple[Array, Array]:
        points, weights = leggauss(count := _SPREAD_OUT + self.focused)
        ranks = count * np.arccos(-points) / np.pi
        logits = np.interp(ranks, self._ranks(_LOGITS)[0], _LOGITS)
        return logits, weights * count / (np.pi * np.sqrt(1 - points**2)) / self._ranks(logits)[1]

    @property
    def values(self) -> Array:
        return expit(self._rule[0])

    @property
    def log_weights(self) -> Array:
        return np.log(self._rule[1]) + _log_prior(self._rule[0])

    def refined(self, chances: Array, log_tau: Array) -> "Shares | None":
        """Return better nodes for these posterior chances by τ and share, or None if they do."""
        (logits, steps), marginal = self._rule, chances.sum(axis=0)
        variance, step = marginal @ (logits - marginal @ logits) ** 2, steps[marginal.argmax()]
        given = (chances + 1e-300) / (chances + 1e-300).sum(axis=0)
        means = log_tau @ given
        sds = np.sqrt((given * (log_tau[:, None] - means) ** 2).sum(axis=0))
        # From one node to the next τ must move less than its SD, or its density would be a comb.
        rates = np.maximum(
            np.abs(np.gradient(means, logits)) / (sds + 1e-9), (variance + 1e-9) ** -0.5
        )
        rates = np.minimum(rates, 5 / steps)
        heeded = marginal**0.5 / (marginal**0.5).sum()  # an interval's ends lie in the tails
        coarseness = np.sqrt(heeded @ (rates * steps) ** 2)
        if coarseness < _SPACING and marginal[[0, -1]].max() < _AT_AN_END:
            return None
        width = 1.5 * max(np.sqrt(variance), step / 2)
        focused = int(np.clip(6 * width * np.sqrt(heeded @ rates**2), 8, _MOST_FOCUSED))
        if focused == self.focused == _MOST_FOCUSED and 0.7 < width / self.width < 1.4:
            return None
        return Shares(focused, float(np.clip(marginal @ logits, -20, 20)), min(float(width), 4))

    def summary(self, chances: Array, level: float) -> Array:
        """Interpolate the likelihood, which levels off towards 0 and 1."""
        logits = self._rule[0]
        ends = np.r_[logits[0] - 10, logits[0] - 3, logits, logits[-1] + 3, logits[-1] + 10]
        fine = np.interp(np.arange(0, len(ends) - 1, 0.02), np.arange(len(ends)), ends)
        likelihood = Spline(logits, np.log(np.maximum(chances, 1e-300)) - self.log_weights)
        logs = likelihood(np.clip(fine, logits[0], logits[-1])) + _log_prior(fine)
        return of_weighted(expit(fine), np.exp(logs - logs.max()) * np.gradient(fine), level)[0]


def _log_prior(logits: Array) -> Array:
    return log_expit(logits) + log_expit(-logits)
