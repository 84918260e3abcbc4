"""Before studies are added: the moderators that they lack, and whether they share a cluster."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
import streamlit as st

from db.question import Question
from ppcore.checks.structure import unasked_dependence
from ppcore.models.moderators import value_of
from ppcore.reported.entries import Entry
from ui.text import structure
from ui.text.numbers import first_few
from ui.widgets.draft import Draft
from ui.widgets.inputs import IncompleteError, choice
from ui.widgets.kept import kept_grid
from ui.widgets.messages import md


def with_moderators_filled(
    draft: Draft, question: Question, entries: Sequence[Entry]
) -> list[Entry]:
    """Ask for each value that the chain needs and a study lacks."""
    filled = list(entries)
    for name in (each.name for each in question.model.moderators):
        if not (lacking := [k for k, e in enumerate(filled) if not value_of(e.description, name)]):
            continue
        st.markdown(md(f"The chain uses “{name}” as a moderator. Fill it in for these studies."))
        labels = [filled[k].label for k in lacking]
        typed = kept_grid(
            pd.DataFrame({"Study": labels, "Value": ""}),
            hide_index=True,
            disabled=["Study"],
            key=draft.key(f"lacking:{name}:{hash(tuple(labels))}"),
        )["Value"].fillna("")
        for k, text in zip(lacking, typed.str.strip(), strict=True):
            if not text:
                raise IncompleteError(f"Next, give the {name} of {filled[k].label}.")
            filled[k] = replace(
                filled[k], characteristics={**filled[k].characteristics, name: text}
            )
    return filled


def clusters_answered(draft: Draft, question: Question, entries: Sequence[Entry]) -> str | None:
    """Return the characteristic to cluster by, "" for none, or None if there was nothing to ask."""
    new = [question.as_new_study(entry) for entry in entries]
    unfit = (
        structure.mismatch(study.label, question.mismatches(entry.lock, study))
        for entry, study in zip(entries, new, strict=True)
        if entry.lock
    )
    if said := first_few([each for each in unfit if each], 5):
        st.warning(md(f"{' '.join(said)} A reviewer will be told."), icon=":material/flag:")
    if not (shared := unasked_dependence(question.model, [*question.evidence, *new])):
        return None
    st.markdown(
        md(f"{structure.dependence(shared)} Such studies are usually more alike than others.")
    )
    return choice(
        "Should they count as clusters?",
        {"Yes (recommended)": shared.name, "No, they are independent": ""},
        draft.key(f"clusters:{shared.name}"),
        "A cluster counts for less than as many separate studies. Results from the same people "
        "are another matter: enter those as one study with several results.",
    )
