"""Taking a question elsewhere, and opening one that comes from elsewhere."""

from functools import partial

import streamlit as st

from db.access import Role
from db.bundle import MAX_MEGABYTES, Bundle, read_bundle, write_bundle
from db.question import Question
from ui.what_if import chain_of
from ui.widgets.messages import explaining
from ui.widgets.session import Draft, page_file, store

_download = partial(st.download_button, on_click="ignore", icon=":material/download:")


def bundle_upload() -> None:
    upload = st.file_uploader("A bundle (.json)", ["json"], max_upload_size=MAX_MEGABYTES)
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
        st.success("This bundle's hashes and results all hold.", icon=":material/verified:")
        if st.button("Import it, to continue the chain", key=draft.key("import")):
            draft.finish(store().import_bundle(bundle, draft.token), "Imported.")


def take_away(question: Question) -> None:
    from ui.report import content, formats

    blind = st.toggle(
        "Blind it: leave out who made each entry, and the lab's notes",
        help="Labels, sources and reasons stay, since a reviewer needs them. Check that they name "
        "nobody.",
    )
    has_rows = any(study.has_rows for study in question.studies.values())
    has_rows = has_rows and question.id != "bundle" and store().role(question.id) >= Role.EDITOR
    rows = has_rows and st.toggle("Put participant rows in the bundle")
    name = question.fingerprint[:12] + "-blinded" * blind
    lab = store()

    def bundle() -> bytes:
        return write_bundle(question, lab.packed_rows(question) if rows else None, blind)

    with st.container(horizontal=True):
        _download(
            "Report (HTML)",
            lambda: formats.as_html(content.report(question, blind)),
            f"report-{name}.html",
            type="primary",
        )
        _download(
            "Report (PDF)",
            lambda: formats.as_pdf(content.report(question, blind)),
            f"report-{name}.pdf",
        )
        _download("Bundle (JSON)", bundle, f"bundle-{name}{'-rows' * rows}.json")
    st.caption(
        "A report opens offline. A bundle holds the whole record, for anyone to verify, review or "
        "continue."
    )
    if figures := content.figures(chain_of(question)):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            caption = st.selectbox("Chart", list(figures), width=320)
            stem = f"{caption.lower().replace(' ', '-')}-{question.fingerprint[:12]}"
            _download("SVG", partial(formats.as_svg, figures[caption]), f"{stem}.svg")
            _download("PNG", partial(formats.as_png, figures[caption]), f"{stem}.png")
