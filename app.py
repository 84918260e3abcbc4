"""The web app: navigation, and what every page has around it."""

import streamlit as st
from starlette.middleware import Middleware

from ui.serving import ROOT, needs_sign_in, server
from ui.serving.account_pages import ROUTES
from ui.serving.browser_mark import BrowserMark
from ui.serving.guard import Guard
from ui.widgets import door
from ui.widgets.address import mend_navigation
from ui.widgets.messages import explain_crash, explaining, show_notice
from ui.widgets.session import page_file

# Drawn here, because Streamlit would fetch a named icon from the internet.
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32" fill="#2f86c9">'
    '<path d="M1 27C9 27 10 5 16 5s7 22 15 22z"/></svg>'
)
_TITLES = {
    "questions": "Questions",
    "chain": "Chain",
    "add_study": "Add a study",
    "checks": "Checks",
    "next_study": "Next study",
    "record": "Record",
    "review": "Review",
}
_TEACHING = {"learn": "Learn", "simulation": "Simulation lab", "classroom": "Class"}
_HIDDEN = {"new_question": "New question", "study_data": "A study's data"}


def main() -> None:
    st.set_page_config("Posterior Passing", _ICON, layout="wide")

    offered = door.offers()

    def pages(titles: dict[str, str]) -> list[st.Page]:
        return [
            st.Page(
                page_file(name),
                title=title,
                default=name == "questions",
                visibility="visible" if offered(name) and name not in _HIDDEN else "hidden",
            )
            for name, title in titles.items()
        ]

    own = _TITLES | _HIDDEN | ({"account": "Account"} if needs_sign_in() else {})
    is_guest = "key" in st.query_params
    page = st.navigation(
        {"": pages(own), "Teach": pages(_TEACHING)}, position="hidden" if is_guest else "top"
    )
    st.html(ROOT / "ui" / "style.css")
    mend_navigation()
    show_notice()
    with explaining():
        door.admit(page.url_path)
        with door.taking_turns():
            page.run()


# A callable, so that a direct link cannot run a page without `main`.
app = st.App(
    main,
    lifespan=server.lifespan,
    routes=ROUTES,
    middleware=[Middleware(Guard), Middleware(BrowserMark)],
    on_script_error=explain_crash,
)
