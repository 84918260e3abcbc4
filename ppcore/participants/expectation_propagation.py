"""Integrate out the coefficients and the effects of people and of items, at given SDs.

Each row's likelihood is replaced by a normal *site* in its linear predictor, chosen by expectation
propagation (Minka 2001; for mixed models, Hall et al. 2020). Unlike Laplace's method, that stays
accurate with few yes-or-no trials for each person or item. For a normal outcome it is exact.
Arrays have one row for each *node*, which is one value of all the SDs.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from ppcore.numerics import Array, Indices, blocks
from ppcore.participants.alike import merged
from ppcore.participants.design import COEFFICIENT_SD, Design, Varying
from ppcore.participants.small_systems import solved

_MOST_SWEEPS = 200
_WORKING_SIZE = 60_000  # numbers in one array, so that it stays in the processor's cache
_PAIRS = 5000  # of rows, sampled within people and again within items
_SETTLED = 2e-4  # twice the Kullback-Leibler divergence left to match, summed over the rows
_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)
_MOMENTS = _WEIGHTS / _WEIGHTS.sum() * _NODES ** np.arange(5)[:, None]


class Sites(NamedTuple):
    """A row's site is exp(`shift` × η − `precision` × η² / 2), in its linear predictor η.

    The shape is (nodes, rows), or (1, rows) for sites that the nodes share.
    """

    precision: Array
    shift: Array


class Conditional(NamedTuple):
    """The coefficients' posterior given the SDs, with the skewness of the first.

    `correction` is what `log_mass` lacks, or 0 if that was not asked for.
    """

    log_mass: Array
    mean: Array
    covariance: Array
    skewness: Array
    correction: Array


class _Normal(NamedTuple):
    """The posterior under some sites. `inverse_root` is the Schur complement's inverse factor."""

    log_mass: Array
    mean: Array
    inverse_blocks: Array
    regression: Array
    inverse_root: Array


class _Tilted(NamedTuple):
    """Each row's predictor with its site swapped for its likelihood, in the sites' own SDs."""

    log_normaliser: Array
    mean: Array
    variance: Array
    third_cumulant: Array
    fourth_cumulant: Array


