"""Pictures of a planned study."""

import numpy as np

from ppcore.distributions.scales import LOG
from ppcore.measures import Measure
from ppcore.planning.conclusion import Prospect
from ppcore.planning.historical_controls import Borrowing
from ppcore.planning.sample_size import Planner
from ui.charts import BLUE, GREEN, GREY, ORANGE, Figure
from ui.charts.xy import Axis, XYPlot
from ui.text import terms


def assurance_plot(planner: Planner, n: int) -> Figure:
    sizes = np.unique(np.geomspace(5, max(10 * n, 2000), 60).round())
    plot = XYPlot(
        Axis(f"Participants {planner.plan.unit}", log=True, format=",~g", mark=n),
        Axis("Chance of a significant result", format=".0%"),
        "Assurance against sample size.",
    )
    plot.line("Assurance", sizes, planner.assurance(sizes), BLUE)
    plot.line("Power at the prior's mean", sizes, planner.power_at_mean(sizes), GREY)
    plot.line("Ceiling", sizes[[0, -1]], [planner.ceiling] * 2, ORANGE)
    if planner.smallest is not None:
        plot.line("Power at the smallest effect", sizes, planner.power_at_smallest(sizes), GREEN)
    return plot.figure()


def prospect_plot(prospect: Prospect, measure: Measure) -> Figure:
    estimates = measure.scale.to_display(prospect.estimates)
    median, lower, upper = measure.scale.to_display(prospect.intervals)
    plot = XYPlot(
        Axis.of(measure, "What the new study might find")._replace(mark=None),
        Axis.of(measure, f"{terms.AVERAGE} afterwards"),
        "The average effect and its interval, after each likely result of the new study.",
        260,
    )
    plot.band(terms.AVERAGE, estimates, lower, upper, BLUE)
    return plot.line(terms.AVERAGE, estimates, median, BLUE).figure()


def borrowing_plots(found: Borrowing) -> tuple[Figure, Figure]:
    """Draw the chance of success with the trial's own effect, and with none."""
    trial, values = found.trial, found.control_values
    title, log = f"True control {trial.noun}", trial.plan.measure.scale is LOG
    control = Axis(title, log, mark=trial.truth[0])

    def plot(name: str, field: str, mark: float | None) -> Figure:
        chance = Axis(name, format=".1~%", mark=mark)
        lines = XYPlot(control, chance, f"{name} against the true control {trial.noun}.", 280)
        lines.line("With borrowing", values, getattr(found.borrowed, field), BLUE)
        lines.line("Without", values, getattr(found.alone, field), GREY)
        return lines.spanning(values[:1], [0]).figure()

    return (
        plot("Power" if trial.has_benefit else "Chance of success", "power", None),
        plot("False positives", "false_positives", trial.criterion.tail),
    )
