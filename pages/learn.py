"""Short lessons, each one picture, for a projector."""

import streamlit as st

from ui.screens.learn import lessons
from ui.widgets.address import sections

LESSONS = {
    "1. The urn": lessons.the_urn,
    "2. Passing is pooling": lessons.pooling,
    "3. Draws into a prior": lessons.draws_into_a_prior,
    "4. A literature unfolds": lessons.unfolding,
    "5. When passing misleads": lessons.misleading,
}

st.title("Learn", anchor=False)
with st.container(key="lesson"):
    sections(LESSONS)
st.caption("The address holds this exact view, so you can share it or put it in your slides.")
