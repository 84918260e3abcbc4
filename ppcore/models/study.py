"""A study: its likelihood, with its features beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ppcore.likelihoods.formulas import Formula
from ppcore.models.passed import PassedPrior
from ppcore.numerics import Array

MAX_INFLATION = 1000.0
LEAST_WEIGHT = 1e-6
MOST_COMPUTABLE = 1e6  # of inflation. Unlike a limit on input, it binds what is stored too

# Bias can touch only the first: the others would be here whatever they had found.
PUBLICATIONS = PUBLISHED, PREREGISTERED, UNPUBLISHED = "published", "preregistered", "unpublished"


def check_publication(name: str) -> None:
    if name not in PUBLICATIONS:
        raise InputError(
            f"The publication must be one of: {', '.join(PUBLICATIONS)}; got '{name[:40]}'.",
            "publication",
        )


def check_inflation(factor: float, most: float | None = None) -> None:
    if not 1 <= factor <= (most or MAX_INFLATION):
        raise InputError(
            f"Inflation multiplies the SD and must be from 1 to {MAX_INFLATION:g}; got {factor:g}.",
            "inflation",
        )


def check_weight(weight: float) -> None:
    if not 0 <= weight <= 1:
        raise InputError(
            f"A weight discounts a study and must be from 0 to 1; got {weight:g}.", "weight"
        )


@dataclass(frozen=True)
class Study:
    """One link's evidence. `inflation` overrides the model's for the prior passed to it.

    With a `locked` prior, its own effect is read against that. It accumulates like any other study.

    The rest are its features. `characteristics` are as entered.
    `size` is given where the SE depends on the result. It is n₁n₂/(n₁ + n₂), or what matches that.
    `implied_se` is the SE that the size of two independent groups implies, whatever their result.
    `formula` names the counts behind a curve, so that checks can simulate the study.
    """

    label: str
    likelihood: Estimate
    weight: float = 1.0
    inflation: float | None = None
    locked: PassedPrior | None = None
    size: float | None = None
    formula: Formula | None = None
    characteristics: Mapping[str, str] = field(default_factory=dict, hash=False)
    publication: str = PUBLISHED
    implied_se: float | None = None

    def __post_init__(self) -> None:
        check_weight(self.weight)
        check_publication(self.publication)
        if self.inflation is not None:
            check_inflation(self.inflation, MOST_COMPUTABLE)

    @property
    def is_published(self) -> bool:
        """Whether what it found could have decided that it is here."""
        return self.publication == PUBLISHED

    @property
    def counts(self) -> bool:
        """Whether the study carries evidence. One that does not is passed over, like excluded."""
        return self.weight >= LEAST_WEIGHT and any(self.likelihood.closed)


class Step(NamedTuple):
    """A study in its chain. *State* k is what is known after k of the studies that count."""

    study: Study
    state: int
    inflation: float  # of the prior that is passed to it


def steps_of(studies: Sequence[Study], inflation: float = 1.0) -> list[Step]:
    """Place studies in a chain. The starting prior is never inflated."""
    steps, state = [], 0
    for study in studies:
        steps.append(Step(study, state, (study.inflation or inflation) if state else 1.0))
        state += study.counts
    return steps


def normal_terms(studies: Sequence[Study]) -> tuple[Array, Array]:
    """Return the estimates, and their variances after weighting."""
    estimates = np.array([study.likelihood.estimate for study in studies], dtype=float)
    variances = np.array([study.likelihood.se**2 / study.weight for study in studies], dtype=float)
    return estimates, variances
