"""Class mode: students add studies from their phones, and the projector follows."""

from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import segno
import streamlit as st

from db import changes
from db.access import CLASS, AccessError, GuestLink
from db.question import Question
from ppcore.errors import InputError
from ppcore.reported.entries import Entry, typed_result
from ppcore.simulation.class_study import simulated_result
from ui.charts.chain_plot import chain_plot
from ui.forms.result_form import ResultForm
from ui.forms.study_preview import show_conversion
from ui.serving import LOOPBACK
from ui.text import wording
from ui.text.history import study_names
from ui.what_if import chain_of, chain_with
from ui.widgets.draft import Draft
from ui.widgets.inputs import IncompleteError, hinting, number_input
from ui.widgets.kept import kept
from ui.widgets.messages import explaining, md
from ui.widgets.pictures import draw
from ui.widgets.session import address_of, shares, store

_PHONE_SECONDS = 10  # between a phone's checks, of which a full room makes hundreds
_CHART_HEIGHT = 400  # with the title and answer, this fits a projector of 1280 by 720
_MOST_NAMED = 8  # rows that fit in that height; longer chains run left to right


def student(question: Question, link: GuestLink) -> None:
    measure, draft = question.model.measure, Draft("class", "classroom")
    if own := shares().own_study(st.query_params.get("entry", "")):
        _standing(question.id, own)
        show_conversion(question.studies[own].conversion, measure)
        st.markdown(md(wording.answer(chain_of(question), question.settings)))
        if st.button("Add another"):
            st.query_params.from_dict({"key": link.key})
            st.rerun()
        return
    label = kept(st.text_input)("Your name or team", max_chars=60, key=draft.key("label"))
    with hinting():
        if kept(st.toggle)("I have a result of my own to type", key=draft.key("own")):
            form = ResultForm(measure, draft.key("result"), "What do you have?")
            if form.blank:
                raise IncompleteError(f"Fill in: {', '.join(form.blank)}.")
            result = typed_result(form.typed)
            _check_plausible(draft, question, Entry("Yours", (result,)))
        else:
            people = kept(st.slider)(
                "People in your simulated study", 10, 200, 40, 10, key=draft.key("people")
            )
            result = simulated_result(question.model, link.truth, people, np.random.default_rng())
        if st.button("Add my study", type="primary", key=draft.key("add")):
            st.query_params["entry"] = draft.token
            draft.finish(
                store().add_for_class(question.id, label.strip(), result, draft.token), "Added."
            )


@st.fragment(run_every=_PHONE_SECONDS)
def _standing(question_id: str, study: int) -> None:
    """Tell a student what has become of their study, for as long as the page is open."""
    with explaining():
        try:
            question = store().question(question_id)
        except AccessError:
            st.info("The class is closed.")
            return
        if study in (each.id for each in question.counted):
            place = [each.id for each in question.included].index(study) + 1
            st.success(
                f"Your study is in the chain, as number {place}. Watch the screen.",
                icon=":material/check_circle:",
            )
        else:
            st.warning("Your study was excluded, so it does not count towards the answer.")


def _check_plausible(draft: Draft, question: Question, entry: Entry) -> None:
    """A slip of the finger would otherwise go straight to the projector."""
    show_conversion(entry.convert(question.model.measure), question.model.measure)
    chain = chain_with(question, [entry])
    position = (chain.as_reported or chain).link(-1).predictive_cdf  # an outlier could be a slip
    if (
        position is not None
        and min(position, 1 - position) < 1e-4
        and not st.checkbox("I have checked my numbers", key=draft.key(f"checked:{entry.results}"))
    ):
        raise IncompleteError("That is very far from what was expected. Is there a typing error?")


def teacher(question: Question) -> None:
    """A closed class stays on the projector, for the discussion."""
    links = shares().links(question.id, CLASS)
    if not (held := links or shares().links(question.id, CLASS, closed=True)):
        _open_class(question)
        return
    picture, joining = st.columns([7, 3], gap="large")
    with joining:
        top = st.container()
        if links:
            _invitation(links)
        else:
            st.write("The class is closed, so no more studies can be added.")
            if st.button("Open it again", help="With a new code, and the same true effect."):
                shares().class_link(question.id, held[-1].truth)
                st.rerun()
        truth = None
        if st.toggle("Reveal the true effect", key=f"reveal:{held[-1].key}"):  # off for a new class
            measure = question.model.measure
            truth = float(measure.scale.to_display(held[-1].truth))
            top.header(f"The true {measure.noun} is {truth:.3g}", anchor=False)
        _fresh_copy(question, links)
    with picture:
        _projector(question.id, truth)


def _invitation(links: list[GuestLink]) -> None:
    address = address_of("classroom", key=links[-1].key)
    st.image(segno.make(address).png_data_uri(scale=10, border=4), width="stretch")
    st.code(address, language=None, wrap_lines=True)
    if urlsplit(address).hostname in LOOPBACK:
        st.warning(
            "Phones cannot reach this address. Run the app on a server, and open it by the "
            "server's name."
        )
    if st.button("Close the class"):
        for each in links:
            shares().close(each)
        st.rerun()


def _open_class(question: Question) -> None:
    measure = question.model.measure
    st.write(
        "Students scan a code and add a study to this question, with no account. They see its "
        "title and its answer. Choose the true effect before you show this screen."
    )
    with hinting():
        usual = f"{float(measure.scale.to_display(0.3)):.1f}"
        truth = number_input(
            f"True {measure.noun} behind their simulated studies (hidden once the class opens)",
            f"truth:{question.id}",
            usual,
        )
        if truth is None or not measure.scale.holds(truth) or abs(truth) > 1e12:
            raise InputError(f"The true {measure.noun} must be {measure.scale.range_in_words}.")
        if st.button("Open the class", type="primary"):
            shares().class_link(question.id, float(measure.scale.from_display(truth)))
            st.rerun()


def _fresh_copy(question: Question, links: list[GuestLink]) -> None:
    draft = Draft(f"copy:{question.id}", "classroom")
    if st.button(
        "Start a fresh copy",
        key=draft.key("copy"),
        help="The same question with no studies, for which you choose a true effect. It closes "
        "this class.",
    ):
        title = f"{question.settings.title.removesuffix(' (again)')[:290]} (again)"
        copy = store().register(replace(question.settings, title=title), token=draft.token)
        for link in links:
            shares().close(link)
        draft.finish(copy, "This is the fresh copy.")


@st.fragment(run_every=2)
def _projector(question_id: str, truth: float | None) -> None:
    with explaining():
        question = store().question(question_id)
        chain = chain_of(question)
        st.container(key="lesson").markdown(md(wording.answer(chain)))
        if not len(chain):
            return
        draw(chain_plot(chain, truth=truth, most_named=_MOST_NAMED).for_a_hall(_CHART_HEIGHT))
        names = study_names(question.included)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            study = st.selectbox(
                "Exclude an entry", list(names), None, names.__getitem__, f"exclude:{question_id}"
            )
            if st.button("Exclude", disabled=study is None) and study:
                store().change(
                    question, [changes.exclude(study)], "Excluded by the teacher in class"
                )
                st.rerun()
