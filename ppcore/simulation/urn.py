"""The urn of Brand et al. (2019), Table 1: Bayes' rule for two hypotheses."""

from typing import NamedTuple

import numpy as np

from ppcore.numerics import Array

BLUE_SHARES = np.array([0.75, 0.25])
FIRST_PRIOR = np.array([0.4, 0.6])


class Turn(NamedTuple):
    """One person's row of Table 1 for each hypothesis."""

    prior: Array
    likelihood: Array

    @property
    def product(self) -> Array:
        return self.prior * self.likelihood

    @property
    def posterior(self) -> Array:
        return self.product / self.product.sum()


def turns(draws: list[list[bool]]) -> list[Turn]:
    """Pass the posterior from person to person. True is a blue pebble."""
    found: list[Turn] = []
    for pebbles in draws:
        likelihood = BLUE_SHARES ** sum(pebbles) * (1 - BLUE_SHARES) ** pebbles.count(False)
        found.append(Turn(found[-1].posterior if found else FIRST_PRIOR, likelihood))
    return found
