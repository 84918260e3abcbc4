"""What the words of one unread cell, under its heading, say about a result."""

import re
from collections.abc import Iterable
from functools import lru_cache

from ppcore.reported.numbers import is_number
from ppcore.reported.text import parse_numbers
from ppcore.tables.arm_rows import names_a_control
from ppcore.tables.headings import CONTROLS, TREATED, estimate_heading, key, words_of

_remembered = lru_cache(maxsize=8192)

_YES, _NO = ("yes", "y", "true", "1", "x", "r"), ("no", "n", "false", "0")
_KIND = re.compile(
    r"\b(type|kind|measure|metric|statistic|sm|effect|es|estimate|dispersion|spread|variability"
    r"|error)\b"
)
_NAMES_A_MEASURE = re.compile(
    r"(typeof)?(effect|effectsize|es|estimate)?(measure|metric)|(effect|es)\w*type|sm"
    r"|(type|measure)of(effect|es)\w*"
)
_SPREADS = {
    "sd": "sd|s d|st(an)?d(ard)? dev(iation)?",
    "se": "sem?|s e( m)?|st(an)?d(ard)? err(or)?( of the mean)?",
    "var": "var(iance)?",
    "iqr": "iqr|inter ?quartile range",
    "interval": r"(\d\d )?(ci|confidence interval)|range",
}
_INTERVAL = re.compile(r"\b(cr?i|cl|conf|confidence|interval|coverage)\b")
_LEVEL_HEADING = (
    r"((cr?i|conf|confidence|interval|coverage|level|percent(age)?|pct|width|type|of|used) ?)+"
)
_LEVEL_AT_ALPHA = {".001": "99.9", ".01": "99", ".1": "90"}
_LOGGED = r"(natural )?(log|ln|logit|logged|logarithm(ic)?|fisher s? ?z)( (scale|transformed))?"
_REVERSED = r"reversed?|rev|flip(ped)?|invert(ed)?|negated?"
_WAY = re.compile(
    r"\b(?:(high|more|larger|greater|increase)|low|less|smaller|decrease)(?:er)?\b.*?"
    r"\b(?:(better|good|best|improve\w*|benefi\w+)|worse|bad|worst)\b"
)
_PAIRED = re.compile(
    r"(?<!not )(?<!non )\b(cross ?over|within( (subjects?|participants?|persons?|patients?)|$)"
    r"|(?<!un )paired|split (mouth|body)|dependent samples)\b"
)
_PERHAPS_PAIRED = re.compile(
    r"\b(repeated measures?|pre ?(test )?post|before (and )?after|matched pairs?|self controlled)"
)
_CONTROL_WORD = re.compile(r"\b(placebo|sham|wait(ing)? ?list|usual care|^control)\b")
_ABOUT_A_GROUP = {"group", "grp", "arm", "condition", "cond", "label", "name", "stat", "type"}
_OF_THE_PEOPLE = re.compile(
    r"\b(ages?|bmi|baseline|follow ?up|duration|dose|years|weeks|months|iqr|range|median)\b"
)
_UNCERTAINTY = {
    "lower": r"lower|lcl|lci|lb|ll|lwr|lo",
    "upper": r"upper|ucl|uci|ub|ul|upr|hi",
    "se": r"[acr]?se|sem|s e|stderr|err(or)?(?! rate)",
    "variance": r"var|variance",
}


@_remembered
def plain(text: str) -> str:
    return " ".join(words_of(text[:200]))


@_remembered
def heads_a_kind(name: str) -> bool:
    """Say whether a heading announces what kind of number its row has."""
    return bool(_KIND.search(plain(name))) and "outcome" not in plain(name)


@_remembered
def heads_a_measure(name: str) -> bool:
    return bool(_NAMES_A_MEASURE.fullmatch(key(name)))


@_remembered
def is_about_the_people(name: str) -> bool:
    heading = plain(name)
    compares = re.search(r"\b(adj\w*|diff\w*|effect)\b", heading)
    return bool(_OF_THE_PEOPLE.search(heading)) and not compares


def heads_an_interval(name: str) -> bool:
    return bool(_INTERVAL.search(plain(name)))


@_remembered
def measure_in(text: str) -> str | None:
    """Return the field of a measure that a cell names, such as `HR`."""
    heading = None if is_number(text) or len(text) > 60 else estimate_heading(text)
    if heading is None or heading.part or heading.estimate == "estimate":
        return None
    vague = heading.estimate == "mean_difference" and not re.search("(?i)mean|md", text)
    return None if vague else heading.estimate


@_remembered
def spread_in(text: str) -> str | None:
    words = plain(text.casefold()).removeprefix("mean ")
    return next((kind for kind, names in _SPREADS.items() if re.fullmatch(names, words)), None)


