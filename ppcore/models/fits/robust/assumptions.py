"""What the robust rule assumes, apart from the priors in `ppcore.distributions.usual`.

Its name fixes these constants. Bias is averaged over as in RoBMA (Maier, Bartoš and Wagenmakers
2023): a small-study effect (Egger et al. 1997) or selection by steps (Vevea and Hedges 1995).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr, ndtr

from ppcore.distributions.families import Flat, StudentT
from ppcore.distributions.tau_priors import Jeffreys
from ppcore.distributions.usual import SHAPE_SHARES, UNITS, UsualEffect, UsualTau
from ppcore.models.belief import Belief, belief_in
from ppcore.models.specification import Specification
from ppcore.numerics import Array, Flags, log_normal, running_total

OUTLIER_SHARE, OUTLIER_WIDTH = 0.15, 3.5  # in the typical shape; the width is in units of τ
NO_BIAS, SMALL_STUDY, EACH_SELECTION = 0.75, 0.15, 0.025
SLOPE_SD = 1.2  # of the half-normal β by which an estimate is shifted βs
SIGNIFICANT = 1.96
# For each strength of selection, the relative chance that a result appears if it goes the favoured
# way without being significant, and if it goes the other way.
_CHANCES = np.array([[0.7, 0.4], [0.4, 0.15], [0.15, 0.04], [0.04, 0.01]])
STRENGTHS = len(_CHANCES)
_DIRECTION_SD = 0.05  # in units


def relative_chances(z: Array, directions: Array) -> Array:
    """Return each z's chance of appearing, with a last axis for each direction and strength."""
    favoured = (z[..., None] * directions)[..., None]
    chances = np.where(favoured > SIGNIFICANT, 1, np.where(favoured > 0, *_CHANCES.T))
    return chances.reshape(*z.shape, STRENGTHS * len(directions))


def mix_in_place(outlying: Array, usual: Array, share: float) -> None:
    """Turn the log likelihood of an outlier into that of a study that may be one."""
    odds = np.subtract(usual, outlying)  # at most log OUTLIER_WIDTH, but for interpolation
    np.exp(odds.clip(-50, 50, out=odds), out=odds)
    odds *= 1 - share
    odds += share
    outlying += np.log(odds, out=odds)


def log_slope_prior(slopes: Array) -> Array:
    return np.log(2) + log_normal(slopes, SLOPE_SD**2)


@dataclass(frozen=True)
class Assumptions:
    """The priors of one model. Without `outliers`, the typical shape has normal tails too."""

    model: Specification
    outliers: bool = True

    @property
    def unit(self) -> float:
        return UNITS[self.model.measure.name]

    @property
    def outlier_share(self) -> float:
        return OUTLIER_SHARE if self.outliers else 0.0

    @property
    def tau_prior_varies(self) -> bool:
        """Whether the τ prior changes with each study."""
        return isinstance(self.model.tau_prior, Jeffreys)

    @cached_property
    def start(self) -> Belief:
        return belief_in(self.model.prior, self.model)

    def log_effect_prior(self, x: Array) -> Array:
        """Return each shape's share times its density, at values of the start's unbounded x."""
        prior = self.model.prior
        shapes = prior.shapes if isinstance(prior, UsualEffect) else (prior, prior)
        return np.stack([each.log_density(x) for each in shapes]) + np.log(SHAPE_SHARES)[:, None]

    def log_tau_prior(self, mu: Array, log_tau: Array, variances: Array) -> Array:
        """Return the density of log τ, with two first axes, for the states and the shapes.

        Either can have length 1. `mu` and `log_tau` broadcast.
        """
        if isinstance(prior := self.model.tau_prior, UsualTau):
            return prior.log_densities_given(mu, log_tau, self.unit)[None]
        rows = prior.log_density(np.exp(log_tau).ravel(), variances)
        return rows.reshape(-1, 1, *log_tau.shape) + log_tau

    def log_direction_prior(self, mu: Array, directions: Array) -> Array:
        """Bias favours the side that μ is on, so that it exaggerates an effect or hides a null."""
        return log_ndtr(directions[:, None] * mu / (_DIRECTION_SD * self.unit))

    def chances_of_appearing(
        self, mu: Array, tau: Array, se: Array | float, directions: Array
    ) -> Array:
        """Average `relative_chances` over a study's estimate. `mu`, `tau` and `se` broadcast.

        The first two axes are for the selections and the shapes.
        """
        scales = np.stack([np.hypot(se, width * tau) for width in (OUTLIER_WIDTH, 1)]) ** -1
        mu = np.array(mu, ndmin=scales.ndim - 1)
        gaps = np.broadcast_arrays(mu, *(way * mu - SIGNIFICANT * se for way in directions))
        beyond: Array = ndtr(np.stack(gaps)[:, None] * scales)
        beyond[:, 0] = beyond[:, 1] + self.outlier_share * (beyond[:, 0] - beyond[:, 1])
        weak, contrary = _CHANCES.T
        rises = np.zeros((len(directions), STRENGTHS, len(gaps)))
        for row, way in enumerate(directions):
            rises[row, :, 0], rises[row, :, 1 + row] = way * (weak - contrary), 1 - weak
        chances = rises.reshape(-1, len(gaps)) @ beyond.reshape(len(gaps), -1)
        chances += np.reshape([contrary if way > 0 else weak for way in directions], (-1, 1))
        return chances.reshape(len(chances), *beyond.shape[1:])

    def finite_moments(self, two_sided: Flags) -> tuple[Array, Array]:
        """Return for each state the orders below which μ and τ have moments; 0 or less is improper.

        Each study that bounds the effect on both sides thins a tail by one power.
        """
        prior, tau_prior = self.model.prior, self.model.tau_prior
        tailed = prior.shapes[0] if isinstance(prior, UsualEffect) else prior
        flat, bounding = isinstance(prior, Flat), running_total(two_sided.astype(float))
        effect = bounding + (-1 if flat else tailed.df if isinstance(tailed, StudentT) else np.inf)
        if isinstance(tau_prior, UsualTau):  # a far μ brings as large a τ with it
            return effect, effect
        tau = tau_prior.tail_power + bounding - flat - 1
        if flat:
            tau = np.where(bounding > 0, tau, 0)
        effect = np.where(bounding > 0, tau + effect + 1 - bounding, effect)
        return np.where(tau > 0, effect, 0), tau
