"""Interpolate smooth functions between points that lie on no lattice."""

import itertools

import numpy as np

from ppcore.numerics import Array, Indices


def quadratic_terms(points: Array) -> Array:
    """Return every product of up to two coordinates, with a row for each point."""
    pairs = itertools.combinations_with_replacement([np.ones(len(points)), *points.T], 2)
    return np.column_stack([left * right for left, right in pairs])


def farthest(points: Array, chosen: Indices, count: int) -> Indices:
    """Return `count` more points, each the farthest from all before it (Gonzalez 1985)."""
    gaps, more = _squared_distances(points, points[chosen]).min(axis=1, initial=1e9), []
    for _ in range(count):
        more.append(best := gaps.argmax())
        gaps = np.minimum(gaps, ((points - points[best]) ** 2).sum(axis=1))
    return np.array(more, dtype=np.intp)


def interpolated(points: Array, known: Indices, values: Array) -> tuple[Array, Array]:
    """Spread rows of `values`, one for each `known` point, to all by a polyharmonic spline.

    It is exact for quadratics. Also return the error at each known point if it were left out
    (Rippa 1999).
    """
    points = points - points.mean(axis=0)
    points /= np.abs(points).max()
    terms = quadratic_terms(points)
    basis = np.hstack([_squared_distances(points, points[known]) ** 2.5, terms])
    constraints = np.hstack([terms[known].T, np.zeros((terms.shape[1], terms.shape[1]))])
    inverse = np.linalg.inv(np.vstack([basis[known], constraints]))[:, : len(known)]
    coefficients = inverse @ values
    return basis @ coefficients, coefficients[: len(known)] / inverse.diagonal()[:, None]


def _squared_distances(points: Array, others: Array) -> Array:
    return np.sum([(x[:, None] - y) ** 2 for x, y in zip(points.T, others.T, strict=True)], axis=0)
