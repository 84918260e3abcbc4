"""One study's participant data: what was read, whether its model fits, and erasing it."""

import streamlit as st

from db import changes
from db.access import Role
from ppcore.errors import InputError
from ppcore.participants.entries import diagnostics_of
from ppcore.participants.refit import Refit
from ui.what_if import chain_of
from ui.widgets import fits, mcmc_view
from ui.widgets.draft import Draft, save_with_reason
from ui.widgets.messages import explaining, md
from ui.widgets.session import current_question, may, open_page, page_heading, store

question = current_question()
study = next(
    (s for s in question.studies.values() if str(s.id) == st.query_params.get("study")), None
)
page_heading(md(study.entry.label) if study else "A study's data", question)
if st.button("Back to the chain", icon=":material/arrow_back:"):
    open_page("chain", question)
if study is None:
    raise InputError("This question has no such study.")

rows = store().rows(question.id, study.id)
analysis = fits.analysed({study.entry.label: rows}, question)[study.entry.label]
fits.groups(rows, analysis)
if sampled := diagnostics_of(study.entry):
    mcmc_view.stored_diagnostics(sampled)

st.header("Does the model fit the data?", anchor=False)
checks, outcome = st.container(), None
if refits := not study.excluded and study.entry.rows_digest:
    st.header("Does MCMC give the same answer?", anchor=False)
    with explaining():
        refit = Refit.of(chain_of(question), question.included.index(study), analysis)
        outcome = mcmc_view.mcmc_check("study", rows, refit)
with checks:
    if analysis.slow and outcome is None:
        st.info(
            "The sampler's draws are not stored, so this check needs them drawn again."
            + (" Run **Check with MCMC**, below." if refits else "")
        )
    else:
        with explaining():
            fits.predictive_checks(rows, analysis, outcome)

if not may(Role.OWNER, question):
    st.stop()
with st.expander("Erase these rows"):
    st.write(
        "The rows are deleted for good. The study keeps its link, and the record still verifies."
    )
    draft = Draft(f"erase:{question.id}:{study.id}")
    erasing = [changes.erase_rows(study.id)]
    save_with_reason(draft, question, "Erase the rows", lambda: erasing)
