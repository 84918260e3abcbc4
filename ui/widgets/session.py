"""Who is visiting, their store, and the question that they have open."""

import secrets
from typing import NoReturn
from urllib.parse import urlencode, urljoin

import streamlit as st

from db.access import REVIEW, AccessError, Guest, Role, SignedIn, Visitor, local_visitor
from db.accounts import Accounts
from db.bundle import UNSTORED
from db.events import sha256
from db.question import Question
from db.sharing import Sharing
from db.store import Store
from ppcore.errors import InputError
from ui.serving import COOKIE, ROOT, database, needs_sign_in
from ui.serving.browser_mark import BROWSER_COOKIE
from ui.widgets.messages import md, show_error


def visitor() -> Visitor:
    """A link's key in the address comes first, so that its owner can see what it shows."""
    if key := st.query_params.get("key"):
        return Guest(key)
    return SignedIn(_cookie()) if needs_sign_in() else local_visitor()


def _cookie() -> str:
    return st.context.cookies.get(COOKIE, "")


def visitor_id() -> str:
    """Name whom computing and jobs are charged to."""
    if isinstance(who := visitor(), Guest):
        if shares().own_link().kind == REVIEW:  # whereas a class link is shared by a whole room
            return who.key
        return f"guest {st.session_state.setdefault('guest', secrets.token_hex(8))}"
    try:
        return user.id if (user := accounts().user(who)) else "local"
    except AccessError:
        return "strangers"


def typist() -> str:
    """Name whose drafts these are: one visitor's, in one browser.

    A class shares its link and may share a computer, so a guest's drafts are one tab's alone.
    """
    mark = st.context.cookies.to_dict().get(BROWSER_COOKIE) or secrets.token_hex(16)
    browser = st.session_state.setdefault("browser", mark)
    if isinstance(who := visitor(), Guest):
        tab = st.session_state.setdefault("tab", st.query_params.get("tab") or secrets.token_hex(4))
        if st.query_params.get("tab") != tab:
            st.query_params["tab"] = tab
        return sha256(repr((browser, who.key, tab)))
    return sha256(repr((browser, visitor_id())))


def store() -> Store:
    return Store(database(), visitor())


def may(role: Role, question: Question) -> bool:
    """Say whether to offer the visitor what needs this role."""
    return question.id != UNSTORED and store().role(question.id) >= role


def accounts() -> Accounts:
    return Accounts(database())


def shares() -> Sharing:
    return Sharing(database(), visitor())


def address_of(path: str, **parameters: str) -> str:
    """Return a full link to this app, as the visitor's browser reaches it."""
    return f"{urljoin(st.context.url or '', '/' + path)}?{urlencode(parameters)}"


def current_question(past: bool = False) -> Question:
    """Return the question in the address, or the last one opened; with `past`, at its version."""
    if isinstance(visitor(), Guest):
        return store().question(shares().own_link().question_id)
    question_id = st.query_params.get("q") or st.session_state.get("question")
    question_id = question_id or next(
        iter(store().titles(archived=False) or store().titles()), None
    )
    version = st.query_params.get("version", "") if past else ""
    try:
        if question_id is None:
            st.info("There is no question yet. Open an example, or register your own.")
        else:
            question = store().question(question_id, int(version) if version.isdecimal() else None)
            st.session_state["question"] = question.id
            if st.query_params.get("q") != question.id:
                st.query_params["q"] = question.id
            return question
    except InputError as error:
        show_error(error)
    if st.button("Go to the questions", type="primary"):
        st.switch_page(page_file("questions"))
    st.stop()


def page_file(name: str) -> str:
    return str(ROOT / "pages" / f"{name}.py")


def open_page(page: str, question: Question, **address: str) -> NoReturn:
    st.switch_page(page_file(page), query_params={"q": question.id, **address})


def add_study_button(question: Question) -> None:
    label = "Add a study" if question.studies else "Add the first study"
    if may(Role.EDITOR, question) and st.button(label, type="primary", icon=":material/add:"):
        open_page("add_study", question)


def page_heading(title: str, question: Question) -> None:
    st.title(title, anchor=False)
    st.caption(md(question.settings.title))
