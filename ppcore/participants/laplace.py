"""Fit a binomial or Poisson mixed model at many values of its SDs at once.

Participants' effects are integrated by adaptive Gauss-Hermite quadrature (Liu and Pierce 1994), and
the coefficients by Laplace's method (Tierney and Kadane 1986).
Arrays have one row for each such *node*.
"""

import itertools
import math
import operator
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from ppcore.numerics import Array, Indices, blocks
from ppcore.participants.design import Design
from ppcore.participants.newton import NormalPrior, Quadratic, maximised, shortening
from ppcore.participants.small_systems import solved

_WORKING_SIZE = 60_000  # numbers in one array, so that it stays in the processor's cache


class Patterns(NamedTuple):
    """A design's rows, merged within participants, and alike participants counted together.

    If everyone has `depth` rows, all first rows come first, then all second rows, which is quickest
    to add up. Otherwise `depth` is 0, and each participant's rows run on from their `starts`.
    """

    binomial: bool
    outcome: Array
    size: Array
    columns: Array
    slopes: Array
    person: Indices
    starts: Indices
    depth: int
    copies: Array
    offset: float
    prior: NormalPrior

    def summed(self, values: Array) -> Array:
        """Add up each participant's rows, which lie along the last axis."""
        if self.depth == 1:
            return values
        if self.depth:
            return values.reshape(*values.shape[:-1], self.depth, len(self.starts)).sum(axis=-2)
        return np.add.reduceat(values, self.starts, axis=-1)

    def spread(self, values: Array) -> Array:
        """Give each row its participant's value."""
        if self.depth == 1:
            return values
        if self.depth:
            return np.concatenate([values] * self.depth, axis=-1)
        return values.take(self.person, -1)


class Fits(NamedTuple):
    """`log_mass` is the likelihood with the free coefficients integrated over their priors."""

    coefficients: Array
    modes: Array
    precision: Array
    log_mass: Array


def _runs(table: Array, units: Array | float = 0.0) -> tuple[Indices, Indices]:
    """Return an order that puts a table's equal columns together, and where each run starts.

    It is sorted by `units`, and within them by a hash, which is quicker than by every row in turn.
    """
    key = np.zeros(table.shape[1])
    for row in table:
        key = (key + row) * (math.pi / 4)
    order = np.argsort(units + (key - key.min()) / (2 * np.ptp(key) or 1))
    changes = np.zeros(len(order), dtype=bool)
    changes[0] = True
    for row in table:
        ordered = row.take(order)
        changes[1:] |= ordered[1:] != ordered[:-1]
    return order, np.flatnonzero(changes)


