"""Whose rows are they? A column's name can say, and so can the way that its values repeat.

Trials counted as people make a study look far more precise than it is.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ppcore.numerics import Flags, Indices
from ppcore.participants.dataset import FILE, Column, Dataset, combinations, combined
from ppcore.participants.names import has_word, names_people, plain, words_of
from ppcore.participants.recipe import OpenQuestionError, Recipe
from ppcore.participants.rows import Predictor, Rows

EVERY_ROW = "Every row is a different person"

_OCCASIONS = "trial time timepoint session visit wave occasion measurement item stimulus stim"
_NOT_PEOPLE = (
    f"{_OCCASIONS} block rep repetition run round order day week month year date age sex gender "
    "site centre center lab laboratory clinic hospital school country region state city location "
    "study experiment source batch cohort condition cond group arm treatment dose version list "
    "education income ethnicity race language score rating count freq frequency n weight word"
)
_PEOPLE = (
    "participant part subject subj sub person patient respondent proband student pupil child "
    "animal mouse rat p pp ppn vp vpn s"
)
_PERSON_NUMBER = re.compile(f"({'|'.join(_PEOPLE.split())})(id|no|nr|num|number|code|name)")
_TRAITS = ("sex", "gender", "age")
_FEWEST = 4  # people, where another column counts their trials
_FEWEST_UNCOUNTED = 6


class Repeats(NamedTuple):
    """A column whose values each have several rows, as a participant's id would.

    In `counter`, such as a trial number, each of them has each value once. It `restarts` if that
    holds only within a condition.
    """

    column: str
    values: int
    counter: str = ""
    restarts: bool = False

    @property
    def is_certain(self) -> bool:
        doubtful = self.restarts or _names_something_else(self.column)
        return not doubtful and has_word(self.counter, _OCCASIONS)


def likely_participant(dataset: Dataset, taken: Iterable[str] = ()) -> str:
    """Return the column that says whose each row is, or "" unless its name or its repeats show."""
    free = dataset.besides(set(taken))
    names = sorted(filter(names_people, free), key=_may_number_rows)
    if dataset.several_files and "trial_type" in free and FILE in free:  # jsPsych: a file a person
        names.append(FILE)
    named = next((name for name in names if len(free[name].levels) > 1), "")
    if named and not (_may_number_rows(named) and free[named].is_distinct):
        return named
    nothing = np.zeros(len(dataset.lines), dtype=np.intp)
    found = _repeating(dataset, free, nothing == 0, nothing, nothing)
    certain = [each.column for each in found if each.is_certain]
    return certain[0] if len(certain) == 1 else named


def question_the_repeats(
    dataset: Dataset, recipe: Recipe, kept: Flags, studies: Indices, effect: tuple[Predictor, ...]
) -> str:
    """Ask if rows that count as people may be trials. If the user has said, return any doubt."""
    if recipe.participant and not (
        _may_number_rows(recipe.participant) and dataset.column(recipe.participant).is_distinct
    ):
        return ""
    factors = [each.values.astype(np.intp) for each in effect if each.levels]
    cells = combined(*factors) if factors else np.zeros_like(studies)
    found = _repeating(dataset, dataset.besides(recipe.modelled), kept, studies, cells)
    if recipe.independent:
        found = [each for each in found if each.counter]
    if not found:
        return ""
    first = found[0]
    seen = f"The {kept.sum():,} rows have only {first.values:,} values of '{first.column}'" + (
        f", which recur across '{first.counter}'." if first.counter else "."
    )
    if recipe.independent:
        return f"{seen} If those are the people, counting each row as one overstates the evidence."
    answers = {
        f"'{each.column}' says whose each row is": replace(recipe, participant=each.column)
        for each in found[:4]
    }
    raise OpenQuestionError(
        f"{seen} If those are the participants, their rows must not count as different people.",
        "participant",
        answers | {EVERY_ROW: replace(recipe, participant="", independent=True)},
    )


def question_the_pairing(dataset: Dataset, recipe: Recipe, rows: Rows, places: Indices) -> None:
    """Ask if an id that is in both conditions may be two people. `places` are the `rows` used."""
    if not rows.within or recipe.ids_restart_in:
        return
    factor, levels = rows.within[0].name, rows.within[0].values
    stacked = np.count_nonzero(np.diff(levels)) == 1 and has_word(factor, "group arm cohort sex")
    if recipe.paired is False:
        reason = "The saved recipe does not say that they have the same people."
    elif recipe.same_ids:
        return
    elif stacked and not recipe.paired:
        reason = "Each may have numbered its own people."
    elif trait := _changing_trait(dataset, recipe, rows, places):
        reason = f"Yet its '{trait}' differs between them."
    else:
        return
    raise OpenQuestionError(
        f"The same '{recipe.participant}' appears under several values of '{factor}'. {reason} "
        "Say whether that is one person, or whether the ids restart.",
        "pairing",
        {
            f"Each value of '{factor}' has its own people": replace(
                recipe, ids_restart_in=factor, same_ids=False
            ),
            "One id is one person, measured in each": replace(recipe, same_ids=True, paired=True),
        },
    )


def _changing_trait(dataset: Dataset, recipe: Recipe, rows: Rows, places: Indices) -> str:
    """Return a column such as sex that should stay with a person, and for many does not."""
    for name, column in dataset.besides(recipe.modelled).items():
        if plain(name) not in _TRAITS:
            continue
        known = column.codes[places] >= 0
        people, codes = rows.participant[known], column.codes[places][known]
        if not known.any() or combinations(people, codes) < 1.25 * combinations(people):
            continue
        if plain(name) != "age":
            return name
        if column.is_whole:  # a follow-up ages everyone by about the same
            ages = np.array([float(level.replace(",", "")) for level in column.levels])[codes]
            oldest, youngest = np.zeros(rows.people), np.full(rows.people, ages.max())
            np.maximum.at(oldest, people, ages)
            np.minimum.at(youngest, people, ages)
            if (oldest - youngest)[np.unique(people)].std() > 2:
                return name
    return ""


def _may_number_rows(name: str) -> bool:
    return plain(name) in ("id", "responseid")


def _repeating(
    dataset: Dataset, free: dict[str, Column], kept: Flags, studies: Indices, cells: Indices
) -> list[Repeats]:
    """Find the columns that repeat as ids would, within studies. The likeliest come first."""
    found, studies, cells = [], studies[kept], cells[kept]
    seen: list[Indices] = []
    for name in sorted(free, key=_names_something_else):
        column = free[name]
        if not _could_be_ids(name, column) or (column.codes[kept] < 0).mean() > 0.1:
            continue
        units = combined(studies, column.codes[kept])
        sizes = np.bincount(units)
        if len(sizes) < _FEWEST or (sizes > 1).mean() < 0.6 or sizes.max() > 6 * np.median(sizes):
            continue
        if any(np.array_equal(units, other) for other in seen):
            continue
        counter, restarts = _counter(dataset, name, kept, units, cells)
        if _names_something_else(name):
            repeats = has_word(counter, _OCCASIONS)
        elif (keeps_traits := _keeps_traits(dataset, kept, units)) is False:
            repeats = bool(counter)
        else:
            named = _PERSON_NUMBER.fullmatch(plain(name)) or words_of(name)[1:] == ("id",)
            repeats = bool(counter or named or keeps_traits or _is_orderly(column, units, cells))
        if repeats:
            found.append(Repeats(name, len(sizes), counter, restarts))
            seen.append(units)
    return sorted(found, key=lambda each: (not each.is_certain, not each.counter, -each.values))


def _names_something_else(name: str) -> bool:
    """A trial's "study id" is often the number that it gave a patient."""
    if name == ".id":
        return True
    personal = has_word(name, _PEOPLE) or plain(name) == "studyid"
    return has_word(name, _NOT_PEOPLE) and not personal


