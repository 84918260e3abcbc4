"""What to simulate. The defaults are the paper's."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from ppcore.errors import InputError
from ppcore.models.study import check_inflation

MAX_DATASETS = 300_000
MAX_PEOPLE = 50_000_000  # over all data sets
METHODS = {
    "anova": "ANOVA",
    "glmm": "GLMM",
    "bglmm": "Bayesian GLMM",
    "pp": "Posterior passing",
    "meta_bglmm": "All data pooled",
}
EXTRA_METHODS = {
    "pp_random": "Passing with random effects",
    "pp_joint": "Passing all coefficients",
    "pp_robust": "Passing with the robust rule",
}
EACH_STUDY = ("anova", "glmm", "bglmm")  # the other methods give one result for a literature
PASSING_RULES = {"pp": "normal", "pp_random": "random-effects", "pp_robust": "robust"}


@dataclass(frozen=True)
class Setup:
    """Effects and SDs are in log odds.

    `tau` is the SD of the effect between studies. `bias` is the chance that a
    study goes unpublished unless its ANOVA finds a positive effect. `extras` adds `EXTRA_METHODS`.
    """

    effects: tuple[float, ...] = (0, 0.5, 1, 1.5, 2)
    participant_sds: tuple[float, ...] = (0, 0.25, 0.5, 0.75, 1)
    repeats: int = 20
    studies: int = 60
    participants: int = 80
    trials: int = 25
    population: int = 1_000_000
    tau: float = 0.0
    bias: float = 0.0
    inflation: float = 1.0
    extras: bool = False
    seed: int = 1

    def __post_init__(self) -> None:
        check_inflation(self.inflation)
        ranges = (
            ("Each effect", self.effects, -4, 4),
            ("Each participant SD", self.participant_sds, 0, 3),
            (
                "The number of effects and of SDs",
                (len(self.effects), len(self.participant_sds)),
                1,
                12,
            ),
            ("Repeats", [self.repeats], 1, MAX_DATASETS),
            ("Studies", [self.studies], 1, 1000),
            ("Participants", [self.participants], 8, 2000),
            ("Trials", [self.trials], 2, 1000),
            ("The population", [self.population], self.participants, 10_000_000),
            ("The between-study SD", [self.tau], 0, 2),
            ("Publication bias", [self.bias], 0, 0.99),
            ("The seed", [self.seed], 0, 2**63),
            ("The number of data sets", [self.datasets], 1, MAX_DATASETS),
            ("Data sets × participants", [self.datasets * self.participants], 1, MAX_PEOPLE),
        )
        for name, values, low, high in ranges:
            if wrong := [value for value in values if not low <= value <= high]:
                raise InputError(f"{name} must be from {low:,} to {high:,}; got {wrong[0]:,}.")
        if self.participants % 4:
            raise InputError("Participants must divide evenly among the four groups.")

    @property
    def datasets(self) -> int:
        return len(self.effects) * len(self.participant_sds) * self.repeats * self.studies

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        values: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()
        }
        return cls(**values)
