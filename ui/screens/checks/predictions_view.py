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
from ui.text import adjustment, terms, wording
from ui.widgets.messages import md
from ui.widgets.pictures import draw
from ui.widgets.session import open_page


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
        "A study's prior is for its own description. "
        * bool(chain.design)
        + "Each bar is where the prior passed to a study, or the lock that it names, expected its "
        "estimate to fall. About 1 in 20 "
        "should miss. "
        "A conflict is a miss so large that a sound chain of this length shows one at most "
        f"{ALARM_RATE:.0%} of the time."
    )
    if record := adjustment.forecasting_record(records := calibration.track_records(chain)):
        st.subheader("Which rule predicts this literature better?", anchor=False)
        st.markdown(md(record))
        left, right = st.columns(2)
        with left:
            draw(
                checks.track_plot(
                    records, "coverage", Axis("Share inside", format=".0%", mark=0.95)
                )
            )
        with right:
            draw(checks.track_plot(records, "log_score", Axis("Mean log score (higher is better)")))
        st.caption(f"{terms.LOG_SCORE}: {terms.MEANINGS[terms.LOG_SCORE]}")

    if len(chain.counted) < 3:
        return
    st.subheader("Could the model have produced this literature?", anchor=False)
    if not chain.model.rule.adjusts and (note := wording.tested_model(chain)):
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
