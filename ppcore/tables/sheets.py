"""Find the header and the rows in a file, whatever saved it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import accumulate, islice
from typing import NamedTuple

from ppcore.errors import Fault, InputError, TableError
from ppcore.tables.workbooks import is_workbook, workbook_sheets

MAX_COLUMNS = 2000
_SEPARATORS = "\t;,|"
_COMMA_DECIMAL = re.compile(r"-?\d+(,\d+)?([eE][+-]?\d+)?")
_HEADER_WITHIN = 40  # filled rows
_GUARDED_FORMULA = re.compile(r"'+[=+\-@\t\r]")

type Row = tuple[int, list[str]]


class Limits(NamedTuple):
    rows: int
    megabytes: int

    def check_size(self, size: int) -> None:
        if size > self.megabytes * 1e6:
            raise InputError(f"The file is larger than the limit of {self.megabytes} MB.")


class Sheet(NamedTuple):
    """A header, and rows of text with the numbers that a spreadsheet would give them."""

    header: list[str]
    rows: list[Row]


class SeveralSheetsError(InputError):
    def __init__(self, names: list[str]) -> None:
        super().__init__(f"Say which sheet to read: {', '.join(map(repr, names))}.", "sheet")
        self.names = names


def read_sheet(
    data: bytes, recognises: Callable[[str], bool], limits: Limits, sheet: str | None = None
) -> Sheet:
    """Read a table. `recognises` knows usual column names, which tell a header from a title."""
    limits.check_size(len(data))
    if not is_workbook(data):
        return _table(_text_rows(decoded(data), recognises), recognises, limits)
    sheets = {
        name: list(_filled(enumerate(rows, 1)))
        for name, rows in workbook_sheets(data, limits.rows).items()
    }
    names = [name for name, rows in sheets.items() if rows]
    likely = [name for name in names if _header(sheets[name], recognises)[0] >= 2] or names
    if sheet not in names and (sheet is not None or len(likely) > 1):
        raise SeveralSheetsError(names)
    return _table(sheets[sheet or likely[0]] if names else [], recognises, limits)


def decoded(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Row {line} is not in the UTF-8 encoding. Save the file as 'CSV UTF-8', or use the "
            "workbook itself (.xlsx or .ods)."
        ) from None


def guarded(text: str) -> str:
    """Keep a spreadsheet from running a CSV cell as a formula. Reading undoes this."""
    return f"'{text}" if _GUARDED_FORMULA.match(f"'{text}") else text


def _text_rows(text: str, recognises: Callable[[str], bool]) -> Iterable[Row]:
    def rows(separator: str) -> Iterable[Row]:
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            for number, cells in enumerate(reader, 1):
                yield (
                    number,
                    [c[1:] if c[:1] == "'" and _GUARDED_FORMULA.match(c) else c for c in cells],
                )
        except csv.Error:
            fault = Fault(reader.line_num, None, "A quotation mark was opened and never closed.")
            raise TableError([fault]) from None

    def fit(separator: str) -> tuple[int, int]:
        try:
            top = list(islice(_filled(rows(separator)), _HEADER_WITHIN))
        except TableError:
            return -1, 0
        width, count = max(
            Counter(len(cells) for _, cells in top).items(), key=_most, default=(0, 0)
        )
        return _header(top, recognises)[0], count * (width > 1)

    # In a single column of numbers under a one-word header, a comma is a decimal mark.
    first, *others = text[:5000].splitlines()[:-1] or [""]
    if (
        others
        and all(map(_COMMA_DECIMAL.fullmatch, others))
        and ("," not in first or _COMMA_DECIMAL.fullmatch(first))
    ):
        return _filled(rows(";"))
    return _filled(rows(max(_SEPARATORS, key=fit)))


def _most(width_and_count: tuple[int, int]) -> tuple[int, int]:
    return width_and_count[::-1]


def _filled(rows: Iterable[Row]) -> Iterable[Row]:
    for number, cells in rows:
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield number, cells


def _header(rows: list[Row], recognises: Callable[[str], bool]) -> tuple[int, int]:
    """Return how many names the header has that are recognised, and its place."""
    top = [cells for _, cells in rows[:_HEADER_WITHIN]]
    filled = [sum(map(bool, cells)) for cells in top]
    known = [len({cell for cell in cells[:MAX_COLUMNS] if recognises(cell)}) for cells in top]
    if max(known, default=0) >= 2:
        return max(known), known.index(max(known))
    usual = max(Counter(filled).items(), key=_most, default=(0, 0))[0]
    place = next((i for i, count in enumerate(filled) if count >= usual - (usual > 2)), 0)
    return (known[place] if known else 0), place


def _or_left(left: str, cell: str) -> str:
    return cell or left


def _under_groups(names: list[str], above: list[str]) -> list[str]:
    """Tell repeated names apart by the merged cells above them, such as a group over M, SD, N."""
    if sum(map(bool, above)) < 2:
        return names
    groups = list(accumulate([*above, *[""] * len(names)], _or_left))
    pairs = zip(names, groups, strict=False)
    return [f"{group} {name}" if name and names.count(name) > 1 else name for name, group in pairs]


def _table(rows: Iterable[Row], recognises: Callable[[str], bool], limits: Limits) -> Sheet:
    kept = list(islice(rows, limits.rows + _HEADER_WITHIN + 1))
    if not kept:
        raise InputError("The table is empty.")
    place = _header(kept, recognises)[1]
    names, body = kept[place][1], kept[place + 1 :]
    if len(body) > limits.rows or len(names) > MAX_COLUMNS:
        raise InputError(f"A table can have {limits.rows:,} rows and {MAX_COLUMNS:,} columns.")
    cause = "It has more cells than the header. A separator inside a cell needs quotation marks."
    if faults := [Fault(number, None, cause) for number, cells in body if any(cells[len(names) :])]:
        raise TableError(faults)
    body = [
        (number, (cells + [""] * len(names))[: len(names)])
        for number, cells in body
        if cells != names
    ]
    if not body:
        raise InputError("The table has a header but no rows below it.")
    if place:
        names = _under_groups(names, kept[place - 1][1])
    header: list[str] = []
    for index, name in enumerate(names, 1):
        name = " ".join(name.split()) or f"(column {index})"
        header.append(f"{name} (column {index})" if name in header else name)
    return Sheet(header, body)
