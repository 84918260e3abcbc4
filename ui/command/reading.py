"""Read the command's files as studies."""

import argparse
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.participants.recipe import Factor, Filter, Recipe
from ppcore.participants.rows import Rows
from ppcore.reported.duplicates import find_duplicates, refuse_likely
from ppcore.reported.entries import Entry
from ppcore.reported.numbers import DecimalMark
from ppcore.tables.studies import LIMITS, Options, columns_of, open_table, read_rows
from ui.command import note
from ui.numbers import counted

if TYPE_CHECKING:
    from ppcore.jobs import Outcome
    from ppcore.participants.files import Dataset

_DECIMAL_MARKS: dict[str, DecimalMark] = {"point": ".", "comma": ","}


class Read(NamedTuple):
    entries: list[Entry]
    rows: Sequence[Rows] = ()
    recipe: Recipe | None = None


def contents_of(path: Path, megabytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(megabytes * 10**6 + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def read(options: argparse.Namespace, measure: Measure) -> Read:
    if options.outcome:
        return _participants(options, measure)
    if options.files[1:] or options.effect or options.by:
        raise InputError(
            "Several files, --effect and --by are for participant data: give --outcome."
        )
    return Read(_studies(options, measure))


def _studies(options: argparse.Namespace, measure: Measure) -> list[Entry]:
    sheet = open_table(contents_of(options.files[0], LIMITS.megabytes), options.sheet)
    mapping = {pair.rpartition("=")[0]: pair.rpartition("=")[2] or None for pair in options.map}
    decimal = _DECIMAL_MARKS.get(options.decimal)
    chosen = Options(
        mapping, options.treatment, decimal, options.convert, options.likelihood == "exact"
    )
    reading = read_rows(sheet, measure, chosen)
    used = columns_of(sheet, chosen).fields
    if unused := [name for name in sheet.header if name not in used]:
        note(f"Columns not used: {', '.join(unused)}.")
    return reading.checked()


def check_duplicates(options: argparse.Namespace, new: list[Entry], stored: list[Entry]) -> None:
    found = [] if options.allow_duplicates else find_duplicates(new, stored)
    refuse_likely(found)
    for possible in found[:20]:
        note(f"Possible duplicate: {possible}")


def _participants(options: argparse.Namespace, measure: Measure) -> Read:
    from ppcore.participants import files
    from ppcore.participants.entries import analyse_all, entries_of
    from ppcore.participants.prepare import prepare

    contents = [(path.name, contents_of(path, files.LIMITS.megabytes)) for path in options.files]
    dataset = files.read_dataset(contents, options.sheet)
    studies, dropped, recipe, doubts = prepare(dataset, _recipe(options, dataset), options.label)
    if not options.group:
        note(
            f"Taking '{recipe.participant}' as the participant."
            if recipe.participant
            else "Taking every row as a different person; --group says otherwise."
        )
    for reason, rows in dropped.items():
        note(f"Dropped {counted(len(rows), 'row', 'rows')}: {reason}.")
    for doubt in doubts:
        note(doubt)
    analyses = analyse_all(studies, measure)
    for label, analysis in list(analyses.items())[:3]:
        note(f"{label}: {analysis.notes[0]}")
    slow = next((each.slow for each in analyses.values() if each.slow), "")
    outcomes = _sampled(studies, measure, slow) if slow else {}
    entries = entries_of(studies, analyses, measure, outcomes)
    return Read(
        [replace(e, exact=options.likelihood == "exact") for e in entries],
        list(studies.values()),
        recipe,
    )


def _sampled(studies: dict[str, Rows], measure: Measure, why: str) -> "dict[str, Outcome]":
    from ppcore.jobs import Job

    note(f"Fitting by MCMC, because {why}.")
    job = Job.start(studies, {"measure": measure.name})
    try:
        while (status := job.status()).is_busy:
            time.sleep(0.2)
        if status.state != "done":
            raise InputError("The sampler stopped before it finished.")
        return job.outcomes()
    finally:
        job.delete()


def _recipe(options: argparse.Namespace, dataset: "Dataset") -> Recipe:
    if len(options.group) > 2:
        raise InputError("--group takes the participant and, at most, the item.")
    names = [options.effect] if options.effect in dataset.columns else options.effect.split(":")
    factors, controls = [], list(options.control)
    for name in filter(None, names):
        column = dataset.column(name)
        # One level can serve both factors; otherwise each goes to the first that has it.
        control = next(
            (level for level in (*controls, *options.control) if column.matching(level).any()), ""
        )
        controls = [level for level in controls if level != control]
        treated = options.treatment and column.matching(options.treatment).any()
        factors.append(Factor(name, control, options.treatment if treated else ""))
    if controls:
        raise InputError(f"No column of the effect has the level '{controls[0]}'.")
    filters = []
    for text in options.where:
        if not (parts := re.fullmatch(r"(.+?)\s*(!=|>=|<=|=|>|<)\s*(.+)", text)):
            raise InputError(f"Write the filter '{text}' as COL=VALUE, or with != < <= > >=.")
        filters.append(Filter(parts[1], parts[2], tuple(parts[3].split("|"))))
    participant, item = [*options.group, "", ""][:2]
    same = (
        "family",
        "independent",
        "ids_restart_in",
        "same_ids",
        "size",
        "success",
        "baseline",
        "reference",
        "log",
        "by",
        "convert",
        "flip",
    )
    return Recipe(
        tuple(options.outcome),
        effect=tuple(factors),
        covariates=tuple(options.covariate),
        participant=participant,
        item=item,
        reverse=tuple(options.reverse),
        scale=options.scale and tuple(options.scale),
        filters=tuple(filters),
        missing=tuple(options.missing),
        decimal=_DECIMAL_MARKS.get(options.decimal),
        **{name: getattr(options, name) for name in same},
    )