class CrossedModel:
    """A design's normal equations, with the more numerous of people and items eliminated.

    The unknowns are that group's effects, whose precision is block diagonal, and then a dense part:
    the other group's effects and the coefficients. `sds` are always in the order of
    `design.varying`, followed by the residual SD of a normal outcome. Eliminated units that are
    alike are solved once, and counted as often as they occur.
    """

    def __init__(self, design: Design) -> None:
        larger = int(np.argmax([each.size for each in design.varying]))
        self._whole, self._larger = design, larger
        design, self._copies, self._row_of = merged(design, larger)
        self.design, count = design, len(design.outcome)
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
        self._products = self._outer_products(values, places)
        self._row_copies = self._copies[many.units]
        self._effect_copies = np.r_[np.repeat(self._copies, self.block), np.ones(self.dense)]
        self._shifts = self._summing(self._rows, self.eliminated)
        self._precisions = self._summing(self._products, self._products.shape[1] - self.dense**2)

    def _summing(self, rows: sparse.csr_array, first_dense: int) -> sparse.csc_array:
        """Return what sums over the rows. The dense part hears from every copy of one."""
        copies = np.repeat(self._row_copies, np.diff(rows.indptr))
        values = rows.data * np.where(rows.indices < first_dense, 1, copies)
        return sparse.csr_array((values, rows.indices, rows.indptr), rows.shape).T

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
            flat[:, :first].reshape(len(flat), -1, self.block, self.block),
            flat[:, first:second].reshape(len(flat), -1, self.block, self.dense),
            flat[:, second:].reshape(len(flat), self.dense, self.dense),
        )

    def first_sites(self) -> Sites:
        """Return sites at each row's own empirical logit or log rate."""
        design = self.design
        outcome = design.outcome[None]
        if design.family == "normal":
            return Sites(np.ones(outcome.shape), outcome)
        hits, misses = outcome + 0.5, design.size - outcome + 0.5
        if design.family == "poisson":
            return Sites(hits, hits * (np.log(hits / design.size) - design.offset))
        precision = design.size * hits * misses / (hits + misses) ** 2
        return Sites(precision, precision * np.log(hits / misses))

    def held(self, sds: Array, sites: Sites) -> Conditional:
        """Fit under shared sites that are held fixed, which is all that a normal outcome needs.

        The log mass is known up to a constant.
        """
        return self._in_blocks(lambda part: self._conditional(self._solved(part, sites)), sds, 0)

    def fit(self, sds: Array, sites: Sites, corrected: bool = False) -> Conditional:
        """Let each node's sites settle, from shared ones."""
        size = len(_NODES) * len(self.design.outcome)
        return self._in_blocks(lambda part: self.settled(part, sites, corrected)[0], sds, size)

    def _in_blocks(self, fit: Callable[[Array], Conditional], sds: Array, size: int) -> Conditional:
        size = max(size, (self.eliminated + self.dense) * self.dense)
        parts = [fit(sds[block]) for block in blocks(len(sds), max(_WORKING_SIZE // size, 1))]
        return Conditional(*map(np.concatenate, zip(*parts, strict=True)))

    def settled(
        self, sds: Array, sites: Sites, corrected: bool = False
    ) -> tuple[Conditional, Sites]:
        """Update all sites at once, from `sites`, until the moments that they match stay put."""
        normal = self._solved(sds, sites)
        if self.design.family == "normal":
            return self._conditional(normal), sites
        step, last_gap = np.ones((len(sds), 1)), np.full((len(sds), 1), np.inf)
        for _ in range(_MOST_SWEEPS):
            centre = _applied(self._rows, normal.mean)
            variance, with_effect = self._predictor_covariances(normal)
            sd = np.sqrt(variance)
            log_ratio, moved, widened, third, _ = tilted = self._tilted(centre, sd, sites)
            change = (1 / widened - 1) / variance
            change = np.maximum(change, -sites.precision)  # the likelihoods are log-concave
            pull = change * centre + moved * sd * (1 / variance + change)
            gap = (moved**2 + (widened - 1) ** 2 / 2) @ self._row_copies[:, None]
            step, last_gap = step * np.where(gap > last_gap, 0.6, 1), gap
            sites = Sites(sites.precision + step * change, sites.shift + step * pull)
            before, normal = normal, self._solved(sds, sites)
            if gap.max() < _SETTLED:
                # The leading term of Opper, Paquet and Winther's (2013) cumulant correction.
                correlation = _applied(self._rows, with_effect) / sd
                fit = self._conditional(normal)._replace(
                    log_mass=before.log_mass + log_ratio,
                    skewness=third * correlation * correlation * correlation @ self._row_copies,
                )
                if corrected:
                    fit = fit._replace(correction=self._correction(before, sd, tilted))
                return fit, sites
        raise ArithmeticError("Expectation propagation did not converge.")

    def _correction(self, normal: _Normal, sd: Array, tilted: _Tilted) -> Array:
        """Return what the log mass lacks at settled sites, which matters if a unit is all hits.

        That is Σ κᵢ κⱼ ρᵢⱼˡ / l! over pairs of rows, for the cumulants κ of order l = 3 and 4 and
        the predictors' correlation ρ (Opper, Paquet and Winther 2013). Only pairs that share a
        person or an item are correlated enough to count.
        """
        left, right, weights, own = self._pairs
        covariance = _applied(own, normal.inverse_blocks.reshape(len(sd), -1))
        for row, regression, inverse_root in zip(
            covariance, normal.regression, normal.inverse_root, strict=True
        ):
            loadings = self._rows @ np.vstack([-regression @ inverse_root.T, inverse_root.T])
            for part in blocks(len(left), max(_WORKING_SIZE // self.dense // 2, 1)):
                ends = loadings.take(left[part], axis=0), loadings.take(right[part], axis=0)
                row[part] += np.vecdot(*ends)
        sds, third, fourth = (
            each.take(left, axis=1) * each.take(right, axis=1) for each in (sd, *tilted[-2:])
        )
        rho = covariance / sds
        return (third / 6 + fourth * rho / 24) * (rho * rho * rho) @ weights

    @cached_property
    def _pairs(self) -> tuple[Indices, Indices, Array, sparse.csr_array]:
        """Return fixed random pairs of rows that share a unit, and how many each stands for.

        The matrix gives the part of their covariance that comes from an eliminated unit's block.
        """
        rng, count, parts = np.random.default_rng(0), len(self._whole.outcome), []
        for each in self._whole.varying:
            order, sizes = np.argsort(each.units, kind="stable"), np.bincount(each.units)
            left = order[np.arange(_PAIRS) * count // _PAIRS]
            size, start = sizes[each.units[left]], (np.cumsum(sizes) - sizes)[each.units[left]]
            right = order[start + rng.integers(size)]
            shared = sum(other.units[left] == other.units[right] for other in self._whole.varying)
            parts.append((left, right, (left != right) * size * count / (2 * _PAIRS * shared)))
        left, right, weights = map(np.concatenate, zip(*parts, strict=True))
        whole_units, shape = self._whole.varying[self._larger].units, (count, count, 2)
        ends = np.sort(self._row_of[[left, right]], axis=0)
        codes = np.ravel_multi_index((*ends, whole_units[left] == whole_units[right]), shape)
        distinct, places = np.unique(codes[weights > 0], return_inverse=True)
        (left, right, same_unit), (_, units, columns) = (
            np.unravel_index(distinct, shape),
            self._many,
        )
        products = (columns[left, :, None] * columns[right, None]).reshape(-1, self.block**2)
        own = _sparse_rows(
            products * same_unit[:, None],
            units[left, None] * self.block**2 + np.arange(self.block**2),
            self.eliminated * self.block,
        )
        return left, right, np.bincount(places, weights[weights > 0]).astype(float), own

    def _tilted(self, centre: Array, sd: Array, sites: Sites) -> _Tilted:
        """Use Gauss-Hermite quadrature about each predictor's `centre`."""
        design = self.design
        predictor = sd * _NODES[:, None, None]
        predictor += centre
        log_ratio = sites.precision / 2 * predictor
        log_ratio += design.outcome - sites.shift
        log_ratio *= predictor
        predictor += design.offset
        cumulant = np.exp(np.minimum(predictor, 200, out=predictor), out=predictor)
        if design.family == "binomial":
            np.log(np.add(cumulant, 1, out=cumulant), out=cumulant)
        log_ratio -= np.multiply(cumulant, design.size, out=cumulant)
        log_ratio -= (top := log_ratio.max(axis=0))
        sums = _MOMENTS @ np.exp(log_ratio, out=log_ratio).reshape(len(_NODES), -1)
        mean, square, cube, fourth = (sums[1:] / sums[0]).reshape(-1, *sd.shape)
        variance = square - mean * mean
        third = cube - mean * (3 * variance + mean * mean)
        return _Tilted(
            (np.log(sums[0]).reshape(sd.shape) + top) @ self._row_copies,
            mean,
            np.maximum(variance, 0.1),
            third,
            fourth - 4 * mean * third - 3 * square * square + 2 * (mean * mean) ** 2,
        )

    def _solved(self, sds: Array, sites: Sites) -> _Normal:
        """Solve the mixed model equations (Henderson 1975) by block elimination."""
        flat = _applied(self._precisions, sites.precision)
        shift, log_mass = _applied(self._shifts, sites.shift), np.zeros(len(sds))
        if self.design.family == "normal":  # its sites are for a residual SD of 1
            outcome, precision = self._whole.outcome, sds[:, -1:] ** -2
            flat, shift = flat * precision, shift * precision
            log_mass += (len(outcome) * np.log(precision) - outcome @ outcome * precision)[:, 0] / 2
        diagonal, cross, dense = self._parts(flat)
        prior = np.full((len(sds), self.eliminated + self.dense), COEFFICIENT_SD**-2)
        prior[:, : -self.width] = (sds**-2.0).take(self._sd_of_effect, axis=1)

        identity = np.eye(self.block)
        diagonal = diagonal + prior[:, None, None, : self.block] * identity
        stack = diagonal.reshape(-1, self.block, self.block)
        inverse, log_determinants = solved(stack, np.broadcast_to(identity, stack.shape))
        inverse = np.ascontiguousarray(inverse).reshape(diagonal.shape)
        regression = _by_blocks(inverse, cross).reshape(len(sds), self.eliminated, self.dense)
        counted = (cross * self._copies[:, None, None]).reshape(len(flat), -1, self.dense)
        schur = dense - counted.mT @ regression
        schur.reshape(len(sds), -1)[:, :: self.dense + 1] += prior[:, self.eliminated :]
        roots = np.linalg.cholesky(schur)
        inverse_root = np.array([lapack.dtrtri(root.T)[0].T for root in roots])

        own, rest = shift[:, None, : self.eliminated], shift[:, None, self.eliminated :]
        rest = rest - own * self._effect_copies[: self.eliminated] @ regression
        rest = rest @ inverse_root.mT @ inverse_root
        own = _by_blocks(inverse, own.reshape(len(own), -1, self.block, 1)).reshape(len(sds), -1)
        mean = np.hstack([own - (regression @ rest.mT)[..., 0], rest[:, 0]])
        log_mass += (mean * shift + np.log(prior)) @ self._effect_copies / 2
        log_mass -= log_determinants.reshape(len(sds), -1) @ self._copies / 2
        log_mass -= np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return _Normal(log_mass, mean, inverse, regression, inverse_root)

    def _predictor_covariances(self, normal: _Normal) -> tuple[Array, Array]:
        """Return each row's variance, and each unknown's covariance with the effect, per SD."""
        dense = normal.inverse_root.mT @ normal.inverse_root
        cross = normal.regression @ -dense
        shape = len(dense), -1, self.block, self.dense
        own = np.vecdot(
            cross.reshape(shape)[:, :, :, None], normal.regression.reshape(shape)[:, :, None]
        )
        parts = normal.inverse_blocks - own, 2 * cross, dense
        flat = np.hstack([each.reshape(len(dense), -1) for each in parts])
        effect = self.dense - self.width
        with_effect = np.hstack([cross[..., effect], dense[:, effect]])
        variance = np.maximum(_applied(self._products, flat), 1e-12)
        return variance, with_effect / np.sqrt(dense[:, effect, effect, None])

    def _conditional(self, normal: _Normal) -> Conditional:
        root, none = (
            normal.inverse_root[:, -self.width :, -self.width :],
            np.zeros(len(normal.mean)),
        )
        return Conditional(
            normal.log_mass, normal.mean[:, -self.width :], root.mT @ root, none, none
        )


def _applied(matrix: sparse.sparray, vectors: Array) -> Array:
    """Multiply each node's vector by a sparse matrix."""
    return np.ascontiguousarray((matrix @ vectors.T).T)


def _by_blocks(small: Array, wide: Array) -> Array:
    """Return `small @ wide`, which NumPy is slow at if the blocks are single numbers."""
    return small * wide if small.shape[-1] == 1 else small @ wide


def _sparse_rows(values: Array, places: Indices, width: int) -> sparse.csr_array:
    starts = np.arange(len(values) + 1) * values.shape[1]
    matrix = sparse.csr_array((values.flatten(), places.flatten(), starts), (len(values), width))
    matrix.eliminate_zeros()
    return matrix
