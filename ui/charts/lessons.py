"""The pictures of the lessons and of a simulated literature."""

from collections.abc import Mapping
from functools import cache

import altair as alt
import numpy as np
import pandas as pd

from ppcore.chain import Chain
from ppcore.distributions.scales import LOG
from ppcore.draws.fitting import fit_families, impossible_mass
from ppcore.measures import MEASURES
from ppcore.simulation.literature import Literature
from ppcore.simulation.urn import Turn
from ui.charts import BLUE, GREEN, GREY, ORANGE, PURPLE, Figure, encoding
from ui.charts.encoding import table
from ui.charts.xy import Axis, XYPlot
from ui.text import terms
from ui.text.numbers import inflation_text

HYPOTHESES = ("Mostly blue urn", "Mostly yellow urn")
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
WIDENINGS = tuple(tenths / 10 for tenths in range(10, 41))


def chance_text(chance: float) -> str:
    """Three decimals, as in Table 1, except where those would round to certainty."""
    if chance > 0.9995:
        return "over 0.999"
    if chance >= 1e-4:
        return f"{chance:.3f}" if chance >= 0.01 else f"{chance:#.2g}"
    digits, power = f"{chance:.1e}".split("e")
    return f"{digits}×10{str(int(power)).translate(_RAISED)}"


def urn_plot(turn: Turn) -> Figure:
    beliefs = pd.DataFrame(
        {
            "urn": HYPOTHESES * 2,
            "when": ["Prior"] * 2 + ["Posterior"] * 2,
            "belief": np.r_[turn.prior, turn.posterior],
            "text": [chance_text(each) for each in (*turn.prior, *turn.posterior)],
        }
    )
    bars = table("beliefs").encode(
        alt.X("when:N", title=None, sort=["Prior", "Posterior"], axis=alt.Axis(labelAngle=0)),
        alt.XOffset("urn:N"),
        alt.Y(
            "belief:Q",
            title="Probability",
            scale=alt.Scale(domain=[0, 1.08]),
            axis=alt.Axis(values=[0, 0.5, 1]),
        ),
        alt.Color(
            "urn:N",
            scale=alt.Scale(domain=HYPOTHESES, range=[BLUE, ORANGE]),
            legend=alt.Legend(title=None, orient="top", direction="vertical"),
        ),
        tooltip=["urn:N", alt.Tooltip("text:N", title="belief")],
    )
    labels = bars.mark_text(dy=-12, fontSize=17).encode(text="text:N")
    return Figure(
        encoding.layout(bars.mark_bar(), labels), {"beliefs": beliefs}, "Belief in each urn.", 400
    )


def pooling_plot(passed: Chain, pooled: Chain, share: float) -> Figure:
    x = np.linspace(0.002, 0.998, 250)
    plot = XYPlot(
        Axis("Share of blue pebbles", format=".0%", mark=share),
        Axis("Belief"),
        "Each person's posterior, and the pooled one.",
    )
    posteriors = [passed.link_distributions(place)[1] for place in range(len(passed))]
    for posterior in filter(None, posteriors[:-1]):
        plot.line("Earlier people", x, posterior.pdf(x), GREY, faint=True)
    for name, chain, colour in (("Passed along", passed, BLUE), ("All at once", pooled, ORANGE)):
        assert chain.effect_distribution is not None
        plot.line(name, x, chain.effect_distribution.pdf(x), colour)
    return plot.figure()


@cache
def figure_one(start: float) -> Figure:
    """Every inflation's curves are in the chart, so its own slider redraws during the drag.

    The slider begins at `start`, and reports its place as the selection `widening`.
    """
    draws = np.random.default_rng(1).gamma(6, 1 / 6, 50_000)
    fits = {
        fit.family.name: fit.family for fit in fit_families(draws, MEASURES["generic"], len(draws))
    }
    x, curves, notes = np.linspace(-2, 4, 121), [], []
    for factor in WIDENINGS:
        wider = {name: fits[name].inflated(factor) for name in ("normal", "gamma")}
        curves += [
            pd.DataFrame(
                {"x": x, "y": np.minimum(each.pdf(x), 1.2), "curve": name, "factor": factor}
            )
            for name, each in wider.items()
        ]
        spill = impossible_mass(wider["normal"], LOG)
        notes.append(
            {
                "factor": factor,
                "text": f"{inflation_text(factor)}|Normal: {spill:.0%} below 0",
            }
        )
    heights, edges = np.histogram(draws, 60, (0, 4), density=True)
    slider = alt.selection_point(
        "widening",
        [{"factor": start}],
        alt.binding_range(min=WIDENINGS[0], max=WIDENINGS[-1], step=0.1, name="Inflation "),
        fields=["factor"],
    )
    chosen = "abs(datum.factor - widening_factor) < 0.05"
    across, up = (
        alt.X("x:Q", title="Effect"),
        alt.Y("y:Q", axis=None, scale=alt.Scale(domain=[0, 1.2])),
    )
    layout = encoding.layout(
        table("bars")
        .mark_rect(color=GREY, opacity=0.35)
        .encode(across, alt.X2("next"), up, alt.Y2(datum=0)),
        table("curves")
        .transform_filter(chosen)
        .mark_line(strokeWidth=3)
        .encode(
            across,
            up,
            alt.Color("curve:N", scale=alt.Scale(range=[ORANGE, BLUE]), legend=encoding.LEGEND),
            alt.StrokeDash("curve:N", legend=encoding.LEGEND),
            tooltip=["curve:N"],
        ),
        table("notes")
        .transform_filter(chosen)
        .mark_text(align="right", x="width", y=14, fontSize=17, color=GREY, lineBreak="|")
        .encode(text="text:N")
        .add_params(slider),
    )
    tables = {
        "bars": pd.DataFrame({"x": edges[:-1], "next": edges[1:], "y": heights}),
        "curves": pd.concat(curves),
        "notes": pd.DataFrame(notes),
    }

    def numbers() -> pd.DataFrame:
        lines = [str(note["text"]).split("|") for note in notes]
        return pd.DataFrame(lines, columns=[terms.INFLATION, "On impossible values"])

    description = "Draws, with normal and gamma curves that can be inflated."
    return Figure(layout, tables, description, 400, numbers=numbers)


def literature_plot(
    literature: Literature,
    chains: Mapping[str, Chain],
    truth: float | None,
    shown: int | None = None,
    span: tuple[float, float] = (0, 0),
) -> Figure:
    """Draw the first `shown` studies, or all. The axis of effects holds them and `span`."""
    numbers, alone = literature.fitted[:shown], literature.alone[:shown]
    ends = [1, literature.setup.studies]
    plot = XYPlot(
        Axis("Study number", format="d", whole=True),
        Axis("Effect (log odds)", mark=0),
        "Studies, and what passing makes of them.",
        420,
    )
    finite = np.isfinite(alone[:, 0])
    drawn, (estimate, low, high) = np.array(numbers)[finite], alone[finite].T
    plot.segments(terms.ALONE, drawn, low, high, GREY)
    plot.points(terms.ALONE, drawn, estimate, [f"Study {n}" for n in drawn])
    for (name, chain), colour in zip(chains.items(), (BLUE, GREEN, PURPLE), strict=False):
        _, _, median, lower, upper = chain.effects.table[:shown].T
        plot.band(name, numbers, lower, upper, colour).line(name, numbers, median)
    if truth is not None:
        plot.line("The truth", ends, [truth] * 2, ORANGE)
    return plot.spanning(ends, span).figure()
