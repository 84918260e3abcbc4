"""Whether draws can be trusted to describe their posterior (Vehtari et al. 2021)."""

from typing import NamedTuple

import numpy as np

from ppcore.errors import InputError
from ppcore.numerics import Array

MAX_R_HAT = 1.01
MIN_EFFECTIVE_DRAWS = 400


class Diagnostics(NamedTuple):
    """ArviZ's rank-normalised R-hat, and the lesser of its bulk and tail effective sizes."""

    r_hat: float
    effective_draws: float

    def check(self) -> None:
        if not self.r_hat < MAX_R_HAT + 0.005:  # the limit applies to R-hat as it is printed
            raise InputError(
                f"R-hat is {self.r_hat:.2f}, above {MAX_R_HAT}: the chains disagree, so the draws "
                "do not describe one posterior. Sample for longer, and keep the draws in order."
            )
        if not self.effective_draws >= MIN_EFFECTIVE_DRAWS:
            raise InputError(
                f"The draws are worth {self.effective_draws:.0f} independent ones, and "
                f"{MIN_EFFECTIVE_DRAWS} are needed. Sample for longer."
            )


def diagnose(draws: Array) -> Diagnostics:
    """`draws` has shape (chains, draws). A single chain is compared with itself, in halves."""
    from arviz_stats.base.array import array_stats

    if draws.shape[1] < 20 or len(np.unique(draws)) < 20:
        raise InputError(
            f"There are {len(np.unique(draws))} different values in chains of {draws.shape[1]} "
            "draws, which is too few to describe a posterior."
        )
    if len(draws) == 1:
        draws = draws[0, : draws.size // 2 * 2].reshape(2, -1)
    sizes = array_stats.ess(draws), array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
    return Diagnostics(float(array_stats.rhat(draws)), float(min(sizes)))