def _could_be_ids(name: str, column: Column) -> bool:
    if len(column.levels) < _FEWEST or column.is_distinct or has_word(name, "age sex gender"):
        return False
    if has_word(name, f"{_OCCASIONS} block") and plain(name) != "sessionid":
        return False
    return column.coded is None and (column.is_whole or not column.is_numeric)


def _keeps_traits(dataset: Dataset, kept: Flags, units: Indices) -> bool | None:
    """Say whether each unit has one sex and age, as a person does. None if that shows nothing."""
    traits = [
        column.codes[kept] for name, column in dataset.columns.items() if plain(name) in _TRAITS
    ]
    count = int(units.max()) + 1
    if not traits or combinations(*traits) < 2:
        return None
    if (found := combinations(units, *traits)) > 1.5 * count:
        return False
    return (found == count and len(units) - count >= 15 and count >= _FEWEST_UNCOUNTED) or None


def _counter(
    dataset: Dataset, name: str, kept: Flags, units: Indices, cells: Indices
) -> tuple[str, bool]:
    """Return a column that has each of its values once for nearly every unit, as trials do."""
    for restarts, series in enumerate((units, combined(units, cells))):
        most = (sizes := np.bincount(series)).max()
        fitting = [
            other
            for other, column in dataset.columns.items()
            if other != name and 2 <= most <= len(column.levels) <= len(units) / 2
        ]
        for other in sorted(fitting, key=lambda other: not has_word(other, _OCCASIONS)):
            codes = dataset.columns[other].codes[kept]
            if len(units) < 0.7 * len(sizes) * combinations(codes):
                continue
            if combinations(series, codes) == len(units):
                return other, bool(restarts)
    return "", False


def _is_orderly(column: Column, units: Indices, cells: Indices) -> bool:
    """Say whether units are too orderly for a trait or a score, which falls as it may."""
    sizes, conditions, pairs = np.bincount(units), combinations(cells), combinations(units, cells)
    equal = np.bincount(sizes).max() >= 0.8 * len(sizes)
    nested = conditions > 1 and pairs == len(sizes) and len(units) - len(sizes) >= 10
    if min(len(sizes), len(column.levels)) < _FEWEST_UNCOUNTED:
        return bool(equal and nested and len(sizes) >= 2 * conditions)
    # Sites come in blocks too, but they are large and of many sizes.
    like_sites = np.median(sizes) > 30 and sizes.std() > 0.25 * sizes.mean()
    in_blocks = np.count_nonzero(np.diff(units)) < min(pairs, 0.6 * len(units))
    shapes = {re.sub(r"\d+", "0", level) for level in column.levels}
    coded = len(shapes) == 1 and not column.is_numeric and re.fullmatch(r"\D+0", shapes.pop())
    return bool(equal or nested or ((in_blocks or coded) and not like_sites))
