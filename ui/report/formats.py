"""Write a report as HTML or PDF, and a chart as SVG or PNG. Nothing is fetched from anywhere."""

import base64
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import vl_convert

from ui.charts import Figure
from ui.report.content import Block

_HERE = Path(__file__).parent
_WIDTH = 680
_STYLE = {
    "view": {"stroke": None},
    "axis": {
        "gridColor": "#e6e9ed",
        "domain": False,
        "ticks": False,
        "labelPadding": 5,
        "titleFontWeight": "normal",
        "labelFontSize": 11,
    },
    "legend": {"labelFontSize": 11},
}


def _standalone(figure: Figure) -> str:
    spec: dict[str, Any] = figure.spec() | {"width": _WIDTH, "config": _STYLE}
    spec["datasets"] = {
        name: json.loads(table.to_json(orient="records", double_precision=15))
        for name, table in figure.tables.items()
    }
    spec["autosize"] = {"type": "fit", "contains": "padding"}
    spec["layer"] = json.loads(json.dumps(spec["layer"]).replace("containerSize()[0]", str(_WIDTH)))
    return json.dumps(spec)


def as_svg(figure: Figure) -> bytes:
    return vl_convert.vegalite_to_svg(_standalone(figure), allowed_base_urls=[]).encode()


def as_png(figure: Figure) -> bytes:
    return vl_convert.vegalite_to_png(_standalone(figure), scale=3, allowed_base_urls=[])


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
