"""The form for one study."""

from contextlib import AbstractContextManager
from dataclasses import replace

import streamlit as st

from db.question import Question, StoredStudy
from ppcore.checks.structure import LABELS
from ppcore.errors import InputError
from ppcore.measures import Measure
from ppcore.models.moderators import plain, value_of
from ppcore.models.rules import default_rule
from ppcore.reported.entries import MAX_LABEL, Entry, typed_result
from ppcore.reported.fields import FIELDS
from ppcore.tables.row_entries import split_tags
from ui.forms.result_form import ResultForm
from ui.forms.result_questions import answers_for
from ui.text import terms
from ui.text.adjustment import ORIGINS
from ui.text.history import lock_names
from ui.widgets.draft import Draft
from ui.widgets.inputs import IncompleteError, choice, number_input, whole_input
from ui.widgets.kept import kept
from ui.widgets.messages import md

UNNAMED = "This study"
_OWN = ("year", *LABELS)  # characteristics that have inputs of their own
_COUNTED = ("odds-ratio", "risk-ratio", "rate-ratio", "proportion", "rate")


class About:
    """Draws the inputs that describe a study."""

    def __init__(self, draft: Draft, question: Question, saved: Entry | None = None) -> None:
        key, old = draft.key, saved or Entry(UNNAMED, ({},))
        left, right = st.columns([3, 1])
        self.label = kept(left.text_input)(
            "Label",
            old.label if saved else "",
            MAX_LABEL,
            key("label"),
            placeholder="First author and year",
        ).strip()
        self.year = kept(right.number_input)("Year", value=old.year, step=1, key=key("year"))
        self._needed = [each.name for each in question.model.moderators]
        used = [
            name for name in (*self._needed, question.model.clusters) if name and name not in _OWN
        ]
        self.characteristics = {name: _characteristic(draft, old, name) for name in used}
        with st.expander("Source, notes and tags"):
            self.source = kept(st.text_input)(
                "Source or DOI", old.source, key=key("source")
            ).strip()
            self.publication = old.publication
            if default_rule(question.model.measure).adjusts:
                origins = ORIGINS if saved else {"": "As usual for such a study"} | ORIGINS
                self.publication = kept(st.selectbox)(
                    terms.PUBLICATION,
                    list(origins),
                    list(origins).index(old.publication),
                    origins.__getitem__,
                    key("publication"),
                    f"{terms.MEANINGS[terms.PUBLICATION]} Participant data start as unpublished, a "
                    f"study that names a lock as preregistered, and any other as "
                    f"{question.settings.publication}.",
                )
            self.notes = kept(st.text_area)("Notes", old.notes, key=key("notes")).strip()
            self.tags = split_tags(
                kept(st.text_input)(
                    "Tags",
                    ", ".join(old.tags),
                    key=key("tags"),
                    placeholder="online, children",
                )
            )
            known = (
                name for entry in (old, *question.entries[-50:]) for name in entry.characteristics
            )
            for name in dict.fromkeys(known):
                if plain(name) not in map(plain, self.characteristics):
                    self.characteristics[name] = _characteristic(draft, old, name)
            first, second = st.columns(2)
            name = kept(first.text_input)(
                "Another characteristic",
                key=key("new name"),
                placeholder="lab, dose, setting",
            ).strip()
            value = kept(second.text_input)("Its value", key=key("new value")).strip()
            self._unnamed = bool(value and not name)
            self.characteristics |= {name: value} if name and value else {}

    def describe(self, entry: Entry, saving: bool = False) -> Entry:
        label = self.label or ("" if saving else UNNAMED)
        if self._unnamed:
            raise IncompleteError("Name the characteristic that this value is for.")
        asked = {*map(plain, self.characteristics)}
        others = {
            name: text for name, text in entry.characteristics.items() if plain(name) not in asked
        }
        entry = replace(entry, characteristics=others | self.characteristics)
        entry = replace(
            entry,
            label=label,
            year=self.year,
            source=self.source,
            notes=self.notes,
            tags=self.tags,
            publication=self.publication,
            characteristics={name: text for name, text in entry.characteristics.items() if text},
        )
        if lacking := [name for name in self._needed if not value_of(entry.description, name)]:
            raise IncompleteError(f"The chain needs this study's {' and '.join(lacking)}.")
        return entry


def _characteristic(draft: Draft, saved: Entry, name: str) -> str:
    text = next(
        (text for own, text in saved.characteristics.items() if plain(own) == plain(name)), ""
    )
    box = st.text_area if "\n" in text else st.text_input
    return kept(box)(md(name), text, key=draft.key(f"about:{name}")).strip()


