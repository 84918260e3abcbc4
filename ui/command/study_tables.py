"""The command's table of studies: its options, and reading it."""

import argparse

from ppcore.measures import Measure
from ppcore.tables.studies import LIMITS, Options, columns_of, open_table, read_rows
from ui.command import note
from ui.command.files import DECIMAL_MARKS, Read, contents_of

HINTS = {
    "map": "Give --map COLUMN=FIELD for each column to be told, or COLUMN= to ignore one.",
    "treatment": "Give --treatment NAME.",
    "weights": "Give --map COLUMN= to ignore them, or --map COLUMN=weight to discount the studies.",
}


def options_for(command: argparse.ArgumentParser) -> None:
    add = command.add_argument_group("a table of studies").add_argument
    add("--map", action="append", default=[], metavar="COLUMN=FIELD", help="no FIELD ignores it")


def read(options: argparse.Namespace, measure: Measure) -> Read:
    sheet = open_table(contents_of(options.files[0], LIMITS.megabytes), options.sheet)
    for each in sheet.notes:
        note(each)
    mapping = {pair.rpartition("=")[0]: pair.rpartition("=")[2] or None for pair in options.map}
    decimal = DECIMAL_MARKS.get(options.decimal)
    chosen = Options(
        mapping, options.treatment, decimal, options.convert, options.likelihood == "exact"
    )
    reading = read_rows(sheet, measure, chosen)
    used = columns_of(sheet, chosen).fields
    if unused := [name for name in sheet.header if name not in used]:
        note(f"Columns not used: {', '.join(unused)}.")
    return Read(reading.checked())
