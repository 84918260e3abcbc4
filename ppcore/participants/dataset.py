"""A participant file's columns, before any of them is given a part to play."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ppcore.errors import InputError
from ppcore.numerics import Array, Flags, Indices
from ppcore.reported.numbers import is_blank, is_number, tidy

FILE = "file"

_LOOKALIKES = str.maketrans("‘’ʼ“”", "'''\"\"", "\xad\u200b\u200e\u200f\u2060\ufeff")


def folded(text: str) -> str:
    """Return what spellings share if they differ only in letter case or Unicode form."""
    if text.isascii():
        return text.casefold()
    raised = any(unicodedata.category(letter) == "No" for letter in text)  # 10² is not 102
    text = unicodedata.normalize("NFC" if raised else "NFKC", text.translate(_LOOKALIKES))
    return unicodedata.normalize("NFC", tidy(text).casefold())


@dataclass(frozen=True, eq=False)
class Column:
    """Row i holds `levels[codes[i]]`; a code of -1 is missing.

    Where a file labels its values, `levels` are the labels and `coded` the numbers behind them.
    """

    codes: Indices
    levels: list[str]
    coded: Array | None = None

    @classmethod
    def of(cls, cells: Sequence[str]) -> "Column":
        """Spellings that are `folded` alike are one level. Among words, "None" is one."""
        codes, spellings = pd.factorize(np.asarray(cells, dtype=object))
        numeric = 2 * sum(map(is_number, spellings[:50])) >= len(spellings[:50])
        places: dict[str, int] = {}
        levels: list[str] = []
        recoded = []
        for text in spellings.tolist():
            if len(text) < 5 and is_blank(text) and (numeric or text.lower() != "none"):
                recoded.append(-1)
                continue
            recoded.append(place := places.setdefault(folded(text), len(places)))
            if place == len(levels):
                levels.append(text)
        return cls(np.array(recoded, dtype=np.intp)[codes], levels)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most values are numbers; a stray word is then a fault, not a category."""
        sample = self.levels[:50]
        if self.coded is not None:  # labels on only some values mark the ends of a scale
            return any(map(is_number, sample))
        return 2 * sum(map(is_number, sample)) > len(sample)

    @property
    def is_whole(self) -> bool:
        """Whether the values are whole numbers from 0 up, as counts and most ids are."""
        plain = (level.removesuffix(".0").replace(",", "", len(level) > 4) for level in self.levels)
        return bool(self.levels) and all(map(str.isdecimal, plain))

    @property
    def is_distinct(self) -> bool:
        """Whether no value is in two rows."""
        return len(self.levels) == np.count_nonzero(self.codes >= 0)

    def matching(self, *wanted: str) -> Flags:
        """Say which rows hold one of these levels, or the number behind one."""
        spelt, asked = list(map(folded, self.levels)), {folded(text.strip()) for text in wanted}
        # 1.0 can stand for 1, but only where no level is spelt so: ids 1.1 and 1.10 differ.
        exact = asked.intersection(spelt)
        keys = set(map(_key, asked - exact)) | exact
        numbers = [""] * len(self.levels) if self.coded is None else self.coded.tolist()
        return self.holding(
            [
                bool({level, _key(level), number} & keys)
                for level, number in zip(spelt, numbers, strict=True)
            ]
        )

    def holding(self, chosen: Sequence[bool] | Flags) -> Flags:
        """Say which rows hold a chosen level, given a flag for each level."""
        return np.append(np.asarray(chosen, dtype=bool), False)[self.codes]


def _key(text: str) -> str | float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return text.removesuffix("!") if text.startswith("#") else text


def combined(*codes: Indices) -> Indices:
    """Number the distinct combinations of several columns' codes, from 0."""
    together = np.zeros(len(codes[0]), dtype=np.intp)
    for each in codes:
        together = pd.factorize(together * (int(each.max()) + 2) + each + 1)[0]
    return together


def combinations(*codes: Indices) -> int:
    """Count the distinct combinations of several columns' codes."""
    return int(combined(*codes).max()) + 1


@dataclass(frozen=True, eq=False)
class Dataset:
    """`lines` numbers the rows as their files do. `set_aside` marks rows that are not responses.

    `wordings` has the question or label behind each column, where the file gives one. `weight` is
    the column that the file itself weights its cases by. `notes` are on how the file was read.
    """

    columns: dict[str, Column]
    lines: Indices
    set_aside: dict[str, Flags] = field(default_factory=dict)
    several_files: bool = False
    wordings: dict[str, str] = field(default_factory=dict)
    weight: str = ""
    notes: tuple[str, ...] = ()

    def name_of(self, name: str) -> str:
        """Return a column's name as this file spells it, or "" if it has no such column."""
        if name in self.columns:
            return name
        found = [each for each in self.columns if folded(each) == folded(name)]
        return found[0] if len(found) == 1 else ""

    def column(self, name: str) -> Column:
        if not (spelt := self.name_of(name)):
            names = ", ".join(list(self.columns)[:40])
            raise InputError(f"There is no column '{name}'. The columns are: {names}.")
        return self.columns[spelt]

    def besides(self, names: set[str]) -> dict[str, Column]:
        taken = set(map(self.name_of, names))
        return {name: column for name, column in self.columns.items() if name not in taken}

    def file_of(self, row: int) -> str:
        files = self.columns.get(FILE)
        return files.levels[files.codes[row]] if files and self.several_files else ""
