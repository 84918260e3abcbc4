"""The prior for the next study: plan with it, take it away, and lock it."""

from db.access import Role
from ui.widgets import lock_view, planning_view
from ui.widgets.inputs import sections
from ui.widgets.session import current_question, may, page_heading

SECTIONS = {
    "Plan the sample": planning_view.sample_size,
    "Use it in your analysis": planning_view.code,
}

question = current_question()
page_heading("Next study", question)
lock_view.existing_locks(question)
locking = {"Lock it": lock_view.lock} if may(Role.EDITOR, question) else {}
sections(SECTIONS | locking, planning_view.choose_prior(question))
