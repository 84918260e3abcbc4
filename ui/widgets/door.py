"""Before any page: whether this visitor belongs on it, and their share of the processor.

This only chooses what to show. `db` checks access again on every read and write.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from urllib.parse import urlencode

import streamlit as st
from cachetools import TTLCache

from db.access import CLASS, AccessError, Guest, Role
from ppcore.errors import InputError
from ui.serving import needs_sign_in
from ui.widgets.session import accounts, shares, store, visitor, visitor_id

PUBLIC = ("learn",)
_NEEDS = {"add_study": Role.EDITOR, "classroom": Role.OWNER}
BURST_SECONDS = 30.0  # of computing, which is then earned back at `SHARE` of real time
SHARE = 0.25

_owed: TTLCache[str, tuple[float, float]] = TTLCache(10_000, 3600)
_ledger = threading.Lock()
# Many fits at once spend their time handing over the interpreter, so pages queue for a while.
_running, _LONGEST_WAIT = threading.Semaphore(2), 20.0


@st.fragment(run_every=86_400)
def _redraw_on_reconnecting() -> None:
    """A browser reruns a page on reconnecting only if it has a timer, however slow.

    Otherwise the first click would go to a new session that has drawn nothing, and be lost.
    """


def admit(page: str) -> None:
    _redraw_on_reconnecting()
    if isinstance(who := visitor(), Guest):
        if page != ("classroom" if shares().own_link().kind == CLASS else "review"):
            raise AccessError("A link opens only its own page.")
    elif page not in PUBLIC:
        try:
            accounts().user(who)
        except AccessError:
            st.title("Posterior Passing", anchor=False)
            st.write(
                "Sign in to see your lab's questions. The lessons under **Teach** are open to all."
            )
            asked = f"/{page}?{urlencode(st.query_params.to_dict())}".removesuffix("?")
            link = f"/account/sign-in?{urlencode({'next': asked})}"
            st.html(f'<a class="action" href="{link}">Sign in</a>')
            st.stop()


def admission() -> Callable[[], object]:
    """Return a check that the visitor may still see this page, to call once its run is over."""
    if isinstance(who := visitor(), Guest):
        return shares().own_link
    if question_id := st.query_params.get("q"):
        return partial(store().role, question_id)
    return partial(accounts().user, who)


def offers() -> Callable[[str], bool]:
    """Return a test of whether the menu should list a page for this visitor."""
    if not needs_sign_in():
        return lambda page: True
    try:
        accounts().user(visitor())
    except InputError:
        return lambda page: page in ("questions", *PUBLIC)
    role = Role.OWNER
    if question_id := st.query_params.get("q") or st.session_state.get("question"):
        with suppress(InputError):
            role = store().role(question_id)
    return lambda page: role >= _NEEDS.get(page, Role.VIEWER)


def _debt(name: str, spent: float = 0.0) -> float:
    with _ledger:
        now = time.monotonic()
        debt, since = _owed.get(name, (0.0, now))
        _owed[name] = (debt := max(debt - SHARE * (now - since), 0) + spent), now
        return debt


@contextmanager
def taking_turns() -> Iterator[None]:
    """On a shared server, make a visitor who has used too much of the processor wait."""
    if not needs_sign_in():
        yield
        return
    name, start = visitor_id(), time.thread_time()
    if (excess := _debt(name) - BURST_SECONDS) > 0:
        st.button("Try again")
        raise InputError(
            f"You have had a large share of this server's time. Wait {excess / SHARE + 1:.0f} "
            "seconds."
        )
    has_turn = _running.acquire(timeout=_LONGEST_WAIT)
    try:
        yield
    finally:
        if has_turn:
            _running.release()
        _debt(name, time.thread_time() - start)
