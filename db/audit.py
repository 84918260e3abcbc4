"""What a reviewer should know about how a record came to be."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from db.events import Event, Kind
from db.question import Lock, Question, StoredStudy
from ppcore.model import Study
from ppcore.reported.duplicates import Duplicate, find_duplicates
from ppcore.reported.entries import Entry

_ALTERS_THE_CHAIN = (Kind.SETTINGS_CHANGED, Kind.STUDIES_REORDERED)
_ALTERS_A_STUDY = (Kind.STUDY_AMENDED, Kind.STUDY_EXCLUDED, Kind.STUDY_RESTORED)


class Otherwise(NamedTuple):
    """The `evidence` that a lock would have had, but for what was done with some `studies`."""

    studies: list[StoredStudy]
    evidence: Sequence[Study]


class LockAudit(NamedTuple):
    """`sources` made the prior and `users` were read against it. `changes` came after the lock.

    `known_before` lists the users whose data look like an entry made before the lock. The last
    three are sources that were excluded or corrected, and studies entered before the first user.
    """

    lock: Lock
    sources: tuple[StoredStudy, ...]
    users: list[StoredStudy]
    changes: list[Event]
    known_before: list[Duplicate]
    excluded: Otherwise
    corrected: Otherwise
    entered_since: Otherwise


def audit_lock(question: Question, lock: Lock) -> LockAudit:
    before, measure = question.as_of(lock.id), question.model.measure
    users = [study for study in question.studies.values() if study.entry.lock == lock.id]
    entered = _entries(before.events)
    first = {study: versions[0] for study, versions in entered.items()}
    corrected = [s for s in before.included if s.entry.results != first[s.id].results]
    as_first = [replace(first[s.id], weight=s.entry.weight).study(measure) for s in before.included]
    until = min((study.id for study in users), default=question.version + 1)
    since = [study for study in question.included if lock.id < study.id < until]
    excluded = [study for study in before.studies.values() if study.excluded]
    return LockAudit(
        lock,
        before.included,
        users,
        _changes_after(question, lock),
        _seen_before(users, [entry for versions in entered.values() for entry in versions]),
        Otherwise(excluded, before.all_evidence or ()),
        Otherwise(corrected, as_first),
        Otherwise(since, [*before.evidence, *(study.entry.study(measure) for study in since)]),
    )


def _entries(events: Sequence[Event]) -> dict[int, list[Entry]]:
    """Return every version of each study, without its notes."""
    versions: dict[int, list[Entry]] = {}
    for event in events:
        if "entry" in (body := json.loads(event.body)):
            versions.setdefault(body.get("study", event.sequence), []).append(
                Entry.from_json(body["entry"])
            )
    return versions


def _seen_before(users: list[StoredStudy], earlier: list[Entry]) -> list[Duplicate]:
    found = []
    for entry in (study.entry for study in users):
        alike = [each for each in find_duplicates([entry], earlier) if each.same_data]
        same = [each.label for each in earlier if each.results == entry.results]
        found += alike or [
            Duplicate(0, entry.label, label, "the same numbers", False) for label in same[:1]
        ]
    return found


def _changes_after(question: Question, lock: Lock) -> list[Event]:
    """A change counts if it touches the settings, the order, or a study that the lock concerns."""
    versions, found, latest = _entries(question.events), [], dict[int, object]()
    named = {study for study, each in versions.items() if any(e.lock == lock.id for e in each)}
    for event in question.events:
        body = json.loads(event.body)
        study, counts = body.get("study", event.sequence), event.kind in _ALTERS_THE_CHAIN
        if event.kind in _ALTERS_A_STUDY and (study < lock.id or study in named):
            counts = "entry" not in body or body["entry"] != latest[study]  # not just its notes
        if "entry" in body:
            latest[study] = body["entry"]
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
