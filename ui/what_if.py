"""Private what-ifs: how they sit in the address, change a chain, and become saved changes."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

from db import changes
from db.events import Change
from db.question import Question
from ppcore.chain import Chain, replay
from ppcore.models.model import Model
from ppcore.models.rules import RULES
from ppcore.models.study import Study, check_inflation, check_weight
from ppcore.reported.entries import Entry

INFLATIONS = (1, 1.1, 1.25, 1.5, 2, 3, 4, 5, 7, 10, 20)
LEVELS = (0.5, 0.8, 0.89, 0.9, 0.95, 0.99)


def is_what_if(name: str) -> bool:
    """Say whether a name in the address belongs to a what-if."""
    return name.partition(".")[0] in ("rule", "inflation", "tau", "weight")


@dataclass(frozen=True)
class WhatIf:
    """A model, and the (id, weight, inflation) of each study that differs from the saved one."""

    model: Model
    dials: tuple[tuple[int, float, float | None], ...] = ()

    @classmethod
    def from_address(cls, question: Question, address: Mapping[str, str]) -> "WhatIf":
        """Read `rule`, `inflation`, `tau`, `weight.ID` and `inflation.ID`, ignoring nonsense."""
        model = question.model
        with suppress(ValueError, KeyError):
            model = model.under(RULES[address["rule"]])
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


def with_excluded(question: Question, chain: Chain) -> tuple[Study, ...] | None:
    """Return the studies of a question's chain, saved or not, with any excluded ones put back."""
    if question.all_evidence is None:
        return None
    shown = iter(chain.studies)
    pairs = zip(question.studies.values(), question.all_evidence, strict=True)
    return tuple(study if stored.excluded else next(shown) for stored, study in pairs)


def chain_with(question: Question, entries: Iterable[Entry]) -> Chain:
    """Replay a question as it would be with these studies added."""
    return replay(question.model, [*question.evidence, *map(question.as_new_study, entries)])
