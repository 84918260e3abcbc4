"""When a planned study counts as a success."""

from dataclasses import dataclass

from scipy.special import ndtri

from ppcore.errors import InputError

LEAST_ALPHA, MOST_ALPHA = 0.0001, 0.4


@dataclass(frozen=True)
class Criterion:
    """A test at level `alpha`. With two `sides`, success is still in one stated direction."""

    alpha: float = 0.05
    sides: int = 2

    def __post_init__(self) -> None:
        if not LEAST_ALPHA <= self.alpha <= MOST_ALPHA:
            raise InputError(
                f"Alpha must be from {LEAST_ALPHA:g} to {MOST_ALPHA:g}; got {self.alpha:g}."
            )
        if self.sides not in (1, 2):
            raise InputError(f"A test has 1 or 2 sides; got {self.sides}.")

    @property
    def tail(self) -> float:
        """The share of alpha that lies in the direction of success."""
        return self.alpha / self.sides

    @property
    def critical_z(self) -> float:
        return -float(ndtri(self.tail))


USUAL = Criterion()
