"""Start a table from another question's studies, for a second outcome of the same studies."""

import streamlit as st

from db.question import Question
from ppcore.measures import Measure
from ppcore.reported.fields import RESULT_FIELDS
from ppcore.tables import export
from ui.widgets.draft import Draft
from ui.widgets.inputs import IncompleteError, download_button
from ui.widgets.kept import kept
from ui.widgets.session import store

LIKE = "like"  # in the address: the question whose studies are copied


def rows_for(source: Question, measure: Measure) -> export.Rows:
    """Return the studies in a chain and their characteristics, with empty cells for the results."""
    results = {name: None for name in export.template(measure)[0] if name in RESULT_FIELDS}
    names = dict.fromkeys(name for entry in source.entries for name in entry.characteristics)
    headings = export.characteristic_headings([*names])
    rows: export.Rows = [
        {
            "study": entry.label,
            **results,
            "year": entry.year,
            "source": entry.source,
            "tags": ", ".join(entry.tags),
            "publication": entry.publication,
            **{heading: entry.characteristics.get(name) for name, heading in headings.items()},
        }
        for entry in source.entries
    ]
    used = {*results, *(name for row in rows for name, cell in row.items() if cell)}
    return [{name: cell for name, cell in row.items() if name in used} for row in rows]


def copied_table(draft: Draft, question: Question, disabled: bool) -> bytes | None:
    titles = {other: title for other, title in store().titles().items() if other != question.id}
    if not titles:
        return None
    like = st.query_params.get(LIKE, "")
    with st.expander("Or start from the studies of another question", like in titles):
        picked = kept(st.selectbox)(
            "Question to copy from",
            list(titles),
            list(titles).index(like) if like in titles else None,
            titles.__getitem__,
            draft.key(LIKE),
            "Its studies and their characteristics are copied, but not their results.",
            disabled=disabled,
            width=420,
        )
        if picked is None or disabled:
            return None
        if not (source := store().question(picked)).included:
            raise IncompleteError("That question has no studies in its chain.")
        rows = rows_for(source, question.model.measure)
        download_button(
            "Download them, to fill in with a spreadsheet",
            lambda: export.as_excel(rows),
            f"studies-{source.fingerprint[:12]}-{question.model.measure.name}.xlsx",
            type="tertiary",
        )
    return export.as_csv(rows)
