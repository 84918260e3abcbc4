"""A table on its way in: the upload, what its columns hold, and corrections to its cells."""

from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from db.question import Question
from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.reported.fields import FIELDS, RESULT_FIELDS
from ppcore.tables import export
from ppcore.tables.options import CHARACTERISTIC, Options, columns_of
from ppcore.tables.sheets import Sheet
from ppcore.tables.studies import LIMITS, open_table
from ui.screens.add_study.second_outcome import copied_table
from ui.widgets.draft import Draft
from ui.widgets.inputs import IncompleteError, download_button, with_sheet
from ui.widgets.kept import kept, kept_files, kept_grid
from ui.widgets.messages import md

_FIELDS = {f"{field.label} [{name}]": name for name, field in FIELDS.items()}
_MEANINGS = {"(kept as a characteristic)": CHARACTERISTIC, "(left out)": None} | _FIELDS
_WRITTEN_BY_US = ("parts", "exported_estimate", "curve", "typed")
_ADDABLE = [name for name in dict.fromkeys([*RESULT_FIELDS, *FIELDS]) if name not in _WRITTEN_BY_US]
_USE = "Add?"


def uploaded_sheet(draft: Draft, question: Question) -> tuple[Sheet, bool]:
    """Return the table, and whether it is a copy of studies whose results are still to type."""
    measure = question.model.measure
    left, right = st.columns(2, gap="large")
    with left:
        files = kept_files(
            "A file with one row for each study or arm",
            ["csv", "tsv", "txt", "xlsx", "xls", "ods"],
            draft.key("file"),
            max_upload_size=LIMITS.megabytes,
        )
        data = files[0].data if files else None
        download_button(
            "Download a template",
            lambda: export.as_excel(export.template(measure)),
            f"template-{measure.name}.xlsx",
            type="tertiary",
        )
    pasted = kept(right.text_area)(
        "Or paste cells from a spreadsheet, with their column names",
        key=draft.key("pasted"),
        disabled=data is not None,
    )
    if data is None and pasted.strip():
        data = pasted.encode()
    if copy := copied_table(draft, question, disabled=data is not None):
        return open_table(copy), True
    if data is None:
        raise IncompleteError(
            "Upload or paste a table. Rows can report their results in different forms, and "
            "exports from RevMan, Covidence and CMA can come as they are."
        )
    return with_sheet(partial(open_table, data), draft.key("sheet")), False


def with_columns_told(
    sheet: Sheet, measure: Measure, options: Options, key: str, folded: bool
) -> Options:
    """Show what each column is read as, and let the user change it."""
    if groups := columns_of(sheet, options, measure).groups:
        treatment = kept(st.selectbox)(
            "The columns describe two groups. Which is the treatment?",
            groups,
            None,
            key=f"{key}:treatment",
            placeholder="Choose, unless the table has its own estimates",
        )
        options = replace(options, treatment=treatment)
    read = columns_of(sheet, options, measure).fields
    found = {name: read.get(name, CHARACTERISTIC) for name in sheet.header}
    labels = {name: label for label, name in _MEANINGS.items()}
    table = pd.DataFrame(
        {
            "Column": sheet.header,
            "First value": sheet.rows[0][1],
            "Read as": [labels[name] for name in found.values()],
        }
    )
    with st.expander(
        "What each column holds", expanded=not folded and len(read) < len(sheet.header)
    ):
        st.caption("To change what a column means, double-click its cell under “Read as”.")
        menu = st.column_config.SelectboxColumn(
            options=list(_MEANINGS), required=True, width="large"
        )
        chosen = kept_grid(
            table,
            f"{key}:columns",
            str(options.treatment),
            hide_index=True,
            disabled=["Column", "First value"],
            column_config={"Read as": menu},
        )
    mapping = zip(sheet.header, map(_MEANINGS.get, chosen["Read as"]), strict=True)
    return replace(options, mapping={name: to for name, to in mapping if to != found[name]})


def edited(sheet: Sheet, measure: Measure, options: Options, key: str) -> Sheet:
    """Let the user correct cells, leave rows out and add columns."""
    st.caption("Double-click a cell to correct it, or untick a row to leave it out.")
    place = st.container()
    read = {*columns_of(sheet, options, measure).fields.values(), *sheet.header}
    added = kept(st.multiselect)(
        "Add a column that the table lacks",
        [name for name in _ADDABLE if name not in sheet.header],
        format_func=lambda name: f"{FIELDS[name].label} [{name}]",
        key=f"{key}:added",
        placeholder="Such as a group's size, or r",
        width=420,
    )
    if twice := [FIELDS[name].short_label for name in added if name in read]:
        st.caption(md(f"Another column is already read as: {', '.join(twice)}."))
    added = [name for name in added if name not in read]
    numbers, rows = zip(*sheet.rows, strict=True)
    names = {f"c{number}": name for number, name in enumerate(sheet.header)}
    table = pd.DataFrame(rows, pd.Index(numbers, name="Row"), list(names), dtype=object)
    for number, name in enumerate(added, 1):  # beside the label, where it is seen
        table.insert(number, name, "")
    table.insert(0, _USE, True)
    names |= {name: name for name in added}
    with place:
        table = kept_grid(
            table,
            f"{key}:cells",
            " ".join(added),
            column_config={c: st.column_config.TextColumn(name) for c, name in names.items()},
            disabled=["_index"],
            height=min(36 + 35 * len(rows), 320),
        ).fillna("")
    used = table.loc[table[_USE], list(names)]
    if used.empty:
        raise InputError("Every row is left out.")
    cells = ([cell.strip() for cell in row] for row in used.to_numpy().tolist())
    return Sheet(
        list(names.values()), list(zip(used.index.tolist(), cells, strict=True)), sheet.notes
    )
