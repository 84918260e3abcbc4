"""What was entered, how to change it, and every change so far."""

from db.access import Role
from ui.screens.record import characteristics_view, record_view, sharing_view
from ui.widgets.address import sections
from ui.widgets.session import current_question, page_heading, store

SECTIONS = {
    "Studies": (record_view.studies, Role.VIEWER),
    "Characteristics": (characteristics_view.grid, Role.EDITOR),
    "Settings": (record_view.settings, Role.EDITOR),
    "History": (record_view.history, Role.VIEWER),
    "Sharing": (sharing_view.share, Role.OWNER),
}

question = current_question()
page_heading("Record", question)
role = store().role(question.id)
sections({name: view for name, (view, needs) in SECTIONS.items() if role >= needs}, question)
