"""What a reviewer should know about how a record came to be."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from db.events import Event, Kind
from db.question import Lock, Question, StoredStudy, stored_study
from ppcore.models.passed import PassedPrior
from ppcore.models.study import Study
from ppcore.reported.duplicates import Duplicate, find_same_data

_ALTERS_THE_CHAIN = (Kind.SETTINGS_CHANGED, Kind.STUDIES_REORDERED)
_ALTERS_A_STUDY = (Kind.STUDY_AMENDED, Kind.STUDY_EXCLUDED, Kind.STUDY_RESTORED)


TOLERANCE = 0.005  # of an SD, or of the value: room for another machine's or release's quadrature


class Otherwise(NamedTuple):
    """The `evidence` that a lock would have had, but for what was done with some `studies`."""

    studies: list[StoredStudy]
    evidence: Sequence[Study]


class LockAudit(NamedTuple):
    """`then` is the question at the lock, `users` were read against it, and `changes` came later.

    `known_before` lists the users whose data look like an entry made before the lock. The last
    four are studies that by then were excluded, given less weight or corrected, and those entered
    before the first user.
    """

    lock: Lock
    then: Question
    users: list[StoredStudy]
    changes: list[Event]
    known_before: list[Duplicate]
    excluded: Otherwise
    discounted: Otherwise
    corrected: Otherwise
    entered_since: Otherwise


def audit_lock(question: Question, lock: Lock) -> LockAudit:
    then = question.as_of(lock.id)
    users = [study for study in question.studies.values() if study.entry.lock == lock.id]
    entered = _entered(question)
    earlier = [each.entry for version, each in entered.items() if version < lock.id]
    corrected = [s for s in then.included if _reads_otherwise(s, entered[s.id], then)]
    as_first = [_as_first(s.study, entered[s.id].study) for s in then.included]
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
        Otherwise(
            [study for study in then.included if study.entry.weight < 1],
            [replace(study, weight=1.0) for study in then.evidence],
        ),
        Otherwise(corrected, as_first),
        Otherwise(since, [*then.evidence, *(study.study for study in since)]),
    )


def _as_first(now: Study, first: Study) -> Study:
    """Undo a study's corrections. A characteristic that was only filled in stays."""
    described = {**now.characteristics, **first.characteristics}
    return replace(first, weight=now.weight, inflation=now.inflation, characteristics=described)


def _reads_otherwise(now: StoredStudy, first: StoredStudy, question: Question) -> bool:
    relabelled = now.study.is_published != first.study.is_published
    used = [question.model.used_of(each) for each in (now.study, _as_first(now.study, first.study))]
    changed = used[0] != used[1] or (relabelled and question.model.rule.adjusts)
    return changed or not now.stored.agrees_with(first.stored)


def lock_gap(question: Question, lock_id: int) -> str | None:
    """Compute a locked prior again from the record before it, and say if that gives another."""
    if (lock := question.locks[lock_id]).prior is None:
        return None
    chain = question.as_of(lock_id).chain_without_locks(lock.at)
    passed, reporting = chain.passed_distribution(lock.inflation), chain.model.reporting
    again = PassedPrior.of(passed, reporting, lock.vague_share, lock.prior.vague)
    chances = np.array([0.025, 0.16, 0.5, 0.84, 0.975])
    locked, computed = (each.prior.quantile(chances) for each in (lock.prior, again))
    if (gap := 4 * np.abs(locked - computed).max() / np.ptp(computed)) <= TOLERANCE:
        return None
    return (
        f"The prior locked at version {lock_id} lies {gap:.2g} SD from the one that the record "
        "before it gives."
    )


def _entered(question: Question) -> dict[int, StoredStudy]:
    """Return each study as it was left by each version that added or amended it."""
    bodies = ((event, json.loads(event.body)) for event in question.events)
    return {
        event.sequence: stored_study(event, body, question.model.measure)
        for event, body in bodies
        if "entry" in body
    }


def _changes_after(question: Question, lock: Lock, entered: dict[int, StoredStudy]) -> list[Event]:
    """A change counts if it touches the settings, the order, or a study that the lock concerns."""
    subjects = [json.loads(e.body).get("study", e.sequence) for e in question.events]
    named = {subjects[version - 1] for version, s in entered.items() if s.entry.lock == lock.id}
    found, latest = [], dict[int, object]()
    for event, study in zip(question.events, subjects, strict=True):
        stored, counts = entered.get(event.sequence), event.kind in _ALTERS_THE_CHAIN
        entry = stored and (replace(stored.entry, notes=""), stored.stored)
        if event.kind in _ALTERS_A_STUDY and (study < lock.id or study in named):
            counts = entry != latest[study]  # not just its notes
        if entry:
            latest[study] = entry
        if counts and event.sequence > lock.id:
            found.append(event)
    return found


def entered_after_the_fact(question: Question) -> list[StoredStudy]:
    """Return the studies dated before the year in which the question was registered."""
    registered = int(question.events[0].at[:4])
    return [study for study in question.included if (study.entry.year or registered) < registered]
