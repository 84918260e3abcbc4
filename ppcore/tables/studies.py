"""Read a table of studies, finding every fault in one pass."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from ppcore.errors import Fault, InputError, TableError
from ppcore.measures import Measure
from ppcore.reported.conversion import Conversion
from ppcore.reported.entries import Entry, typed_result
from ppcore.reported.fields import FIELDS, RESULT_FIELDS, Values, cleaned
from ppcore.reported.forms import OtherMeasureError, convert_result
from ppcore.reported.numbers import (
    AmbiguousNumberError,
    Convention,
    DecimalMark,
    convention_of,
    is_blank,
    is_number,
)
from ppcore.reported.text import expanded
from ppcore.tables.columns import EXPORT_MARK, Columns, is_known, match_columns
from ppcore.tables.sheets import Limits, Sheet, read_sheet
from ppcore.tables.workbooks import failure_in

LIMITS = Limits(rows=20_000, megabytes=20)

_SUMMARY_ROW = re.compile(
    r"((sub|grand )?totals?|overall|pooled|[rfec]e model|(random|fixed|common)[ -]effects?)\b.*"
    r"|(summary|combined|sum|mean|average)( (effect|estimate))?( ?\(.*\))?:?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Options:
    """The user's answers to what a table leaves open.

    `mapping` gives columns a field, or None to ignore them. `convert` allows approximate
    conversions between measures. `exact` false gives counts the classical approximation.
    """

    mapping: Mapping[str, str | None] = field(default_factory=dict)
    treatment: str | None = None
    decimal: DecimalMark | None = None
    convert: bool = False
    exact: bool = True


class Reading(NamedTuple):
    """The studies that could be read, with the row of each, and all that is wrong with the rest.

    `asks` names the `Options` that would settle some of the faults.
    """

    entries: list[Entry]
    conversions: list[Conversion]
    rows: list[int]
    faults: list[Fault]
    asks: set[str]

    def checked(self) -> list[Entry]:
        if self.faults:
            raise TableError(self.faults, min(self.asks, default=None))
        return self.entries


def open_table(data: bytes, sheet: str | None = None) -> Sheet:
    table = read_sheet(data, is_known, LIMITS, sheet)
    if not any(map(is_known, table.header)) and any(map(is_number, table.header)):
        raise InputError("The first row holds numbers. Put a row of column names above it.")
    return table


def read_studies(data: bytes, measure: Measure, options: Options | None = None) -> list[Entry]:
    """Return every study in a file, or raise `TableError` with every fault."""
    return read_rows(open_table(data), measure, options or Options()).checked()


def columns_of(sheet: Sheet, options: Options) -> Columns:
    """Return the recognised columns, as the user's mapping changes them."""
    for name, target in options.mapping.items():
        if name not in sheet.header:
            raise InputError(f"The table has no column '{name}'.")
        if target is not None and target not in FIELDS:
            raise InputError(f"'{target}' is not a field. The fields are: {', '.join(FIELDS)}.")
    found = match_columns(sheet.header, options.treatment)
    chosen = {name: target for name, target in options.mapping.items() if target}
    kept = {
        name: target
        for name, target in found.fields.items()
        if name not in options.mapping and target not in chosen.values()
    }
    fields = kept | chosen
    first, cells = sheet.header[0], [cells[0] for _, cells in sheet.rows]
    unnamed = not {"study", "author"} & set(fields.values())
    if unnamed and first not in {*fields, *options.mapping} and len(set(cells)) == len(cells):
        fields[first] = "study"
    return found._replace(fields=fields)


def read_rows(sheet: Sheet, measure: Measure, options: Options) -> Reading:
    """Turn rows into studies. Rows that share a `same_sample` name become one."""
    reader = _Reader(sheet, measure, options)
    samples: dict[str | int, list[tuple[int, Entry]]] = {}
    for number, cells in sheet.rows:
        if (row := reader.row(number, cells)) is not None:
            samples.setdefault(row[1].casefold() or number, []).append((number, row[0]))
    for rows in samples.values():
        reader.study(rows)
    reader.question_the_weights()
    reader.reading.faults.sort(key=lambda fault: fault.row)
    return reader.reading


