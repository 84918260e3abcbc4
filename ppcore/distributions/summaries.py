"""What is reported about a distribution."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ppcore.distributions import Distribution, probabilities
from ppcore.numerics import Array


class Summary(NamedTuple):
    """A distribution with its central credible interval. A heavy tail can make `sd` infinite."""

    mean: float
    sd: float
    median: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False)
class Summaries:
    """One `Summary` a row, as an array. An improper distribution is a row of NaN."""

    table: Array

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, row: int) -> Summary | None:
        return summary_of(self.table[row])

    def column(self, name: str) -> Array:
        """Return one of `Summary`'s fields for every row."""
        return self.table[:, Summary._fields.index(name)]


def summary_of(row: Array) -> Summary | None:
    return None if math.isnan(row[2]) else Summary(*row.tolist())


def of_weighted(values: Array, weights: Array, level: float) -> Array:
    """Return a row for `Summaries` for each row of `weights`, which belong to the same values."""
    order = np.argsort(values)
    values, weights = values[order], np.atleast_2d(weights)[:, order].astype(float)
    weights /= weights.sum(axis=1, keepdims=True)
    mean = weights @ values
    sd = np.sqrt((weights * (values - mean[:, None]) ** 2).sum(axis=1))
    below = np.cumsum(weights, axis=1) - weights / 2
    return np.column_stack(
        [mean, sd, [np.interp(probabilities(level), row, values) for row in below]]
    )


def summarise(distribution: Distribution | None, level: float) -> Array:
    """Return one row for `Summaries`."""
    return np.full(5, np.nan) if distribution is None else distribution.summaries(level)[0]
