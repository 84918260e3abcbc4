"""The checks page: did the chain predict its studies?"""

from functools import lru_cache

import numpy as np
import streamlit as st

from db.question import Question
from ppcore.chain import Chain
from ppcore.checks import ALARM_RATE, calibration, literatures
from ppcore.numerics import two_sided_p
from ui.charts import checks
from ui.charts.replicates import replicates_plot
from ui.charts.xy import Axis
from ui.text import wording
from ui.text.numbers import number
from ui.widgets.messages import md
from ui.widgets.pictures import draw
from ui.widgets.session import open_page

_track_records = lru_cache(maxsize=4)(calibration.track_records)


@lru_cache(maxsize=4)
def _literatures(chain: Chain) -> literatures.Replicated:
    return literatures.replicated_literatures(chain, np.random.default_rng(1))


def predictions(question: Question, chain: Chain) -> None:
    st.subheader("Each study against its prediction", anchor=False)
    draw(checks.prediction_plot(chain, conflicts := calibration.conflicts(chain)))
    if len(conflicts):
        worst = question.included[conflicts[0]]
        if st.button(md(f"See what was entered for {worst.entry.label}"), icon=":material/search:"):
            open_page("record", question, study=str(worst.id))
    st.caption(
        "Each bar is where the prior passed to a study, or the lock that it names, expected its "
        "estimate to fall. About 1 in 20 "
        "should miss. "
        "A conflict is a miss so large that a sound chain of this length shows one at most "
        f"{ALARM_RATE:.0%} of the time."
    )
    records = _track_records(chain)
    if len(records) > 1 and len(places := next(iter(records.values())).places) > 1:
        st.subheader("Which rule predicts this literature better?", anchor=False)
        best = max(records, key=lambda rule: records[rule].log_score[-1])
        lead = np.ptp([record.log_score[-1] for record in records.values()]) * len(places)
        verdict = (
            f"**{best.label}** predicts better."
            if lead > np.log(3)
            else "These studies are too few or too alike to tell the rules apart."
        )
        scores = " ".join(
            f"{rule.label} scores {number(record.log_score[-1], 2)}, with "
            f"{record.coverage[-1]:.0%} "
            f"of the studies after the first inside its 95% predictions."
            for rule, record in records.items()
        )
        st.markdown(f"{verdict} {scores}")
        left, right = st.columns(2)
        with left:
            draw(
                checks.track_plot(
                    records, "coverage", Axis("Share inside", format=".0%", mark=0.95)
                )
            )
        with right:
            draw(checks.track_plot(records, "log_score", Axis("Mean log score (higher is better)")))
        st.caption("The log score rewards predictions that are both narrow and right.")

    if len(chain.counted) < 3:
        return
    st.subheader("Could the model have produced this literature?", anchor=False)
    if note := wording.tested_model(chain):
        st.caption(note)
    replicated = _literatures(chain)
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
