"""Maps between an unbounded scale, where the analysis happens, and the scale people read."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ppcore.numerics import Array

LARGEST_LOG = 150.0  # the fourth power of such a value still fits in a float


@dataclass(frozen=True)
class Scale:
    """An increasing map from the real line onto (`low`, `high`)."""

    name: str
    low: float
    high: float
    to_display: Callable[[ArrayLike], Array] = field(repr=False)
    from_display: Callable[[ArrayLike], Array] = field(repr=False)
    log_slope: Callable[[Array], Array] = field(repr=False)

    def holds(self, value: float) -> bool:
        """Say whether `value` is possible on the display scale."""
        return self.low < value < self.high

    @property
    def range_in_words(self) -> str:
        if math.isinf(self.high):
            return "a finite number" if math.isinf(self.low) else f"above {self.low:g}"
        return f"between {self.low:g} and {self.high:g}"


def _same(x: ArrayLike) -> Array:
    return np.asarray(x, dtype=float)


def _exp(x: ArrayLike) -> Array:
    return np.exp(np.minimum(x, LARGEST_LOG))


IDENTITY = Scale("identity", -math.inf, math.inf, _same, _same, np.zeros_like)
LOG = Scale("log", 0, math.inf, _exp, np.log, _same)
LOGIT = Scale(
    "logit",
    0,
    1,
    special.expit,
    special.logit,
    lambda x: special.log_expit(x) + special.log_expit(-x),
)
FISHER_Z = Scale(
    "Fisher z", -1, 1, np.tanh, np.arctanh, lambda x: 2 * (math.log(2) - np.logaddexp(x, -x))
)
