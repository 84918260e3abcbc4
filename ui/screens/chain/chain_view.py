"""The sections of the chain page."""

from functools import partial

import streamlit as st

from db.question import Question
from ppcore.chain import Chain
from ppcore.checks import calibration, comparison
from ppcore.errors import InputError
from ppcore.models.interface import Rule
from ppcore.models.rules import RULES, main_rules
from ppcore.tables import export
from ui.charts import Figure, images
from ui.charts.chain_plot import MOST_DRAWN, chain_plot
from ui.charts.densities import link_plot
from ui.charts.intervals import interval_plot
from ui.publishing import Analysis
from ui.text import adjustment, chain_text, terms, wording
from ui.text.numbers import cell, level_text, numbered, shown, shown_alone
from ui.what_if import LEVELS
from ui.widgets.address import addressed
from ui.widgets.inputs import download_button
from ui.widgets.messages import md
from ui.widgets.pictures import draw, numbers_fold
from ui.widgets.publishing import for_a_paper


def chosen_level() -> float:
    return next((level for level in LEVELS if str(level) == st.query_params.get("level")), 0.95)


def key_figures(chain: Chain) -> None:
    with st.container(horizontal=True):
        for term, figure in chain_text.key_figures(chain).items():
            value, lower, upper = figure.parts()
            interval = f"{level_text(chain.level)}: {lower} to {upper}"
            meaning = wording.meaning(term, chain)
            st.metric(term, value, interval, "off", help=meaning, border=True, delta_arrow="off")


def link_detail(question: Question, chain: Chain, index: int) -> None:
    study, model = chain.studies[index], chain.model
    (link,) = chain.readings(slice(index, index + 1))
    conversion = question.included[index].stored
    draw(link_plot(chain, index))
    said = []
    if any(study.likelihood.closed):
        alone = shown_alone(study.likelihood, model.measure, chain.level)
        judged = ", with a judged uncertainty" if conversion.judged else ""
        said.append(f"Alone, the study gives the {model.measure.noun} as {alone}{judged}.")
    if link.posterior and study.counts:
        prior = "the locked prior that it names" if study.locked else "the prior passed to it"
        said.append(f"With {prior}, its own effect is {shown(link.posterior, model)}.")
    if chain.design and not study.locked:
        kinds = ["moderators"] * bool(model.moderators) + ["cluster"] * bool(chain.cluster_share)
        said.append(f"Its prior is for its own {' and '.join(kinds)}." * bool(kinds))
    said.append(wording.surprise(study, link.predictive_cdf))
    if chain.effect:
        said.append(f"Its share of the average is {chain.shares[index]:.1%}.")
    st.markdown(md(" ".join(said)))


def other_rules(chain: Chain) -> None:
    model = chain.model
    chart, every = st.container(), st.toggle("Show every rule")
    rules: list[Rule] = [
        r
        for r in RULES.values()
        if (r.effects_differ or not model.moderators)
        and (
            r is model.rule or r in main_rules(model.measure) or (every and r.suits(model.measure))
        )
    ]
    others = {rule: comparison.under_rule(chain, rule) for rule in rules}
    rows = chain_text.averages(others)
    with chart:
        if rows:
            draw(
                interval_plot(
                    rows, model.measure, "The average effect under each rule.", model.rule.label
                )
            )
        st.caption(
            "Random effects lets true effects differ between studies"
            + (", and Robust also doubts them. " if any(r.adjusts for r in rules) else ". ")
            + "A rule with one shared effect is too sure when they differ. Of those, Common effect "
            "passes each posterior on exactly, and Normal passes a bell curve fitted to it."
        )
    if record := adjustment.forecasting_record(calibration.track_records(chain)):
        st.markdown(md(record))
    for rule, other in others.items():
        if isinstance(other, InputError):
            st.caption(md(f"{rule.label}: {other}"))
        elif rule.refits and (every or rule is model.rule) and (drift := comparison.drift(other)):
            st.caption(
                f"**{rule.label}** has drifted {abs(drift.shift):.2f} SD from exact passing, with "
                f"an interval {drift.width:.2f} times as wide. No probability is off by more than "
                f"{100 * drift.gap:.1f} points."
            )


def shares(chain: Chain) -> None:
    """Where inflation compounds, show what is left of each study."""
    if note := chain_text.order_note(chain):
        st.warning(md(note), icon=":material/swap_vert:")
        latest = range(len(chain))[::-1]
        st.dataframe(
            [
                {
                    "Study": f"{i + 1}. {chain.studies[i].label}",
                    terms.SHARE: 100 * chain.shares[i],
                }
                for i in latest
            ],
            hide_index=True,
            height=min(38 + 35 * len(latest), 250),
            alt="What inflation leaves of each study's share.",
            column_config={
                terms.SHARE: st.column_config.ProgressColumn(
                    format="%.1f%%", min_value=0, max_value=100, color="blue"
                )
            },
        )


def downloads(question: Question, chain: Chain, name: str, is_what_if: bool) -> None:
    """`name` tells this view's files apart."""

    def figure() -> Figure:
        plot = chain_plot(chain)
        return plot._replace(
            footnote=plot.footnote + (" A what-if, not saved." if is_what_if else "")
        )

    rows = partial(export.chain_rows, question.as_converted, chain)
    files = {
        "Figure (PNG)": ("png", lambda: images.as_png(figure())),
        "Figure (SVG)": ("svg", lambda: images.as_svg(figure())),
        "Table (Excel)": (
            "xlsx",
            lambda: export.as_excel(rows()),
        ),
        "Table (CSV)": ("csv", lambda: export.as_csv(rows())),
    }
    with st.container(horizontal=True):
        for label, (ending, contents) in files.items():
            download_button(label, contents, f"chain-{name}.{ending}", key=f"chain.{ending}")
    for_a_paper(Analysis.of(question, chain, is_what_if), name)


def picture(chain: Chain, saved: Chain, picked: int) -> None:
    """The chain plot, with every link's numbers and the Bayes factors folded under it."""
    with st.container(gap=None):
        draw(chain_plot(chain, saved, picked)._replace(numbers=None))
        section = numbers_fold("chain")
    if len(chain) > MOST_DRAWN:
        st.caption(f"{MOST_DRAWN} evenly spaced links are drawn. Every study counts.")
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
        rows = chain_text.link_table(chain)
        names = numbered(study.label for study in chain.studies)
        for index, row in enumerate(rows):
            row["Study"] = names[index]
            row[terms.GIVEN_ALL] = cell(chain.shrinkage[index], chain.model)
        meanings = {t: st.column_config.TextColumn(help=m) for t, m in terms.MEANINGS.items()}
        st.dataframe(rows, hide_index=True, column_config=meanings, alt="Every link's numbers.")
        st.markdown("**Bayes factors.** " + md(" ".join(wording.bayes_factors(chain))))
        st.caption("Bayes factors depend on the starting prior: a very wide one favours no effect.")
