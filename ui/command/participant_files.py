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
from ui.text.numbers import counted

if TYPE_CHECKING:
    from ppcore.participants.dataset import Dataset
    from ppcore.participants.outcome import Outcome
    from ppcore.participants.prepare import Prepared

HINTS = {
    "control": "Give --control LEVEL.",
    "ids": "Give --same-ids, or --ids-restart-in file.",
    "pairing": "Give --same-ids, or --ids-restart-in COL.",
    "participant": "Give --group COL, or --independent if every row is a different person.",
    "frequency": "Give --frequency COL, or --unweighted if each row counts once.",
    "unweighted": "Give --unweighted to count each row once.",
    "missing": "Give --missing CODE if it means no answer, or --real VALUE if it is a real value.",
    "header": "Give --header, or --no-header to call the columns 'column 1', 'column 2' and so on.",
    "success": "Give --success VALUE.",
    "reference": "Give --reference VALUE.",
}
_UNNAMED = "Participant data"


class _Once(argparse.Action):
    """A second value would take the place of the first without a word."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        if getattr(namespace, self.dest) not in (self.default, values):
            parser.error(f"{'/'.join(self.option_strings)} can be given only once")
        setattr(namespace, self.dest, values)


def options_for(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("participant data, with --outcome").add_argument
    once = partial(add, action=_Once)
    column = partial(once, default="", metavar="COL")
    columns = partial(add, action="extend", nargs="+", default=[], metavar="COL")
    repeated = partial(add, action="append", default=[])
    flag = partial(add, action="store_true")

    repeated("--outcome", metavar="COL", help="repeat it to average items")
    once("--label", default="", help="of the study")
    once("--family", choices=FAMILIES, default="normal")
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
    repeated("--missing", metavar="CODE", help="a value that means no answer; or COL=CODE")
    repeated("--real", metavar="VALUE", help="a value that only looks like a missing code")
    column("--frequency", help="how many cases each row stands for")
    flag("--unweighted", help="each row counts once, whatever weights the file has")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is names")
    once("--success", default="", metavar="VALUE", help="of a yes-or-no outcome")
    column("--baseline", help="the control measurement, in the same row")
    once("--reference", type=float, metavar="VALUE", help="what one sample is compared with")
    repeated("--reverse", metavar="COL", help="a reverse-coded item")
    once("--scale", type=float, nargs=2, metavar=("LOW", "HIGH"), help="of the items")
    flag("--log", help="analyse the outcome's logarithm")
    flag("--flip", help="the outcome is scored the other way round")


def read(options: argparse.Namespace, measure: Measure) -> Read:
    from ppcore.participants import files
    from ppcore.participants.entries import analyse_all, entries_of
    from ppcore.participants.prepare import prepare

    contents = [(path.name, contents_of(path, files.LIMITS.megabytes)) for path in options.files]
    dataset = files.read_dataset(contents, options.sheet, options.header)
    prepared = prepare(dataset, _recipe(options, dataset), options.label or _UNNAMED)
    studies, recipe = prepared.studies, prepared.recipe
    if options.same_ids and not (dataset.several_files or recipe.paired):
        raise InputError("--same-ids is for an id in several files, or in several conditions.")
    _note_the_reading(options, dataset, prepared)
    analyses = analyse_all(studies, measure)
    for label, analysis in list(analyses.items())[:3]:
        note(f"{label}: {analysis.notes[0]}")
    slow = next((each.slow for each in analyses.values() if each.slow), "")
    outcomes = _sampled(studies, measure, slow) if slow else {}
    for label, outcome in outcomes.items():
        note(f"{label}: {outcome.diagnostics}")
    entries = entries_of(studies, analyses, measure, outcomes)
    as_measured = all(each.source is measure for each in analyses.values())
    if options.convert and as_measured and recipe.family != "poisson":
        note(f"--convert changes nothing: the model already gives the {measure.noun}.")
    if options.likelihood == "normal" and recipe.family == "normal" and not recipe.item:
        note("--likelihood normal changes nothing: this result is already a normal likelihood.")
    return Read(
        [replace(e, exact=options.likelihood == "exact") for e in entries],
        list(studies.values()),
        recipe,
    )


def _note_the_reading(
    options: argparse.Namespace, dataset: "Dataset", prepared: "Prepared"
) -> None:
    recipe = prepared.recipe
    if recipe.frequency:
        note(f"Taking '{recipe.frequency}' as the number of cases in each row.")
    elif dataset.weight:
        note(f"The file's case weights, '{dataset.weight}', are not used.")
    if recipe.participant and not options.group:
        note(f"Taking '{recipe.participant}' as the participant.")
    elif not (recipe.participant or recipe.independent):
        unit = "case" if recipe.frequency else "row"
        note(f"Taking every {unit} as a different person; --group says otherwise.")
    if recipe.scale and not recipe.reverse:
        note("--scale only checks that every value lies on the scale; --reverse reverses an item.")
    for reason, rows in prepared.dropped.items():
        note(f"Dropped {counted(len(rows), 'row', 'rows')}: {reason}.")
    for doubt in prepared.doubts:
        note(doubt)


def _sampled(studies: dict[str, Rows], measure: Measure, why: str) -> "dict[str, Outcome]":
    from ppcore.jobs import Job

    note(f"This needs MCMC, because {why}.")
    job = Job.start(studies, {"measure": measure.name})
    try:
        while (status := job.status()).is_busy:
            time.sleep(0.2)
        if status.state != "done":
            raise InputError("The sampler stopped before it finished.")
        return job.outcomes()
    finally:
        job.delete()


def _factors(options: argparse.Namespace, dataset: "Dataset") -> list[Factor]:
    if not options.effect and (options.control or options.treatment):
        raise InputError("--control and --treatment name levels of --effect, which is not given.")
    names = [options.effect] if dataset.name_of(options.effect) else options.effect.split(":")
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
    idle = (
        [options.treatment] if options.treatment and not any(f.treatment for f in factors) else []
    )
    for level in (*controls, *idle):
        columns = [dataset.column(each.column) for each in factors]
        if any(column.matching(level).any() for column in columns):
            raise InputError(f"A column has one control level, so '{level}' cannot be another.")
        levels = ", ".join(each for column in columns for each in column.levels[:12])
        raise InputError(f"No column of the effect has the level '{level}'. There are: {levels}.")
    return factors


def _recipe(options: argparse.Namespace, dataset: "Dataset") -> Recipe:
    if len(options.group) > 2:
        raise InputError("--group takes the participant and, at most, the item.")
    if options.label and options.by:
        raise InputError("--label cannot be used with --by, whose values label the studies.")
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
        "frequency",
        "unweighted",
    )
    return Recipe(
        tuple(options.outcome),
        effect=tuple(_factors(options, dataset)),
        covariates=tuple(options.covariate),
        participant=participant,
        item=item,
        reverse=tuple(options.reverse),
        scale=options.scale and tuple(options.scale),
        filters=tuple(filters),
        missing=tuple(options.missing),
        real=tuple(options.real),
        decimal=DECIMAL_MARKS.get(options.decimal),
        **{name: getattr(options, name) for name in same},
    )
