"""Opening a bundle from another lab."""

import streamlit as st

from db.bundle import MAX_MEGABYTES, Bundle, read_bundle
from ui.text import terms, wording
from ui.widgets.draft import Draft
from ui.widgets.messages import explaining, md
from ui.widgets.session import page_file, store


def bundle_upload() -> None:
    upload = st.file_uploader(
        "A bundle (.json)",
        ["json"],
        help=terms.MEANINGS[terms.BUNDLE],
        max_upload_size=MAX_MEGABYTES,
    )
    if upload:
        with explaining(), st.spinner("Verifying…"):
            st.session_state["bundle"] = read_bundle(upload.getvalue())
            st.switch_page(page_file("review"), query_params={"bundle": "open"})


def opened_bundle() -> Bundle | None:
    """Return the bundle under review, if the address says that there is one."""
    if "bundle" not in st.query_params:
        return None
    if (bundle := st.session_state.get("bundle")) is None:
        st.info("A bundle is kept only while its page is open. Open it again.")
        bundle_upload()
        st.stop()
    assert isinstance(bundle, Bundle)
    return bundle


def import_button(bundle: Bundle) -> None:
    draft = Draft("import")
    with st.container(horizontal=True, vertical_alignment="center"):
        if bundle.gaps:
            st.warning(md(wording.bundle_gaps(bundle.gaps)), icon=":material/priority_high:")
        else:
            st.success("This bundle's hashes and results all hold.", icon=":material/verified:")
        if st.button("Import it, to continue the chain", key=draft.key("import")):
            draft.finish(store().import_bundle(bundle, draft.token), "Imported.")
