"""Small inputs that several forms share."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

import streamlit as st

from ppcore.errors import InputError
from ppcore.reported.numbers import DecimalMark, number_from
from ppcore.tables.sheets import SeveralSheetsError
from ui.widgets.door import admission
from ui.widgets.kept import kept
from ui.widgets.messages import explaining, md

DECIMAL_MARKS: dict[str, DecimalMark] = {
    "A comma: 1,250 is one and a quarter": ",",
    "A point: 1.250 is one and a quarter": ".",
}


class IncompleteError(InputError):
    """A form still lacks something. That calls for a hint, not an error."""


@contextmanager
def hinting() -> Iterator[None]:
    """Show what a form lacks or has wrong, and carry on after the block."""
    with explaining():
        try:
            yield
        except IncompleteError as lacking:
            st.info(md(str(lacking)), icon=":material/arrow_forward:")


def download_button(
    label: str, data: Callable[[], bytes | str] | bytes | str, name: str, **options: Any
) -> None:
    """Offer a file, which is handed over only if the visitor still has access when they click."""
    check = admission()

    def contents() -> bytes | str:
        check()
        return data() if callable(data) else data

    st.download_button(
        label, contents, name, on_click="ignore", icon=":material/download:", **options
    )


def number_input(
    label: str,
    key: str,
    value: str = "",
    help: str | None = None,
    persist: Literal["session"] | None = None,
) -> float | None:
    """A number in any usual spelling, or None while the box is empty."""
    text = kept(st.text_input)(label, value, key=key, help=help, persist_state=persist)
    try:
        return number_from(text) if text.strip() else None
    except InputError as error:
        raise InputError(f"{label}: {error}") from None


def whole_input(
    label: str,
    low: int,
    high: int,
    value: int,
    key: str | None = None,
    step: int = 1,
    persist: Literal["session"] | None = None,
    **options: Any,
) -> int:
    """A whole number within limits.

    The limits are checked here, never by the box: a box that refuses a number goes on showing it,
    while the page goes on using the last one.
    """
    number = kept(st.number_input)(
        label, value=value, step=step, key=key, persist_state=persist, **options
    )
    if not low <= number <= high:
        raise InputError(f"{label} must be from {low:,} to {high:,}; got {number:,}.")
    return int(number)


def choice[T](label: str, options: Mapping[str, T], key: str, help: str | None = None) -> T:
    """A choice that has no safe default, so nothing goes on until it is made."""
    picked = kept(st.radio)(label, list(options), index=None, key=key, help=help, horizontal=True)
    if picked is None:
        raise IncompleteError(f"Next, answer: {label}")
    return options[picked]


def with_sheet[T](read: Callable[[str | None], T], key: str) -> T:
    """Read a file, asking which sheet to use if it is a workbook with several."""
    try:
        return read(None)
    except SeveralSheetsError as several:
        if (name := kept(st.selectbox)("Which sheet?", several.names, None, key=key)) is None:
            raise IncompleteError("Choose the sheet to read.") from None
        return read(name)
