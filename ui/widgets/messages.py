"""Put text on the page. Users' text passes through `md` on its way to any Markdown."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from ppcore.errors import InputError
from ui.text.numbers import first_few

_MOST_LINES = 12
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff](?! ?[\u0590-\u08ff])")


def md(text: str) -> str:
    """Escape text so that Markdown shows it as typed."""
    # A word joiner stops links, emoji, icons and arrows, which are found after escapes are undone.
    inert = re.sub(
        r"(:(?=\S)|@|(?i:www)(?=\.)|[<>-](?=[->=]))", "\\1\u2060", " ".join(text.split())
    )
    inert = _RIGHT_TO_LEFT.sub("\\g<0>\u200e", inert)  # keeps the numbers that follow in order
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", inert)


def show_error(error: InputError) -> None:
    lines = first_few(str(error).splitlines(), _MOST_LINES)
    st.error("\n\n".join(map(md, lines)), icon=":material/error:")


@contextmanager
def explaining() -> Iterator[None]:
    """Show an error that the user can fix, and carry on after the block."""
    try:
        yield
    except InputError as error:
        show_error(error)


def explain_crash(_: Exception) -> bool:
    st.error(
        "Something went wrong in the app itself. Your saved work is safe. Reload the page; the "
        "details are in the window where the app was started.",
        icon=":material/error:",
    )
    return True


def notify(text: str) -> None:
    """Leave a message for the next page."""
    st.session_state["notice"] = text


def show_notice() -> None:
    place = st.empty()  # keeps the rest of the page in the same position from run to run
    if text := st.session_state.pop("notice", None):
        with place:
            st.toast(md(text), icon=":material/check_circle:")
