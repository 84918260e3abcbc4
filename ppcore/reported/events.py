"""Results that come as counts of events."""

from collections.abc import Sequence
from dataclasses import replace

from ppcore import counts
from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ppcore.measures import Measure
from ppcore.reported.conversion import Conversion
from ppcore.reported.fields import Values
from ppcore.reported.formulas import FLAT, Formula


def from_two_groups(values: Values, measure: Measure) -> Conversion:
    return from_arms([values], measure)


def from_arms(arms: Sequence[Values], measure: Measure) -> Conversion:
    """Compare one or more treatment arms, added together, with the control they share."""
    a, b = map(sum, zip(*(_split(arm, "1") for arm in arms), strict=True))
    table = counts.TwoByTwo(a, b, *_split(arms[0], "2"))
    odds = measure.name == "odds-ratio"
    normal = (counts.classical_odds_ratio if odds else counts.classical_risk_ratio)(table)
    if table.a + table.c == 0 or (odds and table.b + table.d == 0):
        step = (
            f"With {'no events' if table.a == 0 else 'only events'} in both groups, the study says "
            f"nothing about the {measure.noun}. It is listed and changes nothing."
        )
        return Conversion(normal, (step,), FLAT)
    if odds:
        exact, kind = "hypergeometric", "conditional likelihood, given the total of events"
    else:
        exact, kind = "two-binomials", "likelihood, with the baseline risk integrated out"
    result = _counted(normal, Formula(exact, tuple(table)), kind, measure, zero=min(table) == 0)
    return replace(result, size=(a + b) * (table.c + table.d) / sum(table))


def from_proportion(values: Values, measure: Measure) -> Conversion:
    events, others = _split(values, "")
    normal = counts.classical_proportion(events, events + others)
    exact = Formula("binomial", (events, events + others))
    return _counted(normal, exact, "binomial likelihood", measure, zero=min(events, others) == 0)


def from_rate(values: Values, measure: Measure) -> Conversion:
    events, exposure = values.count("events"), values.number("exposure", above=1e-30)
    normal = counts.classical_rate(events, exposure)
    exact = Formula("poisson", (events, exposure))
    return _counted(normal, exact, "Poisson likelihood", measure, zero=events == 0)


def _counted(
    normal: Estimate, exact: Formula, kind: str, measure: Measure, zero: bool
) -> Conversion:
    """The first step describes the exact curve, and goes with it if the curve is dropped."""
    correction = ", after adding 0.5 to each count because one is zero" if zero else ""
    steps = (
        f"The chain uses the exact {kind}"
        + (", so the zero needs no correction." if zero else "."),
        f"The classical approximation is {measure.analysis_noun} {normal.estimate:.3f} with SE "
        f"{normal.se:.3f}{correction}.",
    )
    return Conversion(normal, steps, exact)


def _split(values: Values, suffix: str) -> tuple[float, float]:
    """Return one group's events and non-events."""
    hits, misses, size = (f"{name}{suffix}" for name in ("events", "nonevents", "n"))
    events = values.count(hits)
    n = events + values.count(misses) if misses in values else values.count(size, 1)
    if size in values and values.count(size, 1) != n:
        raise values.refuse(size, f"the events plus the non-events, {n:g}")
    if events > n:
        raise values.refuse(hits, f"at most the group's size, {n:g}")
    if n == 0:
        raise InputError("This group has nobody in it.", hits)
    return events, n - events
