"""Write an SVG whose text is real text, and take one apart for Typst."""

import re
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

_NAMESPACE = "http://www.w3.org/2000/svg"
_ANCHORS = {"start": 0, "middle": 0.5, "end": 1}
FONT = "Arial, 'Liberation Sans', Helvetica, sans-serif"
ElementTree.register_namespace("", _NAMESPACE)

type Point = tuple[float, float]


class Canvas:
    """Black on white, in points from the top left."""

    def __init__(self, width: float, description: str) -> None:
        self._width = width
        self._root = Element("svg", {"xmlns": _NAMESPACE, "font-family": FONT, "role": "img"})
        SubElement(self._root, "desc").text = description
        self._add("rect", width="100%", height="100%", fill="#fff")

    def _add(self, tag: str, **attributes: float | str) -> Element:
        written = {
            name.replace("_", "-"): value if isinstance(value, str) else f"{round(value, 2):g}"
            for name, value in attributes.items()
        }
        return SubElement(self._root, tag, written)

    def text(
        self, text: str, x: float, y: float, size: float, anchor: str = "start", bold: bool = False
    ) -> None:
        """`y` is the baseline."""
        style = {"text_anchor": anchor, "font_weight": "bold" if bold else "normal"}
        if text:
            self._add("text", x=x, y=y, font_size=size, **style).text = text

    def line(self, start: Point, end: Point, width: float = 0.6, dashes: str = "none") -> None:
        (x1, y1), (x2, y2) = start, end
        style: dict[str, float | str] = {"stroke_width": width, "stroke_dasharray": dashes}
        self._add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke="#000", **style)

    def shape(self, corners: list[Point], fill: str = "#000", outline: float = 0) -> None:
        points = " ".join(f"{x:.2f},{y:.2f}" for x, y in corners)
        stroke = "#000" if outline else "none"
        self._add("polygon", points=points, fill=fill, stroke=stroke, stroke_width=outline)

    def finished(self, height: float) -> bytes:
        self._root.set("viewBox", f"0 0 {self._width:.2f} {height:.2f}")
        return printed_at(ElementTree.tostring(self._root), self._width)


def printed_at(svg: bytes, width: float) -> bytes:
    """Give an SVG a size on paper: `width` points."""
    root = ElementTree.fromstring(svg)
    across, down = _extent(root)
    root.set("width", f"{width:.2f}pt")
    root.set("height", f"{width * down / across:.2f}pt")
    return ElementTree.tostring(root, "utf-8", xml_declaration=True)


def _extent(root: Element) -> Point:
    _, _, width, height = map(float, root.attrib["viewBox"].split())
    return width, height


def taken_apart(svg: bytes) -> dict[str, Any]:
    """Return a `Canvas`'s or Vega's SVG as shapes and placed text, for `picture` in picture.typ.

    Text left inside an SVG is shaped in one font, which garbles Thai and lines in two scripts.
    """
    root = ElementTree.fromstring(svg)
    texts: list[dict[str, Any]] = []

    def visit(parent: Element, x: float, y: float) -> None:
        for child in parent:
            if not _is_text(child):
                dx, dy, _ = _moved(child)
                visit(child, x + dx, y + dy)
            elif child.get("opacity") != "0":  # Vega hides the labels that would overlap
                texts.extend(_lines(child, x, y))
        parent[:] = [child for child in parent if not _is_text(child)]

    visit(root, 0, 0)
    width, height = _extent(root)
    shapes = ElementTree.tostring(root, "unicode")
    return {"shapes": shapes, "texts": texts, "width": width, "height": height}


def _is_text(element: Element) -> bool:
    return element.tag == f"{{{_NAMESPACE}}}text"


def _moved(element: Element, down: float = 0) -> tuple[float, float, float]:
    """Return where a transform puts the point `down` below the origin, and its angle in degrees."""
    place, angle = 0j, 0.0
    for name, arguments in re.findall(r"(\w+)\(([^)]*)\)", element.get("transform", "")):
        numbers = [float(each) for each in arguments.split(",")]
        if name == "translate":
            place += complex(*numbers) * 1j ** (angle / 90)
        elif name == "rotate":
            angle += numbers[0]
    place += down * 1j ** (1 + angle / 90)
    return place.real, place.imag, angle


def _lines(text: Element, x: float, y: float) -> list[dict[str, Any]]:
    style = {
        "size": float(text.attrib["font-size"].removesuffix("px")),
        "weight": "bold" if text.get("font-weight") == "bold" else "regular",
        "anchor": _ANCHORS[text.get("text-anchor", "start")],
        "fill": fill if (fill := text.get("fill", "")).startswith("#") else "#000",
    }
    x, y = x + float(text.get("x", 0)), y + float(text.get("y", 0))
    lines, down = [], 0.0
    for line in (text, *text):
        down += float(line.get("dy", 0))
        dx, dy, angle = _moved(text, down)
        if line.text:
            lines.append(style | {"text": line.text, "x": x + dx, "y": y + dy, "angle": angle})
    return lines
