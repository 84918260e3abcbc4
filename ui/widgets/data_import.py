"""Add studies from participant data: upload, recipe, what was read, the fit, and saving."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from db.question import Question
from ppcore.jobs import Job, Outcome
from ppcore.measures import MEASURES
from ppcore.participants.analysis import Analysis
from ppcore.participants.entries import analyse_all, entries_of
from ppcore.participants.files import LIMITS, Dataset, read_dataset
from ppcore.participants.prepare import Prepared, prepare
from ppcore.participants.recipe import Recipe
from ppcore.participants.rows import Rows
from ui.numbers import counted
from ui.widgets import fits, job_progress, mcmc_view, study_form, study_preview
from ui.widgets.draft import Draft
from ui.widgets.inputs import IncompleteError, with_sheet
from ui.widgets.messages import explaining, md
from ui.widgets.recipe_form import RecipeForm
from ui.widgets.session import store, visitor_id

_ENDINGS = ["csv", "tsv", "txt", "xlsx", "xls", "ods", "sav", "zsav", "dta", "json"]
_remembered = partial(st.cache_resource, max_entries=3, ttl=1800)


@_remembered(show_spinner="Reading the data…")
def _dataset(ids: tuple[str, ...], _files: list[tuple[str, bytes]], sheet: str | None) -> Dataset:
    return read_dataset(_files, sheet)


@_remembered(show_spinner=False)
def _prepared(source: str, recipe: str, _dataset: Dataset, _recipe: Recipe) -> Prepared:
    return prepare(_dataset, _recipe, study_form.UNNAMED)


@_remembered(show_spinner="Fitting…")
def _analyses(
    digests: tuple[tuple[str, str], ...], measure: str, _studies: Mapping[str, Rows]
) -> dict[str, Analysis]:
    return analyse_all(_studies, MEASURES[measure])


def analysed(studies: Mapping[str, Rows], question: Question) -> dict[str, Analysis]:
    digests = tuple((label, rows.digest) for label, rows in studies.items())
    return _analyses(digests, question.model.measure.name, studies)


def data_import(draft: Draft, question: Question) -> None:
    """An MCMC job named in the address takes the place of the upload, which a reload would lose."""
    job = job_progress.job_in_address(lambda request: request.get("question") == question.id)
    if job:
        studies, recipe = job.studies(), Recipe.from_json(job.request()["recipe"])
        if st.button("Start again with another file", icon=":material/undo:"):
            job.delete()
            st.rerun()
    else:
        studies, recipe = _from_upload(draft, question)
    analyses = analysed(studies, question)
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


def _from_upload(draft: Draft, question: Question) -> tuple[dict[str, Rows], Recipe]:
    uploads = st.file_uploader(
        "A file with a row for each participant or trial",
        _ENDINGS,
        accept_multiple_files=True,
        key=draft.key("data"),
        help="CSV, Excel, SPSS, Stata, a Qualtrics export, or a batch of jsPsych files.",
        max_upload_size=LIMITS.megabytes,
    )
    if not uploads:
        raise IncompleteError(
            "Upload the study's data. Only the columns that you use are stored, without "
            "identifiers."
        )
    ids, files = (
        tuple(each.file_id for each in uploads),
        [(each.name, each.getvalue()) for each in uploads],
    )
    dataset = with_sheet(partial(_dataset, ids, files), draft.key("data-sheet"))
    saved = question.recipe
    applies = saved is not None and saved.columns <= set(dataset.columns)
    place = (
        st.expander("Read with this question's saved recipe. Open to change it.")
        if applies
        else st.container()
    )
    with place:
        if saved and not applies:
            lacking = ", ".join(sorted(saved.columns - set(dataset.columns)))
            st.caption(md(f"The saved recipe does not fit this file, which lacks: {lacking}."))
        form = RecipeForm(
            dataset,
            question.model.measure,
            saved,
            draft.key(f"recipe:{ids[0]}"),
        )
        recipe = form.recipe()
    prepared = _prepared(f"{ids}{id(dataset)}", repr(recipe), dataset, recipe)
    st.subheader("Check what was read", anchor=False)
    _show_dropped(dataset, prepared)
    for doubt in prepared.doubts:
        st.warning(md(doubt), icon=":material/priority_high:")
    return prepared.studies, prepared.recipe


def _show_dropped(dataset: Dataset, prepared: Prepared) -> None:
    total = sum(map(len, prepared.dropped.values()))
    if not total:
        st.markdown(f"All {counted(len(dataset.lines), 'row is', 'rows are')} used.")
        return
    reasons = "; ".join(f"{reason} ({len(rows):,})" for reason, rows in prepared.dropped.items())
    st.markdown(md(f"{total:,} of {len(dataset.lines):,} rows are dropped: {reasons}."))
    listing = st.expander("Every dropped row", key="dropped", on_change="rerun")
    if listing.open:
        parts = [
            pd.DataFrame(
                {"Row": dataset.lines[rows], "Reason": reason}
                | ({"File": list(map(dataset.file_of, rows))} if dataset.several_files else {})
            )
            for reason, rows in prepared.dropped.items()
        ]
        listing.dataframe(pd.concat(parts), hide_index=True)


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
        study_preview.show_chain_with(question, entries)
    else:
        left, right = st.columns(2, gap="large")
        with left:
            about = study_form.About(draft)
        with right:
            study_preview.show_preview(question, entries[0])
    named = [about.describe(entries[0])] if about else entries
    allowed = study_preview.duplicates_confirmed(draft, question, named)
    remember = recipe == question.recipe or st.checkbox(
        "Keep this recipe for the question's next file", True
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
        )
        if job:
            job.delete()
        draft.finish(saved, f"Added {counted(len(entries))}.")
