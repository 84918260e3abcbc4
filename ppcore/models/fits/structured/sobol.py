"""Sobol's sequence, which `scipy.stats` has too, but takes long to import."""

import numpy as np

from ppcore.numerics import Array

_BITS = 30
# For each dimension after the first, a polynomial and its first numbers (Joe and Kuo 2008).
_SEEDS = (
    (3, (1,)),
    (7, (1, 3)),
    (11, (1, 3, 1)),
    (13, (1, 1, 1)),
    (19, (1, 1, 3, 3)),
    (25, (1, 3, 5, 13)),
    (37, (1, 1, 5, 5, 17)),
    (41, (1, 1, 5, 5, 5)),
    (47, (1, 1, 7, 11, 19)),
    (55, (1, 1, 5, 1, 1)),
    (59, (1, 1, 1, 3, 11)),
    (61, (1, 3, 5, 5, 31)),
)


def _directions(polynomial: int, first: tuple[int, ...]) -> list[int]:
    numbers, degree = list(first), len(first)
    while len(numbers) < _BITS:
        number = numbers[-degree]
        for back in range(1, degree + 1):
            number ^= (polynomial >> degree - back & 1) * numbers[-back] << back
        numbers.append(number)
    return numbers


def sobol(dimensions: int, count: int) -> Array:
    """Return points inside the unit cube, with their digits shifted by those of square roots."""
    numbers = np.array([[1] * _BITS, *(_directions(*seed) for seed in _SEEDS[: dimensions - 1])])
    numbers <<= np.arange(_BITS)[::-1]
    points = (np.sqrt(4 * np.arange(dimensions)[:, None] + 2) % 1 * 2**_BITS).astype(np.int64)
    for bit in range(count.bit_length()):
        points = np.hstack([points, points ^ numbers[:, [bit]]])
    return (points[:, :count] + 0.5) / 2**_BITS
