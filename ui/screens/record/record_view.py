"""The sections of the record page: the studies, changes to them, and the history."""

from dataclasses import replace

import streamlit as st

from db import changes
from db.access import Role
from db.events import Change
from db.question import Question, StoredStudy
from ppcore.errors import InputError
from ui.forms.settings_form import SettingsForm
from ui.forms.study_form import About, corrected_entry, planned_with, reported_entry
from ui.forms.study_preview import show_conversion
from ui.screens.questions import keeping
from ui.text import terms, wording
from ui.text.history import study_names
from ui.text.numbers import shown_alone
from ui.widgets import read_again
from ui.widgets.draft import Draft, save_with_reason
from ui.widgets.history_table import history_table
from ui.widgets.inputs import hinting, whole_input
from ui.widgets.kept import kept
from ui.widgets.link_choice import data_button
from ui.widgets.session import add_study_button, may, open_page
from ui.widgets.tables import text_table


def studies(question: Question) -> None:
    if not question.studies:
        st.info("There are no studies yet.")
        add_study_button(question)
        return
    measure = question.model.measure
    listing, detail = st.columns(2, gap="large")
    names = study_names(question.studies.values())
    rows = [
        {
            "Study": names[study.id]
            + (f" (weight {entry.weight:g})" if entry.weight < 1 else "")
            + (" (would now be read differently)" if study.reads_differently else ""),
            measure.noun.capitalize(): str(shown_alone(study.study.likelihood, measure)),
        }
        for study in question.studies.values()
        if (entry := study.entry)
    ]
    with listing:
        text_table(rows, "The studies on the record.")
    with detail:
        # The labels change with each edit, which resets the menu, so the choice is kept apart.
        ids, memory = list(names), f"record:{question.id}"
        wanted = st.query_params.pop("study", None) or str(st.session_state.get(memory))
        last = next((place for place, each in enumerate(ids) if str(each) == wanted), 0)
        picked = st.selectbox("Study", ids, last, names.__getitem__, f"{memory}:{question.version}")
        st.session_state[memory], study = picked, question.studies[picked]
        show_conversion(study.conversion, measure)
        entry = study.entry
        about = {"Source": entry.source, "Notes": entry.notes, "Tags": ", ".join(entry.tags)}
        if question.model.rule.adjusts:
            about[terms.PUBLICATION] = entry.publication
        about = dict(entry.characteristics) | {name: text for name, text in about.items() if text}
        st.text(
            "\n".join([*entry.as_typed(), *(f"{name}: {text}" for name, text in about.items())])
        )
        read_again.offer(question, study, is_editor := may(Role.EDITOR, question))
        if not is_editor:
            return
        data_button(question, study)
        actions = {"Correct it": _amend, "Exclude it": _exclude_or_restore, "Move it": _move}
        if study.excluded:
            actions = {"Correct it": _amend, "Restore it": _exclude_or_restore}
        if action := st.segmented_control(
            "Change this study",
            list(actions),
            key=f"action:{study.id}:{st.session_state.get('saves')}",
        ):
            with hinting():
                actions[action](
                    Draft(f"{action}:{question.id}:{study.id}", "record"), question, study
                )


def _amend(draft: Draft, question: Question, study: StoredStudy) -> None:
    measure, saved = question.model.measure, draft.begun_on(question).studies[study.id].entry
    about = About(draft, question, saved)
    if kept(st.toggle)("Enter the result afresh, in another form", key=draft.key("afresh")):
        entry = replace(
            reported_entry(draft, measure),
            weight=saved.weight,
            inflation=saved.inflation,
        )
    else:
        entry = corrected_entry(draft, saved, measure)
    entry = replace(entry, lock=planned_with(draft, question, replace(study, entry=saved)))
    with st.container():  # so that the form below keeps its place, and whatever is being typed
        if entry.results != saved.results:
            show_conversion(entry.convert(measure), measure)

    def steps() -> list[Change]:
        amended = about.describe(entry, saving=True)
        return [changes.amend(study.id, amended)] if amended != saved else []

    save_with_reason(draft, question, "Save the correction", steps)


def _exclude_or_restore(draft: Draft, question: Question, study: StoredStudy) -> None:
    if study.excluded:
        save_with_reason(draft, question, "Restore the study", lambda: [changes.restore(study.id)])
    else:
        st.caption("It leaves the chain but stays on the record, and can be restored.")
        save_with_reason(draft, question, "Exclude the study", lambda: [changes.exclude(study.id)])


def _move(draft: Draft, question: Question, study: StoredStudy) -> None:
    draft.begun_on(question)
    before = list(question.studies)
    by_year = kept(st.toggle)("Sort all the studies by year instead", key=draft.key("by-year"))
    included = [each.id for each in question.included]
    place = whole_input(
        "New place",
        1,
        len(included),
        included.index(study.id) + 1,
        key=draft.key("place"),
        disabled=by_year,
    )
    order = [other for other in before if other != study.id]
    order.insert(before.index(included[place - 1]), study.id)
    if by_year:
        if undated := [
            each.entry.label for each in question.studies.values() if each.entry.year is None
        ]:
            raise InputError(f"'{undated[0]}' has no year.")
        order = sorted(before, key=lambda other: question.studies[other].entry.year or 0)
    save_with_reason(
        draft,
        question,
        "Save the order",
        lambda: [changes.reorder(order)] if order != before else [],
    )


def settings(question: Question) -> None:
    draft = Draft(f"settings:{question.id}", "record")
    saved = draft.begun_on(question).settings
    form = SettingsForm(draft, replace(question, settings=saved))

    def steps() -> list[Change]:
        return [changes.change_settings(form.settings())] if form.settings() != saved else []

    save_with_reason(draft, question, "Save the settings", steps)
    keeping.fold(question)


def history(question: Question) -> None:
    history_table(question)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        version = whole_input("Version", 1, question.version, question.version, width=160)
        if st.button("See the chain as it was then", type="primary"):
            open_page("chain", question, version=str(version))
    st.markdown("Today's **fingerprint** changes if anything in this history does:")
    st.code(question.fingerprint, language=None, wrap_lines=True)
    st.caption(wording.WHAT_A_RECORD_CANNOT_PROVE)
