"""The chain plot: each study alone, beside the accumulated band, ending with the next prior."""

from functools import cache, partial
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from ppcore.chain import Chain
from ppcore.measures import Measure
from ppcore.numerics import Array, evenly
from ui.charts import BLUE, GREEN, GREY, ORANGE, Figure, Spec, Window, encoding
from ui.charts.encoding import effect_axis, table
from ui.text.numbers import Shown, counted, level_text
from ui.text.terms import ALONE, AVERAGE, NEXT_PRIOR

MOST_NAMED = 25  # longer chains run left to right, by number
MOST_DRAWN = 300
SAVED = "Saved chain"
_COLOURS = {ALONE: GREY, AVERAGE: BLUE, NEXT_PRIOR: ORANGE, SAVED: GREEN}


def chain_plot(
    chain: Chain,
    saved: Chain | None = None,
    picked: int | None = None,
    truth: float | None = None,
    most_named: int = MOST_NAMED,
) -> Figure:
    """Draw `chain`, against `saved` if that differs. Mark the link `picked`, and any `truth`.

    Given itself as `saved`, it has the layout of a what-if, so that the first is as quick as any.
    """
    count, measure = len(chain), chain.model.measure
    named = count <= most_named
    drawn = np.union1d(evenly(count, MOST_DRAWN), [] if picked is None else [picked]).astype(int)
    intervals = [chain.studies[index].likelihood.interval(chain.level) for index in drawn]
    alone = measure.scale.to_display(np.reshape(intervals, (-1, 3)))
    average, following = _average(chain)[drawn], _following(chain)
    early = min(2, len(drawn) - 1) if count > 4 else 0
    reach = [alone if named else alone[:, 0], average[early:], following, np.array(truth, float)]
    if saved is not None:
        shared = drawn[drawn < len(saved)]  # a what-if can add a study at the end
        reach += [_average(saved)[shared][early:], _following(saved)]
    window = Window.with_null(np.concatenate([np.ravel(each) for each in reach]), measure)

    def rows(values: Array, places: Any, labels: list[str]) -> pd.DataFrame:
        value, lower, upper = window.clip(values).T
        return pd.DataFrame(
            {
                "place": places,
                "row": [
                    f"{p}. {text}" if p <= count else text
                    for p, text in zip(places, labels, strict=True)
                ],
                "value": value,
                "lower": lower,
                "upper": upper,
                "shape": np.where(
                    values[:, 0] == value, "square", np.where(values[:, 0] < value, "less", "more")
                ),
                "text": [str(Shown(v, low, high, measure)) for v, low, high in values.tolist()],
            }
        )

    studies = [chain.studies[index] for index in drawn]
    labels = [(f"(× {s.weight:g}) " if s.weight < 1 else "") + s.label for s in studies]
    end = [count + (1 if named else max(1, count // 30))], ["Next study"]
    tables = {
        "window": window.table(measure),
        "alone": rows(alone, drawn + 1, labels),
        "average": rows(average, drawn + 1, labels),
        "next": rows(following, *end),
    }
    tables["links"] = tables["alone"][["place", "row", "text"]].assign(
        average=tables["average"]["text"], picked=drawn == picked
    )
    if truth is not None:
        tables["truth"] = pd.DataFrame({"value": [truth]})
    if saved is not None:
        tables["saved"] = rows(_average(saved)[shared], shared + 1, labels[: len(shared)])
        tables["saved_next"] = rows(_following(saved), *end)
    if saved is chain:
        tables |= {name: tables[name][:0] for name in ("saved", "saved_next")}
    return Figure(
        _layout(measure, named, saved is not None, truth is not None),
        tables if named else _without_names(tables),
        f"The average {measure.noun} after each of {counted(count)}, and the prior for the next.",
        170 + (count + 1) * (46 if count <= 8 else 28) if named else 460,
        window.ticks(),
        partial(_numbers, tables),
        f"Medians with {level_text(chain.level)} credible intervals. Each study alone has its "
        f"{level_text(chain.level)} confidence interval.",
    )


def _without_names(tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """A browser is slow to read cells, and a long chain has its words in `links` alone."""
    long = ("alone", "average", "saved")
    return tables | {n: tables[n].drop(columns=["row", "text"]) for n in long if n in tables}


def _numbers(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    def column(*names: str) -> "pd.Series[str]":
        return pd.concat([tables[name].set_index("row")["text"] for name in names])

    columns = {ALONE: column("alone"), AVERAGE: column("average"), NEXT_PRIOR: column("next")}
    if len(tables.get("saved", ())):
        columns[SAVED] = column("saved", "saved_next")
    return pd.concat(columns, axis=1).rename_axis("Study").reset_index()


def _average(chain: Chain) -> Array:
    return chain.model.display.to_display(chain.effects.table[:, 2:])


def _following(chain: Chain) -> Array:
    return chain.model.display.to_display(
        [chain.next_prior[2:] if chain.next_prior else [np.nan] * 3]
    )


@cache
def _layout(measure: Measure, named: bool, with_saved: bool, with_truth: bool) -> Spec:
    across, across2 = (alt.X, alt.X2) if named else (alt.Y, alt.Y2)
    along: Any = alt.X(
        "place:Q",
        title="Study number",
        scale=alt.Scale(nice=False, padding=12, zero=False),
        axis=alt.Axis(grid=False, tickMinStep=1),
    )
    if named:
        along = encoding.named_rows()
    listed = "length(data('saved')) ? 4 : 3" if with_saved else "3"
    series = alt.ExprRef(f"slice({list(_COLOURS)}, 0, {listed})")
    colours = alt.Scale(domain=series, range=list(_COLOURS.values()))
    tooltip = [alt.Tooltip("row:N", title="Study"), alt.Tooltip("text:N", title="Value")]

    def layer(name: str, kind: str) -> alt.Chart:
        colour = alt.Color("kind:N", scale=colours, legend=encoding.LEGEND)
        return table(name).transform_calculate(kind=repr(kind)).encode(along, colour)

    def at(field: str) -> Any:
        return effect_axis(across, field, measure)

    span = at("lower"), across2("upper")
    in_order: dict[str, Any] = {"order": alt.Order("place:Q")}
    arrows = ["triangle-left", "triangle-right"] if named else ["triangle-down", "triangle-up"]
    shapes = alt.Scale(
        domain=["square", "circle", "less", "more"], range=["square", "circle", *arrows]
    )
    shape = alt.Shape("shape:N", scale=shapes, legend=None)
    nudge: dict[str, Any] = {"yOffset": -7} if named else {}
    shift: dict[str, Any] = (
        {"yOffset": 9, "y2Offset": 9} if named else {"xOffset": 7, "x2Offset": 7}
    )
    bar: dict[str, Any] = {"height": 1.5, **nudge} if named else {"width": 1, "opacity": 0.45}
    marker = table("links").encode(
        along,
        opacity=alt.when(alt.datum.picked).then(alt.value(0.14)).otherwise(alt.value(0.001)),
        tooltip=[
            tooltip[0],
            alt.Tooltip("text:N", title=ALONE),
            alt.Tooltip("average:N", title=AVERAGE),
        ],
    )
    layers = [
        *encoding.frame(across, measure),
        layer("average", AVERAGE)
        .mark_area(opacity=0.22, orient="horizontal" if named else "vertical")
        .encode(*span),
        layer("alone", ALONE).mark_bar(**bar).encode(*span),
        layer("alone", ALONE)
        .mark_point(filled=True, size=48 if named else 16, opacity=1, **nudge)
        .encode(at("value"), shape),
        layer("average", AVERAGE).mark_line(strokeWidth=2.5).encode(at("value"), **in_order),
    ]
    if named:
        layers += [
            layer("average", AVERAGE).mark_rule(strokeWidth=1.5, opacity=0.5).encode(*span),
            layer("average", AVERAGE)
            .transform_calculate(shape="replace(datum.shape, 'square', 'circle')")
            .mark_point(filled=True, size=50, opacity=1)
            .encode(at("value"), shape),
        ]
    if with_saved:
        dashed = layer("saved", SAVED).mark_line(strokeDash=[5, 3], strokeWidth=1.5)
        layers += [dashed.encode(at(field), **in_order) for field in ("value", "lower", "upper")]
        layers.append(
            layer("saved_next", SAVED)
            .mark_rule(strokeDash=[5, 3], strokeWidth=2, **shift)
            .encode(*span, tooltip=tooltip)
        )
    if with_truth:
        layers.append(table("truth").mark_rule(color=GREEN, strokeWidth=3).encode(at("value")))
    layers += [
        layer("next", NEXT_PRIOR).mark_rule(strokeWidth=4).encode(*span, tooltip=tooltip),
        layer("next", NEXT_PRIOR)
        .mark_point(shape="diamond", filled=True, size=190, opacity=1)
        .encode(at("value"), tooltip=tooltip),
        marker.mark_rule(color=GREY, strokeWidth=26 if named else 9),
    ]
    # Labelling each of a long chain's marks is slow, and no help beside its table of numbers.
    return encoding.layout(*layers) | ({} if named else {"config": {"aria": False}})
