"""Is another study worth running? The chance that it changes what the chain concludes.

This is the conditional power of an updated meta-analysis (Sutton et al. 2007), without simulation.
The chain is replayed with a few possible estimates of the new study. Its interval is a smooth
function of that estimate, so the estimates at which the conclusion turns follow by interpolation.
Those do not depend on the prior for the study's effect, which only says how likely each stretch is.
"""

from collections.abc import Mapping
from contextlib import suppress
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from ppcore.chain import Chain, replay
from ppcore.errors import InputError, TooExtremeError
from ppcore.likelihoods import Estimate
from ppcore.models.passed import core_of
from ppcore.models.study import PREREGISTERED, Study
from ppcore.numerics import Array
from ppcore.numerics.splines import Spline
from ppcore.planning.sample_size import Plan, Planner, check_size

MOST_STUDIES = 1000
_OFFSETS = np.array([0.7, 1.5, 2.5, 4, 7, 15, 50])  # in SDs of the predicted estimate
_FIRST = np.r_[-_OFFSETS[::-1], 0, _OFFSETS]
_FINE = np.sinh(np.linspace(-1, 1, 8001) * np.arcsinh(_FIRST[-1]))
_MOST_ADDED = 4  # replays in each of two rounds, at the turns nearest the likely estimates


class Conclusion(IntEnum):
    """Where the average effect's interval lies. Being within the smallest effect comes first."""

    BELOW = 0
    UNCLEAR = 1
    ABOVE = 2
    TOO_SMALL = 3


class Prospect(NamedTuple):
    """What the chain would say after one more study. Numbers are on the analysis scale.

    `now` is None, and `chances` empty, for a measure that has no "no effect". `intervals` has the
    average's median and ends, in three rows, after each of the likely `estimates`.
    """

    now: Conclusion | None
    chances: dict[Conclusion, float]
    width_now: float
    width_after: float
    estimates: Array
    intervals: Array

    @property
    def change(self) -> float | None:
        """The chance of any conclusion but today's."""
        others = (chance for each, chance in self.chances.items() if each is not self.now)
        return None if self.now is None else sum(others, 0.0)


def prospect(chain: Chain, planner: Planner, n: int) -> Prospect:
    """Add a study of `n` whose true effect comes from the planner's prior.

    Its estimate is normal, with the SE that it would have at the median of the chain's next prior.
    """
    check_size(n, f"Participants {planner.plan.unit}")
    if len(chain.counted) > MOST_STUDIES:
        raise InputError(
            f"What one more study would change is worked out for chains of up to {MOST_STUDIES:,} "
            f"studies; this one has {len(chain.counted):,}."
        )
    for moderator in chain.model.moderators:
        if moderator.name not in chain.model.next_study:
            raise InputError(f"To see what one more study would change, give its {moderator.name}.")
    negligible, today = abs(planner.smallest_effect or 0), _interval(chain)
    se, estimates, intervals = _updates(chain, planner.plan, n, negligible)
    likely = planner.estimates(se)
    after = np.array([np.interp(likely, estimates, row) for row in intervals])
    widths = float(today[2] - today[1]), float(np.median(after[2] - after[1]))
    shown = likely[10:-5:11], after[:, 10:-5:11]
    if not chain.model.measure.compares:
        return Prospect(None, {}, *widths, *shown)
    conclusions = _concluded(intervals, negligible)
    turns = np.flatnonzero(np.diff(conclusions))
    cuts = (estimates[turns] + estimates[turns + 1]) / 2
    below = ndtr((cuts[:, None] - planner.effects) / se).mean(axis=1)
    stretches = conclusions[np.append(turns, -1)]
    chances = np.bincount(stretches, np.diff(below, prepend=0, append=1), len(Conclusion))
    possible = [each for each in Conclusion if negligible or each is not Conclusion.TOO_SMALL]
    now = Conclusion(int(_concluded(today, negligible)))
    return Prospect(now, {each: float(chances[each]) for each in possible}, *widths, *shown)


def planned_study(estimate: float, se: float, described: Mapping[str, str] | None = None) -> Study:
    label, likelihood = "The planned study", Estimate(estimate, se)
    return Study(label, likelihood, characteristics=described or {}, publication=PREREGISTERED)


def _concluded(intervals: Array, negligible: float) -> Array:
    _, lower, upper = intervals
    return np.select(
        [(lower > -negligible) & (upper < negligible), lower > 0, upper < 0],
        [Conclusion.TOO_SMALL, Conclusion.ABOVE, Conclusion.BELOW],
        Conclusion.UNCLEAR,
    )


def _interval(chain: Chain) -> Array:
    """Return the average effect's median and interval, on the analysis scale."""
    if chain.effect is None:
        raise InputError("The priors are still too vague for a conclusion. Add more studies.")
    scale = chain.model.reporting
    return scale.from_display(np.clip(chain.effect[2:], scale.low + 1e-300, scale.high - 1e-16))


@lru_cache(maxsize=16)
def _updates(chain: Chain, plan: Plan, n: int, negligible: float) -> tuple[float, Array, Array]:
    """Return the study's SE, a fine grid of its estimates, and the chain's interval after each."""
    core = core_of(chain.passed_distribution(1), chain.model.reporting)
    se = float(plan.se(n, np.array([core.mean]))[0])
    spread = float(np.hypot(core.sd, se))
    known: dict[float, Array] = {}
    offsets = _FIRST
    for _ in range(3):
        for offset in offsets.tolist():
            study = planned_study(core.mean + spread * offset, se, chain.model.next_study)
            with suppress(InputError):  # a rule may be unable to take an absurd estimate
                known[offset] = _interval(replay(chain.model, [*chain.studies, study], chain.level))
        nodes = np.array(sorted(known))
        if not {-2.5, -1.5, -0.7, 0, 0.7, 1.5, 2.5} <= known.keys():
            raise TooExtremeError
        places = np.tile(np.clip(_FINE, nodes[0], nodes[-1]), (3, 1))
        intervals = Spline(nodes, np.array([known[each] for each in nodes]).T)(places)
        turns = _FINE[np.flatnonzero(np.diff(_concluded(intervals, negligible)))]
        offsets = _unexplored(turns, nodes) if chain.model.measure.compares else np.empty(0)
    return se, core.mean + spread * _FINE, intervals


def _unexplored(turns: Array, nodes: Array) -> Array:
    """Return the turns that have no replay near them, the likeliest first."""
    added: list[float] = []
    for turn in sorted(turns.tolist(), key=abs):
        if np.abs(np.append(nodes, added) - turn).min() > 0.03 * max(abs(turn), 1):
            added.append(turn)
    return np.array(added[:_MOST_ADDED])
