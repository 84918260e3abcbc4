"""Apply a recipe to a dataset. A row is used, dropped with a reason, or a fault."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ppcore.errors import InputError
from ppcore.numerics import Array, Indices
from ppcore.participants.dataset import FILE, Dataset, combinations
from ppcore.participants.frequencies import question_the_counts
from ppcore.participants.missing_codes import question_the_codes
from ppcore.participants.people import (
    likely_participant,
    question_the_pairing,
    question_the_repeats,
)
from ppcore.participants.recipe import OpenQuestionError, Recipe
from ppcore.participants.row_reader import RowReader
from ppcore.participants.rows import Predictor, Rows

MAX_STUDIES = 1000


class Prepared(NamedTuple):
    """Studies by label, the rows dropped for each reason, and the recipe to keep.

    That leaves out filters that pick people: they identify someone, and fit no other study.
    `doubts` are what looks like a mistake but could be meant.
    """

    studies: dict[str, Rows]
    dropped: dict[str, Indices]
    recipe: Recipe
    doubts: list[str]


def prepare(dataset: Dataset, recipe: Recipe, label: str = "This study") -> Prepared:
    """Return one study, or one for each value of `recipe.by`.

    Where the data could be read in two ways, `OpenQuestionError` holds a recipe for each.
    """
    recipe.check_all_used()
    reader = RowReader(dataset, recipe := _completed(dataset, recipe))
    for reason, marked in dataset.set_aside.items():
        reader.drop(marked, reason)
    for each in recipe.filters:
        reader.drop(~reader.passes(each), f"left out by the filter {each}")
    effect = tuple(map(reader.factor, recipe.effect))
    covariates = tuple(map(reader.covariate, recipe.covariates))
    count, participant = len(dataset.lines), _participants(reader)
    item = reader.codes(recipe.item) if recipe.item else None
    studies = reader.codes(recipe.by) if recipe.by else np.zeros(count, dtype=np.intp)
    size = reader.size()
    outcome = reader.outcome(recipe.outcome, size)
    name = recipe.outcome[0] if len(recipe.outcome) == 1 else f"mean of {len(recipe.outcome)} items"
    name = f"log {name}" if recipe.log else name
    rows = Rows(
        recipe.family,
        name,
        outcome,
        size,
        effect,
        covariates,
        participant,
        item,
        _reference(recipe),
        recipe.convert,
        recipe.flip,
    )
    baseline = reader.outcome((recipe.baseline,), size) if recipe.baseline else None
    frequencies = reader.frequencies()

    reader.doubt_the_unfinished()
    order = np.flatnonzero(reader.kept)
    if not len(order):
        reasons = "; ".join(f"{len(rows):,} {reason}" for reason, rows in reader.dropped.items())
        raise InputError(f"No rows are left: {reasons}.")
    if len(firsts := pd.unique(studies[order])) > MAX_STUDIES:
        raise InputError(
            f"'{recipe.by}' has {len(firsts):,} values; a file can hold {MAX_STUDIES:,} studies."
        )
    question_the_codes(reader)
    question_the_counts(dataset, recipe, reader.kept)
    if doubt := question_the_repeats(dataset, recipe, reader.kept, studies, effect):
        reader.doubts.append(doubt)
    prepared, paired = {}, False
    for code in firsts:
        places = order[studies[order] == code]
        title = dataset.column(recipe.by).levels[code] if recipe.by else label
        question_the_pairing(dataset, recipe, own := rows.only(places), places)
        paired |= bool(own.within)
        try:
            prepared[title] = _study(rows, own, places, baseline, frequencies, reader)
        except InputError as error:
            raise InputError(f"{recipe.by} {title}: {error}" if recipe.by else str(error)) from None
    reader.doubts += _without_effect(reader, prepared)
    picking = [each for each in recipe.filters if reader.picks_people(each)]
    kept = replace(
        recipe,
        filters=tuple(each for each in recipe.filters if each not in picking),
        left_out=tuple(dict.fromkeys(each.column for each in picking)),
        paired=paired,
    )
    return Prepared(prepared, reader.dropped, kept, reader.doubts)


def _completed(dataset: Dataset, recipe: Recipe) -> Recipe:
    """Fill in what the file itself shows: its case weights, and whose each row is."""
    if dataset.weight and not (recipe.frequency or recipe.unweighted):
        if dataset.weight in map(dataset.name_of, recipe.modelled - {*recipe.covariates}):
            raise OpenQuestionError(
                f"The file weights its cases by '{dataset.weight}', which has another part here.",
                "unweighted",
                {"Each row counts once": replace(recipe, unweighted=True)},
            )
        recipe = replace(recipe, frequency=dataset.weight)
    if not (recipe.participant or recipe.independent):
        recipe = replace(recipe, participant=likely_participant(dataset, recipe.modelled))
    if not recipe.participant and (recipe.ids_restart_in or recipe.same_ids):
        raise InputError("For ids to restart or to match, name the participant.", "participant")
    return recipe


def _participants(reader: RowReader) -> Indices:
    dataset, recipe, count = reader.dataset, reader.recipe, len(reader.kept)
    if not recipe.participant:
        return np.arange(count)
    participant = reader.codes(recipe.participant)
    if recipe.ids_restart_in:
        return participant * count + reader.codes(recipe.ids_restart_in)
    if dataset.several_files and not (recipe.same_ids or recipe.by == FILE) and reader.kept.any():
        ids, files = participant[reader.kept], dataset.columns[FILE].codes[reader.kept]
        if combinations(ids) < combinations(ids, files):
            raise OpenQuestionError(
                f"The same '{recipe.participant}' appears in several files. Say whether that is "
                "one person, or whether the ids restart in each file.",
                "ids",
                {
                    "Each file has its own people": replace(recipe, ids_restart_in=FILE),
                    "One id is one person, in any file": replace(recipe, same_ids=True),
                },
            )
    return participant


def _without_effect(reader: RowReader, studies: dict[str, Rows]) -> list[str]:
    """Name the parts of the recipe that these data give nothing to do."""
    recipe = reader.recipe
    found = [
        f"The {what} '{text}' is in none of the columns used, so it changes nothing."
        for what, listed in (("missing code", recipe.missing), ("real value", recipe.real))
        for text in listed
        if text not in reader.matched
    ]
    found += [
        f"The covariate '{name}' does not vary, so nothing is adjusted for it."
        for place, name in enumerate(recipe.covariates)
        if not any(np.ptp(rows.covariates[place].values) for rows in studies.values())
    ]
    if recipe.reverse and recipe.baseline:
        found.append(f"Only the outcome is reversed, and not '{recipe.baseline}'.")
    return found


def _reference(recipe: Recipe) -> float | None:
    if recipe.reference is None or not recipe.log:
        return recipe.reference
    if recipe.reference <= 0:
        raise InputError("The value that the mean is compared with has no logarithm.")
    return math.log(recipe.reference)


def _study(
    everyone: Rows,
    rows: Rows,
    places: Indices,
    baseline: Array | None,
    frequencies: Indices,
    reader: RowReader,
) -> Rows:
    """`rows` are those of `everyone` that are at `places`."""
    if rows.within and rows.family == "normal" and rows.item is None:
        whole = np.all([rows.varies_within(each.values) for each in rows.within], axis=0)
        if len(rows.within) == 2:
            cells = np.unique(
                np.c_[rows.participant, rows.within[0].values, rows.within[1].values], axis=0
            )
            whole &= np.bincount(cells[:, 0].astype(np.intp)) >= 4
        if whole.mean() < 0.5:
            raise InputError(
                f"Only {whole.sum()} of {rows.people} participants are in every condition, so the "
                "design is neither paired nor independent. Check the participant column."
            )
        lacking = np.zeros(len(reader.kept), dtype=bool)
        lacking[places[~whole[rows.participant]]] = True
        reader.drop(lacking, "this participant lacks one of the conditions")
        places = places[whole[rows.participant]]
        rows = everyone.only(places)
    if reader.recipe.frequency:
        places = np.repeat(places, frequencies[places])
        are_trials, rows = rows.repeated, everyone.only(places)
        if not are_trials:  # nobody had several rows, so each case is a person
            rows = replace(rows, participant=np.arange(len(places)))
    if baseline is not None:
        names = reader.recipe.baseline, reader.recipe.outcome[0]
        later = Predictor("measurement", np.repeat([0.0, 1.0], len(places)), names)
        outcome = np.concatenate([baseline[places], rows.outcome])
        rows = rows.only(np.tile(np.arange(len(places)), 2))
        rows = replace(rows, outcome=outcome, effect=(*rows.effect, later))
    codes, cell_names = rows.cell_codes
    for name, size in zip(cell_names, np.bincount(codes, minlength=len(cell_names)), strict=True):
        if not size:
            raise InputError(f"No rows are left with {name}.")
    return rows
