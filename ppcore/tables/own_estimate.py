"""Of several estimates in a row, choose one, with the SE or interval that is its own."""

from typing import NamedTuple

from ppcore.measures import Measure
from ppcore.reported.estimates import ESTIMATES, measures_named
from ppcore.tables.headings import UNCERTAINTY, estimate_heading, field_named

_SAME_AS = {"variance": "se"}


class Column(NamedTuple):
    """A column that is read as a field. If the user `told` which, its heading has no say."""

    place: int
    name: str
    field: str
    told: bool = False

    @property
    def estimate(self) -> str | None:
        """The estimate that the heading names, beside a part of it or alone."""
        heading = estimate_heading(self.name)
        return heading.estimate if heading else None

    @property
    def adjusted(self) -> bool | None:
        heading = estimate_heading(self.name)
        return heading.adjusted if heading else None


class Plan(NamedTuple):
    """The columns to read, and each other estimate's columns."""

    used: list[Column]
    aside: list[list[Column]]


def plan_for(filled: tuple[Column, ...], measure: Measure) -> Plan:
    estimates = [each for each in filled if each.field in (*ESTIMATES, "dz")]
    if measure.name != "correlation" and len(estimates) > 1:
        estimates = [each for each in estimates if each.field != "r"]
    parts = [each for each in filled if each.field in UNCERTAINTY]
    owners = {part: owner_of(part, estimates) for part in parts}
    if not estimates:
        return Plan([*filled], [])

    def merit(column: Column) -> tuple[bool, bool, int, int]:
        named = measures_named(column.field)
        return (
            not named or measure.name in named,
            any(o == column and p.field != "p" for p, o in owners.items()) or _is_packed(column),
            {True: 1, None: 0, False: -1}[column.adjusted],
            -(*ESTIMATES, "dz").index(column.field),
        )

    best = max(estimates, key=merit)
    twins = len({part.field for part in parts}) < len(parts)
    rivals = [
        other
        for other in estimates
        if (other.field, other.adjusted) != (best.field, best.adjusted)
        and (twins or _is_packed(other) or not _one_result(other, best))
    ]
    aside = [[other, *(part for part in parts if owners[part] == other)] for other in rivals]
    aside += [[part] for part in parts if owners[part] is None]
    own = [part for part in parts if owners[part] == best]
    better = {_SAME_AS.get(part.field, part.field) for part in own if part.adjusted}
    aside += [[p] for p in own if not p.adjusted and _SAME_AS.get(p.field, p.field) in better]
    return Plan([each for each in filled if not any(each in some for some in aside)], aside)


def _is_packed(column: Column) -> bool:
    heading = estimate_heading(column.name)
    return bool(heading and heading.part)


def _one_result(first: Column, second: Column) -> bool:
    """Say whether two columns could be one result, as an odds ratio and its logarithm are."""
    fields = {first.field, second.field}
    if len(fields) == 1 or fields <= {"d", "g", "dz"} or first.adjusted != second.adjusted:
        return False
    return comparable(first.field, second.field)


def comparable(first: str, second: str) -> bool:
    measures = [set(measures_named(each)) for each in (first, second)]
    return not all(measures) or bool(measures[0] & measures[1])


def owner_of(part: Column, estimates: list[Column]) -> Column | None:
    """An SE or a limit belongs to the estimate that it names, or else to the one on its left."""
    if named := (None if part.told or field_named(part.name) else part.estimate):
        fitting = [each for each in estimates if part.adjusted in (None, each.adjusted or False)]
        if part.adjusted and not fitting:  # as with a robust SE
            fitting = [each for each in estimates if each.adjusted is None]
        estimates = [each for each in fitting if each.field == named] or [
            each
            for each in fitting
            if comparable(each.field, named) and {each.field, named} != {*"dg"}
        ]
        estimates = [each for each in estimates if each.adjusted == part.adjusted] or estimates
    before = [each for each in estimates if each.place < part.place]
    return before[-1] if before else next(iter(estimates), None)
