"""A figure as a journal takes it: SVG, PDF or PNG, one or two columns wide."""

import io
from collections.abc import Callable

from ppcore.errors import InputError
from ui.publishing import svg, typesetting

type Drawing = Callable[[float], bytes]  # from a width in points to an SVG

ENDINGS = ("pdf", "svg", "png")
MILLIMETRES = {1: 85, 2: 175}  # by the number of columns
DPI = 300
_ONE_PICTURE = """#set page(width: auto, height: auto, margin: 0pt, fill: white)
#picture(data.parts, data.width / data.parts.width * 1pt)"""


def points(millimetres: float) -> float:
    return millimetres * 72 / 25.4


def check_ending(ending: str) -> None:
    if ending not in ENDINGS:
        raise InputError(f"A figure's name must end in .svg, .pdf or .png; got '{ending[:20]}'.")


def figure_file(draw: Drawing, ending: str, columns: int = 2) -> bytes:
    width = points(MILLIMETRES[columns])
    return converted(draw(width), ending, width)


def converted(picture: bytes, ending: str, width: float) -> bytes:
    """Write an SVG as one of `ENDINGS`, `width` points wide."""
    check_ending(ending)
    if ending == "svg":
        return svg.printed_at(picture, width)
    data = {"parts": svg.taken_apart(picture), "width": width}
    if ending == "pdf":
        return typesetting.compiled(_ONE_PICTURE, data, pdf_tags=False)
    return _with_resolution(typesetting.compiled(_ONE_PICTURE, data, format="png", ppi=DPI))


def _with_resolution(png: bytes) -> bytes:
    """Journals check the resolution that a file states, and refuse transparency."""
    from PIL import Image

    file = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").save(file, "png", dpi=(DPI, DPI), compress_level=3)
    return file.getvalue()
