"""Before studies are saved: what they would do to the chain, and whether they are repeats."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from db.question import Question
from ppcore.checks.calibration import conflicts
from ppcore.measures import Measure
from ppcore.reported.conversion import Conversion
from ppcore.reported.duplicates import find_duplicates
from ppcore.reported.entries import Entry
from ui.charts.chain_plot import MOST_DRAWN, chain_plot
from ui.charts.intervals import interval_plot
from ui.forms.structure_questions import clusters_answered
from ui.forms.study_form import About, planned_with
from ui.text import adjustment, terms, wording
from ui.text.numbers import all_shown, first_few, shown_alone
from ui.what_if import chain_of, chain_with
from ui.widgets.draft import Draft
from ui.widgets.inputs import IncompleteError
from ui.widgets.kept import kept
from ui.widgets.messages import md
from ui.widgets.pictures import draw
from ui.widgets.session import store


def show_conversion(conversion: Conversion, measure: Measure) -> None:
    if any(conversion.likelihood.closed):
        badges = (word for word in ("judged", "estimated") if word in conversion.form)
        judged = "".join(f" :orange-badge[{word}]" for word in badges)
        st.markdown(
            f"By itself, it gives the {measure.noun} as "
            f"**{md(str(shown_alone(conversion.likelihood, measure)))}**{judged}"
        )
    if conversion.steps:
        st.caption(md(" ".join(conversion.steps)))


def show_preview(question: Question, entry: Entry, clusters: str | None = None) -> None:
    """Show how a new study would move the chain, and how well the chain predicted it."""
    model, before = question.model, chain_of(question)
    after = chain_with(question, [entry], clusters)
    link = after.link(-1)
    show_conversion(entry.convert(model.measure), model.measure)
    summaries = {
        "Average before": before.effect if len(before.counted) else None,
        "Average after": link.effect,
    }
    rows = all_shown(summaries, model)
    if any(link.study.likelihood.closed):
        rows = {terms.ALONE: shown_alone(link.study.likelihood, model.measure)} | rows
    if rows:
        draw(
            interval_plot(
                rows,
                model.measure,
                "The study, and the average before and after it.",
                "Average after",
            )
        )
    if link.predictive_cdf is not None and not 0.025 <= link.predictive_cdf <= 0.975:
        _doubt(wording.surprise(link.study, link.predictive_cdf))
    elif len(before.counted):
        st.markdown(md(wording.surprise(link.study, link.predictive_cdf)))
    elif after.tau and link.study.counts:
        st.markdown(
            "One study cannot show how much studies differ, so the average allows for "
            "differences that are not yet known."
        )
        if said := adjustment.as_reported(after):
            st.markdown(md(said))


def show_chain_with(
    question: Question, entries: Sequence[Entry], clusters: str | None = None
) -> None:
    """Preview several new studies, unless the chain would be too long to draw at once."""
    if len(question.included) + len(entries) <= MOST_DRAWN:
        chain = chain_with(question, entries, clusters)
        st.markdown(md(wording.answer(chain, question.settings)))
        draw(chain_plot(chain))
        odd = [chain.studies[i].label for i in conflicts(chain) if i >= len(question.included)]
        if odd:
            named = "; ".join(first_few(odd, 8))
            _doubt(f"These are far from what the chain predicted: {named}.")


def _doubt(text: str) -> None:
    advice = "Check the sign and the scale; if they are right, go on."
    st.warning(md(f"{text} {advice}"), icon=":material/priority_high:")


def duplicates_confirmed(draft: Draft, question: Question, entries: Sequence[Entry]) -> bool:
    """Ask about studies that look like repeats. Return whether any were waved through."""
    found = find_duplicates(entries, [study.entry for study in question.studies.values()])
    if not found:
        return False
    lines = map(md, first_few([str(each) for each in found], 8))
    st.warning(
        "\n\n".join(["**This may count a study twice.**", *lines]), icon=":material/content_copy:"
    )
    if not kept(st.checkbox)(
        "These are different studies, with different participants",
        key=draft.key(f"different:{hash(tuple(found))}"),
    ):
        raise IncompleteError("Confirm that they differ, or correct the entry.")
    return True


def preview_and_save(draft: Draft, question: Question, about: About, entry: Entry) -> None:
    entry = replace(about.describe(entry), lock=planned_with(draft, question))
    show_preview(question, entry, clusters := clusters_answered(draft, question, [entry]))
    allowed = duplicates_confirmed(draft, question, [entry])
    with st.container(horizontal=True):
        done = st.button("Add to the chain", type="primary", key=draft.key("save"))
        more = st.button("Add, then enter another", key=draft.key("more"))
    if done or more:
        entry = about.describe(entry, saving=True)
        saved = store().add_studies(question.id, [entry], allowed, draft.token, clusters=clusters)
        draft.finish(saved, f"Added {entry.label}.", "add_study" if more else "chain")
