"""Numbers as they are printed: on the scale people read, with digits that the data support."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from numpy.typing import ArrayLike

from ppcore.distributions.scales import FISHER_Z, LOG, LOGIT
from ppcore.distributions.summaries import Summary
from ppcore.likelihoods import Estimate
from ppcore.measures import Measure
from ppcore.models.model import Model
from ppcore.models.passed import PassedPrior


class Shown(NamedTuple):
    """A value and its interval on the display scale. An open end is at the scale's own limit."""

    value: float
    lower: float
    upper: float
    measure: Measure | None = None

    @classmethod
    def of(cls, three: ArrayLike, measure: Measure) -> "Shown":
        """Show a value and its interval that are on the analysis scale."""
        value, lower, upper = measure.scale.to_display(three).tolist()
        return cls(value, lower, upper, measure)

    def parts(self) -> tuple[str, str, str]:
        digits = self._decimals()
        scale = self.measure and self.measure.scale

        def text(value: float) -> str:
            if scale is LOGIT:  # neither a rare event nor a common one may print as certain
                return number(value, _for_ratio(min(value, 1 - value), digits) or digits)
            return number(value, _for_ratio(value, digits) if scale is LOG else digits)

        value, lower, upper = map(text, self[:3])
        return value, lower, upper

    def __str__(self) -> str:
        value, lower, upper = self.parts()
        if math.isnan(self.value):
            return "–"
        if self.value == self.lower or self.value == self.upper:  # a curve that is flat on one side
            return f"at most {upper}" if self.value == self.lower else f"at least {lower}"
        return f"{value} [{lower}, {upper}]"

    def _decimals(self) -> int:
        """Give the interval's half-width two digits."""
        scale = self.measure and self.measure.scale
        sizes = [max(self.value - self.lower, self.upper - self.value)]
        sizes += [self.value] if scale is LOG else []
        ends = [abs(end) for end in self[1:3] if 0 < abs(end) < 1e60]
        size = min((size for size in sizes if 0 < size < 1e60), default=max(ends, default=1))
        return max(1 - math.floor(math.log10(size) + 1e-9), 3 if scale is FISHER_Z else 0)


def _for_ratio(value: float, decimals: int) -> int:
    """Keep a small ratio from printing as 0, and a large one from false precision."""
    if not 0 < value < 1e60:
        return 0
    first_digit = -math.floor(math.log10(value))
    return (
        max(decimals, first_digit + (first_digit > decimals), 0)
        if value < 100
        else max(decimals - 2, 0)
    )


def number(value: float, decimals: int) -> str:
    if math.isnan(value):
        return "–"
    if abs(value) > 1e60:
        return "∞" if value > 0 else "−∞"
    size = abs(value)
    if size and (size >= 1e9 or (decimals > 6 and size < 1e-4)):
        digits = decimals + math.floor(math.log10(size)) if size < 1 else 2
        return f"{value:.{min(max(digits, 1), 9)}e}".replace("-", "−")
    return f"{value:z,.{min(decimals, 12)}f}".replace("-", "−")


def shown(summary: Summary, model: Model) -> Shown:
    """Show a result by its median, which means the same on every scale."""
    value, lower, upper = model.display.to_display(summary[2:]).tolist()
    return Shown(value, lower, upper, model.measure)


def shown_alone(likelihood: Estimate, measure: Measure, level: float = 0.95) -> Shown:
    """Show what a study says by itself, with its confidence interval."""
    return Shown.of(likelihood.interval(level), measure)


def cell(summary: Summary | None, model: Model) -> str:
    return str(shown(summary, model)) if summary else "–"


def all_shown(results: Mapping[str, Summary | None], model: Model) -> dict[str, Shown]:
    """Show the results that are defined."""
    return {name: shown(summary, model) for name, summary in results.items() if summary}


def percent(chance: float) -> str:
    """Never round a probability to certainty."""
    if not 0.001 <= chance <= 0.999:
        return "over 99.9%" if chance > 0.5 else "under 0.1%"
    return f"{chance:.0%}" if 0.015 <= chance <= 0.985 else f"{chance:.1%}"


def level_text(level: float) -> str:
    return f"{100 * level:g}%"


def inflation_text(factor: float) -> str:
    return (
        f"SD × {factor:g}, variance × {factor**2:.4g}"
        if factor < 100
        else f"SD × {factor:g}, variance × {factor**2:,.0f}"
    )


def counted(count: int, one: str = "study", many: str = "studies") -> str:
    return f"{count:,} {one if count == 1 else many}"


def p_text(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"


def prior_shown(prior: PassedPrior, model: Model) -> Shown:
    return Shown.of(prior.prior.summaries(0.95)[0, 2:], model.measure)


def numbered(labels: Iterable[str]) -> list[str]:
    return [f"{place}. {label}" for place, label in enumerate(labels, 1)]


def first_few(lines: Sequence[str], most: int) -> list[str]:
    """Cut a list short, and say how much is left out."""
    return [*lines[:most], f"and {len(lines) - most:,} more"] if len(lines) > most else list(lines)
