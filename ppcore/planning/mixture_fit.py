"""Fit a mixture of normals, betas or gammas to a prior of any shape.

A part has a centre and a width on the analysis scale, whatever its family. The fit minimises the
Hellinger distance (Beran 1977) over bins that reach far into both tails, so it follows a sharp peak
and heavy tails at once. Parts are added one at a time, as in Li and Barron (1999).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, expit, gammainc, ndtr, softmax

from ppcore.distributions.scales import LOG
from ppcore.distributions.tabulated import Tabulated
from ppcore.numerics import Array

MOST_PARTS = 8
CLOSE_ENOUGH = 0.002  # in every cumulative probability
_SAME_SHAPE = 3e-4  # twice the squared Hellinger distance, which also sees a tail that is missed
_EDGES = np.union1d(ndtr(np.linspace(-3.7, 3.7, 26)), np.arange(1, 50) / 50)
_MASSES = np.diff(_EDGES, prepend=0, append=1)
_CHECKED = (np.arange(500) + 0.5) / 500
_STEP = 1e-5  # of numerical derivatives


class Kind(NamedTuple):
    """A family of parts: its two usual parameters from a centre and a width, and its CDF."""

    parameters: Callable[[Array, Array], tuple[Array, Array]]
    cdf: Callable[[Array, Array, Array], Array]


def _beta_cdf(x: Array, a: Array, b: Array) -> Array:
    """Work from the nearer end, since a float cannot tell proportions just under 1 apart."""
    high = x > 0
    tail = betainc(np.where(high, b, a), np.where(high, a, b), expit(-np.abs(x)))
    return np.where(high, 1 - tail, tail)


def _odds(centre: Array) -> Array:
    return np.exp(np.clip(centre, -60, 60))


NORMALS = Kind(lambda centre, width: (centre, width), lambda x, mean, sd: ndtr((x - mean) / sd))
# The variance of logit p is about 1/a + 1/b, and that of a log rate about 1/shape.
BETAS = Kind(
    lambda centre, width: ((1 + _odds(centre)) / width**2, (1 + _odds(-centre)) / width**2),
    _beta_cdf,
)
GAMMAS = Kind(
    lambda centre, width: (width**-2, _odds(-centre) / width**2),
    lambda x, shape, rate: gammainc(shape, rate * LOG.to_display(x)),
)


class Mixture(NamedTuple):
    """`parts` holds a weight and the family's two parameters for each, the heaviest first."""

    kind: Kind
    parts: tuple[tuple[float, float, float], ...]

    def cdf(self, effect: Array) -> Array:
        """Evaluate the CDF on the analysis scale."""
        weights, first, second = np.array(self.parts).T
        return self.kind.cdf(effect[:, None], first, second) @ weights


def fit_mixture(prior: Tabulated, kind: Kind) -> Mixture:
    """Return the first mixture that is close enough, with only the digits that matter."""
    search = _Search(prior, kind)
    parts = search.refined(np.zeros((3, 1)))
    while parts.shape[1] < MOST_PARTS and not search.is_close(parts):
        parts = min(map(search.refined, search.with_another(parts)), key=search.distance)
    return search.mixture(parts)


