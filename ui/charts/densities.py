"""Curves over the effect: a link's prior, likelihood and posterior, or priors fitted to draws."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import altair as alt
import numpy as np
import pandas as pd

from ppcore.chain import Chain
from ppcore.distributions import Distribution
from ppcore.distributions.families import Family
from ppcore.distributions.tabulated import Tabulated
from ppcore.measures import Measure
from ppcore.models.model import Model
from ppcore.numerics import Array
from ppcore.planning.stand_ins import StandIns
from ui import charts
from ui.charts import BLUE, GREEN, GREY, ORANGE, Figure, Spec, Window, as_numbers, encoding
from ui.charts.encoding import effect_axis, table
from ui.text import terms

_LINK_COLOURS = {
    terms.PASSED_PRIOR: ORANGE,
    f"{terms.ALONE} (likelihood)": GREY,
    f"{terms.OWN_EFFECT} (posterior)": GREEN,
}
_POINTS = 120


def link_plot(chain: Chain, index: int) -> Figure:
    """Draw how one study's own effect is learnt."""
    model, study = chain.model, chain.studies[index]
    prior, posterior = chain.link_distributions(index)
    alone = model.measure.scale.to_display(study.likelihood.interval(0.995))
    narrow = _reach(posterior, model, 0.999)
    window = Window.holding(np.r_[alone, narrow, _reach(prior, model, 0.9)], model.measure)
    values = _points(
        window, Window.holding(narrow, model.measure), Window.holding(alone, model.measure)
    )
    likelihood = np.exp(
        study.weight * study.likelihood.log(model.measure.scale.from_display(values))
    )
    area = np.trapezoid(likelihood, np.log(values) if window.log else values)
    heights = (
        _height(prior, values, model),
        likelihood / area if area else None,
        _height(posterior, values, model),
    )
    curves = dict(zip(_LINK_COLOURS, heights, strict=True))
    description = "The prior, likelihood and posterior of one study's own effect."
    return _figure(
        curves, tuple(_LINK_COLOURS.values()), values, window, model.measure, description
    )


def prior_plot(chain: Chain) -> Figure:
    """Draw the priors of a chain that has no studies."""
    model = chain.model
    priors = {
        terms.AVERAGE: chain.effect_distribution,
        "First study's effect": chain.next_distribution,
    }
    if chain.tau is None:
        del priors["First study's effect"]
    reach = np.concatenate([_reach(prior, model, 0.99) for prior in priors.values()])
    values = (window := Window.holding(reach, model.measure)).points(_POINTS)
    curves = {name: _height(prior, values, model) for name, prior in priors.items()}
    return _figure(curves, (BLUE, ORANGE), values, window, model.measure, "The starting prior.")


def passed_plot(prior: Tabulated, fits: StandIns, measure: Measure) -> Figure:
    """Draw the prior for a new study, with the distributions that can stand in for it."""
    scale = measure.scale
    window = Window.holding(scale.to_display(prior.quantile(np.array([0.01, 0.99]))), measure)
    values = _points(
        window, Window.holding(scale.to_display(prior.quantile(np.array([0.15, 0.85]))), measure)
    )
    places = scale.from_display(values)
    per_unit = 1.0 if window.log else np.exp(-scale.log_slope(places))
    shapes: dict[str, Distribution] = {
        "A normal with its 95% interval": fits.normal.family,
        terms.NEXT_PRIOR: prior,
    }
    curves = {name: each.pdf(places) * per_unit for name, each in shapes.items()}
    return _figure(curves, (GREY, ORANGE), values, window, measure, "The prior for the next study.")


