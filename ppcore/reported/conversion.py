"""The outcome of converting a reported result: the likelihood that the record stores."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from ppcore.likelihoods import Estimate
from ppcore.likelihoods.formulas import FLAT, Formula

_SAME = 1e-6  # in SEs


@dataclass(frozen=True)
class Conversion:
    """A result on the analysis scale, with the steps and assumptions that led there.

    `normal` is the classical estimate and SE. `curve` is the exact likelihood, if one is used.
    `size` and `implied_se` are as in `Study`. `remarks` are the steps that nobody should miss,
    worded alike for every study. `alternative` is the result that the other answer to `prefer`
    would start from.
    """

    normal: Estimate
    steps: tuple[str, ...] = ()
    curve: Formula | None = None
    form: str = ""
    size: float | None = None
    remarks: tuple[str, ...] = ()
    alternative: Estimate | None = None
    implied_se: float | None = None

    @property
    def likelihood(self) -> Estimate:
        return self.curve.curve(self.normal) if self.curve else self.normal

    @property
    def informative(self) -> bool:
        return self.curve is None or self.curve.family != FLAT.family

    @property
    def judged(self) -> bool:
        """Whether the uncertainty is the user's judgement and not the study's own."""
        return "judged" in self.form

    def remarking(self, remark: str, *details: str) -> Self:
        return replace(self, steps=(*self.steps, remark, *details), remarks=(*self.remarks, remark))

    def approximated(self) -> Self:
        """Drop an exact curve, and the first step, which describes it."""
        exact = self.curve and self.informative
        return replace(self, steps=self.steps[1:], curve=None) if exact else self

    def agrees_with(self, other: "Conversion") -> bool:
        """Say whether both give a chain the same likelihood."""
        if not (self.informative or other.informative):
            return True
        ours, theirs = self.normal, other.normal
        gap = math.hypot(ours.estimate - theirs.estimate, ours.se - theirs.se)
        return self.curve == other.curve and gap <= _SAME * ours.se

    def as_json(self) -> dict[str, Any]:
        """Return the likelihood, without the explanation."""
        return {
            "estimate": self.normal.estimate,
            "se": self.normal.se,
            "curve": self.curve and self.curve._asdict(),
            "form": self.form,
            "size": self.size,
            "implied_se": self.implied_se,
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        curve = stored["curve"]
        return cls(
            Estimate(stored["estimate"], stored["se"]),
            curve=curve and Formula(curve["family"], tuple(curve["numbers"]), curve["mirrored"]),
            form=str(stored["form"]),
            size=stored["size"] and float(stored["size"]),
            implied_se=stored["implied_se"] and float(stored["implied_se"]),
        )
