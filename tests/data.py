"""Participant data for tests: from columns to a link, by the product's own route."""

import pandas as pd

from ppcore.measures import MEASURES
from ppcore.participants.entries import analyse_all, entries_of
from ppcore.participants.files import read_dataset
from ppcore.participants.prepare import prepare
from ppcore.participants.recipe import Factor, Recipe


def csv_of(columns):
    return pd.DataFrame(columns).to_csv(index=False).encode()


def prepared(data, outcome="y", family="normal", effect=(), **options):
    files = (
        data
        if isinstance(data, list)
        else [("data", data if isinstance(data, bytes) else csv_of(data))]
    )
    factors = tuple(Factor(*each) if isinstance(each, tuple) else Factor(each) for each in effect)
    outcome = (outcome,) if isinstance(outcome, str) else outcome
    return prepare(read_dataset(files), Recipe(outcome, family, factors, **options))


def rows_of(data, *recipe, **options):
    (rows,) = prepared(data, *recipe, **options).studies.values()
    return rows


def entries(measure, data, *recipe, **options):
    studies = prepared(data, *recipe, **options).studies
    return entries_of(studies, analyse_all(studies, MEASURES[measure]), MEASURES[measure], {})


def likelihood(measure, data, *recipe, **options):
    (entry,) = entries(measure, data, *recipe, **options)
    return entry.convert(MEASURES[measure]).likelihood


def reference_recipe(case):
    """The recipe for a case of reference/participants.json."""
    return {
        "family": case["family"],
        "effect": case["effect"],
        "covariates": tuple(case["covariates"]),
        "item": case["item"],
        "size": "n",
    }
