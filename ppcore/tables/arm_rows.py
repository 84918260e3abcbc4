"""Join a table's rows for single arms into comparisons with each study's control."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ppcore.errors import InputError
from ppcore.reported.estimates import ESTIMATES
from ppcore.reported.fields import ARM_FIELDS, RESULT_FIELDS, of_group
from ppcore.tables.headings import CONTROLS, TREATED, words_of
from ppcore.tables.options import Options, plain_label
from ppcore.tables.rows import Row

_OF_AN_ARM = {"mean", "sd", "n", "events", "nonevents", "exposure", "clusters", *ARM_FIELDS} - {
    "arm"
}
_SPREADS = {"se": "se", "variance": "var", "lower": "lower", "upper": "upper"}
_CONTROL = re.compile(
    r"((active|passive|attention|healthy|untreated|placebo|sham|wait(ing)? ?list) )?"
    rf"({'|'.join(CONTROLS - {'2'})})|wait(ing)? ?list|(usual|standard) care|care as usual|tau|"
    r"treatment as usual|no (treatment|intervention|contact)|untreated|vehicle"
)


class Comparisons(NamedTuple):
    """One row for each treatment arm of a study, the name of its control, and the arms left out."""

    rows: list[Row]
    control: str = ""
    left_out: tuple[Row, ...] = ()


def by_study(rows: Iterable[Row]) -> list[list[Row]]:
    """Group the rows. One without a label continues the study above it."""
    studies: dict[tuple[str, ...], list[Row]] = {}
    label: tuple[str, ...] = ()
    for row in rows:
        own = tuple(plain_label(row.values.get(name, "")) for name in ("study", "author", "year"))
        continues = label and (not any(own[:2]) or (own[:2] == label[:2] and not own[2]))
        label = label if continues else own
        studies.setdefault(label, []).append(row)
    return list(studies.values())


def compared(rows: list[Row], options: Options) -> Comparisons:
    """Compare each of one study's treatment arms with its control."""
    arms = [row for row in rows if row.values.keys() & {"mean", "median", "events"}]
    contrasts = [row for row in rows if row not in arms and _has_estimate(row)]
    stated = {tuple(map(row.values.get, ESTIMATES)) for row in contrasts}
    if not arms and len(rows) > 1 and len(stated) == 1 and all("n" in row.values for row in rows):
        contrasts = []  # the arms give only their sizes, and repeat one estimate
    if not arms and contrasts:
        return Comparisons(contrasts)
    arms = [row for row in rows if row not in contrasts]
    names = [_name(row) for row in arms]
    if len(arms) == 1:
        raise InputError("No other row has this label, so the study has only one arm.", "study")
    if "" in names or len(set(names)) < len(names):
        raise InputError(
            "Each of a study's rows must name a different arm. Keep one outcome and time, and give "
            "different studies different labels.",
            "arm",
        )
    control = _control(arms, options)
    others = [row for row in arms if row is not control]
    named = [row for row in others if _name(row) == _plain(options.treatment or "")]
    controls = {_plain(name) for name in options.controls}
    treated = named or [r for r in others if not (_is_control(r) or _name(r) in controls)] or others
    if any(_name(row) not in ("", *map(_name, others)) for row in contrasts):
        raise InputError("A reported estimate must be on the row of a treatment arm.", "arm")
    joined = [
        _joined(arm, control, [row for row in contrasts if _name(row) in ("", _name(arm))], rows[0])
        for arm in treated
    ]
    for row in joined if len(joined) > 1 else ():
        row.values.setdefault("same_sample", f"arms from row {rows[0].number}")
    return Comparisons(joined, control.values["arm"], tuple(r for r in others if r not in treated))


def together(described: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Join the characteristics of several rows. Where they differ, each value is kept."""
    values: dict[str, dict[str, None]] = {}
    for each in described:
        for name, text in each.items():
            values.setdefault(name, {})[text] = None
    return {name: "; ".join(texts) for name, texts in values.items()}


def _plain(name: str) -> str:
    words = words_of(name.casefold())
    return " ".join([w for w in words if w not in ("group", "arm", "condition")] or words) or name


def _name(row: Row) -> str:
    return _plain(row.values.get("arm", ""))


def names_a_control(name: str) -> bool:
    return bool(_CONTROL.fullmatch(_plain(name)))


def _is_control(row: Row) -> bool:
    return names_a_control(row.values.get("arm", ""))


def _has_estimate(row: Row) -> bool:
    return bool(row.values.keys() & {*ESTIMATES} - {"r"})


def _control(arms: list[Row], options: Options) -> Row:
    for name in map(_plain, options.controls):
        if found := [row for row in arms if _name(row) == name]:
            return found[0]
    chosen = _plain(options.treatment or "")
    others = [row for row in arms if _name(row) != chosen]
    lettered = {"a", "b"} & {*map(_name, arms)}  # then C is only the next letter
    for found in (
        others,
        [row for row in others if _is_control(row) and not (lettered and _name(row) == "c")],
        [row for row in others if _name(row) not in TREATED - {"1"}],
    ):
        if len(found) == 1:
            return found[0]
    names = ", ".join(repr(row.values["arm"]) for row in arms)
    raise InputError(f"Say which arm is the control: {names}.", "control")


def _joined(treated: Row, control: Row, contrasts: list[Row], first: Row) -> Row:
    row = Row(min(treated.number, control.number), inexact=treated.inexact)
    row.values = {n: first.values[n] for n in ("study", "author", "year") if n in first.values}
    for part, side in ((treated, "1"), (control, "2"), *((each, "") for each in contrasts)):
        own_spread = "sd" in part.values or "events" in part.values
        spreads = {} if _has_estimate(part) and own_spread else _SPREADS
        for name, value in part.values.items():
            field = name
            if side and (name in _OF_AN_ARM or name in spreads):
                field = of_group(spreads.get(name, name), side)
            held = row.values.setdefault(field, value)
            if held != value and (field in RESULT_FIELDS or field in ("weight", "inflation")):
                raise InputError("The rows of one study must agree on this.", name)
            if held != value and field == "notes":
                row.values[field] += f"\n{value}"
            row.places.setdefault(field, part.places.get(name, (part.number, name)))
        for name in _OF_AN_ARM if side else ():  # where a lacking value belongs
            row.places.setdefault(of_group(name, side), (part.number, name))
        row.implied |= part.implied
        row.unread |= part.unread
    signed = control.values.keys() & {*ESTIMATES, "t"} - {"r"}
    if signed and not row.values.keys() & {"mean2", "median2", "events2", "direction"}:
        raise InputError(
            "A result on the control's row does not say which arm scored higher. Keep it on the "
            "treatment's row alone, signed as treatment minus control.",
            min(signed),
        )
    row.characteristics = together(part.characteristics for part in (treated, control, *contrasts))
    row.characteristics |= {
        "Treatment arm": treated.values["arm"],
        "Control arm": control.values["arm"],
    }
    return row
