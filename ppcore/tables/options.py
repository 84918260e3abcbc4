"""What the user says about a table, and the columns that follow from it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.models.study import PUBLICATIONS
from ppcore.reported.estimates import ESTIMATES
from ppcore.reported.fields import FIELDS, cleaned
from ppcore.reported.numbers import Convention, DecimalMark, is_blank, is_number
from ppcore.tables.columns import CENTRES, EXPORT_MARK, Columns, match_columns
from ppcore.tables.headings import field_named, key, words_of
from ppcore.tables.sheets import Sheet
from ppcore.tables.units import places_of

CHARACTERISTIC = "characteristic"
APPLY = "apply"  # as a column's meaning: what its cells say holds for their rows
COUNT_AND_PERCENT = re.compile(r"(\d[\d,]*) ?[(\[] ?(\d+(?:[.,]\d+)?) ?%? ?[)\]]")
BY_ROW = (
    "by-row"  # as an `estimate_scale`: analysed beside an SE, and as printed beside an interval
)
ALL = "all"  # as an `analysis`: every row

_BARE_LEVEL = re.compile(r"(0?[.,][89]\d*|[89]\d([.,]\d+)?) ?%?")

ARM_HEADINGS = ["arm", "armname", "studyarm", "group", "groupname", "condition", "treatment"]
ARM_HEADINGS += ["treat", "trt", "intervention", "treatmentarm", "treatmentgroup", "grp", "cond"]


@dataclass(frozen=True)
class Options:
    """The user's answers to what a table leaves open.

    `mapping` gives columns a field, "characteristic", "apply", or None to leave them out. `convert`
    allows approximate conversions between measures. `exact` false gives counts the classical
    approximation. `analysis` picks one of several outcomes, and `controls` names control arms.
    `fill` has values for the rows that need a field and lack it, such as `r` or `prefer`;
    `prefer_in` overrides the latter by row number.
    """

    mapping: Mapping[str, str | None] = field(default_factory=dict)
    treatment: str | None = None
    decimal: DecimalMark | None = None
    convert: bool = False
    exact: bool = True
    analysis: str | None = None
    controls: Sequence[str] = ()
    fill: Mapping[str, str] = field(default_factory=dict)
    prefer_in: Mapping[int, str] = field(default_factory=dict)


class SeveralAnalysesError(InputError):
    """A question takes one outcome, and the table has several."""

    def __init__(self, names: Sequence[str], why: str = "The table has several analyses.") -> None:
        listed = "; ".join(map(repr, names[:30])) + "; …" * (len(names) > 30)
        super().__init__(f"{why} Say which to read: {listed}.", "analysis")
        self.names, self.why = list(names), why


def columns_of(sheet: Sheet, options: Options, measure: Measure | None = None) -> Columns:
    """Return the recognised columns, as the user's mapping changes them."""
    for name, target in options.mapping.items():
        if name not in sheet.header:
            raise InputError(f"The table has no column '{name}'.")
        if target not in (None, CHARACTERISTIC, APPLY, *FIELDS):
            raise InputError(f"'{target}' is not a field. The fields are: {', '.join(FIELDS)}.")
    arm = _arm_column(sheet, options, measure)
    found = _matched(sheet, options, bool(arm))
    if found.outcomes and not found.outcome and not found.groups and not options.mapping:
        raise SeveralAnalysesError(found.outcomes, "The columns hold several outcomes.")
    fields = {
        name: meant
        for name, target in found.fields.items()
        if target != "arm" and (meant := _in_measure(name, target, measure) if measure else target)
    }
    for place, name in enumerate(sheet.header):
        # CMA words its directions, or numbers them in an order of its own.
        worded = key(name) == "effectdirection" and EXPORT_MARK not in sheet.header
        if worded and not any(is_number(cells[place]) for _, cells in sheet.rows):
            fields[name] = "direction"
        # "Participants" may count them, or describe them.
        guessed = fields.get(name) == "n" and not field_named(name)
        if guessed and not any(is_number(cells[place]) for _, cells in sheet.rows):
            del fields[name]
        # "Publication" may hold a citation or a journal.
        if fields.get(name) == "publication":
            held = {cleaned("publication", cells[place], Convention()) for _, cells in sheet.rows}
            if any(held) and held.isdisjoint(PUBLICATIONS):
                del fields[name]
        # "CI" may give the level of the limits beside it, and "AMD" may be a diagnosis.
        if fields.get(name) in ("interval", "mean_difference"):
            held = {cells[place] for _, cells in sheet.rows if not is_blank(cells[place])}
            if fields[name] == "interval" and held and all(map(_BARE_LEVEL.fullmatch, held)):
                fields[name] = "level"
            elif held and not field_named(name) and all(map(str.isalpha, held)):
                del fields[name]
    fields = _remapped(fields | ({arm: "arm"} if arm else {}), options)
    first, cells = sheet.header[0], [cells[0] for _, cells in sheet.rows]
    unnamed = not {"study", "author"} & set(fields.values())
    unclaimed = first not in {*fields, *options.mapping}
    if unnamed and unclaimed and (arm or len(set(cells)) == len(cells)):
        fields[first] = "study"
    packed = {name: held for name, held in found.packed.items() if name not in options.mapping}
    for name, target in options.mapping.items():
        cells = [row[sheet.header.index(name)] for _, row in sheet.rows]
        if target in ESTIMATES and "se" in words_of(name) and not any(map(is_number, cells)):
            packed[name] = (target, "se"), ""
    return found._replace(fields=fields, packed=packed)


