"""A report as a Word file, with headings and tables that can be edited."""

import io
from collections.abc import Mapping, Sequence
from copy import deepcopy
from datetime import UTC, datetime

import docx
from docx.document import Document
from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Mm, Pt

from ui.publishing.files import converted
from ui.publishing.typesetting import one_line, writable
from ui.report.content import TEXT_WIDTH, Block
from ui.report.tables import column_shares

_TABLE_STYLE = "Report Table"
_MOST_IN_A_PROPERTY = 255


def document(blocks: Sequence[Block]) -> bytes:
    paper = _blank(blocks[0].text)
    for block in blocks:
        text = writable(block.text)
        if block.kind in ("title", "heading"):
            paper.add_heading(text, 0 if block.kind == "title" else 1)
        elif block.kind == "text":
            paper.add_paragraph(text)
        elif block.kind == "figure":
            paper.add_paragraph(text, "Caption").paragraph_format.keep_with_next = True
            width = TEXT_WIDTH * block.width
            paper.add_picture(io.BytesIO(converted(block.svg, "png", width)), Pt(width))
        else:
            _add_table(paper, block.rows)
    file = io.BytesIO()
    paper.save(file)
    return file.getvalue()


def _blank(title: str) -> Document:
    paper = docx.Document()
    page, about = paper.sections[0], paper.core_properties
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(20)
    about.title = one_line(title)[:_MOST_IN_A_PROPERTY]
    about.author = about.comments = ""
    about.created = about.modified = datetime.now(UTC)
    tables = paper.styles.add_style(_TABLE_STYLE, WD_STYLE_TYPE.TABLE)
    tables.base_style = paper.styles["Table Grid"]
    tables.font.size, tables.paragraph_format.space_after = Pt(7.5), Pt(0)
    half_points = {qn("w:val"): "15"}  # Thai and Arabic have a size of their own
    tables.element.rPr.append(OxmlElement("w:szCs", half_points))
    return paper


def _add_table(paper: Document, rows: Sequence[Mapping[str, str]]) -> None:
    """Rows are copies of one pattern, since `add_row` slows down as a table grows."""
    table = paper.add_table(2, len(rows[0]), _TABLE_STYLE)
    table.autofit = False
    for column, name, share in zip(table.columns, rows[0], column_shares(rows), strict=True):
        top, below = column.cells
        column.width = top.width = Pt(TEXT_WIDTH * share)
        top.paragraphs[0].add_run(name).bold = True
        below.text = "text"
        below._tc.remove(below._tc.get_or_add_tcPr())  # a width in every cell doubles the memory
    heading, pattern = (row._tr for row in table.rows)
    heading.get_or_add_trPr().append(OxmlElement("w:tblHeader"))  # repeats on each page
    for row in rows:
        pattern.addprevious(copy := deepcopy(pattern))
        for place, text in zip(copy.iter(qn("w:t")), row.values(), strict=True):
            place.text = one_line(text)
    table._tbl.remove(pattern)
