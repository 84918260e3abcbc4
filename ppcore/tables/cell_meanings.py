"""Cells of unread columns that would change their row's sign, scale, SE or design."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

from ppcore.distributions.scales import IDENTITY
from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.reported.estimates import ANALYSED, ESTIMATES, PRINTED
from ppcore.reported.fields import FIELDS, of_group
from ppcore.reported.numbers import Convention, is_blank, is_number, plain_number
from ppcore.reported.questions import Prompt
from ppcore.reported.text import expanded, parse_numbers
from ppcore.tables import cell_words as words
from ppcore.tables.columns import Columns
from ppcore.tables.options import APPLY, CHARACTERISTIC, Options
from ppcore.tables.own_estimate import comparable
from ppcore.tables.rows import Row, result_cells

_SPREADS = ("sd", "se", "var", "iqr")
_OTHER_GROUP = {
    name: other
    for name in FIELDS
    if name[-1] in "12" and (other := name[:-1] + "21"[int(name[-1]) - 1]) in FIELDS
}
_SIGNED = {*ESTIMATES, "dz", "t", "direction", "o_minus_e", "result"} - {"r"}


class Meaning(NamedTuple):
    """What a cell `says` of its row, and the `change` that follows. Unless `sure`, it is asked.

    `fields` are what its column could be read as instead.
    """

    column: str
    says: str
    change: Callable[[Row], None] | None = None
    sure: bool = False
    fields: Sequence[str] = ()
    advice: str = "Say whether it does."

    @property
    def prompt(self) -> Prompt:
        answers = {"Yes, read the rows that way": APPLY} if self.change else {}
        answers |= {f"Yes: {FIELDS[name].short_label}": name for name in self.fields}
        answers["No, keep it as a characteristic"] = CHARACTERISTIC
        return Prompt(f"Does '{self.column}' mean that {self.says}?", answers)


class Meanings:
    """Judges each unread cell by its words, its heading and the other cells of its column."""

    def __init__(
        self, rows: Sequence[Row], columns: Columns, measure: Measure, options: Options
    ) -> None:
        self._columns, self._measure, self._options = columns, measure, options
        self._texts: dict[str, set[str]] = {}
        for row in rows:
            for name, text in row.unread.items():
                self._texts.setdefault(name, set()).add(text)
        self._mostly = lru_cache(maxsize=None)(self._is_mostly)
        self._turned = {
            name for name, texts in self._texts.items() if words.mixes_ways(name, texts)
        }

    def of(self, row: Row) -> Iterator[Meaning]:
        """Yield what the row's cells mean. Each is judged after the changes before it."""
        judges = [self._measure_of, self._scale, self._level, self._spread, self._uncertainty]
        if self._measure.compares:
            judges += [self._sign, self._group_order, self._design]
        cells = [(name, text) for name, text in row.unread.items() if not is_blank(text)]
        for judge in judges:
            for name, text in cells:
                if meaning := judge(row, name, text):
                    yield meaning
                    if meaning.change:
                        break  # two columns that say the same must not both apply

    def _is_mostly(self, name: str, named: Callable[[str], str | None]) -> bool:
        texts = [text for text in self._texts[name] if not is_blank(text)]
        return 2 * sum(bool(named(text)) for text in texts) > len(texts)

    def _is_rebuilt(self, row: Row) -> bool:
        """Say whether the SE will come from counts, means or a test, and not from the paper."""
        return self._prefers_rebuilt(row) or not _has_own_uncertainty(row)

    def _prefers_rebuilt(self, row: Row) -> bool:
        told = self._options.prefer_in.get(row.number, self._options.fill.get("prefer"))
        return row.values.get("prefer", told) == "rebuilt"

    def _measure_of(self, row: Row, name: str, text: str) -> Meaning | None:
        if not (named := words.measure_in(text)):
            return None
        headed, mostly = words.heads_a_measure(name), self._mostly(name, words.measure_in)
        announced = words.heads_a_kind(name)
        if not (headed or (len(text) > 1 and (mostly or announced))):
            return None
        held = next((n for n in ("estimate", *PRINTED) if n in row.values and n != "r"), None)
        if held is None or named in row.values:
            return None
        if held != "estimate" and (named not in PRINTED or comparable(held, named)):
            return None
        scales = row.values.get("estimate_scale"), row.implied.get("estimate_scale")
        named = f"log_{named}" if "analysis" in scales and f"log_{named}" in ANALYSED else named
        says = f"the estimate is read as “{FIELDS[named].short_label}”"
        sure = held == "estimate" and (headed or (announced and mostly))
        return Meaning(name, says, partial(_rename, {held: named}), sure)

    def _scale(self, row: Row, name: str, text: str) -> Meaning | None:
        stated = "estimate_scale" in row.values or "estimate_scale" in self._options.fill
        if self._measure.scale is IDENTITY or stated or not words.says_logged(name, text):
            return None
        held = next((n for n in ("estimate", *PRINTED) if n in row.values), None)
        if held is None:
            return None
        says = f"the estimate is the {self._measure.analysis_noun}"
        return Meaning(name, says, partial(_as_analysed, held))

    def _level(self, row: Row, name: str, text: str) -> Meaning | None:
        if "level" in row.values or not (level := words.level_in(name, text)):
            return None
        cells = _stated(row)
        if "level" in cells or not cells.keys() & {"lower", "lower1"}:
            return None
        headed = self._columns.level_in(column for _, column in row.places.values())
        if level == (headed or "95"):
            return None
        sure = not headed and words.heads_an_interval(name)
        return Meaning(
            name, f"the interval is a {level}% one", partial(_set, name, level=level), sure
        )

    def _spread(self, row: Row, name: str, text: str) -> Meaning | None:
        if not (named := words.spread_in(text)):
            return None
        if not (words.heads_a_kind(name) or self._mostly(name, words.spread_in)):
            return None
        sides = words.side_of(name) or "12"
        means = row.values.keys() & {"mean", "mean1"}
        held = {
            kind + side: side
            for kind in _SPREADS
            for side in (*sides, "")
            if kind + side in row.values and (means or kind == "se")
        }
        if not held or any(field.startswith(named) for field in held):
            return None
        says = f"the row's spreads are of the kind that '{name}' names, whatever their headings"
        moves = {field: of_group(named, side) for field, side in held.items()}
        moves = {field: "variance" if to == "var" else to for field, to in moves.items()}
        if named in _SPREADS and not any(field.startswith("pre_sd") for field in row.values):
            return Meaning(name, says, partial(_rename, moves))
        return Meaning(name, says, advice="If so, put it in columns of its own.")

    def _uncertainty(self, row: Row, name: str, text: str) -> Meaning | None:
        if not (fields := words.uncertainty_in(name, text) or _completing(row, name, text)):
            return None
        outcomes = [each for each in self._columns.outcomes if each in words.plain(name)]
        if (outcomes and self._columns.outcome) or self._prefers_rebuilt(row):
            return None
        if not self._is_rebuilt(row) or not result_cells(row):
            return None
        says = "the paper gives its own SE or interval, which wins over a rebuilt one"
        return Meaning(name, says, fields=fields, advice="Say what the column holds.")

    def _sign(self, row: Row, name: str, text: str) -> Meaning | None:
        if "flip" in self._columns.fields.values():
            return None
        if name in self._turned and words.way_in(name, text) == "lower":
            return Meaning(name, "the sign must be reversed, to match the other rows", _flip)
        if words.says_reversed(name, text):
            return Meaning(name, "the sign must still be reversed", _flip)
        return None

    def _group_order(self, row: Row, name: str, text: str) -> Meaning | None:
        if "arm" in row.values or "flip" in row.values:
            return None
        if words.says_treatment_is_the_reference(name, text) and row.values.keys() & _SIGNED:
            return Meaning(name, "the estimate is of the control against the treatment", _flip)
        first, second = words.compared_in(text)
        if words.side_of(name) == "1" and not second:
            seconds = [cell for other, cell in row.unread.items() if words.side_of(other) == "2"]
            first, second = text, " ".join(seconds)
        if not (first and words.control_comes_first(first, second)):
            return None
        return Meaning(name, "the control comes first, so the groups must change places", _swap)

    def _design(self, row: Row, name: str, text: str) -> Meaning | None:
        if not (design := words.design_in(name, text)) or "design" in row.values:
            return None
        if self._measure.name == "correlation" or row.values.keys() & {"pre_mean", "pre_mean1"}:
            return None
        if not self._is_rebuilt(row) or self._columns.paired:
            return None
        sure = design == "paired" and "design" in name.casefold()
        says = "the same people were measured in both conditions"
        return Meaning(name, says, partial(_set, name, design="paired"), sure)


