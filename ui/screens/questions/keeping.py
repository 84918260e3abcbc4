"""Keeping questions tidy: a second outcome, the archive, and deleting for good."""

import streamlit as st

from db.access import Role
from db.question import Question
from db.store import LOCKED_STAYS
from ui.screens.add_study.second_outcome import LIKE
from ui.text.numbers import counted
from ui.widgets.describing import grid_button
from ui.widgets.messages import explaining, md, notify
from ui.widgets.session import may, page_file, store


def fold(question: Question) -> None:
    is_owner = may(Role.OWNER, question)
    if question.included:
        with st.expander("Characteristics, or a second outcome"):
            st.write("Fill in what else is known of each study, such as its dose or its lab.")
            grid_button(question)
            st.divider()
            st.write(
                "For a second outcome, register a new question, then type its results into a "
                "table that already has these studies and their characteristics."
            )
            if st.button("Start a second outcome"):
                st.switch_page(page_file("new_question"), query_params={LIKE: question.id})
    if is_owner:
        with st.expander("Archive or delete this question"):
            _archive(question)
            st.divider()
            with explaining():
                _delete(question)


def restore_button(question_id: str) -> None:
    if st.button("Restore", key=f"restore:{question_id}", icon=":material/unarchive:"):
        store().archive(question_id, False)
        notify("Restored.")
        st.rerun()


def _archive(question: Question) -> None:
    if question.id in store().titles(archived=True):
        st.write("It is archived. Restoring puts it back among the cards on **Questions**.")
        restore_button(question.id)
        return
    st.write(
        "Archiving folds it away on **Questions**, for everyone. Its record and its links stay as "
        "they are, and you can restore it."
    )
    if st.button("Archive it", icon=":material/archive:"):
        store().archive(question.id)
        _leave("Archived.")


def _delete(question: Question) -> None:
    if question.locks:
        st.write(LOCKED_STAYS)
        return
    studies = f", its {counted(len(question.studies))}" if question.studies else ""
    st.markdown(
        f"Deleting removes **{md(question.settings.title)}**{studies} and its whole history, for "
        "everyone, with any participant rows and links. It cannot be undone."
    )
    # The tick is for this version: a study that somebody has just added clears it.
    sure = st.checkbox("I want to delete it for good", key=f"sure:{question.fingerprint}")
    if st.button("Delete it", disabled=not sure, icon=":material/delete:") and sure:
        store().delete(question)
        _leave("Deleted.")


def _leave(message: str) -> None:
    notify(message)
    st.session_state.pop("question", None)
    st.switch_page(page_file("questions"))
