"""What was entered, how to change it, and every change so far."""

from ui.widgets import people, record_view
from ui.widgets.inputs import sections
from ui.widgets.session import current_question, page_heading

SECTIONS = {
    "Studies": record_view.studies,
    "Settings": record_view.settings,
    "History": record_view.history,
    "Share": people.share,
}

question = current_question()
page_heading("Record", question)
sections(SECTIONS, question)
