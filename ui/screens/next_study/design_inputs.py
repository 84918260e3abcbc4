"""The next-study page: inputs that describe a design, and that are remembered."""

import json
import re

import streamlit as st

from db.question import Question
from ppcore.planning.criterion import USUAL, Criterion
from ppcore.planning.sample_size import NEEDS, Plan
from ppcore.reported.numbers import unambiguous
from ui.widgets.address import addressed
from ui.widgets.inputs import IncompleteError, number_input
from ui.widgets.pictures import Fold

_COOKIE = "ppass_plans"  # holds `question:number`, joined by `|`, the latest first
_REMEMBER = """<script>{
  const [name, id, value] = %s, start = name + "=";
  const held = document.cookie.split("; ").find(each => each.startsWith(start)) ?? start;
  const others = held.slice(start.length).split("|").filter(e => e && !e.startsWith(id + ":"));
  const kept = [id + ":" + value, ...others].slice(0, 30).join("|");
  document.cookie = start + kept + "; max-age=31536000; path=/; samesite=strict";
}</script>"""


def kept_number(label: str, key: str, value: str = "", help: str | None = None) -> float | None:
    """A number that outlasts a visit to another tab or page."""
    last = f"{key}:last"
    try:
        return number_input(label, key, st.session_state.get(last, value), help)
    finally:
        st.session_state[last] = st.session_state[key]


def needed_number(label: str, key: str, value: str = "", help: str | None = None) -> float:
    if (number := kept_number(label, key, value, help)) is None:
        raise IncompleteError(f"Next, fill in: {label}")
    return number


def given(question: Question) -> float:
    """Ask what else the SE depends on, such as the control risk. This browser remembers it."""
    measure = question.model.measure
    if measure.name not in NEEDS:
        return 1.0
    name = re.sub(r"\W", "", question.id)
    held = re.search(rf"(?:^|\|){name}:([\d.e+-]{{1,30}})", str(st.context.cookies.get(_COOKIE)))
    with (place := st.container(gap=None)):
        typed = kept_number(NEEDS[measure.name], f"plan:given:{name}", held[1] if held else "")
    if typed is None:
        raise IncompleteError("The sample size depends on this, so give your best guess.")
    Plan(measure, typed)  # refuses an impossible one before it is remembered
    script = _REMEMBER % json.dumps([_COOKIE, name, unambiguous(typed)])
    place.html(script, unsafe_allow_javascript=True)
    return typed


def criterion(question: Question) -> Criterion:
    sides = st.radio(
        "Test",
        (2, 1),
        format_func={2: "Two-sided", 1: "One-sided"}.__getitem__,
        key=f"plan:sides:{question.id}",
        horizontal=True,
        persist_state="session",
    )
    help = "The share of false positives that you accept."
    return Criterion(
        needed_number("Alpha", f"plan:alpha:{question.id}", f"{USUAL.alpha}", help), sides
    )


def fold(label: str, name: str) -> Fold:
    """Return a fold that is kept in the address, to be filled only while it is open."""
    is_open = st.query_params.get(name) == "open"
    return st.expander(label, is_open, **addressed(name, is_open, False, lambda _: "open"))
