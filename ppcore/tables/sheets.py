"""Find the header and the rows in a file, whatever saved it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import accumulate, islice
from typing import NamedTuple
from unicodedata import normalize

from ppcore.errors import Fault, InputError, TableError
from ppcore.reported.numbers import is_number
from ppcore.tables.workbooks import is_workbook, workbook_sheets

MAX_COLUMNS = 2000
_SEPARATORS = "\t;,|"
_COMMA_DECIMAL = re.compile(r"-?\d+(,\d+)?([eE][+-]?\d+)?")
_HEADER_WITHIN = 40  # filled rows
_GUARDED_FORMULA = re.compile(r"'+[=+\-@\t\r]")
# Among more candidates, a file with only a few accented letters could be taken for any of them.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_ALL_ROWS_READ = (
    "In this kind of workbook hidden rows cannot be seen as such, so every row is read. If some "
    "are hidden and should be left out, save it as .xlsx."
)

type Row = tuple[int, list[str]]


class Limits(NamedTuple):
    rows: int
    megabytes: int

    def check_size(self, size: int) -> None:
        if size > self.megabytes * 1e6:
            raise InputError(f"The file is larger than the limit of {self.megabytes} MB.")


class Sheet(NamedTuple):
    """A header, and rows of text with the numbers that a spreadsheet would give them.

    `notes` say what the user should know of how the file was read, such as rows left out.
    """

    header: list[str]
    rows: list[Row]
    notes: tuple[str, ...] = ()


class SeveralSheetsError(InputError):
    def __init__(self, names: list[str]) -> None:
        super().__init__(f"Say which sheet to read: {', '.join(map(repr, names))}.", "sheet")
        self.names = names


def read_sheet(
    data: bytes,
    recognises: Callable[[str], bool],
    limits: Limits,
    sheet: str | None = None,
    has_header: bool = True,
) -> Sheet:
    """Read a table. `recognises` knows usual column names, which tell a header from a title.

    Without a header, the columns are named "column 1" and so on.
    """
    limits.check_size(len(data))
    if not is_workbook(data):
        check_sheet_applies(sheet, [data])
        return _table(_text_rows(decoded(data), recognises), recognises, limits, has_header)
    grids = workbook_sheets(data, limits.rows)
    sheets = {name: list(_filled(enumerate(grid.rows, 1))) for name, grid in grids.items()}
    names = [name for name, rows in sheets.items() if rows]
    if not names:
        raise InputError("The table is empty.")
    likely = [name for name in names if _header(sheets[name], recognises)[0] >= 2]
    likely = likely or [name for name in names if _is_table(sheets[name])] or names
    if sheet not in names and (sheet is not None or len(likely) > 1):
        raise SeveralSheetsError(names)
    rows, hidden = sheets[sheet or likely[0]], grids[sheet or likely[0]].hidden
    if hidden is None:
        return _table(rows, recognises, limits, has_header)._replace(notes=(_ALL_ROWS_READ,))
    shown = [row for row in rows if row[0] not in hidden]
    notes = _left_out([number for number, _ in rows if number in hidden])
    if notes and len(shown) < 2:
        raise InputError(f"No rows are left. {notes[0]}")
    return _table(shown, recognises, limits, has_header)._replace(notes=notes)


def _is_table(rows: list[Row]) -> bool:
    """A cover or a page of notes has a few lines, or only lone words."""
    return sum(_is_data(cells) for _, cells in rows[:_HEADER_WITHIN]) >= 3


def check_sheet_applies(sheet: str | None, files: Iterable[bytes]) -> None:
    if sheet is not None and not any(map(is_workbook, files)):
        raise InputError(f"There is no sheet '{sheet}': only a workbook has sheets.")


def _left_out(hidden: list[int]) -> tuple[str, ...]:
    if not hidden:
        return ()
    if len(hidden) == 1:
        return (
            f"Row {hidden[0]} is hidden in the workbook, and is left out. Unhide it to use it.",
        )
    listed = ", ".join(map(str, hidden[:12])) + (", …" if hidden[12:] else "")
    return (
        f"{len(hidden):,} rows are hidden in the workbook, and are left out: rows {listed}. To use "
        "them, unhide them or clear the filter.",
    )


def decoded(data: bytes) -> str:
    """Return the text of a file in any encoding that a spreadsheet or statistics program saves."""
    import chardet

    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, compat_names=False
    )
    try:
        return normalize("NFC", data.decode(found["encoding"] or "").removeprefix("\ufeff"))
    except (LookupError, UnicodeDecodeError):
        raise InputError(
            "The file is not text in UTF-8, UTF-16 or Windows-1252. Save it as 'CSV UTF-8', or "
            "use the workbook itself (.xlsx or .ods)."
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
    if top[place + 2 :] and filled[place] < filled[place + 1]:  # headings over groups of names
        has_numbers = [any(map(is_number, cells)) for cells in top[place : place + 3]]
        place += has_numbers == [False, False, True]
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


def _under_numbered_columns(rows: list[Row]) -> list[Row]:
    """Put a header in the place of any titles, which are lone words above the first row of data."""
    start = next((i for i, (_, cells) in enumerate(rows) if _is_data(cells)), 0)
    width = max(len(cells) for _, cells in rows[start : start + _HEADER_WITHIN])
    return [(0, [f"column {place}" for place in range(1, width + 1)]), *rows[start:]]


def _is_data(cells: list[str]) -> bool:
    return any(cells[1:]) or is_number(cells[0])


def _table(
    rows: Iterable[Row], recognises: Callable[[str], bool], limits: Limits, has_header: bool
) -> Sheet:
    kept = list(islice(rows, limits.rows + _HEADER_WITHIN + 1))
    if not kept:
        raise InputError("The table is empty.")
    kept = kept if has_header else _under_numbered_columns(kept)
    place = _header(kept, recognises)[1] if has_header else 0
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
