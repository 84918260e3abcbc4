"""Read participant data: CSV, Excel, ODS, SPSS, Stata, Qualtrics exports and jsPsych files."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ppcore.errors import InputError
from ppcore.participants.dataset import FILE, Column, Dataset, folded
from ppcore.participants.exports import not_responses, without_questions
from ppcore.participants.labelled import is_labelled, read_labelled
from ppcore.participants.names import names_people
from ppcore.reported.numbers import is_blank, is_number, unambiguous
from ppcore.tables.sheets import (
    MAX_COLUMNS,
    Limits,
    Sheet,
    check_sheet_applies,
    decoded,
    read_sheet,
)
from ppcore.tables.workbooks import is_workbook

LIMITS = Limits(rows=1_000_000, megabytes=100)
MAX_CELLS = 50_000_000
MAX_FILES = 5000


def read_dataset(
    files: Sequence[tuple[str, bytes]], sheet: str | None = None, header: bool | None = None
) -> Dataset:
    """Read named files. Several are stacked, with a column that says which each row is from.

    `header` says whether the first row names the columns. It is needed only where that is in doubt.
    """
    LIMITS.check_size(sum(len(data) for _, data in files))
    if len(files) > MAX_FILES:
        raise InputError(f"Up to {MAX_FILES:,} files can be read at once.")
    check_sheet_applies(sheet, (data for _, data in files))
    if header is False and any(is_labelled(data) or _is_json(data) for _, data in files):
        raise InputError("SPSS, Stata and JSON files always name their columns.")
    if not any(is_labelled(data) for _, data in files):
        dataset = _stacked(files, sheet, header)
    elif files[1:]:
        raise InputError("SPSS and Stata files are read one at a time.")
    else:
        dataset = read_labelled(files[0][1], _check_extent)
    return replace(dataset, set_aside=not_responses(dataset))


def _stacked(files: Sequence[tuple[str, bytes]], sheet: str | None, header: bool | None) -> Dataset:
    if len({data for _, data in files}) < len(files):
        raise InputError("Two of the files are identical, so their rows would count twice.")
    sheets, wordings, notes = [], dict[str, str](), list[str]()
    for name, data in files:
        prefix = f"{name}: " if files[1:] else ""
        try:
            table, questions = _sheet(data, sheet if is_workbook(data) else None, header)
        except InputError as error:
            error.args = (f"{prefix}{error}",)
            raise
        sheets.append(table)
        wordings |= questions
        notes += [prefix + note for note in table.notes]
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
    return Dataset(columns, lines, {}, len(files) > 1, wordings, notes=tuple(notes))


def _check_extent(rows: int, columns: int) -> int:
    """Return the most rows that so many columns may have."""
    if rows > LIMITS.rows or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"The data can have {LIMITS.rows:,} rows, {MAX_COLUMNS:,} columns and {MAX_CELLS:,} "
            f"cells; these have {rows:,} rows and {columns:,} columns."
        )
    return min(LIMITS.rows, MAX_CELLS // max(columns, 1))


def _is_json(data: bytes) -> bool:
    start = data[:200].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")
    return bool(re.match(rb'\s*(\[\s*\{|\{\s*")', start))


def _sheet(data: bytes, name: str | None, header: bool | None) -> tuple[Sheet, dict[str, str]]:
    if _is_json(data):
        return _trials(decoded(data)), {}
    sheet, questions = without_questions(
        read_sheet(data, lambda _: False, LIMITS, name, header is not False)
    )
    if header is None and not questions and _header_is_data(sheet):
        shown = ", ".join(_as_typed(title) for title in sheet.header[:6])
        raise InputError(
            f"The first row looks like data, not like column names: {shown}. Say which it is, or "
            "put a row of column names above it.",
            "header",
        )
    return sheet, questions


def _as_typed(title: str) -> str:
    return re.sub(r" ?\(column \d+\)$", "", title)


def _header_is_data(sheet: Sheet) -> bool:
    """Compare each name with the cells below it. A word over numbers is the sign of a header."""
    words = numbers = recurring = 0
    for place, title in enumerate(map(_as_typed, sheet.header)):
        below = [cells[place] for _, cells in sheet.rows[:200] if not is_blank(cells[place])]
        if names_people(title) and title not in below:
            return False
        if is_blank(title):
            continue
        if 2 * sum(map(is_number, below[:20])) > len(below[:20]):
            numbers += is_number(title)
            words += not is_number(title)
        else:
            recurring += _shape(title) in map(_shape, below)
    if words:
        return bool(numbers and recurring) and numbers + recurring > 2 * words
    return bool(numbers) or 2 * recurring > len(sheet.header)


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", folded(cell))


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
