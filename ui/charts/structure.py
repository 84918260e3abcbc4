"""The effect against a numeric moderator, and the studies grouped by level or cluster."""

from functools import cache

import altair as alt
import numpy as np
import pandas as pd

from ppcore.chain import Chain
from ppcore.checks import structure
from ppcore.measures import Measure
from ppcore.models.moderators import CLUSTER, Moderator, number_in
from ppcore.models.passed import PassedPrior
from ppcore.numerics import Array
from ui.charts import BLUE, GREY, ORANGE, Figure, Spec, Window, encoding
from ui.charts.encoding import effect_axis, table
from ui.charts.xy import Axis, XYPlot
from ui.text import terms
from ui.text.numbers import level_text, prior_shown, shown

MOST_GROUPS = 25
_AVERAGE = "Average of the group"


def figures(chain: Chain) -> dict[str, Figure]:
    """Return a picture for each moderator and for the clusters, by the characteristic's name."""
    if not (len(chain.counted) and chain.effect):
        return {}
    found = {
        each.name: moderator_plot(chain, each)
        if each.ends
        else groups_plot(chain, each.name, each.name)
        for each in chain.model.moderators
    }
    if chain.cluster_share:
        found[chain.model.cluster_by] = groups_plot(chain, chain.model.cluster_by, CLUSTER)
    return found


def _estimates(chain: Chain, places: list[int]) -> Array:
    return chain.model.measure.scale.to_display(
        [chain.studies[p].likelihood.estimate for p in places]
    )


def _others(chain: Chain, name: str) -> str:
    if all(each.name == name for each in chain.model.moderators):
        return ""
    return " Studies are as reported; averages hold other moderators as for the next study."


def moderator_plot(chain: Chain, moderator: Moderator, passed: PassedPrior | None = None) -> Figure:
    """`passed` is the prior for the next study, if that was adjusted."""
    model, name = chain.model, moderator.name
    planned = number_in(model.next_study[name]) or 0
    low, high = structure.seen_range(chain, moderator)
    values = np.linspace(min(low, planned), max(high, planned), 15)
    averages = [chain.expected({name: value}) or [np.nan] * 5 for value in values.tolist()]
    median, lower, upper = model.display.to_display(np.array(averages)[:, 2:]).T
    axis = Axis(name, format="d" if name == "year" else ",.6~g", whole=name == "year")
    plot = XYPlot(axis, Axis.of(model.measure), f"The {model.measure.noun} against {name}.", 360)
    plot.band(terms.AVERAGE, values, lower, upper, BLUE).line(terms.AVERAGE, values, median)
    own = [number_in(text) or 0 for text in moderator.values(chain.fit.studies)]
    labels = [study.label for study in chain.fit.studies]
    plot.points(terms.ALONE, own, _estimates(chain, chain.counted.tolist()), labels, GREY)
    if chain.next_prior:
        value, least, most, _ = (
            prior_shown(passed, model) if passed else shown(chain.next_prior, model)
        )
        plot.segments(terms.NEXT_PRIOR, planned, least, most, ORANGE)
        plot.points(terms.NEXT_PRIOR, planned, [value], "Next study", large=True)
    footnote = f"Medians with {level_text(chain.level)} credible intervals.{_others(chain, name)}"
    return plot.figure()._replace(footnote=footnote)


def groups_plot(chain: Chain, name: str, described_as: str) -> Figure:
    measure, groups = chain.model.measure, structure.groups(chain, name)
    rows, points = [], []
    for place, (value, places) in enumerate(list(groups.items())[:MOST_GROUPS]):
        if average := chain.expected({described_as: value}):
            figure, row = shown(average, chain.model), f"{value} ({len(places):,})"
            rows.append((row, place, *figure[:3], str(figure), _AVERAGE))
            found = zip(places, _estimates(chain, places).tolist(), strict=True)
            points += [(row, place, y, chain.studies[p].label, terms.ALONE) for p, y in found]
    averages = pd.DataFrame(
        rows, columns=["row", "place", "value", "lower", "upper", "text", "kind"]
    )
    studies = pd.DataFrame(points, columns=["row", "place", "value", "text", "kind"])
    window = Window.with_null(
        np.r_[averages["lower"], averages["upper"], studies["value"]], measure
    )
    more = f" These are the {MOST_GROUPS} largest of {len(groups):,}." * (len(groups) > MOST_GROUPS)
    return Figure(
        _layout(measure),
        {"window": window.table(measure), "averages": averages, "studies": studies},
        f"The studies grouped by {name}, with each group's average.",
        130 + 32 * len(rows),
        window.ticks(),
        lambda: averages[["row", "text"]].set_axis(["Group (studies)", _AVERAGE], axis=1),
        f"Medians with {level_text(chain.level)} credible intervals.{more}{_others(chain, name)}",
    )


@cache
def _layout(measure: Measure) -> Spec:
    kinds = [terms.ALONE, _AVERAGE]
    shared = (
        encoding.named_rows(),
        alt.YOffset("kind:N", scale=alt.Scale(domain=kinds, paddingOuter=0.6)),
        alt.Color(
            "kind:N", scale=alt.Scale(domain=kinds, range=[GREY, BLUE]), legend=encoding.LEGEND
        ),
    )
    tooltip = [alt.Tooltip("row:N", title="Group"), alt.Tooltip("text:N", title="Shown")]
    averages, studies = (
        table(name).encode(*shared, tooltip=tooltip) for name in ("averages", "studies")
    )
    value = effect_axis(alt.X, "value", measure)
    return encoding.layout(
        *encoding.frame(alt.X, measure),
        studies.mark_circle(size=40, opacity=0.7).encode(value),
        averages.mark_rule(strokeWidth=3).encode(
            effect_axis(alt.X, "lower", measure), alt.X2("upper")
        ),
        averages.mark_square(size=70, opacity=1).encode(value),
    )
