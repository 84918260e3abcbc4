"""The way to the grid of every study's characteristics."""

import streamlit as st

from db.access import Role
from db.question import Question
from ui.widgets.address import scroll_to_top
from ui.widgets.session import may, open_page

GRID = "Characteristics"  # as the record page's address names it


def grid_button(question: Question) -> None:
    if may(Role.EDITOR, question) and st.button("Describe the studies", icon=":material/table:"):
        scroll_to_top()
        open_page("record", question, section=GRID)
