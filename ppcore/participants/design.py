"""A study's model as matrices, shared by the fast path, the sampler and the predictive checks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ppcore.errors import InputError
from ppcore.numerics import Array, Indices
from ppcore.participants.rows import Predictor, Rows

COEFFICIENT_SD = 10.0
INTERCEPT_SCALE, SLOPE_SCALE = 2.0, 1.0
MAX_COEFFICIENTS = 100


class Varying(NamedTuple):
    """Effects that differ between participants or items: independent normals, one a column."""

    name: str
    units: Indices
    columns: Array

    @property
    def size(self) -> int:
        """How many effects there are, over all units."""
        return int(self.units.max() + 1) * self.columns.shape[1]

    @property
    def scales(self) -> Array:
        """The scales of the half-normal priors on their SDs. The first column is the intercept."""
        return np.r_[INTERCEPT_SCALE, np.full(self.columns.shape[1] - 1, SLOPE_SCALE)]


@dataclass(frozen=True, eq=False)
class Design:
    """The linear predictor is `offset + columns @ coefficients`, plus the varying effects.

    The first coefficient gives the effect on its measure's scale: `shift` + `unit` × coefficient.
    A normal outcome is standardised; `outcome_scale` undoes that. `link` is "canonical", or "log"
    for a risk ratio, or "correlation".
    """

    family: str
    outcome: Array
    size: Array
    columns: Array
    cells: Indices
    cell_names: list[str]
    varying: tuple[Varying, ...] = ()
    offset: float = 0.0
    shift: float = 0.0
    unit: float = 1.0
    link: str = "canonical"
    outcome_scale: tuple[float, float] = (0.0, 1.0)
    sd_by_cell: bool = False
    observed: str = "outcome"


class Parameters(NamedTuple):
    """Posterior draws, one a row. `sds` lists every varying column; `residual` has one a cell."""

    coefficients: Array
    sds: Array
    residual: Array


def coded(factor: Predictor) -> tuple[Array, float]:
    """Return a factor as 0 and 1, or a number in SDs from its mean; and what it was divided by."""
    if factor.levels:
        return factor.values, 1.0
    if not (sd := float(factor.values.std())):
        raise InputError(f"'{factor.name}' has the same value in every row.")
    return (factor.values - factor.values.mean()) / sd, sd


def factorial(columns: Sequence[Array], length: int) -> list[Array]:
    """Return the terms of up to two crossed columns, the highest first and the intercept last."""
    product = [columns[0] * columns[1]] if len(columns) == 2 else []
    return [*product, *columns, np.ones(length)]


def covariate_columns(covariates: Sequence[Predictor]) -> list[Array]:
    """Return centred columns, leaving out what does not vary in this study."""
    columns = []
    for each in covariates:
        if each.levels:
            dummies = (each.values == level for level in np.unique(each.values)[1:])
            columns += [dummy - dummy.mean() for dummy in dummies]
        elif np.ptp(each.values):
            columns.append(coded(each)[0])
    return columns


def identified(terms: list[Array], covariates: list[Array]) -> Array:
    """Stack the columns, without covariates that repeat others. The effect must stand apart."""
    if len(terms) + len(covariates) > MAX_COEFFICIENTS:
        raise InputError(
            f"The model can have {MAX_COEFFICIENTS} coefficients; use fewer covariates."
        )
    columns = np.column_stack([*terms, *covariates])
    gram = columns.T @ columns
    kept: list[int] = []
    for place in [*range(1, len(gram)), 0]:
        explained = (
            gram[place, kept] @ np.linalg.solve(gram[np.ix_(kept, kept)], gram[kept, place])
            if kept
            else 0
        )
        if gram[place, place] - explained > 1e-9 * len(columns):
            kept.append(place)
    if 0 not in kept:
        raise InputError(
            "The effect cannot be told apart from the covariates, which predict it exactly."
        )
    return columns[:, sorted(kept)]


def trial_design(rows: Rows, participants_vary: bool = True) -> Design:
    """Model every row. A factor that varies within participants, or items, gets a slope there."""
    factors = [coded(each) for each in rows.effect]
    count = len(rows.outcome)
    terms = factorial([values for values, _ in factors], count)
    varying = []
    units = {"participant": rows.participant if participants_vary else None, "item": rows.item}
    for name, codes in units.items():
        if codes is not None:
            pairs = zip(rows.effect, factors, strict=True)
            slopes = [
                v - 0.5 * bool(each.levels)
                for each, (v, _) in pairs
                if rows.varies_within(v, codes).any()
            ]
            varying.append(Varying(name, codes, np.column_stack(factorial(slopes, count)[::-1])))
    outcome, centre, spread, offset = rows.outcome, 0.0, 1.0, 0.0
    if rows.family == "normal":
        centre, spread = float(outcome.mean()), float(outcome.std())
    elif rows.family == "poisson":  # so that the unit of exposure changes nothing
        offset = math.log((outcome.sum() + 0.5) / rows.size.sum())
    return Design(
        rows.family,
        (outcome - centre) / spread,
        rows.size,
        identified(terms, covariate_columns(rows.covariates)),
        *rows.cell_codes,
        tuple(varying),
        offset,
        shift=0.0
        if factors
        else offset + centre - (rows.reference or 0) * (rows.family == "normal"),
        unit=spread / math.prod(divisor for _, divisor in factors),
        outcome_scale=(centre, spread),
        observed=rows.outcome_name,
    )
