"""Likelihoods that are not normal, written as a family's name and its numbers.

The record stores them so, and a name therefore fixes its formula for good: another formula needs
another name. docs/record.md lists them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ppcore.likelihoods import Curve, Estimate, counts, uninformative
from ppcore.numerics.splines import Spline


def _spline(near: Estimate, *pairs: float) -> Curve:
    effects, log_likelihood = np.reshape(pairs, (-1, 2)).T
    return Curve.of(Spline(effects, log_likelihood), near)


FAMILIES: dict[str, Callable[..., Curve]] = {
    "flat": uninformative,
    "binomial": lambda near, events, n: counts.exact_proportion(events, n, near),
    "poisson": lambda near, events, exposure: counts.exact_rate(events, exposure, near),
    "hypergeometric": lambda near, *cells: counts.exact_odds_ratio(counts.TwoByTwo(*cells), near),
    "two-binomials": lambda near, *cells: counts.exact_risk_ratio(counts.TwoByTwo(*cells), near),
    "two-poissons": lambda near, x1, t1, x2, t2: counts.exact_rate_ratio(x1, t1, x2, t2, near),
    "spline": _spline,
}


class Formula(NamedTuple):
    """If `mirrored`, it is the likelihood of minus the effect that the numbers describe."""

    family: str
    numbers: tuple[float, ...] = ()
    mirrored: bool = False

    def curve(self, near: Estimate) -> Curve:
        """Tabulate the likelihood, whose normal approximation is `near`."""
        if self.mirrored:
            return FAMILIES[self.family](near.mirrored(), *self.numbers).mirrored()
        return FAMILIES[self.family](near, *self.numbers)


FLAT = Formula("flat")
