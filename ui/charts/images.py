"""A chart as a picture. Nothing is fetched from anywhere."""

import json
import textwrap

import vl_convert

from ui.charts import DASHES, Figure, Spec
from ui.charts.encoding import ROOM
from ui.publishing import files
from ui.publishing.svg import FONT
from ui.publishing.typesetting import writable

_WIDTH = 680
_TYPE = 11
_POINTS_PER_PIXEL = 7 / _TYPE  # so that type is 7 points high in print
_STYLE: Spec = {
    "view": {"stroke": None},
    "axis": {
        "gridColor": "#e6e9ed",
        "domain": False,
        "ticks": False,
        "labelPadding": 5,
        "titleFontWeight": "normal",
        "labelFontSize": _TYPE,
    },
    "legend": {"labelFontSize": _TYPE},
}
_BLACK_AXES = {"grid": False, "domain": True, "ticks": True}
_PRINT_STYLE = _STYLE | {
    "font": FONT,
    "axis": _STYLE["axis"] | _BLACK_AXES | {"domainColor": "#000", "tickColor": "#000"},
}
# A legend has one size of symbol, so these fill less of their box than its lines do.
_SHAPES = (
    "M-.33,0A.33,.33 0 1 0 .33,0A.33,.33 0 1 0 -.33,0Z",
    "M0,-.42L.42,0L0,.42L-.42,0Z",
    "M-.3,-.3H.3V.3H-.3Z",
    "M0,-.38L.38,.3H-.38Z",
    "M0,.38L.38,-.3H-.38Z",
)
_SHAPE_SCALE = 9  # makes up for that, in area
_SWATCH = "M-1,-.4H1V.4H-1Z"


def as_svg(figure: Figure) -> bytes:
    return _drawn(_standalone(figure, _WIDTH, _STYLE))


def as_png(figure: Figure) -> bytes:
    return files.converted(as_svg(figure), "png", files.points(files.MILLIMETRES[2]))


def for_print(figure: Figure, width: float) -> bytes:
    """Return an SVG to be printed `width` points wide. An `XYPlot` is in black and white."""
    spec = _standalone(figure, round(width / _POINTS_PER_PIXEL), _PRINT_STYLE)
    _in_black(spec)
    return _drawn(spec)


def _drawn(spec: Spec) -> bytes:
    return writable(vl_convert.vegalite_to_svg(json.dumps(spec), allowed_base_urls=[])).encode()


def _standalone(figure: Figure, width: int, style: Spec) -> Spec:
    spec: Spec = figure.spec() | {"width": width, "config": style}
    spec["datasets"] = {
        name: json.loads(table.to_json(orient="records", double_precision=15))
        for name, table in spec["datasets"].items()
    }
    if figure.footnote:
        lines = textwrap.wrap(figure.footnote, width // 6)
        place = {"orient": "bottom", "anchor": "start", "offset": 10}
        spec["title"] = {"text": lines, "fontSize": _TYPE, "fontWeight": "normal", **place}
    spec["autosize"] = {"type": "fit", "contains": "padding"}
    spec["layer"] = json.loads(json.dumps(spec["layer"]).replace(ROOM, str(width)))
    return spec


def _in_black(spec: Spec) -> None:
    """Tell series apart by dashes and shapes, where the screen uses colours."""
    layers = [
        layer
        for layer in spec["layer"]
        if layer.get("encoding", {}).get("color", {}).get("field") == "series"
    ]
    if not layers:
        return
    for layer in spec["layer"]:
        if "color" in layer["mark"]:
            layer["mark"]["color"] = "#777"
    spec["height"] = min(spec["height"], spec["width"])
    names = layers[0]["encoding"]["color"]["scale"]["domain"]
    marks = {
        row["series"]: kind
        for kind in ("band", "segment", "faint", "line", "point", "large")
        for row in spec["datasets"].get(kind, [])
    }
    lines, points = (
        [name for name in names if marks.get(name) in kinds]
        for kinds in (("line",), ("point", "large"))
    )
    shapes = {name: _SHAPES[place % len(_SHAPES)] for place, name in enumerate(points)}
    shapes |= {name: _SWATCH for name in names if marks.get(name) == "band"}
    dashes = {name: DASHES[place % len(DASHES)] for place, name in enumerate(lines)}
    ranges: dict[str, list[object]] = {
        "color": ["#000" if name in lines + points else "#aaa" for name in names],
        "shape": [shapes.get(name, "stroke") for name in names],
        "strokeDash": [dashes.get(name, DASHES[0]) for name in names],
    }

    def by_series(channel: str) -> Spec:
        scale = {"domain": names, "range": ranges[channel]}
        return {"field": "series", "type": "nominal", "scale": scale, "legend": None}

    def in_the_legend(values: list[object]) -> Spec:
        return {"expr": f"{json.dumps(values)}[datum.index]"}

    for layer in layers:
        encoding, mark = layer["encoding"], layer["mark"]
        legend = encoding["color"]["legend"]
        encoding["color"] = by_series("color") | {"legend": legend}
        if legend:
            legend["symbolType"] = in_the_legend(ranges["shape"])
            legend["symbolDash"] = in_the_legend(ranges["strokeDash"])
            legend |= {"symbolSize": 400, "symbolStrokeWidth": 1.2}
        if mark["type"] == "line":
            mark["strokeWidth"] = min(mark["strokeWidth"], 1.2)
            encoding["strokeDash"] = by_series("strokeDash")
        elif mark["type"] in ("circle", "point"):
            mark |= {"type": "point", "filled": True, "size": _SHAPE_SCALE * mark["size"]}
            encoding["shape"] = by_series("shape")
        else:
            mark["opacity"] = 0.5 if mark["type"] == "area" else 1
