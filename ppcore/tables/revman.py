"""Cochrane's RevMan exports, which hold every analysis of a review with its totals.

Each reader returns one analysis's studies as an ordinary table, under the export's own headings.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from ppcore.distributions.scales import LOG
from ppcore.errors import Fault, InputError, TableError
from ppcore.measures import Measure
from ppcore.reported.numbers import Convention, is_blank, plain_number
from ppcore.tables.cell_words import control_comes_first
from ppcore.tables.headings import key
from ppcore.tables.options import SeveralAnalysesError
from ppcore.tables.sheets import Sheet
from ppcore.tables.workbooks import failure_in

_SET_ASIDE = "RevMan's own estimates and weights come from the same numbers, and are set aside."
_OF_A_TOTAL = ("q", "df", "z", "tau²", "pq", "pz")


class Arranged(NamedTuple):
    """A table with a row for each study or arm, and what was done to get it."""

    sheet: Sheet
    notes: tuple[str, ...] = ()


class _Line:
    """A row, by the keys of its headings. `added` has what other rows say of it."""

    def __init__(self, number: int, keys: Sequence[str], cells: Sequence[str]) -> None:
        self.number, self.added = number, dict[str, str]()
        self.cells = dict(zip(keys, cells, strict=True))

    def __getitem__(self, name: str) -> str:
        return self.cells.get(name, "")

    def value(self, name: str) -> float:
        """Return a cell's number, or 0, which is how RevMan writes one that does not apply."""
        try:
            return float(plain_number(self[name], Convention(",")))
        except InputError:
            return 0.0


class _Layout(NamedTuple):
    """The keys of a study's name and year, and of each kind of data."""

    about: tuple[str, ...]
    sizes: tuple[str, str]
    events: tuple[str, str]
    means: tuple[str, str, str, str]
    estimate: tuple[str, str]


_FIVE = _Layout(
    ("name", "yearofstudy", "footnotes"),
    ("total1", "total2"),
    ("events1", "events2"),
    ("mean1", "sd1", "mean2", "sd2"),
    ("effectestimate", "se"),
)
_WEB = _Layout(
    ("study", "studyyear", "footnotes"),
    ("experimentaln", "controln"),
    ("experimentalcases", "controlcases"),
    ("experimentalmean", "experimentalsd", "controlmean", "controlsd"),
    ("givmean", "givse"),
)
_KNOWN = (
    "comparisonnumber outcomenumber subgroupnumber datatype statisticalmethod effectmeasure "
    "analysismodel cistart ciend weight q pq i²q tau² z pz qint pqint i²qint df grouplabel1 "
    "grouplabel2 leftgraphlabel rightgraphlabel userdefinedorder oe var variance analysisgroup "
    "analysisnumber analysisname subgroup applicability mean"
)


def from_revman(sheet: Sheet, measure: Measure, analysis: str | None) -> Arranged | None:
    """Return the chosen analysis, or None if the table is not one of RevMan's."""
    keys = [key(name) for name in sheet.header]
    numbered = {"comparisonnumber", "outcomenumber", "total1"}, {"name", "outcomenumber"}
    if any(marks <= {*keys} for marks in (*numbered, {"name", "cistart", "total1"})):
        layout, find = _FIVE, _analyses_of_five
    elif {"analysisnumber", "analysisname"} <= {*keys} or {"analysisnumber", "subgroup"} <= {*keys}:
        layout, find = _WEB, _analyses_of_web
    else:
        return None
    if layout is _WEB and "study" not in keys:
        raise InputError("This RevMan file has only totals. Use the one named data-rows.")
    if layout is _FIVE and "name" not in keys:
        raise InputError("This RevMan export lacks its Name column. Export it again with that.")
    lines = [_Line(number, keys, cells) for number, cells in sheet.rows]
    analyses = _with_subgroups(find(lines))
    if not analyses:
        raise InputError("This RevMan export has no rows for single studies.")
    name = chosen_analysis(list(analyses), analysis)
    return _table(sheet, analyses[name], name, layout, measure)


def chosen_analysis(names: list[str], wanted: str | None, why: str | None = None) -> str:
    """Find an analysis by its whole name, its number, or words that only it has."""
    text = (wanted or "").strip().casefold()
    for found in (
        [name for name in names if name.casefold() == text],
        [name for name in names if text in name.casefold().split(" ", 1)],
        [name for name in names if text in name.casefold()],
    ):
        if len(found) == 1:
            return found[0]
    if wanted:
        raise SeveralAnalysesError(names, f"No single analysis is called '{wanted[:60]}'.")
    raise SeveralAnalysesError(names, *([why] if why else []))


