"""The counts, means and sizes that a forest plot prints beside each study, as they were entered."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from ppcore.measures import Measure
from ppcore.reported.entries import Entry
from ppcore.reported.fields import Cells

type Line = tuple[str, ...]

_SIDES = {"1": "Treatment", "2": "Control", "": ""}
_HEADINGS = {"events": "Events", "exposure": "Exposure", "mean": "Mean", "sd": "SD", "n": "Total"}
_SUMMED = ("events", "exposure", "n")
_SIGNIFICANT = 5


class Column(NamedTuple):
    statistic: str
    side: str

    @property
    def group(self) -> str:
        return _SIDES[self.side]

    @property
    def heading(self) -> str:
        return _HEADINGS[self.statistic]

    def value(self, cells: Cells) -> Decimal | None:
        statistic, side = self
        if statistic in ("mean", "sd") and f"pre_mean{side}" in cells:
            return None  # the estimate compares gains, and not these means
        if statistic == "n" and not side and "n1" in cells and "n2" in cells:
            return None
        if text := cells.get(statistic + side):
            return Decimal(text)
        counts = cells.get(f"events{side}"), cells.get(f"nonevents{side}")
        return (
            Decimal(sum(Decimal(each) for each in counts if each))
            if statistic == "n" and all(counts)
            else None
        )


def columns_for(entries: Sequence[Entry], measure: Measure) -> list[Column]:
    """Return the columns that suit the measure, and that some study has a number for."""
    statistics = ["events", "exposure", "n"]
    if measure.name in ("smd", "mean-difference", "generic"):
        statistics = ["mean", "sd", "n"]
    results = [cells for entry in entries for cells in entry.results]
    columns = (Column(statistic, side) for side in _SIDES for statistic in statistics)
    return [each for each in columns if any(each.value(cells) is not None for cells in results)]


def lines_of(entry: Entry, columns: Sequence[Column]) -> list[Line]:
    """Return a line for each of a study's results."""
    return [tuple(map(_printed, values)) for values in _values(entry, columns)]


def _values(entry: Entry, columns: Sequence[Column]) -> list[list[Decimal | None]]:
    """A control group that several arms share is given once."""
    shared = entry.sample_correlation is None
    return [
        [None if arm and shared and each.side == "2" else each.value(cells) for each in columns]
        for arm, cells in enumerate(entry.results)
    ]


def totals(entries: Sequence[Entry], columns: Sequence[Column]) -> Line:
    """Sum each column of counts that no study lacks, and in which nobody could count twice."""
    if any(len(e.results) > 1 and e.sample_correlation is not None for e in entries):
        return ("",) * len(columns)
    studies = [_values(entry, columns) for entry in entries]
    return tuple(
        _printed(Decimal(sum(line[place] or 0 for study in studies for line in study)))
        if each.statistic in _SUMMED and all(study[0][place] is not None for study in studies)
        else ""
        for place, each in enumerate(columns)
    )


def in_brief(line: Line, columns: Sequence[Column]) -> str:
    """Write a line, or the headings, for a narrow figure: "4/123 vs 11/139"."""
    sides: dict[str, str] = {}
    for text, (statistic, side) in zip(line, columns, strict=True):
        so_far = sides.get(side, "")
        has_events = (
            Column("events", side) in columns and line[columns.index(Column("events", side))]
        )
        if text and statistic == "sd":
            sides[side] = f"{so_far or 'SD'} ({text})"
        elif text and statistic in ("n", "exposure"):
            name = "n" if statistic == "n" else "exposure"
            size = name if text == _HEADINGS[statistic] else f"{name} = {text}"
            joined = f"{so_far}/{text}" if has_events and "/" not in so_far else f"{so_far}, {size}"
            sides[side] = joined.removeprefix(", ")
        elif text:
            sides[side] = text
    sides = {side: text.replace(" ", "\u00a0") for side, text in sides.items()}  # kept on a line
    groups = " vs\u00a0".join(sides[side] for side in "12" if side in sides)
    return "; ".join(filter(None, [groups, sides.get("")]))


def _printed(value: Decimal | None) -> str:
    """Keep the digits that were typed, but round a number that was computed."""
    if value is None:
        return ""
    if not Decimal("1e-6") < abs(value) < 10**12:
        return f"{float(value):z.3g}".replace("-", "−")
    if len(value.as_tuple().digits) > _SIGNIFICANT:
        value = round(value, max(_SIGNIFICANT - 2 - value.adjusted(), 0))
    return f"{value:f}".replace("-", "−")
