"""What was entered, how to change it, and every change so far."""

import streamlit as st

from ui.widgets import record_view
from ui.widgets.session import current_question, page_heading

SECTIONS = {
    "Studies": record_view.studies,
    "Settings": record_view.settings,
    "History": record_view.history,
}

question = current_question()
page_heading("Record", question)
for tab, section in zip(
    st.tabs(list(SECTIONS), key="section", on_change="rerun", bind="query-params"),
    SECTIONS.values(),
    strict=True,
):
    if tab.open:
        with tab:
            section(question)
