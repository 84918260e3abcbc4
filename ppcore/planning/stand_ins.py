"""Named distributions that stand in for an exact prior."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from ppcore.distributions.families import Family, Normal, NormalMixture, StudentT
from ppcore.distributions.tabulated import Tabulated
from ppcore.draws.fitting import rounded
from ppcore.numerics import Z_95, Array
from ppcore.planning.mixture_fit import NORMALS, Kind, Mixture, fit_mixture

FAIR = 0.05  # a stand-in that is off by more, in some cumulative probability, misleads
_CHANCES = (np.arange(2000) + 0.5) / 2000
_DFS = (1, 1.5, 2, 2.5, 3, 4, 5, 7, 10, 15, 30, 100)


class StandIn(NamedTuple):
    """`gap` is the largest difference from the exact prior in any cumulative probability."""

    family: Family
    gap: float


class StandIns:
    """Each is fitted when first asked for."""

    def __init__(self, prior: Tabulated) -> None:
        self._prior, self._quantiles = prior, prior.quantile(_CHANCES)
        lower, upper = prior.quantile(np.array([0.025, 0.975])).tolist()
        self._middle, self._reach = (lower + upper) / 2, (upper - lower) / 2
        self._mixtures: dict[Kind, tuple[Mixture, float]] = {}

    @cached_property
    def normal(self) -> StandIn:
        """It keeps the prior's 95% interval, so it says no more than the prior does."""
        return self._scored(Normal(self._middle, self._reach / Z_95))

    @cached_property
    def student_t(self) -> StandIn:
        """It keeps the prior's 95% interval too."""
        heavy = (StudentT(df, self._middle, self._reach / stdtrit(df, 0.975)) for df in _DFS)
        return min(map(self._scored, heavy), key=lambda each: each.gap)

    @cached_property
    def fair_t(self) -> StandIn:
        """`student_t` if that is fair. A skewed prior gets the t that follows its bulk instead."""
        if self.student_t.gap <= FAIR:
            return self.student_t
        free = (self._scored(self._closest_t(df)) for df in _DFS)
        return min([self.student_t, *free], key=lambda each: each.gap)

    @cached_property
    def mixture(self) -> StandIn:
        """As many normals as the prior needs, which can be one."""
        mixture, gap = self.mixture_of(NORMALS)
        weights, means, sds = zip(*mixture.parts, strict=True)
        family = NormalMixture(weights, means, sds) if weights[1:] else Normal(means[0], sds[0])
        return StandIn(family, gap)

    def mixture_of(self, kind: Kind) -> tuple[Mixture, float]:
        """Return a mixture and its gap."""
        if kind not in self._mixtures:
            mixture = fit_mixture(self._prior, kind)
            self._mixtures[kind] = mixture, self._gap(mixture.cdf)
        return self._mixtures[kind]

    def _closest_t(self, df: float) -> StudentT:
        """Fit the CDF by Gauss-Newton steps, from the t with the prior's quartiles."""
        effects, chances = self._quantiles[20::40], _CHANCES[20::40]
        low, centre, high = np.quantile(effects, [0.25, 0.5, 0.75])
        width = (high - low) / 2 / stdtrit(df, 0.75)
        for _ in range(6):
            z = (effects - centre) / width
            density = StudentT(df, 0, 1).pdf(z)
            slopes = np.column_stack([density, density * z])
            shift, stretch = np.linalg.lstsq(slopes, stdtr(df, z) - chances)[0].clip(-0.5, 0.5)
            centre, width = centre + width * shift, width * np.exp(stretch)
        return StudentT(df, centre, width)

    def _scored(self, family: Family) -> StandIn:
        family = rounded(family)
        return StandIn(family, self._gap(family.cdf))

    def _gap(self, cdf: Callable[[Array], Array]) -> float:
        return float(np.abs(cdf(self._quantiles) - _CHANCES).max())


@lru_cache(maxsize=32)
def stand_ins(prior: Tabulated) -> StandIns:
    return StandIns(prior)
