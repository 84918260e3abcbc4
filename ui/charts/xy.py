"""Lines, bands, points and segments on two axes: the plot behind most checks."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import altair as alt
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ppcore.distributions.scales import LOG
from ppcore.measures import Measure
from ppcore.numerics import evenly
from ui import charts
from ui.charts import GREY, Figure, Spec, Ticks, Window, as_numbers, encoding
from ui.charts.encoding import table

_MOST_POINTS = 400  # in one line or band

_LISTED = ("large", "point", "segment", "band", "line", "faint")


class Axis(NamedTuple):
    """`mark` is a value to rule across the chart."""

    title: str
    log: bool = False
    format: str = ",.4~g"
    mark: float | None = None
    reverse: bool = False
    whole: bool = False

    @classmethod
    def of(cls, measure: Measure, title: str = "") -> "Axis":
        """An axis for values on a measure's display scale."""
        null = measure.null if measure.compares else None
        return cls(title or measure.noun.capitalize(), measure.scale is LOG, mark=null)


class XYPlot:
    """Collects named series. Names set the colours and the legend, in order of first use."""

    def __init__(self, x: Axis, y: Axis, description: str, height: int = 320) -> None:
        self._x, self._y, self._description, self._height = x, y, description, height
        self._parts: dict[str, list[pd.DataFrame]] = {}
        self._colours: dict[str, str] = {}
        self._limits = -np.inf, np.inf

    def _add(
        self,
        kind: str,
        name: str,
        colour: str | None,
        columns: Mapping[str, Any],
        thin: bool = False,
    ) -> "XYPlot":
        unused = (each for each in charts.PALETTE if each not in self._colours.values())
        self._colours.setdefault(name, colour or next(unused, GREY))
        frame = pd.DataFrame(columns)
        if thin and len(frame) > _MOST_POINTS:
            frame = frame.iloc[evenly(len(frame), _MOST_POINTS)]
        parts = self._parts.setdefault(kind, [])
        parts.append(frame.assign(series=name, part=len(parts), place=range(len(frame))))
        return self

    def line(
        self, name: str, x: ArrayLike, y: ArrayLike, colour: str | None = None, faint: bool = False
    ) -> "XYPlot":
        return self._add("faint" if faint else "line", name, colour, {"x": x, "y": y}, thin=True)

    def band(
        self, name: str, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str | None = None
    ) -> "XYPlot":
        return self._add("band", name, colour, {"x": x, "y": low, "y2": high}, thin=True)

    def points(
        self,
        name: str,
        x: ArrayLike,
        y: ArrayLike,
        labels: Any = "",
        colour: str | None = None,
        large: bool = False,
    ) -> "XYPlot":
        columns = {"x": np.atleast_1d(x), "y": y, "label": labels}
        return self._add("large" if large else "point", name, colour, columns)

    def segments(
        self, name: str, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str | None = None
    ) -> "XYPlot":
        return self._add("segment", name, colour, {"x": np.atleast_1d(x), "y": low, "y2": high})

    def spanning(self, x: ArrayLike, y: ArrayLike) -> "XYPlot":
        """Stretch the axes to hold these points, which are not drawn."""
        self._parts["span"] = [pd.DataFrame({"x": x, "y": y, "series": next(iter(self._colours))})]
        return self

    def cut_off(self, low: float, high: float) -> "XYPlot":
        """Draw segments only between these heights. Their numbers stay whole."""
        self._limits = low, high
        return self

    def figure(self) -> Figure:
        tables = {kind: pd.concat(parts, ignore_index=True) for kind, parts in self._parts.items()}
        if "segment" in tables:
            tables["segment"][["y", "y2"]] = tables["segment"][["y", "y2"]].clip(*self._limits)
        ticks: dict[str, Ticks] = {}
        for name, axis in (("x", self._x), ("y", self._y)):
            columns = [
                frame[c] for frame in tables.values() for c in (name, f"{name}2") if c in frame
            ]
            values = np.append(np.concatenate(columns), axis.mark or []).astype(float)
            ticks[name] = [] if axis.log else None
            if axis.log and len(values := values[(values > 0) & (values < 1e60)]):
                window = Window(values.min() / 1.001, values.max() * 1.001, True)
                ticks[name] = window.ticks() if np.ptp(values) else [float(values[0])]
        x, y = (a._replace(mark=None if a.mark is None else 0) for a in (self._x, self._y))
        layout = _layout(x, y, tuple(sorted(tables)), tuple(self._colours.items()))
        tables["marks"] = pd.DataFrame({"x": [self._x.mark], "y": [self._y.mark]}, dtype=float)
        return Figure(layout, tables, self._description, self._height, ticks, self._numbers)

    def _numbers(self) -> pd.DataFrame:
        """A band or a segment has two ends, and neither is the value of the line within it."""
        y, ends = self._y.title, {"y": "low", "y2": "high"}
        drawn = [
            part.rename(columns=ends) if "y2" in part else part
            for kind in _LISTED
            for part in self._parts.get(kind, [])
        ]
        names = {"series": "What", "label": "Which", "x": self._x.title, "y": y}
        names |= {"low": f"{y}, lower end", "high": f"{y}, upper end"}
        return as_numbers(pd.concat(drawn).filter(list(names)).rename(columns=names))


