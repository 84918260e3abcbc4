"""A study as it was entered: what the record stores, and what becomes a link."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ppcore.measures import Measure
from ppcore.models.study import (
    PREREGISTERED,
    PUBLISHED,
    UNPUBLISHED,
    Study,
    check_inflation,
    check_publication,
    check_weight,
)
from ppcore.reported.arms import sharing_a_control
from ppcore.reported.conversion import Conversion
from ppcore.reported.converting import convert_result
from ppcore.reported.fields import FIELDS, RESULT_FIELDS, Cells, cleaned
from ppcore.reported.numbers import Convention, convention_of
from ppcore.reported.text import expanded

MAX_LABEL = 300
MAX_TEXT = 20_000
MAX_RESULTS = 100


def check_text(text: str, name: str, limit: int = MAX_TEXT) -> None:
    if len(text) > limit:
        raise InputError(f"The {name} can have {limit:,} characters; got {len(text):,}.", name)
    if re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]", text):
        raise InputError(f"The {name} holds a character that is not text.", name)


def typed_result(typed: Mapping[str, str], convention: Convention | None = None) -> dict[str, str]:
    """Clean one result as it was typed, leaving out what is empty.

    >>> typed_result({"result": "t(38) = − 2,50", "n1": "20", "n2": "20"})["t"]
    '-2.50'
    """
    if unknown := [name for name in typed if name not in RESULT_FIELDS]:
        raise InputError(f"'{unknown[0][:40]}' is not part of a result.")
    convention = convention or convention_of(typed.values())
    cells = {name: cleaned(name, text, convention) for name, text in typed.items()}
    return expanded({name: text for name, text in cells.items() if text})


@dataclass(frozen=True)
class Entry:
    """One study. Several `results` are arms that share a control, or come from one sample.

    `exact` is false where counts should use the classical normal approximation. `rows_digest`
    identifies the participant rows that the result was computed from, and `lock` the locked prior
    that it was planned with. `characteristics` are what else is known of the study, as text.
    `publication` is empty until it is given, or settled by `with_publication`.

    An entry is checked when it is converted, not when it is made, so a stored one always reads.
    """

    label: str
    results: tuple[Cells, ...]
    year: int | None = None
    source: str = ""
    notes: str = ""
    tags: tuple[str, ...] = ()
    weight: float = 1.0
    inflation: float | None = None
    exact: bool = True
    sample_correlation: float | None = None
    rows_digest: str = ""
    lock: int | None = None
    characteristics: Mapping[str, str] = field(default_factory=dict)
    publication: str = ""

    def check(self) -> None:
        """Refuse what may not be written to a record."""
        if not self.label.strip():
            raise InputError("Give the study a label, such as its first author and year.", "study")
        check_text(self.label, "study", MAX_LABEL)
        check_text(self.source, "source")
        check_text(self.notes, "notes")
        check_text(", ".join(self.tags), "tags", MAX_LABEL)
        check_text(
            " ".join([*self.characteristics, *self.characteristics.values()]), "characteristics"
        )
        for cells in self.results:
            check_text(" ".join(cells.values()), "result")
        if not 1 <= len(self.results) <= MAX_RESULTS:
            raise InputError(f"A study has from 1 to {MAX_RESULTS} results.", "same_sample")
        if self.year is not None and not 1500 <= self.year <= 2200:
            raise InputError(f"The year must have four digits; got {self.year}.", "year")
        if self.sample_correlation is not None and not 0 <= self.sample_correlation <= 1:
            raise InputError("This correlation must be from 0 to 1.", "sample_correlation")
        check_weight(self.weight)
        if self.inflation is not None:
            check_inflation(self.inflation)
        if self.publication:
            check_publication(self.publication)

    def with_publication(self, usual: str = PUBLISHED) -> Self:
        """Settle where the study comes from. The lab's own, and a planned one, escape bias."""
        own = PREREGISTERED if self.lock else UNPUBLISHED if self.rows_digest else usual
        return self if self.publication else replace(self, publication=own)

    def as_json(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "results": tuple(stored["results"]), "tags": tuple(stored["tags"])})

    def convert(self, measure: Measure) -> Conversion:
        """Reduce the study to one result on the measure's analysis scale."""
        self.check()
        computed = bool(self.rows_digest)
        if len(self.results) == 1:
            return convert_result(self.results[0], measure, self.exact, computed)
        parts = [convert_result(cells, measure, False, computed) for cells in self.results]
        if self.sample_correlation is None:
            return sharing_a_control(self.results, parts, measure, self.exact)
        return _averaged(parts, self.sample_correlation)

    def study(self, measure: Measure) -> Study:
        return self.study_with(self.convert(measure))

    def study_with(self, result: Conversion) -> Study:
        """Return the study, given what its results were reduced to."""
        return Study(
            self.label,
            result.likelihood,
            self.weight,
            self.inflation,
            size=result.size,
            formula=result.curve,
            characteristics=self.characteristics,
            publication=self.with_publication().publication,
            implied_se=result.implied_se,
        )

    def has_results_of(self, other: "Entry") -> bool:
        """Say whether both have the same in every part that a conversion reads."""
        parts = ("results", "exact", "sample_correlation")
        return all(getattr(self, name) == getattr(other, name) for name in parts)

    def as_typed(self) -> list[str]:
        """Describe each result in the words and digits that were entered."""
        if self.rows_digest or "curve" in self.results[0]:  # its numbers were computed
            return [cells.get("typed", "A likelihood curve") for cells in self.results]
        return [
            "; ".join(
                f"{FIELDS[name].label}: {cells[name]}"
                for name in RESULT_FIELDS
                if name in cells and name != "curve"
            )
            for cells in self.results
        ]


def _averaged(given: list[Conversion], correlation: float) -> Conversion:
    if not (parts := [part for part in given if part.informative]):
        return given[0]
    ses = [part.normal.se for part in parts]
    variance = correlation * sum(ses) ** 2 + (1 - correlation) * sum(se**2 for se in ses)
    mean = sum(part.normal.estimate for part in parts) / len(parts)
    steps = [
        f"Result {number}: {part.normal.estimate:.3g} with SE {part.normal.se:.3g}. "
        + " ".join(part.steps)
        for number, part in enumerate(parts, 1)
    ]
    steps.append(f"They are averaged into one study, taking their correlation as {correlation:g}.")
    judged = ", judged" if any(part.judged for part in parts) else ""
    form = f"{len(parts)} results from one sample{judged}"
    return Conversion(
        Estimate(mean, math.sqrt(variance) / len(parts)),
        tuple(steps),
        form=form + ", estimated" * any("estimated" in part.form for part in parts),
        remarks=tuple(dict.fromkeys(remark for part in parts for remark in part.remarks)),
    )
