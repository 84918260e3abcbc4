"""What a study of a given size can be expected to show, under a prior for its true effect."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr

from ppcore.distributions.families import NormalMixture
from ppcore.distributions.mixtures import Mixtures
from ppcore.distributions.tabulated import Tabulated
from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.numerics import Z_95, Array
from ppcore.planning.stand_ins import stand_ins

MOST_PEOPLE = 10_000_000
# What else a measure's standard error depends on, besides the sample size.
NEEDS = {
    "mean-difference": "SD of the outcome",
    "odds-ratio": "Risk in the control group (0 to 1)",
    "risk-ratio": "Risk in the control group (0 to 1)",
    "risk-difference": "Risk in the control group (0 to 1)",
    "rate-ratio": "Events expected for each person in the control group",
    "hazard-ratio": "Share of people who will have the event (0 to 1)",
    "rate": "Exposure for each person",
    "generic": "SE of an earlier study × √(its total sample size)",
}
_SHARES = ("odds-ratio", "risk-ratio", "risk-difference", "hazard-ratio")
_TWO_GROUPS = ("smd", "mean-difference", "rate-ratio", *_SHARES)


@dataclass(frozen=True)
class Plan:
    """A design for a measure. `n` is per group where there are two, and otherwise in total."""

    measure: Measure
    given: float = 1.0

    def __post_init__(self) -> None:
        name = self.measure.name
        is_share = name in _SHARES
        everyone = name == "hazard-ratio" and self.given == 1
        if not (everyone or 1e-30 < self.given < (1 if is_share else 1e30)):
            rule = "between 0 and 1" if is_share else "above 0"
            raise InputError(f"{NEEDS.get(name, 'This')} must be {rule}.")

    @property
    def groups(self) -> int:
        return 2 if self.measure.name in _TWO_GROUPS else 1

    @property
    def unit(self) -> str:
        return "per group" if self.groups == 2 else "in total"

    def se(self, n: Array | float, effect: Array) -> Array:
        """Return the large-sample standard error at true effects on the analysis scale."""
        given, effect = self.given, np.clip(effect, -30, 30)
        match self.measure.name:
            case "odds-ratio":
                risk = expit(np.clip(logit(given) + effect, -30, 30))
                variance = 1 / (given * (1 - given)) + 1 / (risk * (1 - risk))
            case "risk-ratio":
                variance = 1 / given + 1 / np.minimum(given * np.exp(effect), 1) - 2
            case "risk-difference":
                risk = np.clip(given + effect, 0, 1)
                variance = given * (1 - given) + risk * (1 - risk)
            case "rate-ratio":
                variance = (1 + np.exp(-effect)) / given
            case "proportion":
                variance = 1 / (expit(effect) * expit(-effect))
            case "rate":
                variance = np.exp(-effect) / given
            case "hazard-ratio":
                variance = np.full_like(effect, 2 / given)
            case _:
                variance = np.full_like(effect, self.groups * given**2)
        return np.sqrt(variance / (n - 3 * (self.measure.name == "correlation")))


def worth(prior: Tabulated, plan: Plan) -> float:
    """Return a prior's mean information over one participant's, both averaged over the prior.

    The prior's is the mean squared slope of its log density. That gives a + b for beta(a, b).
    Neuenschwander et al. (2020) average the ratio of the two; this is the ratio of the averages.
    """
    many = 1e9  # in a large sample, the information is proportional to its size
    of_one = prior.expectation(lambda effect: plan.se(many, effect) ** -2) / (many * plan.groups)
    return prior.information / of_one


class Outlook(NamedTuple):
    """Widths are of 95% intervals on the analysis scale."""

    power: float
    assurance: float
    width_alone: float
    width_with_prior: float
    false_positives: float


class Planner:
    """Success is a two-sided p below .05 on the side where the prior has most of its mass."""

    def __init__(self, prior: Tabulated, plan: Plan) -> None:
        mixture = stand_ins(prior).mixture.family
        assert isinstance(mixture, NormalMixture)
        self.prior, self.plan, self._mixture = prior, plan, mixture.mixtures
        below = float(prior.cdf(np.zeros(1))[0])
        self.side, self.ceiling = (-1, below) if below > 0.5 else (1, 1 - below)
        self._mean = prior.summaries(0.95)[0, :1]
        self._effects = prior.quantile((np.arange(1000) + 0.5) / 1000)

    def power(self, n: Array, effects: Array) -> Array:
        return ndtr(self.side * effects / self.plan.se(n[:, None], effects) - Z_95)

    def power_at_mean(self, n: Array) -> Array:
        return self.power(n, self._mean)[:, 0]

    def assurance(self, n: Array) -> Array:
        """Return power averaged over the prior (O'Hagan et al. 2005), useful up to `ceiling`."""
        return self.power(n, self._effects).mean(axis=1)

    def size_for(self, assurance: float) -> int | None:
        """Return the smallest n with this assurance, or None if none has it."""
        sizes = range(4, MOST_PEOPLE + 1)
        place = bisect_left(sizes, assurance, key=lambda n: self.assurance(np.array([n]))[0])
        return sizes[place] if place < len(sizes) else None

    @property
    def worth(self) -> float:
        """The number of participants, in total, that the prior is worth."""
        return worth(self.prior, self.plan)

    def outlook(self, n: int) -> Outlook:
        size, se = np.array([float(n)]), self.plan.se(n, self._effects)
        typical = float(np.median(se))
        results = Mixtures(
            self._mixture.log_weights, self._mixture.means, self._mixture.variances + typical**2
        )
        estimates = results.quantiles((np.arange(200) + 0.5) / 200)[0]
        _, _, _, lower, upper = self._after(estimates, typical).summaries(0.95).T
        widths = 2 * Z_95 * typical, float((upper - lower).mean())
        return Outlook(
            float(self.power_at_mean(size)[0]),
            float(self.assurance(size)[0]),
            *widths,
            self._false_positives(n),
        )

    def _after(self, estimates: Array, se: float) -> Mixtures:
        return self._mixture.updated(estimates, np.full(len(estimates), se**-2))

    def _false_positives(self, n: int) -> float:
        """Return how often the posterior's 95% interval would exclude a true effect of 0."""
        se, z = float(self.plan.se(n, np.zeros(1))[0]), np.linspace(-8, 8, 1601)
        below = self._after(z * se, se).position(np.zeros(len(z)), np.zeros(len(z)))
        high, low = np.interp([0.025, 0.975], below[::-1], z[::-1])
        return float(ndtr(-high) + ndtr(low))
