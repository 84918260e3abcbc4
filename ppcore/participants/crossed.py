"""Reduce a model of people crossed with items to the likelihood of its effect, with no MCMC.

There are up to nine SDs, too many for a lattice, so they are integrated by importance sampling at
fixed Sobol' points (Owen 2013, chapters 9 and 17). The same data always give the same answer.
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

_NODES = 256
_MOST_NODES = 4096
_FEWEST_EFFECTIVE_NODES = 100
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
    covariances: Array

    def draws(self, count: int, rng: np.random.Generator) -> Parameters:
        """Sample the approximate posterior, under a wide prior on the effect."""
        picks = rng.choice(len(self.weights), count, p=self.weights)
        noise = rng.normal(size=(count, self.means.shape[1], 1))
        errors = np.linalg.cholesky(self.covariances[picks]) @ noise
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
    sds, fits, log_weights = _weighted_fits(model)
    means, covariances = np.array([f.mean for f in fits]), np.array([f.covariance for f in fits])
    centres, ses = means[:, 0], np.sqrt(covariances[:, 0, 0])
    skewness, uncorrected = np.array([f.skewness for f in fits]), softmax(log_weights) @ ses
    if model.design.family != "normal":
        log_weights = log_weights + _corrections(model, sds, fits[0].sites)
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
    return CrossedReduction(table, model.design, sds, weights, means, covariances)


def _weighted_fits(model: CrossedModel) -> tuple[Array, list[Conditional], Array]:
    """Return the nodes' SDs, fits and log weights. Nodes double until enough of them count."""
    from scipy.stats import qmc

    proposals, sites = _proposals(model)
    sequence = qmc.Sobol(len(proposals), rng=0)
    sds, log_weights = np.empty((0, len(proposals))), np.empty(0)
    fits: list[Conditional] = []
    while not fits or _effective(log_weights) < _FEWEST_EFFECTIVE_NODES:
        if len(fits) >= _MOST_NODES:
            raise ArithmeticError("A few nodes have all the weight.")
        points = sequence.random(len(fits) or _NODES).T
        nodes, log_ratios = np.stack(
            [each.at(row) for each, row in zip(proposals, points, strict=True)], axis=-1
        )
        # A node's own sites are dropped, since they are as long as the data.
        new = [model.fit(node, sites)._replace(sites=sites) for node in nodes]
        fits, sds = fits + new, np.vstack([sds, nodes])
        log_weights = np.r_[log_weights, log_ratios.sum(axis=1) + [f.log_mass for f in new]]
    return sds, fits, log_weights


def _effective(log_weights: Array) -> float:
    """Return how many equally weighted nodes these are worth (Kish 1965)."""
    return float(1 / (softmax(log_weights) ** 2).sum())


def _corrections(model: CrossedModel, sds: Array, sites: Sites) -> Array:
    """The correction is costly but smooth in the SDs, so a quadratic is fitted to the first few."""
    places = np.arcsinh(sds)
    terms = np.column_stack([np.ones(len(sds)), places, places**2])
    first = slice(3 * terms.shape[1])
    exact = [model.correction(node, model.fit(node, sites).sites) for node in sds[first]]
    return terms @ np.linalg.lstsq(terms[first], exact)[0]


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
    fit = model.fit(sds, model.first_sites())
    for _ in range(8):
        before, proposals = sds.copy(), []
        for place, axis in enumerate(axes):
            proposals.append(_slice(model, fit.sites, sds, place, axis))
            sds[place] = proposals[-1].at(np.array([0.5]))[0].item()
        fit = model.fit(sds, fit.sites)
        lower, upper = np.array([each.at(np.array([0.35, 0.65]))[0] for each in proposals]).T
        if ((lower < before) & (before < upper)).all():
            break
    return proposals, fit.sites


def _slice(model: CrossedModel, sites: Sites, sds: Array, place: int, axis: Axis) -> _Proposal:
    """Return one SD's tempered posterior with the others held fixed, closing in on it once."""
    varies = np.arange(len(sds)) == place
    for _ in range(2):
        log_masses = [model.log_mass(np.where(varies, sd, sds), sites) for sd in axis.sds]
        fine = axis.divided(401)
        log_values = Spline(axis.places, np.array(log_masses))(fine.places) + fine.log_prior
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
