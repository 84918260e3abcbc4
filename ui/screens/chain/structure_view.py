"""What each moderator and the clusters explain."""

import streamlit as st

from ppcore.chain import Chain
from ui.charts.structure import figures
from ui.text import structure
from ui.widgets.messages import md
from ui.widgets.pictures import draw
from ui.widgets.publishing import chart_fold


def pictures(chain: Chain, view: str) -> None:
    """`view` tells this view's files apart."""
    if not (found := figures(chain)):
        return
    st.header("How the studies differ", anchor=False)
    said = {each.name: structure.of_moderator(chain, each) for each in chain.model.moderators}
    with st.columns([7, 3], gap="large")[0]:
        for name, figure in found.items():
            st.markdown(md(said.get(name) or structure.of_clusters(chain) or ""))
            draw(figure, name)
            st.caption(md(figure.footnote))
            chart_fold(figure, f"moderator-{view}" if name in said else f"clusters-{view}")
