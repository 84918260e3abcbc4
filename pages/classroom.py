"""Class mode: the projector for a teacher, or the form for a student with the link."""

import streamlit as st

from db.access import Guest
from ui.screens.classroom import classroom
from ui.widgets.messages import md
from ui.widgets.session import current_question, shares, visitor

question = current_question()
st.title(md(question.settings.title), anchor=False)
if isinstance(visitor(), Guest):
    classroom.student(question, shares().own_link())
else:
    classroom.teacher(question)
