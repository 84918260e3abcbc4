"""The pictures of the checks page."""

from collections.abc import Mapping

import numpy as np

from ppcore.chain import Chain
from ppcore.checks.bias import Funnel
from ppcore.checks.bridge import Bridge
from ppcore.checks.calibration import TrackRecord
from ppcore.checks.literatures import Replicated
from ppcore.checks.p_values import PValue
from ppcore.checks.sensitivity import LeftOut, Sweep
from ppcore.measures import Measure
from ppcore.models.interface import Rule
from ppcore.numerics import Z_95, Array, Indices, evenly
from ui.charts import BLUE, GREEN, GREY, ORANGE, Figure
from ui.charts.xy import Axis, XYPlot
from ui.text import terms

STUDY_NUMBER = Axis("Study number", format="d", whole=True)
TAU = Axis(terms.TAU)
_MOST_SHOWN = 300


def _some(places: Indices, also: Indices) -> Indices:
    return np.union1d(places[evenly(len(places), _MOST_SHOWN)], also[:_MOST_SHOWN])


def _labels(chain: Chain, places: Indices) -> list[str]:
    return [chain.studies[place].label for place in places]


def prediction_plot(chain: Chain, conflicts: Indices) -> Figure:
    measure, places = chain.model.measure, _some(chain.counted, conflicts)
    made, estimates = (
        chain.predictions(places),
        np.array([s.likelihood.estimate for s in chain.studies]),
    )
    # The first prediction is the starting prior's, which can dwarf the rest, so it is cut off.
    first = min(2, len(places) - 1)
    reach = np.r_[estimates[places], made.lower[first:], made.upper[first:]]
    reach = reach[np.isfinite(reach)]
    lower, upper = measure.scale.to_display([made.lower, made.upper])
    shown = measure.scale.to_display(estimates)
    plot = XYPlot(
        STUDY_NUMBER, Axis.of(measure), "Each estimate against its predicted interval.", 360
    )
    plot.segments(f"Predicted ({chain.level:.0%})", places + 1, lower, upper, BLUE)
    plot.cut_off(*measure.scale.to_display([reach.min(), reach.max()]))
    plot.points("Observed", places + 1, shown[places], _labels(chain, places), GREY)
    if len(marked := conflicts[:_MOST_SHOWN]):
        plot.points(
            "Conflict", marked + 1, shown[marked], _labels(chain, marked), ORANGE, large=True
        )
    return plot.figure()


def track_plot(records: Mapping[Rule, TrackRecord], field: str, axis: Axis) -> Figure:
    plot = XYPlot(STUDY_NUMBER, axis, f"{axis.title} under each rule, as studies accumulate.", 280)
    for rule, record in records.items():
        plot.line(rule.label, record.places + 1, getattr(record, field))
    return plot.figure()


def literatures_plot(literatures: Replicated, measure: Measure) -> Figure:
    count = literatures.estimates.shape[1]
    ranks = evenly(count, 60)
    axis = Axis("Share of studies with a lower estimate", format=".0%")
    plot = XYPlot(axis, Axis.of(measure), "Sorted estimates, observed and replicated.")
    for each in literatures.estimates[1:26]:
        plot.line(
            "Replicated",
            (ranks + 0.5) / count,
            measure.scale.to_display(np.sort(each)[ranks]),
            BLUE,
            faint=True,
        )
    observed = measure.scale.to_display(np.sort(literatures.estimates[0])[ranks])
    return plot.line("Observed", (ranks + 0.5) / count, observed, ORANGE).figure()


def cumulative_plot(test: PValue, statistic: str) -> Figure:
    shares = np.linspace(0.001, 0.999, 200)
    plot = XYPlot(
        Axis(statistic),
        Axis("Share of replicates at or below", format=".1~%"),
        "The replicates' cumulative curve.",
        260,
    )
    plot.line("Replicates", np.quantile(test.replicated, shares), shares, BLUE)
    share = (test.replicated <= test.observed).mean()
    return plot.points("Observed", test.observed, share, "Observed", ORANGE, large=True).figure()


