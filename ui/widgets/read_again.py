"""Stored studies that this release would read differently, and the correction that it offers."""

import streamlit as st

from db import changes
from db.question import Question, StoredStudy
from ppcore.errors import InputError
from ui.text import wording
from ui.text.numbers import shown_alone
from ui.widgets.draft import Draft, save_with_reason
from ui.widgets.messages import md
from ui.widgets.session import open_page


def notice(question: Question) -> None:
    if text := wording.read_differently(question):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.warning(md(text), icon=":material/update:")
            if st.button("See them", icon=":material/search:"):
                open_page("record", question, study=str(question.read_differently[0].id))


def offer(question: Question, study: StoredStudy, may_correct: bool) -> None:
    if not study.reads_differently:
        return
    if isinstance(today := study.today, InputError):
        said = f"This release would refuse the same entry. {today} It counts as it was stored."
        st.warning(md(said), icon=":material/update:")
        return
    result = shown_alone(today.likelihood, study.measure)
    said = f"This release would read the same entry as {result}. {' '.join(today.steps)}"
    st.warning(md(f"{said} It counts as it was stored."), icon=":material/update:")
    if may_correct:
        save_with_reason(
            Draft(f"read-again:{question.id}:{study.id}", "record"),
            question,
            "Use this release's reading",
            lambda: [changes.read_again(study.id, study.entry, study.measure)],
        )