def _analyses_of_five(lines: list[_Line]) -> dict[str, list[_Line]]:
    """An outcome's row, and each subgroup's, comes before its studies."""
    analyses: dict[str, list[_Line]] = {}
    numbered: dict[tuple[str, str], list[_Line]] = {}
    for line in lines:
        numbered.setdefault((line["comparisonnumber"], line["outcomenumber"]), []).append(line)
    typed = not all(line["datatype"] for line in lines)
    for (comparison, outcome), own in numbered.items():
        if outcome == "0":
            continue
        number = ".".join(filter(None, (comparison, outcome)))
        name, subgroup, head = number or "the studies", "", own[0]
        for place, line in enumerate(own):
            if not ((typed and line["datatype"]) or _is_total(own, place)):
                line.added = {"Subgroup": subgroup, "Effect measure": head["effectmeasure"]}
                if control_comes_first(*(labels := (head["grouplabel1"], head["grouplabel2"]))):
                    line.added |= dict(zip(("Group Label 1", "Group Label 2"), labels, strict=True))
                analyses.setdefault(name, []).append(line)
            elif line.value("subgroupnumber") or not (number or _heads_an_outcome(line, place)):
                subgroup = line["name"]
            else:
                name, subgroup, head = f"{number or len(analyses) + 1} {line['name']}", "", line
    return analyses


def _heads_an_outcome(line: _Line, place: int) -> bool:
    """Without their numbers, an outcome's row differs from a subgroup's only in what it states."""
    if stated := line.cells.keys() & {"datatype", "effectmeasure", "grouplabel1"}:
        return any(line[name] for name in stated)
    return not place or line.value("weight") == 100


def _is_total(lines: list[_Line], place: int) -> bool:
    """A total has a test, or no numbers, or comes first in its group and sums the rest."""
    line = lines[place]
    if any(line[name] for name in _OF_A_TOTAL):
        return True
    if not any(line[name] for name in (*_FIVE.sizes, *_FIVE.estimate, "oe")):
        return True
    if place and lines[place - 1]["subgroupnumber"] == line["subgroupnumber"]:
        return False
    rest = [each for each in lines[place + 1 :] if each["subgroupnumber"] == line["subgroupnumber"]]
    if line["yearofstudy"] or line.value("se") or line.value("sd1"):
        return False
    if not rest:
        return line["subgroupnumber"] == "0" and len(lines) > 1
    summed = (*_FIVE.sizes, *_FIVE.events)
    return all(line.value(name) in (0, sum(each.value(name) for each in rest)) for name in summed)


def _analyses_of_web(lines: list[_Line]) -> dict[str, list[_Line]]:
    """A study can be listed both whole and split between subgroups, and then counts whole."""
    analyses: dict[str, list[_Line]] = {}
    for line in lines:
        number = ".".join(filter(None, (line["analysisgroup"], line["analysisnumber"])))
        line.added = {"Subgroup": line["subgroup"]}
        analyses.setdefault(f"{number} {line['analysisname']}".strip(), []).append(line)
    for own in analyses.values():
        whole = {each["study"] for each in own if key(each["applicability"]) == "overallonly"}
        own[:] = [
            each
            for each in own
            if each["study"] not in whole or key(each["applicability"]) != "subgrouponly"
        ]
    return analyses


def _with_subgroups(analyses: dict[str, list[_Line]]) -> dict[str, list[_Line]]:
    """Where subgroups repeat a study, as times of follow-up do, offer each by itself too."""
    offered = {}
    for name, lines in analyses.items():
        offered[name] = lines
        subgroups = dict.fromkeys(line.added["Subgroup"] for line in lines)
        if len(subgroups) > 1 and len({line["name"] or line["study"] for line in lines}) < len(
            lines
        ):
            number, _, title = name.partition(" ")
            for count, subgroup in enumerate(filter(None, subgroups), 1):
                own = [line for line in lines if line.added["Subgroup"] == subgroup]
                offered[f"{number}.{count} {title}: {subgroup}"] = own
    return offered


