"""The checks page: the frequentist bridge, and publication bias."""

from functools import lru_cache

import numpy as np
import streamlit as st

from db.question import Question
from ppcore.chain import Chain
from ppcore.checks.bias import Funnel
from ppcore.checks.bridge import bridge
from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ui.charts import checks
from ui.charts.heat_map import joint_plot
from ui.charts.intervals import forest_plot, interval_plot
from ui.figures import Shown, p_text, shown, shown_alone
from ui.widgets.messages import draw, explaining, md

_PER_PAGE = 25
_bridge = lru_cache(maxsize=4)(bridge)


def classical(question: Question, chain: Chain) -> None:
    linked, measure = _bridge(chain), chain.model.measure
    fit = linked.reml

    def given(tau: float, flat: bool) -> Shown:
        value, lower, upper = measure.scale.to_display(linked.given(np.array([tau]), flat))[
            0
        ].tolist()
        return Shown(value, lower, upper, measure)

    assert chain.effect is not None
    rows = {
        "This chain": shown(chain.effect, chain.model),
        "Classical random effects (REML)": given(fit.tau, True),
        "Classical common effect": given(0, True),
    }
    draw(interval_plot(rows, measure, "The Bayesian and the classical answers.", "This chain"))
    st.markdown(
        md(
            f"REML gives τ = {fit.tau:.4g} and a {measure.analysis_noun} of {fit.estimate:.4g} "
            f"with SE {fit.se:.4g}. "
            f"Cochran's Q is {fit.q:.4g} ({p_text(fit.q_p)}), and I² is {linked.i_squared:.0%}."
        )
    )

    st.subheader("The classical answer treats τ as known", anchor=False)
    left, right = st.columns(2, gap="large")
    with left:
        steps = sorted({*np.linspace(0, linked.widest_tau, 41).tolist(), fit.tau})
        tau = st.select_slider(
            "Suppose that τ is", steps, fit.tau, lambda t: f"{t:.4g}" + " (REML)" * (t == fit.tau)
        )
        flat = st.toggle("Use a flat prior, as the classical answer does", True)
        draw(checks.conditional_plot(linked, tau, flat))
        said = f"Given this τ, the average is {given(tau, flat)}."
        if averaged := linked.averaged(flat).effect:
            _, lower, upper = linked.given(np.array([tau]), flat)[0]
            ratio = (averaged.upper - averaged.lower) / (upper - lower)
            said += (
                f" Allowing for every plausible τ gives {shown(averaged, linked.chain.model)}, "
                f"an interval {ratio:.2f} times as wide."
            )
        st.markdown(md(said))
    with right:
        draw(joint_plot(*linked.joint(), (fit.estimate, fit.tau), measure))
        st.caption("The joint posterior under random effects. Darker is more probable.")

    st.subheader("What each study learns from the others", anchor=False)
    count, chart = len(linked.chain), st.container()
    start = _PER_PAGE * (st.pagination(-(-count // _PER_PAGE)) - 1) if count > _PER_PAGE else 0
    with chart:
        draw(forest_plot(linked.chain, range(start, min(start + _PER_PAGE, count))))


def publication_bias(question: Question, chain: Chain) -> None:
    normal, measure = chain.as_normal, chain.model.measure
    if not measure.compares:
        raise InputError(
            f"These checks concern tests against no effect, which a {measure.noun} lacks."
        )
    funnel = Funnel(normal)
    left, right = st.columns(2, gap="large")
    with left:
        draw(checks.funnel_plot(normal, funnel))
        st.caption(
            "Large studies are at the top. If small ones crowd just outside the lines on one side, "
            "non-significant results may be missing."
        )
    with right:
        if reason := funnel.why_not():
            st.info(reason)
            return
        if funnel.smallness is not funnel.ses and st.toggle(
            "Compare studies by their SE, as the classical tests do",
            help="By default they are compared by their size. A large result has a large SE, so "
            "the classical tests can find bias where there is none.",
        ):
            funnel = Funnel(normal, classical=True)
        egger, regression = funnel.egger(), funnel.pet_peese()
        adjusted: dict[str, Estimate] = {"PET": regression.pet, "PEESE": regression.peese}
        said = [
            f"Egger's test of small against large studies gives z = {egger.z:.2f} "
            f"({p_text(egger.p_value)}).",
            "PET and PEESE project to a study with no error; by the usual rule, "
            f"{regression.chosen} applies.",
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
                    rows, measure, "The average effect under three corrections.", "This chain"
                )
            )
            st.markdown(md(" ".join(said)))
        st.caption(
            "These show how much bias could matter; none is a corrected answer. Small studies can "
            "also differ for real reasons."
        )
