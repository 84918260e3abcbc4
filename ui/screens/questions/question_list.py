"""Cards for the stored questions and for the examples."""

from itertools import count

import streamlit as st

from db.access import Role
from db.changes import Settings
from db.question import Question
from ppcore.examples import Example
from ppcore.models.model import Model
from ui.charts.thumbnail import thumbnail
from ui.screens.questions.keeping import restore_button
from ui.text import wording
from ui.what_if import chain_of
from ui.widgets.messages import explaining, md
from ui.widgets.pictures import draw
from ui.widgets.session import open_page, store
from ui.widgets.tables import page_of

PER_PAGE = 9


def example_cards(*examples: Example) -> None:
    for example, column in zip(examples, st.columns(len(examples), border=True), strict=True):
        column.subheader(example.name, anchor=False)
        column.write(example.teaser)
        if column.button(
            "Open this example", key=f"example:{example.name}", icon=":material/play_arrow:"
        ):
            open_page("chain", _as_published(example))


def _as_published(example: Example) -> Question:
    """Return the visitor's copy of an example, or a new one if they have changed every copy."""
    model = Model.of(example.measure, rule=example.rule).clustered_by("")  # as published
    settings = Settings(example.title, model, example.positive, example.inclusion)
    tokens = (f"example:{example.name}{f':{copy}' if copy else ''}" for copy in count())
    copies = (store().register(settings, example.entries, token) for token in tokens)
    return next(each for each in copies if each.version == 1 + len(example.entries))


def listing() -> None:
    """The cards, then the archive. A search, offered once there are many, looks in both."""
    words = ""
    if len(store().titles()) > PER_PAGE:
        words = st.text_input("Find a question", placeholder="Words in its title")
    ids, archived = list(store().titles(words, False)), store().titles(words, True)
    if words and not (ids or archived):
        st.info("No title has those words.")
    _cards(ids)
    if archived:
        with st.expander(f"Archived ({len(archived):,})", expanded=bool(words)):
            _archived(list(archived.items()))


def _archived(titles: list[tuple[str, str]]) -> None:
    rows = st.container()
    for question_id, title in (titles[place] for place in page_of(len(titles), 20, "archived")):
        with rows.container(horizontal=True, vertical_alignment="center"), explaining():
            st.markdown(md(title), width="stretch")
            if st.button("Open", key=f"open:{question_id}"):
                open_page("chain", store().question(question_id))
            if store().role(question_id) is Role.OWNER:
                restore_button(question_id)


def _cards(ids: list[str]) -> None:
    cards = st.container()
    shown = [ids[place] for place in page_of(len(ids), PER_PAGE, "questions")]
    for start in range(0, len(shown), 3):
        for question_id, column in zip(shown[start : start + 3], cards.columns(3), strict=False):
            with column.container(border=True, height="stretch"), explaining():
                _card(question_id)


def _card(question_id: str) -> None:
    question = store().question(question_id)
    chain = chain_of(question)
    st.subheader(md(question.settings.title), anchor=False)
    if len(chain) and chain.effect:
        draw(thumbnail(chain))
    st.markdown(md(wording.answer(chain)))
    if st.button("Open", key=f"open:{question_id}"):
        open_page("chain", question)
