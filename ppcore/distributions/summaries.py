"""What is reported about a distribution."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ppcore.distributions import Distribution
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


def summarise(distribution: Distribution | None, level: float) -> Array:
    """Return one row for `Summaries`."""
    return np.full(5, np.nan) if distribution is None else distribution.summaries(level)[0]
