"""A small picture of a chain, for the list of questions.

It is plain Vega-Lite, because importing Altair would delay the app's first page.
"""

import numpy as np
import pandas as pd

from ppcore.chain import Chain
from ppcore.numerics import evenly
from ui.charts import BLUE, GREY, Figure, Spec, Window
from ui.text.numbers import counted


def thumbnail(chain: Chain) -> Figure:
    measure, drawn = chain.model.measure, evenly(len(chain), 60)
    average = chain.model.display.to_display(chain.effects.table[drawn, 2:])
    window = Window.with_null(average[min(1, len(drawn) - 1) :], measure)
    if len(drawn) == 1:
        drawn, average = np.array([0, 1]), np.tile(average, (2, 1))
    band = pd.DataFrame(window.clip(average), columns=["value", "lower", "upper"])
    tables = {"window": window.table(measure), "band": band.assign(place=drawn)}
    description = f"How the average {measure.noun} settled over {counted(len(chain))}."
    return Figure(_layout(window), tables, description, 84)


def _layout(window: Window) -> Spec:
    def layer(table: str, mark: Spec, y: str, **others: Spec) -> Spec:
        scale = {"type": "log" if window.log else "linear", "domain": window[:2], "nice": False}
        height = {"field": y, "type": "quantitative", "axis": None, "scale": scale}
        return {"data": {"name": table}, "mark": mark, "encoding": {"y": height, **others}}

    x = {"field": "place", "type": "quantitative", "axis": None, "scale": {"nice": False}}
    area = {"type": "area", "color": BLUE, "opacity": 0.22}
    return {
        "layer": [
            layer("window", {"type": "rule", "color": GREY, "strokeDash": [3, 3]}, "null"),
            layer("band", area, "lower", x=x, y2={"field": "upper"}),
            layer("band", {"type": "line", "color": BLUE}, "value", x=x),
        ]
    }