def _matched(sheet: Sheet, options: Options, arms: bool) -> Columns:
    """Match the headings. If they give no result, cells such as `58 (27.6)` may be events."""
    counted = {}
    for place, name in enumerate(sheet.header):
        cells = (row[place] for _, row in sheet.rows if not is_blank(row[place]))
        if places_of(name) == 2 and all(map(COUNT_AND_PERCENT.fullmatch, cells)):
            whose = re.sub(r"(?i)\b(n|no|number( of)?|events?)\b|[%(),.\[\]]", " ", name)
            counted[name] = f"{whose} events (column {place + 1})"
    if not counted:
        return match_columns(sheet.header, options.treatment, options.analysis, arms)
    plain = match_columns(sheet.header, arms=arms)
    own = {each.rstrip("12") for each in plain.fields.values()} & CENTRES
    names = {name if own else counted.get(name, name): name for name in sheet.header}
    found = match_columns([*names], options.treatment, options.analysis, arms)
    fields = {names[name]: target for name, target in found.fields.items()}
    packed = {
        name: (("events", "percent"), target.removeprefix("events"))
        for name, target in fields.items()
        if name in counted and target.startswith("events")
    }
    return found._replace(fields=fields, packed={**found.packed, **packed})


def _in_measure(name: str, target: str, measure: Measure) -> str | None:
    """Return what a column holds, where its heading leaves that to the question's measure."""
    differs = measure.name in ("mean-difference", "generic")
    if target == "proportion" and measure.compares:
        return None
    if target == "interval" and measure.name == "proportion" and name.startswith("%"):
        return "proportion" if places_of(name) else target  # as in "% (95% CI)"
    if target == "estimate" and places_of(name) and not differs:
        return target if measure.name in ("proportion", "risk-difference") else None
    if target == "mean_difference" and not (differs or re.search("(?i)mean|md", name)):
        if "diff" not in name.casefold():
            return None  # a "treatment effect" could be in any measure
        return "risk_difference" if measure.name == "risk-difference" else target
    return target


def plain_label(text: str) -> str:
    """Case and kinds of space do not tell two studies apart."""
    return " ".join(text.casefold().split())


def _remapped(fields: Mapping[str, str], options: Options) -> dict[str, str]:
    chosen = {name: target for name, target in options.mapping.items() if target in FIELDS}
    kept = {
        name: target
        for name, target in fields.items()
        if name not in options.mapping and target not in chosen.values()
    }
    return kept | {name: target for name, target in chosen.items() if target}


def _arm_column(sheet: Sheet, options: Options, measure: Measure | None) -> str | None:
    """Return the column that tells a study's rows apart, if each row holds one group's numbers."""
    if mapped := next((name for name, to in options.mapping.items() if to == "arm"), None):
        return mapped
    names = [
        name for name in sheet.header if key(name) in ARM_HEADINGS and name not in options.mapping
    ]
    if not names or EXPORT_MARK in sheet.header:
        return None
    if measure and (not measure.compares or measure.name == "correlation"):
        return None
    found = _matched(sheet, Options(), arms=True)
    fields = _remapped(found.fields, options)
    held = {*fields.values()}
    if not (found.outcomes or held & {"mean", "median", "events"}):
        return None
    if held & {"n1", "n2", "reference"} or {*match_columns(sheet.header).fields.values()} & {"n1"}:
        return None
    places = [sheet.header.index(n) for n, to in fields.items() if to in ("study", "author")] or [0]
    for name in sorted(names, key=lambda name: ARM_HEADINGS.index(key(name))):
        place, seen = sheet.header.index(name), dict[tuple[str, ...], str]()
        label: tuple[str, ...] = ()
        for _, cells in sheet.rows:
            own = tuple(plain_label(cells[each]) for each in places)
            label = own if any(own) else label
            if cells[place] and seen.setdefault(label, cells[place]) != cells[place]:
                return name
    return None
