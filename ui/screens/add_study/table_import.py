"""Add many studies from a file or a pasted range, through an editable preview."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from db.question import Question
from ppcore.tables.studies import Reading
from ui.forms.structure_questions import clusters_answered, with_moderators_filled
from ui.forms.study_form import planned_with
from ui.forms.study_preview import duplicates_confirmed, show_chain_with
from ui.screens.add_study import table_editor
from ui.screens.add_study.table_questions import TableQuestions, one_analysis
from ui.text.numbers import counted, shown_alone
from ui.widgets.draft import Draft
from ui.widgets.inputs import IncompleteError, hinting
from ui.widgets.session import store


def table_import(draft: Draft, question: Question) -> None:
    measure = question.model.measure
    uploaded, is_copy = table_editor.uploaded_sheet(draft, question)
    key = draft.key(f"table:{hash(repr(uploaded))}")
    (sheet, layout_notes), options = one_analysis(uploaded, measure, key)
    key += f":{options.analysis}"
    options = table_editor.with_columns_told(sheet, measure, options, key, folded=is_copy)
    findings, ready = st.container(), False
    sheet = table_editor.edited(sheet, measure, options, key)
    with findings, hinting():
        if is_copy and sheet.rows == uploaded.rows:
            raise IncompleteError(
                "Type each study's result into the table, and untick any that lacks this outcome."
            )
        verdict = st.container()
        questions = TableQuestions(sheet, measure, options, key)
        reading = questions.reading
        with verdict:
            if reading.faults:
                _show_faults(reading)
            else:
                _show_lines([*layout_notes, *reading.notes])
        if questions.waiting:
            raise IncompleteError(f"Next, answer: {questions.waiting[0]}")
        if reading.faults:
            return
        ready = True
        st.success(f"{counted(len(reading.entries))} read.", icon=":material/check_circle:")
    if not ready:
        return
    lock = planned_with(draft, question)
    entries = [replace(entry, lock=lock) for entry in reading.entries]
    reading = reading._replace(entries=with_moderators_filled(draft, question, entries))
    _preview(question, reading, clusters := clusters_answered(draft, question, reading.entries))
    allowed = duplicates_confirmed(draft, question, reading.entries)
    if st.button(
        f"Add {counted(len(reading.entries))} to the chain", type="primary", key=draft.key("import")
    ):
        saved = store().add_studies(
            question.id, reading.entries, allowed, draft.token, clusters=clusters
        )
        draft.finish(saved, f"Added {counted(len(reading.entries))}.")


def _show_lines(lines: Sequence[str]) -> None:
    if lines:
        with st.container(height=260 if len(lines) > 6 else "content", border=True):
            st.text("\n".join(lines))


def _show_faults(reading: Reading) -> None:
    st.error(
        f"{counted(len(reading.faults), 'fault needs', 'faults need')} mending. Nothing is added "
        "until all are mended.",
        icon=":material/error:",
    )
    _show_lines([str(fault) for fault in reading.faults])


def _preview(question: Question, reading: Reading, clusters: str | None) -> None:
    measure = question.model.measure
    show_chain_with(question, reading.entries, clusters)
    with st.expander("How each row was converted"):
        rows = zip(reading.rows, reading.entries, reading.conversions, strict=True)
        st.dataframe(
            [
                {
                    "Row": row,
                    "Study": entry.label,
                    "Read as": conversion.form,
                    measure.noun.capitalize(): str(shown_alone(conversion.normal, measure)),
                    "Steps and assumptions": " ".join(conversion.steps),
                }
                for row, entry, conversion in rows
            ],
            hide_index=True,
        )
