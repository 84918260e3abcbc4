"""Measured outcomes: one score for each participant, then a regression between participants.

The score is a participant's mean, or their own estimate of whatever varies within them. Its spread
holds both their trials' errors and their own slope, so this is the random-slope analysis, and it
gives what a t-test or a repeated-measures ANOVA of the same data reports (the summary measures of
Matthews et al. 1990).
"""

import math
from typing import NamedTuple

import numpy as np

from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ppcore.numerics import Array
from ppcore.participants.design import Design, coded, covariate_columns, factorial, identified
from ppcore.participants.rows import Rows

EXACT = 1e-20  # a residual variance that is only rounding error


class LeastSquares(NamedTuple):
    """A fit to a design's standardised outcome. `spread` times a variance gives the covariance."""

    coefficients: Array
    spread: Array
    residuals: Array
    df: int

    @property
    def variance(self) -> Array:
        return np.vecdot(self.residuals, self.residuals) / self.df

    @property
    def se(self) -> Array:
        """The standard error of the first coefficient."""
        return np.sqrt(self.variance * self.spread[0, 0])

    def effect(self, design: Design) -> Estimate:
        se = float(self.se)
        return Estimate(design.shift + design.unit * float(self.coefficients[0]), design.unit * se)


def regression(columns: Array, outcome: Array) -> LeastSquares:
    """`outcome` can have a row for each of several studies, and so then has the fit."""
    spread = np.linalg.inv(columns.T @ columns)
    coefficients = outcome @ columns @ spread
    residuals = outcome - coefficients @ columns.T
    return LeastSquares(coefficients, spread, residuals, len(columns) - columns.shape[1])


def least_squares(design: Design) -> LeastSquares:
    count, width = design.columns.shape
    if count - width < 2:
        raise InputError(
            f"{count} participants are too few for this model, which needs {width + 2}."
        )
    fit = regression(design.columns, design.outcome)
    if fit.variance < EXACT:
        raise InputError(
            "The outcome is predicted exactly, so its uncertainty cannot be estimated."
        )
    return fit


def scores(rows: Rows, values: Array) -> Array:
    """Return each participant's coefficient for the highest term that varies within them."""
    terms = factorial([coded(each)[0] for each in rows.within], len(values))
    sums = np.array(
        [[np.bincount(rows.participant, a * b) for b in (*terms, values)] for a in terms]
    )
    sums = sums.transpose(2, 0, 1)
    return (np.linalg.pinv(sums[..., :-1], hermitian=True) @ sums[..., -1:])[:, 0, 0]


def person_design(rows: Rows) -> Design:
    """Return the regression of participants' scores, in the outcome's own units."""
    first = np.unique(rows.participant, return_index=True)[1]
    between = [each for each in rows.effect if not any(each is other for other in rows.within)]
    terms = factorial([coded(each)[0][first] for each in between], rows.people)
    covariates = []
    for column in covariate_columns(rows.covariates):
        if rows.varies_within(column).any() and rows.within:
            covariates.append(scores(rows, column))  # the same contrast, so 0 means no imbalance
        else:
            means = np.bincount(rows.participant, column) / np.bincount(rows.participant)
            covariates.append(means - means.mean())
    score = scores(rows, rows.outcome) if rows.repeated else rows.outcome[first]
    centre, spread = float(score.mean()), float(score.std())
    if spread <= 1e-12 * abs(centre):
        raise InputError(
            "Every participant has the same score, so its uncertainty cannot be estimated."
        )
    divisor = math.prod(coded(each)[1] for each in rows.effect)
    people = Rows(
        "normal",
        "",
        score,
        np.ones(rows.people),
        tuple(each._replace(values=each.values[first]) for each in between),
        (),
        np.arange(rows.people),
    )
    what = "difference in" if rows.within else "mean of" if rows.repeated else ""
    return Design(
        "normal",
        (score - centre) / spread,
        people.size,
        identified(terms, covariates),
        *people.cell_codes,
        shift=0.0 if between else centre / divisor - (0 if rows.effect else rows.reference or 0),
        unit=spread / divisor,
        outcome_scale=(centre, spread),
        observed=f"each participant's {what} {rows.outcome_name}" if what else rows.outcome_name,
    )


def cell_means(rows: Rows) -> Array:
    """Return each participant's mean in each cell: shape (cells, people), NaN where absent."""
    codes, names = rows.cell_codes
    place, size = codes * rows.people + rows.participant, len(names) * rows.people
    counts = np.bincount(place, minlength=size)
    means = np.bincount(place, rows.outcome, size) / np.where(counts, counts, np.nan)
    return means.reshape(len(names), rows.people)


def between_person_sd(rows: Rows) -> float:
    """Return the SD of participants' means, pooled within cells and not adjusted for covariates."""
    means = cell_means(rows)
    gaps = means - np.nanmean(means, axis=1, keepdims=True)
    sd = math.sqrt(np.nansum(gaps**2) / max(np.isfinite(means).sum() - len(means), 1))
    if not sd:
        raise InputError(
            "The outcome does not vary between participants, so it cannot be standardised."
        )
    return sd
