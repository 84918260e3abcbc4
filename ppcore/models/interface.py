"""The calculations behind `replay`.

Each engine runs over the studies that count. *State* k is what is known after k of them, so
state 0 is the starting prior.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppcore.distributions.summaries import Distribution
from ppcore.models.study import Study
from ppcore.numerics import Array


class Handover(NamedTuple):
    """A study, the state it is read against, and the inflation of the prior passed to it."""

    study: Study
    state: int
    inflation: float


class Readings(NamedTuple):
    """For each link, summaries of its own effect and the predictive position of its estimate."""

    priors: Array
    posteriors: Array
    positions: Array

    @classmethod
    def blank(cls, links: int) -> "Readings":
        return cls(np.full((links, 5), np.nan), np.full((links, 5), np.nan), np.full(links, np.nan))


class Predictions(NamedTuple):
    """For each link, the central interval that its estimate was expected in, and how it did.

    `log_score` is the log density of the estimate. NaN stands for an improper prediction.
    """

    lower: Array
    upper: Array
    position: Array
    log_score: Array


class Run(ABC):
    """A chain's states. Whatever is improper is None, or a row of NaN."""

    @abstractmethod
    def effects(self, level: float) -> Array:
        """Summarise the accumulated effect in every state."""

    def taus(self, level: float) -> Array | None:
        """Summarise τ in every state, if the rule has one."""
        return None

    @abstractmethod
    def effect(self, state: int) -> Distribution | None:
        """Return the accumulated effect."""

    @abstractmethod
    def passed(self, state: int, inflation: float) -> Distribution | None:
        """Return the prior for a new study's own effect."""

    @abstractmethod
    def posterior(self, link: Handover) -> Distribution | None:
        """Return a study's own effect, given the prior passed to it."""

    @abstractmethod
    def read(self, links: Sequence[Handover], level: float) -> Readings: ...

    @abstractmethod
    def predictions(self, links: Sequence[Handover], level: float) -> Predictions: ...

    @abstractmethod
    def alone(self, studies: Sequence[Study], level: float) -> Array:
        """Summarise each study's own effect under the starting prior, with nothing passed."""

    def shrinkage(self, level: float) -> Array | None:
        """Summarise each study's own effect given all studies, if they have their own."""
        return None

    def left_out(self, level: float) -> Array | None:
        """Summarise the final effect without each study, if that is quicker than replaying.

        A row that it cannot give is NaN.
        """
        return None

    @abstractmethod
    def log_evidence(self) -> tuple[float, float]:
        """Return the log marginal likelihood of the model, and of it with the effect at 0."""

    @abstractmethod
    def log_bayes_factors(self) -> Array:
        """Return the log evidence for no effect after each study, given proper priors."""


def normal_terms(studies: Sequence[Study]) -> tuple[Array, Array]:
    """Return the estimates, and their variances after weighting."""
    estimates = np.array([study.likelihood.estimate for study in studies], dtype=float)
    variances = np.array([study.likelihood.se**2 / study.weight for study in studies], dtype=float)
    return estimates, variances
