"""Rows that stand for several cases: SPSS's case weights, and the counts of a frequency table."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from ppcore.numerics import Array, Flags
from ppcore.participants.dataset import Column, Dataset, combinations
from ppcore.participants.names import has_word, names_people, plain
from ppcore.participants.recipe import OpenQuestionError, Recipe

_WHO = "(people|persons|participants|subjects|patients|respondents|responses|cases|observations)"
_COUNT = re.compile(
    rf"(cell|case)?(counts?|freq|frequency|frequencies)|n|tally|anzahl|häufigkeit|effectif"
    rf"|frecuencia|aantal|{_WHO}|(n|num|number|count)(of)?({_WHO}|subj|obs|pts)"
)
_CASE_WEIGHT = re.compile(
    r"(case|freq|frequency|f|p|survey|sampl(e|ing)|design|poststrat)(weights?|wt|wgt|wght)|wgt|ipt?w"
)
_WEIGHT = re.compile(r"weights?|wts?|w|gewicht")  # perhaps in kilograms
_WIDEST_TABLE = 15  # columns
_SHARES = "percent percentage pct perc prop proportion share"


def question_the_counts(dataset: Dataset, recipe: Recipe, kept: Flags) -> None:
    """Ask about an unused column that may say how many cases each row stands for."""
    if recipe.frequency or recipe.unweighted:
        return
    free = dataset.besides(recipe.modelled)
    for name, column in free.items():
        if column.levels in (["1"], ["1.0"]) or not column.is_numeric:
            continue
        if not _may_count(dataset, recipe, kept, name):
            continue
        once = {f"Each row counts once; ignore '{name}'": replace(recipe, unweighted=True)}
        if not column.is_whole:
            raise OpenQuestionError(
                f"'{name}' looks like sampling weights, which these models cannot use. Enter the "
                "weighted estimate and its SE as a reported result, or count each row once.",
                "unweighted",
                once,
            )
        raise OpenQuestionError(
            f"'{name}' may say how many cases each row stands for. Say whether it does, or "
            f"whether each of the {kept.sum():,} rows counts once.",
            "frequency",
            {f"'{name}' says how many cases": replace(recipe, frequency=name)} | once,
        )


def _may_count(dataset: Dataset, recipe: Recipe, kept: Flags, name: str) -> bool:
    column, word = dataset.columns[name], plain(name)
    if _CASE_WEIGHT.fullmatch(word):
        return True
    if _WEIGHT.fullmatch(word) and abs(np.nanmean(_values(column)[kept]) - 1) < 0.1:
        return True
    if not column.is_whole or names_people(name):
        return False
    named, identified = bool(_COUNT.fullmatch(word)), bool(recipe.participant)
    if len(column.levels) == 1 or _numbers_rows(column):
        return named and _table_fill(dataset, recipe, kept, name) > 0.8
    measured = kept.sum() > 30 and dataset.column(recipe.outcome[0]).is_distinct
    if named and not (identified or measured or _is_group_size(column, kept)):
        return True
    if named or _WEIGHT.fullmatch(word) or has_word(name, "count freq n num number total"):
        return _table_fill(dataset, recipe, kept, name) > 0.6
    if identified or has_word(name, "age year"):
        return False
    return _table_fill(dataset, recipe, kept, name) > 0.8


def _values(column: Column) -> Array:
    numbers = pd.to_numeric(pd.Series(column.levels).str.replace(",", "."), errors="coerce")
    return np.append(numbers, 0)[column.codes]


def _numbers_rows(column: Column) -> bool:
    return column.is_distinct and bool((np.diff(_values(column)) == 1).all())


def _is_group_size(column: Column, kept: Flags) -> bool:
    """A column that repeats each group's own number of rows adds nothing."""
    codes = column.codes[kept]
    rows = np.bincount(codes + 1)[codes + 1]
    return len(codes) > 8 and bool((rows % np.maximum(_values(column)[kept], 1) == 0).all())


def _table_fill(dataset: Dataset, recipe: Recipe, kept: Flags, name: str) -> float:
    """Return how nearly the rows list each outcome once under each setting of the other columns.

    A frequency table does that fully. Where rows are people, a setting has one outcome or repeats.
    """
    outcomes = [dataset.column(each).codes[kept] for each in recipe.outcome]
    if len(dataset.columns) > _WIDEST_TABLE:
        return 0
    used = {dataset.name_of(each) for each in recipe.modelled - {recipe.participant}}
    settings = [
        column.codes[kept]
        for other, column in dataset.besides({name, *recipe.outcome}).items()
        if other in used or not (column.is_distinct or has_word(other, _SHARES) or "%" in other)
    ]
    rows = int(kept.sum())
    if not settings or combinations(*settings, *outcomes) < rows:
        return 0
    groups = combinations(*settings)
    return rows / (groups * combinations(*outcomes)) if 1 < groups < rows else 0