def _table(
    sheet: Sheet, lines: list[_Line], name: str, layout: _Layout, measure: Measure
) -> Arranged:
    """Keep of each study the data that were entered, without the zeros that fill the rest."""
    headings = {key(heading): heading for heading in sheet.header}
    known = {*_KNOWN.split(), *(each for part in layout for each in part)}
    extra = [each for each in headings if each not in known]
    if faults := [
        Fault(line.number, headings[each], failure_in(line[each]))
        for line in lines
        for each in (*layout.sizes, *layout.events, *layout.means, *layout.estimate)
        if failure_in(line[each]) and not is_blank(line[each])
    ]:
        raise TableError(faults)
    counted = any(line.value(each) for line in lines for each in layout.events)
    rows, empty, said = [], [], []
    for line in lines:
        if not (data := _entered(line, layout, counted, measure)):
            empty.append(line[layout.about[0]])
            continue
        if data == layout.estimate:
            line.added["estimate_scale"] = _scale(line, layout, measure)
            if not line.added.get("Effect measure"):
                said.append(f"The file names no measure, so it is taken to be the {measure.noun}.")
        elif "cistart" not in data:
            line.added["Effect measure"] = ""
            said.append(_SET_ASIDE)
        sizes = layout.sizes if all(map(line.value, layout.sizes)) else ()
        kept = [each for each in (*layout.about, *data, *sizes, *extra) if each in headings]
        cells = {headings[each]: line[each] for each in kept} | line.added
        rows.append((line.number, {heading: cell for heading, cell in cells.items() if cell}))
    if not rows:
        raise InputError(f"No study in analysis {name} has data.")
    filled = dict.fromkeys(heading for _, cells in rows for heading in cells)
    header = [each for each in dict.fromkeys([*sheet.header, *filled]) if each in filled]
    notes = [f"Read as a RevMan export: the study rows of {name}, without totals."]
    notes += dict.fromkeys(said)
    notes += [f"Left out, as they have no data: {', '.join(empty)}."] * bool(empty)
    body = [(number, [cells.get(heading, "") for heading in header]) for number, cells in rows]
    return Arranged(Sheet(header, body), tuple(notes))


def _entered(line: _Line, layout: _Layout, counted: bool, measure: Measure) -> tuple[str, ...]:
    variance = "var" if "var" in line.cells else "variance"
    sized = all(map(line.value, layout.sizes))
    logrank = ("oe", variance) if line["oe"] and line.value(variance) > 0 else ()
    if logrank and (measure.name == "hazard-ratio" or not (counted and sized)):
        return logrank
    if sized and line.value(layout.means[1]) > 0 and line.value(layout.means[3]) > 0:
        return layout.means
    if sized and any(map(line.value, layout.events)):
        return layout.events
    if line.value(layout.estimate[1]) > 0:
        return layout.estimate
    if layout is _FIVE and "se" not in line.cells and not counted and line.value("ciend"):
        return "effectestimate", "cistart", "ciend"
    measured = any(map(line.value, layout.means))
    return (
        layout.events
        if sized and not measured and all(line[n] for n in layout.events) and counted
        else ()
    )


def _scale(line: _Line, layout: _Layout, measure: Measure) -> str:
    """Tell a ratio from its logarithm by the interval, which is drawn as ratios either way."""
    estimate, lower, upper = (line.value(n) for n in (layout.estimate[0], "cistart", "ciend"))
    if lower >= upper:
        return "analysis" if layout is _WEB else ""
    middle = math.sqrt(lower * upper) if lower > 0 else math.nan

    def gap(first: float, second: float) -> float:
        return math.inf if math.isnan(first - second) else abs(first - second) / (upper - lower)

    gaps = {
        "": gap(estimate, (lower + upper) / 2),
        "mixed": gap(estimate, middle),
        "analysis": gap(math.exp(min(estimate, 50)), middle),
    }
    scale = min(gaps, key=gaps.__getitem__)
    is_ratio = re.search(r"(?i)ratio|\b(or|rr|hr)\b|_or", line.added.get("Effect measure", ""))
    if scale == "" and is_ratio:
        # The whole row is in logarithms, unless it is so near 1 that rounding hides the skew.
        return "mixed" if gaps["mixed"] < 0.03 and 0.8 < estimate < 1.25 else "analysis"
    if bool(scale) != (measure.scale is LOG) and measure.name != "generic":
        what = "a ratio" if scale else "a difference"
        cause = (
            f"RevMan shows this estimate as {what}, but the question measures the {measure.noun}."
        )
        raise TableError([Fault(line.number, None, cause)])
    if scale == "mixed" and measure.name == "generic":
        raise InputError("This analysis is of ratios. Read it in a question that measures one.")
    return scale
