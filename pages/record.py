"""What was entered, how to change it, and every change so far."""

import streamlit as st

from db.access import Role
from ui.screens.record import characteristics_view, record_view, sharing_view
from ui.widgets.address import sections
from ui.widgets.describing import GRID
from ui.widgets.inputs import hinting
from ui.widgets.session import current_question, open_page, page_heading, store

SECTIONS = {
    "Studies": (record_view.studies, Role.VIEWER),
    "Settings": (record_view.settings, Role.EDITOR),
    "History": (record_view.history, Role.VIEWER),
    "Sharing": (sharing_view.share, Role.OWNER),
}

question = current_question()
role = store().role(question.id)
if st.query_params.get("section") == GRID and role >= Role.EDITOR:
    page_heading(GRID, question)
    with hinting():
        characteristics_view.grid(question)
    if st.button("Back to the record", type="tertiary", icon=":material/arrow_back:"):
        open_page("record", question)
else:
    page_heading("Record", question)
    sections({name: view for name, (view, needs) in SECTIONS.items() if role >= needs}, question)
