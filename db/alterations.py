"""Changes that were made once data had come in, ranked by what each does to the conclusion."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from db.changes import Settings
from db.events import Event, Kind
from db.question import Question, StoredStudy, stored_study
from ppcore.chain import Chain, replay
from ppcore.checks.sensitivity import conclusion
from ppcore.errors import InputError
from ppcore.models.model import Model
from ppcore.models.study import Study

_OF_A_STUDY = ("likelihood", "weight", "inflation", "publication", "implied_se")


class Alteration(NamedTuple):
    """`undone` is the question's chain but for this change; None if that cannot be computed.

    `move` is how far that lies from the chain, in SDs. It is infinite for a change of conclusion or
    of meaning, which no number weighs.
    """

    event: Event
    move: float
    undone: Chain | None


class _Undo(NamedTuple):
    """What a change replaced, in the model and in one study or their order."""

    event: Event
    model: Mapping[str, Any] = {}
    study: int = 0
    parts: Mapping[str, Any] = {}
    order: tuple[int, ...] = ()
    of_meaning: bool = False


@lru_cache(maxsize=8)
def alterations(question: Question, most: int = 10) -> tuple[list[Alteration], int]:
    """Return the `most` weighty changes made after a study was added, and the number of others."""
    undos = shortlist = list(_undos(question))[::-1]  # of equal changes, the latest comes first
    if len(undos) > 3 * most:  # normal approximations are enough to pass over the slight ones
        rough = _measurer(question, lambda s: replace(s, likelihood=s.likelihood.as_normal()))
        shortlist = sorted(undos, key=lambda undo: -rough(undo).move)[: 3 * most]
    found = list(map(_measurer(question, lambda study: study), shortlist)) if undos else []
    return sorted(found, key=lambda each: -each.move)[:most], max(len(undos) - most, 0)


def _undos(question: Question) -> Iterator[_Undo]:
    studies: dict[int, StoredStudy] = {}
    settings = question.settings
    for event in question.events:
        body = json.loads(event.body)
        if "model" in body:
            old, settings = settings, Settings.from_json(body)
            if studies and old != settings:
                model = _replaced(old.model, settings.model, [each.name for each in fields(Model)])
                reworded = (old.positive, old.inclusion) != (settings.positive, settings.inclusion)
                yield _Undo(event, model, of_meaning=reworded)
        elif "entry" in body:
            new = stored_study(event, body, settings.model.measure)
            then, studies[new.id] = studies.get(new.id), new
            parts = _replaced(then.study, new.study, _OF_A_STUDY) if then else {}
            if then and question.model.used_of(then.study) != question.model.used_of(new.study):
                parts["characteristics"] = then.study.characteristics
            if parts:
                yield _Undo(event, study=new.id, parts=parts)
            elif then and then.entry.lock != new.entry.lock:
                yield _Undo(event, of_meaning=True)
        elif event.kind is Kind.STUDIES_REORDERED:
            yield _Undo(event, order=tuple(studies))
            studies = {study: studies[study] for study in body["order"]}


def _replaced(old: object, new: object, names: Sequence[str]) -> dict[str, Any]:
    return {name: getattr(old, name) for name in names if getattr(old, name) != getattr(new, name)}


def _measurer(question: Question, taken: Callable[[Study], Study]) -> Callable[[_Undo], Alteration]:
    studies = {each.id: taken(each.study) for each in question.included}
    chain = replay(question.model, studies.values())

    def measured(undo: _Undo) -> Alteration:
        then = {k: studies[k] for k in undo.order if k in studies} | studies
        if undo.study in then:
            then[undo.study] = taken(replace(then[undo.study], **undo.parts))
        try:
            undone = replay(replace(question.model, **undo.model), then.values())
        except InputError:
            return Alteration(undo.event, math.inf, None)
        sides = {conclusion(each.effect, each.model) for each in (chain, undone)}
        move = max(distance(chain, undone, name) for name in ("effect", "next_prior"))
        return Alteration(
            undo.event, math.inf if undo.of_meaning or len(sides) > 1 else move, undone
        )

    return measured


def distance(chain: Chain, other: Chain, quantity: str) -> float:
    """Return the largest move of a median or an interval's end, in SDs of the first chain's."""
    summaries = [getattr(each, quantity) for each in (chain, other)]
    if None in summaries:
        return 0.0 if summaries[0] is summaries[1] else math.inf
    with np.errstate(divide="ignore", invalid="ignore"):
        ours, theirs = (
            each.model.reporting.from_display(summary[2:])
            for each, summary in zip((chain, other), summaries, strict=True)
        )
        return float(np.nan_to_num(4 * np.abs(ours - theirs).max() / np.ptp(ours), nan=0))
