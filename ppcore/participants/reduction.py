"""A mixed model's fit on its lattice of SDs, and what can be read from it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppcore.likelihoods import Curve, Estimate
from ppcore.numerics import Array, log_sum
from ppcore.participants.curves import Tabulation, likelihoods
from ppcore.participants.design import COEFFICIENT_SD, Parameters
from ppcore.participants.laplace import Fits
from ppcore.participants.lattice import Axis, log_priors, refined, sds_at
from ppcore.participants.small_systems import solved


class Reduction(NamedTuple):
    """One study's likelihood. Its fit is at `place` among those that share its lattice.

    It is `separated` if a cell has all hits or none. Only a prior then keeps the effect finite.
    """

    table: Tabulation
    axes: list[Axis]
    fits: Fits
    place: int
    people: float
    separated: bool

    @property
    def likelihood(self) -> Curve:
        return likelihoods([self.table])[0]

    def maximum_likelihood(self) -> Estimate | None:
        return maximum_likelihoods([self])[0]

    def draws(self, count: int, rng: np.random.Generator) -> Parameters:
        """Sample the approximate posterior, under a wide prior on the effect."""
        coefficients, _, precision, log_mass = (each[self.place] for each in self.fits)
        fine, covariances = (
            [axis.finer(self.people) for axis in self.axes],
            np.linalg.inv(precision),
        )
        tables = np.column_stack(
            [coefficients, np.linalg.cholesky(covariances).reshape(len(covariances), -1)]
        )
        log_mass = refined(log_mass, self.axes, fine) + log_priors(fine)
        picks = rng.choice(len(log_mass), count, p=np.exp(log_mass - log_sum(log_mass)))
        picked, width = refined(tables.T, self.axes, fine)[:, picks].T, covariances.shape[1]
        errors = picked[:, width:].reshape(count, width, width) @ rng.normal(size=(count, width, 1))
        return Parameters(
            picked[:, :width] + errors[..., 0], sds_at(fine)[picks], np.empty((count, 0))
        )


def maximum_likelihoods(reductions: Sequence[Reduction]) -> list[Estimate | None]:
    """Return each first coefficient as `glmer` would fit it, with no priors, and its Wald SE.

    A separated study has none (Albert and Anderson 1984).
    """
    together, found = defaultdict(list), dict[int, Estimate]()
    for number, each in enumerate(reductions):
        if not each.separated:
            together[id(each.fits)].append(number)
    for numbers in together.values():
        first, places = reductions[numbers[0]], [reductions[each].place for each in numbers]
        rows = _without_priors(first.axes, Fits(*(each[places] for each in first.fits)))
        found |= {
            number: Estimate(*row) for number, row in zip(numbers, rows.tolist(), strict=True)
        }
    return [found.get(number) for number in range(len(reductions))]


def _without_priors(axes: list[Axis], fits: Fits) -> Array:
    studies, _, width = fits.coefficients.shape
    beta, precision = fits.coefficients.reshape(-1, width), fits.precision.reshape(-1, width, width)
    right = np.stack([beta / COEFFICIENT_SD**2, np.broadcast_to(np.eye(width)[0], beta.shape)], -1)
    shift, covariance = solved(precision - np.eye(width) / COEFFICIENT_SD**2, right)[0].T
    best = beta.T + shift
    log_values = fits.log_mass.ravel() + 0.5 * (
        solved(precision, right[..., :0])[1] + (beta.T * best).sum(axis=0) / COEFFICIENT_SD**2
    )
    table = np.reshape([log_values, best[0], np.log(covariance[0]) / 2], (3, studies, -1))
    table = refined(table, axes, [axis.divided(200) for axis in axes])
    _, estimates, log_ses = table[:, np.arange(studies), table[0].argmax(axis=1)]
    return np.column_stack([estimates, np.exp(log_ses)])
