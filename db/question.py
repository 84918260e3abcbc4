"""A question as of one version: what its events add up to.

Its numbers come from the events alone. No default, conversion or check on input has a part in them.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, assert_never

from db import first_release
from db.changes import Settings
from db.errors import NewerReleaseError
from db.events import Event, Kind
from ppcore.chain import Chain, replay
from ppcore.checks.structure import mismatches
from ppcore.errors import InputError
from ppcore.likelihoods.formulas import FAMILIES
from ppcore.measures import MEASURES, Measure
from ppcore.models.model import Model
from ppcore.models.moderators import Description
from ppcore.models.passed import PassedPrior
from ppcore.models.rules import RULES
from ppcore.models.study import Study
from ppcore.participants.recipe import Recipe
from ppcore.reported.conversion import Conversion
from ppcore.reported.entries import Entry
from ppcore.reported.fields import FIELDS

_NO_SUCH_LOCK = "A study can name only a lock that was made before it was added."


@dataclass(frozen=True)
class StoredStudy:
    """`id` is the sequence number of the event that added it. Chains use `stored`, not `entry`."""

    id: int
    entry: Entry
    stored: Conversion
    measure: Measure
    excluded: bool = False
    has_rows: bool = False

    @cached_property
    def study(self) -> Study:
        return self.entry.study_with(self.stored)

    @cached_property
    def today(self) -> Conversion | InputError:
        """What this release makes of the entry, or why it would refuse it."""
        try:
            return self.entry.convert(self.measure)
        except InputError as error:
            return error.with_traceback(None)

    @property
    def reads_differently(self) -> bool:
        return isinstance(self.today, InputError) or not self.today.agrees_with(self.stored)

    @property
    def conversion(self) -> Conversion:
        """The stored conversion, with the steps to it if this release still takes them."""
        steps = () if self.reads_differently else getattr(self.today, "steps", ())
        return replace(self.stored, steps=steps)


class Lock(NamedTuple):
    """`id` is the sequence number of the event, whose hash is the lock's fingerprint.

    Only a lock of the first release has no `prior`. `Question.locked_prior` serves both.
    `at` describes the study that it is for.
    """

    id: int
    inflation: float
    vague_share: float
    paragraph: str
    prior: PassedPrior | None
    at: Description = ()


@dataclass(frozen=True, eq=False)
class Question:
    """`studies` is in chain order, by id, and holds the excluded ones too."""

    id: str
    settings: Settings
    studies: Mapping[int, StoredStudy]
    events: tuple[Event, ...]
    saved_recipe: Mapping[str, Any] | None
    locks: Mapping[int, Lock]
    _priors: dict[int, PassedPrior] = field(default_factory=dict, repr=False)

    @property
    def version(self) -> int:
        return len(self.events)

    @property
    def fingerprint(self) -> str:
        return self.events[-1].hash

    @property
    def model(self) -> Model:
        return self.settings.model

    @cached_property
    def recipe(self) -> Recipe | None:
        """The recipe for the next participant file, if this release can follow it."""
        try:
            return Recipe.from_json(self.saved_recipe) if self.saved_recipe else None
        except (InputError, LookupError, TypeError, ValueError):
            return None

    @cached_property
    def read_differently(self) -> list[StoredStudy]:
        """The included studies whose entries this release would read otherwise, or refuse."""
        return [study for study in self.included if study.reads_differently]

    @cached_property
    def included(self) -> tuple[StoredStudy, ...]:
        return tuple(study for study in self.studies.values() if not study.excluded)

    @property
    def counted(self) -> list[StoredStudy]:
        """The included studies that carry evidence, which one with weight 0 does not."""
        return [each for each in self.included if each.study.counts]

    @property
    def entries(self) -> list[Entry]:
        return [study.entry for study in self.included]

    @property
    def as_converted(self) -> list[tuple[Entry, Conversion]]:
        """The included entries, each with the conversion that the chain uses."""
        return [(study.entry, study.stored) for study in self.included]

    @cached_property
    def evidence(self) -> tuple[Study, ...]:
        """The included studies, ready for `replay`."""
        return tuple(self.against_its_lock(each.study, each.entry) for each in self.included)

    @cached_property
    def all_evidence(self) -> tuple[Study, ...] | None:
        """Every study on the record, if some are excluded."""
        if len(self.included) == len(self.studies):
            return None
        return tuple(
            self.against_its_lock(each.study, each.entry) for each in self.studies.values()
        )

    @property
    def unused_locks(self) -> list[int]:
        """The locks that no study names yet."""
        named = {study.entry.lock for study in self.studies.values()}
        return [lock for lock in self.locks if lock not in named]

    @property
    def waiting_lock(self) -> int | None:
        """The latest lock, if no study names it yet."""
        latest = max(self.locks, default=None)
        return latest if latest in self.unused_locks else None

    def against_its_lock(self, study: Study, entry: Entry) -> Study:
        return replace(study, locked=self.locked_prior(entry.lock)) if entry.lock else study

    def as_new_study(self, entry: Entry) -> Study:
        """Return the study that adding an entry would put in the chain."""
        if entry.lock is not None and entry.lock not in self.locks:
            raise InputError(_NO_SUCH_LOCK)
        study = entry.with_publication(self.settings.publication).study(self.model.measure)
        return self.against_its_lock(study, entry)

    def as_of(self, version: int) -> "Question":
        if not 1 <= version <= self.version:
            raise InputError(f"This question has versions 1 to {self.version}, not {version}.")
        if version == self.version:
            return self
        past = advanced(self.id, None, self.events[:version])
        return replace(past, _priors=self._priors)

    def locked_prior(self, lock_id: int) -> PassedPrior:
        """Return a locked prior. Nothing that happens after its lock can change it."""
        if prior := (lock := self.locks[lock_id]).prior or self._priors.get(lock_id):
            return prior
        chain = self.as_of(lock_id).chain_without_locks()
        prior = first_release.locked_prior(chain, lock.inflation, lock.vague_share)
        return self._priors.setdefault(lock_id, prior)

    def chain_without_locks(self, at: Description = ()) -> Chain:
        """Replay the question for what accumulates, in which no lock has a part."""
        return replay(self.model.describing(dict(at)), [each.study for each in self.included])

    def mismatches(self, lock_id: int, study: Study) -> list[tuple[str, str, str]]:
        """Return where a study differs from the one that a lock was made for."""
        then = self.as_of(lock_id)
        model = replace(then.model, at=self.locks[lock_id].at)
        return mismatches(model, [each.study for each in then.counted], study)

    def rows_digest(self, study: int) -> str:
        """Return the digest of the rows that a study was added with."""
        return str(json.loads(self.events[study - 1].body)["entry"]["rows_digest"])


def advanced(question_id: str, before: Question | None, events: Sequence[Event]) -> Question:
    """Apply events to a question, or start one. An event that makes no sense is refused."""
    settings = before.settings if before else None
    recipe = before.saved_recipe if before else None
    locks = dict(before.locks) if before else {}
    studies = dict(before.studies) if before else {}
    for event in events:
        body = json.loads(event.body)
        _check_known(body)
        if (event.kind is Kind.REGISTERED) != (settings is None):
            raise InputError("A record begins with its registration, and has only one.")
        named = body["entry"].get("lock") if "entry" in body else None
        if named is not None and (named not in locks or named > body.get("study", event.sequence)):
            raise InputError(_NO_SUCH_LOCK)
        match event.kind:
            case Kind.IMPORTED:
                pass
            case Kind.PRIOR_LOCKED:
                prior = None if "release" not in body else PassedPrior.from_json(body["prior"])
                at = tuple((name, str(text)) for name, text in body.get("at", {}).items())
                locks[event.sequence] = Lock(
                    event.sequence, body["inflation"], body["robust"], body["paragraph"], prior, at
                )
            case Kind.REGISTERED | Kind.SETTINGS_CHANGED:
                earlier, settings = settings, Settings.from_json(body)
                if (
                    earlier
                    and (studies or locks)
                    and earlier.model.measure != settings.model.measure
                ):
                    raise InputError("The measure cannot change once there is a study or a lock.")
            case Kind.STUDY_ADDED:
                assert settings is not None
                studies[event.sequence] = stored_study(event, body, settings.model.measure)
            case Kind.RECIPE_SAVED:
                recipe = {name: part for name, part in body.items() if name != "release"}
            case Kind.STUDIES_REORDERED:
                if sorted(body["order"]) != sorted(studies):
                    raise InputError("A new order must list every study once.")
                studies = {study: studies[study] for study in body["order"]}
            case Kind.STUDY_AMENDED | Kind.ROWS_ERASED | Kind.STUDY_EXCLUDED | Kind.STUDY_RESTORED:
                if (study := studies.get(body["study"])) is None:
                    raise InputError(f"This question has no study {body['study']}.")
                if event.kind is Kind.STUDY_AMENDED:
                    new = stored_study(event, body, study.measure)
                    studies[study.id] = replace(study, entry=new.entry, stored=new.stored)
                elif event.kind is Kind.ROWS_ERASED:
                    if not study.has_rows:
                        raise InputError(f"'{study.entry.label}' has no participant rows.")
                    studies[study.id] = replace(study, has_rows=False)
                elif study.excluded == (event.kind is Kind.STUDY_EXCLUDED):
                    state = "excluded" if study.excluded else "in the chain"
                    raise InputError(f"'{study.entry.label}' is already {state}.")
                else:
                    studies[study.id] = replace(study, excluded=not study.excluded)
            case _:
                assert_never(event.kind)
    assert settings is not None
    return Question(
        question_id, settings, studies, (*(before.events if before else ()), *events), recipe, locks
    )


def stored_study(event: Event, body: Mapping[str, Any], measure: Measure) -> StoredStudy:
    """Return the study in the `body` of an event that added or amended it."""
    entry = Entry.from_json(body["entry"] | {"notes": event.notes}).with_publication()
    study, stored = body.get("study", event.sequence), stored_conversion(body, measure)
    return StoredStudy(study, entry, stored, measure, has_rows=bool(entry.rows_digest))


def stored_conversion(body: Mapping[str, Any], measure: Measure) -> Conversion:
    if "release" in body:
        return Conversion.from_json(body["likelihood"])
    return first_release.reduced(body["entry"], measure.name)


def _check_known(body: Mapping[str, Any]) -> None:
    """To pass over what a later release added could change what the record means."""
    entry, model = body.get("entry", {}), body.get("model", {})
    curve = body.get("likelihood", {}).get("curve")
    for what, names, known in (
        ("an entry with", entry, Entry.__dataclass_fields__),
        ("a result with", (name for cells in entry.get("results", ()) for name in cells), FIELDS),
        ("a likelihood called", [curve["family"]] if curve else (), FAMILIES),
        ("a model with", model, Model.__dataclass_fields__),
        ("a measure called", [model["measure"]] if model else (), MEASURES),
        ("a rule called", [model["rule"]] if model else (), RULES),
    ):
        for name in names:
            if name not in known:
                raise NewerReleaseError(f"{what} '{name}'")
