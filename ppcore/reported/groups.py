"""One group's mean and SD, from whatever summary the paper gives."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from scipy.special import ndtri, stdtrit

from ppcore.errors import InputError
from ppcore.reported.estimates import interval_level
from ppcore.reported.fields import FIELDS, Values, of_group

SPREADS = ("sd", "se", "var", "lower")
QUANTILE_SPREADS = ("q1", "q3", "iqr", "min", "max")
_STEPS = {
    "se": "Each SD = SE × √n.",
    "var": "Each SD = √variance.",
    "lower": "Each SD = √n × the width of its mean's interval / 2t.",
}
ESTIMATED = (
    "Means and SDs that the paper does not give are estimated from medians, quartiles or ranges "
    "(Wan et al. 2014), which assumes roughly normal data."
)


class Group(NamedTuple):
    mean: float
    sd: float
    n: float


def group(values: Values, side: str, n: float) -> Group:
    """Read group "1" or "2", or the only one if `side` is empty."""
    spread = _spread(values, side)
    if side and (f"mean{side}" not in values or not spread):
        mean, sd = _from_quantiles(values, side, n)
        mean = values.number(f"mean{side}") if f"mean{side}" in values else mean
        return Group(mean, _sd(values, spread, side, n) if spread else sd, n)
    return Group(values.number(f"mean{side}"), _sd(values, spread or "sd", side, n), n)


def spread_steps(results: Sequence[Values], sides: Sequence[str] = "12") -> list[str]:
    """Say how the SDs were found, where they were not given."""
    spreads = {_spread(values, side) for values in results for side in sides}
    return [step for name, step in _STEPS.items() if name in spreads]


def is_estimated(values: Values) -> bool:
    return any(f"mean{side}" not in values or not _spread(values, side) for side in "12")


def _spread(values: Values, side: str) -> str | None:
    return next((name for name in SPREADS[: 4 if side else 2] if name + side in values), None)


def _sd(values: Values, spread: str, side: str, n: float) -> float:
    """From an interval, the SD is that of the Cochrane Handbook, section 6.5.2.2."""
    if spread == "lower":
        lower, _, upper = _in_order(values, [name + side for name in ("lower", "mean", "upper")])
        t = float(stdtrit(n - 1, 0.5 + interval_level(values) / 200))
        return math.sqrt(n) * (upper - lower) / (2 * t)
    value = values.number(spread + side, above=0)
    return {"sd": value, "se": value * math.sqrt(n), "var": math.sqrt(value)}[spread]


def _from_quantiles(values: Values, side: str, n: float) -> tuple[float, float]:
    """Return the mean and SD of Wan, Wang, Liu and Tong (2014), in their three scenarios.

    Each SD is a range over the range expected of n standard normal values. The mean is
    (min + 2m + max)/4, (q₁ + m + q₃)/3, or (min + 2q₁ + 2m + 2q₃ + max)/8 given all five.
    """
    low, q1, q3, high, iqr = (of_group(name, side) for name in ("min", "q1", "q3", "max", "iqr"))
    ranged, quartered = bool(values.first(low, high)), bool(values.first(q1, q3))
    centre = values.first(f"median{side}", f"mean{side}") or f"median{side}"
    names = [*[low] * ranged, *[q1] * quartered, centre, *[q3] * quartered, *[high] * ranged]
    points = _in_order(values, names) if len(names) > 1 else [values.number(centre)]
    at, sds = dict(zip(names, points, strict=True)), []
    if ranged:
        sds.append((at[high] - at[low]) / (2 * ndtri((n - 0.375) / (n + 0.25))))
    if quartered or iqr in values:
        width = at[q3] - at[q1] if quartered else values.number(iqr, above=0)
        sds.append(width / (2 * ndtri((0.75 * n - 0.125) / (n + 0.25))))
    weights = [1, *[2] * (len(points) - 2), 1] if ranged else [1] * len(points)
    mean = sum(w * point for w, point in zip(weights, points, strict=True)) / sum(weights)
    return mean, float(sum(sds)) / max(len(sds), 1)


def _in_order(values: Values, names: Sequence[str]) -> list[float]:
    points = [values.number(name) for name in names]
    for (name, value), (after, above) in pairwise(zip(names, points, strict=True)):
        if value > above:
            raise values.refuse(name, f"at most the {FIELDS[after].label.lower()}, {above:g}")
    if points[0] == points[-1]:
        raise InputError("These limits are equal, so they say nothing of the spread.", names[0])
    return points
