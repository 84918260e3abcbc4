"""Integrate a model's coefficients over their prior by Laplace's method, at many nodes at once.

The mode is found by Newton's method (Tierney and Kadane 1986). Arrays have one row for each node.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ppcore.numerics import Array, Indices
from ppcore.participants.design import COEFFICIENT_SD, Design
from ppcore.participants.small_systems import solved

_LONGEST_STEP = 2.5  # in the linear predictor
_MOST_STEPS = 200
_SETTLED, _ROUGHLY_SETTLED = 1e-5, 4e-3  # what a last step may gain, in log units


class NormalPrior(NamedTuple):
    mean: Array
    precision: Array

    @classmethod
    def wide(cls, design: Design) -> "NormalPrior":
        width = design.columns.shape[1]
        return cls(np.zeros(width), np.eye(width) / COEFFICIENT_SD**2)


class Quadratic(NamedTuple):
    """The log likelihood near a point, in the free coefficients.

    `log_likelihood` is None while the point is too far off to be worth computing it. `unsettled` is
    what it may still gain from anything but the coefficients. `taken` is told of the step that is
    proposed, and returns it, shortened if it is too long.
    """

    log_likelihood: Array | None
    gradient: Array
    precision: Array
    unsettled: Array | float
    taken: Callable[[Array], Array]


def maximised(
    near: Callable[[Indices, Array], Quadratic],
    prior: NormalPrior,
    start: Array,
    fixed: int,
    by_quadrature: bool,
) -> tuple[Array, Array, Array]:
    """Return the mode of the coefficients after the first `fixed`, its precision and the log mass.

    `near` is given the nodes that are still unsettled, and their coefficients.
    """
    count, free = len(start), start.shape[1] - fixed
    beta, prior_precision = start.copy("F"), prior.precision[fixed:, fixed:]
    precisions, log_mass = np.empty((count, free, free), order="F"), np.empty(count)
    todo, damping, last = np.arange(count), np.ones(count), np.zeros((count, free), order="F")
    for _ in range(_MOST_STEPS):
        here = todo if len(todo) < count else slice(None)
        local = near(todo, beta[here])
        gap = (beta[here] - prior.mean)[:, fixed:]
        penalty = (prior_precision @ gap.T).T
        gradient, precision = local.gradient - penalty, local.precision + prior_precision
        steps, log_determinant = solved(precision, gradient[..., None])
        step = steps[..., 0]
        gain = 0.5 * (step * gradient).sum(axis=1)
        if local.log_likelihood is not None and by_quadrature:
            # The curvature is only approximate, and may overshoot.
            damping[here] *= np.where((last[here] * gradient).sum(axis=1) < -gain, 0.6, 1)
            last[here] = step
        beta[here, fixed:] += local.taken(step * damping[here, None])
        if local.log_likelihood is not None:
            log_prior = -0.5 * (penalty * gap).sum(axis=1)
            precisions[here] = precision
            log_mass[here] = local.log_likelihood + log_prior + gain - 0.5 * log_determinant
            todo = todo[gain + local.unsettled > (_ROUGHLY_SETTLED if by_quadrature else _SETTLED)]
            if not len(todo):
                return beta, precisions, log_mass
    raise ArithmeticError("The mixed model did not converge.")


def shortening(changes: Array) -> Array:
    """Return the share of each step to take, given what it does to the linear predictors."""
    return _LONGEST_STEP / np.maximum(np.abs(changes).max(axis=1, keepdims=True), _LONGEST_STEP)
