"""What a reviewer should know about how a record came to be."""

import json
from typing import NamedTuple

from db.events import Event, Kind
from db.question import Lock, Question, StoredStudy
from ppcore.reported.duplicates import Duplicate, find_duplicates
from ppcore.reported.entries import Entry

_ALTERS_A_STUDY = (Kind.STUDY_AMENDED, Kind.STUDY_EXCLUDED, Kind.STUDY_RESTORED)


class LockAudit(NamedTuple):
    """`sources` made the prior and `users` were read against it. `changes` came after the lock.

    `known_before` lists the users whose data look like an entry made before the lock.
    """

    lock: Lock
    sources: tuple[StoredStudy, ...]
    users: list[StoredStudy]
    changes: list[Event]
    known_before: list[Duplicate]


def audit_lock(question: Question, lock: Lock) -> LockAudit:
    """A change counts if it touches the settings, the order, or a study that the lock concerns."""
    before = question.as_of(lock.id)
    users = [study for study in question.studies.values() if study.entry.lock == lock.id]
    concerned = {*before.studies, *(study.id for study in users)}
    changes = [
        event
        for event in question.events[lock.id :]
        if event.kind in (Kind.SETTINGS_CHANGED, Kind.STUDIES_REORDERED)
        or (event.kind in _ALTERS_A_STUDY and json.loads(event.body)["study"] in concerned)
    ]
    bodies = (json.loads(event.body) for event in before.events)
    earlier = [Entry.from_json(body["entry"]) for body in bodies if "entry" in body]
    known = [
        found
        for study in users
        for found in find_duplicates([study.entry], earlier)
        if found.same_data
    ]
    return LockAudit(lock, before.included, users, changes, known)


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
