"""Saves that count once, and that notice a stale edit."""

import secrets
from collections.abc import Callable, Sequence
from typing import NoReturn

import streamlit as st

from db.access import Guest
from db.events import Change
from db.question import Question
from db.store import StaleEditError
from ui.widgets.messages import explaining, notify
from ui.widgets.session import open_page, store, visitor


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

        That is the one on screen when the form appeared, or reappeared after being closed. It
        holds while any of the form's inputs does, even if a typo hides the others.
        """
        begun = f"{self._name}:version"
        if (
            not any(self.token in str(key) for key in st.session_state)
            or begun not in st.session_state
        ):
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
        return st.text_input(label, key=self.key("reason"), help="It is kept in the history.")

    def finish(
        self, question: Question, message: str, then: str | None = None, **address: str
    ) -> NoReturn:
        notify(message)
        del st.session_state[self._name]
        st.session_state["saves"] = self.token  # widgets whose keys hold this start afresh
        if isinstance(visitor(), Guest):
            st.query_params["added"] = "1"
            st.rerun()
        open_page(then or self._then, question, **address)


def save_with_reason(
    draft: Draft, question: Question, label: str, steps: Callable[[], list[Change]]
) -> None:
    draft.begun_on(question)
    with st.form(draft.key("form"), border=False):
        reason = draft.reason_input("Reason")
        if st.form_submit_button(label, type="primary"):
            with explaining():
                draft.save(question, steps(), reason)
