"""A question as of one version: what its events add up to."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from db.changes import Settings
from db.events import Event, Kind
from ppcore.chain import replay
from ppcore.errors import InputError
from ppcore.model import Model, Study
from ppcore.participants.recipe import Recipe
from ppcore.passed import PassedPrior
from ppcore.reported.entries import Entry, check_text


class StoredStudy(NamedTuple):
    """`id` is the sequence number of the event that added it."""

    id: int
    entry: Entry
    excluded: bool = False
    has_rows: bool = False


class Lock(NamedTuple):
    """`id` is the sequence number of the event, whose hash is the lock's fingerprint."""

    id: int
    inflation: float
    vague_share: float
    paragraph: str


@dataclass(frozen=True, eq=False)
class Question:
    """`studies` is in chain order, by id, and holds the excluded ones too."""

    id: str
    settings: Settings
    studies: Mapping[int, StoredStudy]
    events: tuple[Event, ...]
    recipe: Recipe | None
    locks: Mapping[int, Lock]
    _priors: dict[int, PassedPrior] = field(default_factory=dict, repr=False)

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
        return tuple(map(self.study_of, self.entries))

    @cached_property
    def all_evidence(self) -> tuple[Study, ...] | None:
        """Every study on the record, if some are excluded."""
        if len(self.included) == len(self.studies):
            return None
        return tuple(self.study_of(each.entry) for each in self.studies.values())

    @property
    def waiting_lock(self) -> int | None:
        """The latest lock, if no study names it yet."""
        latest = max(self.locks, default=None)
        return None if any(s.entry.lock == latest for s in self.studies.values()) else latest

    def study_of(self, entry: Entry) -> Study:
        study = entry.study(self.model.measure)
        return replace(study, locked=self.locked_prior(entry.lock)) if entry.lock else study

    def as_of(self, version: int) -> "Question":
        if not 1 <= version <= self.version:
            raise InputError(f"This question has versions 1 to {self.version}, not {version}.")
        if version == self.version:
            return self
        past = advanced(self.id, None, self.events[:version])
        return replace(past, _priors=self._priors)

    def locked_prior(self, lock_id: int) -> PassedPrior:
        """Return a locked prior. Nothing that happens after its lock can change it."""
        if lock_id not in self._priors:
            then, lock = self.as_of(lock_id), self.locks[lock_id]
            studies = [entry.study(then.model.measure) for entry in then.entries]
            self._priors[lock_id] = replay(then.model, studies).passed_on(
                lock.inflation, lock.vague_share
            )
        return self._priors[lock_id]

    def rows_digest(self, study: int) -> str:
        """Return the digest of the rows that a study was added with."""
        return str(json.loads(self.events[study - 1].body)["entry"]["rows_digest"])


def advanced(question_id: str, before: Question | None, events: Sequence[Event]) -> Question:
    """Apply events to a question, or start one. An event that makes no sense is refused."""
    settings = before.settings if before else None
    recipe = before.recipe if before else None
    locks = dict(before.locks) if before else {}
    studies = dict(before.studies) if before else {}
    for event in events:
        body = json.loads(event.body)
        if (event.kind is Kind.REGISTERED) != (settings is None):
            raise InputError("A record begins with its registration, and has only one.")
        named = body["entry"].get("lock") if "entry" in body else None
        if named is not None and (named not in locks or named > body.get("study", event.sequence)):
            raise InputError("A study can name only a lock that was made before it was added.")
        match event.kind:
            case Kind.IMPORTED:
                pass
            case Kind.PRIOR_LOCKED:
                check_text(body["paragraph"], "paragraph")
                locks[event.sequence] = Lock(
                    event.sequence, body["inflation"], body["robust"], body["paragraph"]
                )
            case Kind.REGISTERED | Kind.SETTINGS_CHANGED:
                earlier, settings = settings, Settings.from_json(body)
                if (
                    earlier
                    and (studies or locks)
                    and earlier.model.measure != settings.model.measure
                ):
                    raise InputError("The measure cannot change once there is a study or a lock.")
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
        question_id, settings, studies, (*(before.events if before else ()), *events), recipe, locks
    )


def _entry(event: Event, stored: Mapping[str, object]) -> Entry:
    entry, notes = Entry.from_json(stored), event.notes
    return replace(entry, notes=notes) if notes else entry
