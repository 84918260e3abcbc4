"""Read Excel and ODS workbooks as text, refusing one that would unpack too large."""

import io
import re
import zipfile
import zlib
from typing import NamedTuple
from unicodedata import normalize

from ppcore.errors import InputError
from ppcore.reported.numbers import unambiguous
from ppcore.tables.workbook_layout import Layout, column_number, layouts

MAX_UNPACKED_MEGABYTES = 200
MAX_CELLS = 10_000_000  # in the rectangle that a sheet's filled cells span

_XLSX_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>')
_ODS_REPEAT = re.compile(rb'number-(?:rows|columns)-repeated="(\d{1,12})"')
_UNSAVED = "#NO SAVED VALUE!"
_ERROR = re.compile(r"#(NAME\?|[A-Z][A-Za-z0-9/_:]+!)")
_DAMAGED = (
    zipfile.BadZipFile,
    zlib.error,
    RuntimeError,
    EOFError,
    SyntaxError,
    LookupError,
    ValueError,
)
_TOO_VAST = (
    f"The workbook's sheets span over {MAX_CELLS:,} cells. Look for a stray cell far from the "
    "table, or copy the table to a new workbook."
)


class Grid(NamedTuple):
    """A sheet's cells, and the numbers of its hidden rows, or None if the format does not tell."""

    rows: list[list[str]]
    hidden: set[int] | None


def is_workbook(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def workbook_sheets(data: bytes, max_rows: int) -> dict[str, Grid]:
    """Return the cells of every visible sheet. Formulas give their saved values."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        parts = _parts(data) if data.startswith(b"PK") else {}
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        merged = "content.xml" not in parts  # Calamine has no merges for ODS
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=merged) for name in names}
        if any(sheet.height > 2 * max_rows for sheet in sheets.values()):
            raise InputError(f"A table can have {max_rows:,} rows.")
        found = layouts(parts)
    except InputError:
        raise
    except (CalamineError, *_DAMAGED):
        raise InputError(
            "The workbook cannot be opened. It may be damaged or protected by a password."
        ) from None
    grids = {}
    for name, sheet in sheets.items():
        layout = (found or {}).get(name, Layout())
        layout.merges += sheet.merged_cell_ranges if merged else []
        values = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        rows = _as_shown([[_text(cell) for cell in row] for row in values], layout)
        hidden = [i for each in layout.hidden for i in each[: len(rows)] if i < len(rows)]
        grids[name] = Grid(rows, None if found is None else {i + 1 for i in hidden})
    return grids


def failure_in(cell: str) -> str:
    """Say why a cell has no value, if its text is a spreadsheet's mark of that."""
    if cell == _UNSAVED:
        return (
            "The cell holds a formula with no saved value. Open the workbook in a spreadsheet "
            "program, and save it again."
        )
    if _ERROR.fullmatch(cell):
        return f"The cell holds the spreadsheet error '{cell}'. Mend its formula, or empty it."
    return ""


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return normalize("NFC", cell)
    if isinstance(cell, float):
        return unambiguous(cell)
    error = getattr(cell, "value", None)
    return str(cell) if error is None else _marked(error)


def _marked(error: str) -> str:
    """As text, a bare #N/A would read as an empty cell."""
    return error if _ERROR.fullmatch(error) else f"#{error.strip('#!')}!"


def _as_shown(rows: list[list[str]], layout: Layout) -> list[list[str]]:
    """Mark the cells that have no value, and repeat a merged cell in each row beside it."""
    marks = dict.fromkeys(layout.unsaved, _UNSAVED)
    marks |= {place: _marked(error) for place, error in layout.errors.items()}
    for (row, column), mark in marks.items():
        if (row + 1) * (column + 1) > MAX_CELLS:
            raise InputError(_TOO_VAST)
        rows += [[] for _ in range(row + 1 - len(rows))]
        rows[row] += [""] * (column + 1 - len(rows[row]))
        rows[row][column] = mark
    # A row with nothing of its own is only the lower half of the one above.
    has_own = [any(row) for row in rows] if layout.merges else []
    for (top, column), (bottom, _) in layout.merges:
        if top < len(rows) and column < len(rows[top]):
            for row in range(top + 1, min(bottom + 1, len(rows))):
                if has_own[row] and column < len(rows[row]):
                    rows[row][column] = rows[top][column]
    return rows


def _parts(data: bytes) -> dict[str, bytes]:
    """A small file can unpack to gigabytes, or hold one far cell that makes the sheet vast."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_MEGABYTES * 1e6:
            raise InputError(f"The workbook unpacks to over {MAX_UNPACKED_MEGABYTES} MB.")
        names = [name for name in archive.namelist() if name.endswith((".xml", ".rels"))]
        parts = {name: archive.read(name) for name in names}
    if sum(_xlsx_cells(xml) + _ods_cells(xml) for xml in parts.values()) > MAX_CELLS:
        raise InputError(_TOO_VAST)
    return parts


def _xlsx_cells(xml: bytes) -> int:
    cells = _XLSX_CELL.findall(xml)
    last = max({column for column, _ in cells}, key=lambda name: (len(name), name), default=b"")
    return column_number(last) * max((int(row) for _, row in cells), default=0)


def _ods_cells(xml: bytes) -> int:
    def extent(part: bytes, element: bytes, repeat: bytes) -> int:
        filled = part[: part.find(b">", part.rfind(b"office:value-type")) + 1]
        repeats = (int(m[1]) for m in _ODS_REPEAT.finditer(filled) if repeat in m[0])
        return filled.count(element) + sum(repeats) if b"office:value-type" in part else 0

    total = 0
    for table in xml.split(b"<table:table ")[1:]:
        rows = table.split(b"<table:table-row")[1:]
        width = max((extent(row, b"<table:table-cell", b"columns") for row in rows), default=0)
        total += width * extent(table, b"<table:table-row", b"rows")
    return total
