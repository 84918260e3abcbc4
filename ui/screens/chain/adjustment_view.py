"""The figure as reported beside the answer, and the steps from one to the other."""

import streamlit as st

from ppcore.chain import Chain
from ppcore.checks.comparison import under_rule
from ppcore.models.rules import default_rule
from ui.charts.intervals import steps_plot
from ui.text import adjustment
from ui.text.numbers import shown
from ui.widgets.messages import md
from ui.widgets.pictures import draw


def beside_the_answer(chain: Chain, offer: bool) -> None:
    """If the chain takes studies at face value, `offer` the rule that does not."""
    if said := adjustment.as_reported(chain):
        st.markdown(md(said))
    usual = default_rule(chain.model.measure)
    if not (offer and usual.adjusts and usual is not chain.model.rule and len(chain.counted)):
        return
    if isinstance(other := under_rule(chain, usual), Chain) and other.effect:
        st.markdown(
            md(
                f"That takes every study at face value. The {usual.name} rule, which does not, "
                f"gives {shown(other.effect, other.model)}. To compare them, change the passing "
                "rule."
            )
        )


def steps(chain: Chain) -> None:
    if not (figure := steps_plot(chain)):
        return
    st.header("From as reported to the answer", anchor=False)
    with st.columns([7, 3], gap="large")[0]:
        draw(figure)
        st.markdown(md(adjustment.chance_of_bias(chain) or ""))
