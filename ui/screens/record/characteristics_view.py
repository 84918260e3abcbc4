"""Every study's characteristics in one grid, to fill in or correct together."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from db import changes
from db.events import Change
from db.question import Question
from ppcore.errors import InputError
from ppcore.models.moderators import plain
from ppcore.models.rules import default_rule
from ppcore.models.study import PUBLICATIONS
from ppcore.reported.entries import Entry
from ui.widgets.draft import Draft, save_with_reason
from ui.widgets.inputs import IncompleteError
from ui.widgets.kept import kept, kept_grid

_OWN = ("study", "year", "publication")


def grid(question: Question) -> None:
    if not question.studies:
        raise IncompleteError("There are no studies to describe yet.")
    draft = Draft(f"characteristics:{question.id}", "record")
    studies = list(draft.begun_on(question).studies.values())
    st.write(
        "Say what else is known of each study, such as its dose or its lab. You can then try it as "
        "a moderator or as clusters, on **Chain**."
    )
    typed = kept(st.text_input)(
        "Columns to add",
        key=draft.key("columns"),
        placeholder="dose, lab",
    )
    names = {plain(name): name for each in studies for name in each.entry.characteristics}
    names |= {plain(n): n.strip() for n in typed.split(",") if plain(n) not in {"", *names, *_OWN}}
    rows = [
        [entry.label, entry.year, entry.publication, *(_text(entry, key) for key in names)]
        for entry in (each.entry for each in studies)
    ]
    columns = [*_OWN, *(f"about {key}" for key in names)]
    shown = {
        "study": st.column_config.TextColumn("Study", disabled=True, pinned=True),
        "year": st.column_config.NumberColumn("Year", step=1, format="%d"),
        "publication": st.column_config.SelectboxColumn(
            "Publication", options=PUBLICATIONS, required=True
        )
        if default_rule(question.model.measure).adjusts
        else None,
    }
    edited = kept_grid(
        pd.DataFrame(rows, [each.id for each in studies], columns).astype({"year": "Int64"}),
        draft.key("grid"),
        f"{list(names)}:{[each.id for each in studies]}",
        hide_index=True,
        placeholder="",
        column_config=shown
        | dict(zip(columns[3:], map(st.column_config.TextColumn, names.values()), strict=True)),
    )

    def steps() -> list[Change]:
        found = []
        for study, (_, year, publication, *cells) in zip(
            studies, edited.itertuples(index=False), strict=True
        ):
            own = {plain(name): name for name in study.entry.characteristics}
            texts = ("" if pd.isna(cell) else cell.strip() for cell in cells)
            entry = replace(
                study.entry,
                year=None if pd.isna(year) else int(year),
                publication=publication,
                characteristics={
                    own.get(key, names[key]): text
                    for key, text in zip(names, texts, strict=True)
                    if text
                },
            )
            if entry != study.entry:
                try:
                    entry.check()
                except InputError as error:
                    raise InputError(f"{entry.label}: {error}") from None
                found.append(changes.amend(study.id, entry))
        return found

    save_with_reason(draft, question, "Save the characteristics", steps)


def _text(entry: Entry, key: str) -> str:
    return next((text for name, text in entry.characteristics.items() if plain(name) == key), "")
