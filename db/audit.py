"""What a reviewer should know about how a record came to be."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from db.events import Event, Kind
from db.question import Lock, Question, StoredStudy
from ppcore.model import Study
from ppcore.reported.duplicates import Duplicate, find_same_data
from ppcore.reported.entries import Entry

_ALTERS_THE_CHAIN = (Kind.SETTINGS_CHANGED, Kind.STUDIES_REORDERED)
_ALTERS_A_STUDY = (Kind.STUDY_AMENDED, Kind.STUDY_EXCLUDED, Kind.STUDY_RESTORED)


class Otherwise(NamedTuple):
    """The `evidence` that a lock would have had, but for what was done with some `studies`."""

    studies: list[StoredStudy]
    evidence: Sequence[Study]


class LockAudit(NamedTuple):
    """`then` is the question at the lock, `users` were read against it, and `changes` came later.

    `known_before` lists the users whose data look like an entry made before the lock. The last
    three are studies that were excluded or corrected by then, or entered before the first user.
    """

    lock: Lock
    then: Question
    users: list[StoredStudy]
    changes: list[Event]
    known_before: list[Duplicate]
    excluded: Otherwise
    corrected: Otherwise
    entered_since: Otherwise


def audit_lock(question: Question, lock: Lock) -> LockAudit:
    then, measure = question.as_of(lock.id), question.model.measure
    users = [study for study in question.studies.values() if study.entry.lock == lock.id]
    entered = _entered(question)
    earlier = [entry for version, entry in entered.items() if version < lock.id]
    corrected = [s for s in then.included if s.entry.results != entered[s.id].results]
    as_first = [replace(entered[s.id], weight=s.entry.weight).study(measure) for s in then.included]
    until = min((study.id for study in users), default=question.version + 1)
    since = [study for study in question.included if lock.id < study.id < until]
    excluded = [study for study in then.studies.values() if study.excluded]
    return LockAudit(
        lock,
        then,
        users,
        _changes_after(question, lock, entered),
        find_same_data([study.entry for study in users], earlier),
        Otherwise(excluded, then.all_evidence or ()),
        Otherwise(corrected, as_first),
        Otherwise(since, [*then.evidence, *(study.entry.study(measure) for study in since)]),
    )


def _entered(question: Question) -> dict[int, Entry]:
    """Return each entry, without its notes, by the version that added or amended it."""
    bodies = {event.sequence: json.loads(event.body) for event in question.events}
    return {k: Entry.from_json(body["entry"]) for k, body in bodies.items() if "entry" in body}


def _changes_after(question: Question, lock: Lock, entered: dict[int, Entry]) -> list[Event]:
    """A change counts if it touches the settings, the order, or a study that the lock concerns."""
    subjects = [json.loads(e.body).get("study", e.sequence) for e in question.events]
    named = {subjects[version - 1] for version, entry in entered.items() if entry.lock == lock.id}
    found, latest = [], dict[int, Entry]()
    for event, study in zip(question.events, subjects, strict=True):
        entry, counts = entered.get(event.sequence), event.kind in _ALTERS_THE_CHAIN
        if event.kind in _ALTERS_A_STUDY and (study < lock.id or study in named):
            counts = entry != latest[study]  # not just its notes
        if entry:
            latest[study] = entry
        if counts and event.sequence > lock.id:
            found.append(event)
    return found


def tuned_after_data(question: Question) -> list[Event]:
    """Return changes to the model, the inclusion rule, weights or inflation, made after a study."""
    found = []
    dials: dict[int | None, object] = {}
    for event in question.events:
        body = json.loads(event.body)
        if "entry" in body:
            subject, now = (
                body.get("study", event.sequence),
                (body["entry"]["weight"], body["entry"]["inflation"]),
            )
        elif "model" in body:
            subject, now = None, (body["model"], body["inclusion"])
        else:
            continue
        if dials.get(subject, now) != now and len(dials) > 1:
            found.append(event)
        dials[subject] = now
    return found


def entered_after_the_fact(question: Question) -> list[StoredStudy]:
    """Return the studies dated before the year in which the question was registered."""
    registered = int(question.events[0].at[:4])
    return [study for study in question.included if (study.entry.year or registered) < registered]
