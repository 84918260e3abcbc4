"""Proportions and risk differences that are written in percent, or per thousand."""

import re
from decimal import Decimal

from ppcore.reported.slips import MISSING_CODES

# A % that follows a number is a level or a quantile, as in "95% CI" and "2.5 %".
_LEVEL_SIGN = re.compile(r"(?<![\d.])(50|68|[89]\d(?:[.,]\d)?|2[.,]5) ?%|%(?=(?:90|95|99)\b)")
_UNIT = re.compile(
    r"(?i)(?:\bin )?(?:%[ -]?points?|%|(?P<mille>‰|per ?mille)"
    r"|(?<![a-z])(?:per ?cent(?:age)?(?:[ _-]points?)?|pct|perc|pp(?=[)\]]))(?![a-z])"
    r"|(?:(?<![a-z])per|/)[ _]?1(?P<zeros>(?:[,. ]?0){2,})(?!\d))"
)
_PERCENT_SIGN = re.compile(r"(?i) ?%(?![ -]?(c\.?r?[il]|conf|cred|hdi))")


def places_of(heading: str) -> int:
    """Return the power of ten that a heading's numbers are out of: 2 for percent, 0 for none."""
    if not (unit := _UNIT.search(_LEVEL_SIGN.sub(" ", heading))):
        return 0
    return unit["zeros"].count("0") if unit["zeros"] else 3 if unit["mille"] else 2


def without_unit(heading: str) -> str:
    return _UNIT.sub(" ", _LEVEL_SIGN.sub(r" \1 ", heading)) if places_of(heading) else heading


def without_percent_signs(cell: str) -> str:
    """Turn `12% (95% CI 9% to 15%)` into `12 (95% CI 9 to 15)`."""
    return _PERCENT_SIGN.sub("", cell)


def as_fraction(number: str, places: int) -> str:
    """Move the point, keeping the digits. A code for a missing value stays, to be asked about."""
    return number if float(number) in MISSING_CODES else f"{Decimal(number).scaleb(-places):f}"
