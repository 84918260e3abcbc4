"""The checks page: did the chain predict its studies?"""

from functools import lru_cache

import numpy as np
import streamlit as st

from db.question import Question
from ppcore.chain import Chain
from ppcore.checks import ALARM_RATE, calibration, literatures
from ppcore.numerics import two_sided_p
from ppcore.rules import RANDOM_EFFECTS
from ui.charts import checks
from ui.charts.replicates import replicates_plot
from ui.charts.xy import Axis
from ui.numbers import number
from ui.widgets.messages import md
from ui.widgets.pictures import draw
from ui.widgets.session import open_page


@lru_cache(maxsize=4)
def _literatures(chain: Chain) -> literatures.Literatures:
    return literatures.replicated_literatures(chain, np.random.default_rng(1))


def predictions(question: Question, chain: Chain) -> None:
    normal = chain.as_normal
    st.subheader("Each study against its prediction", anchor=False)
    draw(checks.prediction_plot(normal, conflicts := calibration.conflicts(normal)))
    if len(conflicts):
        counting = [
            s for s, study in zip(question.included, chain.studies, strict=True) if study.counts
        ]
        worst = counting[conflicts[0]]
        if st.button(md(f"See what was entered for {worst.entry.label}"), icon=":material/search:"):
            open_page("record", question, study=str(worst.id))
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
        scores = " ".join(
            f"{rule.label} scores {number(record.log_score[-1], 2)}, with "
            f"{record.coverage[-1]:.0%} "
            f"of studies inside its {normal.level:.0%} predictions."
            for rule, record in records.items()
        )
        st.markdown(f"{verdict} {scores}")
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
            "The log score rewards predictions that are both narrow and right. The other passing "
            "rules predict as the common effect does."
        )

    if len(normal) < 3:
        return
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
