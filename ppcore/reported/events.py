"""Results that come as counts of events."""

from collections.abc import Sequence
from dataclasses import replace

from ppcore.errors import InputError
from ppcore.likelihoods import Estimate, counts
from ppcore.likelihoods.formulas import FLAT, Formula
from ppcore.measures import Measure
from ppcore.reported.conversion import Conversion
from ppcore.reported.fields import Values


def from_two_groups(values: Values, measure: Measure) -> Conversion:
    return from_arms([values], measure)


def from_arms(arms: Sequence[Values], measure: Measure) -> Conversion:
    """Compare one or more treatment arms, added together, with the control they share."""
    a, b = map(sum, zip(*(_split(arm, "1") for arm in arms), strict=True))
    table = counts.TwoByTwo(a, b, *_split(arms[0], "2"))
    if table.a + table.c == 0 and any(float(arm.get("sd1", 0)) > 0 for arm in arms):
        raise InputError(
            "This row has means and SDs and no events, so it is a continuous outcome and not a "
            "trial without events. Leave it out, or clear its events and convert it.",
            "events1",
        )
    size = (a + b) * (table.c + table.d) / sum(table)
    if measure.name == "risk-difference":
        normal = counts.classical_risk_difference(table)
        step = _classical_step(normal, measure, zero=min(table) == 0)
        return Conversion(normal, (step,), size=size)
    odds = measure.name == "odds-ratio"
    normal = (counts.classical_odds_ratio if odds else counts.classical_risk_ratio)(table)
    if table.a + table.c == 0 or (odds and table.b + table.d == 0):
        return _uninformative(normal, "no events" if table.a == 0 else "only events", measure)
    if odds:
        exact, kind = "hypergeometric", "conditional likelihood, given the total of events"
    else:
        exact, kind = "two-binomials", "likelihood, with the baseline risk integrated out"
    result = _counted(normal, Formula(exact, tuple(table)), kind, measure, zero=min(table) == 0)
    return replace(result, size=size, implied_se=counts.pooled_se(table, odds))


def from_rates(values: Values, measure: Measure) -> Conversion:
    return from_rates_of_arms([values], measure)


def from_rates_of_arms(arms: Sequence[Values], measure: Measure) -> Conversion:
    events1 = sum(arm.count("events1") for arm in arms)
    time1 = sum(arm.number("exposure1", above=0) for arm in arms)
    events2, time2 = arms[0].count("events2"), arms[0].number("exposure2", above=0)
    normal = counts.classical_rate_ratio(events1, time1, events2, time2)
    if events1 + events2 == 0:
        return _uninformative(normal, "no events", measure)
    exact = Formula("two-poissons", (events1, time1, events2, time2))
    kind = "conditional likelihood, given the total of events"
    result = _counted(normal, exact, kind, measure, zero=events1 * events2 == 0)
    return replace(result, implied_se=counts.pooled_rate_se(*exact.numbers))


def from_observed_minus_expected(values: Values, measure: Measure) -> Conversion:
    """Peto's one-step estimate: metafor's `escalc("PETO")`, and Tierney et al. (2007)."""
    variance = values.number("oe_variance", above=0)
    normal = Estimate(values.number("o_minus_e") / variance, variance**-0.5)
    step = (
        f"With O−E for the treatment group, the {measure.analysis_noun} is (O−E)/V = "
        f"{normal.estimate:.3f}, and its SE is 1/√V = {normal.se:.3f}."
    )
    return Conversion(normal, (step,))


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
    step = f"The chain uses the exact {kind}{', so the zero needs no correction' * zero}."
    return Conversion(normal, (step, _classical_step(normal, measure, zero)), exact)


def _classical_step(normal: Estimate, measure: Measure, zero: bool) -> str:
    correction = ", after adding 0.5 to each count because one is zero" if zero else ""
    return (
        f"The classical approximation is {measure.analysis_noun} {normal.estimate:.3f} with SE "
        f"{normal.se:.3f}{correction}."
    )


def _uninformative(normal: Estimate, what: str, measure: Measure) -> Conversion:
    step = (
        f"With {what} in both groups, the study says nothing about the {measure.noun}. It is "
        "listed and changes nothing."
    )
    return Conversion(normal, (step,), FLAT)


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
