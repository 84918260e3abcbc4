"""Reduce a model of people crossed with items to the likelihood of its effect, with no MCMC.

There are up to nine SDs, too many for a lattice, so they are integrated by importance sampling at
fixed Sobol' points (Owen 2013, chapters 9 and 17). The same data always give the same answer.

Expectation propagation is costly, and what it changes is smooth in the SDs. So every node is fitted
under shared sites, some are fitted in full, and the difference is interpolated.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln, polygamma, softmax

from ppcore.numerics import Array, log_sum
from ppcore.numerics.splines import Spline
from ppcore.participants.curves import Tabulation, tabulated
from ppcore.participants.design import COEFFICIENT_SD, INTERCEPT_SCALE, Design, Parameters
from ppcore.participants.expectation_propagation import Conditional, CrossedModel, Sites
from ppcore.participants.lattice import Axis
from ppcore.participants.mixed import TOO_EXTREME, NeedsSamplingError, extreme_cells
from ppcore.participants.scattered import farthest, interpolated, quadratic_terms

_NODES = 256
_MOST_NODES = 4096
_FEWEST_EFFECTIVE_NODES = 100
_FEWEST_IN_FULL = 32
_MOST_ERROR = 0.1  # of a left-out node's log mass, which keeps the effect to 0.01 SD
_TEMPERING = 0.6  # the proposal is the SDs' posterior to this power, so that its tails are longer
_MOST_SKEWNESS = 0.3
_MOST_CORRECTION = 0.06  # the share by which the correction may change the effect's SE
_MOST_PRODUCTS = 2e7  # numbers held in memory


class CrossedReduction(NamedTuple):
    """The effect's log likelihood, and the weighted fits at each row of `sds`."""

    table: Tabulation
    design: Design
    sds: Array
    weights: Array
    means: Array
    roots: Array  # the Cholesky factors of the covariances

    def draws(self, count: int, rng: np.random.Generator) -> Parameters:
        """Sample the approximate posterior, under a wide prior on the effect."""
        picks = rng.choice(len(self.weights), count, p=self.weights)
        noise = rng.normal(size=(count, self.means.shape[1], 1))
        errors = self.roots[picks] @ noise
        varying = sum(len(each.scales) for each in self.design.varying)
        sds, residual = np.hsplit(self.sds[picks], [varying])
        cells = len(self.design.cell_names)
        return Parameters(self.means[picks] + errors[..., 0], sds, np.tile(residual, cells))


def reduce_crossed(design: Design) -> CrossedReduction:
    """Raise `NeedsSamplingError` for a model that this method cannot do accurately."""
    if design.family != "normal" and extreme_cells(design):
        raise NeedsSamplingError("items are modelled, and a cell has all hits or none")
    _check_size(design)
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            return _reduced(CrossedModel(design))
    except (ArithmeticError, np.linalg.LinAlgError):
        raise NeedsSamplingError(TOO_EXTREME) from None


def _check_size(design: Design) -> None:
    width = design.columns.shape[1]
    in_a_row = width + sum(len(each.scales) for each in design.varying)
    *fewer, more = sorted(each.size for each in design.varying)
    dense = sum(fewer) + width
    if max(len(design.outcome) * in_a_row**2, (more + dense) * dense**2 / 25) > _MOST_PRODUCTS:
        raise NeedsSamplingError("the model is too large for the quick method")


def _reduced(model: CrossedModel) -> CrossedReduction:
    sds, (log_weights, means, roots, skewness, correction) = _weighted_fits(model)
    centres, ses = means[:, 0], roots[:, 0, 0]
    uncorrected, log_weights = softmax(log_weights) @ ses, log_weights + correction
    weights = softmax(log_weights)
    se = weights @ ses
    if (
        weights @ np.abs(skewness) > _MOST_SKEWNESS
        or abs(se / uncorrected - 1) > _MOST_CORRECTION
        or _effective(log_weights) < _FEWEST_EFFECTIVE_NODES / 2
    ):
        raise ArithmeticError("The posterior is far from normal, even given the SDs.")
    effects = weights @ centres + se * 2 * np.sinh(np.arange(-30, 31) / 10)
    log_densities = _log_gamma((effects[:, None] - centres) / ses, skewness) - np.log(ses)
    curve = log_sum(log_densities + log_weights) + (effects / COEFFICIENT_SD) ** 2 / 2
    table = tabulated(model.design, effects[None], curve[None])[0]
    return CrossedReduction(table, model.design, sds, weights, means, roots)


class _Fits(NamedTuple):
    """As `Conditional`, with the covariances' Cholesky factors, which can be interpolated."""

    log_mass: Array
    mean: Array
    root: Array
    skewness: Array
    correction: Array


def _weighted_fits(model: CrossedModel) -> tuple[Array, _Fits]:
    """Return the nodes' SDs, and fits whose masses are weights. Nodes double until enough count."""
    from scipy.stats import qmc

    proposals, sites = _proposals(model)
    sequence, parts = qmc.Sobol(len(proposals), rng=0), list[tuple[Array, ...]]()
    while sequence.num_generated < _MOST_NODES:
        points = sequence.random(sequence.num_generated or _NODES).T
        nodes, log_ratios = np.stack(
            [each.at(row) for each, row in zip(proposals, points, strict=True)], axis=-1
        )
        parts.append((nodes, *_fits(model, nodes, sites, log_ratios.sum(axis=1))))
        sds, *fits = map(np.concatenate, zip(*parts, strict=True))
        if _effective(fits[0]) >= _FEWEST_EFFECTIVE_NODES:
            return sds, _Fits(*fits)
    raise ArithmeticError("A few nodes have all the weight.")


