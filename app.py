"""The web app: navigation, and what every page has around it."""

import streamlit as st

from ui import server
from ui.widgets.messages import explain_crash, explaining, show_notice
from ui.widgets.session import page_file

# Drawn here, because Streamlit would fetch a named icon from the internet.
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32" fill="#2f86c9">'
    '<path d="M1 27C9 27 10 5 16 5s7 22 15 22z"/></svg>'
)
_STYLE = """<style>
.stMainBlockContainer { max-width: 1320px; padding-top: 4.5rem }
.st-key-answer p { font-size: 1.2rem }
.st-key-lesson p, .st-key-lesson td, .st-key-lesson .vega-bind { font-size: 1.25rem }
</style>"""


def main() -> None:
    st.set_page_config("Posterior Passing", _ICON, layout="wide")
    pages = [
        st.Page(page_file("questions"), title="Questions", default=True),
        st.Page(page_file("new_question"), title="New question", visibility="hidden"),
        st.Page(page_file("chain"), title="Chain"),
        st.Page(page_file("add_study"), title="Add a study"),
        st.Page(page_file("checks"), title="Checks"),
        st.Page(page_file("next_study"), title="Next study"),
        st.Page(page_file("study_data"), title="A study's data", visibility="hidden"),
        st.Page(page_file("record"), title="Record"),
        st.Page(page_file("review"), title="Review"),
        st.Page(page_file("learn"), title="Learn"),
        st.Page(page_file("simulation"), title="Simulation lab"),
    ]
    page = st.navigation(pages, position="top")
    st.html(_STYLE)
    show_notice()
    with explaining():
        page.run()


# A callable, so that a direct link cannot run a page without `main`.
app = st.App(
    main, lifespan=server.lifespan, middleware=server.MIDDLEWARE, on_script_error=explain_crash
)