class _Search:
    """Parts are columns of a log weight, a centre and a log width, in units of the prior's core."""

    def __init__(self, prior: Tabulated, kind: Kind) -> None:
        (self.centre,), (self.width,) = prior.landmarks()
        self.kind, self.edges, self.checked = kind, prior.quantile(_EDGES), prior.quantile(_CHECKED)

    def _parameters(self, centres: Array, log_widths: Array) -> tuple[Array, Array]:
        widths = self.width * np.exp(np.clip(log_widths, -14, 14))
        return self.kind.parameters(self.centre + self.width * centres, widths)

    def _binned(self, centres: Array, log_widths: Array) -> Array:
        """Return each part's mass in each bin, with shape (bins, parts)."""
        below = np.zeros((len(_EDGES) + 2, len(centres)))
        below[1:-1] = self.kind.cdf(self.edges[:, None], *self._parameters(centres, log_widths))
        below[-1] = 1
        return np.maximum(np.nan_to_num(below[1:] - below[:-1]), 0)

    def _masses(self, parts: Array) -> Array:
        return self._binned(parts[1], parts[2]) @ softmax(parts[0])

    def distance(self, parts: Array) -> float:
        return float(_distance(self._masses(parts)))

    def is_close(self, parts: Array) -> bool:
        if self.distance(parts) > _SAME_SHAPE:
            return False
        gap = np.abs(self.mixture(parts).cdf(self.checked) - _CHECKED).max()
        return bool(gap < 0.9 * CLOSE_ENOUGH)

    def with_another(self, parts: Array) -> list[Array]:
        """Return two starts: the best of many new parts, and the heaviest part split in two."""
        places = (self.edges - self.centre) / self.width
        spans = [(places[:-k:3], places[k::3]) for k in (3, 10, 30, len(places) - 1)]
        low, high = (np.concatenate(ends) for ends in zip(*spans, strict=True))
        centres, log_widths = (low + high) / 2, np.log((high - low) / 3 + 1e-9)
        shares = np.array([0.002, 0.01, 0.05, 0.2])[:, None, None]
        mixed = (1 - shares) * self._masses(parts) + shares * self._binned(centres, log_widths).T
        share, best = np.unravel_index(_distance(mixed).argmin(), mixed.shape[:2])
        log_weight = np.log(shares[share, 0, 0] * np.exp(parts[0]).sum())
        added = np.column_stack([parts, [log_weight, centres[best], log_widths[best]]])
        heaviest = parts[0].argmax()
        split = np.column_stack([parts, parts[:, heaviest]])
        shift = 0.3 * np.exp(parts[2, heaviest])
        split[:, [heaviest, -1]] += [[-math.log(2)] * 2, [-shift, shift], [-0.2, 0.2]]
        return [added, split]

    def refined(self, parts: Array) -> Array:
        """Levenberg-Marquardt on the square roots of the bins' masses."""
        damping, distance = 1e-3, self.distance(parts)
        for _ in range(30):
            slopes, misses = self._linearised(parts)
            curvature, gradient = slopes.T @ slopes, slopes.T @ misses
            scaling = np.diag(np.diag(curvature) + 1e-6)
            for _ in range(8):
                step = np.linalg.solve(curvature + damping * scaling, -gradient).reshape(3, -1)
                step /= max(np.abs(step[::2]).max(), 1)
                if (closer := self.distance(parts + step)) < distance:
                    break
                damping *= 6
            else:
                break
            parts, damping = parts + step, max(damping / 5, 1e-9)
            if closer > 0.98 * distance or closer < 1e-12:
                break
            distance = closer
        return parts

    def _linearised(self, parts: Array) -> tuple[Array, Array]:
        log_weights, centres, log_widths = parts
        weights, nudge = softmax(log_weights), _STEP * np.exp(log_widths)
        each, moved, widened = np.hsplit(
            self._binned(
                np.concatenate([centres, centres + nudge, centres]),
                np.concatenate([log_widths, log_widths, log_widths + _STEP]),
            ),
            3,
        )
        masses = each @ weights + 1e-12
        changes = each - masses[:, None], (moved - each) / nudge, (widened - each) / _STEP
        slopes = np.hstack([weights * change for change in changes])
        return slopes / (2 * np.sqrt(masses))[:, None], np.sqrt(masses) - np.sqrt(_MASSES)

    def mixture(self, parts: Array) -> Mixture:
        parts = parts[:, np.argsort(-parts[0])]
        weights = softmax(parts[0]).round(4)
        weights[0] = round(1 - weights[1:].sum(), 4)
        widths = self.width * np.exp(parts[2])
        # A narrow part needs more digits, to keep its place to a thousandth of its width.
        places = np.abs(self.centre + self.width * parts[1]) if self.kind is NORMALS else 1.0
        digits = 4 + np.ceil(np.log10(np.maximum(places / widths, 1))).astype(int)
        first, second = self._parameters(parts[1], parts[2])
        if self.kind is NORMALS:
            first = np.where(np.abs(first) < 1e-5 * widths, 0, first)
        rows = zip(weights.tolist(), first, second, digits, strict=True)
        rounded = ((w, float(f"{a:.{k}g}"), float(f"{b:.{k}g}")) for w, a, b, k in rows if w)
        return Mixture(self.kind, tuple(rounded))


def _distance(masses: Array) -> Array:
    return ((np.sqrt(masses) - np.sqrt(_MASSES)) ** 2).sum(axis=-1)
