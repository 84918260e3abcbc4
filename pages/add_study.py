"""Add one study or many, with a preview before anything is saved."""

import streamlit as st

from db.access import Role
from ppcore.reported.entries import Entry
from ui.forms import study_form, study_preview
from ui.forms.draws_input import result_from_draws
from ui.screens.add_study.data_import import data_import, unsaved_fit
from ui.screens.add_study.second_outcome import LIKE
from ui.screens.add_study.table_import import table_import
from ui.widgets.draft import Draft
from ui.widgets.inputs import hinting
from ui.widgets.kept import kept
from ui.widgets.messages import md
from ui.widgets.session import current_question, page_heading, store

REPORTED, TABLE, DATA, DRAWS = (
    "One result",
    "A table of studies",
    "Participant data",
    "Posterior draws",
)

question = current_question()
measure = question.model.measure
page_heading("Add a study", question)
store().require(question.id, Role.EDITOR)
draft = Draft(f"add:{question.id}")
fit = unsaved_fit(question)
way = kept(st.segmented_control)(
    "What do you have?",
    [REPORTED, TABLE, DATA, DRAWS],
    default=DATA if fit else TABLE if LIKE in st.query_params else REPORTED,
    wrap=True,
    required=True,
    key=draft.key("way"),
)
if fit and way != DATA:
    st.caption(f"An MCMC fit that is not yet in the chain is under **{DATA}**.")
if measure.compares and (positive := question.settings.positive):
    st.markdown(f"Enter it so that a value above {measure.null:g} means: **{md(positive)}**")

if way == TABLE:
    with hinting():
        table_import(draft, question)
elif way == DATA:
    with hinting():
        data_import(draft, question, fit)
else:
    inputs, preview = st.columns(2, gap="large")
    with inputs:
        about = study_form.About(draft, question)
    with preview.container(border=True), hinting():
        st.subheader("Before you save", anchor=False)
        with inputs:
            if way == DRAWS:
                entry = Entry(
                    study_form.UNNAMED, (result_from_draws(question, draft.key("draws")),)
                )
            else:
                entry = study_form.reported_entry(draft, measure)
        study_preview.preview_and_save(draft, question, about, entry)
draft.discard_button("Clear the form")
