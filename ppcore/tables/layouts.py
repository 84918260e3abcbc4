"""Bring other programs' layouts to one row for each study or arm, of one outcome."""

import re

from ppcore.measures import Measure
from ppcore.tables.columns import EXPORT_MARK
from ppcore.tables.headings import AFTER, ALIASES, BEFORE, field_named, key
from ppcore.tables.options import ALL, ARM_HEADINGS, Options
from ppcore.tables.revman import Arranged, chosen_analysis, from_revman
from ppcore.tables.sheets import Sheet

_OUTCOME_HEADINGS = ("outcome", "outcomename", "endpoint", "timepoint", "time")
_PLOT_TOTAL = re.compile(r"(?i)((sub)?total( events| \(\d\d% ci\))|heterogeneity:|test for )")


def arranged(sheet: Sheet, measure: Measure, options: Options) -> Arranged:
    """Return the rows to read, or raise `SeveralAnalysesError`. Arranging twice changes nothing."""
    if EXPORT_MARK in sheet.header:
        return Arranged(sheet)
    if found := from_revman(sheet, measure, options.analysis):
        return found
    keys = [key(name) for name in sheet.header]
    if "studyorsubgroup" in keys:
        return _from_forest_plot(sheet, keys.index("studyorsubgroup"))
    if {"referencearm", "datatype", "mean"} <= {*keys} and "estimate" not in keys:
        sheet = _from_study_results(sheet, keys)
    return _one_outcome(sheet, options)


def _from_forest_plot(sheet: Sheet, label: int) -> Arranged:
    """The table of a RevMan forest plot has a row for each subgroup's name, and for its totals."""
    rows, subgroup = [], ""
    for number, cells in sheet.rows:
        if _PLOT_TOTAL.match(cells[label]):
            continue
        if sum(map(bool, cells)) == 1 and re.match(r"\d+(\.\d+)+ ", cells[label]):
            subgroup = cells[label].partition(" ")[2]
        else:
            rows.append((number, [*cells, subgroup]))
    if not rows or len(rows) == len(sheet.rows):
        return Arranged(sheet)
    note = "Read as the table of a forest plot, without its totals and tests."
    return Arranged(Sheet([*sheet.header, "Subgroup"], rows), (note,))


def _from_study_results(sheet: Sheet, keys: list[str]) -> Sheet:
    """In the study results that Covidence writes for RevMan, a contrast's "mean" is its estimate.

    A ratio has its logarithm there, and itself under "Exp mean".
    """
    rows = []
    plain = [place for place, name in enumerate(keys) if not name.startswith("exp")]
    for number, cells in sheet.rows:
        row, added = dict(zip(keys, cells, strict=True)), ["", ""]
        if row["datatype"].casefold().startswith("contrast"):
            added = [row["mean"], "analysis"]
            if row.get("expmean") and not (row["mean"] and (row.get("se") or row.get("cistart"))):
                added = [row["expmean"], "mixed"]
                row |= {end: row.get(f"exp{end}", "") for end in ("cistart", "ciend")}
            row["mean"] = ""
        rows.append((number, [*(row[keys[place]] for place in plain), *added]))
    return Sheet([*(sheet.header[place] for place in plain), "Estimate", "estimate_scale"], rows)


def _one_outcome(sheet: Sheet, options: Options) -> Arranged:
    """Rows of one study for several outcomes or times, as in CMA, are the same people."""
    fields = [options.mapping.get(name, ALIASES.get(key(name))) for name in sheet.header]
    labels = [place for place, field in enumerate(fields) if field in ("study", "author", "year")]
    places = [
        place
        for place, name in enumerate(sheet.header)
        if key(name) in _OUTCOME_HEADINGS and name not in options.mapping
    ]
    if not places or not {"study", "author"} & {*fields} or options.analysis == ALL:
        return Arranged(sheet)
    names = [", ".join(filter(None, (cells[p] for p in places))) for _, cells in sheet.rows]
    studies = [tuple(cells[place] for place in labels) for _, cells in sheet.rows]
    repeated = len({*zip(studies, names, strict=True)}) > len({*studies})
    choices = [name for name in dict.fromkeys(names) if name]
    asked = options.analysis and any(options.analysis.casefold() in n.casefold() for n in choices)
    if len(choices) < 2 or not (asked or (repeated and "same_sample" not in fields)):
        return Arranged(sheet)
    if not options.analysis and (gains := _before_beside_after(sheet, names, studies)):
        return gains
    why = "Some studies have rows for several outcomes or times, which would count people twice."
    chosen = chosen_analysis([*choices, ALL], options.analysis, why)
    rows = [row for row, name in zip(sheet.rows, names, strict=True) if name == chosen]
    note = f"Only the rows for '{chosen}' are read: {len(rows):,} of {len(sheet.rows):,}."
    return Arranged(Sheet(sheet.header, rows), (note,))


def _before_beside_after(
    sheet: Sheet, times: list[str], studies: list[tuple[str, ...]]
) -> Arranged | None:
    """Where each arm has a row before and a row after, put the earlier mean and SD on the later."""
    places = {field_named(name): place for place, name in enumerate(sheet.header)}
    arm = next((p for p, name in enumerate(sheet.header) if key(name) in ARM_HEADINGS), None)
    before, after = ({time for time in times if key(time) in words} for words in (BEFORE, AFTER))
    if arm is None or not {"mean", "sd"} <= {*places} or before | after != {*times}:
        return None
    earlier, later = {}, []
    for (number, cells), time, study in zip(sheet.rows, times, studies, strict=True):
        if time in before:
            earlier[study, cells[arm]] = [cells[places["mean"]], cells[places["sd"]]]
        else:
            later.append((number, cells, (study, cells[arm])))
    if (
        len(after) > 1
        or len(earlier) + len(later) < len(times)
        or earlier.keys() - {w for *_, w in later}
    ):
        return None
    rows = [(number, [*cells, *earlier.get(whose, ["", ""])]) for number, cells, whose in later]
    note = "Each arm's mean and SD before are read beside its row for after."
    return Arranged(Sheet([*sheet.header, "pre_mean", "pre_sd"], rows), (note,))
