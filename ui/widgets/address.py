"""Widgets whose only memory is the page's address, so that a link reproduces the view."""

import secrets
from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from ui.serving import ROOT
from ui.widgets.inputs import hinting

_SCROLL, _TO_TOP = "scroll to the section", "scroll to the top"


def _run(script: str) -> None:
    """Run our own JavaScript in the page, taking up no room."""
    st.html(f'<div class="script"></div><script>{script}</script>', unsafe_allow_javascript=True)


def mend_navigation() -> None:
    script = (ROOT / "ui" / "navigation.js").read_text(encoding="utf-8")
    if st.session_state.pop(_TO_TOP, False):
        script += "document.querySelector('.stMain')?.scrollTo(0, 0);"
    _run(script)


def scroll_to_top() -> None:
    """Start the page that opens next at its top, even if it is this page again."""
    st.session_state[_TO_TOP] = True


def scroll_to_next_section() -> None:
    """Bring the tabs of the page that opens next to the top of the window."""
    st.session_state[_SCROLL] = True


def addressed[T](
    name: str, current: T, saved: T, text: Callable[[T], str] = str, clears: str = ""
) -> dict[str, Any]:
    """Return the arguments that tie a widget to a name in the address.

    A change `clears` another name, whose meaning depends on this one.
    """
    key = f"address:{name}"

    def write() -> None:
        st.query_params.pop(clears, None)
        if (value := st.session_state[key]) == saved:
            st.query_params.pop(name, None)
        else:
            st.query_params[name] = text(value)

    st.session_state[key] = current
    return {"key": key, "on_change": write}


def sections[*Ts](views: Mapping[str, Callable[[*Ts], None]], *subjects: *Ts) -> None:
    """Draw tabs that are kept in the address, and run only the open one."""
    first, named = next(iter(views)), st.query_params.get("section", "")
    # Not `bind`, under which no button could lead to another tab of the same page.
    tabs = st.tabs(list(views), **addressed("section", named if named in views else first, first))
    for tab, view in zip(tabs, views.values(), strict=True):
        if tab.open:
            with tab, hinting():
                view(*subjects)
    if st.session_state.pop(_SCROLL, False):
        # The comment makes each request a new script. The wait lets the pictures take their room.
        _run(
            f"/* {secrets.token_hex(4)} */ for (const wait of [0, 400]) setTimeout(() => document"
            ".querySelector('.stTabs')?.scrollIntoView({behavior: 'smooth'}), wait)"
        )
