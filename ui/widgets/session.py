"""The store, the question that a visitor has open, and saves that count once."""

import secrets
from collections.abc import Sequence
from typing import NoReturn
from urllib.parse import urlencode, urljoin

import streamlit as st

from db.access import REVIEW, AccessError, Guest, SignedIn, Visitor, local_visitor
from db.accounts import Accounts
from db.events import Change
from db.question import Question
from db.sharing import Sharing
from db.store import StaleEditError, Store
from ppcore.errors import InputError
from ui.serving import COOKIE, ROOT, database, needs_sign_in
from ui.widgets.messages import md, notify, show_error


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


def store() -> Store:
    return Store(database(), visitor())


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
    question_id = question_id or next(iter(store().titles()), None)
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


def page_heading(title: str, question: Question) -> None:
    st.title(title, anchor=False)
    st.caption(md(question.settings.title))


class Draft:
    """One filling-in of a form. Its widgets and its save share a token, which saving retires.

    A second click therefore finds either the same token, which the store ignores, or no button.
    """

    def __init__(self, name: str, then: str = "chain") -> None:
        self._name, self._then = f"draft:{name}", then
        self.token: str = st.session_state.setdefault(self._name, secrets.token_hex(16))
        if saved := store().saved_with(self.token):  # a second click cut the first one's run short
            self.finish(saved, "Saved.")

    def key(self, widget: str) -> str:
        return f"{widget}:{self.token}"

    def begun_on(self, question: Question) -> Question:
        """Return the version that the form was filled in against.

        That is the one on screen when the form appeared, or reappeared after being closed.
        """
        begun = f"{self._name}:version"
        if self.key("open") not in st.session_state:
            st.session_state[begun] = question.version
        return store().question(question.id, st.session_state[begun])

    def save(self, question: Question, steps: Sequence[Change], reason: str) -> NoReturn:
        """Make changes, unless somebody has changed the same thing since the form appeared."""
        try:
            saved = store().change(self.begun_on(question), steps, reason, self.token)
        except StaleEditError:
            st.session_state[f"{self._name}:version"] = question.version  # now they know
            raise
        self.finish(saved, "Saved. The chain is recomputed.")

    def reason_input(self, label: str) -> str:
        """The box for a reason. Streamlit forgets its key when the form closes."""
        return st.text_input(label, key=self.key("open"), help="It is kept in the history.")

    def finish(self, question: Question, message: str, then: str | None = None) -> NoReturn:
        notify(message)
        del st.session_state[self._name]
        if isinstance(visitor(), Guest):
            st.query_params["added"] = "1"
            st.rerun()
        open_page(then or self._then, question)
