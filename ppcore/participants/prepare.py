"""Apply a recipe to a dataset. A row is used, dropped with a reason, or a fault."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ppcore.errors import InputError
from ppcore.numerics import Array, Indices
from ppcore.participants.files import FILE, Dataset
from ppcore.participants.recipe import Recipe
from ppcore.participants.rows import Predictor, Rows
from ppcore.participants.sieve import Sieve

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
    """Return one study, or one for each value of `recipe.by`."""
    if not (recipe.participant or recipe.independent):
        likely = dataset.likely_participant() or ""
        taken = {name.casefold() for name in (recipe.by, recipe.item, *recipe.outcome)}
        recipe = replace(recipe, participant="" if likely.casefold() in taken else likely)
    sieve = Sieve(dataset, recipe)
    for reason, marked in dataset.set_aside.items():
        sieve.drop(marked, reason)
    for each in recipe.filters:
        sieve.drop(~sieve.passes(each), f"left out by the filter {each}")
    effect = tuple(map(sieve.factor, recipe.effect))
    skipped = {factor.column.casefold() for factor in recipe.effect}
    covariates = tuple(sieve.covariate(n) for n in recipe.covariates if n.casefold() not in skipped)
    count = len(dataset.lines)
    participant = sieve.codes(recipe.participant) if recipe.participant else np.arange(count)
    if recipe.participant and recipe.ids_restart_in:
        participant = participant * count + sieve.codes(recipe.ids_restart_in)
    elif (
        recipe.participant and dataset.several_files and not (recipe.same_ids or recipe.by == FILE)
    ):
        pairs = np.unique(np.c_[participant, dataset.columns[FILE].codes][sieve.kept], axis=0)
        if len(np.unique(pairs[:, 0])) < len(pairs):
            raise InputError(
                f"The same '{recipe.participant}' appears in several files. Say whether that is "
                "one person, or whether the ids restart in each file.",
                "ids",
            )
    item = sieve.codes(recipe.item) if recipe.item else None
    studies = sieve.codes(recipe.by) if recipe.by else np.zeros(count, dtype=np.intp)
    size = sieve.size()
    outcome = sieve.outcome(recipe.outcome, size)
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
    baseline = sieve.outcome((recipe.baseline,), size) if recipe.baseline else None

    sieve.doubt_the_unfinished()
    order = np.flatnonzero(sieve.kept)
    if not len(order):
        reasons = "; ".join(f"{len(rows):,} {reason}" for reason, rows in sieve.dropped.items())
        raise InputError(f"No rows are left: {reasons}.")
    if len(firsts := pd.unique(studies[order])) > MAX_STUDIES:
        raise InputError(
            f"'{recipe.by}' has {len(firsts):,} values; a file can hold {MAX_STUDIES:,} studies."
        )
    prepared = {}
    for code in firsts:
        places = order[studies[order] == code]
        title = dataset.column(recipe.by).levels[code] if recipe.by else label
        try:
            prepared[title] = _study(rows, places, baseline, sieve)
        except InputError as error:
            raise InputError(f"{recipe.by} {title}: {error}" if recipe.by else str(error)) from None
    kept = tuple(each for each in recipe.filters if not sieve.picks_people(each))
    return Prepared(prepared, sieve.dropped, replace(recipe, filters=kept), sieve.doubts)


def _reference(recipe: Recipe) -> float | None:
    if recipe.reference is None or not recipe.log:
        return recipe.reference
    if recipe.reference <= 0:
        raise InputError("The value that the mean is compared with has no logarithm.")
    return math.log(recipe.reference)


def _study(everyone: Rows, places: Indices, baseline: Array | None, sieve: Sieve) -> Rows:
    rows = everyone.only(places)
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
        lacking = np.zeros(len(sieve.kept), dtype=bool)
        lacking[places[~whole[rows.participant]]] = True
        sieve.drop(lacking, "this participant lacks one of the conditions")
        places = places[whole[rows.participant]]
        rows = everyone.only(places)
    if baseline is not None:
        rows, names = (
            everyone.only(np.tile(places, 2)),
            (sieve.recipe.baseline, sieve.recipe.outcome[0]),
        )
        later = Predictor("measurement", np.repeat([0.0, 1.0], len(places)), names)
        outcome = np.concatenate([baseline[places], everyone.outcome[places]])
        rows = replace(rows, outcome=outcome, effect=(*rows.effect, later))
    codes, cell_names = rows.cell_codes
    for name, size in zip(cell_names, np.bincount(codes, minlength=len(cell_names)), strict=True):
        if not size:
            raise InputError(f"No rows are left with {name}.")
    return rows
