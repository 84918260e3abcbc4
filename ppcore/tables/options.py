"""What the user says about a table, and the columns that follow from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.reported.fields import FIELDS
from ppcore.reported.numbers import DecimalMark, is_number
from ppcore.tables.columns import EXPORT_MARK, Columns, match_columns
from ppcore.tables.headings import field_named, key
from ppcore.tables.sheets import Sheet

CHARACTERISTIC = "characteristic"
BY_ROW = (
    "by-row"  # as an `estimate_scale`: analysed beside an SE, and as printed beside an interval
)
ALL = "all"  # as an `analysis`: every row

ARM_HEADINGS = ["arm", "armname", "studyarm", "group", "groupname", "condition", "treatment"]
ARM_HEADINGS += ["treat", "trt", "intervention", "treatmentarm", "treatmentgroup", "grp", "cond"]


@dataclass(frozen=True)
class Options:
    """The user's answers to what a table leaves open.

    `mapping` gives columns a field, or "characteristic", or None to leave them out. `convert`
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
        if target not in (None, CHARACTERISTIC, *FIELDS):
            raise InputError(f"'{target}' is not a field. The fields are: {', '.join(FIELDS)}.")
    arm = _arm_column(sheet, options, measure)
    found = match_columns(sheet.header, options.treatment, options.analysis, arms=bool(arm))
    if found.outcomes and not found.outcome and not found.groups and not options.mapping:
        raise SeveralAnalysesError(found.outcomes, "The columns hold several outcomes.")
    fields = {
        name: target
        for name, target in found.fields.items()
        if target != "arm" and not (target == "proportion" and measure and measure.compares)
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
    fields = _remapped(fields | ({arm: "arm"} if arm else {}), options)
    first, cells = sheet.header[0], [cells[0] for _, cells in sheet.rows]
    unnamed = not {"study", "author"} & set(fields.values())
    unclaimed = first not in {*fields, *options.mapping}
    if unnamed and unclaimed and (arm or len(set(cells)) == len(cells)):
        fields[first] = "study"
    packed = {name: held for name, held in found.packed.items() if name not in options.mapping}
    return found._replace(fields=fields, packed=packed)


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
    found = match_columns(sheet.header, arms=True)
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
