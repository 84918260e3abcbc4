"""Tables of text. They wrap to a narrow screen, where a data grid would cut their cells off."""

import math
from collections.abc import Mapping, Sequence

import streamlit as st

from ui.widgets.messages import md

_ROWS_A_PAGE = 15


def page_of(count: int, size: int, key: str) -> range:
    """Offer pages if `count` things need several, and return the places on the chosen one."""
    start = size * (st.pagination(math.ceil(count / size), key=key) - 1) if count > size else 0
    return range(start, min(start + size, count))


def text_table(rows: Sequence[Mapping[str, str]], description: str) -> None:
    """A line break in a cell is kept."""
    table, places = st.container(), page_of(len(rows), _ROWS_A_PAGE, f"page:{description}")
    escaped = [
        {name: "  \n".join(map(md, text.splitlines())) for name, text in rows[place].items()}
        for place in places
    ]
    table.table(escaped, border="horizontal", hide_index=True, alt=description)