@_remembered
def level_in(name: str, text: str) -> str | None:
    """Return the level in a cell such as `90% CI`, or in `99` under `CI %`."""
    if plain(name) in ("alpha", "α", "alpha level", "significance level"):
        return _LEVEL_AT_ALPHA.get(text.replace(",", ".").strip("0"))
    cell = re.fullmatch(r"(?i)(ci ?)?(0?[.,])?([89]\d(?:[.,]\d)?|(?<=[.,])[89]) ?%? ?(cr?i)?", text)
    if cell and (cell[1] or cell[4] or re.fullmatch(_LEVEL_HEADING, plain(name))):
        return cell[3].replace(",", ".").ljust(2, "0").removesuffix(".0")
    return None


@_remembered
def says_logged(name: str, text: str) -> bool:
    affirmed = plain(text) in _YES
    return bool(re.fullmatch(f"(is |on )?{_LOGGED}", plain(name if affirmed else text)))


@_remembered
def says_reversed(name: str, text: str) -> bool:
    cell = plain(text)
    if re.search(rf"\b({_REVERSED})\b", plain(name)):
        return cell not in _NO and not re.match(r"(no|not|none|normal|original)\b", cell)
    if text.strip() in ("-1", "−1"):
        return bool(re.search(r"\b(sign|direction|multiplier|polarity)\b", plain(name)))
    return bool(re.fullmatch(rf"({_REVERSED})( (scored|coded|keyed|scale|scoring|sign))?", cell))


@_remembered
def way_in(name: str, text: str) -> str | None:
    """Say whether "higher" or "lower" is better, by a cell or by a heading that it answers."""
    heading, cell = plain(name), plain(text)
    answers = cell in (*_YES, *_NO)
    said = (heading,) if answers else (cell, f"{heading} {cell}", f"{cell} {heading}")
    if not (found := next(filter(None, map(_WAY.search, said)), None)):
        return None
    return "higher" if (bool(found[1]) == bool(found[2])) != (cell in _NO) else "lower"


def mixes_ways(name: str, texts: Iterable[str]) -> bool:
    return {way_in(name, text) for text in texts} >= {"higher", "lower"}


@_remembered
def design_in(name: str, text: str) -> str | None:
    """Return "paired" if a cell names such a design, or "perhaps" if it could be one."""
    cell = plain(name if plain(text) in _YES else text.casefold())
    if len(cell.split()) > 8:
        return None
    if _PAIRED.search(cell):
        doubtful = re.search(r"\b(between|mixed|parallel|first|no|not|cluster)\b", cell)
        return "perhaps" if doubtful else "paired"
    return "perhaps" if _PERHAPS_PAIRED.search(cell) else None


@_remembered
def side_of(name: str) -> str | None:
    """Return "1" or "2" for a heading such as `Group 1`, `Intervention` or `Control name`."""
    words = {*words_of(name)} - _ABOUT_A_GROUP - {"error", "dispersion", "spread"}
    if words and words <= TREATED | {"a", "first"}:
        return "1"
    return "2" if words and words <= CONTROLS | {"b", "second", "reference"} else None


@_remembered
def says_treatment_is_the_reference(name: str, text: str) -> bool:
    referred = re.fullmatch(r"(ref|reference) (group|arm|category|level)", plain(name))
    return bool(referred) and side_of(text) == "1" and len(text) > 1


@_remembered
def compared_in(text: str) -> tuple[str, str]:
    """Split a cell such as `Placebo vs drug`. Both are empty if it compares nothing."""
    parts = re.split(r"(?i) (?:vs?\.?|versus|minus) ", text) if len(text) < 80 else []
    return (parts[0], parts[1]) if len(parts) == 2 else ("", "")


@_remembered
def control_comes_first(first: str, second: str) -> bool:
    def is_control(name: str) -> bool:
        return len(name) > 1 and bool(names_a_control(name) or _CONTROL_WORD.search(plain(name)))

    return is_control(first) and not is_control(second)


@_remembered
def uncertainty_in(name: str, text: str) -> tuple[str, ...]:
    """Return the fields that a cell could be, if it looks like an SE, a limit or an interval."""
    heading = plain(name)
    if is_about_the_people(name):
        return ()
    if is_number(text):
        if level_in(name, text):
            return ()
        named = [f for f, names in _UNCERTAINTY.items() if re.search(rf"\b({names})\b", heading)]
        limit = heads_an_interval(name) or re.search(r"\b(limit|bound|hdi|hpd)\b", heading)
        quantile = re.fullmatch(r"(?i)q?\d\d?([.,]\d)? ?%", name.strip())
        return tuple(named[:1]) or (("lower", "upper") if limit or quantile else ())
    numbers = parse_numbers(text) or []
    if len(numbers) == 3 or re.search(r"(?i)\d.*\b(cr?i|se)\b.*\d", text[:80]):
        return ("estimate",)
    announced = heads_an_interval(name) or re.search(r"\b(limits|bounds|hdi|hpd)\b", heading)
    if len(numbers) == 2 and announced:
        return ("interval",)
    return ("estimate",) if len(numbers) == 2 and re.search(r"\bse\b", heading) else ()
