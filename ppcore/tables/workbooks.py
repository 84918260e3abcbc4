"""Read Excel and ODS workbooks as text, refusing one that would unpack too large."""

import io
import re
import zipfile
import zlib

from ppcore.errors import InputError
from ppcore.reported.numbers import unambiguous

MAX_UNPACKED_MEGABYTES = 200
MAX_CELLS = 10_000_000  # in the rectangle that a sheet's filled cells span

_XLSX_CELL = re.compile(rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>')
_ODS_REPEAT = re.compile(rb'number-(?:rows|columns)-repeated="(\d{1,12})"')


def is_workbook(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def workbook_sheets(data: bytes, max_rows: int) -> dict[str, list[list[str]]]:
    """Return the cells of every visible sheet. Formulas give their saved values."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        if data.startswith(b"PK"):
            _check_extent(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError):
        raise InputError(
            "The workbook cannot be opened. It may be damaged or protected by a password."
        ) from None
    if any(sheet.height > 2 * max_rows for sheet in sheets.values()):
        raise InputError(f"A table can have {max_rows:,} rows.")
    return {
        name: [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
        for name, sheet in sheets.items()
    }


def _text(cell: object) -> str:
    return unambiguous(cell) if isinstance(cell, float) else str(cell)


def _check_extent(data: bytes) -> None:
    """A small file can unpack to gigabytes, or hold one far cell that makes the sheet vast."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_MEGABYTES * 1e6:
            raise InputError(f"The workbook unpacks to over {MAX_UNPACKED_MEGABYTES} MB.")
        parts = [archive.read(name) for name in archive.namelist() if name.endswith(".xml")]
    if sum(_xlsx_cells(xml) + _ods_cells(xml) for xml in parts) > MAX_CELLS:
        raise InputError(
            f"The workbook's sheets span over {MAX_CELLS:,} cells. Look for a stray cell far from "
            "the table, or copy the table to a new workbook."
        )


def _xlsx_cells(xml: bytes) -> int:
    cells = _XLSX_CELL.findall(xml)
    last = max({column for column, _ in cells}, key=lambda name: (len(name), name), default=b"")
    columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(last)))
    return columns * max((int(row) for _, row in cells), default=0)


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
