"""The next-study page: choosing the prior."""

from functools import lru_cache
from typing import NamedTuple

import streamlit as st

from db.question import Lock, Question
from ppcore.chain import Chain
from ppcore.checks import structure
from ppcore.models.moderators import CLUSTER, Description, plain
from ppcore.models.passed import PassedPrior
from ppcore.planning.stand_ins import stand_ins
from ui.charts.densities import passed_plot
from ui.charts.structure import moderator_plot
from ui.text import planning_text, preregistration, terms
from ui.text import structure as words
from ui.text.history import lock_names
from ui.text.numbers import inflation_text
from ui.what_if import INFLATIONS, chain_of, described_chain
from ui.widgets.address import addressed
from ui.widgets.inputs import number_input
from ui.widgets.messages import md
from ui.widgets.pictures import draw

LOCK_IT = "Lock it"


class Chosen(NamedTuple):
    """A locked prior, or with no `lock` today's."""

    question: Question
    inflation: float
    vague_share: float
    passed: PassedPrior
    at: Description = ()
    lock: Lock | None = None

    @property
    def chain(self) -> Chain:
        """Today's chain, for the study that was described as far as today's model can tell."""
        model = self.question.model
        known = {each.name for each in model.moderators} | (
            {CLUSTER} if model.cluster_by else set()
        )
        return described_chain(self.question, tuple(pair for pair in self.at if pair[0] in known))


@lru_cache(maxsize=16)
def _chosen(question: Question, inflation: float, vague_share: float, at: Description) -> Chosen:
    passed = described_chain(question, at).passed_on(inflation, vague_share)
    return Chosen(question, inflation, vague_share, passed, at)


def _locked(question: Question, lock: Lock) -> Chosen:
    passed = question.locked_prior(lock.id)
    return Chosen(question, lock.inflation, lock.vague_share, passed, lock.at, lock)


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


def _description(question: Question) -> Description:
    """Ask about the next study, if its prior depends on what it is like."""
    model, chain, at = question.model, chain_of(question), dict[str, object]()
    clusters = (
        structure.groups(chain, model.cluster_by)
        if model.cluster_by and model.rule.effects_differ
        else {}
    )
    if not (model.moderators or clusters):
        return ()
    st.markdown("**Describe your study**")
    for each in model.moderators:
        key = f"at:{question.id}:{each}"
        if each.ends:
            number = number_input(md(each.name), key, f"{each.middle:.10g}", kept="session")
            at[each.name] = "" if number is None else f"{number:.10g}"
        else:
            levels = {
                plain(text): text for text in (*structure.groups(chain, each.name), *each.levels)
            }
            at[each.name] = _one_of(
                md(each.name), list(levels.values()), "Any, or type a new one", key
            )
    if clusters:
        label = "In our lab, or another cluster here?"
        at[CLUSTER] = _one_of(label, sorted(clusters), "No, a new one", f"at:{question.id}", False)
    return model.describing(at).at


def _one_of(label: str, values: list[str], otherwise: str, key: str, new: bool = True) -> str:
    picked = st.selectbox(
        label,
        values,
        None,
        key=key,
        placeholder=otherwise,
        accept_new_options=new,
        persist_state="session",
    )
    return picked or ""


def _dials(question: Question) -> Chosen:
    at, usual = _description(question), question.model.inflation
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
    return _chosen(question, inflation, vague_share, at)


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
        if lock:
            described, doubts = preregistration.locked_for(question, lock.id), []
        else:
            described = words.next_study(chosen.chain.model, chosen.chain.cluster_share is not None)
            doubts = words.extrapolations(chosen.chain)
        st.container(key="answer").markdown(
            md(planning_text.the_prior(chosen.passed, model, described))
        )
        if doubts:
            st.warning(md(" ".join(doubts)), icon=":material/priority_high:")
        draw(passed_plot(chosen.passed.prior, stand_ins(chosen.passed.prior), model.measure))
        if not lock and len(chosen.chain.counted) and chosen.chain.effect:
            for moderator in (each for each in model.moderators if each.ends):
                draw(moderator_plot(chosen.chain, moderator, chosen.passed), moderator.name)
    return chosen
