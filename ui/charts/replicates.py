"""Histograms of a replicated statistic, each with the value that was observed."""

from functools import cache

import altair as alt
import numpy as np
import pandas as pd

from ppcore.numerics import Array
from ui.charts import BLUE, ORANGE, Figure, Spec, as_numbers, encoding
from ui.charts.encoding import table


def replicates_plot(
    replicated: Array, observed: float, statistic: str, height: int = 150
) -> Figure:
    low, high = np.quantile(replicated, [0.002, 0.998])
    low, high = min(low, observed), max(high, observed)
    pad = 0.04 * (high - low) or 0.5
    counts, edges = np.histogram(np.clip(replicated, low, high), 30, (low - pad, high + pad))
    tables = {
        "bars": pd.DataFrame({"start": edges[:-1], "stop": edges[1:], "count": counts}),
        "observed": pd.DataFrame({"value": [observed]}),
    }

    def numbers() -> pd.DataFrame:
        bars = tables["bars"].set_axis(["From", "To", "Replicates"], axis=1)
        holds = (bars["From"] <= observed) & (observed < bars["To"])
        return as_numbers(bars.assign(Observed=np.where(holds, observed, np.nan)))

    description = f"{statistic} in replicates, and as observed."
    return Figure(_layout(statistic), tables, description, height, numbers=numbers)


@cache
def _layout(statistic: str) -> Spec:
    def across(field: str) -> alt.X:
        scale = alt.Scale(zero=False, nice=False)
        return alt.X(f"{field}:Q", title=statistic, scale=scale, axis=alt.Axis(tickCount=5))

    bars = (
        table("bars")
        .mark_rect(color=BLUE, opacity=0.5)
        .encode(
            across("start"),
            alt.X2("stop"),
            alt.Y("count:Q", axis=None),
            alt.Y2(datum=0),
            tooltip=[alt.Tooltip("count:Q", title="Replicates")],
        )
    )
    observed = table("observed").encode(
        across("value"), tooltip=[alt.Tooltip("value:Q", title="Observed", format=".4~g")]
    )
    return encoding.layout(
        bars,
        observed.mark_rule(color=ORANGE, strokeWidth=3),
        observed.mark_text(text="observed", color=ORANGE, y=0, dy=-7),
    )
