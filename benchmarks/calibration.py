"""Simulation-based calibration of the robust rule: `uv run python -m benchmarks.calibration [N]`.

Draw a truth from the rule's prior, bias included, then a literature from that truth. If the
posterior is right, the truth's rank in it is uniform (Talts et al. 2018). The prior is restated
here, and shares nothing with the product. N literatures are drawn for each length of chain.
"""

import math
import sys
from typing import NamedTuple

import numpy as np
from scipy import stats

from ppcore import Estimate, Model, Study, replay
from ppcore.chain import Chain
from ppcore.numerics import Array

UNITS = {"smd": 1.0, "correlation": 0.5, "odds-ratio": 1.2}
LENGTHS = (1, 3, 10, 40)
LITERATURES = 1000
FALSE_ALARMS = 0.01  # the chance that a correct product fails any of the tests

_BIAS_SHARES = (0.75, 0.15, 0.025, 0.025, 0.025, 0.025)
_CHANCES = ((1, 1), (1, 1), (0.7, 0.4), (0.4, 0.15), (0.15, 0.04), (0.04, 0.01))
_LEVELS = (0.5, 0.8, 0.95)
_EDGES = np.array([0, 0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975, 1])  # of those central intervals
_RANKED = ("μ", "τ", "Next θ", "Last position")


class Truth(NamedTuple):
    typical: bool
    mu: float
    tau: float
    bias: int
    direction: int
    slope: float

    def effect(self, rng: np.random.Generator) -> float:
        outlying = self.typical and rng.random() < 0.15
        return rng.normal(self.mu, self.tau * (3.5 if outlying else 1))

    def study(self, se: float, implied: float, published: bool, rng: np.random.Generator) -> Study:
        """Run a study of this size until one appears."""
        weak, contrary = _CHANCES[self.bias] if published else (1, 1)
        shift = published * self.direction * self.slope * implied
        while True:
            estimate = rng.normal(self.effect(rng) + shift, se)
            z = self.direction * estimate / se
            if rng.random() < (1 if z > 1.96 else weak if z > 0 else contrary):
                source = "published" if published else "preregistered"
                return Study("", Estimate(estimate, se), publication=source, implied_se=implied)


def truth_from_prior(unit: float, rng: np.random.Generator) -> Truth:
    if typical := rng.random() < 0.75:
        mu = 0.25 * unit * rng.standard_t(3)
        tau = rng.lognormal(math.log(0.55 * math.hypot(mu, 0.15 * unit)), 0.65)
    else:
        mu, tau = rng.normal(0, 1.5 * unit), abs(rng.normal(0, 0.25 * unit))
    bias = int(rng.choice(len(_BIAS_SHARES), p=_BIAS_SHARES))
    direction = 1 if rng.normal(mu, 0.05 * unit) > 0 else -1
    return Truth(typical, mu, tau, bias, direction, abs(rng.normal(0, 1.2)) if bias == 1 else 0)


def _rank_of_tau(chain: Chain, tau: float) -> float:
    """Return the middle of the bin that τ falls in, since a fit gives only its quantiles."""
    quantiles: set[float] = set()
    for level in _LEVELS:
        summary = chain.fit.final_tau(level)
        assert summary is not None
        quantiles.update(summary[2 if level == _LEVELS[0] else 3 :])
    below = sum(quantile < tau for quantile in quantiles)
    return float(_EDGES[below : below + 2].mean())


def trial(length: int, rng: np.random.Generator) -> list[float]:
    """Return the ranks in one literature, the chance of bias, and whether there was any."""
    measure = str(rng.choice(list(UNITS)))
    truth = truth_from_prior(UNITS[measure], rng)
    ses = UNITS[measure] * np.exp(rng.uniform(math.log(0.04), math.log(0.5), length))
    published = np.r_[True, rng.random(length - 1) < 0.8]
    studies = [
        truth.study(se, se * rng.uniform(0.8, 1), source, rng)
        for se, source in zip(ses, published, strict=True)
    ]
    chain = replay(Model.of(measure, rule="robust"), studies)
    effect, new, biased = chain.effect_distribution, chain.next_distribution, chain.prob_biased
    position = chain.link(-1).predictive_cdf
    if effect is None or new is None or biased is None or position is None:
        raise ValueError("The robust rule's priors are proper, so nothing should be undefined.")
    return [
        float(effect.cdf(np.array([truth.mu]))[0]),
        _rank_of_tau(chain, truth.tau),
        float(new.cdf(np.array([truth.effect(rng)]))[0]),
        position,
        biased,
        truth.bias > 0,
    ]


def p_of_uniform(ranks: Array) -> float:
    counts, _ = np.histogram(np.clip(ranks, 0, 1), _EDGES)
    return float(stats.chisquare(counts, len(ranks) * np.diff(_EDGES)).pvalue)


def p_of_calibrated(chances: Array, happened: Array) -> float:
    """Test that events happen as often as they are said to, in three bands of the chance."""
    bands = np.digitize(chances, [0.15, 0.4])
    excess = np.bincount(bands, happened - chances)
    variance = np.bincount(bands, chances * (1 - chances))
    used = variance > 0
    return float(stats.chi2.sf((excess[used] ** 2 / variance[used]).sum(), used.sum()))


def main(literatures: int = LITERATURES) -> bool:
    """Print how often 95% intervals hold the truth, with each test's p-value. Say if all pass."""
    print(f"| Studies | {' | '.join(_RANKED)} | Chance of bias; share biased |")
    print("|--:|" + "---|" * (len(_RANKED) + 1))
    p_values = []
    for length in LENGTHS:
        rng = np.random.default_rng(length)
        *ranks, chances, biased = np.transpose([trial(length, rng) for _ in range(literatures)])
        found = [*map(p_of_uniform, ranks), p_of_calibrated(chances, biased)]
        figures = [f"{np.mean(abs(each - 0.5) < 0.475):.1%}" for each in ranks]
        figures.append(f"{chances.mean():.3f}; {biased.mean():.3f}")
        cells = (f"{figure} (p = {p:.2g})" for figure, p in zip(figures, found, strict=True))
        print(f"| {length} | {' | '.join(cells)} |", flush=True)
        p_values += found
    least = FALSE_ALARMS / len(p_values)
    passed = all(p >= least for p in p_values)
    print(f"\n{'Passed' if passed else 'Failed'}: every p-value must be at least {least:.2g}.")
    return passed


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:2])) else 1)
