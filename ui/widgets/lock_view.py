"""The next-study page: locking the prior."""

from functools import lru_cache

import streamlit as st

from db.question import Question
from ui import numbers, preregistration
from ui.widgets.draft import Draft
from ui.widgets.inputs import hinting
from ui.widgets.messages import md
from ui.widgets.planning_view import Chosen
from ui.widgets.session import store

_paragraph = lru_cache(maxsize=16)(preregistration.paragraph)


def lock(chosen: Chosen) -> None:
    question = chosen.question
    draft = Draft(f"lock:{question.id}", "next_study")
    st.write(
        "Locking puts this prior on the record, with the time. Lodge the paragraph and its "
        "fingerprint in your preregistration **before** you collect the data."
    )
    drafted = _paragraph(question, chosen.inflation, chosen.vague_share)
    shown = st.session_state.get(last := draft.key("version"), question.version)
    st.session_state[last] = question.version
    if shown != question.version:
        st.warning(
            "The chain has just changed, and the prior with it. Check it again before locking."
        )
    # The keys hold the drafted text, so a click on the button of an earlier prior does nothing.
    with st.form(draft.key("form"), border=False):
        text = st.text_area(
            "Paragraph for the preregistration",
            drafted,
            260,
            key=draft.key(f"text:{hash(drafted)}"),
        )
        if st.form_submit_button(
            "Lock this prior", type="primary", key=draft.key(f"lock:{hash(drafted)}")
        ):
            with hinting():
                saved = store().lock_prior(
                    question, chosen.inflation, chosen.vague_share, text.strip(), draft.token
                )
                draft.finish(saved, "Locked. Copy its paragraph into your preregistration.")


def existing_locks(question: Question) -> None:
    for lock_id in list(question.locks)[::-1][:10]:
        prior = numbers.prior_shown(question.locked_prior(lock_id), question.model)
        with st.expander(
            md(f"Locked at version {lock_id}: {prior}"),
            lock_id == question.version,
            icon=":material/lock:",
        ):
            st.code(preregistration.lodged_text(question, lock_id), language=None, wrap_lines=True)
