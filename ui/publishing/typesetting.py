"""Typst, with this computer's fonts. Text reaches it as JSON data, so is never read as markup."""

import json
import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import typst

from ui.text.numbers import first_few

_SHARED = "#let data = json(bytes(sys.inputs.data))\n" + (
    Path(__file__).with_name("picture.typ").read_text(encoding="utf-8")
)
_WIDTHS = """#context [#metadata(data.map(letter => ("regular", "bold").map(weight =>
  measure(lettering(letter, size: 100pt, weight: weight)).width.pt() / 100))) <widths>]"""
_NOT_TEXT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_ZERO_WIDTH = ("Mn", "Me", "Cf")
_COMPILES_REMEMBERED = 10
_fonts = cache(typst.Fonts)


def compiler(source: str, data: object) -> typst.Compiler:
    """`source` can use `data`, and what picture.typ defines."""
    inputs = {"data": json.dumps(data)}
    return typst.Compiler((_SHARED + source).encode(), font_paths=_fonts(), sys_inputs=inputs)


def compiled(source: str, data: object, **options: Any) -> bytes:
    file = compiler(source, data).compile(**options)
    assert isinstance(file, bytes)
    return file


def free_memory() -> None:
    """Typst keeps its work on a document until it has compiled ten others."""
    for _ in range(_COMPILES_REMEMBERED + 1):
        compiled("", None)


def writable(text: str) -> str:
    """Blank out the characters that XML cannot hold."""
    return _NOT_TEXT.sub(" ", text)


def one_line(text: str) -> str:
    return " ".join(writable(text).split())


def lacking_fonts(texts: Iterable[str]) -> str | None:
    """Say which letters no font on this computer can print, if there are any."""
    letters = {letter for text in texts if not text.isascii() for letter in text}
    visible = sorted(each for each in letters if unicodedata.category(each)[0] in "LNPS")
    if not (lacking := _unprintable("".join(visible))):
        return None
    return (
        f"This computer has no font for {' '.join(first_few(lacking, 5))}, so a PDF, a PNG or a "
        "figure in Word shows boxes there. Install a font that has them, such as Noto, and start "
        "the app again. SVG and HTML use the reader's fonts."
    )


@lru_cache(maxsize=32)
def _unprintable(letters: str) -> list[str]:
    """The archival kind of PDF refuses a letter that has no glyph, and names it."""
    source = "#for letter in data { par(lettering(letter)) }"
    try:
        compiled(source, list(letters), pdf_standards="a-2b", timestamp=0)
    except typst.TypstError as error:
        named = "".join(re.findall(r'the text `"(.+?)"` could not be displayed', error.diagnostic))
        return [each for each in letters if each in named or f"u{{{ord(each):x}}}" in named]
    return []


class Ruler:
    """Measures text in the fonts that will print it, as the sum of its letters' widths."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._ems: dict[str, tuple[float, float]] = {}
        self._learn("".join([*texts, *map(chr, range(32, 127)), "−…"]))

    def _learn(self, text: str) -> None:
        if new := sorted(set(text) - self._ems.keys()):
            ems = json.loads(compiler(_WIDTHS, new).query("<widths>", field="value", one=True))
            for letter, (regular, bold) in zip(new, ems, strict=True):
                takes_room = unicodedata.category(letter) not in _ZERO_WIDTH
                self._ems[letter] = regular * takes_room, bold * takes_room

    def width(self, text: str, size: float, bold: bool = False) -> float:
        self._learn(text)
        return size * sum(self._ems[letter][bold] for letter in text)

    def wrapped(
        self, text: str, room: float, size: float, bold: bool = False, most_lines: int = 1000
    ) -> list[str]:
        """Break text between words, or within one that is too long. "…" marks what is cut off."""
        self._learn(text)
        lines: list[str] = []
        while text and len(lines) < most_lines:
            end = self._fitting(text, room / size, bold)
            if end < len(text) and len(lines) == most_lines - 1:
                return [*lines, text[: self._fitting(text, room / size - 1, bold)].rstrip() + "…"]
            if end < len(text) and (space := text.rfind(" ", 0, end + 1)) > 0:
                next_word = text[space + 1 :].partition(" ")[0]
                end = space if self.width(next_word, size, bold) <= room else end
            lines.append(text[:end].rstrip())
            text = text[end:].lstrip()
        return lines

    def _fitting(self, text: str, ems: float, bold: bool) -> int:
        """Count the letters that fit. An accent has no width, so it stays with its letter."""
        for count, letter in enumerate(text):
            ems -= (width := self._ems[letter][bold])
            if ems < -1e-9 and width and count:
                return count
        return len(text)
