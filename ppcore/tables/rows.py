"""Read one row's cells: which go to which field, and which are kept as characteristics."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.reported.estimates import (
    ANALYSED,
    ESTIMATES,
    PRINTED,
    check_within_interval,
    measures_named,
)
from ppcore.reported.fields import FIELDS, RESULT_FIELDS, Values, cleaned, of_group
from ppcore.reported.numbers import convention_of, is_blank, is_number
from ppcore.reported.text import parse_numbers, parse_result
from ppcore.tables.columns import EXPORT_MARK, KEPT_PREFIX, Columns
from ppcore.tables.export import is_derived
from ppcore.tables.headings import UNCERTAINTY, estimate_heading, field_named, key
from ppcore.tables.options import Options
from ppcore.tables.sheets import Sheet
from ppcore.tables.workbooks import failure_in

_DESCRIPTIVE = ("study", "author", "year", "source", "notes", "tags")
_MAY_BE_INEXACT = ("p", "p_one_sided", "proportion")  # "<.001" and "12%" beside a full result
_SAME_PEOPLE = re.compile(
    "within|pair|cross-?over|repeat|pre-?post|match|before|self|mixed|^dep|one"
)
# Characteristics reach reviewers, even in a blinded copy, so these columns are not kept.
_PERSONAL = re.compile(
    r"email|^(tele)?phone|^(postal)?address$|^contact(name|details|person)?$"
    r"|^(reviewer|extractor|coder)(name|initials|\d)?$|^(extracted|entered|coded|checked)by"
)
_NAMES_A_MEASURE = re.compile(
    "(effect|effectsize|es|estimate)?(measure|metric)|(effect|es)\\w*type|sm"
)
_NOT_AVAILABLE = {"NA", "NaN", "#N/A"}
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0c\x0e-\x1f]")
_TWO_ENDS = {"iqr": ("q1", "q3"), "range": ("min", "max"), "ci": ("lower", "upper")}


@dataclass
class Row:
    """`places` has each value's row and column. `implied` has what its headings say if asked.

    `inexact` is the fault of a cell that was set aside, in case the row cannot do without it.
    """

    number: int
    values: dict[str, str] = field(default_factory=dict)
    places: dict[str, tuple[int, str]] = field(default_factory=dict)
    characteristics: dict[str, str] = field(default_factory=dict)
    implied: dict[str, str] = field(default_factory=dict)
    inexact: InputError | None = None
    errors: list[tuple[str, InputError]] = field(default_factory=list)


class _Column(NamedTuple):
    place: int
    name: str
    field: str

    @property
    def estimate(self) -> str | None:
        """The estimate that the heading names, beside a part of it or alone."""
        heading = estimate_heading(self.name)
        return heading.estimate if heading else None

    @property
    def adjusted(self) -> bool | None:
        heading = estimate_heading(self.name)
        return heading.adjusted if heading else None


class _Plan(NamedTuple):
    """The columns to read, and each other estimate's columns."""

    used: list[_Column]
    aside: list[list[_Column]]