class _Reader:
    def __init__(self, sheet: Sheet, measure: Measure, options: Options) -> None:
        self.measure, self.options = measure, options
        self.columns = columns_of(sheet, options)
        self.is_export = EXPORT_MARK in sheet.header
        self.names: dict[str, str] = {}
        for name, target in self.columns.fields.items():
            if self.names.setdefault(target, name) != name:
                raise InputError(
                    f"The columns '{self.names[target]}' and '{name}' both look like "
                    f"'{target}'. Say which one to use, or remove the other.",
                    "map",
                )
        self.which_group = ""
        if self.columns.groups:
            self.which_group = " Say which group is the treatment: '{}' or '{}'.".format(
                *self.columns.groups
            )
        if not self.names.keys() & RESULT_FIELDS and "parts" not in self.names:
            raise InputError(
                f"No column holds a result that is recognised: {', '.join(sheet.header[:30])}."
                + (self.which_group or " Name them as in the template, such as estimate and se."),
                "treatment" if self.which_group else "map",
            )
        self.places = {target: sheet.header.index(name) for target, name in self.names.items()}

        def column_cells(*kinds: str) -> list[str]:
            places = [place for name, place in self.places.items() if FIELDS[name].kind in kinds]
            return [cells[place] for _, cells in sheet.rows for place in places]

        self.convention: Convention = convention_of(
            column_cells("number", "count"), options.decimal, column_cells("count")
        )
        self.reading = Reading([], [], [], [], set())

    def fault(self, row: int, error: InputError) -> None:
        column = self.names.get(error.field or "")
        cause = str(error) + (self.which_group if column is None else "")
        self.reading.faults.append(Fault(row, column or error.field, cause))
        if self.which_group and column is None:
            self.reading.asks.add("treatment")
        if isinstance(error, AmbiguousNumberError):
            self.reading.asks.add("decimal")
        if isinstance(error, OtherMeasureError) and error.source:
            self.reading.asks.add("convert")

    def row(self, number: int, cells: list[str]) -> tuple[Entry, str] | None:
        """Return a row's entry and the name of its sample."""
        known = len(self.reading.faults)
        values = {}
        for name, place in self.places.items():
            try:
                if failure := failure_in(cells[place]):
                    raise InputError(failure, name)
                if cells[place] and (text := cleaned(name, cells[place], self.convention)):
                    values[name] = text
            except InputError as error:
                self.fault(number, error)
        if len(self.reading.faults) == known:
            try:
                sample = values.get("same_sample", "")
                return self._entry(number, Values(values)), "" if is_blank(sample) else sample
            except InputError as error:
                self.fault(number, error)
        return None

    def study(self, rows: list[tuple[int, Entry]]) -> None:
        number, entry = rows[0]
        try:
            if len(rows) > 1:
                entry = _merged([part for _, part in rows])
            conversion = entry.convert(self.measure)
        except InputError as error:
            self.fault(number, error)
        else:
            self.reading.entries.append(entry)
            self.reading.conversions.append(conversion)
            self.reading.rows.append(number)

    def question_the_weights(self) -> None:
        """Weights that sum to 1 may be a forest plot's shares, and so must not discount unasked."""
        weights, column = [entry.weight for entry in self.reading.entries], self.names.get("weight")
        if column in self.options.mapping or self.is_export or len(weights) < 2:
            return
        if max(weights) < 1 and abs(sum(weights) - 1) < 0.015:
            cause = (
                "The weights sum to 1. Say whether they are a forest plot's shares or discounts."
            )
            self.reading.faults.append(Fault(self.reading.rows[0], column, cause))
            self.reading.asks.add("weights")

    def _entry(self, number: int, values: Values) -> Entry:
        year = values.get("year", "")
        if not is_blank(year) and not re.fullmatch(r"\d{4}(\.0+|[a-z])?", year):
            raise values.refuse("year", "four digits")
        label = values.get("study", "")
        if "author" in values:
            cited = f"{values['author']} {'' if is_blank(year) else year}".strip()
            label = f"{cited} ({label})" if label else cited
        if _SUMMARY_ROW.fullmatch(label):
            raise InputError(
                f"'{label}' looks like a summary of the other rows, and would count them twice. "
                "Remove the row, or rename it if it is a study.",
                "study",
            )
        if values.get("likelihood", "exact") not in ("exact", "normal"):
            raise values.refuse("likelihood", "exact or normal")
        optional: dict[str, Any] = {
            name: values.number(name)
            for name in ("weight", "inflation", "sample_correlation")
            if name in values
        }
        entry = Entry(
            label or f"Row {number}",
            self._results(values),
            year=None if is_blank(year) else int(year[:4]),
            source=values.get("source", ""),
            notes=values.get("notes", ""),
            tags=split_tags(values.get("tags", "")),
            exact=self.options.exact and values.get("likelihood") != "normal",
            **optional,
        )
        if "exported_estimate" in values:
            normal = entry.convert(self.measure).normal
            if abs(
                values.number("exported_estimate") - normal.estimate
            ) > 0.02 * normal.se + 0.005 * abs(normal.estimate):
                raise InputError(
                    "This is a derived column, and the row's own numbers give "
                    f"{normal.estimate:.4g} "
                    f"as the {self.measure.analysis_noun}. Edit those, and clear this cell.",
                    "exported_estimate",
                )
        return entry

    def _results(self, values: Values) -> tuple[dict[str, str], ...]:
        if "parts" in values:
            try:
                return tuple(typed_result(part) for part in json.loads(values["parts"]))
            except (ValueError, TypeError, AttributeError, RecursionError):
                raise values.refuse("parts", "left as it was exported") from None
        pasted = ("result", "interval")
        cells = expanded(
            {
                n: v
                for n, v in values.items()
                if n in RESULT_FIELDS and not (n in pasted and is_blank(v))
            }
        )
        if self.columns.level and "lower" in cells:
            cells.setdefault("level", self.columns.level)
        if self.columns.paired and "mean1" in cells:
            cells.setdefault("design", "paired")
        if self.options.convert or "same_sample" in values:
            try:  # a fault in one part of a study belongs to that part's row
                convert_result(cells, self.measure)
            except OtherMeasureError as error:
                if not (self.options.convert and error.source):
                    raise
                cells["convert_from"] = error.source
        return (cells,)


def split_tags(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(tag.strip() for tag in re.split("[,;]", text) if tag.strip()))


def _merged(parts: list[Entry]) -> Entry:
    """Join the rows of one sample. What is said of the study may be said on any of them."""
    merged = replace(parts[0], results=tuple(cells for part in parts for cells in part.results))
    for name, unset in (("sample_correlation", None), ("inflation", None), ("weight", 1.0)):
        stated = {getattr(part, name) for part in parts} - {unset}
        if len(stated) > 1:
            raise InputError("The rows of one sample must agree on this.", name)
        merged = replace(merged, **{name: stated.pop()}) if stated else merged
    return replace(
        merged,
        notes="\n".join(dict.fromkeys(part.notes for part in parts if part.notes)),
        source="; ".join(dict.fromkeys(part.source for part in parts if part.source)),
        tags=tuple(dict.fromkeys(tag for part in parts for tag in part.tags)),
        exact=all(part.exact for part in parts),
    )
