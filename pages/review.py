"""A read-only audit of one version of a question, or of a bundle."""

import streamlit as st

from db.access import Guest
from ui.screens.review import downloads, review_view
from ui.text import terms
from ui.widgets import bundles
from ui.widgets.address import sections
from ui.widgets.session import current_question, open_page, page_heading, store, visitor

SECTIONS = {
    "Summary": review_view.summary,
    "History": review_view.history,
    "Try it yourself": review_view.try_it,
    "Report and bundle": downloads.report_and_bundle,
}

is_guest = isinstance(visitor(), Guest)
bundle = None if is_guest else bundles.opened_bundle()
question = bundle.question if bundle else current_question(past=True)
page_heading("Review", question)
st.caption(
    f"Read-only. Version {question.version}, fingerprint {question.fingerprint[:12]}.",
    help=terms.MEANINGS[terms.FINGERPRINT],
)
with st.container():
    if bundle:
        bundles.import_button(bundle)
    elif "version" not in st.query_params:
        st.query_params["version"] = str(question.version)
    elif (latest := store().question(question.id).version) > question.version:
        st.warning(f"The record has moved on, to version {latest}.", icon=":material/update:")
        if st.button("Review the latest version"):
            open_page("review", question)
sections(SECTIONS, question)
