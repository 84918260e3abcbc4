"""The design matrix of a chain's moderators, and its clusters.

    θᵢ = μ + Σ bⱼ xᵢⱼ + (its cluster's effect) + (its own)

Every x is 0 at the default description: the middle of a range, and the mean of the stored levels.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ppcore.distributions.families import Normal
from ppcore.errors import InputError
from ppcore.models.moderators import (
    CLUSTER,
    MOST_SLOPES,
    Description,
    Moderator,
    number_in,
    plain,
    value_of,
)
from ppcore.models.specification import Specification
from ppcore.models.study import Study
from ppcore.numerics import Array

NEW = -1  # the cluster of a study that shares none with those in the chain


class Described(NamedTuple):
    """A study by its equally likely `rows` of the design, each of which begins with a 1.

    `variance` is what levels that the chain has not seen add to its effect's.
    """

    rows: Array
    variance: float
    cluster: int

    def averaged(self) -> "Described":
        return self._replace(rows=self.rows.mean(axis=0, keepdims=True))


class _Coding:
    """A number is scaled by its range. Levels get orthonormal (Helmert) contrasts."""

    def __init__(self, moderator: Moderator, seen: Sequence[str]) -> None:
        self.moderator, prior = moderator, moderator.slope_prior
        self.mean, self.sd = prior.moments() if isinstance(prior, Normal) else (0.0, np.inf)
        self.contrasts = {moderator.name: 1 / np.diff(moderator.ends)}
        if moderator.ends:
            return
        self.sd /= np.sqrt(2)  # the prior is that of a difference between two levels
        stored = {plain(level): level for level in moderator.levels}
        names = stored | {plain(text): text for text in sorted(seen) if plain(text) not in stored}
        keys = [*stored, *sorted(names.keys() - stored.keys())]
        level, column = np.arange(len(keys))[:, None], np.arange(1, len(keys))
        rows = ((level < column) - column * (level == column)) / np.sqrt(column * (column + 1))
        self._stored = rows[: len(stored)] - rows[: len(stored)].mean(axis=0)
        self._rows = dict(zip(keys, rows - rows[: len(stored)].mean(axis=0), strict=True))
        self.contrasts = {
            f"{moderator.name}={names[key]}": self._rows[key] - self._rows[keys[0]]
            for key in keys[1:]
        }

    def rows(self, text: str) -> tuple[Array, float]:
        """Return the rows that a value could have, and the variance that it adds."""
        moderator = self.moderator
        if moderator.ends:
            number = number_in(text) if text else moderator.middle
            assert number is not None
            return np.array([(number - moderator.middle) / np.diff(moderator.ends)]), 0.0
        if not text:
            return self._stored, 0.0
        if plain(text) in self._rows:
            return self._rows[plain(text)][None], 0.0
        every = np.array(list(self._rows.values()))
        return every.mean(axis=0, keepdims=True), self.sd**2 * (1 + 1 / len(every))


class Design:
    """`rows` and `clusters` are those of the counted studies. `others` are only described."""

    def __init__(
        self, model: Specification, studies: Sequence[Study], others: Sequence[Study] = ()
    ) -> None:
        self._model, counted = model, len(studies)
        self._codings = [
            _Coding(each, each.values([*studies, *others])[:counted]) for each in model.moderators
        ]
        widths = [len(coding.contrasts) for coding in self._codings]
        if sum(widths) > MOST_SLOPES:
            raise InputError(
                f"A chain can have {MOST_SLOPES} slopes: one for each number, and one for each "
                f"level of a category after its first. These moderators need {sum(widths):,}. A "
                "category with many levels is better made the clusters.",
                "moderator",
            )
        self.prior_means = np.repeat([coding.mean for coding in self._codings], widths)
        self.prior_sds = np.repeat([coding.sd for coding in self._codings], widths)
        self.contrasts = {
            name: np.pad(row, (1 + sum(widths[:place]), sum(widths[place + 1 :])))
            for place, coding in enumerate(self._codings)
            for name, row in coding.contrasts.items()
        }
        names = sorted({model.cluster_of(study) for study in studies} - {""})
        self._clusters = {name: index for index, name in enumerate(names)}
        described = [self.of_study(study) for study in studies]
        self.rows = np.reshape([each.rows[0] for each in described], (counted, 1 + sum(widths)))
        self.clusters = np.array([each.cluster for each in described], dtype=np.intp)
        self.is_clustered = is_clustered(model, [*studies, *others])

    def of_study(self, study: Study) -> Described:
        texts = [value_of(study.characteristics, each.name) for each in self._model.moderators]
        return self._described(texts, self._model.cluster_of(study))

    def of_description(self, at: Description) -> Described:
        texts = [value_of(dict(at), each.name) for each in self._model.moderators]
        return self._described(texts, plain(value_of(dict(at), CLUSTER)))

    def _described(self, texts: Sequence[str], cluster: str) -> Described:
        parts = [coding.rows(text) for coding, text in zip(self._codings, texts, strict=True)]
        rows = [np.concatenate([[1.0], *each]) for each in product(*(rows for rows, _ in parts))]
        variance = sum(variance for _, variance in parts)
        return Described(np.array(rows), variance, self._clusters.get(cluster, NEW))

    def shares(self, variances: Array, tau: float, between: float) -> Array:
        """Return each study's precision in an average, which its cluster's others lessen."""
        weights = 1 / (variances + (1 - between) * tau**2)
        totals = np.bincount(self.clusters + 1, weights)[self.clusters + 1]
        return weights / (1 + between * tau**2 * np.where(self.clusters == NEW, weights, totals))

    def cluster_noise(self, count: int, rng: np.random.Generator) -> Array:
        """Return standard normal draws, a row for each study, shared within a cluster."""
        own = len(self._clusters) + np.arange(len(self.clusters))
        noise = rng.standard_normal((len(self._clusters) + len(own), count))
        return noise[np.where(self.clusters == NEW, own, self.clusters)]

    def identified_from(self, flat_average: bool) -> int:
        """Return the first state in which the studies fix every coefficient with a flat prior."""
        columns = self.rows[:, np.append(flat_average, np.isinf(self.prior_sds))]
        basis = np.empty((0, columns.shape[1]))
        for state, row in enumerate([*columns, None]):
            if len(basis) == columns.shape[1]:
                return state
            if row is not None and np.linalg.norm(rest := row - basis.T @ (basis @ row)) > 1e-6:
                basis = np.vstack([basis, rest / np.linalg.norm(rest)])
        return len(columns) + 1


def is_clustered(model: Specification, studies: Sequence[Study]) -> bool:
    """Say whether any two of the studies, the next one included, share a cluster."""
    names = [*map(model.cluster_of, studies), plain(value_of(dict(model.at), CLUSTER))]
    return model.rule.effects_differ and max(Counter(filter(None, names)).values(), default=0) > 1


def is_structured(model: Specification, studies: Sequence[Study]) -> bool:
    return bool(model.moderators) or is_clustered(model, studies)
