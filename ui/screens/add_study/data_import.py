"""Add studies from participant data: upload, recipe, what was read, the fit, and saving."""

from dataclasses import replace

import streamlit as st

from db.question import Question
from ppcore.jobs import Job, sampler_missing
from ppcore.participants.analysis import Analysis
from ppcore.participants.entries import entries_of
from ppcore.participants.outcome import Outcome
from ppcore.participants.recipe import Recipe
from ppcore.participants.rows import Rows
from ui.forms import study_form, study_preview
from ui.forms.structure_questions import clusters_answered, with_moderators_filled
from ui.screens.add_study.data_reading import UPLOAD, from_upload
from ui.text.numbers import counted
from ui.widgets import fits, job_progress, mcmc_view
from ui.widgets.draft import Draft
from ui.widgets.kept import forget_files, kept
from ui.widgets.messages import explaining, md
from ui.widgets.session import store, visitor_id


def unsaved_fit(question: Question) -> Job | None:
    """Return the MCMC fit that the address names, or else the visitor's own for this question."""
    return job_progress.current_job(lambda request: request.get("question") == question.id)


def data_import(draft: Draft, question: Question, job: Job | None) -> None:
    """An MCMC job takes the place of the upload, until it is saved or given up."""
    if job:
        studies, recipe = job.studies(), Recipe.from_json(job.request()["recipe"])
        if st.button("Start again with another file", icon=":material/undo:"):
            job.delete()
            forget_files(draft.key(UPLOAD))
            st.rerun()
    else:
        studies, _, recipe, _ = from_upload(draft, question)
    analyses = fits.analysed(studies, question)
    label = next(iter(studies))
    if len(studies) > 1:
        label = st.selectbox(
            f"Look at one of the {len(studies):,} studies", list(studies), width=420
        )
    fits.groups(studies[label], analyses[label])

    outcomes: dict[str, Outcome] = {}
    if job:
        if not job_progress.is_done(job):
            return
        outcomes = job.outcomes()
        if label in outcomes:
            mcmc_view.diagnostics(job, label, outcomes[label])
    elif why := next((each.slow for each in analyses.values() if each.slow), ""):
        if refusal := sampler_missing():
            st.warning(f"This needs MCMC, because {why}. {refusal}")
            return
        st.info(f"This needs MCMC, because {why}. That usually takes a minute or so.")
        if st.button("Fit by MCMC", type="primary"):
            request = {
                "measure": question.model.measure.name,
                "question": question.id,
                "recipe": recipe.as_json(),
            }
            st.query_params["job"] = Job.start(studies, request, visitor_id()).id
            st.rerun()
        return
    checks = st.expander("Does the model fit the data?", key="fit-checks", on_change="rerun")
    if checks.open:
        with checks, explaining():
            fits.predictive_checks(studies[label], analyses[label], outcomes.get(label))
    _save(draft, question, studies, recipe, analyses, outcomes, job)


def _save(
    draft: Draft,
    question: Question,
    studies: dict[str, Rows],
    recipe: Recipe,
    analyses: dict[str, Analysis],
    outcomes: dict[str, Outcome],
    job: Job | None,
) -> None:
    found = entries_of(studies, analyses, question.model.measure, outcomes)
    st.subheader("Before you save", anchor=False)
    lock = study_form.planned_with(draft, question)
    entries = [replace(entry, lock=lock) for entry in found]
    about = None
    if recipe.by:
        entries = with_moderators_filled(draft, question, entries)
        clusters = clusters_answered(draft, question, entries)
        study_preview.show_chain_with(question, entries, clusters)
    else:
        left, right = st.columns(2, gap="large")
        with left:
            about = study_form.About(draft, question)
        with right:
            clusters = clusters_answered(draft, question, [entry := about.describe(entries[0])])
            study_preview.show_preview(question, entry, clusters)
    named = [about.describe(entries[0])] if about else entries
    allowed = study_preview.duplicates_confirmed(draft, question, named)
    remember = recipe == question.recipe or kept(st.checkbox)(
        "Keep this recipe for the question's next file", True, draft.key("remember")
    )
    if remember and recipe.left_out:
        columns = ", ".join(recipe.left_out)
        st.caption(
            md(f"The filter on {columns} picks people, so it is not kept for the next file.")
        )
    if st.button(
        f"Add {counted(len(entries))} to the chain", type="primary", key=draft.key("add-data")
    ):
        named = [about.describe(entries[0], saving=True)] if about else entries
        saved = store().add_studies(
            question.id,
            named,
            allowed,
            draft.token,
            list(studies.values()),
            recipe if remember else None,
            clusters,
        )
        if job:
            job.delete()
        draft.finish(saved, f"Added {counted(len(entries))}.")
