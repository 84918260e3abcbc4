"""The Altair parts that charts share.

Building Altair objects is slow, so each layout is built once and then given fresh data.
"""

from typing import Any

import altair as alt

from ppcore.distributions.scales import LOG
from ppcore.measures import Measure
from ui.charts import GREY, Spec

# The room for a chart. Vega computes an expression again only if it names a signal that changed.
ROOM = "(containerSize()[0] + 0 * width)"
LEGEND = alt.Legend(
    title=None,
    orient="top",
    columns=alt.ExprRef(f"{ROOM} < 420 ? 1 : {ROOM} < 700 ? 2 : 3"),
    labelLimit=230,
    symbolStrokeWidth=3,
    symbolOpacity=1,
    symbolType="stroke",
    symbolSize=250,
)


def ticks(axis: str = "") -> alt.ExprRef:
    """Refer to a figure's `ticks`."""
    return alt.ExprRef(f"pluck(data('{axis}ticks'), 'at')")


def effect_axis(channel: type[alt.X] | type[alt.Y], field: str, measure: Measure) -> Any:
    log = measure.scale is LOG
    axis = alt.Axis(values=ticks(), format=",~g") if log else alt.Axis(tickCount=6)
    title = measure.noun.capitalize() + (" (log axis)" if log else "")
    scale = alt.Scale(
        type="log" if log else "linear", zero=alt.Undefined if log else False, nice=False
    )
    return channel(f"{field}:Q", title=title, scale=scale, axis=axis)


def named_rows() -> alt.Y:
    """One row for each name in `row`, ordered by `place`, with labels cut to suit the width."""
    limit = alt.ExprRef(f"max(90, min(230, {ROOM} * 0.3))")
    order = alt.EncodingSortField("place", op="min")
    return alt.Y("row:N", title=None, sort=order, axis=alt.Axis(labelLimit=limit))


def frame(channel: type[alt.X] | type[alt.Y], measure: Measure) -> list[alt.Chart]:
    """Return the layers that draw the table of a `Window`."""
    window = table("window")
    return [
        window.mark_rule(opacity=0).encode(effect_axis(channel, "end", measure)),
        window.mark_rule(color=GREY, strokeDash=[3, 3]).encode(
            effect_axis(channel, "null", measure)
        ),
    ]


def table(name: str) -> alt.Chart:
    return alt.Chart(alt.NamedData(name))


def layout(*layers: alt.Chart) -> Spec:
    spec = alt.layer(*layers).to_dict(validate=False)
    spec.pop("config", None)
    return spec
