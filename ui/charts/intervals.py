"""A few labelled intervals, one under another."""

from collections.abc import Mapping
from functools import cache

import altair as alt
import numpy as np
import pandas as pd

from ppcore.chain import Chain
from ppcore.measures import Measure
from ui.charts import BLUE, GREY, ORANGE, Figure, Spec, Window, encoding
from ui.charts.encoding import effect_axis, table
from ui.text import adjustment, terms
from ui.text.numbers import Shown, all_shown, shown, shown_alone


def interval_plot(
    rows: Mapping[str, Shown], measure: Measure, description: str, stressed: str = ""
) -> Figure:
    values = np.reshape([row[:3] for row in rows.values()], (-1, 3))
    window = Window.with_null(values, measure)
    intervals = pd.DataFrame(window.clip(values), columns=["value", "lower", "upper"]).assign(
        row=[f"{name}: {row}" for name, row in rows.items()],
        place=range(len(rows)),
        stressed=[name == stressed for name in rows],
        null=window.table(measure)["null"][0],
    )
    tables = {"window": window.table(measure), "intervals": intervals}
    return Figure(_layout(measure), tables, description, 70 + 52 * len(rows), window.ticks())


def steps_plot(chain: Chain) -> Figure | None:
    """Draw the average as reported, and after each of an adjusting rule's doubts."""
    if not (rows := all_shown(adjustment.steps(chain), chain.model)):
        return None
    description = "The average effect as each doubt is added. The last is the answer."
    return interval_plot(rows, chain.model.measure, description, list(rows)[-1])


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
            labelLimit=alt.ExprRef(f"{encoding.ROOM} - 20"),
            labelFontSize=13,
            maxExtent=0,
            minExtent=0,
        ),
    )
    null = table("intervals")  # a mark on each row, since one line would cross the labels
    colour = alt.when(alt.datum.stressed).then(alt.value(BLUE)).otherwise(alt.value(GREY))
    base = table("intervals").encode(
        row, color=colour, tooltip=[alt.Tooltip("row:N", title="Result")]
    )
    return encoding.layout(
        encoding.frame(alt.X, measure)[0],
        null.mark_tick(color=GREY, size=16, thickness=1.5).encode(
            row, effect_axis(alt.X, "null", measure)
        ),
        base.mark_rule(strokeWidth=3).encode(effect_axis(alt.X, "lower", measure), alt.X2("upper")),
        base.mark_circle(size=110, opacity=1).encode(effect_axis(alt.X, "value", measure)),
    )


def forest_plot(chain: Chain, places: range) -> Figure:
    """Draw studies alone and given all the studies, then the average and a new study's effect."""
    model, measure = chain.model, chain.model.measure
    rows = []
    for place in places:
        name = f"{place + 1}. {chain.studies[place].label}"
        rows.append(
            (name, terms.ALONE, shown_alone(chain.studies[place].likelihood, measure, chain.level))
        )
        if own := chain.shrinkage[place]:
            rows.append((name, terms.GIVEN_ALL, shown(own, model)))
    ends = {terms.AVERAGE: chain.effect, "Next study": chain.next_prior}
    rows += [
        (name, "All studies", shown(summary, model)) for name, summary in ends.items() if summary
    ]
    values = np.array([row[2][:3] for row in rows], dtype=float)
    window = Window.with_null(values, measure)
    intervals = pd.DataFrame(window.clip(values), columns=["value", "lower", "upper"]).assign(
        row=[row[0] for row in rows],
        kind=[row[1] for row in rows],
        text=[str(row[2]) for row in rows],
        place=range(len(rows)),
    )
    tables = {"window": window.table(measure), "intervals": intervals}
    return Figure(
        _forest_layout(measure),
        tables,
        "Each study alone, and given all the studies.",
        180 + 30 * len(places),
        window.ticks(),
        lambda: intervals[["row", "kind", "text"]].set_axis(["Study", "What", "Value"], axis=1),
    )


@cache
def _forest_layout(measure: Measure) -> Spec:
    kinds = [terms.ALONE, terms.GIVEN_ALL, "All studies"]
    base = table("intervals").encode(
        encoding.named_rows(),
        alt.YOffset("kind:N", scale=alt.Scale(domain=kinds, paddingOuter=0.6)),
        alt.Color(
            "kind:N",
            scale=alt.Scale(domain=kinds, range=[GREY, BLUE, ORANGE]),
            legend=encoding.LEGEND,
        ),
        tooltip=[
            alt.Tooltip("row:N", title="Study"),
            alt.Tooltip("kind:N", title="Shown"),
            alt.Tooltip("text:N", title="Value"),
        ],
    )
    return encoding.layout(
        *encoding.frame(alt.X, measure),
        base.mark_rule(strokeWidth=2).encode(effect_axis(alt.X, "lower", measure), alt.X2("upper")),
        base.mark_circle(size=45, opacity=1).encode(effect_axis(alt.X, "value", measure)),
    )
