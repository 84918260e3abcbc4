"""Ask what one result leaves open."""

import streamlit as st

from ppcore.errors import InputError
from ppcore.measures import MEASURES, Measure
from ppcore.reported.converting import convert_result
from ppcore.reported.fields import FIELDS, Cells
from ppcore.reported.questions import OpenQuestionError, Prompt, prompts
from ui.widgets.kept import kept
from ui.widgets.messages import md


def ask(prompt: Prompt, key: str, usual: str | None = None) -> str | None:
    """Return the cell that the chosen answer stands for. Only a `usual` one is chosen at first."""
    index = [*prompt.answers.values()].index(usual) if usual else None
    picked = kept(st.radio)(prompt.text, list(prompt.answers), index, key=key)
    return prompt.answers.get(picked or "")


def answers_for(cells: Cells, measure: Measure, key: str) -> tuple[dict[str, str], str | None]:
    """Return the answers that a result needs, and any question that still waits for one.

    A result that is wrong in another way is left for the preview to explain.
    """
    answers: dict[str, str] = {}
    questions = prompts(MEASURES.get(cells.get("convert_from", ""), measure))
    key = f"{key}:{hash(tuple(cells.items()))}"  # an answer is about these very numbers
    while True:
        try:
            result = convert_result({**cells, **answers}, measure)
        except OpenQuestionError as doubt:
            if doubt.asks in answers:
                return answers, None
            about = FIELDS[doubt.field].short_label if doubt.field in FIELDS else "Result"
            st.warning(md(f"{about}: {doubt}"), icon=":material/help:")
            if (answer := ask(questions[doubt.asks], f"{key}:{doubt.asks}")) is None:
                return answers, questions[doubt.asks].text
            answers[doubt.asks] = answer
        except InputError:
            return answers, None
        else:
            if result.alternative is None or "prefer" in answers:
                return answers, None
            used = "reported" if result.form.startswith("estimate") else "rebuilt"
            if (answer := ask(questions["prefer"], f"{key}:either", used)) in (used, None):
                return answers, None
            answers["prefer"] = answer or used
