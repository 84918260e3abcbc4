"""A recipe says which columns play which part, so that the next file can be read the same way."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple, Self

from ppcore.errors import InputError
from ppcore.reported.numbers import DecimalMark

FAMILIES = ("normal", "binomial", "poisson")
COMPARISONS = ("=", "!=", ">=", "<=", ">", "<")
_OCCASIONAL = ("frequency", "unweighted", "real", "paired", "left_out")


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

    `frequency` says how many cases a row stands for, and `unweighted` that each counts once.
    `missing` codes mean no answer, and `real` values only look like such codes; either may be
    written COLUMN=VALUE. `paired` and `left_out` are what `prepare` found: whether people were in
    several conditions, and the columns of any filters that picked people and so were not kept.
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
    frequency: str = ""
    unweighted: bool = False
    real: tuple[str, ...] = ()
    paired: bool | None = None
    left_out: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        normal = self.family == "normal"
        parts = [
            *self.outcome,
            *(factor.column for factor in self.effect),
            self.size,
            self.baseline,
            self.frequency,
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
    def modelled(self) -> set[str]:
        """The columns that have a part in the model."""
        singles = self.participant, self.item, self.size, self.baseline, self.by, self.frequency
        factors = [each.column for each in self.effect]
        return {*self.outcome, *self.covariates, *singles, *factors} - {""}

    @property
    def columns(self) -> set[str]:
        """The columns that a file needs."""
        return self.modelled | {self.ids_restart_in, *(each.column for each in self.filters)} - {""}

    def check_all_used(self) -> None:
        """Refuse a part that the rest of the recipe would pass over."""
        for message, _ in self._idle_parts():
            raise InputError(message)

    def to_follow(self) -> Self:
        """Return a saved recipe as it applies to the next file, where pairing must be no surprise.

        It may hold parts that changed nothing when it was saved, and those are left out.
        """
        mended = {name: part for _, each in self._idle_parts() for name, part in each.items()}
        return replace(self, paired=bool(self.paired), **mended)

    def _idle_parts(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield what is wrong with each part that changes nothing, and the recipe without it."""
        normal = self.family == "normal"
        if self.reference is not None and (self.effect or self.baseline or not normal):
            why = (
                "A reference value is only for the mean of one sample, with nothing else compared."
            )
            yield why, {"reference": None}
        if self.success and normal:
            yield "A value that counts as a success is not for a measured outcome.", {"success": ""}
        if self.scale and not normal:
            why = "A scale and reversed items are only for a measured outcome."
            yield why, {"scale": None, "reverse": ()}
        if self.independent and self.participant:
            why = "Name the participant, or say that every row is a different person, not both."
            yield why, {"independent": False}
        if self.independent and not self.participant and (self.ids_restart_in or self.same_ids):
            why = "If every row is a different person, there are no ids to restart or to match."
            yield why, {"ids_restart_in": "", "same_ids": False}
        elif self.ids_restart_in and self.same_ids:
            why = "Say that the ids restart, or that one id is always one person, not both."
            yield why, {"same_ids": False}
        if self.frequency and self.unweighted:
            why = "Name a frequency column, or say that each row counts once, not both."
            yield why, {"unweighted": False}
        taken = {name.casefold() for name in (self.by, *(each.column for each in self.effect))}
        if twice := [name for name in self.covariates if name.casefold() in taken]:
            why = f"'{twice[0]}' is compared or splits the studies, so it cannot be a covariate."
            yield why, {"covariates": tuple(n for n in self.covariates if n not in twice)}
        if any(each.comparison[0] in "<>" and each.values[1:] for each in self.filters):
            first = [
                f._replace(values=f.values[:1]) if f[1][0] in "<>" else f for f in self.filters
            ]
            yield "A filter with < or > takes one number.", {"filters": tuple(first)}

    def as_json(self) -> dict[str, Any]:
        """Parts that few recipes have are written only where they are set."""
        defaults = {each.name: each.default for each in fields(self) if each.name in _OCCASIONAL}
        return {n: v for n, v in asdict(self).items() if n not in defaults or v != defaults[n]}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        values: dict[str, Any] = {
            n: tuple(v) if isinstance(v, list) else v for n, v in stored.items()
        }
        values["effect"] = tuple(Factor(*each) for each in values["effect"])
        values["filters"] = tuple(Filter(c, how, tuple(v)) for c, how, v in values["filters"])
        return cls(**values)


class OpenQuestionError(InputError):
    """The data could be read in more than one way. Each of `answers` is a recipe for one."""

    def __init__(self, message: str, field: str, answers: Mapping[str, Recipe]) -> None:
        super().__init__(message, field)
        self.answers = answers
