"""A grid of shaded cells."""

from collections.abc import Sequence
from functools import cache, partial

import altair as alt
import numpy as np
import pandas as pd

from ppcore.measures import Measure
from ppcore.numerics import Array
from ppcore.simulation.grid import Cell
from ui.charts import BLUE, ORANGE, Figure, Spec, Window, as_numbers, encoding
from ui.charts.encoding import effect_axis, table
from ui.text import terms


def joint_plot(
    mus: Array, taus: Array, density: Array, point: tuple[float, float], measure: Measure
) -> Figure:
    """Shade the posterior of (μ, τ) between the given edges, and mark the REML `point`."""
    edges = measure.scale.to_display(mus)
    i, j = np.nonzero(density > 0.01)
    tables = {
        "cells": pd.DataFrame(
            {
                "low": edges[i],
                "high": edges[i + 1],
                "tau": taus[j],
                "next": taus[j + 1],
                "density": density[i, j],
            }
        ),
        "point": pd.DataFrame({"low": measure.scale.to_display([point[0]]), "tau": point[1]}),
    }
    ticks = Window.holding(edges, measure).ticks()

    def numbers() -> pd.DataFrame:
        cells = tables["cells"][["low", "tau", "density"]]
        return as_numbers(cells.set_axis([terms.AVERAGE, terms.TAU, "Density over peak"], axis=1))

    description = "The joint posterior of the average effect and τ."
    return Figure(_layout(measure), tables, description, 320, ticks, numbers)


@cache
def _layout(measure: Measure) -> Spec:
    place = (
        alt.X("tau:Q", title=terms.TAU, axis=alt.Axis(tickCount=6)),
        effect_axis(alt.Y, "low", measure),
    )
    shade = alt.Opacity("density:Q", scale=alt.Scale(domain=[0, 1], range=[0, 1]), legend=None)
    tooltip = [alt.Tooltip("density:Q", title="Density, against the peak", format=".0%")]
    point = table("point").encode(*place)
    return encoding.layout(
        table("cells")
        .mark_rect(color=BLUE)
        .encode(*place, alt.X2("next"), alt.Y2("high"), shade, tooltip=tooltip),
        point.mark_point(shape="diamond", filled=True, size=150, color=ORANGE, opacity=1),
        point.mark_text(text="REML", color=ORANGE, dx=28, fontWeight="bold"),
    )


def cells_plot(
    cells: Sequence[Cell], metric: str, span: tuple[float, float], description: str
) -> Figure:
    """Shade one metric over true effects and participant SDs, on a scale that covers `span`."""
    frame = pd.DataFrame(cells, columns=["true_effect", "participant_sd", metric]).astype(float)
    digits = "{:.0%}" if metric in ("positive_rate", "coverage") else "{:z.3f}"
    reach = max(abs(span[0]), abs(span[1])) or 1
    frame = frame.dropna().assign(
        text=lambda f: f[metric].map(digits.format),
        shade=lambda f: f[metric].abs() / reach,
        negative=lambda f: f[metric] < 0,
    )
    listed = frame[["true_effect", "participant_sd", "text"]]
    numbers = partial(listed.set_axis, ["True effect", "Participants' SD", "Value"], axis=1)
    return Figure(_cells_layout(), {"cells": frame}, description, 300, numbers=numbers)


@cache
def _cells_layout() -> Spec:
    base = table("cells").encode(
        alt.X("true_effect:O", title="True effect", axis=alt.Axis(labelAngle=0)),
        alt.Y("participant_sd:O", title="Participants' SD", sort="descending"),
        tooltip=[alt.Tooltip("text:N", title="Value")],
    )
    colour = alt.when(alt.datum.negative).then(alt.value("#f5b459")).otherwise(alt.value("#6fb6ef"))
    shade = alt.Opacity("shade:Q", scale=alt.Scale(domain=[0, 1], range=[0, 1]), legend=None)
    # On white in both themes, so that one colour of text reads on every cell.
    return encoding.layout(
        base.mark_rect(color="white", stroke="#d5dae0"),
        base.mark_rect().encode(shade, color=colour),
        base.mark_text(color="#1c2733", fontSize=12).encode(text="text:N"),
    )
