"""Put a chart on the page, with its numbers within reach."""

import streamlit as st
from streamlit.elements.lib.mutable_expander_container import ExpanderContainer

from ui.charts import Figure


def draw(figure: Figure, key: str = "") -> None:
    """`key` tells apart charts of one page that have the same description."""
    if figure.numbers is None:
        _chart(figure)
        return
    with st.container(gap=None):
        _chart(figure)
        if (fold := numbers_fold(f"{figure.description}:{key}")).open:
            fold.dataframe(
                figure.numbers(), hide_index=True, placeholder="", alt=figure.description
            )


def numbers_fold(key: str) -> ExpanderContainer:
    """Return the place under a chart for its numbers, to be filled only while it is open."""
    return st.expander("Show the numbers", key=f"numbers:{key}", type="compact", on_change="rerun")


def _chart(figure: Figure) -> None:
    st.vega_lite_chart(spec=figure.spec(), width="stretch", alt=figure.description)
