"""The outcome of converting a reported result."""

from collections.abc import Callable
from dataclasses import dataclass, field

from ppcore.likelihoods import Curve, Estimate


@dataclass(frozen=True)
class Conversion:
    """A result on the analysis scale, with the steps and assumptions that led there.

    `normal` is the classical estimate and SE. `curve` builds the exact likelihood, if one is used.
    `size` is as in `Study`.
    """

    normal: Estimate
    steps: tuple[str, ...] = ()
    curve: Callable[[], Curve] | None = field(default=None, compare=False)
    form: str = ""
    informative: bool = True
    size: float | None = None

    @property
    def likelihood(self) -> Estimate:
        return self.curve() if self.curve else self.normal

    @property
    def judged(self) -> bool:
        """Whether the uncertainty is the user's judgement and not the study's own."""
        return "judged" in self.form
