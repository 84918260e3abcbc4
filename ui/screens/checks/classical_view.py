"""The checks page: the classical answer beside the Bayesian one."""

from functools import lru_cache

import numpy as np
import streamlit as st

from db.question import Question
from ppcore.chain import Chain
from ppcore.checks.bridge import bridge
from ppcore.errors import InputError
from ppcore.likelihoods import Estimate
from ui.charts import checks
from ui.charts.heat_map import joint_plot
from ui.charts.intervals import forest_plot, interval_plot
from ui.text import structure
from ui.text.numbers import Shown, p_text, shown, shown_alone
from ui.widgets.messages import md
from ui.widgets.pictures import draw
from ui.widgets.tables import page_of

_PER_PAGE = 25
_bridge = lru_cache(maxsize=4)(bridge)


def _structured(chain: Chain) -> None:
    if not (fit := chain.reml):
        raise InputError("These studies are too few or too alike for the classical fit.")
    assert chain.effect is not None
    measure = chain.model.measure
    classical = shown_alone(Estimate(fit.estimate, fit.se), measure, chain.level)
    rows = {"This chain": shown(chain.effect, chain.model), "Classical fit (REML)": classical}
    draw(interval_plot(rows, measure, "The Bayesian and the classical answers.", "This chain"))
    st.markdown(md(" ".join(structure.classical(chain))))
    st.caption("The classical fit takes every study at face value, and the variances as known.")
    _each_study(chain)


def _each_study(chain: Chain, note: str = "") -> None:
    st.subheader("What each study learns from the others", anchor=False)
    if note:
        st.caption(note)
    chart, places = st.container(), page_of(len(chain), _PER_PAGE, "forest")
    with chart:
        draw(forest_plot(chain, places))


def classical(question: Question, chain: Chain) -> None:
    if chain.design:
        _structured(chain)
        return
    linked, measure = _bridge(chain), chain.model.measure
    fit = linked.reml

    def given(tau: float, flat: bool) -> Shown:
        return Shown.of(linked.given(np.array([tau]), flat)[0], measure)

    assert chain.effect is not None
    if chain.model.rule.adjusts:
        st.caption("The classical figures are those of the random-effects model, at face value.")
    rows = {
        "This chain": shown(chain.effect, chain.model),
        "Classical random effects (REML)": given(fit.tau, True),
        "Classical common effect": given(0, True),
    }
    draw(interval_plot(rows, measure, "The Bayesian and the classical answers.", "This chain"))
    st.markdown(
        md(
            "The usual classical fit, restricted maximum likelihood (REML), gives τ = "
            f"{fit.tau:.4g} and a {measure.analysis_noun} of {fit.estimate:.4g} "
            f"with SE {fit.se:.4g}. "
            f"Cochran's test of whether studies differ gives Q = {fit.q:.4g} ({p_text(fit.q_p)}), "
            f"and {linked.i_squared:.0%} of their variation is beyond chance (I²)."
        )
    )

    st.subheader("The classical answer treats τ as known", anchor=False)
    if not linked.exact.is_normal:
        st.caption(
            "Like the classical answer, these two pictures take every likelihood and the starting "
            "prior as normal. The chain itself does not."
        )
    left, right = st.columns(2, gap="large")
    with left:
        steps = sorted({*np.linspace(0, linked.widest_tau, 41).tolist(), fit.tau})
        tau = st.select_slider(
            "Suppose that τ is",
            steps,
            fit.tau,
            lambda t: f"{t:.4g} (REML)" if t == fit.tau else f"{t:.4g}",
        )
        flat = st.toggle("Use a flat prior, as the classical answer does", True)
        draw(checks.conditional_plot(linked, tau, flat))
        said = f"Given this τ, the average is {given(tau, flat)}."
        if averaged := linked.averaged(flat).effect:
            _, lower, upper = linked.given(np.array([tau]), flat)[0]
            ratio = (averaged.upper - averaged.lower) / (upper - lower)
            said += f" Allowing for every plausible τ gives an interval {ratio:.2f} times as wide."
        st.markdown(md(said))
    with right:
        draw(joint_plot(*linked.joint(), (fit.estimate, fit.tau), measure))
        st.caption("The joint posterior under random effects. Darker is more probable.")

    note = "This is under the random-effects rule, not the chain's own."
    _each_study(linked.exact, "" if linked.exact is chain else note)
