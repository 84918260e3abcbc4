"""The sections of the chain page."""

from collections.abc import Callable
from functools import lru_cache, partial

import streamlit as st

from db.question import Question, StoredStudy
from ppcore import comparison
from ppcore.chain import Chain
from ppcore.errors import InputError
from ppcore.rules import RULES, Rule
from ppcore.tables import export
from ui import wording
from ui.chain_text import link_table, order_note
from ui.charts.densities import link_plot
from ui.charts.intervals import interval_plot
from ui.figures import Shown, inflation_text, level_text, percent, shown, shown_alone
from ui.what_if import LEVELS
from ui.widgets.messages import draw, md
from ui.widgets.session import open_page
from ui.widgets.sliders import addressed

_under_rule = lru_cache(maxsize=32)(comparison.under_rule)


def chosen_level() -> float:
    return next((level for level in LEVELS if str(level) == st.query_params.get("level")), 0.95)


def picked_link(question: Question) -> int:
    """Return the place of the study named in the address, or of the last."""
    ids = [str(study.id) for study in question.included]
    return ids.index(study) if (study := st.query_params.get("study")) in ids else len(ids) - 1


def link_picker(question: Question, index: int) -> None:
    names = {
        study.id: f"{place}. {study.entry.label}"
        for place, study in enumerate(question.included, 1)
    }
    ids = list(names)
    st.selectbox(
        "Study to look at",
        ids,
        format_func=names.__getitem__,
        width=420,
        **addressed("study", ids[index], ids[-1]),
    )


def key_figures(chain: Chain) -> None:
    model = chain.model
    figures = [
        (
            "Average effect so far",
            chain.effect and shown(chain.effect, model),
            "What all the studies together say about the typical effect.",
        ),
        (
            "Prior for the next study",
            chain.next_prior and shown(chain.next_prior, model),
            "Where the true effect of a new study is expected to lie "
            f"({inflation_text(chain.next_inflation)}).",
        ),
    ]
    if chain.tau:
        figures.append(
            (
                "Between-study SD (τ)",
                Shown(*chain.tau[2:]),
                "How much true effects differ between studies, in units of the "
                f"{model.measure.analysis_noun}.",
            )
        )
    with st.container(horizontal=True):
        for label, figure, meaning in figures:
            value, lower, upper = figure.parts() if figure else "–––"
            st.metric(
                label,
                value,
                f"{level_text(chain.level)}: {lower} to {upper}",
                "off",
                help=meaning,
                border=True,
                delta_arrow="off",
            )


def link_detail(question: Question, chain: Chain, index: int) -> None:
    link, model = chain.link(index), chain.model
    conversion = question.included[index].entry.convert(model.measure)
    draw(link_plot(chain, index))
    said = []
    if any(link.study.likelihood.closed):
        alone = shown_alone(link.study.likelihood, model.measure, chain.level)
        judged = ", with a judged uncertainty" if conversion.judged else ""
        said.append(f"Alone, the study says {alone}{judged}.")
    if link.posterior:
        prior = "the locked prior that it names" if link.study.locked else "the prior passed to it"
        said.append(f"With {prior}, its own effect is {shown(link.posterior, model)}.")
    said.append(wording.surprise(link, chain.level))
    if chain.effect:
        said.append(f"Its share of today's average is {chain.shares[index]:.1%}.")
    st.markdown(md(" ".join(said)))


def data_button(question: Question, study: StoredStudy) -> None:
    if study.has_rows and st.button("See its data, and check its model", icon=":material/table:"):
        open_page("study_data", question, study=str(study.id))


def other_rules(chain: Chain) -> None:
    model = chain.model
    chart, every = st.container(), st.toggle("Show every rule, and its drift from exact passing")
    rules: list[Rule] = [
        r
        for r in RULES.values()
        if r is model.rule or r in comparison.MAIN_RULES or (every and r.suits(model.measure))
    ]
    others = {rule: _under_rule(chain, rule) for rule in rules}
    rows = {
        rule.label: shown(other.effect, other.model)
        for rule, other in others.items()
        if isinstance(other, Chain) and other.effect
    }
    with chart:
        if rows:
            draw(
                interval_plot(
                    rows, model.measure, "The average effect under each rule.", model.rule.label
                )
            )
        st.caption(
            "Random effects lets true effects differ between studies. The other rules assume one "
            "shared effect, and are too sure when studies do differ."
        )
    for rule, other in others.items():
        if isinstance(other, InputError):
            st.caption(md(f"{rule.label}: {other}"))
        elif rule.family and (every or rule is model.rule) and (drift := comparison.drift(other)):
            st.caption(
                f"**{rule.label}** has drifted {abs(drift.shift):.2f} SD from exact passing, with "
                f"an interval {drift.width:.2f} times as wide. No probability is off by more than "
                f"{100 * drift.gap:.1f} points."
            )


def shares(chain: Chain) -> None:
    """Where inflation compounds, show what is left of each study."""
    if note := order_note(chain):
        st.warning(md(note), icon=":material/swap_vert:")
        latest = range(len(chain))[::-1]
        st.dataframe(
            [
                {
                    "Study": f"{i + 1}. {chain.studies[i].label}",
                    "Remaining share": 100 * chain.shares[i],
                }
                for i in latest
            ],
            hide_index=True,
            height=min(38 + 35 * len(latest), 250),
            column_config={
                "Remaining share": st.column_config.ProgressColumn(
                    format="%.1f%%", min_value=0, max_value=100, color="blue"
                )
            },
        )


def numbers(question: Question, chain: Chain, name: str) -> None:
    """The table, the Bayes factors and the downloads. `name` tells this view's files apart."""

    def contents(write: Callable[[export.Rows], bytes]) -> bytes:
        return write(export.chain_rows(question.entries, chain))

    with st.container(horizontal=True):
        for label, ending, write in (
            ("Download as CSV", "csv", export.as_csv),
            ("Download for Excel", "xlsx", export.as_excel),
        ):
            st.download_button(
                label,
                partial(contents, write),
                f"chain-{name}.{ending}",
                on_click="ignore",
                icon=":material/download:",
            )
    section = st.expander("All the numbers", key="numbers", on_change="rerun")
    if not section.open:
        return
    with section:
        st.selectbox(
            "Interval",
            LEVELS,
            format_func=level_text,
            width=160,
            **addressed("level", chain.level, 0.95),
        )
        rows = link_table(chain)
        for index, row in enumerate(rows):
            own = chain.shrinkage[index]
            row["Given all studies"] = str(shown(own, chain.model)) if own else "–"
        st.dataframe(
            rows,
            hide_index=True,
            column_config={
                "Predicted below": st.column_config.TextColumn(
                    help="The chance, before the study, of an estimate at or below the one it "
                    "found."
                )
            },
        )
        measure = chain.model.measure
        if measure.compares and (below := chain.prob_below_zero) is not None:
            st.markdown(
                f"The chance that the average {measure.noun} is below {measure.null:g} is "
                f"{percent(below)}; above, {percent(1 - below)}."
            )
        st.markdown("**Bayes factors.** " + md(" ".join(wording.bayes_factors(chain))))
        st.caption(
            "Bayes factors depend on the starting prior: the wider it is, the more they favour no "
            "effect."
        )
