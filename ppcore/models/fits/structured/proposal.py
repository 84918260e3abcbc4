"""Where to place points: a mixture of Student-t distributions, fitted to the posterior in rounds.

This is adaptive importance sampling (Cappé et al. 2008) with tempered weights (Koblents and Míguez
2015). The points are those of Sobol's sequence and not random, so every run gives one answer.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.special import gammaincinv, gammaln, ndtri

from ppcore.distributions.families import Flat
from ppcore.errors import TooExtremeError
from ppcore.likelihoods import Curve, Estimate
from ppcore.models.fits.robust.assumptions import SLOPE_SD
from ppcore.models.fits.structured.clusters import SELECTIONS
from ppcore.models.fits.structured.points import Bias, Points, Problem
from ppcore.models.fits.structured.sobol import sobol
from ppcore.models.study import Study
from ppcore.numerics import Array, Indices, log_sum

_DF = 5.0
# Each part leans to one normal score of τ and one of the share. The other parameters' spread
# follows those two, and their tails are long.
_LEANINGS = np.array([(0, 0), (0, 0), (-2.5, 0), (2.5, 0), (0, -2.1), (0, 2.1)])
_TRIAL = 768  # points in a round
_MOST_ROUNDS = 40
_GOOD = 0.2  # of a round's points, as their effective number


@lru_cache(maxsize=64)
def _standard(dimensions: int, count: int) -> Array:
    """Return points that are spread evenly over a multivariate Student-t."""
    uniform = sobol(dimensions + 1, count)
    return ndtri(uniform[1:]) * np.sqrt(_DF / 2 / gammaincinv(_DF / 2, uniform[0]))


def weights_of(log_masses: Array) -> Array:
    weights = np.exp(np.maximum(log_masses - log_masses.max(), -300))
    return weights / weights.sum()


def by_point(points: Points) -> Array:
    """Return each point's log mass, over all selections and shapes."""
    return log_sum(points.log_masses().reshape(-1, len(points.tau)), axis=0)


def effective(log_masses: Array) -> float:
    """Return the number of equal points that would be as good (Kish 1965)."""
    return float(1 / (weights_of(log_masses) ** 2).sum())


@dataclass(frozen=True, eq=False)
class Proposal:
    """Equal parts, each with a centre and the Cholesky factor of its spread."""

    bias: Bias
    centres: Array
    factors: Array

    @classmethod
    def rough(cls, problem: Problem, bias: Bias, state: int) -> Self:
        """Start from weighted least squares, with a guess at τ."""
        design, start = problem.design, problem.assumed.start
        estimates, variances = (each[:state] for each in problem.terms)
        near, width = start.density.landmarks()
        size = problem.assumed.model.tau_prior.size or 0
        tau = (
            max(0.5 * float(np.std(estimates)) if state else 0, 0.2 * size)
            or variances.min() ** 0.5
        )
        rows, weights = design.rows[:state], 1 / (variances + tau**2)
        precision = np.append(0, design.prior_sds**-2.0)
        precision += weights.min() / 100 if state else precision == 0  # or it could be singular
        covariance = np.linalg.inv(rows.T * weights @ rows + np.diag(precision))
        mean = covariance @ (
            rows.T * weights @ estimates + precision * np.append(0, design.prior_means)
        )
        sds = np.sqrt(covariance.diagonal())
        if state:
            average = Study("", Estimate(float(mean[0]), float(sds[0])))
            near, width = start._replace(density=Flat()).landmarks_after(average)
        others = [(np.log(tau), 0.8), *[(0, 1.2)] * design.is_clustered]
        others += [(0, SLOPE_SD / 1.5)] * (bias is Bias.SMALL_STUDY)
        centre, spread = np.transpose(
            [(near[0], width[0]), *zip(mean[1:], sds[1:], strict=True), *others]
        )
        return cls(bias, centre[None], np.diag(1.5 * spread)[None])

    @classmethod
    def fitted(cls, points: Points, log_masses: Array) -> Self:
        """Fit to weighted points. If too few of them count, their weights are first evened out."""
        values, least = points.values, 14 * len(points.values)
        while effective(log_masses) < least:
            log_masses = 0.7 * log_masses
        weights = weights_of(log_masses)
        pooled = np.cov(values, aweights=weights)
        scores, first = np.zeros((len(weights), 2)), points.problem.coefficients
        for column in range(1 + points.problem.design.is_clustered):
            order = np.argsort(values[first + column])
            ranks = np.cumsum(weights[order]) - weights[order] / 2
            scores[order, column] = ndtri(np.clip(ranks, 1e-3, 1 - 1e-3))
        centres, factors = [], []
        for leaning in _LEANINGS:
            own = weights * np.exp(-0.5 * (scores - leaning) ** 2 @ (leaning != 0))
            centres.append(np.average(values, axis=1, weights=own))
            try:
                factors.append(np.linalg.cholesky(np.cov(values, aweights=own) + 0.2 * pooled))
            except np.linalg.LinAlgError:
                raise TooExtremeError from None
        return cls(points.bias, np.array(centres), np.array(factors))

    def placed(
        self, problem: Problem, count: int, state: int, selections: Indices = SELECTIONS
    ) -> Points:
        """Return about so many points, with their masses in one state."""
        parts, dimensions = self.centres.shape
        standard = _standard(dimensions, count // parts * parts).reshape(dimensions, parts, -1)
        values = np.hstack(list(self.centres[..., None] + self.factors @ standard.swapaxes(0, 1)))
        z = np.linalg.inv(self.factors) @ (values - self.centres[..., None])
        logs = -(_DF + dimensions) / 2 * np.log1p((z * z).sum(axis=1) / _DF)
        logs -= np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1, keepdims=True)
        constant = (
            gammaln((_DF + dimensions) / 2)
            - gammaln(_DF / 2)
            - dimensions / 2 * np.log(_DF * np.pi)
        )
        log_proposal = log_sum(logs, axis=0) + constant + np.log(count // parts)
        (points := Points(problem, self.bias, values, log_proposal, selections)).add_up_to(state)
        return points


def adapted(problem: Problem, state: int, start: Proposal | Points) -> tuple[Proposal, float]:
    """Return a proposal that suits the posterior in one state, and the log of its total mass.

    From a rough proposal, normal approximations do most of the rounds.
    """
    if isinstance(start, Proposal) and len(start.centres) == 1:
        rough = replace(problem, exact=False)
        start, log_mass = _improved(rough, start.placed(rough, _TRIAL, state), settle=True)
        if not any(isinstance(study.likelihood, Curve) for study in problem.studies[:state]):
            return start, log_mass
    points = start if isinstance(start, Points) else start.placed(problem, _TRIAL, state)
    return _improved(problem, points)


def _improved(problem: Problem, points: Points, settle: bool = False) -> tuple[Proposal, float]:
    """To `settle` is to take one more round after the first good one."""
    for done in range(_MOST_ROUNDS):
        proposal = Proposal.fitted(points, log_masses := by_point(points))
        # Some posteriors never suit a proposal well, and then more points make up for it.
        if effective(log_masses) > _GOOD * _TRIAL / (1 + done // 6):
            if not settle:
                return proposal, float(log_sum(log_masses))
            settle = False
        points = proposal.placed(problem, _TRIAL, points.state)
    raise TooExtremeError
