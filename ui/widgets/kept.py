"""Inputs that outlast leaving the page, a reload and an expired session.

One whose key comes from a `Draft` is kept with that draft. Any other is an ordinary input.
"""

from collections.abc import Callable, Sequence
from inspect import signature
from typing import Any, Literal, cast

import pandas as pd
import streamlit as st

from ui.text.numbers import first_few
from ui.widgets.messages import md
from ui.widgets.unsaved import SHELF, File, Filling

_OPEN = "open drafts"


def open_drafts() -> dict[tuple[str, str], Filling]:
    """Return this session's fillings by owner and name, without what they hold."""
    return cast(dict[tuple[str, str], Filling], st.session_state.setdefault(_OPEN, {}))


def _filling(key: str) -> Filling:
    for each in open_drafts().values():
        if each.id in key and (filling := SHELF.get(each.owner, each.token)):
            return filling
    return Filling("", "")


def _changed(filling: Filling, edited: bool) -> None:
    filling.edited |= edited
    if filling.owner:
        SHELF.put(filling)


def kept[W: Callable[..., Any]](widget: W, persist: Literal["session"] | None = "session") -> W:
    """Wrap one of Streamlit's inputs: `kept(st.text_input)("Label", key=draft.key("label"))`.

    Without `persist`, its key is in the session's state only while it is on screen.
    """

    def draw(*given: Any, **arguments: Any) -> Any:
        names = list(signature(widget).parameters)
        arguments |= dict(zip(names, given, strict=False))
        if not (filling := _filling(key := arguments.get("key") or "")).owner:
            return widget(**arguments)
        # As the default, since a browser that has reconnected may bring a newer value of its own.
        if key in filling.values and key not in st.session_state:
            arguments |= _starting_at(filling.values[key], names, arguments)
        value = widget(**arguments | {"persist_state": persist})
        if key not in filling.values or filling.values[key] != value:
            edited, filling.values[key] = key in filling.values, value
            _changed(filling, edited)
        return value

    return cast(W, draw)


def _starting_at(value: Any, names: Sequence[str], arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments that start an input at a value, unless it is no longer on offer."""
    if "options" not in names:
        return {"value": value}
    options = list(arguments["options"])
    if isinstance(value, list):
        if arguments.get("accept_new_options"):
            options = list(dict.fromkeys([*options, *value]))
        return {"options": options, "default": [each for each in value if each in options]}
    if value is not None and value not in options:
        return {}
    if "index" in names:
        return {"index": None if value is None else options.index(value)}
    return {"default" if "default" in names else "value": value}


def kept_files(label: str, endings: Sequence[str], key: str, **options: Any) -> list[File]:
    """Return the uploaded files, which stay in use although the box cannot show them again."""
    uploads = st.file_uploader(
        label, endings, key=key, on_change=forget_files, args=(key,), **options
    )
    filling = _filling(key)
    if uploads:
        several = uploads if isinstance(uploads, list) else [uploads]
        files = [File(each.file_id, each.name, each.getvalue()) for each in several]
        filling.files[key] = files
        _changed(filling, True)
    elif files := filling.files.get(key, []):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(md(f"Still reading {', '.join(first_few([f.name for f in files], 3))}."))
            label = "Remove them" if files[1:] else "Remove it"
            st.button(label, f"{key}:remove", on_click=forget_files, args=(key,))
    return files


def forget_files(key: str) -> None:
    (filling := _filling(key)).files.pop(key, None)
    _changed(filling, False)


def kept_grid(table: pd.DataFrame, key: str, variant: str = "", **options: Any) -> pd.DataFrame:
    """Return a table as edited. Edits go by row and column, so they outlast a new `variant`."""
    filling, widget = _filling(key), f"{key}:editor:{variant}"
    edits, start = filling.values.get(key, {}), f"{key}:start"
    if widget not in st.session_state:  # a new widget starts from the edits so far
        st.session_state[start] = edits
    shown = table.copy()
    for column, cells in st.session_state.get(start, {}).items():
        if column in shown and cells:
            shown.loc[list(cells), column] = list(cells.values())
    result = st.data_editor(shown, key=widget, **options)
    now = edits | {column: _differences(table[column], result[column]) for column in result}
    if now != edits:
        filling.values[key] = now
        _changed(filling, any(now.values()))
    return result


def _differences(before: pd.Series, after: pd.Series) -> dict[Any, Any]:
    old, new = (each.astype(object).where(each.notna(), None) for each in (before, after))
    return {row: cell for (row, cell), was in zip(new.items(), old, strict=True) if cell != was}
