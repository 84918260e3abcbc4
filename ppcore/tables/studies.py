"""Read a table of studies, finding every fault in one pass."""

from dataclasses import replace
from typing import NamedTuple

from ppcore.distributions.scales import IDENTITY, LOGIT
from ppcore.errors import Fault, InputError, TableError
from ppcore.measures import Measure
from ppcore.reported.conversion import Conversion
from ppcore.reported.entries import Entry
from ppcore.reported.estimates import ESTIMATES
from ppcore.reported.fields import FIELDS, RESULT_FIELDS, cleaned
from ppcore.reported.forms import LackingError, OtherMeasureError
from ppcore.reported.numbers import AmbiguousNumberError, is_blank, is_number
from ppcore.reported.questions import OpenQuestionError, Prompt
from ppcore.reported.slips import is_computed
from ppcore.reported.text import parse_numbers
from ppcore.tables import arm_rows, doubts, export, summary_rows
from ppcore.tables.cell_meanings import Meaning, Meanings
from ppcore.tables.columns import EXPORT_MARK, is_known
from ppcore.tables.layouts import arranged
from ppcore.tables.notes import Notes
from ppcore.tables.options import APPLY, BY_ROW, columns_of
from ppcore.tables.options import Options as Options
from ppcore.tables.row_entries import entry_of, merged
from ppcore.tables.rows import Row, RowReader, result_cells
from ppcore.tables.sheets import Limits, Sheet, read_sheet

LIMITS = Limits(rows=20_000, megabytes=20)
_NEEDS_ICC = (
    "The design names clusters, so the SE needs an ICC and the cluster size. Give an ICC of 0 if "
    "the numbers already allow for them."
)
ASSUMABLE = ("r", "icc", "cluster_size", "sample_correlation")  # often taken from similar studies


class Reading(NamedTuple):
    """The studies that could be read, with the row of each, and all that is wrong with the rest.

    `asks` names the `Options`, or the fields of their `fill`, that would settle a fault or a doubt.
    `notes` say what was chosen, assumed or set aside. `arms` are those of studies with no control.
    `columns` has the columns that may change their rows, each with a question about it.
    """

    entries: list[Entry]
    conversions: list[Conversion]
    rows: list[int]
    faults: list[Fault]
    asks: set[str]
    notes: list[str]
    arms: list[str]
    columns: dict[str, Prompt]

    def checked(self) -> list[Entry]:
        if self.faults:
            raise TableError(self.faults, min(self.asks - {BY_ROW}, default=None))
        return self.entries


class _Part(NamedTuple):
    row: Row
    entry: Entry
    conversion: Conversion


def open_table(data: bytes, sheet: str | None = None) -> Sheet:
    table = read_sheet(data, is_known, LIMITS, sheet)
    if not any(map(is_known, table.header)) and any(map(is_number, table.header)):
        raise InputError("The first row holds numbers. Put a row of column names above it.")
    return table


def read_studies(data: bytes, measure: Measure, options: Options | None = None) -> list[Entry]:
    """Return every study in a file, or raise `TableError` with every fault."""
    return read_rows(open_table(data), measure, options or Options()).checked()


def read_rows(sheet: Sheet, measure: Measure, options: Options) -> Reading:
    """Turn rows into studies. The arms of a study, or rows of one `same_sample`, become one."""
    table, notes = arranged(sheet, measure, options)
    reader = _Reader(table, measure, options, Notes([*sheet.notes, *notes]))
    parts = [part for row in reader.rows() if (part := reader.part(row))]
    parts = reader.without_summaries(parts)
    reader.question_the_scale(parts)
    samples: dict[str | int, list[_Part]] = {}
    for part in parts:
        name = part.row.values.get("same_sample", "")
        samples.setdefault(part.row.number if is_blank(name) else name.casefold(), []).append(part)
    for own in samples.values():
        reader.study(own)
    return reader.finished()


def _not_understood(row: Row) -> str:
    names = [name for name, text in row.unread.items() if is_number(text) or parse_numbers(text)]
    listed = ", ".join(f"'{name}'" for name in names[:12]) + ", …" * (len(names) > 12)
    return f" These columns hold numbers, but were not understood: {listed}." if names else ""


