"""The prior for the next study: plan with it, take it away, and lock it."""

from db.access import Role
from ui import terms
from ui.what_if import chain_of
from ui.widgets import lock_view, planning_view
from ui.widgets.address import sections
from ui.widgets.findings import findings_beside_headline
from ui.widgets.session import current_question, may, page_heading

question = current_question()
page_heading(terms.NEXT_PRIOR, question)
findings_beside_headline(question, chain_of(question))
chosen = planning_view.choose_prior(question)
views = {
    "Plan the sample": planning_view.sample_size,
    "Use it in your analysis": planning_view.code,
}
if chosen.lock:
    views = {lock_view.PARAGRAPH: lock_view.locked} | views
elif may(Role.EDITOR, question):
    views[planning_view.LOCK_IT] = lock_view.lock
sections(views, chosen)
