"""The prior for the next study: plan with it, take it away, and lock it."""

from ui.widgets import planning_view
from ui.widgets.inputs import sections
from ui.widgets.session import current_question, page_heading

SECTIONS = {
    "Plan the sample": planning_view.sample_size,
    "Use it in your analysis": planning_view.code,
    "Lock it": planning_view.lock,
}

question = current_question()
page_heading("Next study", question)
planning_view.existing_locks(question)
sections(SECTIONS, planning_view.choose_prior(question))