class RowReader:
    def __init__(self, sheet: Sheet, columns: Columns, measure: Measure, options: Options) -> None:
        self._measure, self._packed = measure, columns.packed
        self._columns = [
            _Column(place, name, columns.fields[name])
            for place, name in enumerate(sheet.header)
            if name in columns.fields
        ]
        exported = EXPORT_MARK in sheet.header
        self._others = [
            (place, name.removeprefix(KEPT_PREFIX))
            for place, name in enumerate(sheet.header)
            if name not in columns.fields
            and options.mapping.get(name, name) is not None
            and not (exported and is_derived(name))
            and name != "(column 1)"  # R's row names
        ]
        self.personal = [name for _, name in self._others if _PERSONAL.search(key(name))]
        self._others = [(place, name) for place, name in self._others if name not in self.personal]
        self._naming = [n for _, n in self._others if _NAMES_A_MEASURE.fullmatch(key(n))]
        self._naming *= not exported
        self._exported = exported
        self._plans: dict[tuple[_Column, ...], _Plan] = {}

        def column_cells(*kinds: str) -> list[str]:
            places = [each.place for each in self._columns if FIELDS[each.field].kind in kinds]
            return [cells[place] for _, cells in sheet.rows for place in places]

        self.convention = convention_of(
            column_cells("number", "count"), options.decimal, column_cells("count")
        )

    def read(self, number: int, cells: list[str]) -> Row:
        row = Row(number)
        if broken := [(c, why) for c in self._columns if (why := failure_in(cells[c.place]))]:
            row.errors += [(column.name, InputError(why, column.field)) for column, why in broken]
            return row
        for place, name in self._others:
            _keep(row, name, cells[place])
        filled = tuple(each for each in self._columns if _is_filled(each, cells[each.place]))
        if filled not in self._plans:
            self._plans[filled] = (
                _Plan([*filled], []) if self._exported else _plan(filled, self._measure)
            )
        plan = self._plans[filled]
        for column in plan.used:
            self._take(row, column, cells[column.place])
        for columns in plan.aside:
            self._set_aside(row, columns, cells)
        self._name_the_estimate(row, plan.used)
        return row

    def _take(self, row: Row, column: _Column, text: str) -> None:
        if column.field == "weight" and text.endswith("%"):  # a forest plot's share
            return _keep(row, column.name, text)
        try:
            found = self._cells(column, text)
        except InputError as error:
            error.field = column.field
            if column.field not in _MAY_BE_INEXACT:
                row.errors.append((column.name, error))
                return
            row.inexact, found = error, {}
            _keep(row, column.name, text)
        for name, value in found.items():
            describes = (
                name == "design" and value != "independent" and not _SAME_PEOPLE.search(value)
            )
            if describes or (name in _DESCRIPTIVE and name in row.values):
                _keep(row, column.name, text)
            elif _same(row.values.setdefault(name, value), value):
                row.places.setdefault(name, (row.number, column.name))
            else:
                raise InputError(
                    f"The columns '{row.places[name][1]}' and '{column.name}' both look like "
                    f"'{name}', and differ in row {row.number}. Say which one to use, or remove "
                    "the other.",
                    "map",
                )

    def _cells(self, column: _Column, text: str) -> dict[str, str]:
        """Return the cleaned values in one cell."""
        name, packed = column.field, self._packed.get(column.name)
        try:
            if not packed:
                return {name: value} if (value := cleaned(name, text, self.convention)) else {}
        except InputError:
            if is_number(text):
                raise
            if name in (*ESTIMATES, "dz") and (stated := _stated(text, name)):
                return stated
            if not (parse_numbers(text) and (parts := re.fullmatch(r"(events|iqr)([12]?)", name))):
                raise
            packed = (("events", "n") if parts[1] == "events" else ("iqr",)), parts[2]
        (*first, last), side = packed
        numbers = parse_numbers(text) or []
        two_ends = last in _TWO_ENDS and not (last == "iqr" and len(numbers) == len(first) + 1)
        names = [
            of_group(each, side) for each in (*first, *(_TWO_ENDS[last] if two_ends else [last]))
        ]
        slashed = ("/" in text.replace("+/-", "")) == (first == ["events"])
        if len(numbers) != len(names) or not slashed or not FIELDS.keys() >= {*names}:
            wanted = " and ".join(FIELDS[each].short_label for each in names if each in FIELDS)
            raise InputError(f"'{text[:40]}' is not a number, nor does it give {wanted}.")
        return {
            n: cleaned(n, each, self.convention) for n, each in zip(names, numbers, strict=True)
        }

    def _set_aside(self, row: Row, columns: list[_Column], cells: list[str]) -> None:
        values: dict[str, str] = {}
        for column in columns:
            _keep(row, column.name, cells[column.place])
            with suppress(InputError):
                values |= self._cells(column, cells[column.place])
        try:
            check_within_interval(Values(values), self._measure)
        except InputError as error:
            row.errors.append((columns[0].name, error))

    def _name_the_estimate(self, row: Row, used: list[_Column]) -> None:
        """Apply what the headings, or a column of measures, say about the estimate."""
        values = row.values
        if any(each.adjusted and each.field in ESTIMATES for each in used):
            row.implied["prefer"] = "reported"
        if "estimate" in values and key(row.places["estimate"][1]) in ("yi", "te", "givmean"):
            row.implied["estimate_scale"] = "analysis"
        analysed = "analysis" in (values.get("estimate_scale"), row.implied.get("estimate_scale"))
        for name in self._naming if "estimate" in values else ():
            heading = estimate_heading(row.characteristics.get(name, ""))
            if heading and not heading.part and heading.estimate not in values:
                named = heading.estimate
                named = f"log_{named}" if analysed and f"log_{named}" in ANALYSED else named
                values[named], row.places[named] = values.pop("estimate"), row.places["estimate"]
                break
        of_log = any(
            each.field in ("se", "variance") and each.estimate in ANALYSED for each in used
        )
        if of_log and values.keys() & (PRINTED.keys() - {"r"}) and not values.keys() & ANALYSED:
            values.setdefault("estimate_scale", "mixed")


