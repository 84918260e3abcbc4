"""Simulating a literature again and refitting it, for predictive checks (Röver 2020)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ppcore.distributions import Batch, Distribution
from ppcore.distributions.tabulated import Tabulated
from ppcore.errors import InputError
from ppcore.models.sampling_models import SamplingModel
from ppcore.models.study import Study
from ppcore.numerics import Array
from ppcore.numerics.splines import Spline

EFFECT, TAU = "effect", "tau"


@dataclass(frozen=True)
class Null:
    """`parameter` is "effect", "tau" or a study's place; `relation` is "=", ">=" or "<="."""

    parameter: str | int
    relation: str
    value: float


class Draws(NamedTuple):
    """Draws of μ and τ, and of one study's own effect if the null concerns one."""

    effect: Array
    tau: Array
    own: Array | None = None


class Literatures(NamedTuple):
    """Classical estimates and their variances after weighting, one literature a row."""

    estimates: Array
    variances: Array


class Replicator(ABC):
    """What it yields comes in blocks, and the very first row is the observed literature's.

    A null can concern τ or one study only if `has_tau`. `cost` is that of a replicate, relative to
    a closed form's. With `as_common_effect`, it stands for the rule's model and not its passing.
    """

    has_tau = False
    as_common_effect = False
    cost = 10

    @abstractmethod
    def draw(
        self, count: int, rng: np.random.Generator, null: Null | None = None, prior: bool = False
    ) -> Draws:
        """Draw from the posterior, or the `prior`, restricted to `null`."""

    @abstractmethod
    def literatures(
        self, draws: Draws, rng: np.random.Generator, tested: str | int = EFFECT
    ) -> Iterator[Literatures]:
        """Simulate each study from a new true effect; the one `tested` keeps its drawn effect."""

    @abstractmethod
    def posteriors(self, draws: Draws, rng: np.random.Generator, null: Null) -> Iterator[Batch]:
        """Simulate literatures, and yield each one's posterior of the null's parameter."""

    @abstractmethod
    def prior(self, null: Null) -> Batch:
        """Return the prior of the null's parameter."""


class FromSamplingModels(Replicator, ABC):
    """Simulates each study from its own sampling model."""

    def __init__(self, studies: Sequence[Study]) -> None:
        self._studies, self._designs = studies, [SamplingModel(study) for study in studies]

    def outcomes(self, draws: Draws, rng: np.random.Generator, tested: str | int) -> list[Array]:
        """Return each study's observed outcome, followed by its simulated ones."""
        found = []
        for place, design in enumerate(self._designs):
            effects = rng.normal(draws.effect, draws.tau)
            effects = draws.own if place == tested and draws.own is not None else effects
            found.append(np.append(design.observed, design.draw(np.clip(effects, -1e9, 1e9), rng)))
        return found

    def literatures(
        self, draws: Draws, rng: np.random.Generator, tested: str | int = EFFECT
    ) -> Iterator[Literatures]:
        pairs = zip(self._designs, self.outcomes(draws, rng, tested), strict=True)
        estimates, ses = np.transpose([design.estimates(each) for design, each in pairs], (1, 2, 0))
        yield Literatures(estimates, ses**2 / [study.weight for study in self._studies])


class Replayed(FromSamplingModels):
    """For any rule: every replicate is fitted afresh. True effects are normal, with SD `tau`."""

    cost = 100

    def __init__(
        self,
        studies: Sequence[Study],
        refit: Callable[[Sequence[Study]], Distribution | None],
        start: Distribution | None,
        tau: float,
    ) -> None:
        super().__init__(studies)
        self._refit, self._start, self._tau = refit, start, tau

    def draw(
        self, count: int, rng: np.random.Generator, null: Null | None = None, prior: bool = False
    ) -> Draws:
        effect = _tabulated(self._start if prior else self._refit(self._studies))
        values = draw_within(effect.nodes, effect.log_density(effect.nodes), null, count, rng)
        return Draws(values, np.full(count, self._tau))

    def posteriors(self, draws: Draws, rng: np.random.Generator, null: Null) -> Iterator[Batch]:
        for outcomes in np.transpose(self.outcomes(draws, rng, EFFECT)).tolist():
            yield _tabulated(self._refit(list(map(SamplingModel.study, self._designs, outcomes))))

    def prior(self, null: Null) -> Batch:
        return _tabulated(self._start)


def _tabulated(effect: Distribution | None) -> Tabulated:
    if effect is None:
        raise InputError("The priors are too vague for this test.")
    return Tabulated.of(effect.log_density, effect.landmarks())


def draw_within(
    nodes: Array, log_density: Array, null: Null | None, count: int, rng: np.random.Generator
) -> Array:
    """Draw from a density on nodes, restricted to a null that is on the nodes' own scale."""
    if null and null.relation == "=":
        return np.full(count, null.value)
    edges = np.interp(np.arange(0, len(nodes) - 1, 1 / 40), np.arange(len(nodes)), nodes)
    if null:  # the restricted mass can crowd against the limit
        side = 1 if null.relation == ">=" else -1
        step = np.interp(null.value, nodes, np.gradient(nodes))
        near = null.value + side * step * np.append(0, np.geomspace(1e-6, 3, 400))
        edges = np.unique(np.append(edges[side * (edges - null.value) > 0], near))
    logs = Spline(nodes, log_density)((edges[1:] + edges[:-1]) / 2)
    cumulative = np.append(0, np.cumsum(np.exp(logs - logs.max()) * np.diff(edges)))
    return np.interp(rng.random(count) * cumulative[-1], cumulative, edges)
