"""Put a chart on the page, with its numbers within reach."""

from contextlib import AbstractContextManager
from typing import Any, Protocol

import streamlit as st

from ui.charts import Figure


class Fold(AbstractContextManager[object], Protocol):
    """What `st.expander` returns, for which Streamlit has no public name."""

    @property
    def open(self) -> bool | None: ...


def draw(figure: Figure, key: str = "", widget: dict[str, Any] | None = None) -> None:
    """`key` tells apart charts of one page that have the same description.

    `widget` has the `key` and `on_select` of a chart that reports what is chosen in it.
    """
    if figure.numbers is None:
        _chart(figure, widget or {})
        return
    with st.container(gap=None):
        _chart(figure, widget or {})
        if (fold := numbers_fold(f"{figure.description}:{key}")).open:
            with fold:
                st.dataframe(
                    figure.numbers(), hide_index=True, placeholder="", alt=figure.description
                )


def numbers_fold(key: str) -> Fold:
    """Return the place under a chart for its numbers, to be filled only while it is open."""
    return st.expander("Show the numbers", key=f"numbers:{key}", type="compact", on_change="rerun")


def _chart(figure: Figure, widget: dict[str, Any]) -> None:
    st.vega_lite_chart(spec=figure.spec(), width="stretch", alt=figure.description, **widget)
