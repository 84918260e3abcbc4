"""The next-study page: the prior, the sample that it calls for, and its code."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import streamlit as st

from db.question import Lock, Question
from ppcore.distributions.families import Family
from ppcore.models.passed import PassedPrior
from ppcore.planning import jasp
from ppcore.planning.sample_size import MOST_PEOPLE, NEEDS, Plan, Planner
from ppcore.planning.snippets import snippets
from ppcore.planning.stand_ins import stand_ins
from ui.charts import BLUE, GREY, ORANGE
from ui.charts.densities import passed_plot
from ui.charts.xy import Axis, XYPlot
from ui.text import terms
from ui.text.history import lock_names
from ui.text.numbers import counted, inflation_text, percent, prior_shown
from ui.what_if import INFLATIONS, chain_of
from ui.widgets.address import addressed
from ui.widgets.inputs import IncompleteError, number_input, whole_input
from ui.widgets.messages import md
from ui.widgets.pictures import draw

LOCK_IT = "Lock it"
_T_TESTS = ("Independent samples", "Paired samples", "One sample")
_LANGUAGES = {"PyMC": "python", "Stan": "cpp", "brms": "r", "JAGS": "r"}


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
    value, lower, upper = prior_shown(chosen.passed, model).parts()
    with picture:
        said = (
            f"Expect a true {model.measure.noun} of about {value}. There is a 95% chance that "
            f"it lies between {lower} and {upper}."
        )
        st.container(key="answer").markdown(md(said))
        draw(passed_plot(chosen.passed.prior, stand_ins(chosen.passed.prior), model.measure))
    return chosen


def sample_size(chosen: Chosen) -> None:
    measure, given = chosen.question.model.measure, 1.0
    inputs, picture = st.columns([3, 7], gap="large")
    with inputs:
        if need := NEEDS.get(measure.name):
            if (typed := number_input(need, f"plan:{measure.name}")) is None:
                raise IncompleteError("The sample size depends on this, so give your best guess.")
            given = typed
        plan = Plan(measure, given)
        planner = Planner(chosen.passed.prior, plan)
        n = whole_input(f"Participants {plan.unit}", 4, MOST_PEOPLE, 100, "plan:n", 10, "session")
        worth = counted(round(planner.worth), "participant", "participants")
        worth = f"about **{worth}**" if planner.worth >= 1 else "**less than one participant**"
        st.markdown(
            f"The prior is worth {worth} in total.",
            help="How many participants would carry as much information as the prior does.",
        )
    outlook = planner.outlook(n)
    with picture:
        if measure.compares:
            sizes = np.geomspace(5, max(10 * n, 2000), 60)
            plot = XYPlot(
                Axis(f"Participants {plan.unit}", log=True, format=",~g", mark=n),
                Axis("Chance of a significant result", format=".0%"),
                "Assurance against sample size.",
            )
            plot.line("Assurance", sizes, planner.assurance(sizes), BLUE)
            plot.line("Power at the prior's mean", sizes, planner.power_at_mean(sizes), GREY)
            draw(plot.line("Ceiling", sizes[[0, -1]], [planner.ceiling] * 2, ORANGE).figure())
            needed = planner.size_for(0.8)
            reach = (
                f"80% assurance takes {needed:,} {plan.unit}."
                if needed
                else "No practical sample size gives 80%."
            )
            st.markdown(
                f"With {n:,} {plan.unit}, **assurance is {percent(outlook.assurance)}**: the "
                "chance of p < .05 in the expected direction, averaged over the prior. "
                f"Power at the prior's mean is {percent(outlook.power)}. The ceiling is "
                f"{percent(planner.ceiling)}, the chance that the effect goes that way at all. "
                f"{reach}"
            )
            st.markdown(
                "If there is truly no effect, an analysis with this prior will still find one "
                f"**{percent(outlook.false_positives)}** of the time, against 5% without it."
            )
        st.markdown(
            f"Expect a 95% interval {outlook.width_with_prior:.3g} wide with the prior and "
            f"{outlook.width_alone:.3g} without, in units of the {measure.analysis_noun}."
        )


def code(chosen: Chosen) -> None:
    question, fits = chosen.question, stand_ins(chosen.passed.prior)
    programs = [*(["JASP"] if jasp.suits(question.model.measure) else []), *_LANGUAGES]
    with st.container(horizontal=True):
        program = st.segmented_control(
            "Program", programs, default=programs[0], required=True, wrap=True
        )
        closer = (
            st.segmented_control("Form", ["Simple", "Closer"], default="Closer", required=True)
            == "Closer"
        )
    close = fits.student_t if program == "JASP" else fits.mixture  # JASP has no mixtures
    used = close if closer else fits.normal
    fingerprint = question.events[chosen.lock.id - 1].hash if chosen.lock else question.fingerprint
    comment = (
        f"Prior for the {question.model.measure.analysis_noun}, from record {fingerprint[:12]}"
    )
    if program == "JASP":
        _jasp(used.family)
    else:
        st.code(snippets(used.family, comment)[program], _LANGUAGES[program], wrap_lines=True)
    st.caption(
        f"This describes the {question.model.measure.analysis_noun}. “Simple” is a normal curve "
        "with the prior's 95% interval, and “Closer” also follows its tails. No probability is off "
        f"by more than {fits.normal.gap:.1%} with the first, or {close.gap:.1%} with the second."
        + (
            ""
            if "JASP" in programs
            else " JASP's informed priors are for standardised differences."
        )
    )


def _jasp(prior: Family) -> None:
    design = st.radio("Your Bayesian t-test in JASP", _T_TESTS, horizontal=True)
    correlation = None
    if design == _T_TESTS[1]:
        correlation = number_input("Correlation between the two measurements", "plan:pairs")
        if correlation is None:
            raise IncompleteError(
                "JASP's paired effect is in SDs of the change (dz), which depends on this."
            )
    if design == _T_TESTS[2]:
        st.code(jasp.settings(prior, True), language=None)
        return
    st.write("JASP subtracts the second from the first, so check which one its results list first.")
    for first, column in zip(("treatment", "control"), st.columns(2), strict=True):
        text = jasp.settings(prior, first == "treatment", correlation)
        column.markdown(f"If the **{first}** comes first:")
        column.code(text, language=None)
