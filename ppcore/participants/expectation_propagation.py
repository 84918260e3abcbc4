"""Integrate out the coefficients and the effects of people and of items, at given SDs.

Each row's likelihood is replaced by a normal *site* in its linear predictor, chosen by expectation
propagation (Minka 2001; for mixed models, Hall et al. 2020). Unlike Laplace's method, that stays
accurate with few yes-or-no trials for each person or item. For a normal outcome it is exact.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ppcore.numerics import Array, Indices
from ppcore.participants.design import COEFFICIENT_SD, Design, Varying

_MOST_SWEEPS = 200
_PAIRS = 5000  # of rows, sampled within people and again within items
_SETTLED = 2e-4  # twice the Kullback-Leibler divergence left to match, summed over the rows
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)
_MOMENTS = _WEIGHTS / _WEIGHTS.sum() * _NODES ** np.arange(5)[:, None]


class Sites(NamedTuple):
    """A row's site is exp(`shift` × η − `precision` × η² / 2), in its linear predictor η."""

    precision: Array
    shift: Array


class Conditional(NamedTuple):
    """The coefficients' posterior given the SDs, with the skewness of the first."""

    log_mass: float
    mean: Array
    covariance: Array
    skewness: float
    sites: Sites


class _Normal(NamedTuple):
    """The posterior under some sites. `root` is the Cholesky factor of the Schur complement."""

    log_mass: float
    mean: Array
    inverse_blocks: Array
    regression: Array
    root: Array


class _Tilted(NamedTuple):
    """Each row's predictor with its site swapped for its likelihood, in the sites' own SDs."""

    log_normaliser: float
    mean: Array
    variance: Array
    third_cumulant: Array
    fourth_cumulant: Array


