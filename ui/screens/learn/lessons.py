"""Five short lessons. Every control is kept in the address."""

from functools import lru_cache
from itertools import starmap

import numpy as np
import pandas as pd
import streamlit as st

from ppcore.chain import Chain, replay
from ppcore.checks.sensitivity import conclusion
from ppcore.likelihoods import counts
from ppcore.models.model import Model
from ppcore.models.study import Study
from ppcore.simulation import urn
from ppcore.simulation.literature import Literature
from ppcore.simulation.setup import Setup
from ui.charts import lessons as pictures
from ui.text.numbers import Shown, shown
from ui.widgets.address import addressed
from ui.widgets.messages import md
from ui.widgets.pictures import draw
from ui.widgets.sliders import passing_inflation

_MOST_PEBBLES = 200
_LENGTH = Setup().studies


def _whole(name: str, usual: int, low: int, high: int) -> int:
    text = st.query_params.get(name, "")
    return min(max(int(text), low), high) if text.isdecimal() and len(text) < 9 else usual


def _another(label: str) -> int:
    seed = _whole("seed", 1, 0, 10**7)
    st.button(
        label,
        icon=":material/casino:",
        on_click=st.query_params.update,
        args=[{"seed": str(seed + 1)}],
    )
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
        cells = {name: [f"{each:.3f}" for each in values] for name, values in columns.items()}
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
    draw(pictures.figure_one().for_a_hall())


@lru_cache(maxsize=16)
def _literature(effect: float, seed: int, tau: float, bias: float) -> Literature:
    return Literature(Setup((effect,), (0.5,), 1, tau=tau, bias=bias, seed=seed), effect, 0.5)


_chain = lru_cache(maxsize=32)(Literature.chain)
_results = lru_cache(maxsize=16)(Literature.results)


def unfolding() -> None:
    st.write(
        "Sixty labs run the same small study. Alone, they disagree. When would you bet on the "
        "true effect?"
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        playing = st.toggle("Play")
        reveal = st.toggle("Reveal the truth", key="reveal", bind="query-params")
        seed = _another("Another literature")
    effect = float(np.random.default_rng(seed).choice([0, 0.25, 0.5, 1]))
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
                _results(literature, "glmm"),
                {"Posterior passing": chain},
                step,
                effect if reveal else None,
            ).for_a_hall()
        )
        st.markdown(
            md(
                f"After {step}: {_answer(chain, step - 1)}."
                + (f" The truth is {effect:g}." if reveal else "")
            )
        )

    so_far()


_FLAW = 0.5  # in log odds
_MORALS = (
    "**Effects that vary** make plain passing too sure. Inflation widens its interval by "
    "forgetting old studies; the other two rules widen it as far as the studies differ.",
    "**Missing studies** mislead a rule that takes the rest at face value, and inflation does not "
    "mend that. The robust rule can see results crowding just past significance, and usually "
    "repairs much of the damage. It needs many studies, and has to guess how the journals chose.",
    f"**A shared flaw**, here one that adds {_FLAW} to every result, leaves no trace in them. "
    "No rule can repair it. Only a better study can.",
)


def _verdict(name: str, chain: Chain) -> str:
    holds = "misses" if conclusion(chain.effect, chain.model) else "holds"
    figure = Shown(*chain.effect[2:]) if chain.effect else None
    return f"{name}: {figure}, which {holds} the truth." if figure else f"{name}: no answer."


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
        _FLAW * flawed, _another("Another literature"), 0.6 * varies, 0.98 * biased
    )
    chains = {
        "Posterior passing": _chain(literature, "normal", factor),
        "With random effects": _chain(literature, "random-effects"),
        "With the robust rule": _chain(literature, "robust"),
    }
    with picture:
        draw(
            pictures.literature_plot(_results(literature, "glmm"), chains, _LENGTH, 0).for_a_hall()
        )
        st.markdown(md(" ".join(starmap(_verdict, chains.items()))))
        for is_on, moral in zip((varies, biased, flawed), _MORALS, strict=True):
            if is_on:
                st.markdown(moral)
        st.caption("One literature can be lucky, so try a few.")
