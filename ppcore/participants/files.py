"""Read participant data: CSV, Excel, ODS, SPSS, Stata, Qualtrics exports and jsPsych files."""

import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ppcore.errors import InputError
from ppcore.numerics import Array, Flags, Indices
from ppcore.reported.numbers import is_blank, is_number, unambiguous
from ppcore.tables.sheets import MAX_COLUMNS, Limits, Sheet, decoded, read_sheet

LIMITS = Limits(rows=1_000_000, megabytes=100)
MAX_CELLS = 50_000_000
MAX_FILES = 5000
FILE = "file"

_STATA = re.compile(rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01")
_PERSON = re.compile(
    r"(participant|subject|subj|sub|person|patient|respondent|worker|prolific|user|pp|ppt)"
    r"(id|pid|no|nr|num|number|code)?|id|pid|sid|responseid",
)


@dataclass(frozen=True, eq=False)
class Column:
    """Row i holds `levels[codes[i]]`; a code of -1 is missing.

    Where a file labels its values, `levels` are the labels and `coded` the numbers behind them.
    """

    codes: Indices
    levels: list[str]
    coded: Array | None = None

    @classmethod
    def of(cls, cells: Sequence[str]) -> "Column":
        """Spellings that differ only in letter case are one level. Among words, "None" is one."""
        codes, spellings = pd.factorize(np.asarray(cells, dtype=object))
        numeric = 2 * sum(map(is_number, spellings[:50])) >= len(spellings[:50])
        places: dict[str, int] = {}
        levels: list[str] = []
        recoded = []
        for text in spellings.tolist():
            if len(text) < 5 and is_blank(text) and (numeric or text.lower() != "none"):
                recoded.append(-1)
                continue
            recoded.append(place := places.setdefault(text.casefold(), len(places)))
            if place == len(levels):
                levels.append(text)
        return cls(np.array(recoded, dtype=np.intp)[codes], levels)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most values are numbers; a stray word is then a fault, not a category."""
        sample = self.levels[:50]
        if self.coded is not None:  # labels on only some values mark the ends of a scale
            return any(map(is_number, sample))
        return 2 * sum(map(is_number, sample)) > len(sample)

    def matching(self, *wanted: str) -> Flags:
        """Say which rows hold one of these levels, or the number behind one."""
        exact = {level.casefold() for level in self.levels} & {t.strip().casefold() for t in wanted}
        # 1.0 can stand for 1, but only where no level is spelt so: ids 1.1 and 1.10 differ.
        keys = {_key(text) for text in wanted if text.strip().casefold() not in exact} | exact
        numbers = [""] * len(self.levels) if self.coded is None else self.coded.tolist()
        hits = [
            bool({level.casefold(), _key(level), number} & keys)
            for level, number in zip(self.levels, numbers, strict=True)
        ]
        return np.array([*hits, False])[self.codes]


def _key(text: str) -> str | float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return text.strip().casefold()


@dataclass(frozen=True, eq=False)
class Dataset:
    """`lines` numbers the rows as their files do. `set_aside` marks rows that are not responses.

    `wordings` has the question or label behind each column, where the file gives one.
    """

    columns: dict[str, Column]
    lines: Indices
    set_aside: dict[str, Flags] = field(default_factory=dict)
    several_files: bool = False
    wordings: dict[str, str] = field(default_factory=dict)

    def column(self, name: str) -> Column:
        found = [each for each in self.columns if each.casefold() == name.casefold()]
        if name not in self.columns and len(found) != 1:
            names = ", ".join(list(self.columns)[:40])
            raise InputError(f"There is no column '{name}'. The columns are: {names}.")
        return self.columns[name if name in self.columns else found[0]]

    def file_of(self, row: int) -> str:
        files = self.columns.get(FILE)
        return files.levels[files.codes[row]] if files and self.several_files else ""

    def likely_participant(self) -> str | None:
        """Return the column that, by its name, says who each row belongs to."""
        names = list(filter(names_people, self.columns))
        names.sort(key=lambda name: name.lower() == "id")  # a bare id may number the rows
        if self.several_files and "trial_type" in self.columns:  # jsPsych: a file a person
            names.append(FILE)
        return next((name for name in names if len(self.columns[name].levels) > 1), None)


def names_people(column: str) -> bool:
    return bool(_PERSON.fullmatch(re.sub(r"[\W_]", "", column.lower())))


def read_dataset(files: Sequence[tuple[str, bytes]], sheet: str | None = None) -> Dataset:
    """Read named files. Several are stacked, with a column that says which each row is from."""
    LIMITS.check_size(sum(len(data) for _, data in files))
    if len(files) > MAX_FILES:
        raise InputError(f"Up to {MAX_FILES:,} files can be read at once.")
    if any(data[:3] == b"$FL" or _STATA.match(data) for _, data in files):
        if files[1:]:
            raise InputError("SPSS and Stata files are read one at a time.")
        return _labelled(files[0][1])
    if len({data for _, data in files}) < len(files):
        raise InputError("Two of the files are identical, so their rows would count twice.")
    sheets, wordings = [], dict[str, str]()
    for name, data in files:
        try:
            table, questions = _sheet(data, sheet)
        except InputError as error:
            raise InputError(f"{name}: {error}") if len(files) > 1 else error from None
        sheets.append(table)
        wordings |= questions
    names = list(dict.fromkeys(name for each in sheets for name in each.header))
    _check_extent(sum(len(each.rows) for each in sheets), len(names))
    cells: dict[str, list[str]] = {name: [] for name in names}
    for each in sheets:
        given = dict(
            zip(each.header, zip(*(row for _, row in each.rows), strict=True), strict=True)
        )
        for name in names:
            cells[name] += given.get(name, [""] * len(each.rows))
    if len(files) > 1:
        stems = [name for name, _ in files]
        stems = [
            f"{name} ({i})" if stems.count(name) > 1 else name for i, name in enumerate(stems, 1)
        ]
        cells |= {f"{FILE} (own column)": cells[FILE]} if FILE in cells else {}
        cells[FILE] = [stem for stem, each in zip(stems, sheets, strict=True) for _ in each.rows]
    columns = {name: Column.of(texts) for name, texts in cells.items()}
    lines = np.array([line for each in sheets for line, _ in each.rows])
    return Dataset(columns, lines, _not_responses(columns), len(files) > 1, wordings)


def _check_extent(rows: int, columns: int) -> None:
    if rows > LIMITS.rows or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"The data can have {LIMITS.rows:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} "
            f"cells; these have {rows:,} rows and {columns:,} columns."
        )


def _sheet(data: bytes, name: str | None) -> tuple[Sheet, dict[str, str]]:
    if re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*\{|\{\s*")', data):
        return _trials(decoded(data)), {}
    sheet = read_sheet(data, lambda _: False, LIMITS, name)
    if all(is_number(title.partition(" (column")[0]) for title in sheet.header):
        raise InputError("The first row holds numbers. Put a row of column names above it.")
    # Qualtrics repeats the questions below the names, and may add a row of import ids.
    top = [" ".join(cells).lower() for _, cells in sheet.rows[:2]]
    extra = next((i + 1 for i, text in enumerate(top) if '{"importid"' in text), 0)
    is_export = {"ResponseId", "ResponseID", "StartDate", "V1"} & set(sheet.header)
    extra = extra or bool(is_export and re.search("response ?id|start ?date", top[0]))
    if len(sheet.rows) == extra:
        raise InputError("The export has no responses.")
    questions = zip(sheet.header, sheet.rows[0][1] if extra else (), strict=False)
    return Sheet(sheet.header, sheet.rows[extra:]), {name: text for name, text in questions if text}


def _trials(text: str) -> Sheet:
    """jsPsych saves a list of trials. A survey's answers, one level down, become columns."""

    def flat(trial: dict[str, Any]) -> dict[str, str]:
        cells = {}
        for name, value in trial.items():
            inner = (
                {f"{name}.{k}": v for k, v in value.items()} if isinstance(value, dict) else None
            )
            for key, each in (inner or {name: value}).items():
                cells[key] = (
                    unambiguous(each)
                    if isinstance(each, float)
                    else ""
                    if each is None
                    else str(each).strip()
                )
        return cells

    try:
        parsed = json.loads(text)
        trials = [
            flat(trial) for trial in (parsed["trials"] if isinstance(parsed, dict) else parsed)
        ]
    except json.JSONDecodeError as error:
        raise InputError(f"Row {error.lineno} is not valid JSON: {error.msg}.") from None
    except (AttributeError, KeyError, TypeError, RecursionError, ValueError):
        trials = []
    names = list(dict.fromkeys(name for trial in trials for name in trial))
    if not names:
        raise InputError("The JSON is not a list of trials, as jsPsych saves.")
    _check_extent(len(trials), len(names))
    return Sheet(names, [(i, [each.get(n, "") for n in names]) for i, each in enumerate(trials, 1)])


def _not_responses(columns: dict[str, Column]) -> dict[str, Flags]:
    found = {}
    if "trial_type" in columns:
        crosses = [
            np.array([*(_is_fixation(level) for level in column.levels), False])[column.codes]
            for name, column in columns.items()
            if name in ("trial_type", "task", "test_part", "trial_part", "phase", "stimulus")
        ]
        found["a fixation screen"] = np.any(crosses, axis=0)
    if "ResponseId" in columns and "Status" in columns:
        found["a Qualtrics preview or test"] = columns["Status"].matching(
            "Survey Preview", "Survey Test", "1", "2"
        )
    return found


def _is_fixation(level: str) -> bool:
    return re.sub(r"<[^<>]*>", "", level).strip().lower() in ("+", "fixation")


def _labelled(data: bytes) -> Dataset:
    """Read SPSS or Stata. Declared missing codes arrive as missing."""
    import pyreadstat

    read = pyreadstat.read_sav if data[:3] == b"$FL" else pyreadstat.read_dta
    try:
        _, about = read(io.BytesIO(data), metadataonly=True)
        width = about.number_columns or 1
        _check_extent(about.number_rows or 0, width)
        most = min(LIMITS.rows, MAX_CELLS // width)
        table, about = read(io.BytesIO(data), row_limit=most + 1, disable_datetime_conversion=True)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeDecodeError) as error:
        raise InputError(f"The SPSS or Stata file cannot be read: {error}.") from None
    _check_extent(len(table), width)
    columns = {}
    for name in table.columns:
        codes, values = pd.factorize(table[name])
        labels = about.variable_value_labels.get(name, {})
        if not pd.api.types.is_numeric_dtype(values.infer_objects()):
            columns[name] = Column.of([labels.get(v, v).strip() for v in table[name].fillna("")])
            continue
        levels = [labels.get(value) or unambiguous(value) for value in values.tolist()]
        levels = (
            [
                f"{text} ({unambiguous(v)})" if levels.count(text) > 1 else text
                for text, v in zip(levels, values, strict=True)
            ]
            if labels and len(levels) < 1000
            else levels
        )
        columns[name] = Column(codes, levels, values.to_numpy(float) if labels else None)
    if not len(table):
        raise InputError("The file has no rows.")
    wordings = {name: text for name, text in about.column_names_to_labels.items() if text}
    return Dataset(columns, np.arange(1, len(table) + 1), _not_responses(columns), False, wordings)
