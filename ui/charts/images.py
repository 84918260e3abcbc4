"""A chart as an SVG or PNG file. Nothing is fetched from anywhere."""

import json
import textwrap
from typing import Any

import vl_convert

from ui.charts import Figure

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
    if figure.footnote:
        style = {"orient": "bottom", "anchor": "start", "fontSize": 11, "fontWeight": "normal"}
        spec["title"] = style | {"text": textwrap.wrap(figure.footnote, 120), "offset": 10}
    spec["autosize"] = {"type": "fit", "contains": "padding"}
    spec["layer"] = json.loads(json.dumps(spec["layer"]).replace("containerSize()[0]", str(_WIDTH)))
    return json.dumps(spec)


def as_svg(figure: Figure) -> bytes:
    return vl_convert.vegalite_to_svg(_standalone(figure), allowed_base_urls=[]).encode()


def as_png(figure: Figure) -> bytes:
    return vl_convert.vegalite_to_png(_standalone(figure), scale=3, allowed_base_urls=[])
