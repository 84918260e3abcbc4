"""The checks page: predictive p-values."""

from functools import lru_cache

import numpy as np
import streamlit as st

from db.question import Question
from ppcore.chain import Chain
from ppcore.checks import p_values
from ppcore.checks.p_values import PValue
from ppcore.errors import InputError
from ppcore.models.replication import EFFECT, TAU, Null
from ui.charts import checks
from ui.charts.replicates import replicates_plot
from ui.text import wording
from ui.text.numbers import numbered
from ui.widgets.inputs import IncompleteError, number_input, whole_input
from ui.widgets.messages import md
from ui.widgets.pictures import draw

_SIDES = {
    "equals (two-sided)": "=",
    "is at least (one-sided)": ">=",
    "is at most (one-sided)": "<=",
}


@lru_cache(maxsize=8)
def _test(chain: Chain, null: Null, statistic: str, count: int, seed: int, prior: bool) -> PValue:
    rng = np.random.default_rng(seed)
    return p_values.predictive_p_value(chain, null, statistic, count, rng, prior)


def p_value_test(question: Question, chain: Chain) -> None:
    measure = chain.model.measure
    st.write(
        "How often would results like these arise if the null were true? Literatures are simulated "
        "under the null, and each is analysed as the real one was."
    )
    if note := wording.tested_model(chain):
        st.caption(note)
    names: dict[str | int, str] = {EFFECT: f"The average {measure.noun}"}
    if chain.replicator.has_tau:
        labels = numbered(study.label for study in chain.studies)
        names |= {TAU: "The between-study SD (τ)"} | dict(
            enumerate(labels[k] for k in chain.counted)
        )
    first, second, third = st.columns(3)
    parameter = first.selectbox("The null says that", list(names), format_func=names.__getitem__)
    relation = _SIDES[second.selectbox("Relation", list(_SIDES))]
    with third:
        usual = "0" if parameter == TAU else f"{measure.null:g}"
        value = number_input("Value", f"null:{parameter == TAU}", usual)
    if value is None:
        raise IncompleteError("Give the null value.")
    if parameter != TAU and not measure.scale.holds(value):
        raise InputError(f"The {measure.noun} must be {measure.scale.range_in_words}.")
    null = Null(
        parameter, relation, value if parameter == TAU else float(measure.scale.from_display(value))
    )

    first, second, third = st.columns(3)
    most = p_values.most_replicates(chain)
    usual_count = 10_000 if chain.replicator.cost == 1 and len(chain) <= 300 else 2000
    replicates = second.select_slider(
        "Replicates",
        [count for count in (1000, 2000, 10_000, 50_000, 100_000) if count <= most] or [most],
        usual_count if usual_count <= most else None,
        format_func="{:,}".format,
    )
    with third:
        seed = whole_input("Seed", 0, 2**31, 1)
    prior = st.toggle(
        "Draw from the prior instead of the posterior",
        disabled=not chain.tested.model.is_proper,
        help="A prior predictive p-value. It needs proper priors.",
    )
    refused = {name: p_values.why_not(chain, null, name, prior) for name in p_values.STATISTICS}
    if not (usable := [name for name, reason in refused.items() if reason is None]):
        raise InputError(refused["median"] or "")
    statistic = first.selectbox("Statistic", usable, format_func=p_values.STATISTICS.__getitem__)
    if reasons := dict.fromkeys(filter(None, refused.values())):
        st.caption(md("Not offered: " + " ".join(reasons)))

    with st.spinner("Simulating…"):
        test = _test(chain, null, statistic, replicates, seed, prior)
    st.container(key="answer").markdown(md(wording.p_value(test)))
    left, middle, right = st.columns(3)
    with left:
        draw(replicates_plot(test.replicated, test.observed, "Statistic", 260))
    with middle:
        draw(checks.cumulative_plot(test, "Statistic"))
    with right:
        draw(checks.draws_plot(test, measure))
    st.caption(
        "The replicates' histogram and cumulative curve, and the parameters that they were "
        "simulated from."
    )
