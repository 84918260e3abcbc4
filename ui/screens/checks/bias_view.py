"""The checks page: publication bias."""

import streamlit as st

from db.question import Question
from ppcore.chain import Chain
from ppcore.checks.bias import Funnel
from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ui.charts import checks
from ui.charts.intervals import interval_plot
from ui.text import adjustment
from ui.text.numbers import p_text, shown, shown_alone
from ui.widgets.messages import explaining, md
from ui.widgets.pictures import draw
from ui.widgets.publishing import chart_fold


def publication_bias(question: Question, chain: Chain) -> None:
    measure = chain.model.measure
    if not measure.compares:
        raise InputError(
            f"These checks concern tests against no effect, which a {measure.noun} lacks."
        )
    funnel = Funnel(chain)
    if chance := adjustment.chance_of_bias(chain):
        st.markdown(md(chance))
    left, right = st.columns(2, gap="large")
    with left:
        draw(figure := checks.funnel_plot(chain, funnel))
        st.caption(
            "Precise studies are at the top. If the others crowd just outside the lines on one "
            "side, non-significant results may be missing."
        )
        chart_fold(figure, f"funnel-{question.fingerprint[:12]}")
    with right:
        if reason := funnel.why_not():
            st.info(reason)
            return
        if funnel.smallness is not funnel.ses and st.toggle(
            "Compare studies by their SE, as the classical tests do",
            help="By default they are compared by their size. A large result has a large SE, so "
            "the classical tests can find bias where there is none.",
        ):
            funnel = Funnel(chain, classical=True)
        egger, regression = funnel.egger(), funnel.pet_peese()
        adjusted: dict[str, Estimate] = {"PET": regression.pet, "PEESE": regression.peese}
        said = [
            f"Egger's test of small against large studies gives z = {egger.z:.2f} "
            f"({p_text(egger.p_value)}).",
            "PET and PEESE project to an endlessly large study, along a line and along a curve. "
            + (
                "PET is significant, so PEESE"
                if regression.chosen == "PEESE"
                else "PET is not significant, so it"
            )
            + " is the one to read.",
        ]
        chart = st.container()
        with explaining():
            selection = funnel.selection()
            adjusted["Selection model"] = selection.effect
            said.append(
                f"The selection model puts a non-significant result at {selection.chance:.2g} "
                f"times as likely to appear as a significant one ({p_text(selection.p_value)})."
            )
        assert chain.effect is not None
        rows = {"This chain": shown(chain.effect, chain.model)} | {
            name: shown_alone(each, measure, chain.level) for name, each in adjusted.items()
        }
        with chart:
            draw(
                interval_plot(
                    rows, measure, "The average effect under corrections for bias.", "This chain"
                )
            )
            st.markdown(md(" ".join(said)))
        st.caption(
            "The classical corrections show how much bias could matter; none is an answer. Small "
            "studies can also differ for real reasons."
        )
