"""A two-arm trial whose control arm borrows the prior from a chain of earlier control arms.

That prior is the meta-analytic-predictive one of Neuenschwander et al. (2010), and with a vague
share the robust one of Schmidli et al. (2014).
"""

from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ppcore.distributions.tabulated import Tabulated
from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.numerics import Array
from ppcore.planning import two_arms
from ppcore.planning.criterion import USUAL, Criterion
from ppcore.planning.sample_size import MOST_PEOPLE, Plan, check_size

# The measures that can describe a control arm, and what each then is.
ARM_NOUNS = {"proportion": "proportion", "rate": "rate", "generic": "mean"}
MOST_EVENTS = 2000  # expected in one arm, since every count is enumerated
MOST_TIMES = 100  # a trial without borrowing is tried with up to so many controls for each treated
_POINTS = 41


def suits(measure: Measure) -> bool:
    return measure.name in ARM_NOUNS


@dataclass(frozen=True)
class Trial:
    """`truth` is the true control and treated values, on the display scale.

    The plan's `given` is each person's exposure for a rate, and the outcome's SD for a mean.
    `side` is 1 if success is a higher treated value, and −1 if it is a lower one.
    """

    plan: Plan
    treated: int
    controls: int
    truth: tuple[float, float]
    criterion: Criterion = USUAL
    side: int = 1

    def __post_init__(self) -> None:
        measure = self.plan.measure
        if not suits(measure):
            raise InputError(
                "Historical controls need a chain of control-arm proportions, rates or means, and "
                f"this chain's measure is the {measure.noun}."
            )
        check_size(self.treated, "The number treated", 1)
        check_size(self.controls, "The number of controls", 1)
        if self.side not in (-1, 1):
            raise InputError(f"The side of success must be 1 or −1; got {self.side}.")
        for arm, value in zip(("control", "treated"), self.truth, strict=True):
            if not (measure.scale.holds(value) and abs(value) < 1e30):
                raise InputError(
                    f"The true {arm} {self.noun} must be {measure.scale.range_in_words}; "
                    f"got {value:g}."
                )
        if (events := self.events(self.columns(self.effects[0])).max()) > MOST_EVENTS * (1 + 1e-9):
            raise InputError(
                f"Every result of the trial is counted, so an arm can expect up to {MOST_EVENTS:,} "
                f"events, whether or not the treatment works; one of these expects {events:,.0f}."
            )

    @property
    def noun(self) -> str:
        return ARM_NOUNS[self.plan.measure.name]

    @property
    def effects(self) -> Array:
        """The truth on the analysis scale, as one column of control and treated."""
        return self.plan.measure.scale.from_display(self.truth)[:, None]

    @property
    def has_benefit(self) -> bool:
        """Whether, at the truth, a success would be a correct one."""
        return self.side * (self.truth[1] - self.truth[0]) > 0

    @property
    def _arms(self) -> tuple[two_arms.Counts, two_arms.Counts] | None:
        match self.noun:
            case "proportion":
                return two_arms.Binomial(self.controls), two_arms.Binomial(self.treated)
            case "rate":
                each = self.plan.given
                return two_arms.Poisson(each * self.controls), two_arms.Poisson(each * self.treated)
        return None

    def columns(self, controls: Array) -> Array:
        """Pair each control value with its treated value for power, and then with itself."""
        control, treated = self.effects[:, 0]
        return np.array([np.tile(controls, 2), np.r_[controls + (treated - control), controls]])

    def events(self, effects: Array) -> Array:
        """Return what each arm expects at each column of true values. Means have no events."""
        if (arms := self._arms) is None:
            return np.zeros_like(effects)
        return np.array([arm.expected(row) for arm, row in zip(arms, effects, strict=True)])

    def success(self, prior: Tabulated | None, effects: Array) -> Array:
        """Return the chance of success at each column. With no `prior`, nothing is borrowed."""
        decision = two_arms.Decision(self.side, self.criterion.tail)
        if arms := self._arms:
            return two_arms.success_with_counts(prior, arms, effects, decision)
        sd = self.plan.given
        ses = sd / self.controls**0.5, sd / self.treated**0.5
        return two_arms.success_with_means(prior, ses, effects, decision)


