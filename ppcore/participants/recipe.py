"""A recipe says which columns play which part, so that the next file can be read the same way."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

from ppcore.errors import InputError
from ppcore.reported.numbers import DecimalMark

FAMILIES = ("normal", "binomial", "poisson")
COMPARISONS = ("=", "!=", ">=", "<=", ">", "<")


class Filter(NamedTuple):
    """Keep the rows whose column compares so. `=` and `!=` take any of several values."""

    column: str
    comparison: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.column} {self.comparison} {' or '.join(self.values)}"


class Factor(NamedTuple):
    """A column of the effect. With no `control`, its values are numbers and give a slope."""

    column: str
    control: str = ""
    treatment: str = ""


@dataclass(frozen=True)
class Recipe:
    """Several `outcome` columns are averaged, with those in `reverse` flipped within `scale`.

    `size` holds the trials of a binomial outcome, or the exposure of a Poisson one. `baseline` is
    the control measurement when both sit in one row. No `effect` means one sample, compared with
    `reference`; two factors mean their interaction. Unless `independent`, a column that is named
    like a participant's id is used as one. Ids can restart in each value of a column; `same_ids`
    says that one id in several files is one person. `flip` reverses the effect.
    """

    outcome: tuple[str, ...]
    family: str = "normal"
    effect: tuple[Factor, ...] = ()
    covariates: tuple[str, ...] = ()
    participant: str = ""
    item: str = ""
    independent: bool = False
    ids_restart_in: str = ""
    same_ids: bool = False
    size: str = ""
    success: str = ""
    baseline: str = ""
    reference: float | None = None
    reverse: tuple[str, ...] = ()
    scale: tuple[float, float] | None = None
    log: bool = False
    filters: tuple[Filter, ...] = ()
    missing: tuple[str, ...] = ()
    by: str = ""
    decimal: DecimalMark | None = None
    convert: bool = False
    flip: bool = False

    def __post_init__(self) -> None:
        normal = self.family == "normal"
        parts = [
            *self.outcome,
            *(factor.column for factor in self.effect),
            self.size,
            self.baseline,
        ]
        parts = [name.casefold() for name in (*parts, self.participant, self.item, self.by) if name]
        rules = (
            (self.outcome, "Choose the outcome column."),
            (self.family in FAMILIES, f"The family must be one of: {', '.join(FAMILIES)}."),
            (len(self.effect) + bool(self.baseline) <= 2, "An interaction has two factors."),
            (len(set(parts)) == len(parts), "A column can play only one part."),
            (not set(self.covariates) & {*self.outcome}, "The outcome cannot be a covariate."),
            (
                normal or not (self.log or self.outcome[1:]),
                "Only a measured outcome can be averaged or logged.",
            ),
            (
                not (normal and self.size),
                "Trials belong to a binomial outcome, and exposure to a Poisson one.",
            ),
            (
                not (self.baseline and self.outcome[1:]),
                "A baseline column needs a single outcome column.",
            ),
            (set(self.reverse) <= set(self.outcome), "Reversed items must be among the outcome's."),
            (
                self.scale or not self.reverse,
                "To reverse an item, give the scale's lowest and highest value.",
            ),
            (
                not self.scale or self.scale[0] < self.scale[1],
                "The scale's lowest value must be below its highest.",
            ),
            (
                all(each.comparison in COMPARISONS and each.values for each in self.filters),
                f"A filter needs one of {' '.join(COMPARISONS)} and a value.",
            ),
        )
        for holds, message in rules:
            if not holds:
                raise InputError(message)

    @property
    def columns(self) -> set[str]:
        """The columns that a file needs."""
        singles = (
            self.participant,
            self.item,
            self.size,
            self.baseline,
            self.by,
            self.ids_restart_in,
        )
        parts = [each.column for each in self.effect] + [each.column for each in self.filters]
        return {*self.outcome, *self.covariates, *singles, *parts} - {""}

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        values: dict[str, Any] = {
            n: tuple(v) if isinstance(v, list) else v for n, v in stored.items()
        }
        values["effect"] = tuple(Factor(*each) for each in values["effect"])
        values["filters"] = tuple(Filter(c, how, tuple(v)) for c, how, v in values["filters"])
        return cls(**values)
