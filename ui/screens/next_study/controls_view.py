"""The next-study page: a trial whose control arm borrows the prior."""

import streamlit as st

from ppcore.planning.historical_controls import ARM_NOUNS, Borrowing, Trial
from ppcore.planning.sample_size import MOST_PEOPLE, Planner
from ppcore.reported.numbers import unambiguous
from ui.charts.planning import borrowing_plots
from ui.screens.next_study import design_inputs
from ui.screens.next_study.prior_view import Chosen
from ui.text import planning_text
from ui.text.numbers import prior_shown
from ui.widgets.inputs import IncompleteError, hinting, whole_input
from ui.widgets.pictures import draw


def offer(chosen: Chosen, planner: Planner) -> None:
    noun = ARM_NOUNS[planner.plan.measure.name]
    label = f"Are these {noun}s from control arms? Plan a trial that borrows them"
    if (fold := design_inputs.fold(label, "controls")).open:
        with fold, hinting():
            _borrowing(Borrowing(planner.prior, _trial(chosen, planner, noun)), chosen.vague_share)


def _trial(chosen: Chosen, planner: Planner, noun: str) -> Trial:
    question, criterion = chosen.question, planner.criterion
    st.write("A new trial can use this prior for its control arm, and so may need fewer controls.")
    columns = st.columns(4)
    with columns[0]:
        treated = whole_input("Treated", 1, MOST_PEOPLE, 60, "trial:treated", 5, "session")
    with columns[1]:
        controls = whole_input("Controls", 1, MOST_PEOPLE, 30, "trial:controls", 5, "session")
    with columns[2]:
        median = prior_shown(chosen.passed, question.model).parts()[0]
        typical = unambiguous(float(median.replace(",", "").replace("−", "-").replace("∞", "inf")))
        key, help = f"trial:control:{question.id}", "It starts at the prior's median."
        control = design_inputs.needed_number(f"True control {noun}", key, typical, help)
    with columns[3]:
        key, help = f"trial:effect:{question.id}", "What the trial should be able to detect."
        hoped = design_inputs.kept_number(f"True treated {noun}", key, help=help)
    if hoped is None:
        raise IncompleteError(f"Next, give the treated {noun} that the trial should detect.")
    with st.expander("What counts as success", type="compact"):
        side = st.radio(
            f"A better {noun} is",
            (0, 1, -1),
            format_func={0: "As the true values suggest", 1: "Higher", -1: "Lower"}.__getitem__,
            key=f"trial:side:{question.id}",
            horizontal=True,
            persist_state="session",
        )
        if question.model.measure.compares:
            st.caption("Alpha and the test are those under “Design choices”, above.")
        else:
            criterion = design_inputs.criterion(question)
    side = side or (-1 if hoped < control else 1)
    return Trial(planner.plan, treated, controls, (control, hoped), criterion, side)


def _borrowing(found: Borrowing, vague_share: float) -> None:
    pairs = zip(borrowing_plots(found), planning_text.borrowing(found), strict=True)
    for column, (figure, said) in zip(st.columns(2, gap="large"), pairs, strict=True):
        with column:
            draw(figure)
            st.markdown(said)
    kept = {"proportion": "odds ratio", "rate": "ratio", "mean": "difference"}[found.trial.noun]
    st.caption(
        f"{planning_text.trial_rule(found.trial, vague_share)} The first picture keeps the {kept} "
        "between the arms. “Use it in your analysis” has the prior for RBesT."
    )