def patterns_of(design: Design, most_people: int | None = None) -> Patterns:
    """`most_people` keeps only that many, evenly spread."""
    count, width = design.columns.shape
    units, slopes = np.zeros(count, dtype=np.intp), np.empty((count, 0))
    if design.varying:
        _, units, slopes = design.varying[0]
    table = np.array([units, *design.columns.T, *slopes.T, design.outcome, design.size])
    if most_people:
        table = table[:, units % -(-(units.max() + 1) // most_people) == 0]
    order, starts = _runs(table[:-2], table[0])
    totals = np.add.reduceat(table[-2:].take(order, axis=1), starts, axis=1)
    table = table.take(order[starts], axis=1)
    table[-2:] = totals
    lengths = np.unique(table[0], return_counts=True)[1]
    copies, depth = np.ones(len(lengths)), 0
    if design.varying and (lengths == lengths[0]).all() and lengths[0] <= 8:
        depth = int(lengths[0])
        by_person = table.reshape(len(table), -1, depth).swapaxes(1, 2)
        order, starts = _runs(by_person[1:].reshape(-1, len(lengths)))
        copies = np.diff(starts, append=len(lengths)).astype(float)
        table = by_person.take(order[starts], axis=2).reshape(len(table), -1)
        lengths = lengths[: len(starts)]
    people = np.arange(len(lengths))
    return Patterns(
        design.family == "binomial",
        table[-2],
        table[-1],
        table[1 : 1 + width],
        table[1 + width : -2],
        np.tile(people, depth) if depth else np.repeat(people, lengths),
        np.cumsum(lengths) - lengths,
        depth,
        copies,
        design.offset,
        NormalPrior.wide(design),
    )


def fit_nodes(
    data: Patterns, sds: Array, start: Array, modes: Array, points: int, fixed: int = 0
) -> Fits:
    """Maximise over the coefficients after the first `fixed`, from `start` and `modes`.

    `sds` has shape (nodes, slopes), and `modes` (nodes, slopes, participants) in units of those
    SDs. `points` is the size of the quadrature in each dimension; 1 is Laplace's method.
    """
    parts = [
        _fit_block(data, sds[block], start[block], modes[block].copy(), points, fixed)
        for block in _blocks(data, len(sds))
    ]
    return Fits(*map(np.concatenate, zip(*parts, strict=True)))


def _blocks(data: Patterns, nodes: int) -> list[slice]:
    return blocks(nodes, max(_WORKING_SIZE // (2 * data.columns.size), 1))


def first_guess(data: Patterns, sds: Array) -> tuple[Array, Array]:
    """Return coefficients and modes from the model made linear at each row's own log odds or rate.

    That is how `glm` starts (McCullagh and Nelder 1989).
    """
    hits, misses = data.outcome + 0.5, data.size - data.outcome + 0.5
    rough, parts = np.log(hits / (misses if data.binomial else data.size)), []
    for block in _blocks(data, len(sds)):
        some = sds[block]
        beta, modes = np.zeros((len(some), len(data.columns))), np.zeros((*some.shape, 1))
        local = _Local(data, some, beta, modes.repeat(len(data.copies), axis=2), 0, rough)
        pull = local.gradient + data.prior.precision @ data.prior.mean
        beta = solved(local.precision + data.prior.precision, pull[..., None])[0][..., 0]
        parts.append((beta, local.stacked(local.following(beta))))
    beta, modes = map(np.concatenate, zip(*parts, strict=True))
    return beta, modes


def _fit_block(
    data: Patterns, sds: Array, start: Array, modes: Array, points: int, fixed: int
) -> Fits:
    integrating = points == 1

    def near(nodes: Indices, beta: Array) -> Quadratic:
        nonlocal integrating
        local = _Local(data, sds[nodes], beta, modes[nodes], fixed)

        def taken(step: Array) -> Array:
            shift, move = local.moves(step)
            modes[nodes] += move
            return shift

        # Joint Newton steps are cheap, so quadrature waits until they have come close.
        integrating = integrating or local.is_close()
        value, gradient = local.integrated(points) if integrating else (None, local.gradient)
        unsettled = local.unsettled * (1 if points == 1 else 0.02 / len(data.copies))
        return Quadratic(value, gradient, local.precision, unsettled, taken)

    beta, precision, log_mass = maximised(near, data.prior, start, fixed, points > 1)
    return Fits(beta, modes, precision, log_mass)


def each_participant(
    hits: Array, trials: float, sds: Array, predictors: Array, points: int
) -> Array:
    """Integrate out the intercept of a participant with one row, at pairs of SD and predictor.

    Return the log likelihood, the curvature that `fit_nodes` uses, and the slopes of those two in
    the predictor. The shape is (4, pairs, hits).
    """
    ones, people = np.ones((1, len(hits))), np.arange(len(hits))
    flat = NormalPrior(np.zeros(1), np.zeros((1, 1)))
    data = Patterns(True, hits, trials * ones[0], ones, ones, people, people, 1, ones[0], 0, flat)
    sd, beta = sds[:, None], predictors[:, None]
    # A mode is near the normal approximation's, and at most `sd` times the residual from 0.
    weight = (hits + 0.5) * (trials - hits + 0.5) / (trials + 1)
    guess = weight * (np.log((hits + 0.5) / (trials - hits + 0.5)) - beta) / (1 + weight * sd**2)
    modes = (sd * np.clip(guess, hits - trials, hits))[:, None]
    modes, parts = fit_nodes(data, sd, beta, modes, 1, fixed=1).modes, []
    for block in _blocks(data, len(sd)):
        local = _Local(data, sd[block], beta[block], modes[block], 0)
        value, slope = local.by_quadrature(points)
        kept = (
            local.factor[0][0] ** -2
        )  # the share of a change in the predictor that the mode keeps
        curvature = local.weight * kept
        parts.append([value, curvature, slope, -curvature * kept**2 * np.tanh(local.predictor / 2)])
    return np.concatenate(parts, axis=1)


def _terms(data: Patterns, predictor: Array) -> tuple[Array, Array]:
    """Return each row's log likelihood and expected outcome."""
    odds = np.exp(np.minimum(predictor, 200))
    if not data.binomial:
        expected = data.size * odds
        return data.outcome * predictor - expected, expected
    total = 1 + odds
    return data.outcome * predictor - data.size * np.log(total), data.size * odds / total


@cache
def _rule(points: int, dimensions: int) -> tuple[Array, Array]:
    """Gauss-Hermite nodes and log weights for ∫ f(x) dx / √(2π), without the far corners."""
    x, weight = np.polynomial.hermite_e.hermegauss(points)
    picks = np.array(list(itertools.product(range(points), repeat=dimensions)), dtype=np.intp)
    log_weights = np.log(weight / weight.sum())[picks].sum(axis=1)
    keep = log_weights > -16
    return x[picks[keep]].T, (log_weights + 0.5 * (x[picks] ** 2).sum(axis=1))[keep]


class _Local:
    """The model's quadratic approximation at one point, with participants' effects eliminated.

    There are at most two effects for each participant, so their Cholesky factor is written out.
    With `around`, the rows' likelihoods are approximated at those predictors instead.
    """

    def __init__(
        self,
        data: Patterns,
        sds: Array,
        beta: Array,
        modes: Array,
        fixed: int,
        around: Array | None = None,
    ) -> None:
        self.data, self.modes, self.free = data, modes, data.columns[fixed:]
        self.loadings = [sds[:, k, None] * slope for k, slope in enumerate(data.slopes)]
        self.base = beta @ data.columns + data.offset
        self.predictor = self.base + self._of_people(list(modes.swapaxes(0, 1)))
        at = self.predictor if around is None else np.broadcast_to(around, self.base.shape)
        odds = np.exp(np.minimum(at, 200))
        chance = odds / (1 + odds) if data.binomial else odds
        expected = data.size * chance
        self.weight = weight = expected / (1 + odds) if data.binomial else expected
        residual = data.outcome - expected
        if around is not None:
            residual += weight * (around - self.predictor)

        self.factor: list[list[Array]] = []
        self.scores: list[Array] = []
        self.links: list[Array] = []
        for k, loading in enumerate(self.loadings):
            weighted = weight * loading
            square = 1 + data.summed(weighted * loading)
            score = data.summed(residual * loading) - modes[:, k]
            link = data.summed(weighted[:, None] * self.free)
            row = []
            if k:
                row = [cross := data.summed(weighted * self.loadings[0]) / self.factor[0][0]]
                square, score = square - cross**2, score - cross * self.scores[0]
                link = link - cross[:, None] * self.links[0]
            self.factor.append([*row, root := np.sqrt(np.maximum(square, 1))])
            self.scores.append(score / root)
            self.links.append(link / root[:, None])

        self.copies = data.spread(data.copies)
        self.precision = (weight * self.copies)[:, None] * self.free @ self.free.T
        self.gradient = (residual * self.copies) @ self.free.T
        self.unsettled = np.zeros(len(beta))
        for score, link in zip(self.scores, self.links, strict=True):
            counted = link * data.copies
            self.precision -= counted @ link.swapaxes(1, 2)
            self.gradient -= (counted @ score[..., None])[..., 0]
            self.unsettled += 0.5 * score**2 @ data.copies

    def is_close(self) -> bool:
        return bool(self.unsettled.max() < 0.02 * self.data.copies.sum())

    def _of_people(self, effects: list[Array]) -> Array | float:
        pairs = zip(self.loadings, effects, strict=True)
        terms = [loading * self.data.spread(effect) for loading, effect in pairs]
        return reduce(operator.iadd, terms) if terms else 0.0

    def _unwhitened(self, values: list[Array]) -> list[Array]:
        if len(values) < 2:
            return [value / self.factor[0][0] for value in values]
        second = values[1] / self.factor[1][1]
        return [(values[0] - self.factor[1][0] * second) / self.factor[0][0], second]

    def following(self, step: Array) -> list[Array]:
        """Return the Newton step in each effect's modes that goes with one in the coefficients."""
        pairs = zip(self.scores, self.links, strict=True)
        return self._unwhitened([score - (step[:, None] @ link)[:, 0] for score, link in pairs])

    def stacked(self, moves: list[Array]) -> Array:
        return np.stack(moves, axis=1) if moves else np.zeros(self.modes.shape)

    def moves(self, step: Array) -> tuple[Array, Array]:
        """Return the step in the coefficients and in the modes, shortened if it is too long."""
        moves = self.following(step)
        fraction = shortening(step @ self.free + self._of_people(moves))
        return step * fraction, self.stacked(moves) * fraction[..., None]

    def integrated(self, points: int) -> tuple[Array, Array]:
        """Return the log likelihood with participants integrated out, and its gradient."""
        data = self.data
        if points == 1:
            log_likelihood = _terms(data, self.predictor)[0] @ self.copies
            penalty = 0.5 * (self.modes**2).sum(axis=1) - self._log_volume()
            return log_likelihood - penalty @ data.copies + self.unsettled, self.gradient
        log_likelihoods, residuals = self.by_quadrature(points)
        return log_likelihoods @ data.copies, (residuals * self.copies) @ self.free.T

    def _log_volume(self) -> Array | float:
        return -sum(np.log(row[-1]) for row in self.factor)

    def by_quadrature(self, points: int) -> tuple[Array, Array]:
        """Return each participant's log likelihood, and each row's expected residual."""
        data = self.data
        nodes, log_weights = _rule(points, len(self.loadings))
        top = np.full(self.scores[0].shape, -np.inf)
        total, expected = np.zeros(top.shape), np.zeros(self.base.shape)
        for part in blocks(len(log_weights), max(_WORKING_SIZE // 2 // self.base.size, 1)):
            log_terms, outcomes = self._at(nodes[:, part, None, None])
            log_terms += log_weights[part, None, None]
            top, before = np.maximum(top, log_terms.max(axis=0)), top
            mass, rescaled = np.exp(log_terms - top), np.exp(before - top)
            total = total * rescaled + mass.sum(axis=0)
            expected = expected * data.spread(rescaled) + (data.spread(mass) * outcomes).sum(axis=0)
        return np.log(total) + top + self._log_volume(), data.outcome - expected / data.spread(
            total
        )

    def _at(self, nodes: Array) -> tuple[Array, Array]:
        """Return participants' log densities and rows' expected outcomes at quadrature nodes."""
        offsets = [score + x for score, x in zip(self.scores, nodes, strict=True)]
        effects = [self.modes[:, k] + each for k, each in enumerate(self._unwhitened(offsets))]
        log_terms, expected = _terms(self.data, self.base + self._of_people(effects))
        log_terms = self.data.summed(log_terms)
        for effect in effects:
            log_terms -= 0.5 * effect**2
        return log_terms, expected
