"""The next-study page: locking the prior."""

from functools import lru_cache

import streamlit as st

from ui.screens.next_study.prior_view import Chosen
from ui.text import preregistration
from ui.widgets.address import scroll_to_next_section
from ui.widgets.draft import Draft
from ui.widgets.inputs import hinting
from ui.widgets.kept import kept
from ui.widgets.messages import md
from ui.widgets.session import store

PARAGRAPH = "Its paragraph"
_paragraph = lru_cache(maxsize=16)(preregistration.paragraph)


def locked(chosen: Chosen) -> None:
    assert chosen.lock is not None
    st.write("Paste this into your preregistration **before** you collect the data.")
    text = preregistration.lodged_text(chosen.question, chosen.lock.id)
    st.code(text, language=None, wrap_lines=True)


def lock(chosen: Chosen) -> None:
    question = chosen.question
    draft = Draft(f"lock:{question.id}", "next_study")
    st.write(
        "Locking puts this prior on the record, with the time. You then get this paragraph back "
        "with a fingerprint, for your preregistration."
    )
    drafted = _paragraph(question, chosen.inflation, chosen.vague_share, chosen.at)
    shown = st.session_state.get(last := draft.key("version"), question.version)
    st.session_state[last] = question.version
    if theirs := [question.events[lock - 1] for lock in question.locks if lock > shown]:
        said = f"{theirs[-1].author} has just locked a prior, as version {theirs[-1].sequence}."
        st.warning(md(f"{said} Yours is not locked. Look at theirs before you make a second one."))
    elif shown != question.version:
        st.warning("The record has just changed, and nothing is locked yet. Check the prior again.")
    text = _edited(draft, drafted)
    # A click on the button of an earlier prior or version does nothing, since its key is another.
    key = draft.key(f"lock:{question.version}:{hash(drafted)}")
    if st.button("Lock this prior", type="primary", key=key):
        with hinting():
            saved = store().lock_prior(
                question, chosen.inflation, chosen.vague_share, text.strip(), draft.token, chosen.at
            )
            scroll_to_next_section()  # where the paragraph to paste is
            draft.finish(saved, "Locked.", section=PARAGRAPH, lock=str(max(saved.locks)))


def _edited(draft: Draft, drafted: str) -> str:
    """Another prior needs another paragraph, so edits to the last one are shown beside it."""
    key, last = draft.key(f"text:{hash(drafted)}"), draft.key("edited")
    label = "Paragraph for the preregistration"
    text = kept(st.text_area)(label, drafted, 260, key=key)
    if text != drafted:
        st.session_state[last] = drafted, text
    elif last in st.session_state and st.session_state[last][0] != drafted:
        with st.expander("The prior has changed since you edited this. Your earlier wording"):
            st.code(st.session_state[last][1], language=None, wrap_lines=True)
    return text
