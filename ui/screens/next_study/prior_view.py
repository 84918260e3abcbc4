"""The next-study page: choosing the prior."""

from functools import lru_cache
from typing import NamedTuple

import streamlit as st

from db.question import Lock, Question
from ppcore.models.passed import PassedPrior
from ppcore.planning.stand_ins import stand_ins
from ui.charts.densities import passed_plot
from ui.text import planning_text, terms
from ui.text.history import lock_names
from ui.text.numbers import inflation_text
from ui.what_if import INFLATIONS, chain_of
from ui.widgets.address import addressed
from ui.widgets.messages import md
from ui.widgets.pictures import draw

LOCK_IT = "Lock it"


class Chosen(NamedTuple):
    """A locked prior, or with no `lock` today's."""

    question: Question
    inflation: float
    vague_share: float
    passed: PassedPrior
    lock: Lock | None = None


@lru_cache(maxsize=16)
def _chosen(question: Question, inflation: float, vague_share: float) -> Chosen:
    passed = chain_of(question).passed_on(inflation, vague_share)
    return Chosen(question, inflation, vague_share, passed)


def _locked(question: Question, lock: Lock) -> Chosen:
    passed = question.locked_prior(lock.id)
    return Chosen(question, lock.inflation, lock.vague_share, passed, lock)


def _pick_lock(question: Question) -> Lock | None:
    """A lock that is still waiting for its study comes first, unless the user is making one."""
    if not question.locks:
        return None
    names = {0: "Today's"} | lock_names(question)
    usual = 0 if st.query_params.get("section") == LOCK_IT else question.waiting_lock or 0
    current = next((each for each in names if str(each) == st.query_params.get("lock")), usual)
    picked = st.selectbox(
        "Which prior?",
        list(names),
        format_func=names.__getitem__,
        **addressed("lock", current, usual),
    )
    return question.locks.get(picked)


def _dials(question: Question) -> Chosen:
    usual = question.model.inflation
    steps = sorted({float(each) for each in (*INFLATIONS, usual)})
    inflation = st.select_slider(
        terms.INFLATION,
        steps,
        usual,
        inflation_text,
        f"inflation:{question.id}:{usual}",
        disabled=not len(chain_of(question).counted),
        persist_state="session",
    )
    st.caption("Widen it if your study will differ from the earlier ones.")
    shares = [0.0, 0.05, 0.1, 0.2, 0.3, 0.5]
    vague_share = st.select_slider(
        terms.VAGUE_SHARE,
        shares,
        format_func="{:.0%}".format,
        key=f"vague:{question.id}",
        persist_state="session",
    )
    st.caption(terms.MEANINGS[terms.VAGUE_SHARE])
    return _chosen(question, inflation, vague_share)


def choose_prior(question: Question) -> Chosen:
    model = question.model
    picture, dials = st.columns([7, 3], gap="large")
    with dials:
        lock = _pick_lock(question)
        chosen = _locked(question, lock) if lock else _dials(question)
        if lock:
            author = question.events[lock.id - 1].author
            st.caption(md(f"Locked by {author}. It cannot change; to adjust it, choose today's."))
    with picture:
        said = planning_text.the_prior(chosen.passed, model)
        st.container(key="answer").markdown(md(said))
        draw(passed_plot(chosen.passed.prior, stand_ins(chosen.passed.prior), model.measure))
    return chosen