def _stated(row: Row) -> Mapping[str, str]:
    with suppress(InputError):
        return expanded(result_cells(row))
    return row.values


def _has_own_uncertainty(row: Row) -> bool:
    held = _stated(row).keys()
    return bool(
        held & {*ESTIMATES, "dz"} and (held & {"se", "variance"} or held >= {"lower", "upper"})
    )


def _completing(row: Row, name: str, text: str) -> tuple[str, ...]:
    """Return what a cell could be by its numbers: the limits or the estimate that its row lacks."""
    values = row.values
    if words.is_about_the_people(name) or values.keys() & {"mean", "median", "arm"}:
        return ()
    held = next((field for field in ESTIMATES if field in values and field != "r"), None)
    if not held:
        limits = float(values.get("lower", "-inf")), float(values.get("upper", "inf"))
        value = _decimal_in(text) if values.keys() & {"se", "variance", "lower"} else None
        return ("estimate",) if value is not None and limits[0] < value < limits[1] else ()
    if _has_own_uncertainty(row):
        return ()
    estimate = float(values[held])
    if len(ends := parse_numbers(text) or []) == 2:
        return ("interval",) if _lie_around(estimate, *map(_decimal_in, ends)) else ()
    for (first, lower), (second, upper) in pairwise(row.unread.items()):
        if name in (first, second) and _lie_around(estimate, *map(_decimal_in, (lower, upper))):
            return ("lower",) if name == first else ("upper",)
    return ()


