"""Locks and the audit of a record, in words. The text is plain, and can hold users' text."""

from typing import NamedTuple

from db import audit
from db.audit import LockAudit
from db.question import Question, StoredStudy
from ppcore.checks import sensitivity
from ppcore.handed import Handed
from ppcore.model import Model
from ppcore.planning.stand_ins import stand_ins
from ppcore.rules import RANDOM_EFFECTS
from ppcore.summaries import Summary
from ui.chain_text import model_line
from ui.figures import Shown, counted, inflation_text, shown
from ui.history import described, when
from ui.what_if import chain_of

_MOST_NAMED = 30


def names(studies: list[StoredStudy] | tuple[StoredStudy, ...]) -> str:
    more = f" and {len(studies) - _MOST_NAMED:,} more" if len(studies) > _MOST_NAMED else ""
    return "; ".join(study.entry.label for study in studies[:_MOST_NAMED]) + more


def prior_shown(prior: Handed, model: Model) -> Shown:
    value, lower, upper = model.measure.scale.to_display(
        prior.prior.summaries(0.95)[0, 2:]
    ).tolist()
    return Shown(value, lower, upper, model.measure)


def paragraph(question: Question, inflation: float, robust: float) -> str:
    """Draft the preregistration's account of a prior."""
    chain, model = chain_of(question), question.model
    prior = chain.handed_on(inflation, robust)
    value, lower, upper = prior_shown(prior, model).parts()
    reasons = {
        line: event.reason for line, event in zip(described(question), question.events, strict=True)
    }
    said = [
        f"Our prior for the {model.measure.noun} has median {value} and a 95% interval from "
        f"{lower} to {upper}; "
        f"on the scale of the {model.measure.analysis_noun} it is close to "
        f"{stand_ins(prior.prior).student_t.family:.3g}.",
        f"It was obtained by posterior passing (Brand et al. 2019) through {counted(len(chain))}"
        + (f": {names(question.included)}." if len(chain) else "."),
    ]
    if question.settings.inclusion:
        said.append(f"The inclusion rule was: {question.settings.inclusion.rstrip('.')}.")
    excluded = [study.entry.label for study in question.studies.values() if study.excluded]
    why = "; ".join(
        f"{label} ({reasons.get(f'Excluded {label}', 'see the record')})"
        for label in excluded[:_MOST_NAMED]
    )
    said.append(f"We excluded {why}." if excluded else "No study was excluded.")
    said.append(f"The model was: {model_line(chain).replace(' · ', ', ')}.")
    lines = described(question)
    said += [
        f"{lines[e.sequence - 1]}, because: {e.reason.rstrip('.')}."
        for e in audit.tuned_after_data(question)[-10:]
    ]
    if len(chain):
        said.append(
            f"The prior handed on was inflated ({inflation_text(inflation)})."
            if inflation > 1
            else "The prior handed on was not inflated."
        )
    if robust:
        said.append(
            f"For robustness, {robust:.0%} of its weight went to the vague {prior.vague:.3g}."
        )
    if len(chain) and chain.effect:
        working = sensitivity.workable(chain)
        others = [
            s
            for s in sensitivity.other_priors(working, sensitivity.notable_effect(working)).values()
            if s
        ]
        low, high = (pick(others, key=lambda each: each.median) for pick in (min, max))
        varied = (
            "starting priors and τ priors" if model.rule is RANDOM_EFFECTS else "starting priors"
        )
        said.append(
            f"Under other {varied}, the average effect ranged from {shown(low, working.model)} to "
            f"{shown(high, working.model)}."
        )
    said.append("We will report the result both with and without this prior.")
    said.append(
        f"The record it comes from is version {question.version}, with fingerprint "
        f"{question.fingerprint}."
    )
    return " ".join(said)


def lodged_text(question: Question, lock_id: int) -> str:
    event = question.events[lock_id - 1]
    return (
        f"{question.locks[lock_id].paragraph}\n\nLocked on {when(event)} UTC. Fingerprint of "
        f"the lock: {event.hash}"
    )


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
    vague = f", {lock.robust:.0%} vague" if lock.robust else ""
    entered = [
        f"{study.entry.label}, {when(question.events[study.id - 1])} UTC"
        + " (since excluded)" * study.excluded
        for study in found.users[:_MOST_NAMED]
    ]
    changes = [
        f"{when(e)}: {lines[e.sequence - 1]} (reason: {e.reason})"
        for e in found.changes[-_MOST_NAMED:]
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
