"""Notice a study that may be about to count twice."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ppcore.errors import InputError
from ppcore.reported.entries import Entry
from ppcore.reported.fields import FIELDS, Cells
from ppcore.reported.questions import ANSWERS

_CONTROLS = (("mean2", "sd2", "n2"), ("mean2", "se2", "n2"))


class Duplicate(NamedTuple):
    """The new entry at `place` resembles `other`. It is `likely` if name and numbers both match."""

    place: int
    label: str
    other: str
    why: str
    likely: bool

    def __str__(self) -> str:
        return f"'{self.label}' has {self.why} as '{self.other}'."


def find_duplicates(new: Sequence[Entry], existing: Sequence[Entry] = ()) -> list[Duplicate]:
    """Compare each new entry with every entry before it, in time linear in their number."""
    seen: dict[Hashable, Entry] = {}
    found = []
    for place, entry in enumerate([*existing, *new], -len(existing)):
        marks = _marks(entry)
        mark = next((mark for mark in marks if mark in seen), None)
        if mark is not None and place >= 0:
            found.append(Duplicate(place, entry.label, seen[mark].label, mark[0], mark[1]))
        for mark in marks:
            seen.setdefault(mark, entry)
    return found


def find_same_data(new: Sequence[Entry], earlier: Sequence[Entry]) -> list[Duplicate]:
    """Find the new entries whose data were among the earlier ones, under any label."""
    seen = {mark: each for each in reversed(earlier) for mark in _marks(each, of_data=True)}
    found = []
    for place, entry in enumerate(new):
        if mark := next((mark for mark in _marks(entry, of_data=True) if mark in seen), None):
            found.append(Duplicate(place, entry.label, seen[mark].label, mark[0], mark[1]))
    return found


def _marks(entry: Entry, of_data: bool = False) -> list[tuple[str, bool, Hashable]]:
    """Return what would give a repeat away, the most telling first.

    With `of_data`, a label alone does not count, and even short numbers do.
    """
    label = _plain(re.sub(r"\bet al\b", "", entry.label.casefold()))
    year = str(entry.year or "")
    name = label if year in label else f"{label} {year}"
    numbers = tuple(
        (field, float(text) if FIELDS[field].is_number else text)
        for cells in entry.results
        for field, text in sorted(cells.items())
        if field != "typed" and field not in ANSWERS
    )
    marks: list[tuple[str, bool, Hashable]] = [
        ("the same label and numbers", True, (name, numbers))
    ]
    if entry.rows_digest:
        marks.append(("the same participant data", True, entry.rows_digest))
    if doi := re.search(r"10\.\d{4,}/\S+", entry.source.lower()):
        marks.append(("the same DOI and numbers", True, (doi[0], numbers)))
    if of_data or len(numbers) > 4 or any(len(text) > 5 for text in entry.results[0].values()):
        marks.append(("the same numbers", False, numbers))  # short ones match by chance
    if counts := _counts(entry.results[0]):
        marks.append(("the same counts", False, counts))
    for names in _CONTROLS:
        if all(name in entry.results[0] for name in names):
            control = tuple(float(entry.results[0][name]) for name in names)
            marks.append(("the same control group", False, control))
    return marks if of_data else [*marks, ("the same label", False, name)]


def _counts(cells: Cells) -> tuple[float, ...]:
    """Return each group's events and size, unless they are so few that they match by chance."""
    found: list[float] = []
    for side in ("1", "2", ""):
        if (events := cells.get(f"events{side}")) is not None:
            size = cells.get(f"n{side}") or cells.get(f"exposure{side}")
            others = float(cells.get(f"nonevents{side}", 0))
            found += [float(events), float(size) if size else float(events) + others]
    telling = sum(found[::2]) >= (3 if len(found) > 2 else 20)
    return tuple(found) if telling else ()


def _plain(text: str) -> str:
    words = re.findall(r"\d+(?:\.\d+)*|[^\W\d_]+", _without_accents(text))
    return " ".join(words) or text


def _without_accents(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))


class DuplicateError(InputError):
    def __init__(self, duplicates: Sequence[Duplicate]) -> None:
        super().__init__("\n".join(map(str, duplicates)), "duplicates")
        self.duplicates = tuple(duplicates)


def refuse_likely(found: Sequence[Duplicate]) -> None:
    if likely := [each for each in found if each.likely]:
        raise DuplicateError(likely)