@lru_cache(maxsize=8192)
def _decimal_in(text: str) -> float | None:
    """Whole numbers are more often counts, years or codes."""
    if not (re.search(r"[.,]\d", text) and is_number(text)):
        return None
    return float(plain_number(text, Convention("." if "." in text else ",", groups=True)))


def _lie_around(estimate: float, lower: float | None, upper: float | None) -> bool:
    if lower is None or upper is None or not lower < estimate < upper:
        return False
    middles = [(lower + upper) / 2, *([math.sqrt(lower * upper)] if lower > 0 else [])]
    return any(abs(middle - estimate) < 0.05 * (upper - lower) for middle in middles)


def _set(column: str, row: Row, **values: str) -> None:
    row.values |= values
    row.places |= dict.fromkeys(values, (row.number, column))


def _rename(moves: Mapping[str, str], row: Row) -> None:
    row.values = {moves.get(field, field): value for field, value in row.values.items()}
    row.places = {moves.get(field, field): place for field, place in row.places.items()}


def _as_analysed(held: str, row: Row) -> None:
    _rename({held: "estimate"}, row)
    row.values["estimate_scale"] = "analysis"


def _flip(row: Row) -> None:
    if row.values.pop("flip", None) is None:
        row.values["flip"] = "yes"


def _swap(row: Row) -> None:
    """A signed result is of the first group against the second, so it can only be reversed."""
    if row.values.keys() & _SIGNED:
        _flip(row)
    else:
        _rename(_OTHER_GROUP, row)
