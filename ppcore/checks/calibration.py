"""Did the chain predict its studies?"""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from ppcore.chain import Chain
from ppcore.checks import ALARM_RATE
from ppcore.comparison import under_rule
from ppcore.numerics import Array, Indices
from ppcore.rules import COMMON_EFFECT, RANDOM_EFFECTS, Rule


class TrackRecord(NamedTuple):
    """Running means over the predictions made at `places`, which leave out the first study."""

    places: Indices
    coverage: Array
    log_score: Array

    def undercovers(self, level: float) -> bool:
        """Whether so few fell inside their intervals that chance is an unlikely reason."""
        count = len(self.places)
        return bool(count and bdtr(round(self.coverage[-1] * count), count, level) < ALARM_RATE)


def conflicts(chain: Chain) -> Indices:
    """Return the places of studies that their prior did not predict, the most surprising first.

    Holm's method holds the chance of any false alarm in the whole chain to `ALARM_RATE`.
    """
    positions = chain.as_normal.predictions.position
    p_values = 2 * np.minimum(positions, 1 - positions)
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    passes = p_values[order] < ALARM_RATE / np.arange(len(order), 0, -1)
    return order[np.logical_and.accumulate(passes)]


def track_records(chain: Chain) -> dict[Rule, TrackRecord]:
    """Score random effects and a shared effect on the studies that both could predict.

    With normal likelihoods, every rule but random effects makes the same predictions.
    """
    chains = {rule: under_rule(chain.as_normal, rule) for rule in (RANDOM_EFFECTS, COMMON_EFFECT)}
    made = {rule: each.predictions for rule, each in chains.items() if isinstance(each, Chain)}
    places = np.flatnonzero(np.all([np.isfinite(each.position) for each in made.values()], axis=0))
    places, tail = places[places > 0], (1 - chain.level) / 2
    so_far = np.arange(1, len(places) + 1)
    return {
        rule: TrackRecord(
            places,
            np.cumsum(np.abs(each.position[places] - 0.5) < 0.5 - tail) / so_far,
            np.cumsum(each.log_score[places]) / so_far,
        )
        for rule, each in made.items()
    }
