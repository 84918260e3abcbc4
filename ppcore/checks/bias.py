"""Small-study effects and selection: sensitivity analyses for publication bias."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, expit, log_ndtr, ndtr, stdtr

from ppcore.chain import Chain
from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ppcore.measures import SE_DEPENDS_ON_RESULT
from ppcore.models.classical import least_squares, reml_tau
from ppcore.models.linear_normal import intercept_only
from ppcore.numerics import Z_95, Array, log_normal

FEWEST_STUDIES = 10
_MOST_LOG_ODDS = math.log(100)


class Egger(NamedTuple):
    """The slope of estimates on `smallness`, by REML (after Egger et al. 1997)."""

    z: float
    p_value: float


class PetPeese(NamedTuple):
    """The effect that a study with no error would find.

    PEESE is `chosen` if PET finds one (Stanley and Doucouliagos 2014).
    """

    pet: Estimate
    peese: Estimate
    chosen: str


class Selection(NamedTuple):
    """`chance` is that of a non-significant result appearing, against a significant one."""

    effect: Estimate
    tau: float
    chance: float
    p_value: float


class Funnel:
    """The studies as reported, without their weights. Too few for a verdict are refused.

    The SE of a standardised difference or a ratio of counts grows with the result, so a
    regression on it finds bias where there is none. These regress on `smallness`, the SE that is
    typical of each study's size. `classical` uses its own SE instead, as metafor does.
    """

    def __init__(self, chain: Chain, classical: bool = False) -> None:
        rows = [
            (s.likelihood.estimate, s.likelihood.se, s.size or np.nan)
            for s in chain.studies
            if s.counts
        ]
        self.estimates, self.ses, sizes = np.reshape(rows, (-1, 3)).T
        depends = chain.model.measure.name in SE_DEPENDS_ON_RESULT
        self.lacks_sizes = bool(depends and 2 * np.isnan(sizes).sum() > len(sizes))
        if chain.model.measure.name == "smd":  # two equal groups have SE² = (1 + g²/8) / size
            implied = (1 + self.estimates**2 / 8) / self.ses**2
            sizes = np.where(np.isnan(sizes), implied, sizes)
        self.smallness = self.ses
        if (known := np.isfinite(sizes)).any() and not classical:
            typical = np.median((self.ses * np.sqrt(sizes))[known]) / np.sqrt(sizes)
            self.smallness = np.where(known, typical, self.ses)

    @cached_property
    def side(self) -> int:
        """The sign of the random-effects average, which one huge null study cannot turn round."""
        variances = self.ses**2 + _tau(self.estimates, self.ses) ** 2
        return -1 if (self.estimates / variances).sum() < 0 else 1

    def why_not(self) -> str | None:
        if len(self.ses) < FEWEST_STUDIES:
            return (
                f"Tests for publication bias need {FEWEST_STUDIES} studies, and there are "
                f"{len(self.ses)}, so there is no verdict."
            )
        if min(np.ptp(each) / each.max() for each in (self.ses, self.smallness)) < 0.05:
            return (
                "The studies are all about one size, so small ones cannot be compared with large."
            )
        return None

    def _checked(self) -> None:
        if reason := self.why_not():
            raise InputError(reason)

    def egger(self) -> Egger:
        self._checked()
        design = _line(self.smallness)
        tau = reml_tau(design, self.estimates, self.ses**2)
        fit = least_squares(design, self.estimates, self.ses**2, np.array([tau]))
        z = float(fit.mean[0, 0, 1] / np.sqrt(fit.covariance[0, 0, 1, 1]))
        return Egger(z, float(2 * ndtr(-abs(z))))

    def pet_peese(self) -> PetPeese:
        self._checked()
        df, fits = len(self.ses) - 2, []
        for moderator in (self.smallness, self.smallness**2):
            fit = least_squares(
                design := _line(moderator), self.estimates, self.ses**2, np.zeros(1)
            )
            residuals = (self.estimates - fit.fitted(design)[0][:, 0]) / self.ses
            mean, variance = (each.item() for each in fit.intercept)
            fits.append(Estimate(mean, math.sqrt(max(residuals @ residuals / df, 1e-8) * variance)))
        pet, peese = fits
        found = stdtr(df, -self.side * pet.estimate / pet.se) < 0.05
        return PetPeese(pet, peese, "PEESE" if found else "PET")

    def selection(self) -> Selection:
        """Fit a step at one-sided p = .025, on the average's side, by maximum likelihood.

        The model is that of Vevea and Hedges (1995), with one step.
        """
        self._checked()
        unit = float(np.median(self.ses))
        y, se = self.side * self.estimates / unit, self.ses / unit
        misses = int((y < Z_95 * se).sum())
        if min(misses, len(y) - misses) == 0:
            raise InputError(
                "A selection model needs both significant and non-significant results."
            )
        start = [float(np.median(y)), _tau(y, se) ** 2, 0.0]
        best, lowest = _fit_selection(y, se, misses, start, free_chance=True)
        plain = _fit_selection(y, se, misses, start, free_chance=False)[1]
        free = np.flatnonzero([True, best[1] > 0, best[2] < _MOST_LOG_ODDS])  # not at a bound
        steps = 1e-5 * np.eye(3)
        curvature = (
            np.array(
                [
                    _neg_log_likelihood(best + s, y, se, misses)[1]
                    - _neg_log_likelihood(best - s, y, se, misses)[1]
                    for s in steps
                ]
            )
            / 2e-5
        )
        variance = np.linalg.pinv(curvature[np.ix_(free, free)])[0, 0]
        if not variance > 0:
            raise InputError("These studies do not pin down a selection model.")
        effect = Estimate(self.side * unit * float(best[0]), unit * math.sqrt(variance))
        p_value = float(chdtrc(1, max(2 * (plain - lowest), 0)))
        return Selection(effect, unit * math.sqrt(best[1]), math.exp(best[2]), p_value)


def _line(moderator: Array) -> Array:
    """Return the design of a regression on one moderator, whose units then do not matter."""
    return np.c_[np.ones(len(moderator)), moderator / moderator.max()]


def _tau(estimates: Array, ses: Array) -> float:
    return reml_tau(intercept_only(estimates), estimates, ses**2)


def _neg_log_likelihood(parameters: Array, y: Array, se: Array, misses: int) -> tuple[float, Array]:
    """Return minus the log likelihood of (μ, τ², log chance), and its gradient."""
    mean, tau_squared, log_chance = parameters
    total = se**2 + tau_squared
    z, gap = (mean - Z_95 * se) / np.sqrt(total), y - mean
    log_hit, log_miss = log_ndtr(z), log_chance + log_ndtr(-z)
    log_seen = np.logaddexp(log_hit, log_miss)
    slope_in_z = -math.expm1(log_chance) * np.exp(log_normal(z, 1.0) - log_seen)
    gradient = (
        (slope_in_z / np.sqrt(total) - gap / total).sum(),
        ((1 - gap**2 / total - slope_in_z * z) / (2 * total)).sum(),
        expit(log_miss - log_hit).sum() - misses,
    )
    return float((log_seen - log_normal(gap, total)).sum() - misses * log_chance), np.array(
        gradient
    )


def _fit_selection(
    y: Array, se: Array, misses: int, start: list[float], free_chance: bool
) -> tuple[Array, float]:
    from scipy.optimize import minimize

    bounds = [(None, None), (0, None), (-15, _MOST_LOG_ODDS) if free_chance else (0, 0)]
    options = {"ftol": 1e-15, "gtol": 1e-9}
    fits = [
        minimize(
            _neg_log_likelihood,
            each,
            (y, se, misses),
            "L-BFGS-B",
            True,
            bounds=bounds,
            options=options,
        )
        for each in (start, [0.0, 4 * start[1] + 1, 0.0])
    ]
    best = min(fits, key=lambda fit: fit.fun)
    return best.x, float(best.fun)