def draws_plot(test: PValue, measure: Measure) -> Figure:
    effects = measure.scale.to_display(test.draws.effect[:500])
    plot = XYPlot(TAU, Axis.of(measure, f"Average {measure.noun}"), "Draws under the null.", 260)
    return plot.points("Draws", test.draws.tau[:500], effects, "A draw").figure()


def conditional_plot(bridge: Bridge, tau: float, flat: bool) -> Figure:
    measure, taus = bridge.chain.model.measure, np.linspace(0, bridge.widest_tau, 60)
    mean, lower, upper = measure.scale.to_display(bridge.given(taus, flat)).T
    _, low, high = measure.scale.to_display(bridge.given(np.array([tau]), flat)).T
    plot = XYPlot(TAU, Axis.of(measure), "The average effect, given each value of τ.")
    plot.band(f"Given τ ({bridge.chain.level:.0%} interval)", taus, lower, upper, BLUE).line(
        "Given τ", taus, mean, BLUE
    )
    plot.segments("Your τ", tau, low, high, GREEN)
    reml = measure.scale.to_display(bridge.reml.estimate)
    return plot.points("REML", bridge.reml.tau, reml, "REML", ORANGE, large=True).figure()


def sweep_plot(sweep: Sweep, chain: Chain, dial: Axis, what: str) -> Figure:
    value, lower, upper = chain.model.display.to_display([each[2:] for each in sweep.results]).T
    effect = Axis.of(chain.model.measure)
    plot = XYPlot(
        dial._replace(mark=sweep.tipping_point),
        effect,
        f"{what} as the dial moves.",
    )
    plot.band(f"{chain.level:.0%} interval", sweep.settings, lower, upper, BLUE)
    return plot.line(what, sweep.settings, value, BLUE).figure()


def left_out_plot(chain: Chain, left_out: LeftOut, changed: Indices) -> Figure:
    places, table = _some(left_out.places, changed), np.full((len(chain), 3), np.nan)
    table[left_out.places] = left_out.results.table[:, 2:]
    value, lower, upper = chain.model.display.to_display(table).T
    plot = XYPlot(
        STUDY_NUMBER._replace(title="Study left out"),
        Axis.of(chain.model.measure),
        "The average effect without each study.",
    )
    plot.segments("Average without it", places + 1, lower[places], upper[places], BLUE)
    plot.points("Average without it", places + 1, value[places], _labels(chain, places))
    if len(changed := changed[:_MOST_SHOWN]):
        plot.points(
            "Conclusion changes",
            changed + 1,
            value[changed],
            _labels(chain, changed),
            ORANGE,
            large=True,
        )
    return plot.figure()


def bayes_factor_plot(paths: Mapping[float, Array], places: Indices, own: str) -> Figure:
    axis = Axis("Evidence for an effect (powers of 10)", mark=0)
    plot = XYPlot(STUDY_NUMBER, axis, "The Bayes factor after each study, for several priors.")
    for width, path in sorted(paths.items(), key=lambda item: item[0] != 1):
        name = own if width == 1 else f"Prior SD × {width:g}"
        plot.line(name, places + 1, path).points(name, places[-1] + 1, path[-1], name)
    return plot.figure()


def funnel_plot(chain: Chain, funnel: Funnel) -> Figure:
    measure, reach = chain.model.measure, 1.05 * funnel.ses.max()
    plot = XYPlot(Axis.of(measure), Axis("Standard error", reverse=True), "A funnel plot.", 380)
    for name, z, colour in (("Inside: p > .05", Z_95, BLUE), ("Inside: p > .01", 2.576, GREY)):
        sides = np.concatenate([np.linspace(-1, 0, 30), np.linspace(0, 1, 30)])
        plot.line(name, measure.scale.to_display(sides * z * reach), np.abs(sides) * reach, colour)
    places = evenly(len(funnel.ses), 1500)
    estimates = measure.scale.to_display(funnel.estimates[places])
    return plot.points(
        "Studies", estimates, funnel.ses[places], _labels(chain, chain.counted[places]), ORANGE
    ).figure()
