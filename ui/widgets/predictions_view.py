"""The checks page: did the chain predict its studies, and predictive p-values."""

from functools import lru_cache

import numpy as np
import streamlit as st

from db.question import Question
from ppcore.chain import Chain
from ppcore.checks import ALARM_RATE, calibration, literatures, p_values
from ppcore.checks.refitting import EFFECT, TAU, Literature, Null
from ppcore.errors import InputError
from ppcore.numerics import two_sided_p
from ppcore.rules import RANDOM_EFFECTS
from ui import wording
from ui.charts import checks
from ui.charts.replicates import replicates_plot
from ui.charts.xy import Axis
from ui.widgets.inputs import IncompleteError, number_input
from ui.widgets.messages import draw, md

_SIDES = {
    "equals (two-sided)": "=",
    "is at least (one-sided)": ">=",
    "is at most (one-sided)": "<=",
}


@lru_cache(maxsize=4)
def _literatures(chain: Chain) -> literatures.Literatures:
    return literatures.replicated_literatures(chain, np.random.default_rng(1))


def predictions(question: Question, chain: Chain) -> None:
    normal = chain.as_normal
    st.subheader("Each study against its prediction", anchor=False)
    draw(checks.prediction_plot(normal, calibration.conflicts(normal)))
    st.caption(
        "Each bar is where the studies before it expected the estimate to fall. About 1 in 20 "
        "should miss. "
        "A conflict is a miss so large that a sound chain of this length shows one only "
        f"{ALARM_RATE:.0%} of the time."
    )
    records = calibration.track_records(normal)
    if len(places := records[RANDOM_EFFECTS].places) > 1:
        st.subheader("Which rule predicts this literature better?", anchor=False)
        best = max(records, key=lambda rule: records[rule].log_score[-1])
        lead = np.ptp([record.log_score[-1] for record in records.values()]) * len(places)
        verdict = (
            f"**{best.label}** predicts better."
            if lead > np.log(3)
            else "The rules predict about equally well."
        )
        inside = "; ".join(
            f"{rule.label.lower()}, {record.coverage[-1]:.0%}" for rule, record in records.items()
        )
        st.markdown(f"{verdict} Inside the {normal.level:.0%} predictions: {inside}.")
        left, right = st.columns(2)
        with left:
            draw(
                checks.track_plot(
                    records, "coverage", Axis("Share inside", format=".0%", mark=normal.level)
                )
            )
        with right:
            draw(checks.track_plot(records, "log_score", Axis("Mean log score (higher is better)")))
        st.caption(
            "The rules that refit a family predict as a common effect does here. Both lines use "
            "the chain's inflation."
        )

    st.subheader("Could the model have produced this literature?", anchor=False)
    replicated = _literatures(normal)
    left, right = st.columns(2)
    with left:
        draw(checks.literatures_plot(replicated, chain.model.measure))
    with right:
        name = st.selectbox("Statistic to compare", list(literatures.STATISTICS))
        observed, values = replicated.statistic(name)
        draw(replicates_plot(values, observed, name, 190))
        st.markdown(
            f"Among {len(values):,} replicated literatures, the two-sided p is "
            f"{two_sided_p(observed, values):.2g}."
        )


def p_value_test(question: Question, chain: Chain) -> None:
    normal, measure = chain.as_normal, chain.model.measure
    literature = Literature(normal)
    st.write(
        "How often would results like these arise if the null were true? Literatures are simulated "
        "under the null, and each is analysed as the real one was."
    )
    names: dict[str | int, str] = {EFFECT: f"The average {measure.noun}"}
    if literature.random:
        names |= {TAU: "The between-study SD (τ)"} | {
            i: f"{i + 1}. {s.label}" for i, s in enumerate(normal.studies)
        }
    first, second, third = st.columns(3)
    parameter = first.selectbox("The null says that", list(names), format_func=names.__getitem__)
    relation = _SIDES[second.selectbox("Relation", list(_SIDES))]
    with third:
        usual = "0" if parameter == TAU else f"{measure.null:g}"
        value = number_input("Value", f"null:{parameter == TAU}", usual)
    if value is None:
        raise IncompleteError("Give the null value.")
    if parameter != TAU and not measure.scale.holds(value):
        raise InputError(f"The {measure.noun} must be {measure.scale.range_in_words}.")
    null = Null(
        parameter, relation, value if parameter == TAU else float(measure.scale.from_display(value))
    )

    first, second, third = st.columns(3)
    replicates = second.select_slider(
        "Replicates",
        (1000, 2000, 10_000, 50_000, 100_000),
        10_000 if len(normal) <= 300 else 2000,
        format_func="{:,}".format,
    )
    seed = third.number_input("Seed", 0, 2**31, 1)
    prior = st.toggle(
        "Draw from the prior instead of the posterior",
        disabled=not literature.proper_prior,
        help="A prior predictive p-value. It needs proper priors.",
    )
    refused = {
        name: p_values.why_not(literature, null, name, prior) for name in p_values.STATISTICS
    }
    if not (usable := [name for name, reason in refused.items() if reason is None]):
        raise InputError(refused["median"] or "")
    statistic = first.selectbox("Statistic", usable, format_func=p_values.STATISTICS.__getitem__)
    if reasons := dict.fromkeys(filter(None, refused.values())):
        st.caption(md("Not offered: " + " ".join(reasons)))

    test = p_values.predictive_p_value(
        normal, null, statistic, replicates, np.random.default_rng(seed), prior
    )
    st.container(key="answer").markdown(md(wording.p_value(test)))
    left, middle, right = st.columns(3)
    with left:
        draw(replicates_plot(test.replicated, test.observed, "Statistic", 260))
    with middle:
        draw(checks.cumulative_plot(test, "Statistic"))
    with right:
        draw(checks.draws_plot(test, measure))
    st.caption(
        "The replicates' histogram and cumulative curve, and the parameters that they were "
        "simulated from."
    )
