"""Five short lessons. Every control is kept in the address."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pandas as pd
import streamlit as st

from ppcore.chain import Chain, replay
from ppcore.likelihoods import counts
from ppcore.models.model import Model
from ppcore.models.study import Study
from ppcore.simulation import urn
from ppcore.simulation.literature import Literature
from ppcore.simulation.setup import Setup
from ui.charts import lessons as pictures
from ui.screens.learn import morals
from ui.text.numbers import Shown, shown
from ui.widgets.address import addressed
from ui.widgets.messages import md
from ui.widgets.pictures import draw
from ui.widgets.sliders import passing_inflation

_MOST_PEBBLES = 200
_LENGTH = Setup().studies
_SECRETS = (0, 0.25, 0.5, 1)  # the true effects that a room may be asked to bet on
_SPAN = (-1.5, 2.5)  # one axis for them all, since an axis fitted to the studies would tell


def _whole(name: str, usual: int, low: int, high: int) -> int:
    text = st.query_params.get(name, "")
    return min(max(int(text), low), high) if text.isdecimal() and len(text) < 9 else usual


def _another(label: str, also: Callable[[], None] = lambda: None) -> int:
    seed = _whole("seed", 1, 0, 10**7)

    def advance() -> None:
        st.query_params["seed"] = str(seed + 1)
        also()

    st.button(label, icon=":material/casino:", on_click=advance)
    return seed


def the_urn() -> None:
    st.write(
        "An urn holds either 75% or 25% blue pebbles. You start out 40% sure that it is the mostly "
        "blue one. Draw, and put each pebble back."
    )
    written = "".join(each for each in st.query_params.get("pebbles", "") if each in "by-")[
        :_MOST_PEBBLES
    ]
    people = written.split("-")
    turn = urn.turns([[pebble == "b" for pebble in person] for person in people])[-1]
    surprise = "b" if np.random.default_rng().random() < urn.BLUE_SHARES[0] else "y"
    with st.container(horizontal=True):
        for label, after in (
            ("Draw a pebble", written + surprise),
            ("It was blue", written + "b"),
            ("It was yellow", written + "y"),
            ("Pass the posterior on", written + "-"),
            ("Start again", ""),
        ):
            st.button(
                label,
                type="primary" if label == "Draw a pebble" else "secondary",
                on_click=st.query_params.update,
                args=[{"pebbles": after}],
            )
    left, right = st.columns([2, 3], gap="large")
    with left:
        draw(pictures.urn_plot(turn).for_a_hall(380))
    with right:
        pebbles = " ".join(
            ":blue-badge[blue]" if each == "b" else ":orange-badge[yellow]" for each in people[-1]
        )
        st.markdown(f"**Person {len(people)}** has drawn {pebbles or 'nothing yet'}.")
        columns = {
            "Prior": turn.prior,
            "Likelihood": turn.likelihood,
            "Product": turn.product,
            "Posterior": turn.posterior,
        }
        cells = {name: list(map(pictures.chance_text, values)) for name, values in columns.items()}
        if not people[-1]:
            cells["Likelihood"] = ["1.000"] * 2  # exactly, with nothing drawn
        st.table(pd.DataFrame(cells, pictures.HYPOTHESES).T, alt="Bayes' rule for each urn.")
        st.write(
            "The posterior is each product over their sum. The next person needs only that, not "
            "your pebbles."
        )


def pooling() -> None:
    st.write(
        "Now the share of blue can be anything. Each person updates the curve passed to them. "
        "The last curve is exactly what pooling every pebble gives."
    )
    first, second, third = st.columns(3)
    people = first.slider("People", 1, 20, 5, key="people", bind="query-params")
    each = second.slider("Pebbles each", 1, 50, 10, key="each", bind="query-params")
    share = (
        third.slider("True share of blue (%)", 5, 95, 70, 5, key="share", bind="query-params") / 100
    )
    picture = st.container()
    blue = (
        (np.random.default_rng(_another("Draw again")).random((20, 50)) < share)[:people, :each]
        .sum(axis=1)
        .tolist()
    )
    model = Model.of("proportion", rule="beta", prior="beta(1, 1)")
    passed = replay(model, [Study("", counts.exact_proportion(hits, each)) for hits in blue])
    pooled = replay(model, [Study("", counts.exact_proportion(sum(blue), people * each))])
    with picture:
        draw(pictures.pooling_plot(passed, pooled, share).for_a_hall())
        st.markdown(md(f"Passed along: {_answer(passed)}. All at once: {_answer(pooled)}."))


def _answer(chain: Chain, place: int = -1) -> str:
    return str(shown(effect, chain.model)) if (effect := chain.effects[place]) else "no answer"


def draws_into_a_prior() -> None:
    st.write(
        "Most analyses end in a heap of draws, so a curve has to stand in for them. Drag the "
        "slider to widen it: the normal spills into impossible values, while the gamma stays above "
        "0."
    )
    named = st.query_params.get("widen")
    factor = next((each for each in pictures.WIDENINGS if f"{each:g}" == named), 1.0)
    # A chart that changed would drop a slider that is being held, so it keeps its start for as long
    # as the address only follows it.
    start, reported = st.session_state.get("widening", (factor, None))
    if reported != factor or f"widening:{start}" not in st.session_state:
        start = factor
    st.session_state["widening"], key = (start, factor), f"widening:{start}"

    def follow() -> None:
        for point in st.session_state[key].selection.get("widening", ()):
            st.session_state["widening"] = start, (chosen := round(float(point["factor"]), 1))
            st.query_params["widen"] = f"{chosen:g}"

    draw(pictures.figure_one(start).for_a_hall(), widget={"key": key, "on_select": follow})


@lru_cache(maxsize=16)
def _literature(effect: float, seed: int, tau: float, bias: float) -> Literature:
    return Literature(Setup((effect,), (0.5,), 1, tau=tau, bias=bias, seed=seed), effect, 0.5)


_chain = lru_cache(maxsize=32)(Literature.chain)


def _new_round() -> None:
    st.session_state["reveal"] = st.session_state["play"] = False
    st.query_params.pop("step", None)


def unfolding() -> None:
    st.write(
        "Sixty labs run the same small study. Alone, they disagree. When would you bet on the "
        "true effect?"
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        playing = st.toggle("Play", key="play")
        reveal = st.toggle("Reveal the truth", key="reveal", bind="query-params")
        seed = _another("Another literature", _new_round)
    effect = float(np.random.default_rng(seed).choice(_SECRETS))
    literature = _literature(effect, seed, 0, 0)

    @st.fragment(run_every=0.7 if playing else None)
    def so_far() -> None:
        step = _whole("step", 1, 1, _LENGTH)
        if playing and step < _LENGTH:
            st.query_params["step"] = str(step := step + 1)
        st.slider("Studies so far", 1, _LENGTH, **addressed("step", step, 1))
        chain = _chain(literature)
        draw(
            pictures.literature_plot(
                literature, {"Posterior passing": chain}, effect if reveal else None, step, _SPAN
            ).for_a_hall()
        )
        st.markdown(
            md(
                f"After {step}: {_answer(chain, step - 1)}."
                + (f" The truth is {effect:g}." if reveal else "")
            )
        )

    so_far()


def misleading() -> None:
    st.write(
        "Here the true average effect is 0. Plain passing trusts every study to measure that one "
        "effect, soundly, and to be published whatever it finds. Break any of the three."
    )
    first, second, third, fourth = st.columns(4)
    varies = first.toggle("True effects vary between labs", key="varies", bind="query-params")
    biased = second.toggle(
        "49 in 50 null results go unpublished", key="biased", bind="query-params"
    )
    flawed = third.toggle("Every lab shares one flaw", key="flawed", bind="query-params")
    with fourth:
        factor = passing_inflation()
    picture = st.container()
    literature = _literature(
        morals.FLAW * flawed, _another("Another literature"), 0.6 * varies, 0.98 * biased
    )
    chains = {
        morals.PLAIN: _chain(literature, "normal", factor),
        morals.RANDOM: _chain(literature, "random-effects"),
        morals.ROBUST: _chain(literature, "robust"),
    }
    with picture:
        draw(pictures.literature_plot(literature, chains, 0).for_a_hall())
        answers = {name: Shown(*chain.effects.table[-1, 2:]) for name, chain in chains.items()}
        st.markdown(md(morals.verdicts(answers)))
        for moral in morals.morals(answers, varies, biased, flawed, inflated=factor > 1):
            st.markdown(moral)
        st.caption("One literature can be lucky, so try a few.")
