"""Numbers as people type them: any minus sign, decimal commas, thousands separators."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal, NamedTuple

from ppcore.errors import InputError

type DecimalMark = Literal[".", ","]

_TIDY = str.maketrans(dict.fromkeys("−–—‐‑﹣－", "-") | dict.fromkeys("\xa0\u2009\u202f", " "))
_TIDY |= {0xFF00 + code: chr(0x20 + code) for code in range(1, 95)}  # full-width characters
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_SPACED = re.compile(r"[+-]?\d{1,3}([ '’]\d{3})+([.,]\d+)?")
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # 1,250: a decimal, or a thousand and more
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_BOUND = re.compile(r"[<>≤≥].*|n\.? ?s\.?|(not |non-?)significant", re.IGNORECASE)
_EMPTY = {"", "na", "n/a", "nan", "null", "none", ".", "-", "--", "#n/a", "nr"}


class AmbiguousNumberError(InputError):
    """Only the user can say which decimal mark is meant."""


class Convention(NamedTuple):
    """What the other numbers in a file show: its decimal mark, and whether it groups thousands."""

    decimal: DecimalMark | None = None
    groups: bool = False


def tidy(text: str) -> str:
    """Use one minus sign and one kind of space."""
    return re.sub(r"^([+-]) +", r"\1", text.translate(_TIDY).strip())


def is_blank(text: str) -> bool:
    return tidy(text).lower() in _EMPTY


def convention_of(
    cells: Iterable[str], decimal: DecimalMark | None = None, counts: Iterable[str] = ()
) -> Convention:
    """Learn the convention from the cells that can be read only one way, unless it is given.

    In `counts`, which are whole numbers, a mark can only group thousands.
    """
    if decimal:
        return Convention(decimal, groups=True)
    marks: set[DecimalMark] = set()
    grouped = {
        m[1] for cell in set(counts) if (m := _EITHER.fullmatch(cell)) and cell[-3:] != "000"
    }
    marks.update("." if mark == "," else "," for mark in grouped)
    groups = bool(grouped)
    for cell in {tidy(cell) for cell in cells if "." in cell or "," in cell}:
        if _EITHER.fullmatch(cell):
            continue
        for mark in (".", ","):
            if _GROUPED[mark].fullmatch(cell):
                marks.add(mark)
                groups = True
            elif mark in cell and _PLAIN.fullmatch(cell.replace(mark, ".")):
                marks.add(mark)
    return Convention(marks.pop(), groups) if len(marks) == 1 else Convention()


def plain_number(text: str, convention: Convention, whole: bool = False) -> str:
    """Rewrite a number with a decimal point and no grouping, keeping its digits.

    `whole` says that the number is a count.
    """
    number = tidy(text)
    if _SPACED.fullmatch(number):
        number = re.sub(r"[ '’]", "", number)
    if either := _EITHER.fullmatch(number):
        mark, decimal = either[1], convention.decimal
        if mark == decimal or (mark == "." and decimal is None and not whole):
            return number.replace(",", ".")
        if (whole and (decimal or not number.endswith("000"))) or (decimal and convention.groups):
            return number.replace(mark, "")
        raise AmbiguousNumberError(
            f"'{number}' could be {float(number.replace(mark, '.')):g} or "
            f"{number.replace(mark, '')}. Write the one you mean, or say which decimal mark is "
            "used."
        )
    for decimal_mark, thousands in ((".", ","), (",", ".")):
        if _GROUPED[decimal_mark].fullmatch(number):
            number = number.replace(thousands, "")
    number = number.replace(",", ".")
    if _PLAIN.fullmatch(number):
        return number
    if _BOUND.fullmatch(number):
        raise InputError(f"'{number[:40]}' is a bound, not an estimate. Enter the exact value.")
    raise InputError(f"'{text.strip()[:40]}' is not a number.")


def is_number(text: str) -> bool:
    try:
        return bool(plain_number(text, Convention(".", groups=True)))
    except InputError:
        return False


def number_from(text: str) -> float:
    """Read one number that stands alone, as in a form."""
    return float(plain_number(text, Convention()))


def unambiguous(value: float) -> str:
    """Write a float so that no convention could read its decimals as thousands."""
    text = repr(float(value)).removesuffix(".0")
    return text + "0" if _EITHER.fullmatch(text) else text


def rounding(number: str) -> float:
    """Return half a unit of a plain number's last printed digit."""
    return 0.5 * 10.0 ** min(int(Decimal(number).as_tuple().exponent), 0)
