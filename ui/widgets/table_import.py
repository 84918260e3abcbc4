"""Add many studies from a file or a pasted range, through an editable preview."""

from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from db.question import Question
from ppcore.errors import InputError
from ppcore.reported.fields import FIELDS
from ppcore.tables import export
from ppcore.tables.sheets import Sheet
from ppcore.tables.studies import LIMITS, Options, Reading, columns_of, open_table, read_rows
from ui.numbers import counted, shown_alone
from ui.widgets.draft import Draft
from ui.widgets.inputs import (
    DECIMAL_MARKS,
    IncompleteError,
    choice,
    download_button,
    hinting,
    with_sheet,
)
from ui.widgets.session import store
from ui.widgets.study_form import planned_with
from ui.widgets.study_preview import duplicates_confirmed, show_chain_with

_IGNORED = "(not used)"
_MEANINGS = {_IGNORED: None} | {f"{f.label} [{name}]": name for name, f in FIELDS.items()}
_USE = "Add?"


def table_import(draft: Draft, question: Question) -> None:
    measure = question.model.measure
    sheet = uploaded_sheet(draft, question)
    for note in sheet.notes:
        st.warning(note, icon=":material/priority_high:")
    key = draft.key(f"table:{hash(repr(sheet))}")
    options = _column_options(sheet, key)
    findings = st.container()
    edited = _edited(sheet, key)
    reading, ready = read_rows(edited, measure, options), False
    with findings, hinting():
        if (answered := _answers(sheet, reading, options, key)) != options:
            reading = read_rows(edited, measure, answered)
        if reading.faults:
            _show_faults(reading)
            return
        ready = True
        st.success(f"{counted(len(reading.entries))} read.", icon=":material/check_circle:")
    if not ready:
        return
    lock = planned_with(draft, question)
    reading = reading._replace(entries=[replace(entry, lock=lock) for entry in reading.entries])
    _preview(question, reading)
    allowed = duplicates_confirmed(draft, question, reading.entries)
    if st.button(
        f"Add {counted(len(reading.entries))} to the chain", type="primary", key=draft.key("import")
    ):
        saved = store().add_studies(question.id, reading.entries, allowed, draft.token)
        draft.finish(saved, f"Added {counted(len(reading.entries))}.")


def uploaded_sheet(draft: Draft, question: Question) -> Sheet:
    left, right = st.columns(2, gap="large")
    upload = left.file_uploader(
        "A file with one row for each study",
        ["csv", "tsv", "txt", "xlsx", "xls", "ods"],
        key=draft.key("file"),
        max_upload_size=LIMITS.megabytes,
    )
    measure = question.model.measure
    with left:
        download_button(
            "Download a template",
            lambda: export.as_excel(export.template(measure)),
            f"template-{measure.name}.xlsx",
            type="tertiary",
        )
    pasted = right.text_area(
        "Or paste cells from a spreadsheet, with their column names",
        key=draft.key("pasted"),
        disabled=upload is not None,
        persist_state="session",
    )
    if upload is None and not pasted.strip():
        raise IncompleteError(
            "Upload or paste a table. Rows can report their results in different forms."
        )
    data = upload.getvalue() if upload else pasted.encode()
    return with_sheet(partial(open_table, data), draft.key("sheet"))


def _column_options(sheet: Sheet, key: str) -> Options:
    options = Options()
    if groups := columns_of(sheet, options).groups:
        treatment = st.selectbox(
            "The columns describe two groups. Which is the treatment?",
            groups,
            None,
            key=f"{key}:treatment",
            placeholder="Choose, unless the table has its own estimates",
        )
        options = Options(treatment=treatment)
    found = columns_of(sheet, options).fields
    labels = {name: label for label, name in _MEANINGS.items()}
    table = pd.DataFrame(
        {
            "Column": sheet.header,
            "First value": sheet.rows[0][1],
            "Read as": [labels[found.get(name)] for name in sheet.header],
        }
    )
    with st.expander("What each column holds", expanded=len(found) < len(sheet.header)):
        st.caption("To change what a column means, double-click its cell under “Read as”.")
        menu = st.column_config.SelectboxColumn(
            options=list(_MEANINGS), required=True, width="large"
        )
        chosen = st.data_editor(
            table,
            hide_index=True,
            disabled=["Column", "First value"],
            column_config={"Read as": menu},
            key=f"{key}:columns:{options.treatment}",
        )
    mapping = {
        name: _MEANINGS[label] for name, label in zip(sheet.header, chosen["Read as"], strict=True)
    }
    return replace(
        options, mapping={name: to for name, to in mapping.items() if to != found.get(name)}
    )


def _edited(sheet: Sheet, key: str) -> Sheet:
    """Let the user correct cells and leave rows out. The edits outlive a change of columns."""
    numbers, rows = zip(*sheet.rows, strict=True)
    names = [f"c{place}" for place in range(len(sheet.header))]
    table = pd.DataFrame(rows, pd.Index(numbers, name="Row"), names, dtype=object)
    table.insert(0, _USE, True)
    st.caption("Double-click a cell to correct it, or untick a row to leave it out.")
    table = st.data_editor(
        table,
        column_config={
            c: st.column_config.TextColumn(name)
            for c, name in zip(names, sheet.header, strict=True)
        },
        disabled=["_index"],
        height=min(36 + 35 * len(rows), 320),
        key=f"{key}:cells",
    )
    kept = table[table[_USE]].drop(columns=_USE).fillna("")
    if kept.empty:
        raise InputError("Every row is left out.")
    return Sheet(
        sheet.header, list(zip(kept.index.tolist(), kept.to_numpy().tolist(), strict=True))
    )


def _answers(sheet: Sheet, reading: Reading, options: Options, key: str) -> Options:
    """Ask what the table leaves open."""
    if "decimal" in reading.asks:
        mark = st.radio(
            "Which decimal mark does this table use?",
            list(DECIMAL_MARKS),
            None,
            key=f"{key}:decimal",
        )
        options = replace(options, decimal=DECIMAL_MARKS.get(mark or ""))
    if "convert" in reading.asks and st.checkbox(
        "Convert results that are in another measure",
        key=f"{key}:convert",
        help="Conversions are approximate. Each converted study is labelled, with its assumptions.",
    ):
        options = replace(options, convert=True)
    if "weights" in reading.asks:
        meanings = {
            "A forest plot's shares: ignore them": None,
            "Discounts for doubtful studies": "weight",
        }
        meaning = choice("The weights add up to 100%. What are they?", meanings, f"{key}:weights")
        columns = {to: name for name, to in columns_of(sheet, options).fields.items()}
        options = replace(options, mapping={**options.mapping, columns["weight"]: meaning})
    if any(conversion.curve for conversion in reading.conversions):
        classical = st.checkbox(
            "Use the classical normal approximation for counts", key=f"{key}:classical"
        )
        options = replace(options, exact=not classical)
    return options


def _show_faults(reading: Reading) -> None:
    st.error(
        f"{counted(len(reading.faults), 'fault needs', 'faults need')} mending. Nothing is added "
        "until all are mended.",
        icon=":material/error:",
    )
    with st.container(height=260 if len(reading.faults) > 6 else "content", border=True):
        st.text("\n".join(map(str, reading.faults)))


def _preview(question: Question, reading: Reading) -> None:
    measure = question.model.measure
    show_chain_with(question, reading.entries)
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
