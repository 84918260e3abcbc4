"""From uploaded participant files to rows: the recipe, open questions, and what was dropped."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from db.question import Question
from ppcore.errors import InputError
from ppcore.participants.dataset import Dataset
from ppcore.participants.files import LIMITS, read_dataset
from ppcore.participants.prepare import Prepared, prepare
from ppcore.participants.recipe import OpenQuestionError, Recipe
from ppcore.participants.saved import in_words, misfit
from ui.forms import study_form
from ui.screens.add_study.recipe_form import RecipeForm
from ui.text.numbers import counted, first_few
from ui.widgets.draft import Draft
from ui.widgets.inputs import IncompleteError, with_sheet
from ui.widgets.kept import kept, kept_files
from ui.widgets.messages import md

UPLOAD = "data"
_ENDINGS = ["csv", "tsv", "txt", "xlsx", "xls", "ods", "sav", "zsav", "dta", "json"]
_USE, _CHANGE, _AFRESH = "Use it", "Change it", "Start afresh"
_HEADERS = {"The first row is data too": False, "The first row names the columns": True}
_remembered = partial(st.cache_resource, max_entries=3, ttl=1800)


@_remembered(show_spinner="Reading the data…")
def _dataset(
    ids: tuple[str, ...], _files: list[tuple[str, bytes]], header: bool | None, sheet: str | None
) -> Dataset:
    return read_dataset(_files, sheet, header)


@_remembered(show_spinner=False)
def _prepared(source: str, recipe: str, _dataset: Dataset, _recipe: Recipe) -> Prepared:
    return prepare(_dataset, _recipe, study_form.UNNAMED)


@_remembered(show_spinner=False)
def _misfit(source: str, recipe: str, _dataset: Dataset, _recipe: Recipe) -> str:
    return misfit(_recipe, _dataset)


def from_upload(draft: Draft, question: Question) -> Prepared:
    uploads = kept_files(
        "A file with a row for each participant or trial",
        _ENDINGS,
        draft.key(UPLOAD),
        accept_multiple_files=True,
        help="CSV, Excel, SPSS, Stata, a Qualtrics export, or a batch of jsPsych files.",
        max_upload_size=LIMITS.megabytes,
    )
    if not uploads:
        raise IncompleteError(
            "Upload the study's data. Only the columns that you use are stored, without "
            "identifiers."
        )
    ids = tuple(each.id for each in uploads)
    key = draft.key(f"recipe:{ids[0]}")
    dataset = _opened(ids, [(each.name, each.data) for each in uploads], key)
    source = f"{ids}{id(dataset)}"
    recipe = _recipe(dataset, question, source, f"{key}:{hash(tuple(dataset.columns))}")
    while True:
        try:
            prepared = _prepared(source, repr(recipe), dataset, recipe)
            break
        except OpenQuestionError as asked:
            recipe = _answer(asked, asked.answers, f"{key}:{hash((str(asked), recipe.real))}")
    st.subheader("Check what was read", anchor=False)
    _show_dropped(dataset, prepared)
    if prepared.recipe.participant != recipe.participant:
        st.markdown(md(f"'{prepared.recipe.participant}' is taken as the participant."))
    if name := prepared.recipe.frequency:
        st.markdown(md(f"Each row stands for as many cases as '{name}' says."))
    if prepared.recipe.flip:
        st.markdown("The direction of the effect is **flipped**.")
    for doubt in prepared.doubts:
        st.warning(md(doubt), icon=":material/priority_high:")
    return prepared


def _opened(ids: tuple[str, ...], files: list[tuple[str, bytes]], key: str) -> Dataset:
    def read(sheet: str | None) -> Dataset:
        try:
            return _dataset(ids, files, None, sheet)
        except InputError as error:
            if error.field != "header":
                raise
            return _dataset(ids, files, _answer(error, _HEADERS, f"{key}:header"), sheet)

    return with_sheet(read, f"{key}:sheet")


def _answer[T](asked: InputError, answers: Mapping[str, T], key: str) -> T:
    """Nothing goes on until the user answers, and the answer stays on show to be changed."""
    with st.container(border=True):
        st.markdown("\n\n".join(map(md, first_few(str(asked).splitlines(), 8))))
        picked = kept(st.radio)("Which is right?", list(answers), None, md, key)
    if picked is None:
        raise IncompleteError("Answer the question above to go on.")
    return answers[picked]


def _recipe(dataset: Dataset, question: Question, source: str, key: str) -> Recipe:
    saved = earlier = question.recipe.to_follow() if question.recipe else None
    if saved and (why := _misfit(source, repr(saved), dataset, saved)):
        st.info(md(f"The saved recipe does not fit this file, so none of it is used. {why}"))
        saved = None
    way = _AFRESH
    if saved:
        with st.container(border=True):
            st.markdown("**This question's saved recipe fits this file**")
            st.markdown("\n".join(f"- {md(sentence)}" for sentence in in_words(saved)))
            if saved.left_out:
                st.caption(
                    md(
                        f"The earlier file was also filtered by {', '.join(saved.left_out)}. That "
                        "picked particular people, so it is no part of the recipe."
                    )
                )
            way = kept(st.radio)(
                "The saved recipe",
                [_USE, _CHANGE, _AFRESH],
                key=f"{key}:way",
                horizontal=True,
                label_visibility="collapsed",
            )
    if saved and way == _USE:
        return saved
    start = saved if way == _CHANGE else None
    recipe = RecipeForm(dataset, question.model.measure, start, f"{key}:{way}").recipe()
    # Even with nothing of it used, a design that turns out paired, unlike before, is asked about.
    if earlier and [f.column for f in earlier.effect] == [f.column for f in recipe.effect]:
        return replace(recipe, paired=earlier.paired)
    return recipe


def _show_dropped(dataset: Dataset, prepared: Prepared) -> None:
    total = sum(map(len, prepared.dropped.values()))
    if not total:
        read = " that were read" if dataset.notes else ""
        st.markdown(f"All {counted(len(dataset.lines), 'row is', f'rows{read} are')} used.")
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