def reported_entry(draft: Draft, measure: Measure) -> Entry:
    """Draw the inputs for a study's results, and return them as an unnamed entry."""
    forms_here, options = st.container(), st.expander("Several results, or other options")
    with options:
        count = whole_input(
            "Results in this study",
            1,
            10,
            1,
            draft.key("count"),
            help="Results that share participants must count as one study, or they count twice.",
        )
    exact = _exact(draft, measure, True, options)
    forms, fold = [], options if count == 1 else None
    for number in range(count):
        with forms_here.container(border=count > 1):
            forms.append(ResultForm(measure, draft.key(f"result{number}"), fold=fold))
    correlation = None
    if count > 1:
        with forms_here:
            kinds = {"Arms that share a control": False, "The same people": True}
            if choice(
                "Where do the results come from?",
                kinds,
                draft.key("kind"),
                "For arms, repeat the control group's numbers in each.",
            ):
                correlation = number_input(
                    "How strongly do they correlate? (0 to 1)",
                    draft.key("correlation"),
                    help="If you do not know, 1 is the cautious choice.",
                )
                if correlation is None:
                    raise IncompleteError("Say how strongly the results correlate.")
    results = tuple(_cleaned(form.typed) for form in forms)
    if blank := [label for form in forms for label in form.blank]:
        raise IncompleteError(f"To see a preview, fill in: {', '.join(dict.fromkeys(blank))}.")
    return Entry(UNNAMED, results, exact=exact, sample_correlation=correlation)


def corrected_entry(draft: Draft, saved: Entry, measure: Measure) -> Entry:
    """Draw a saved study's numbers for correction."""
    results = []
    for number, cells in enumerate(saved.results):
        typed = dict(cells)
        editable = [
            name
            for name in FIELDS
            if name in cells
            and FIELDS[name].kind != "text"
            and name != "prefer"
            and "curve" not in cells
            and not saved.rows_digest
        ]
        for start in range(0, len(editable), 3):
            for name, column in zip(editable[start : start + 3], st.columns(3), strict=False):
                typed[name] = kept(column.text_input)(
                    FIELDS[name].label, cells[name], key=draft.key(f"{number}:{name}")
                )
        if typed != cells:
            typed = _cleaned({n: text for n, text in typed.items() if n != "typed"})
            if any(typed.get(n) != cells[n] for n in editable if FIELDS[n].is_number):
                typed.pop("odd_but_true", None)  # that was said of other numbers
        if editable:
            answers, waiting = answers_for(typed, measure, draft.key(f"{number}:open"))
            if waiting and typed != cells:
                raise IncompleteError(f"Next, answer: {waiting}")
            typed |= answers
        results.append(typed)
    correlation = saved.sample_correlation
    if correlation is not None:
        correlation = number_input(
            FIELDS["sample_correlation"].label, draft.key("correlation"), f"{correlation:g}"
        )
    exact = _exact(draft, measure, saved.exact, st.container())
    return replace(saved, results=tuple(results), exact=exact, sample_correlation=correlation)


def _exact(
    draft: Draft, measure: Measure, value: bool, place: AbstractContextManager[object]
) -> bool:
    if measure.name not in _COUNTED:
        return value
    with place:
        return not kept(st.checkbox)(
            "Use the classical normal approximation for counts",
            not value,
            draft.key("classical"),
            "By default counts use their exact likelihood, which needs no correction for zeros.",
        )


def _cleaned(typed: dict[str, str]) -> dict[str, str]:
    try:
        return typed_result(typed)
    except InputError as error:
        name = FIELDS[error.field].label.split(",")[0] if error.field in FIELDS else "Result"
        raise InputError(f"{name}: {error}") from None


def planned_with(draft: Draft, question: Question, study: StoredStudy | None = None) -> int | None:
    """Ask which locked prior, if any, new studies or a stored one were planned with."""
    locks = {k: name for k, name in lock_names(question).items() if not study or k < study.id}
    if not locks:
        return None
    names = {0: "No"} | {lock: f"Yes. {name}" for lock, name in locks.items()}
    usual = list(names).index(study.entry.lock or 0) if study else 0
    picked = kept(st.selectbox)(
        "Was it planned with a locked prior?",
        list(names),
        None if question.unused_locks and not study else usual,
        names.__getitem__,
        draft.key("lock"),
        width=420,
        help="It is then read against that prior, even if the chain has moved on. It still counts "
        "once.",
    )
    if picked is None:
        raise IncompleteError("A locked prior is waiting for its study. Say whether this is it.")
    return picked or None
