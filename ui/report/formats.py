"""Write a report as HTML or PDF. Nothing is fetched from anywhere."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from ui.charts.images import as_svg
from ui.report.content import Block

_HERE = Path(__file__).parent


def _plain(blocks: Sequence[Block]) -> list[dict[str, Any]]:
    return [
        {
            "kind": block.kind,
            "text": block.text,
            "svg": as_svg(block.figure).decode() if block.figure else "",
            "columns": list(block.rows[0]) if block.rows else [],
            "rows": [list(row.values()) for row in block.rows],
        }
        for block in blocks
    ]


def as_html(blocks: Sequence[Block]) -> bytes:
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(_HERE), autoescape=True)
    environment.filters["base64"] = lambda text: base64.b64encode(text.encode()).decode()
    return environment.get_template("report.html").render(blocks=_plain(blocks)).encode()


def as_pdf(blocks: Sequence[Block]) -> bytes:
    """The text reaches Typst as JSON data, so it is never read as markup."""
    import typst

    pdf = typst.compile(
        (_HERE / "report.typ").read_bytes(), sys_inputs={"blocks": json.dumps(_plain(blocks))}
    )
    assert isinstance(pdf, bytes)
    return pdf
