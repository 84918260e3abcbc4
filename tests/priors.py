"""Priors and chains that the tests of planning share."""

from typing import Any

from ppcore.distributions.families import Normal
from ppcore.models.passed import PassedPrior
from ppcore.reported.entries import Entry

# Placebo responders in eight trials of ankylosing spondylitis (Baeten et al. 2013).
PLACEBO = [(23, 107), (12, 44), (19, 51), (9, 39), (39, 139), (6, 20), (9, 78), (10, 35)]
PLACEBO_ENTRIES = [
    Entry(f"Trial {k}", ({"events": str(events), "n": str(n)},))
    for k, (events, n) in enumerate(PLACEBO, 1)
]
PLACEBO_PRIORS: dict[str, Any] = {"prior": "normal(0, 2)", "tau_prior": "half-normal(1)"}


def tabulated(family):
    """Return a named distribution as the prior that a chain would pass on."""
    return PassedPrior.of(family, family.scale, 0, Normal(0, 1)).thinned().prior
