"""Choosing moderators and clusters, as a what-if."""

import streamlit as st

from db.question import Question
from ppcore.checks import structure
from ppcore.models.design import is_clustered, is_structured
from ui.text import terms
from ui.what_if import APART, NONE, WhatIf, refusal
from ui.widgets.address import addressed
from ui.widgets.describing import grid_button
from ui.widgets.messages import show_error

TITLE = "Moderators and clusters"
OPEN = "structure"  # in the address, to arrive with the fold open


def is_wanted(question: Question) -> bool:
    """Say whether the choice belongs beside the answer, and not further down."""
    return OPEN in st.query_params or is_structured(question.model, question.evidence)


def fold(question: Question, what_if: WhatIf) -> None:
    model, saved = what_if.model, question.model
    if not model.rule.effects_differ or len(question.included) < 2:
        return
    asked = any(name in st.query_params for name in (OPEN, "moderators", "clusters"))
    section = st.expander(
        TITLE, asked, on_change="rerun", key=f"structure:{question.id}:{OPEN in st.query_params}"
    )
    if not section.open:
        return
    with section:
        if error := refusal(question, what_if, st.query_params.to_dict()):
            show_error(error)
        current, kept = ([each.name for each in m.moderators] for m in (model, saved))
        offered = [
            name for name in structure.possible_moderators(question.evidence) if APART not in name
        ]
        st.multiselect(
            "Does the effect depend on…",
            list(dict.fromkeys([*offered, *current])),
            placeholder="Nothing",
            help=f"{terms.MODERATOR}: {terms.MEANINGS[terms.MODERATOR]}",
            select_all=False,
            **addressed("moderators", current, kept, lambda names: APART.join(names) or NONE),
        )
        now, before = (
            m.clusters or (m.cluster_by if is_clustered(m, question.evidence) else NONE)
            for m in (model, saved)
        )
        st.selectbox(
            "Which studies belong together?",
            list(
                dict.fromkeys([NONE, *structure.possible_clusters(question.evidence), now, before])
            ),
            format_func=lambda name: (
                "None: they are independent" if name == NONE else f"The same {name}"
            ),
            help=f"{terms.CLUSTER}: {terms.MEANINGS[terms.CLUSTER]}",
            **addressed("clusters", now, before),
        )
        if structure.unasked_dependence(model, question.evidence):
            st.button(
                "They are independent", on_click=st.query_params.update, args=[{"clusters": NONE}]
            )
        st.caption("These menus offer what is known of the studies, such as a dose or a lab.")
        grid_button(question)
