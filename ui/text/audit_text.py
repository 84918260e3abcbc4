"""What a reviewer is told about a lock and a record, in plain text that can hold users' text."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from db import audit
from db.alterations import Alteration, alterations, distance
from db.audit import LockAudit, Otherwise
from db.events import Event
from db.question import Lock, Question, StoredStudy
from ppcore.chain import Chain, replay
from ppcore.checks import sensitivity
from ppcore.distributions.summaries import Summary
from ppcore.errors import InputError
from ppcore.models.model import Model
from ppcore.models.study import Study
from ppcore.reported.duplicates import find_duplicates
from ui.text import structure, terms, wording
from ui.text.history import described, exclusions, names, when
from ui.text.numbers import cell, counted, first_few, inflation_text, prior_shown
from ui.text.preregistration import locked_for
from ui.what_if import chain_of

WITHOUT_IT = "Without it (the study alone)"
_MOST = 30  # in one list


class Reading(NamedTuple):
    """A study's own effect with the locked prior, and by its own data with no prior."""

    label: str
    with_prior: Summary | None
    without: Summary | None


class Fact(NamedTuple):
    """`flagged` marks an answer that should give a reviewer pause."""

    text: str
    flagged: bool = False


def lock_facts(question: Question, found: LockAudit) -> dict[str, Fact]:
    """Answer a reviewer's first questions about one lock."""
    lock, lines, then = found.lock, described(question), found.then
    event = question.events[lock.id - 1]
    prior = prior_shown(question.locked_prior(lock.id), question.model)
    vague = f", {lock.vague_share:.0%} vague" if lock.vague_share else ""
    inflation = inflation_text(lock.inflation if then.counted else 1)
    facts = {
        "The prior": Fact(f"{prior} ({inflation}{vague})"),
        "From": _from(then),
    }
    if described_as := locked_for(question, lock.id):
        facts["Made for"] = Fact(f"a study {described_as}")
    if late := _late_moderators(then, lock):
        facts["Moderators"] = late
    if unfit := _unfit(question, found.users):
        facts["Does not fit"] = Fact(" ".join(first_few(unfit, _MOST)), True)
    for name, other, how in (
        ("Left out of it", found.excluded, "With them"),
        ("Given less weight", found.discounted, "At full weight"),
        ("Corrected before it", found.corrected, "As first entered"),
        ("Entered since", found.entered_since, "With them"),
    ):
        if other.studies:
            facts[name] = _otherwise(then, lock, other, how)
    entered = [
        f"{study.entry.label}{' (since excluded)' if study.excluded else ''}, "
        f"{when(question.events[study.id - 1])} UTC"
        for study in found.users
    ]
    if gap := audit.lock_gap(question, lock.id):
        facts["Computed again"] = Fact(gap, True)
    facts["Locked"] = Fact(f"{when(event)} UTC, fingerprint {event.hash[:12]}")
    facts["Data entered"] = Fact("; ".join(first_few(entered, _MOST)) or "no study names this lock")
    if found.known_before:
        repeats = " ".join(first_few([str(each) for each in found.known_before], _MOST))
        facts["Known beforehand"] = Fact(
            f"{repeats} That was on the record before this lock.", True
        )
    changes = "; ".join(first_few([_change(each, lines) for each in found.changes[::-1]], _MOST))
    unaffected = f"{changes}. The locked prior's numbers are unaffected."
    facts["Changed afterwards"] = (
        Fact(unaffected, True) if changes else Fact("nothing that it rests on")
    )
    return facts


def _late_moderators(then: Question, lock: Lock) -> Fact | None:
    """Weigh the moderators that were not yet chosen when the first study came in."""
    early = then.as_of(min(then.studies, default=then.version)).model.moderators
    if not (late := [each.name for each in then.model.moderators if each not in early]):
        return None
    kept = tuple(each for each in then.model.moderators if each in early)
    model = replace(then.model, moderators=kept, at=tuple(p for p in lock.at if p[0] not in late))
    said = f"{', '.join(late)}, chosen after data came in."
    return Fact(said + _would_have_been("Without that", model, then.evidence, lock), True)


def _would_have_been(how: str, model: Model, evidence: Sequence[Study], lock: Lock) -> str:
    try:
        prior = replay(model, evidence).passed_on(lock.inflation, lock.vague_share)
    except InputError:
        return ""
    return f" {how}, it would have been {prior_shown(prior, model)}."


def _unfit(question: Question, studies: Sequence[StoredStudy]) -> list[str]:
    said = (
        structure.mismatch(each.entry.label, question.mismatches(lock, each.study))
        for each in studies
        if (lock := each.entry.lock)
    )
    return [each for each in said if each]


