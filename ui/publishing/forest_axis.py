"""A forest plot's axis: what it spans, and its ticks."""

import math

import numpy as np

from ppcore.distributions.scales import LOG
from ui.charts import Window
from ui.publishing.forest import Forest, Kind, is_one_sided

_OVERHANG = 0.8  # how far an interval may stretch the axis past the estimates, over their range
_MOST_TICKS = 6


def window_of(forest: Forest) -> Window:
    """Hold every estimate, the diamonds and the null. A much longer interval is cut off."""
    measure, log = forest.measure, forest.measure.scale is LOG
    if forest.limits:
        return Window(*forest.limits, log)

    def places(values: list[float]) -> list[float]:
        usable = (each for each in values if (1e-60 if log else -1e60) < each < 1e60)
        return [math.log(each) if log else each for each in usable]

    rows = [(row.kind, row.shown) for row in forest.rows if row.shown and row.share != 0]
    rows = [(kind, each) for kind, each in rows if not math.isnan(each.value)]
    last = [row.shown for row in forest.blocks[-1] if row.shown and row.kind is not Kind.PREDICTION]
    core = [measure.null] if measure.compares else []
    core += [each.value for _, each in rows]
    core += [end for _, each in rows if is_one_sided(each) for end in each[1:3]]
    held = places(core + [end for each in last for end in each[1:3]]) or [0.5]
    intervals = [places([each.lower, each.upper]) for _, each in rows]
    widths = [ends[1] - ends[0] for ends in intervals if len(ends) == 2]
    reach = _OVERHANG * max(max(held) - min(held), float(np.median(widths or [0])))
    ends = held + [end for each in intervals for end in each]
    span = np.array([max(min(ends), min(held) - reach), min(max(ends), max(held) + reach)])
    pad = 0.04 * (np.ptp(span) or 10)
    low, high = (np.exp if log else np.array)(span + np.array([-pad, pad])).tolist()
    return Window(max(low, measure.scale.low), min(high, measure.scale.high), log)


def ticks_of(window: Window) -> list[float]:
    if ticks := window.ticks():
        return ticks
    least = (window.high - window.low) / _MOST_TICKS
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * each for each in (1, 2, 5, 10) if power * each >= least)
    first, last = math.ceil(window.low / step - 1e-9), math.floor(window.high / step + 1e-9)
    return [step * count for count in range(first, last + 1)]


def fraction_along(window: Window, value: float) -> float:
    """Return where a value lies, from 0 to 1 if it is in view."""
    low, high = window.low, window.high
    if window.log:
        low, high, value = (math.log(max(each, 1e-300)) for each in (low, high, value))
    return (value - low) / (high - low)