def _fits(model: CrossedModel, sds: Array, sites: Sites, log_ratios: Array) -> _Fits:
    table = _columns(model.held(sds, sites))
    if model.design.family != "normal":
        table += _differences(model, sds, sites, table, log_ratios)
    width = model.width
    means, roots = np.hsplit(table[:, 1:-2], [width])
    return _Fits(table[:, 0] + log_ratios, means, roots.reshape(-1, width, width), *table.T[-2:])


def _columns(fits: Conditional) -> Array:
    roots = np.linalg.cholesky(fits.covariance).reshape(len(fits.mean), -1)
    return np.column_stack([fits.log_mass, fits.mean, roots, fits.skewness, fits.correction])


def _differences(
    model: CrossedModel, sds: Array, sites: Sites, held: Array, log_ratios: Array
) -> Array:
    """Return what full fits add to `held`. Their number doubles until they predict each other."""
    places = np.arcsinh(sds)
    count = max(_FEWEST_IN_FULL, 3 * quadratic_terms(places).shape[1] // 2)
    done = farthest(places, np.empty(0, np.intp), count)
    gaps = _columns(model.fit(sds[done], sites, corrected=True)) - held[done]
    differences, errors = interpolated(places, done, gaps)
    correction = differences[:, -1]  # it is costlier still, so only these first fits have it
    while len(done) < len(sds):
        weights = softmax((held[:, 0] + log_ratios)[done] + gaps[:, 0])
        if weights @ errors[:, 0] ** 2 < _MOST_ERROR**2:
            break
        more = farthest(places, done, min(len(done), len(sds) - len(done)))
        done = np.r_[done, more]
        gaps = np.vstack([gaps, _columns(model.fit(sds[more], sites)) - held[more]])
        differences, errors = interpolated(places, done, gaps)
    differences[done], differences[:, -1] = gaps, correction.copy()
    return differences


def _effective(log_weights: Array) -> float:
    """Return how many equally weighted nodes these are worth (Kish 1965)."""
    return float(1 / (softmax(log_weights) ** 2).sum())


class _Proposal(NamedTuple):
    """A histogram of one SD's places, with `axis.places` as the edges of its bins."""

    axis: Axis
    masses: Array

    def at(self, points: Array) -> tuple[Array, Array]:
        """Return the SDs at these quantiles, and their log prior less their log proposal."""
        cumulative = np.r_[0, np.cumsum(self.masses)]
        drawn = self.axis._replace(places=np.interp(points, cumulative, self.axis.places))
        bins = np.searchsorted(cumulative[1:-1], points, side="right")
        return drawn.sds, drawn.log_prior - np.log(self.masses[bins])


def _proposals(model: CrossedModel) -> tuple[list[_Proposal], Sites]:
    """Cycle through the SDs, moving each to its median given the rest. Also return the sites."""
    design = model.design
    scales = [scale for each in design.varying for scale in each.scales]
    axes = [Axis.spanning(1e-6, 6 * scale, 0.05, scale) for scale in scales]
    if design.family == "normal":
        axes.append(Axis.spanning(1e-3, 6 * INTERCEPT_SCALE, 1e-3, INTERCEPT_SCALE))
    sds = np.full(len(axes), 0.5)
    sites = model.settled(sds[None], model.first_sites())[1]
    for _ in range(8):
        before, proposals = sds.copy(), []
        for place, axis in enumerate(axes):
            proposals.append(_slice(model, sites, sds, place, axis))
            sds[place] = proposals[-1].at(np.array([0.5]))[0].item()
        sites = model.settled(sds[None], sites)[1]
        lower, upper = np.array([each.at(np.array([0.35, 0.65]))[0] for each in proposals]).T
        if ((lower < before) & (before < upper)).all():
            break
    return proposals, sites


def _slice(model: CrossedModel, sites: Sites, sds: Array, place: int, axis: Axis) -> _Proposal:
    """Return one SD's tempered posterior with the others held fixed, closing in on it once."""
    varies = np.arange(len(sds)) == place
    for _ in range(2):
        log_masses = model.held(np.where(varies, axis.sds[:, None], sds), sites).log_mass
        fine = axis.divided(401)
        log_values = Spline(axis.places, log_masses)(fine.places) + fine.log_prior
        near = np.flatnonzero(log_values > log_values.max() - 25)
        kept = fine.places[max(near[0] - 2, 0) : near[-1] + 3]
        if len(kept) > 150:
            break
        axis = axis._replace(places=kept).divided(9)
    masses = softmax(_TEMPERING * (log_values[1:] + log_values[:-1]) / 2)
    return _Proposal(fine, np.maximum(masses, 1e-300))


def _log_gamma(z: Array, skewness: Array) -> Array:
    """Return the log density of a standardised log-gamma variable (Prentice 1974).

    Its shape is 1 / skewness², which gives that skewness to first order. Like a binomial or Poisson
    likelihood, it is log-concave with one exponential tail.
    """
    shape = np.clip(np.abs(skewness), 1e-3, 1) ** -2
    sd = np.sqrt(polygamma(1, shape))
    x = digamma(shape) - np.copysign(sd, skewness) * z
    return shape * x - np.exp(np.minimum(x, 200)) - gammaln(shape) + np.log(sd)
