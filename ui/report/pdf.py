"""A report as a PDF.

Typst holds all of a document in memory, at about 15 kB a table cell. So a long report is set in
parts, which are then joined.
"""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ui.publishing.svg import taken_apart
from ui.publishing.typesetting import compiled, free_memory
from ui.report.content import Block
from ui.report.tables import column_shares

_CELLS_IN_A_PART = 4000
_LETTERS_IN_A_CELL = 40  # a longer text costs as much as several cells

type Item = dict[str, Any]


def document(blocks: Sequence[Block]) -> bytes:
    source = Path(__file__).with_name("report.typ").read_text(encoding="utf-8")
    title, (first, *rest) = blocks[0].text, _parts(blocks)
    if not rest:
        return compiled(source, {"title": title, "first_page": 1, "items": first})

    from pypdf import PdfWriter

    whole, file = PdfWriter(), io.BytesIO()
    for items in (first, *rest):
        data = {"title": title, "first_page": len(whole.pages) + 1, "items": items}
        whole.append(io.BytesIO(compiled(source, data, pdf_tags=False)))
        free_memory()
    whole.add_metadata({"/Title": title})
    whole.write(file)
    return file.getvalue()


def _parts(blocks: Sequence[Block]) -> Iterator[list[Item]]:
    part: list[Item] = []
    cost = 0.0
    for block in blocks:
        item: Item = {"kind": block.kind, "text": block.text, "rows": []}
        if block.svg:
            item |= {"picture": taken_apart(block.svg), "width": block.width}
            cost += len(item["picture"]["texts"])
        if block.rows:
            item |= {"columns": list(block.rows[0]), "shares": column_shares(block.rows)}
        cost += 1 + len(block.text) / _LETTERS_IN_A_CELL
        for row in block.rows:
            if cost > _CELLS_IN_A_PART and item["rows"]:
                yield [*part, item]
                part, cost, item = [], 0, item | {"rows": []}
            item["rows"].append(cells := list(row.values()))
            cost += len(cells) + sum(map(len, cells)) / _LETTERS_IN_A_CELL
        part.append(item)
        if cost > _CELLS_IN_A_PART and block.kind != "heading" and block is not blocks[-1]:
            yield part
            part, cost = [], 0
    yield part
