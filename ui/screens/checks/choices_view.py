"""The checks page: would another choice change the conclusion?"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import streamlit as st

from db.question import Question
from ppcore.chain import Chain
from ppcore.checks import sensitivity
from ppcore.checks.sensitivity import Sweep, conclusion
from ppcore.errors import InputError
from ui.charts import checks
from ui.charts.xy import Axis
from ui.text import terms, wording
from ui.text.chain_text import order_note
from ui.text.numbers import counted, first_few, inflation_text, numbered
from ui.what_if import chain_of, with_excluded
from ui.widgets.address import addressed
from ui.widgets.comparing import compare
from ui.widgets.messages import md
from ui.widgets.pictures import draw

_other_priors = lru_cache(maxsize=8)(sensitivity.other_priors)
_left_out = lru_cache(maxsize=4)(sensitivity.left_out)
_inflation_sweep = lru_cache(maxsize=4)(sensitivity.inflation_sweep)
_without_clusters = lru_cache(maxsize=4)(sensitivity.without_clusters)
_MOST_TAGS = 12


def other_choices(question: Question, chain: Chain) -> None:
    picked = st.query_params.get("choice", "")
    picked = picked if picked in _VIEWS else "Passing"
    st.pills(
        "What to vary",
        list(_VIEWS),
        required=True,
        wrap=True,
        **addressed("choice", picked, "Passing"),
    )
    if chain.model.measure.compares:
        st.caption(
            f"The conclusion is whether the {chain.level:.0%} interval lies above "
            f"{chain.model.measure.null:g}, below it, or across it."
        )
    _VIEWS[picked](question, chain)


def _own_name(question: Question, chain: Chain) -> str:
    return "As saved" if chain is chain_of(question) else "This what-if"


def _pick_study(chain: Chain, usual: int) -> int:
    names = numbered(study.label for study in chain.studies)
    return st.selectbox("Study", range(len(chain)), usual, names.__getitem__, width=420)


def _passing(question: Question, chain: Chain) -> None:
    link = chain.link(_pick_study(chain, len(chain) - 1))
    prior = "its locked prior" if link.study.locked else "the passed prior"
    results = {f"With {prior}": link.posterior, "With only the starting prior": link.alone}
    compare(chain, results, "One study's own effect, with and without passing.")


def _tipping(sweep: Sweep, chain: Chain, text: Callable[[float], str], dial: str) -> None:
    if not sweep.results:
        raise InputError("The priors are too vague for an answer here.")
    if not chain.model.measure.compares:
        return
    if sweep.tipping_point is None:
        st.markdown(
            f"There is **no tipping point**: the conclusion is the same at every {dial} shown."
        )
    else:
        st.markdown(
            f"The **tipping point** is {text(sweep.tipping_point)}: beyond it, the conclusion "
            "changes."
        )


def _inflation(question: Question, chain: Chain) -> None:
    sweep, random = _inflation_sweep(chain), chain.model.rule.effects_differ
    if random:
        last = chain.studies[chain.counted[-1]]
        st.write(
            "Under this rule inflation leaves the average alone, so this follows the own "
            + md(f"effect of {last.label}.")
            + (" It names a lock, so that prior is inflated further." if last.locked else "")
        )
    _tipping(sweep, chain, lambda factor: inflation_text(round(factor, 2)), "inflation")
    what = "The last study's own effect" if random else terms.AVERAGE
    draw(checks.sweep_plot(sweep, chain, Axis("Inflation (SD ×)", log=True), what))
    st.markdown(
        md(
            order_note(chain)
            or (
                "Each posterior is refitted, so another order could change the average a little."
                if chain.model.rule.refits and not chain.is_normal
                else "As the chain is set now, another order would give the same average."
            )
        )
    )


def _most_influential(chain: Chain) -> int:
    places, results = _left_out(chain)
    moves = np.abs(results.column("median") - (chain.effect.median if chain.effect else 0))
    return int(places[np.nan_to_num(moves).argmax()])


def _weight(question: Question, chain: Chain) -> None:
    sweep = sensitivity.weight_sweep(chain, _pick_study(chain, _most_influential(chain)))
    _tipping(sweep, chain, "a weight of {:.2g}".format, "weight")
    draw(checks.sweep_plot(sweep, chain, Axis("Weight of this study"), terms.AVERAGE))
    st.caption("The study that moves the average most is chosen first.")


def _priors(question: Question, chain: Chain) -> None:
    measure = chain.model.measure
    notable = sensitivity.notable_effect(chain)
    if measure.compares:
        sizes = [notable * factor for factor in (0.2, 0.4, 0.6, 1, 1.5, 2, 4)]
        notable = st.select_slider(
            "An effect that would matter",
            sizes,
            notable,
            lambda size: f"{float(measure.scale.to_display(size)):.3g}",
            width=420,
        )
        st.caption(
            "A sceptic expects no effect, and gives 5% to one this large. An optimist expects one "
            "this large, and gives 5% to none."
        )
    results = _other_priors(chain, notable, _own_name(question, chain))
    compare(chain, results, "The average effect under other priors.")


def _leave_a_cluster_out(question: Question, chain: Chain) -> None:
    with st.spinner("Fitting…"):
        without = {f"Without {name}": each for name, each in _without_clusters(chain).items()}
    compare(
        chain,
        {_own_name(question, chain): chain.effect} | without,
        "The average effect without each cluster.",
    )
    st.caption(
        f"Tried: clusters of several studies, up to the {sensitivity.MOST_REPLAYED} weightiest."
    )


def _leave_one_out(question: Question, chain: Chain) -> None:
    if chain.cluster_share and st.toggle("Leave out a whole cluster"):
        _leave_a_cluster_out(question, chain)
        return
    places, results = left_out = _left_out(chain)
    side = conclusion(chain.effect, chain.model)
    changed = places[[conclusion(results[row], chain.model) != side for row in range(len(places))]]
    if len(places) < len(chain.counted):
        st.caption(f"Only {len(places):,} studies are tried, those with the most influence.")
    if chain.model.measure.compares:
        names = "; ".join(first_few([chain.studies[place].label for place in changed], 8))
        st.markdown(
            md(
                f"The conclusion changes without: {names}."
                if len(changed)
                else "The conclusion is the same without any one of these studies."
            )
        )
    draw(checks.left_out_plot(chain, left_out, changed))


def _subsets(question: Question, chain: Chain) -> None:
    tags = sorted({tag for entry in question.entries for tag in entry.tags})
    if len(tags) > _MOST_TAGS:
        tags = st.multiselect("Tags", tags, tags[:3], max_selections=_MOST_TAGS)
    pairs = list(zip(question.entries, chain.studies, strict=True))
    everything = with_excluded(question, chain)
    sets = {"Excluded studies restored": everything} if everything else {}
    for tag in tags:
        for word, wanted in (("Only", True), ("Without", False)):
            chosen = tuple(study for entry, study in pairs if (tag in entry.tags) == wanted)
            sets[f"{word} “{tag}” ({counted(len(chosen))})"] = chosen
    if not sets:
        st.info(
            "No study is excluded or tagged. Tag studies on the record, as “online” say, to "
            "compare subsets."
        )
        return
    compare(
        chain,
        {_own_name(question, chain): chain.effect} | sensitivity.with_studies(chain, sets),
        "The average effect in subsets.",
    )


def _bayes_factors(question: Question, chain: Chain) -> None:
    paths = sensitivity.bayes_factor_paths(chain)
    st.markdown(md(" ".join(wording.bayes_factors(chain))))
    draw(checks.bayes_factor_plot(paths, chain.counted, _own_name(question, chain)))
    st.caption(
        "Above 0 favours an effect: 1 means 10 times, 2 means 100 times. A very wide prior favours "
        "no effect."
    )


_VIEWS = {
    "Passing": _passing,
    "Inflation": _inflation,
    "Weight": _weight,
    "Priors": _priors,
    "Leave one out": _leave_one_out,
    "Subsets": _subsets,
    "Bayes factors": _bayes_factors,
}