def _channel(channel: Any, field: str, axis: Axis) -> Any:
    scale = alt.Scale(
        type="log" if axis.log else "linear",
        zero=alt.Undefined if axis.log else False,
        nice=False,
        padding=8,
        reverse=axis.reverse,
    )
    ticks: dict[str, Any] = (
        {"values": encoding.ticks(channel.__name__.lower())} if axis.log else {"tickCount": 6}
    )
    ticks |= {"tickMinStep": 1} if axis.whole else {}
    return channel(
        f"{field}:Q", title=axis.title, scale=scale, axis=alt.Axis(format=axis.format, **ticks)
    )


@lru_cache(maxsize=256)
def _layout(x: Axis, y: Axis, kinds: tuple[str, ...], colours: tuple[tuple[str, str], ...]) -> Spec:
    names = [name for name, _ in colours]
    legend = encoding.LEGEND if len(names) > 1 else None
    colour = alt.Color(
        "series:N", scale=alt.Scale(domain=names, range=[c for _, c in colours]), legend=legend
    )
    values = [
        alt.Tooltip(f"{f}:Q", title=a.title, format=a.format) for f, a in (("x", x), ("y", y))
    ]

    def base(kind: str) -> alt.Chart:
        first = "label:N" if kind in ("point", "large") else "series:N"
        return table(kind).encode(
            _channel(alt.X, "x", x),
            _channel(alt.Y, "y", y),
            colour,
            tooltip=[alt.Tooltip(first, title="What"), *values],
        )

    path = alt.Detail("part:N"), alt.Order("place:Q")
    dashes = alt.StrokeDash(
        "part:N", scale=alt.Scale(range=[list(d) for d in charts.DASHES]), legend=None
    )
    marks = {
        "span": base("span").mark_rule(opacity=0, strokeWidth=0),
        "band": base("band").mark_area(opacity=0.2).encode(alt.Y2("y2"), path[0]),
        "segment": base("segment").mark_rule(strokeWidth=3, opacity=0.45).encode(alt.Y2("y2")),
        "faint": base("faint").mark_line(strokeWidth=1, opacity=0.35).encode(*path),
        "line": base("line").mark_line(strokeWidth=2.4).encode(*path, dashes),
        "point": base("point").mark_circle(size=34, opacity=0.75),
        "large": base("large").mark_point(shape="diamond", filled=True, size=150, opacity=1),
    }
    one_row = table("marks").mark_rule(color=GREY, strokeDash=[3, 3])
    rules = [
        one_row.encode(_channel(channel, channel.__name__.lower(), axis))
        for channel, axis in ((alt.X, x), (alt.Y, y))
        if axis.mark is not None
    ]
    return encoding.layout(*rules, *(chart for kind, chart in marks.items() if kind in kinds))
