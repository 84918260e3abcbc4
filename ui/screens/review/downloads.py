"""Files to take away: the report, the bundle and the charts."""

import streamlit as st

from db.access import Role
from db.bundle import write_bundle
from db.question import Question
from ui.publishing import Analysis
from ui.report import content, formats
from ui.text import terms
from ui.what_if import chain_of
from ui.widgets.inputs import download_button
from ui.widgets.publishing import chart_downloads, for_a_paper, warn_of_fonts
from ui.widgets.session import may, store


def report_and_bundle(question: Question) -> None:
    blind = question.events[-1].is_blinded or st.toggle(
        "Blind it: leave out who made each entry, and the lab's notes",
        help="Labels, sources and reasons stay, since a reviewer needs them. Check that they name "
        "nobody.",
    )
    has_rows = any(study.has_rows for study in question.studies.values())
    has_rows = has_rows and may(Role.EDITOR, question)
    rows = has_rows and st.toggle("Put participant rows in the bundle")
    name = question.fingerprint[:12] + ("-blinded" if blind else "")
    lab = store()  # a download is built outside the page's run, where there is no visitor

    def bundle() -> bytes:
        return write_bundle(question, lab.packed_rows(question) if rows else None, blind)

    with st.container(horizontal=True):
        download_button(
            "Report (HTML)",
            lambda: formats.as_html(content.report(question, blind)),
            f"report-{name}.html",
            type="primary",
        )
        download_button(
            "Report (PDF)",
            lambda: formats.as_pdf(content.report(question, blind)),
            f"report-{name}.pdf",
        )
        download_button(
            "Report (Word)",
            lambda: formats.as_word(content.report(question, blind)),
            f"report-{name}.docx",
        )
        download_button("Bundle (JSON)", bundle, f"bundle-{name}{'-rows' if rows else ''}.json")
    st.caption(f"A report opens offline. {terms.BUNDLE}: {terms.MEANINGS[terms.BUNDLE].lower()}")
    warn_of_fonts(
        [question.settings.title, *(study.entry.label for study in question.studies.values())]
    )
    chain = chain_of(question)
    for_a_paper(Analysis.of(question, chain), question.fingerprint[:12])
    if figures := content.figures(chain):
        with st.expander("The report's charts, one by one"):
            caption = st.selectbox("Chart", list(figures), width=320)
            stem = f"{caption.lower().replace(' ', '-')}-{question.fingerprint[:12]}"
            chart_downloads(figures[caption], stem)
