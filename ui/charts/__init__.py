"""Charts. Each takes computed numbers and returns a `Figure`; none fits or displays anything."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ppcore.distributions.scales import LOG
from ppcore.measures import Measure
from ppcore.numerics import Array

# After Okabe and Ito's palette for colour-blind readers, in tones that suit both themes.
BLUE, ORANGE, GREY, GREEN, PURPLE = "#2f86c9", "#d97e00", "#858c96", "#0f9f77", "#c770a0"
PALETTE = (BLUE, ORANGE, GREEN, PURPLE, "#d5501e", "#6fb6df", GREY)
DASHES = ((1, 0), (7, 3), (2, 2), (10, 3, 2, 3), (4, 4), (12, 4), (1, 4))
_UNSEEN = {"mark": {"type": "rule", "opacity": 0, "aria": False}, "encoding": {}}

type Spec = dict[str, Any]
type Ticks = list[float] | None


class Figure(NamedTuple):
    """A Vega-Lite layout, its named tables, and a description for those who cannot see it.

    `numbers` gives what is drawn as a table. It is None if they are printed on or beside the chart.
    `ticks` are those of a log axis, or those of each by its channel's name.
    `footnote` goes under a downloaded figure, to say what the page around it would have.
    """

    layout: Spec
    tables: dict[str, pd.DataFrame]
    description: str
    height: int
    ticks: Ticks | Mapping[str, Ticks] = None
    numbers: Callable[[], pd.DataFrame] | None = None
    footnote: str = ""

    def for_a_hall(self, height: int = 480) -> "Figure":
        """Return the figure with text that reads from the back of a room."""
        sizes = {"labelFontSize": 17, "titleFontSize": 18}
        return self._replace(
            layout=self.layout | {"config": {"axis": sizes, "legend": sizes}}, height=height
        )

    def spec(self) -> Spec:
        """Whatever a slider moves is in the tables: a browser builds any other change afresh."""
        by_axis = self.ticks if isinstance(self.ticks, Mapping) else {"": self.ticks}
        ticks = {
            f"{axis}ticks": pd.DataFrame({"at": at}, dtype=float)
            for axis, at in by_axis.items()
            if at is not None
        }
        # Vega-Lite drops a table that no layer draws.
        unseen = [{"data": {"name": name}, **_UNSEEN} for name in ticks]
        return self.layout | {
            "datasets": self.tables | ticks,
            "layer": [*unseen, *self.layout["layer"]],
            "height": self.height,
            "padding": {"left": 5, "right": 3, "top": 3, "bottom": 6},
        }


class Window(NamedTuple):
    """The stretch of the display scale that a chart shows."""

    low: float
    high: float
    log: bool

    @classmethod
    def holding(cls, values: Array, measure: Measure, margin: float = 0.06) -> "Window":
        scale, log = measure.scale, measure.scale is LOG
        values = np.asarray(values, dtype=float).ravel()
        values = values[(values > max(scale.low + 1e-30, -1e60)) & (values < min(scale.high, 1e60))]
        places = np.log(values) if log else values
        low, high = (places.min(), places.max()) if len(places) else (0, 0)
        pad = margin * (high - low) or 1
        low, high = np.exp([low - pad, high + pad]) if log else (low - pad, high + pad)
        return cls(max(float(low), scale.low), min(float(high), scale.high), log)

    @classmethod
    def with_null(cls, values: Array, measure: Measure) -> "Window":
        """Hold the values and, if the measure has one, the value of no effect."""
        return cls.holding(np.append(values, [measure.null] if measure.compares else []), measure)

    def clip(self, values: Array) -> Array:
        return np.clip(values, self.low, self.high)

    def points(self, count: int) -> Array:
        return (np.geomspace if self.log else np.linspace)(self.low, self.high, count + 2)[1:-1]

    def ticks(self) -> Ticks:
        """Return round values for a log axis, where Vega's own would crowd."""
        if not self.log:
            return None
        first, last = math.floor(math.log10(self.low)), math.ceil(math.log10(self.high))
        for steps in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
            round_values = [
                float(f"{s}e{power}") for power in range(first, last + 1) for s in steps
            ]
            inside = [value for value in round_values if self.low <= value <= self.high]
            if len(inside) <= 7:
                break
        if len(inside) < 3:
            digits = 2 - math.floor(math.log10(1 - self.low / self.high) + 0.5)
            return sorted({float(f"{value:.{digits}g}") for value in self.points(4)})
        return inside[:: len(inside) // 8 + 1]

    def table(self, measure: Measure) -> pd.DataFrame:
        """The window's ends, which fix a chart's axis, and the null value if it is in view."""
        null = measure.null if measure.compares and self.low < measure.null < self.high else np.nan
        return pd.DataFrame({"end": [self.low, self.high], "null": [null, np.nan]})


def as_numbers(columns: pd.DataFrame) -> pd.DataFrame:
    """Return a chart's table for reading, with four significant digits."""
    return columns.map(lambda cell: float(f"{cell:.4g}") if isinstance(cell, float) else cell)
