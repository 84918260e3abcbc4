"""Posterior predictive checks of one study's model (Gelman, Meng and Stern 1996)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ppcore.errors import InputError
from ppcore.numerics import Array, Indices, two_sided_p
from ppcore.participants.analysis import Analysis
from ppcore.participants.design import Design, Parameters
from ppcore.participants.linear import least_squares
from ppcore.participants.mixed import NeedsSamplingError, reduce_design

REPLICATES = 400
MOST_ROWS = 20_000
STATISTICS: dict[str, Callable[[Array], Array]] = {
    "Mean": lambda values: values.mean(axis=-1),
    "SD": lambda values: values.std(axis=-1),
    "Share of zeros": lambda values: (np.abs(values) < 1e-9).mean(axis=-1),
    "Lowest value": lambda values: values.min(axis=-1),
    "Highest value": lambda values: values.max(axis=-1),
}


class Check(NamedTuple):
    cell: str
    observed: float
    replicated: Array
    p_value: float


class Replication(NamedTuple):
    """Observed values, and rows of values simulated for new participants and items."""

    what: str
    observed: Array
    replicated: Array
    cells: Indices
    cell_names: list[str]

    def checks(self, statistic: str) -> list[Check]:
        """Compare a statistic overall, and then in each cell."""
        parts = {"Overall": np.ones(len(self.cells), dtype=bool)}
        if len(self.cell_names) > 1:
            parts |= {name: self.cells == place for place, name in enumerate(self.cell_names)}
        checks = []
        for name, here in parts.items():
            if here.any():
                observed = float(STATISTICS[statistic](self.observed[here]))
                values = STATISTICS[statistic](self.replicated[:, here])
                checks.append(Check(name, observed, values, two_sided_p(observed, values)))
        return checks


def replicate(
    analysis: Analysis, rng: np.random.Generator, sampled: Parameters | None = None
) -> Replication:
    """Simulate from the fitted model, or from the `sampled` parameters of a slow one."""
    design = analysis.design
    drawn = sampled or _fast_draws(analysis, rng)
    rows = np.arange(len(design.outcome))
    if len(rows) > MOST_ROWS:  # whole participants, evenly spread
        units = design.varying[0].units if design.varying else rows
        rows = rows[units % -(-len(rows) // MOST_ROWS) == 0][: 2 * MOST_ROWS]
    predictor = drawn.coefficients @ design.columns[rows].T + design.offset
    sds = iter(drawn.sds.T)
    for each in design.varying:
        units = np.unique(each.units[rows], return_inverse=True)[1]
        for column in each.columns[rows].T:
            effects = next(sds)[:, None] * rng.normal(size=(len(predictor), units.max() + 1))
            predictor += effects[:, units] * column
    size, cells, observed = design.size[rows], design.cells[rows], design.outcome[rows]
    what = design.observed
    if design.family == "normal":
        centre, spread = design.outcome_scale
        values = centre + spread * rng.normal(predictor, drawn.residual[:, cells])
        observed = centre + spread * observed
    elif design.family == "poisson":
        values = rng.poisson(np.minimum(size * np.exp(np.minimum(predictor, 100)), 1e15)).astype(
            float
        )
    else:
        values = rng.binomial(size.astype(np.int64), expit(predictor)).astype(float)
        if design.varying and design.varying[0].name == "participant":
            key = design.varying[0].units[rows] * len(design.cell_names) + cells
            _, first, place = np.unique(key, return_index=True, return_inverse=True)
            values = np.array([np.bincount(place, each) for each in values])
            size, observed, cells = (
                np.bincount(place, size),
                np.bincount(place, observed),
                cells[first],
            )
            what = f"each participant's share of {what}"
        values, observed = values / size, observed / size
    return Replication(what, observed, values, cells, design.cell_names)


def _fast_draws(analysis: Analysis, rng: np.random.Generator) -> Parameters:
    design = analysis.design
    if analysis.reduction:
        return analysis.reduction.draws(REPLICATES, rng)
    if analysis.slow:
        raise InputError(f"This check needs MCMC, because {analysis.slow}.")
    if design.family == "normal":
        return _regression_draws(design, rng)
    try:
        return reduce_design(design).draws(REPLICATES, rng)
    except NeedsSamplingError:
        raise InputError(
            "Every outcome in each group is the same, so there is nothing to check."
        ) from None


def _regression_draws(design: Design, rng: np.random.Generator) -> Parameters:
    fit, cells = least_squares(design), len(design.cell_names)
    if design.sd_by_cell:
        df = np.bincount(design.cells) - 1
        residual = np.sqrt(
            np.bincount(design.cells, fit.residuals**2) / rng.chisquare(df, (REPLICATES, cells))
        )
    else:
        residual = np.tile(
            np.sqrt(fit.variance * fit.df / rng.chisquare(fit.df, (REPLICATES, 1))), cells
        )
    sums = rng.normal(size=(REPLICATES, len(fit.coefficients)))
    covariance = sum(
        residual[:, cell, None, None] ** 2 * (columns.T @ columns)
        for cell in range(cells)
        if len(columns := design.columns[design.cells == cell])
    )
    root = np.linalg.cholesky(covariance + 1e-12 * np.eye(len(fit.coefficients)))
    errors = (root @ sums[..., None])[..., 0] @ fit.spread
    return Parameters(fit.coefficients + errors, np.empty((REPLICATES, 0)), residual)
