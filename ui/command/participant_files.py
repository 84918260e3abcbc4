"""The command's participant files: their options, and reading them as studies."""

import argparse
import re
import time
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.participants.recipe import FAMILIES, Factor, Filter, Recipe
from ppcore.participants.rows import Rows
from ui.command import note
from ui.command.files import DECIMAL_MARKS, Read, contents_of
from ui.numbers import counted

if TYPE_CHECKING:
    from ppcore.jobs import Outcome
    from ppcore.participants.files import Dataset

HINTS = {
    "control": "Give --control LEVEL.",
    "ids": "Give --same-ids, or --ids-restart-in file.",
    "success": "Give --success VALUE.",
    "reference": "Give --reference VALUE.",
}


def options_for(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("participant data, with --outcome").add_argument
    column = partial(add, default="", metavar="COL")
    columns = partial(add, action="extend", nargs="+", default=[], metavar="COL")
    repeated = partial(add, action="append", default=[])
    flag = partial(add, action="store_true")

    repeated("--outcome", metavar="COL", help="repeat it to average items")
    add("--label", default="Participant data", help="of the study")
    add("--family", choices=FAMILIES, default="normal")
    column("--trials", "--exposure", dest="size")
    column("--effect", metavar="COL|A:B", help="none means one sample")
    repeated("--control", metavar="LEVEL", help="once for each factor that needs it")
    columns("--covariate")
    columns("--group", help="the participant, then the item")
    flag("--independent", help="every row is a different person")
    column("--ids-restart-in", help="such as a group, site or file")
    flag("--same-ids", help="one id in several files is one person")
    column("--by", help="each of its values is one study")
    repeated("--where", metavar="COL=VALUE", help="keep these rows; also != < <= > >=")
    repeated("--missing", metavar="CODE", help="a value that means no answer")
    add("--success", default="", metavar="VALUE", help="of a yes-or-no outcome")
    column("--baseline", help="the control measurement, in the same row")
    add("--reference", type=float, metavar="VALUE", help="what one sample is compared with")
    repeated("--reverse", metavar="COL", help="a reverse-coded item")
    add("--scale", type=float, nargs=2, metavar=("LOW", "HIGH"), help="of the items")
    flag("--log", help="analyse the outcome's logarithm")
    flag("--flip", help="the outcome is scored the other way round")


def read(options: argparse.Namespace, measure: Measure) -> Read:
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
        decimal=DECIMAL_MARKS.get(options.decimal),
        **{name: getattr(options, name) for name in same},
    )