class CrossedModel:
    """A design's normal equations, with the more numerous of people and items eliminated.

    The unknowns are that group's effects, whose precision is block diagonal, and then a dense part:
    the other group's effects and the coefficients. `sds` are always in the order of
    `design.varying`, followed by the residual SD of a normal outcome.
    """

    def __init__(self, design: Design) -> None:
        self.design, count = design, len(design.outcome)
        larger = int(np.argmax([each.size for each in design.varying]))
        many, others = (
            design.varying[larger],
            design.varying[:larger] + design.varying[larger + 1 :],
        )
        self._many = many
        self.width, self.block = design.columns.shape[1], many.columns.shape[1]
        groups = [many, *others, Varying("coefficients", np.zeros(count, np.intp), design.columns)]
        starts = np.cumsum([0, *(each.size for each in groups)])
        self.eliminated, self.dense = int(starts[1]), int(starts[-1] - starts[1])

        first_sds = np.cumsum([0, *(each.columns.shape[1] for each in design.varying)])
        ordered = [first_sds[larger], *np.delete(first_sds[:-1], larger)]
        self._sd_of_effect = np.concatenate(
            [
                first + np.arange(each.size) % each.columns.shape[1]
                for first, each in zip(ordered, groups, strict=False)
            ]
        )
        values = np.hstack([each.columns for each in groups])
        places = np.hstack(
            [
                start + each.units[:, None] * (size := each.columns.shape[1]) + np.arange(size)
                for start, each in zip(starts, groups, strict=False)
            ]
        )
        self._rows = _sparse_rows(values, places, starts[-1])
        self._rows_transposed = self._rows.T
        self._products = self._outer_products(values, places)
        self._products_transposed = self._products.T

    def _outer_products(self, values: Array, places: Indices) -> sparse.csr_array:
        """Return each row's outer product with itself, laid out as `_parts` reads it."""
        own, rest = slice(self.block), slice(self.block, None)
        in_dense = places[:, rest] - self.eliminated
        targets = [
            places[:, own, None] * self.block + np.arange(self.block),
            self.eliminated * self.block + places[:, own, None] * self.dense + in_dense[:, None],
            self.eliminated * (self.block + self.dense)
            + in_dense[..., None] * self.dense
            + in_dense[:, None],
        ]
        pairs = (own, own), (own, rest), (rest, rest)
        products = [values[:, left, None] * values[:, None, right] for left, right in pairs]
        return _sparse_rows(
            np.hstack([each.reshape(len(values), -1) for each in products]),
            np.hstack([each.reshape(len(values), -1) for each in targets]),
            self.eliminated * (self.block + self.dense) + self.dense**2,
        )

    def _parts(self, flat: Array) -> tuple[Array, Array, Array]:
        """Return a symmetric matrix's diagonal blocks, its off-diagonal part and its dense part."""
        first, second = self.eliminated * self.block, self.eliminated * (self.block + self.dense)
        return (
            flat[:first].reshape(-1, self.block, self.block),
            flat[first:second].reshape(-1, self.block, self.dense),
            flat[second:].reshape(self.dense, self.dense),
        )

    def first_sites(self) -> Sites:
        """Return sites at each row's own empirical logit or log rate."""
        design = self.design
        if design.family == "normal":
            return Sites(np.ones(len(design.outcome)), design.outcome)
        hits, misses = design.outcome + 0.5, design.size - design.outcome + 0.5
        if design.family == "poisson":
            return Sites(hits, hits * (np.log(hits / design.size) - design.offset))
        precision = design.size * hits * misses / (hits + misses) ** 2
        return Sites(precision, precision * np.log(hits / misses))

    def log_mass(self, sds: Array, sites: Sites) -> float:
        """Return the log marginal likelihood up to a constant, with the sites held fixed."""
        if self.design.family != "normal":
            return self._solved(sds, sites).log_mass
        outcome = self.design.outcome
        misfit = len(outcome) * math.log(sds[-1]) + outcome @ outcome / sds[-1] ** 2 / 2
        return self._solved(sds, self._exact_sites(sds)).log_mass - misfit

    def fit(self, sds: Array, sites: Sites) -> Conditional:
        """Update all sites at once, from `sites`, until the moments that they match stay put."""
        if self.design.family == "normal":
            normal = self._solved(sds, self._exact_sites(sds))
            return self._conditional(self.log_mass(sds, sites), normal, 0.0, sites)
        normal, step = self._solved(sds, sites), 1.0
        last_gap = math.inf
        for _ in range(_MOST_SWEEPS):
            centre = self._rows @ normal.mean
            variance, with_effect = self._predictor_covariances(normal)
            sd = np.sqrt(variance)
            log_ratio, moved, widened, third, _ = self._tilted(centre, sd, sites)
            log_mass = normal.log_mass + log_ratio
            change = (1 / widened - 1) / variance
            change = np.maximum(change, -sites.precision)  # the likelihoods are log-concave
            pull = change * centre + moved * sd * (1 / variance + change)
            gap = float(moved @ moved + (widened - 1) @ (widened - 1) / 2)
            step, last_gap = step * (0.6 if gap > last_gap else 1), gap
            sites = Sites(sites.precision + step * change, sites.shift + step * pull)
            normal = self._solved(sds, sites)
            if gap < _SETTLED:
                # The leading term of Opper, Paquet and Winther's (2013) cumulant correction.
                correlation = with_effect / sd
                skewness = float(third @ (correlation * correlation * correlation))
                return self._conditional(log_mass, normal, skewness, sites)
        raise ArithmeticError("Expectation propagation did not converge.")

    def correction(self, sds: Array, sites: Sites) -> float:
        """Return what the log mass lacks at settled `sites`, which matters if a unit is all hits.

        That is Σ κᵢ κⱼ ρᵢⱼˡ / l! over pairs of rows, for the cumulants κ of order l = 3 and 4 and
        the predictors' correlation ρ (Opper, Paquet and Winther 2013). Only pairs that share a
        person or an item are correlated enough to count.
        """
        normal = self._solved(sds, sites)
        sd = np.sqrt(self._predictor_covariances(normal)[0])
        *_, third, fourth = self._tilted(self._rows @ normal.mean, sd, sites)
        left, right, weights = self._pairs
        inverse_root = lapack.dtrtri(normal.root, lower=True)[0]
        loadings = np.vstack([-normal.regression @ inverse_root.T, inverse_root.T])
        covariance = np.einsum(
            "pk,pk->p", self._rows[left] @ loadings, self._rows[right] @ loadings
        )
        _, units, columns = self._many
        own = np.einsum(
            "pk,pkl,pl->p", columns[left], normal.inverse_blocks[units[left]], columns[right]
        )
        rho = (covariance + own * (units[left] == units[right])) / (sd[left] * sd[right])
        terms = third[left] * third[right] / 6 + fourth[left] * fourth[right] * rho / 24
        return float(weights @ (terms * rho * rho * rho))

    @cached_property
    def _pairs(self) -> tuple[Indices, Indices, Array]:
        """Return fixed random pairs of rows that share a unit, and how many each stands for."""
        rng, count, parts = np.random.default_rng(0), len(self.design.outcome), []
        for each in self.design.varying:
            order, sizes = np.argsort(each.units, kind="stable"), np.bincount(each.units)
            left = order[np.arange(_PAIRS) * count // _PAIRS]
            size, start = sizes[each.units[left]], (np.cumsum(sizes) - sizes)[each.units[left]]
            right = order[start + rng.integers(size)]
            shared = sum(other.units[left] == other.units[right] for other in self.design.varying)
            parts.append((left, right, (left != right) * size * count / (2 * _PAIRS * shared)))
        left, right, weights = map(np.concatenate, zip(*parts, strict=True))
        return left, right, weights

    def _exact_sites(self, sds: Array) -> Sites:
        return Sites(*(each / sds[-1] ** 2 for each in self.first_sites()))

    def _tilted(self, centre: Array, sd: Array, sites: Sites) -> _Tilted:
        """Use Gauss-Hermite quadrature about each predictor's `centre`."""
        design = self.design
        predictor = centre + sd * _NODES[:, None]
        odds = np.exp(np.minimum(predictor + design.offset, 200))
        log_ratio = predictor * (design.outcome - sites.shift + sites.precision / 2 * predictor)
        log_ratio -= design.size * (np.log(1 + odds) if design.family == "binomial" else odds)
        top = log_ratio.max(axis=0)
        total, *moments = _MOMENTS @ np.exp(log_ratio - top)
        mean, square, cube, fourth = moments / total
        variance = square - mean * mean
        third = cube - mean * (3 * variance + mean * mean)
        return _Tilted(
            float((np.log(total) + top).sum()),
            mean,
            np.maximum(variance, 0.1),
            third,
            fourth - 4 * mean * third - 3 * square * square + 2 * (mean * mean) ** 2,
        )

    def _solved(self, sds: Array, sites: Sites) -> _Normal:
        """Solve the mixed model equations (Henderson 1975) by block elimination."""
        blocks, cross, dense = self._parts(self._products_transposed @ sites.precision)
        shift = self._rows_transposed @ sites.shift
        prior = np.r_[sds[self._sd_of_effect], np.full(self.width, COEFFICIENT_SD)] ** -2.0
        blocks = blocks + np.diag(prior[: self.block])
        inverse = np.linalg.inv(blocks)
        regression = (inverse @ cross).reshape(self.eliminated, self.dense)
        schur = dense - cross.reshape(regression.shape).T @ regression
        schur.flat[:: self.dense + 1] += prior[self.eliminated :]
        root = np.linalg.cholesky(schur)
        own, rest = shift[: self.eliminated], shift[self.eliminated :]
        rest = lapack.dpotrs(root, rest - own @ regression, lower=True)[0]
        own = (inverse @ own.reshape(-1, self.block, 1)).ravel() - regression @ rest
        mean = np.concatenate([own, rest])
        log_volume = np.log(prior).sum() - np.linalg.slogdet(blocks)[1].sum()
        log_mass = (mean @ shift + log_volume) / 2 - np.log(root.diagonal()).sum()
        return _Normal(float(log_mass), mean, inverse, regression, root)

    def _predictor_covariances(self, normal: _Normal) -> tuple[Array, Array]:
        """Return each row's variance, and its covariance with the standardised effect."""
        inverse_root = lapack.dtrtri(normal.root, lower=True)[0]
        dense = inverse_root.T @ inverse_root
        cross = -normal.regression @ dense
        shape = -1, self.block, self.dense
        blocks = normal.inverse_blocks - cross.reshape(shape) @ normal.regression.reshape(shape).mT
        flat = np.concatenate([blocks.ravel(), 2 * cross.ravel(), dense.ravel()])
        effect = self.dense - self.width
        with_effect = np.r_[cross[:, effect], dense[effect]] / math.sqrt(dense[effect, effect])
        return np.maximum(self._products @ flat, 1e-12), self._rows @ with_effect

    def _conditional(
        self, log_mass: float, normal: _Normal, skewness: float, sites: Sites
    ) -> Conditional:
        root = normal.root[-self.width :, -self.width :]
        mean, covariance = normal.mean[-self.width :], np.linalg.inv(root @ root.T)
        return Conditional(log_mass, mean, covariance, skewness, sites)


def _sparse_rows(values: Array, places: Indices, width: int) -> sparse.csr_array:
    starts = np.arange(len(values) + 1) * values.shape[1]
    matrix = sparse.csr_array((values.flatten(), places.flatten(), starts), (len(values), width))
    matrix.eliminate_zeros()
    return matrix