def _from(then: Question) -> Fact:
    if not then.counted:
        return Fact("the starting prior alone")
    sources = f"{counted(len(then.counted))}: {names(then.counted, 6)}"
    own = 1 - chain_of(then).shares.sum()
    return (
        Fact(f"{sources}. The starting prior supplies {own:.0%} of it.", True)
        if own > 1 / 3
        else Fact(sources)
    )


def _otherwise(then: Question, lock: Lock, other: Otherwise, how: str) -> Fact:
    instead = _would_have_been(how, replace(then.model, at=lock.at), other.evidence, lock)
    return Fact(f"{names(other.studies, 6)}.{instead}", True)


def _change(event: Event, lines: list[str]) -> str:
    return f"{when(event)}: {lines[event.sequence - 1]} (reason: {event.reason})"


def readings(question: Question, studies: list[StoredStudy]) -> list[Reading]:
    chain, places = chain_of(question), {study.id: i for i, study in enumerate(question.included)}
    links = (chain.link(places[study.id]) for study in studies if study.id in places)
    return [Reading(link.study.label, link.posterior, _alone(link.study, chain)) for link in links]


def _alone(study: Study, chain: Chain) -> Summary | None:
    if not any(study.likelihood.closed):
        return None
    interval = study.likelihood.interval(chain.level)
    peak, lower, upper = chain.model.reporting.to_display(interval).tolist()
    return Summary(peak, math.nan, peak, lower, upper)


def _but_for(alteration: Alteration, chain: Chain) -> str:
    """Say what the chain would give without a change, if that shows in the figures."""
    if (undone := alteration.undone) is None:
        return ""
    moved = {name: distance(chain, undone, name) for name in ("effect", "next_prior")}
    shown = ["effect" if 2 * moved["effect"] >= moved["next_prior"] else "next_prior"]
    if (chain.model.moderators, chain.model.clusters) != (
        undone.model.moderators,
        undone.model.clusters,
    ):
        shown = list(moved)
    parts = []
    for name in shown:
        now, then = (cell(getattr(each, name), each.model) for each in (chain, undone))
        what = (terms.AVERAGE if name == "effect" else terms.NEXT_PRIOR).lower()
        parts += [f"the {what} would be {then}, not {now}"] * (now != then)
    return f" Without this change, {'; and '.join(parts)}." if parts else ""


def _exempt(question: Question) -> str | None:
    """Name the studies that escape the allowance for bias on the lab's word alone."""
    claimed = [
        each
        for each in question.counted
        if not (each.study.is_published or each.entry.lock or each.entry.rows_digest)
    ]
    if not (claimed and question.model.rule.adjusts):
        return None
    return f"Marked as not subject to publication bias, on the lab's word: {names(claimed)}."


def cautions(question: Question) -> list[str]:
    """Point out whatever in the record's history could have shaped its answer."""
    lines = described(question)
    weighty, others = alterations(question)
    said = [
        f"After data came in, on {_change(each.event, lines)}.{_but_for(each, chain_of(question))}"
        for each in weighty
    ]
    if others:
        said.append(
            f"The history has {counted(others, 'further change', 'further changes')}, none "
            "weightier than these."
        )
    if discounted := [study for study in question.included if study.entry.weight < 1]:
        weights = [f"{study.entry.label} ({study.entry.weight:g})" for study in discounted]
        said.append(f"Given less than full weight: {'; '.join(first_few(weights, _MOST))}.")
    said += first_few(_unfit(question, question.included), _MOST)
    if exempt := _exempt(question):
        said.append(exempt)
    if inflated := [f"{e.label} (SD × {e.inflation:g})" for e in question.entries if e.inflation]:
        said.append(
            f"Links with an inflation of their own: {'; '.join(first_few(inflated, _MOST))}."
        )
    if repeats := [str(each) for each in find_duplicates(question.entries) if each.likely]:
        said.append(f"These may count twice: {' '.join(first_few(repeats, _MOST))}")
    if everything := question.all_evidence:
        chain = chain_of(question)
        (restored,) = sensitivity.with_studies(chain, {"": everything}).values()
        now, then = (cell(each, chain.model) for each in (chain.effect, restored))
        said.append(
            f"Excluded: {exclusions(question)}. With them restored, the average is {then}, not "
            f"{now}."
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
    if differently := wording.read_differently(question):
        said.append(differently)
    if earlier := audit.entered_after_the_fact(question):
        said.append(
            f"Entered after the fact: {len(earlier):,} of {counted(len(question.included))} are "
            "older than the question itself, so its settings could have been chosen knowing their "
            "results."
        )
    return said
