"""The answer, the chain that led to it, and what-ifs."""

import streamlit as st

from db.access import Role
from db.events import sha256
from ppcore.errors import InputError
from ui.charts.densities import prior_plot
from ui.screens.chain import adjustment_view, chain_view, structure_view
from ui.text import terms, wording
from ui.text.chain_text import model_line
from ui.what_if import WhatIf, chain_of
from ui.widgets import link_choice, read_again, sliders, structure_choice
from ui.widgets.findings import findings_beside_headline
from ui.widgets.messages import md, show_error
from ui.widgets.pictures import draw
from ui.widgets.session import add_study_button, current_question, may, open_page, store

question = current_question(past=True)
is_latest = question.version == store().question(question.id).version
can_edit = is_latest and may(Role.EDITOR, question)
what_if = WhatIf.from_address(question, st.query_params.to_dict())
chain = saved = chain_of(question, level=chain_view.chosen_level())

st.title(md(question.settings.title), anchor=False)
with st.container():
    if not is_latest:
        st.info(
            f"This is version {question.version}, as it stood on {question.events[-1].at[:10]}."
        )
        if st.button("Back to today's chain"):
            open_page("chain", question)
    try:
        chain = chain_of(question, what_if, saved.level)
    except InputError as error:
        show_error(
            InputError(f"This what-if cannot be drawn, so the saved chain is shown. {error}")
        )
    badge = "" if chain is saved else ":orange-badge[What-if] "
    st.container(key="answer").markdown(badge + md(wording.answer(chain, question.settings)))
    beside_answer = st.container()
    if is_latest:
        read_again.notice(question)
    beside_headline = st.container()

if not question.included:
    st.markdown(md(wording.starting_point(chain)))
    if is_latest:
        add_study_button(question)
    if chain.effect:
        draw(prior_plot(chain))
    st.stop()

index = link_choice.picked_link(question)
# What needs only the answer comes first, and the browser draws it while the links are computed.
whole, dials = st.columns([7, 3], gap="large")
with dials:
    if is_latest:
        add_study_button(question)
    st.subheader("What if…", anchor=False, help="Only you see these changes, until you save them.")
    sliders.chain_sliders(question, what_if)
    structure_place = st.container()
    if what_if.differs_from(question):
        sliders.save_or_reset(question, what_if, can_save=can_edit and chain is not saved)
figures, further = st.columns([7, 3], gap="large")
with structure_place if structure_choice.is_wanted(question) else further:
    structure_choice.fold(question, what_if)
with figures:
    chain_view.key_figures(chain)
    chain_view.shares(chain)

differences = st.container()
with st.container():
    adjustment_view.steps(chain)
with beside_answer:
    adjustment_view.beside_the_answer(chain, offer=is_latest and chain is saved)

st.header("One link up close", anchor=False, help=terms.MEANINGS[terms.LINK])
link_choice.link_picker(question, index)
picture, dials = st.columns([7, 3], gap="large")
with dials:
    sliders.study_sliders(question, what_if, index)
with whole:
    chain_view.picture(chain, saved, index)
with picture:
    chain_view.link_detail(question, chain, index)
    if can_edit:
        link_choice.data_button(question, question.included[index])

view = (
    "" if chain is saved and chain.level == 0.95 else f"-{sha256(repr((what_if, chain.level)))[:8]}"
)
with differences:
    structure_view.pictures(chain, question.fingerprint[:12] + view)

with st.columns([7, 3], gap="large")[0]:
    if (rules := st.expander("Under the other passing rules", on_change="rerun", key="rules")).open:
        with rules:
            chain_view.other_rules(chain)

st.header("Download this view", anchor=False)
chain_view.downloads(question, chain, question.fingerprint[:12] + view, chain is not saved)
if question.settings.inclusion:
    st.caption(md(f"Studies included: {question.settings.inclusion}"))
st.caption(
    md(
        f"{model_line(chain.model)} · version {question.version}, fingerprint "
        f"{question.fingerprint[:12]}"
    )
)
if is_latest:  # last, since they take long to compute and seldom change
    with beside_headline:
        findings_beside_headline(question, chain_of(question, None if chain is saved else what_if))
