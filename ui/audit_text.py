"""What a reviewer is told about a lock and a record, in plain text that can hold users' text."""

from typing import NamedTuple

from db import audit
from db.audit import LockAudit
from db.question import Question, StoredStudy
from ppcore.checks import sensitivity
from ppcore.summaries import Summary
from ui.history import MOST_NAMED, described, names, when
from ui.numbers import counted, inflation_text, prior_shown, shown
from ui.what_if import chain_of


class Reading(NamedTuple):
    """A study's own effect with the locked prior, and with only the starting prior."""

    label: str
    with_prior: Summary | None
    without: Summary | None


def lock_facts(question: Question, found: LockAudit) -> dict[str, str]:
    """Answer a reviewer's first questions about one lock."""
    lock, lines = found.lock, described(question)
    event = question.events[lock.id - 1]
    prior = prior_shown(question.locked_prior(lock.id), question.model)
    vague = f", {lock.vague_share:.0%} vague" if lock.vague_share else ""
    entered = [
        f"{study.entry.label}, {when(question.events[study.id - 1])} UTC"
        + " (since excluded)" * study.excluded
        for study in found.users[:MOST_NAMED]
    ]
    changes = [
        f"{when(e)}: {lines[e.sequence - 1]} (reason: {e.reason})"
        for e in found.changes[-MOST_NAMED:]
    ]
    return {
        "The prior": f"{prior} ({inflation_text(lock.inflation)}{vague})",
        "From": f"{counted(len(found.sources))}: {names(found.sources)}"
        if found.sources
        else "the starting prior alone",
        "Locked": f"{when(event)} UTC, fingerprint {event.hash[:12]}",
        "Data entered": "; ".join(entered) or "no study names this lock yet",
        "Changed afterwards": "; ".join(changes) + ". The locked prior is unaffected."
        if changes
        else "nothing that it rests on",
    }


def readings(question: Question, studies: list[StoredStudy]) -> list[Reading]:
    chain, places = chain_of(question), {study.id: i for i, study in enumerate(question.included)}
    links = (chain.link(places[study.id]) for study in studies if study.id in places)
    return [Reading(link.study.label, link.posterior, link.alone) for link in links]


def cautions(question: Question) -> list[str]:
    """Point out whatever in the record's history could have shaped its answer."""
    lines, said = described(question), []
    tuned = audit.tuned_after_data(question)
    said += [
        f"After data came in, on {when(e)}: {lines[e.sequence - 1]} (reason: {e.reason})."
        for e in tuned[-10:]
    ]
    said += [f"There were {len(tuned) - 10:,} earlier such changes; see the timeline."] * (
        len(tuned) > 10
    )
    if everything := question.all_evidence:
        chain, excluded = chain_of(question), [s for s in question.studies.values() if s.excluded]
        (restored,) = sensitivity.with_studies(chain, {"": everything}).values()
        now, then = (
            shown(each, chain.model) if each else "undefined" for each in (chain.effect, restored)
        )
        said.append(
            f"Excluded: {names(excluded)}. With them restored, the average is {then}, not {now}."
        )
    if len(question.locks) > 1:
        priors = {
            k: prior_shown(question.locked_prior(k), question.model)
            for k in list(question.locks)[-10:]
        }
        locks = "; ".join(f"version {k}, {priors[k]}" for k in priors)
        said.append(
            f"This question has {len(question.locks)} locks, so there was a choice of prior: "
            f"{locks}."
        )
    if not any(entry.lock for entry in question.entries) and question.included:
        said.append(
            "No study names a lock, so nothing shows that any prior was fixed before its data."
        )
    if earlier := audit.entered_after_the_fact(question):
        said.append(
            f"Entered after the fact: {len(earlier):,} of {counted(len(question.included))} are "
            "older than the question itself, so its settings could have been chosen knowing their "
            "results."
        )
    return said
