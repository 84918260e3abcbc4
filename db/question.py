"""A question as of one version: what its events add up to."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from db.changes import Settings
from db.events import Event, Kind
from ppcore.errors import InputError
from ppcore.model import Model, Study
from ppcore.participants.recipe import Recipe
from ppcore.reported.entries import Entry


class StoredStudy(NamedTuple):
    """`id` is the sequence number of the event that added it."""

    id: int
    entry: Entry
    excluded: bool = False
    has_rows: bool = False


@dataclass(frozen=True, eq=False)
class Question:
    """`studies` is in chain order, by id, and holds the excluded ones too."""

    id: str
    settings: Settings
    studies: Mapping[int, StoredStudy]
    events: tuple[Event, ...]
    recipe: Recipe | None = None

    @property
    def version(self) -> int:
        return len(self.events)

    @property
    def fingerprint(self) -> str:
        return self.events[-1].hash

    @property
    def model(self) -> Model:
        return self.settings.model

    @cached_property
    def included(self) -> tuple[StoredStudy, ...]:
        return tuple(study for study in self.studies.values() if not study.excluded)

    @property
    def entries(self) -> list[Entry]:
        return [study.entry for study in self.included]

    @cached_property
    def evidence(self) -> tuple[Study, ...]:
        """The included studies, ready for `replay`."""
        return tuple(entry.study(self.model.measure) for entry in self.entries)

    @cached_property
    def all_evidence(self) -> tuple[Study, ...] | None:
        """Every study on the record, if some are excluded."""
        if len(self.included) == len(self.studies):
            return None
        return tuple(each.entry.study(self.model.measure) for each in self.studies.values())


def advanced(question_id: str, before: Question | None, events: Sequence[Event]) -> Question:
    """Apply events to a question, or start one. An event that makes no sense is refused."""
    settings = before.settings if before else None
    recipe = before.recipe if before else None
    studies = dict(before.studies) if before else {}
    for event in events:
        body = json.loads(event.body)
        if (event.kind is Kind.REGISTERED) != (settings is None):
            raise InputError("A record begins with its registration, and has only one.")
        match event.kind:
            case Kind.REGISTERED | Kind.SETTINGS_CHANGED:
                earlier, settings = settings, Settings.from_json(body)
                if earlier and studies and earlier.model.measure != settings.model.measure:
                    raise InputError("The measure cannot change once a study has been added.")
            case Kind.STUDY_ADDED:
                entry = _entry(event, body["entry"])
                studies[event.sequence] = StoredStudy(
                    event.sequence, entry, has_rows=bool(entry.rows_digest)
                )
            case Kind.RECIPE_SAVED:
                recipe = Recipe.from_json(body)
            case Kind.STUDIES_REORDERED:
                if sorted(body["order"]) != sorted(studies):
                    raise InputError("A new order must list every study once.")
                studies = {study: studies[study] for study in body["order"]}
            case _:
                if (study := studies.get(body["study"])) is None:
                    raise InputError(f"This question has no study {body['study']}.")
                if event.kind is Kind.STUDY_AMENDED:
                    studies[study.id] = study._replace(entry=_entry(event, body["entry"]))
                elif event.kind is Kind.ROWS_ERASED:
                    if not study.has_rows:
                        raise InputError(f"'{study.entry.label}' has no participant rows.")
                    studies[study.id] = study._replace(has_rows=False)
                elif study.excluded == (event.kind is Kind.STUDY_EXCLUDED):
                    state = "excluded" if study.excluded else "in the chain"
                    raise InputError(f"'{study.entry.label}' is already {state}.")
                else:
                    studies[study.id] = study._replace(excluded=not study.excluded)
    assert settings is not None
    return Question(
        question_id, settings, studies, (*(before.events if before else ()), *events), recipe
    )


def _entry(event: Event, stored: Mapping[str, object]) -> Entry:
    entry, notes = Entry.from_json(stored), json.loads(event.private)["notes"]
    return replace(entry, notes=notes) if notes else entry
