"""Private what-ifs: how they sit in the address, change a chain, and become saved changes."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from db import changes
from db.events import Change
from db.question import Question
from ppcore.chain import Chain, replay
from ppcore.errors import InputError
from ppcore.models.model import Model
from ppcore.models.moderators import Description
from ppcore.models.rules import RULES
from ppcore.models.study import Study, check_inflation, check_weight
from ppcore.reported.entries import Entry

INFLATIONS = (1, 1.1, 1.25, 1.5, 2, 3, 4, 5, 7, 10, 20)
NONE, APART = "(none)", "|"  # in the address: no moderator or cluster; between two moderators
LEVELS = (0.5, 0.8, 0.89, 0.9, 0.95, 0.99)


def is_what_if(name: str) -> bool:
    """Say whether a name in the address belongs to a what-if."""
    return name.partition(".")[0] in (
        "rule",
        "inflation",
        "tau",
        "weight",
        "moderators",
        "clusters",
    )


def _structured(model: Model, question: Question, address: Mapping[str, str]) -> Model:
    """A choice that cannot be made is left for `refusal` to explain."""
    with suppress(InputError):
        return _restructured(model, question, address)
    return model


def _restructured(model: Model, question: Question, address: Mapping[str, str]) -> Model:
    names = address.get("moderators")
    if names is not None:  # so that a moderator that is dropped can become the clusters
        model = replace(
            model, moderators=tuple(m for m in model.moderators if m.name in names.split(APART))
        )
    if (clusters := address.get("clusters")) is not None:
        model = model.clustered_by("" if clusters == NONE else clusters, question.evidence)
    if names not in (None, NONE):
        model = model.with_moderators(address["moderators"].split(APART), question.evidence)
    return model


def refusal(question: Question, what_if: "WhatIf", address: Mapping[str, str]) -> InputError | None:
    """Say why the moderators or clusters in the address cannot be used, if they cannot."""
    try:
        _restructured(what_if.model, question, address)
    except InputError as error:
        return error
    return None


@dataclass(frozen=True)
class WhatIf:
    """A model, and the (id, weight, inflation) of each study that differs from the saved one."""

    model: Model
    dials: tuple[tuple[int, float, float | None], ...] = ()

    @classmethod
    def from_address(cls, question: Question, address: Mapping[str, str]) -> "WhatIf":
        """Read the names that `is_what_if`, ignoring nonsense."""
        model = question.model
        if "moderators" in address:
            model = replace(model, moderators=()) if address["moderators"] == NONE else model
        with suppress(ValueError, KeyError):
            model = model.under(RULES[address["rule"]])
        model = _structured(model, question, address)
        dials: dict[int, Entry] = {}
        for name, text in address.items():
            dial, _, study = name.partition(".")
            with suppress(ValueError, KeyError):
                if name == "inflation":
                    check_inflation(float(text))
                    model = replace(model, inflation=float(text))
                elif (
                    name == "tau"
                    and (size := model.tau_prior.size)
                    and 1e-3 < float(text) / size < 1e3
                ):
                    scaled = model.tau_prior.scaled(float(text) / size)
                    model = Model.from_text(model.as_text() | {"tau_prior": f"{scaled:.12g}"})
                elif dial in ("weight", "inflation") and not question.studies[int(study)].excluded:
                    entry = dials.get(int(study), question.studies[int(study)].entry)
                    if dial == "weight":
                        check_weight(float(text))
                        entry = replace(entry, weight=float(text))
                    else:
                        entry = replace(entry, inflation=None if text == "chain" else float(text))
                        check_inflation(1 if text == "chain" else float(text))
                    dials[int(study)] = entry
        changed = sorted(
            item for item in dials.items() if item[1] != question.studies[item[0]].entry
        )
        return cls(model, tuple((study, entry.weight, entry.inflation) for study, entry in changed))

    def differs_from(self, question: Question) -> bool:
        return bool(self.dials) or self.model != question.model

    def studies(self, question: Question) -> list[Study]:
        dials = {study: {"weight": w, "inflation": f} for study, w, f in self.dials}
        return [
            replace(study, **dials[stored.id]) if stored.id in dials else study  # type: ignore[arg-type]
            for stored, study in zip(question.included, question.evidence, strict=True)
        ]

    def as_changes(self, question: Question) -> list[Change]:
        steps = [
            changes.amend(study, replace(question.studies[study].entry, weight=w, inflation=f))
            for study, w, f in self.dials
        ]
        if self.model != question.model:
            steps.append(changes.change_settings(replace(question.settings, model=self.model)))
        return steps


@lru_cache(maxsize=64)
def _replayed(question: Question, what_if: WhatIf, level: float) -> Chain:
    return replay(what_if.model, what_if.studies(question), level)


def chain_of(question: Question, what_if: WhatIf | None = None, level: float = 0.95) -> Chain:
    """Replay a question, as saved or under a what-if. Recent results are remembered."""
    return _replayed(question, what_if or WhatIf(question.model), level)


def described_chain(question: Question, at: Description) -> Chain:
    """Replay a question as saved, for a next study with this description."""
    return chain_of(question, WhatIf(question.model.describing(dict(at))))


def with_excluded(question: Question, chain: Chain) -> tuple[Study, ...] | None:
    """Return the studies of a question's chain, saved or not, with any excluded ones put back."""
    if question.all_evidence is None:
        return None
    shown = iter(chain.studies)
    pairs = zip(question.studies.values(), question.all_evidence, strict=True)
    return tuple(study if stored.excluded else next(shown) for stored, study in pairs)


def chain_with(question: Question, entries: Iterable[Entry], clusters: str | None = None) -> Chain:
    """Replay a question as it would be with these studies added."""
    model = question.model if clusters is None else question.model.clustered_by(clusters)
    return replay(model, [*question.evidence, *map(question.as_new_study, entries)])
