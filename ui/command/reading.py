"""Read the command's files as studies, whichever kind they are."""

import argparse
from collections.abc import Callable
from dataclasses import replace

from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.models.moderators import value_of
from ppcore.reported.duplicates import find_duplicates, refuse_likely
from ppcore.reported.entries import Entry
from ui.command import note, participant_files, structure, study_tables
from ui.command.files import Read


def read(options: argparse.Namespace, measure: Measure) -> Read:
    found, usual = _read(options, measure), options.publication or ""
    given = structure.pairs(options.describe, "--describe").items()
    entries = [
        replace(
            entry,
            publication=entry.publication or usual,
            characteristics={
                **entry.characteristics,
                **{n: v for n, v in given if not value_of(entry.description, n)},
            },
        )
        for entry in found.entries
    ]
    return found._replace(entries=entries)


def _read(options: argparse.Namespace, measure: Measure) -> Read:
    """An option that belongs to the other kind of file is refused, never passed over."""
    if options.outcome:
        if given := _given(options, study_tables.options_for):
            raise InputError(
                f"{given} cannot be used with participant data, which --outcome means."
            )
        return participant_files.read(options, measure)
    given = "Several files" if options.files[1:] else _given(options, participant_files.options_for)
    if given:
        raise InputError(
            f"{given} can be used only with participant data, which needs --outcome. Without it, "
            "the file is read as a table of studies."
            + (" Its control is named by --control-arm." if options.control else "")
        )
    return study_tables.read(options, measure)


def _given(options: argparse.Namespace, group: Callable[[argparse.ArgumentParser], None]) -> str:
    """Name the options of a group that were given."""
    group(alone := argparse.ArgumentParser(add_help=False))
    return ", ".join(
        "/".join(action.option_strings)
        for action in alone._actions
        if getattr(options, action.dest) != action.default
    )


def check_duplicates(options: argparse.Namespace, new: list[Entry], stored: list[Entry]) -> None:
    found = [] if options.allow_duplicates else find_duplicates(new, stored)
    refuse_likely(found)
    for possible in found[:20]:
        note(f"Possible duplicate: {possible}")
