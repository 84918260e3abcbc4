"""Did the chain predict its studies?

Each is scored before it is seen (Dawid 1984). Its two-sided tail area under that prediction is the
prior predictive check of Box (1980).
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, ndtri

from ppcore.chain import Chain
from ppcore.checks import ALARM_RATE
from ppcore.checks.comparison import under_rule
from ppcore.distributions.families import Flat, Normal
from ppcore.models.interface import Rule
from ppcore.models.rules import main_rules
from ppcore.numerics import Array, Indices

_EARLY = 8  # links whose prior can be far from normal
_SCORES = ndtri((np.arange(15) + 0.5) / 15)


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
    places = _could_miss(chain)
    positions = chain.predictions(places).position
    p_values = 2 * np.minimum(positions, 1 - positions)
    order = np.argsort(p_values)[: (p_values < ALARM_RATE).sum()]
    return Misses(places[order], p_values[order], len(chain.counted) - np.isnan(p_values).sum())


def _could_miss(chain: Chain) -> Indices:
    """Spare an exact prediction where a rough one puts the estimate well within its middle.

    A rule that adjusts predicts an estimate between its own answer and the figure as reported.
    """
    model = chain.model
    if chain.design or model.rule.refits:
        return chain.counted
    if chain.as_reported and model.has_rules_own_priors:
        return np.union1d(*(_off_centre(each, 0.15) for each in (chain, chain.as_reported)))
    usual = isinstance(model.prior, Normal | Flat) and not (chain.is_normal or chain.as_reported)
    return _off_centre(chain, 0.1) if usual else chain.counted


def _off_centre(chain: Chain, tail: float) -> Indices:
    spreads = np.hypot(chain.effects.column("sd"), np.nan_to_num(chain.taus.column("median")))
    means, kept = chain.effects.column("median"), chain.counted[:_EARLY].tolist()
    for place in chain.counted[_EARLY:].tolist():
        study = chain.studies[place]
        spread = spreads[place - 1] * (study.inflation or chain.model.inflation)
        if (
            study.locked
            or not np.isfinite(spread)
            or (
                not tail
                < study.likelihood.chance_below(means[place - 1] + spread * _SCORES).mean()
                < 1 - tail
            )
        ):
            kept.append(place)
    return np.array(kept, dtype=np.intp)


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
    made -= np.isfinite(chain.predictions(chain.counted[:1]).position).sum()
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
