"""The linear-normal model with known variances, under passing, REML and the bias regressions.

Estimates y have independent errors about Xβ, with precisions W, and β has independent normal
priors with means m and precisions P. Then (Lindley and Smith 1972; with X = 1, Röver 2020)

    covariance = (P + XᵀWX)⁻¹,    mean = covariance (Pm + XᵀWy).

`weights` has shape (studies, nodes): each column is one value of τ, with 1 / (SE² + τ²).
The first column of a design is the intercept's ones.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ppcore.numerics import Array, log_normal, running_total, sum_of_others


class Prior(NamedTuple):
    """One value for each coefficient. A precision of 0 is a flat prior."""

    mean: Array
    precision: Array

    @classmethod
    def flat(cls, coefficients: int = 1) -> "Prior":
        return cls(np.zeros(coefficients), np.zeros(coefficients))


class Posterior(NamedTuple):
    """Shapes are (rows, nodes), and then one axis or two for the coefficients."""

    log_marginal: Array
    mean: Array
    covariance: Array

    @property
    def intercept(self) -> tuple[Array, Array]:
        """The mean and variance of the first coefficient."""
        return self.mean[..., 0], np.broadcast_to(self.covariance[..., 0, 0], self.mean.shape[:-1])

    def fitted(self, design: Array) -> tuple[Array, Array]:
        """Return the mean and variance of xβ, for one x a row or for one row at every x."""
        if design.shape[1] == 1:  # the same, with no arithmetic
            return self.mean[..., 0], self.covariance[..., 0, 0]
        products = design[:, :, None] * design[:, None]
        if len(self.mean) == 1:
            flattened = self.covariance[0].reshape(self.mean.shape[1], -1)
            return design @ self.mean[0].T, products.reshape(len(design), -1) @ flattened.T
        mean = np.einsum("snc,sc->sn", self.mean, design)
        return mean, np.einsum("sncd,scd->sn", self.covariance, products)


def intercept_only(estimates: Array) -> Array:
    """Return the design matrix of a model with only an average."""
    return np.ones((estimates.shape[-1], 1))


def in_sequence(design: Array, estimates: Array, weights: Array, prior: Prior) -> Posterior:
    """Return one row for the prior, and one after each study.

    The marginal likelihood is the product of each study's prediction, in which nothing cancels.
    """
    precision, score = _information(running_total, design, estimates, weights)
    mean, covariance, _ = solved(precision, score, prior)
    centre, variance = Posterior(mean, mean[:-1], covariance[:-1]).fitted(design)
    log_predictions = log_normal(estimates[:, None] - centre, variance + 1 / weights)
    return Posterior(running_total(log_predictions), mean, covariance)


def all_at_once(design: Array, estimates: Array, weights: Array, prior: Prior) -> Posterior:
    """Return one row for each row of `estimates`, which are whole literatures."""
    origin = float(estimates[0, weights[:, 0].argmax()])
    centred = estimates - origin
    deviance = (centred * centred) @ weights - np.log(weights + 1e-300).sum(axis=0)
    return completed(*_totals(design, centred, weights), deviance, prior, origin)


def fitted_values(design: Array, estimates: Array, weights: Array) -> tuple[Array, Array]:
    """Return each study's fitted value and its variance under a flat prior, for one literature."""
    precision, score = _totals(design, estimates[None], weights)
    mean, covariance, _ = solved(precision, score, Prior.flat(design.shape[1]))
    return Posterior(mean, mean, covariance).fitted(design)


def without_each(design: Array, estimates: Array, weights: Array, prior: Prior) -> Posterior:
    """Return one row without each study in turn."""
    origin = np.average(estimates, weights=weights[:, 0])
    centred = estimates - origin
    deviance = sum_of_others(weights * centred[:, None] ** 2 - np.log(weights))
    return completed(
        *_information(sum_of_others, design, centred, weights), deviance, prior, origin
    )


def shrunk(
    estimates: Array, sampling_variances: Array, tau: Array, mean: Array, variance: Array
) -> tuple[Array, Array]:
    """Return the mean and variance of a study's own effect, given those of its fitted value.

    With B = SE² / (SE² + τ²), they are B mean + (1 − B) y and B τ² + B² variance (Röver 2020).
    """
    factor = sampling_variances / (sampling_variances + tau**2)
    return factor * mean + (1 - factor) * estimates, factor * tau**2 + factor**2 * variance


def solved(precision: Array, score: Array, prior: Prior) -> tuple[Array, Array, Array]:
    """From XᵀWX and XᵀWy, return the posterior's mean and covariance, and its whole score."""
    precision, score = precision + np.diag(prior.precision), score + prior.precision * prior.mean
    if len(prior.mean) == 1:
        return score / precision[..., 0], np.reciprocal(precision, out=precision), score
    covariance = np.linalg.inv(precision)
    return (covariance @ score[..., None])[..., 0], covariance, score


def _totals(design: Array, estimates: Array, weights: Array) -> tuple[Array, Array]:
    """Return XᵀWX, and XᵀWy for each literature."""
    studies, width = design.shape
    products = (design[:, :, None] * design[:, None]).reshape(studies, -1)
    score = np.stack([(estimates * column) @ weights for column in design.T], axis=-1)
    return (weights.T @ products).reshape(1, -1, width, width), score


def _information(
    summed: Callable[[Array], Array], design: Array, estimates: Array, weights: Array
) -> tuple[Array, Array]:
    """Sum each study's terms of XᵀWX and of XᵀWy, in some way that leaves a row for each."""
    terms, outer = weights[..., None], weights[..., None, None]
    if design.shape[1] > 1:
        terms = terms * design[:, None]
        outer = terms[..., None] * design[:, None, None]
    return summed(outer), summed(terms * estimates[:, None, None])


def completed(
    precision: Array, score: Array, deviance: Array, prior: Prior, origin: float
) -> Posterior:
    """Complete the square, for estimates less `origin`. The marginal lacks a constant."""
    shift = origin * np.eye(len(prior.mean))[0]
    mean, covariance, score = solved(precision, score, prior._replace(mean=prior.mean - shift))
    volume = covariance[..., 0, 0] if len(shift) == 1 else np.linalg.det(covariance)
    log_marginal = 0.5 * (np.log(volume) + np.einsum("...c,...c", mean, score) - deviance)
    mean[..., 0] += origin
    return Posterior(log_marginal, mean, covariance)