class _Reader:
    def __init__(self, sheet: Sheet, measure: Measure, options: Options, notes: Notes) -> None:
        self.sheet, self.measure, self.options, self.notes = sheet, measure, options, notes
        self.columns = columns_of(sheet, options, measure)
        self.names = {field: name for name, field in reversed(self.columns.fields.items())}
        self.which_group = ""
        if self.columns.groups:
            self.which_group = " Say which group is the treatment: '{}' or '{}'.".format(
                *self.columns.groups
            )
        if not self.names.keys() & {*RESULT_FIELDS, "parts"}:
            raise InputError(
                f"No column holds a result that is recognised: {', '.join(sheet.header[:30])}."
                + (self.which_group or " Name them as in the template, such as estimate and se."),
                "treatment" if self.which_group else "map",
            )
        if self.columns.outcome:
            notes.add(f"The columns for '{self.columns.outcome}' are read as the outcome.")
        self.cells = RowReader(sheet, self.columns, measure, options)
        if unknown := [name for name in options.fill if name not in FIELDS]:
            raise InputError(f"'{unknown[0][:40]}' is not a field.")
        self.fill = {n: cleaned(n, text, self.cells.convention) for n, text in options.fill.items()}
        self.unneeded, self.applied = set(self.fill), set[str]()
        self.reading = Reading([], [], [], [], set(), [], [], {})

    def fault(self, row: Row, error: InputError, column: str | None = None) -> None:
        field, asks = error.field or "", self.reading.asks
        alike = (field, *(ESTIMATES if field == "estimate" else ()))
        heading = next((self.names[each] for each in alike if each in self.names), None)
        number, place = row.places.get(field, (row.number, heading))
        place = place if place in self.sheet.header else self.names.get(place or "", place)
        pasted = self.names.get("result") if "result" in row.values and field in ESTIMATES else None
        column = column or (place if field in row.values else pasted or place)
        cause = str(error) + (self.which_group if column is None else "")
        if isinstance(error, LackingError):
            cause += _not_understood(row)
        self.reading.faults.append(Fault(number, column or error.field, cause))
        if self.which_group and column is None:
            asks.add("treatment")
        if isinstance(error, AmbiguousNumberError):
            asks.add("decimal")
        if isinstance(error, OtherMeasureError) and error.source:
            asks.add("convert")
        if isinstance(error, OpenQuestionError):
            asks.add(error.asks)
        elif field in ASSUMABLE and field not in row.values:
            asks.add(field)

    def rows(self) -> list[Row]:
        """Return a row for each comparison, with what the table as a whole says of it."""
        rows = [self.cells.read(number, cells) for number, cells in self.sheet.rows]
        rows = [row for row in rows if not self._is_example(row)]
        if not rows and not self.reading.faults:
            raise InputError("The table has only the template's examples. Put in your own studies.")
        for row in rows:
            for column, error in row.errors:
                self.fault(row, error, column)
        meanings = Meanings(rows, self.columns, self.measure, self.options)
        for row in rows:
            for meaning in () if row.errors else meanings.of(row):
                self._heed(row, meaning)
        settled = self.names.get("weight") in self.options.mapping or self._is_export
        if not settled and (doubt := doubts.about_the_weights(rows)):
            self._raise(doubt)
            for row in rows:
                row.values.pop("weight", None)
        rows = self._compared(rows) if "arm" in self.names else [r for r in rows if not r.errors]
        self._state_the_scale(rows)
        return rows

    def _heed(self, row: Row, meaning: Meaning) -> None:
        """Apply what an unread cell says of its row, or ask if that could be meant otherwise."""
        name = meaning.column
        said = f"'{row.unread[name][:40]}' in '{name}'"
        if meaning.change and (meaning.sure or self.options.mapping.get(name) == APPLY):
            meaning.change(row)
            self.applied.add(name)
            self.notes.add(f"{said} is taken to mean that {meaning.says}.", row.number)
            return
        error = InputError(f"{said} may mean that {meaning.says}. {meaning.advice}")
        row.errors.append((name, error))
        self.fault(row, error, name)
        self.reading.asks.add("columns")
        self.reading.columns.setdefault(name, meaning.prompt)

    @property
    def _is_export(self) -> bool:
        return EXPORT_MARK in self.sheet.header

    def _is_example(self, row: Row) -> bool:
        if not export.EXAMPLE_LABEL.fullmatch(row.values.get("study", "")):
            return False
        if export.is_example(result_cells(row)):
            self.notes.add("Left out, as an example from the template.", row.number)
        else:
            self.fault(row, InputError("Replace the example's label with the study's.", "study"))
        return True

    def _compared(self, rows: list[Row]) -> list[Row]:
        compared = []
        for study in arm_rows.by_study(rows):
            if any(row.errors for row in study):
                continue
            try:
                found = arm_rows.compared(study, self.options)
            except InputError as error:
                if error.field == "control":
                    self.reading.asks.add("control")
                    self.reading.arms.extend(row.values.get("arm", "") for row in study)
                self.fault(study[0], error, self.names["arm"] if error.field == "control" else None)
                continue
            compared += found.rows
            if found.control:
                self.notes.add(f"The control is '{found.control}'.", study[0].number)
            for row in found.left_out:
                self.notes.add("Left out, as neither the treatment nor the control.", row.number)
        return compared

    def _state_the_scale(self, rows: list[Row]) -> None:
        """An answer about the `estimate` column holds for all of it."""
        open_rows = [
            row
            for row in rows
            if self.measure.scale is not IDENTITY
            and "estimate" in row.values
            and "estimate_scale" not in row.values
            and not is_computed(row.values)
        ]
        stated = self.fill.get("estimate_scale")
        logits = self.measure.scale is LOGIT and any(
            float(row.values["estimate"]) < 0 for row in open_rows
        )
        for row in open_rows:
            if stated == BY_ROW:
                analysed = row.values.keys() & {"se", "variance"}
                row.values["estimate_scale"] = "analysis" if analysed else "natural"
            elif stated:
                row.values["estimate_scale"] = stated
            elif logits and row.values.keys() & {"se", "variance"}:
                row.implied["estimate_scale"] = "analysis"
            self.unneeded.discard("estimate_scale")

    def part(self, row: Row) -> _Part | None:
        """Convert a row by itself, so that a fault in one part of a study names that part's row."""
        try:
            entry = entry_of(row, self.columns, self.options.exact)
            if not self._is_export:
                summary_rows.refuse_by_name(row, entry)
            entry, conversion = self._answered(row, entry)
            prefer = self.options.prefer_in.get(row.number) or self.fill.get("prefer")
            if prefer and conversion.alternative and "prefer" not in entry.results[0]:
                entry, conversion = self._answered(row, self._with(row, entry, "prefer", prefer))
            if doubts.ignores_clusters(row, conversion) and not self._is_export:
                if not (icc := self.fill.get("icc")):
                    raise InputError(_NEEDS_ICC, "icc")
                entry, conversion = self._answered(row, self._with(row, entry, "icc", icc))
            self._check_exported(row, conversion)
        except InputError as error:
            self.fault(row, (isinstance(error, LackingError) and row.inexact) or error)
            return None
        return _Part(row, entry, conversion)

    def _answered(self, row: Row, entry: Entry) -> tuple[Entry, Conversion]:
        """Convert an entry, giving it each answer that it turns out to need."""
        while True:
            try:
                return entry, entry.convert(self.measure)
            except InputError as error:
                name = error.asks if isinstance(error, OpenQuestionError) else error.field or ""
                answer = self.fill.get(name) or row.implied.get(name)
                if name == "prefer":
                    answer = self.options.prefer_in.get(row.number, answer)
                if isinstance(error, OtherMeasureError):
                    name, answer = "convert_from", error.source if self.options.convert else None
                if name == "sample_correlation":
                    answered = entry.sample_correlation is not None
                else:
                    answered = name in entry.results[0] or name not in RESULT_FIELDS
                if answered or answer in (None, "", BY_ROW):
                    raise
                entry = self._with(row, entry, name, answer or "")

    def _with(self, row: Row, entry: Entry, name: str, value: str) -> Entry:
        self.unneeded.discard(name)
        if FIELDS[name].is_number:
            self.notes.add(f"{FIELDS[name].short_label} is taken as {value}.", row.number)
        if name == "sample_correlation":
            return replace(entry, sample_correlation=float(value))
        return replace(entry, results=tuple({name: value, **cells} for cells in entry.results))

    def _check_exported(self, row: Row, conversion: Conversion) -> None:
        normal = conversion.normal
        gap = abs(float(row.values.get("exported_estimate", normal.estimate)) - normal.estimate)
        if gap > 0.02 * normal.se + 0.005 * abs(normal.estimate):
            raise InputError(
                f"This is a derived column, and the row's own numbers give {normal.estimate:.4g} "
                f"as the {self.measure.analysis_noun}. Edit those, and clear this cell.",
                "exported_estimate",
            )

    def without_summaries(self, parts: list[_Part]) -> list[_Part]:
        """Refuse each row that pools others."""
        found = {} if self._is_export else summary_rows.among(parts)
        for place, cause in found.items():
            self.fault(parts[place].row, InputError(cause, "study"))
        return [part for place, part in enumerate(parts) if place not in found]

    def question_the_scale(self, parts: list[_Part]) -> None:
        read = [(part.row, part.conversion) for part in parts]
        if not self._is_export and (doubt := doubts.about_the_scale(read, self.measure)):
            self._raise(doubt)

    def _raise(self, doubt: doubts.Doubt) -> None:
        self.reading.asks.update(doubt.asks)
        self.fault(doubt.row, InputError(doubt.cause, doubt.field))

    def study(self, parts: list[_Part]) -> None:
        row, entry, conversion = parts[0]
        try:
            if len(parts) > 1:
                entry, conversion = self._answered(row, merged([part.entry for part in parts]))
        except InputError as error:
            self.fault(row, error)
            return
        self.reading.entries.append(entry)
        self.reading.conversions.append(conversion)
        self.reading.rows.append(row.number)
        for remark in conversion.remarks:
            self.notes.add(remark, row.number)

    def finished(self) -> Reading:
        reading = self.reading
        names = (name for each in reading.entries for name in each.characteristics)
        if kept := dict.fromkeys(name for name in names if name not in self.applied):
            self.notes.add(
                f"Kept as characteristics, and not read as part of a result: {', '.join(kept)}."
            )
        for name, places in self.cells.rescaled.items():
            self.notes.add(f"'{name}' is read as out of {10**places:,}, with its SE or limits.")
        if personal := self.cells.personal:
            self.notes.add(f"Not kept, since they may identify people: {', '.join(personal)}.")
        if self.unneeded and not reading.faults:
            self.notes.add(f"No row needed a value for: {', '.join(sorted(self.unneeded))}.")
        reading.faults.sort(key=lambda fault: fault.row)
        return reading._replace(notes=self.notes.as_text(), arms=[*dict.fromkeys(reading.arms)])
