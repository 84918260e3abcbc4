"""Did the chain predict its studies?

Each is scored before it is seen (Dawid 1984). Its two-sided tail area under that prediction is the
prior predictive check of Box (1980).
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from ppcore.chain import Chain
from ppcore.checks import ALARM_RATE
from ppcore.checks.comparison import under_rule
from ppcore.models.interface import Rule
from ppcore.models.rules import main_rules
from ppcore.numerics import Array, Indices

_PLAIN = 0.04  # a rough position this far from both ends cannot be a miss


class TrackRecord(NamedTuple):
    """Running means over the predictions made at `places`, which leave out the first study."""

    places: Indices
    coverage: Array
    log_score: Array


class Misses(NamedTuple):
    """The studies outside their 95% predictions, the most surprising first, of so many `made`."""

    places: Indices
    p_values: Array
    made: int


def misses(chain: Chain) -> Misses:
    positions = _positions(chain)
    p_values = 2 * np.minimum(positions, 1 - positions)
    order = np.argsort(p_values)[: (p_values < ALARM_RATE).sum()]
    return Misses(chain.counted[order], p_values[order], np.isfinite(p_values).sum())


def _positions(chain: Chain) -> Array:
    """Return each counted study's position: exact if it could be a miss, and otherwise rough."""
    positions = chain.rough_positions.copy()
    exact = ~(np.abs(positions - 0.5) < 0.5 - _PLAIN)
    positions[exact] = chain.predictions(chain.counted[exact]).position
    return positions


def conflicts(chain: Chain) -> Indices:
    """Return the places of studies that their prior did not predict, the most surprising first.

    Holm (1979) holds the chance of any false alarm in the whole chain to `ALARM_RATE`.
    """
    places, p_values, made = misses(chain)
    passes = p_values < ALARM_RATE / (made - np.arange(len(places)))
    return places[np.logical_and.accumulate(passes)]


def too_low_coverage(chain: Chain) -> float | None:
    """Return the share of later studies inside their 95% predictions, if too low for chance."""
    places, _, made = misses(chain)
    made -= np.isfinite(_positions(chain)[:1]).sum()
    inside = made - (places != chain.counted[0]).sum()
    return float(inside / made) if made and bdtr(inside, made, 0.95) < ALARM_RATE else None


@lru_cache(maxsize=4)
def track_records(chain: Chain) -> dict[Rule, TrackRecord]:
    """Score the chain's rule and the other main ones, on the studies that all could predict."""
    own = chain.model.rule
    rules = dict.fromkeys([*(r for r in main_rules(chain.model.measure) if not r.refits), own])
    chains = {rule: under_rule(chain, rule) for rule in rules}
    later = chain.counted[1:]
    made = {rule: c.predictions(later) for rule, c in chains.items() if isinstance(c, Chain)}
    kept = np.all([np.isfinite(each.position) for each in made.values()], axis=0)
    so_far = np.arange(1, kept.sum() + 1)
    return {
        rule: TrackRecord(
            later[kept],
            np.cumsum(np.abs(each.position[kept] - 0.5) <= 0.475) / so_far,
            np.cumsum(each.log_score[kept]) / so_far,
        )
        for rule, each in made.items()
    }
