"""The next-study page: the sample that the prior calls for, and what one more study could do."""

import streamlit as st

from db.question import Question
from ppcore.chain import Chain
from ppcore.planning import historical_controls
from ppcore.planning.conclusion import prospect
from ppcore.planning.criterion import USUAL, Criterion
from ppcore.planning.sample_size import (
    FEWEST_PEOPLE,
    MOST_PEOPLE,
    USUAL_PEOPLE,
    Plan,
    Planner,
    groups_of,
)
from ui.charts.planning import assurance_plot, prospect_plot
from ui.screens.next_study import controls_view, design_inputs
from ui.screens.next_study.prior_view import Chosen
from ui.text import planning_text
from ui.widgets.inputs import hinting, whole_input
from ui.widgets.pictures import draw


def sample_size(chosen: Chosen) -> None:
    question, measure = chosen.question, chosen.question.model.measure
    inputs, picture = st.columns([3, 7], gap="large")
    with inputs:
        given = design_inputs.given(question)
    criterion, ratio, smallest = _choices(question) if measure.compares else (USUAL, 1, None)
    plan = Plan(measure, given, ratio)
    planner = Planner(chosen.passed.prior, plan, criterion, smallest)
    with inputs:
        limits = FEWEST_PEOPLE, MOST_PEOPLE, USUAL_PEOPLE
        n = whole_input(f"Participants {plan.unit}", *limits, "plan:n", 10, "session")
        st.markdown(
            planning_text.worth(planner),
            help="How many participants would carry as much information as the prior does.",
        )
    with picture:
        if measure.compares:
            draw(assurance_plot(planner, n))
        st.markdown("\n\n".join(planning_text.sample(planner, n, planner.outlook(n))))
    if (fold := design_inputs.fold("Is another study worth running?", "another")).open:
        with fold, hinting():
            _another_study(chosen.chain, planner, n)
    if historical_controls.suits(measure):
        controls_view.offer(chosen, planner)


def _choices(question: Question) -> tuple[Criterion, float, float | None]:
    measure, ratio = question.model.measure, 1.0
    with st.expander("Design choices"), st.container(horizontal=True):
        criterion = design_inputs.criterion(question)
        if groups_of(measure) == 2:
            key, help = f"plan:ratio:{question.id}", "The allocation ratio: 2 treats twice as many."
            ratio = design_inputs.needed_number("Treated for each control", key, "1", help)
        smallest = design_inputs.kept_number(
            "Smallest effect that matters",
            f"plan:smallest:{question.id}",
            help=f"Optional. Give the {measure.noun}, on the side of {measure.null:g} where you "
            "want to find an effect.",
        )
    return criterion, ratio, smallest


def _another_study(chain: Chain, planner: Planner, n: int) -> None:
    found = prospect(chain, planner, n)
    answer, *details = planning_text.another_study(found, planner.plan, n, chain.level)
    st.markdown(answer)
    draw(prospect_plot(found, chain.model.measure))
    for paragraph in details:
        st.markdown(paragraph)
    st.caption(
        "The study's true effect comes from the prior above, and it joins today's chain whatever "
        "it finds."
    )
