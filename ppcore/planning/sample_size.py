"""What a study of a given size can be expected to show, under a prior for its true effect."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri

from ppcore.distributions.tabulated import Tabulated
from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.numerics import Z_95, Array
from ppcore.planning.criterion import USUAL, Criterion
from ppcore.planning.posteriors import Posteriors

FEWEST_PEOPLE, USUAL_PEOPLE, MOST_PEOPLE = 4, 100, 10_000_000
MOST_UNEQUAL = 20
TARGET = 0.8  # the power or assurance for which a sample size is suggested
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
_ENDS = np.array([0.025, 0.975])
_RESOLVED = 1e-9, 1 - 1e-9  # the chances at which a tabulated prior still has quantiles


@dataclass(frozen=True)
class Plan:
    """A design for a measure. `n` counts the controls where there are two groups, else everyone.

    `ratio` is the number treated for each control.
    """

    measure: Measure
    given: float = 1.0
    ratio: float = 1.0

    def __post_init__(self) -> None:
        name = self.measure.name
        is_share = name in _SHARES
        everyone = name == "hazard-ratio" and self.given == 1
        if not (everyone or 1e-30 < self.given < (1 if is_share else 1e30)):
            rule = "between 0 and 1" if is_share else "above 0"
            raise InputError(f"{NEEDS.get(name, 'This')} must be {rule}.")
        if self.ratio != 1 and self.groups == 1:
            raise InputError(
                f"A study of a {self.measure.noun} is planned by its total size, so it has no "
                "allocation ratio."
            )
        if not 1 / MOST_UNEQUAL <= self.ratio <= MOST_UNEQUAL:
            raise InputError(
                f"The allocation ratio must be from {1 / MOST_UNEQUAL:g} to {MOST_UNEQUAL} treated "
                f"for each control; got {self.ratio:g}."
            )

    @property
    def groups(self) -> int:
        return groups_of(self.measure)

    @property
    def unit(self) -> str:
        if self.groups == 1:
            return "in total"
        return "per group" if self.ratio == 1 else "in the control group"

    def treated(self, n: Array | float) -> Array:
        """Return the size of the treated group. An unequal one is rounded up to whole people."""
        return np.asarray(n) if self.ratio == 1 else np.ceil(np.round(self.ratio * n, 6))

    def se(self, n: Array | float, effect: Array) -> Array:
        """Return the large-sample standard error at true effects on the analysis scale.

        Each group adds the delta-method variance of one participant, over its size.
        """
        given, effect = self.given, np.clip(effect, -30, 30)
        match self.measure.name:
            case "odds-ratio":
                risk = expit(np.clip(logit(given) + effect, -30, 30))
                control, treated = 1 / (given * (1 - given)), 1 / (risk * (1 - risk))
            case "risk-ratio":
                control, treated = 1 / given - 1, 1 / np.minimum(given * np.exp(effect), 1) - 1
            case "risk-difference":
                risk = np.clip(given + effect, 0, 1)
                control, treated = given * (1 - given), risk * (1 - risk)
            case "rate-ratio":
                control, treated = 1 / given, np.exp(-effect) / given
            case "hazard-ratio":
                control, treated = 1 / given, np.full_like(effect, 1 / given)
            case "proportion":
                return np.sqrt(1 / (expit(effect) * expit(-effect) * n))
            case "rate":
                return np.sqrt(np.exp(-effect) / (given * n))
            case "correlation":
                return np.sqrt(np.ones_like(effect) / (n - 3))
            case _:
                control, treated = (self.groups - 1) * given**2, np.full_like(effect, given**2)
        return np.sqrt(control / n + treated / self.treated(n))

    def effect_of(self, smallest: float) -> float:
        """Return the smallest effect that matters on the analysis scale, if it is possible."""
        measure, name = self.measure, "The smallest effect that matters"
        if not measure.compares:
            raise InputError(f"{name} needs a comparison, and a {measure.noun} is not one.")
        if not measure.scale.holds(smallest) or smallest == measure.null or abs(smallest) > 1e30:
            raise InputError(
                f"{name} must be {measure.scale.range_in_words}, other than {measure.null:g}; "
                f"got {smallest:g}."
            )
        risks = {"risk-ratio": self.given * smallest, "risk-difference": self.given + smallest}
        if not 0 < (risk := risks.get(measure.name, 0.5)) < 1:
            raise InputError(
                f"{name} would make the treated group's risk {risk:.3g}, which is impossible."
            )
        return float(measure.scale.from_display(smallest))


def groups_of(measure: Measure) -> int:
    return 2 if measure.name in _TWO_GROUPS else 1


def worth(prior: Tabulated, plan: Plan) -> float:
    """Return a prior's mean information over one participant's, both averaged over the prior.

    The prior's is the mean squared slope of its log density. That gives a + b for beta(a, b).
    Neuenschwander et al. (2020) average the ratio of the two; this is the ratio of the averages.
    The participants are in equal groups, whatever the plan's ratio.
    """
    many = 1e9  # in a large sample, the information is proportional to its size
    equal = replace(plan, ratio=1)
    of_one = prior.expectation(lambda effect: equal.se(many, effect) ** -2) / (many * plan.groups)
    return prior.information / of_one


class Outlook(NamedTuple):
    """Widths are of 95% intervals on the analysis scale."""

    power: float
    assurance: float
    width_alone: float
    width_with_prior: float
    false_positives: float


class Mattering(NamedTuple):
    """What follows from the smallest effect that matters.

    `power` is at that effect, and `size` the n that gives it the `TARGET`. `chance` is that of a
    true effect at least so large, and `assurance` that of such an effect and a success together.
    """

    power: float
    size: int | None
    chance: float
    assurance: float


class Planner:
    """Success is a significant result on one `side` of no effect.

    That is the side of `smallest`, the smallest effect that matters, on the display scale. Without
    one, it is the side where the prior has most of its mass.
    """

    def __init__(
        self,
        prior: Tabulated,
        plan: Plan,
        criterion: Criterion = USUAL,
        smallest: float | None = None,
    ) -> None:
        self.prior, self.plan, self.criterion, self.smallest = prior, plan, criterion, smallest
        self.smallest_effect = None if smallest is None else plan.effect_of(smallest)
        below = float(prior.cdf(np.zeros(1))[0])
        # The slack keeps rounding from choosing the side of a prior that is centred on no effect.
        leaning = 0.5 + 1e-6 - below if self.smallest_effect is None else self.smallest_effect
        self.side, self.ceiling = (-1, below) if leaning < 0 else (1, 1 - below)
        self._mean = prior.summaries(0.95)[0, :1]
        self.effects = prior.quantile((np.arange(1000) + 0.5) / 1000)  # equally likely

    def power(self, n: Array, effects: Array) -> Array:
        z = self.side * effects / self.plan.se(n[:, None], effects)
        return ndtr(z - self.criterion.critical_z)

    def power_at_mean(self, n: Array) -> Array:
        return self.power(n, self._mean)[:, 0]

    def power_at_smallest(self, n: Array) -> Array:
        return self.power(n, np.array([self.smallest_effect]))[:, 0]

    def assurance(self, n: Array) -> Array:
        """Return power averaged over the prior (O'Hagan et al. 2005), useful up to `ceiling`."""
        return self.power(n, self.effects).mean(axis=1)

    def size_for(self, assurance: float) -> int | None:
        """Return the smallest n with this assurance, or None if none has it."""
        return _smallest_size(self.assurance, assurance)

    @cached_property
    def worth(self) -> float:
        """The number of participants, in total, that the prior is worth."""
        return worth(self.prior, self.plan)

    def outlook(self, n: int) -> Outlook:
        check_size(n, f"Participants {self.plan.unit}")
        size, typical = np.array([float(n)]), float(np.median(self.plan.se(n, self.effects)))
        estimates = self.estimates(typical)[12::25]
        lower, upper = Posteriors(self.prior, estimates, typical).quantiles(_ENDS).T
        return Outlook(
            float(self.power_at_mean(size)[0]),
            float(self.assurance(size)[0]),
            2 * Z_95 * typical,
            float((upper - lower).mean()),
            self._false_positives(n),
        )

    def mattering(self, n: int) -> Mattering | None:
        if (smallest := self.smallest_effect) is None:
            return None
        size, below = np.array([float(n)]), float(self.prior.cdf(np.array([smallest]))[0])
        chance = below if self.side < 0 else 1 - below
        shares = chance * (np.arange(500) + 0.5) / 500
        beyond = self.prior.quantile(np.clip(shares if self.side < 0 else 1 - shares, *_RESOLVED))
        return Mattering(
            float(self.power_at_smallest(size)[0]),
            _smallest_size(self.power_at_smallest, TARGET),
            chance,
            chance * float(self.power(size, beyond).mean()),
        )

    def estimates(self, se: float) -> Array:
        """Return 1,000 equally likely estimates of a study with this SE, in rising order."""
        errors = se * ndtri((np.arange(101) + 0.5) / 101)
        return np.sort((self.effects[:, None] + errors).ravel())[50::101]

    def _false_positives(self, n: int) -> float:
        """Return how often the posterior would pass the test when the true effect is 0.

        It passes on a side that holds all but the criterion's tail of it. With two sides, both
        count, as they do in alpha.
        """
        se, z = float(self.plan.se(n, np.zeros(1))[0]), np.linspace(-6, 6, 97)
        below = Posteriors(self.prior, z * se, se).chances_below(0)
        probits = np.maximum.accumulate(-ndtri(np.clip(below, 1e-12, 1 - 1e-12)))
        low, high = np.interp(self.criterion.critical_z * np.array([-1, 1]), probits, z)
        by_side = {-1: float(ndtr(low)), 1: float(ndtr(-high))}
        return sum(by_side.values()) if self.criterion.sides == 2 else by_side[self.side]


def check_size(n: int, name: str, fewest: int = FEWEST_PEOPLE) -> None:
    if not fewest <= n <= MOST_PEOPLE:
        raise InputError(f"{name} must be from {fewest} to {MOST_PEOPLE:,}; got {n:,}.")


def _smallest_size(chance: Callable[[Array], Array], target: float) -> int | None:
    sizes = range(FEWEST_PEOPLE, MOST_PEOPLE + 1)
    place = bisect_left(sizes, target, key=lambda n: chance(np.array([n]))[0])
    return sizes[place] if place < len(sizes) else None
