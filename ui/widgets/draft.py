"""Forms that keep what was typed, save it once, and notice a stale edit."""

from collections.abc import Callable, Sequence
from typing import NoReturn

import streamlit as st

from db.access import Guest
from db.events import Change
from db.question import Question
from db.store import StaleEditError
from ui.widgets.address import scroll_to_top
from ui.widgets.kept import kept, open_drafts
from ui.widgets.messages import explaining, notify
from ui.widgets.session import open_page, store, typist, visitor
from ui.widgets.unsaved import SHELF, Filling


class Draft:
    """One filling-in of a form, which lasts until it is saved or discarded.

    Its `kept` inputs come back whenever the same person opens the form in the same browser. Saving
    retires its token and its keys, so a second click finds either the same token, which the store
    ignores, or no button.
    """

    def __init__(self, name: str, then: str = "chain") -> None:
        self._place, self._then = (typist(), name), then
        self._use(self._found())
        if saved := store().saved_with(self.token):  # a second click cut the first one's run short
            self.finish(saved, "Saved.")

    def _found(self) -> Filling:
        if own := open_drafts().get(self._place):
            return SHELF.get(own.owner, own.token) or own.emptied()
        left = SHELF.latest(*self._place)
        if left and not store().saved_with(left.token):
            return left.continued()
        return Filling(*self._place)

    def _use(self, filling: Filling) -> None:
        self._filling, open_drafts()[self._place] = filling, filling.emptied()
        SHELF.put(filling)

    @property
    def token(self) -> str:
        return self._filling.token

    def key(self, widget: str) -> str:
        return f"{widget}:{self._filling.id}"

    def begun_on(self, question: Question) -> Question:
        """Return the version that the form was filled in against. Call it before any input.

        That is the one on screen when the form appeared. A form that was closed with no edits
        starts again from the latest.
        """
        in_use = self._filling.edited or self.key("reason") in st.session_state
        if self._filling.version is None:
            self._rest_on(question)
        elif self._filling.version != question.version and not in_use:
            SHELF.drop(self._filling)
            self._use(Filling(*self._place, version=question.version))
        return store().question(question.id, self._filling.version)

    def _rest_on(self, question: Question) -> None:
        self._filling.version = question.version
        self._use(self._filling)

    def discard(self) -> None:
        SHELF.drop(self._filling)
        self._use(Filling(*self._place))

    def discard_button(self, label: str) -> None:
        """Offer to start again, once there is something to lose. Call it after every input."""
        if self._filling.edited:
            key, icon = self.key("discard"), ":material/undo:"
            st.button(label, key, on_click=self.discard, type="tertiary", icon=icon)

    def save(self, question: Question, steps: Sequence[Change], reason: str) -> NoReturn:
        """Make changes, unless somebody has changed the same thing since the form appeared."""
        try:
            saved = store().change(self.begun_on(question), steps, reason, self.token)
        except StaleEditError:
            self._rest_on(question)  # now they know
            raise
        self.finish(saved, "Saved. The chain is recomputed.")

    def reason_input(self, label: str) -> str:
        box = kept(st.text_input, persist=None)  # its key tells `begun_on` that the form is open
        return box(label, key=self.key("reason"), help="It is kept in the history.")

    def finish(
        self, question: Question, message: str, then: str | None = None, **address: str
    ) -> NoReturn:
        notify(message)
        scroll_to_top()
        self.discard()
        st.session_state["saves"] = self.token  # widgets whose keys hold this start afresh
        if isinstance(visitor(), Guest):
            st.rerun()
        open_page(then or self._then, question, **address)


def save_with_reason(
    draft: Draft, question: Question, label: str, steps: Callable[[], list[Change]]
) -> None:
    draft.begun_on(question)
    reason = draft.reason_input("Reason")
    if st.button(label, draft.key("save"), type="primary"):
        with explaining():
            draft.save(question, steps(), reason)
    draft.discard_button("Discard these changes")