def _is_filled(column: _Column, text: str) -> bool:
    return bool(text) and not (column.field in (*ESTIMATES, *UNCERTAINTY) and is_blank(text))


def _keep(row: Row, name: str, text: str) -> None:
    if text and text not in _NOT_AVAILABLE:
        row.characteristics[name] = _UNPRINTABLE.sub(" ", text.replace("\v", "\n"))


def _same(first: str, second: str) -> bool:
    try:
        return first == second or float(first) == float(second)
    except ValueError:
        return False


def _stated(text: str, name: str) -> dict[str, str] | None:
    """Read a cell such as `1.62 (1.01–2.60)` in an estimate's column."""
    try:
        stated = parse_result(text)
    except InputError:
        return None
    if not stated.keys() & {"lower", "se", "p"}:
        return None
    return {name if each == "estimate" else each: value for each, value in stated.items()}


def _plan(filled: tuple[_Column, ...], measure: Measure) -> _Plan:
    """Of several estimates in a row, read one, with the SE or interval that is its own."""
    estimates = [each for each in filled if each.field in (*ESTIMATES, "dz")]
    if measure.name != "correlation" and len(estimates) > 1:
        estimates = [each for each in estimates if each.field != "r"]
    parts = [each for each in filled if each.field in UNCERTAINTY]
    owners = {part: _owner(part, estimates) for part in parts}
    if not estimates:
        return _Plan([*filled], [])

    def merit(column: _Column) -> tuple[bool, bool, int, int]:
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
    return _Plan([each for each in filled if not any(each in some for some in aside)], aside)


def _is_packed(column: _Column) -> bool:
    heading = estimate_heading(column.name)
    return bool(heading and heading.part)


def _one_result(first: _Column, second: _Column) -> bool:
    """Say whether two columns could be one result, as an odds ratio and its logarithm are."""
    fields = {first.field, second.field}
    if len(fields) == 1 or fields <= {"d", "g", "dz"} or first.adjusted != second.adjusted:
        return False
    return _comparable(first.field, second.field)


def _comparable(first: str, second: str) -> bool:
    measures = [set(measures_named(each)) for each in (first, second)]
    return not all(measures) or bool(measures[0] & measures[1])


def _owner(part: _Column, estimates: list[_Column]) -> _Column | None:
    """An SE or a limit belongs to the estimate that it names, or else to the one on its left."""
    if named := (part.estimate if field_named(part.name) is None else None):
        fitting = [each for each in estimates if part.adjusted in (None, each.adjusted or False)]
        estimates = [each for each in fitting if each.field == named] or [
            each
            for each in fitting
            if _comparable(each.field, named) and {each.field, named} != {*"dg"}
        ]
        estimates = [each for each in estimates if each.adjusted == part.adjusted] or estimates
    before = [each for each in estimates if each.place < part.place]
    return before[-1] if before else next(iter(estimates), None)


def result_cells(row: Row) -> dict[str, str]:
    pasted = ("result", "interval")
    return {
        name: text
        for name, text in row.values.items()
        if name in RESULT_FIELDS and not (name in pasted and is_blank(text))
    }