class Characteristics(NamedTuple):
    """Chances of success at each true control value.

    For `power`, the arms differ on the analysis scale as they do in the trial's truth. For
    `false_positives` they do not differ.
    """

    power: Array
    false_positives: Array


class Borrowing:
    """A trial with the prior for its controls, beside the same trial without."""

    def __init__(self, prior: Tabulated, trial: Trial) -> None:
        self.prior, self.trial = prior, trial
        self._controls = self._control_values()
        self._place = int(np.searchsorted(self._controls, trial.effects[0, 0]))
        self.control_values = trial.plan.measure.scale.to_display(self._controls)
        self.borrowed, self.alone = self._characteristics(prior), self._characteristics(None)
        self.success, self.false_positives = (float(each[self._place]) for each in self.borrowed)
        self.success_alone, self.false_positives_alone = (
            float(each[self._place]) for each in self.alone
        )

    def _control_values(self) -> Array:
        """Span the truth, and the prior's core with room for the controls to drift out of it."""
        trial, scale = self.trial, self.trial.plan.measure.scale
        (centre,), (width,) = self.prior.landmarks()
        truth = trial.effects[0, 0]
        reach = 3 * float(np.hypot(width, trial.plan.se(trial.controls, np.array([centre]))[0]))
        if trial.noun != "mean":
            reach = min(reach, 2.5)  # a factor of 12 in odds or rate
        near = np.array([centre - reach, centre + reach, truth - reach / 3, truth + reach / 3])
        if trial.noun == "proportion":
            near = scale.to_display(near.clip(-30, 30))
            values = scale.from_display(np.linspace(near.min(), near.max(), _POINTS))
        else:
            values = np.linspace(near.min(), near.max(), _POINTS)
        countable = trial.events(trial.columns(values)).reshape(4, -1).max(axis=0) <= MOST_EVENTS
        return np.union1d(values[countable], truth)

    def _characteristics(self, prior: Tabulated | None) -> Characteristics:
        return Characteristics(
            *np.split(self.trial.success(prior, self.trial.columns(self._controls)), 2)
        )

    @cached_property
    def most_controls(self) -> int:
        """The largest control arm that is tried without borrowing."""
        trial = self.trial
        each = float(trial.events(trial.effects)[0, 0]) / trial.controls
        countable = int(min(MOST_EVENTS / max(each, 1e-30), MOST_PEOPLE))
        return max(min(MOST_TIMES * trial.treated, countable), trial.controls)

    @cached_property
    def controls_needed(self) -> int | None:
        """The controls at which a trial without borrowing reaches this power, by bisection.

        None if there is no benefit to detect, if power is all but 0 or 1, or if even
        `most_controls` fall short. With counts, power rises in a saw-tooth, so a somewhat smaller
        arm can happen to reach it too.
        """
        if not self.trial.has_benefit or not self.is_informative:
            return None
        own, gain = self.trial.controls, self.success - self.success_alone
        if abs(gain) < 1e-6:
            return own
        sizes = range(own + 1, self.most_controls + 1) if gain > 0 else range(1, own + 1)
        place = bisect_left(sizes, self.success - 1e-9, key=lambda n: _power_alone(self.trial, n))
        return sizes[place] if place < len(sizes) else None

    @property
    def is_informative(self) -> bool:
        """Whether power can tell two designs apart, as it cannot when both are sure or hopeless."""
        low, high = sorted((self.success, self.success_alone))
        return low < 0.999 and high > 0.001

    @property
    def controls_saved(self) -> int | None:
        """Below 0 where borrowing costs power."""
        return None if self.controls_needed is None else self.controls_needed - self.trial.controls


@lru_cache(maxsize=1024)
def _power_alone(trial: Trial, controls: int) -> float:
    return float(replace(trial, controls=controls).success(None, trial.effects)[0])
