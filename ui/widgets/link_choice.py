"""Picking one link of a chain, and the way to its data."""

import streamlit as st

from db.question import Question, StoredStudy
from ui.text.history import study_names
from ui.widgets.address import addressed
from ui.widgets.session import open_page


def picked_link(question: Question) -> int:
    """Return the place of the study named in the address, or of the last."""
    ids = [str(study.id) for study in question.included]
    return ids.index(study) if (study := st.query_params.get("study")) in ids else len(ids) - 1


def link_picker(question: Question, index: int) -> None:
    names = study_names(question.included)
    ids = list(names)
    st.selectbox(
        "Study to look at",
        ids,
        format_func=names.__getitem__,
        width=420,
        **addressed("study", ids[index], ids[-1]),
    )


def data_button(question: Question, study: StoredStudy) -> None:
    if study.has_rows and st.button("See its data, and check its model", icon=":material/table:"):
        open_page("study_data", question, study=str(study.id))
