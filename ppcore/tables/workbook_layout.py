"""What a workbook shows that its cells' values do not: hidden rows, merges and unsaved formulas.

Calamine gives the values. It leaves these out, so they are read from the workbook's own XML.
"""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from xml.etree.ElementTree import Element, fromstring, iterparse

type Place = tuple[int, int]

# Most sheets have none of these, and need not be parsed a second time.
_XLSX_SIGNS = re.compile(rb"""hidden=["'](?:1|true)|ht=["']0["']|[<:]f[ >/]""")
_ODS_SIGNS = re.compile(rb"rows-spanned|:visibility=|:formula=")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"


@dataclass
class Layout:
    """Rows and columns count from 0. A merge is its first and its last cell."""

    hidden: list[range] = field(default_factory=list)
    merges: list[tuple[Place, Place]] = field(default_factory=list)
    unsaved: list[Place] = field(default_factory=list)
    errors: dict[Place, str] = field(default_factory=dict)


def layouts(parts: Mapping[str, bytes]) -> dict[str, Layout] | None:
    """Return layouts by sheet, from a workbook's unzipped parts, or None for a binary workbook."""
    if "content.xml" in parts:
        return _ods(parts["content.xml"])
    if "xl/workbook.xml" not in parts:
        return None
    book = fromstring(parts["xl/workbook.xml"])
    files = {
        link.get("Id"): "xl/" + link.get("Target", "").removeprefix("/").removeprefix("xl/")
        for link in fromstring(parts["xl/_rels/workbook.xml.rels"])
    }
    uncalculated = any(_is_on(each.get("fullCalcOnLoad")) for each in book.iterfind("{*}calcPr"))
    found = {}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        link = next(value for name, value in sheet.items() if name.endswith("}id"))
        if _XLSX_SIGNS.search(xml := parts.get(files[link], b"")):
            found[sheet.get("name", "")] = _xlsx(xml, uncalculated)
    return found


def column_number(letters: bytes) -> int:
    """Count A as 1, and AA as 27."""
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def _is_on(value: str | None) -> bool:
    return value in ("1", "true")


def _xlsx(xml: bytes, uncalculated: bool) -> Layout:
    layout, row = Layout(), -1
    zeros: list[Place] = []
    for _, element in iterparse(io.BytesIO(xml)):
        if not element.tag.endswith("}row"):
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        if _is_on(element.get("hidden")) or element.get("ht") == "0":
            layout.hidden.append(range(row, row + 1))
        space = element.tag.removesuffix("row")
        for cell in element if element.find(f"*/{space}f") is not None else ():
            letters = cell.get("r", "").rstrip("0123456789").encode()
            column = column_number(letters) - 1 if letters else column + 1
            if cell.find(f"{space}f") is None:
                continue
            value = cell.findtext(f"{space}v")
            if value == "0":
                zeros.append((row, column))
            elif value or (value == "" and cell.get("t") == "str"):  # "" is a result too
                uncalculated = False
            elif cell.find(f"{space}is") is None:
                layout.unsaved.append((row, column))
        element.clear()
    # Programs that write formulas without working them out put 0 in each, and ask for a recount.
    layout.unsaved += zeros if uncalculated else []
    return layout


def _ods(xml: bytes) -> dict[str, Layout]:
    found: dict[str, Layout] = {}
    layout, row = Layout(), 0
    for _, element in iterparse(io.BytesIO(xml)) if _ODS_SIGNS.search(xml) else ():
        if element.tag == f"{_TABLE}table-row":
            rows = range(row, row := row + _count(element, "rows-repeated"))
            if element.get(f"{_TABLE}visibility", "visible") != "visible":
                layout.hidden.append(rows)
            _ods_cells(element, rows, layout)
            element.clear()
        elif element.tag == f"{_TABLE}table":
            found[element.get(f"{_TABLE}name", "")] = layout
            layout, row = Layout(), 0
    return found


def _ods_cells(cells: Element, rows: range, layout: Layout) -> None:
    column = 0
    for cell in cells:
        columns = range(column, column := column + _count(cell, "columns-repeated"))
        if (spanned := _count(cell, "rows-spanned")) > 1:
            layout.merges += [((rows[0], at), (rows[0] + spanned - 1, at)) for at in columns[:2000]]
        if f"{_TABLE}formula" not in cell.attrib:
            continue
        shown, places = "".join(cell.itertext()), product(rows[:2000], columns[:50])
        if cell.get(f"{_CALC}value-type") == "error" or re.fullmatch(r"#\S+|Err:\d+", shown):
            layout.errors |= dict.fromkeys(places, shown)
        elif f"{_OFFICE}value-type" not in cell.attrib and not len(cell):
            layout.unsaved += places


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))