def draws_plot(
    effects: Array,
    densities: Mapping[str, Callable[[Array], Array]],
    measure: Measure,
    wide: Family | None = None,
) -> Figure:
    """Draw a histogram of draws under densities, both on the analysis scale; fit in `wide`."""
    scale = measure.scale
    low, high = np.quantile(effects, [0.001, 0.999])
    reach = scale.to_display(np.array([low - 0.15 * (high - low), high]))
    near = Window.holding(reach, measure)
    if wide is not None:
        ends = wide.quantile(np.array([0.03, 0.97]))
        reach = np.r_[reach, ends if wide.scale is scale else scale.to_display(ends)]
    window = Window.holding(reach, measure)
    values = _points(window, near)
    places = scale.from_display(values)
    per_unit = 1.0 if window.log else np.exp(-scale.log_slope(places))
    edges = near.points(41)
    counts, _ = np.histogram(scale.to_display(effects), edges)
    bars = counts / effects.size / np.diff(np.log(edges) if window.log else edges)
    curves = {
        name: np.minimum(density(places) * per_unit, 1.5 * bars.max())
        for name, density in densities.items()
    }
    histogram = pd.DataFrame(
        {"start": edges[:-1], "stop": edges[1:], "height": bars, "draws": counts}
    )
    description = "A histogram of the draws, with the fitted curves."
    return _figure(curves, charts.PALETTE, values, window, measure, description, histogram)


def _points(window: Window, *details: Window) -> Array:
    """Return points across the window, and more where a narrow curve needs them."""
    values = np.unique(
        np.concatenate([window.points(_POINTS // 2), *(d.points(50) for d in details)])
    )
    return values[(values > window.low) & (values < window.high)]


def _reach(distribution: Distribution | None, model: Model, level: float) -> Array:
    if distribution is None:
        return np.empty(0)
    return model.display.to_display(distribution.summaries(level)[0, 3:])


def _height(distribution: Distribution | None, values: Array, model: Model) -> Array | None:
    """Return a density per unit of the chart's axis."""
    if distribution is None:
        return None
    reported = model.display.from_display(values)
    height = distribution.pdf(reported) * np.exp(-model.display.log_slope(reported))
    return height * values if model.measure.scale.name == "log" else height


def _figure(
    curves: Mapping[str, Array | None],
    colours: Sequence[str],
    values: Array,
    window: Window,
    measure: Measure,
    description: str,
    histogram: pd.DataFrame | None = None,
) -> Figure:
    heights = [np.full(len(values), np.nan) if each is None else each for each in curves.values()]
    lines = {"value": np.tile(values, len(curves)), "curve": np.repeat(list(curves), len(values))}
    tables = {
        "window": window.table(measure),
        "curves": pd.DataFrame(lines | {"height": np.concatenate(heights)}),
    }
    if histogram is not None:
        tables["histogram"] = histogram
    layout = _layout(measure, tuple(curves), tuple(colours[: len(curves)]), histogram is not None)

    def numbers() -> pd.DataFrame:
        columns = {f"{name} (density)": each for name, each in zip(curves, heights, strict=True)}
        if histogram is not None:
            bars = (histogram["start"] + histogram["stop"]) / 2, histogram["height"]
            columns["Draws (density)"] = np.interp(values, *bars, left=0, right=0)
        return as_numbers(pd.DataFrame({measure.noun.capitalize(): values, **columns}))

    height = 300 if histogram is None else 380
    return Figure(layout, tables, description, height, window.ticks(), numbers)


@cache
def _layout(measure: Measure, names: tuple[str, ...], colours: tuple[str, ...], bars: bool) -> Spec:
    height = alt.Y("height:Q", axis=None, stack=None)
    dashes = charts.DASHES[: len(names)] if bars else charts.DASHES[: len(names)][::-1]
    curves = table("curves").encode(effect_axis(alt.X, "value", measure), height)
    colour = alt.Color(
        "curve:N", scale=alt.Scale(domain=names, range=colours), legend=encoding.LEGEND
    )
    line = curves.mark_line(strokeWidth=2.2).encode(
        colour,
        alt.StrokeDash(
            "curve:N", scale=alt.Scale(domain=names, range=dashes), legend=encoding.LEGEND
        ),
        tooltip=[
            alt.Tooltip("curve:N", title="Curve"),
            alt.Tooltip("value:Q", title="At", format=".3~g"),
        ],
    )
    if bars:
        under = (
            table("histogram")
            .mark_rect(color=GREY, opacity=0.35)
            .encode(
                effect_axis(alt.X, "start", measure),
                alt.X2("stop"),
                height,
                alt.Y2(datum=0),
                tooltip=[alt.Tooltip("draws:Q", title="Draws")],
            )
        )
    else:
        under = curves.mark_area(opacity=0.12).encode(colour)
    return encoding.layout(*encoding.frame(alt.X, measure), under, line)
