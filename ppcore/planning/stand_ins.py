"""Named distributions that stand in for an exact prior."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ppcore.distributions.families import Family, Normal, StudentT
from ppcore.distributions.tabulated import Tabulated
from ppcore.draws.fitting import fit_mixture, rounded
from ppcore.numerics import Z_95

_CHANCES = (np.arange(2000) + 0.5) / 2000


class StandIn(NamedTuple):
    """`gap` is the largest difference from the exact prior in any cumulative probability."""

    family: Family
    gap: float


class StandIns(NamedTuple):
    normal: StandIn
    student_t: StandIn
    mixture: StandIn


@lru_cache(maxsize=32)
def stand_ins(prior: Tabulated) -> StandIns:
    """The normal and the Student-t keep the prior's 95% interval, so neither says more."""
    sample = prior.quantile(_CHANCES)

    def scored(family: Family) -> StandIn:
        family = rounded(family)
        return StandIn(family, float(np.abs(family.cdf(sample) - _CHANCES).max()))

    lower, upper = prior.quantile(np.array([0.025, 0.975])).tolist()
    heavy = (
        StudentT(df, (lower + upper) / 2, (upper - lower) / 2 / stdtrit(df, 0.975))
        for df in (1, 1.5, 2, 2.5, 3, 4, 5, 7, 10, 15, 30, 100)
    )
    return StandIns(
        scored(Normal((lower + upper) / 2, (upper - lower) / (2 * Z_95))),
        min(map(scored, heavy), key=lambda each: each.gap),
        scored(fit_mixture(sample, sample, 3, nested=True)),
    )
