"""Array numerics that know nothing of studies or priors."""

from typing import cast

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Flags = NDArray[np.bool_]

# The environment of a worker process, which should keep to one core.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
LOG_ROOT_TWO_PI = 0.5 * float(np.log(2 * np.pi))
Z_95 = 1.959963984540054  # a normal's central 95% lies within so many SDs

# glibc hands freed memory back, to be faulted in again for the next array, until it has seen one
# block this large freed. The block is never touched, so it costs nothing.
np.empty(4_000_000)


def log_sum(terms: Array, axis: int = -1) -> Array:
    """Return log Σ exp(terms), at a fraction of the call overhead of SciPy's `logsumexp`."""
    top = terms.max(axis=axis, keepdims=True)
    relative = terms - top
    np.maximum(relative, -700, out=relative)  # exp is slow where it underflows
    return np.log(np.exp(relative, out=relative).sum(axis=axis)) + top.squeeze(axis)


def log_normal(gap: Array | float, variance: Array | float) -> Array:
    """Return the log density of a normal at `gap` from its mean."""
    return np.asarray(-0.5 * (gap * gap / variance + np.log(variance)) - LOG_ROOT_TWO_PI)


def single(values: Array) -> Array:
    """Return values in single precision, with room left to square and sum them."""
    return cast(Array, np.minimum(np.maximum(values, -1e15), 1e15).astype(np.float32))


def running_total(terms: Array) -> Array:
    """Return cumulative sums down the first axis, beginning with the empty sum."""
    totals = np.zeros((len(terms) + 1, *terms.shape[1:]))
    np.cumsum(terms, axis=0, out=totals[1:])
    return totals


def accumulated(terms: Array, before: Array) -> Array:
    """Turn large rows into running sums in place, many times quicker than `cumsum` does."""
    for row in terms:
        row += before
        before = row
    return terms


def sum_of_others(terms: Array) -> Array:
    """Return for each row the sum of all other rows, from both ends so that nothing cancels."""
    return running_total(terms)[:-1] + running_total(terms[::-1])[::-1][1:]


def two_sided_p(observed: float, replicated: Array) -> float:
    """Return twice the smaller tail of the replicates. Ties count in it, and it is never 0."""
    slack = 1e-9 * abs(observed)
    tail = min((replicated <= observed + slack).sum(), (replicated >= observed - slack).sum())
    return min(2 * (int(tail) + 1) / (len(replicated) + 1), 1)


def evenly(count: int, most: int) -> Indices:
    """Return up to `most` of `count` places, evenly spread from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def blocks(count: int, size: int = 256) -> list[slice]:
    """Cut `count` rows into slices, to bound memory and stay in the processor's cache."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
