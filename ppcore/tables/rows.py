"""Read one row's cells: which go to which field, and which are kept as characteristics."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.reported.estimates import (
    ANALYSED,
    ESTIMATES,
    PRINTED,
    check_within_interval,
)
from ppcore.reported.fields import FIELDS, RESULT_FIELDS, Values, cleaned, of_group
from ppcore.reported.numbers import convention_of, is_blank, is_number, plain_number, rounding
from ppcore.reported.text import parse_interval, parse_numbers, parse_result
from ppcore.tables.columns import EXPORT_MARK, KEPT_PREFIX, Columns
from ppcore.tables.export import is_derived
from ppcore.tables.headings import UNCERTAINTY, key
from ppcore.tables.options import CHARACTERISTIC, COUNT_AND_PERCENT, Options
from ppcore.tables.own_estimate import Column, Plan, owner_of, plan_for
from ppcore.tables.sheets import Sheet
from ppcore.tables.units import as_fraction, places_of, without_percent_signs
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
_UNITS = re.compile(r"(effect|estimate|es)?(units?|scale)")
_LOGIT = "logit_proportion"
_FRACTIONS = ("proportion", "risk_difference")
_NOT_AVAILABLE = {"NA", "NaN", "#N/A"}
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0c\x0e-\x1f]")
_TWO_ENDS = {"iqr": ("q1", "q3"), "range": ("min", "max"), "ci": ("lower", "upper")}


@dataclass
class Row:
    """`places` has each value's row and column. `implied` has what its headings say if asked.

    `inexact` is the fault of a cell that was set aside, in case the row cannot do without it.
    `unread` has the cells that no result uses, of columns that the user has not explained.
    """

    number: int
    values: dict[str, str] = field(default_factory=dict)
    places: dict[str, tuple[int, str]] = field(default_factory=dict)
    characteristics: dict[str, str] = field(default_factory=dict)
    implied: dict[str, str] = field(default_factory=dict)
    unread: dict[str, str] = field(default_factory=dict)
    inexact: InputError | None = None
    errors: list[tuple[str, InputError]] = field(default_factory=list)


class RowReader:
    def __init__(self, sheet: Sheet, columns: Columns, measure: Measure, options: Options) -> None:
        self._measure, self._packed = measure, columns.packed
        self._columns = [
            Column(place, name, columns.fields[name], name in options.mapping)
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
        self._unread = [
            (place, name)
            for place, name in self._others
            if not exported
            and name == sheet.header[place]
            and options.mapping.get(name) != CHARACTERISTIC
        ]
        self._units = [place for place, name in self._unread if _UNITS.fullmatch(key(name))]
        self._places = {column.name: places_of(column.name) for column in self._columns}
        self._scale = options.fill.get("estimate_scale")
        self.rescaled: dict[str, int] = {}
        self._exported = exported
        self._plans: dict[tuple[Column, ...], Plan] = {}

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
            _keep(row, name, self._plainly(cells[place]))
        row.unread = {name: cells[place] for place, name in self._unread if cells[place]}
        filled = tuple(each for each in self._columns if _is_filled(each, cells[each.place]))
        if filled not in self._plans:
            self._plans[filled] = (
                Plan([*filled], []) if self._exported else plan_for(filled, self._measure)
            )
        plan = self._plans[filled]
        texts = {column: cells[column.place] for column in plan.used}
        places = self._out_of(row, texts, [cells[place] for place in self._units])
        for column, text in texts.items():
            self._take(row, column, text, places.get(column, 0))
        self._check_percentages(row, texts)
        for columns in plan.aside:
            self._set_aside(row, columns, cells)
        self._name_the_estimate(row, plan.used)
        return row

    def _plainly(self, text: str) -> str:
        """Write a characteristic's number with a point, if the file shows what its comma means."""
        if self.convention.decimal and re.fullmatch(r"[+−-]?[\d.]*\d,[\d,.]*\d", text):
            with suppress(InputError):
                return plain_number(text, self.convention)
        return text

    def _out_of(self, row: Row, texts: dict[Column, str], units: list[str]) -> dict[Column, int]:
        """Return the power of ten to divide each cell by. An SE or a limit is in its estimate's."""
        fractions = self._measure.name in ("proportion", "risk-difference")
        named = (*_FRACTIONS, *["estimate"] * fractions)
        if self._exported or not any(column.field in named for column in texts):
            return {}
        estimates = [column for column in texts if column.field in ESTIMATES]
        stated = {
            column: self._places[column.name] or 2 * (without_percent_signs(text) != text)
            for column, text in texts.items()
        }
        unit = max(map(places_of, units), default=0) * (len(estimates) == 1)
        found = {each: stated[each] or unit for each in estimates if each.field in named}
        self.rescaled |= {each.name: places for each, places in found.items() if places}
        scales = [text for column, text in texts.items() if column.field == "estimate_scale"]
        of_logit = len(estimates) > 1 or "mixed" in (*map(key, scales), self._scale)
        for part in (each for each in texts if each.field in UNCERTAINTY and each.field != "p"):
            owner = owner_of(part, estimates) or estimates[0]
            apart = part.field in ("se", "variance") and (of_logit or part.estimate == _LOGIT)
            found[part] = 0 if apart else found.get(owner, 0)
            if stated[part] not in (0, found[part]):
                cause = (
                    f"This is out of {10 ** stated[part]:,}, but its estimate may not be. Keep one "
                    "estimate with its SE or limits, and name their unit in each heading."
                )
                row.errors.append((part.name, InputError(cause, part.field)))
        return found

    def _check_percentages(self, row: Row, texts: dict[Column, str]) -> None:
        """In `58 (27.6)`, the percentage shows whether the count is of the group's size."""
        for column, text in texts.items():
            statistics, side = self._packed.get(column.name, ((), ""))
            size, parts = float(row.values.get(f"n{side}", 0)), COUNT_AND_PERCENT.fullmatch(text)
            if "percent" in statistics and parts and size and column.field in row.values:
                stated = plain_number(parts[2], self.convention)
                found = 100 * float(row.values[column.field]) / size
                if abs(found - float(stated)) > 2 * rounding(stated):
                    cause = f"{parts[1]} of {size:.0f} is {found:.1f}%, not {stated}%. Check both."
                    row.errors.append((column.name, InputError(cause, column.field)))

    def _take(self, row: Row, column: Column, text: str, places: int) -> None:
        if column.field == "weight" and text.endswith("%"):  # a forest plot's share
            return _keep(row, column.name, text)
        try:
            found = self._cells(column, without_percent_signs(text) if places else text)
            found = _as_fractions(found, places) if places else found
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

    def _cells(self, column: Column, text: str) -> dict[str, str]:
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
        if last == "percent":
            count = cleaned(name, re.split(r"[(\[]", text)[0], self.convention)
            return {name: count} if count else {}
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

    def _set_aside(self, row: Row, columns: list[Column], cells: list[str]) -> None:
        values: dict[str, str] = {}
        for column in columns:
            _keep(row, column.name, cells[column.place])
            if columns[0].field in UNCERTAINTY:
                row.unread[column.name] = cells[column.place]
            with suppress(InputError):
                values |= self._cells(column, cells[column.place])
        try:
            check_within_interval(Values(values), self._measure)
        except InputError as error:
            row.errors.append((columns[0].name, error))

    def _name_the_estimate(self, row: Row, used: list[Column]) -> None:
        """Apply what the headings say about the estimate."""
        values = row.values
        if any(each.adjusted and each.field in ESTIMATES for each in used):
            row.implied["prefer"] = "reported"
        if "estimate" in values and key(row.places["estimate"][1]) in ("yi", "te", "givmean"):
            row.implied["estimate_scale"] = "analysis"
        of_log = any(
            each.field in ("se", "variance") and each.estimate in ANALYSED for each in used
        )
        if of_log and values.keys() & (PRINTED.keys() - {"r"}) and not values.keys() & ANALYSED:
            values.setdefault("estimate_scale", "mixed")


