"""The files that the command reads."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ppcore.errors import InputError
from ppcore.participants.recipe import Recipe
from ppcore.participants.rows import Rows
from ppcore.reported.entries import Entry
from ppcore.reported.numbers import DecimalMark

DECIMAL_MARKS: dict[str, DecimalMark] = {"point": ".", "comma": ","}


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
