"""A few labelled intervals, one under another."""

from collections.abc import Mapping
from functools import cache

import altair as alt
import numpy as np
import pandas as pd

from ppcore.measures import Measure
from ui import charts
from ui.charts import BLUE, GREY, Figure, Spec, Window, effect_axis, table
from ui.figures import Shown


def interval_plot(
    rows: Mapping[str, Shown], measure: Measure, description: str, stressed: str = ""
) -> Figure:
    values = np.reshape([row[:3] for row in rows.values()], (-1, 3))
    window = Window.holding(np.append(values, [measure.null] if measure.compares else []), measure)
    intervals = pd.DataFrame(window.clip(values), columns=["value", "lower", "upper"]).assign(
        row=[f"{name}: {row}" for name, row in rows.items()],
        place=range(len(rows)),
        stressed=[name == stressed for name in rows],
    )
    tables = {"window": window.table(measure), "intervals": intervals}
    return Figure(_layout(measure), tables, description, 70 + 52 * len(rows), window.ticks())


@cache
def _layout(measure: Measure) -> Spec:
    """Labels sit above their intervals, so that a narrow screen loses no room to them."""
    row = alt.Y(
        "row:N",
        title=None,
        sort=alt.EncodingSortField("place", op="min"),
        axis=alt.Axis(
            labelAlign="left",
            labelPadding=0,
            labelOffset=-17,
            labelLimit=alt.ExprRef("containerSize()[0] - 20"),
            labelFontSize=13,
            maxExtent=0,
            minExtent=0,
        ),
    )
    colour = alt.when(alt.datum.stressed).then(alt.value(BLUE)).otherwise(alt.value(GREY))
    base = table("intervals").encode(
        row, color=colour, tooltip=[alt.Tooltip("row:N", title="Result")]
    )
    return charts.layout(
        *charts.frame(alt.X, measure),
        base.mark_rule(strokeWidth=3).encode(effect_axis(alt.X, "lower", measure), alt.X2("upper")),
        base.mark_circle(size=110, opacity=1).encode(effect_axis(alt.X, "value", measure)),
    )
