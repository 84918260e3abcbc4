"""Moderators and clusters: what is known of a study besides its result.

Stored questions are read through this module, so how it matches names and values must not change.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

from ppcore.distributions.families import Flat, Normal
from ppcore.distributions.notation import parse
from ppcore.errors import InputError
from ppcore.models.study import Study

CLUSTER = "cluster"  # the characteristic that names clusters, unless a model says otherwise
MOST_SLOPES = 8
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,2})?")
_NUMERIC = re.compile(r"[<>~≈≤≥]? ?[+−-]?[\d.,]*\d([eE][+-]?\d+)? ?%?")  # meant as a number
_DOI = re.compile(r"^(https?://)?(dx\.)?doi(\.org/|: ?)")
_MISSING = {"", "na", "n/a", "nan", "nr", "not reported", "?", "-", "–", "—", "."}

# A study to come: pairs of a moderator's name, or `CLUSTER`, and a value.
type Description = tuple[tuple[str, str], ...]


@lru_cache(maxsize=65_536)
def plain(text: str) -> str:
    """Case, spacing and the way that a DOI is written do not tell two names or values apart."""
    return _DOI.sub("", " ".join(text.casefold().split()))


def value_of(characteristics: Mapping[str, str], name: str) -> str:
    """Return a characteristic as it was entered, or nothing if it is missing."""
    text = characteristics.get(name) or next(
        (text for other, text in characteristics.items() if plain(other) == plain(name)), ""
    )
    return "" if plain(text) in _MISSING else text.strip()


def number_in(text: str) -> float | None:
    text = plain(text).replace("−", "-")
    return float(text) if _NUMBER.fullmatch(text) and abs(float(text)) < 1e30 else None


def _not_a_number(name: str, whose: str, text: str) -> InputError:
    return InputError(
        f"'{name}' is a moderator that needs a plain number, with a point for decimals, but "
        f"{whose} has '{text[:40]}'.",
        "characteristics",
    )


def slope_prior_from(text: str) -> Normal | Flat:
    choices: tuple[type[Normal | Flat], ...] = (Normal, Flat)
    return parse(text, choices, "slope prior")


@dataclass(frozen=True)
class Moderator:
    """A number with its stated `ends`, or a category with its `levels`.

    `slope_prior` concerns the change from one end to the other, or between any two levels.
    """

    name: str
    slope_prior: Normal | Flat
    ends: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len({*self.ends, *map(plain, self.levels)}) < 2 or len(self.ends) not in (0, 2):
            raise InputError(
                f"'{self.name}' needs two different values before it can be a moderator.",
                "moderator",
            )
        if self.levels and isinstance(self.slope_prior, Normal) and self.slope_prior.mean:
            raise InputError(
                f"The levels of '{self.name}' have no order, so its slope prior needs a mean of 0."
            )

    @classmethod
    def of(cls, name: str, values: Iterable[str], slope_prior: Normal | Flat) -> Self:
        """Code a characteristic as a number if most of its values are, and else as a category."""
        texts = [text for text in values if text]
        numbers = [number for text in texts if (number := number_in(text)) is not None]
        if 2 * sum(bool(_NUMERIC.fullmatch(text)) for text in texts) > len(texts):
            if not numbers:
                raise _not_a_number(name, "a study", texts[0])
            return cls(name, slope_prior, ends=(min(numbers), max(numbers)))
        levels = {plain(text): text for text in sorted(texts)}
        return cls(name, slope_prior, levels=tuple(levels[key] for key in sorted(levels)))

    @classmethod
    def stated(cls, name: str, values: Sequence[str], slope_prior: Normal | Flat) -> Self:
        """Two numbers are the ends of a range. Anything else lists a category's levels."""
        if len(values) == 2:
            return cls.of(name, values, slope_prior)
        return cls(name, slope_prior, levels=tuple({plain(v): v for v in values if v}.values()))

    @property
    def middle(self) -> float:
        return sum(self.ends) / 2

    def check(self, text: str, whose: str) -> None:
        if self.ends and number_in(text) is None:
            raise _not_a_number(self.name, whose, text)

    def values(self, studies: Sequence[Study]) -> list[str]:
        """Return every study's value. A study that lacks one is refused, never left out."""
        texts = [value_of(study.characteristics, self.name) for study in studies]
        if lacking := [study.label for study, text in zip(studies, texts, strict=True) if not text]:
            more = f" and {len(lacking) - 5:,} more" if lacking[5:] else ""
            raise InputError(
                f"'{self.name}' is a moderator, but it is missing for {'; '.join(lacking[:5])}"
                f"{more}. Fill it in, or leave out the moderator or those studies.",
                "characteristics",
            )
        for study, text in zip(studies, texts, strict=True):
            self.check(text, study.label)
        return texts

    def as_json(self) -> dict[str, Any]:
        coding = {"ends": list(self.ends)} if self.ends else {"levels": list(self.levels)}
        return {"name": self.name, "slope_prior": str(self.slope_prior)} | coding

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        ends = tuple(map(float, stored.get("ends", ())))
        levels = tuple(map(str, stored.get("levels", ())))
        return cls(str(stored["name"]), slope_prior_from(stored["slope_prior"]), ends, levels)
