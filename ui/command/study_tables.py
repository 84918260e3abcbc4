"""The command's table of studies: its options, and reading it."""

import argparse

from ppcore.errors import InputError, TableError
from ppcore.measures import Measure
from ppcore.reported.questions import ANSWERS
from ppcore.tables.options import BY_ROW, Options
from ppcore.tables.studies import ASSUMABLE, LIMITS, open_table, read_rows
from ui.command import note
from ui.command.files import DECIMAL_MARKS, Read, contents_of

HINTS = {
    "map": "Give --map COLUMN=FIELD for each column to be told, or COLUMN= to ignore one.",
    "treatment": "Give --treatment NAME.",
    "analysis": "Give --analysis with its name or number.",
}
# These name fields, which errors about other kinds of file can name too.
_ANSWERS = {
    "weights": "Give --map COLUMN= to ignore them, or --map COLUMN=weight to discount the studies.",
    "control": "Give --control-arm NAME, once for each name that a control has.",
    "prefer": "Give --prefer reported or --prefer rebuilt, or add a column named prefer.",
    "estimate_scale": "Give --estimate-scale analysis (logs, logits or Fisher's z), natural (the "
    "ratio, proportion or r itself) or mixed (a ratio with the SE of its log).",
    BY_ROW: "If the column does hold both, give --estimate-scale by-row.",
    "odd_but_true": "If the values are true, give --accept-odd.",
    "design": "Give --fill design=paired or --fill design=independent, or add a design column.",
    "cluster_adjusted": "Give --fill cluster_adjusted=yes or --fill cluster_adjusted=no.",
    **{
        name: f"To assume a value where it is lacking, give --fill {name}=VALUE."
        for name in ASSUMABLE
    },
}


def options_for(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("a table of studies").add_argument
    add("--map", action="append", default=[], metavar="COLUMN=FIELD", help="no FIELD ignores it")
    add("--analysis", metavar="NAME", help="which outcome to read, where there are several")
    add(
        "--control-arm", action="append", default=[], metavar="NAME", help="with a row for each arm"
    )
    add("--prefer", choices=ANSWERS["prefer"], help="where a row has an estimate and raw numbers")
    add("--estimate-scale", choices=(*ANSWERS["estimate_scale"], BY_ROW), help="of the estimates")
    add("--fill", action="append", default=[], metavar="FIELD=VALUE", help="for rows that need it")
    add("--accept-odd", action="store_true", help="values that look like missing codes are true")


def read(options: argparse.Namespace, measure: Measure) -> Read:
    sheet = open_table(contents_of(options.files[0], LIMITS.megabytes), options.sheet)
    reading = read_rows(sheet, measure, _chosen(options))
    hints = [hint for name, hint in _ANSWERS.items() if name in reading.asks]
    for column, prompt in reading.columns.items():
        choices = (f"--map '{column}={to}' ({label})" for label, to in prompt.answers.items())
        hints.append(f"Give {' or '.join(choices)}.")
    if reading.faults:
        other = min(reading.asks - {*_ANSWERS, "columns"}, default=None)
        raise InputError("\n".join([str(TableError(reading.faults)), *hints]), other)
    if any(conversion.alternative for conversion in reading.conversions) and not options.prefer:
        hints.append("To choose for yourself, give --prefer reported or --prefer rebuilt.")
    for text in (*reading.notes, *hints):
        note(text)
    return Read(reading.entries)


def _chosen(options: argparse.Namespace) -> Options:
    if any("=" not in pair for pair in options.fill):
        raise InputError("Write --fill as FIELD=VALUE, such as r=0.5.")
    answers = {
        "prefer": options.prefer,
        "estimate_scale": options.estimate_scale,
        "odd_but_true": "yes" if options.accept_odd else None,
    }
    return Options(
        {pair.rpartition("=")[0]: pair.rpartition("=")[2] or None for pair in options.map},
        options.treatment,
        DECIMAL_MARKS.get(options.decimal),
        options.convert,
        options.likelihood == "exact",
        options.analysis,
        options.control_arm,
        dict(pair.split("=", 1) for pair in options.fill)
        | {name: answer for name, answer in answers.items() if answer},
    )