def _is_filled(column: Column, text: str) -> bool:
    return bool(text) and not (column.field in (*ESTIMATES, *UNCERTAINTY) and is_blank(text))


def _keep(row: Row, name: str, text: str) -> None:
    if text and text not in _NOT_AVAILABLE:
        row.characteristics[name] = _UNPRINTABLE.sub(" ", text.replace("\v", "\n"))


def _same(first: str, second: str) -> bool:
    try:
        return first == second or float(first) == float(second)
    except ValueError:
        return False


def _as_fractions(cells: dict[str, str], places: int) -> dict[str, str]:
    if not is_blank(cells.get("interval", "")):
        cells = parse_interval(cells["interval"])
    powers = dict.fromkeys(("estimate", *_FRACTIONS, "se", "lower", "upper"), 1) | {"variance": 2}
    return cells | {n: as_fraction(cells[n], places * powers[n]) for n in cells.keys() & powers}


def _stated(text: str, name: str) -> dict[str, str] | None:
    """Read a cell such as `1.62 (1.01–2.60)` in an estimate's column."""
    try:
        stated = parse_result(text)
    except InputError:
        return None
    if not stated.keys() & {"lower", "se", "p"}:
        return None
    return {name if each == "estimate" else each: value for each, value in stated.items()}


def result_cells(row: Row) -> dict[str, str]:
    pasted = ("result", "interval")
    return {
        name: text
        for name, text in row.values.items()
        if name in RESULT_FIELDS and not (name in pasted and is_blank(text))
    }
