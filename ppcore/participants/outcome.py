"""What an MCMC fit of one study came to."""

from typing import NamedTuple

import numpy as np

from ppcore.participants.design import Parameters


class Outcome(NamedTuple):
    """One study's fit. `cells` is its result, unless `problem` says why it cannot be used."""

    r_hat: float
    effective_draws: float
    divergences: int
    problem: str
    cells: dict[str, str] | None
    effects: list[float]
    parameters: list[list[list[float]]]

    @property
    def diagnostics(self) -> str:
        return (
            f"MCMC diagnostics: R-hat {self.r_hat:.3f}, effective sample size "
            f"{self.effective_draws:,.0f}, divergences {self.divergences:,}."
        )

    @property
    def drawn(self) -> Parameters:
        return Parameters(*map(np.array, self.parameters))
