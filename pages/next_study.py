"""The prior for the next study: plan with it, take it away, and lock it."""

import streamlit as st

from db.access import Role
from ui.screens.next_study import code_view, lock_view, prior_view, sample_view
from ui.text import terms
from ui.what_if import chain_of
from ui.widgets.address import sections
from ui.widgets.findings import findings_beside_headline
from ui.widgets.session import current_question, may, page_heading, store

question = current_question()
page_heading(terms.NEXT_PRIOR, question)
warnings = st.container()
chosen = prior_view.choose_prior(question)
with warnings:  # a lock's are those of the evidence that it was made from
    source = store().question(question.id, chosen.lock.id) if chosen.lock else question
    findings_beside_headline(source, chain_of(source), links=source.version == question.version)
views = {
    "Plan the sample": sample_view.sample_size,
    "Use it in your analysis": code_view.code,
}
if chosen.lock:
    views = {lock_view.PARAGRAPH: lock_view.locked} | views
elif may(Role.EDITOR, question):
    views[prior_view.LOCK_IT] = lock_view.lock
sections(views, chosen)
